//! Makerfabs: the MaUWB's AT firmware, and the demonstration sketch of the ESP32 UWB.

use rangefuse_core::{Range, Sample, TagId};
use serde::Deserialize;

use super::{
    context::{Context, Pace},
    fields::{addressed, after, fields, find, hex, integer, number, numbered, plausible, split_at},
};
use crate::time::{MILLISECOND, SECOND};

const USUAL_PERIOD: i64 = 100 * MILLISECOND;

pub(super) fn decode_mauwb(line: &[u8], context: &mut Context, samples: &mut Vec<Sample>) -> bool {
    let start_of = |text: &[u8]| {
        memchr::memchr_iter(b'+', text).find_map(|at| text[at..].starts_with(b"+range=").then(|| at.checked_sub(2))?)
    };
    context.each_record(line, start_of, |record, context| report(record, context, samples)) || {
        context.stated_period = stated_period(line).or(context.stated_period);
        false
    }
}

/// The number of tags times their slot.
fn stated_period(line: &[u8]) -> Option<i64> {
    let mut numbers = after(line, b"etcap=")?.split(|&byte| byte == b',').map(integer);
    let millis = numbers.next()??.checked_mul(numbers.next()??).filter(|&millis| millis > 0)?;
    Some(i64::from(millis) * MILLISECOND)
}

/// `AT+RANGE`, whose keys differ between versions of the firmware.
fn report(record: &[u8], context: &mut Context, samples: &mut Vec<Sample>) -> Option<()> {
    let is_separator = |byte| matches!(byte, b',' | b';' | b'\t' | b' ' | b'"');
    let (mut tag, mut mask, mut sequence) = (None, None, None);
    let (mut centimetres, mut powers, mut ids) = (None, None, None);
    let mut rest = record.strip_prefix(b"at+range=")?;
    while let Some((key, text)) = split_at(rest, b':') {
        let key = &key[key.iter().rposition(|&byte| is_separator(byte)).map_or(0, |at| at + 1)..];
        if let Some(list) = text.strip_prefix(b"(") {
            let end = memchr::memchr(b')', list)?;
            let mut room = [&[][..]; 8];
            let mut values = [0.0; 8];
            let fields = fields(&list[..end], is_separator, &mut room).filter(|fields| fields.len() == 8)?;
            values.iter_mut().zip(fields).try_for_each(|(value, field)| number(field).map(|number| *value = number))?;
            match key {
                b"range" => centimetres = Some(values),
                b"rssi" => powers = Some(values),
                b"ancid" => ids = Some(values),
                _ => return None,
            }
            rest = &list[end + 1..];
        } else {
            let (value, after) = text.split_at(text.iter().position(|&byte| is_separator(byte)).unwrap_or(text.len()));
            match key {
                b"tid" => tag = Some(integer(value)?),
                b"mask" => mask = Some(hex(value, value.len().min(2))?),
                b"seq" => sequence = Some(integer(value)?),
                _ => {}
            }
            rest = after;
        }
    }
    // Every firmware follows the ranges with powers or ids; a line cut before its ids would name the wrong anchors.
    let (mask, centimetres) = (mask?, centimetres.filter(|_| powers.is_some() || ids.is_some())?);
    if !rest.iter().all(|&byte| is_separator(byte)) {
        return None;
    }
    for slot in (0..8).filter(|slot| mask >> slot & 1 == 1) {
        let id = ids.map_or(slot as f64, |ids| ids[slot]);
        if id >= 0.0 {
            let rx_power_dbm = powers.map(|powers| powers[slot]).filter(|&power| power < 0.0);
            let range = Range::new(numbered(id as u32), plausible(centimetres[slot] / 100.0)?);
            context.ranges.push(Range { rx_power_dbm, ..range });
        }
    }
    context.cycle(record, &numbered(tag?), Pace::Number(sequence?, USUAL_PERIOD), None, samples);
    Some(())
}

pub(super) fn decode_demo(line: &[u8], context: &mut Context, samples: &mut Vec<Sample>) -> bool {
    context.each_record(line, |text| find(text, b"from:"), |record, context| measurement(record, context, samples))
        || context.each_record(
            line,
            |text| find(text, b"{\"links\""),
            |record, context| links(record, context, samples),
        )
}

fn address(text: &[u8]) -> Option<u32> {
    hex(text, text.len().clamp(1, 4))
}

/// `from: 1A81  Range: 3.12 m  RX power: -80.5 dBm`.
fn measurement(record: &[u8], context: &mut Context, samples: &mut Vec<Sample>) -> Option<()> {
    let mut room = [&[][..]; 9];
    let words = fields(record, |byte| byte <= b'"' || matches!(byte, b',' | b';' | b':'), &mut room)?;
    let [b"from", id, b"range", range, b"m", rest @ ..] = words else { return None };
    let rx_power_dbm = match rest {
        [b"rx", b"power", power, b"dbm"] => number(power),
        _ => None,
    };
    context.has_originals = true;
    context.ranges.push(Range { rx_power_dbm, ..Range::new(addressed(address(id)?), plausible(number(range)?)?) });
    context.cycle(record, &TagId::default(), Pace::Part(USUAL_PERIOD), None, samples);
    Some(())
}

fn links(record: &[u8], context: &mut Context, samples: &mut Vec<Sample>) -> Option<()> {
    #[derive(Deserialize)]
    struct Object<'a> {
        #[serde(borrow)]
        links: Vec<Link<'a>>,
    }
    #[derive(Deserialize)]
    struct Link<'a> {
        a: &'a str,
        r: &'a str,
    }
    if context.is_copy() {
        return Some(());
    }
    for Link { a, r } in serde_json::from_str::<Object>(str::from_utf8(record).ok()?).ok()?.links {
        context.ranges.push(Range::new(addressed(address(a.as_bytes())?), plausible(number(r.as_bytes())?)?));
    }
    context.findings.notice("`links` are rounded to 0.1 m and averaged; the tag's serial output is more exact");
    context.cycle(record, &TagId::default(), Pace::Next(SECOND), None, samples);
    Some(())
}
