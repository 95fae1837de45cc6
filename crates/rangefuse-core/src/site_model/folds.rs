//! Deals the recordings into folds, so that a model is judged on motion that it has not seen.

use std::ops::Range;

use super::{Episode, Label, grid::Bounds};
use crate::Timestamp;

const MOST_FOLDS: usize = 4;
/// A lone walk is cut into this many blocks of time.
const BLOCKS: usize = 3;
/// Tags that stay this close, as a share of the ground they cover, ride on one carrier.
const TOGETHER_SHARE: f64 = 0.15;
const TOGETHER_M: f64 = 2.0;
/// Less truth than this cannot judge a model.
const LEAST_TRUTH_S: f64 = 15.0;

/// A stretch of an episode that belongs to one fold.
#[derive(Clone, Debug)]
pub struct Block {
    pub episode: usize,
    pub times: Range<Timestamp>,
    pub fold: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Folds {
    pub count: usize,
    pub blocks: Vec<Block>,
    /// Whether there is enough truth to judge by.
    pub have_truth: bool,
}

impl Folds {
    pub fn new(episodes: &[Episode]) -> Self {
        let have_truth = episodes.iter().map(truth_s).sum::<f64>() >= LEAST_TRUTH_S;
        let can_judge = |walk: &Vec<usize>| !have_truth || walk.iter().any(|&index| truth_s(&episodes[index]) > 0.0);
        let (mut judges, others): (Vec<_>, Vec<_>) = walks(episodes).into_iter().partition(can_judge);
        let duration_s = |walk: &Vec<usize>| walk.iter().map(|&index| episodes[index].duration_s()).sum::<f64>();
        judges.sort_by(|a, b| duration_s(b).total_cmp(&duration_s(a)));
        // A walk that is most of the data would leave too little to learn from when it is held out whole.
        let total_s: f64 = judges.iter().map(duration_s).sum();
        let first_cuts = if duration_s(&judges[0]) > 0.75 * total_s { BLOCKS } else { 1 };
        let count = (judges.len() + first_cuts - 1).min(MOST_FOLDS);
        let (mut blocks, mut turn) = (Vec::new(), 0);
        for (rank, walk) in judges.iter().chain(&others).enumerate() {
            let cuts = if rank == 0 { first_cuts } else { 1 };
            for &episode in walk {
                let times = episodes[episode].cut(cuts);
                blocks.extend(times.enumerate().map(|(cut, times)| Block {
                    episode,
                    times,
                    fold: (turn + cut) % count,
                }));
            }
            turn += cuts;
        }
        Self { count, blocks, have_truth }
    }

    /// A block's labels, or those of them that are truth if there is enough.
    pub fn judging_labels<'a>(
        &'a self,
        block: &'a Block,
        episodes: &'a [Episode],
    ) -> impl Iterator<Item = (Timestamp, &'a Label)> {
        block.labels(episodes).filter(|(_, label)| label.is_truth || !self.have_truth)
    }

    /// The fold of an episode that was not cut.
    pub fn of_whole(&self, episode: usize) -> Option<usize> {
        let mut blocks = self.blocks.iter().filter(|block| block.episode == episode);
        blocks.next().filter(|_| blocks.next().is_none()).map(|block| block.fold)
    }
}

impl Block {
    pub fn labels<'a>(&'a self, episodes: &'a [Episode]) -> impl Iterator<Item = (Timestamp, &'a Label)> + Clone {
        episodes[self.episode].labels.iter().filter(|(time, _)| self.times.contains(time))
    }

    pub fn samples<'a>(&self, episodes: &'a [Episode]) -> &'a [crate::Sample] {
        let samples = &episodes[self.episode].samples;
        let index_of = |time: Timestamp| samples.partition_point(|sample| sample.time < time);
        &samples[index_of(self.times.start)..index_of(self.times.end)]
    }
}

impl Episode {
    /// Consecutive spans with equal shares of the truth, or of the time where there is none.
    fn cut(&self, count: usize) -> impl Iterator<Item = Range<Timestamp>> {
        let known: Vec<_> = self.labels.iter().filter(|(_, label)| label.is_truth).map(|(time, _)| time).collect();
        let edge = move |cut: usize| match known.get(known.len() * cut / count) {
            Some(&time) if cut > 0 => time,
            _ => self.start().plus_seconds((self.duration_s() + 1e-3) * cut as f64 / count as f64),
        };
        (0..count).map(move |cut| edge(cut)..edge(cut + 1))
    }
}

pub fn truth_s(episode: &Episode) -> f64 {
    episode.labels.iter().filter(|(_, label)| label.is_truth).count() as f64 * super::labels::LABEL_INTERVAL_S
}

/// Groups the episodes that share one motion.
fn walks(episodes: &[Episode]) -> Vec<Vec<usize>> {
    let mut walks: Vec<Vec<usize>> = Vec::new();
    for (index, episode) in episodes.iter().enumerate() {
        let bounds = Bounds::of(episode.labels.iter().map(|(_, label)| label.position_site_m.xy()));
        let near_m = bounds.map_or(0.0, |bounds| (TOGETHER_SHARE * bounds.size_m().norm()).min(TOGETHER_M));
        let probes: Vec<_> = episode.labels.iter().step_by(20).collect();
        let rides_with = |other: &Episode| {
            let others = probes.iter().filter_map(|(time, label)| Some((other.labels.at(*time)?, label)));
            let near = others.filter(|(a, b)| (a.position_site_m - b.position_site_m).xy().norm() < near_m);
            4 * near.count() > 3 * probes.len()
        };
        match walks.iter_mut().find(|walk| rides_with(&episodes[walk[0]])) {
            Some(walk) => walk.push(index),
            None => walks.push(vec![index]),
        }
    }
    walks
}
