//! How noisy a link is and how often it is blocked: against the other links, and from place to place.

use super::grid::Grid;
use crate::Vec2;

/// A mean moves halfway from its surroundings' value to its own after this many independent windows.
const LINK_PRIOR_WINDOWS: f64 = 10.0;
const NODE_PRIOR_WINDOWS: f64 = 2.0;
/// The shares of the departures that the filter is told. It applies the odds anew at each range, on top of what the
/// link's chain remembers.
const LINK_VARIANCE_STRENGTH: f64 = 0.5;
const LINK_ODDS_STRENGTH: f64 = 0.15;
const VARIANCE_STRENGTH: f64 = 1.0;
const ODDS_STRENGTH: f64 = 0.25;

/// How one link fared in one window.
pub struct Outcome {
    pub xy_site_m: Vec2,
    pub weight: f64,
    /// The squared error of its clear ranges, and the share that were blocked.
    pub flaws: Vec2,
}

/// The mean flaws of some outcomes.
#[derive(Clone, Copy)]
pub struct Reliability(Vec2);

impl Reliability {
    pub fn of_all<'a>(outcomes: impl Iterator<Item = &'a Outcome>) -> Self {
        Self(Vec2::repeat(1e-6)).refined(outcomes, 1.0)
    }

    pub fn of_link(self, outcomes: &[Outcome]) -> Self {
        self.refined(outcomes.iter(), LINK_PRIOR_WINDOWS)
    }

    /// The log factor on the multipath variance, and the NLOS log odds, of a link among `all`.
    pub fn judged_against(self, all: Self) -> [f64; 2] {
        self.departure(all, [LINK_VARIANCE_STRENGTH, LINK_ODDS_STRENGTH])
    }

    /// The same of each node of the last grid within its link. Each grid is drawn towards the one before.
    pub fn map<'a>(self, outcomes: &[Outcome], grids: impl Iterator<Item = &'a Grid>) -> Vec<[f64; 2]> {
        let mut coarser: Option<(&Grid, Vec<Vec2>)> = None;
        for grid in grids {
            let above = |node: usize| {
                let corners = coarser.iter().flat_map(|(coarse, departures)| {
                    coarse.corners(grid.node_site_m(node)).map(|(corner, share)| departures[corner] * share)
                });
                corners.sum::<Vec2>().push(1.0) * NODE_PRIOR_WINDOWS
            };
            let mut sums: Vec<_> = (0..grid.nodes()).map(above).collect();
            for outcome in outcomes {
                for (node, share) in grid.corners(outcome.xy_site_m) {
                    sums[node] += (outcome.flaws - self.0).push(1.0) * (share * outcome.weight);
                }
            }
            coarser = Some((grid, sums.iter().map(|sum| sum.xy() / sum.z).collect()));
        }
        let departures = coarser.into_iter().flat_map(|(_, departures)| departures);
        departures
            .map(|departure| Self(self.0 + departure).departure(self, [VARIANCE_STRENGTH, ODDS_STRENGTH]))
            .collect()
    }

    fn refined<'a>(self, outcomes: impl Iterator<Item = &'a Outcome>, prior_windows: f64) -> Self {
        let sum = outcomes.fold(self.0.push(1.0) * prior_windows, |sum, each| sum + each.flaws.push(1.0) * each.weight);
        Self(sum.xy() / sum.z)
    }

    fn departure(self, usual: Self, [variance_strength, odds_strength]: [f64; 2]) -> [f64; 2] {
        let log_odds = |share: f64| ((share + 0.02) / (1.02 - share)).ln();
        [
            variance_strength * (self.0.x / usual.0.x).max(0.01).ln(),
            odds_strength * (log_odds(self.0.y) - log_odds(usual.0.y)),
        ]
    }
}
