//! Scratch files and short ways to state what was read.

use std::path::{Path, PathBuf};

use rangefuse_core::{Reading, Sample};
use rangefuse_io::{Input, ReadOptions};
use tempfile::TempDir;

pub fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

pub fn samples(path: &Path, options: &ReadOptions) -> Vec<Sample> {
    Input::open(path, options).unwrap().map(Result::unwrap).collect()
}

/// `t tag anchor range`, or `t tag imu az`, for each sample.
pub fn brief(samples: &[Sample]) -> Vec<String> {
    let brief = |Sample { time, tag, reading }: &Sample| match reading {
        Reading::Range(range) => format!("{time} {tag} {} {}", range.anchor, range.range_m),
        Reading::Imu(imu) => format!("{time} {tag} imu {}", imu.acc_body_mps2.z),
    };
    samples.iter().map(|sample| brief(sample).replace("  ", " ")).collect()
}

/// The message for an input that is refused, without its folder.
pub fn refusal(path: &Path, options: &ReadOptions) -> String {
    let error = Input::open(path, options).err().expect("the input is refused");
    error.to_string().replace(&format!("{}/", error.path().parent().unwrap().display()), "")
}

/// A path among the public recordings and captures, which are kept beside the repository.
pub fn shared(path: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared").join(path);
    if !path.exists() {
        eprintln!("skipped: {} is missing", path.display());
    }
    path.exists().then_some(path)
}
