//! Rates and forecasts, from the statuses of the last few seconds.

use std::collections::VecDeque;

use weir_engine::status::{QueueKind, QueueStatus, Status};

/// Rates are averages over this many milliseconds, so that batches and retries do not make them jump.
const WINDOW: u64 = 10_000;
/// More than an item's attributes and index usually take on disk.
const ITEM_OVERHEAD: f64 = 256.0;

/// Oldest first, and never empty.
pub struct Trend(VecDeque<Status>);

impl Trend {
    pub fn new(status: Status) -> Self {
        Self([status].into())
    }

    pub fn push(&mut self, status: Status) {
        // A restart begins the counts anew.
        if status.uptime_millis < self.now().uptime_millis {
            self.0.clear();
        }
        while self.0.get(1).is_some_and(|second| second.uptime_millis + WINDOW <= status.uptime_millis) {
            self.0.pop_front();
        }
        self.0.push_back(status);
    }

    pub fn now(&self) -> &Status {
        &self.0[self.0.len() - 1]
    }

    /// How fast a count rises, per second. One that falls was reset by a reload, and counts on from zero.
    pub fn rate(&self, count: impl Fn(&Status) -> Option<u64>) -> Option<f64> {
        let counts: Vec<_> = self.0.iter().filter_map(|status| Some((status.uptime_millis, count(status)?))).collect();
        let rise: u64 = counts.windows(2).map(|pair| pair[1].1.checked_sub(pair[0].1).unwrap_or(pair[1].1)).sum();
        let millis = counts.last()?.0 - counts.first()?.0;
        (millis > 0).then(|| rise as f64 * 1000.0 / millis as f64)
    }

    /// Items in and out per second.
    pub fn traffic(&self, queue: &QueueStatus) -> Option<(f64, f64)> {
        let rate = |count: fn(&QueueStatus) -> u64| {
            self.rate(|status| status.queues.iter().find(|other| other.id == queue.id).map(count))
        };
        rate(|queue| queue.items_in).zip(rate(|queue| queue.items_out))
    }

    pub fn seconds_to_drain(&self, queue: &QueueStatus) -> Option<f64> {
        let (entering, leaving) = self.traffic(queue)?;
        (queue.items > 0 && leaving > entering).then(|| queue.items as f64 / (leaving - entering))
    }

    /// The store grows by whole segments, too rarely to measure. So this goes by the items, and by what each takes.
    pub fn seconds_until_full(&self) -> Option<f64> {
        let Status { store, queues, .. } = self.now();
        let queues = || queues.iter().filter(|queue| queue.kind == QueueKind::Connection);
        let growth: f64 = queues().filter_map(|queue| self.traffic(queue)).map(|(up, down)| up - down).sum();
        let (items, bytes) = queues().fold((0.0, 0.0), |sums, it| (sums.0 + it.items as f64, sums.1 + it.bytes as f64));
        let used = store.used_bytes.saturating_sub(store.set_aside_bytes) as f64;
        let item_size = (used / items).min(bytes / items + ITEM_OVERHEAD);
        // Items that are merely passing through are no backlog.
        let lingers = queues().any(|queue| queue.oldest_millis.map_or(queue.items > 0, |age| age >= 1000));
        (lingers && growth > 0.0 && item_size > 0.0)
            .then(|| (store.quota_bytes as f64 - used).max(0.0) / (growth * item_size))
    }
}

#[cfg(test)]
mod tests {
    use weir_engine::status::StoreStatus;

    use super::*;

    fn status(second: u64, items_in: u64, items_out: u64) -> Status {
        let items = items_in - items_out;
        let queue = QueueStatus { items, bytes: items * 1000, items_in, items_out, ..QueueStatus::default() };
        let store = StoreStatus { used_bytes: items * 100, quota_bytes: 1_000_000, ..StoreStatus::default() };
        Status { uptime_millis: second * 1000, queues: vec![queue], store, ..Status::default() }
    }

    #[test]
    fn an_outage_fills_the_store_and_its_end_drains_the_queue() {
        let mut trend = Trend::new(status(0, 0, 0));
        (1..=100).for_each(|second| trend.push(status(second, second * 10, 0)));
        let forecasts = |trend: &Trend| (trend.seconds_until_full(), trend.seconds_to_drain(&trend.now().queues[0]));
        assert_eq!(forecasts(&trend), (Some(900.0), None));
        (1..=20).for_each(|second| trend.push(status(100 + second, 1000 + second * 10, second * 30)));
        assert_eq!(forecasts(&trend), (None, Some(30.0)));
        trend.push(status(1, 5, 0));
        assert_eq!(trend.traffic(&trend.now().queues[0]), None);
    }
}
