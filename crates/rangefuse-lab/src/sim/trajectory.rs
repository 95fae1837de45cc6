//! A tag's motion as a cubic B-spline through its carrier's knots, with exact derivatives for the IMU.

use std::sync::Arc;

use rangefuse_core::{Rotation, Vec3};

use super::{
    Tag,
    carrier::{KNOT_S, Knot, Mover},
    noise::Seed,
    route::Route,
};

/// The state of a tag at one instant. The carrier's frame is forward, left and up.
#[derive(Clone, Copy, Default)]
pub(super) struct Pose {
    pub antenna_site_m: Vec3,
    pub antenna_velocity_site_mps: Vec3,
    pub imu_acceleration_site_mps2: Vec3,
    pub site_from_carrier: Rotation,
    pub turn_carrier_radps: Vec3,
    pub yaw_rad: f64,
    /// From 0 during a stop to 1 under way.
    pub activity: f64,
}

pub(super) struct Trajectory {
    mover: Mover,
    lever_arm_m: Vec3,
    /// The knots from `span - 1` to `span + 2`.
    knots: [Knot; 4],
    span: i64,
    last: (f64, Pose),
}

impl Trajectory {
    pub fn new(plan: Arc<Tag>, route: Route, seed: Seed) -> Self {
        // The sway needs a while to build up.
        const RUN_UP_S: f64 = 3.0;
        let span = ((plan.wait_s.min(0.0) - RUN_UP_S) / KNOT_S) as i64;
        let lever_arm_m = plan.lever_arm_m.into();
        let mover = Mover::new(plan, route, span as f64 * KNOT_S, seed);
        Self { mover, lever_arm_m, knots: [Knot::zeros(); 4], span, last: (f64::NAN, Pose::default()) }
    }

    /// Times start at zero and may not decrease from call to call.
    pub fn pose(&mut self, time_s: f64) -> &Pose {
        if time_s != self.last.0 {
            while time_s >= (self.span + 1) as f64 * KNOT_S {
                self.span += 1;
                let [_, b, c, d] = self.knots;
                self.knots = [b, c, d, self.mover.step((self.span + 2) as f64 * KNOT_S)];
            }
            self.last = (time_s, self.interpolate(time_s / KNOT_S - self.span as f64));
        }
        &self.last.1
    }

    fn interpolate(&self, share: f64) -> Pose {
        let [a, b, c, d] = &self.knots;
        let (slope, bend, twist) = (0.5 * (c - a), a - 2.0 * b + c, d - a + 3.0 * (b - c));
        let value = b + bend / 6.0 + share * (slope + share * (0.5 * bend + share / 6.0 * twist));
        let rate = (slope + share * (bend + 0.5 * share * twist)) / KNOT_S;
        let acceleration = (bend + share * twist) / (KNOT_S * KNOT_S);

        let (roll, pitch, yaw) = (value[3], value[4], value[5]);
        let ((sin_roll, cos_roll), (sin_pitch, cos_pitch)) = (roll.sin_cos(), pitch.sin_cos());
        let turn_carrier_radps = Vec3::new(
            rate[3] - rate[5] * sin_pitch,
            rate[4] * cos_roll + rate[5] * sin_roll * cos_pitch,
            rate[5] * cos_roll * cos_pitch - rate[4] * sin_roll,
        );
        let site_from_carrier = Rotation::from_euler_angles(roll, pitch, yaw);
        Pose {
            antenna_site_m: value.xyz() + site_from_carrier * self.lever_arm_m,
            antenna_velocity_site_mps: rate.xyz() + site_from_carrier * turn_carrier_radps.cross(&self.lever_arm_m),
            imu_acceleration_site_mps2: acceleration.xyz(),
            site_from_carrier,
            turn_carrier_radps,
            yaw_rad: yaw,
            activity: self.mover.activity(),
        }
    }
}
