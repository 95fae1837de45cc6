//! The service's counts in Prometheus's text format. No label holds a tag's id.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::status::Status;

pub(super) fn text(status: &Status) -> String {
    let parts = status.parts();
    let alone = |value: &AtomicU64, scale: f64| vec![(String::new(), value.load(Relaxed) as f64 * scale)];
    let of_part = |name: &str, more: &str| {
        format!("{{part=\"{}\"{more}}}", name.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
    };
    let up = parts.iter().map(|part| (of_part(&part.name, ""), f64::from(part.fault().is_none())));
    let passed = parts.iter().map(|part| (of_part(&part.name, ""), part.passed.load(Relaxed) as f64));
    let dropped = parts.iter().flat_map(|part| {
        let series = |(what, count)| (of_part(&part.name, &format!(",what=\"{what}\"")), count as f64);
        part.dropped().into_iter().map(series)
    });
    let families = [
        ("tags", "Tags being tracked.", alone(&status.tags, 1.0)),
        ("queued_samples", "Samples that wait for the tracker.", alone(&status.queued_samples, 1.0)),
        ("estimates_total", "Estimates made.", alone(&status.estimates, 1.0)),
        (
            "tracker_busy_seconds_total",
            "Time spent tracking; a rate of 1 is saturation.",
            alone(&status.busy_nanos, 1e-9),
        ),
        ("part_up", "Whether an input, output or recording works.", up.collect()),
        ("passed_total", "Samples or estimates that went through a part.", passed.collect()),
        ("dropped_total", "What a part dropped.", dropped.collect()),
    ];
    let mut text = String::new();
    for (name, help, series) in families {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        text += &format!("# HELP rangefuse_{name} {help}\n# TYPE rangefuse_{name} {kind}\n");
        text.extend(series.iter().map(|(labels, value)| format!("rangefuse_{name}{labels} {value}\n")));
    }
    text
}
