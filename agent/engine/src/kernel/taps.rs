//! Copies of the items that enter a queue, for whoever watches it. They wait in a small inbox, so a reader that is
//! slow misses some and delays none.

use std::collections::VecDeque;
use std::sync::Arc;

use tokio::sync::Notify;
use weir_api::Item;

use super::{Kernel, NodeState};
use crate::status::QueueKind;

/// Room for the largest batch that a processor commits.
const INBOX_MEMORY: usize = 1024 * 1024;

#[derive(Default)]
pub struct Taps(Vec<Inbox>);

pub struct Inbox {
    /// Signalled by the first item, and the inbox's identity.
    filled: Arc<Notify>,
    queues: Vec<usize>,
    items: VecDeque<(usize, Item)>,
    memory: usize,
    missed: u64,
}

impl Taps {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn open(&mut self, queues: Vec<usize>) -> Arc<Notify> {
        let filled = Arc::new(Notify::new());
        self.0.push(Inbox { filled: Arc::clone(&filled), queues, items: VecDeque::new(), memory: 0, missed: 0 });
        filled
    }

    pub fn close(&mut self, filled: &Arc<Notify>) {
        self.0.retain(|inbox| !Arc::ptr_eq(&inbox.filled, filled));
    }

    /// Empties an inbox. Returns its items with their queues, and how many came after them and did not fit.
    pub fn collect(&mut self, filled: &Arc<Notify>) -> (VecDeque<(usize, Item)>, u64) {
        let inbox = self.0.iter_mut().find(|inbox| Arc::ptr_eq(&inbox.filled, filled));
        let inbox = inbox.expect("an inbox is open for as long as its tap");
        inbox.memory = 0;
        (std::mem::take(&mut inbox.items), std::mem::take(&mut inbox.missed))
    }

    #[inline]
    pub(super) fn offer(&mut self, queue: usize, item: &Item) {
        if !self.0.is_empty() {
            self.copy(queue, item);
        }
    }

    #[cold]
    fn copy(&mut self, queue: usize, item: &Item) {
        for inbox in self.0.iter_mut().filter(|inbox| inbox.queues.contains(&queue)) {
            if inbox.memory >= INBOX_MEMORY {
                inbox.missed += 1;
                continue;
            }
            if inbox.items.is_empty() {
                inbox.filled.notify_one();
            }
            inbox.memory += item.footprint();
            inbox.items.push_back((queue, item.clone()));
        }
    }
}

impl Kernel {
    /// The queues that items can enter, with their names.
    pub fn live_queues(&self) -> impl Iterator<Item = (usize, &str)> {
        let live = self.queues.iter().enumerate().filter(|(_, queue)| queue.kind != QueueKind::Parked);
        live.map(|(index, queue)| (index, &*queue.spec.name))
    }

    /// Whether `name` is the id or name of a queue, or of a processor or `processor.route` that feeds it.
    pub fn answers_to(&self, queue: usize, name: &str) -> bool {
        let is_named = |(node, route): (&NodeState, &str)| {
            let blueprint = &node.wiring.node.blueprint;
            let mut rests = [&blueprint.id, &blueprint.name].into_iter().filter_map(|own| name.strip_prefix(&**own));
            rests.any(|rest| rest.is_empty() || rest.strip_prefix('.').is_some_and(|it| it.eq_ignore_ascii_case(route)))
        };
        let spec = &self.queues[queue].spec;
        spec.id == name || spec.name == name || self.feeders(queue).any(is_named)
    }
}
