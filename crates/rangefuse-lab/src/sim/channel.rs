//! One exchange between a tag and an anchor: what is in the way, which path the receiver finds, and how strong it is.

use std::f64::consts::{LN_10, TAU};

use rangefuse_core::{AnchorId, Vec2, Vec3};

use super::{
    Bias, Body, Propagation, Scene, SceneAnchor, Tag,
    noise::{Drift, Seed, Stream, field, soft_edge},
    obstacles::{Obstacle, Shade, Sight},
    route::Route,
    six_decimals,
    trajectory::Pose,
};

pub(super) fn linear(level_db: f64) -> f64 {
    (0.1 * LN_10 * level_db).exp()
}

pub(super) fn decibels(power: f64) -> f64 {
    10.0 / LN_10 * power.ln()
}

/// A random function of the bearing, with a σ of 1 on average.
struct Pattern([Vec2; 3]);

impl Pattern {
    fn new(random: &mut Stream) -> Self {
        Self([0.75, 0.55, 0.37].map(|size| {
            let (sin, cos) = random.uniform(0.0, TAU).sin_cos();
            2.0 * size * random.uniform(0.3, 1.05) * Vec2::new(cos, sin)
        }))
    }

    /// `level` is the level part of a unit direction, so the pattern fades towards the poles.
    fn at(&self, level: Vec2) -> f64 {
        let times = |a: Vec2| Vec2::new(a.x * level.x - a.y * level.y, a.x * level.y + a.y * level.x);
        let twice = times(level);
        self.0[0].dot(&level) + self.0[1].dot(&twice) + self.0[2].dot(&times(twice))
    }
}

/// What one radio adds to its ranges and powers. The site's seed fixes it.
struct Antenna {
    offset_m: f64,
    delay: Pattern,
    gain: Pattern,
}

impl Antenna {
    fn new(offset_m: f64, sigma_m: f64, random: &mut Stream) -> Self {
        Self { offset_m: offset_m + sigma_m * random.normal(), delay: Pattern::new(random), gain: Pattern::new(random) }
    }
}

pub(super) struct Station {
    pub id: AnchorId,
    pub stated_m: Vec3,
    pub position_m: Vec3,
    antenna: Antenna,
    /// Of its fields of fine, medium and coarse grain.
    seeds: [Seed; 3],
}

impl Station {
    pub fn new(id: &str, anchor: &SceneAnchor, bias: &Bias, site_seed: Seed) -> Self {
        let seed = site_seed.of("anchor").of(id);
        let (stated_m, mut random) = (Vec3::from(anchor.position_m).map(six_decimals), seed.stream());
        Self {
            id: id.into(),
            stated_m,
            position_m: stated_m + bias.survey_sigma_m * random.normal3(),
            antenna: Antenna::new(anchor.offset_m, bias.anchor_sigma_m, &mut random),
            seeds: [0, 1, 2].map(|grain| seed.nth(grain)),
        }
    }
}

/// What a link remembers of its surroundings.
pub(super) struct Path {
    pub station: usize,
    /// The obstacles that may be in the way while the tag stays near where this was listed.
    pub nearby: Vec<usize>,
    drift: Drift,
    /// Of a blocked path's strength, as bodies shift.
    flutter: Drift,
    /// The escort's distance from the line, if this is the link that they block.
    stray: Drift,
    last_s: f64,
}

impl Path {
    pub fn new(station: usize, time_s: f64, random: &mut Stream) -> Self {
        let [drift, flutter, stray] = [(); 3].map(|()| Drift::new(random));
        Self { station, nearby: Vec::new(), drift, flutter, stray, last_s: time_s }
    }
}

/// An exchange that got through. Powers are linear, and 1 for a clear path of 1 m.
pub(super) struct Arrival {
    /// The distance and all slow errors of a clear link.
    pub clear_m: f64,
    pub excess_m: f64,
    /// Multiplies the white noise.
    pub roughness: f64,
    pub first_power: f64,
    pub total_power: f64,
}

/// The surroundings that all tags share.
pub(super) struct Surroundings<'a> {
    pub stations: &'a [Station],
    pub obstacles: &'a [Obstacle],
    pub people: &'a mut [Route],
}

/// The radio channel as one tag sees it.
pub(super) struct Channel {
    bias: Bias,
    propagation: Propagation,
    latency_s: f64,
    floor_db: f64,
    /// Where the coarse field has to be for clutter to hide an anchor at a usual distance.
    clutter_level: f64,
    antenna: Antenna,
    /// With its direction in the carrier's frame, and the cosine of its half width.
    body: Option<(Body, Vec3, f64)>,
    /// The station blocked, the distance from the tag and the σ of straying.
    escort: Option<(usize, f64, f64)>,
}

impl Channel {
    pub fn new(scene: &Scene, tag: &Tag, stations: &[Station], site_seed: Seed) -> Self {
        let share = scene.propagation.clutter_share;
        Self {
            bias: scene.bias.clone(),
            propagation: scene.propagation.clone(),
            latency_s: scene.radio.latency_s,
            floor_db: -2.0 * decibels(scene.radio.reach_m),
            // The logistic approximation of a normal quantile.
            clutter_level: ((1.0 - share) / share).ln() / 1.75,
            antenna: Antenna::new(scene.bias.common_m, scene.bias.tag_sigma_m, &mut site_seed.stream()),
            body: tag.body.clone().map(|body| {
                let (sin, cos) = body.bearing_deg.to_radians().sin_cos();
                let edge = body.half_width_deg.to_radians().cos();
                (body, Vec3::new(cos, sin, 0.0), edge)
            }),
            escort: tag.escort.as_ref().and_then(|escort| {
                let station = stations.iter().position(|station| station.id.as_str() == escort.anchor)?;
                Some((station, escort.distance_m, escort.stray_m))
            }),
        }
    }

    /// `None` if the signal is too weak.
    pub fn exchange(
        &self,
        time_s: f64,
        pose: &Pose,
        path: &mut Path,
        around: &mut Surroundings,
        random: &mut Stream,
    ) -> Option<Arrival> {
        const FINE_GRAIN_M: f64 = 0.13;
        let (bias, propagation, station) = (&self.bias, &self.propagation, &around.stations[path.station]);
        let elapsed_s = time_s - std::mem::replace(&mut path.last_s, time_s);
        let place_m = pose.antenna_site_m - self.latency_s * pose.antenna_velocity_site_mps;
        let sight = Sight::new(place_m, station.position_m);
        let seen_from_tag = pose.site_from_carrier.inverse() * sight.direction;
        let decades = sight.distance_m.max(0.3).ln() / LN_10;

        // Turning on the spot changes which reflections the antenna favours, as moving does.
        let [fine_fade, fine_bias, fine_echo, fine_reflections] =
            field(station.seeds[0], place_m / FINE_GRAIN_M + 1.5 * seen_from_tag);
        let [fade, medium_bias, delay, echo] = field(station.seeds[1], place_m / bias.multipath_length_m);
        let [clutter, coarse_bias, coarse_echo, hardness] =
            field(station.seeds[2], place_m / propagation.clutter_length_m);

        let crowded = self.cover_by_people(elapsed_s, &sight, path, around.people, random);
        let mut shade = Shade::partial(crowded.min(1.5), propagation.person_loss_db, propagation.person_delay_m);
        if let Some((body, direction, edge)) = &self.body {
            let behind = soft_edge((seen_from_tag.dot(direction) - edge) / (1.0 - edge).min(0.35));
            shade += Shade::partial(behind, body.loss_db, body.delay_m);
        }
        for &index in &path.nearby {
            shade += around.obstacles[index].shade(&sight);
        }
        // A longer path is likelier to meet something.
        let reach = 0.6 * (decades - (2.0 * propagation.clutter_length_m).ln() / LN_10);
        let cluttered = soft_edge((clutter + 0.3 * fade + reach - self.clutter_level) / 0.5);
        shade += Shade::partial(cluttered, propagation.clutter_loss_db, propagation.clutter_delay_m);
        let shaded = soft_edge(shade.loss_db / 5.0 - 1.0);
        let mut loss_db = shade.loss_db * (1.0 + 0.22 * hardness);
        if crowded > 0.0 {
            loss_db += 3.0 * crowded.min(1.0) * path.flutter.advance(elapsed_s / 0.4, random);
        }

        // Fades are deeper than peaks are high, and a weak direct path fades more.
        let (fine, broad) = (bias.multipath_fine_share.sqrt(), (1.0 - bias.multipath_fine_share).sqrt());
        let swing = (fine * fine_fade + broad * fade) * (1.0 + 0.4 * shaded);
        let fading_db = propagation.fading_db * swing * if swing < 0.0 { 1.25 } else { 0.75 };
        let gain_db = 0.5
            * propagation.fading_db
            * (self.antenna.gain.at(seen_from_tag.xy()) + station.antenna.gain.at(sight.direction.xy()));
        let direct_db = -20.0 * decades + gain_db + fading_db - loss_db;
        // Reflections gain on the direct path with distance, until they are about as strong.
        let reflections_db = -20.0 * decades
            + (7.0 * decades - propagation.reflections_db).min(0.0)
            + 0.5 * gain_db
            + 1.2 * fine_reflections
            - 0.25 * loss_db
            - 0.6 * (loss_db - 25.0).max(0.0);
        let luck_db = 1.5 * random.normal();
        if direct_db.max(reflections_db) + luck_db < self.floor_db {
            return None;
        }

        let (direct, reflections) = (linear(direct_db), linear(reflections_db));
        let headroom_db = direct_db + luck_db - (reflections_db - propagation.margin_db).max(self.floor_db);
        // What follows close behind the first path adds to its estimated power, or cancels part of it.
        let notch_db = 0.75 * propagation.fading_db * (fine * fine_echo + broad * echo).clamp(0.0, 2.2).powi(2);
        let mut first_power = (direct + reflections * linear(-11.0 + 4.0 * delay).min(1.0)) * linear(-notch_db);
        let mut excess_m =
            if shade.delay_m > 0.0 { shade.delay_m * (0.45 * delay + 0.2 * fine_echo).exp() } else { 0.0 };
        if headroom_db < 0.0 {
            let spread = propagation.echo_spread * (0.75 * coarse_echo + 0.6 * echo + 0.28 * fine_echo);
            let mut detour_m = propagation.echo_m * (sight.distance_m / 5.0).powf(0.3) * spread.exp();
            // The first reflection is often weak as well, and the receiver then flickers between it and a later one.
            if 0.8 * fine_bias + 0.6 * random.normal() > 1.3 + 0.05 * headroom_db {
                detour_m *= 1.0 + (0.6 * delay).exp();
            }
            excess_m += detour_m;
            first_power = reflections * linear(-4.0 + 3.5 * hardness + 2.5 * fine_bias);
        }

        let multipath = (fine * fine_bias + broad * (0.82 * medium_bias + 0.57 * coarse_bias)) * (1.0 + 0.5 * shaded);
        let clear_m = sight.distance_m
            + self.fixed_bias_m(station, &sight, seen_from_tag, decades)
            + bias.multipath_m * multipath
            + bias.per_db_m * (fading_db - notch_db)
            + bias.drift_m * path.drift.advance(elapsed_s / bias.drift_s, random);
        // The leading edge is hard to time where it barely stands out.
        let roughness = 1.0 + 0.9 * soft_edge(1.0 - headroom_db.max(2.0) / 6.0);
        Some(Arrival { clear_m, excess_m, roughness, first_power, total_power: first_power.max(direct + reflections) })
    }

    fn fixed_bias_m(&self, station: &Station, sight: &Sight, seen_from_tag: Vec3, decades: f64) -> f64 {
        let bias = &self.bias;
        self.antenna.offset_m
            + station.antenna.offset_m
            + bias.scale * sight.distance_m
            + bias.per_decade_m * (decades - 5.0_f64.log10())
            + bias.short_range_m / (1.0 + (sight.distance_m / 3.0).powi(4))
            + bias.tag_pattern_m * self.antenna.delay.at(seen_from_tag.xy())
            + bias.anchor_pattern_m * station.antenna.delay.at(sight.direction.xy())
            + bias.elevation_m * sight.direction.z.powi(2)
    }

    /// How many people are in the way; one at the edge counts in part.
    fn cover_by_people(
        &self,
        elapsed_s: f64,
        sight: &Sight,
        path: &mut Path,
        people: &mut [Route],
        random: &mut Stream,
    ) -> f64 {
        const STRAY_CORRELATION_S: f64 = 3.0;
        let places_m = people.iter_mut().map(|person| person.position_m(path.last_s).xy());
        let mut cover: f64 = places_m.map(|place_m| sight.cover_by_person_at(place_m)).sum();
        if let Some((_, distance_m, stray_m)) = self.escort.filter(|(station, ..)| *station == path.station) {
            let aside_m = stray_m * path.stray.advance(elapsed_s / STRAY_CORRELATION_S, random);
            cover += sight.cover_by_person(distance_m.min(0.5 * sight.length_m), aside_m);
        }
        cover
    }
}
