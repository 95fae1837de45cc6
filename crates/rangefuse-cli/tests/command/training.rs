//! `train`, and tracking with its model.

use crate::scratch::{SMALL_SETTINGS, Scratch, set_cell, time_of};

#[test]
fn hybrid_learns_a_site_with_or_without_truth() {
    let scratch = Scratch::with_walk(75);
    scratch.ok("simulate hall --duration 40 --seed 7 -o other");
    scratch.ok("simulate hall --duration 40 --seed 8 -o second");
    let error_m = |options: &str| {
        scratch.ok(&format!("track other {options} -o track.csv"));
        scratch.mean_error_m("track.csv", "other")
    };
    let said = scratch.ok("train walk second --steps 2 -o model");
    assert!(
        said.contains("115 s of them with truth") && said.contains("Mean error") && said.contains(" m before, "),
        "{said}"
    );
    let (untrained_m, first) = (error_m(""), scratch.bytes("model"));
    assert!(error_m("--model model") < 0.9 * untrained_m);
    scratch.ok("train walk second --steps 2 -o model");
    assert!(scratch.bytes("model") == first);

    std::fs::remove_file(scratch.path("walk/truth.csv")).unwrap();
    assert!(scratch.ok("train walk -o model").contains("distance from the smoothed track"));
    assert!(error_m("--model model") < 1.05 * untrained_m);
}

#[test]
fn a_hybrid_model_says_which_anchors_it_no_longer_knows() {
    let scratch = Scratch::with_walk(40);
    scratch.ok("train walk --steps 0 -o model");
    scratch.ok("simulate hall --duration 3 -o short");
    let with_anchors_moved = |count: usize| {
        let mut lines: Vec<_> = scratch.text("walk/anchors.csv").lines().map(str::to_owned).collect();
        lines[1..=count].iter_mut().for_each(|line| set_cell(line, 3, "2.3"));
        scratch.write("moved.csv", lines.join("\n"));
        let output = scratch.run("track short --model model --anchors moved.csv");
        assert!(output.status.success());
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    };
    assert!(with_anchors_moved(1)[1].contains("anchor `A1` has moved by 0.50 m"));
    let [track, said] = with_anchors_moved(3);
    assert!(said.contains("most anchors") && track == scratch.ok("track short --anchors moved.csv"));
    scratch.refuses("track short --model model --method ekf", &["for `hybrid`"]);
}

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
