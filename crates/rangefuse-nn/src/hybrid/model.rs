//! The network's weights, as shipped or as trained, and their place in a model file.

use std::sync::{Arc, LazyLock};

use burn::tensor::Device;
use rangefuse_core::Site;

use super::{HybridSettings, Judges, network::HybridNetwork};
use crate::{
    ModelError, ModelFile,
    parameters::{Init, export, import},
};

/// Clones share the weights.
#[derive(Clone, Debug)]
pub struct HybridModel {
    pub(super) settings: HybridSettings,
    pub(super) network: Arc<HybridNetwork>,
}

impl HybridModel {
    pub const METHOD: &str = "hybrid";

    /// The weights in the binary, trained on simulated sites alone.
    pub fn shipped() -> Self {
        static SHIPPED: LazyLock<HybridModel> = LazyLock::new(|| {
            let file = ModelFile::from_bytes(include_bytes!("../../weights/hybrid.safetensors"));
            file.and_then(|file| HybridModel::from_file(&file)).expect("the shipped weights are a model")
        });
        SHIPPED.clone()
    }

    pub fn untrained(settings: HybridSettings, seed: u64) -> Self {
        let network = Arc::new(HybridNetwork::new(&settings, &mut Init::new(seed, &Device::flex())));
        Self { settings, network }
    }

    /// A file for no particular site.
    pub fn to_file(&self) -> ModelFile {
        ModelFile::new(Self::METHOD, &self.settings, Site::default(), export(&*self.network))
    }

    /// Reads the network, and leaves the file's other tensors alone.
    pub fn from_file(file: &ModelFile) -> Result<Self, ModelError> {
        let settings: HybridSettings = file.settings_of(Self::METHOD)?;
        settings.check()?;
        let empty = HybridNetwork::new(&settings, &mut Init::new(0, &Device::flex()));
        Ok(Self { settings, network: Arc::new(import(empty, &file.tensors)?) })
    }

    pub fn parameters(&self) -> usize {
        burn::module::Module::num_params(&*self.network)
    }

    /// Judges made by one `Judges` are evaluated in batches.
    pub fn judges(&self) -> Judges {
        Judges::new(self.network.clone())
    }
}
