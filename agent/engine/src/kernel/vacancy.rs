//! How far the outputs of a processor are from the limits of their connections.

use weir_api::{Route, Vacancy};

use super::queue::Queue;
use super::{Kernel, NodeState};
use crate::graph::Outlet;

impl Kernel {
    pub fn vacancy(&self, node: usize, route: Route) -> Vacancy {
        self.vacancy_of(&self.nodes[node].wiring.outlets[usize::from(route.0)])
    }

    /// The full queue that holds a processor back: any, unless it picks its outputs and one of them is free.
    pub(super) fn blocking_queue(&self, node: &NodeState) -> Option<&Queue> {
        let full = node.wiring.feeds.iter().map(|&queue| &self.queues[queue]).find(|queue| queue.is_full())?;
        let can_avoid = node.picks_outputs && node.wiring.outlets.iter().any(|it| !self.vacancy_of(it).is_full());
        (!can_avoid).then_some(full)
    }

    fn vacancy_of(&self, outlet: &Outlet) -> Vacancy {
        let least = |left: fn(&Queue) -> Option<u64>| {
            outlet.queues.iter().filter_map(|&queue| left(&self.queues[queue])).min().unwrap_or(u64::MAX)
        };
        Vacancy {
            items: least(|it| Some(it.spec.max_count?.saturating_sub(it.items - it.leased_items))),
            bytes: least(|it| Some(it.spec.max_bytes?.saturating_sub(it.bytes.saturating_sub(it.leased_bytes)))),
        }
    }
}
