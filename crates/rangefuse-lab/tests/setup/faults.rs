//! Faults to plant in a recording.

use std::collections::HashMap;

use rangefuse_core::{GRAVITY_MPS2, Reading, Recording, Sample, Vec3};
use rangefuse_lab::check::Code;

use crate::{edited, noise};

/// A fault of one anchor is the first one's, and a swap is with the second.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Swapped,
    Moved,
    Centimetres,
    AllZero,
    FallsSilent,
    Freezes,
    AllLong(f64),
    OneLong,
    Huddled,
    Slows,
    Smoothed,
    InG,
    InDegrees,
    ImuNoise,
    ImuMirrored,
    ImuLate(f64),
}

impl Fault {
    pub const ALL: [(Self, Code); 18] = [
        (Self::Swapped, Code::AnchorsSwapped),
        (Self::Moved, Code::AnchorMisplaced),
        (Self::Centimetres, Code::AnchorMisplaced),
        (Self::AllZero, Code::AnchorSilent),
        (Self::FallsSilent, Code::AnchorSilent),
        (Self::Freezes, Code::AnchorFrozen),
        (Self::AllLong(0.5), Code::RangeOffset),
        (Self::AllLong(154.0), Code::RangeOffset),
        (Self::OneLong, Code::RangeOffset),
        (Self::Huddled, Code::WeakGeometry),
        (Self::Slows, Code::RateDrop),
        (Self::Smoothed, Code::DeviceSmoothing),
        (Self::InG, Code::ImuUnits),
        (Self::InDegrees, Code::ImuUnits),
        (Self::ImuNoise, Code::ImuUnhelpful),
        (Self::ImuMirrored, Code::ImuUnhelpful),
        (Self::ImuLate(-0.5), Code::ClockOffset),
        (Self::ImuLate(1e6), Code::ClockOffset),
    ];

    pub fn is_of_first_anchor(self) -> bool {
        matches!(self, Self::Swapped | Self::Moved | Self::AllZero | Self::FallsSilent | Self::Freezes | Self::OneLong)
    }

    pub fn planted(self, clean: &Recording) -> Recording {
        let first = &clean.site.anchors()[0];
        let site = edited(&clean.site, |anchors| match self {
            Self::Swapped => {
                (anchors[0].position_site_m, anchors[1].position_site_m) =
                    (anchors[1].position_site_m, first.position_site_m)
            }
            Self::Moved => anchors[0].position_site_m += Vec3::new(-1.2, 1.6, 0.0),
            Self::Centimetres => anchors.iter_mut().for_each(|anchor| anchor.position_site_m *= 100.0),
            Self::Huddled => {
                let last_m = anchors[anchors.len() - 1].position_site_m;
                anchors.sort_by_key(|anchor| (1e3 * (anchor.position_site_m - last_m).xy().norm()) as u64);
                anchors.truncate(3);
            }
            _ => {}
        });
        let (halfway, mut noise) = (clean.samples[clean.samples.len() / 2].time, noise(1));
        let (mut samples, mut memories) = (clean.samples.clone(), HashMap::new());
        samples.retain_mut(|Sample { time, reading, .. }| {
            let is_late = *time > halfway;
            match reading {
                Reading::Range(range) => {
                    let (is_first, memory) = (range.anchor == first.id, memories.entry(range.anchor.clone()));
                    match self {
                        Self::AllZero if is_first => range.range_m = 0.0,
                        Self::FallsSilent => return !(is_first && is_late),
                        Self::Freezes if is_first && is_late => range.range_m = *memory.or_insert(range.range_m),
                        Self::AllLong(offset_m) => range.range_m += offset_m,
                        Self::OneLong if is_first => range.range_m += 1.0,
                        Self::Huddled => return site.anchor(range.anchor.as_str()).is_some(),
                        Self::Slows if is_late => {
                            return *memory.and_modify(|count| *count += 1.0).or_default() % 4.0 == 0.0;
                        }
                        Self::Smoothed => {
                            let smoothed_m = memory.or_insert(range.range_m);
                            *smoothed_m += 0.166 * (range.range_m - *smoothed_m);
                            range.range_m = (*smoothed_m * 1e3).round() / 1e3;
                        }
                        _ => {}
                    }
                }
                Reading::Imu(imu) => match self {
                    Self::InG => imu.acc_body_mps2 /= GRAVITY_MPS2,
                    Self::InDegrees => imu.gyro_body_radps = imu.gyro_body_radps.map(|gyro| gyro.map(f64::to_degrees)),
                    Self::ImuNoise => {
                        (imu.acc_body_mps2, imu.gyro_body_radps) =
                            (noise() + Vec3::z() * GRAVITY_MPS2, Some(0.3 * noise()))
                    }
                    Self::ImuMirrored => {
                        imu.acc_body_mps2.y *= -1.0;
                        imu.gyro_body_radps = imu.gyro_body_radps.map(|gyro| Vec3::new(-gyro.x, gyro.y, -gyro.z));
                    }
                    Self::ImuLate(late_s) => *time = time.plus_seconds(late_s),
                    _ => {}
                },
            }
            true
        });
        samples.sort_by_key(|sample| sample.time);
        Recording { site, samples, truth: Vec::new() }
    }
}
