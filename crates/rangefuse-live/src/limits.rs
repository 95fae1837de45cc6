//! The most that the service holds or waits for. `docs/live.md` states the same figures.

use std::time::Duration;

/// Samples that wait for the tracker, or for the recording, or for NATS.
pub const MAX_QUEUED_SAMPLES: usize = 65_536;
/// Estimates that wait for one output or one WebSocket client.
pub const MAX_QUEUED_ESTIMATES: usize = 32_768;
/// One MQTT message. A UDP datagram and a line are limited to 64 KiB.
pub const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// Connections, UDP senders or MQTT topics of one input.
pub const MAX_SENDERS: usize = 4_096;
/// HTTP connections, and as many WebSockets.
pub const MAX_WEB_CLIENTS: usize = 64;
pub const MAX_FLOOR_PLAN_BYTES: u64 = 32 << 20;

/// A sender that is silent for this long is gone.
pub(crate) const SILENCE: Duration = Duration::from_secs(60);
/// A receiver that takes nothing for this long is gone.
pub(crate) const STALL: Duration = Duration::from_secs(5);
pub(crate) const RETRY: Duration = Duration::from_millis(500);
