//! Pairs each estimate with the truth at the same instant.

use std::{borrow::Borrow, collections::BTreeMap};

use rangefuse_core::{Estimate, TagId, Timestamp, TruthPath, TruthPoint, Vec2};

use super::{Metrics, dtw::warped_distance_m};

/// A truth point counts as covered if the track has a position this close to it in time.
const COVERED_WITHIN_S: f64 = 1.0;
/// How many tags an error message lists.
const LISTED_TAGS: usize = 5;

/// The truth of every tag of a recording.
#[derive(Clone, Debug)]
pub struct Truth {
    paths: BTreeMap<TagId, TruthPath>,
}

/// An estimate beside the truth at its time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Match {
    pub time: Timestamp,
    pub estimate_site_m: Vec2,
    pub truth_site_m: Vec2,
    /// The error's squared length in standard deviations, where the estimate has a covariance.
    pub mahalanobis_squared: Option<f64>,
}

/// One tag's matches, in time order and never empty.
#[derive(Clone, Debug)]
pub struct TagMatches {
    pub tag: TagId,
    pub matches: Vec<Match>,
    pub metrics: Metrics,
}

/// A track compared with the truth. It keeps the raw errors, so that a report needs no second run.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// Over all tags' positions together.
    pub metrics: Metrics,
    pub tags: Vec<TagMatches>,
    /// Tags of the track that have no truth at any of their times.
    pub unmatched_tags: Vec<TagId>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum MatchError {
    #[error("the track has no positions")]
    EmptyTrack,
    #[error("the truth has no positions")]
    EmptyTruth,
    #[error("no tag is in both: the track has {track} and the truth has {truth}; give both the same `tag` column")]
    NoCommonTag { track: String, truth: String },
    #[error(
        "no position of the track has truth at its time: the track runs from t = {} to {} s and the truth from {} \
         to {} s; both must be in seconds on the same clock",
        track[0], track[1], truth[0], truth[1]
    )]
    NoCommonTime { track: [Timestamp; 2], truth: [Timestamp; 2] },
}

/// What is counted beside one tag's matches, or all tags'.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub estimates: usize,
    pub truth_points: usize,
    pub covered_truth_points: usize,
    pub dtw_m: f64,
}

struct TagTrack<'a> {
    path: Option<&'a TruthPath>,
    estimates: usize,
    matches: Vec<Match>,
}

impl Match {
    fn new(estimate: &Estimate, truth_site_m: Vec2) -> Self {
        let error_m = estimate.xy_site_m - truth_site_m;
        let covariance = estimate.xy_covariance_m2;
        let information = (covariance.m11 > 0.0 && covariance.determinant() > 0.0).then(|| covariance.try_inverse());
        let mahalanobis_squared = information.flatten().map(|information| error_m.dot(&(information * error_m)));
        Self { time: estimate.time, estimate_site_m: estimate.xy_site_m, truth_site_m, mahalanobis_squared }
    }

    pub fn error_m(&self) -> f64 {
        self.estimate_site_m.metric_distance(&self.truth_site_m)
    }
}

impl Truth {
    pub fn new(points: impl IntoIterator<Item = TruthPoint>) -> Self {
        // The first tag's points stay where they are: most truth has one tag, and copying it costs more than reading it.
        let mut points: Vec<_> = points.into_iter().collect();
        let mut by_tag = BTreeMap::<_, Vec<_>>::new();
        if let Some(first_tag) = points.first().map(|point| point.tag.clone()) {
            for point in points.extract_if(.., |point| point.tag != first_tag) {
                by_tag.entry(point.tag.clone()).or_default().push(point);
            }
            by_tag.insert(first_tag, points);
        }
        Self { paths: by_tag.into_iter().map(|(tag, points)| (tag, TruthPath::new(points))).collect() }
    }

    pub fn paths(&self) -> impl Iterator<Item = &TruthPath> {
        self.paths.values()
    }

    /// Compares a track, in any order of rows, with this truth. Tags are paired by name; where each side has a
    /// single tag, one of them may be unnamed.
    pub fn compare(&self, track: impl IntoIterator<Item = impl Borrow<Estimate>>) -> Result<Comparison, MatchError> {
        let mut tracks = BTreeMap::new();
        let mut span = None;
        for estimate in track {
            let estimate = estimate.borrow();
            let track = tracks.entry(estimate.tag.clone()).or_insert_with(|| TagTrack {
                path: self.path_of(&estimate.tag),
                estimates: 0,
                matches: Vec::new(),
            });
            track.estimates += 1;
            let truth_site_m = track.path.and_then(|path| path.xy_site_m(estimate.time));
            track.matches.extend(truth_site_m.map(|truth_site_m| Match::new(estimate, truth_site_m)));
            span = widened(span, estimate.time);
        }
        if tracks.len() > 1 {
            // With several tags there is no telling which one an unnamed side means.
            for (_, track) in tracks.iter_mut().filter(|(tag, _)| !self.paths.contains_key(*tag)) {
                track.path = None;
                track.matches.clear();
            }
        }
        if tracks.values().all(|track| track.matches.is_empty()) {
            return Err(self.mismatch(&tracks, span));
        }
        Ok(self.summarise(tracks))
    }

    fn path_of(&self, tag: &TagId) -> Option<&TruthPath> {
        self.paths.get(tag).or_else(|| {
            let (only_tag, path) = self.paths.first_key_value().filter(|_| self.paths.len() == 1)?;
            (only_tag.as_str().is_empty() || tag.as_str().is_empty()).then_some(path)
        })
    }

    fn summarise(&self, tracks: BTreeMap<TagId, TagTrack>) -> Comparison {
        let mut total = Tally { truth_points: self.paths().map(|path| path.points().len()).sum(), ..Tally::default() };
        let (mut tags, mut unmatched_tags) = (Vec::new(), Vec::new());
        for (tag, TagTrack { path, estimates, mut matches }) in tracks {
            total.estimates += estimates;
            let Some(path) = path.filter(|_| !matches.is_empty()) else {
                unmatched_tags.push(tag);
                continue;
            };
            matches.sort_by_key(|pair| pair.time);
            let tally = Tally {
                estimates,
                truth_points: path.points().len(),
                covered_truth_points: covered(path.points(), &matches),
                dtw_m: warped_distance_m(&matches),
            };
            total.covered_truth_points += tally.covered_truth_points;
            total.dtw_m += tally.dtw_m;
            tags.push(TagMatches { tag, metrics: Metrics::new(matches.iter(), tally), matches });
        }
        let metrics = Metrics::new(tags.iter().flat_map(|tag| &tag.matches), total);
        Comparison { metrics, tags, unmatched_tags }
    }

    fn mismatch(&self, tracks: &BTreeMap<TagId, TagTrack>, track_span: Option<[Timestamp; 2]>) -> MatchError {
        let truth_span = self.paths().flat_map(TruthPath::points).map(|point| point.time).fold(None, widened);
        match (track_span, truth_span) {
            (None, _) => MatchError::EmptyTrack,
            (_, None) => MatchError::EmptyTruth,
            _ if tracks.values().all(|track| track.path.is_none()) => {
                MatchError::NoCommonTag { track: listed(tracks.keys()), truth: listed(self.paths.keys()) }
            }
            (Some(track), Some(truth)) => MatchError::NoCommonTime { track, truth },
        }
    }
}

impl Comparison {
    pub fn matches(&self) -> impl Iterator<Item = &Match> + Clone {
        self.tags.iter().flat_map(|tag| &tag.matches)
    }
}

/// The earliest and latest of a span and one more time.
pub(crate) fn widened(span: Option<[Timestamp; 2]>, time: Timestamp) -> Option<[Timestamp; 2]> {
    Some(span.map_or([time; 2], |[first, last]| [first.min(time), last.max(time)]))
}

fn covered(truth: &[TruthPoint], matches: &[Match]) -> usize {
    let mut times = matches.iter().map(|pair| pair.time).peekable();
    let mut is_covered = |time: Timestamp| {
        while times.next_if(|&next| time.seconds_since(next) > COVERED_WITHIN_S).is_some() {}
        times.peek().is_some_and(|next| next.seconds_since(time) <= COVERED_WITHIN_S)
    };
    truth.iter().filter(|point| is_covered(point.time)).count()
}

fn listed<'a>(tags: impl ExactSizeIterator<Item = &'a TagId>) -> String {
    let more = tags.len().saturating_sub(LISTED_TAGS);
    let name = |tag: &TagId| if tag.as_str().is_empty() { "an unnamed tag".to_owned() } else { format!("`{tag}`") };
    let names = tags.take(LISTED_TAGS).map(name).collect::<Vec<_>>().join(", ");
    if more > 0 { format!("{names} and {more} more") } else { names }
}
