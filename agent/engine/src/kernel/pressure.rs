//! Back pressure: who may run, given the memory windows, the flow's limits and the store's quota.

use weir_store::{QueueInfo, Usage};

use super::wear::Wear;
use super::{DEAD_LETTER_QUEUE, Kernel, TaskId};
use crate::clock::Millis;
use crate::plan::Settings;
use crate::status::QueueKind;

/// A source pauses while this much of what lies downstream waits in memory only.
const WINDOW: usize = 512 * 1024;
/// Other processors look at their own outputs, and allow more, so that sources pause first and queues in the middle
/// of a flow are empty when a checkpoint comes.
const INNER_WINDOW: usize = 2 * WINDOW;
/// What may be leased or held, in memory only.
const LEASED_WINDOW: usize = 8 * WINDOW;
/// A wait for room that lasts this long means that the destination is not keeping up: the window goes to disk.
const STALL: Millis = 100;
/// How long listeners must have had nothing before the agent counts as idle.
const QUIET: Millis = 500;

#[derive(Default)]
pub struct Space {
    pub used: u64,
    pub written: u64,
    pub quota: u64,
    /// What the store could take when the agent started.
    capacity: u64,
    dead_letter_quota: u64,
    /// The part of the quota that only sources with a high-priority lane may use.
    reserved: u64,
    /// Of `used`, what dead letters take, and what they and the parked queues take together.
    dead_letters: u64,
    pub set_aside: u64,
    pub is_disk_full: bool,
    /// The last checkpoint could not be written.
    pub is_failing: bool,
    pub wear: Wear,
    is_paused: bool,
    is_empty: bool,
}

impl Space {
    pub(super) fn configure(&mut self, settings: &Settings, has_high_lane: bool) {
        self.quota = settings.quota.unwrap_or(self.capacity / 2);
        self.dead_letter_quota = settings.dead_letter_quota.unwrap_or(self.quota / 10);
        self.reserved = if has_high_lane { self.quota / 10 } else { 0 };
        self.wear.configure(settings.flash_budget);
    }

    /// Whether this many hundredths of the way to holding sources are gone.
    pub(super) fn is_filled_to(&self, percent: u64) -> bool {
        self.used.saturating_sub(self.set_aside) >= (self.quota - self.reserved) / 100 * percent
    }

    /// Repacking saves room at the cost of writes, so it waits for whichever is scarcer.
    pub fn defers_repacking(&self) -> bool {
        self.wear.is_saving() && !self.is_filled_to(75)
    }

    /// Why an import must stop, if it must. It leaves a running flow's sources a fifth of their quota.
    pub fn import_shortage(&self) -> Option<&'static str> {
        let share = (self.quota - self.reserved) / 5 * 4;
        let is_near_quota = self.quota > 0 && !self.is_empty && self.used.saturating_sub(self.set_aside) >= share;
        self.is_disk_full.then_some("the disk is full").or(is_near_quota.then_some("the store is near its quota"))
    }

    /// Why sources are held, if they are.
    pub(super) fn shortage(&self, may_use_reserve: bool) -> Option<&'static str> {
        let quota = if may_use_reserve { self.quota } else { self.quota - self.reserved };
        if self.is_disk_full {
            Some("the disk is full")
        } else if self.is_failing {
            Some("the store cannot write")
        } else if self.is_paused {
            Some("intake is paused")
        } else if self.wear.is_spent() {
            Some("the flash budget is spent")
        } else {
            let is_over = !self.is_empty && self.used.saturating_sub(self.set_aside) >= quota;
            is_over.then_some("the store has reached its quota")
        }
    }
}

impl Kernel {
    pub fn set_usage(&mut self, usage: &Usage, is_failing: bool, now: Millis) {
        // With nothing queued there is nothing to drain, so a quota below the store's own overhead must not hold.
        let is_empty = self.queues.iter().all(|queue| queue.kind != QueueKind::Connection || queue.items == 0);
        self.change_space(now, |space| {
            space.capacity = space.capacity.max(usage.used + usage.available);
            (space.used, space.written) = (usage.used, usage.bytes_written);
            (space.is_disk_full, space.is_failing) = (usage.disk_full, is_failing);
            space.is_empty = is_empty;
            space.wear.record(usage.device_bytes, now);
        });
    }

    /// Measures the dead letters and parked queues, which do not count against the quota.
    pub fn measure_set_aside(&mut self, queues: &[QueueInfo], now: Millis) {
        let (mut dead_letters, mut set_aside) = (0, 0);
        for info in queues.iter().filter(|info| !info.name.starts_with(weir_store::MAP_PREFIX)) {
            match self.queues.iter().find(|queue| queue.spec.id == info.name).map(|queue| queue.kind) {
                Some(QueueKind::Connection) => continue,
                Some(QueueKind::DeadLetter) => dead_letters = info.disk_bytes,
                Some(QueueKind::Parked) | None => {}
            }
            set_aside += info.disk_bytes;
        }
        self.change_space(now, |space| (space.dead_letters, space.set_aside) = (dead_letters, set_aside));
    }

    pub fn pause_intake(&mut self, is_paused: bool, now: Millis) {
        self.change_space(now, |space| space.is_paused = is_paused);
    }

    /// Why a processor may not run, where the cause may last.
    pub fn held(&self, node: usize) -> Option<String> {
        let node = &self.nodes[node];
        if let Some(shortage) = self.space.shortage(node.wiring.reaches_high_lane).filter(|_| node.is_source) {
            return Some(shortage.to_owned());
        }
        if self.awaits_clock(&node.wiring.inputs) {
            return Some("the clock is not set yet".to_owned());
        }
        if node.has_dead_letters && self.space.dead_letters >= self.space.dead_letter_quota.max(1) {
            return Some("the dead-letter queue is full".to_owned());
        }
        let full = self.blocking_queue(node)?;
        Some(format!("the queue `{}` is full", full.spec.name))
    }

    pub fn has_room(&self, node: usize) -> bool {
        self.held(node).is_none() && self.crowding(node).is_none()
    }

    /// Like [`has_room`](Self::has_room), for one who will wait for `signals.room`.
    pub fn poll_room(&mut self, node: usize, can_wait: bool, now: Millis) -> bool {
        let crowding = self.crowding(node);
        let has_room = crowding.is_none() && self.held(node).is_none();
        let spill_at = &mut self.nodes[node].spill_at;
        *spill_at = crowding.map(|may_clear| match may_clear && can_wait {
            true => spill_at.unwrap_or(now + STALL),
            false => 0,
        });
        self.room_is_awaited |= !has_room;
        has_room
    }

    pub fn should_flush(&self, node: usize) -> bool {
        self.draining || self.nodes[node].hunt.is_some() || self.space.shortage(false).is_some()
    }

    /// Whether the sources have nothing new and the queues are drained. When only what workers hold is left, they
    /// are told to flush; what they hold even then, such as an incomplete set of fragments, stays queued.
    pub fn drain(&mut self, now: Millis) -> bool {
        let is_quiet = now >= self.last_intake + QUIET || !self.nodes.iter().any(|node| node.is_listener);
        let held: usize = self.nodes.iter().flat_map(|node| &node.tasks).map(|leases| leases.held()).sum();
        let queued = self.queues.iter().filter(|queue| queue.kind == QueueKind::Connection).map(|queue| queue.items);
        if !is_quiet || self.nodes.iter().any(|node| node.behind > 0) || queued.sum::<u64>() > held as u64 {
            return false;
        }
        if !std::mem::replace(&mut self.draining, true) {
            self.nodes.iter_mut().flat_map(|node| &mut node.tasks).for_each(|leases| leases.has_flushed = false);
            self.signal_all();
        }
        self.nodes.iter().flat_map(|node| &node.tasks).all(|leases| leases.held() == 0 || leases.has_flushed)
    }

    /// A worker has run with [`should_flush`](Self::should_flush) true.
    pub fn flushed(&mut self, id: TaskId) {
        self.nodes[id.node].tasks[id.task].has_flushed = true;
    }

    /// Whether a worker that has flushed before must do so once more, since the agent has begun to drain.
    pub fn awaits_flush(&self, id: TaskId) -> bool {
        self.draining && !self.nodes[id.node].tasks[id.task].has_flushed
    }

    /// `Some` if the memory window is full, with whether it may clear without a checkpoint.
    fn crowding(&self, node: usize) -> Option<bool> {
        let node = &self.nodes[node];
        let (queues, window) =
            if node.is_source { (&node.wiring.downstream, WINDOW) } else { (&node.wiring.feeds, INNER_WINDOW) };
        let (mut waiting, mut stalled, mut leased) = (0, 0, 0);
        for &index in queues.iter().chain([&DEAD_LETTER_QUEUE]) {
            let queue = &self.queues[index];
            waiting += queue.unsynced_waiting;
            leased += queue.unsynced_leased;
            stalled += if self.is_stalled(index) { queue.unsynced_waiting } else { 0 };
        }
        (waiting >= window || leased >= LEASED_WINDOW).then_some(stalled < window / 2 && leased < LEASED_WINDOW)
    }

    fn change_space(&mut self, now: Millis, change: impl FnOnce(&mut Space)) {
        let before = self.space.shortage(false);
        change(&mut self.space);
        let after = self.space.shortage(false);
        self.signal_room();
        if before != after && !self.nodes.is_empty() {
            if let Some(shortage) = after {
                self.faults.report("store", &format!("sources are held: {shortage}"), now);
            }
            self.signal_all();
        }
    }
}
