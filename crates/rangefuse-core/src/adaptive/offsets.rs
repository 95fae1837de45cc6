//! How much the anchors' offsets differ is itself learnt: some kits are calibrated to a centimetre, others not at all.
//!
//! An offset is constant, so its prior can be exchanged for another at any time, as if it had held from the start.

use super::{
    hypothesis::{Hypothesis, Trust},
    matrix::ShortList,
    state::{MAX_SLOTS, POSITION, link_offset},
};
use crate::{Mat2, Vec2};

/// The spread that is expected at first, and how many well-measured links that expectation is worth.
pub const USUAL_SPREAD_M: f64 = 0.026;
const DOUBTFUL_SPREAD_M: f64 = 0.089;
const EXPECTATION_LINKS: f64 = 14.0;
const WIDEST_SPREAD_M: f64 = 0.1;
/// Where the geometry hides the offsets, they may well differ by this much more than is assumed.
const HIDDEN_SPREAD_M: f64 = 0.05;
/// Smaller changes of the variance are not worth the work.
const LEAST_CHANGE: f64 = 0.15;

impl Trust {
    pub fn offset_spread_m(self) -> f64 {
        if self == Self::Usual { USUAL_SPREAD_M } else { DOUBTFUL_SPREAD_M }
    }
}

impl Hypothesis {
    /// Moves the spread to where the evidence for it is greatest, by MacKay's fixed-point rule.
    pub fn learn_offset_spread(&mut self) {
        let old_m2 = self.offset_spread_m.powi(2);
        let (mut squares_m2, mut measured) =
            (EXPECTATION_LINKS * self.trust.offset_spread_m().powi(2), EXPECTATION_LINKS);
        let indices: ShortList<_, MAX_SLOTS> = self.sharing_offsets().collect();
        for &index in &indices {
            squares_m2 += self.belief.mean[index].powi(2);
            measured += 1.0 - self.belief.variance(index) / old_m2;
        }
        let new_m2 = (squares_m2 / measured).min(WIDEST_SPREAD_M.powi(2));
        if (new_m2 / old_m2).ln().abs() > LEAST_CHANGE {
            // The variance is negative where the prior widens, which takes information away.
            indices.iter().for_each(|&index| self.belief.observe(index, 0.0, 1.0 / (1.0 / new_m2 - 1.0 / old_m2)));
            self.offset_spread_m = new_m2.sqrt();
        }
    }

    /// What the horizontal covariance would gain if the spread were wider than it seems.
    pub fn offset_doubt_m2(&self) -> Mat2 {
        let shifts_m = self.sharing_offsets().map(|index| {
            let covariance_m2 = Vec2::from_fn(|axis, _| self.belief.covariance.at(index, POSITION + axis));
            covariance_m2 * HIDDEN_SPREAD_M / self.offset_spread_m.powi(2)
        });
        shifts_m.map(|shift_m| shift_m * shift_m.transpose()).sum()
    }

    fn sharing_offsets(&self) -> impl Iterator<Item = usize> {
        (0..MAX_SLOTS).filter(|&slot| self.links[slot].shares_spread).map(link_offset)
    }
}
