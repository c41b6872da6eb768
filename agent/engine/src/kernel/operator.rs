//! An operator's changes to queues. Each is made between two commits, so a checkpoint has all of it or none.

use std::cmp::Reverse;

use rangemap::RangeSet;
use serde::{Deserialize, Serialize};
use weir_api::Item;

use super::queue::{Queue, Slot};
use super::{DEAD_LETTER_QUEUE, Kernel, SAFE};
use crate::clock::Millis;
use crate::plan::Plan;
use crate::queues::{Overview, Summary, Tally};
use crate::status::QueueKind;

const LAYOUT_KEY: &str = "connections";

/// The connections of the last flow, lowest priority first. It is stored for the commands that find the agent stopped.
#[derive(Default, Serialize, Deserialize)]
pub struct Layout(Vec<Link>);

#[derive(Serialize, Deserialize)]
struct Link {
    id: String,
    name: String,
    processor: String,
}

impl Layout {
    /// The id of the input in which old items get in the way least.
    pub fn input_of(&self, processor: &str) -> Option<&str> {
        self.0.iter().find(|link| link.processor == processor).map(|link| link.id.as_str())
    }
}

impl Kernel {
    pub(super) fn record_layout(&mut self, plan: &Plan, now: Millis) {
        let mut connections: Vec<_> = plan.connections.iter().collect();
        connections.sort_by_key(|connection| Reverse(connection.priority));
        let links = connections.into_iter().map(|connection| Link {
            id: connection.id.clone(),
            name: connection.name.clone(),
            processor: plan.nodes[connection.destination].blueprint.name.clone(),
        });
        self.put_state(LAYOUT_KEY, &Layout(links.collect()), now);
    }

    pub fn layout(&self) -> Layout {
        self.get_state(LAYOUT_KEY).unwrap_or_default()
    }

    pub fn overview(&mut self) -> Overview {
        let (layout, knows_flow) = (self.layout(), self.state.contains_key(LAYOUT_KEY));
        layout.0.iter().for_each(|link| _ = self.find_or_park(&link.id));
        let summary = |queue: &Queue| {
            let link = layout.0.iter().find(|link| link.id == queue.spec.id);
            let is_connected = link.is_some() || (queue.kind == QueueKind::Parked && !knows_flow);
            Summary {
                id: queue.spec.id.clone(),
                name: link.map_or(&queue.spec.name, |link| &link.name).clone(),
                kind: if is_connected { QueueKind::Connection } else { queue.kind },
                processor: link.map(|link| link.processor.clone()),
                items: queue.items,
                bytes: queue.bytes,
                end: queue.being_written().start,
            }
        };
        let (dead_letters, others) = self.queues.split_at(DEAD_LETTER_QUEUE + 1);
        let queues = others.iter().chain(dead_letters).map(summary);
        let queues = queues.filter(|queue| queue.kind != QueueKind::Parked || queue.items > 0).collect();
        Overview { key: self.blobs.key_id(), knows_flow, queues, damage: Vec::new() }
    }

    pub fn find_or_park(&mut self, id: &str) -> usize {
        self.queues.iter().position(|queue| queue.spec.id == id).unwrap_or_else(|| {
            self.queues.push(Queue::new(id));
            self.queues.len() - 1
        })
    }

    /// Drops the stored items at these positions, unless a processor has them.
    pub fn discard(&mut self, id: &str, positions: &RangeSet<u64>, cause: &str, now: Millis) -> Tally {
        let (_, tally) = self.withdraw(id, positions, now);
        if tally.items > 0 {
            self.count_dropped(cause, tally.items);
        }
        tally
    }

    /// Moves stored items to other queues, unless they have left or a processor has them.
    pub fn requeue(&mut self, id: &str, moves: Vec<(u64, Item, &str)>, now: Millis) -> Tally {
        let positions = moves.iter().map(|(position, ..)| *position..position + 1).collect();
        let (withdrawn, tally) = self.withdraw(id, &positions, now);
        for (_, item, target) in moves.into_iter().filter(|(position, ..)| withdrawn.contains(position)) {
            let target = self.find_or_park(target);
            self.queues[target].push(Slot::new(item, SAFE, now), None);
        }
        tally
    }

    /// How many items of an export are in.
    pub fn imported(&self, key: &str) -> u64 {
        self.get_state(key).unwrap_or(0)
    }

    /// Takes in items of an export, with which `total` of them are in.
    pub fn import(&mut self, id: &str, items: Vec<Item>, key: &str, total: u64, now: Millis) {
        let queue = self.find_or_park(id);
        self.meta.ledger.accepted += items.len() as u64;
        items.into_iter().for_each(|item| self.queues[queue].push(Slot::new(item, SAFE, now), None));
        self.put_state(key, &total, now);
        self.changed(now);
        self.expect_intake(now);
        self.signal_all();
    }

    fn withdraw(&mut self, id: &str, positions: &RangeSet<u64>, now: Millis) -> (RangeSet<u64>, Tally) {
        let queue = self.find_or_park(id);
        let before = self.queues[queue].items;
        let withdrawn = self.queues[queue].withdraw(positions);
        let leases = self.nodes.iter_mut().flat_map(|node| &mut node.tasks).flat_map(|leases| leases.iter_mut());
        let in_use = leases.filter(|lease| lease.queue == queue && positions.contains(&lease.slot.position)).count();
        let items = before - self.queues[queue].items;
        if items > 0 {
            self.changed(now);
            self.signal_all();
        }
        (withdrawn, Tally { items, in_use: in_use as u64, ..Tally::default() })
    }

    pub(super) fn get_state<'a, T: Deserialize<'a>>(&'a self, key: &str) -> Option<T> {
        postcard::from_bytes(self.state.get(key)?).ok()
    }

    pub(super) fn put_state(&mut self, key: &str, value: &impl Serialize, now: Millis) {
        let value = postcard::to_stdvec(value).expect("writing to memory succeeds");
        if self.state.get(key) != Some(&value) {
            self.state.insert(key.to_owned(), value);
            self.changed_state.insert(key.to_owned());
            self.changed(now);
        }
    }
}
