//! How each tag is carried, as far as the user knows.

use std::collections::BTreeMap;

use rangefuse_core::{TagId, Vec3};

use crate::Error;

/// No site reaches this far from its origin; the bound keeps squares finite.
const MAX_HEIGHT_M: f64 = 1e7;
/// Beyond this it was given in centimetres or millimetres.
const MAX_ANTENNA_OFFSET_M: f64 = 5.0;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Mounting {
    /// The antenna's z, where it is known and constant.
    pub height_m: Option<f64>,
    /// From the IMU to the antenna, along the IMU's axes. Without it, `hybrid` and `adaptive` look for it within a
    /// hand's breadth; the other methods ignore it.
    pub antenna_body_m: Option<Vec3>,
}

#[derive(Clone)]
pub(crate) struct Mountings {
    usual: Mounting,
    by_tag: BTreeMap<TagId, Mounting>,
}

impl Mountings {
    pub fn new(usual: Mounting, by_tag: BTreeMap<TagId, Mounting>) -> Result<Self, Error> {
        by_tag.values().chain([&usual]).try_for_each(Mounting::check)?;
        Ok(Self { usual, by_tag })
    }

    pub fn of(&self, tag: &TagId) -> Mounting {
        let own = self.by_tag.get(tag).unwrap_or(&self.usual);
        Mounting {
            height_m: own.height_m.or(self.usual.height_m),
            antenna_body_m: own.antenna_body_m.or(self.usual.antenna_body_m),
        }
    }
}

impl Mounting {
    fn check(&self) -> Result<(), Error> {
        check_height(self.height_m)?;
        match self.antenna_body_m.map(|offset_m| offset_m.norm()) {
            Some(length_m) if !(0.0..=MAX_ANTENNA_OFFSET_M).contains(&length_m) => Err(Error::Settings(format!(
                "the antenna's offset is {length_m:.1} m long, expected at most {MAX_ANTENNA_OFFSET_M} m"
            ))),
            _ => Ok(()),
        }
    }
}

pub(crate) fn check_height(height_m: Option<f64>) -> Result<(), Error> {
    match height_m {
        Some(height_m) if !(-MAX_HEIGHT_M..=MAX_HEIGHT_M).contains(&height_m) => {
            Err(Error::Settings(format!("the height is {height_m:?}, expected the tag's z in metres")))
        }
        _ => Ok(()),
    }
}
