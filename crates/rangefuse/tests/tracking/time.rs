//! Causality, gaps and long runs, simulated.

use rangefuse::{Recording, Status};

use crate::support::{METHODS, ROOM, between, metrics, settings, simulate, track, with_ranges};

fn walk(rest: &str) -> Recording {
    simulate(&format!("{ROOM}\narea_m = [[1, 1], [7, 5]]\n{rest}"))
}

#[test]
fn cutting_a_recording_short_changes_no_earlier_estimate() {
    let whole = walk("duration_s = 20\ntags = [{ imu = {} }]\nradio = { stagger = 1 }");
    for method in METHODS {
        let estimates = track(&settings(method, None), &whole).estimates;
        for kept in [300, 1234, 2500] {
            let cut = Recording { samples: whole.samples[..kept].to_vec(), ..whole.clone() };
            // The last row closes a cycle that the cut left unfinished.
            let early = track(&settings(method, None), &cut).estimates;
            assert!(early.len() > 10 && early[..early.len() - 1] == estimates[..early.len() - 1], "{method}, {kept}");
        }
    }
}

#[test]
fn an_outage_is_coasted_then_lost_and_the_tag_is_found_again() {
    let recording = with_ranges(&walk("tags = [{ imu = {} }]"), |t, _| !(20.0..40.0).contains(&t));
    for method in METHODS {
        let estimates = track(&settings(method, None), &recording).estimates;
        for (from_s, to_s, status) in [
            (3.0, 20.0, Status::Tracking),
            (21.5, 22.5, Status::Coasting),
            (31.0, 39.9, Status::Lost),
            (42.0, 60.0, Status::Tracking),
        ] {
            let rows = between(&estimates, from_s, to_s);
            assert!(rows.clone().count() > 0 && rows.into_iter().all(|row| row.status == status), "{method}, {from_s}");
        }
        assert!(metrics(&recording, &estimates, 3.0).inside95.unwrap() > 0.88, "{method}");
        assert!(metrics(&recording, &estimates, 45.0).mee_m < 0.2, "{method}");
    }
}

#[test]
fn after_a_gap_of_hours_the_tag_is_found_in_its_new_place() {
    let mut recording = with_ranges(&walk(""), |t, _| !(20.0..30.0).contains(&t));
    let times = recording.samples.iter_mut().map(|sample| &mut sample.time);
    for time in times.chain(recording.truth.iter_mut().map(|point| &mut point.time)) {
        *time = time.plus_seconds(if time.seconds() > 25.0 { 36_000.0 } else { 0.0 });
    }
    for method in METHODS {
        let estimates = track(&settings(method, Some(1.2)), &recording).estimates;
        assert!(estimates.len() < 1000 && metrics(&recording, &estimates, 36_031.0).max_m < 0.6, "{method}");
    }
}

#[test]
fn a_day_ends_as_accurate_as_it_began() {
    let recording =
        walk("duration_s = 86400\ntruth_rate_hz = 2\nradio = { rate_hz = 1 }\ntags = [{ speed_mps = 0.3 }]");
    for method in METHODS {
        let estimates = track(&settings(method, Some(1.2)), &recording).estimates;
        let (first, last) = (metrics(&recording, &estimates[..1800], 3.0), metrics(&recording, &estimates, 84_600.0));
        assert!(last.mee_m < 1.15 * first.mee_m && last.inside95.unwrap() > 0.88, "{method}: {first:?} {last:?}");
    }
}
