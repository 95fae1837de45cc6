//! Encoders and whole-or-nothing outputs.

mod output;
mod recording;
mod text;
mod track;

pub use output::{OutputDir, OutputFile};
pub use recording::{RecordingWriter, write_anchors, write_recording};
pub use track::{LinkWriter, TrackFormat, TrackWriter, track_numbers};
