//! What every kind of input file is read through.

use std::collections::BTreeMap;

use rangefuse_core::{Anchor, Sample};

use crate::ReadError;

/// One pass over a file's samples, in the file's order.
pub(crate) trait Source: Send {
    /// Adds the samples of the next record, which may be none; false at the end.
    fn read(&mut self, samples: &mut Vec<Sample>) -> Result<bool, ReadError>;

    /// An error in the record just read.
    fn error(&self, cause: String) -> ReadError;

    /// Call once, at the end.
    fn findings(&mut self) -> Findings;
}

/// What an input holds besides its tags' samples.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    /// The positions that the input itself states.
    pub anchors: Vec<Anchor>,
    /// Ranges between anchors: the tag of each sample is the other anchor's id.
    pub anchor_ranges: Vec<Sample>,
    /// Plain sentences for the user.
    pub notices: Vec<String>,
    /// How many of each kind of thing were passed over, such as `damaged lines`.
    pub skipped: BTreeMap<&'static str, u64>,
}

impl Findings {
    pub(crate) fn skip(&mut self, kind: &'static str, count: u64) {
        if count > 0 {
            *self.skipped.entry(kind).or_default() += count;
        }
    }

    /// Says a thing once.
    pub(crate) fn notice(&mut self, text: &str) {
        if !self.notices.iter().any(|notice| notice == text) {
            self.notices.push(text.to_owned());
        }
    }
}
