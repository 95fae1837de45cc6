//! Units and their sizes.

use std::f64::consts::PI;

use rangefuse_core::GRAVITY_MPS2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Quantity {
    Length,
    Acceleration,
    TurnRate,
    Angle,
    /// Taken as it stands, whatever its unit.
    Plain,
}

impl Quantity {
    /// The size of `unit` in our unit.
    pub fn scale(self, unit: &str) -> Option<f64> {
        let unit = letters(unit).replace("meter", "metre").replace("degree", "deg").replace("radian", "rad");
        Some(match (self, &unit[..]) {
            (Self::Plain, _) => 1.0,
            (Self::Length, "m" | "metre" | "metres") => 1.0,
            (Self::Length, "dm") => 0.1,
            (Self::Length, "cm" | "centimetre" | "centimetres") => 0.01,
            (Self::Length, "mm" | "millimetre" | "millimetres") => 0.001,
            (Self::Length, "ft" | "feet") => 0.3048,
            (Self::Length, "in" | "inch" | "inches") => 0.0254,
            (Self::Acceleration, "ms2" | "mps2" | "mss" | "ms" | "msec2") => 1.0,
            (Self::Acceleration, "g") => GRAVITY_MPS2,
            (Self::Acceleration, "mg") => GRAVITY_MPS2 / 1000.0,
            (Self::TurnRate, "rads" | "rads1" | "radps" | "radsec") | (Self::Angle, "rad" | "rads") => 1.0,
            (Self::TurnRate, "degs" | "degs1" | "degps" | "degsec" | "dps") | (Self::Angle, "deg" | "degs") => {
                PI / 180.0
            }
            (Self::TurnRate, "mdps") => PI / 180_000.0,
            _ => return None,
        })
    }

    /// For messages; ours comes first.
    pub fn units(self) -> &'static [&'static str] {
        match self {
            Self::Length => &["m", "cm", "mm", "ft", "in"],
            Self::Acceleration => &["m/s2", "g", "mg"],
            Self::TurnRate => &["rad/s", "deg/s"],
            Self::Angle => &["rad", "deg"],
            Self::Plain => &[""],
        }
    }
}

/// A value in a unit of `scale`, in ours. Dividing gives 3.125 for 3125 mm, where multiplying may miss by a bit.
#[inline]
pub(crate) fn rescale(value: f64, scale: f64) -> f64 {
    if scale == 1.0 { value } else { value / scale.recip() }
}

/// How a column's times are written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TimeUnit {
    /// A count of 10 to this power nanoseconds.
    Count(i32),
    /// A clock time, with or without a date.
    Calendar { month_first: bool },
    /// `hhmmss`, then this many digits of a second.
    Packed(i32),
    /// Days since 1900, as a spreadsheet counts.
    Days,
}

impl TimeUnit {
    pub const SECONDS: Self = Self::Count(9);
    pub const NAMES: &str = "s, ms, us, ns, clock, dmy, mdy, hhmmss or hhmmssmmm";

    pub fn named(unit: &str) -> Option<Self> {
        Some(match &letters(unit)[..] {
            "s" | "sec" | "secs" | "second" | "seconds" => Self::SECONDS,
            "ms" | "msec" | "millis" | "millisecond" | "milliseconds" => Self::Count(6),
            "us" | "usec" | "micros" | "microsecond" | "microseconds" => Self::Count(3),
            "ns" | "nsec" | "nanos" | "nanosecond" | "nanoseconds" => Self::Count(0),
            "clock" | "iso" | "dmy" => Self::Calendar { month_first: false },
            "mdy" => Self::Calendar { month_first: true },
            "hhmmss" => Self::Packed(0),
            "hhmmssmmm" | "hhmmssfff" => Self::Packed(3),
            _ => return None,
        })
    }
}

pub(crate) fn is_unit(text: &str) -> bool {
    let quantities = [Quantity::Length, Quantity::Acceleration, Quantity::TurnRate, Quantity::Angle];
    TimeUnit::named(text).is_some()
        || quantities.iter().any(|quantity| quantity.scale(text).is_some())
        || ["dbm", "db", "ut", "ticks"].contains(&&letters(text)[..])
}

fn letters(unit: &str) -> String {
    let unit = unit.to_lowercase().replace(['µ', 'μ'], "u").replace('²', "2").replace(['°', 'º'], "deg");
    // A sign that came in another encoding is kept, so that `µs` never passes for `s`.
    unit.chars().filter(|&c| c.is_alphanumeric() || (c == '\u{fffd}' && unit.starts_with(c))).collect()
}
