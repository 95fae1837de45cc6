//! The files of a recording's folder.

use std::path::{Path, PathBuf};

pub(crate) const ANCHORS: &str = "anchors.csv";
pub(crate) const RANGES: &str = "ranges.csv";
pub(crate) const IMU: &str = "imu.csv";
pub(crate) const TRUTH: &str = "truth.csv";
pub(crate) const ANCHOR_RANGES: &str = "anchor_ranges.csv";
pub(crate) const ALL: [&str; 5] = [ANCHORS, RANGES, IMU, TRUTH, ANCHOR_RANGES];

/// The folder's file of that name, in any letter case, or saved as another kind of table.
pub(crate) fn part(folder: &Path, name: &str) -> Option<PathBuf> {
    let exact = folder.join(name);
    if exact.symlink_metadata().is_ok() {
        return Some(exact);
    }
    let names: Vec<_> = folder.read_dir().ok()?.flatten().map(|entry| entry.file_name()).collect();
    ["csv", "tsv", "xlsx"].iter().find_map(|extension| {
        let wanted = Path::new(name).with_extension(extension);
        names.iter().find(|name| name.eq_ignore_ascii_case(&wanted)).map(|name| folder.join(name))
    })
}

/// `path` itself, or its part `name` if it is a folder.
pub(crate) fn file_or_part(path: &Path, name: &str) -> PathBuf {
    if path.is_dir() { part(path, name).unwrap_or_else(|| path.join(name)) } else { path.to_owned() }
}

/// The anchor file of a recording, from its folder or any file in it.
pub fn anchors_beside(path: &Path) -> Option<PathBuf> {
    if path.is_dir() { part(path, ANCHORS) } else { part(std::path::absolute(path).ok()?.parent()?, ANCHORS) }
}
