//! Whether a link is blocked, and by how much: a Markov chain over levels of excess range.

use super::gaussian::Correction;

/// Level 0 is a clear line of sight; each further one adds a few times more excess than the last.
const LEVELS: usize = 7;
const FIRST_EXCESS_M: f64 = 0.19;
const EXCESS_RATIO: f64 = 3.0;
/// A level's standard deviation as a share of its mean.
const EXCESS_SPREAD: f64 = 0.66;
/// Each level is this much as common as the one before.
const LEVEL_RARITY: f64 = 0.44;
/// How often a link is at any level but 0, how long it stays so, and how long it keeps to one level.
const BLOCKED_SHARE: f64 = 0.38;
const BLOCKED_MEMORY_S: f64 = 0.75;
const LEVEL_MEMORY_S: f64 = 0.34;
/// The chance, at any rate of ranging, that a range's level has nothing to do with the last one's.
const FLICKER: f64 = 0.081;
/// From this level on the range is that of a reflection. One that lasts has the same excess throughout, so after this
/// long its ranges say little more; counted as independent, they would drag the biases and the position along.
const FIRST_FAR_LEVEL: usize = 2;
const FAR_SAY_S: f64 = 3.0;
/// The density, per metre, of garbled ranges, which may be too short too.
const GARBLED_PER_M: f64 = 0.00049;

#[derive(Clone, Copy, Debug)]
pub struct Blocking {
    /// The probability of each.
    levels: [f64; LEVELS],
    /// For how long the link has been at a far level without a break.
    far_for_s: f64,
}

/// The outcome of comparing a range with its prediction.
#[derive(Clone, Copy, Debug)]
pub struct Verdict {
    pub correction: Correction,
    pub likelihood_per_m: f64,
    pub blocking: Blocking,
    /// The probability that the range was anything but a clear one.
    pub nlos_probability: f64,
}

impl Default for Blocking {
    fn default() -> Self {
        let first_share = BLOCKED_SHARE * (1.0 - LEVEL_RARITY) / (1.0 - LEVEL_RARITY.powi(LEVELS as i32 - 1));
        let levels = std::array::from_fn(|level| match level {
            0 => 1.0 - BLOCKED_SHARE,
            _ => first_share * LEVEL_RARITY.powi(level as i32 - 1),
        });
        Self { levels, far_for_s: 0.0 }
    }
}

/// How much of a link's state outlasts the time between two of its ranges.
#[derive(Clone, Copy, Debug)]
pub struct Persistence {
    blocked: f64,
    level: f64,
    elapsed_s: f64,
}

impl Persistence {
    pub fn over(elapsed_s: f64) -> Self {
        let blocked = (1.0 - FLICKER) * (-elapsed_s / BLOCKED_MEMORY_S).exp();
        Self { blocked, level: blocked * (-elapsed_s / LEVEL_MEMORY_S).exp(), elapsed_s }
    }
}

impl Blocking {
    pub fn probability(&self) -> f64 {
        1.0 - self.levels[0]
    }

    #[must_use]
    pub fn aged(&self, kept: Persistence) -> Self {
        let usual = Self::default().levels;
        let redrawn = (kept.blocked - kept.level) * self.probability() / BLOCKED_SHARE + 1.0 - kept.blocked;
        let levels = std::array::from_fn(|level| match level {
            0 => kept.blocked * self.levels[0] + (1.0 - kept.blocked) * usual[0],
            _ => kept.level * self.levels[level] + redrawn * usual[level],
        });
        Self { levels, far_for_s: self.far_for_s + kept.elapsed_s.min(BLOCKED_MEMORY_S) }
    }

    /// Joins what earlier ranges say with what later ones do; each alone already counts the usual odds.
    #[must_use]
    pub fn combined(&self, other: &Self) -> Self {
        let usual = Self::default().levels;
        let weights: [f64; LEVELS] =
            std::array::from_fn(|level| self.levels[level] * other.levels[level] / usual[level]);
        let total: f64 = weights.iter().sum();
        Self { levels: weights.map(|weight| weight / total), far_for_s: self.far_for_s.max(other.far_for_s) }
    }

    /// Multiplies the odds of being blocked.
    #[must_use]
    pub fn with_odds_times(&self, factor: f64) -> Self {
        let total = self.levels[0] + factor * self.probability();
        let levels = std::array::from_fn(|level| self.levels[level] * if level == 0 { 1.0 } else { factor } / total);
        Self { levels, ..*self }
    }

    /// Judges a range `innovation_m` longer than predicted, where a clear one would have `clear_variance_m2`.
    pub fn judge(&self, innovation_m: f64, clear_variance_m2: f64) -> Verdict {
        let mut weights = [0.0; LEVELS];
        let (mut pull, mut curvature, mut excess_m) = (0.0, 0.0, 0.0);
        let far_say = 1.0 / (1.0 + (self.far_for_s / FAR_SAY_S).powi(4));
        for (level, weight) in weights.iter_mut().enumerate() {
            let precision = 1.0 / (clear_variance_m2 + (EXCESS_SPREAD * excess_m).powi(2));
            let slope = (innovation_m - excess_m) * precision;
            let exponent = -0.5 * slope * (innovation_m - excess_m);
            if exponent > -30.0 {
                *weight = self.levels[level] * (precision / std::f64::consts::TAU).sqrt() * exponent.exp();
            }
            let say = if level < FIRST_FAR_LEVEL { 1.0 } else { far_say };
            pull += *weight * say * slope;
            curvature += *weight * say * (precision - say * slope * slope);
            excess_m = FIRST_EXCESS_M.max(excess_m * EXCESS_RATIO);
        }
        let likelihood_per_m = weights.iter().sum::<f64>() + GARBLED_PER_M;
        pull /= likelihood_per_m;
        // A range that two levels explain equally well would widen the covariance; it is left as it is instead.
        let information = (curvature / likelihood_per_m + pull * pull).max(0.0);
        let levels: [f64; LEVELS] =
            std::array::from_fn(|level| (weights[level] + GARBLED_PER_M * self.levels[level]) / likelihood_per_m);
        Verdict {
            correction: Correction { pull, information },
            likelihood_per_m,
            blocking: Self { levels, far_for_s: self.far_for_s * levels[FIRST_FAR_LEVEL..].iter().sum::<f64>() },
            nlos_probability: 1.0 - weights[0] / likelihood_per_m,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn correction_is_the_slope_and_curvature_of_the_log_likelihood() {
        let blocking = Blocking::default().judge(0.5, 0.01).blocking.aged(Persistence::over(0.1));
        assert!((blocking.levels.iter().sum::<f64>() - 1.0).abs() < 1e-12);
        let log_likelihood = |innovation_m| blocking.judge(innovation_m, 0.01).likelihood_per_m.ln();
        for innovation_m in [-0.6, -0.2, 0.0, 0.1, 0.3, 0.9, 5.0] {
            let step_m = 1e-4;
            let [below, at, above] = [-step_m, 0.0, step_m].map(|step_m| log_likelihood(innovation_m + step_m));
            let correction = blocking.judge(innovation_m, 0.01).correction;
            assert!((correction.pull + (above - below) / (2.0 * step_m)).abs() < 1e-3);
            assert!((correction.information - ((2.0 * at - above - below) / step_m.powi(2)).max(0.0)).abs() < 1e-2);
        }
    }
}
