//! What walls, columns and people do to a line of sight.

use std::ops::AddAssign;

use rangefuse_core::{Vec2, Vec3};

use super::{Column, Scene, Wall, noise::soft_edge};

/// What is in the way of a direct path.
#[derive(Clone, Copy, Default)]
pub(super) struct Shade {
    pub loss_db: f64,
    pub delay_m: f64,
}

impl Shade {
    /// Of something that covers the share `cover` of the path.
    pub fn partial(cover: f64, loss_db: f64, delay_m: f64) -> Self {
        Self { loss_db: cover * loss_db, delay_m: cover * cover * delay_m }
    }
}

impl AddAssign for Shade {
    fn add_assign(&mut self, other: Self) {
        self.loss_db += other.loss_db;
        self.delay_m += other.delay_m;
    }
}

/// The line from a tag's antenna to an anchor.
pub(super) struct Sight {
    pub from_m: Vec3,
    pub distance_m: f64,
    pub direction: Vec3,
    /// Seen from above, as is the length.
    pub bearing: Vec2,
    pub length_m: f64,
}

impl Sight {
    pub fn new(from_m: Vec3, to_m: Vec3) -> Self {
        const SHORTEST_M: f64 = 1e-3;
        let span_m = to_m - from_m;
        let (distance_m, length_m) = (span_m.norm().max(SHORTEST_M), span_m.xy().norm().max(SHORTEST_M));
        Self { from_m, distance_m, direction: span_m / distance_m, bearing: span_m.xy() / length_m, length_m }
    }

    /// How far a point lies along the line, and to its left.
    fn locate(&self, point_m: Vec2) -> (f64, f64) {
        let offset_m = point_m - self.from_m.xy();
        (self.bearing.dot(&offset_m), self.bearing.perp(&offset_m))
    }

    /// The share of the path covered by something `along_m` from the tag that reaches `depth_m` across it.
    fn cover(&self, along_m: f64, depth_m: f64, height_m: f64) -> f64 {
        const WAVELENGTH_M: f64 = 0.06;
        if along_m <= 0.0 || along_m >= self.length_m {
            return 0.0;
        }
        let share = along_m / self.length_m;
        let fresnel_radius_m = (WAVELENGTH_M * along_m * (1.0 - share)).sqrt().clamp(0.05, MAX_EDGE_M);
        let below_top_m = height_m - self.from_m.z - share * self.distance_m * self.direction.z;
        soft_edge(depth_m.min(below_top_m) / fresnel_radius_m)
    }

    pub fn cover_by_person(&self, along_m: f64, aside_m: f64) -> f64 {
        const RADIUS_M: f64 = 0.22;
        const HEIGHT_M: f64 = 1.8;
        if aside_m.abs() > RADIUS_M + MAX_EDGE_M {
            0.0
        } else {
            self.cover(along_m, RADIUS_M - aside_m.abs(), HEIGHT_M)
        }
    }

    pub fn cover_by_person_at(&self, position_m: Vec2) -> f64 {
        let (along_m, aside_m) = self.locate(position_m);
        self.cover_by_person(along_m, aside_m)
    }
}

/// The widest that the soft edge of a shadow gets.
const MAX_EDGE_M: f64 = 0.6;

pub(super) enum Obstacle {
    Wall(Wall),
    Column(Column),
}

impl Obstacle {
    pub fn all_of(scene: &Scene) -> Vec<Self> {
        scene.walls.iter().cloned().map(Self::Wall).chain(scene.columns.iter().cloned().map(Self::Column)).collect()
    }

    pub fn shade(&self, sight: &Sight) -> Shade {
        match self {
            Self::Wall(wall) => {
                let ((along_a, aside_a), (along_b, aside_b)) =
                    (sight.locate(wall.from_m.into()), sight.locate(wall.to_m.into()));
                let (along_m, depth_m) = if aside_a * aside_b < 0.0 {
                    (along_a + (along_b - along_a) * aside_a / (aside_a - aside_b), aside_a.abs().min(aside_b.abs()))
                } else if aside_a.abs() < aside_b.abs() {
                    (along_a, -aside_a.abs())
                } else {
                    (along_b, -aside_b.abs())
                };
                // A slanted path stays in the wall for longer, though refraction limits that.
                let span_m = Vec2::new(along_b - along_a, aside_b - aside_a);
                let slant = 1.0 + 0.5 * span_m.x * span_m.x / span_m.norm_squared().max(1e-9);
                Shade::partial(sight.cover(along_m, depth_m, wall.height_m), slant * wall.loss_db, slant * wall.delay_m)
            }
            Self::Column(column) => {
                let (along_m, aside_m) = sight.locate(column.centre_m.into());
                let depth_m = column.radius_m - aside_m.abs();
                let cover = sight.cover(along_m, depth_m, column.height_m);
                if cover == 0.0 {
                    return Shade::default();
                }
                let round_m = depth_m.clamp(0.0, column.height_m);
                let detour_m = round_m.hypot(along_m) + round_m.hypot(sight.length_m - along_m) - sight.length_m;
                // Deep in a wide shadow, little bends round.
                Shade::partial(cover, column.loss_db * (1.0 + 0.3 * round_m.sqrt()), column.delay_m + detour_m)
            }
        }
    }

    /// Whether this can shade the line after its start has moved by up to `slack_m`.
    pub fn may_shade(&self, sight: &Sight, slack_m: f64) -> bool {
        self.comes_within(sight, slack_m + MAX_EDGE_M)
    }

    /// Whether it reaches into the rectangle that lies `margin_m` around the line, seen from above.
    pub fn comes_within(&self, sight: &Sight, margin_m: f64) -> bool {
        let (a, b, margin_m) = match self {
            Self::Wall(wall) => (wall.from_m, wall.to_m, margin_m),
            Self::Column(column) => (column.centre_m, column.centre_m, margin_m + column.radius_m),
        };
        let (a, b) = (sight.locate(a.into()), sight.locate(b.into()));
        if a.1.min(b.1) > margin_m || a.1.max(b.1) < -margin_m {
            return false;
        }
        let along_at = |(along_m, aside_m): (f64, f64)| {
            let beyond_m = aside_m - aside_m.clamp(-margin_m, margin_m);
            if beyond_m == 0.0 { along_m } else { along_m - beyond_m * (b.0 - a.0) / (b.1 - a.1) }
        };
        let (first_m, second_m) = (along_at(a), along_at(b));
        first_m.max(second_m) > -margin_m && first_m.min(second_m) < sight.length_m + margin_m
    }
}

#[cfg(test)]
mod tests {
    use super::{super::noise::Seed, *};

    #[test]
    fn no_obstacle_that_shades_a_nearby_line_is_ruled_out() {
        let mut random = Seed(3).stream();
        let mut shaded = 0;
        for _ in 0..20_000 {
            let [tag, anchor, a, b] = [(); 4].map(|()| 4.0 * random.normal3());
            let moved = Sight::new(tag + random.normal3().normalize(), anchor);
            let wall = Wall { from_m: a.xy().into(), to_m: b.xy().into(), ..Default::default() };
            let column = Column { centre_m: a.xy().into(), radius_m: b.x.abs(), ..Default::default() };
            for obstacle in [Obstacle::Wall(wall), Obstacle::Column(column)] {
                if obstacle.shade(&moved).loss_db > 0.0 {
                    shaded += 1;
                    assert!(obstacle.may_shade(&Sight::new(tag, anchor), 1.0));
                }
            }
        }
        assert!(shaded > 5000);
    }
}
