//! Mean, spread and the paired t-test.

use statrs::distribution::{ContinuousCDF, StudentsT};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    pub mean: f64,
    /// The sample standard deviation; 0 of a single value.
    pub sd: f64,
}

impl Spread {
    /// `values` is not empty.
    pub fn of(values: &[f64]) -> Self {
        // Summed about the first value, so that equal values have exactly no spread.
        let count = values.len() as f64;
        let mean = values[0] + values.iter().map(|value| value - values[0]).sum::<f64>() / count;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        Self { mean, sd: (squares / (count - 1.0).max(1.0)).sqrt() }
    }
}

/// Student's t-test of whether paired values differ on average.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PairedTest {
    /// Positive where the first values are the greater.
    pub t: f64,
    /// Two-sided.
    pub p_value: f64,
}

impl PairedTest {
    /// `None` where the differences do not vary, as with a single pair.
    pub fn new(first: &[f64], second: &[f64]) -> Option<Self> {
        let differences: Vec<_> = first.iter().zip(second).map(|(a, b)| a - b).collect();
        let count = differences.len() as f64;
        let distribution = StudentsT::new(0.0, 1.0, count - 1.0).ok()?;
        let Spread { mean, sd } = Spread::of(&differences);
        let t = mean / sd * count.sqrt();
        t.is_finite().then(|| Self { t, p_value: 2.0 * distribution.sf(t.abs()) })
    }
}
