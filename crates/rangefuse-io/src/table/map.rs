//! The user's word on which column holds what.

use std::{fmt, str::FromStr};

use super::{names::field_called, units::is_unit};

/// `FIELD=COLUMN[:UNIT]`, separated by commas, as in `t=clock:ms,tag=2,range.A1=d1:mm`.
///
/// A column is a name or a number counted from 1, and `-` sets a field aside. `range.ID` is a column of ranges to
/// one anchor. For a bag, a column is a field of the message, such as `nodes.dis`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ColumnMap {
    pub(crate) entries: Vec<Mapping>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Mapping {
    pub field: &'static str,
    /// The `ID` of `range.ID`.
    pub anchor: Option<String>,
    pub column: String,
    pub unit: Option<String>,
}

impl ColumnMap {
    pub(crate) fn get(&self, field: &str) -> Option<&Mapping> {
        self.entries.iter().find(|entry| entry.field == field && entry.anchor.is_none())
    }

    pub(crate) fn per_anchor(&self) -> impl Iterator<Item = (&str, &Mapping)> {
        self.entries.iter().filter_map(|entry| Some((entry.anchor.as_deref()?, entry)))
    }

    pub(crate) fn names_ranges(&self) -> bool {
        self.entries.iter().any(|entry| entry.field == "range")
    }

    pub(crate) fn override_with(&mut self, other: &Self) {
        self.entries.retain(|old| other.entries.iter().all(|new| (new.field, &new.anchor) != (old.field, &old.anchor)));
        self.entries.extend(other.entries.iter().cloned());
    }
}

impl fmt::Display for Mapping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part =
            |mark: char, text: &Option<String>| text.as_ref().map(|text| format!("{mark}{text}")).unwrap_or_default();
        write!(f, "{}{}={}{}", self.field, part('.', &self.anchor), self.column, part(':', &self.unit))
    }
}

impl FromStr for ColumnMap {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut entries: Vec<Mapping> = Vec::new();
        for entry in text.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
            let (name, source) = entry
                .split_once('=')
                .ok_or_else(|| format!("`{entry}` is not FIELD=COLUMN[:UNIT], as in t=time:ms,range.A1=3:mm"))?;
            let (name, anchor) = name.split_once('.').map_or((name, None), |(name, id)| (name, Some(id.trim())));
            let field = field_called(name).filter(|&field| anchor.is_none() || field == "range").ok_or_else(|| {
                format!("`{entry}` names no field; the fields are t, tag, anchor, range, range.ID, ax, gx and so on")
            })?;
            let (column, unit) = match source.rsplit_once(':') {
                Some((column, unit)) if is_unit(unit) => (column, Some(unit.trim().to_owned())),
                _ => (source, None),
            };
            let mapping = Mapping { field, anchor: anchor.map(str::to_owned), column: column.trim().to_owned(), unit };
            if entries.iter().any(|other| (other.field, &other.anchor) == (field, &mapping.anchor)) {
                return Err(format!("`{entry}` maps a field that is already mapped"));
            }
            entries.push(mapping);
        }
        Ok(Self { entries })
    }
}
