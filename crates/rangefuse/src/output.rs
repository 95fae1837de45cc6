//! Opens a job's outputs.

use std::{
    io,
    path::{Path, PathBuf},
};

use rangefuse_io::OutputFile;

use crate::Monitor;

/// The path that stands for standard output.
pub(crate) const STDOUT: &str = "-";

pub(crate) fn create(path: &Path, inputs: &[PathBuf], monitor: &mut dyn Monitor) -> io::Result<OutputFile> {
    if path != Path::new(STDOUT) {
        monitor.before_writing();
    }
    OutputFile::create(path, inputs)
}

/// Whether two outputs, which need not exist yet, are one file.
pub(crate) fn is_same(a: &Path, b: &Path) -> bool {
    let resolved = |path: &Path| {
        let unborn = || Some(std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?.join(path.file_name()?));
        path.canonicalize().ok().or_else(unborn)
    };
    resolved(a).is_some_and(|a| Some(a) == resolved(b))
}
