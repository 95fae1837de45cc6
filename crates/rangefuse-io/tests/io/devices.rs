//! The device decoders.

use proptest::prelude::*;
use rangefuse_core::{Reading, Sample, Timestamp};
use rangefuse_io::{Decoder, DecoderSettings, DeviceFormat, Input, ReadOptions, limits::MAX_LINE_BYTES};

use crate::{
    logs::{FORMS, centimetres_of, records, with_sum},
    support::{brief, folder, read_bytes, seeded},
};

const CYCLES: u32 = 12;

fn decode<'a>(format: DeviceFormat, pieces: impl IntoIterator<Item = &'a [u8]>) -> Vec<Sample> {
    let (mut decoder, mut samples) = (Decoder::new(format, DecoderSettings::default()), Vec::new());
    pieces.into_iter().for_each(|piece| decoder.push(piece, None, &mut samples));
    decoder.finish(&mut samples);
    samples
}

fn centimetres(samples: &[Sample]) -> Vec<u32> {
    let ranges = samples.iter().filter_map(|sample| match &sample.reading {
        Reading::Range(range) => Some((range.range_m * 100.0).round() as u32),
        Reading::Imu(_) => None,
    });
    ranges.collect()
}

fn all_centimetres() -> Vec<u32> {
    (0..CYCLES).flat_map(centimetres_of).collect()
}

fn read(text: impl AsRef<[u8]>) -> Vec<String> {
    brief(&read_bytes(text, &ReadOptions::default()).unwrap())
}

fn open(text: &str) -> Input {
    Input::open(&folder(&[("log", text)]).path().join("log"), &ReadOptions::default()).unwrap()
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn any_split_of_the_bytes_gives_the_same_samples(sizes in prop::collection::vec(1..200usize, 1..20), noise: [(u16, u8); 4]) {
        for form in FORMS {
            let mut log = records(form, CYCLES).concat();
            let length = log.len();
            noise.iter().for_each(|&(at, byte)| log[usize::from(at) % length] = byte);
            let mut rest = &log[..];
            let pieces = sizes.iter().cycle().map_while(|&size| rest.split_off(..size.min(rest.len())).filter(|piece| !piece.is_empty()));
            prop_assert_eq!(brief(&decode(form.0, pieces)), brief(&decode(form.0, [&log[..]])));
        }
    }

    #[test]
    fn damage_loses_only_the_damaged_record(cycle in 1..CYCLES, kind in 0..4, at: u16, length in 1..40usize) {
        for (index, form) in FORMS.into_iter().enumerate() {
            let mut log = records(form, CYCLES);
            let record = &mut log[cycle as usize];
            let start = usize::from(at) % record.len();
            let end = (start + length).min(record.len());
            match kind {
                0 => record.truncate(start),
                1 => drop(record.drain(..start)),
                2 => record[start..end].fill(0xfe),
                _ => drop(record.splice(start..start, vec![0; length])),
            }
            let decoded = centimetres(&decode(form.0, [&log.concat()[..]]));
            let spared = |cm: &u32| !centimetres_of(cycle).contains(cm);
            // Nothing is made up and nothing comes twice, either.
            prop_assert!(decoded.is_sorted_by(|a, b| a < b), "form {}: {:?}", index, decoded);
            let expected: Vec<_> = all_centimetres().into_iter().filter(spared).collect();
            let log = String::from_utf8_lossy(&log[cycle as usize..].concat()).into_owned();
            prop_assert_eq!(decoded.into_iter().filter(spared).collect::<Vec<_>>(), expected, "form {}: {:.300?}", index, log);
        }
    }
}

#[test]
fn each_form_is_recognised_and_gives_each_range_once() {
    for form in FORMS {
        let twice = |record: Vec<u8>| {
            if matches!(form.0, DeviceFormat::Trek1000 | DeviceFormat::MaUwb | DeviceFormat::Dwm3001) {
                record.repeat(2)
            } else {
                record
            }
        };
        let log: Vec<_> = b"boot\r\n* model = x\r\n"
            .iter()
            .copied()
            .chain(records(form, CYCLES).into_iter().flat_map(twice))
            .collect();
        assert_eq!(DeviceFormat::recognise(&log), Some(form.0));
        let samples = read_bytes(&log, &ReadOptions::default()).unwrap();
        assert_eq!(centimetres(&samples), all_centimetres(), "{:?}", form.0);
        assert!(samples[0].time < samples[samples.len() - 1].time);
    }
    assert_eq!(DeviceFormat::recognise(b"t,anchor,range\n0.1,mc,3\n"), None);
}

#[test]
fn text_logs_read_alike_however_they_were_saved() {
    for form in FORMS.into_iter().filter(|form| form.0 != DeviceFormat::Nooploop) {
        let log = String::from_utf8(records(form, CYCLES).concat()).unwrap();
        let utf16: Vec<_> = format!("\u{feff}{log}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let mut copies = vec![utf16, log.replace("\r\n", "\n\n").into(), log.replace("\r\n", "\r").into()];
        copies.push(format!("\x1b[2J\x1b[0;32m{}", log.replace("\r\n", "\x1b[0m\r\n\x1b[0;32m")).into());
        if form.0 != DeviceFormat::JsonLines {
            copies.extend([log.to_uppercase().into(), log.to_lowercase().into()]);
        }
        if log.starts_with("mi") || log.starts_with("DIST") {
            copies.push(log.replace(',', ";").replace('.', ",").replace(",00;", ";").into());
            copies.push(
                log.lines()
                    .map(|line| format!("\"{}\"\n", line.replace(',', "\",\"").replace('.', ",")))
                    .collect::<String>()
                    .into(),
            );
        }
        for (index, copy) in copies.iter().enumerate() {
            assert_eq!(read(copy), read(&log), "copy {index} of {log:.30}");
        }
    }
}

#[test]
fn a_host_time_before_each_line_times_a_device_without_a_clock() {
    let line = |cm| format!("1A2B[0.00,0.00,2.50]=3.{cm}\n");
    for (prefixes, times) in [
        (["[2024-05-01 23:59:59.950] ", "[2024-05-02 00:00:00.050] "], ["1714607999.95", "1714608000.05"]),
        (["23:59:59.950 -> ", "00:00:00.050 -> "], ["86399.95", "86400.05"]),
        (["[01/02/2024 11:59:59.950 PM] ", "[01/03/2024 12:00:00.050 AM] "], ["86399.95", "86400.05"]),
        (["2024-05-01T23:59:59.95+02:00 ", "2024-05-02T00:00:00.05+02:00 "], ["1714600799.95", "1714600800.05"]),
        (["1714607999950,dwm> ", "1714608000050,"], ["1714607999.95", "1714608000.05"]),
        (["12.5\t", "12.75\t"], ["12.5", "12.75"]),
        (["12:00:01 ", "12:00:01 "], ["43201.0", "43201.1"]),
        (["17 ", "18 "], ["0.0", "0.1"]),
    ] {
        let log = format!("{}{}{}{}", prefixes[0], line(11), prefixes[1], line(12));
        assert_eq!(read(log), [format!("{} 1A2B 3.11", times[0]), format!("{} 1A2B 3.12", times[1])]);
    }
}

#[test]
fn a_live_stream_is_timed_by_arrival() {
    let (mut decoder, mut samples) = (Decoder::new(DeviceFormat::Dwm1001, DecoderSettings::default()), Vec::new());
    for arrival_s in [7.25, 7.5] {
        decoder.push(b"1A2B[0.00,0.00,2.50]=3.11\n", Some(Timestamp::from_seconds(arrival_s)), &mut samples);
    }
    assert_eq!(brief(&samples), ["7.25 1A2B 3.11", "7.5 1A2B 3.11"]);
}

#[test]
fn haorus_clock_is_unwrapped_and_its_ranges_are_one_cycle_old() {
    let line =
        |millis: u32| format!("[10:00:00.500] mc 01 00000bb8 ffffffff 00000000 00000fa0 012c 2a {millis:08x} t3:0\n");
    let log = [u32::MAX - 111, 0, 112, 336].map(line).concat();
    let times = ["4294967.072", "4294967.184", "4294967.296", "4294967.52"];
    assert_eq!(read(&log), times.map(|t| [format!("{t} 3 0 3"), format!("{t} 3 3 4")]).concat());
    let options = ReadOptions { device: DecoderSettings { host_clock: true, rate_hz: None }, ..ReadOptions::default() };
    assert_eq!(brief(&read_bytes(&log, &options).unwrap())[2], "36000.5 3 0 3");
}

#[test]
fn haorus_banner_gives_the_anchors_and_warns_of_smoothing() {
    let banner = "* update_Period = 200ms\n* kalmanfilter = 1\n* A0(0.00, 0.00, 2.00)\n* A1(5.00, 0.50, 2.00)\n* A2(0.00, 0.00, 0.00)\n";
    let input = open(&format!(
        "{banner}$KT0,3.00,4.00,null,null,LO=[no solution]\n$KT0,3.10,4.00,null,null,LO=[1.2,2.3,0.9]\n"
    ));
    let positions: Vec<[f64; 3]> =
        input.site().unwrap().anchors().iter().map(|anchor| anchor.position_site_m.into()).collect();
    assert_eq!(positions, [[0.0, 0.0, 2.0], [5.0, 0.5, 2.0]]);
    assert!(input.notices()[0].contains("smooths its ranges"));
    assert_eq!(brief(&input.map(Result::unwrap).collect::<Vec<_>>())[2], "0.2 0 0 3.1");
}

#[test]
fn haorus_long_imu_line_has_an_attitude() {
    let line =
        "mi,60.112,3.01,null,null,null,null,null,null,null,0.1,-0.04,9.8,0.001,-0.002,0,20.1,3.3,-40.05,10,-20,90,T0";
    let Reading::Imu(imu) = read_bytes(line, &ReadOptions::default()).unwrap().remove(1).reading else { panic!() };
    let (roll, pitch, yaw) = imu.level_from_body.unwrap().euler_angles();
    assert_eq!([roll, pitch, yaw].map(|angle| angle.to_degrees().round()), [-20.0, 10.0, 90.0]);
    assert_eq!((imu.gyro_body_radps.unwrap().y, imu.mag_body.unwrap().z), (-0.002, -40.05));
}

#[test]
fn ranges_between_anchors_are_kept_apart() {
    let trek = "ma 07 00000000 00001770 00001f40 00002710 012d 11 0000eac4 a0:0\n\
        mc 01 00000bb8 00000000 00000000 00000000 012c 2a 0000ea60 t0:0\n";
    let input = open(trek);
    assert_eq!(brief(input.anchor_ranges()), ["60.1 0 1 6", "60.1 0 2 8", "60.1 1 2 10"]);
    assert_eq!(input.count(), 1);
    let haoru = format!("ma 00 00001770 00000000 00001f40{} 012d 11 0000eac4 a0:1 0000\n", " ffffffff".repeat(5));
    assert_eq!(brief(open(&haoru).anchor_ranges()), ["60.1 1 0 6", "60.1 1 2 8"]);
}

#[test]
fn stated_anchors_survive_a_garbled_line_but_not_being_unset() {
    let line = |x: &str| format!("1A2B[0.00,0.00,0.00]=3.11 2B3C[{x},0.00,0.00]=4.00\n");
    assert_eq!(open(&["9.00", "6.00", "6.00"].map(line).concat()).site().unwrap().anchors()[1].position_site_m.x, 6.0);
    let unset = open(&line("0.00"));
    assert!(unset.site().is_none() && unset.notices().iter().any(|notice| notice.contains("all at 0,0,0")));
}

#[test]
fn a_garbled_id_loses_its_range_but_an_anchor_missing_from_the_file_is_an_error() {
    let files = folder(&[("anchors.csv", "anchor,x,y\n1A2B,0,0\n")]);
    let options = ReadOptions { anchors: Some(files.path().join("anchors.csv")), ..ReadOptions::default() };
    let line = "1A2B[0.00,0.00,2.50]=3.11 1A2C[0.00,0.00,2.50]=3.12\n";
    assert_eq!(brief(&read_bytes(line, &options).unwrap()), ["0.0 1A2B 3.11"]);
    assert!(read_bytes(line.repeat(9), &options).unwrap_err().contains("unknown anchor `1A2C`"));
}

#[test]
fn a_block_number_counts_the_stated_period() {
    let block =
        |index| format!(r#"{{"Block":{index}, "results":[{{"Addr":"0x00a1","Status":"Ok","D_cm":312}}]}}"#) + "\n";
    assert_eq!(
        read(format!("RANGING_DURATION [ms]: 50,\n{}{}", block(17), block(20))),
        ["0.0 00A1 3.12", "0.15 00A1 3.12"]
    );
}

#[test]
fn a_nooploop_anchor_reports_its_tags_and_a_bad_sum_is_counted() {
    let mut frame =
        vec![0x55, 5, 29, 0, 1, 4, 0, 0, 0, 0, 0x20, 0x4e, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 9, 0xc4, 9, 0, 164, 160];
    frame = with_sum(frame);
    let mut bad = frame.clone();
    bad[23] ^= 1;
    let (mut decoder, mut samples) = (Decoder::new(DeviceFormat::Nooploop, DecoderSettings::default()), Vec::new());
    decoder.push(&[bad, frame].concat(), None, &mut samples);
    assert_eq!(brief(&samples), ["20.0 9 4 2.5"]);
    assert_eq!(decoder.findings().skipped.values().sum::<u64>(), 1);
}

#[test]
fn json_lines_keep_every_digit_and_take_raw_timestamps() {
    let log = r#"{"t":1700000000.123456789,"tag":7,"anchor":"A1","range":3.2}
        {"t":1700000001,"tag":7,"acc":[0,0,9.8],"gyro":[0,0,0]}
        {"t":1700000002,"tag":7,"anchor":"A1","range":"far"}
        {"t":1700000003,"tag":7,"anchor":2,"poll_tx":0,"poll_rx":0,"resp_tx":64000000,"resp_rx":64001280,"final_tx":128001280,"final_rx":128001280}"#;
    let samples = read(log);
    assert_eq!(samples[..2], ["1700000000.123456789 7 A1 3.2", "1700000001.0 7 imu 9.8"]);
    assert!(samples[2].starts_with("1700000003.0 7 2 3.001"), "{samples:?}");
    assert!(open(log).notices()[0].contains("line 3: invalid type: string \"far\""));
}

#[test]
fn a_record_that_is_cut_inside_its_mark_is_passed_over() {
    assert!(decode(DeviceFormat::MaUwb, [&b"AT+RANGE=+RANGE=\n"[..]]).is_empty());
}

#[test]
fn json_in_another_form_is_refused_with_the_cause() {
    let message = |text| read_bytes(text, &ReadOptions::default()).unwrap_err();
    assert!(message(r#"{"t":1,"anchor":"A","range":"3.2"}"#).contains("line 1: invalid type: string"));
    assert!(message("[\n {\n  \"t\": 1\n }\n]").contains("one object a line"));
    assert_eq!(read(r#"{"t":1,"tag":" cart","anchor":"A ","range":3.2}"#), ["1.0 cart A 3.2"]);
}

#[test]
fn an_overlong_line_is_passed_over() {
    let log = format!("{}\n1A2B[0.00,0.00,2.50]=3.11\n", "x".repeat(2 * MAX_LINE_BYTES));
    let input = open(&log);
    assert_eq!((input.summary().skipped["damaged records"], input.count()), (1, 1));
}

#[test]
fn a_log_of_positions_says_what_to_log_instead() {
    let message = read_bytes("POS,1.95,1.85,0.98,50\nPOS,1.96,1.85,0.98,50\n", &ReadOptions::default()).unwrap_err();
    assert!(message.contains("log `lec` or `les`"), "{message}");
}
