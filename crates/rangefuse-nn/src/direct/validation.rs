//! Measures a network on held-out data, and what else a tracker needs in order to know its own error.

use rangefuse_core::{Mat2, Site, Vec2};

use super::{
    DirectNetwork, DirectSettings, FeatureSettings,
    dataset::Dataset,
    features::quantile,
    sampler::{Example, Sampler},
    scaling::Scaling,
};

/// Of each kind: recorded, simulated, and with anchors silenced.
const VALIDATION_SEQUENCES: usize = 512;
/// More anchors than this hardly improve a position.
const MOST_ANCHORS_TABULATED: usize = 12;
/// With this many validation sequences that hear a given number of anchors, none need be silenced to measure it.
const ENOUGH_SEQUENCES: usize = 64;
const LEAST_SIGMA_M: f64 = 0.01;

pub(super) struct Batch {
    pub features: Vec<f32>,
    pub positions_site_m: Vec<Vec2>,
}

impl Batch {
    pub fn new(examples: impl IntoIterator<Item = Example>, settings: &FeatureSettings) -> Self {
        let mut batch = Self { features: Vec::new(), positions_site_m: Vec::new() };
        for example in examples {
            example.frames.append_features(settings, &mut batch.features);
            batch.positions_site_m.push(example.xy_site_m);
        }
        batch
    }

    pub fn scaled(mut self, scaling: &Scaling) -> Self {
        scaling.scale_features(&mut self.features);
        self
    }

    pub fn errors_m(&self, network: &DirectNetwork, scaling: &Scaling) -> Vec<Vec2> {
        let pairs = network.predict(&self.features).into_iter().zip(&self.positions_site_m);
        pairs.map(|(predicted, truth)| scaling.position_site_m(predicted) - truth).collect()
    }
}

/// Sequences made of held-out instants alone.
pub(super) struct Validation<'a> {
    examples: Vec<Example>,
    pub recorded: Batch,
    simulated: Batch,
    sampler: Sampler<'a>,
    features: &'a FeatureSettings,
    scaling: &'a Scaling,
}

impl<'a> Validation<'a> {
    pub fn new(data: &'a Dataset, settings: &'a DirectSettings, scaling: &'a Scaling) -> Self {
        let (mut sampler, features) = (Sampler::new(data, &data.validation, settings, 2), &settings.features);
        let instants = data.validation.iter().step_by(data.validation.len().div_ceil(VALIDATION_SEQUENCES));
        let examples: Vec<_> = instants.map(|&instant| sampler.recorded(instant)).collect();
        let recorded = Batch::new(examples.iter().cloned(), features).scaled(scaling);
        let count = (settings.training.simulated_share * VALIDATION_SEQUENCES as f64) as usize;
        let simulated = Batch::new((0..count).map(|_| sampler.simulated()), features).scaled(scaling);
        Self { examples, recorded, simulated, sampler, features, scaling }
    }

    pub fn mean_squares_m2(&self, network: &DirectNetwork) -> [f64; 2] {
        [&self.recorded, &self.simulated]
            .map(|batch| mean_outer_product(&batch.errors_m(network, self.scaling)).trace())
    }

    /// The covariance of the error with one anchor heard, with two, and so on.
    pub fn covariances_m2(&mut self, network: &DirectNetwork, anchors: usize) -> Vec<[f64; 3]> {
        let heard = |example: &Example| example.frames.heard().count().min(MOST_ANCHORS_TABULATED);
        let mut covariances_m2 = Vec::new();
        for count in 1..=anchors.min(MOST_ANCHORS_TABULATED) {
            let mut examples: Vec<_> = self.examples.iter().filter(|it| heard(it) == count).cloned().collect();
            if examples.len() < ENOUGH_SEQUENCES {
                examples = self.examples.iter().filter(|it| heard(it) >= count).cloned().collect();
                examples.iter_mut().for_each(|example| self.sampler.keep_anchors(&mut example.frames, count));
            }
            if count > 1 && examples.len() < ENOUGH_SEQUENCES.min(self.examples.len() / 2).max(1) {
                break;
            }
            let errors_m = Batch::new(examples, self.features).scaled(self.scaling).errors_m(network, self.scaling);
            let covariance = mean_outer_product(&errors_m) + Mat2::identity() * LEAST_SIGMA_M.powi(2);
            covariances_m2.push([covariance.m11, covariance.m22, covariance.m12]);
        }
        covariances_m2
    }
}

pub(super) fn mean_outer_product(errors_m: &[Vec2]) -> Mat2 {
    errors_m.iter().map(|error| error * error.transpose()).sum::<Mat2>() / errors_m.len().max(1) as f64
}

/// The root mean square over a second, but at least a slow walk's.
pub(super) fn typical_speed_mps(data: &Dataset) -> f64 {
    let moves_m = data.training.iter().filter_map(|instant| {
        let before = data.walks[instant.walk].position_site_m(instant.time.plus_seconds(-1.0))?;
        Some((instant.position_site_m - before).xy())
    });
    mean_outer_product(&moves_m.collect::<Vec<_>>()).trace().sqrt().max(0.5)
}

/// Twice what the ranges of nearly all `examples` miss the true position by, at `height_m`.
pub(super) fn misfit_limit_m(examples: &[Example], site: &Site, height_m: f64) -> f64 {
    let misfit_m = |example: &Example| example.frames.misfit_m(site, example.xy_site_m.push(height_m)) as f32;
    let mut misfits_m: Vec<_> = examples.iter().map(misfit_m).collect();
    misfits_m.sort_unstable_by(f32::total_cmp);
    2.0 * f64::from(quantile(&misfits_m, 0.99).min(f32::MAX))
}
