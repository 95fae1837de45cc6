//! A square lattice over a rectangle of the floor.

use crate::Vec2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    pub origin_site_m: Vec2,
    pub spacing_m: f64,
    pub columns: usize,
    pub rows: usize,
}

/// The smallest rectangle that holds some points.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub low_m: Vec2,
    pub high_m: Vec2,
}

impl Bounds {
    pub fn of(points_m: impl IntoIterator<Item = Vec2>) -> Option<Self> {
        points_m.into_iter().map(Self::at).reduce(Self::joined)
    }

    pub fn at(point_m: Vec2) -> Self {
        Self { low_m: point_m, high_m: point_m }
    }

    pub fn joined(self, other: Self) -> Self {
        Self { low_m: self.low_m.inf(&other.low_m), high_m: self.high_m.sup(&other.high_m) }
    }

    pub fn size_m(&self) -> Vec2 {
        self.high_m - self.low_m
    }
}

impl Grid {
    pub fn covering(bounds: Bounds, spacing_m: f64, margin_m: f64) -> Self {
        let nodes = bounds.size_m().map(|size_m| ((size_m + 2.0 * margin_m) / spacing_m) as usize + 2);
        Self { origin_site_m: bounds.low_m.add_scalar(-margin_m), spacing_m, columns: nodes.x, rows: nodes.y }
    }

    pub fn nodes(&self) -> usize {
        self.columns * self.rows
    }

    pub fn node_site_m(&self, node: usize) -> Vec2 {
        self.origin_site_m + Vec2::new((node % self.columns) as f64, (node / self.columns) as f64) * self.spacing_m
    }

    /// The four nodes round a point with their bilinear shares, or none outside the lattice.
    pub fn corners(&self, xy_site_m: Vec2) -> impl Iterator<Item = (usize, f64)> + use<> {
        let place = (xy_site_m - self.origin_site_m) / self.spacing_m;
        let is_within = |place: f64, nodes: usize| place >= 0.0 && place + 1.0 < nodes as f64;
        let corners = (is_within(place.x, self.columns) && is_within(place.y, self.rows)).then(|| {
            let (column, row) = (place.x as usize, place.y as usize);
            let (first, right, up) = (row * self.columns + column, place.x - column as f64, place.y - row as f64);
            [
                (first, (1.0 - right) * (1.0 - up)),
                (first + 1, right * (1.0 - up)),
                (first + self.columns, (1.0 - right) * up),
                (first + self.columns + 1, right * up),
            ]
        });
        corners.into_iter().flatten()
    }

    pub fn interpolate(&self, values: &[f64], xy_site_m: Vec2) -> f64 {
        self.corners(xy_site_m).map(|(node, share)| share * values[node]).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reproduces_a_plane_inside_and_is_zero_outside() {
        let bounds = Bounds::of([Vec2::new(-3.0, 1.0), Vec2::new(4.0, 2.5)]).unwrap();
        let (grid, plane) = (Grid::covering(bounds, 0.7, 0.0), |xy_m: Vec2| 1.0 + 2.0 * xy_m.x - 3.0 * xy_m.y);
        let values: Vec<_> = (0..grid.nodes()).map(|node| plane(grid.node_site_m(node))).collect();
        for xy_m in [bounds.low_m, bounds.high_m, Vec2::new(0.33, 1.9)] {
            assert!((grid.interpolate(&values, xy_m) - plane(xy_m)).abs() < 1e-12);
        }
        for xy_m in [Vec2::new(-3.1, 2.0), Vec2::new(0.0, 1e300), Vec2::new(f64::NAN, 2.0)] {
            assert_eq!(grid.interpolate(&values, xy_m), 0.0);
        }
    }
}
