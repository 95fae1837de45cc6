//! A particle filter that can only retrace the trails of training.
//!
//! Where too few anchors are heard to fix a tag, it knows the bends and forks of the way, which anchors each branch
//! hears, and where their ranges are echoes. The bank stays in charge: the scout only proposes and favours places.

use super::trails::{Spot, Trails, heavy_bell};
use crate::{Mat2, Mat3, Vec2, Vec3};

const WALKERS: usize = 256;
/// Of those, this many are drawn afresh at each step.
const NEWCOMERS: usize = 48;
/// How often a tag leaves the trails, and how often it joins them: where the bank has it, and anywhere else.
const LEAVING_HZ: f64 = 0.02;
const JOINING_HZ: f64 = 0.2;
const LEAPING_HZ: f64 = 0.002;
/// Off the trails, the ranges are as likely as on a trail that misfits by this much.
const STRAY_MISFIT: f64 = 2.5;
/// Misfits are independent after this long.
const MISFIT_MEMORY_S: f64 = 0.7;
/// The spread of a new track about a trail, in cells.
const TRAIL_WIDTH_CELLS: f64 = 0.4;
const WILD_SHARE: f64 = 0.01;
/// However a spot was in training, an anchor may be heard there, or go unheard, this often.
const SURPRISE_SHARE: f64 = 0.05;
const HOP_HZ: f64 = 1.0;
/// A walker hops only to a trail whose direction has at least this cosine with its own.
const HOP_COSINE: f64 = 0.7;
const TURN_BACK_HZ: f64 = 0.02;
/// A walker takes on the pace of its trail in this time.
const PACE_MEMORY_S: f64 = 10.0;
/// Its speed wanders by this share of the pace in a second.
const PACE_WALK: f64 = 0.15;
/// And its place by this many cells.
const SLIP_CELLS: f64 = 0.15;
/// A tag is likelier to turn up where others lingered, up to this long.
const LONGEST_STAY_S: f64 = 5.0;
const CLUSTER_CELLS: f64 = 2.5;

/// A recent range.
#[derive(Clone, Copy, Debug)]
pub struct Sounding {
    pub anchor_index: usize,
    pub anchor_site_m: Vec3,
    /// Less its bias.
    pub range_m: f64,
    pub age_s: f64,
}

/// A place, with how a tag moves there.
#[derive(Clone, Copy, Debug)]
pub struct Sighting {
    pub position_site_m: Vec3,
    pub covariance_m2: Mat3,
    pub velocity_site_mps: Vec3,
}

#[derive(Clone, Copy, Debug)]
struct Walker {
    /// The footstep's index, plus the share of the way to the next.
    place: f64,
    /// Negative against the trail's direction.
    speed_mps: f64,
    weight: f64,
    position_site_m: Vec3,
    velocity_site_mps: Vec3,
}

/// The weights of its walkers add up to the probability that the tag is on a trail.
#[derive(Clone, Debug, Default)]
pub struct Scout {
    walkers: Vec<Walker>,
    dice: Dice,
}

/// SplitMix64: the same recording always gives the same track.
#[derive(Clone, Debug, Default)]
struct Dice(u64);

impl Dice {
    fn uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed >> 11) as f64 / (1u64 << 53) as f64
    }

    /// With unit variance.
    fn jolt(&mut self) -> f64 {
        (self.uniform() - self.uniform()) * 6f64.sqrt()
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[(self.uniform() * items.len() as f64) as usize]
    }
}

impl Trails {
    /// From a footstep to the next; zero at the end of a trail.
    fn stride_m(&self, index: usize) -> Vec3 {
        let (here, next) = (&self.footsteps[index], self.footsteps.get(index + 1));
        next.filter(|_| here.is_continued).map_or(Vec3::zeros(), |next| next.position_site_m - here.position_site_m)
    }

    fn direction(&self, index: usize) -> Vec3 {
        self.stride_m(index).try_normalize(1e-9).unwrap_or_default()
    }

    fn pace_mps(&self, index: usize) -> f64 {
        self.stride_m(index).norm() / self.footsteps[index].duration_s
    }

    fn width_m2(&self) -> f64 {
        (TRAIL_WIDTH_CELLS * self.cell_m).powi(2)
    }

    fn walker(&self, place: f64, speed_mps: f64, weight: f64) -> Walker {
        let index = place as usize;
        let position_site_m = self.footsteps[index].position_site_m + self.stride_m(index) * place.fract();
        Walker { place, speed_mps, weight, position_site_m, velocity_site_mps: self.direction(index) * speed_mps }
    }

    /// The place `way_m` further along, or `None` past the end of the trail.
    fn walked(&self, place: f64, way_m: f64) -> Option<f64> {
        let mut index = place as usize;
        let mut along_m = place.fract() * self.stride_m(index).norm() + way_m;
        while along_m < 0.0 {
            index = index.checked_sub(1).filter(|&before| self.footsteps[before].is_continued)?;
            along_m += self.stride_m(index).norm();
        }
        while along_m >= self.stride_m(index).norm() {
            along_m -= self.stride_m(index).norm();
            index =
                Some(index + 1).filter(|&next| self.footsteps[index].is_continued && next < self.footsteps.len())?;
        }
        Some(index as f64 + (along_m / self.stride_m(index).norm()).min(0.999))
    }

    /// The negative logarithm of how likely the soundings are at a walker, over how likely they could be.
    fn misfit(&self, walker: &Walker, soundings: &[Sounding]) -> f64 {
        let spot = &self.spots[self.spot_indices[walker.place as usize]];
        let against = |share: f64| ((share + SURPRISE_SHARE) / (1.0 - share + SURPRISE_SHARE)).min(1.0);
        let is_silent = |anchor_index: usize| soundings.iter().all(|each| each.anchor_index != anchor_index);
        let silent = spot.receptions.iter().filter(|each| is_silent(each.anchor_index));
        let mut likelihood: f64 = silent.map(|each| against(1.0 - each.heard_share)).product();
        for sounding in soundings {
            let usual = spot.reception(sounding.anchor_index).copied().unwrap_or_default();
            let then_site_m = walker.position_site_m - walker.velocity_site_mps * sounding.age_s;
            let error_m = sounding.range_m - (then_site_m - sounding.anchor_site_m).norm();
            let echo = usual.echo_share * heavy_bell(error_m - usual.echo_m, self.width_m2() + usual.echo_variance_m2);
            likelihood *=
                ((1.0 - usual.echo_share) * heavy_bell(error_m, self.width_m2()) + echo + WILD_SHARE).min(1.0);
            if self.knows_anchor[sounding.anchor_index] {
                likelihood *= against(usual.heard_share);
            }
        }
        -likelihood.ln()
    }
}

impl Scout {
    pub fn is_out(&self) -> bool {
        !self.walkers.is_empty()
    }

    pub fn rest(&mut self) {
        self.walkers.clear();
    }

    /// Moves on by `duration_s`. A scout that was at rest sets out from `known`, or from anywhere if that `is_guess`.
    pub fn step(&mut self, trails: &Trails, duration_s: f64, soundings: &[Sounding], known: &Sighting, is_guess: bool) {
        let is_fresh = !self.is_out();
        self.resample();
        for index in 0..self.walkers.len() {
            self.walkers[index] = self.moved(trails, self.walkers[index], duration_s);
        }
        let stray = 1.0 - self.on_trail();
        let (count, [joining, leaping]) = match (is_fresh, is_guess) {
            (true, true) => (2 * WALKERS, [0.0, 0.9]),
            (true, false) => (WALKERS, [0.9, 0.0]),
            (false, _) => {
                (NEWCOMERS / 2, [JOINING_HZ, LEAPING_HZ].map(|rate_hz| stray * (rate_hz * duration_s).min(0.4)))
            }
        };
        self.join(trails, known, count, joining);
        self.leap(trails, soundings, count, leaping);
        let share = (duration_s / MISFIT_MEMORY_S).min(1.0);
        let stray = (1.0 - self.on_trail()) * (-share * STRAY_MISFIT).exp();
        for walker in &mut self.walkers {
            walker.weight *= (-share * trails.misfit(walker, soundings)).exp();
        }
        let total = stray + self.on_trail();
        self.walkers.iter_mut().for_each(|walker| walker.weight /= total);
        self.walkers.retain(|walker| walker.weight > 1e-30);
    }

    pub fn on_trail(&self) -> f64 {
        self.walkers.iter().map(|walker| walker.weight).sum()
    }

    /// The weight of the walkers near a belief, which a vague belief cannot gather.
    pub fn support(&self, trails: &Trails, xy_site_m: Vec2, covariance_m2: &Mat2) -> f64 {
        let spread_m2 = covariance_m2 + Mat2::identity() * 4.0 * trails.width_m2();
        let information = spread_m2.try_inverse().unwrap_or_default();
        let nearness = self.walkers.iter().map(|walker| {
            let offset_m = walker.position_site_m.xy() - xy_site_m;
            walker.weight * (1.0 + offset_m.dot(&(information * offset_m)) / 4.0).powi(-3)
        });
        nearness.sum::<f64>() * 4.0 * trails.width_m2() * information.determinant().sqrt()
    }

    /// The heaviest cluster of walkers.
    pub fn favourite(&self, trails: &Trails) -> Option<Sighting> {
        let reach_m2 = (CLUSTER_CELLS * trails.cell_m).powi(2);
        let cluster = |centre_m: Vec3| {
            self.walkers.iter().filter(move |each| (each.position_site_m - centre_m).norm_squared() < reach_m2)
        };
        let centres = self.walkers.iter().step_by(8).map(|walker| walker.position_site_m);
        let weighed = centres.map(|centre_m| (cluster(centre_m).map(|each| each.weight).sum::<f64>(), centre_m));
        let (total, centre_m) = weighed.max_by(|a, b| a.0.total_cmp(&b.0))?;
        let mean = |of: fn(&Walker) -> Vec3| cluster(centre_m).map(|each| of(each) * each.weight).sum::<Vec3>() / total;
        let position_site_m = mean(|each| each.position_site_m);
        let moments = cluster(centre_m).map(|each| {
            let offset_m = each.position_site_m - position_site_m;
            offset_m * offset_m.transpose() * (each.weight / total)
        });
        let floor_m2 = Mat3::from_diagonal(&Vec3::new(trails.width_m2(), trails.width_m2(), 0.25));
        let covariance_m2 = moments.sum::<Mat3>() + floor_m2;
        Some(Sighting { position_site_m, covariance_m2, velocity_site_mps: mean(|each| each.velocity_site_mps) })
    }

    fn resample(&mut self) {
        let weight = self.on_trail() / (WALKERS - NEWCOMERS) as f64;
        let mut due = self.dice.uniform();
        for walker in std::mem::take(&mut self.walkers) {
            due += walker.weight / weight;
            self.walkers.extend(std::iter::repeat_n(Walker { weight, ..walker }, due as usize));
            due = due.fract();
        }
    }

    fn moved(&mut self, trails: &Trails, mut walker: Walker, duration_s: f64) -> Walker {
        let dice = &mut self.dice;
        if dice.uniform() < HOP_HZ * duration_s {
            let (own, spot) = (walker.place as usize, &trails.spots[trails.spot_indices[walker.place as usize]]);
            let other = dice.pick(&spot.footsteps);
            let cosine = trails.direction(own).dot(&trails.direction(other));
            let ahead_m =
                trails.direction(other).dot(&(walker.position_site_m - trails.footsteps[other].position_site_m));
            if let Some(place) = trails.walked(other as f64, ahead_m).filter(|_| cosine.abs() > HOP_COSINE) {
                (walker.place, walker.speed_mps) = (place, walker.speed_mps * cosine.signum());
            }
        }
        let pace_mps = trails.pace_mps(walker.place as usize);
        let drawn_mps =
            (pace_mps.copysign(walker.speed_mps) - walker.speed_mps) * (duration_s / PACE_MEMORY_S).min(1.0);
        let wander_mps = PACE_WALK * pace_mps.max(walker.speed_mps.abs()) * duration_s.sqrt() * dice.jolt();
        let sense = if dice.uniform() < TURN_BACK_HZ * duration_s { -1.0 } else { 1.0 };
        let speed_mps = sense * (walker.speed_mps + drawn_mps + wander_mps);
        let slip_m = SLIP_CELLS * trails.cell_m * duration_s.sqrt() * dice.jolt();
        let weight = walker.weight * (-LEAVING_HZ * duration_s).exp();
        match trails.walked(walker.place, speed_mps * duration_s + slip_m) {
            Some(place) => trails.walker(place, speed_mps, weight),
            None => trails.walker(walker.place, 0.0, weight),
        }
    }

    fn join(&mut self, trails: &Trails, known: &Sighting, count: usize, weight: f64) {
        let near: Vec<_> = trails.spots_round(known.position_site_m.xy()).flat_map(|spot| &spot.footsteps).collect();
        for _ in 0..if near.is_empty() || weight == 0.0 { 0 } else { count } {
            let index = *self.dice.pick(&near);
            let speed_mps = trails.direction(index).dot(&known.velocity_site_mps);
            let aligned = (speed_mps.powi(2) + 0.1) / (known.velocity_site_mps.norm_squared() + 0.1);
            let place = index as f64 + 0.999 * self.dice.uniform();
            self.walkers.push(trails.walker(place, speed_mps, weight * aligned.powi(2) / count as f64));
        }
    }

    /// Adds walkers where the trails cross the shortest range's circle, more where tags have lingered.
    fn leap(&mut self, trails: &Trails, soundings: &[Sounding], count: usize, weight: f64) {
        let Some(nearest) = soundings.iter().min_by(|a, b| a.range_m.total_cmp(&b.range_m)) else { return };
        let is_crossed = |spot: &&Spot| {
            let error_m = nearest.range_m - (spot.centre_site_m - nearest.anchor_site_m).norm();
            let echo_m = spot.reception(nearest.anchor_index).map_or(0.0, |usual| usual.echo_m);
            error_m.abs().min((error_m - echo_m).abs()) < trails.cell_m
        };
        let crossed: Vec<_> = trails.spots.iter().filter(is_crossed).flat_map(|spot| &spot.footsteps).collect();
        let stay_s = |index: usize| trails.footsteps[index].duration_s.min(LONGEST_STAY_S);
        let mean_s = crossed.iter().map(|&&index| stay_s(index)).sum::<f64>() / crossed.len() as f64;
        let first = self.walkers.len();
        for _ in 0..if crossed.is_empty() || weight == 0.0 { 0 } else { count } {
            let index = *self.dice.pick(&crossed);
            let speed_mps = trails.pace_mps(index) * self.dice.pick(&[1.0, 1.0, 0.0, -1.0]);
            let place = index as f64 + 0.999 * self.dice.uniform();
            self.walkers.push(trails.walker(place, speed_mps, stay_s(index) / mean_s));
        }
        let total: f64 = self.walkers[first..].iter().map(|walker| walker.weight).sum();
        self.walkers[first..].iter_mut().for_each(|walker| walker.weight *= weight / total);
    }
}
