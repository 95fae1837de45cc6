//! `direct` as a streaming tracker.

use rangefuse_core::{
    Anchor, AnchorId, Estimate, Events, Imu, LinkReport, Mat2, Range, Site, Status, Timestamp, Tracker, Vec2,
};

use super::{DirectModel, History, sampler::ANCHORS_FOR_A_FIX};

/// An anchor this near to where it was has been surveyed again, not moved.
const RESURVEY_M: f64 = 0.02;
/// The first position waits this long for the anchors not yet heard.
const FIRST_CYCLE_S: f64 = 0.2;
/// Beyond the reach of any UWB radio.
const FURTHEST_M: f64 = 1e4;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum AnchorMismatch {
    #[error("anchor `{id}` is {distance_m:.3} m from where it was in training, and `direct` knows only that layout")]
    Moved { id: AnchorId, distance_m: f64 },
    #[error("these are not the anchors that the model was trained on: it needs {}", quoted(missing))]
    Missing { missing: Vec<AnchorId> },
}

pub(super) fn check_unmoved(trained: &Anchor, now: &Anchor) -> Result<(), AnchorMismatch> {
    let distance_m = trained.position_site_m.metric_distance(&now.position_site_m);
    if distance_m <= RESURVEY_M { Ok(()) } else { Err(AnchorMismatch::Moved { id: now.id.clone(), distance_m }) }
}

fn quoted(ids: &[AnchorId]) -> String {
    ids.iter().map(|id| format!("`{id}`")).collect::<Vec<_>>().join(", ")
}

fn ids_not_in(other: &Site, site: &Site) -> Vec<AnchorId> {
    site.anchors().iter().map(|anchor| anchor.id.clone()).filter(|id| other.index_of(id.as_str()).is_none()).collect()
}

/// The network's answer at the newest range.
#[derive(Clone, Copy, Debug)]
struct Fix {
    xy_site_m: Vec2,
    anchors_heard: usize,
    /// By how much the ranges contradict it, as they do outside the area that the network knows.
    contradiction_m: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct DirectTracker {
    model: DirectModel,
    /// For each of the model's anchors that the site has.
    offsets_m: Vec<Option<f64>>,
    history: History,
    /// Those of the first range and of the newest.
    range_times: Option<[Timestamp; 2]>,
    /// Made only when asked for, as ranges may come much faster than estimates are wanted.
    fix: Option<Fix>,
    notices: Vec<String>,
}

impl DirectTracker {
    pub(super) fn new(model: DirectModel, site: &Site) -> Result<Self, AnchorMismatch> {
        let trained = model.site().anchors();
        let mut offsets_m = Vec::new();
        for anchor in trained {
            let now = site.anchor(anchor.id.as_str());
            now.map_or(Ok(()), |now| check_unmoved(anchor, now))?;
            offsets_m.push(now.map(|now| now.offset_m));
        }
        let (missing, unknown) = (ids_not_in(site, model.site()), ids_not_in(model.site(), site));
        // Training takes away anchors down to this many, and no further.
        if trained.len() - missing.len() < ANCHORS_FOR_A_FIX.max(trained.len() / 2).min(trained.len()) {
            return Err(AnchorMismatch::Missing { missing });
        }
        let notices = [
            (missing, "the model was trained with anchors that this site lacks, and is less accurate without them"),
            (unknown, "the model was not trained on these anchors, so their ranges go unused"),
        ];
        let notices = notices.iter().filter(|(ids, _)| !ids.is_empty());
        let notices = notices.map(|(ids, text)| format!("{text}: {}", quoted(ids))).collect();
        Ok(Self { history: History::new(trained.len()), model, offsets_m, range_times: None, fix: None, notices })
    }

    fn fix(&mut self, time: Timestamp) -> Fix {
        *self.fix.get_or_insert_with(|| {
            let (model, fitted) = (&self.model, self.model.fitted());
            let frames = self.history.frames(time, &model.settings().features, fitted.hold_s);
            let xy_site_m = model.locate(&frames);
            let misfit_m = frames.misfit_m(model.site(), xy_site_m.push(fitted.height_m));
            let contradiction_m = (misfit_m > fitted.misfit_limit_m).then(|| misfit_m.min(FURTHEST_M));
            Fix { xy_site_m, anchors_heard: frames.heard().count(), contradiction_m }
        })
    }

    /// Keeps what the frames of any time from a second before `now` are read from.
    fn forget_the_past(&mut self, now: Timestamp) {
        let needed_s = self.model.settings().features.span_s() + self.model.fitted().hold_s;
        self.history.forget_before(now.plus_seconds(-needed_s - 1.0));
    }
}

impl Tracker for DirectTracker {
    fn fuse_range(&mut self, time: Timestamp, range: &Range, events: &mut Events) {
        events.notices.append(&mut self.notices);
        let anchor = self.model.site().index_of(range.anchor.as_str());
        let known = anchor.and_then(|anchor| Some((anchor, self.offsets_m[anchor]?)));
        if let Some((anchor, offset_m)) = known {
            self.history.push_range(time, anchor, range.range_m - offset_m);
            self.range_times.get_or_insert([time; 2])[1] = time;
            self.fix = None;
            self.forget_the_past(time);
        }
        let report = || LinkReport::unused(time, range.anchor.clone(), range.range_m);
        events.report_link(|| LinkReport { used: known.is_some(), ..report() });
    }

    fn fuse_imu(&mut self, time: Timestamp, imu: &Imu, _: &mut Events) {
        match self.range_times {
            Some([_, newest]) if time == newest => self.fix = None,
            // Ranges have stopped, and the samples behind the last fix are about to be forgotten.
            Some([_, newest]) if time.seconds_since(newest) > 0.5 => _ = self.fix(newest),
            _ => {}
        }
        self.history.push_imu(time, imu);
        self.forget_the_past(time);
    }

    fn estimate(&mut self, time: Timestamp) -> Option<Estimate> {
        let [first, newest] = self.range_times?;
        let Fix { xy_site_m, anchors_heard, contradiction_m } = self.fix(newest);
        let (fitted, anchors) = (self.model.fitted(), self.offsets_m.len());
        let is_early = anchors_heard < anchors && time.seconds_since(first) < FIRST_CYCLE_S;
        if is_early || !xy_site_m.norm().is_finite() {
            return None;
        }
        let silence_s = time.seconds_since(newest);
        let status = if silence_s > fitted.hold_s || contradiction_m.is_some() {
            Status::Lost
        } else if silence_s > fitted.hold_s / 3.0 || anchors_heard < ANCHORS_FOR_A_FIX {
            Status::Coasting
        } else {
            Status::Tracking
        };
        // The tag may have gone any way since, though not far off the site.
        let drift_m = (fitted.speed_mps * silence_s).min(3.0 * fitted.scaling.unit_m);
        let doubt_m2 = drift_m.powi(2) / 2.0 + contradiction_m.unwrap_or(0.0).powi(2);
        let covariance_m2 = self.model.covariance_m2(anchors_heard) + Mat2::identity() * doubt_m2;
        Some(Estimate::horizontal(time, xy_site_m, covariance_m2, status))
    }
}
