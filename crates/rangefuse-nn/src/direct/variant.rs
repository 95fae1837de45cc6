//! The networks that the paper compares, each as one change to the settings.

use super::NetworkSettings;
use crate::layers::{EncoderSettings, FusionStrategy, HeadSettings, RecurrentSettings, TransformerSettings};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Variant {
    /// The paper's own network: no change.
    #[default]
    Xlstm,
    Rnn,
    Transformer,
    Bilstm,
    CnnLstm,
    SingleScale,
    FixedAttention,
    AlphaZero,
    BetaZero,
    Concatenation,
    Mean,
    CrossAttention,
    DenseHead,
}

impl Variant {
    pub const ALL: [Self; 13] = [
        Self::Xlstm,
        Self::Rnn,
        Self::Transformer,
        Self::Bilstm,
        Self::CnnLstm,
        Self::SingleScale,
        Self::FixedAttention,
        Self::AlphaZero,
        Self::BetaZero,
        Self::Concatenation,
        Self::Mean,
        Self::CrossAttention,
        Self::DenseHead,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Xlstm => "xlstm",
            Self::Rnn => "rnn",
            Self::Transformer => "transformer",
            Self::Bilstm => "bilstm",
            Self::CnnLstm => "cnn-lstm",
            Self::SingleScale => "single-scale",
            Self::FixedAttention => "fixed-attention",
            Self::AlphaZero => "alpha-zero",
            Self::BetaZero => "beta-zero",
            Self::Concatenation => "concatenation",
            Self::Mean => "mean",
            Self::CrossAttention => "cross-attention",
            Self::DenseHead => "dense-head",
        }
    }

    /// On the default settings, the branches' sizes give each network as many parameters as the paper states.
    pub fn apply(self, network: &mut NetworkSettings) {
        let two_layers = |width| RecurrentSettings { width, layers: 2 };
        match self {
            Self::Xlstm => {}
            Self::Rnn => set_encoders(network, &EncoderSettings::Rnn(two_layers(64))),
            Self::Transformer => {
                let transformer = TransformerSettings { width: 32, layers: 2, heads: 4, feed_forward_width: 80 };
                set_encoders(network, &EncoderSettings::Transformer(transformer));
                // The default fusion alone is twice the 1.23 M parameters of the paper's Transformer network.
                let stages = &mut network.fusion.stages;
                let narrowest = stages.iter().map(|stage| stage.width).min().unwrap_or_default();
                stages.iter_mut().for_each(|stage| stage.width = narrowest);
            }
            Self::Bilstm => set_encoders(network, &EncoderSettings::Bilstm(two_layers(24))),
            Self::CnnLstm => set_encoders(network, &EncoderSettings::CnnLstm(two_layers(32))),
            Self::SingleScale => network.fusion.kernel_sizes = vec![3],
            Self::FixedAttention => network.attention.fixed_weights = Some([1.0, 1.0]),
            Self::AlphaZero => network.attention.fixed_weights = Some([0.0, 1.0]),
            Self::BetaZero => network.attention.fixed_weights = Some([1.0, 0.0]),
            Self::Concatenation => network.fusion_strategy = FusionStrategy::Concatenation,
            Self::Mean => network.fusion_strategy = FusionStrategy::Mean,
            Self::CrossAttention => network.fusion_strategy = FusionStrategy::CrossAttention,
            // About as many parameters as the default KAN.
            Self::DenseHead => network.head = HeadSettings::Dense { hidden: 20 },
        }
    }

    /// Whether `network` has all the parts of the paper's, of whatever size, so that each variant changes one.
    pub fn can_start_from(network: &NetworkSettings) -> bool {
        let branches = [&network.ranges, &network.acceleration, &network.heading];
        branches.iter().all(|branch| matches!(branch.encoder, EncoderSettings::Xlstm(_)))
            && network.fusion_strategy == FusionStrategy::Residual
            && network.fusion.kernel_sizes.len() > 1
            && network.attention.fixed_weights.is_none()
            && matches!(network.head, HeadSettings::Kan { .. })
    }
}

fn set_encoders(network: &mut NetworkSettings, encoder: &EncoderSettings) {
    for branch in [&mut network.ranges, &mut network.acceleration, &mut network.heading] {
        branch.encoder = encoder.clone();
    }
}
