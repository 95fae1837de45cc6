//! A track that has no truth, gathered for drawing in bounded memory.

use std::collections::BTreeMap;

use rangefuse_core::{Estimate, Status, TagId, Timestamp};

use super::{errors::JOINED_GAP_S, map::Point};

/// Beyond this many, every second one is dropped and later ones are spaced more widely.
const MOST_POINTS: usize = 500_000;
const FIRST_SPACING_M: f64 = 0.01;

/// The paths of tags, without the positions that are lost.
#[derive(Default)]
pub struct Sketch {
    /// With each tag's latest time.
    pub(super) tags: BTreeMap<TagId, (Timestamp, Vec<Point>)>,
    points: usize,
    spacing_m: f64,
}

impl Sketch {
    pub fn add(&mut self, estimate: &Estimate) {
        if estimate.status == Status::Lost {
            return;
        }
        let (latest, points) = self.tags.entry(estimate.tag.clone()).or_default();
        let gap_s = estimate.time.seconds_since(std::mem::replace(latest, estimate.time));
        let previous = points.last().filter(|_| (0.0..=JOINED_GAP_S).contains(&gap_s));
        if previous.is_none_or(|(xy_m, _)| (estimate.xy_site_m - xy_m).norm() >= self.spacing_m) {
            points.push((estimate.xy_site_m, previous.is_some()));
            self.points += 1;
        }
        if self.points > MOST_POINTS {
            for (_, points) in self.tags.values_mut() {
                *points = points.chunks(2).map(|pair| (pair[pair.len() - 1].0, pair.iter().all(|it| it.1))).collect();
            }
            (self.points, self.spacing_m) = (self.points / 2, FIRST_SPACING_M.max(2.0 * self.spacing_m));
        }
    }
}
