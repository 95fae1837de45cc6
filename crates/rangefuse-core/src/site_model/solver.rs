//! Sparse ridge regression in which each window's label may be off by a vector, which is integrated out.

use std::ops::Range;

use nalgebra::DVector;

use crate::{Mat3, Vec3};

const MOST_STEPS: usize = 60;
/// The search ends when a step would lower the cost, a sum of squared standard scores, by less than this.
const NEGLIGIBLE_COST: f64 = 1e-3;

#[derive(Clone, Debug, Default)]
pub struct Equation {
    /// Into [`Problem::terms`].
    pub terms: Range<usize>,
    /// How the value changes with the window's position.
    pub direction: Vec3,
    pub value: f64,
    pub precision: f64,
}

#[derive(Clone, Debug)]
pub struct Group {
    pub equations: Range<usize>,
    pub weight: f64,
    pub shift_covariance: Mat3,
}

#[derive(Clone, Debug, Default)]
pub struct Problem {
    /// The unknown and its factor.
    pub terms: Vec<(u32, f32)>,
    pub equations: Vec<Equation>,
    pub groups: Vec<Group>,
}

impl Problem {
    pub fn predict(&self, equation: &Equation, unknowns: &[f64]) -> f64 {
        let terms = self.terms[equation.terms.clone()].iter();
        terms.map(|&(index, factor)| unknowns[index as usize] * f64::from(factor)).sum()
    }

    /// Moves `unknowns`, whose priors have zero mean and `sigmas`, towards the most probable values by conjugate
    /// gradients. Returns each equation's fitted value, with its group's shift.
    pub fn solve(&self, unknowns: &mut DVector<f64>, sigmas: &DVector<f64>) -> Vec<f64> {
        let gains: Vec<_> = self.groups.iter().map(|group| self.shift_covariance(group)).collect();
        let prior = sigmas.map(|sigma| sigma.powi(-2));
        let mut diagonal = prior.clone();
        for (group, gain) in self.groups.iter().zip(&gains) {
            for equation in &self.equations[group.equations.clone()] {
                let absorbed = equation.precision * equation.direction.dot(&(gain * equation.direction));
                let weight = group.weight * equation.precision * (1.0 - absorbed);
                for &(index, factor) in &self.terms[equation.terms.clone()] {
                    diagonal[index as usize] += weight * f64::from(factor).powi(2);
                }
            }
        }
        let misses = |unknowns: &DVector<f64>| -> Vec<f64> {
            self.equations.iter().map(|each| each.value - self.predict(each, unknowns.as_slice())).collect()
        };
        let mut slope = self.pull(&mut misses(unknowns), &gains, unknowns.len()) - unknowns.component_mul(&prior);
        let mut direction = slope.component_div(&diagonal);
        let mut size = slope.dot(&direction);
        for _ in 0..MOST_STEPS {
            if size < NEGLIGIBLE_COST {
                break;
            }
            let mut changes: Vec<_> =
                self.equations.iter().map(|each| self.predict(each, direction.as_slice())).collect();
            let bend = self.pull(&mut changes, &gains, unknowns.len()) + direction.component_mul(&prior);
            let length = size / direction.dot(&bend);
            unknowns.axpy(length, &direction, 1.0);
            slope.axpy(-length, &bend, 1.0);
            let scaled = slope.component_div(&diagonal);
            let last_size = std::mem::replace(&mut size, slope.dot(&scaled));
            direction.axpy(1.0, &scaled, size / last_size);
        }
        let mut misses = misses(unknowns);
        self.pull(&mut misses, &gains, unknowns.len());
        self.equations.iter().zip(misses).map(|(equation, miss)| equation.value - miss).collect()
    }

    /// Of the group's shift, given its equations. The prior's covariance may be singular.
    fn shift_covariance(&self, group: &Group) -> Mat3 {
        let equations = self.equations[group.equations.clone()].iter();
        let information: Mat3 =
            equations.map(|each| each.direction * each.direction.transpose() * each.precision).sum();
        (Mat3::identity() + group.shift_covariance * information).try_inverse().unwrap_or_default()
            * group.shift_covariance
    }

    /// Takes from `misses` what the groups' shifts explain, and returns the pull of the rest on the unknowns.
    fn pull(&self, misses: &mut [f64], gains: &[Mat3], unknowns: usize) -> DVector<f64> {
        let mut pull = vec![0.0; unknowns];
        for (group, gain) in self.groups.iter().zip(gains) {
            let (equations, misses) = (&self.equations[group.equations.clone()], &mut misses[group.equations.clone()]);
            let pulls = equations.iter().zip(&*misses).map(|(each, miss)| each.direction * (each.precision * miss));
            let shift = gain * pulls.sum::<Vec3>();
            for (equation, miss) in equations.iter().zip(misses) {
                *miss -= equation.direction.dot(&shift);
                let weighted = group.weight * equation.precision * *miss;
                for &(index, factor) in &self.terms[equation.terms.clone()] {
                    pull[index as usize] += weighted * f64::from(factor);
                }
            }
        }
        pull.into()
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::DMatrix;

    use super::*;

    #[test]
    fn matches_dense_least_squares_with_the_shifts_as_unknowns() {
        let (groups, each, count) = (6, 5, 4);
        let number = |seed: usize| (seed as f64 * 12.9898).sin();
        let (mut problem, size) = (Problem::default(), count + 3 * groups);
        let sigmas = DVector::from_fn(count, |index, _| 0.5 + index as f64);
        let prior = DVector::from_fn(size, |index, _| if index < count { sigmas[index].powi(-2) } else { 0.7 / 0.09 });
        let (mut normal, mut right) = (DMatrix::from_diagonal(&prior), DVector::zeros(size));
        for index in 0..groups * each {
            let direction = Vec3::from_fn(|axis, _| number(index * index + axis * 7));
            let (value, precision) = (number(index + 100), 300.0 + 100.0 * number(index + 200));
            let terms = [(index as u32 % 3, number(index + 300) as f32), (3, 1.0)];
            problem.terms.extend(terms);
            problem.equations.push(Equation { terms: 2 * index..2 * index + 2, direction, value, precision });
            let mut row = DVector::zeros(size);
            terms.iter().for_each(|&(unknown, factor)| row[unknown as usize] = f64::from(factor));
            row.rows_mut(count + 3 * (index / each), 3).copy_from(&direction);
            normal += &row * row.transpose() * (0.7 * precision);
            right += row * (0.7 * precision * value);
        }
        let shift_covariance = Mat3::identity() * 0.09;
        let group = |index| Group { equations: index * each..(index + 1) * each, weight: 0.7, shift_covariance };
        problem.groups = (0..groups).map(group).collect();
        let mut unknowns = DVector::zeros(count);
        problem.solve(&mut unknowns, &sigmas);
        assert!((normal.lu().solve(&right).unwrap().rows(0, count) - unknowns).amax() < 1e-3);
    }
}
