//! What an IMU reads along a trajectory.

use std::f64::consts::{PI, TAU};

use rangefuse_core::{GRAVITY_MPS2, Imu, Rotation, Vec3};

use super::{
    ImuDevice,
    noise::{Drift, Seed, Stream},
    rounded_rotation, six_decimals,
    trajectory::Pose,
};

/// The errors of one three-axis sensor.
struct Triad {
    random: Stream,
    gain: Vec3,
    fixed_bias: Vec3,
    drift_sigma: f64,
    drifts: [Drift; 3],
    bias: Vec3,
    noise: f64,
    vibration: f64,
}

impl Triad {
    fn new([bias, noise, vibration]: [f64; 3], gain_sigma: f64, site_seed: Seed, walk_seed: Seed) -> Self {
        let (mut made, mut random) = (site_seed.stream(), walk_seed.stream());
        Self {
            gain: (gain_sigma * made.normal3()).add_scalar(1.0),
            fixed_bias: bias * made.normal3(),
            drift_sigma: 0.2 * bias,
            drifts: [(); 3].map(|()| Drift::new(&mut random)),
            bias: Vec3::zeros(),
            noise,
            vibration,
            random,
        }
    }

    fn drift(&mut self, elapsed_s: f64) {
        const CORRELATION_S: f64 = 200.0;
        let drift = self.drifts.each_mut().map(|drift| drift.advance(elapsed_s / CORRELATION_S, &mut self.random));
        self.bias = self.fixed_bias + self.drift_sigma * Vec3::from(drift);
    }

    fn read(&mut self, truth: Vec3, activity: f64) -> Vec3 {
        let sigma = (self.noise.powi(2) + (activity * self.vibration).powi(2)).sqrt();
        (truth.component_mul(&self.gain) + self.bias + sigma * self.random.normal3()).map(six_decimals)
    }
}

/// The device's own idea of its heading: off by a constant, as a compass is from the site's axes, and a slow error.
struct Compass {
    random: Stream,
    zero_rad: f64,
    sigma_rad: f64,
    drift: Drift,
}

pub(super) struct ImuSensor {
    pub carrier_from_body: Rotation,
    accelerometer: Triad,
    gyro: Option<Triad>,
    compass: Option<Compass>,
    clock: Stream,
    period_s: f64,
    timing_jitter: f64,
    taken: u64,
    drifted_s: f64,
}

impl ImuSensor {
    pub fn new(device: &ImuDevice, site_seed: Seed, walk_seed: Seed) -> Self {
        let [roll, pitch, yaw] = device.mounting_deg.map(f64::to_radians);
        let triad = |name, sigmas| Triad::new(sigmas, device.gain_sigma, site_seed.of(name), walk_seed.of(name));
        let compass = || {
            let (zero_rad, mut random) = (site_seed.stream().uniform(-PI, PI), walk_seed.of("compass").stream());
            Compass {
                zero_rad,
                sigma_rad: device.heading_sigma_deg.to_radians(),
                drift: Drift::new(&mut random),
                random,
            }
        };
        let gyro_sigmas = [device.gyro_bias_radps, device.gyro_noise_radps, device.gyro_vibration_radps];
        Self {
            carrier_from_body: Rotation::from_euler_angles(roll, pitch, yaw),
            accelerometer: triad("acc", [device.acc_bias_mps2, device.acc_noise_mps2, device.acc_vibration_mps2]),
            gyro: device.gyro.then(|| triad("gyro", gyro_sigmas)),
            compass: device.attitude.then(compass),
            clock: walk_seed.of("clock").stream(),
            period_s: 1.0 / device.rate_hz,
            timing_jitter: device.timing_jitter,
            taken: 0,
            drifted_s: f64::NEG_INFINITY,
        }
    }

    /// When the next sample is due.
    pub fn schedule(&mut self) -> f64 {
        self.taken += 1;
        (self.taken as f64 - 1.0 + self.clock.uniform(0.0, 0.99 * self.timing_jitter)) * self.period_s
    }

    pub fn read(&mut self, time_s: f64, pose: &Pose) -> Imu {
        const DRIFT_STEP_S: f64 = 0.5;
        const HEADING_CORRELATION_S: f64 = 20.0;
        let elapsed_s = time_s - self.drifted_s;
        if elapsed_s >= DRIFT_STEP_S {
            self.drifted_s = time_s;
            self.gyro.iter_mut().chain([&mut self.accelerometer]).for_each(|triad| triad.drift(elapsed_s));
        }
        let site_from_body = pose.site_from_carrier * self.carrier_from_body;
        let force_site_mps2 = pose.imu_acceleration_site_mps2 + GRAVITY_MPS2 * Vec3::z();
        let turn_body_radps = self.carrier_from_body.inverse() * pose.turn_carrier_radps;
        let yaw_error_rad = self.compass.as_mut().map(|compass| {
            let drift = compass.drift.advance(self.period_s / HEADING_CORRELATION_S, &mut compass.random);
            compass.zero_rad + compass.sigma_rad * drift
        });
        Imu {
            acc_body_mps2: self.accelerometer.read(site_from_body.inverse() * force_site_mps2, pose.activity),
            gyro_body_radps: self.gyro.as_mut().map(|gyro| gyro.read(turn_body_radps, pose.activity)),
            mag_body: None,
            level_from_body: yaw_error_rad.map(|yaw| rounded_rotation(Rotation::new(yaw * Vec3::z()) * site_from_body)),
            heading_rad: yaw_error_rad.map(|yaw| six_decimals((pose.yaw_rad + yaw + PI).rem_euclid(TAU) - PI)),
        }
    }
}
