//! Where tags go, and how high they are there: a mixture of Gaussian patches, one for each visited cell.

use std::f64::consts::TAU;

use rustc_hash::FxHashMap;

use super::grid::Bounds;
use crate::{
    Mat2, Mat3, Vec2, Vec3,
    adaptive::{Footstep, Presence, Prior, cell_of, cells_round},
};

/// The spread of a new track about the old ones, in cells, and the share of its way that lies somewhere new.
const WIDTH_CELLS: f64 = 0.2;
const STRAY_SHARE: f64 = 0.05;
/// Each level's cells are twice as wide as the last one's, for a position that is in more doubt.
const PLACE_LEVELS: usize = 5;
/// Standing still for this long counts as much as a footstep.
const DWELL_S: f64 = 3.0;
/// Patches that fill their cell are widened, so that an open floor sums to an even density.
const OVERLAP: f64 = 4.0;
/// A tag may be carried higher or lower than it was in training.
const HEIGHT_FLOOR_M: f64 = 0.3;
const HEIGHT_SPREAD_FACTOR: f64 = 2.0;

/// The weight, mean and covariance of some positions.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Patch {
    weight: f64,
    mean_site_m: Vec3,
    covariance_m2: Mat3,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Places {
    pub cell_m: f64,
    pub footsteps: Vec<Footstep>,
    area_m2: f64,
    levels: Vec<FxHashMap<[i32; 2], Cell>>,
}

/// The patches of one cell, merged and ready to be asked.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Cell {
    share: f64,
    mean_site_m: Vec3,
    covariance_m2: Mat2,
    height_variance_m2: f64,
}

impl Patch {
    fn absorb(&mut self, other: &Self) {
        let weight = self.weight + other.weight;
        let (share, step_m) = (other.weight / weight.max(f64::MIN_POSITIVE), other.mean_site_m - self.mean_site_m);
        self.covariance_m2 =
            (self.covariance_m2 + step_m * step_m.transpose() * share) * (1.0 - share) + other.covariance_m2 * share;
        (self.weight, self.mean_site_m) = (weight, self.mean_site_m + step_m * share);
    }
}

impl Places {
    /// `None` without footsteps.
    pub fn new(footsteps: Vec<Footstep>, cell_m: f64) -> Option<Self> {
        let patch = |footstep: &Footstep| {
            let Footstep { horizontal_sigma_m, height_sigma_m, duration_s, .. } = *footstep;
            let sigmas_m = Vec3::new(horizontal_sigma_m, horizontal_sigma_m, height_sigma_m);
            let vagueness = 2.0 * (horizontal_sigma_m / cell_m).powi(2);
            Patch {
                weight: (1.0 + duration_s / DWELL_S) / (1.0 + vagueness).powi(2),
                mean_site_m: footstep.position_site_m,
                covariance_m2: Mat3::from_diagonal(&sigmas_m.component_mul(&sigmas_m)),
            }
        };
        let patches: Vec<_> = footsteps.iter().map(patch).collect();
        let bounds = Bounds::of(patches.iter().map(|patch| patch.mean_site_m.xy()))?;
        let area_m2 = bounds.size_m().add_scalar(4.0 * cell_m).product();
        let total: f64 = patches.iter().map(|patch| patch.weight).sum();
        let level = |level: usize| {
            let cell_m = cell_m * f64::from(1 << level);
            let mut merged = FxHashMap::<_, Patch>::default();
            for patch in &patches {
                merged.entry(cell_of(patch.mean_site_m.xy(), cell_m)).or_default().absorb(patch);
            }
            let cells = merged.into_iter().map(|(key, patch)| {
                let spread_m2: Mat2 = patch.covariance_m2.fixed_view::<2, 2>(0, 0).into();
                let cell = Cell {
                    share: patch.weight / total,
                    mean_site_m: patch.mean_site_m,
                    covariance_m2: spread_m2 + spread_m2 * spread_m2 * (OVERLAP / (cell_m * cell_m)),
                    height_variance_m2: patch.covariance_m2[(2, 2)],
                };
                (key, cell)
            });
            cells.collect()
        };
        Some(Self { cell_m, area_m2, levels: (0..PLACE_LEVELS).map(level).collect(), footsteps })
    }

    fn near(&self, level: usize, xy_site_m: Vec2) -> impl Iterator<Item = &Cell> {
        let keys = cells_round(xy_site_m, self.cell_m * f64::from(1 << level));
        keys.filter_map(move |key| self.levels[level].get(&key))
    }

    pub fn height_m(&self, xy_site_m: Vec2) -> Option<Prior> {
        let mut moments = Vec3::zeros();
        for cell in self.near(1, xy_site_m) {
            let (z_m, away) =
                (cell.mean_site_m.z, (cell.mean_site_m.xy() - xy_site_m).norm_squared() / self.cell_m.powi(2));
            moments += Vec3::new(1.0, z_m, z_m * z_m + cell.height_variance_m2) * (cell.share / (1.0 + away).powi(2));
        }
        let (mean, square_m2) = (moments.y / moments.x, moments.z / moments.x);
        let variance_m2 = HEIGHT_FLOOR_M.powi(2) + HEIGHT_SPREAD_FACTOR * (square_m2 - mean * mean).max(0.0);
        (moments.x > 0.0).then(|| Prior { mean, sigma: variance_m2.sqrt() })
    }

    pub fn presence(&self, xy_site_m: Vec2, covariance_m2: &Mat2) -> Presence {
        let doubt_m2 = covariance_m2 + Mat2::identity() * (WIDTH_CELLS * self.cell_m).powi(2);
        let level = ((1.5 * doubt_m2.trace().sqrt() / self.cell_m).log2().ceil() as usize).min(PLACE_LEVELS - 1);
        let (mut total, mut pull, mut curvature) = (STRAY_SHARE, Vec2::zeros(), Mat2::zeros());
        let scale_m2 = (1.0 - STRAY_SHARE) * self.area_m2 / TAU;
        for cell in self.near(level, xy_site_m) {
            let spread_m2 = cell.covariance_m2 + doubt_m2;
            let Some(precision) = spread_m2.try_inverse() else { continue };
            let offset_m = cell.mean_site_m.xy() - xy_site_m;
            let slope = precision * offset_m;
            let density = scale_m2 * cell.share * precision.determinant().sqrt() * (-0.5 * slope.dot(&offset_m)).exp();
            total += density;
            pull += slope * density;
            curvature += (precision - slope * slope.transpose()) * density;
        }
        pull /= total;
        Presence { log_ratio: total.ln(), pull, information: curvature / total + pull * pull.transpose() }
    }
}
