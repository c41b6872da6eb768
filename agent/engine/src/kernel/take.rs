//! Leasing inputs to a task, and getting them back when it fails.

use std::sync::Arc;

use weir_api::host::Ticket;
use weir_api::{Item, ItemId};
use weir_store::Page;

use super::lineage::{Act, Fate, Scene};
use super::queue::Reading;
use super::{Kernel, TaskId};
use crate::clock::{self, Millis};
use crate::plan::Priority;
use crate::stored;

/// A lease is memory that no checkpoint can free.
const LEASE_MEMORY: usize = 512 * 1024;
/// The lower lanes get one turn in this many, however busy the higher ones are.
const LOW_LANE_TURN: usize = 16;

/// The search for an item that crashes its processor: batches are halved until it is alone.
pub struct Hunt {
    batch: usize,
    /// The hunt is off once this many have been taken without a crash.
    suspects: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Crash {
    /// The next attempt takes fewer items.
    Narrowed,
    /// The guilty item is a dead letter.
    Quarantined,
    /// No item was involved.
    Unexplained,
}

pub enum Recalled {
    InMemory(Item),
    OnDisk { queue: usize, position: u64 },
}

impl Kernel {
    /// `Err` gives the time at which a penalty or pause ends or a link may open, if there is one.
    pub fn poll_input(&mut self, node: usize, now: Millis) -> Result<(), Option<Millis>> {
        let wiring = Arc::clone(&self.nodes[node].wiring);
        self.apply_link(node, now);
        wiring.inputs.iter().for_each(|&queue| self.refresh(queue, now));
        let inputs = || wiring.inputs.iter().map(|&queue| &self.queues[queue]);
        match self.nodes[node].paused_until {
            until if until > now => Err(Some(until)),
            _ if inputs().any(|queue| !queue.is_shut && queue.is_ready()) => Ok(()),
            _ => {
                Err(inputs().filter_map(|queue| queue.next_penalty_end()).chain(self.next_link_check(node, now)).min())
            }
        }
    }

    pub fn take(&mut self, id: TaskId, limit: usize, into: &mut Vec<Item>, now: Millis) {
        self.take_within(id, limit, u64::MAX, into, now);
    }

    /// Stops at the item with which the batch reaches `bytes`. Small items count with their attributes.
    pub fn take_within(&mut self, id: TaskId, limit: usize, bytes: u64, into: &mut Vec<Item>, now: Millis) {
        let mut bytes = bytes.min(self.apply_link(id.node, now));
        let node = &mut self.nodes[id.node];
        node.hunt.take_if(|hunt| hunt.suspects == 0);
        node.turn += 1;
        let limit = node.hunt.as_ref().map_or(limit, |hunt| hunt.batch.min(limit));
        let (wiring, turn, before) = (Arc::clone(&node.wiring), node.turn, into.len());
        // Inputs of one priority take turns.
        let mut inputs = wiring.inputs.clone();
        for lane in inputs.chunk_by_mut(|&a, &b| self.queues[a].spec.priority == self.queues[b].spec.priority) {
            lane.rotate_left((turn + turn / LOW_LANE_TURN) % lane.len());
        }
        // A high lane gives up its turn only if it has had the last, so that a lone alarm never waits for two batches.
        let high = inputs.iter().take_while(|&&queue| self.is_high_lane(queue)).count();
        let yielding = &mut inputs[if self.nodes[id.node].served_high_lane { 0 } else { high }..];
        if turn % LOW_LANE_TURN == 0 && !yielding.is_empty() {
            yielding.rotate_left(turn / LOW_LANE_TURN % yielding.len());
        }
        let mut memory = 0;
        for queue in inputs {
            let wanted = limit - (into.len() - before);
            if wanted > 0 && memory < LEASE_MEMORY && bytes > 0 && !self.queues[queue].is_shut {
                self.refresh(queue, now);
                if into.len() == before {
                    self.nodes[id.node].served_high_lane = self.is_high_lane(queue);
                }
                memory += self.lease(id, queue, (wanted, &mut bytes), into, now);
                self.request_read(queue);
            }
        }
        self.correct_dates(id, &mut into[before..]);
        if let Some(hunt) = &mut self.nodes[id.node].hunt {
            hunt.suspects = hunt.suspects.saturating_sub(into.len() - before);
        }
        self.signal_safe();
        self.signal_room();
    }

    /// How many items have entered a processor's high lanes, if it has any.
    pub fn alarms(&self, node: usize) -> Option<u64> {
        let high = self.nodes[node].wiring.inputs.iter().filter(|&&queue| self.is_high_lane(queue));
        high.map(|&queue| self.queues[queue].items_in).reduce(|one, other| one + other)
    }

    /// What waits for a processor is backlog from now on.
    pub fn fall_behind(&mut self, node: usize) {
        self.nodes[node].wiring.inputs.iter().for_each(|&queue| self.queues[queue].fall_behind());
    }

    fn is_high_lane(&self, queue: usize) -> bool {
        self.queues[queue].spec.priority == Priority::High
    }

    /// Returns everything that a task has to its queues.
    pub fn roll_back(&mut self, id: TaskId) {
        let tickets = self.nodes[id.node].tasks[id.task].tickets(|_| true);
        self.give_back_all(id, tickets);
    }

    /// Returns what a task has taken and neither decided on nor held, and says how many that was.
    pub fn return_undecided(&mut self, id: TaskId) -> usize {
        let leases = &self.nodes[id.node].tasks[id.task];
        let undecided = leases.len() - leases.held();
        if undecided > 0 {
            self.give_back_all(id, leases.tickets(|lease| !lease.is_held));
        }
        undecided
    }

    pub fn holds_items(&self, id: TaskId) -> bool {
        self.nodes[id.node].tasks[id.task].held() > 0
    }

    /// A task has ended badly. Only a panic can be an item's fault.
    pub fn crashed(&mut self, id: TaskId, panic: Option<&str>, now: Millis) -> Crash {
        let node = &mut self.nodes[id.node];
        node.restarts += 1;
        let tickets = node.tasks[id.task].tickets(|_| true);
        let crash = match (panic, &tickets[..]) {
            (None, _) | (_, []) => Crash::Unexplained,
            (Some(panic), &[ticket])
                if node.hunt.is_some()
                    && self.quarantine(id, ticket, &format!("the processor crashes on this item: {panic}"), now) =>
            {
                Crash::Quarantined
            }
            (Some(_), suspects) => {
                self.nodes[id.node].hunt = Some(Hunt { batch: suspects.len().div_ceil(2), suspects: suspects.len() });
                Crash::Narrowed
            }
        };
        self.roll_back(id);
        crash
    }

    pub fn recall(&self, id: TaskId, ticket: Ticket) -> Option<Recalled> {
        let lease = self.nodes[id.node].tasks[id.task].get(ticket)?;
        Some(match &lease.slot.item {
            Some(item) => Recalled::InMemory(item.clone().with_ticket(ticket)),
            None => Recalled::OnDisk { queue: lease.queue, position: lease.slot.position },
        })
    }

    /// The answer to an entry of `reads`.
    pub fn page_read(&mut self, queue: usize, page: Page) {
        self.queues[queue].reading = Reading::Done(page);
        if let Some(consumer) = self.nodes.get(self.queues[queue].spec.destination) {
            consumer.input.notify_waiters();
        }
    }

    pub(super) fn give_back(&mut self, id: TaskId, ticket: Ticket, hidden_until: Option<Millis>) {
        if let Some(lease) = self.nodes[id.node].tasks[id.task].remove(ticket) {
            self.queues[lease.queue].give_back(lease.slot, hidden_until);
        }
    }

    fn give_back_all(&mut self, id: TaskId, tickets: Vec<Ticket>) {
        tickets.into_iter().rev().for_each(|ticket| self.give_back(id, ticket, None));
        self.nodes[id.node].input.notify_waiters();
    }

    fn refresh(&mut self, queue: usize, now: Millis) {
        let lost = self.queues[queue].refresh(now, &self.blobs);
        if lost > 0 {
            let message = format!("{lost} items of `{}` are damaged on disk and lost", self.queues[queue].spec.name);
            self.faults.report("store", &message, now);
            self.count_dropped("damaged", lost);
            self.changed(now);
        }
        self.request_read(queue);
    }

    fn request_read(&mut self, queue: usize) {
        if let Some(from) = self.queues[queue].wanted_read() {
            self.queues[queue].reading = Reading::Requested;
            self.reads.push_back((queue, from));
        }
    }

    /// Takes up to so many items and bytes, which it counts down. Returns the memory leased.
    fn lease(
        &mut self,
        id: TaskId,
        index: usize,
        (mut wanted, bytes): (usize, &mut u64),
        into: &mut Vec<Item>,
        now: Millis,
    ) -> usize {
        let (queue, leases) = (&mut self.queues[index], &mut self.nodes[id.node].tasks[id.task]);
        let oldest_alive = queue.spec.expiration.map_or(0, |lifetime| now.saturating_sub(clock::millis(lifetime)));
        let (mut expired, mut damaged, mut memory) = (Vec::new(), Vec::new(), 0);
        queue.lease(|slot| {
            if slot.born < oldest_alive {
                expired.push(slot);
                return true;
            }
            if stored::is_damaged(slot.item()) {
                damaged.push(leases.insert(slot, index));
                return true;
            }
            wanted -= 1;
            memory += slot.footprint;
            *bytes = bytes.saturating_sub(slot.size.max(slot.footprint as u64));
            let item = slot.item().clone();
            into.push(item.with_ticket(leases.insert(slot, index)));
            wanted > 0 && memory < LEASE_MEMORY && *bytes > 0
        });
        if !expired.is_empty() {
            let scene = Scene { wiring: &self.nodes[id.node].wiring, time: clock::wall() };
            for slot in &expired {
                queue.finish(slot);
                self.lineage.portray(slot.item());
                self.lineage.note(scene, slot.item().id(), Act::Passed, ItemId::default(), Fate::Expired);
                self.safety.release(slot.mark);
            }
            self.lineage.end_commit();
            self.count_dropped("expired", expired.len() as u64);
            self.changed(now);
        }
        // A processor that streams content may take the failed read for an outage, and would retry it for ever.
        for ticket in damaged {
            let message = format!("an item of `{}` is damaged on disk and dead-lettered", self.queues[index].spec.name);
            self.faults.report("store", &message, now);
            self.quarantine(id, ticket, "its content is damaged on disk", now);
        }
        memory
    }
}
