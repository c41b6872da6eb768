//! One queue: a small window in memory, and behind it the positions of what is only on disk.
//!
//! Every item has a position, and positions give the order. Two boundaries divide them:
//!
//! ```text
//!   in the store        being written        only in memory
//!   ............. synced ............. cut ................ next
//! ```
//!
//! A checkpoint renumbers the items past `cut` without gaps, so those that came and went leave no trace.

mod live;
mod resting;

use std::cmp::Ordering;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use rangemap::RangeSet;
use weir_api::Item;
use weir_store::{Blobs, Page, QueueChange, QueueInfo, Records};

use super::safety::{Mark, SAFE, Safety};
use crate::clock::Millis;
use crate::plan::{Connection, Prioritizer};
use crate::status::QueueKind;
use crate::stored;

/// How much of a queue's head stays in memory once it is on disk too, and how low it runs before a read.
const HEAD_MEMORY: usize = 256 * 1024;
/// Prioritizers can only sort what is in memory, so their queues keep more.
const SORTED_HEAD_MEMORY: usize = 2 * 1024 * 1024;

pub struct Slot {
    /// Absent only for a held lease that was moved out of memory.
    pub item: Option<Item>,
    pub position: u64,
    pub mark: Mark,
    pub born: Millis,
    pub size: u64,
    pub footprint: usize,
}

impl Slot {
    #[inline]
    pub fn new(item: Item, mark: Mark, born: Millis) -> Self {
        Self { position: 0, mark, born, size: item.len(), footprint: item.footprint(), item: Some(item) }
    }

    #[inline]
    pub fn item(&self) -> &Item {
        self.item.as_ref().expect("only held leases are moved out of memory")
    }

    /// Called once the item is in a synced checkpoint.
    pub fn make_safe(&mut self, safety: &mut Safety) {
        safety.release(std::mem::replace(&mut self.mark, SAFE));
    }
}

/// Items that are hidden until the same moment.
#[derive(Default)]
struct Penalised {
    slots: Vec<Slot>,
    on_disk: RangeSet<u64>,
}

#[derive(Default)]
pub enum Reading {
    #[default]
    No,
    Requested,
    Done(Page),
}

pub struct Queue {
    pub spec: Connection,
    pub kind: QueueKind,
    waiting: VecDeque<Slot>,
    is_sorted: bool,
    on_disk: RangeSet<u64>,
    penalised: BTreeMap<Millis, Penalised>,
    pub reading: Reading,
    /// Positions below `cut` that have left since the last synced checkpoint.
    removed: Vec<Range<u64>>,
    synced: u64,
    cut: u64,
    next: u64,
    /// Items from here on go before the others.
    live_from: u64,
    /// Stored items from here on may be in memory only because they were live.
    kept_from: u64,
    live_turns: usize,
    /// Its sink's link does not let it send.
    pub is_shut: bool,
    /// All items, leased ones included.
    pub items: u64,
    pub bytes: u64,
    /// Since the agent started.
    pub items_in: u64,
    pub items_out: u64,
    pub leased_items: u64,
    pub leased_bytes: u64,
    /// Memory of items that are not in a synced checkpoint.
    pub unsynced_waiting: usize,
    pub unsynced_leased: usize,
}

impl Queue {
    pub fn new(id: &str) -> Self {
        Self {
            spec: Connection { id: id.to_owned(), name: id.to_owned(), ..Connection::default() },
            kind: QueueKind::Parked,
            waiting: VecDeque::new(),
            is_sorted: true,
            on_disk: RangeSet::new(),
            penalised: BTreeMap::new(),
            reading: Reading::No,
            removed: Vec::new(),
            synced: 0,
            cut: 0,
            next: 0,
            live_from: live::NEVER,
            kept_from: live::NEVER,
            live_turns: 0,
            is_shut: false,
            items: 0,
            bytes: 0,
            items_in: 0,
            items_out: 0,
            leased_items: 0,
            leased_bytes: 0,
            unsynced_waiting: 0,
            unsynced_leased: 0,
        }
    }

    pub fn recovered(info: QueueInfo) -> Self {
        let items = info.live.iter().map(|range| range.end - range.start).sum();
        let on_disk = info.live.into_iter().filter(|range| !range.is_empty()).collect();
        let next = info.next_position;
        Self { on_disk, synced: next, cut: next, next, items, bytes: info.raw_bytes, ..Self::new(&info.name) }
    }

    pub fn configure(&mut self, spec: Connection, kind: QueueKind) {
        let is_reordered = self.spec.order != spec.order;
        (self.spec, self.kind, self.is_sorted) = (spec, kind, false);
        if std::mem::take(&mut self.is_shut) || is_reordered {
            self.fall_behind();
        }
    }

    #[inline]
    pub fn push(&mut self, mut slot: Slot, hidden_until: Option<Millis>) {
        slot.position = self.next;
        self.next += 1;
        self.items += 1;
        self.items_in += 1;
        self.bytes += slot.size;
        self.unsynced_waiting += slot.footprint;
        match hidden_until {
            Some(until) => self.hide(slot, until),
            None => {
                self.is_sorted &= self.spec.prioritizers.is_empty();
                self.waiting.push_back(slot);
            }
        }
    }

    /// Brings the window up to date. Returns how many items turned out to be unreadable.
    pub fn refresh(&mut self, now: Millis, blobs: &Blobs) -> u64 {
        while let Some(due) = self.penalised.first_entry().filter(|entry| *entry.key() <= now) {
            let Penalised { slots, on_disk } = due.remove();
            self.waiting.extend(slots);
            self.on_disk.extend(on_disk);
            self.is_sorted = false;
        }
        let lost = match std::mem::take(&mut self.reading) {
            Reading::Done(page) => self.load(&page, blobs),
            other => {
                self.reading = other;
                0
            }
        };
        if !self.is_sorted {
            self.sort();
        }
        self.limit_gaps();
        lost
    }

    /// Whether [`lease`](Self::lease) would give an item. Valid after [`refresh`](Self::refresh).
    #[inline]
    pub fn is_ready(&self) -> bool {
        self.has_head() || self.has_live()
    }

    /// Leases items in order for as long as `take` wants more.
    #[inline]
    pub fn lease(&mut self, mut take: impl FnMut(Slot) -> bool) {
        let (first_on_disk, live) = (self.first_on_disk(), self.live_turn());
        // The live items are the last of the window, and its front is touched only once they are gone.
        let next = |waiting: &mut VecDeque<Slot>| {
            live.and_then(|live| waiting.remove(live))
                .or_else(|| waiting.pop_front_if(|it| it.position < first_on_disk))
        };
        while let Some(slot) = next(&mut self.waiting) {
            self.leased_items += 1;
            self.leased_bytes += slot.size;
            if slot.position >= self.synced {
                self.unsynced_waiting -= slot.footprint;
                self.unsynced_leased += slot.footprint;
            }
            if !take(slot) {
                break;
            }
        }
    }

    /// Ends a lease: the item has left the queue.
    #[inline]
    pub fn finish(&mut self, slot: &Slot) {
        self.end_lease(slot);
        self.forget(slot.position..slot.position + 1, slot.size);
    }

    /// Ends a lease: the item is back in its place.
    pub fn give_back(&mut self, slot: Slot, hidden_until: Option<Millis>) {
        self.end_lease(&slot);
        if slot.position >= self.synced {
            self.unsynced_waiting += slot.footprint;
        }
        self.is_sorted = false;
        match hidden_until {
            Some(until) => self.hide(slot, until),
            None if slot.item.is_none() => self.on_disk.insert(slot.position..slot.position + 1),
            None => self.waiting.push_front(slot),
        }
    }

    /// Removes the stored items at these positions that are not leased, and returns theirs.
    pub fn withdraw(&mut self, positions: &RangeSet<u64>) -> RangeSet<u64> {
        let (mut withdrawn, synced) = (RangeSet::new(), self.synced);
        let mut stays = |slot: &Slot| {
            let goes = slot.position < synced && positions.contains(&slot.position);
            withdrawn.extend(goes.then(|| slot.position..slot.position + 1));
            !goes
        };
        self.waiting.retain(&mut stays);
        self.penalised.values_mut().for_each(|penalised| penalised.slots.retain(&mut stays));
        for on_disk in self.penalised.values_mut().map(|penalised| &mut penalised.on_disk).chain([&mut self.on_disk]) {
            for range in on_disk.intersection(positions).collect::<Vec<_>>() {
                on_disk.remove(range.clone());
                withdrawn.insert(range);
            }
        }
        for range in withdrawn.iter() {
            self.forget(range.clone(), self.bytes / self.items * (range.end - range.start));
        }
        withdrawn
    }

    pub fn next_penalty_end(&self) -> Option<Millis> {
        self.penalised.keys().next().copied()
    }

    /// The earliest birth among the items that wait in memory, ahead of the part on disk.
    pub fn oldest_waiting(&self) -> Option<Millis> {
        let hidden = self.penalised.values().flat_map(|penalised| &penalised.slots);
        let first_on_disk = self.first_on_disk();
        self.waiting.iter().chain(hidden).filter(|slot| slot.position < first_on_disk).map(|slot| slot.born).min()
    }

    pub fn has_backlog(&self) -> bool {
        !self.on_disk.is_empty()
    }

    /// Whether a flow's limit on count or size is reached.
    pub fn is_full(&self) -> bool {
        self.spec.max_count.is_some_and(|limit| self.items - self.leased_items >= limit)
            || self.spec.max_bytes.is_some_and(|limit| self.bytes.saturating_sub(self.leased_bytes) >= limit)
    }

    /// Where to read from, if the window is running low and no read is under way.
    pub fn wanted_read(&self) -> Option<u64> {
        let from = self.on_disk.first().filter(|_| matches!(self.reading, Reading::No))?.start;
        let mut memory = 0;
        let is_low = self.waiting.iter().take_while(|slot| slot.position < from).all(|slot| {
            memory += slot.footprint;
            memory < self.head_memory()
        });
        is_low.then_some(from)
    }

    /// The net change since the last synced checkpoint, given this queue's leases.
    pub fn cut(&mut self, leased: Vec<&mut Slot>) -> Option<QueueChange> {
        let first = self.synced;
        let hidden = self.penalised.values_mut().flat_map(|penalised| &mut penalised.slots);
        let all = leased.into_iter().chain(&mut self.waiting).chain(hidden);
        let mut added: Vec<&mut Slot> = all.filter(|slot| slot.position >= first).collect();
        added.sort_by_key(|slot| slot.position);
        self.live_from = live::renumbered(self.live_from, first, &added);
        // Sized at once, since growing by steps leaves holes in the heap.
        let bodies: usize = added.iter().map(|slot| slot.item().bytes().map_or(0, <[u8]>::len)).sum();
        let heads = added.iter().map(|slot| slot.item().stored_attributes().encoded_size() + 1).sum();
        let (mut records, mut head) = (Records::with_capacity(added.len(), heads, bodies), Vec::new());
        for (slot, position) in added.into_iter().zip(first..) {
            slot.position = position;
            stored::push_record(&mut records, slot.item(), slot.born, &mut head);
        }
        self.cut = first + records.len() as u64;
        self.next = self.cut;
        let removed = std::mem::take(&mut self.removed);
        (!records.is_empty() || !removed.is_empty()).then(|| QueueChange {
            queue: self.spec.id.clone(),
            first,
            added: records,
            removed,
        })
    }

    /// The cut could not be written, so its items are only in memory again.
    pub fn undo_cut(&mut self, removed: Vec<Range<u64>>) {
        self.cut = self.synced;
        let all = removed.into_iter().chain(std::mem::take(&mut self.removed));
        let still_stored = all.map(|range| range.start..range.end.min(self.synced)).filter(|range| !range.is_empty());
        self.removed = still_stored.collect::<RangeSet<u64>>().into_iter().collect();
    }

    /// The positions that the checkpoint under way is writing.
    pub fn being_written(&self) -> Range<u64> {
        self.synced..self.cut
    }

    pub fn is_synced(&self, slot: &Slot) -> bool {
        slot.position < self.synced
    }

    /// The cut is synced: all of it but the queue's head leaves memory.
    pub fn confirm_cut(&mut self, safety: &mut Safety) {
        let written = self.being_written();
        self.synced = self.cut;
        let mut evicted = Vec::new();
        if !written.is_empty() {
            self.waiting.make_contiguous().sort_by_key(|slot| slot.position);
            self.is_sorted = self.spec.prioritizers.is_empty();
            self.limit_live_memory();
            let kept_from = std::mem::replace(&mut self.kept_from, self.live_from).min(written.start);
            let (first_on_disk, mut room) = (self.first_on_disk(), self.head_memory());
            self.waiting.retain_mut(|slot| {
                let is_head = room > 0 && slot.position < first_on_disk;
                room = room.saturating_sub(slot.footprint);
                if written.contains(&slot.position) {
                    slot.make_safe(safety);
                    self.unsynced_waiting -= slot.footprint;
                }
                let leaves = !is_head && (kept_from..written.end.min(self.live_from)).contains(&slot.position);
                if leaves {
                    append(&mut evicted, slot.position..slot.position + 1);
                }
                !leaves
            });
            self.on_disk.extend(evicted);
        }
        for Penalised { slots, on_disk } in self.penalised.values_mut() {
            for mut slot in slots.extract_if(.., |slot| slot.position < written.end) {
                if written.contains(&slot.position) {
                    slot.make_safe(safety);
                    self.unsynced_waiting -= slot.footprint;
                }
                on_disk.insert(slot.position..slot.position + 1);
            }
        }
    }

    fn head_memory(&self) -> usize {
        match self.kind {
            QueueKind::Connection if self.spec.prioritizers.is_empty() => HEAD_MEMORY,
            QueueKind::Connection => SORTED_HEAD_MEMORY,
            QueueKind::Parked | QueueKind::DeadLetter => 0,
        }
    }

    #[inline]
    fn has_head(&self) -> bool {
        self.waiting.front().is_some_and(|slot| slot.position < self.first_on_disk())
    }

    #[inline]
    fn first_on_disk(&self) -> u64 {
        self.on_disk.first().map_or(u64::MAX, |range| range.start)
    }

    fn hide(&mut self, slot: Slot, until: Millis) {
        // Rounded, so that a flood of penalties makes few entries.
        let penalised = self.penalised.entry(until.next_multiple_of(32)).or_default();
        match slot.item {
            Some(_) if slot.position >= self.synced || penalised.slots.len() < 16 => penalised.slots.push(slot),
            _ => penalised.on_disk.insert(slot.position..slot.position + 1),
        }
    }

    #[inline]
    fn end_lease(&mut self, slot: &Slot) {
        self.leased_items -= 1;
        self.leased_bytes -= slot.size;
        if slot.position >= self.synced {
            self.unsynced_leased -= slot.footprint;
        }
    }

    #[inline]
    fn forget(&mut self, positions: Range<u64>, bytes: u64) {
        self.items -= positions.end - positions.start;
        self.items_out += positions.end - positions.start;
        // The size of a recovered backlog is an estimate, which must not outlive it.
        self.bytes = if self.items == 0 { 0 } else { self.bytes.saturating_sub(bytes) };
        if positions.start < self.cut {
            append(&mut self.removed, positions);
        }
    }

    fn load(&mut self, page: &Page, blobs: &Blobs) -> u64 {
        let (mut loaded, mut lost, mut wanted) = (Vec::new(), page.lost.clone(), 0..0);
        for (&position, record) in page.positions.iter().zip(page.records.iter()) {
            if !wanted.contains(&position) {
                let Some(range) = self.on_disk.get(&position) else { continue };
                wanted = range.clone();
            }
            match stored::read_record(&record, blobs) {
                Ok((item, born)) => {
                    self.waiting.push_back(Slot { position, ..Slot::new(item, SAFE, born) });
                    append(&mut loaded, position..position + 1);
                }
                Err(_) => lost.push(position..position + 1),
            }
        }
        self.is_sorted = false;
        loaded.into_iter().for_each(|range| self.on_disk.remove(range));
        let lost: RangeSet<u64> = lost.into_iter().filter(|range| !range.is_empty()).collect();
        let before = self.items;
        for range in self.on_disk.intersection(&lost).collect::<Vec<_>>() {
            self.on_disk.remove(range.clone());
            self.forget(range, 0);
        }
        before - self.items
    }

    /// What is ahead of the part on disk comes first, by priority; the rest keeps its place behind that part.
    fn sort(&mut self) {
        let (first_on_disk, prioritizers) = (self.first_on_disk(), &self.spec.prioritizers);
        self.waiting.make_contiguous().sort_by(|one, other| {
            let by_priority = || prioritizers.iter().map(|by| compare(*by, one, other)).find(|order| order.is_ne());
            (one.position >= first_on_disk)
                .cmp(&(other.position >= first_on_disk))
                .then_with(|| by_priority().unwrap_or_else(|| one.position.cmp(&other.position)))
        });
        self.is_sorted = true;
    }
}

fn append(ranges: &mut Vec<Range<u64>>, range: Range<u64>) {
    match ranges.last_mut() {
        Some(last) if last.end == range.start => last.end = range.end,
        _ => ranges.push(range),
    }
}

fn compare(prioritizer: Prioritizer, one: &Slot, other: &Slot) -> Ordering {
    let lineage = |slot: &Slot| (slot.item().lineage_start(), slot.position);
    match prioritizer {
        Prioritizer::FirstInFirstOut => one.position.cmp(&other.position),
        Prioritizer::OldestFirst => lineage(one).cmp(&lineage(other)),
        Prioritizer::NewestFirst => lineage(other).cmp(&lineage(one)),
        Prioritizer::PriorityAttribute => priority(one.item()).cmp(&priority(other.item())),
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum PriorityValue<'a> {
    Number(i64),
    Text(&'a str),
    Missing,
}

fn priority(item: &Item) -> PriorityValue<'_> {
    let Some(text) = item.stored_attributes().get("priority") else { return PriorityValue::Missing };
    text.trim().parse().map_or(PriorityValue::Text(text), PriorityValue::Number)
}
