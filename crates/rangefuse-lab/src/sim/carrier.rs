//! Turns a route into the poses of a walker, a robot or a drone, one knot of the trajectory at a time.

use std::{
    f64::consts::{PI, TAU},
    sync::Arc,
};

use rangefuse_core::{GRAVITY_MPS2, Vec2, Vec3, nalgebra::Vector6};

use super::{
    Carrier, Tag,
    noise::{Seed, Stream},
    route::Route,
};

/// Short enough for the second harmonic of a gait.
pub(super) const KNOT_S: f64 = 0.05;

/// The IMU's position in the site, then the carrier's roll, pitch and unwrapped yaw.
pub(super) type Knot = Vector6<f64>;

/// Three equal first-order lags in a row, whose output has a continuous acceleration.
struct Lag {
    stages: [Vec3; 3],
    gain: f64,
}

impl Lag {
    fn new(start: Vec3, time_constant_s: f64) -> Self {
        Self { stages: [start; 3], gain: KNOT_S / (time_constant_s + KNOT_S) }
    }

    fn follow(&mut self, mut input: Vec3) -> Vec3 {
        for stage in &mut self.stages {
            *stage += self.gain * (input - *stage);
            input = *stage;
        }
        input
    }

    /// Smooth noise of about unit variance.
    fn wobble(&mut self, random: &mut Stream) -> Vec3 {
        self.follow(random.normal3() * (16.0 / (3.0 * self.gain)).sqrt())
    }
}

/// How much a kind of carrier moves beside its route, at `sway = 1`.
struct Manner {
    gait: f64,
    sway_m: f64,
    tilt_rad: f64,
    swing_rad: f64,
    /// The share of the sway that is left during a stop.
    restlessness: f64,
    top_turn_radps: f64,
}

impl Manner {
    fn of(carrier: Carrier) -> Self {
        let [gait, sway_m, tilt_rad, swing_rad, restlessness, top_turn_radps] = match carrier {
            Carrier::Walker => [1.0, 0.02, 0.05, 0.06, 0.3, 2.5],
            Carrier::Handheld => [0.4, 0.05, 0.13, 0.15, 0.3, 1.5],
            Carrier::Robot => [0.0, 0.002, 0.006, 0.005, 0.0, 1.3],
            Carrier::Drone => [0.0, 0.04, 0.01, 0.02, 1.0, 1.2],
            Carrier::Still => [0.0; 6],
        };
        Self { gait, sway_m, tilt_rad, swing_rad, restlessness, top_turn_radps }
    }
}

pub(super) struct Mover {
    plan: Arc<Tag>,
    manner: Manner,
    route: Route,
    random: Stream,
    path: Lag,
    /// Of the position, of the attitude, and of the pace of turns and steps.
    wobbles: [Lag; 3],
    /// The last two places on the smoothed route with their sway, the newer first.
    trail_m: [Vec3; 2],
    yaw_rad: f64,
    turn_radps: f64,
    step_phase_rad: f64,
    /// From 0 during a stop to 1 under way.
    activity: Lag,
}

impl Mover {
    pub fn new(plan: Arc<Tag>, mut route: Route, first_s: f64, seed: Seed) -> Self {
        // Three lags turn a right angle at speed v with a peak acceleration of 0.38 v / τ.
        let lag_s = (0.38 * plan.speed_mps / plan.acceleration_mps2).max(0.1);
        let (start_m, course, mut random) = (route.position_m(first_s), route.course(), seed.stream());
        let faces_course = plan.faces_forward && course != Vec2::zeros();
        Self {
            manner: Manner::of(plan.carrier),
            yaw_rad: if faces_course { course.y.atan2(course.x) } else { random.uniform(-PI, PI) },
            plan,
            route,
            random,
            path: Lag::new(start_m, lag_s),
            wobbles: [0.4, 0.6, 1.5].map(|time_constant_s| Lag::new(Vec3::zeros(), time_constant_s)),
            trail_m: [start_m; 2],
            turn_radps: 0.0,
            step_phase_rad: 0.0,
            activity: Lag::new(Vec3::zeros(), 0.15),
        }
    }

    /// The knot at `time_s`, which is one [`KNOT_S`] after the last.
    pub fn step(&mut self, time_s: f64) -> Knot {
        let before_m = self.path.stages[2];
        let on_route_m = self.path.follow(self.route.position_m(time_s));
        let velocity_mps = (on_route_m - before_m).xy() / KNOT_S;
        let speed_mps = velocity_mps.norm();
        let pace = self.activity.follow(Vec3::new((2.0 * speed_mps / self.plan.speed_mps).min(1.0), speed_mps, 0.0));
        let (activity, stride_mps) = (pace.x, pace.y);
        let [shift, lean, whim] = self.wobbles.each_mut().map(|wobble| wobble.wobble(&mut self.random));
        self.turn(time_s, velocity_mps, activity * whim.x);

        let manner = &self.manner;
        let sway = self.plan.sway * (manner.restlessness + (1.0 - manner.restlessness) * activity);
        let mut position_m = on_route_m + sway * manner.sway_m * Vec3::new(shift.x, shift.y, 0.5 * shift.z);
        let mut angles_rad = sway * lean.component_mul(&Vec3::new(manner.tilt_rad, manner.tilt_rad, manner.swing_rad));
        angles_rad.z += self.yaw_rad;
        let acceleration_mps2 = (position_m - 2.0 * self.trail_m[0] + self.trail_m[1]).xy() / (KNOT_S * KNOT_S);
        self.trail_m = [position_m, self.trail_m[0]];

        let (sin_yaw, cos_yaw) = self.yaw_rad.sin_cos();
        let (forward, left) = (Vec2::new(cos_yaw, sin_yaw), Vec2::new(-sin_yaw, cos_yaw));
        if self.plan.carrier == Carrier::Drone {
            // Its thrust is along its own z axis.
            angles_rad.x -= (acceleration_mps2.dot(&left) / GRAVITY_MPS2).atan();
            angles_rad.y += (acceleration_mps2.dot(&forward) / GRAVITY_MPS2).atan();
        }
        if manner.gait > 0.0 {
            let (shift_m, rock_rad) = self.stride(stride_mps, whim.y);
            position_m += (shift_m.x * forward + shift_m.y * left).push(shift_m.z);
            angles_rad += rock_rad;
        }
        position_m.z -= self.plan.lever_arm_m[2];
        Knot::new(position_m.x, position_m.y, position_m.z, angles_rad.x, angles_rad.y, angles_rad.z)
    }

    pub fn activity(&self) -> f64 {
        self.activity.stages[2].x
    }

    fn turn(&mut self, time_s: f64, velocity_mps: Vec2, whim: f64) {
        const GAIN_PER_S: f64 = 4.0;
        const RESPONSE_S: f64 = 0.12;
        let top_radps = self.manner.top_turn_radps;
        let towards = |way: Vec2| GAIN_PER_S * ((way.y.atan2(way.x) - self.yaw_rad + PI).rem_euclid(TAU) - PI);
        let wanted_radps = if !self.plan.faces_forward {
            0.3 * top_radps * whim
        } else if velocity_mps.norm() > 0.1 * self.plan.speed_mps {
            towards(velocity_mps)
        } else if (self.route.depart_s() - time_s) * top_radps < PI && self.route.course() != Vec2::zeros() {
            // It turns on the spot in time to set off.
            towards(self.route.course())
        } else {
            0.0
        };
        self.turn_radps += (wanted_radps.clamp(-top_radps, top_radps) - self.turn_radps) * KNOT_S / RESPONSE_S;
        self.yaw_rad += self.turn_radps * KNOT_S;
    }

    /// The body bounces and surges with each step, and rocks from side to side with every two.
    fn stride(&mut self, speed_mps: f64, whim: f64) -> (Vec3, Vec3) {
        const USUAL_MPS: f64 = 1.3;
        let effort = speed_mps / USUAL_MPS;
        let steps_per_s = (1.85 * effort.sqrt()).clamp(1.2, 3.0) * (1.0 + 0.04 * whim);
        self.step_phase_rad = (self.step_phase_rad + TAU * steps_per_s * KNOT_S) % (2.0 * TAU);
        let (side, rock) = (0.5 * self.step_phase_rad).sin_cos();
        let (bounce, surge) = (2.0 * side * rock, rock * rock - side * side);
        let size = self.plan.sway * self.manner.gait * effort.min(1.5);
        let shift_m = Vec3::new(0.009 * surge, 0.02 * side, 0.018 * bounce + 0.003 * bounce * surge);
        (size * shift_m, size * Vec3::new(0.03 * side, 0.015 * surge, 0.06 * rock))
    }
}
