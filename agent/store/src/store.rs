//! Commits and reads.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::blob::Shared;
use crate::block::{self, Decoded};
use crate::conversion::{Leftovers, Rewrite};
use crate::disk::allocated;
use crate::error::unless_gone;
use crate::format::{self, FileName, HEADER_SIZE, SegmentKind};
use crate::index::{Block, BlockEntry, Entry, Index, Place, Queue, QueueEntry};
use crate::recovery::{Recovered, recover};
use crate::reserve::Reserve;
use crate::segment::{LARGEST_FRAME, NewFrame, OpenSegment, Segment};
use crate::snapshot::{self, Mark};
use crate::{Blob, Blobs, Disk, DiskFile, Error, Options, Records, Recovery};

/// The net change of one queue.
#[derive(Clone, Debug, Default)]
pub struct QueueChange {
    pub queue: String,
    /// The position of the first added record: the queue's next position or any later one. Or the records take the
    /// place of others, and lie within one range of `removed` that ends no later than the next position.
    pub first: u64,
    pub added: Records,
    /// Positions of earlier checkpoints. Those that are not live are ignored.
    pub removed: Vec<Range<u64>>,
}

/// Changes that become durable together or not at all.
#[derive(Clone, Debug, Default)]
pub struct Checkpoint {
    pub queues: Vec<QueueChange>,
    /// New values by key; `None` deletes.
    pub state: Vec<(String, Option<Vec<u8>>)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueInfo {
    pub name: String,
    pub live: Vec<Range<u64>>,
    pub next_position: u64,
    /// Heads, bodies and blobs of the live records; an estimate where a block is partly live.
    pub raw_bytes: u64,
    pub disk_bytes: u64,
}

/// The live records of one block. It is wholly empty only at the end of the queue.
#[derive(Debug, Default)]
pub struct Page {
    pub positions: Vec<u64>,
    pub records: Records,
    /// Live positions that are unreadable for good. They stay live until a checkpoint removes them.
    pub lost: Vec<Range<u64>>,
}

impl Page {
    /// Where the next read starts, unless this was the end of the queue.
    pub fn end(&self) -> Option<u64> {
        self.positions.last().map(|last| last + 1).max(self.lost.last().map(|lost| lost.end))
    }

    /// Whether the position is live, be it readable or not.
    pub fn has(&self, position: u64) -> bool {
        self.positions.binary_search(&position).is_ok() || contains(&self.lost, position)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// Allocated bytes of segments, blobs and the index, without the reserve.
    pub used: u64,
    /// Free bytes on the file system.
    pub available: u64,
    /// The disk was found full. Only [`Store::maintain`] clears this, so call it now and then while this is set.
    pub disk_full: bool,
    /// Since the store was opened.
    pub bytes_written: u64,
    /// An estimate of what the device wrote for that, in whole pages and with the file system's metadata.
    pub device_bytes: u64,
}

/// Durable queues of records, and keyed state.
pub struct Store {
    pub(crate) options: Options,
    pub(crate) blobs: Blobs,
    pub(crate) index: Index,
    pub(crate) segments: BTreeMap<u32, Segment>,
    pub(crate) next_segment: u32,
    pub(crate) journal: Option<OpenSegment>,
    pub(crate) pack: Option<OpenSegment>,
    pub(crate) reserve: Reserve,
    /// That of the last snapshot.
    pub(crate) mark: Mark,
    pub(crate) snapshot_size: u64,
    pub(crate) snapshot_needs_repair: bool,
    /// There is a key, but not yet an encrypted snapshot.
    pub(crate) awaits_encryption: bool,
    pub(crate) rewrite: Option<Rewrite>,
    /// Set while a failed checkpoint could still turn up after a crash, and holds the blobs that it names.
    pub(crate) in_doubt: Option<Vec<Blob>>,
    /// The segment that was read last.
    pub(crate) reading: Option<(u32, Box<dyn DiskFile>)>,
    /// Where the last two replacements in each queue ended. The next ones will go on from there.
    pub(crate) replaced_to: BTreeMap<String, [u64; 2]>,
    pub(crate) defers_repacking: bool,
    /// Room for one block before compression.
    pub(crate) raw: Vec<u8>,
}

impl Store {
    /// Reads the index, never the backlog, and writes nothing.
    pub fn open(disk: Arc<dyn Disk>, mut options: Options) -> Result<(Self, Recovery), Error> {
        options.segment_size = options.segment_size.min(LARGEST_FRAME as u64);
        let Recovered { snapshot, segments, blob_files, damage } = recover(&*disk)?;
        let next_segment = segments.keys().next_back().map_or(0, |id| id + 1).max(snapshot.mark.next_segment);
        let awaits_encryption = disk.key().is_some() && snapshot.leftovers.is_none();
        let plain = awaits_encryption.then(|| Leftovers::everything(&snapshot.index, next_segment));
        let blobs = Blobs::new(disk, snapshot.leftovers.or(plain).unwrap_or_default());
        let named = snapshot.index.queues.values().flat_map(|queue| queue.blobs.values());
        blobs.adopt(named, &blob_files, snapshot.index.last_blob);
        let store = Self {
            reserve: Reserve::open(&blobs.0, options.reserve)?,
            next_segment,
            options,
            blobs,
            index: snapshot.index,
            segments,
            journal: None,
            pack: None,
            mark: snapshot.mark,
            snapshot_size: snapshot.size,
            snapshot_needs_repair: snapshot.needs_repair,
            awaits_encryption,
            rewrite: None,
            in_doubt: None,
            reading: None,
            replaced_to: BTreeMap::new(),
            defers_repacking: false,
            raw: Vec::new(),
        };
        Ok((store, Recovery { damage }))
    }

    /// Every queue that a checkpoint ever named, by name.
    pub fn queues(&self) -> Vec<QueueInfo> {
        let describe = |(name, queue): (&String, &Queue)| QueueInfo {
            name: name.clone(),
            live: queue.live.iter().cloned().collect(),
            next_position: queue.next_position,
            raw_bytes: queue.blocks.iter().map(Block::live_raw).chain(queue.blobs.values().map(|blob| blob.len)).sum(),
            disk_bytes: (queue.blocks.iter().map(Block::live_size))
                .chain(queue.blobs.values().map(|blob| allocated(blob.file_size)))
                .sum(),
        };
        self.index.queues.iter().map(describe).collect()
    }

    pub fn state(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.index.state.iter().map(|(key, value)| (key.as_str(), value.as_slice()))
    }

    pub fn blobs(&self) -> Blobs {
        self.blobs.clone()
    }

    /// Makes a checkpoint durable.
    ///
    /// After an error the store is as it was, and the next checkpoint supersedes this one. A crash before then
    /// recovers to the state before this checkpoint or to the one after it.
    pub fn commit(&mut self, checkpoint: &Checkpoint) -> Result<(), Error> {
        let changes = checkpoint.queues.iter().filter(|change| !change.added.is_empty() || !change.removed.is_empty());
        if changes.clone().next().is_none() && checkpoint.state.is_empty() && self.in_doubt.is_none() {
            return Ok(());
        }
        self.check_positions(checkpoint)?;
        self.begin_encryption()?;
        let named: Vec<Blob> =
            changes.clone().flat_map(|change| change.added.blobs()).map(|(_, blob)| self.blobs.open(*blob)).collect();
        self.blobs.sync(&named)?;

        let mut blocks = Vec::new();
        let entry = Entry {
            sequence: self.index.sequence + 1,
            added_before: self.index.added,
            queues: changes.map(|change| self.encode(change, &mut blocks)).collect::<io::Result<_>>()?,
            state: checkpoint.state.iter().map(|(key, value)| (key.as_str(), value.as_deref())).collect(),
        };
        let mut frame = NewFrame::new(&entry, blocks, self.shared().disk.key())?;
        let journal = self.journal_with_room(frame.size())?;
        match self.append(journal, &mut frame) {
            Ok((segment, offset)) => {
                self.note_replacements(checkpoint);
                let dropped = self.index.apply(&entry, segment, offset);
                self.blobs.recount(&named, dropped);
                self.in_doubt = None;
                Ok(())
            }
            Err(error) => {
                self.in_doubt.get_or_insert_default().extend(named);
                Err(error.into())
            }
        }
    }

    fn check_positions(&self, checkpoint: &Checkpoint) -> Result<(), Error> {
        let mut ends = BTreeMap::new();
        for QueueChange { queue, first, added, removed } in
            checkpoint.queues.iter().filter(|change| !change.added.is_empty())
        {
            let stored = self.index.queues.get(queue).map_or(0, |queue| queue.next_position);
            let next = ends.entry(queue).or_insert(stored);
            match first.checked_add(added.len() as u64) {
                Some(end) if first >= next => *next = end,
                Some(end) if removed.iter().any(|it| it.start <= *first && end <= it.end && it.end <= stored) => {}
                _ => return Err(Error::Invalid(format!("queue {queue} goes on at position {next}, not at {first}"))),
            }
        }
        Ok(())
    }

    fn note_replacements(&mut self, checkpoint: &Checkpoint) {
        for change in checkpoint.queues.iter().filter(|change| !change.added.is_empty()) {
            if let Some(span) = change.removed.iter().find(|span| span.contains(&change.first)) {
                let ends = self.replaced_to.entry(change.queue.clone()).or_insert([span.end; 2]);
                *ends = [span.end, ends[usize::from((span.start..=span.end).contains(&ends[0]))]];
            }
        }
    }

    fn encode<'a>(&mut self, change: &'a QueueChange, out: &mut Vec<u8>) -> io::Result<QueueEntry<'a>> {
        let position_of = |row: usize| change.first + row as u64;
        let mut blocks = Vec::new();
        for (rows, raw) in block::split(&change.added) {
            let positions = position_of(rows.start)..position_of(rows.end);
            block::encode(&change.added, rows, position_of, &mut self.raw);
            blocks.push(self.seal(&change.queue, vec![positions], raw, out)?);
        }
        let blobs = change.added.blobs().iter().map(|(row, blob)| (position_of(*row), self.blobs.describe(*blob)));
        Ok(QueueEntry { name: &change.queue, removed: change.removed.clone(), blocks, blobs: blobs.collect() })
    }

    /// Appends the block in `self.raw` to `out`.
    pub(crate) fn seal(
        &self,
        queue: &str,
        positions: Vec<Range<u64>>,
        raw: usize,
        out: &mut Vec<u8>,
    ) -> io::Result<BlockEntry> {
        let start = out.len();
        self.shared().codec.seal(&self.raw, &context(queue), out)?;
        Ok(BlockEntry { positions, raw: raw.try_into().unwrap_or(u32::MAX), size: (out.len() - start) as u32 })
    }

    /// Takes the journal, with `bytes` allocated at its end so that the write cannot run out of room halfway.
    fn journal_with_room(&mut self, bytes: u64) -> io::Result<OpenSegment> {
        let journal = match self.journal.take() {
            Some(journal) => journal,
            None => self.start_segment(SegmentKind::Journal)?,
        };
        let (shared, segment) =
            (&*self.blobs.0, self.segments.get_mut(&journal.id).expect("an open segment is listed"));
        let needed = journal.end + bytes;
        if needed > segment.size {
            let ahead = (needed + self.options.allocation_step()).min(self.options.segment_size).max(needed);
            let grown = self.reserve.spend_on(shared, bytes, || {
                let size = if shared.disk_full.load(Relaxed) { allocated(needed) } else { ahead };
                journal.file.allocate(size).map(|()| size)
            });
            match grown {
                Ok(size) => segment.size = size,
                Err(error) => {
                    self.journal = Some(journal);
                    return Err(error);
                }
            }
        }
        Ok(journal)
    }

    /// Creates a segment whose header and directory entry are durable.
    pub(crate) fn start_segment(&mut self, kind: SegmentKind) -> io::Result<OpenSegment> {
        let (shared, id) = (&*self.blobs.0, self.next_segment);
        // A failed start may leave a file, so its id is spent. Recovery counts on segment 0, which is always a journal.
        self.next_segment += u32::from(id > 0);
        let file = self.reserve.spend_on(shared, HEADER_SIZE, || {
            let file = shared.disk.create(&FileName::Segment(kind, id).to_string())?;
            shared.write(&*file, 0, &format::header(&*shared.disk))?;
            file.sync()?;
            Ok(file)
        });
        let started = file.and_then(|file| shared.disk.sync_directory().map(|()| file));
        let file = started.inspect_err(|_| drop(shared.disk.remove(&FileName::Segment(kind, id).to_string())))?;
        self.next_segment = id + 1;
        shared.wear.appended(0..HEADER_SIZE);
        self.segments.insert(id, Segment::new(kind, HEADER_SIZE));
        Ok(OpenSegment { id, file, end: HEADER_SIZE })
    }

    /// Writes and syncs a frame, and returns the segment and offset of its blocks.
    ///
    /// The segment stays open only on success: after a failure, what the file holds past its old end is unknown.
    pub(crate) fn append(&mut self, mut open: OpenSegment, frame: &mut NewFrame) -> io::Result<(u32, u32)> {
        let (shared, id) = (&*self.blobs.0, open.id);
        let segment = self.segments.get_mut(&id).expect("an open segment is listed");
        let (bytes, blocks_start) = frame.address(&open);
        let size = bytes.len() as u64;
        segment.size = segment.size.max(open.end + size);
        self.reserve.spend_on(shared, size, || shared.write(&*open.file, open.end, bytes))?;
        shared.watch(open.file.sync())?;
        shared.wear.appended(open.end..open.end + size);
        open.end += size;
        let open = (open.end < self.options.segment_size).then_some(open);
        match segment.kind {
            SegmentKind::Journal => self.journal = open,
            SegmentKind::Pack => self.pack = open,
        }
        Ok((id, blocks_start))
    }

    /// The live records at or after `from` in the first block that has any.
    pub fn read(&mut self, queue: &str, from: u64) -> Result<Page, Error> {
        let mut page = Page::default();
        let Some(known) = self.index.queues.get(queue) else { return Ok(page) };
        let Some(first) = known.live_within(from..u64::MAX).next().map(|range| range.start) else { return Ok(page) };
        let block = known.blocks[known.block_from(first)];
        let wanted: Vec<_> = known.live_within(first..block.end).collect();

        let blobs = self.blobs();
        if let Some(decoded) = self.load(queue, block.place)? {
            page.records = decoded.room();
            for (position, record) in decoded.records().filter(|(position, _)| contains(&wanted, *position)) {
                if record.blob.map_or(Ok(true), |blob| blobs.is_present(blob))? {
                    page.positions.push(position);
                    page.records.push(record);
                }
            }
        }
        if page.positions.len() as u64 != crate::index::count(wanted.iter().cloned()) {
            let mut lost: rangemap::RangeSet<u64> = wanted.into_iter().collect();
            page.positions.iter().for_each(|&position| lost.remove(position..position + 1));
            page.lost = lost.into_iter().collect();
        }
        Ok(page)
    }

    /// Decodes a block, unless it is gone for good.
    pub(crate) fn load(&mut self, queue: &str, place: Place) -> io::Result<Option<Decoded<'_>>> {
        let (shared, is_leftover) = (&*self.blobs.0, self.is_leftover(place.segment));
        let file = match &mut self.reading {
            Some((id, file)) if *id == place.segment => file,
            other => {
                let Some(segment) = self.segments.get(&place.segment) else { return Ok(None) };
                let Some(file) = unless_gone(shared.disk.open(&segment.name(place.segment)))? else { return Ok(None) };
                &mut other.insert((place.segment, file)).1
            }
        };
        let mut chunk = vec![0; place.size as usize];
        let read = file
            .read_at(place.offset.into(), &mut chunk)
            .and_then(|()| shared.codec.unseal(&mut chunk, &context(queue), is_leftover, &mut self.raw));
        unless_gone(read.and_then(|()| Decoded::new(&self.raw)))
    }

    pub fn usage(&self) -> Usage {
        let shared = self.shared();
        let segments: u64 = self.segments.values().map(|segment| allocated(segment.size)).sum();
        Usage {
            used: segments + self.blobs.allocated() + snapshot::COPIES.len() as u64 * allocated(self.snapshot_size),
            available: shared.disk.available().unwrap_or(0),
            disk_full: shared.disk_full.load(Relaxed),
            bytes_written: shared.bytes_written.load(Relaxed),
            device_bytes: shared.wear.bytes(),
        }
    }

    /// Frees the memory that only a busy store needs.
    pub fn rest(&mut self) {
        self.shared().codec.rest();
        self.index.rest();
        self.raw = Vec::new();
        self.reading = None;
    }

    /// Ends with a snapshot, so that later damage to the newest checkpoints is counted like any other rather than
    /// taken for a write that a crash cut short. Merely dropping the store loses nothing either.
    pub fn close(mut self) -> Result<(), Error> {
        if self.shared().bytes_written.load(Relaxed) > 0 {
            self.journal = None;
            self.write_snapshot()?;
        }
        Ok(())
    }

    pub(crate) fn shared(&self) -> &Shared {
        &self.blobs.0
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.rewrite = None;
        self.blobs.close();
    }
}

/// Ties an encrypted block to its queue. Its positions are inside it.
fn context(queue: &str) -> Vec<u8> {
    [b"block", queue.as_bytes()].concat()
}

/// Whether one of the sorted `ranges` holds `position`.
pub(crate) fn contains(ranges: &[Range<u64>], position: u64) -> bool {
    ranges.get(ranges.partition_point(|range| range.end <= position)).is_some_and(|range| range.start <= position)
}
