//! The DWM1001's shell: `lec` and `les`.

use rangefuse_core::{AnchorId, Range, Sample, TagId, Vec3};

use super::{
    context::{Context, Pace},
    fields::{addressed, as_printed, fields, find, hex, integer, number, plausible},
};
use crate::time::MILLISECOND;

const USUAL_PERIOD: i64 = 100 * MILLISECOND;
/// The firmware ranges to four; other builds of the same shell to more.
const MAX_SLOTS: usize = 15;
/// Of one anchor in a `les` line.
const MAX_WORD_BYTES: usize = 64;

pub(super) fn decode(line: &[u8], context: &mut Context, samples: &mut Vec<Sample>) -> bool {
    let is_known = context.each_record(
        line,
        |text| find(text, b"dist"),
        |record, context| {
            let record = as_printed(record);
            comma_separated(&record, context).and_then(|anchors| finish(&record, anchors, context, samples))
        },
    );
    if is_known {
        return true;
    }
    if let Some(start) = memchr::memchr(b'[', line).and(find(line, b"]=")).and_then(|_| first_anchor(line)) {
        context.read_prefix(&line[..start]);
        let mut decode = |record: &[u8], context: &mut Context| {
            context.ranges.clear();
            spaced(record, context).and_then(|anchors| finish(record, anchors, context, samples))
        };
        let mut record = &line[start..];
        if decode(record, context).is_none() {
            context.damaged("it is cut or garbled");
            // A cut line runs into the next, which may begin at any later anchor.
            context.read_prefix(b"");
            while let Some(next) = first_anchor(&record[1..]) {
                record = &record[next + 1..];
                if decode(record, context).is_some() {
                    break;
                }
            }
        }
        return true;
    }
    if line.starts_with(b"pos,")
        && line.last().is_some_and(u8::is_ascii_hexdigit)
        && matches!(line[4], b'-' | b'0'..=b'9')
    {
        context.evidence += 1;
        context
            .findings
            .notice("`POS` lines hold the device's own position and no ranges; log `lec` or `les` on the tag");
    }
    false
}

type Positions = [Vec3; MAX_SLOTS];

fn finish(record: &[u8], positions: Positions, context: &mut Context, samples: &mut Vec<Sample>) -> Option<()> {
    // A fragment that was printed twice names an anchor twice.
    let ranges = &context.ranges;
    if (1..ranges.len()).any(|at| ranges[..at].iter().any(|other| other.anchor == ranges[at].anchor)) {
        return None;
    }
    ranges.iter().zip(positions).for_each(|(range, position)| context.anchors.vote(&range.anchor, position));
    context.cycle(record, &TagId::default(), Pace::Next(USUAL_PERIOD), None, samples);
    Some(())
}

/// Reads one anchor's id, x, y, z and range.
#[inline]
fn push_anchor(fields: &[&[u8]], positions: &mut Positions, context: &mut Context) -> Option<()> {
    let &[id, x, y, z, range] = fields else { return None };
    // The device prints two decimals, so fewer mean a cut, unless a spreadsheet has dropped zeros all over.
    let is_printed = |field: &[u8]| matches!(field, [_, .., b'.', _, _]);
    let as_printed = is_printed(x) && is_printed(y) && is_printed(z);
    let id: AnchorId = addressed(hex(id, if as_printed { 4 } else { id.len().min(4) })?);
    if !is_printed(range) && as_printed && [x, y, z].iter().any(|field| field.ends_with(b"0")) {
        return None;
    }
    *positions.get_mut(context.ranges.len())? = Vec3::new(number(x)?, number(y)?, number(z)?);
    context.ranges.push(Range::new(id, plausible(number(range)?)?));
    Some(())
}

/// `lec`.
fn comma_separated(record: &[u8], context: &mut Context) -> Option<Positions> {
    let mut room = [&[][..]; 2 + 6 * MAX_SLOTS + 5];
    let [b"dist", count, rest @ ..] = fields(record, |byte| byte == b',', &mut room)? else { return None };
    let (anchors, rest) = rest.split_at_checked(6 * integer(count)? as usize)?;
    let mut positions = Positions::default();
    for anchor in anchors.chunks(6) {
        integer(anchor[0].strip_prefix(b"an")?)?;
        push_anchor(&anchor[1..], &mut positions, context)?;
    }
    rest.first().is_none_or(|field| b"pos".starts_with(field)).then_some(positions)
}

/// Where the first `ID[` of a `les` line begins.
fn first_anchor(line: &[u8]) -> Option<usize> {
    memchr::memchr_iter(b'[', line).filter_map(|at| at.checked_sub(4)).find(|&at| hex(&line[at..at + 4], 4).is_some())
}

/// `les`.
fn spaced(record: &[u8], context: &mut Context) -> Option<Positions> {
    let mut positions = Positions::default();
    let mut rest = record;
    while let Some(b'[') = rest.get(4) {
        let end = rest.iter().take(MAX_WORD_BYTES).take_while(|&&byte| byte != b' ').count();
        let mut room = [&[][..]; 5];
        let word = rest[..end].strip_suffix(b"\"").unwrap_or(&rest[..end]);
        let parts = fields(word, |byte| matches!(byte, b'[' | b',' | b']' | b'=' | b';' | b'\t'), &mut room)?;
        push_anchor(parts, &mut positions, context)?;
        rest = rest[end..].trim_ascii_start();
    }
    // Ranges after anything else belong to a line that ran into this one.
    (find(rest, b"]=").is_none() && !context.ranges.is_empty()).then_some(positions)
}
