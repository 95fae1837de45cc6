//! A Gaussian belief about the state, which can record its steps for a backward pass.

use super::{
    matrix::{Gradient, Symmetric, Transition, add_scaled},
    state::{FIRST_LINK, MAX_STATES, StateVector},
    tape::{Step, Tape},
};
use crate::{Mat2, Vec3};

/// What a measurement does to a belief: the slope and the negated curvature of its log-likelihood in the predicted
/// value. For a Gaussian measurement these are ν/S and 1/S.
#[derive(Clone, Copy, Debug, Default)]
pub struct Correction {
    pub pull: f64,
    pub information: f64,
}

/// A linear function of the state, with its covariance with every state (P h) and its variance (hᵀ P h).
#[derive(Clone, Debug)]
pub struct Projection {
    pub gradient: Gradient,
    pub cross_covariance: StateVector,
    pub variance: f64,
}

#[derive(Clone, Debug)]
pub struct Gaussian {
    pub mean: StateVector,
    pub covariance: Symmetric,
    pub tape: Option<Tape>,
}

impl Gaussian {
    pub fn zero() -> Self {
        Self { mean: [0.0; MAX_STATES], covariance: Symmetric::zeros(FIRST_LINK), tape: None }
    }

    pub fn vector(&self, first: usize) -> Vec3 {
        Vec3::from_column_slice(&self.mean[first..first + 3])
    }

    pub fn set_vector(&mut self, first: usize, value: Vec3) {
        self.mean[first..first + 3].copy_from_slice(value.as_slice());
    }

    pub fn variance(&self, index: usize) -> f64 {
        self.covariance.at(index, index)
    }

    pub fn horizontal_covariance(&self, first: usize) -> Mat2 {
        Mat2::from_fn(|row, column| self.covariance.at(first + row, first + column))
    }

    /// Forgets all about one state.
    pub fn reset(&mut self, index: usize, mean: f64, sigma: f64) {
        self.covariance.grow_to(index + 1);
        self.decay(index, 0.0, sigma * sigma);
        self.mean[index] = mean;
    }

    /// One step of a Gauss-Markov process that keeps the share `kept` and settles at `settled_variance`.
    pub fn decay(&mut self, index: usize, kept: f64, settled_variance: f64) {
        self.mean[index] *= kept;
        self.covariance.scale(index, kept);
        self.covariance.add_to_diagonal(index, (1.0 - kept * kept) * settled_variance);
        self.record(|| Step::Scale { index, factor: kept });
    }

    /// Carries the covariance through a map; the caller moves the mean, since the map may be a linearisation.
    pub fn transform_covariance(&mut self, transition: &Transition) {
        self.covariance.transform(transition);
        self.record(|| Step::Transform(Box::new(transition.clone())));
    }

    pub fn project(&self, gradient: Gradient) -> Projection {
        let cross_covariance = self.covariance.times_sparse(&gradient);
        Projection { variance: gradient.dot(&cross_covariance).max(0.0), gradient, cross_covariance }
    }

    /// `label` lets a backward pass tell which measurement this was.
    pub fn correct(&mut self, projection: &Projection, correction: Correction, label: Option<usize>) {
        add_scaled(&mut self.mean, &projection.cross_covariance, correction.pull);
        // A rejected outlier carries no information, and this is the costly part.
        if correction.information.abs() * projection.variance > 1e-6 {
            self.covariance.add_outer(&projection.cross_covariance, -correction.information);
        }
        self.record(|| Step::Correct { projection: Box::new(projection.clone()), correction, label });
    }

    /// Fuses a direct measurement of one state.
    pub fn observe(&mut self, index: usize, value: f64, variance: f64) {
        let projection = self.project(Gradient::of(index));
        let information = 1.0 / (projection.variance + variance);
        self.correct(&projection, Correction { pull: (value - self.mean[index]) * information, information }, None);
    }

    pub fn record(&mut self, step: impl FnOnce() -> Step) {
        if let Some(tape) = &mut self.tape {
            tape.push(step());
        }
    }
}
