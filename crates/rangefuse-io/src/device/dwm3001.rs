//! The DWM3001CDK's command line, in the older SDK's JSON and the newer one's `SESSION_INFO_NTF`.

use rangefuse_core::{Range, Sample, TagId, Timestamp};
use serde::Deserialize;

use super::{
    context::{Context, Pace},
    fields::{addressed, after, find, hex, integer, number, plausible},
};
use crate::time::MILLISECOND;

const USUAL_PERIOD: i64 = 200 * MILLISECOND;
const NOTIFICATION: &[u8] = b"session_info_ntf";
const MEASUREMENT: &[u8] = b"[mac_address=";

/// A notification whose measurements are still to come, perhaps on later lines.
pub(super) struct Block {
    /// `None` for a notification that came before.
    time: Option<Timestamp>,
    measurements_left: u32,
    heard: Vec<u32>,
}

pub(super) fn decode(line: &[u8], block: &mut Option<Block>, context: &mut Context, samples: &mut Vec<Sample>) -> bool {
    if context.each_record(line, |text| find(text, b"{\"block\""), |record, context| json(record, context, samples)) {
        return true;
    }
    let start_of = |text: &[u8]| {
        let starts = |&at: &usize| text[at..].starts_with(NOTIFICATION) || text[at..].starts_with(MEASUREMENT);
        memchr::memchr2_iter(b's', b'[', text).find(starts)
    };
    let decode = |record: &[u8], context: &mut Context| match record[0] {
        b's' => {
            *block = None;
            *block = Some(begin(record, context)?);
            Some(())
        }
        _ => {
            let decoded = block.as_mut().and_then(|block| measurement(record, block, context, samples));
            block.take_if(|block| block.measurements_left == 0 || record.contains(&b'}'));
            decoded
        }
    };
    context.each_record(line, start_of, decode) || {
        context.stated_period = stated_period(line).or(context.stated_period);
        false
    }
}

/// From the session's parameters, or from the command that started it.
fn stated_period(line: &[u8]) -> Option<i64> {
    let positional = || {
        let arguments = after(line, b"initf ").or_else(|| after(line, b"respf "))?;
        arguments.split(|&byte| byte == b' ').nth(2).filter(|_| !arguments.contains(&b'-'))
    };
    let text = after(line, b"ranging_duration [ms]:").or_else(|| after(line, b"-block=")).or_else(positional)?;
    let digits = text.trim_ascii_start().split(|byte| !byte.is_ascii_digit()).next()?;
    Some(i64::from(integer(digits).filter(|&millis| millis > 0)?) * MILLISECOND)
}

fn address(text: &[u8]) -> Option<u32> {
    hex(text.strip_prefix(b"0x")?, 4)
}

fn json(record: &[u8], context: &mut Context, samples: &mut Vec<Sample>) -> Option<()> {
    #[derive(Deserialize)]
    struct Line<'a> {
        block: u32,
        #[serde(borrow)]
        results: Vec<Measurement<'a>>,
    }
    #[derive(Deserialize)]
    struct Measurement<'a> {
        addr: &'a str,
        status: &'a str,
        d_cm: Option<i32>,
    }
    let text = record.utf8_chunks().next()?.valid();
    let line = Line::deserialize(&mut serde_json::Deserializer::from_str(text)).ok()?;
    for result in line.results.iter().filter(|result| result.status == "ok") {
        let range_m = plausible(f64::from(result.d_cm?) / 100.0)?;
        context.ranges.push(Range::new(addressed(address(result.addr.as_bytes())?), range_m));
    }
    context.cycle(record, &TagId::default(), Pace::Number(line.block, USUAL_PERIOD), None, samples);
    Some(())
}

/// The value after `key`. It must have its end, or it may have been cut.
fn value<'a>(record: &'a [u8], key: &[u8]) -> Option<&'a [u8]> {
    let rest = after(record, key)?;
    Some(&rest[..rest.iter().position(|byte| matches!(byte, b',' | b']'))?])
}

fn begin(record: &[u8], context: &mut Context) -> Option<Block> {
    let index = integer(value(record, b"block_index=")?)?;
    let count = after(record, b"n_measurements=")?.split(|byte| !byte.is_ascii_digit()).next()?;
    let measurements_left = integer(count)?.min(255);
    let time = context.time_of(record, &TagId::default(), Pace::Number(index, USUAL_PERIOD));
    Some(Block { time, measurements_left, heard: Vec::new() })
}

fn measurement(record: &[u8], block: &mut Block, context: &mut Context, samples: &mut Vec<Sample>) -> Option<()> {
    block.measurements_left = block.measurements_left.checked_sub(1)?;
    let anchor = address(value(record, MEASUREMENT)?).filter(|anchor| !block.heard.contains(anchor))?;
    block.heard.push(anchor);
    if let (b"\"success\"", Some(time)) = (value(record, b"status=")?, block.time) {
        let range_m = plausible(number(value(record, b"[cm]=")?)? / 100.0)?;
        let rx_power_dbm = value(record, b"rssi[dbm]=").and_then(number);
        context.ranges.push(Range { rx_power_dbm, ..Range::new(addressed(anchor), range_m) });
        context.emit(time, &TagId::default(), samples);
    }
    Some(())
}
