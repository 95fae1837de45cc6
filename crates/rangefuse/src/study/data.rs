//! Splits recordings into what is trained on and the samples on which every method is tested.

use std::{
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
};

use rangefuse_core::{
    Estimate, Events, Imu, Mat2, Range, Recording, Sample, Status, TagId, Timestamp, Tracker, TruthPoint, Vec2,
    baselines::smooth_ranges,
    session::{Session, SessionSettings},
};
use rangefuse_lab::{
    metrics::{TagMatches, Truth},
    study::Split,
};

use crate::{Error, experiment::fingerprint_of};

/// Of each recording, where the split is by time.
const TEST_SHARE: f64 = 0.2;
/// The truth of a tag that stands still has no spread to normalise by.
const LEAST_SPREAD_M: f64 = 0.05;

/// Recordings with the paths that name them in messages.
#[derive(Clone)]
pub(super) struct Recordings {
    pub paths: Vec<PathBuf>,
    pub raw: Vec<Recording>,
}

/// One tag in one tracked recording.
pub(super) struct Course {
    pub recording: usize,
    pub tag: TagId,
    /// Unique over the recordings; its name in [`Data::truth`].
    pub name: TagId,
    /// Where a position is due and has truth, outside the time trained on. A random split picks among these.
    pub times: Vec<Timestamp>,
}

pub(super) struct Data {
    pub training: Recordings,
    /// Tracked from their start, so that the filters have settled as they would in use.
    pub tracked: Recordings,
    pub courses: Vec<Course>,
    pub truth: Truth,
    /// The standard deviation of the truth along each axis.
    pub spread_m: Vec2,
    pub fingerprint: String,
}

impl Recordings {
    /// A copy whose ranges have passed through the ARKF.
    pub fn smoothed(&self) -> Vec<Recording> {
        let mut recordings = self.raw.clone();
        recordings.iter_mut().for_each(|recording| smooth_ranges(&mut recording.samples));
        recordings
    }
}

impl Data {
    /// `tests` are empty unless the split is by recording. `gap_s` is left unused before a block of test time.
    pub fn new(mut training: Recordings, tests: Recordings, split: Split, gap_s: f64) -> Result<Self, Error> {
        for (test, path) in tests.raw.iter().zip(&tests.paths) {
            if let Some(index) = training.raw.iter().position(|recording| overlap(&recording.samples, &test.samples)) {
                let other = training.paths[index].display();
                return Err(Error::unusable(path, format!("cannot be a test: it shares samples with {other}")));
            }
        }
        let tracked = if split == Split::Recording { tests } else { training.clone() };
        let (mut courses, mut truth) = (Vec::new(), Vec::new());
        for (index, (recording, path)) in tracked.raw.iter().zip(&tracked.paths).enumerate() {
            let tags = due_positions(recording).map_err(|cause| Error::unusable(path, cause))?;
            let mut times: Vec<_> = tags.iter().flat_map(|tag| &tag.matches).map(|pair| pair.time).collect();
            times.sort_unstable();
            let start =
                times[if split == Split::Time { ((1.0 - TEST_SHARE) * times.len() as f64) as usize } else { 0 }];
            if split == Split::Time {
                let (kept, end) = (&mut training.raw[index], start.plus_seconds(-gap_s));
                kept.samples.retain(|sample| sample.time < end);
                kept.truth.retain(|point| point.time < end);
            }
            for TagMatches { tag, matches, .. } in tags {
                let name = TagId::from(courses.len().to_string().as_str());
                truth.extend(matches.iter().map(|pair| TruthPoint {
                    time: pair.time,
                    tag: name.clone(),
                    xy_site_m: pair.truth_site_m,
                    z_site_m: None,
                    site_from_body: None,
                }));
                let times = matches.iter().map(|pair| pair.time).filter(|&time| time >= start).collect();
                courses.push(Course { recording: index, tag, name, times });
            }
        }
        let mean =
            |of: &dyn Fn(Vec2) -> Vec2| truth.iter().map(|it| of(it.xy_site_m)).sum::<Vec2>() / truth.len() as f64;
        let centre_m = mean(&|xy_m| xy_m);
        let spread_m = mean(&|xy_m| (xy_m - centre_m).map(|it| it * it)).map(|it| it.sqrt().max(LEAST_SPREAD_M));
        let fingerprint = format!("{split:?} {} {}", fingerprint_of(&training.raw), fingerprint_of(&tracked.raw));
        Ok(Self { training, tracked, courses, truth: Truth::new(truth), spread_m, fingerprint })
    }

    /// The course and time of each test sample.
    pub fn samples(&self) -> impl Iterator<Item = (&Course, Timestamp)> {
        self.courses.iter().flat_map(|course| course.times.iter().map(move |&time| (course, time)))
    }
}

/// Whether a stretch at the start of one recording is also in the other, as when both were cut from one log.
fn overlap(a: &[Sample], b: &[Sample]) -> bool {
    const STRETCH: usize = 100;
    let starts_in = |part: &[Sample], whole: &[Sample]| {
        let is_in_whole = |sample: &&Sample| {
            let from = &whole[whole.partition_point(|other| other.time < sample.time)..];
            from.iter().take_while(|other| other.time == sample.time).any(|other| other == *sample)
        };
        // Not all: a failed range may be NaN, which equals nothing.
        part.iter().take(STRETCH).filter(is_in_whole).count() > STRETCH.min(part.len()) * 3 / 4
    };
    starts_in(a, b) || starts_in(b, a)
}

/// The times at which a session asks any tracker for a position, with the truth there.
fn due_positions(recording: &Recording) -> Result<Vec<TagMatches>, String> {
    struct AlwaysAnswers;
    impl Tracker for AlwaysAnswers {
        fn fuse_range(&mut self, _: Timestamp, _: &Range, _: &mut Events) {}

        fn fuse_imu(&mut self, _: Timestamp, _: &Imu, _: &mut Events) {}

        fn estimate(&mut self, time: Timestamp) -> Option<Estimate> {
            Some(position(time, Vec2::zeros()))
        }
    }
    let session = Session::new(|_| Box::new(AlwaysAnswers), SessionSettings::default());
    let track = track(session, recording, &AtomicBool::new(false)).unwrap_or_default();
    match Truth::new(recording.truth.clone()).compare(track) {
        Ok(comparison) => Ok(comparison.tags),
        Err(cause) => Err(format!("a study needs ranges with truth, but {cause}")),
    }
}

/// A position without a covariance.
pub(super) fn position(time: Timestamp, xy_site_m: Vec2) -> Estimate {
    Estimate::horizontal(time, xy_site_m, Mat2::zeros(), Status::Tracking)
}

/// `None` if `stop` is set meanwhile.
pub(super) fn track(mut session: Session, recording: &Recording, stop: &AtomicBool) -> Option<Vec<Estimate>> {
    let mut events = Events::default();
    for sample in &recording.samples {
        if stop.load(Ordering::Relaxed) {
            return None;
        }
        session.push(sample.clone(), &mut events);
    }
    session.finish(&mut events);
    Some(events.estimates)
}
