//! From the site frame to compass directions, and to latitude and longitude on WGS 84.

use std::str::FromStr;

use rangefuse_core::{Mat3, Vec2, Vec3};

const EQUATOR_RADIUS_M: f64 = 6_378_137.0;
const ECCENTRICITY_SQUARED: f64 = 6.694_379_990_141_317e-3;

/// How the site lies towards north.
#[derive(Clone, Copy)]
pub(super) struct Compass {
    /// To north, east and down.
    pub ned_from_site: Mat3,
}

impl Compass {
    /// From the bearing of the x axis, clockwise from north.
    pub fn new(bearing_deg: f64) -> Self {
        let (sin, cos) = bearing_deg.to_radians().sin_cos();
        Self { ned_from_site: Mat3::new(cos, sin, 0.0, sin, -cos, 0.0, 0.0, 0.0, -1.0) }
    }

    /// Clockwise from north, between -π and π.
    pub fn bearing_rad(self, direction_site: Vec2) -> f64 {
        let ned = self.ned_from_site * direction_site.push(0.0);
        ned.y.atan2(ned.x)
    }

    /// Clockwise from north, from 0 to 359.9.
    pub fn course_deg(self, direction_site: Vec2) -> f64 {
        (self.bearing_rad(direction_site).to_degrees() * 10.0).round().rem_euclid(3600.0).abs() / 10.0
    }
}

/// Where on the Earth the site's origin is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Origin {
    pub latitude_deg: f64,
    pub longitude_deg: f64,
    pub altitude_m: f64,
}

impl FromStr for Origin {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers: Vec<f64> = text.split(',').map(|number| number.trim().parse().unwrap_or(f64::NAN)).collect();
        let (latitude_deg, longitude_deg, altitude_m) = match numbers[..] {
            [latitude, longitude] => (latitude, longitude, 0.0),
            [latitude, longitude, altitude] => (latitude, longitude, altitude),
            _ => (f64::NAN, f64::NAN, f64::NAN),
        };
        match latitude_deg.abs() <= 90.0 && longitude_deg.abs() <= 180.0 && altitude_m.abs() <= 1e5 {
            true => Ok(Self { latitude_deg, longitude_deg, altitude_m }),
            false => {
                Err("expected latitude and longitude in degrees, and altitude in metres: 48.1173,11.5167,520".into())
            }
        }
    }
}

impl Origin {
    /// The latitude and longitude, in degrees, of a point this far north, east and down.
    pub(super) fn locate(&self, ned_m: Vec3) -> (f64, f64) {
        let normal_radius_m = |sin: f64| EQUATOR_RADIUS_M / (1.0 - ECCENTRICITY_SQUARED * sin * sin).sqrt();
        let (sin, cos) = self.latitude_deg.to_radians().sin_cos();
        let (radius_m, up_m) = (normal_radius_m(sin), self.altitude_m - ned_m.z);
        // Earth-centred, with the origin's meridian at longitude zero.
        let outward_m = (radius_m + up_m) * cos - ned_m.x * sin;
        let polar_m = (radius_m * (1.0 - ECCENTRICITY_SQUARED) + up_m) * sin + ned_m.x * cos;
        let from_axis_m = outward_m.hypot(ned_m.y);
        // Each round gains a factor of 150.
        let latitude_rad = (0..6).fold(self.latitude_deg.to_radians(), |latitude_rad, _| {
            let sin = latitude_rad.sin();
            (polar_m + ECCENTRICITY_SQUARED * normal_radius_m(sin) * sin).atan2(from_axis_m)
        });
        let longitude_deg = self.longitude_deg + ned_m.y.atan2(outward_m).to_degrees();
        (latitude_rad.to_degrees(), (longitude_deg + 180.0).rem_euclid(360.0) - 180.0)
    }
}
