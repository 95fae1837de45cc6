//! The linear steps that a filter took, kept so that smoothing and training can walk them backwards.

use std::sync::Arc;

use super::{
    credit::Sensitivity,
    gaussian::{Correction, Projection},
    matrix::{Gradient, Symmetric, Transition, dot},
    state::{MAX_STATES, StateVector},
};

#[derive(Clone, Debug)]
pub enum Step {
    Scale {
        index: usize,
        factor: f64,
    },
    Transform(Box<Transition>),
    Correct {
        projection: Box<Projection>,
        correction: Correction,
        label: Option<usize>,
    },
    /// Changes nothing: quantities that the backward pass has something to say about.
    Probe {
        projections: Vec<Projection>,
        label: usize,
    },
    /// Follows the correction by a range.
    Sensitivity(Box<Sensitivity>),
    /// Ends a frame.
    Loss {
        gradient: Box<Gradient>,
        frame: usize,
    },
}

/// Steps in shared pages, so that hypotheses branch cheaply.
#[derive(Clone, Debug, Default)]
pub struct Tape {
    full_pages: Vec<Arc<Vec<Step>>>,
    page: Vec<Step>,
}

impl Tape {
    const PAGE_STEPS: usize = 128;

    pub fn push(&mut self, step: Step) {
        self.page.push(step);
        if self.page.len() == Self::PAGE_STEPS {
            let page = std::mem::replace(&mut self.page, Vec::with_capacity(Self::PAGE_STEPS));
            self.full_pages.push(Arc::new(page));
        }
    }

    pub fn backwards(&self) -> impl Iterator<Item = &Step> {
        self.full_pages.iter().flat_map(|page| page.iter()).chain(&self.page).rev()
    }
}

/// A vector and a matrix that are carried backwards through the steps. As λ and Λ of the modified Bryson-Frazier
/// smoother they hold what later measurements know: the smoothed belief is x + P λ with covariance P − P Λ P.
pub struct Adjoint {
    pub vector: StateVector,
    pub matrix: Symmetric,
}

impl Adjoint {
    pub fn zero(states: usize) -> Self {
        Self { vector: [0.0; MAX_STATES], matrix: Symmetric::zeros(states) }
    }

    /// Goes back through a step that fuses no measurement.
    pub fn undo_motion(&mut self, step: &Step) {
        match step {
            Step::Scale { index, factor } => {
                self.vector[*index] *= factor;
                self.matrix.scale(*index, *factor);
            }
            Step::Transform(transition) => {
                let transposed = transition.transposed();
                transposed.apply(&mut self.vector);
                self.matrix.transform(&transposed);
            }
            _ => {}
        }
    }

    /// Goes back through a correction. Returns how far smoothing moves the measured quantity from its prediction,
    /// and its smoothed variance.
    pub fn smooth_through(&mut self, projection: &Projection, correction: Correction) -> (f64, f64) {
        let Projection { gradient, cross_covariance, variance } = projection;
        let Correction { pull, information } = correction;
        let mut spread = self.matrix.times(cross_covariance);
        let (later_shift, later_gain) = (self.shift(projection), dot(&spread, cross_covariance));
        gradient.add_to(&mut self.vector, pull - information * later_shift);
        spread.iter_mut().for_each(|value| *value *= -information);
        gradient.add_to(&mut spread, information * (1.0 + information * later_gain) / 2.0);
        self.matrix.add_cross(gradient, &spread);
        let kept = 1.0 - information * variance;
        (pull * variance + kept * later_shift, kept * (variance - kept * later_gain))
    }

    /// How far later measurements move a probed quantity.
    pub fn shift(&self, projection: &Projection) -> f64 {
        dot(&self.vector, &projection.cross_covariance)
    }

    /// The smoothed covariance of probed quantities.
    pub fn covariance<const N: usize>(&self, projections: &[Projection]) -> nalgebra::SMatrix<f64, N, N> {
        let spreads: [_; N] = std::array::from_fn(|index| self.matrix.times(&projections[index].cross_covariance));
        nalgebra::SMatrix::from_fn(|row, column| {
            let (first, second) = (&projections[row.min(column)], row.max(column));
            first.gradient.dot(&projections[second].cross_covariance) - dot(&first.cross_covariance, &spreads[second])
        })
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::{DMatrix, DVector};

    use super::*;
    use crate::adaptive::gaussian::Gaussian;

    /// A position and a constant velocity are a straight-line fit, which has a closed form.
    #[test]
    fn smoothing_matches_least_squares_over_all_measurements() {
        let (measured, noise) = ([0.3, 1.1, 2.4, 2.9, 4.2], 0.04);
        let mut belief = Gaussian { tape: Some(Tape::default()), ..Gaussian::zero() };
        belief.reset(0, 0.0, 2.0);
        belief.reset(3, 0.0, 3.0);
        let mut transition = Transition::default();
        transition.push(0, 3, 1.0);
        let mut predicted = Vec::new();
        for value in measured {
            predicted.push(belief.mean[0]);
            belief.observe(0, value, noise);
            transition.apply(&mut belief.mean);
            belief.transform_covariance(&transition);
        }

        let design = DMatrix::from_fn(5, 2, |row, column| if column == 0 { 1.0 } else { row as f64 });
        let prior = DMatrix::from_diagonal(&DVector::from_vec(vec![1.0 / 4.0, 1.0 / 9.0]));
        let covariance = (design.transpose() * &design / noise + prior).try_inverse().unwrap();
        let fitted = &design * &covariance * design.transpose() * DVector::from_row_slice(&measured) / noise;
        let variances = (&design * covariance * design.transpose()).diagonal();
        let mut adjoint = Adjoint::zero(belief.covariance.size());
        for step in belief.tape.as_ref().unwrap().backwards() {
            adjoint.undo_motion(step);
            if let Step::Correct { projection, correction, .. } = step {
                assert_eq!(projection.gradient.terms(), Gradient::of(0).terms());
                let (shift, variance) = adjoint.smooth_through(projection, *correction);
                assert!((predicted.pop().unwrap() + shift - fitted[predicted.len()]).abs() < 1e-9);
                assert!((variance - variances[predicted.len()]).abs() < 1e-9);
            }
        }
        assert!(predicted.is_empty());
    }
}
