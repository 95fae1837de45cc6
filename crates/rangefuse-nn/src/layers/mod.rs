//! The paper's modules, sized by settings and tied to no one network.
//!
//! All take and return time-major sequences, `[steps, batch, channels]`. A module is in training while it is on an
//! autodiff device; `valid()` gives the copy to validate or track with.

mod attention;
mod branch;
mod fusion;
mod head;
mod linear;
mod recurrent;
mod residual;
mod strategy;
mod transformer;
mod xlstm;

pub use attention::{AttentionSettings, CrossAttention, TwoWayAttention};
pub use branch::{Branch, BranchSettings, Encoder, EncoderSettings};
pub use fusion::{Fusion, FusionSettings, StageSettings};
pub use head::{Head, HeadSettings, Kan};
pub use linear::Linear;
pub use recurrent::{RecurrentSettings, RecurrentStack};
pub use residual::ResidualBlock;
pub use strategy::{AnyFusion, FusionStrategy};
pub use transformer::{Transformer, TransformerSettings};
pub use xlstm::{XlstmSettings, XlstmStack, XlstmState};
