//! The kernel's account of itself.

use super::{DEAD_LETTER_QUEUE, Kernel, NodeState};
use crate::clock::Millis;
use crate::status::{Ledger, Output, ProcessorStatus, QueueKind, QueueStatus, Status, StoreStatus};

impl Kernel {
    pub fn ledger(&self) -> Ledger {
        let queued = self.queues[DEAD_LETTER_QUEUE + 1..].iter().map(|queue| queue.items).sum();
        Ledger { queued, dead_lettered: self.queues[DEAD_LETTER_QUEUE].items, ..self.meta.ledger.clone() }
    }

    pub fn status(&self, now: Millis) -> Status {
        let has_flow = self.generation > 0;
        let is_shown =
            |&index: &usize| self.queues[index].kind == QueueKind::Connection || self.queues[index].items > 0;
        let queues = (0..self.queues.len()).filter(is_shown).map(|index| self.queue_status(index, now));
        let processors = self.nodes.iter().enumerate().map(|(index, node)| ProcessorStatus {
            id: node.wiring.node.blueprint.id.clone(),
            name: node.wiring.name().to_owned(),
            type_name: node.wiring.node.blueprint.descriptor.name.to_owned(),
            taken: node.taken,
            sent: node.sent,
            taken_bytes: node.taken_bytes,
            sent_bytes: node.sent_bytes,
            restarts: node.restarts,
            held: self.held(index).or_else(|| self.link_hold(index, now)),
            fault: node.fault.clone(),
        });
        Status {
            running: has_flow,
            agent_id: self.meta.agent_id.clone(),
            uptime_millis: if has_flow { now.saturating_sub(self.started) } else { 0 },
            ledger: self.ledger(),
            failed: self.failed,
            queues: queues.collect(),
            processors: processors.collect(),
            links: self.link_statuses(now),
            counters: self.counter_statuses(),
            faults: self.faults.recent(),
            store: StoreStatus {
                used_bytes: self.space.used,
                set_aside_bytes: self.space.set_aside,
                quota_bytes: self.space.quota,
                full: has_flow && self.space.shortage(false).is_some(),
                written_bytes: self.space.written,
                checkpoints: self.checkpoints,
                flash: self.space.wear.status(now),
            },
        }
    }

    fn queue_status(&self, index: usize, now: Millis) -> QueueStatus {
        let queue = &self.queues[index];
        let consumer = self.nodes.get(queue.spec.destination).filter(|_| queue.kind == QueueKind::Connection);
        let leases = consumer.iter().flat_map(|node| &node.tasks).flat_map(|leases| leases.iter());
        let leased = leases.filter(|lease| lease.queue == index).map(|lease| lease.slot.born);
        let output = |(node, route): (&NodeState, &str)| Output {
            processor: node.wiring.node.blueprint.id.clone(),
            route: route.to_owned(),
        };
        QueueStatus {
            id: queue.spec.id.clone(),
            name: queue.spec.name.clone(),
            // Without a flow there is no telling which queues it lacks.
            kind: if queue.kind == QueueKind::Parked && self.generation == 0 {
                QueueKind::Connection
            } else {
                queue.kind
            },
            items: queue.items,
            bytes: queue.bytes,
            sources: self.feeders(index).map(output).collect(),
            destination: consumer.map(|node| node.wiring.node.blueprint.id.clone()),
            items_in: queue.items_in,
            items_out: queue.items_out,
            oldest_millis: leased.chain(queue.oldest_waiting()).min().map(|born| now.saturating_sub(born)),
            max_items: queue.spec.max_count,
            max_bytes: queue.spec.max_bytes,
        }
    }

    /// The processors that feed a queue, each with the name of its route.
    pub(super) fn feeders(&self, queue: usize) -> impl Iterator<Item = (&NodeState, &str)> {
        self.nodes.iter().flat_map(move |node| {
            let routes = node.wiring.outlets.iter().zip(&node.wiring.node.outputs);
            routes
                .filter(move |(outlet, _)| outlet.queues.contains(&queue))
                .map(move |(_, output)| (node, &*output.name))
        })
    }

    /// Recovery skipped something, so the queues may hold less than the ledger says, or items that had left.
    pub(super) fn account_for_damage(&mut self, damage: &[String]) {
        let (ledger, now) = (self.ledger(), self.running_time());
        damage.iter().for_each(|damage| self.faults.report("store", damage, now));
        match ledger.entered().checked_sub(ledger.accounted_for()) {
            Some(0) => {}
            Some(lost) => {
                self.faults.report("store", &format!("{lost} queued items were lost to damage"), now);
                self.count_dropped("damaged", lost);
            }
            None => self.meta.ledger.created += ledger.accounted_for() - ledger.entered(),
        }
        self.changed(now);
    }
}
