//! What the placing of the anchors says about where a tag can be.

use rustc_hash::FxHashMap;

use super::{knowledge::Prior, links::Link};
use crate::{Mat3, Site, Vec2, Vec3};

/// Anchors closer than this to one plane, root mean square, cannot tell its two sides apart.
const FLAT_M: f64 = 0.12;
/// Anchors above this z are taken to be above the tag, since z usually counts from the floor.
const MOUNTED_HIGH_M: f64 = 1.4;
const BELOW_LEVEL_ANCHORS_M: f64 = 0.8;
const HEIGHT_SIGMA_M: f64 = 1.0;
/// The ground is taken to be level over about this distance.
const LEVEL_GROUND_M: f64 = 20.0;
const NEIGHBOURS: usize = 12;

/// The layout of the anchors that hold slots.
#[derive(Clone, Debug)]
pub struct Layout {
    pub height: Prior,
    /// The anchors lie in one plane that is more or less level, so that a tag above mirrors one below.
    pub hides_height: bool,
}

impl Layout {
    pub fn new<'a>(links: impl Iterator<Item = &'a Link> + Clone, known_height_m: Option<f64>) -> Self {
        if let Some(mean_m) = known_height_m {
            return Self { height: Prior { mean: mean_m, sigma: 0.0 }, hides_height: false };
        }
        let count = links.clone().count().max(1) as f64;
        let centre_m = links.clone().map(|link| link.anchor_site_m).sum::<Vec3>() / count;
        let offsets_m = links.clone().map(|link| link.anchor_site_m - centre_m);
        let scatter_m2 = offsets_m.map(|offset_m| offset_m * offset_m.transpose()).sum::<Mat3>() / count;
        let axes = (scatter_m2 + Mat3::identity() * 1e-6).symmetric_eigen();
        let is_flat_below =
            |axis: usize| axes.eigenvalues[axis] < FLAT_M.powi(2) && axes.eigenvectors[(2, axis)].abs() > 0.5;
        // Over a large site the ground is not level, and the nearest anchors say most about it.
        let nearness = |link: &Link| 1.0 / (LEVEL_GROUND_M.powi(2) + link.range_m.powi(2));
        let total: f64 = links.clone().map(nearness).sum::<f64>().max(f64::MIN_POSITIVE);
        let local_mean =
            |of: &dyn Fn(&Link) -> f64| links.clone().map(|link| nearness(link) * of(link)).sum::<f64>() / total;
        let level_m = local_mean(&|link| link.anchor_site_m.z);
        let spread_m = local_mean(&|link| (link.anchor_site_m.z - level_m).powi(2)).sqrt();
        let levelness = 1.0 / (1.0 + (spread_m / 0.5).powi(2));
        let side = if level_m > MOUNTED_HIGH_M { -1.0 } else { 1.0 };
        let mean_m = level_m + side * levelness * BELOW_LEVEL_ANCHORS_M;
        let height = Prior { mean: mean_m, sigma: HEIGHT_SIGMA_M.hypot(spread_m) };
        Self { height, hides_height: (0..3).any(is_flat_below) }
    }

    /// The heights from which to search for the tag.
    pub fn start_heights_m(&self) -> Vec<f64> {
        let Prior { mean: mean_m, sigma: sigma_m } = self.height;
        if self.hides_height || sigma_m == 0.0 {
            vec![mean_m]
        } else {
            vec![mean_m, mean_m - sigma_m, mean_m + sigma_m]
        }
    }
}

/// The convex hull of a few points.
pub struct Hull(Vec<Vec2>);

impl Hull {
    pub fn of(points_m: Vec<Vec2>) -> Self {
        Self(points_m)
    }

    pub fn diameter_m(&self) -> f64 {
        self.chords().map(|(_, along_m)| along_m.norm_squared()).fold(0.0, f64::max).sqrt()
    }

    /// Zero inside.
    pub fn distance_m(&self, xy_m: Vec2) -> f64 {
        let from_chords_m = self.chords().map(|(start_m, along_m)| {
            let share = (xy_m - start_m).dot(&along_m) / along_m.norm_squared().max(1e-9);
            xy_m - start_m - along_m * share.clamp(0.0, 1.0)
        });
        let outward_m = from_chords_m.min_by(|a, b| a.norm_squared().total_cmp(&b.norm_squared())).unwrap_or_default();
        let is_outside = self.0.iter().all(|point_m| (point_m - xy_m).dot(&outward_m) < 0.0);
        if is_outside { outward_m.norm() } else { 0.0 }
    }

    /// The start and extent of the line between any two points.
    fn chords(&self) -> impl Iterator<Item = (Vec2, Vec2)> {
        let starts = self.0.iter().enumerate();
        starts.flat_map(|(index, &start_m)| self.0[..index].iter().map(move |end_m| (start_m, end_m - start_m)))
    }
}

/// Each anchor's nearest others, found when first asked for.
#[derive(Clone, Debug, Default)]
pub struct Neighbours(FxHashMap<usize, Vec<usize>>);

impl Neighbours {
    pub fn of(&mut self, site: &Site, anchor_index: usize) -> &[usize] {
        self.0.entry(anchor_index).or_insert_with(|| {
            let anchors = site.anchors();
            let distance_m2 =
                |other: usize| (anchors[other].position_site_m - anchors[anchor_index].position_site_m).norm_squared();
            let mut others: Vec<_> = (0..anchors.len()).collect();
            if others.len() > NEIGHBOURS {
                others.select_nth_unstable_by(NEIGHBOURS, |&a, &b| distance_m2(a).total_cmp(&distance_m2(b)));
            }
            others[..anchors.len().min(NEIGHBOURS)].to_vec()
        })
    }
}
