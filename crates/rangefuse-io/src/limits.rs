//! The most that a reader accepts. Beyond these it refuses, so that no input can exhaust the memory.

/// One line of a log, or one row of a table.
pub const MAX_LINE_BYTES: usize = 65_536;
pub const MAX_COLUMNS: usize = 4_096;
pub const MAX_ID_BYTES: usize = 256;
pub const MAX_ANCHORS: usize = 10_000;
pub const MAX_TAGS: usize = 100_000;
/// Pairs of a tag and an anchor that it ranges to.
pub const MAX_LINKS: usize = 2_000_000;
