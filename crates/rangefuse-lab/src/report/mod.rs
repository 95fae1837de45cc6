//! One HTML page that shows tracks against the truth. It has no script and loads nothing.
//!
//! Each chart is an SVG stretched over its box, with its labels in HTML on top, so that text keeps its size on any
//! screen. Every chart is thinned to a fixed budget in a way that keeps its peaks.

mod axis;
mod coverage;
mod errors;
mod links;
mod map;
mod path;
mod sketch;
pub mod study;

use askama::Template;
use rangefuse_core::{LinkReport, Site};

use crate::metrics::{Comparison, Figure, Truth, widened};
use axis::TimeAxis;
pub use coverage::coverage_svg;
use links::LinkChart;
use map::Map;
pub use sketch::Sketch;

/// Colours repeat after this many tracks.
const COLOURS: usize = 8;
/// With more tracks than this, the rest start switched off.
const SHOWN_AT_FIRST: usize = 3;

#[derive(Clone, Copy, Debug)]
pub struct NamedTrack<'a> {
    pub name: &'a str,
    pub comparison: &'a Comparison,
}

/// What a report shows.
#[derive(Clone, Copy, Debug)]
pub struct Report<'a> {
    pub title: &'a str,
    /// A sentence under the title, such as where the data is from.
    pub subtitle: &'a str,
    /// May have no anchors.
    pub site: &'a Site,
    pub truth: &'a Truth,
    /// The first is the page's subject: it gives the headline figures and is drawn on top.
    pub tracks: &'a [NamedTrack<'a>],
}

#[derive(Template)]
#[template(path = "report.html", whitespace = "minimize")]
struct Page<'a> {
    report: &'a Report<'a>,
    map: Map<'a>,
    over_time: errors::Chart,
    distribution: errors::Chart,
    links: Option<LinkChart>,
}

impl Report<'_> {
    /// `links` are the first track's link reports; without any, the page has no timeline of blocked links.
    pub fn html(&self, links: impl IntoIterator<Item = LinkReport>) -> String {
        let times = self.tracks.iter().flat_map(|track| track.comparison.matches()).map(|pair| pair.time);
        let time = TimeAxis::new(times.fold(None, widened).unwrap_or_default());
        let page = Page {
            report: self,
            map: Map::new(self.site, self.truth, self.tracks),
            over_time: errors::over_time(self.tracks, &time),
            distribution: errors::distribution(self.tracks),
            links: LinkChart::new(links, &time),
        };
        page.to_string()
    }
}
