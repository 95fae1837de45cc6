//! The map of expected error, as one SVG picture.

use askama::Template;
use rangefuse_core::Site;

use super::axis::{Linear, Tick, round_step};
use crate::check::Coverage;

/// The side of a cell in the picture, which is at least wide enough for its legend.
const CELL: usize = 10;
const LEAST_WIDTH: f64 = 640.0;
/// From the best band to the worst, told apart by lightness alone too.
const COLOURS: [&str; 6] = ["#f4fbe9", "#d3eeb4", "#a6d9b5", "#f5c26b", "#e07b4a", "#9c2f3a"];
const MOST_NAMED_ANCHORS: usize = 64;

#[derive(Template)]
#[template(path = "coverage.svg")]
struct Picture<'a> {
    coverage: &'a Coverage,
    page_width: f64,
    legend: Vec<(String, &'static str)>,
    width: f64,
    height: f64,
    runs: Vec<Run>,
    x_ticks: Vec<Tick>,
    y_ticks: Vec<Tick>,
    anchors: Vec<(String, f64, f64)>,
}

/// Neighbouring cells of one band.
struct Run {
    x: usize,
    y: usize,
    width: usize,
    colour: &'static str,
}

pub fn coverage_svg(site: &Site, coverage: &Coverage) -> String {
    let rows = &coverage.expected_error_m;
    let cells = [rows[0].len(), rows.len()];
    let [width, height] = cells.map(|count| (count * CELL) as f64);
    let [x_axis, y_axis] = [0, 1].map(|axis| {
        let low_m = coverage.origin_site_m[axis];
        Linear::new(low_m, low_m + cells[axis] as f64 * coverage.cell_m)
    });
    let mut runs = Vec::new();
    for (row, errors_m) in rows.iter().rev().enumerate() {
        let mut x = 0;
        for run in errors_m.chunk_by(|&a, &b| Coverage::band(a) == Coverage::band(b)) {
            runs.push(Run { x, y: row * CELL, width: run.len() * CELL, colour: COLOURS[Coverage::band(run[0])] });
            x += run.len() * CELL;
        }
    }
    let is_named = site.anchors().len() <= MOST_NAMED_ANCHORS;
    let anchors = site.anchors().iter().map(|anchor| {
        // XML cannot hold control characters, even escaped.
        let name = anchor.id.as_str().chars().filter(|c| is_named && !c.is_control()).collect();
        let at_m = anchor.position_site_m;
        (name, (x_axis.share(at_m.x) * width).round(), ((1.0 - y_axis.share(at_m.y)) * height).round())
    });
    let step_m = round_step(x_axis.span().max(y_axis.span()) / 11.0);
    let (x_ticks, y_ticks) = (x_axis.ticks(step_m), y_axis.ticks(step_m));
    let legend = (0..).map(Coverage::band_name).zip(COLOURS).collect();
    Picture {
        coverage,
        page_width: width.max(LEAST_WIDTH),
        legend,
        width,
        height,
        runs,
        x_ticks,
        y_ticks,
        anchors: anchors.collect(),
    }
    .to_string()
}
