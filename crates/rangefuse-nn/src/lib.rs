//! The xLSTM fusion networks of rangefuse, with their kernels, training and model file.
//!
//! [`ops`] holds the fused operations, [`layers`] the Burn modules made of them, [`direct`] the paper's network,
//! and [`hybrid`] the small one that steers a filter.

pub mod direct;
pub mod hybrid;
pub mod layers;
mod limits;
mod model_file;
pub mod ops;
pub mod parameters;
mod processor;
pub mod training;

pub use burn;
pub use direct::{
    AnchorMismatch, DirectModel, DirectSettings, DirectTracker, TrainError, TrainSummary, TrainingSettings,
    train_direct,
};
pub use limits::SettingsError;
pub use model_file::{ModelError, ModelFile};
pub use processor::{NoGpu, Processor};
pub use training::Progress;
