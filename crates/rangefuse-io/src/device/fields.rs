//! The strict pieces of the text grammars. Without a checksum, they are all that tells a damaged line.

use std::borrow::Cow;

/// No UWB radio reaches this far.
const MAX_RANGE_M: f64 = 2_000.0;

#[inline]
pub(super) fn hex(text: &[u8], digits: usize) -> Option<u32> {
    const VALUES: [u8; 256] = {
        let (mut values, mut digit) = ([0xff; 256], 0);
        while digit < 16 {
            values[b"0123456789abcdef"[digit] as usize] = digit as u8;
            digit += 1;
        }
        values
    };
    if text.len() != digits {
        return None;
    }
    let (mut value, mut all) = (0, 0);
    for &byte in text {
        let digit = VALUES[usize::from(byte)];
        (value, all) = (value << 4 | u32::from(digit), all | digit);
    }
    (all < 16).then_some(value)
}

#[inline]
pub(super) fn integer(text: &[u8]) -> Option<u32> {
    let digit = |byte: &u8| char::from(*byte).to_digit(10);
    let first = digit(text.first()?)?;
    text[1..].iter().try_fold(first, |value, byte| value.checked_mul(10)?.checked_add(digit(byte)?))
}

#[inline]
pub(super) fn number(text: &[u8]) -> Option<f64> {
    fast_float2::parse(text).ok().filter(|value: &f64| value.abs() < 1e10)
}

/// `None` for a range that only damage can give. A failed one passes.
#[inline]
pub(super) fn plausible(range_m: f64) -> Option<f64> {
    (range_m < MAX_RANGE_M).then_some(range_m)
}

/// A number as the id of an anchor or a tag.
#[inline]
pub(super) fn numbered<T: for<'a> From<&'a str>>(number: u32) -> T {
    match number as usize {
        digit @ ..10 => T::from(&"0123456789"[digit..=digit]),
        _ => T::from(itoa::Buffer::new().format(number)),
    }
}

/// An address of up to four hexadecimal digits as an id: four digits, in capitals.
#[inline]
pub(super) fn addressed<T: for<'a> From<&'a str>>(address: u32) -> T {
    let digits = [12, 8, 4, 0].map(|shift| b"0123456789ABCDEF"[(address >> shift & 15) as usize]);
    T::from(str::from_utf8(&digits).unwrap_or_default())
}

#[inline]
pub(super) fn find(text: &[u8], marker: &[u8]) -> Option<usize> {
    memchr::memchr_iter(marker[0], text).find(|&at| text[at..].starts_with(marker))
}

/// What follows the first `marker`.
#[inline]
pub(super) fn after<'a>(text: &'a [u8], marker: &[u8]) -> Option<&'a [u8]> {
    Some(&text[find(text, marker)? + marker.len()..])
}

/// Splits around the first `separator`.
#[inline]
pub(super) fn split_at(text: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let at = text.iter().position(|&byte| byte == separator)?;
    Some((&text[..at], &text[at + 1..]))
}

/// The fields between separators, if they fit. Empty ones are left out.
#[inline]
pub(super) fn fields<'a, 'b>(
    text: &'a [u8],
    is_separator: impl Fn(u8) -> bool,
    room: &'b mut [&'a [u8]],
) -> Option<&'b [&'a [u8]]> {
    let mut count = 0;
    for field in text.split(|&byte| is_separator(byte)).filter(|field| !field.is_empty()) {
        *room.get_mut(count)? = field;
        count += 1;
    }
    Some(&room[..count])
}

/// A comma-separated record as it was before a spreadsheet saved it with other separators, quotes or decimal commas.
#[inline]
pub(super) fn as_printed(record: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr3(b';', b'\t', b'"', record).is_none() && memchr::memchr2(b' ', b'|', record).is_none() {
        return record.into();
    }
    let separator = record.iter().copied().find(|byte| b",;\t|".contains(byte)).unwrap_or(b',');
    // The record may begin inside its first cell's quotes, or its line's.
    let first = record.iter().position(|&byte| byte == separator).unwrap_or(0);
    let mut quoted = false;
    let plain = record.iter().enumerate().filter_map(|(at, &byte)| match byte {
        b'"' | b' ' => {
            quoted ^= byte == b'"' && at > first;
            None
        }
        _ if byte == separator && !quoted => Some(b','),
        b',' => Some(b'.'),
        _ => Some(byte),
    });
    plain.collect::<Vec<_>>().into()
}

/// Removes the sequences that colour a terminal or move its cursor.
#[inline]
pub(super) fn remove_escapes(line: &mut Vec<u8>) {
    const ESCAPE: u8 = 0x1b;
    if memchr::memchr(ESCAPE, line).is_some() {
        let mut pieces = line.split(|&byte| byte == ESCAPE);
        let first = pieces.next().into_iter();
        let rest = pieces.map(|piece| {
            let end =
                piece.strip_prefix(b"[").and_then(|code| code.iter().position(|byte| !(b' '..=b'?').contains(byte)));
            &piece[end.map_or(0, |end| end + 2)..]
        });
        *line = first.chain(rest).flatten().copied().collect();
    }
}
