//! Bad input gets a message with file, line and cause, a failing exit status, and no output.

use crate::scratch::{Scratch, set_cell};

#[test]
fn faults_in_a_recording_are_located_and_leave_an_earlier_output_alone() {
    let scratch = Scratch::with_walk(10);
    scratch.write("out", "earlier work");
    let faults = [
        ("ranges.csv", 1, 1, "colour", "anchor"),
        ("ranges.csv", 600, 1, "A99", "A99"),
        ("ranges.csv", 600, 2, "far", "far"),
        ("imu.csv", 900, 3, "up", "up"),
        ("anchors.csv", 3, 1, "left", "left"),
    ];
    for (file, line, column, text, cause) in faults {
        scratch.edited_walk("bad", |name, lines| {
            if name == file {
                set_cell(&mut lines[line - 1], column, text);
            }
        });
        for command in ["track bad", "track bad -o out --links links.csv", "train bad -o out"] {
            scratch.refuses(command, &[&format!("{file}:{line}:"), cause]);
        }
    }
}

#[test]
fn an_output_never_replaces_an_input() {
    let scratch = Scratch::with_walk(5);
    scratch.ok("track walk -o track.csv");
    for command in [
        "track walk -o walk/ranges.csv",
        "track walk -o walk/truth.csv",
        "track walk --links walk/../walk/imu.csv",
        "track walk/ranges.csv --anchors walk/anchors.csv -o ./walk/anchors.csv",
        "train walk -o walk/truth.csv",
        "eval track.csv --truth walk --report track.csv",
        "eval track.csv --truth walk/truth.csv --report walk/anchors.csv",
    ] {
        scratch.refuses(command, &["is an input"]);
    }
    scratch.refuses("track walk -o both.csv --links ./both.csv", &["same place"]);
    scratch.refuses("track walk --links -", &["same place"]);
}

#[test]
fn settings_that_cannot_work_are_explained() {
    let scratch = Scratch::with_walk(5);
    scratch.write("scene.toml", "duration_s = 5\nwals = []\n");
    scratch.refuses("track nowhere -o out", &["nowhere"]);
    scratch.refuses("track walk/ranges.csv -o out", &["--anchors"]);
    scratch.refuses("track walk --method kalman", &["kalman", "ekf"]);
    scratch.refuses("track walk --method direct", &["--model"]);
    scratch.refuses("track walk --method trilateration --smooth", &["no smoother"]);
    scratch.refuses("track walk --height nan", &["height"]);
    scratch.refuses("train walk --method direct --steps 0 -o out", &["steps"]);
    scratch.refuses("train walk -o -", &["file"]);
    scratch.refuses("simulate hal -o out", &["hal:", "underpass"]);
    scratch.refuses("simulate hall --duration 0 -o out", &["duration"]);
    scratch.refuses("simulate scene.toml -o out", &["scene.toml", "line 2", "wals"]);
    if cfg!(not(feature = "gpu")) {
        scratch.refuses("train walk --method direct --device gpu -o out", &["--features gpu"]);
    }
}

#[test]
fn a_damaged_or_newer_model_is_refused() {
    let scratch = Scratch::with_walk(60);
    scratch.ok("train walk --method direct --steps 1 -o model");
    let model = scratch.bytes("model");
    scratch.write("cut", &model[..model.len() / 2]);
    scratch.refuses("track walk --model cut -o out", &["cut:", "cut short"]);
    scratch.refuses("track walk --model walk/ranges.csv -o out", &["ranges.csv:", "model"]);

    let key = br#"format_version\":"#;
    let mut newer = model.clone();
    newer[model.windows(key.len()).position(|window| window == key).unwrap() + key.len()] = b'9';
    scratch.write("newer", newer);
    scratch.refuses("track walk --model newer -o out", &["newer:", "version is 9"]);

    scratch.refuses("track walk --model model --method ekf", &["model:", "`direct`"]);
    scratch.refuses("track walk --model model -o model", &["is an input"]);
}

#[test]
fn training_needs_enough_data_and_truth() {
    let scratch = Scratch::with_walk(1);
    scratch.refuses("train walk --method direct -o model", &["walk", "too little"]);
    std::fs::remove_file(scratch.path("walk/truth.csv")).unwrap();
    scratch.refuses("train walk --method direct -o model", &["walk", "truth"]);
}

#[test]
fn an_unwritable_model_fails_before_the_training() {
    // Had training come first, it would have failed on so short a walk with another message.
    Scratch::with_walk(1).refuses("train walk -o no-such-folder/model", &["no-such-folder/model"]);
}
