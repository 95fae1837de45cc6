//! The recording layout.

use std::fs;

use rangefuse_core::{Anchor, Imu, Range, Reading, Recording, Sample, Site, Timestamp, TruthPoint, Vec2, Vec3};
use rangefuse_io::{ReadOptions, read_recording, write_recording};

use crate::support::{brief, folder, refusal, samples, shared};

const ANCHORS: (&str, &str) = ("anchors.csv", "anchor,x,y\nA,0,0\nB,5,0\n");

fn read(files: &[(&str, &str)]) -> Vec<String> {
    brief(&samples(folder(files).path(), &ReadOptions::default()))
}

#[test]
fn merges_ranges_and_imu_and_never_opens_the_truth() {
    let ranges = "t,anchor,range\n1700000000.000000001,A,1.5\n1700000001,B,\n1700000002,A,NaN\n1700000003,B,-1\n";
    let imu = "t,ax,ay,az,gx,gy,gz\n1700000000.5,0,0,9.8,,,\n";
    assert_eq!(
        read(&[ANCHORS, ("ranges.csv", ranges), ("imu.csv", imu), ("truth.csv", "\0")]),
        [
            "1700000000.000000001 A 1.5",
            "1700000000.5 imu 9.8",
            "1700000001.0 B NaN",
            "1700000002.0 A NaN",
            "1700000003.0 B NaN"
        ]
    );
}

#[test]
fn errors_name_file_line_and_cause() {
    for (ranges, start) in [
        ("t,anchor,range\r\n\r\n0,A,1\r\n1,C,2\r\n", "ranges.csv:4: unknown anchor `C`"),
        ("t,anchor,range\r0,A,1\r\r1,B,far\r", "ranges.csv:4: column `range` holds \"far\""),
        ("t,anchor,rx_power\n0,A,1\n", "ranges.csv:1: missing column `range`"),
        ("t,anchor,range\n0,A,1,5\n", "ranges.csv:2: the row has 4 cells"),
        ("t,anchor,range\n0,A,1\noops\n1,A,1\n", "ranges.csv:3: \"oops\" is not a row"),
    ] {
        let message = refusal(folder(&[ANCHORS, ("ranges.csv", ranges)]).path(), &ReadOptions::default());
        assert!(message.starts_with(start), "{message}");
    }
}

#[test]
fn any_order_of_rows_gives_the_same_stream() {
    // More rows than are sorted in memory at once.
    let row = |step: usize| format!("{}.{:02},{},{}.5\n", step / 100, step % 100, ["A", "B"][step % 2], step % 7);
    let read = |steps: &mut dyn Iterator<Item = usize>| {
        read(&[ANCHORS, ("ranges.csv", &steps.map(row).fold("t,anchor,range\n".to_owned(), |text, row| text + &row))])
    };
    let count = 70_001;
    let expected = read(&mut (0..count));
    assert_eq!(expected.len(), count);
    assert!(read(&mut (0..count).step_by(2).chain((1..count).step_by(2))) == expected, "by anchor");
    assert!(read(&mut (0..count).rev()) == expected, "backwards");
    assert!(read(&mut (0..count).map(|step| step * 7919 % count)) == expected, "shuffled");
}

#[test]
fn stretches_of_a_restarted_clock_stay_apart() {
    let (mut ranges, mut imu, mut expected) = ("t,anchor,range\n".to_owned(), "t,ax,ay,az\n".to_owned(), Vec::new());
    for (run, step) in (1..=3).flat_map(|run| (0..40).map(move |step| (run, step))) {
        let anchor = ["A", "B"][step % 2];
        ranges += &format!("{step}.25,{anchor},{run}\n");
        imu += &format!("{step}.5,0,0,{run}\n");
        expected.extend([format!("{step}.25 {anchor} {run}"), format!("{step}.5 imu {run}")]);
    }
    let files = [ANCHORS, ("ranges.csv", &ranges), ("imu.csv", &imu)];
    assert_eq!(read(&files), expected);
    let recording = read_recording(folder(&files).path(), &ReadOptions::default()).unwrap();
    assert!(recording.samples.is_sorted_by_key(|sample| sample.time) && recording.samples.len() == expected.len());
}

#[test]
fn a_recording_reads_back_as_written_and_its_ids_stay_text() {
    let ids = ["=1+2", "a,\"b\"\nc", "'x", "-7", "# 1"];
    let sample = |step: i64, tag: &str, reading| Sample { time: Timestamp::from_nanos(step), tag: tag.into(), reading };
    let anchors = ids.map(|id| Anchor { offset_m: 0.1, ..Anchor::new(id.into(), Vec3::new(1.0 / 3.0, -2.0, 1e-9)) });
    let mut samples: Vec<_> = ids.map(|id| sample(1, "", Reading::Range(Range::new(id.into(), 0.1 + 0.2)))).into();
    // Columns that only later rows fill.
    let strong = Range { fp_power_dbm: Some(-80.25), ..Range::new("-7".into(), 3.0) };
    let imu = Imu { acc_body_mps2: Vec3::new(0.0, -0.5, 9.8), ..Imu::default() };
    samples.extend([
        sample(2, "@t", Reading::Range(strong.clone())),
        sample(3, "u", Reading::Range(Range { rx_power_dbm: Some(-70.0), ..strong })),
        sample(4, "u", Reading::Imu(imu.clone())),
        sample(5, "u", Reading::Imu(Imu { heading_rad: Some(1.0), gyro_body_radps: Some(Vec3::z()), ..imu })),
    ]);
    let (time, tag) = (Timestamp::from_seconds(-0.5), "u".into());
    let truth = vec![TruthPoint { time, tag, xy_site_m: Vec2::x(), z_site_m: None, site_from_body: None }];
    let recording = Recording { site: Site::new(anchors.into()).unwrap(), samples, truth };
    let scratch = folder(&[]);
    let path = scratch.path().join("new/walk");
    write_recording(&path, &recording).unwrap();
    assert_eq!(read_recording(&path, &ReadOptions::default()).unwrap(), recording);
    assert!(fs::read_to_string(path.join("anchors.csv")).unwrap().contains("\n'=1+2,"));
}

#[test]
fn reads_every_row_of_the_public_recordings() {
    let Some(data) = shared("data") else { return };
    let folders = |path: &std::path::Path| fs::read_dir(path).into_iter().flatten().map(|entry| entry.unwrap().path());
    for path in folders(&data).flat_map(|site| folders(&site)).filter(|path| path.join("ranges.csv").exists()) {
        let rows = |name| fs::read_to_string(path.join(name)).map_or(0, |text| text.lines().count() - 1);
        let recording = read_recording(&path, &ReadOptions::default()).unwrap();
        assert_eq!(recording.samples.len(), rows("ranges.csv") + rows("imu.csv"), "{}", path.display());
        assert_eq!(recording.truth.len(), rows("truth.csv"), "{}", path.display());
    }
}
