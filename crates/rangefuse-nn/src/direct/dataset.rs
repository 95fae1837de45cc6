//! Labelled recordings, made ready for training and split into training and validation instants.

use std::collections::{BTreeMap, BTreeSet};

use rangefuse_core::{Anchor, Reading, Recording, Sample, Site, TagId, Timestamp, TruthPath, TruthPoint, Vec3};

use super::{
    DirectSettings, Part, TrainError,
    features::median,
    history::{History, Series},
    tracker::check_unmoved,
};

pub(super) const LEAST_LABELLED_S: f64 = 10.0;
pub(super) const LEAST_TRAINING: usize = 20;
pub(super) const LEAST_VALIDATION: usize = 3;
/// Instants closer than this are near-copies.
const LEAST_SPACING_S: f64 = 0.02;
/// A range is held this long, or for three of the usual intervals where ranging is slower.
const LEAST_HOLD_S: f64 = 3.0;
const LONGEST_HOLD_S: f64 = 60.0;
const VALIDATION_BLOCK_S: f64 = 5.0;
const MOST_VALIDATION_BLOCKS: usize = 4;

/// One tag in one recording.
pub(super) struct Walk {
    pub history: History,
    /// Each anchor's ranges less the true distance.
    pub errors_m: Vec<Series<f32>>,
    truth: TruthPath,
    /// For truth without z.
    height_m: f64,
}

/// A time at which a range came and the position is known.
#[derive(Clone, Copy, Debug)]
pub(super) struct Instant {
    pub walk: usize,
    pub time: Timestamp,
    pub position_site_m: Vec3,
}

pub(super) struct Dataset {
    /// The anchors that were heard, in the order of their ids.
    pub site: Site,
    pub walks: Vec<Walk>,
    /// By walk, then time.
    pub training: Vec<Instant>,
    pub validation: Vec<Instant>,
    pub hold_s: f64,
    /// Each anchor's median range error at the training instants.
    pub biases_m: Vec<f32>,
}

impl Dataset {
    pub fn new(recordings: &[Recording], settings: &DirectSettings) -> Result<Self, TrainError> {
        let held_out = settings.training.validation_recordings;
        if held_out > 0 && held_out >= recordings.len() {
            return Err(TrainError::AllHeldOut { held_out, recordings: recordings.len() });
        }
        let site = heard_anchors(recordings)?;
        let (mut walks, mut training, mut validation, mut labelled_s) = (Vec::new(), Vec::new(), Vec::new(), 0.0);
        for (index, recording) in recordings.iter().enumerate() {
            let mut instants = Vec::new();
            for (samples, truth) in by_tag(recording) {
                let walk = Walk::new(&samples, truth, &recording.site, &site, settings.training.height_m);
                let own = walk.instants(walks.len());
                labelled_s += covered_s(&own);
                instants.extend(own);
                walks.push(walk);
            }
            if instants.is_empty() {
                return Err(TrainError::NoTruth { recording: index });
            } else if settings.training.random_split {
                let dealt = |part| instants.iter().filter(move |it| Part::at_random(settings, it.time) == part);
                training.extend(dealt(Part::Training));
                validation.extend(dealt(Part::Validation));
            } else if held_out == 0 {
                let (kept, held) = split_by_time(instants, settings);
                training.extend(kept);
                validation.extend(held);
            } else if index < recordings.len() - held_out {
                training.extend(instants);
            } else {
                validation.extend(instants);
            }
        }
        if labelled_s < LEAST_LABELLED_S || training.len() < LEAST_TRAINING || validation.len() < LEAST_VALIDATION {
            return Err(TrainError::TooLittleData {
                labelled_s,
                training: training.len(),
                validation: validation.len(),
            });
        }
        let series = walks.iter().flat_map(|walk| &walk.history.ranges_m);
        let pairs = series.flat_map(|series| series.samples().windows(2));
        let interval_s = median(pairs.map(|pair| pair[1].0.seconds_since(pair[0].0) as f32).collect());
        let hold_s = LEAST_HOLD_S.max(3.0 * f64::from(interval_s)).min(LONGEST_HOLD_S);
        let bias_m = |anchor: usize| {
            let errors_m = training.iter().filter_map(|it: &Instant| walks[it.walk].errors_m[anchor].newest(it.time));
            Some(median(errors_m.collect())).filter(|bias_m| bias_m.is_finite()).unwrap_or(0.0)
        };
        let biases_m = (0..site.anchors().len()).map(bias_m).collect();
        Ok(Self { site, walks, training, validation, hold_s, biases_m })
    }
}

fn heard_anchors(recordings: &[Recording]) -> Result<Site, TrainError> {
    let mut anchors = BTreeMap::new();
    for (index, recording) in recordings.iter().enumerate() {
        let heard: BTreeSet<_> = (recording.samples.iter())
            .filter_map(|sample| match &sample.reading {
                Reading::Range(range) if !range.is_failed() => recording.site.index_of(range.anchor.as_str()),
                _ => None,
            })
            .collect();
        for anchor in heard.into_iter().map(|index| &recording.site.anchors()[index]) {
            let first: &Anchor = anchors.entry(&anchor.id).or_insert(anchor);
            check_unmoved(first, anchor).map_err(|cause| TrainError::OtherSite { recording: index, cause })?;
        }
    }
    if anchors.len() < 2 {
        return Err(TrainError::TooFewAnchors { heard: anchors.len() });
    }
    Ok(Site::new(anchors.into_values().cloned().collect()).expect("the ids are distinct"))
}

/// Each labelled tag's samples and truth. Where there is one of each, their names need not agree.
fn by_tag(recording: &Recording) -> Vec<(Vec<&Sample>, TruthPath)> {
    let mut samples = BTreeMap::<&TagId, Vec<&Sample>>::new();
    recording.samples.iter().for_each(|sample| samples.entry(&sample.tag).or_default().push(sample));
    let mut truths = BTreeMap::<&TagId, Vec<TruthPoint>>::new();
    recording.truth.iter().for_each(|point| truths.entry(&point.tag).or_default().push(point.clone()));
    let unnamed = TagId::default();
    let one_pair = samples.len() == 1 && truths.len() == 1;
    let one_pair = one_pair && (samples.contains_key(&unnamed) || truths.contains_key(&unnamed));
    let labelled = samples.into_iter().filter_map(|(tag, mut samples)| {
        let truth = if one_pair { truths.pop_first()?.1 } else { truths.remove(tag)? };
        samples.sort_by_key(|sample| sample.time);
        Some((samples, TruthPath::new(truth)))
    });
    labelled.collect()
}

impl Walk {
    fn new(samples: &[&Sample], truth: TruthPath, recorded: &Site, site: &Site, height_m: Option<f64>) -> Self {
        let mut history = History::new(site.anchors().len());
        for sample in samples {
            match &sample.reading {
                Reading::Imu(imu) => history.push_imu(sample.time, imu),
                Reading::Range(range) if !range.is_failed() => {
                    let id = range.anchor.as_str();
                    if let Some((index, anchor)) = site.index_of(id).zip(recorded.anchor(id)) {
                        history.push_range(sample.time, index, range.range_m - anchor.offset_m);
                    }
                }
                Reading::Range(_) => {}
            }
        }
        let mut walk = Self { history, errors_m: Vec::new(), truth, height_m: 0.0 };
        let heights_m: Vec<_> = walk.truth.points().iter().filter_map(|point| Some(point.z_site_m? as f32)).collect();
        walk.height_m = match height_m {
            Some(height_m) => height_m,
            None if heights_m.is_empty() => walk.fit_height(site),
            None => median(heights_m).into(),
        };
        walk.errors_m = walk.errors(site, 1);
        walk
    }

    pub fn position_site_m(&self, time: Timestamp) -> Option<Vec3> {
        Some(self.truth.xy_site_m(time)?.push(self.truth.z_site_m(time).unwrap_or(self.height_m)))
    }

    /// The error of every `stride`th range.
    fn errors(&self, site: &Site, stride: usize) -> Vec<Series<f32>> {
        let of_anchor = |(ranges_m, anchor): (&Series<f32>, &Anchor)| {
            let mut errors_m = Series::default();
            for &(time, range_m) in ranges_m.samples().iter().step_by(stride) {
                if let Some(position) = self.position_site_m(time) {
                    errors_m.push(time, range_m - position.metric_distance(&anchor.position_site_m) as f32);
                }
            }
            errors_m
        };
        self.history.ranges_m.iter().zip(site.anchors()).map(of_anchor).collect()
    }

    /// The constant height, within 5 m of the anchors', that gives the least median range error.
    fn fit_height(&mut self, site: &Site) -> f64 {
        let middle_m = median(site.anchors().iter().map(|anchor| anchor.position_site_m.z as f32).collect());
        let stride = 1 + self.history.ranges_m.iter().map(|series| series.samples().len()).sum::<usize>() / 2000;
        let scored = (-50..=50).map(|step| {
            self.height_m = f64::from(middle_m) + 0.1 * f64::from(step);
            let errors_m = self.errors(site, stride);
            (median(errors_m.iter().flat_map(Series::samples).map(|sample| sample.1.abs()).collect()), self.height_m)
        });
        scored.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0.0, |best| best.1)
    }

    fn instants(&self, walk: usize) -> Vec<Instant> {
        let mut times: Vec<_> = self.errors_m.iter().flat_map(Series::samples).map(|sample| sample.0).collect();
        times.sort_unstable();
        times.dedup_by(|later, kept| later.seconds_since(*kept) < LEAST_SPACING_S);
        let instant = |time| Some(Instant { walk, time, position_site_m: self.position_site_m(time)? });
        times.into_iter().filter_map(instant).collect()
    }
}

/// The time that ascending instants cover, without their gaps.
fn covered_s(instants: &[Instant]) -> f64 {
    instants.windows(2).map(|pair| pair[1].time.seconds_since(pair[0].time).clamp(0.0, LEAST_HOLD_S)).sum()
}

/// Holds out evenly spread blocks of one recording, the same for all its tags. A sequence's span is left unused on
/// both sides of each, so that no training window overlaps a validation window.
fn split_by_time(instants: Vec<Instant>, settings: &DirectSettings) -> (Vec<Instant>, Vec<Instant>) {
    let mut by_time = instants.clone();
    by_time.sort_by_key(|instant| instant.time);
    let share = settings.training.validation_share;
    let count = ((share * covered_s(&by_time) / VALIDATION_BLOCK_S) as usize).clamp(1, MOST_VALIDATION_BLOCKS);
    let time_at = |blocks: f64| by_time[(blocks / count as f64 * by_time.len() as f64) as usize].time;
    let blocks: Vec<_> =
        (0..count).map(|block| [-share, share].map(|side| time_at(block as f64 + 0.5 + side / 2.0))).collect();
    let is_near = |instant: &Instant, margin_s: f64| {
        blocks
            .iter()
            .any(|[from, to]| (from.plus_seconds(-margin_s)..=to.plus_seconds(margin_s)).contains(&instant.time))
    };
    let training = instants.iter().filter(|instant| !is_near(instant, settings.features.span_s())).copied().collect();
    (training, instants.into_iter().filter(|instant| is_near(instant, 0.0)).collect())
}
