//! Public recordings, which are not part of the repository: these tests need them in `../shared/data`.

use std::{fs, path::Path};

use crate::scratch::Scratch;

#[test]
fn real_recordings_are_tracked_better_than_by_a_tuned_plain_ekf() {
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data");
    if !data.is_dir() {
        return eprintln!("skipped: {} is missing", data.display());
    }
    // Each bound is the mean error of a plain EKF that was tuned on that recording and told the true start.
    for (recording, options, plain_ekf_m) in [
        ("inrol/env1_filter", "", 0.0913),
        ("starloc/loop-2d-fast_s2_tag1", "", 0.352),
        ("carleton/diagonals", "--height 0", 1.9575),
    ] {
        let scratch = Scratch::new();
        for file in data.join(recording).read_dir().unwrap().map(Result::unwrap) {
            scratch.write(&format!("walk/{}", file.file_name().display()), fs::read(file.path()).unwrap());
        }
        scratch.ok(&format!("track walk {options} -o track.csv"));
        let error_m = scratch.mean_error_m("track.csv", "walk");
        assert!(error_m < plain_ekf_m, "{recording}: {error_m} m");
    }
}
