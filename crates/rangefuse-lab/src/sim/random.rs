//! Draws sites to train on. Their spread covers that of real recordings and goes beyond it.

use std::f64::consts::TAU;

use rangefuse_core::Vec2;

use super::{
    Body, Carrier, Column, Escort, People, Scene, SceneAnchor, Tag, Wall,
    noise::{Seed, Stream},
    random_devices,
};

/// The room or yard that a site fills, from the origin.
struct Space {
    size_m: Vec2,
    ceiling_m: f64,
}

impl Space {
    fn span_m(&self) -> f64 {
        self.size_m.x
    }

    /// A point that keeps the share `inset` of the size from the edges.
    fn point_m(&self, inset: f64, random: &mut Stream) -> Vec2 {
        self.size_m.map(|size_m| size_m * random.uniform(inset, 1.0 - inset))
    }
}

impl Scene {
    /// A site of 3 to 400 m with one tag and devices of its own, for a minute or more.
    pub fn random(seed: u64) -> Self {
        let stream = |name| Seed(seed).of("random scene").of(name).stream();
        let random = &mut stream("space");
        let (least_m, most_m) =
            random.pick(&[(0.36, (3.0, 9.0)), (0.36, (9.0, 35.0)), (0.15, (35.0, 100.0)), (0.13, (100.0, 400.0))]);
        let span_m = random.log_uniform(least_m, most_m);
        let width_share = if random.chance(0.12) { random.uniform(0.1, 0.4) } else { random.uniform(0.5, 1.0) };
        let space = Space {
            size_m: Vec2::new(span_m, (span_m * width_share).max(2.5)),
            ceiling_m: random.uniform(2.2, 3.0) + span_m * random.uniform(0.0, 0.08).min(12.0 / span_m),
        };
        // Some tags leave the hull of the anchors.
        let inset = if random.chance(0.15) { random.uniform(-0.4, 0.0) } else { random.uniform(0.03, 0.3) };
        let area_m = [inset, 1.0 - inset].map(|share| (share * space.size_m).into());

        let anchors = anchors(&space, &mut stream("anchors"));
        let tag = tag(&space, area_m, anchors.len(), &mut stream("tag"));
        let (walls, columns) = obstacles(&space, &tag, &anchors, &mut stream("obstacles"));
        let crowd = if random.chance(0.45) { random.log_uniform(1.0, (0.5 * span_m).min(12.0)) as usize } else { 0 };
        let radio = random_devices::radio(span_m, &mut stream("radio"));
        Self {
            duration_s: (60.0 + 0.4 * span_m).max(200.0 / radio.rate_hz).round(),
            site_seed: seed,
            area_m: Some(area_m),
            anchors,
            walls,
            columns,
            people: vec![People { count: crowd, speed_mps: random.uniform(0.4, 1.4), ..People::default() }],
            tags: vec![tag],
            radio,
            bias: random_devices::bias(span_m, &mut stream("bias")),
            propagation: random_devices::propagation(span_m, &mut stream("propagation")),
            ..Self::default()
        }
    }
}

fn anchors(space: &Space, random: &mut Stream) -> Vec<SceneAnchor> {
    #[derive(Clone, Copy, PartialEq)]
    enum Layout {
        /// The corners first, then along the sides.
        Edges,
        /// A high and a low one in each corner.
        Box,
        Scattered,
        /// All close together, as on one vehicle.
        Cluster,
    }
    let large = space.span_m() > 50.0;
    let layout = random.pick(&[
        (0.6, Layout::Edges),
        (if large { 0.0 } else { 0.14 }, Layout::Box),
        (if large { 0.6 } else { 0.2 }, Layout::Scattered),
        (if large { 0.0 } else { 0.02 }, Layout::Cluster),
    ]);
    let count = match layout {
        Layout::Box => 8,
        _ if large && random.chance(0.75) => random.uniform(6.0, 17.0) as usize,
        _ => random.pick(&[(0.06, 3), (0.42, 4), (0.14, 5), (0.17, 6), (0.04, 7), (0.13, 8), (0.04, 12)]),
    };
    let level_m = random.chance(0.45).then(|| random.uniform(0.3, space.ceiling_m));
    let (untidiness, centre) = (random.log_uniform(0.005, 0.15), space.point_m(0.1, random));
    let mut anchors: Vec<SceneAnchor> = Vec::new();
    for index in 0..count {
        let corner = |n: usize| Vec2::from([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]][n % 4]);
        let on_edge = |share: Vec2, random: &mut Stream| {
            (share + untidiness * random.normal3().xy()).component_mul(&space.size_m)
        };
        let xy_m = match layout {
            Layout::Edges if index >= 4 => {
                let side = [0, 2, 1, 3][index % 4];
                on_edge(corner(side).lerp(&corner(side + 1), random.uniform(0.2, 0.8)), random)
            }
            Layout::Edges | Layout::Box => on_edge(corner(index), random),
            Layout::Scattered => {
                // People spread anchors out: of a few places, take the farthest from the others.
                let room_m = |at: &Vec2| {
                    let gaps = anchors.iter().map(|other| (Vec2::from_row_slice(&other.position_m[..2]) - at).norm());
                    gaps.fold(f64::MAX, f64::min)
                };
                let places = (0..4).map(|_| space.point_m(0.0, random));
                places.max_by(|a, b| room_m(a).total_cmp(&room_m(b))).unwrap_or(centre)
            }
            Layout::Cluster => {
                centre + (0.12 * space.span_m()).max(1.0) * (corner(index) + 0.2 * random.normal3().xy())
            }
        };
        let z_m = match (layout, level_m) {
            (Layout::Box, _) if index < 4 => random.uniform(0.1, 0.5),
            (Layout::Box, _) => space.ceiling_m - random.uniform(0.0, 0.4),
            (_, Some(level_m)) => level_m + 0.2 * untidiness * random.normal(),
            (_, None) => random.uniform(0.2, space.ceiling_m),
        };
        // Now and then one anchor was never calibrated.
        let offset_m = if random.chance(0.015) { 0.35 * random.normal() } else { 0.0 };
        anchors.push(SceneAnchor { id: None, position_m: xy_m.push(z_m).into(), offset_m });
    }
    anchors
}

fn tag(space: &Space, area_m: [[f64; 2]; 2], anchor_count: usize, random: &mut Stream) -> Tag {
    use Carrier::{Drone, Handheld, Robot, Still, Walker};
    let span_m = space.span_m();
    let wheels = if span_m > 100.0 { 1.0 } else { 0.27 };
    let carrier = random.pick(&[(0.25, Walker), (0.24, Handheld), (wheels, Robot), (0.13, Drone), (0.11, Still)]);
    let on_foot = matches!(carrier, Walker | Handheld);
    let speed_mps = match carrier {
        Walker if span_m > 15.0 && random.chance(0.1) => random.uniform(1.8, 4.0),
        Walker | Handheld => random.uniform(0.3, (0.6 + 0.12 * span_m).min(1.6)),
        _ => random.log_uniform(0.1 + 0.008 * span_m, (0.7 * span_m.sqrt()).min(10.0)),
    };
    let (height_m, height_spread_m) = match carrier {
        Drone => (0.5 * space.ceiling_m, space.ceiling_m * random.uniform(0.0, 0.4)),
        Handheld => (random.uniform(0.8, 1.7), random.uniform(-0.2, 0.6).max(0.0)),
        // Open ground is seldom level.
        _ if span_m > 100.0 => (random.uniform(1.0, 2.5), random.uniform(-1.0, 3.0).max(0.0)),
        Walker => (random.uniform(0.9, 1.9), 0.0),
        Robot | Still => (random.uniform(0.15, 1.7), 0.0),
    };
    let shaded = random.chance(match carrier {
        Walker => 0.8,
        Handheld => 0.7,
        Robot => 0.35,
        Drone | Still => 0.15,
    });
    let body = Body {
        bearing_deg: if on_foot && random.chance(0.6) { 180.0 } else { random.uniform(-180.0, 180.0) },
        half_width_deg: random.uniform(15.0, if carrier == Walker { 65.0 } else { 40.0 }),
        loss_db: random.uniform(if on_foot { 5.0 } else { 0.0 }, 22.0),
        delay_m: random_devices::detour_m(random),
    };
    let escort = Escort {
        anchor: format!("A{}", random.uniform(1.0, anchor_count as f64 + 1.0) as usize),
        distance_m: random.log_uniform(0.4, 3.0),
        stray_m: random.log_uniform(0.05, 0.7),
    };
    let lever_m = if carrier == Robot { random.log_uniform(0.02, 0.4) } else { random.log_uniform(0.01, 0.12) };
    Tag {
        carrier,
        route_m: if random.chance(0.35) { circuit(area_m, random) } else { Vec::new() },
        route_spread_m: span_m.min(30.0) * random.uniform(0.0, 0.012),
        height_m,
        height_spread_m,
        speed_mps,
        speed_spread: random.uniform(0.0, 0.5),
        acceleration_mps2: random.log_uniform(0.4, 2.2)
            * if carrier == Robot { speed_mps.sqrt().min(1.5) } else { 1.3 },
        wait_s: if random.chance(0.3) { -10.0 } else { random.log_uniform(0.5, 12.0) },
        stop_share: random.uniform(-0.2, 0.6).max(0.0),
        stop_s: random.log_uniform(1.0, 10.0),
        sway: random.log_uniform(0.4, 1.7),
        faces_forward: random.chance(match carrier {
            Handheld => 0.6,
            Drone => 0.3,
            _ => 0.95,
        }),
        lever_arm_m: (lever_m * random.normal3()).into(),
        body: shaded.then_some(body),
        escort: random.chance(if carrier == Still { 0.45 } else { 0.1 }).then_some(escort),
        imu: random.chance(0.65).then(|| random_devices::imu(carrier, random)),
        ..Tag::default()
    }
}

/// A rectangle, an ellipse or a figure of eight that fills the area.
fn circuit([low, high]: [[f64; 2]; 2], random: &mut Stream) -> Vec<[f64; 2]> {
    let (centre_m, half_m) = (0.5 * (Vec2::from(low) + Vec2::from(high)), 0.5 * (Vec2::from(high) - Vec2::from(low)));
    let (count, lobes, reach) = random.pick(&[(0.4, (4, 1.0, 1.4)), (0.35, (16, 1.0, 1.0)), (0.25, (24, 2.0, 1.0))]);
    let (turn, first) = (random.sign(), random.uniform(0.0, 24.0).floor());
    let point = |index: usize| {
        let angle = turn * TAU * (first + index as f64 + 0.5) / count as f64;
        (centre_m + reach * half_m.component_mul(&Vec2::new(angle.cos(), (lobes * angle).sin()))).into()
    };
    (0..count).map(point).collect()
}

fn obstacles(space: &Space, tag: &Tag, anchors: &[SceneAnchor], random: &mut Stream) -> (Vec<Wall>, Vec<Column>) {
    let span_m = space.span_m();
    let count = |share: f64, most: f64, random: &mut Stream| {
        if random.chance(share) { random.log_uniform(1.0, most + 1.0) as usize } else { 0 }
    };
    let (wall_count, column_count) =
        (count(0.3, (0.5 * span_m).min(8.0), random), count(0.45, (0.8 * span_m).min(14.0), random));

    let (loss_db, delay_m) = (random.log_uniform(2.0, 18.0), random.log_uniform(0.03, 0.35));
    let wall = |_| {
        let centre_m = space.point_m(0.1, random);
        let axis = if random.chance(0.5) { Vec2::x() } else { Vec2::y() };
        let half_m = random.uniform(0.05, 0.3) * space.size_m.component_mul(&axis);
        Wall {
            from_m: (centre_m - half_m).into(),
            to_m: (centre_m + half_m).into(),
            height_m: if random.chance(0.25) { random.uniform(0.8, 2.0) } else { space.ceiling_m },
            loss_db: loss_db * random.uniform(0.6, 1.4),
            delay_m: delay_m * random.uniform(0.6, 1.4),
        }
    };
    let walls = (0..wall_count).map(wall).collect();

    let column = |_| Column {
        centre_m: space.point_m(0.05, random).into(),
        radius_m: random.log_uniform(0.1 + 0.004 * span_m, 0.25 + 0.04 * space.size_m.y),
        height_m: if random.chance(0.3) { random.uniform(0.6, 2.0) } else { 1.5 * space.ceiling_m },
        loss_db: random.uniform(6.0, 24.0),
        delay_m: random_devices::detour_m(random),
    };
    let mut columns: Vec<_> = (0..column_count).map(column).collect();
    let kept_clear = anchors.iter().map(|anchor| &anchor.position_m[..2]).chain(tag.route_m.iter().map(|xy| &xy[..]));
    for point_m in kept_clear.map(Vec2::from_row_slice) {
        columns.retain(|column| (Vec2::from(column.centre_m) - point_m).norm() > column.radius_m + 0.2);
    }
    (walls, columns)
}
