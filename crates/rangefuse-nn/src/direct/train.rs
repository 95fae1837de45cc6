//! Fits the network to labelled recordings of one site.

use std::ops::ControlFlow;

use burn::{
    module::Module,
    tensor::{Tensor, TensorData},
};
use rangefuse_core::{Mat2, Recording, Vec2};

use super::{
    AnchorMismatch, DirectModel, DirectNetwork, DirectSettings, FeatureSettings,
    dataset::Dataset,
    input_widths,
    model::Fitted,
    sampler::{Example, Sampler},
    scaling::Scaling,
};
use crate::{
    NoGpu, Processor, Progress, SettingsError,
    limits::within,
    parameters::Init,
    training::{Adam, Schedule},
};

const VALIDATIONS: usize = 25;
/// Of each kind: recorded, simulated, and with anchors silenced.
const VALIDATION_SEQUENCES: usize = 512;
const SCALING_SEQUENCES: usize = 1024;
const MAX_PARAMETERS: usize = 200_000_000;
const MAX_GRADIENT_NORM: f32 = 1.0;
/// More anchors than this hardly improve a position.
const MOST_ANCHORS_TABULATED: usize = 12;
/// With this many validation sequences that hear a given number of anchors, none need be silenced to measure it.
const ENOUGH_SEQUENCES: usize = 64;
const LEAST_SIGMA_M: f64 = 0.01;

#[derive(Debug, thiserror::Error)]
pub enum TrainError {
    #[error("recording {} has no truth for the time and tag of any range, and `direct` learns from truth", recording + 1)]
    NoTruth {
        /// Counted from 0.
        recording: usize,
    },
    #[error(
        "too little data to train on: ranges with truth cover {labelled_s:.1} s and give {instants} positions, \
         expected at least 10 s and 30"
    )]
    TooLittleData { labelled_s: f64, instants: usize },
    #[error("too little data to train on: {heard} of the listed anchors gave ranges, expected at least 2")]
    TooFewAnchors { heard: usize },
    #[error("recording {} is not of the same site as those before it: {cause}", recording + 1)]
    OtherSite {
        /// Counted from 0.
        recording: usize,
        cause: AnchorMismatch,
    },
    #[error("holding out {held_out} of {recordings} recordings leaves none to train on")]
    AllHeldOut { held_out: usize, recordings: usize },
    #[error("training diverged: look for absurd positions in the truth, or lower the learning rate")]
    Diverged,
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error(transparent)]
    NoGpu(#[from] NoGpu),
}

#[derive(Clone, Debug, PartialEq)]
pub struct TrainSummary {
    pub parameters: usize,
    pub steps: usize,
    /// The step whose weights were kept.
    pub best_step: usize,
    /// Whether the observer stopped the run.
    pub interrupted: bool,
    /// On held-out sequences as recorded.
    pub validation_mean_error_m: f64,
    pub validation_mse_m2: f64,
}

/// A network in training, with its optimiser.
pub struct Trainer {
    network: DirectNetwork,
    adam: Adam,
}

impl Trainer {
    pub fn new(network: DirectNetwork) -> Self {
        Self { network: network.train(), adam: Adam::new(MAX_GRADIENT_NORM) }
    }

    /// One optimiser step on scaled features and positions. Also returns the mean squared distance before it.
    #[must_use]
    pub fn step(mut self, features: &[f32], positions: &[[f32; 2]], learning_rate: f32) -> (Self, f32) {
        let predicted = self.network.forward(self.network.inputs(features).map(Tensor::autodiff));
        let wanted = TensorData::new(positions.as_flattened().to_vec(), [1, positions.len(), 2]);
        let wanted = Tensor::from_data(wanted, &predicted.device());
        let loss = (predicted - wanted).square().mean();
        let squared_distance = 2.0 * loss.clone().into_scalar::<f32>();
        self.network = self.adam.step(self.network, loss, learning_rate);
        (self, squared_distance)
    }
}

/// Trains until the steps are spent, validation stops improving or `observer`, which is called after each step,
/// breaks; in each case the result is the best model so far. It depends on the seed, not on time or threads.
pub fn train_direct(
    recordings: &[Recording],
    settings: &DirectSettings,
    processor: Processor,
    mut observer: impl FnMut(&Progress) -> ControlFlow<()>,
) -> Result<(DirectModel, TrainSummary), TrainError> {
    settings.check()?;
    let (training, device) = (&settings.training, processor.device()?);
    let data = Dataset::new(recordings, settings)?;
    let anchors = data.site.anchors().len();
    let mut init = Init::new(training.seed, &device);
    let network = DirectNetwork::new(&settings.network, input_widths(anchors), settings.features.sequence, &mut init);
    let parameters = network.num_params();
    within("number of parameters", parameters, 1..=MAX_PARAMETERS)?;

    let mut sampler = Sampler::new(&data, &data.training, settings, 1);
    let typical = Batch::new((0..SCALING_SEQUENCES).map(|_| sampler.draw()), &settings.features);
    let scaling = Scaling::fit(&typical.features, anchors, &typical.positions_site_m);
    let mut validation = Validation::new(&data, settings, &scaling);

    let (mut trainer, mut schedule) =
        (Trainer::new(network), Schedule::new(training.steps, training.learning_rate as f32));
    let mut progress = Progress { step: 0, total_steps: training.steps, training_mse_m2: 0.0, validation_mse_m2: None };
    let (mut best, mut best_score_m2, mut checks_since_best, mut interrupted) = (None, f64::INFINITY, 0, false);
    while !interrupted && let Some(rate) = schedule.next() {
        let batch = Batch::new((0..training.batch).map(|_| sampler.draw()), &settings.features).scaled(&scaling);
        let positions: Vec<_> = batch.positions_site_m.iter().map(|&xy| scaling.scale_position(xy)).collect();
        let loss;
        (trainer, loss) = trainer.step(&batch.features, &positions, rate);
        (progress.step, progress.total_steps) = (schedule.steps_taken(), schedule.total_steps());
        let loss_m2 = f64::from(loss) * scaling.unit_m.powi(2);
        progress.training_mse_m2 += (loss_m2 - progress.training_mse_m2) / progress.step.min(50) as f64;
        interrupted = observer(&progress).is_break();

        let is_last = interrupted || progress.step == progress.total_steps;
        if is_last || progress.step.is_multiple_of(training.steps.div_ceil(VALIDATIONS)) {
            let [recorded_m2, simulated_m2] = validation.mean_squares_m2(&trainer.network.folded());
            progress.validation_mse_m2 = Some(recorded_m2);
            checks_since_best += 1;
            // The few recorded sequences alone would often favour a lucky early model.
            if recorded_m2 + simulated_m2 < best_score_m2 {
                (best_score_m2, checks_since_best) = (recorded_m2 + simulated_m2, 0);
                best = Some((trainer.network.valid(), progress.step));
            } else if checks_since_best == training.patience {
                schedule.wind_down();
            }
        }
    }
    drop(trainer);

    let (network, best_step) = best.ok_or(TrainError::Diverged)?;
    let folded = network.folded();
    let errors_m = validation.recorded.errors_m(&folded, &scaling);
    let summary = TrainSummary {
        parameters,
        steps: progress.step,
        best_step,
        interrupted,
        validation_mean_error_m: errors_m.iter().map(Vec2::norm).sum::<f64>() / errors_m.len() as f64,
        validation_mse_m2: mean_outer_product(&errors_m).trace(),
    };
    let covariances_m2 = validation.covariances_m2(&folded, anchors);
    let fitted = Fitted { hold_s: data.hold_s, speed_mps: typical_speed_mps(&data), covariances_m2, scaling };
    Ok((DirectModel::new(settings.clone(), fitted, data.site, network), summary))
}

struct Batch {
    features: Vec<f32>,
    positions_site_m: Vec<Vec2>,
}

impl Batch {
    fn new(examples: impl IntoIterator<Item = Example>, settings: &FeatureSettings) -> Self {
        let mut batch = Self { features: Vec::new(), positions_site_m: Vec::new() };
        for example in examples {
            example.frames.append_features(settings, &mut batch.features);
            batch.positions_site_m.push(example.xy_site_m);
        }
        batch
    }

    fn scaled(mut self, scaling: &Scaling) -> Self {
        scaling.scale_features(&mut self.features);
        self
    }

    fn errors_m(&self, network: &DirectNetwork, scaling: &Scaling) -> Vec<Vec2> {
        let pairs = network.predict(&self.features).into_iter().zip(&self.positions_site_m);
        pairs.map(|(predicted, truth)| scaling.position_site_m(predicted) - truth).collect()
    }
}

/// Sequences made of held-out instants alone.
struct Validation<'a> {
    examples: Vec<Example>,
    recorded: Batch,
    simulated: Batch,
    sampler: Sampler<'a>,
    features: &'a FeatureSettings,
    scaling: &'a Scaling,
}

impl<'a> Validation<'a> {
    fn new(data: &'a Dataset, settings: &'a DirectSettings, scaling: &'a Scaling) -> Self {
        let (mut sampler, features) = (Sampler::new(data, &data.validation, settings, 2), &settings.features);
        let instants = data.validation.iter().step_by(data.validation.len().div_ceil(VALIDATION_SEQUENCES));
        let examples: Vec<_> = instants.map(|&instant| sampler.recorded(instant)).collect();
        let recorded = Batch::new(examples.iter().cloned(), features).scaled(scaling);
        let count = (settings.training.simulated_share * VALIDATION_SEQUENCES as f64) as usize;
        let simulated = Batch::new((0..count).map(|_| sampler.simulated()), features).scaled(scaling);
        Self { examples, recorded, simulated, sampler, features, scaling }
    }

    fn mean_squares_m2(&self, network: &DirectNetwork) -> [f64; 2] {
        [&self.recorded, &self.simulated]
            .map(|batch| mean_outer_product(&batch.errors_m(network, self.scaling)).trace())
    }

    /// The covariance of the error with one anchor heard, with two, and so on.
    fn covariances_m2(&mut self, network: &DirectNetwork, anchors: usize) -> Vec<[f64; 3]> {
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

fn mean_outer_product(errors_m: &[Vec2]) -> Mat2 {
    errors_m.iter().map(|error| error * error.transpose()).sum::<Mat2>() / errors_m.len().max(1) as f64
}

/// The root mean square over a second, but at least a slow walk's.
fn typical_speed_mps(data: &Dataset) -> f64 {
    let moves_m = data.training.iter().filter_map(|instant| {
        let before = data.walks[instant.walk].position_site_m(instant.time.plus_seconds(-1.0))?;
        Some((instant.position_site_m - before).xy())
    });
    mean_outer_product(&moves_m.collect::<Vec<_>>()).trace().sqrt().max(0.5)
}
