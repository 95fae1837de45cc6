//! The paper's 64/16/20 split at random. It leaks: windows overlap, so each test window has near-copies in training.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rangefuse_core::Timestamp;

use super::DirectSettings;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Training,
    Validation,
    Test,
}

impl Part {
    /// The seed deals out time itself, a frame at a time, so that training and testing agree without sharing a list.
    pub fn at_random(settings: &DirectSettings, time: Timestamp) -> Self {
        let frame = time.nanos().div_euclid(Timestamp::from_seconds(settings.features.sample_period_s).nanos());
        // Other seeds than those of the weights and the samplers.
        let mut random = ChaCha8Rng::seed_from_u64(!settings.training.seed);
        random.set_stream(frame.cast_unsigned());
        match random.random_range(0..100) {
            ..64 => Self::Training,
            64..80 => Self::Validation,
            _ => Self::Test,
        }
    }
}
