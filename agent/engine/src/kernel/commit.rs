//! Applying a task's decisions: the only place where items move, and so where the ledger is kept.

use std::sync::Arc;

use weir_api::host::{StateChanges, Step, Ticket};
use weir_api::provenance::Descent;
use weir_api::{Error, ErrorKind, Item, ItemId, Role, Route};

use super::leases::Lease;
use super::lineage::{Act, Fate, Scene};
use super::queue::Slot;
use super::safety::{Mark, SAFE};
use super::{DEAD_LETTER_QUEUE, Kernel, TaskId};
use crate::clock::{self, Millis};
use crate::graph::Wiring;
use crate::plan::{Retry, Target};
use crate::{commons, stored};

/// An item between two queues.
struct Moving {
    item: Item,
    mark: Mark,
    born: Millis,
}

struct Commit<'a> {
    kernel: &'a mut Kernel,
    id: TaskId,
    wiring: &'a Wiring,
    /// The mark of new items. Inputs are only searched for it if there are any.
    mark: Option<Mark>,
    /// The oldest mark among the inputs that have left so far.
    oldest_finished: Mark,
    now: Millis,
    wall: u64,
    /// How many the flow dropped on each route.
    dropped: Vec<(Route, u64)>,
    has_changed_a_map: bool,
}

impl Kernel {
    /// Returns the mark of a source's commit.
    pub fn commit(&mut self, id: TaskId, steps: &mut Vec<Step>, state: StateChanges, now: Millis) -> Mark {
        let (wiring, has_items) =
            (Arc::clone(&self.nodes[id.node].wiring), steps.iter().any(|step| !matches!(step, Step::Change(_))));
        let mark = self.nodes[id.node].is_source.then(|| self.safety.next_mark());
        let mut commit = Commit::new(self, id, &wiring, mark, now);
        steps.drain(..).for_each(|step| commit.apply(step));
        let Commit { oldest_finished, dropped, has_changed_a_map, .. } = commit;
        self.lineage.end_commit();
        for (route, count) in dropped {
            self.count_dropped(&format!("{}.{}", wiring.name(), wiring.node.outputs[usize::from(route.0)].name), count);
        }
        if has_items || !state.is_empty() {
            self.changed(now);
        }
        if has_items && mark.is_some() {
            self.expect_intake(now);
        }
        if !state.is_empty() || has_changed_a_map {
            // Inputs may live on in the state alone. A source's cursor, though, only spares repeats of its items.
            self.safety.pin(mark.filter(|_| !has_items).unwrap_or(oldest_finished));
            self.change_state(&wiring.node.blueprint.id, state);
        }
        for &queue in wiring.outlets.iter().flat_map(|outlet| &outlet.queues).chain(&wiring.inputs) {
            let queue = &self.queues[queue];
            if queue.items > queue.leased_items {
                self.nodes[queue.spec.destination].input.notify_waiters();
            }
        }
        self.signal_safe();
        self.signal_room();
        mark.unwrap_or(SAFE)
    }

    /// Dead-letters an input that its processor cannot get past, unless it is not in memory.
    pub(super) fn quarantine(&mut self, id: TaskId, ticket: Ticket, reason: &str, now: Millis) -> bool {
        let wiring = Arc::clone(&self.nodes[id.node].wiring);
        let mut commit = Commit::new(self, id, &wiring, None, now);
        let Some(original) = commit.original(ticket) else { return false };
        let moving = commit.pick_up(original, Act::Passed, Fate::DeadLettered);
        commit.dead_letter(moving, reason);
        self.lineage.end_commit();
        self.changed(now);
        true
    }

    fn change_state(&mut self, processor_id: &str, changes: StateChanges) {
        for (key, value) in changes {
            let key = stored::state_prefix(processor_id) + &key;
            match value {
                Some(value) => self.state.insert(key.clone(), value),
                None => self.state.remove(&key),
            };
            self.changed_state.insert(key);
        }
    }
}

impl<'a> Commit<'a> {
    fn new(kernel: &'a mut Kernel, id: TaskId, wiring: &'a Wiring, mark: Option<Mark>, now: Millis) -> Self {
        Self {
            kernel,
            id,
            wiring,
            mark,
            oldest_finished: SAFE,
            now,
            wall: clock::wall(),
            dropped: Vec::new(),
            has_changed_a_map: false,
        }
    }

    #[inline]
    fn apply(&mut self, step: Step) {
        match step {
            Step::Send(item, route) => self.send(item, route, false, None),
            Step::SendPenalized(item, route) => self.send(item, route, true, None),
            Step::Deliver(item, route) => self.deliver(item, route),
            Step::Fail(item, error) => self.fail(item, &error),
            Step::Reject(ticket, error) => {
                if let Some(original) = self.original(ticket) {
                    self.fail(original, &error);
                }
            }
            Step::Consume(ticket) => self.kernel.meta.ledger.consumed += u64::from(self.end(ticket, Fate::Consumed)),
            Step::Discard(ticket, cause) => {
                let fate = self.kernel.lineage.discarded(cause);
                if self.end(ticket, fate) {
                    self.kernel.count_dropped(cause, 1);
                }
            }
            Step::Change(changes) => self.has_changed_a_map |= commons::apply(&*changes, self.kernel, self.now),
            Step::Hold(ticket) => self.kernel.nodes[self.id.node].tasks[self.id.task].hold(ticket),
            Step::Penalize(ticket) => self.kernel.give_back(self.id, ticket, Some(self.penalty_end())),
        }
    }

    #[inline]
    fn send(&mut self, mut item: Item, route: Route, penalize: bool, reason: Option<&Error>) {
        if let Some(retry) = &self.wiring.node.retry
            && self.is_retried(&mut item, route, retry)
        {
            return;
        }
        let output = &self.wiring.node.outputs[usize::from(route.0)];
        if output.role == Role::Failure && output.target != Target::Unwired {
            self.kernel.failed += u64::from(reason.is_none_or(|error| error.kind() == ErrorKind::Invalid));
        }
        let fate = match (&output.target, output.role) {
            (Target::Connections(_), _) => Fate::Queued(route),
            (_, Role::Done) if reason.is_none() => Fate::Ended(route),
            (Target::Drop, _) => Fate::Dropped(route),
            (Target::Unwired, _) => Fate::DeadLettered,
        };
        if reason.is_some() {
            self.kernel.nodes[self.id.node].tasks[self.id.task].merged = None;
        }
        let moving = self.pick_up(item, Act::Passed, fate);
        self.count_sent(&moving.item);
        match fate {
            Fate::Queued(_) => self.enqueue_copies(moving, route, penalize.then(|| self.penalty_end())),
            Fate::Ended(_) => {
                self.kernel.meta.ledger.consumed += 1;
                moving.item.recycle();
            }
            Fate::Dropped(_) => {
                match self.dropped.iter_mut().find(|(other, _)| *other == route) {
                    Some((_, count)) => *count += 1,
                    None => self.dropped.push((route, 1)),
                }
                moving.item.recycle();
            }
            _ => {
                let unconnected = || format!("it was sent to `{}`, which is not connected", output.name);
                self.dead_letter(moving, &reason.map_or_else(unconnected, Error::to_string));
            }
        }
    }

    fn deliver(&mut self, mut item: Item, route: Route) {
        if let Some(retry) = &self.wiring.node.retry
            && self.is_retried(&mut item, route, retry)
        {
            return;
        }
        let ends = self.wiring.outlets[usize::from(route.0)].queues.is_empty();
        let moving = self.pick_up(item, Act::Sent, if ends { Fate::Ended(route) } else { Fate::Queued(route) });
        self.count_sent(&moving.item);
        self.kernel.meta.ledger.delivered += 1;
        if ends {
            moving.item.recycle();
        } else {
            // What goes on after a delivery is a new entry in the ledger.
            self.kernel.meta.ledger.created += 1;
            self.enqueue_copies(moving, route, None);
        }
    }

    fn fail(&mut self, mut item: Item, error: &Error) {
        if let Some(attribute) = error.attribute_name() {
            item.set(attribute, error.to_string());
        }
        if let Some((attribute, value)) = error.mark() {
            item.set(attribute, value);
        }
        self.kernel.faults.report(self.wiring.name(), &error.to_string(), self.now);
        let is_invalid = error.kind() == ErrorKind::Invalid;
        let route = if is_invalid { self.wiring.route_of(error) } else { self.wiring.outage_route(error) };
        match route {
            Some(route) => {
                let loops = self.wiring.outlets[usize::from(route.0)].loops;
                self.send(item, route, loops || error.penalizes(), Some(error));
            }
            None if !is_invalid && self.lease(item.ticket()).is_some() => {
                self.kernel.give_back(self.id, item.ticket(), Some(self.penalty_end()));
            }
            None => {
                let moving = self.pick_up(item, Act::Passed, Fate::DeadLettered);
                self.dead_letter(moving, &error.to_string());
            }
        }
    }

    /// NiFi's retry of a relationship. If the item is not retried, it loses its counter.
    #[cold]
    fn is_retried(&mut self, item: &mut Item, route: Route, retry: &Retry) -> bool {
        let (node, ticket) = (&self.wiring.node, item.ticket());
        let counter = format!("retryCount.{}", node.blueprint.id);
        let tries: u32 = item.get(&counter).and_then(|count| count.parse().ok()).unwrap_or(0);
        item.remove(&counter);
        let is_due = retry.routes.contains(&route) && tries < retry.count;
        let Some(mut original) = self.original(ticket).filter(|_| is_due) else { return false };
        original.set(&counter, (tries + 1).to_string());
        let base = if retry.yields { node.yield_period.unwrap_or(crate::plan::DEFAULT_YIELD) } else { node.penalty };
        let until = self.now + clock::millis(base.saturating_mul(2u32.saturating_pow(tries)).min(retry.max_backoff));
        let Some(Lease { mut slot, queue, .. }) = self.kernel.nodes[self.id.node].tasks[self.id.task].remove(ticket)
        else {
            unreachable!("the original came from this lease")
        };
        slot.item = Some(original.with_ticket(Ticket::NONE));
        let queue = &mut self.kernel.queues[queue];
        if retry.yields {
            self.kernel.nodes[self.id.node].paused_until = until;
            queue.give_back(slot, None);
        } else {
            // Queued anew, so that the counter is stored with it.
            queue.finish(&slot);
            queue.push(slot, Some(until));
        }
        true
    }

    #[inline]
    fn count_sent(&mut self, item: &Item) {
        let node = &mut self.kernel.nodes[self.id.node];
        node.sent += 1;
        node.sent_bytes += item.len();
    }

    fn lease(&self, ticket: Ticket) -> Option<&Lease> {
        self.kernel.nodes[self.id.node].tasks[self.id.task].get(ticket)
    }

    fn original(&self, ticket: Ticket) -> Option<Item> {
        Some(self.lease(ticket)?.slot.item.clone()?.with_ticket(ticket))
    }

    fn penalty_end(&self) -> Millis {
        self.now + clock::millis(self.wiring.node.penalty)
    }

    #[inline]
    fn note(&mut self, id: ItemId, act: Act, relative: ItemId, fate: Fate) {
        self.kernel.lineage.note(Scene { wiring: self.wiring, time: self.wall }, id, act, relative, fate);
    }

    #[inline]
    fn note_new(&mut self, item: &Item, fate: Fate) {
        let node = &mut self.kernel.nodes[self.id.node];
        let (leases, (descent, parent)) = (&mut node.tasks[self.id.task], item.descent());
        let act = match descent {
            _ if node.is_source && leases.len() == 0 => Act::Received,
            Descent::None if node.is_source => Act::Received,
            Descent::None => Act::Created,
            Descent::Copy => Act::Cloned,
            Descent::Merge if leases.held() > 0 => {
                leases.merged = Some(item.id());
                Act::Merged
            }
            Descent::Child | Descent::Merge => Act::Forked,
        };
        self.note(item.id(), act, parent, fate);
    }

    /// Finishes an input that goes nowhere. Returns false if the ticket is stale.
    #[inline]
    fn end(&mut self, ticket: Ticket, fate: Fate) -> bool {
        let lease = self.kernel.nodes[self.id.node].tasks[self.id.task].get(ticket);
        if let Some(item) = lease.and_then(|lease| lease.slot.item.as_ref()) {
            self.kernel.lineage.portray(item);
        }
        self.finish(ticket, Act::Passed, fate).is_some()
    }

    /// Takes an input out of its queue, and returns its mark and birth.
    #[inline]
    fn finish(&mut self, ticket: Ticket, act: Act, fate: Fate) -> Option<(Mark, Millis)> {
        let node = &mut self.kernel.nodes[self.id.node];
        let Lease { slot, id, queue, is_held, .. } = node.tasks[self.id.task].remove(ticket)?;
        node.taken += 1;
        node.taken_bytes += slot.size;
        match node.tasks[self.id.task].merged {
            Some(merged) if is_held && fate != Fate::DeadLettered => self.note(id, Act::Joined, merged, fate),
            _ => self.note(id, act, ItemId::default(), fate),
        }
        self.kernel.queues[queue].finish(&slot);
        self.kernel.safety.release(slot.mark);
        self.oldest_finished = self.oldest_finished.min(slot.mark);
        if let Some(item) = slot.item {
            item.recycle();
        }
        Some((slot.mark, slot.born))
    }

    /// Takes an input out of its queue, or enters a new item in the ledger.
    #[inline]
    fn pick_up(&mut self, mut item: Item, act: Act, fate: Fate) -> Moving {
        let (mark, born) = match self.finish(item.ticket(), act, fate) {
            Some(input) => input,
            None => {
                if item.entry_date() != 0 {
                    // An input that is sent twice: the second is a copy.
                    item = item.duplicate();
                }
                self.note_new(&item, fate);
                let (node, ledger) = (&self.kernel.nodes[self.id.node], &mut self.kernel.meta.ledger);
                *(if node.is_source { &mut ledger.accepted } else { &mut ledger.created }) += 1;
                let parents = || node.tasks[self.id.task].oldest_mark().min(self.oldest_finished);
                (*self.mark.get_or_insert_with(parents), self.now)
            }
        };
        if item.entry_date() == 0 {
            item.stamp(self.wall, self.wiring.node.blueprint.dialect);
        }
        self.kernel.lineage.portray(&item);
        Moving { item: item.with_ticket(Ticket::NONE), mark, born }
    }

    #[inline]
    fn enqueue_copies(&mut self, moving: Moving, route: Route, hidden_until: Option<Millis>) {
        let queues = &self.wiring.outlets[usize::from(route.0)].queues;
        for &queue in &queues[1..] {
            let mut item = moving.item.duplicate();
            item.stamp(moving.item.entry_date(), self.wiring.node.blueprint.dialect);
            self.kernel.meta.ledger.created += 1;
            self.note(item.id(), Act::Cloned, moving.item.id(), Fate::Queued(route));
            self.enqueue(Moving { item, ..moving }, queue, hidden_until);
        }
        self.enqueue(moving, queues[0], hidden_until);
    }

    #[inline]
    fn enqueue(&mut self, Moving { item, mark, born }: Moving, queue: usize, hidden_until: Option<Millis>) {
        if self.kernel.queues[queue].spec.drop_empty && item.is_empty() {
            let fate = self.kernel.lineage.discarded("empty");
            self.note(item.id(), Act::Passed, ItemId::default(), fate);
            return self.kernel.count_dropped("empty", 1);
        }
        self.kernel.taps.offer(queue, &item);
        self.kernel.safety.hold(mark);
        self.kernel.queues[queue].push(Slot::new(item, mark, born), hidden_until);
    }

    #[cold]
    fn dead_letter(&mut self, mut moving: Moving, reason: &str) {
        moving.item.set("dead.letter.processor", self.wiring.name());
        moving.item.set("dead.letter.reason", reason);
        self.kernel.nodes[self.id.node].has_dead_letters = true;
        self.enqueue(moving, DEAD_LETTER_QUEUE, None);
    }
}
