//! Files that users of real devices have published.

use rangefuse_core::{Reading, Sample};
use rangefuse_io::{Input, ReadOptions};

use crate::support::{proposed_map, refusal, samples, shared, with_columns};

fn ranges(samples: &[Sample]) -> Vec<(f64, String, f64)> {
    let first = samples.iter().find(|sample| matches!(sample.reading, Reading::Range(_))).unwrap().time;
    let ranges = samples.iter().filter_map(|sample| match &sample.reading {
        Reading::Range(range) if !range.range_m.is_nan() => {
            Some((sample.time.seconds_since(first), range.anchor.to_string(), range.range_m))
        }
        _ => None,
    });
    let mut ranges: Vec<_> = ranges.collect();
    ranges.sort_by(|a, b| a.partial_cmp(b).unwrap());
    ranges
}

#[test]
fn each_holds_its_ranges_imu_samples_and_anchors() {
    let Some(folder) = shared("samples") else { return };
    for (name, counts) in [
        ("haoru/pc_export.csv", (2561, 643, 0)),
        ("dwm1001/les_with_host_times.log", (1159, 0, 3)),
        // One of these is 0.00 m.
        ("dwm1001/lec_with_dates.txt", (711, 0, 6)),
        ("tables/units_in_header_ranges.txt", (599, 1499, 0)),
        ("tables/wide_with_clock_times.csv", (2932, 733, 0)),
        ("ros/isas_walk1.bag", (4266, 4839, 5)),
        ("ros/tiers_ranges.db3", (419, 0, 0)),
    ] {
        let imu = name.contains("units").then(|| folder.join("tables/units_in_header_imu.txt"));
        let recording = Input::open(&folder.join(name), &ReadOptions { imu, ..ReadOptions::default() })
            .unwrap()
            .into_recording()
            .unwrap();
        let imu = recording.samples.iter().filter_map(|sample| match &sample.reading {
            Reading::Imu(imu) => Some(imu),
            Reading::Range(_) => None,
        });
        assert_eq!(
            (ranges(&recording.samples).len(), imu.clone().count(), recording.site.anchors().len()),
            counts,
            "{name}"
        );
        assert!(!name.contains("haoru") || imu.clone().all(|imu| imu.gyro_body_radps.unwrap().norm() < 1.0));
    }
}

#[test]
fn nooploops_own_test_frames() {
    let Some(folder) = shared("samples/nooploop") else { return };
    for (name, expected) in [
        ("tag_frame0.bin", [3.125, 5.539, 6.861, 4.684]),
        ("node_frame2.bin", [3.179, 5.548, 6.728, 4.651]),
        ("node_frame3.bin", [2.85, 6.051, 7.304, 5.35]),
    ] {
        let read = ranges(&samples(&folder.join(name), &ReadOptions::default()));
        assert_eq!(read.iter().map(|range| range.2).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn a_headerless_table_asks_for_its_map_and_rounded_times_are_refused() {
    let Some(folder) = shared("samples") else { return };
    let path = folder.join("trek1000/hall_walk_body_blocked.txt");
    let options = with_columns(proposed_map(&refusal(&path, &ReadOptions::default())));
    let read = ranges(&samples(&path, &ReadOptions { anchors: Some(folder.join("trek1000/anchors.csv")), ..options }));
    assert_eq!((read.len(), read[2591].0, read[1].2), (2592, 84.497, 20.434));
    let rounded = refusal(&folder.join("tables/time_rounded_by_spreadsheet.csv"), &ReadOptions::default());
    assert!(rounded.contains("a spreadsheet has rounded"), "{rounded}");
}

#[test]
fn sources_agree_with_their_independently_converted_copies() {
    let Some(folder) = shared("") else { return };
    for pair in [
        ["samples/ros/isas_walk1.bag", "data/isas/walk1"],
        ["samples/tables/wide_with_clock_times.csv", "data/carleton/diagonals"],
    ] {
        let [ours, theirs] = pair.map(|name| ranges(&samples(&folder.join(name), &ReadOptions::default())));
        assert_eq!(ours.len(), theirs.len());
        for (ours, theirs) in ours.iter().zip(theirs) {
            assert!(
                (ours.0 - theirs.0).abs() < 2e-4 && (&ours.1, ours.2) == (&theirs.1, theirs.2),
                "{ours:?} {theirs:?}"
            );
        }
    }
}
