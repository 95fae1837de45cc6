//! `tune`, with trials of a step or two.

use serde_json::Value;

use crate::scratch::Scratch;

#[test]
fn resumes_and_writes_the_best_settings_for_train() {
    let scratch = Scratch::with_walk(20);
    let trials = |count: usize| {
        scratch.ok(&format!("tune walk --steps 2 --trials {count} -o best.toml"));
        serde_json::from_str::<Vec<Value>>(&scratch.text("best.toml.trials.json")).unwrap()
    };
    let (first, second) = (trials(1), trials(3));
    assert_eq!((second.len(), &second[0]), (3, &first[0]));
    let best_m = second.iter().filter_map(|trial| trial["error_m"].as_f64()).fold(f64::INFINITY, f64::min);
    let printed = scratch.ok("train walk --method direct --settings best.toml --steps 2 -o model");
    assert!(printed.contains(&format!("{best_m:.3} m")), "{best_m} in {printed}");
}

#[test]
fn keeps_to_its_budget_and_spares_other_files() {
    let scratch = Scratch::with_walk(20);
    scratch.refuses("tune walk --steps 1000000 --minutes 0.002 -o best.toml", &["no trial finished"]);
    scratch.refuses("tune walk --minutes=-1 -o best.toml", &["number of minutes"]);
    scratch.write("best.toml.trials.json", "my notes");
    scratch.refuses("tune walk -o best.toml", &["best.toml.trials.json", "afresh"]);
}
