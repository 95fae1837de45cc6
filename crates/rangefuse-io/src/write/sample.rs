//! One sample as a line, for streams that cannot be rewritten. Numbers read back exactly.

use rangefuse_core::{Imu, Reading, Sample};

use super::text::{push_cell, push_exact, push_id, push_time};

/// What a row needs comes first, so a row that a crash has cut short lacks cells, and a reader passes over it.
pub const RANGES_HEADER: &str = "t,tag,anchor,range,rx_power,fp_power\n";
pub const IMU_HEADER: &str = "t,tag,ax,ay,az,gx,gy,gz,mx,my,mz,qw,qx,qy,qz,heading\n";

/// Appends a row under [`RANGES_HEADER`] or [`IMU_HEADER`].
pub fn encode_sample_row(sample: &Sample, text: &mut Vec<u8>) {
    push_time(text, sample.time);
    text.push(b',');
    push_id(text, sample.tag.as_str());
    if let Reading::Range(range) = &sample.reading {
        text.push(b',');
        push_id(text, range.anchor.as_str());
    }
    each_quantity(&sample.reading, |_, width, values| {
        (0..width).for_each(|index| push_cell(text, values.map(|values| values[index]), push_exact));
    });
    text.push(b'\n');
}

/// Appends a JSON line.
pub fn encode_sample_json(sample: &Sample, text: &mut Vec<u8>) {
    let push_string = |text: &mut Vec<u8>, key: &[u8], value: &str| {
        text.extend_from_slice(key);
        serde_json::to_writer(text, value).expect("a vector takes any string");
    };
    text.extend_from_slice(b"{\"t\":");
    push_time(text, sample.time);
    push_string(text, b",\"tag\":", sample.tag.as_str());
    if let Reading::Range(range) = &sample.reading {
        push_string(text, b",\"anchor\":", range.anchor.as_str());
    }
    each_quantity(&sample.reading, |key, width, values| {
        let Some(values) = values.filter(|values| values.iter().all(|value| value.is_finite())) else {
            // A failed range is null, but it is not left out.
            return text.extend_from_slice(if key == "range" { b",\"range\":null" } else { b"" });
        };
        [",\"", key, if width == 1 { "\":" } else { "\":[" }].iter().for_each(|part| text.extend(part.as_bytes()));
        for (index, &value) in values.iter().enumerate() {
            text.extend((index > 0).then_some(b','));
            push_exact(text, value);
        }
        text.extend((width > 1).then_some(b']'));
    });
    text.extend_from_slice(b"}\n");
}

/// In the order of the columns: each quantity's JSON key, its width, and its values if it was measured.
fn each_quantity(reading: &Reading, mut take: impl FnMut(&str, usize, Option<&[f64]>)) {
    let one = |value| Option::as_ref(value).map(std::slice::from_ref);
    match reading {
        Reading::Range(range) => {
            take("range", 1, Some(&[range.range_m]));
            take("rx_power", 1, one(&range.rx_power_dbm));
            take("fp_power", 1, one(&range.fp_power_dbm));
        }
        Reading::Imu(Imu { acc_body_mps2, gyro_body_radps, mag_body, level_from_body, heading_rad }) => {
            take("acc", 3, Some(acc_body_mps2.as_slice()));
            take("gyro", 3, gyro_body_radps.as_ref().map(|gyro| gyro.as_slice()));
            take("mag", 3, mag_body.as_ref().map(|mag| mag.as_slice()));
            take("quat", 4, level_from_body.map(|q| [q.w, q.i, q.j, q.k]).as_ref().map(|parts| &parts[..]));
            take("heading", 1, one(heading_rad));
        }
    }
}
