//! Judges a model by the causal tracker's error on blocks that it was not fitted to.

use std::{iter::Sum, ops::ControlFlow};

use super::{
    Episode, SiteModel,
    folds::{Block, Folds},
};
use crate::{
    Events, Reading, Sample, TagId, Tracker, TruthPath, TruthPoint,
    adaptive::{Adaptive, AdaptiveSettings},
};

/// A tracker is not judged while it starts.
const WARM_UP_S: f64 = 2.0;
/// Of more data than this, only a part is tracked for each candidate.
const MOST_JUDGED_S: f64 = 2400.0;

/// Makes, from a filter, the tracker by whose error a model is judged.
pub type MakeTracker<'a> = dyn Fn(Adaptive) -> Box<dyn Tracker> + Sync + 'a;

/// Horizontal errors, added up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Errors {
    count: f64,
    sum_m: f64,
    root_sum: f64,
}

impl Errors {
    /// `None` if nothing was measured.
    pub fn mean_m(&self) -> Option<f64> {
        (self.count > 0.0).then(|| self.sum_m / self.count)
    }

    /// The squared mean of the roots. A few seconds of being lost sway the mean by luck, and this far less.
    pub fn typical_m(&self) -> f64 {
        (self.root_sum / self.count).powi(2)
    }
}

impl Sum for Errors {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |a, b| Self {
            count: a.count + b.count,
            sum_m: a.sum_m + b.sum_m,
            root_sum: a.root_sum + b.root_sum,
        })
    }
}

/// The recordings, dealt into folds, with a model for each fold that was fitted to the others.
#[derive(Clone, Debug, Default)]
pub struct Validation {
    pub(super) episodes: Vec<Episode>,
    pub(super) folds: Folds,
    pub(super) models: Vec<SiteModel>,
    pub(super) height_m: Option<f64>,
}

/// A stretch of one tag to learn more from, with a filter that knows the site as it would on a new recording.
#[derive(Clone, Debug)]
pub struct Lesson<'a> {
    pub fold: usize,
    pub filter: Adaptive,
    pub samples: &'a [Sample],
    /// Only the truth, unless there is too little of it to judge by.
    pub labels: TruthPath,
}

impl Validation {
    /// Otherwise one walk is most of the data, and its folds are blocks of time.
    pub fn holds_out_whole_walks(&self) -> bool {
        self.folds.blocks.len() == self.episodes.len()
    }

    pub fn lessons(&self) -> Vec<Lesson<'_>> {
        let lesson = |block: &Block| {
            let labels = self.folds.judging_labels(block, &self.episodes).map(|(time, label)| TruthPoint {
                time,
                tag: TagId::default(),
                xy_site_m: label.position_site_m.xy(),
                z_site_m: None,
                site_from_body: None,
            });
            let (filter, samples) = (self.filter(block, &self.models), block.samples(&self.episodes));
            Lesson { fold: block.fold, filter, samples, labels: TruthPath::new(labels) }
        };
        self.judged_blocks().into_iter().map(lesson).collect()
    }

    /// Of a tracker on some folds. `observer` is told how many blocks are done, and of how many.
    pub fn errors(
        &self,
        is_wanted: impl Fn(usize) -> bool,
        make_tracker: &MakeTracker<'_>,
        observer: impl FnMut(usize, usize) -> ControlFlow<()>,
    ) -> ControlFlow<(), Errors> {
        self.errors_of(&self.models, is_wanted, make_tracker, observer)
    }

    pub(super) fn errors_of(
        &self,
        models: &[SiteModel],
        is_wanted: impl Fn(usize) -> bool,
        make_tracker: &MakeTracker<'_>,
        mut observer: impl FnMut(usize, usize) -> ControlFlow<()>,
    ) -> ControlFlow<(), Errors> {
        let blocks: Vec<_> = self.judged_blocks().into_iter().filter(|block| is_wanted(block.fold)).collect();
        let mut errors = Vec::new();
        for block in &blocks {
            observer(errors.len(), blocks.len())?;
            errors.push(self.block_errors(block, models, make_tracker));
        }
        ControlFlow::Continue(errors.into_iter().sum())
    }

    /// Each fold's first blocks that have labels to judge by, up to its share of the limit.
    fn judged_blocks(&self) -> Vec<&Block> {
        let mut left_s = vec![MOST_JUDGED_S / self.folds.count as f64; self.folds.count];
        let is_judged = |block: &&Block| {
            let is_judged =
                left_s[block.fold] > 0.0 && self.folds.judging_labels(block, &self.episodes).next().is_some();
            left_s[block.fold] -= if is_judged { block.times.end.seconds_since(block.times.start) } else { 0.0 };
            is_judged
        };
        self.folds.blocks.iter().filter(is_judged).collect()
    }

    fn block_errors(&self, block: &Block, models: &[SiteModel], make_tracker: &MakeTracker<'_>) -> Errors {
        let mut tracker = make_tracker(self.filter(block, models));
        let (mut samples, events) = (block.samples(&self.episodes).iter().peekable(), &mut Events::default());
        let labels = self.folds.judging_labels(block, &self.episodes);
        let errors_m =
            labels.filter(|(time, _)| time.seconds_since(block.times.start) >= WARM_UP_S).map(|(time, label)| {
                while let Some(sample) = samples.next_if(|sample| sample.time <= time) {
                    match &sample.reading {
                        Reading::Range(range) => tracker.fuse_range(sample.time, range, events),
                        Reading::Imu(imu) => tracker.fuse_imu(sample.time, imu, events),
                    }
                }
                Some((tracker.estimate(time)?.xy_site_m - label.position_site_m.xy()).norm())
            });
        errors_m.flatten().map(|error_m| Errors { count: 1.0, sum_m: error_m, root_sum: error_m.sqrt() }).sum()
    }

    fn filter(&self, block: &Block, models: &[SiteModel]) -> Adaptive {
        let site = &self.episodes[block.episode].site;
        Adaptive::new(site.clone(), self.settings(block.episode, &models[block.fold]))
    }

    pub(super) fn settings(&self, episode: usize, model: &SiteModel) -> AdaptiveSettings {
        let knowledge = model.knowledge(&self.episodes[episode].site).0;
        AdaptiveSettings { height_m: self.height_m, knowledge }
    }
}
