//! `demo`, with its training cut short.

use rangefuse::Method;

use crate::scratch::Scratch;

#[test]
fn the_demo_scores_every_method_and_its_files_serve_the_other_commands() {
    let scratch = Scratch::new();
    let output = scratch.run("demo --steps 2");
    assert!(output.status.success() && !output.stderr.contains(&b'\r') && !output.stderr.contains(&0x1b));
    let (printed, report) = (String::from_utf8(output.stdout).unwrap(), scratch.text("rangefuse-demo/report.html"));
    assert!(printed.contains("simulated") && report.contains("Simulated") && report.contains("judged blocked"));
    for method in Method::ALL {
        let row = printed.lines().find(|row| row.starts_with(method.name())).unwrap();
        let printed_m: f64 = row.split_whitespace().nth(1).unwrap().parse().unwrap();
        let error_m = scratch.mean_error_m(&format!("rangefuse-demo/{method}.csv"), "rangefuse-demo/test-walk");
        assert!((printed_m - error_m).abs() < 0.001, "{row}: {error_m}");
    }
    assert_eq!(
        scratch.ok("track rangefuse-demo/test-walk --height 1.3"),
        scratch.text(&format!("rangefuse-demo/{}.csv", Method::default()))
    );
}
