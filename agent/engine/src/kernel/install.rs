//! Putting a plan in place of the last one.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{DEAD_LETTER_QUEUE, Kernel, NodeState, TaskId};
use crate::clock::Millis;
use crate::graph;
use crate::plan::{Connection, Plan};
use crate::status::QueueKind;

const VACATED: usize = usize::MAX;

/// Where in the kernel a processor is. It changes only under the kernel's lock.
#[derive(Default)]
pub struct Seat(AtomicUsize);

impl Seat {
    pub fn node(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }

    /// False once the processor is replaced, so that a straggler of it cannot commit.
    pub fn is_taken(&self) -> bool {
        self.node() != VACATED
    }

    fn move_to(&self, node: usize) {
        self.0.store(node, Ordering::Relaxed);
    }
}

impl Kernel {
    /// `kept` gives, for each node of the plan, the node of the last plan that goes on as it, with what it has leased.
    /// The tasks of all others have ended. Queues are matched by id, and those that the plan lacks are parked.
    pub fn install(&mut self, plan: &Plan, kept: &[Option<usize>], now: Millis) {
        for node in (0..self.nodes.len()).filter(|node| !kept.contains(&Some(*node))) {
            (0..self.nodes[node].tasks.len()).for_each(|task| self.roll_back(TaskId { node, task }));
            self.nodes[node].seat.move_to(VACATED);
        }
        self.queues[DEAD_LETTER_QUEUE + 1..].iter_mut().for_each(|queue| queue.kind = QueueKind::Parked);
        let queue_of: Vec<usize> = plan.connections.iter().map(|connection| self.attach(connection)).collect();
        let mut old: Vec<_> = self.nodes.drain(..).map(Some).collect();
        for (index, wiring) in graph::wire(plan, &queue_of).into_iter().enumerate() {
            let node = match kept.get(index).and_then(|&kept| old[kept?].take()) {
                Some(node) => NodeState { wiring: Arc::new(wiring), ..node },
                None => NodeState::new(wiring),
            };
            node.seat.move_to(index);
            self.nodes.push(node);
        }
        self.services = plan.services.iter().map(|(_, service)| service.clone()).collect();
        self.install_links(plan);
        self.space.configure(&plan.settings, self.nodes.iter().any(|node| node.wiring.reaches_high_lane));
        self.record_layout(plan, now);
        self.size_lineage();
        self.generation += 1;
        self.expect_intake(now);
        // Limits may have risen, and queues may lead somewhere new.
        self.signal_all();
        for queue in self.queues.iter().filter(|queue| queue.kind == QueueKind::Parked && queue.items > 0) {
            let (id, items) = (&queue.spec.id, queue.items);
            let message = format!("{items} items are parked until a flow has the connection `{id}` again");
            self.faults.report("agent", &message, now);
        }
    }

    pub fn has_items(&self, queue_id: &str) -> bool {
        self.queues.iter().any(|queue| queue.spec.id == queue_id && queue.items > 0)
    }

    fn attach(&mut self, connection: &Connection) -> usize {
        let index = self.find_or_park(&connection.id);
        self.queues[index].configure(connection.clone(), QueueKind::Connection);
        index
    }
}
