//! `track` and `simulate`.

use std::io::{BufRead, BufReader};

use rangefuse::Method;
use serde_json::Value;

use crate::scratch::{Scratch, time_of};

fn untrained_methods() -> impl Iterator<Item = Method> {
    Method::ALL.into_iter().filter(|&method| method != Method::Direct)
}

#[test]
fn every_method_follows_a_walk_and_cutting_it_short_changes_no_earlier_row() {
    let scratch = Scratch::with_walk(30);
    scratch.edited_walk("cut", |_, lines| lines.retain(|row| time_of(row).is_none_or(|t| t < 20.0)));
    for method in untrained_methods() {
        for options in ["", "--smooth-ranges"] {
            let track = |input: &str| scratch.ok(&format!("track {input} --method {method} --height 1.3 {options}"));
            let (whole, cut) = (track("walk"), track("cut"));
            let earlier: Vec<_> = cut.lines().filter(|row| time_of(row).is_none_or(|t| t < 19.9)).collect();
            assert!(earlier.len() > 300 && whole.starts_with(&earlier.join("\n")), "{method} {options}");
            scratch.write("track.csv", whole);
            let error_m = scratch.mean_error_m("track.csv", "walk");
            assert!(error_m < 0.6, "{method} {options}: {error_m}");
        }
    }
}

#[test]
fn smoothing_lowers_the_error() {
    let scratch = Scratch::with_walk(60);
    for method in [Method::default(), Method::Ckf] {
        scratch.ok(&format!("track walk --method {method} --height 1.3 -o live.csv"));
        scratch.ok(&format!("track walk --method {method} --height 1.3 --smooth -o smooth.csv"));
        assert!(scratch.mean_error_m("smooth.csv", "walk") < scratch.mean_error_m("live.csv", "walk"), "{method}");
    }
}

#[test]
fn the_truth_is_never_read() {
    let scratch = Scratch::with_walk(5);
    let with_truth = scratch.ok("track walk");
    scratch.write("walk/truth.csv", "not a table");
    assert_eq!(scratch.ok("track walk"), with_truth);
}

#[test]
fn the_formats_hold_the_same_track() {
    let scratch = Scratch::with_walk(5);
    for name in ["track.csv", "track.jsonl", "track.tum"] {
        scratch.ok(&format!("track walk --height -0.5 -o {name}"));
        assert_eq!(scratch.mean_error_m(name, "walk"), scratch.mean_error_m("track.csv", "walk"));
    }
    assert!(scratch.text("track.csv").starts_with("t,tag,x,y,z,vx,vy,vz,var_x,var_y,cov_xy,var_z,heading,status\n"));
    let last: Value = serde_json::from_str(scratch.text("track.jsonl").lines().last().unwrap()).unwrap();
    assert_eq!(last["z"], -0.5);

    let tum = scratch.ok("track walk --height -0.5 --format tum");
    assert_eq!(tum, scratch.text("track.tum"));
    for row in tum.lines().filter(|row| !row.starts_with('#')) {
        let numbers: Vec<f64> = row.split(' ').map(|cell| cell.parse().unwrap()).collect();
        let [_, _, _, z, qx, qy, qz, qw] = numbers[..] else { panic!("{row}") };
        assert!(z == -0.5 && (qx * qx + qy * qy + qz * qz + qw * qw - 1.0).abs() < 1e-5, "{row}");
    }
}

#[test]
fn each_range_gets_a_link_report() {
    let scratch = Scratch::with_walk(5);
    assert_eq!(scratch.ok("track walk --links links.csv"), scratch.ok("track walk"));
    let links = scratch.text("links.csv");
    assert!(links.starts_with("t,tag,anchor,range,residual,bias,nlos_probability,used\n"));
    assert_eq!(links.lines().count(), scratch.text("walk/ranges.csv").lines().count());
}

#[test]
fn several_tags_are_tracked_and_scored_apart() {
    let scratch = Scratch::new();
    scratch.write("site.toml", "duration_s = 20\nanchor_grid = {}\ntags = [{ id = 'cart' }, { id = 'worker' }]\n");
    scratch.ok("simulate site.toml -o walk");
    scratch.edited_walk("alone", |_, lines| lines.retain(|row| !row.ends_with("worker")));
    let both = scratch.ok("track walk --height 1.2");
    let cart_rows: Vec<_> = both.lines().filter(|row| !row.contains("worker")).collect();
    assert_eq!(cart_rows, scratch.ok("track alone --height 1.2").lines().collect::<Vec<_>>());

    scratch.write("track.csv", both);
    let metrics = scratch.metrics("track.csv", "walk");
    for (index, name) in ["cart", "worker"].into_iter().enumerate() {
        let tag = &metrics["tags"][index];
        assert!(tag["name"] == name && tag["mee_m"].as_f64().unwrap() < 0.5, "{tag}");
    }
    scratch.refuses("track walk -o track.tum", &["one tag"]);
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let scratch = Scratch::with_walk(300);
    let mut child = scratch.command("track walk --method trilateration").spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    let output = child.wait_with_output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && said.lines().all(|line| line.starts_with("note: ")), "{said}");
}

#[test]
fn the_seed_decides_a_simulation() {
    let scratch = Scratch::new();
    for scene in ["hall", "Underpass", "random"] {
        let ranges = |seed: u32| {
            scratch.ok(&format!("simulate {scene} --seed {seed} --duration 5 -o {scene}{seed}"));
            scratch.bytes(&format!("{scene}{seed}/ranges.csv"))
        };
        assert!(ranges(3) == ranges(3) && ranges(3) != ranges(4), "{scene}");
    }
}

#[test]
fn every_command_has_an_example_in_its_help() {
    let scratch = Scratch::new();
    let help = scratch.ok("--help");
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands: Vec<_> = listed.map_while(|line| line.split_whitespace().next()).collect();
    assert!(commands.contains(&"track"));
    for command in commands.into_iter().filter(|&command| command != "help") {
        assert!(scratch.ok(&format!("{command} --help")).contains(&format!("\n  rangefuse {command}")), "{command}");
    }
}
