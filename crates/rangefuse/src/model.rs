//! A trained model, of whichever method its file names.

use std::{
    fs,
    path::{Path, PathBuf},
};

use rangefuse_core::Site;
use rangefuse_nn::{DirectModel, ModelError, ModelFile};

use crate::{Device, Error, Method, parts::Parts};

/// Above the largest network that can be trained, so that a log given by mistake is not read into memory.
const MAX_FILE_BYTES: u64 = 1 << 30;

/// What [`Train`](crate::Train) wrote, ready to track. Clones share the weights.
#[derive(Clone, Debug)]
pub struct Model {
    path: PathBuf,
    network: Network,
}

#[derive(Clone, Debug)]
enum Network {
    Direct(DirectModel),
}

impl Model {
    pub fn load(path: &Path, device: Device) -> Result<Self, Error> {
        if path.metadata().is_ok_and(|metadata| metadata.len() > MAX_FILE_BYTES) {
            return Err(Error::unusable(path, "not a model: no model is larger than 1 GiB"));
        }
        let bytes = fs::read(path).map_err(|cause| Error::unusable(path, cause))?;
        let network = Network::from_bytes(&bytes, device).map_err(|cause| Error::unusable(path, cause))?;
        Ok(Self { path: path.to_owned(), network })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn method(&self) -> Method {
        match self.network {
            Network::Direct(_) => Method::Direct,
        }
    }

    pub(crate) fn parts(&self, site: &Site) -> Result<Parts, Error> {
        match &self.network {
            Network::Direct(model) => {
                let tracker = model.tracker(site).map_err(|cause| Error::unusable(&self.path, cause))?;
                Ok(Parts::new(move |_| tracker.clone()))
            }
        }
    }
}

impl Network {
    fn from_bytes(bytes: &[u8], device: Device) -> Result<Self, ModelError> {
        DirectModel::from_file(&ModelFile::from_bytes(bytes)?, device).map(Self::Direct)
    }
}
