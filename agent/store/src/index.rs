//! What is live and where it lies, and the entries that change that.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use rangemap::RangeSet;
use serde::{Deserialize, Serialize};

/// A block with fewer raw bytes compresses markedly worse than a full one.
const WELL_FILLED: u64 = 32 << 10;

/// Where a stored block lies.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Place {
    pub segment: u32,
    pub offset: u32,
    pub size: u32,
}

/// A block answers for the live positions of its span. The spans of a queue never overlap.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Block {
    pub first: u64,
    pub end: u64,
    pub place: Place,
    /// The bytes of the heads and bodies that it was written with.
    raw: u32,
    written: u32,
    pub live: u32,
}

impl Block {
    fn pro_rata(&self, bytes: u32) -> u64 {
        u64::from(bytes) * u64::from(self.live) / u64::from(self.written)
    }

    pub fn live_raw(&self) -> u64 {
        self.pro_rata(self.raw)
    }

    pub fn live_size(&self) -> u64 {
        self.pro_rata(self.place.size)
    }

    pub fn is_small(&self) -> bool {
        u64::from(self.raw) < WELL_FILLED && (self.written as usize) < crate::block::MOST_RECORDS / 4
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct StoredBlob {
    pub id: u64,
    pub len: u64,
    pub file_size: u64,
}

/// The description of one frame, whose blocks follow it in the order given here.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Entry<'a> {
    /// Counts checkpoints from 1. It is 0 in a pack.
    pub sequence: u64,
    /// Records added by all earlier checkpoints, from which recovery knows how many a gap held.
    pub added_before: u64,
    #[serde(borrow)]
    pub queues: Vec<QueueEntry<'a>>,
    #[serde(borrow)]
    pub state: Vec<(&'a str, Option<&'a [u8]>)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct QueueEntry<'a> {
    pub name: &'a str,
    pub removed: Vec<Range<u64>>,
    pub blocks: Vec<BlockEntry>,
    pub blobs: Vec<(u64, StoredBlob)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct BlockEntry {
    pub positions: Vec<Range<u64>>,
    pub raw: u32,
    pub size: u32,
}

impl BlockEntry {
    fn block(&self, place: Place) -> Option<Block> {
        let (first, end) = (self.positions.first()?.start, self.positions.last()?.end);
        let written = count(self.positions.iter().cloned()) as u32;
        Some(Block { first, end, place, raw: self.raw, written, live: written })
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Queue {
    pub next_position: u64,
    pub live: RangeSet<u64>,
    pub blocks: VecDeque<Block>,
    /// By the position of the live record that names it.
    pub blobs: BTreeMap<u64, StoredBlob>,
}

impl Queue {
    pub fn live_within(&self, span: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let Range { start, end } = span;
        self.live.overlapping(span).map(move |live| live.start.max(start)..live.end.min(end))
    }

    /// The index of the first block that ends after `position`.
    pub fn block_from(&self, position: u64) -> usize {
        self.blocks.partition_point(|block| block.end <= position)
    }

    fn remove(&mut self, range: Range<u64>, loads: &mut Loads, dropped_blobs: &mut Vec<u64>) {
        let start = self.block_from(range.start);
        let (mut next, mut kept) = (start, start);
        while let Some(mut block) = self.blocks.get(next).copied().filter(|block| block.first < range.end) {
            loads.subtract(&block);
            block.live -= count(self.live_within(block.first.max(range.start)..block.end.min(range.end))) as u32;
            if block.live > 0 {
                loads.add(&block);
                self.blocks[kept] = block;
                kept += 1;
            }
            next += 1;
        }
        self.blocks.drain(kept..next);
        dropped_blobs.extend(self.blobs.extract_if(range.clone(), |_, _| true).map(|(_, blob)| blob.id));
        self.live.remove(range);
    }

    /// Takes a span without live positions away from the blocks around it, so that another can answer for it.
    fn clear(&mut self, span: Range<u64>, loads: &mut Loads) {
        let start = self.block_from(span.start);
        let count_before_end = self.blocks.range(start..).take_while(|block| block.first < span.end).count();
        let around: Vec<Block> = self.blocks.drain(start..start + count_before_end).collect();
        for whole in around.into_iter().rev() {
            loads.subtract(&whole);
            for part in [span.end..whole.end, whole.first..span.start].into_iter().filter(|part| !part.is_empty()) {
                let live = count(self.live_within(part.clone())) as u32;
                if live > 0 {
                    let block = Block { first: part.start, end: part.end, live, ..whole };
                    loads.add(&block);
                    self.blocks.insert(start, block);
                }
            }
        }
    }

    /// Adds a block for the parts of its span that no other has. Only a salvage meets a position twice.
    fn add(&mut self, entry: &BlockEntry, place: Place, loads: &mut Loads) {
        let Some(whole) = entry.block(place) else { return };
        self.next_position = self.next_position.max(whole.end);
        let mut first = whole.first;
        while first < whole.end {
            let index = self.block_from(first);
            let (end, resume) = self.blocks.get(index).map_or((u64::MAX, u64::MAX), |next| (next.first, next.end));
            let end = end.min(whole.end);
            let parts = entry.positions.iter().map(|range| range.start.max(first)..range.end.min(end));
            let parts = parts.filter(|range| !range.is_empty());
            let block = Block { first, end, live: count(parts.clone()) as u32, ..whole };
            if block.live > 0 {
                self.live.extend(parts);
                loads.add(&block);
                self.blocks.insert(index, block);
            }
            first = resume;
        }
    }
}

pub(crate) fn count(ranges: impl Iterator<Item = Range<u64>>) -> u64 {
    ranges.map(|range| range.end - range.start).sum()
}

/// What is live in one segment.
#[derive(Clone, Copy, Default)]
pub(crate) struct Load {
    pub records: u64,
    pub bytes: u64,
    /// The part of `bytes` that repacking would not shrink.
    pub dense_bytes: u64,
}

/// The load of each segment that has any.
#[derive(Default)]
pub(crate) struct Loads(pub BTreeMap<u32, Load>);

impl Loads {
    pub fn of(&self, segment: u32) -> Load {
        self.0.get(&segment).copied().unwrap_or_default()
    }

    fn add(&mut self, block: &Block) {
        self.change(block, |total, part| total + part);
    }

    fn subtract(&mut self, block: &Block) {
        self.change(block, |total, part| total - part);
    }

    fn change(&mut self, block: &Block, combine: fn(u64, u64) -> u64) {
        let load = self.0.entry(block.place.segment).or_default();
        load.records = combine(load.records, block.live.into());
        load.bytes = combine(load.bytes, block.live_size());
        load.dense_bytes = combine(load.dense_bytes, if block.is_small() { 0 } else { block.live_size() });
        if load.records == 0 {
            self.0.remove(&block.place.segment);
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Index {
    /// That of the last checkpoint applied.
    pub sequence: u64,
    pub added: u64,
    /// The highest blob id that a checkpoint ever named. None is named for two contents.
    pub last_blob: u64,
    pub queues: BTreeMap<String, Queue>,
    pub state: BTreeMap<String, Vec<u8>>,
    state_bytes: u64,
    #[serde(skip)]
    pub loads: Loads,
}

impl Index {
    /// Applies a frame whose blocks start at `offset`. Returns the blob of each removed record that had one.
    pub fn apply(&mut self, entry: &Entry<'_>, segment: u32, mut offset: u32) -> Vec<u64> {
        let mut dropped_blobs = Vec::new();
        let mut added = entry.added_before;
        for change in &entry.queues {
            let queue = self.queues.entry(change.name.to_owned()).or_default();
            for range in change.removed.iter().filter(|range| !range.is_empty()) {
                queue.remove(range.clone(), &mut self.loads, &mut dropped_blobs);
                let first = change.blocks.first().and_then(|block| block.positions.first());
                if first.is_some_and(|first| range.contains(&first.start)) {
                    queue.clear(range.clone(), &mut self.loads);
                }
            }
            for block in &change.blocks {
                queue.add(block, Place { segment, offset, size: block.size }, &mut self.loads);
                offset += block.size;
                added += count(block.positions.iter().cloned());
            }
            queue.blobs.extend(change.blobs.iter().copied().filter(|(position, _)| queue.live.contains(position)));
            self.last_blob = change.blobs.iter().map(|(_, blob)| blob.id).fold(self.last_blob, u64::max);
        }
        for &(key, value) in &entry.state {
            let size = |value: &[u8]| (key.len() + value.len()) as u64;
            let old = match value {
                Some(value) => self.state.insert(key.to_owned(), value.to_owned()),
                None => self.state.remove(key),
            };
            self.state_bytes = self.state_bytes + value.map_or(0, size) - old.as_deref().map_or(0, size);
        }
        if entry.sequence > 0 {
            (self.sequence, self.added) = (entry.sequence, added);
        }
        dropped_blobs
    }

    /// Puts one block in the place of a run of blocks that have the same live positions.
    pub fn replace(&mut self, queue: &str, run: Range<usize>, entry: &BlockEntry, place: Place) {
        let (Some(queue), Some(block)) = (self.queues.get_mut(queue), entry.block(place)) else { return };
        queue.blocks.drain(run.clone()).for_each(|old| self.loads.subtract(&old));
        self.loads.add(&block);
        queue.blocks.insert(run.start, block);
    }

    /// Derives what a snapshot leaves out.
    pub fn count_loads(&mut self) {
        self.queues.values().flat_map(|queue| &queue.blocks).for_each(|block| self.loads.add(block));
    }

    /// Roughly the size of a snapshot.
    pub fn weight(&self) -> u64 {
        let parts = |queue: &Queue| 2 + queue.blocks.len() + queue.blobs.len() + queue.live.len();
        self.state_bytes + 24 * self.queues.values().map(parts).sum::<usize>() as u64
    }

    pub fn rest(&mut self) {
        self.queues.values_mut().for_each(|queue| queue.blocks.shrink_to_fit());
    }
}
