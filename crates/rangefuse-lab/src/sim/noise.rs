//! Seeds, random streams, and noise that is smooth in time or space.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{Exp1, StandardNormal};
use rangefuse_core::Vec3;

/// SplitMix64's output function.
fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// A node in a tree of seeds. Each use has a branch of its own, so that changing one leaves the others alone.
#[derive(Clone, Copy)]
pub(super) struct Seed(pub u64);

impl Seed {
    pub fn nth(self, index: usize) -> Self {
        Self(mix(mix(self.0).wrapping_add(0x9e37_79b9_7f4a_7c15_u64.wrapping_mul(index as u64 + 1))))
    }

    pub fn of(self, name: &str) -> Self {
        name.bytes().fold(self, |seed, byte| seed.nth(byte.into()))
    }

    pub fn stream(self) -> Stream {
        Stream(ChaCha8Rng::seed_from_u64(self.0))
    }
}

pub(super) struct Stream(ChaCha8Rng);

impl Stream {
    pub fn uniform(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.0.random::<f64>()
    }

    pub fn log_uniform(&mut self, low: f64, high: f64) -> f64 {
        self.uniform(low.ln(), high.ln()).exp()
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        probability > 0.0 && self.uniform(0.0, 1.0) < probability
    }

    pub fn normal(&mut self) -> f64 {
        self.0.sample(StandardNormal)
    }

    pub fn normal3(&mut self) -> Vec3 {
        Vec3::new(self.normal(), self.normal(), self.normal())
    }

    pub fn exponential(&mut self, mean: f64) -> f64 {
        mean * self.0.sample::<f64, _>(Exp1)
    }

    pub fn sign(&mut self) -> f64 {
        if self.chance(0.5) { 1.0 } else { -1.0 }
    }

    /// One of the values, each as likely as its weight.
    pub fn pick<T: Copy>(&mut self, weighted: &[(f64, T)]) -> T {
        let mut left = self.uniform(0.0, weighted.iter().map(|(weight, _)| weight).sum());
        let chosen = weighted.iter().find(|(weight, _)| {
            left -= weight;
            left < 0.0
        });
        chosen.unwrap_or(&weighted[0]).1
    }
}

/// A first-order Gauss-Markov process of unit variance.
#[derive(Clone, Copy)]
pub(super) struct Drift(f64);

impl Drift {
    pub fn new(random: &mut Stream) -> Self {
        Self(random.normal())
    }

    /// Moves on by `elapsed` correlation times.
    pub fn advance(&mut self, elapsed: f64, random: &mut Stream) -> f64 {
        let kept = (-elapsed).exp();
        self.0 = kept * self.0 + (1.0 - kept * kept).sqrt() * random.normal();
        self.0
    }
}

/// Rises smoothly from 0 at -1 to 1 at +1.
pub(super) fn soft_edge(x: f64) -> f64 {
    let share = (0.5 + 0.5 * x).clamp(0.0, 1.0);
    share * share * (3.0 - 2.0 * share)
}

/// Four independent, smooth random functions of the place, of unit variance and unrelated two units apart.
///
/// They interpolate hashed values on a lattice, so a site of any size takes no memory.
pub(super) fn field(seed: Seed, place: Vec3) -> [f64; 4] {
    const AXIS_KEYS: [u64; 3] = [0x9e37_79b9_7f4a_7c15, 0xc2b2_ae3d_27d4_eb4f, 0x1656_67b1_9e37_79f9];
    /// Of the sum of two random bytes.
    const MEAN_AND_SIGMA: (f32, f32) = (255.0, 104.51);

    let (mut key, mut weights, mut variance) = (seed.0, [[0.0; 2]; 3], 1.0);
    for axis in 0..3 {
        // The seed shifts the lattice too, so that no place is special to all anchors.
        let coordinate = place[axis] + f64::from((seed.0 >> (8 * axis)) as u8) / 256.0;
        let cell = coordinate as i64 - i64::from(coordinate < 0.0);
        let upper = soft_edge(2.0 * (coordinate - cell as f64) - 1.0) as f32;
        weights[axis] = [1.0 - upper, upper];
        variance *= upper * upper + (1.0 - upper) * (1.0 - upper);
        key = key.wrapping_add((cell as u64).wrapping_mul(AXIS_KEYS[axis]));
    }
    let mut sums = [0.0_f32; 4];
    for corner in 0..8 {
        let (mut key, mut weight) = (key, 1.0);
        for axis in 0..3 {
            let side = (corner >> axis) & 1;
            key = key.wrapping_add(side as u64 * AXIS_KEYS[axis]);
            weight *= weights[axis][side];
        }
        let bytes = mix(key).to_le_bytes();
        for channel in 0..4 {
            sums[channel] += weight * f32::from(u16::from(bytes[channel]) + u16::from(bytes[channel + 4]));
        }
    }
    let (mean, sigma) = MEAN_AND_SIGMA;
    let scale = 1.0 / (sigma * variance.sqrt());
    sums.map(|sum| f64::from((sum - mean) * scale))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_has_unit_variance_and_forgets_with_distance() {
        let mut random = Seed(1).stream();
        let places: Vec<_> = (0..20_000).map(|_| 100.0 * random.normal3()).collect();
        let covariance = |shift: f64, other: usize| {
            let product = |place: &Vec3| field(Seed(7), *place)[0] * field(Seed(7), place + shift * Vec3::x())[other];
            places.iter().map(product).sum::<f64>() / places.len() as f64
        };
        assert!((covariance(0.0, 0) - 1.0).abs() < 0.03);
        assert!(covariance(0.05, 0) > 0.96);
        assert!(covariance(2.0, 0).abs() < 0.03);
        assert!(covariance(0.0, 1).abs() < 0.03);
    }
}
