//! Checks on settings, which come from users and from model files.

use std::{fmt::Display, ops::RangeInclusive};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("the setting `{name}` is {value}, expected {expected}")]
pub struct SettingsError {
    pub name: &'static str,
    pub value: String,
    pub expected: String,
}

pub(crate) type Checked = Result<(), SettingsError>;

pub(crate) const WIDTHS: RangeInclusive<usize> = 1..=2048;

pub(crate) fn require(holds: bool, name: &'static str, value: impl Display, expected: impl Display) -> Checked {
    if holds { Ok(()) } else { Err(SettingsError { name, value: value.to_string(), expected: expected.to_string() }) }
}

pub(crate) fn within<T: PartialOrd + Display>(name: &'static str, value: T, range: RangeInclusive<T>) -> Checked {
    require(range.contains(&value), name, &value, format_args!("{} to {}", range.start(), range.end()))
}

pub(crate) fn heads_divide(heads: usize, width: usize) -> Checked {
    require(heads > 0 && width.is_multiple_of(heads), "heads", heads, format_args!("a divisor of the width {width}"))
}
