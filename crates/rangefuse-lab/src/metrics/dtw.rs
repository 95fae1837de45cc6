//! Dynamic time warping between a track and its truth, inside a band that keeps the cost linear in their length.

use super::Match;

/// An estimate may be paired with the truth of up to this much earlier or later.
const BAND_NANOS: i64 = 2_000_000_000;
/// The band also ends this many positions away, which bounds the cost of very dense tracks.
const BAND_POSITIONS: usize = 256;

/// The least sum of distances over a monotone pairing of estimates with true positions. `matches` is in time order.
pub(super) fn warped_distance_m(matches: &[Match]) -> f64 {
    let (truth_x_m, truth_y_m): (Vec<_>, Vec<_>) =
        matches.iter().map(|pair| (pair.truth_site_m.x, pair.truth_site_m.y)).unzip();
    // `least_m[j + 1]` is the cheapest way to the latest estimate and truth j. One row is updated in place.
    let mut least_m = vec![f64::INFINITY; matches.len() + 1];
    least_m[0] = 0.0;
    let mut distances_m = Vec::new();
    let (mut start, mut end) = (0, 0);
    let apart = |earlier: usize, later: usize| {
        later - earlier > BAND_POSITIONS
            || matches[later].time.nanos().saturating_sub(matches[earlier].time.nanos()) > BAND_NANOS
    };
    for (row, pair) in matches.iter().enumerate() {
        while apart(start, row) {
            start += 1;
        }
        while end < matches.len() && !apart(row, end) {
            end += 1;
        }
        // The square roots have a loop of their own, which vectorises.
        let (x_m, y_m) = (pair.estimate_site_m.x, pair.estimate_site_m.y);
        let band = truth_x_m[start..end].iter().zip(&truth_y_m[start..end]);
        distances_m.clear();
        distances_m.extend(band.map(|(x, y)| ((x - x_m).powi(2) + (y - y_m).powi(2)).sqrt()));

        let mut diagonal_m = std::mem::replace(&mut least_m[start], f64::INFINITY);
        let mut left_m = f64::INFINITY;
        for (cell_m, distance_m) in least_m[start + 1..].iter_mut().zip(&distances_m) {
            left_m = distance_m + lesser(left_m, lesser(diagonal_m, *cell_m));
            diagonal_m = std::mem::replace(cell_m, left_m);
        }
    }
    least_m[matches.len()]
}

/// One instruction, where `f64::min` needs several to deal with NaN.
fn lesser(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}
