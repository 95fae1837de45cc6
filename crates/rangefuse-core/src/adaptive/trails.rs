//! The tracks of training, as a tag may retrace them, and what was heard along them.

use rustc_hash::FxHashMap;

use super::Judgement;
use crate::{Vec2, Vec3};

/// A range that is this much too long has come by a reflection or through a wall.
const ECHO_M: f64 = 1.5;
const LEAST_ECHO_SHARE: f64 = 0.5;
/// An echo differs from those of training by this share of its excess, and a clear range from the distance by this.
const ECHO_SPREAD: f64 = 0.15;
const CLEAR_SIGMA_M: f64 = 0.1;
/// An echo errs alike for this many ranges on end, and the filter must not average that away.
const ECHO_NOISE: f64 = 20.0;

/// A short stretch of a track.
#[derive(Clone, Debug, PartialEq)]
pub struct Footstep {
    pub position_site_m: Vec3,
    pub horizontal_sigma_m: f64,
    pub height_sigma_m: f64,
    pub duration_s: f64,
    /// Whether the next footstep follows on from this one.
    pub is_continued: bool,
    /// The anchors that were heard, each with the median error of its ranges.
    pub errors_m: Vec<(usize, f64)>,
}

/// How one link fared in one spot.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reception {
    pub anchor_index: usize,
    pub heard_share: f64,
    /// Of the ranges that were heard, the share that were echoes, and by how much those were too long.
    pub echo_share: f64,
    pub echo_m: f64,
    pub echo_variance_m2: f64,
}

/// The footsteps in one cell of a lattice.
#[derive(Clone, Debug, Default)]
pub struct Spot {
    pub centre_site_m: Vec3,
    pub footsteps: Vec<usize>,
    pub receptions: Vec<Reception>,
}

#[derive(Clone, Debug)]
pub struct Trails {
    pub cell_m: f64,
    pub footsteps: Vec<Footstep>,
    pub spots: Vec<Spot>,
    /// By footstep.
    pub spot_indices: Vec<usize>,
    /// By anchor of the site being tracked: whether training could have heard it where it now stands.
    pub knows_anchor: Vec<bool>,
    index_by_cell: FxHashMap<[i32; 2], usize>,
}

pub fn cell_of(xy_site_m: Vec2, cell_m: f64) -> [i32; 2] {
    (xy_site_m / cell_m).map(|place| place.floor() as i32).into()
}

/// A point's cell and the eight round it.
pub fn cells_round(xy_site_m: Vec2, cell_m: f64) -> impl Iterator<Item = [i32; 2]> + Clone {
    let [column, row] = cell_of(xy_site_m, cell_m);
    (0..9).map(move |step| [column.wrapping_add(step % 3 - 1), row.wrapping_add(step / 3 - 1)])
}

impl Trails {
    pub fn new(footsteps: Vec<Footstep>, cell_m: f64, knows_anchor: Vec<bool>) -> Self {
        let (mut spots, mut spot_indices, mut index_by_cell) = (Vec::<Spot>::new(), Vec::new(), FxHashMap::default());
        for (index, footstep) in footsteps.iter().enumerate() {
            let next = spots.len();
            let spot_index = *index_by_cell.entry(cell_of(footstep.position_site_m.xy(), cell_m)).or_insert(next);
            spots.resize_with(next.max(spot_index + 1), Spot::default);
            let spot = &mut spots[spot_index];
            spot.footsteps.push(index);
            spot.centre_site_m += (footstep.position_site_m - spot.centre_site_m) / spot.footsteps.len() as f64;
            spot_indices.push(spot_index);
        }
        let mut trails = Self { cell_m, footsteps, spots, spot_indices, knows_anchor, index_by_cell };
        for index in 0..trails.spots.len() {
            trails.spots[index].receptions = trails.receptions(trails.spots[index].centre_site_m.xy());
        }
        trails
    }

    pub fn spots_round(&self, xy_site_m: Vec2) -> impl Iterator<Item = &Spot> + Clone {
        cells_round(xy_site_m, self.cell_m).filter_map(|cell| Some(&self.spots[*self.index_by_cell.get(&cell)?]))
    }

    /// How a link fared in the spot nearest to a point.
    pub fn reception(&self, anchor_index: usize, xy_site_m: Vec2) -> Option<&Reception> {
        let away_m2 = |spot: &Spot| (spot.centre_site_m.xy() - xy_site_m).norm_squared();
        self.spots_round(xy_site_m).min_by(|a, b| away_m2(a).total_cmp(&away_m2(b)))?.reception(anchor_index)
    }

    fn receptions(&self, xy_site_m: Vec2) -> Vec<Reception> {
        let (mut total, mut sums) = (0.0, FxHashMap::<usize, [f64; 4]>::default());
        for footstep in self.spots_round(xy_site_m).flat_map(|spot| &spot.footsteps).map(|&each| &self.footsteps[each])
        {
            let away = (footstep.position_site_m.xy() - xy_site_m).norm_squared() / self.cell_m.powi(2);
            let weight = (-away).exp();
            total += weight;
            for &(anchor_index, error_m) in &footstep.errors_m {
                let (sum, echo) = (sums.entry(anchor_index).or_default(), weight * f64::from(error_m > ECHO_M));
                *sum = [sum[0] + weight, sum[1] + echo, sum[2] + echo * error_m, sum[3] + echo * error_m * error_m];
            }
        }
        let reception = |(anchor_index, [heard, echoes, sum_m, squares_m2]): (usize, [f64; 4])| {
            let echo_m = sum_m / echoes.max(1e-9);
            let echo_variance_m2 = (squares_m2 / echoes.max(1e-9) - echo_m * echo_m).max(0.0);
            let echo_share = echoes / (heard + 1.0);
            Reception { anchor_index, heard_share: heard / total, echo_share, echo_m, echo_variance_m2 }
        };
        sums.into_iter().map(reception).collect()
    }
}

impl Reception {
    /// Where a link's ranges were mostly echoes, one that looks like them is taken for one. `variance_m2` is that of
    /// the distance.
    pub fn judge(&self, error_m: f64, variance_m2: f64) -> Option<Judgement> {
        let echo_m2 = self.echo_variance_m2 + (ECHO_SPREAD * self.echo_m).powi(2);
        let clear_m2 = variance_m2 + CLEAR_SIGMA_M.powi(2);
        let density = |miss_m: f64, variance_m2: f64| heavy_bell(miss_m, variance_m2) / variance_m2.sqrt();
        let as_echo = self.echo_share * density(error_m - self.echo_m, clear_m2 + echo_m2);
        let is_echo =
            self.echo_share > LEAST_ECHO_SHARE && as_echo > (1.0 - self.echo_share) * density(error_m, clear_m2);
        is_echo.then(|| Judgement {
            bias_m: self.echo_m,
            log_noise_factor: (ECHO_NOISE * echo_m2 / CLEAR_SIGMA_M.powi(2)).ln_1p(),
            ..Judgement::default()
        })
    }
}

/// Student's t with three degrees of freedom, scaled to a peak of one.
pub fn heavy_bell(miss_m: f64, variance_m2: f64) -> f64 {
    (1.0 + miss_m * miss_m / (3.0 * variance_m2)).powi(-2)
}

impl Spot {
    pub fn reception(&self, anchor_index: usize) -> Option<&Reception> {
        self.receptions.iter().find(|reception| reception.anchor_index == anchor_index)
    }
}
