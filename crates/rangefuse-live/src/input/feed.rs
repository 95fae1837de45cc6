//! One sender's bytes, from finding out their format to queueing their samples.

use std::{
    collections::BTreeMap,
    hash::Hash,
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use rangefuse_core::{Sample, TagId, Timestamp};
use rangefuse_io::{
    Decoder, DecoderSettings, DeviceFormat,
    limits::{MAX_ANCHORS, MAX_ID_BYTES},
};
use rustc_hash::FxHashMap;

use super::{StatedAnchors, Work};
use crate::{
    Error,
    address::Address,
    engine::utc_now,
    limits::{MAX_SENDERS, SILENCE},
    queue::Queue,
    status::Part,
};

/// A device's first bytes are held until they show its format and its period: this many, or for this long.
const HEAD_BYTES: usize = 4096;
const HEAD_TIME: Duration = Duration::from_millis(1500);
/// A format that was guessed is guessed again after this many bytes without a sample.
const MAX_BARREN_BYTES: usize = 16 * 1024;
/// Findings are copied for each review, so once they hold this many anchors or ranges they are reviewed less often.
const LARGE_FINDINGS: usize = 64;
const REVIEW_INTERVAL: Duration = Duration::from_secs(1);
const UNRECOGNISED: &str = "bytes in no known format (check the baud rate, or set ?format=)";

/// An input's options for its decoders.
#[derive(Clone, Default)]
pub(super) struct Decoding {
    pub format: Option<DeviceFormat>,
    pub settings: DecoderSettings,
    /// For samples that name no tag.
    pub tag: Option<TagId>,
}

impl Decoding {
    pub fn from_options(address: &mut Address) -> Result<Self, Error> {
        let rate_hz: Option<f64> = address.option("rate")?;
        if rate_hz.is_some_and(|rate_hz| !(0.001..=1e4).contains(&rate_hz)) {
            return Err(address.error("option `rate` is the ranging cycles a second, from 0.001 to 10000"));
        }
        let host_clock = match address.option::<String>("clock")?.as_deref() {
            None | Some("device") => false,
            Some("host") => true,
            Some(_) => return Err(address.error("option `clock` is device or host")),
        };
        let tag = address.option::<String>("tag")?.map(|tag| tag.as_str().into());
        Ok(Self { format: address.option("format")?, settings: DecoderSettings { rate_hz, host_clock }, tag })
    }
}

/// What all senders of one input share.
#[derive(Clone)]
pub(super) struct Intake {
    pub part: Arc<Part>,
    pub queue: Arc<Queue<Work>>,
    pub decoding: Decoding,
    /// Names a device that names no tag, where the service has other inputs.
    pub place: Option<TagId>,
    pub stated_anchors: StatedAnchors,
}

pub(crate) struct Feed {
    intake: Intake,
    device_name: Option<TagId>,
    decoder: Option<(DeviceFormat, Decoder)>,
    /// Until there is a decoder: the bytes, and where each piece ends and when it came.
    head: Vec<u8>,
    pieces: Vec<(usize, Timestamp)>,
    samples: Vec<Sample>,
    barren_bytes: usize,
    sampled_at: Option<Instant>,
    review_due: Option<Instant>,
    skipped: BTreeMap<&'static str, u64>,
    notices: Vec<String>,
}

impl Feed {
    /// `sender` names a device that names no tag.
    pub(super) fn new(intake: Intake, sender: Option<TagId>) -> Self {
        Self {
            device_name: sender.or_else(|| intake.place.clone()),
            intake,
            decoder: None,
            head: Vec::new(),
            pieces: Vec::new(),
            samples: Vec::new(),
            barren_bytes: 0,
            sampled_at: None,
            review_due: None,
            skipped: BTreeMap::new(),
            notices: Vec::new(),
        }
    }

    /// Takes bytes in pieces of any size. No bytes tell it that time has passed.
    pub fn push(&mut self, bytes: &[u8]) {
        let now = utc_now();
        match &mut self.decoder {
            Some((_, decoder)) => decoder.push(bytes, Some(now), &mut self.samples),
            None => {
                if !bytes.is_empty() {
                    self.head.extend_from_slice(bytes);
                    self.pieces.push((self.head.len(), now));
                }
                let held_s = self.pieces.first().map_or(0.0, |&(_, first)| now.seconds_since(first).abs());
                self.recognise(self.head.len() >= HEAD_BYTES || held_s >= HEAD_TIME.as_secs_f64());
            }
        }
        self.barren_bytes = if self.samples.is_empty() { self.barren_bytes + bytes.len() } else { 0 };
        self.deliver(false);
        if self.barren_bytes > MAX_BARREN_BYTES && self.intake.decoding.format.is_none() {
            self.review();
            (self.decoder, self.barren_bytes) = (None, 0);
        }
    }

    /// Takes a datagram or a broker's message, whose last line needs no line end.
    pub fn push_message(&mut self, bytes: &[u8]) {
        let is_text = bytes.iter().all(|&byte| byte >= b'\t');
        match is_text && !bytes.ends_with(b"\n") {
            true => self.push(&[bytes, b"\n"].concat()),
            false => self.push(bytes),
        }
    }

    /// The sender is gone.
    pub fn finish(mut self) {
        if self.decoder.is_none() {
            self.recognise(true);
        }
        match &mut self.decoder {
            Some((_, decoder)) => decoder.finish(&mut self.samples),
            None => self.intake.part.count_dropped(UNRECOGNISED, self.head.len() as u64),
        }
        self.deliver(true);
    }

    /// Whether samples, or bytes that will give some, came within `span`.
    pub fn is_streaming(&self, span: Duration) -> bool {
        self.sampled_at.is_some_and(|at| at.elapsed() < span) || DeviceFormat::recognise(&self.head).is_some()
    }

    fn recognise(&mut self, is_head_complete: bool) {
        let Decoding { format, settings, .. } = self.intake.decoding;
        // Our own samples carry their times, so they need not wait.
        let may_be_ours = format == Some(DeviceFormat::JsonLines) || self.head.starts_with(b"{");
        if self.head.is_empty() || !is_head_complete && !may_be_ours {
            return;
        }
        let Some(format) = format.or_else(|| DeviceFormat::recognise(&self.head)) else {
            if self.head.len() >= HEAD_BYTES {
                // The end may be the start of the first good record.
                let count = self.head.drain(..self.head.len() - HEAD_BYTES / 8).len();
                self.intake.part.count_dropped(UNRECOGNISED, count as u64);
                self.pieces = vec![(self.head.len(), utc_now())];
            }
            return;
        };
        if is_head_complete || format == DeviceFormat::JsonLines {
            let (head, mut start) = (mem::take(&mut self.head), 0);
            let mut decoder = Decoder::new(format, settings).primed(&head);
            for (end, arrival) in mem::take(&mut self.pieces) {
                decoder.push(&head[mem::replace(&mut start, end)..end], Some(arrival), &mut self.samples);
            }
            if format != DeviceFormat::JsonLines {
                self.intake.part.say(format_args!("reading the format `{}`", format.name()));
            }
            (self.decoder, self.review_due, self.skipped) = (Some((format, decoder)), None, BTreeMap::new());
        }
    }

    fn deliver(&mut self, is_end: bool) {
        if is_end || self.review_due.is_none_or(|due| due <= Instant::now()) {
            self.review();
        }
        let Some((format, _)) = self.decoder.as_ref().filter(|_| !self.samples.is_empty()) else { return };
        let device_name = self.device_name.as_ref().filter(|_| *format != DeviceFormat::JsonLines);
        if let Some(name) = self.intake.decoding.tag.as_ref().or(device_name) {
            let unnamed = self.samples.iter_mut().filter(|sample| sample.tag.as_str().is_empty());
            unnamed.for_each(|sample| sample.tag = name.clone());
        }
        self.sampled_at = Some(Instant::now());
        self.intake.part.count_passed(self.samples.len());
        self.intake.queue.offer(self.samples.drain(..).map(Work::Sample));
    }

    /// Passes on what the decoder has found besides samples.
    fn review(&mut self) {
        let Some((_, decoder)) = &self.decoder else { return };
        let (findings, part) = (decoder.findings(), &self.intake.part);
        let is_large = findings.anchors.len() + findings.anchor_ranges.len() >= LARGE_FINDINGS;
        self.review_due = is_large.then(|| Instant::now() + REVIEW_INTERVAL);
        for (what, count) in findings.skipped {
            part.count_dropped(what, count - self.skipped.insert(what, count).unwrap_or(0));
        }
        findings.notices.iter().filter(|notice| !self.notices.contains(notice)).for_each(|notice| part.say(notice));
        self.notices = findings.notices;
        for anchor in findings.anchors {
            let mut stated = self.intake.stated_anchors.lock().unwrap();
            if stated.len() < MAX_ANCHORS && stated.iter().all(|known| known.id != anchor.id) {
                stated.push(anchor);
            }
        }
    }
}

/// The feeds of an input whose messages come from many senders.
pub(super) struct Feeds<K> {
    intake: Intake,
    by_sender: FxHashMap<K, (Feed, Instant)>,
    swept_at: Instant,
}

impl<K: Hash + Eq + Clone> Feeds<K> {
    pub fn new(intake: Intake) -> Self {
        Self { intake, by_sender: FxHashMap::default(), swept_at: Instant::now() }
    }

    pub fn push_message(&mut self, sender: &K, name_of: impl Fn(&K) -> String, bytes: &[u8]) {
        if self.swept_at.elapsed() >= SILENCE / 10 {
            let gone = self.by_sender.extract_if(|_, (_, heard_at)| heard_at.elapsed() >= SILENCE);
            gone.for_each(|(_, (feed, _))| feed.finish());
            self.swept_at = Instant::now();
        }
        if !self.by_sender.contains_key(sender) {
            if self.by_sender.len() == MAX_SENDERS {
                return self.intake.part.count_dropped("messages of senders beyond the limit", 1);
            }
            // Topics differ at their ends.
            let name = name_of(sender);
            let name = &name[name.ceil_char_boundary(name.len().saturating_sub(MAX_ID_BYTES))..];
            let feed = Feed::new(self.intake.clone(), Some(name.into()));
            self.by_sender.insert(sender.clone(), (feed, Instant::now()));
        }
        let (feed, heard_at) = self.by_sender.get_mut(sender).expect("it was just added");
        *heard_at = Instant::now();
        feed.push_message(bytes);
    }
}
