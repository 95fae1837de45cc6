//! Double-sided two-way ranging (the paper's SDS-TWR, eq. 5 to 9) from a DW1000's or DW3000's raw timestamps.

/// How far radio travels in air (299 702 547 m/s) in one tick of 1 / (128 × 499.2 MHz).
pub const METRES_PER_TICK: f64 = 299_702_547.0 / (128.0 * 499.2e6);

/// The six timestamps of one exchange, in ticks: the whole 40 bits of the counters, or their low 32.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TwoWayExchange {
    /// On the initiator's clock, like `response_rx` and `final_tx`.
    pub poll_tx: u64,
    /// On the responder's clock, like `response_tx` and `final_rx`.
    pub poll_rx: u64,
    pub response_tx: u64,
    pub response_rx: u64,
    pub final_tx: u64,
    pub final_rx: u64,
}

impl TwoWayExchange {
    /// `None` where no time passed. A poor antenna delay can make a short range negative.
    pub fn range_m(&self) -> Option<f64> {
        let (round_1, reply_2) = intervals([self.poll_tx, self.response_rx, self.final_tx]);
        let (reply_1, round_2) = intervals([self.poll_rx, self.response_tx, self.final_rx]);
        let total = round_1 + round_2 + reply_1 + reply_2;
        (total > 0).then(|| (round_1 * round_2 - reply_1 * reply_2) as f64 / total as f64 * METRES_PER_TICK)
    }
}

/// The two intervals between one device's timestamps. A 40-bit counter cannot wrap while it stays below 2³², so
/// timestamps that small are safely read as 32-bit ones.
fn intervals(ticks: [u64; 3]) -> (i128, i128) {
    let bits = if ticks.iter().all(|&tick| tick >> 32 == 0) { 32 } else { 40 };
    let between = |from: u64, to: u64| i128::from(to.wrapping_sub(from) & ((1 << bits) - 1));
    (between(ticks[0], ticks[1]), between(ticks[1], ticks[2]))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A flight of 640 ticks, unequal replies, and a responder whose clock runs 20 ppm fast.
    fn exchange(starts: [u64; 2], bits: [u32; 2]) -> TwoWayExchange {
        let initiator = |ticks: u64| (starts[0] + ticks) % (1 << bits[0]);
        let responder = |ticks: u64| (starts[1] + (ticks as f64 * 1.00002).round() as u64) % (1 << bits[1]);
        TwoWayExchange {
            poll_tx: initiator(0),
            poll_rx: responder(640),
            response_tx: responder(64_000_640),
            response_rx: initiator(64_001_280),
            final_tx: initiator(264_001_280),
            final_rx: responder(264_001_920),
        }
    }

    #[test]
    fn drift_and_wraps_leave_the_range_alone() {
        for bits in [[32, 32], [40, 40], [32, 40]] {
            for before_wrap in [1, 30_000_000, 100_000_000, 1_000_000_000] {
                for wrap in [1 << 32, 1 << 40] {
                    let range_m = exchange([wrap - before_wrap, wrap - 2 * before_wrap], bits).range_m().unwrap();
                    assert!((range_m - 3.002).abs() < 0.003, "{range_m} with {bits:?}, {before_wrap}");
                }
            }
        }
        assert_eq!(TwoWayExchange::default().range_m(), None);
    }
}
