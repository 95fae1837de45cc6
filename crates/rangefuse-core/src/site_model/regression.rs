//! Fits a [`RangeModel`] to the evidence, weighing each range by how likely it is to be clear.

use nalgebra::DVector;

use super::{
    evidence::{Evidence, Row},
    grid::{Bounds, Grid},
    ranging::{LinkMap, LinkModel, Pattern, RangeModel},
    solver::{Equation, Group, Problem},
};
use crate::{
    Vec3,
    adaptive::{Calibration, Prior, distance_shape},
};

const FIT_ROUNDS: usize = 7;
/// The first rounds find the offsets, with wide priors, and leave the maps flat.
const ROUGH_ROUNDS: usize = 2;
const ROUGH_SIGMA_M: f64 = 0.4;
const ROUGH_SCALE_SIGMA: f64 = 0.03;

const FIT_SHAPE_SIGMA_M: f64 = 0.04;
const LATENCY_SIGMA_S: f64 = 0.03;
const ELEVATION_SIGMA_M: f64 = 0.05;
const FACING_SIGMA_M: f64 = 0.02;
const FIT_OFFSET_SIGMA_M: f64 = 0.04;
const SHIFT_SIGMA_M: f64 = 0.04;
/// How the common offset and a link's own differ between tags and recordings, until there are several to compare.
const EPISODE_SIGMA_M: f64 = 0.04;
const EPISODE_LINK_SIGMA_M: f64 = 0.02;
/// The share of the filter's usual doubt about the scale and the distance bias that training leaves.
const DOUBT_LEFT: f64 = 0.5;

const FINEST_M: f64 = 0.4;
const MOST_NODES_ACROSS: f64 = 64.0;
/// All maps together have about this many nodes at most.
const NODE_BUDGET: f64 = 250_000.0;
const COARSE_RATIO: f64 = 3.0;
const FINE_SIGMA_M: f64 = 0.025;
const COARSE_SIGMA_M: f64 = 0.025;
/// A node moves halfway from its surroundings' value to its own after this many independent windows.
const NODE_PRIOR_WINDOWS: f64 = 2.0;
/// The filter applies the odds anew at each range, on top of what the link's chain remembers.
const ODDS_STRENGTH: f64 = 0.5;
const VARIANCE_STRENGTH: f64 = 1.0;

const LEAST_CLEAR_SIGMA_M: f64 = 0.03;
const FIT_BLOCKED_SHARE: f64 = 0.25;
/// The median excess of a blocked range, in standard deviations of a clear one.
const EXCESS_SIGMAS: f64 = 3.0;
const WILD_PER_M: f64 = 0.005;

/// The first unknowns: the calibration's departure from the usual, then the pattern.
const PATTERN: usize = 3;
const SHARED: usize = PATTERN + 7;

/// Where one anchor's unknowns are: its offset, its shift, then the nodes of its grids.
struct LinkUnknowns {
    first: usize,
    /// The coarse and the fine one, each with its first unknown.
    grids: Vec<(Grid, usize)>,
}

pub struct Regression<'a> {
    rows: Vec<&'a Row>,
    problem: Problem,
    links: Vec<Option<LinkUnknowns>>,
    /// The unknowns for each episode's common offset and for each of its links', with the windows behind them.
    episode_offsets: Vec<usize>,
    episode_link_offsets: Vec<usize>,
    unknowns: DVector<f64>,
    sigmas: DVector<f64>,
    /// By row, with the window's shift.
    fitted_m: Vec<f64>,
    clear_sigma_m: f64,
}

/// What a row's ranges say once the blocked ones are discounted.
struct Pooled {
    clear_ranges: f64,
    blocked_share: f64,
    residual_m: f64,
}

impl<'a> Regression<'a> {
    /// `None` if there is no evidence.
    pub fn fit(evidence: &[&'a Evidence], anchors: usize, with_maps: bool) -> Option<RangeModel> {
        let mut regression = Self::new(evidence, anchors, with_maps)?;
        let mut sigmas = regression.sigmas.clone();
        for round in 0..FIT_ROUNDS {
            regression.reweigh();
            regression.adapt_priors(&mut sigmas, round < ROUGH_ROUNDS);
            regression.fitted_m = regression.problem.solve(&mut regression.unknowns, &sigmas);
        }
        Some(regression.model())
    }

    fn new(evidence: &[&'a Evidence], anchors: usize, with_maps: bool) -> Option<Self> {
        let rows: Vec<_> = evidence.iter().flat_map(|each| &each.rows).collect();
        let usual = Calibration::default();
        let mut sigmas = vec![usual.common_offset_m.sigma, usual.scale.sigma, FIT_SHAPE_SIGMA_M, LATENCY_SIGMA_S];
        sigmas.extend([ELEVATION_SIGMA_M; 2].into_iter().chain([FACING_SIGMA_M; 4]));
        let links = link_unknowns(&rows, anchors, with_maps, &mut sigmas);
        let (mut problem, mut episode_offsets, mut episode_link_offsets) = (Problem::default(), Vec::new(), Vec::new());
        let mut new_unknown = |list: &mut Vec<usize>, sigma_m: f64| {
            list.push(sigmas.len());
            sigmas.push(sigma_m);
            sigmas.len() - 1
        };
        for episode in evidence.chunk_by(|a, b| a.episode == b.episode) {
            let (common, mut own) = (new_unknown(&mut episode_offsets, EPISODE_SIGMA_M), vec![None; anchors]);
            for (block, window) in episode.iter().flat_map(|block| block.windows.iter().map(move |each| (block, each)))
            {
                let first_equation = problem.equations.len();
                for row in &block.rows[window.rows.clone()] {
                    let own = own[row.anchor]
                        .get_or_insert_with(|| new_unknown(&mut episode_link_offsets, EPISODE_LINK_SIGMA_M));
                    let first_term = problem.terms.len();
                    let terms = links[row.anchor].as_ref()?.terms(row).chain([(common, 1.0), (*own, 1.0)]);
                    problem.terms.extend(terms.map(|(index, factor)| (index as u32, factor as f32)));
                    let (terms, direction) = (first_term..problem.terms.len(), row.sight.direction_site);
                    problem.equations.push(Equation { terms, direction, ..Equation::default() });
                }
                problem.groups.push(Group {
                    equations: first_equation..problem.equations.len(),
                    weight: window.novelty,
                    shift_covariance: window.label_covariance_m2,
                });
            }
        }
        let start_m = median(rows.iter().map(|row| excess_m(row, row.errors_m[0])))?;
        Some(Self {
            fitted_m: vec![start_m; rows.len()],
            rows,
            problem,
            links,
            episode_offsets,
            episode_link_offsets,
            unknowns: DVector::zeros(sigmas.len()),
            sigmas: sigmas.into(),
            clear_sigma_m: 0.0,
        })
    }

    fn reweigh(&mut self) {
        // Blocking only lengthens a range, so the short ones tell the spread of the clear ones.
        let residuals_m =
            self.rows.iter().zip(&self.fitted_m).map(|(row, fit_m)| excess_m(row, row.errors_m[0]) - fit_m);
        let shortfall_m = -median(residuals_m.filter(|&residual_m| residual_m < 0.0)).unwrap_or(0.0);
        self.clear_sigma_m = (1.48 * shortfall_m).max(0.6 * self.clear_sigma_m).max(LEAST_CLEAR_SIGMA_M);
        for index in 0..self.rows.len() {
            let (pooled, equation) = (self.pooled(index), &mut self.problem.equations[index]);
            equation.value = self.fitted_m[index] + pooled.residual_m;
            // Most of a clear range's error is slow, so more ranges in a window add little.
            equation.precision =
                pooled.clear_ranges / (0.3 + 0.7 * self.rows[index].errors_m.len() as f64) / self.clear_sigma_m.powi(2);
        }
    }

    fn pooled(&self, index: usize) -> Pooled {
        let (row, sigma_m) = (self.rows[index], self.clear_sigma_m);
        let (mut clear_ranges, mut sum_m) = (1e-9, 0.0);
        for &error_m in &row.errors_m {
            let residual_m = excess_m(row, error_m) - self.fitted_m[index];
            let score = residual_m / sigma_m;
            let clear = (1.0 - FIT_BLOCKED_SHARE) * 0.4 * (1.0 + score * score / 8.0).powf(-4.5);
            let excess = score.max(0.0) / EXCESS_SIGMAS;
            let blocked = FIT_BLOCKED_SHARE * 2.0 * excess / (1.0 + excess * excess).powi(2) / EXCESS_SIGMAS;
            let share = clear / (clear + blocked.max(0.02 * f64::from(score > 3.0)) + WILD_PER_M * sigma_m);
            clear_ranges += share;
            sum_m += share * residual_m;
        }
        Pooled {
            clear_ranges,
            blocked_share: 1.0 - clear_ranges / row.errors_m.len() as f64,
            residual_m: sum_m / clear_ranges,
        }
    }

    /// Priors are heavy-tailed: each widens to admit what the last round found.
    fn adapt_priors(&self, sigmas: &mut DVector<f64>, is_rough: bool) {
        sigmas.copy_from(&self.sigmas);
        let offsets: Vec<_> = self.links.iter().flatten().map(|link| link.first).collect();
        let shifts: Vec<_> = offsets.iter().flat_map(|first| first + 1..first + 4).collect();
        for family in [&[0], &[1], &[PATTERN], &offsets[..], &shifts, &self.episode_offsets, &self.episode_link_offsets]
        {
            let spread = self.spread(family);
            family.iter().for_each(|&index| {
                sigmas[index] = spread.max(self.sigmas[index]).max(0.6 * self.unknowns[index].abs())
            });
        }
        if is_rough {
            offsets.iter().for_each(|&index| sigmas[index] = ROUGH_SIGMA_M / 3.0);
            (sigmas[0], sigmas[1]) = (ROUGH_SIGMA_M, ROUGH_SCALE_SIGMA);
            for (grid, first) in self.links.iter().flatten().flat_map(|link| &link.grids) {
                sigmas.rows_mut(*first, grid.nodes()).fill(1e-4);
            }
        }
    }

    /// The root mean square of some unknowns, with their prior counted as one of them.
    fn spread(&self, family: &[usize]) -> f64 {
        let squares: f64 = family.iter().map(|&index| self.unknowns[index].powi(2)).sum();
        ((squares + self.sigmas[family[0]].powi(2)) / (family.len() + 1) as f64).sqrt()
    }

    fn model(&self) -> RangeModel {
        let (usual, found) = (Calibration::default(), &self.unknowns);
        let refined = |usual: Prior, index: usize| Prior {
            mean: usual.mean + found[index],
            sigma: (DOUBT_LEFT * usual.sigma).hypot(0.03 * found[index]),
        };
        let calibration = Calibration {
            common_offset_m: Prior {
                mean: usual.common_offset_m.mean + found[0],
                sigma: self.spread(&self.episode_offsets).hypot(COMMON_FLOOR_M),
            },
            scale: refined(usual.scale, 1),
            distance_bias_m: refined(usual.distance_bias_m, 2),
        };
        let sigma = self.spread(&self.episode_link_offsets).hypot(LINK_FLOOR_M);
        let links = self.links.iter().zip(self.maps()).map(|(link, map)| {
            link.as_ref().map(|link| LinkModel {
                offset_m: Prior { mean: found[link.first], sigma },
                shift_site_m: Vec3::from(found.fixed_rows::<3>(link.first + 1)),
                map,
            })
        });
        RangeModel { calibration, pattern: Pattern::from(found.fixed_rows::<7>(PATTERN)), links: links.collect() }
    }

    fn maps(&self) -> Vec<Option<LinkMap>> {
        let mut notes: Vec<Vec<Note>> = self.links.iter().map(|_| Vec::new()).collect();
        for group in &self.problem.groups {
            for index in group.equations.clone() {
                let (row, pooled) = (self.rows[index], self.pooled(index));
                let squared_m2 = pooled.residual_m.powi(2).min((3.0 * self.clear_sigma_m).powi(2));
                notes[row.anchor].push(Note { row, weight: group.weight, values: [squared_m2, pooled.blocked_share] });
            }
        }
        let total: f64 = notes.iter().flatten().map(|note| note.weight).sum();
        let usual = [0, 1].map(|which| {
            notes.iter().flatten().map(|note| note.weight * note.values[which]).sum::<f64>() / total + 1e-6
        });
        let log_odds = |share: f64| ((share + 0.02) / (1.02 - share)).ln();
        let map = |link: &LinkUnknowns, notes: &[Note]| {
            let &(grid, _) = link.grids.last()?;
            let [variances_m2, blocked] = [0, 1].map(|which| link.local_means(notes, which, usual[which]));
            let node = |node: usize| {
                let biases_m = link
                    .grids
                    .iter()
                    .map(|(each, first)| each.interpolate(&self.unknowns.as_slice()[*first..], grid.node_site_m(node)));
                let log_factor = VARIANCE_STRENGTH * (variances_m2[node] / usual[0]).ln();
                [biases_m.sum(), log_factor, ODDS_STRENGTH * (log_odds(blocked[node]) - log_odds(usual[1]))]
                    .map(|value| value as f32)
            };
            Some(LinkMap { grid, nodes: (0..grid.nodes()).map(node).collect() })
        };
        self.links.iter().zip(&notes).map(|(link, notes)| map(link.as_ref()?, notes)).collect()
    }
}
const COMMON_FLOOR_M: f64 = 0.03;
const LINK_FLOOR_M: f64 = 0.015;

struct Note<'a> {
    row: &'a Row,
    weight: f64,
    values: [f64; 2],
}

impl LinkUnknowns {
    fn terms(&self, row: &Row) -> impl Iterator<Item = (usize, f64)> {
        let sight = &row.sight;
        let calibration = [1.0, sight.distance_m, distance_shape(sight.distance_m)];
        let shared = (0..SHARED).zip(calibration.into_iter().chain(sight.pattern.iter().copied()));
        let own = (self.first..).zip([1.0].into_iter().chain(sight.direction_site.iter().copied()));
        let nodes = self
            .grids
            .iter()
            .flat_map(|(grid, first)| grid.corners(row.xy_site_m).map(move |(node, share)| (first + node, share)));
        shared.chain(own).chain(nodes)
    }

    /// A value's mean round each node of the fine grid, drawn towards the coarse grid's and that towards `usual`.
    fn local_means(&self, notes: &[Note], which: usize, usual: f64) -> Vec<f64> {
        let mut coarser: Option<(&Grid, Vec<f64>)> = None;
        for (grid, _) in &self.grids {
            let mut sums: Vec<_> = (0..grid.nodes())
                .map(|node| {
                    let above = coarser
                        .as_ref()
                        .map_or(0.0, |(coarse, means)| coarse.interpolate(means, grid.node_site_m(node)));
                    (NODE_PRIOR_WINDOWS, NODE_PRIOR_WINDOWS * above)
                })
                .collect();
            for note in notes {
                for (node, share) in grid.corners(note.row.xy_site_m) {
                    sums[node].0 += share * note.weight;
                    sums[node].1 += share * note.weight * (note.values[which] - usual);
                }
            }
            coarser = Some((grid, sums.iter().map(|(weight, sum)| sum / weight).collect()));
        }
        coarser.into_iter().flat_map(|(_, means)| means).map(|mean| usual + mean).collect()
    }
}

fn link_unknowns(rows: &[&Row], anchors: usize, with_maps: bool, sigmas: &mut Vec<f64>) -> Vec<Option<LinkUnknowns>> {
    let mut heard: Vec<Option<Bounds>> = vec![None; anchors];
    for row in rows {
        let here = Bounds::at(row.xy_site_m);
        heard[row.anchor] = Some(heard[row.anchor].map_or(here, |bounds| bounds.joined(here)));
    }
    let across = MOST_NODES_ACROSS.min((NODE_BUDGET / heard.iter().flatten().count() as f64).sqrt());
    let mut link = |bounds: Bounds| {
        let (first, fine_m) = (sigmas.len(), FINEST_M.max(bounds.size_m().max() / across));
        sigmas.extend([FIT_OFFSET_SIGMA_M, SHIFT_SIGMA_M, SHIFT_SIGMA_M, SHIFT_SIGMA_M]);
        let levels = [(COARSE_RATIO * fine_m, COARSE_SIGMA_M), (fine_m, FINE_SIGMA_M)];
        let grids = levels.into_iter().filter(|_| with_maps).map(|(spacing_m, sigma_m)| {
            let (grid, first) = (Grid::covering(bounds, spacing_m, 1.5 * COARSE_RATIO * fine_m), sigmas.len());
            sigmas.resize(first + grid.nodes(), sigma_m);
            (grid, first)
        });
        LinkUnknowns { first, grids: grids.collect() }
    };
    heard.into_iter().map(|bounds| bounds.map(&mut link)).collect()
}

/// What is left of a range's error after the bias that any device is expected to have.
fn excess_m(row: &Row, error_m: f32) -> f64 {
    f64::from(error_m) - Calibration::default().bias_m(row.sight.distance_m)
}

pub fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<_> = values.collect();
    let middle = values.len() / 2;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f64::total_cmp).1)
}
