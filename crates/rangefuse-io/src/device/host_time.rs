//! The time that a terminal program or a script put before a line.

use crate::time::{WallClock, epoch_exponent, has_ambiguous_date, scaled_decimal};

#[derive(Default)]
pub(super) struct HostTimes {
    clock: WallClock,
    any_before: bool,
    /// A bare decimal number may be the tail of a cut line, unless the line before had one too.
    lacked_time: bool,
    /// Whether any line began with digits that are no time.
    pub unreadable: bool,
}

impl HostTimes {
    #[inline]
    pub fn read(&mut self, prefix: &[u8]) -> Option<i64> {
        let found = prefix.iter().any(u8::is_ascii_digit).then(|| self.parse(prefix));
        self.unreadable |= found == Some(None);
        let lacked_time = std::mem::replace(&mut self.lacked_time, found.flatten().is_none());
        found?.filter(|&(_, unmistakable)| unmistakable || !lacked_time).map(|(nanos, _)| nanos)
    }

    fn parse(&mut self, prefix: &[u8]) -> Option<(i64, bool)> {
        let first = prefix.iter().position(u8::is_ascii_digit)?;
        let last = prefix.iter().rposition(u8::is_ascii_digit)?;
        let digits = &prefix[first..=last];
        if let Some(colon) = digits.iter().position(|&byte| byte == b':') {
            // Words before and after may be a month and a half of the day.
            let start = prefix[..first].iter().rposition(|byte| b"[(<\"".contains(byte)).map_or(0, |at| at + 1);
            let end = digits[colon..].iter().position(|byte| b"])>\";\t".contains(byte));
            let end = end.map_or(last + 1, |end| first + colon + end);
            let half = prefix[end..].starts_with(b" am") || prefix[end..].starts_with(b" pm");
            let text = &prefix[if colon <= 2 { first } else { start }..end + if half { 3 } else { 0 }];
            if !std::mem::replace(&mut self.any_before, true) {
                self.clock.month_first = WallClock::puts_month_first(text);
                self.clock.ignores_dates = has_ambiguous_date(text);
            }
            return Some((self.clock.read(text)?, true));
        }
        let (mut pointed, comma) = (Vec::new(), digits.iter().position(|&byte| byte == b','));
        let digits = comma.map_or(digits, |comma| {
            pointed = [&digits[..comma], b".", &digits[comma + 1..]].concat();
            &pointed
        });
        if !digits.iter().all(|&byte| byte.is_ascii_digit() || byte == b'.') {
            return None;
        }
        match epoch_exponent(fast_float2::parse(digits).ok()?) {
            Some(exponent) => Some((scaled_decimal(digits, exponent)?, true)),
            // A whole number may count anything.
            None if digits.contains(&b'.') => Some((scaled_decimal(digits, 9)?, false)),
            None => None,
        }
    }
}
