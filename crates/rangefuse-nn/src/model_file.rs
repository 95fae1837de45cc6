//! The model file: safetensors, with a JSON header in its metadata.

use std::collections::HashMap;

use burn::tensor::TensorData;
use rangefuse_core::{Anchor, Site, Vec3};
use safetensors::{Dtype, SafeTensors, tensor::TensorView};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    NoGpu, SettingsError,
    parameters::{ImportError, NamedTensors},
};

const FORMAT_VERSION: u64 = 1;
/// All the metadata is under one key: safetensors writes several in a random order, and a seed must fix the bytes.
const METADATA_KEY: &str = "rangefuse";

/// What every method's model is stored as.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelFile {
    pub method: String,
    /// The method's own settings, and what it has fitted besides tensors.
    pub settings: Value,
    /// The anchors it was trained on; empty for a model of no particular site.
    pub site: Site,
    pub tensors: NamedTensors,
}

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("not a model, or cut short: it does not read as safetensors ({0})")]
    NotSafetensors(String),
    #[error("a safetensors file, but not a rangefuse model")]
    Foreign,
    #[error(
        "the model's format version is {0}, newer than the {FORMAT_VERSION} that this build reads: update rangefuse"
    )]
    Newer(u64),
    #[error("the model is damaged: {0}")]
    Damaged(String),
    #[error("the model is for the method `{found}`, not `{expected}`")]
    OtherMethod { found: String, expected: &'static str },
    #[error(transparent)]
    NoGpu(#[from] NoGpu),
}

impl ModelError {
    pub fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(cause.to_string())
    }
}

impl From<ImportError> for ModelError {
    fn from(error: ImportError) -> Self {
        Self::damaged(error)
    }
}

impl From<SettingsError> for ModelError {
    fn from(error: SettingsError) -> Self {
        Self::damaged(error)
    }
}

#[derive(Deserialize)]
struct Version {
    format_version: u64,
}

#[derive(Serialize, Deserialize)]
struct Header {
    format_version: u64,
    method: String,
    settings: Value,
    anchors: Vec<StoredAnchor>,
    crc32: u32,
}

#[derive(Serialize, Deserialize)]
struct StoredAnchor {
    id: String,
    position_m: [f64; 3],
    offset_m: f64,
    sigma_m: Option<f64>,
}

impl Header {
    fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a header is plain data")
    }

    /// Covers the header's other fields, and the tensors' names and values.
    fn checksum(&self, tensors: &NamedTensors) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        let fields = (self.format_version, &self.method, &self.settings, &self.anchors);
        hasher.update(&serde_json::to_vec(&fields).expect("a header is plain data"));
        for (name, data) in tensors {
            hasher.update(name.as_bytes());
            hasher.update(data.as_bytes());
        }
        hasher.finalize()
    }
}

impl ModelFile {
    pub fn new(method: &str, settings: &impl Serialize, site: Site, tensors: NamedTensors) -> Self {
        let settings = serde_json::to_value(settings).expect("settings are plain data");
        Self { method: method.into(), settings, site, tensors }
    }

    /// The settings, provided that the model is one of `method`.
    pub fn settings_of<T: DeserializeOwned>(&self, method: &'static str) -> Result<T, ModelError> {
        if self.method != method {
            return Err(ModelError::OtherMethod { found: self.method.clone(), expected: method });
        }
        T::deserialize(&self.settings).map_err(ModelError::damaged)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let anchors = self.site.anchors().iter().map(|anchor| StoredAnchor {
            id: anchor.id.to_string(),
            position_m: anchor.position_site_m.into(),
            offset_m: anchor.offset_m,
            sigma_m: anchor.position_sigma_m,
        });
        let (method, settings) = (self.method.clone(), self.settings.clone());
        let mut header =
            Header { format_version: FORMAT_VERSION, method, settings, anchors: anchors.collect(), crc32: 0 };
        header.crc32 = header.checksum(&self.tensors);
        let views = self.tensors.iter().map(|(name, data)| {
            (name, TensorView::new(Dtype::F32, data.shape().to_vec(), data.as_bytes()).expect("tensors are f32"))
        });
        let metadata = HashMap::from([(METADATA_KEY.to_owned(), header.to_json())]);
        safetensors::serialize(views, Some(metadata)).expect("the tensors' sizes have been checked")
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ModelError> {
        let unreadable = |error: safetensors::SafeTensorError| ModelError::NotSafetensors(error.to_string());
        let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(unreadable)?;
        let json = metadata.metadata().as_ref().and_then(|keys| keys.get(METADATA_KEY)).ok_or(ModelError::Foreign)?;
        let Version { format_version } = serde_json::from_str(json).map_err(ModelError::damaged)?;
        if format_version > FORMAT_VERSION {
            return Err(ModelError::Newer(format_version));
        }
        let header: Header = serde_json::from_str(json).map_err(ModelError::damaged)?;
        let mut tensors = NamedTensors::new();
        for (name, view) in SafeTensors::deserialize(bytes).map_err(unreadable)?.iter() {
            let values: Vec<_> = view.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
            if view.dtype() != Dtype::F32 || values.is_empty() || !values.iter().all(|value| value.is_finite()) {
                return Err(ModelError::Damaged(format!("the tensor `{name}` does not hold finite f32 values")));
            }
            tensors.insert(name.to_owned(), TensorData::new(values, view.shape().to_vec()));
        }
        if header.checksum(&tensors) != header.crc32 {
            return Err(ModelError::damaged("its checksum does not match its contents"));
        }
        let anchors = header.anchors.into_iter().map(|anchor| Anchor {
            id: anchor.id.as_str().into(),
            position_site_m: Vec3::from(anchor.position_m),
            offset_m: anchor.offset_m,
            position_sigma_m: anchor.sigma_m,
        });
        let site = Site::new(anchors.collect()).map_err(ModelError::damaged)?;
        Ok(Self { method: header.method, settings: header.settings, site, tensors })
    }
}
