//! The kernel's account of itself.

use super::{DEAD_LETTER_QUEUE, Kernel};
use crate::status::{Ledger, ProcessorStatus, QueueKind, QueueStatus, Status, StoreStatus};

impl Kernel {
    pub fn ledger(&self) -> Ledger {
        let queued = self.queues[DEAD_LETTER_QUEUE + 1..].iter().map(|queue| queue.items).sum();
        Ledger { queued, dead_lettered: self.queues[DEAD_LETTER_QUEUE].items, ..self.meta.ledger.clone() }
    }

    pub fn status(&self) -> Status {
        let has_flow = self.generation > 0;
        let queues = self.queues.iter().filter(|queue| queue.kind == QueueKind::Connection || queue.items > 0);
        let queues = queues.map(|queue| QueueStatus {
            id: queue.spec.id.clone(),
            name: queue.spec.name.clone(),
            // Without a flow there is no telling which queues it lacks.
            kind: if queue.kind == QueueKind::Parked && !has_flow { QueueKind::Connection } else { queue.kind },
            items: queue.items,
            bytes: queue.bytes,
        });
        let processors = self.nodes.iter().enumerate().map(|(index, node)| ProcessorStatus {
            name: node.wiring.name().to_owned(),
            type_name: node.wiring.node.blueprint.descriptor.name.to_owned(),
            taken: node.taken,
            sent: node.sent,
            restarts: node.restarts,
            held: self.held(index),
            fault: node.fault.clone(),
        });
        Status {
            running: has_flow,
            ledger: self.ledger(),
            queues: queues.collect(),
            processors: processors.collect(),
            faults: self.faults.recent(),
            store: StoreStatus {
                used_bytes: self.space.used,
                quota_bytes: self.space.quota,
                full: has_flow && self.space.shortage(false).is_some(),
                written_bytes: self.space.written,
                checkpoints: self.checkpoints,
            },
        }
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
