//! `train`, and tracking with its model.

use crate::scratch::{SMALL_SETTINGS, Scratch, set_cell, time_of};

#[test]
fn the_seed_decides_the_model() {
    let scratch = Scratch::with_walk(60);
    let model = |seed: u32| {
        scratch.ok(&format!("train walk --method direct --steps 3 --seed {seed} -o model"));
        scratch.bytes("model")
    };
    let first = model(5);
    assert!(model(5) == first && model(6) != first);
}

#[test]
fn a_model_implies_its_method_is_causal_and_knows_its_anchors() {
    let scratch = Scratch::with_walk(60);
    scratch.ok("train walk --method direct --steps 3 -o model");
    for (name, end_s) in [("short", 6.0), ("shorter", 4.0)] {
        scratch.edited_walk(name, |_, lines| lines.retain(|row| time_of(row).is_none_or(|t| t < end_s)));
    }
    let (short, shorter) = (scratch.ok("track short --model model"), scratch.ok("track shorter --model model"));
    assert_eq!(short, scratch.ok("track short --model model --method direct"));
    let earlier: Vec<_> = shorter.lines().filter(|row| time_of(row).is_none_or(|t| t < 3.9)).collect();
    assert!(earlier.len() > 30 && short.starts_with(&earlier.join("\n")));

    let with_first_anchor_moved = |by_m: f64| {
        let mut lines: Vec<_> = scratch.text("walk/anchors.csv").lines().map(str::to_owned).collect();
        let x_m: f64 = lines[1].split(',').nth(1).unwrap().parse().unwrap();
        set_cell(&mut lines[1], 1, &(x_m + by_m).to_string());
        scratch.write("moved.csv", lines.join("\n"));
        "track shorter --model model --anchors moved.csv"
    };
    scratch.ok(with_first_anchor_moved(0.003));
    scratch.refuses(with_first_anchor_moved(2.0), &["model:", "A1"]);
}

#[test]
fn every_variant_trains_and_tracks() {
    let scratch = Scratch::with_walk(20);
    scratch.ok("simulate hall --duration 1 -o short");
    scratch.write("small.toml", SMALL_SETTINGS);
    let variants = "xlstm rnn transformer bilstm cnn-lstm single-scale fixed-attention alpha-zero beta-zero \
                    concatenation mean cross-attention dense-head";
    let track = |variant| {
        scratch.ok(&format!("train walk --method direct --settings small.toml --variant {variant} -o model"));
        scratch.ok("track short --model model")
    };
    let tracks: std::collections::BTreeSet<_> = variants.split(' ').map(track).collect();
    assert_eq!(tracks.len(), 13);
}

#[test]
fn bad_settings_are_refused_with_their_place() {
    let scratch = Scratch::with_walk(20);
    for (text, words) in [
        ("[training]\nstep = 5", ["bad.toml", "line 2", "`step`"]),
        ("[features]\nwindow = 0", ["bad.toml", "`window` is 0", "1 to 64"]),
        ("[training]\nrandom_split = true", ["bad.toml", "leaks", "study"]),
    ] {
        scratch.write("bad.toml", text);
        scratch.refuses("train walk --method direct --settings bad.toml -o model", &words);
    }
}
