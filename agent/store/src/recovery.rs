//! Start-up: the newest snapshot, and the checkpoints after it.

use std::collections::BTreeMap;

use crate::codec::verified;
use crate::error::unless_gone;
use crate::format::{self, FileName, HEADER_SIZE, SegmentKind};
use crate::index::Index;
use crate::segment::{Frame, Scanner, Segment};
use crate::snapshot::{self, Loaded};
use crate::{Disk, Error};

/// What opening a store found.
#[derive(Clone, Debug, Default)]
pub struct Recovery {
    /// One sentence for each fault. A checkpoint that a crash cut short is none: it was never acknowledged.
    pub damage: Vec<String>,
}

pub(crate) struct Recovered {
    pub snapshot: Loaded,
    pub segments: BTreeMap<u32, Segment>,
    pub blob_files: Vec<u64>,
    pub damage: Vec<String>,
}

/// Changes nothing on the disk, so a crash in here is harmless and a full disk is no obstacle.
pub(crate) fn recover(disk: &dyn Disk) -> Result<Recovered, Error> {
    let (mut segments, mut blob_files, mut damage) = (BTreeMap::new(), Vec::new(), Vec::new());
    let names = disk.list()?;
    if !names.is_empty() {
        // A killed process leaves changes that can be seen but are not durable. Nothing may be built on those.
        disk.sync_directory()?;
    }
    for name in names {
        match FileName::parse(&name) {
            Some(FileName::Segment(kind, id)) => {
                segments.insert(id, Segment::new(kind, disk.open(&name)?.size()?));
            }
            Some(FileName::Blob(id)) => blob_files.push(id),
            None => {}
        }
    }
    let mut snapshot = snapshot::load(disk, &mut damage)?;
    let mark = snapshot.mark;
    // The first segment is a journal, and only a snapshot lets it go.
    let salvage = mark.generation == 0 && (!damage.is_empty() || segments.keys().next().is_some_and(|id| *id > 0));
    if salvage {
        damage.push("the index was rebuilt from the segments: items may repeat, and older state is lost".to_owned());
    }
    if mark.tail_offset > 0 && !segments.contains_key(&mark.tail_segment) {
        damage.push(format!("{} is missing", FileName::Segment(SegmentKind::Journal, mark.tail_segment)));
    }

    let is_encrypted = snapshot.leftovers.is_some();
    let mut replay = Replay { index: &mut snapshot.index, damage: &mut damage, salvage, is_encrypted, last: None };
    for (&id, segment) in segments.range(mark.tail_segment..) {
        if segment.kind == SegmentKind::Journal || salvage {
            replay.segment(disk, id, segment, if id == mark.tail_segment { mark.tail_offset } else { 0 })?;
        }
    }
    replay.finish(disk)?;

    for (id, load) in &snapshot.index.loads.0 {
        if !segments.contains_key(id) {
            damage.push(format!("segment {id:010} is missing, with {} records", load.records));
        }
    }
    snapshot.needs_repair |= !damage.is_empty();
    Ok(Recovered { snapshot, segments, blob_files, damage })
}

struct Replay<'a> {
    index: &'a mut Index,
    damage: &'a mut Vec<String>,
    salvage: bool,
    /// The snapshot was, which proves the key, and so must all frames after it be.
    is_encrypted: bool,
    /// The latest checkpoint and its sequence. Only a successor proves that its commit succeeded.
    last: Option<(u64, Frame)>,
}

impl Replay<'_> {
    fn segment(&mut self, disk: &dyn Disk, id: u32, segment: &Segment, offset: u64) -> Result<(), Error> {
        let name = segment.name(id);
        let file = disk.open(&name)?;
        file.sync()?;
        // The header is synced before the file grows past it.
        if file.size()? > HEADER_SIZE {
            let mut header = [0; HEADER_SIZE as usize];
            file.read_at(0, &mut header)?;
            if format::check_header(disk, &name, &header)?.is_none() {
                self.damage.push(format!("the start of {name} is damaged, and any checkpoint there is lost"));
            }
        }
        let mut scanner = Scanner::new(&*file, id, offset.max(HEADER_SIZE))?;
        while let Some(mut frame) = scanner.next_frame()? {
            let is_authentic = frame.is_encrypted && frame.decrypt(disk.key().ok_or(Error::KeyNeeded)?);
            if self.is_encrypted && !is_authentic {
                self.damage.push(format!("a checkpoint before byte {} of {name} was altered", frame.blocks_start));
                continue;
            } else if frame.is_encrypted && !is_authentic {
                return Err(Error::WrongKey);
            }
            let sequence = frame.entry()?.sequence;
            if segment.kind == SegmentKind::Pack {
                self.apply(&frame)?;
            } else if let Some((earlier, frame)) = self.last.replace((sequence, frame))
                && earlier < sequence
            {
                self.apply(&frame)?;
            }
        }
        Ok(())
    }

    /// The very last checkpoint counts only if all of it reached the disk.
    fn finish(mut self, disk: &dyn Disk) -> Result<(), Error> {
        let Some((_, frame)) = self.last.take() else { return Ok(()) };
        let file = disk.open(&FileName::Segment(SegmentKind::Journal, frame.segment).to_string())?;
        let mut offset = u64::from(frame.blocks_start);
        let mut chunk = Vec::new();
        for block in frame.entry()?.queues.iter().flat_map(|queue| &queue.blocks) {
            chunk.resize(block.size as usize, 0);
            if unless_gone(file.read_at(offset, &mut chunk))?.is_none() || verified(&chunk).is_err() {
                return Ok(());
            }
            offset += u64::from(block.size);
        }
        self.apply(&frame)
    }

    fn apply(&mut self, frame: &Frame) -> Result<(), Error> {
        let entry = frame.entry()?;
        if !self.salvage && entry.sequence > self.index.sequence + 1 {
            self.damage.push(format!(
                "{} checkpoints before byte {} of {} are unreadable, with {} records; items that they removed may repeat",
                entry.sequence - self.index.sequence - 1,
                frame.blocks_start,
                FileName::Segment(SegmentKind::Journal, frame.segment),
                entry.added_before.saturating_sub(self.index.added),
            ));
        }
        self.index.apply(&entry, frame.segment, frame.blocks_start);
        Ok(())
    }
}
