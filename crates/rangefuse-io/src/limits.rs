//! The most that a reader accepts. Beyond these it refuses, so that no input can exhaust the memory.

/// One line of a log, or one row of a table.
pub const MAX_LINE_BYTES: usize = 65_536;
pub const MAX_COLUMNS: usize = 4_096;
pub const MAX_ID_BYTES: usize = 256;
pub const MAX_ANCHORS: usize = 10_000;
pub const MAX_TAGS: usize = 100_000;
/// Pairs of a tag and an anchor that it ranges to.
pub const MAX_LINKS: usize = 1_000_000;
/// Ranges between anchors are kept in memory; later ones are counted and left out.
pub const MAX_ANCHOR_RANGES: usize = 50_000;
/// One message of a bag, or one chunk of a ROS 1 bag after decompression.
pub const MAX_BAG_RECORD_BYTES: usize = 256 << 20;
/// The fields of a message type, nested ones included.
pub const MAX_MESSAGE_FIELDS: usize = 4_096;
pub const MAX_MESSAGE_DEPTH: usize = 32;
/// The values that are taken from one field of one message.
pub const MAX_FIELD_VALUES: usize = 65_536;
/// A worksheet, as text.
pub const MAX_SHEET_BYTES: u64 = 1 << 30;
