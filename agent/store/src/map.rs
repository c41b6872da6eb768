//! Large keyed state: a queue of the store in which each record sets or removes one key.
//!
//! A checkpoint adds the new records and removes a stretch from the front. What is still current in that stretch has
//! been evicted, or added again at the back. Memory holds an index of hashes; a hit is confirmed against the key.

mod log;
mod places;

use std::hash::{BuildHasher, RandomState};
use std::io;

use hashbrown::HashTable;

use self::log::Log;
use self::places::Places;
use crate::{Blobs, Error, QueueChange, Record, Records, Store};

/// The queue of a map is named by this and the map's name. The number is the version of its records.
pub const MAP_PREFIX: &str = "#map/1/";
/// Keys and values beyond this are evicted. Twice as much must stay far below what a place can address.
const MOST_BYTES: u64 = 256 << 20;
/// Superseded records may take as much as the current ones, and this much more.
const SLACK: u64 = 64 << 10;
/// In the log: the position, the size of the key and that of the value.
const HEADER: usize = 16;
const REMOVED: u32 = u32::MAX;

pub struct Map {
    queue: String,
    hasher: RandomState,
    places: Places,
    log: Log,
    /// The offset in the log, and the position in the queue, before which no record counts.
    front: (u64, u64),
    /// The position up to which checkpoints have removed records.
    removed_to: u64,
    entries: usize,
    bytes: u64,
    reprieves: u8,
    /// The records that no checkpoint has yet. They end at `next_position`.
    unwritten: Records,
    next_position: u64,
}

/// Where the current record of a key is.
#[derive(Clone, Copy)]
struct Found {
    place: u32,
    size: u32,
}

/// A record, read from the log.
#[derive(Default)]
struct Entry {
    position: u64,
    bytes: Vec<u8>,
    key_size: usize,
}

impl Entry {
    fn parts(&self) -> (&[u8], &[u8]) {
        self.bytes.split_at(self.key_size)
    }

    fn size(&self) -> u64 {
        (HEADER + self.bytes.len()) as u64
    }
}

/// Changes to one map. Nothing else may change or tidy the map until they are applied or dropped.
#[derive(Default)]
pub struct Draft {
    records: Records,
    /// For each record: the hash of its key, what it supersedes in the map, and whether it is its key's last.
    notes: Vec<(u64, Option<Found>, bool)>,
    latest: HashTable<usize>,
}

impl Draft {
    pub fn is_empty(&self) -> bool {
        self.notes.is_empty()
    }

    /// About the memory that it takes.
    pub fn footprint(&self) -> usize {
        footprint(&self.records)
    }

    fn row(&self, hash: u64, key: &[u8]) -> Option<usize> {
        self.latest.find(hash, |&row| self.records.at(row).head == key).copied()
    }
}

fn footprint(records: &Records) -> usize {
    records.bytes() + 64 * records.len()
}

fn record<'a>(key: &'a [u8], value: Option<&'a [u8]>) -> Record<'a> {
    Record { numbers: [value.is_none().into(), 0, 0, 0, 0], head: key, body: value.unwrap_or_default(), blob: None }
}

fn value_of<'a>(record: &Record<'a>) -> Option<&'a [u8]> {
    (record.numbers[0] == 0).then_some(record.body)
}

impl Map {
    /// A map that the store does not have yet.
    pub fn new(name: &str, blobs: Blobs) -> Self {
        let (hasher, front, removed_to, entries, bytes, reprieves, unwritten, next_position) = Default::default();
        let (queue, places, log) = (format!("{MAP_PREFIX}{name}"), Places::new(), Log::new(blobs));
        Self { queue, hasher, places, log, front, removed_to, entries, bytes, reprieves, unwritten, next_position }
    }

    /// Reads all records of a map. Also returns how many were damaged.
    pub fn load(name: &str, store: &mut Store) -> Result<(Self, u64), Error> {
        let (mut map, mut from, mut lost) = (Self::new(name, store.blobs()), 0, 0);
        loop {
            let page = store.read(&map.queue, from)?;
            for (&position, record) in page.positions.iter().zip(page.records.iter()) {
                let hash = map.hasher.hash_one(record.head);
                let old = map.find(hash, record.head)?.map(|(found, _)| found);
                map.enter(position, hash, old, &record);
            }
            map.spill();
            lost += crate::index::count(page.lost.iter().cloned());
            let Some(end) = page.end() else { break };
            from = end;
        }
        map.next_position = store.index.queues.get(&map.queue).map_or(0, |queue| queue.next_position);
        Ok((map, lost))
    }

    /// The value as it would be after `draft`.
    pub fn get(&mut self, draft: &Draft, key: &[u8]) -> io::Result<Option<Vec<u8>>> {
        let hash = self.hasher.hash_one(key);
        if let Some(row) = draft.row(hash, key) {
            return Ok(value_of(&draft.records.at(row)).map(<[u8]>::to_vec));
        }
        let Some((found, mut entry)) = self.find(hash, key)? else { return Ok(None) };
        if let Some(slot) = self.places.slot(hash, found.place) {
            slot.set_reprieves(self.reprieves.min(slot.reprieves() + 1));
        }
        entry.bytes.drain(..entry.key_size);
        Ok(Some(entry.bytes))
    }

    /// Does all the reading that the change needs, so that [`apply`](Self::apply) cannot fail.
    pub fn set(&mut self, draft: &mut Draft, key: &[u8], value: Option<&[u8]>) -> io::Result<()> {
        let (hash, row) = (self.hasher.hash_one(key), draft.notes.len());
        let old = match draft.latest.find_mut(hash, |&row| draft.records.at(row).head == key) {
            Some(latest) => {
                let earlier = &mut draft.notes[std::mem::replace(latest, row)];
                earlier.2 = false;
                earlier.1
            }
            None => {
                let old = self.find(hash, key)?.map(|(found, _)| found);
                draft.latest.insert_unique(hash, row, |&row| draft.notes[row].0);
                old
            }
        };
        draft.notes.push((hash, old, true));
        draft.records.push(record(key, value));
        Ok(())
    }

    /// Touches only memory.
    pub fn apply(&mut self, draft: &Draft) {
        for (record, &(hash, old, is_last)) in draft.records.iter().zip(&draft.notes) {
            if is_last {
                self.add(hash, old, record);
            }
        }
    }

    pub fn for_each_key(&mut self, visit: &mut dyn FnMut(&[u8])) -> io::Result<()> {
        let (mut offset, mut entry) = (self.front.0, Entry::default());
        while offset < self.log.end {
            read(&mut self.log, offset, &mut entry)?;
            let (key, _) = entry.parts();
            if self.places.slot(self.hasher.hash_one(key), offset as u32).is_some() {
                visit(key);
            }
            offset += entry.size();
        }
        Ok(())
    }

    /// Evicts down to `most_entries`, drops superseded records and frees memory. Returns false if it stopped early
    /// because a checkpoint is [due](Self::is_behind).
    pub fn tidy(&mut self, most_entries: usize, reprieves: u8) -> io::Result<bool> {
        self.reprieves = reprieves;
        let mut entry = Entry::default();
        while !self.is_behind() {
            let (offset, is_over) = (self.front.0, self.entries > most_entries || self.bytes > MOST_BYTES);
            if !is_over && self.log.end - offset <= 2 * self.bytes + SLACK {
                break;
            }
            read(&mut self.log, offset, &mut entry)?;
            let (key, value) = entry.parts();
            let (hash, found) = (self.hasher.hash_one(key), Found { place: offset as u32, size: entry.size() as u32 });
            match self.places.slot(hash, found.place) {
                Some(slot) if is_over && slot.reprieves() == 0 => self.withdraw(hash, found),
                Some(slot) => {
                    slot.set_reprieves(slot.reprieves() - u8::from(is_over));
                    self.add(hash, Some(found), record(key, Some(value)));
                }
                None => {}
            }
            self.front = (offset + entry.size(), entry.position + 1);
        }
        self.log.forget(self.front.0);
        self.spill();
        Ok(!self.is_behind())
    }

    /// Whether enough waits for a checkpoint that no more should be added.
    pub fn is_behind(&self) -> bool {
        footprint(&self.unwritten) > 1 << 20
    }

    /// What the next checkpoint must hold. If that fails, give it to [`undo`](Self::undo).
    pub fn cut(&mut self) -> Option<QueueChange> {
        let first = self.next_position - self.unwritten.len() as u64;
        let removed = self.removed_to..self.front.1.min(first);
        self.removed_to = removed.end;
        let change = |added| QueueChange { queue: self.queue.clone(), first, added, removed: vec![removed.clone()] };
        (!self.unwritten.is_empty() || !removed.is_empty()).then(|| change(std::mem::take(&mut self.unwritten)))
    }

    pub fn undo(&mut self, mut change: QueueChange) {
        self.unwritten.iter().for_each(|record| change.added.push(record));
        (self.unwritten, self.removed_to) = (change.added, 0);
    }

    /// A full disk must still drain, so the pages then stay in memory.
    fn spill(&mut self) {
        drop(self.log.spill());
    }

    fn find(&mut self, hash: u64, key: &[u8]) -> io::Result<Option<(Found, Entry)>> {
        for place in self.places.candidates(hash) {
            let mut entry = Entry::default();
            read(&mut self.log, self.front.0 + u64::from(place.wrapping_sub(self.front.0 as u32)), &mut entry)?;
            if entry.parts().0 == key {
                return Ok(Some((Found { place, size: entry.size() as u32 }, entry)));
            }
        }
        Ok(None)
    }

    fn add(&mut self, hash: u64, old: Option<Found>, record: Record<'_>) {
        self.enter(self.next_position, hash, old, &record);
        self.unwritten.push(record);
        self.next_position += 1;
    }

    fn enter(&mut self, position: u64, hash: u64, old: Option<Found>, record: &Record<'_>) {
        let (start, value) = (self.log.end, value_of(record));
        let sizes = u64::from(value.map_or(REMOVED, |value| value.len() as u32)) << 32 | record.head.len() as u64;
        for part in [&position.to_le_bytes(), &sizes.to_le_bytes(), record.head, record.body] {
            self.log.append(part);
        }
        let size = self.log.end - start;
        match (old, value) {
            (None, None) => {}
            (Some(old), None) => self.withdraw(hash, old),
            (None, Some(_)) => {
                self.places.insert(hash, start as u32);
                (self.entries, self.bytes) = (self.entries + 1, self.bytes + size);
            }
            (Some(old), Some(_)) => {
                self.places.slot(hash, old.place).expect("the map has not changed meanwhile").place = start as u32;
                self.bytes = self.bytes + size - u64::from(old.size);
            }
        }
    }

    fn withdraw(&mut self, hash: u64, found: Found) {
        self.places.remove(hash, found.place);
        (self.entries, self.bytes) = (self.entries - 1, self.bytes - u64::from(found.size));
    }
}

fn read(log: &mut Log, offset: u64, entry: &mut Entry) -> io::Result<()> {
    let mut header = [0; HEADER];
    log.read(offset, &mut header)?;
    let header = u128::from_le_bytes(header);
    let value_size = Some((header >> 96) as u32).filter(|size| *size != REMOVED).unwrap_or(0);
    (entry.position, entry.key_size) = (header as u64, (header >> 64) as u32 as usize);
    entry.bytes.resize(entry.key_size + value_size as usize, 0);
    log.read(offset + HEADER as u64, &mut entry.bytes)
}
