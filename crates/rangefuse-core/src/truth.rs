//! The true position between labelled points.

use crate::{Timestamp, TruthPoint, Vec2};

/// One tag's truth, interpolated in time but never across a dropout or beyond its ends.
#[derive(Clone, Debug)]
pub struct TruthPath {
    points: Vec<TruthPoint>,
    max_gap_s: f64,
}

impl TruthPath {
    /// A gap this long is always bridged, however dense the truth is.
    const BRIDGED_GAP_S: f64 = 0.5;
    /// A longer gap is a dropout if it is this many times the usual one; timed waypoints are uneven by nature.
    const DROPOUT_RATIO: f64 = 4.0;

    pub fn new(points: impl IntoIterator<Item = TruthPoint>) -> Self {
        let mut points: Vec<_> = points.into_iter().collect();
        points.sort_by_key(|point| point.time);
        let mut gaps_s: Vec<_> = points.windows(2).map(|pair| pair[1].time.seconds_since(pair[0].time)).collect();
        gaps_s.sort_by(f64::total_cmp);
        let usual_gap_s = gaps_s.get(gaps_s.len() / 2).copied().unwrap_or(0.0);
        Self { points, max_gap_s: Self::BRIDGED_GAP_S.max(Self::DROPOUT_RATIO * usual_gap_s) }
    }

    pub fn points(&self) -> &[TruthPoint] {
        &self.points
    }

    pub fn xy_site_m(&self, time: Timestamp) -> Option<Vec2> {
        let (before, after, share) = self.around(time)?;
        Some(before.xy_site_m.lerp(&after.xy_site_m, share))
    }

    pub fn z_site_m(&self, time: Timestamp) -> Option<f64> {
        let (before, after, share) = self.around(time)?;
        Some(before.z_site_m? * (1.0 - share) + after.z_site_m? * share)
    }

    fn around(&self, time: Timestamp) -> Option<(&TruthPoint, &TruthPoint, f64)> {
        let next = self.points.partition_point(|point| point.time <= time);
        let before = &self.points[next.checked_sub(1)?];
        if before.time == time {
            return Some((before, before, 0.0));
        }
        let after = self.points.get(next)?;
        let gap_s = after.time.seconds_since(before.time);
        (gap_s <= self.max_gap_s).then(|| (before, after, time.seconds_since(before.time) / gap_s))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(times_s: &[f64]) -> TruthPath {
        TruthPath::new(times_s.iter().map(|&t| TruthPoint {
            time: Timestamp::from_seconds(t),
            tag: Default::default(),
            xy_site_m: Vec2::new(2.0 * t, 0.0),
            z_site_m: None,
            site_from_body: None,
        }))
    }

    #[test]
    fn bridges_waypoints_but_not_dropouts() {
        let x_at = |path: &TruthPath, t| path.xy_site_m(Timestamp::from_seconds(t)).map(|xy| xy.x);
        let dense = path(&[0.0, 0.125, 0.25, 0.375, 4.0]);
        assert_eq!([0.0625, 2.0, 4.0, 4.1, -0.1].map(|t| x_at(&dense, t)), [Some(0.125), None, Some(8.0), None, None]);
        assert_eq!(x_at(&path(&[0.0, 4.0, 8.0, 16.0]), 10.0), Some(20.0));
    }
}
