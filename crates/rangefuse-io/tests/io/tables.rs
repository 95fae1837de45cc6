//! Tables as people save them.

use rangefuse_core::Reading;
use rangefuse_io::{ReadOptions, limits, read_anchors, read_truth};

use crate::support::{brief, fixture, folder, proposed_map, read_bytes, refusal, samples, with_columns};

const RANGES: [&str; 3] = ["0.5 A1 3.125", "0.5 A2 4.5", "0.6 A1 3.25"];

fn read(text: &str) -> Vec<String> {
    brief(&read_bytes(text, &ReadOptions::default()).unwrap_or_else(|message| panic!("{text}: {message}")))
}

fn message(text: &str) -> String {
    read_bytes(text, &ReadOptions::default()).unwrap_err()
}

pub const SAVED_FORMS: [&str; 10] = [
    "t,anchor,range\n0.5,A1,3.125\n0.5,A2,4.5\n0.6,A1,3.25",
    "\u{feff}sep=;\r\nRanges, by time and anchor;;\r\n;;\r\nT;Anchor;Range\r\n0,5;A1;3,125\r\n\r\n0,5;A2;4,5\r\n0,6;A1;3,25\r\nEnd;;\r\n",
    "\"Time (s)\", \"Anchor ID\", \"Distance [mm]\",\n0.5, \"A1\", 3125,\n0.5, A2, 4500,\n# pause\n0.6, A1, 3250,\n",
    "t,anchor,range\n\"0,5\",A1,\"3,125\"\n\"0,5\",A2,\"4,5\"\nt,anchor,range\n\"0,6\",A1,\"3,25\"\nTotal,,\"10,875\"\n",
    "# time_ms   beacon  rangeCm\n  500  A1  312.5\n  500  A2  450\n  600  A1  325\n",
    "time\tanchor\tdistance\nus\t\tcm\n500000\tA1\t312,5\n500000\tA2\t450\n600000\tA1\t325\n",
    "time,A1,A2,note\n0.5,3.125,4.5,\"two\nlines\"\n0.5,3.125,4.5,\n0.6,3.25,null,\n0.7,3.3",
    "millis,range_A1_mm,range_A2_mm,rssi_A1\n500,3125,4500,-80\n600,3250,0,-81\n",
    "t,id1,dist1,id2,dist2\n0.5,A1,3.125,A2,4.5\n0.6,,,A1,3.25\n",
    "t,anchor,range,valid\n0.5,A1,3.125,1\n0.5,A2,4.5,true\n0.6,A1,3.25,1\n0.7,,,\n",
];

#[test]
fn every_way_of_saving_gives_the_same_ranges() {
    for text in SAVED_FORMS {
        assert_eq!(read(text), RANGES, "{text}");
    }
}

#[test]
fn a_workbook_reads_like_text() {
    let path = fixture("walk.xlsx");
    let options = ReadOptions { anchors: Some(path.clone()), ..ReadOptions::default() };
    assert_eq!(
        brief(&samples(&path, &options)),
        ["1714607999.95 A1 3.125", "1714607999.95 A2 4.5", "1714608000.05 A1 3.25"]
    );
    assert_eq!(read_anchors(&path).unwrap().anchors()[1].position_site_m.x, 6.5);
}

#[test]
fn times_are_exact_in_every_spelling() {
    for (cells, times) in [
        (["1714607999950", "1714608000050"], ["1714607999.95", "1714608000.05"]),
        (["1714607999950000001", "1714608000050000001"], ["1714607999.950000001", "1714608000.050000001"]),
        (["1.71460799995e9", "1.71460800005E+09"], ["1714607999.95", "1714608000.05"]),
        (["2024-05-01T23:59:59.95Z", "2024-05-02 02:00:00.05+02:00"], ["1714607999.95", "1714608000.05"]),
        (["01.05.2024 23:59:59,95", "2 May 2024 00:00:00.05"], ["1714607999.95", "1714608000.05"]),
        (["5/31/2024 11:59:59 PM", "6/1/2024 12:00:00 AM"], ["1717199999.0", "1717200000.0"]),
        (["23:59:59.95", "0:00:00.05"], ["86399.95", "86400.05"]),
        (["59:59.9", "00:00.1"], ["3599.9", "3600.1"]),
        (["45413.5", "45413.50001"], ["1714564800.0", "1714564800.864"]),
    ] {
        let text = format!("timestamp;anchor;range\n{};A;1.5\n{};A;1.5\n", cells[0], cells[1]);
        assert_eq!(read(&text), times.map(|time| format!("{time} A 1.5")));
    }
    assert_eq!(read("Date,Time,anchor,range\n2024-05-01,23:59:59.95,A,1.5\n"), ["1714607999.95 A 1.5"]);
}

#[test]
fn what_cannot_be_told_is_asked_and_the_proposal_works() {
    for (text, first) in [
        ("time,anchor,distance\n500,A1,3125\n600,A1,3250\n", "0.5 A1 3.125"),
        ("t,anchor,range\n500,A1,312.5\n600,A1,325.0\n", "0.5 A1 3.125"),
        ("when,left,right\n0.5,3.125,4.5\n0.6,3.25,4.5\n", "0.5 0 3.125"),
        ("0.5 7 3125\n0.6 8 3250\n", "0.5 7 3.125"),
        ("101559900\t0\t3125\t4500\n101600000\t0\t3250\t4500\n", "36959.9 0 0 3.125"),
        ("time,anchor,range\n01/02/2024 00:00:00,A1,3.125\n", "1706745600.0 A1 3.125"),
        ("time,d1,acc_x,acc_y,acc_z,gyro_x,gyro_y,gyro_z\n0.5,3.125,0,0,1,0,0,30\n", "0.5 1 3.125"),
    ] {
        let message = message(text);
        assert_eq!(brief(&read_bytes(text, &with_columns(proposed_map(&message))).expect(&message))[0], first);
    }
}

#[test]
fn imu_units_come_from_the_header_or_from_gravity() {
    let text = "time,anchor,range,AccX,AccY,AccZ,Gyro X (°/s),Gyro Y,Gyro Z\n0.5,A,1.5,0,0,1,0,0,180\n0.5,B,2.5,0,0,1,0,0,180\n";
    let samples = read_bytes(text, &ReadOptions::default()).unwrap();
    assert_eq!(brief(&samples), ["0.5 A 1.5", "0.5 imu 9.80665", "0.5 B 2.5"]);
    let Reading::Imu(imu) = &samples[1].reading else { panic!() };
    assert!((imu.gyro_body_radps.unwrap().z - std::f64::consts::PI).abs() < 1e-12);
}

#[test]
fn a_polled_devices_own_clock_is_preferred() {
    let text =
        "timestamp,tagtime,b1d\n10:00:00.0,500,3.5\n10:00:00.05,500,3.5\n10:00:00.2,600,3.5\n10:00:00.21,700,3.75\n";
    for footer in ["", "Total,2300,14.25\n"] {
        assert_eq!(read(&format!("{text}{footer}")), ["0.5 1 3.5", "0.6 1 3.5", "0.7 1 3.75"]);
    }
}

#[test]
fn raw_timestamps_become_ranges() {
    let stamps = "t,anchor,poll_tx,poll_rx,resp_tx,resp_rx,final_tx,final_rx\n0.5,A,0xffffffff,0,64000000,64001279,128001279,128001280";
    for text in [stamps, "t,anchor,Ra,Rb,Da,Db\n0.5,A,64001280,64001280,64000000,64000000"] {
        assert!(read(text)[0].starts_with("0.5 A 3.001"), "{:?}", read(text));
    }
}

#[test]
fn what_could_mislead_is_refused() {
    for (text, start) in [
        (
            "time,anchor,range\n1.68E+18,A,1.5\n1.68E+18,A,1.6\n",
            "2: column `time` holds \"1.68E+18\": a spreadsheet has rounded",
        ),
        (
            "t;anchor;range_mm\n0,5;A;3.125\n",
            "2: column `range_mm` holds \"3.125\", expected a number without a thousands",
        ),
        ("t,anchor,range[yd]\n0.5,A,1.5\n", "1: column `range[yd]` is in the unknown unit"),
        ("t,anchor,range,Range\n0.5,A,1.5,1.6\n", "1: columns 3 and 4 are both `range`"),
        ("t A1 A2\n0.5 1.5 2.5\n0.6 2.5\n0.7 1.5 2.5\n", "3: the row has 2 of 3 cells"),
        ("t,anchor,range\n0.5,,1.5\n", "2: column `anchor` is empty"),
        ("t\tanchor\trange_mm\n1\tA\t3.125\n", "1: in mm the ranges are about 0.003 m"),
        ("t[us]\tanchor\trange_mm\n1.000.000\tA\t605\n1.100.000\tB\t1.605\n", "3: column `range_mm` holds \"1.605\""),
        ("t,ax,ay,az\n0.5,0,0,9.8\n", "1: missing column `range`; the columns are t, ax, ay, az; if it holds only IMU"),
        ("DIST,1.0,AN0,1A2B,0,0,2.5,3.1\n", "0: this looks like a `dwm1001` log"),
        ("time,anchor,distance\n", "0: the file holds no range"),
        ("", "0: the file is empty"),
    ] {
        assert!(message(text).starts_with(start), "{}", message(text));
    }
}

#[test]
fn limits_are_refusals() {
    let rows = |count: usize, row: fn(usize) -> String| {
        (0..=count).map(row).fold("t,tag,anchor,range\n".to_owned(), |text, row| text + &row)
    };
    assert!(message(&rows(limits::MAX_ANCHORS, |n| format!("0.5,a,{n},1.5\n"))).contains("more than 10000 anchors"));
    assert!(message(&rows(limits::MAX_TAGS, |n| format!("0.5,{n},a,1.5\n"))).contains("more than 100000 tags"));
    assert!(
        message(&rows(10_000, |n| format!("0.5,{}a,a,1.5\n", if n == 1 { "\"" } else { "" })))
            .starts_with("3: the row is longer")
    );
}

#[test]
fn anchor_ids_match_in_another_spelling_but_units_must_agree() {
    let ranges = ("ranges.csv", "t,anchor,range\n0.5,0,1.5\n0.5,a1,2.5\n0.5,0x00b2,3.5\n0.5,3.0,4.5\n");
    let anchors = "Name;X [mm];Y;Height\nA0;0;0;2000\nA1;6000;0;2000\nB2;0;5000;2000\nAnchor 3;6000;5000;2000\n";
    let good = folder(&[ranges, ("ANCHORS.CSV", anchors)]);
    assert_eq!(read_anchors(good.path()).unwrap().anchors()[3].position_site_m.as_slice(), [6.0, 5.0, 2.0]);
    let expected = ["0.5 A0 1.5", "0.5 A1 2.5", "0.5 B2 3.5", "0.5 Anchor 3 4.5"];
    assert_eq!(brief(&samples(good.path(), &ReadOptions::default())), expected);
    let unstated = folder(&[ranges, ("anchors.csv", &anchors.replace(" [mm]", ""))]);
    assert!(refusal(unstated.path(), &ReadOptions::default()).contains("as in x[mm],y[mm],z[mm]"));
}

#[test]
fn a_truth_may_be_tum_and_have_dropouts() {
    let files = folder(&[("a", "2.5 1 2 3 0 0 0 1\n1.5 4 5 6 0 0 1 0\n"), ("b", "t,x,y\n1,,\n2,3,4\n")]);
    let tum = read_truth(&files.path().join("a")).unwrap();
    assert_eq!((tum[0].xy_site_m.x, tum[0].site_from_body.unwrap().k, tum[1].z_site_m), (4.0, 1.0, Some(3.0)));
    assert_eq!(read_truth(&files.path().join("b")).unwrap().len(), 1);
}
