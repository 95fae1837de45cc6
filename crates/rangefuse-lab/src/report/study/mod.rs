//! A study's page, and its figures as SVG files of their own.

mod figures;

use askama::Template;
pub use figures::Svg;

use crate::study::{Measure, Split, Table};

/// What a study's page shows.
#[derive(Clone, Copy, Debug, Template)]
#[template(path = "study.html", whitespace = "minimize")]
pub struct StudyReport<'a> {
    /// Sentences on the data and the training.
    pub description: &'a [String],
    pub split: Split,
    /// Each table with its figures.
    pub sections: &'a [(Table, Vec<Svg>)],
}
