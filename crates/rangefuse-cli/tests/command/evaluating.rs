//! `eval` and its report.

use crate::scratch::Scratch;

/// The truth moves along x at 1 m/s; the track is 0.1, 0.5 and 0.3 m from it.
fn with_track_and_truth() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("site/truth.csv", "t,x,y\n0,0,0\n2,2,0\n");
    scratch.write("track.csv", "t,x,y\n0,0,0.1\n1,1.3,0.4\n2,2,-0.3\n");
    scratch
}

#[test]
fn prints_the_errors_as_a_table_or_as_json() {
    let scratch = with_track_and_truth();
    let metrics = scratch.metrics("track.csv", "site/truth.csv");
    for (key, expected) in [("mee_m", 0.3), ("max_m", 0.5), ("max_x_m", 0.3), ("max_y_m", 0.4), ("p95_m", 0.48)] {
        assert!((metrics[key].as_f64().unwrap() - expected).abs() < 1e-12, "{key} in {metrics}");
    }
    assert!(metrics["inside95"].is_null());
    let table = scratch.ok("eval track.csv site/truth.csv --truth site");
    let rows: Vec<Vec<_>> = table.lines().map(|row| row.split_whitespace().collect()).collect();
    assert_eq!(rows[..2], [vec!["track", "truth"], vec!["Mean", "(MEE),", "m", "0.300", "0.000"]]);
}

#[test]
fn the_report_draws_the_anchors_beside_the_truth_unless_others_are_given() {
    let scratch = with_track_and_truth();
    let report = |options: &str| {
        scratch.ok(&format!("eval track.csv --truth site/truth.csv --report report.html {options}"));
        scratch.text("report.html")
    };
    assert!(!report("").contains("class=\"anchor\""));
    scratch.write("site/anchors.csv", "anchor,x,y\nporch,0,1\n");
    scratch.write("other.csv", "anchor,x,y\nattic,0,1\n");
    scratch.write("links.csv", "t,anchor,range,nlos_probability,used\n1,porch,1.5,0.9,0\n");
    assert!(report("").contains("porch"));
    assert!(report("--anchors other.csv").contains("attic"));
    assert!(report("--links links.csv").contains("100% blocked"));
}

#[test]
fn what_cannot_be_compared_is_explained() {
    let scratch = with_track_and_truth();
    scratch.write("late.csv", "t,x,y\n100,0,0\n101,1,0\n");
    scratch.write("tagged.csv", "t,tag,x,y\n1,a,0,0\n1,b,1,0\n");
    scratch.write("broken.csv", "t,x,y\n0,0,0\n1,1,0\n2,east,0\n");
    scratch.refuses("eval late.csv --truth site --report r.html", &["late.csv", "100.0 to 101.0", "same clock"]);
    scratch.refuses("eval tagged.csv --truth site", &["`a`, `b`", "unnamed"]);
    scratch.refuses("eval broken.csv --truth site", &["broken.csv:4:", "east"]);
}

#[test]
fn a_track_that_covers_little_of_the_truth_gets_a_notice() {
    let scratch = with_track_and_truth();
    scratch.write("short.csv", "t,x,y\n0,0,0\n");
    let output = scratch.run("eval short.csv --truth site");
    assert!(output.status.success() && String::from_utf8_lossy(&output.stderr).contains("only 50%"));
}
