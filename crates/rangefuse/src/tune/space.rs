//! The settings that are searched, and the choice of the next ones to try.

use std::fmt;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rangefuse_nn::{
    DirectSettings,
    layers::{EncoderSettings, FusionSettings, XlstmSettings},
};
use serde::{Deserialize, Serialize};
use tpe::TpeOptimizerBuilder;

const DEPTHS: [usize; 6] = [1, 2, 3, 4, 5, 6];
const BRANCH_WIDTHS: [usize; 4] = [8, 16, 32, 48];
/// In quarters of the default widths.
const FUSION_QUARTERS: [usize; 5] = [1, 2, 3, 4, 5];
const WINDOWS: [usize; 5] = [2, 4, 6, 10, 16];
const SEQUENCES: [usize; 5] = [1, 2, 4, 6, 8];
const LEARNING_RATES: [f64; 6] = [5e-4, 1e-3, 2e-3, 4e-3, 8e-3, 16e-3];
/// Whether a block, in a stack of a given depth, is an sLSTM.
const SLSTM_PATTERNS: [fn(usize, usize) -> bool; 6] = [
    |block, _| block % 2 == 1,
    |block, _| block % 2 == 0,
    |block, _| block == 0,
    |block, depth| block + 1 == depth,
    |_, _| false,
    |_, _| true,
];
/// The options of each choice. All are ordered but the last two, the sLSTM patterns of the UWB and IMU branches.
const OPTIONS: [usize; 8] = [
    DEPTHS.len(),
    BRANCH_WIDTHS.len(),
    FUSION_QUARTERS.len(),
    WINDOWS.len(),
    SEQUENCES.len(),
    LEARNING_RATES.len(),
    SLSTM_PATTERNS.len(),
    SLSTM_PATTERNS.len(),
];
const ORDERED_CHOICES: usize = 6;

/// The estimator needs a few trials to start from.
const RANDOM_TRIALS: usize = 6;
/// The share of trials that it takes as good.
const GOOD_SHARE: f64 = 0.25;
/// The estimator comes to repeat itself. Each time that it does, this much more of its suggestion is left to chance.
const CHANCE_A_REPEAT: f64 = 0.1;

/// The option taken for each choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Candidate([usize; OPTIONS.len()]);

impl Candidate {
    pub const DEFAULT: Self = Self([4, 1, 3, 3, 2, 3, 0, 1]);

    pub fn is_in_range(self) -> bool {
        self.0.iter().zip(OPTIONS).all(|(&option, options)| option < options)
    }

    pub fn settings(self, mut settings: DirectSettings) -> DirectSettings {
        let [depth, width, fusion, window, sequence, rate, uwb_pattern, imu_pattern] = self.0;
        let (blocks, width, network) = (DEPTHS[depth], BRANCH_WIDTHS[width], &mut settings.network);
        let branches = [&mut network.ranges, &mut network.acceleration, &mut network.heading];
        for (branch, pattern) in branches.into_iter().zip([uwb_pattern, imu_pattern, imu_pattern]) {
            let slstm_at = (0..blocks).filter(|&block| SLSTM_PATTERNS[pattern](block, blocks)).collect();
            branch.encoder =
                EncoderSettings::Xlstm(XlstmSettings { width, blocks, slstm_at, ..XlstmSettings::default() });
        }
        network.fusion = FusionSettings::default();
        network.fusion.stages.iter_mut().for_each(|stage| stage.width = stage.width / 4 * FUSION_QUARTERS[fusion]);
        let features = &mut settings.features;
        (features.window, features.window_step) = (WINDOWS[window], WINDOWS[window] / 2);
        features.sequence = SEQUENCES[sequence];
        settings.training.learning_rate = LEARNING_RATES[rate];
        settings
    }

    /// The default first, then a few at random, then those of a tree-structured Parzen estimator; never one whose
    /// settings are those of a candidate already `taken`. `errors_m` are those of the finished trials.
    pub fn next(seed: u64, errors_m: &[(Self, f64)], taken: &[Self]) -> Self {
        let settings = |candidate: &Self| candidate.settings(DirectSettings::default());
        let taken: Vec<_> = taken.iter().map(settings).collect();
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        random.set_stream(taken.len() as u64);
        let attempts = (0_u32..).map(|attempt| {
            let chance = if errors_m.len() < RANDOM_TRIALS { 1.0 } else { CHANCE_A_REPEAT * f64::from(attempt) };
            Self(std::array::from_fn(|choice| match random.random_bool(chance.min(1.0)) {
                false => suggest(choice, errors_m, &mut random),
                true => random.random_range(0..OPTIONS[choice]),
            }))
        });
        let mut candidates = [Self::DEFAULT].into_iter().chain(attempts);
        candidates.find(|candidate| !taken.contains(&settings(candidate))).expect("the attempts never end")
    }
}

fn suggest(choice: usize, errors_m: &[(Candidate, f64)], random: &mut ChaCha8Rng) -> usize {
    // An ordered option is the middle of its unit of a continuous range.
    let (estimator, offset) =
        if choice < ORDERED_CHOICES { (tpe::parzen_estimator(), 0.5) } else { (tpe::histogram_estimator(), 0.0) };
    let range = tpe::categorical_range(OPTIONS[choice]).expect("every choice has options");
    let mut optimiser = TpeOptimizerBuilder::new().gamma(GOOD_SHARE).build(estimator, range).expect("it is a share");
    for (candidate, error_m) in errors_m {
        optimiser.tell(candidate.0[choice] as f64 + offset, *error_m).expect("the trials are in range");
    }
    optimiser.ask(random).expect("the range is not empty") as usize
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let DirectSettings { features, network, training } = self.settings(DirectSettings::default());
        let [uwb, imu] = [&network.ranges, &network.heading].map(|branch| match &branch.encoder {
            EncoderSettings::Xlstm(xlstm) => &xlstm.slstm_at[..],
            _ => &[],
        });
        let fusion: Vec<_> = network.fusion.stages.iter().map(|stage| stage.width).collect();
        write!(
            f,
            "depth {}, width {}, sLSTM at {uwb:?} and {imu:?}, fusion {fusion:?}, window {}, sequence {}, rate {}",
            DEPTHS[self.0[0]], BRANCH_WIDTHS[self.0[1]], features.window, features.sequence, training.learning_rate
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn starts_from_the_defaults_and_closes_in_on_a_minimum() {
        assert_eq!(Candidate::next(0, &[], &[]).settings(DirectSettings::default()), DirectSettings::default());
        let error = |candidate: Candidate| candidate.0[..ORDERED_CHOICES].iter().sum::<usize>() as f64;
        let (mut errors_m, mut taken) = (Vec::new(), Vec::new());
        for _ in 0..60 {
            let candidate = Candidate::next(1, &errors_m, &taken);
            assert!(!taken.contains(&candidate) && candidate.settings(DirectSettings::default()).check().is_ok());
            errors_m.push((candidate, error(candidate)));
            taken.push(candidate);
        }
        // At random the mean is 12.5, and that of 30 has a standard deviation of 0.7.
        let late_mean = errors_m[30..].iter().map(|(_, error)| error).sum::<f64>() / 30.0;
        assert!(late_mean < 9.0, "{late_mean}");
    }
}
