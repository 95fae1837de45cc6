//! Declares a scene's tables with each key's default and limits in one place, and reports what breaks them.

use std::{fmt, ops::RangeInclusive};

use serde::{Deserialize, Deserializer};
use toml::de::{DeTable, DeValue};

/// The default of a number that has to be given: it lies within no limits.
pub(super) const REQUIRED: f64 = f64::NAN;

/// Why a scene was refused.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}{cause}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct SceneError {
    /// Counted from 1, where the scene came from text and the cause has a place in it.
    pub line: Option<usize>,
    pub cause: String,
}

impl SceneError {
    pub(super) fn at(text: &str, offset: Option<usize>, cause: String) -> Self {
        let line = offset.map(|offset| 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count());
        Self { line, cause }
    }
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Key(&'static str),
    Index(usize),
}

/// A value that is not allowed, and the way to it from the top of the scene.
#[derive(Debug)]
pub(super) struct Fault {
    path: Vec<Step>,
    problem: String,
}

impl Fault {
    pub fn new(problem: impl Into<String>) -> Self {
        Self { path: Vec::new(), problem: problem.into() }
    }

    pub fn under(mut self, key: &'static str) -> Self {
        self.path.insert(0, Step::Key(key));
        self
    }

    pub fn at(mut self, index: usize) -> Self {
        self.path.insert(0, Step::Index(index));
        self
    }

    /// Names the line of the value, or of the nearest table around it if the value was left out.
    pub fn locate_in(self, text: &str) -> SceneError {
        let mut offset = None;
        if let Ok(document) = DeTable::parse(text) {
            let mut value = &DeValue::Table(document.into_inner());
            for step in &self.path {
                let inner = match *step {
                    Step::Key(key) => value.get(key),
                    Step::Index(index) => value.get(index),
                };
                let Some(inner) = inner else { break };
                (value, offset) = (inner.get_ref(), Some(inner.span().start));
            }
        }
        SceneError::at(text, offset, self.to_string())
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut name = String::new();
        for step in &self.path {
            name += &match step {
                Step::Key(key) => format!(".{key}"),
                Step::Index(index) => format!("[{index}]"),
            };
        }
        write!(f, "`{}` {}", name.trim_start_matches('.'), self.problem)
    }
}

impl From<Fault> for SceneError {
    fn from(fault: Fault) -> Self {
        Self { line: None, cause: fault.to_string() }
    }
}

/// A value that holds numbers, each of which must lie within `limits`. A table has limits of its own.
pub(super) trait Limited {
    fn check(&self, limits: &RangeInclusive<f64>) -> Result<(), Fault>;
}

impl Limited for f64 {
    fn check(&self, limits: &RangeInclusive<f64>) -> Result<(), Fault> {
        if limits.contains(self) {
            return Ok(());
        }
        let found = if self.is_nan() { "is missing".to_owned() } else { format!("is {self}") };
        Err(Fault::new(format!("{found}, expected a number from {} to {}", limits.start(), limits.end())))
    }
}

impl Limited for usize {
    fn check(&self, limits: &RangeInclusive<f64>) -> Result<(), Fault> {
        (*self as f64).check(limits)
    }
}

impl<T: Limited> Limited for Option<T> {
    fn check(&self, limits: &RangeInclusive<f64>) -> Result<(), Fault> {
        self.as_ref().map_or(Ok(()), |value| value.check(limits))
    }
}

impl<T: Limited> Limited for [T] {
    fn check(&self, limits: &RangeInclusive<f64>) -> Result<(), Fault> {
        self.iter().enumerate().try_for_each(|(index, value)| value.check(limits).map_err(|fault| fault.at(index)))
    }
}

impl<T: Limited, const N: usize> Limited for [T; N] {
    fn check(&self, limits: &RangeInclusive<f64>) -> Result<(), Fault> {
        self.as_slice().check(limits)
    }
}

/// An array of just `N` values. Read as a plain array, a longer list would lose its end without a word.
#[derive(Deserialize)]
#[serde(try_from = "Vec<T>")]
struct Exactly<T, const N: usize>([T; N]);

impl<T, const N: usize> TryFrom<Vec<T>> for Exactly<T, N> {
    type Error = String;

    fn try_from(values: Vec<T>) -> Result<Self, String> {
        values.try_into().map(Self).map_err(|values: Vec<T>| format!("a list of {}, expected {N}", values.len()))
    }
}

pub(super) fn numbers<'de, D: Deserializer<'de>, T: Deserialize<'de>, const N: usize>(
    from: D,
) -> Result<[T; N], D::Error> {
    Ok(Exactly::deserialize(from)?.0)
}

pub(super) fn points<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<[f64; 2]>, D::Error> {
    Ok(Vec::deserialize(from)?.into_iter().map(|Exactly(point)| point).collect())
}

pub(super) fn corners<'de, D: Deserializer<'de>>(from: D) -> Result<Option<[[f64; 2]; 2]>, D::Error> {
    Ok(Some(numbers(from)?.map(|Exactly(corner)| corner)))
}

/// For a key that holds tables, which bring their own limits.
pub(super) const NESTED: RangeInclusive<f64> = 0.0..=0.0;

/// Declares a table of a scene file. Each key is `name: type = default, limits;`, without limits if it has no number.
macro_rules! table {
    ($(#[$doc:meta])* $name:ident {
        $($(#[$key_doc:meta])* $key:ident: $type:ty = $default:expr $(, $limits:expr)?;)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, serde::Deserialize)]
        #[serde(default, deny_unknown_fields, expecting = "a table of keys and values")]
        pub struct $name {
            $($(#[$key_doc])* pub $key: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($key: $default,)* }
            }
        }

        impl $crate::sim::limits::Limited for $name {
            fn check(&self, _: &std::ops::RangeInclusive<f64>) -> Result<(), $crate::sim::limits::Fault> {
                $($(self.$key.check(&$limits).map_err(|fault| fault.under(stringify!($key)))?;)?)*
                Ok(())
            }
        }
    };
}
pub(super) use table;
