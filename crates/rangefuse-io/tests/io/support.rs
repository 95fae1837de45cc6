//! Scratch files and short ways to state what was read.

use std::path::{Path, PathBuf};

use proptest::test_runner::{Config, RngSeed};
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

/// The samples of one file, or the message that refuses it.
pub fn read_bytes(bytes: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Vec<Sample>, String> {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("input");
    std::fs::write(&path, bytes).unwrap();
    let input =
        Input::open(&path, options).map_err(|error| format!("{}: {}", error.line().unwrap_or(0), error.cause()));
    input.map(|input| input.map(Result::unwrap).collect())
}

pub fn with_columns(map: &str) -> ReadOptions {
    ReadOptions { columns: map.parse().unwrap(), ..ReadOptions::default() }
}

/// The column map that a message proposes.
pub fn proposed_map(message: &str) -> &str {
    message.split("--columns '").nth(1).and_then(|rest| rest.split('\'').next()).expect(message)
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() }
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}
