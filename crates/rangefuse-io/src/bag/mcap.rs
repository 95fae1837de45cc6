//! MCAP files, read from front to back so that one without a summary reads too.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek, SeekFrom},
};

use mcap::{
    McapError,
    records::{Record, op},
    sans_io::{LinearReadEvent, LinearReader, LinearReaderOptions},
};
use rustc_hash::FxHashMap;

use super::{Container, Entry, Message, Topic};
use crate::limits::MAX_BAG_RECORD_BYTES;

pub(super) use mcap::MAGIC;

pub(super) struct McapFile {
    file: BufReader<File>,
    reader: LinearReader,
    /// Each schema's name, and its text if that is a ROS definition.
    schemas: FxHashMap<u16, (String, Option<String>)>,
    message: Vec<u8>,
}

impl McapFile {
    /// With `topics_only`, starts at the summary, if there is one.
    pub fn open(mut file: File, topics_only: bool) -> io::Result<Self> {
        let summary = if topics_only { summary_start(&mut file) } else { None };
        file.seek(SeekFrom::Start(summary.unwrap_or(0)))?;
        let options = LinearReaderOptions::default()
            .with_skip_start_magic(summary.is_some())
            .with_validate_chunk_crcs(true)
            .with_record_length_limit(MAX_BAG_RECORD_BYTES);
        let reader = LinearReader::new_with_options(options);
        Ok(Self { file: BufReader::new(file), reader, schemas: FxHashMap::default(), message: Vec::new() })
    }
}

/// The footer ends with the summary's start, one more offset, a checksum and the magic.
fn summary_start(file: &mut File) -> Option<u64> {
    let mut footer = [0; 28];
    let end = file.seek(SeekFrom::End(-28)).ok()?;
    file.read_exact(&mut footer).ok()?;
    Some(u64::from_le_bytes(*footer.first_chunk()?)).filter(|start| footer.ends_with(MAGIC) && (1..end).contains(start))
}

fn as_io(error: McapError) -> io::Error {
    match error {
        McapError::UnexpectedEof => io::ErrorKind::UnexpectedEof.into(),
        _ => io::Error::other(error),
    }
}

impl Container for McapFile {
    fn next(&mut self) -> io::Result<Option<Entry<'_>>> {
        while let Some(event) = self.reader.next_event() {
            match event.map_err(as_io)? {
                LinearReadEvent::ReadRequest(wanted) => {
                    let count = self.file.read(self.reader.insert(wanted.clamp(1 << 14, 1 << 20)))?;
                    self.reader.notify_read(count);
                }
                // A channel, a sequence number, the times of logging and of publishing, then the message.
                LinearReadEvent::Record { opcode: op::MESSAGE, data } if data.len() >= 22 => {
                    self.message.clear();
                    self.message.extend_from_slice(&data[22..]);
                    let channel = u16::from_le_bytes([data[0], data[1]]).into();
                    let nanos = data[6..].first_chunk().map_or(0, |time| i64::from_le_bytes(*time));
                    return Ok(Some(Entry::Message(Message { channel, nanos, bytes: &self.message })));
                }
                LinearReadEvent::Record { opcode: opcode @ (op::SCHEMA | op::CHANNEL), data } => {
                    match mcap::parse_record(opcode, data).map_err(as_io)? {
                        Record::Schema { header, data } => {
                            let is_ros = matches!(&header.encoding[..], "ros1msg" | "ros2msg") && !data.is_empty();
                            let text = is_ros.then(|| String::from_utf8_lossy(&data).into_owned());
                            self.schemas.insert(header.id, (header.name, text));
                        }
                        Record::Channel(channel) => {
                            let (type_name, definition) =
                                self.schemas.get(&channel.schema_id).cloned().unwrap_or_default();
                            let (name, encoding) = (channel.topic, channel.message_encoding);
                            let topic = Topic { channel: channel.id.into(), name, type_name, definition, encoding };
                            return Ok(Some(Entry::Topic(topic)));
                        }
                        _ => {}
                    }
                }
                LinearReadEvent::Record { .. } => {}
            }
        }
        Ok(None)
    }
}
