//! Labels the recordings, fits candidate models, and keeps the one that does best on held-out data.

use std::{ops::ControlFlow, sync::Arc};

use super::{
    Episode, SiteModel,
    episodes::{episodes, joint_site},
    evidence::Evidence,
    folds::{Folds, truth_s},
    places::{Habit, Places},
    regression::{Regression, median},
    validation::errors_m,
};
use crate::{AnchorId, Recording, Site, Tracker, adaptive::AdaptiveSettings};

const LEAST_DURATION_S: f64 = 10.0;
const TEACHER_ROUNDS: usize = 2;
/// A candidate must lower the held-out error by this share.
const LEAST_GAIN: f64 = 0.005;
/// No bias explains ranges that mostly miss the truth by this much, and by this share of their length.
const FOREIGN_TRUTH_M: f64 = 2.0;
const FOREIGN_TRUTH_SHARE: f64 = 0.2;
const WIDTH_CELLS: f64 = 0.2;
const STRAY: f64 = 0.1;

/// Makes the tracker by whose error a model is judged.
pub type MakeTracker<'a> = dyn Fn(Arc<Site>, AdaptiveSettings) -> Box<dyn Tracker> + Sync + 'a;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum FitError {
    #[error("anchor `{anchor}` {change} since an earlier recording; train on recordings of one layout")]
    OtherSite { recording: usize, anchor: AnchorId, change: String },
    #[error("no tag has two seconds of ranges to the listed anchors")]
    NoRanges { recording: usize },
    #[error("the ranges typically miss the truth by {miss_m:.1} m; it needs the anchors' frame and the ranges' clock")]
    ForeignTruth { recording: usize, miss_m: f64 },
    #[error("there are {duration_s:.1} s of ranges, and training needs {LEAST_DURATION_S} s")]
    TooLittleData { duration_s: f64 },
}

impl FitError {
    /// The index of the recording at fault, which the message does not name.
    pub fn recording(&self) -> Option<usize> {
        match *self {
            Self::OtherSite { recording, .. } | Self::NoRanges { recording } | Self::ForeignTruth { recording, .. } => {
                Some(recording)
            }
            Self::TooLittleData { .. } => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FitProgress {
    pub stage: &'static str,
    /// Within the stage.
    pub done: usize,
    pub total: usize,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FitSummary {
    pub duration_s: f64,
    /// How much of that had truth.
    pub truth_s: f64,
    /// Whether the errors are against the truth; otherwise they are distances from the smoothed track.
    pub judged_by_truth: bool,
    /// The tracker's mean horizontal error on held-out data, untrained and trained; `None` if it was not measured.
    pub errors_m: Option<(f64, f64)>,
    /// What the model holds, in words.
    pub kept: Vec<&'static str>,
    pub interrupted: bool,
}

#[derive(Clone, Debug)]
pub struct SiteFit {
    pub model: SiteModel,
    pub summary: FitSummary,
    /// The recordings, cleaned, with the labels that were used.
    pub episodes: Vec<Episode>,
}

/// Learns a site from recordings, with or without truth. If `observer` stops it, the best model so far is returned.
pub fn fit_site(
    recordings: &[Recording],
    height_m: Option<f64>,
    make_tracker: &MakeTracker<'_>,
    mut observer: impl FnMut(&FitProgress) -> ControlFlow<()>,
) -> Result<SiteFit, FitError> {
    let model = SiteModel { site: joint_site(recordings)?, ..SiteModel::default() };
    let mut all = Vec::new();
    for (index, recording) in recordings.iter().enumerate() {
        all.extend(episodes(index, recording)?);
    }
    let duration_s = all.iter().map(Episode::duration_s).sum();
    if duration_s < LEAST_DURATION_S {
        return Err(FitError::TooLittleData { duration_s });
    }
    let fit = SiteFit { model, summary: FitSummary { duration_s, ..FitSummary::default() }, episodes: all };
    let mut trainer = Trainer { fit, height_m, make_tracker, observer: &mut observer };
    match trainer.run() {
        Ok(()) => {}
        Err(Halt::Stopped) => trainer.fit.summary.interrupted = true,
        Err(Halt::Failed(error)) => return Err(error),
    }
    Ok(trainer.fit)
}

enum Halt {
    Stopped,
    Failed(FitError),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Part {
    Calibration,
    Places,
    Maps,
}

struct Trainer<'a> {
    fit: SiteFit,
    height_m: Option<f64>,
    make_tracker: &'a MakeTracker<'a>,
    observer: &'a mut dyn FnMut(&FitProgress) -> ControlFlow<()>,
}

impl Trainer<'_> {
    fn check_in(&mut self, stage: &'static str, done: usize, total: usize) -> Result<(), Halt> {
        (self.observer)(&FitProgress { stage, done, total }).continue_value().ok_or(Halt::Stopped)
    }

    fn run(&mut self) -> Result<(), Halt> {
        self.label(&self.fit.model.clone(), true)?;
        let folds = Folds::new(&self.fit.episodes);
        self.fit.summary.truth_s = self.fit.episodes.iter().map(truth_s).sum();
        self.fit.summary.judged_by_truth = folds.have_truth;
        let mut evidence = self.evidence(&folds)?;
        for _ in 1..TEACHER_ROUNDS {
            if self.fit.episodes.iter().any(|episode| episode.needs_teacher(self.height_m)) {
                self.label(&self.with(&self.fit.model, Part::Calibration, &folds, &evidence, None), false)?;
                evidence = self.evidence(&folds)?;
            }
        }
        let mut models = vec![self.fit.model.clone(); folds.count];
        let Some(untrained_m) = self.held_out_error_m("judging the untrained tracker", &folds, &models)? else {
            return Ok(());
        };
        let mut best_m = untrained_m;
        self.fit.summary.errors_m = Some((untrained_m, best_m));
        for (part, name) in
            [(Part::Calibration, "range calibration"), (Part::Places, "routes and heights"), (Part::Maps, "link maps")]
        {
            let mut candidates = Vec::new();
            for (fold, model) in models.iter().enumerate() {
                self.check_in(name, 0, 1)?;
                candidates.push(self.with(model, part, &folds, &evidence, Some(fold)));
            }
            let error_m = self.held_out_error_m(name, &folds, &candidates)?.unwrap_or(f64::INFINITY);
            if error_m < (1.0 - LEAST_GAIN) * best_m {
                self.fit.model = self.with(&self.fit.model, part, &folds, &evidence, None);
                (models, best_m) = (candidates, error_m);
                self.fit.summary.errors_m = Some((untrained_m, best_m));
                self.fit.summary.kept.push(name);
            }
        }
        Ok(())
    }

    fn label(&mut self, teacher: &SiteModel, is_first: bool) -> Result<(), Halt> {
        for index in 0..self.fit.episodes.len() {
            self.check_in("labelling", index, self.fit.episodes.len())?;
            let episode = &mut self.fit.episodes[index];
            if is_first || episode.needs_teacher(self.height_m) {
                let knowledge = teacher.knowledge(&episode.site).0;
                episode.labels = episode.labelled(AdaptiveSettings { height_m: self.height_m, knowledge });
            }
        }
        Ok(())
    }

    fn evidence(&self, folds: &Folds) -> Result<Vec<Evidence>, Halt> {
        let SiteFit { model, episodes, .. } = &self.fit;
        let evidence: Vec<_> =
            folds.blocks.iter().map(|block| Evidence::gather(block, episodes, &model.site)).collect();
        for block in evidence.iter().filter(|block| block.truth_share > 0.5) {
            let miss_m = median(block.rows.iter().map(|row| f64::from(row.errors_m[0].abs()))).unwrap_or(0.0);
            let distance_m = median(block.rows.iter().map(|row| row.sight.distance_m)).unwrap_or(0.0);
            if miss_m > FOREIGN_TRUTH_M && miss_m > FOREIGN_TRUTH_SHARE * distance_m {
                return Err(Halt::Failed(FitError::ForeignTruth {
                    recording: episodes[block.episode].recording,
                    miss_m,
                }));
            }
        }
        Ok(evidence)
    }

    /// `model` with one part fitted anew, to all folds but one.
    fn with(
        &self,
        model: &SiteModel,
        part: Part,
        folds: &Folds,
        evidence: &[Evidence],
        without: Option<usize>,
    ) -> SiteModel {
        let mut model = model.clone();
        if part == Part::Places {
            let blocks = folds.blocks.iter().filter(|block| Some(block.fold) != without);
            let labels = blocks.flat_map(|block| block.labels(&self.fit.episodes)).map(|(_, label)| label);
            model.places = Places::fit(labels, Habit { width_m: 1.0, stray_share: STRAY });
            model.places.iter_mut().for_each(|places| places.habit.width_m = WIDTH_CELLS * places.cell_m);
        } else {
            let evidence: Vec<_> = evidence.iter().filter(|block| Some(block.fold) != without).collect();
            model.ranging = Regression::fit(&evidence, model.site.anchors().len(), part == Part::Maps);
        }
        model
    }

    fn held_out_error_m(
        &mut self,
        stage: &'static str,
        folds: &Folds,
        models: &[SiteModel],
    ) -> Result<Option<f64>, Halt> {
        let mut all_m = Vec::new();
        for (index, block) in folds.blocks.iter().enumerate() {
            self.check_in(stage, index, folds.blocks.len())?;
            let tracker = (self.make_tracker, self.height_m);
            all_m.extend(errors_m(block, &self.fit.episodes, &models[block.fold], tracker, folds.have_truth));
        }
        Ok((!all_m.is_empty()).then(|| all_m.iter().sum::<f64>() / all_m.len() as f64))
    }
}
