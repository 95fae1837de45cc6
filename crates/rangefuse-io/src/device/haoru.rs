//! Haoru's HR-RTLS, and Decawave's TREK1000, whose `mc` line it took over and changed.

use rangefuse_core::{Imu, Range, Rotation, Sample, TagId, Vec3};

use super::{
    context::{Context, Pace},
    fields::{after, as_printed, fields, find, hex, integer, number, numbered, plausible, split_at},
};
use crate::time::{MILLISECOND, scaled_decimal};

const USUAL_PERIOD: i64 = 100 * MILLISECOND;
const SMOOTHER_IS_ON: &str = "the tag smooths its ranges, which delays them by about five cycles and hides blocked \
    links; turn DIP switch 8 off";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Maker {
    /// The first field is an alarm flag, and ranges are one cycle old.
    Haoru,
    /// The first field is a mask of valid ranges.
    Decawave,
}

pub(super) fn decode(line: &[u8], maker: Maker, context: &mut Context, samples: &mut Vec<Sample>) -> bool {
    let start_of = |text: &[u8]| {
        memchr::memchr2_iter(b'm', b'$', text).find(|&at| match text[at..] {
            [b'm', b'c' | b'r' | b'a' | b'i', b' ' | b',' | b';' | b'\t' | b'"' | b'|', ..] => true,
            [b'$', b'k', b't', ..] | [b'$', b'n', b'k', b't', ..] => maker == Maker::Haoru,
            _ => false,
        })
    };
    let decode = |record: &[u8], context: &mut Context| match record {
        [b'm', b'i', ..] if maker == Maker::Haoru => with_imu(&as_printed(record), context, samples),
        [b'm', ..] => hexadecimal(record, maker, context, samples),
        _ => readable(&as_printed(record), context, samples),
    };
    context.each_record(line, start_of, decode) || {
        banner(line, context);
        false
    }
}

/// `mc`, `mr` and `ma`.
fn hexadecimal(record: &[u8], maker: Maker, context: &mut Context, samples: &mut Vec<Sample>) -> Option<()> {
    let mut room = [&[][..]; 15];
    let fields = fields(record, |byte| byte <= b'"' || matches!(byte, b',' | b';' | b'|'), &mut room)?;
    let slots = if fields.len() >= 14 { 8 } else { 4 };
    let [count, cycle, clock, who, power @ ..] = fields.get(2 + slots..)? else { return None };
    let (kind, mask) = (record[1], hex(fields[1], 2)?);
    hex(count, 4).and(hex(cycle, 2))?;
    let (first, second) =
        split_at(who.strip_prefix(b"t").or(who.strip_prefix(b"a")).or(who.strip_prefix(b"l"))?, b':')?;
    let (tag, printer) = (integer(first)?, integer(second)?);
    if power.len() > 1 || power.iter().any(|power| hex(power, 4).is_none()) {
        return None;
    }
    let (mut millimetres, mut beyond_mask) = ([0; 8], false);
    for (slot, field) in fields[2..2 + slots].iter().enumerate() {
        millimetres[slot] = hex(field, 8)? as i32;
        beyond_mask |= millimetres[slot] != 0 && mask >> slot & 1 == 0;
        if maker == Maker::Decawave && kind != b'a' && mask >> slot & 1 == 0 {
            millimetres[slot] = 0;
        }
        plausible(f64::from(millimetres[slot]) / 1e3)?;
    }
    let pace = match (hex(clock, 8), maker) {
        _ if kind == b'r' => Pace::Number(hex(cycle, 2)?, USUAL_PERIOD),
        (Some(millis), Maker::Haoru) if kind == b'c' => Pace::MillisAfterCycle(millis),
        (Some(millis), _) => Pace::Millis(millis),
        // The ULA1 prints one digit there.
        (None, _) => hex(clock, 1).and(Some(Pace::Number(hex(cycle, 2)?, USUAL_PERIOD)))?,
    };
    let looks_haoru = slots == 8 || !power.is_empty() || (mask <= 1 && beyond_mask);
    context.evidence += u64::from(looks_haoru == (maker == Maker::Haoru));
    let ranges = (0..).zip(millimetres).filter(|&(_, mm)| mm > 0).map(|(slot, mm)| (slot, f64::from(mm) / 1e3));
    match kind {
        b'a' => {
            let Some(time) = context.time_of(record, &"survey".into(), pace) else { return Some(()) };
            for (slot, range_m) in ranges {
                let pair = match (looks_haoru, slot) {
                    (true, _) => Some((printer, slot)).filter(|_| printer != slot),
                    (false, 1 | 2) => Some((0, slot)),
                    (false, 3) => Some((1, 2)),
                    (false, _) => None,
                };
                if let Some((from, to)) = pair {
                    context.findings.anchor_range(time, numbered(from), Range::new(numbered(to), range_m));
                }
            }
        }
        b'r' if context.is_copy() => {}
        b'c' | b'r' => {
            context.has_originals |= kind == b'c';
            context.ranges.extend(ranges.map(|(slot, range_m)| Range::new(numbered(slot), range_m)));
            context.cycle(record, &numbered(tag), pace, None, samples);
        }
        _ => return None,
    }
    Some(())
}

fn push_metres(slots: &[&[u8]], context: &mut Context) -> Option<()> {
    for (slot, &field) in (0..).zip(slots).filter(|(_, field)| **field != b"null") {
        context.ranges.push(Range::new(numbered(slot), plausible(number(field)?)?));
    }
    Some(())
}

/// `mi`.
fn with_imu(record: &[u8], context: &mut Context, samples: &mut Vec<Sample>) -> Option<()> {
    // An empty cell keeps its place.
    let (mut room, mut count) = ([&b"null"[..]; 23], 0);
    for (index, field) in record.split(|&byte| byte == b',').enumerate().filter(|(_, field)| !field.is_empty()) {
        (*room.get_mut(index)?, count) = (field, index + 1);
    }
    let slots = match count {
        13 => 4,
        17 | 23 => 8,
        _ => return None,
    };
    let millis = u32::try_from(scaled_decimal(room[1], 3)?).ok()?;
    let tag: TagId = numbered(integer(room[count - 1].strip_prefix(b"t")?)?);
    push_metres(&room[2..2 + slots], context)?;
    let vector = |at: usize| Some(Vec3::new(number(room[at])?, number(room[at + 1])?, number(room[at + 2])?));
    let mut imu =
        Imu { acc_body_mps2: vector(2 + slots)?, gyro_body_radps: Some(vector(5 + slots)?), ..Imu::default() };
    if count == 23 {
        let [pitch, roll, yaw] = vector(19)?.into();
        imu.mag_body = Some(vector(16)?);
        (imu.level_from_body, imu.heading_rad) = attitude_of([roll, pitch, yaw]).unzip();
    }
    context.has_originals = true;
    let imu = (imu.acc_body_mps2 != Vec3::zeros()).then_some(imu);
    context.cycle(record, &tag, Pace::MillisAfterCycle(millis), imu, samples);
    Some(())
}

/// The attitude and heading from roll, pitch and yaw in degrees, which are all zero where the tag has none.
pub(crate) fn attitude_of(angles_deg: [f64; 3]) -> Option<(Rotation, f64)> {
    let [roll, pitch, yaw] = angles_deg.map(f64::to_radians);
    (angles_deg != [0.0; 3]).then(|| (Rotation::from_euler_angles(roll, pitch, yaw), yaw))
}

/// `$K` and `$NK`.
fn readable(record: &[u8], context: &mut Context, samples: &mut Vec<Sample>) -> Option<()> {
    if record[1] == b'k' {
        context.findings.notice(SMOOTHER_IS_ON);
    }
    if context.is_copy() {
        return Some(());
    }
    let mut room = [&[][..]; 9];
    let [name, slots @ ..] = fields(&record[..find(record, b"lo=")?], |byte| byte == b',', &mut room)? else {
        return None;
    };
    let tag = numbered(integer(after(name, b"t")?)?);
    push_metres(slots, context).filter(|()| matches!(slots.len(), 4 | 8))?;
    context.cycle(record, &tag, Pace::Next(USUAL_PERIOD), None, samples);
    Some(())
}

/// The settings that a Haoru device prints when it starts.
fn banner(line: &[u8], context: &mut Context) {
    let value_of = |key: &[u8]| {
        let value = after(after(line, key)?, b"=")?.trim_ascii_start();
        fast_float2::parse_partial::<f64, _>(value).ok().map(|(value, _)| value)
    };
    if value_of(b"kalmanfilter") == Some(1.0) {
        context.findings.notice(SMOOTHER_IS_ON);
    }
    if let Some(period_ms) = value_of(b"update_period").filter(|period_ms| (1.0..1e5).contains(period_ms)) {
        context.stated_period = Some((period_ms * 1e6) as i64);
    }
    for open in memchr::memchr_iter(b'(', line) {
        let anchor = || {
            let [.., b'a', digit] = line[..open].trim_ascii_end() else { return None };
            let mut room = [&[][..]; 3];
            let inside = split_at(&line[open + 1..line.len().min(open + 64)], b')')?.0;
            let [x, y, z] = fields(inside, |byte| byte == b',' || byte == b' ', &mut room)? else { return None };
            Some((integer(&[*digit])?, Vec3::new(number(x)?, number(y)?, number(z)?)))
        };
        if let Some((slot, position_site_m)) = anchor() {
            context.anchors.replace(&numbered(slot), position_site_m);
        }
    }
}
