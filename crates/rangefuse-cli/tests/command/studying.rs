//! `study`, with a small network and a few steps.

use std::fs;

use serde_json::Value;

use crate::scratch::{SMALL_SETTINGS, Scratch, set_cell, time_of};

fn prepared() -> Scratch {
    let scratch = Scratch::with_walk(24);
    scratch.ok("simulate hall --duration 6 --seed 9 -o other");
    scratch.write("small.toml", SMALL_SETTINGS);
    scratch
}

fn study(scratch: &Scratch, arguments: &str) -> Value {
    scratch.ok(&format!("study {arguments} --settings small.toml -o study"));
    serde_json::from_str(&scratch.text("study/results.json")).unwrap()
}

fn row<'a>(results: &'a Value, table: &str, name: &str) -> &'a Value {
    results["tables"][table].as_array().unwrap().iter().find(|row| row["name"] == name).unwrap()
}

fn runs(scratch: &Scratch) -> Vec<fs::DirEntry> {
    scratch.path("study/runs").read_dir().unwrap().map(Result::unwrap).collect()
}

#[test]
fn makes_every_table_with_the_figures_of_train_track_and_eval() {
    let scratch = prepared();
    let results = study(&scratch, "walk --test other --seeds 2");
    let tables = [("branches", 5), ("modules", 3), ("fusion", 4), ("attention_weights", 3), ("head", 2)];
    let methods = results["tables"]["methods"].as_array().unwrap().len();
    for (table, rows) in tables.into_iter().chain([("methods", methods)]) {
        assert_eq!(results["tables"][table].as_array().unwrap().len(), rows);
        assert_eq!(scratch.text(&format!("study/{table}.csv")).lines().count(), 1 + rows);
        assert!(scratch.text(&format!("study/{table}.tex")).is_ascii());
        assert!(scratch.text("study/report.html").contains(&scratch.text(&format!("study/{table}-mee.svg"))));
    }
    // The paper's network is in all six tables, yet is trained once a seed; the filters take no seed.
    assert_eq!(runs(&scratch).len(), 2 * (13 + 1) + methods - 2);

    let mean_error_m = |arguments: &str| {
        scratch.ok(&format!("track other {arguments} -o track.csv"));
        scratch.mean_error_m("track.csv", "other")
    };
    scratch.ok("train walk --method direct --settings small.toml --variant bilstm --seed 1 -o model");
    let bilstm = row(&results, "branches", "BiLSTM");
    for (found, arguments) in [
        (&bilstm["by_seed"]["mee"][1], "--model model"),
        (&row(&results, "methods", "ekf")["mee"], "--method ekf"),
        (&row(&results, "methods", "ckf, smoothed")["mee"], "--method ckf --smooth-ranges"),
    ] {
        // The study also scores the first instants, at which a method has no position yet.
        assert!((found.as_f64().unwrap() / mean_error_m(arguments) - 1.0).abs() < 0.02, "{arguments}: {found}");
    }
    assert!(bilstm["mee_sd"].as_f64() > Some(0.0) && bilstm["p_value"].as_f64() > Some(0.0));
    assert!(row(&results, "branches", "xLSTM")["p_value"].is_null());
}

#[test]
fn resumes_and_never_takes_a_run_of_other_data_or_settings() {
    let scratch = prepared();
    let first = study(&scratch, "walk --only head --seeds 1");
    assert_eq!(study(&scratch, "walk --only head --seeds 1"), first);

    let [kept, damaged] = &runs(&scratch)[..] else { panic!("there are two runs") };
    let written = || kept.path().metadata().unwrap().modified().unwrap();
    let before = written();
    fs::write(damaged.path(), "{").unwrap();
    let second = study(&scratch, "walk --only head --seeds 2");
    assert_eq!((runs(&scratch).len(), written()), (4, before));
    for name in ["KAN", "fully connected"] {
        assert_eq!(row(&second, "head", name)["by_seed"]["mee"][0], row(&first, "head", name)["mee"]);
    }

    study(&scratch, "walk --only head --seeds 1 --steps 5");
    scratch.edited_walk("walk", |file, lines| lines.truncate(if file == "ranges.csv" { 1500 } else { usize::MAX }));
    study(&scratch, "walk --only head --seeds 1");
    assert_eq!(runs(&scratch).len(), 8);
}

#[test]
fn training_does_not_see_the_held_out_time() {
    let scratch = prepared();
    scratch.edited_walk("moved", |file, lines| {
        let late = lines.iter_mut().filter(|row| file == "truth.csv" && time_of(row).is_some_and(|t| t > 18.0));
        late.for_each(|row| set_cell(row, 1, "1000"));
    });
    let [honest, moved] = ["walk", "moved"].map(|input| study(&scratch, &format!("{input} --only head --seeds 1")));
    let validation = |results: &Value| results["trainings"]["xlstm"][0]["validation_mee_m"].as_f64().unwrap();
    assert_eq!(validation(&honest), validation(&moved));
    assert!(row(&moved, "head", "KAN")["mee"].as_f64() > Some(900.0));
    assert!((75..=85).contains(&honest["test_samples"].as_u64().unwrap()), "a fifth of 400 cycles");
}

#[test]
fn the_random_split_is_labelled_wherever_it_appears() {
    let scratch = prepared();
    let printed = scratch.ok("study walk --split random --only methods --seeds 1 --settings small.toml -o study");
    assert!(printed.contains("leaks"));
    for entry in scratch.path("study").read_dir().unwrap().map(Result::unwrap).filter(|it| it.path().is_file()) {
        assert!(fs::read_to_string(entry.path()).unwrap().contains("leaks into training"), "{entry:?}");
    }
}

#[test]
fn refuses_what_would_mislead_or_fail_before_it_starts() {
    let scratch = prepared();
    scratch.edited_walk("end", |_, lines| lines.retain(|row| time_of(row).is_none_or(|t| t > 15.0)));
    scratch.edited_walk("unlabelled", |_, _| {});
    fs::remove_file(scratch.path("unlabelled/truth.csv")).unwrap();
    scratch.ok("simulate underpass --duration 3 -o elsewhere");
    scratch.write("dense.toml", "network.head = { kind = 'dense', hidden = 8 }");
    for (arguments, words) in [
        ("walk --test end", ["end:", "shares samples with walk"]),
        ("unlabelled", ["unlabelled:", "truth"]),
        ("other", ["other:", "too little data"]),
        ("walk --test elsewhere --settings small.toml", ["elsewhere:", "anchor"]),
        ("walk --test other --split random", ["random", "--test"]),
        ("walk --seeds 0", ["seeds is 0", "1 to"]),
        ("walk --settings dense.toml", ["settings", "KAN"]),
    ] {
        scratch.refuses(&format!("study {arguments} -o study"), &words);
    }
}
