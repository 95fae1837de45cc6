//! A model as the filter sees it, with its anchors matched to those of the site being tracked.

use std::sync::Arc;

use super::{SiteModel, places::Places, ranging::Sight};
use crate::{
    Anchor, Mat2, Site, Vec2,
    adaptive::{Calibration, Footstep, Judgement, Presence, Prior, SiteKnowledge, Trails, Whereabouts},
};

/// A new survey of an anchor that has not moved differs by less than these.
const SAME_POSITION_M: f64 = 0.03;
const SAME_OFFSET_M: f64 = 0.005;
/// How far the offset of an anchor that was not trained may lie from those of the others.
const STRANGER_SIGMA_M: f64 = 0.1;

/// How an anchor differs from an earlier one of the same id.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Change {
    #[error("has moved by {0:.2} m")]
    Moved(f64),
    #[error("has an offset that differs by {0:.3} m")]
    Restated(f64),
}

impl Change {
    pub fn between(earlier: &Anchor, later: &Anchor) -> Option<Self> {
        let moved_m = (later.position_site_m - earlier.position_site_m).norm();
        let restated_m = (later.offset_m - earlier.offset_m).abs();
        let moved = (moved_m > SAME_POSITION_M).then_some(Self::Moved(moved_m));
        moved.or((restated_m > SAME_OFFSET_M).then_some(Self::Restated(restated_m)))
    }
}

#[derive(Debug)]
struct Matched {
    model: SiteModel,
    /// For each anchor being tracked, its index in the model if it is unchanged.
    trained: Vec<Option<usize>>,
    trails: Option<Trails>,
}

impl SiteModel {
    /// Whether most of the anchors that the model shares with `site` have stayed. A model of no site suits any.
    pub fn is_of(&self, site: &Site) -> bool {
        let changes =
            site.anchors().iter().filter_map(|now| Some(Change::between(self.site.anchor(now.id.as_str())?, now)));
        let votes = changes.map(|change| if matches!(change, Some(Change::Moved(_))) { -1 } else { 1 });
        self.site.anchors().is_empty() || votes.sum::<i64>() > 0
    }

    /// What holds of `site`, and notices on what does not. Make it once and share it between tags.
    pub fn knowledge(&self, site: &Site) -> (Option<Arc<dyn SiteKnowledge>>, Vec<String>) {
        if !self.is_of(site) {
            let notice = "most anchors are not where the model was trained, so what it learnt of the site is not used";
            return (None, vec![notice.to_owned()]);
        }
        if self.is_empty() {
            return (None, Vec::new());
        }
        let mut notices = Vec::new();
        let mut find = |anchor: &Anchor| {
            let id = &anchor.id;
            let Some(index) = self.site.index_of(id.as_str()) else {
                notices.push(format!("anchor `{id}` is new to the model, so it is used untrained"));
                return None;
            };
            let change = Change::between(&self.site.anchors()[index], anchor);
            notices.extend(change.map(|how| format!("anchor `{id}` {how} since training, so it is used untrained")));
            change.is_none().then_some(index)
        };
        let trained: Vec<_> = site.anchors().iter().map(&mut find).collect();
        let mut model = self.clone();
        model.ranging.take_if(|_| trained.iter().all(Option::is_none));
        let trails = self.places.as_ref().map(|places| places.trails(&trained, self.site.anchors().len()));
        (Some(Arc::new(Matched { model, trained, trails })), notices)
    }
}

impl SiteKnowledge for Matched {
    fn calibration(&self) -> Calibration {
        self.model.ranging.as_ref().map_or_else(Calibration::default, |ranging| ranging.calibration)
    }

    fn link_offset_m(&self, anchor_index: usize) -> Option<Prior> {
        let ranging = self.model.ranging.as_ref()?;
        let link = self.trained[anchor_index].and_then(|index| ranging.links[index].as_ref());
        // A stranger may share the others' common offset, or may have been calibrated and have the usual one.
        let mean = (Calibration::default().common_offset_m.mean - ranging.calibration.common_offset_m.mean) / 2.0;
        Some(link.map_or(Prior { mean, sigma: STRANGER_SIGMA_M.hypot(mean) }, |link| link.offset_m))
    }

    fn judge(&self, anchor_index: usize, range_m: f64, tag: &Whereabouts) -> Judgement {
        let judged = self.model.ranging.as_ref().zip(self.trained[anchor_index]).and_then(|(ranging, index)| {
            let anchor_site_m = self.model.site.anchors()[index].position_site_m;
            let sight = Sight::new(anchor_site_m, tag.position_site_m, tag.velocity_site_mps);
            Some(ranging.judge(ranging.links[index].as_ref()?, &sight, tag))
        });
        judged.unwrap_or_default() + self.echo(anchor_index, range_m, tag).unwrap_or_default()
    }

    fn height_m(&self, xy_site_m: Vec2) -> Option<Prior> {
        self.model.places.as_ref()?.height_m(xy_site_m)
    }

    fn presence(&self, xy_site_m: Vec2, covariance_m2: &Mat2) -> Option<Presence> {
        Some(self.model.places.as_ref()?.presence(xy_site_m, covariance_m2))
    }

    fn trails(&self) -> Option<&Trails> {
        self.trails.as_ref()
    }

    fn agility(&self) -> f64 {
        self.model.log_agility.exp()
    }
}

impl Matched {
    fn echo(&self, anchor_index: usize, range_m: f64, tag: &Whereabouts) -> Option<Judgement> {
        let usual = self.trails.as_ref()?.reception(anchor_index, tag.position_site_m.xy())?;
        let distance_m =
            (tag.position_site_m - self.model.site.anchors()[self.trained[anchor_index]?].position_site_m).norm();
        usual.judge(range_m - distance_m - self.calibration().bias_m(distance_m), tag.variance_m2 / 2.0)
    }
}

impl Places {
    /// With the anchors counted as in the site being tracked.
    fn trails(&self, trained: &[Option<usize>], model_anchors: usize) -> Trails {
        let mut tracked = vec![None; model_anchors];
        for (index, trained) in trained.iter().enumerate() {
            trained.inspect(|&trained| tracked[trained] = Some(index));
        }
        let footstep = |footstep: &Footstep| {
            let errors_m = footstep.errors_m.iter().filter_map(|&(anchor, error_m)| Some((tracked[anchor]?, error_m)));
            Footstep { errors_m: errors_m.collect(), ..*footstep }
        };
        Trails::new(
            self.footsteps.iter().map(footstep).collect(),
            self.cell_m,
            trained.iter().map(Option::is_some).collect(),
        )
    }
}
