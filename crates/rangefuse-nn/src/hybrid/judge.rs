//! Runs the network for many tags at once: frames queue up until some tag needs its answer.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rangefuse_core::adaptive::{Frame, Judge, Judgements, MAX_SLOTS};

use super::network::{HybridNetwork, judgement};
use crate::layers::XlstmState;

/// Larger batches are no faster, as they outgrow the cache.
const MAX_BATCH_TAGS: usize = 64;

/// Makes the judges of tags that are tracked together. Clones share one queue.
#[derive(Clone)]
pub struct Judges(Arc<Mutex<Queue>>);

/// One tag's place in the queue.
pub struct NetworkJudge {
    judges: Judges,
    tag: usize,
}

struct Queue {
    network: Arc<HybridNetwork>,
    states: [XlstmState; 3],
    tag_streams: Streams,
    link_streams: Streams,
    /// By tag stream.
    tags: Vec<Tag>,
    waiting: Vec<(usize, Frame)>,
}

#[derive(Clone, Default)]
struct Tag {
    link_streams: [Option<usize>; MAX_SLOTS],
    answer: Option<Judgements>,
}

/// Hands out stream numbers, reusing those given back.
#[derive(Default)]
struct Streams {
    count: usize,
    free: Vec<usize>,
}

impl Streams {
    fn take(&mut self, states: &mut [XlstmState]) -> usize {
        let stream = self.free.pop().unwrap_or(self.count);
        self.count = self.count.max(stream + 1);
        for state in states {
            state.resize(self.count);
            state.reset(stream);
        }
        stream
    }
}

impl Judges {
    pub(super) fn new(network: Arc<HybridNetwork>) -> Self {
        let (states, tags, waiting) = (network.states(), Vec::new(), Vec::new());
        let [tag_streams, link_streams] = Default::default();
        Self(Arc::new(Mutex::new(Queue { network, states, tag_streams, link_streams, tags, waiting })))
    }

    pub fn new_judge(&self) -> NetworkJudge {
        let queue = &mut *self.queue();
        let tag = queue.tag_streams.take(&mut queue.states[1..]);
        queue.tags.resize(queue.tag_streams.count, Tag::default());
        NetworkJudge { judges: self.clone(), tag }
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Judge for NetworkJudge {
    fn post(&mut self, frame: Frame) {
        let queue = &mut *self.judges.queue();
        for link in frame.links.iter().filter(|link| link.is_new) {
            let stream = &mut queue.tags[self.tag].link_streams[link.slot];
            queue.link_streams.free.extend(*stream);
            *stream = Some(queue.link_streams.take(&mut queue.states[..1]));
        }
        queue.waiting.push((self.tag, frame));
    }

    fn answer(&mut self) -> Judgements {
        let mut queue = self.judges.queue();
        if queue.tags[self.tag].answer.is_none() {
            queue.answer_all();
        }
        queue.tags[self.tag].answer.take().unwrap_or_default()
    }
}

impl Drop for NetworkJudge {
    fn drop(&mut self) {
        let queue = &mut *self.judges.queue();
        queue.waiting.retain(|(tag, _)| *tag != self.tag);
        queue.link_streams.free.extend(std::mem::take(&mut queue.tags[self.tag]).link_streams.into_iter().flatten());
        queue.tag_streams.free.push(self.tag);
    }
}

impl Queue {
    fn answer_all(&mut self) {
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.sort_by_key(|(_, frame)| frame.links.len());
        for alike in waiting.chunk_by(|(_, a), (_, b)| a.links.len() == b.links.len()) {
            alike.chunks(MAX_BATCH_TAGS).for_each(|batch| self.answer_batch(batch));
        }
    }

    fn answer_batch(&mut self, batch: &[(usize, Frame)]) {
        let rows = || {
            (0..batch[0].1.links.len())
                .flat_map(|link| batch.iter().map(move |(tag, frame)| (*tag, &frame.links[link])))
        };
        let link_streams: Vec<_> = rows().filter_map(|(tag, link)| self.tags[tag].link_streams[link.slot]).collect();
        let tag_streams: Vec<_> = batch.iter().map(|(tag, _)| *tag).collect();
        let features = [
            rows().flat_map(|(_, link)| link.features).collect(),
            batch.iter().flat_map(|(_, frame)| frame.motion).collect(),
            batch.iter().flat_map(|(_, frame)| frame.heading).collect(),
        ];
        let outputs = self.network.step(features, &mut self.states, [&link_streams, &tag_streams, &tag_streams]);
        for ((tag, link), outputs) in rows().zip(outputs.as_chunks().0) {
            self.tags[tag].answer.get_or_insert_default()[link.slot] = judgement(outputs);
        }
    }
}
