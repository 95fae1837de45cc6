//! Puts the IMU on trial: hypotheses that follow it compete with one that does not.

use std::f64::consts::{PI, TAU};

use super::{bank::Bank, hypothesis::Hypothesis, imu_feed::ImuFeed, rivals::RIVAL_PENALTY};
use crate::{Rotation, Timestamp, Vec3};

/// Gravity gives the tilt; these many yaws are tried, and motion picks one.
const YAWS: usize = 6;
const YAW_PENALTY: f64 = 2.0;
/// Below this an IMU is lying still, and there is nothing to learn from a trial.
const MOVING_SHAKE_M2PS4: f64 = 0.02;
const FIRST_PAUSE_S: f64 = 0.5;
const LONGEST_PAUSE_S: f64 = 60.0;
/// A trial that lasted this long was no failure, whatever ended it.
const PROVEN_S: f64 = 15.0;
const FAILURES_TO_TELL: i32 = 3;
const STOPPED_S: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Trouble {
    Stopped,
    NotGravity,
    Unhelpful,
}

#[derive(Clone, Debug, Default)]
pub struct ImuTrials {
    running_since: Option<Timestamp>,
    paused_until: Option<Timestamp>,
    failures: i32,
    told: Vec<Trouble>,
}

impl ImuTrials {
    pub fn review(&mut self, bank: &mut Bank, feed: &ImuFeed, now: Timestamp, notices: &mut Vec<String>) {
        if let Some(silent_s) = feed.silent_for_s(now).filter(|&silent_s| silent_s > STOPPED_S) {
            let at = now.plus_seconds(-silent_s).seconds();
            self.tell(Trouble::Stopped, notices, || format!("the IMU stopped at {at:.1} s; tracking on without it"));
        } else if feed.feels_gravity() == Some(false) {
            self.tell(Trouble::NotGravity, notices, || {
                "the accelerometer does not read about 9.8 (m/s², with gravity); tracking on without it".into()
            });
        }
        let Some(best) = bank.best() else { return };
        if bank.hypotheses.iter().any(Hypothesis::is_inertial) {
            if self.running_since.is_some_and(|since| now.seconds_since(since) > PROVEN_S) {
                self.failures = 0;
            }
            if bank.hypotheses.iter().all(Hypothesis::is_inertial) {
                let mut fallback = Hypothesis { log_weight: -RIVAL_PENALTY, ..best.clone() };
                fallback.become_kinematic();
                bank.add(fallback);
            }
            return;
        }
        let level_from_body = feed.level_from_body(now);
        if self.running_since.take().is_some() && level_from_body.is_some() {
            self.paused_until = Some(now.plus_seconds((FIRST_PAUSE_S * 2f64.powi(self.failures)).min(LONGEST_PAUSE_S)));
            self.failures += 1;
            if self.failures == FAILURES_TO_TELL {
                self.tell(Trouble::Unhelpful, notices, || {
                    "the IMU disagrees with the ranges; tracking on without it while it does \
                     (check that the gyro is in rad/s, and that both share one clock)"
                        .into()
                });
            }
        }
        let is_due = self.paused_until.is_none_or(|until| now >= until);
        let is_moving = feed.shake_m2ps4(now).is_some_and(|shake| shake > MOVING_SHAKE_M2PS4);
        if let Some(level_from_body) = level_from_body.filter(|_| is_due && is_moving) {
            let penalty = if self.failures == 0 { YAW_PENALTY } else { RIVAL_PENALTY };
            let parent = Hypothesis { log_weight: -penalty, ..best.clone() };
            for index in 0..YAWS {
                let yaw = Rotation::from_axis_angle(&Vec3::z_axis(), TAU * index as f64 / YAWS as f64);
                let mut trial = parent.clone();
                trial.become_inertial(yaw * level_from_body, PI / YAWS as f64);
                bank.add(trial);
            }
            self.running_since = Some(now);
        }
    }

    fn tell(&mut self, trouble: Trouble, notices: &mut Vec<String>, notice: impl FnOnce() -> String) {
        if !self.told.contains(&trouble) {
            self.told.push(trouble);
            notices.push(notice());
        }
    }
}
