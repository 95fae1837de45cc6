//! The timeline of when each link was judged blocked.

use std::collections::HashMap;

use rangefuse_core::LinkReport;

use super::{
    axis::{Tick, TimeAxis},
    errors::JOINED_GAP_S,
    path::Path,
};

const TIME_SLICES: usize = 400;
/// With more links than this, those with the most blocked ranges are shown.
const MOST_ROWS: usize = 40;
const BLOCKED_ABOVE_PROBABILITY: f64 = 0.5;

pub(super) struct LinkChart {
    pub title: String,
    pub ticks: Vec<Tick>,
    pub rows: Vec<Row>,
    pub rows_left_out: usize,
}

pub(super) struct Row {
    pub name: String,
    pub blocked_percent: f64,
    /// Stretches with no blocked range, with up to half blocked, and with more.
    pub stretches: [Path; 3],
}

#[derive(Clone, Copy, Default)]
struct Count {
    judged: usize,
    blocked: usize,
}

impl Count {
    fn of(slices: &[(usize, Self)]) -> Self {
        slices.iter().fold(Self::default(), |total, (_, count)| total.plus(*count))
    }

    fn plus(self, other: Self) -> Self {
        Self { judged: self.judged + other.judged, blocked: self.blocked + other.blocked }
    }

    fn shade(self) -> usize {
        usize::from(self.blocked > 0) + usize::from(2 * self.blocked > self.judged)
    }
}

impl LinkChart {
    /// `None` if the method judged no link.
    pub fn new(reports: impl IntoIterator<Item = LinkReport>, time: &TimeAxis) -> Option<Self> {
        let mut slices_by_link = HashMap::<_, Vec<(usize, Count)>>::new();
        for report in reports {
            let Some((probability, slice)) = report.nlos_probability.zip(time.slice(report.time, TIME_SLICES)) else {
                continue;
            };
            let count = Count { judged: 1, blocked: usize::from(probability > BLOCKED_ABOVE_PROBABILITY) };
            let slices = slices_by_link.entry((report.tag, report.anchor)).or_default();
            match slices.binary_search_by_key(&slice, |(slice, _)| *slice) {
                Ok(found) => slices[found].1 = slices[found].1.plus(count),
                Err(place) => slices.insert(place, (slice, count)),
            }
        }
        let mut links: Vec<_> = slices_by_link.into_iter().collect();
        let (first_tag, _) = &links.first()?.0;
        let several_tags = links.iter().any(|((tag, _), _)| tag != first_tag);
        let rows_left_out = links.len().saturating_sub(MOST_ROWS);
        links.sort_by_cached_key(|(link, slices)| (std::cmp::Reverse(Count::of(slices).blocked), link.clone()));
        links.truncate(MOST_ROWS);
        // Shorter names first puts A2 before A10.
        links.sort_by_key(|((tag, anchor), _)| (tag.clone(), anchor.as_str().len(), anchor.clone()));

        let joined_slices = time.slices_in(JOINED_GAP_S, TIME_SLICES);
        let rows = links.into_iter().map(|((tag, anchor), slices)| {
            let total = Count::of(&slices);
            Row {
                name: if several_tags { format!("{tag} – {anchor}") } else { anchor.to_string() },
                blocked_percent: 100.0 * total.blocked as f64 / total.judged as f64,
                stretches: stretches(&slices, joined_slices),
            }
        });
        Some(Self { title: time.title(), ticks: time.ticks(), rows: rows.collect(), rows_left_out })
    }
}

/// A judgement lasts until the link's next one, unless the link falls silent.
fn stretches(slices: &[(usize, Count)], joined_slices: usize) -> [Path; 3] {
    let mut paths = <[Path; 3]>::default();
    let joined = |earlier: usize, later: usize| later - earlier <= joined_slices;
    let mut runs = slices.chunk_by(|a, b| a.1.shade() == b.1.shade() && joined(a.0, b.0)).peekable();
    while let Some(run) = runs.next() {
        let ((first, count), (last, _)) = (run[0], run[run.len() - 1]);
        let end = runs.peek().map(|next| next[0].0).filter(|&next| joined(last, next)).unwrap_or(last + 1);
        let path = &mut paths[count.shade()];
        path.move_to([first as f64 / TIME_SLICES as f64, 0.5]);
        path.line_to([end as f64 / TIME_SLICES as f64, 0.5]);
    }
    paths
}
