//! The unknowns of the regression: where each one is, its prior, and its factor in a range.

use nalgebra::DVector;

use super::{
    evidence::{Evidence, Row},
    grid::{Bounds, Grid},
};
use crate::adaptive::{Calibration, distance_shape};

/// The first unknowns: the calibration's departure from the usual, then the pattern.
pub const COMMON: usize = 0;
pub const SCALE: usize = 1;
pub const SHAPE: usize = 2;
pub const PATTERN: usize = 3;

const FIT_SHAPE_SIGMA_M: f64 = 0.04;
const LATENCY_SIGMA_S: f64 = 0.03;
const ELEVATION_SIGMA_M: f64 = 0.05;
const FACING_SIGMA_M: f64 = 0.02;
/// Without truth, the terms above trade off against a warp of the track, and any flaw in the model would decide them.
const TAUGHT_PRIOR_SHARE: f64 = 0.1;
const FIT_OFFSET_SIGMA_M: f64 = 0.025;
const SHIFT_SIGMA_M: f64 = 0.02;

/// Most terms also differ from one tag or recording to the next, so what a single one shows is believed in part.
const EPISODE_SIGMA_M: f64 = 0.04;
const EPISODE_LATENCY_SIGMA_S: f64 = 0.01;
const EPISODE_PATTERN_SIGMA_M: f64 = 0.02;
const EPISODE_LINK_SIGMA_M: f64 = 0.01;
const EPISODE_SHIFT_SIGMA_M: f64 = 0.03;
/// On a noisy device a link's offset differs by more: by this share of a clear range's error.
const EPISODE_LINK_SHARE: f64 = 0.25;

/// A map is the sum of a coarse and a fine grid.
const FINEST_M: f64 = 0.8;
const COARSE_RATIO: f64 = 3.0;
const NODE_SIGMA_M: f64 = 0.025;
const MOST_NODES_ACROSS: f64 = 64.0;
/// All maps together have about this many nodes at most.
const NODE_BUDGET: f64 = 250_000.0;

const ROUGH_COMMON_SIGMA_M: f64 = 0.4;
const ROUGH_OFFSET_SIGMA_M: f64 = 0.13;
const ROUGH_SCALE_SIGMA: f64 = 0.03;
/// A prior widens to this share of the value that was found under it.
const TAIL_SHARE: f64 = 0.6;

/// Where one anchor's unknowns are: its offset, its shift, then the nodes of its grids.
pub struct LinkUnknowns {
    pub first: usize,
    /// The coarse and the fine one, each with its first unknown.
    pub grids: Vec<(Grid, usize)>,
}

/// The first unknown of an episode's own, and of each of its links.
pub struct EpisodeUnknowns {
    first: usize,
    links: Vec<Option<usize>>,
}

pub struct Unknowns {
    /// `None` for an anchor that was not heard.
    pub links: Vec<Option<LinkUnknowns>>,
    /// The priors, whose means are zero.
    pub sigmas: Vec<f64>,
    pub episode_offsets: Vec<usize>,
    pub episode_link_offsets: Vec<usize>,
}

impl Unknowns {
    pub fn new(evidence: &[&Evidence], anchors: usize, with_maps: bool) -> Self {
        let usual = Calibration::default();
        let firmness = evidence.iter().map(|block| block.truth_share).fold(TAUGHT_PRIOR_SHARE, f64::max);
        let subtle =
            [FIT_SHAPE_SIGMA_M, LATENCY_SIGMA_S].into_iter().chain([ELEVATION_SIGMA_M; 2]).chain([FACING_SIGMA_M; 4]);
        let sigmas =
            [usual.common_offset_m.sigma, usual.scale.sigma].into_iter().chain(subtle.map(|sigma| sigma * firmness));
        let mut unknowns = Self {
            links: Vec::new(),
            sigmas: sigmas.collect(),
            episode_offsets: Vec::new(),
            episode_link_offsets: Vec::new(),
        };
        let mut heard: Vec<Option<Bounds>> = vec![None; anchors];
        for row in evidence.iter().flat_map(|block| &block.rows) {
            let here = Bounds::at(row.xy_site_m);
            heard[row.anchor] = Some(heard[row.anchor].map_or(here, |bounds| bounds.joined(here)));
        }
        let across = MOST_NODES_ACROSS.min((NODE_BUDGET / heard.iter().flatten().count() as f64).sqrt());
        let mut link = |bounds: Bounds| {
            let first = unknowns.add([FIT_OFFSET_SIGMA_M].into_iter().chain([SHIFT_SIGMA_M; 3]));
            let fine_m = FINEST_M.max(bounds.size_m().max() / across);
            let grids = [COARSE_RATIO * fine_m, fine_m].into_iter().filter(|_| with_maps).map(|spacing_m| {
                let grid = Grid::covering(bounds, spacing_m, 1.5 * COARSE_RATIO * fine_m);
                (grid, unknowns.add(std::iter::repeat_n(NODE_SIGMA_M, grid.nodes())))
            });
            LinkUnknowns { first, grids: grids.collect() }
        };
        unknowns.links = heard.into_iter().map(|bounds| bounds.map(&mut link)).collect();
        unknowns
    }

    /// Returns the index of the first.
    fn add(&mut self, sigmas: impl Iterator<Item = f64>) -> usize {
        let first = self.sigmas.len();
        self.sigmas.extend(sigmas);
        first
    }

    pub fn add_episode(&mut self) -> EpisodeUnknowns {
        let first =
            self.add([EPISODE_SIGMA_M, EPISODE_LATENCY_SIGMA_S].into_iter().chain([EPISODE_PATTERN_SIGMA_M; 6]));
        self.episode_offsets.push(first);
        EpisodeUnknowns { first, links: vec![None; self.links.len()] }
    }

    /// The unknowns in a row's error, with their factors.
    pub fn terms(&mut self, episode: &mut EpisodeUnknowns, row: &Row) -> impl Iterator<Item = (usize, f64)> {
        let episode_link = *episode.links[row.anchor].get_or_insert_with(|| {
            self.episode_link_offsets.push(self.sigmas.len());
            self.add([EPISODE_LINK_SIGMA_M].into_iter().chain([EPISODE_SHIFT_SIGMA_M; 3]))
        });
        let (sight, link) = (&row.sight, &self.links[row.anchor]);
        let (pattern, direction) = (sight.pattern.as_slice(), sight.direction_site.as_slice());
        let shared =
            [1.0, sight.distance_m, distance_shape(sight.distance_m)].into_iter().chain(pattern.iter().copied());
        let nodes = link
            .iter()
            .flat_map(|link| &link.grids)
            .flat_map(|(grid, first)| grid.corners(row.xy_site_m).map(move |(node, share)| (first + node, share)));
        (shared.enumerate())
            .chain(link.iter().flat_map(|link| offset_terms(link.first, direction)))
            .chain(nodes)
            .chain(offset_terms(episode.first, pattern))
            .chain(offset_terms(episode_link, direction))
    }

    pub fn link_offsets(&self) -> Vec<usize> {
        self.links.iter().flatten().map(|link| link.first).collect()
    }

    /// Priors are heavy-tailed: each widens to admit what the last round `found`.
    pub fn adapted_sigmas(&self, found: &DVector<f64>, clear_sigma_m: f64) -> DVector<f64> {
        let (mut sigmas, offsets) = (DVector::from_column_slice(&self.sigmas), self.link_offsets());
        let shifts: Vec<_> = offsets.iter().flat_map(|first| first + 1..first + 4).collect();
        self.episode_link_offsets
            .iter()
            .for_each(|&index| sigmas[index] = sigmas[index].max(EPISODE_LINK_SHARE * clear_sigma_m));
        for family in
            [&[COMMON], &[SCALE], &[PATTERN], &offsets[..], &shifts, &self.episode_offsets, &self.episode_link_offsets]
        {
            let spread = self.spread(family, found);
            family
                .iter()
                .for_each(|&index| sigmas[index] = spread.max(sigmas[index]).max(TAIL_SHARE * found[index].abs()));
        }
        sigmas
    }

    /// Makes priors fit to find the offsets from afar: wide for those, and with flat maps.
    pub fn roughen(&self, sigmas: &mut DVector<f64>) {
        (sigmas[COMMON], sigmas[SCALE]) = (ROUGH_COMMON_SIGMA_M, ROUGH_SCALE_SIGMA);
        for link in self.links.iter().flatten() {
            sigmas[link.first] = ROUGH_OFFSET_SIGMA_M;
            link.grids.iter().for_each(|(grid, first)| sigmas.rows_mut(*first, grid.nodes()).fill(1e-4));
        }
    }

    /// The root mean square of some unknowns, with their prior counted as one of them.
    pub fn spread(&self, family: &[usize], found: &DVector<f64>) -> f64 {
        let squares: f64 = family.iter().map(|&index| found[index].powi(2)).sum();
        ((squares + self.sigmas[family[0]].powi(2)) / (family.len() + 1) as f64).sqrt()
    }
}

/// An offset, and the factors of the unknowns that follow it.
fn offset_terms(first: usize, factors: &[f64]) -> impl Iterator<Item = (usize, f64)> {
    (first..).zip([1.0].into_iter().chain(factors.iter().copied()))
}
