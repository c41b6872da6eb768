//! The ring of lineage events.
//!
//! Ids are counters, and a batch mostly has neighbouring ones. So one entry stands for up to 64 items to which a commit
//! did the same, and an item costs one bit. Events are spelt out only for a reader, in [`crate::provenance`].

use std::collections::VecDeque;
use std::sync::Arc;

use tokio::sync::Notify;
use weir_api::host::Origin;
use weir_api::provenance::{Component, Cursor, REPORTER};
use weir_api::{Item, ItemId, Route};

use super::Kernel;
use crate::graph::Wiring;

/// Pages of 4 KiB are allocated as they are needed, so an idle agent has none.
const PAGE_ENTRIES: usize = 64;
const PAGES: usize = 36;
const PAGES_WHEN_REPORTED: usize = 256;
const SNAPSHOT_MEMORY: usize = 2 * 1024 * 1024;
/// How far an item's entry may lie from the position of its snapshot.
const REACH: u64 = 2 * PAGE_ENTRIES as u64;
/// How many of a commit's latest entries an item may join: one for each route that is in use.
const OPEN_ENTRIES: usize = 6;

/// What a processor did with an item.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Act {
    Received,
    Created,
    /// Made it from [`Entry::relative`].
    Forked,
    Cloned,
    /// Merged it into [`Entry::relative`].
    Joined,
    /// Made it from those that were `Joined`.
    Merged,
    Sent,
    Passed,
}

/// What became of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Queued(Route),
    /// On a route that needs no connection.
    Ended(Route),
    Dropped(Route),
    Consumed,
    /// With an index into [`Excerpt::causes`].
    Discarded(u16),
    Expired,
    DeadLettered,
}

#[derive(Clone)]
pub struct Entry {
    first: ItemId,
    /// Bit n is the id n after `first`.
    mask: u64,
    pub relative: ItemId,
    pub act: Act,
    pub fate: Fate,
    pub time: u64,
    pub component: Arc<Component>,
    /// The low bits of the commit's number, which tell it from those around it.
    pub commit: u16,
}

/// An item without its content.
pub struct Snapshot {
    /// How many entries had been written when it was taken.
    position: u64,
    pub commit: u16,
    pub origin: Origin,
    pub size: u64,
    pub head: Box<[u8]>,
}

/// A copy of a part of the ring, to work on without the lock.
pub struct Excerpt {
    pub entries: Vec<Entry>,
    pub causes: Vec<&'static str>,
    pub snapshots: Vec<Arc<Snapshot>>,
    pub lacks_snapshots: bool,
    pub missed: u64,
}

type Page = heapless::Vec<Entry, PAGE_ENTRIES>;

/// Who is committing, and when.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub wiring: &'a Wiring,
    pub time: u64,
}

pub struct Lineage {
    pages: heapless::Deque<Box<Page>, PAGES_WHEN_REPORTED>,
    start: Cursor,
    end: Cursor,
    commit: u16,
    /// The entries of the commit under way, without and with a relative.
    plain: Vec<Entry>,
    related: Vec<Entry>,
    causes: Vec<&'static str>,
    is_reported: bool,
    snapshots: VecDeque<Arc<Snapshot>>,
    snapshot_memory: usize,
    /// Entries before this may have lost their snapshots.
    snapshots_from: u64,
    pub grown: Arc<Notify>,
}

impl Entry {
    pub fn items(&self) -> impl Iterator<Item = ItemId> {
        let offsets = (0..64).filter(|offset| self.mask >> offset & 1 == 1);
        offsets.map(|offset| ItemId { serial: self.first.serial.wrapping_add(offset), ..self.first })
    }

    pub fn holds(&self, id: ItemId) -> bool {
        self.bit(id).is_some_and(|bit| self.mask & bit != 0)
    }

    pub fn has_relative(&self) -> bool {
        matches!(self.act, Act::Forked | Act::Cloned | Act::Joined)
    }

    /// Whether each item has an event for the act, and one for its fate.
    pub fn item_events(&self) -> (bool, bool) {
        let has_act = matches!(self.act, Act::Received | Act::Created | Act::Sent);
        let names_route = has_act || matches!(self.act, Act::Forked | Act::Cloned);
        (has_act, !(names_route && matches!(self.fate, Fate::Queued(_))))
    }

    fn events(&self) -> u64 {
        let (act, fate) = self.item_events();
        u64::from(self.has_relative()) + u64::from(self.mask.count_ones()) * (u64::from(act) + u64::from(fate))
    }

    #[inline]
    fn bit(&self, id: ItemId) -> Option<u64> {
        let offset = id.serial.wrapping_sub(self.first.serial);
        (offset < 64 && id.run == self.first.run).then(|| 1 << offset)
    }
}

impl Lineage {
    pub fn new() -> Self {
        let start = Cursor { journal: fastrand::u64(1..), entries: 0, events: 0 };
        let (pages, plain, related, causes, snapshots, grown) = Default::default();
        let (commit, is_reported, snapshot_memory, snapshots_from) = Default::default();
        Self {
            pages,
            start,
            end: start,
            commit,
            plain,
            related,
            causes,
            is_reported,
            snapshots,
            snapshot_memory,
            snapshots_from,
            grown,
        }
    }

    /// Notes one item of the commit under way. `relative` is the default unless the act has one.
    #[inline]
    pub fn note(&mut self, scene: Scene<'_>, id: ItemId, act: Act, relative: ItemId, fate: Fate) {
        let is_related = matches!(act, Act::Forked | Act::Cloned | Act::Joined);
        let entries = if is_related { &mut self.related } else { &mut self.plain };
        for entry in entries.iter_mut().rev().take(OPEN_ENTRIES) {
            if entry.act == act
                && entry.fate == fate
                && (!is_related || entry.relative == relative)
                && let Some(bit) = entry.bit(id)
            {
                entry.mask |= bit;
                return;
            }
        }
        let (time, component) = (scene.time, Arc::clone(&scene.wiring.component));
        entries.push(Entry { first: id, mask: 1, relative, act, fate, time, component, commit: self.commit });
        if entries.len() >= PAGE_ENTRIES {
            self.write_entries();
        }
    }

    /// Keeps an item's attributes, if there is someone to report them.
    #[inline]
    pub fn portray(&mut self, item: &Item) {
        if self.is_reported {
            self.keep_snapshot(item);
        }
    }

    pub fn discarded(&mut self, cause: &'static str) -> Fate {
        let index = self.causes.iter().position(|&known| known == cause).unwrap_or_else(|| {
            self.causes.push(cause);
            self.causes.len() - 1
        });
        Fate::Discarded(index as u16)
    }

    pub fn end_commit(&mut self) {
        if self.plain.len() + self.related.len() > 0 {
            self.write_entries();
        }
        self.commit = self.commit.wrapping_add(1);
    }

    pub fn end(&self) -> Cursor {
        self.end
    }

    /// How many events have happened since `cursor`.
    pub fn unread(&self, cursor: Cursor) -> u64 {
        self.end.events - if cursor.journal == self.end.journal { cursor.events } else { 0 }
    }

    /// Copies up to `limit` entries, and moves the cursor past them.
    pub fn excerpt(&self, cursor: &mut Cursor, limit: usize) -> Excerpt {
        if cursor.journal != self.start.journal {
            *cursor = Cursor { journal: self.start.journal, ..Cursor::default() };
        }
        let missed = self.start.events.saturating_sub(cursor.events);
        let from = if cursor.entries < self.start.entries { self.start } else { *cursor };
        let skipped = (from.entries - self.start.entries) as usize;
        let pages = self.pages.iter().skip(skipped / PAGE_ENTRIES);
        let entries: Vec<_> =
            pages.flat_map(|page| page.iter()).skip(skipped % PAGE_ENTRIES).take(limit).cloned().collect();
        cursor.entries = from.entries + entries.len() as u64;
        cursor.events = from.events + entries.iter().map(Entry::events).sum::<u64>();
        let first = self.snapshots.partition_point(|snapshot| snapshot.position + REACH < from.entries);
        let snapshots =
            self.snapshots.range(first..).take_while(|snapshot| snapshot.position <= cursor.entries + REACH);
        let snapshots = snapshots.filter(|snapshot| entries.iter().any(|entry| entry.commit == snapshot.commit));
        let snapshots = snapshots.cloned().collect();
        Excerpt {
            entries,
            causes: self.causes.clone(),
            snapshots,
            lacks_snapshots: from.entries < self.snapshots_from,
            missed,
        }
    }

    #[cold]
    fn keep_snapshot(&mut self, item: &Item) {
        let memory = |snapshot: &Snapshot| size_of::<Snapshot>() + 48 + snapshot.head.len();
        let mut head = Vec::new();
        let (origin, position) = (item.encode(&mut head), self.end.entries);
        let snapshot = Snapshot { position, commit: self.commit, origin, size: item.len(), head: head.into() };
        self.snapshot_memory += memory(&snapshot);
        self.snapshots.push_back(Arc::new(snapshot));
        while self.snapshot_memory > SNAPSHOT_MEMORY
            && let Some(oldest) = self.snapshots.pop_front()
        {
            self.snapshot_memory -= memory(&oldest);
            self.snapshots_from = oldest.position + 1;
        }
    }

    /// In an order in which an item begins before it has children, and has them before it ends.
    #[inline(never)]
    fn write_entries(&mut self) {
        let (mut plain, mut related) = (std::mem::take(&mut self.plain), std::mem::take(&mut self.related));
        let beginnings = plain.extract_if(.., |entry| matches!(entry.act, Act::Received | Act::Created));
        beginnings.for_each(|entry| self.write(entry));
        related.drain(..).chain(plain.drain(..)).for_each(|entry| self.write(entry));
        (self.plain, self.related) = (plain, related);
        if self.is_reported {
            self.grown.notify_waiters();
        }
    }

    fn write(&mut self, entry: Entry) {
        self.end.entries += 1;
        self.end.events += entry.events();
        if self.pages.back().is_none_or(|page| page.is_full()) {
            self.turn_page();
        }
        let is_written = self.pages.back_mut().is_some_and(|page| page.push(entry).is_ok());
        debug_assert!(is_written, "the last page has room");
    }

    fn turn_page(&mut self) {
        let mut spare = None;
        while self.pages.len() >= if self.is_reported { PAGES_WHEN_REPORTED } else { PAGES }
            && let Some(mut oldest) = self.pages.pop_front()
        {
            self.start.entries += oldest.len() as u64;
            self.start.events += oldest.iter().map(Entry::events).sum::<u64>();
            oldest.clear();
            spare = Some(oldest);
        }
        let is_added = self.pages.push_back(spare.unwrap_or_default()).is_ok();
        debug_assert!(is_added, "room was made above");
    }
}

impl Kernel {
    pub(super) fn size_lineage(&mut self) {
        self.lineage.is_reported = self.nodes.iter().any(|node| node.wiring.component.type_name == REPORTER);
        if !self.lineage.is_reported {
            (self.lineage.snapshots, self.lineage.snapshot_memory) = Default::default();
        }
    }
}

const _: () = assert!(size_of::<Entry>() <= 64, "the ring's size in the manual counts on this");
