//! Giving room back: repacking, copying forward, snapshots and deletion.
//!
//! Live blocks move from a wasteful segment to a pack. Only a snapshot records the move, so the old segment stays
//! until one is written. A snapshot in turn waits until it frees or skips a multiple of its own size, which keeps the
//! bytes written proportional to the bytes committed.

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use crate::block::{self, MOST_RECORDS};
use crate::codec::CHUNK_SIZE;
use crate::disk::allocated;
use crate::error::unless_gone;
use crate::format::SegmentKind;
use crate::index::{Block, Entry, Place, Queue, QueueEntry};
use crate::segment::{NewFrame, OpenSegment, Segment};
use crate::snapshot::{self, Mark};
use crate::store::contains;
use crate::{Error, Records, Store};

/// How many journal segments start-up may have to scan, for an index of ordinary size.
const LONGEST_TAIL: usize = 8;
/// Bounds the time of one step.
const LONGEST_RUN: usize = 2048;

impl Store {
    /// Does one short step of upkeep, and says whether to call again. Writes nothing when nothing is due.
    pub fn maintain(&mut self) -> Result<bool, Error> {
        self.close_wasteful_segments();
        if self.blobs.collect()? || self.delete_segment()? {
            return Ok(true);
        }
        let worked = if self.snapshot_is_due() { self.write_snapshot().map(|()| true) } else { self.vacate() };
        let worked = worked.and_then(|worked| Ok(worked || self.encrypt_blob()?));
        if matches!(worked, Ok(true)) {
            return Ok(true);
        }
        let was_full = self.shared().disk_full.load(Relaxed);
        match worked.and(self.reserve.rebuild(&self.blobs.0)).map_err(Error::from) {
            // `usage` tells of it, and draining is the cure.
            Err(error) if !error.is_disk_full() => Err(error),
            Err(_) => Ok(false),
            // Encrypting old files waits for room.
            Ok(()) => Ok(was_full && !self.shared().disk_full.load(Relaxed) && self.plain_files() > 0),
        }
    }

    /// While set, live blocks are copied only to end a full disk or to encrypt them. Empty segments still go.
    pub fn defer_repacking(&mut self, is_deferred: bool) {
        self.defers_repacking = is_deferred;
    }

    fn close_wasteful_segments(&mut self) {
        let (loads, limit) = (&self.index.loads, self.options.segment_size / 4);
        self.journal.take_if(|journal| journal.end - loads.of(journal.id).dense_bytes > limit);
        self.pack.take_if(|pack| {
            let live = loads.of(pack.id).bytes;
            live == 0 || (pack.end > live + limit && pack.end / 2 > live)
        });
    }

    fn closed_segments(&self) -> impl Iterator<Item = (u32, &Segment)> {
        let open = [&self.journal, &self.pack].map(|open| open.as_ref().map(|open| open.id));
        self.segments.iter().map(|(id, segment)| (*id, segment)).filter(move |(id, _)| !open.contains(&Some(*id)))
    }

    fn empty_segments(&self) -> impl Iterator<Item = (u32, &Segment)> {
        self.closed_segments().filter(|(id, _)| self.index.loads.of(*id).records == 0)
    }

    fn is_in_tail(&self, id: u32, segment: &Segment) -> bool {
        segment.kind == SegmentKind::Journal && id >= self.mark.tail_segment
    }

    fn delete_segment(&mut self) -> io::Result<bool> {
        let unneeded = |(id, segment): &(u32, &Segment)| !segment.vacated && !self.is_in_tail(*id, segment);
        let Some((id, segment)) = self.empty_segments().find(unneeded) else { return Ok(false) };
        unless_gone(self.shared().disk.remove(&segment.name(id)))?;
        self.segments.remove(&id);
        self.shared().wear.changed_directory();
        // An open file keeps its room.
        self.reading.take_if(|(reading, _)| *reading == id);
        Ok(true)
    }

    fn snapshot_is_due(&self) -> bool {
        let room = |weight: u64| snapshot::COPIES.len() as u64 * allocated(weight.max(1));
        let cost = room(self.index.weight());
        let freed = self.empty_segments().map(|(_, segment)| allocated(segment.size)).sum::<u64>()
            + room(self.mark.weight).saturating_sub(cost);
        let tail = self.segments.range(self.mark.tail_segment..).filter(|(id, segment)| self.is_in_tail(**id, segment));
        let (count, bytes) = tail.fold((0, 0), |(count, bytes), (_, segment)| (count + 1, bytes + segment.size));
        let worthwhile = if self.shared().disk_full.load(Relaxed) { cost / 2 } else { 2 * cost };
        // However little it frees, a snapshot lets the last plain segments go.
        let mut plain = self.segments.keys().take_while(|id| self.is_leftover(**id)).peekable();
        let ends_plain = plain.peek().is_some() && plain.all(|id| self.index.loads.of(*id).records == 0);
        self.snapshot_needs_repair
            || self.awaits_encryption
            || ends_plain
            || freed >= worthwhile
            || (count > LONGEST_TAIL && bytes >= 16 * cost)
    }

    pub(crate) fn write_snapshot(&mut self) -> io::Result<()> {
        let (tail_segment, tail_offset) =
            self.journal.as_ref().map_or((self.next_segment, 0), |open| (open.id, open.end));
        // A snapshot that fails may still have reached the disk, so its number is never used again.
        self.mark.generation += 1;
        let mark = Mark {
            tail_segment,
            tail_offset,
            next_segment: self.next_segment,
            weight: self.index.weight(),
            ..self.mark
        };
        self.snapshot_size = snapshot::write(&self.blobs.0, &mut self.reserve, &mark, &self.index)?;
        self.mark = mark;
        (self.snapshot_needs_repair, self.awaits_encryption) = (false, false);
        self.in_doubt = None;
        self.segments.values_mut().for_each(|segment| segment.vacated = false);
        Ok(())
    }

    fn is_wasteful(&self, id: u32, segment: &Segment) -> bool {
        let load = self.index.loads.of(id);
        let (useful, whole, least) = match segment.kind {
            SegmentKind::Journal => (load.dense_bytes, segment.size, segment.size / 8 * 7),
            SegmentKind::Pack => (load.bytes, segment.filled, segment.filled / 2),
        };
        // A segment at the front of a queue is about to empty by itself, and on a full disk a copy must pay well.
        let is_front = |queue: &Queue| queue.blocks.front().is_some_and(|block| block.place.segment == id);
        let is_next_to_be_replaced = |(name, ends): (&String, &[u64; 2])| {
            let next = |end: &u64| self.index.queues.get(name).and_then(|it| it.blocks.get(it.block_from(*end)));
            ends.iter().filter_map(next).any(|block| block.place.segment == id)
        };
        let is_full = self.shared().disk_full.load(Relaxed);
        let patient = || {
            is_full || self.index.queues.values().any(is_front) || self.replaced_to.iter().any(is_next_to_be_replaced)
        };
        let is_plain = self.is_leftover(id) && !is_full;
        let pays = || useful < least && (useful < whole / 16 || !patient());
        load.records > 0 && (is_plain || ((is_full || !self.defers_repacking) && pays()))
    }

    /// Moves one run of blocks out of a wasteful segment, if there is any.
    fn vacate(&mut self) -> io::Result<bool> {
        let victim = self.closed_segments().find(|(id, segment)| self.is_wasteful(*id, segment));
        let Some((victim, _)) = victim else { return Ok(false) };
        let mut queues = self.index.queues.iter();
        let Some((name, run)) = queues.find_map(|(name, queue)| Some((name.clone(), run_in(queue, victim)?))) else {
            return Ok(false);
        };
        self.repack(&name, run).map(|()| true)
    }

    /// Writes the live records of a run of blocks as one. Unreadable ones stay live, for a read to report as lost.
    fn repack(&mut self, name: &str, run: Range<usize>) -> io::Result<()> {
        let queue = &self.index.queues[name];
        let old: Vec<Block> = queue.blocks.range(run.clone()).copied().collect();
        let span = old[0].first..old[old.len() - 1].end;
        let live: Vec<_> = queue.live_within(span.clone()).collect();
        let blobs = queue.blobs.range(span).map(|(position, blob)| (*position, *blob)).collect();

        let (mut positions, mut records) = (Vec::new(), Records::default());
        for block in &old {
            for (position, record) in self.load(name, block.place)?.into_iter().flat_map(|decoded| decoded.records()) {
                if (block.first..block.end).contains(&position) && contains(&live, position) {
                    positions.push(position);
                    records.push(record);
                }
            }
        }
        block::encode(&records, 0..records.len(), |row| positions[row], &mut self.raw);
        let raw = records.bytes();
        drop(records);
        let mut chunk = Vec::new();
        let blocks = vec![self.seal(name, live, raw, &mut chunk)?];
        let entry = Entry { queues: vec![QueueEntry { name, removed: Vec::new(), blocks, blobs }], ..Entry::default() };
        let mut frame = NewFrame::new(&entry, chunk, self.shared().disk.key())?;

        let pack = self.take_pack()?;
        let (segment, offset) = self.append(pack, &mut frame)?;
        let block = &entry.queues[0].blocks[0];
        self.index.replace(name, run, block, Place { segment, offset, size: block.size });
        self.segments.entry(segment).and_modify(|pack| pack.filled += u64::from(block.size));
        for block in old {
            self.segments.entry(block.place.segment).and_modify(|source| source.vacated = true);
        }
        Ok(())
    }

    fn take_pack(&mut self) -> io::Result<OpenSegment> {
        self.pack.take().map_or_else(|| self.start_segment(SegmentKind::Pack), Ok)
    }
}

/// Neighbouring blocks that fit in one, starting with the queue's first in `segment`.
fn run_in(queue: &Queue, segment: u32) -> Option<Range<usize>> {
    let first = queue.blocks.iter().position(|block| block.place.segment == segment)?;
    let mut run = first..first + 1;
    let (mut raw, mut records) = (queue.blocks[first].live_raw(), queue.blocks[first].live as usize);
    let mut take = |block: &Block, largest: fn(u64) -> u64| {
        let fits = block.live_raw() <= largest(raw)
            && raw + block.live_raw() <= CHUNK_SIZE as u64
            && records + block.live as usize <= MOST_RECORDS;
        if fits {
            raw += block.live_raw();
            records += block.live as usize;
        }
        fits
    };
    let later = queue.blocks.range(run.end..).take(LONGEST_RUN);
    run.end += later.take_while(|block| block.place.segment == segment && take(block, |_| u64::MAX)).count();
    // A slow queue leaves a small block behind each time. Joining only those of like size copies a record a
    // logarithmic number of times.
    let earlier = queue.blocks.range(..run.start).rev().take(LONGEST_RUN);
    run.start -= earlier.take_while(|block| block.is_small() && take(block, |raw| 2 * raw)).count();
    Some(run)
}
