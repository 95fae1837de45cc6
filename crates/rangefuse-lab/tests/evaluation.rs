//! The metrics against independent references, and what the report must keep and keep out.

use rangefuse_core::{Anchor, Estimate, LinkReport, Mat2, Site, Status, Timestamp, TruthPoint, Vec2, Vec3};
use rangefuse_lab::{
    metrics::{MatchError, Truth},
    report::{NamedTrack, Report},
};

fn estimate(tag: &str, t: f64, x: f64, y: f64) -> Estimate {
    let time = Timestamp::from_seconds(t);
    Estimate { tag: tag.into(), ..Estimate::horizontal(time, Vec2::new(x, y), Mat2::zeros(), Status::Tracking) }
}

fn truth_point(tag: &str, t: f64, x: f64, y: f64) -> TruthPoint {
    let (time, xy_site_m) = (Timestamp::from_seconds(t), Vec2::new(x, y));
    TruthPoint { time, tag: tag.into(), xy_site_m, z_site_m: None, site_from_body: None }
}

/// Each tag walks along the x axis at 1 m/s for 10 s.
fn straight_truth(tags: &[&str]) -> Truth {
    Truth::new(tags.iter().flat_map(|tag| (0..=10).map(|t| truth_point(tag, t.into(), t.into(), 0.0))))
}

fn html(truth: &Truth, track: &[Estimate], name: &str, links: &[LinkReport]) -> String {
    let site = Site::new(vec![Anchor::new(name.into(), Vec3::zeros())]).unwrap();
    let tracks = [NamedTrack { name, comparison: &truth.compare(track).unwrap() }];
    Report { title: name, subtitle: name, site: &site, truth, tracks: &tracks }.html(links.to_vec())
}

/// The points of the first path of a class in a section, as shares of its chart from the lower left.
fn drawn(html: &str, section: &str, class: &str) -> Vec<[f64; 2]> {
    let (_, rest) = html.split_once(&format!("<section id=\"{section}\">")).unwrap();
    let (_, rest) = rest.split_once(&format!("{class}\" d=\"")).unwrap();
    let steps = rest.split('"').next().unwrap().split(['m', 'l']).filter_map(|step| step.split_once(' '));
    let advance = |pen: &mut [f64; 2], (x, y): (&str, &str)| {
        *pen = [pen[0] + x.parse::<f64>().unwrap(), pen[1] + y.parse::<f64>().unwrap()];
        Some([pen[0] / 4000.0, 1.0 - pen[1] / 4000.0])
    };
    steps.scan([0.0; 2], advance).collect()
}

#[test]
fn metrics_agree_with_numpy_evo_and_dtaidistance() {
    #[derive(serde::Deserialize)]
    struct Case {
        track: Vec<[f64; 6]>,
        truth: Vec<[f64; 3]>,
        expected: std::collections::BTreeMap<String, f64>,
    }
    for case in serde_json::from_str::<Vec<Case>>(include_str!("vectors/metrics.json")).unwrap() {
        let truth = Truth::new(case.truth.iter().map(|&[t, x, y]| truth_point("", t, x, y)));
        let backwards = case.track.iter().rev().map(|&[t, x, y, var_x, var_y, cov_xy]| Estimate {
            xy_covariance_m2: Mat2::new(var_x, cov_xy, cov_xy, var_y),
            ..estimate("", t, x, y)
        });
        let found = serde_json::to_value(truth.compare(backwards).unwrap().metrics).unwrap();
        for (key, expected) in case.expected {
            assert!((found[&key].as_f64().unwrap() - expected).abs() < 1e-9, "{key}: {} for {expected}", found[&key]);
        }
    }
}

#[test]
fn tags_are_paired_by_name_and_pooled() {
    let track = [("a", 1.0, 0.1), ("b", 1.0, 0.4), ("b", 2.0, 0.4), ("b", 11.0, 9.0), ("stray", 1.0, 9.0)];
    let found = straight_truth(&["a", "b"]).compare(track.map(|(tag, t, y)| estimate(tag, t, t, y))).unwrap();
    let means: Vec<_> = found.tags.iter().map(|tag| (tag.tag.as_str(), tag.metrics.mee_m)).collect();
    assert_eq!(means, [("a", 0.1), ("b", 0.4)]);
    assert_eq!(found.unmatched_tags, ["stray".into()]);
    let all = found.metrics;
    assert!((all.mee_m - 0.3).abs() < 1e-12 && (all.dtw_m - 0.9).abs() < 1e-12);
    assert_eq!((all.positions, all.positions_without_truth, all.inside95), (3, 2, None));
    assert_eq!(all.coverage, (3.0 + 4.0) / 22.0);
}

#[test]
fn an_unnamed_tag_pairs_only_with_a_lone_one() {
    let compare = |track: &[&str], truth: &[&str]| {
        straight_truth(truth).compare(track.iter().map(|tag| estimate(tag, 1.0, 1.0, 0.5))).map(|c| c.metrics.mee_m)
    };
    assert_eq!([compare(&["a"], &[""]), compare(&[""], &["a"])], [Ok(0.5), Ok(0.5)]);
    for (track, truth) in [(&["a"][..], &["b"][..]), (&["a", "b"], &[""]), (&[""], &["a", "b"])] {
        assert!(matches!(compare(track, truth), Err(MatchError::NoCommonTag { .. })), "{track:?} and {truth:?}");
    }
    assert_eq!(
        [compare(&[], &["a"]), compare(&["a"], &[])],
        [Err(MatchError::EmptyTrack), Err(MatchError::EmptyTruth)]
    );
}

#[test]
fn different_clocks_are_named() {
    let message = straight_truth(&[""]).compare([estimate("", 1.7e9, 0.0, 0.0)]).unwrap_err().to_string();
    assert!(message.contains("1700000000.0 s and the truth from 0.0 to 10.0 s"), "{message}");
}

#[test]
fn the_report_keeps_users_text_as_text_and_loads_nothing() {
    let name = "\"><script>alert(1)</script></style>";
    let link = LinkReport::unused(Timestamp::from_seconds(1.0), name.into(), 1.0);
    let track = [estimate(name, 1.0, 1.0, 0.1), estimate("b", 2.0, 2.0, 0.1)];
    let page = html(&straight_truth(&[name, "b"]), &track, name, &[LinkReport { nlos_probability: Some(0.9), ..link }]);
    assert!(page.contains("alert(1)") && page.contains("id=\"links\"") && page.contains("by tag"));
    assert_eq!(page.matches("</style>").count(), 1);
    for outside in ["<script", "src=", "href=", "url(", "@import"] {
        assert!(!page.contains(outside), "{outside}");
    }
}

#[test]
fn the_report_of_ten_hours_is_small_and_keeps_a_single_peak() {
    let (count, peak) = (360_000, 270_000);
    let on_circle = |step: u32, radius_m: f64| {
        let t = 0.1 * f64::from(step);
        (t, radius_m * (0.2 * t).cos(), radius_m * (0.2 * t).sin())
    };
    let truth = Truth::new((0..count).map(|step| on_circle(step, 5.0)).map(|(t, x, y)| truth_point("", t, x, y)));
    let radius_m = |step: u32| if step == peak { 0.0 } else { 5.0 + 0.2 * f64::from(step).sin() };
    let track: Vec<_> =
        (0..count).map(|step| on_circle(step, radius_m(step))).map(|(t, x, y)| estimate("", t, x, y)).collect();
    let page = html(&truth, &track, "long", &[]);
    assert!(page.len() < 300_000, "{} bytes", page.len());

    let highest = drawn(&page, "over-time", "t0").into_iter().max_by(|a, b| a[1].total_cmp(&b[1])).unwrap();
    assert!((highest[0] - 0.75).abs() < 0.001 && highest[1] > 0.95, "{highest:?}");
    let from_middle: Vec<_> = drawn(&page, "map", "t0").iter().map(|[x, y]| (x - 0.5).hypot(y - 0.5)).collect();
    assert_eq!(from_middle.iter().filter(|&&share| share < 0.4).count(), 1);
}

#[test]
fn the_timeline_shows_when_a_link_was_blocked() {
    let times = (0..=100).map(|step| 0.1 * f64::from(step));
    let judged = |t: f64| LinkReport {
        nlos_probability: Some(if (3.95..5.95).contains(&t) { 0.9 } else { 0.1 }),
        ..LinkReport::unused(Timestamp::from_seconds(t), "A".into(), 1.0)
    };
    let track: Vec<_> = times.clone().map(|t| estimate("", t, t, 0.1)).collect();
    let page = html(&straight_truth(&[""]), &track, "walk", &times.map(judged).collect::<Vec<_>>());
    assert_eq!(drawn(&page, "links", "shade2"), [[0.4, 0.5], [0.6, 0.5]]);
    assert!(page.contains("20% blocked"));
}

#[test]
fn the_report_survives_one_point_and_absurd_positions() {
    for (truth_x, x) in [(0.0, 0.0), (0.0, 1e300), (1e300, -1e300)] {
        let page = html(&Truth::new([truth_point("", 0.0, truth_x, 0.0)]), &[estimate("", 0.0, x, 0.0)], "odd", &[]);
        assert_eq!(drawn(&page, "over-time", "t0").len(), 2);
    }
}
