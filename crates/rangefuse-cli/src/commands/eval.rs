use std::path::PathBuf;

use rangefuse::{Error, Evaluate, metrics::Figure};

use super::file_not_stdout;
use crate::{table, terminal::Terminal};

/// Measure tracks' horizontal errors against the truth
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rangefuse eval track.csv --truth walk/truth.csv
  rangefuse eval adaptive.csv ckf.csv --truth walk --links links.csv --report report.html")]
pub struct Arguments {
    /// Tracks as CSV (t,x,y at least), JSON lines or TUM
    #[arg(required = true, value_name = "TRACK")]
    tracks: Vec<PathBuf>,
    /// True positions (t,x,y), or a recording or bag that has them
    #[arg(long, value_name = "FILE")]
    truth: PathBuf,
    /// Print a line of JSON for each track
    #[arg(long)]
    json: bool,
    /// Write a self-contained HTML page of charts
    #[arg(long, value_name = "FILE", value_parser = file_not_stdout())]
    report: Option<PathBuf>,
    /// Anchors to draw in the report [default: those beside the truth]
    #[arg(long, value_name = "FILE", requires = "report")]
    anchors: Option<PathBuf>,
    /// A file from `track --links`, to show in the report when each link was blocked
    #[arg(long, value_name = "FILE", requires = "report")]
    links: Option<PathBuf>,
}

pub fn run(arguments: Arguments, terminal: &mut Terminal) -> Result<(), Error> {
    let Arguments { tracks, truth, json, report, anchors, links } = arguments;
    let scores = Evaluate { tracks, truth, report, anchors, links }.run(terminal)?;
    if json {
        let line = |score| serde_json::to_string(score).expect("a score has only text and numbers");
        return scores.iter().try_for_each(|score| terminal.print(&line(score)));
    }
    terminal.print(&table::column_per_score(&scores))?;
    if scores.iter().any(|score| !score.tags.is_empty()) {
        terminal.print(&format!("\n{}", table::row_per_score(&scores, &Figure::HEADLINE)))?;
    }
    Ok(())
}
