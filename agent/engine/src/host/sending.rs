//! What only a sink asks of the engine: its link, and the order of things after an outage.

use std::future::pending;

use weir_api::Item;
use weir_meter::Meter;

use super::TaskHost;

impl TaskHost {
    pub fn new_meter(&self) -> Option<Meter> {
        self.with_kernel(|kernel, _| kernel.new_meter(self.id().node)).flatten()
    }

    /// Charges the link with what the meter has counted.
    pub fn settle(&self, meter: &Meter) {
        self.with_kernel(|kernel, now| kernel.charge(self.id().node, meter.take(), now));
    }

    pub fn is_held_by_link(&self) -> bool {
        self.with_kernel(|kernel, now| kernel.link_hold(self.id().node, now)).flatten().is_some()
    }

    /// `bytes` is told whether some items may have to overtake others.
    pub fn take_portion(&self, limit: usize, bytes: impl FnOnce(bool) -> u64, into: &mut Vec<Item>) {
        self.with_kernel(|kernel, now| {
            let bytes = bytes(kernel.is_hurried(self.id().node));
            kernel.take_within(self.id(), limit, bytes, into, now);
        });
    }

    /// There is an outage, so what waits is no longer live.
    pub fn fall_behind(&self) {
        self.with_kernel(|kernel, _| kernel.fall_behind(self.id().node));
    }

    /// Waits for an item to enter a high lane after this call.
    pub fn next_alarm(&self) -> impl Future<Output = ()> {
        let alarms = || self.with_kernel(|kernel, _| kernel.alarms(self.id().node)).flatten();
        let before = alarms();
        async move {
            while before.is_some() {
                let input = self.input.notified();
                if alarms() != before {
                    return;
                }
                input.await;
            }
            pending().await
        }
    }
}
