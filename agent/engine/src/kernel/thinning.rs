//! Keeping an even sample of a backlog, which gets sparser as the outage goes on.
//!
//! ```text
//!   one in 2^(level + 1)        one in 2^level          all
//!   .................. halved .................. whole ......
//! ```
//!
//! A pass halves the sample from the front, only as fast as room is needed, and new items join it a stretch at a time.
//! What stays is written anew without gaps, so that the room is freed and the index does not grow by a range for each.

use std::ops::Range;

use rangemap::RangeSet;
use serde::{Deserialize, Serialize};
use weir_store::{QueueChange, QueueInfo, Records, Store};

use super::shedding::count;

/// The newest items stay whole until they are this part of the backlog.
const WHOLE_PART: u64 = 8;
const HIGHEST_LEVEL: u32 = 40;
/// These bound the memory and time of one step.
const MOST_BYTES: usize = 256 * 1024;
const MOST_RECORDS: usize = 4096;
const MOST_PAGES: usize = 64;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Density {
    level: u32,
    halved: u64,
    whole: u64,
}

/// A step that is still to be read.
pub struct Thinning {
    queue: usize,
    id: String,
    /// Where the items that stay will start.
    first: u64,
    /// Every live position in here is resting.
    stretch: Range<u64>,
    /// Whether the stretch has new items, rather than part of the sample.
    is_whole: bool,
    density: Density,
    wanted: u64,
}

/// A step that is ready to be written.
pub struct Sample {
    pub(super) queue: usize,
    pub(super) span: Range<u64>,
    pub(super) change: QueueChange,
    pub(super) density: Density,
    pub(super) kept: u64,
    pub(super) dropped: u64,
    pub(super) damaged: u64,
}

impl Thinning {
    /// Finds where about `wanted` items can go, unless too few are resting.
    pub(super) fn plan(
        queue: usize,
        info: &QueueInfo,
        resting: RangeSet<u64>,
        mut density: Density,
        wanted: u64,
    ) -> Option<Self> {
        let within = |part: Range<u64>| {
            let Range { start, end } = part;
            resting.overlapping(part).map(move |it| it.start.max(start)..it.end.min(end)).filter(|it| !it.is_empty())
        };
        let all = count(resting.iter().cloned());
        if all <= wanted {
            return None;
        }
        if within(0..density.whole).next().is_none() {
            // The last outage has drained.
            density = Density::default();
        }
        if density.level == 0 {
            density.whole = info.next_position;
        }
        if density.halved > 0 && within(density.halved..density.whole).next().is_none() {
            (density.level, density.halved) = ((density.level + 1).min(HIGHEST_LEVEL), 0);
        }
        let is_whole = count(within(density.whole..u64::MAX)) > all / WHOLE_PART;
        let part = if is_whole { density.whole..u64::MAX } else { density.halved..density.whole };
        let start = within(part.clone()).next()?.start;
        let live: RangeSet<u64> = info.live.iter().cloned().collect();
        let rest = start..part.end;
        let in_use = resting.gaps(&rest).find_map(|gap| Some(live.overlapping(&gap).next()?.start.max(gap.start)));
        let first = info.live.iter().rfind(|range| range.start < start).map_or(start, |range| range.end.min(start));
        let stretch = start..in_use.unwrap_or(part.end);
        Some(Self { queue, id: info.name.clone(), first, stretch, is_whole, density, wanted })
    }

    pub fn sample(self, store: &mut Store) -> Result<Sample, weir_store::Error> {
        let (mut added, mut dropped, mut damaged, mut end) = (Records::default(), 0, 0, self.stretch.start);
        for _ in 0..MOST_PAGES {
            let page = store.read(&self.id, end)?;
            let Some(page_end) = page.end() else { break };
            end = page_end.min(self.stretch.end);
            for (&position, record) in page.positions.iter().zip(page.records.iter()) {
                // One block may name thousands of files.
                if position >= end || (record.blob.is_some() && dropped >= self.wanted) {
                    end = end.min(position);
                    break;
                } else if self.keeps(position) {
                    added.push(record);
                } else {
                    dropped += 1;
                }
            }
            damaged += page.lost.iter().map(|lost| lost.end.min(end).saturating_sub(lost.start)).sum::<u64>();
            let is_full = added.bytes() >= MOST_BYTES || added.len() >= MOST_RECORDS;
            if is_full || dropped >= self.wanted || end == self.stretch.end {
                break;
            }
        }
        let Self { queue, id, first, mut density, .. } = self;
        *(if self.is_whole { &mut density.whole } else { &mut density.halved }) = end;
        let (span, kept) = (first..end, added.len() as u64);
        let change = QueueChange { queue: id, first, added, removed: vec![span.clone()] };
        Ok(Sample { queue, span, change, density, kept, dropped, damaged })
    }

    /// One of each group of neighbours stays. It is drawn by lot, since with a fixed place in the group some of the
    /// sensors that take turns would lose every reading.
    fn keeps(&self, position: u64) -> bool {
        let bits = if self.is_whole { self.density.level } else { 1 };
        let group = (position >> bits) ^ (u64::from(self.density.level) << 56);
        fastrand::Rng::with_seed(group).u64(..1 << bits) == position % (1 << bits)
    }
}
