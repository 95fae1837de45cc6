//! A function for each of the library's jobs. `words` are the command's options; figures are returned as JSON.

use std::{ffi::OsString, path::PathBuf};

use pyo3::prelude::*;
use rangefuse::{Calibrate, Check, Evaluate, Settings, Simulate, io::Input};
use rangefuse_cli::{InputOptions, TrackerOptions, TrainArguments, train_job};
use serde_json::json;

use crate::{job, options::parse, tables::Table};

fn to_json(value: impl serde::Serialize) -> String {
    serde_json::to_string(&value).expect("a result has only text and numbers")
}

#[pyfunction]
pub fn track(py: Python, input: PathBuf, smooth: bool, words: Vec<OsString>) -> PyResult<Table> {
    #[derive(clap::Args)]
    struct Options {
        #[command(flatten)]
        tracker: TrackerOptions,
        #[command(flatten)]
        read: InputOptions,
    }
    let Options { tracker, read } = parse(words)?;
    job::run(py, move |monitor| {
        let (settings, mut table) = (Settings { smooth, ..tracker.settings()? }, Table::default());
        settings.track_input(&input, &read.read_options(), monitor, |estimate| table.push_estimate(&estimate))?;
        Ok(table)
    })
}

#[pyfunction]
pub fn read(py: Python, input: PathBuf, words: Vec<OsString>) -> PyResult<[Table; 4]> {
    let read = parse::<InputOptions>(words)?.read_options();
    job::run(py, move |monitor| {
        let input = Input::open(&input, &read)?;
        input.notices().iter().for_each(|notice| monitor.notice(notice));
        Ok(Table::of_recording(&input.into_recording()?))
    })
}

#[pyfunction]
pub fn train(py: Python, words: Vec<OsString>) -> PyResult<String> {
    let arguments: TrainArguments = parse(words)?;
    let trained = job::run(py, move |monitor| train_job(arguments)?.run(monitor))?;
    Ok(to_json(json!({
        "parameters": trained.parameters,
        "steps": trained.steps,
        "best_step": trained.best_step,
        "validation_mean_error_m": trained.validation_mean_error_m,
    })))
}

#[pyfunction]
pub fn check(py: Python, input: PathBuf, height_m: Option<f64>, words: Vec<OsString>) -> PyResult<String> {
    let check = Check { input, read: parse::<InputOptions>(words)?.read_options(), height_m, map: None };
    job::run(py, move |monitor| check.run(monitor).map(to_json))
}

#[pyfunction]
pub fn calibrate(
    py: Python,
    input: PathBuf,
    output: PathBuf,
    height_m: Option<f64>,
    survey: bool,
    words: Vec<OsString>,
) -> PyResult<Table> {
    let calibrate = Calibrate { input, read: parse::<InputOptions>(words)?.read_options(), height_m, survey, output };
    job::run(py, move |monitor| {
        let calibration = calibrate.run(monitor)?;
        monitor.notice(&calibration.axes);
        Ok(Table::of_anchors(calibration.site().anchors()))
    })
}

#[pyfunction]
pub fn evaluate(py: Python, track: PathBuf, truth: PathBuf, report: Option<PathBuf>) -> PyResult<String> {
    let evaluate = Evaluate { tracks: vec![track], truth, report, anchors: None, links: None };
    job::run(py, move |monitor| Ok(to_json(&evaluate.run(monitor)?[0])))
}

#[pyfunction]
pub fn simulate(py: Python, scene: PathBuf, seed: u64, duration_s: Option<f64>, output: PathBuf) -> PyResult<()> {
    let simulate = Simulate { scene: scene.as_path().into(), seed, duration_s, output };
    job::run(py, move |monitor| simulate.run(monitor))
}
