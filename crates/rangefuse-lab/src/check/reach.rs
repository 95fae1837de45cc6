//! Whether an anchor that was not heard could have been.

use rangefuse_core::{AnchorId, Site, Timestamp, Vec3};

use super::layout::Layout;

/// An anchor is within reach at distances where the others answer at least this often.
pub(super) const STEADY_SHARE: f64 = 0.75;
const BEYOND_FURTHEST: f64 = 1.3;
const LEAST_REACH_M: f64 = 15.0;

/// How far anchors are steadily heard in this recording, so that one merely out of reach is not blamed.
pub(super) struct Reach<'a> {
    site: &'a Site,
    walk: Vec<(Timestamp, Vec3)>,
    reach_m: f64,
}

impl<'a> Reach<'a> {
    const BANDS: usize = 10;

    pub fn new(site: &'a Site, layout: Option<&Layout>) -> Self {
        let Some(Layout { mended, epochs, positions_site_m }) = layout else {
            return Self { site, walk: Vec::new(), reach_m: 0.0 };
        };
        let mut chances = Vec::new();
        for (epoch, tag_m) in epochs.iter().zip(positions_site_m) {
            for (index, anchor) in mended.anchors().iter().enumerate() {
                chances.push((
                    (anchor.position_site_m - tag_m).norm(),
                    epoch.sightings.iter().any(|sighting| sighting.anchor == index),
                ));
            }
        }
        chances.sort_by(|a, b| a.0.total_cmp(&b.0));
        let heard_share =
            |band: &[(f64, bool)]| band.iter().filter(|chance| chance.1).count() as f64 / band.len() as f64;
        let bands = chances.chunks(chances.len().div_ceil(Self::BANDS));
        let steady_m = bands
            .take_while(|band| heard_share(band) >= STEADY_SHARE)
            .last()
            .map_or(0.0, |band| band[band.len() - 1].0);
        // Where every anchor heard is heard all over the walk, the reach is longer than any distance seen.
        let beyond_m = (BEYOND_FURTHEST * chances[chances.len() - 1].0).max(LEAST_REACH_M);
        let reach_m = if heard_share(&chances) >= STEADY_SHARE { beyond_m } else { steady_m };
        Self {
            site,
            walk: epochs.iter().map(|epoch| epoch.time).zip(positions_site_m.iter().copied()).collect(),
            reach_m,
        }
    }

    /// The share of the chosen times at which the anchor was within reach; 1 where that is unknown.
    pub fn share_within(&self, anchor: &AnchorId, is_chosen: impl Fn(Timestamp) -> bool) -> f64 {
        let Some(anchor) = self.site.anchor(anchor.as_str()) else { return 1.0 };
        let chosen = || self.walk.iter().filter(|(time, _)| is_chosen(*time));
        let within = chosen().filter(|(_, tag_m)| (anchor.position_site_m - tag_m).norm() <= self.reach_m).count();
        if chosen().count() == 0 { 1.0 } else { within as f64 / chosen().count() as f64 }
    }
}
