//! Runs a sink under the meter of its link.

use std::time::Duration;

use tokio::sync::Notify;
use weir_meter::Meter;

use crate::host::TaskHost;

/// While bytes flow, the link hears of them this often.
const SETTLE_EVERY: Duration = Duration::from_millis(100);

/// Settles once more when dropped, as at the stop deadline.
pub struct Metering<'a> {
    host: &'a TaskHost,
    meter: Option<Meter>,
    /// Signalled when bytes have moved although the link is held, as a connection's pings do.
    pub hang_up: Notify,
}

impl<'a> Metering<'a> {
    pub fn new(host: &'a TaskHost) -> Self {
        Self { host, meter: host.new_meter(), hang_up: Notify::new() }
    }

    pub async fn around<T>(&self, work: impl Future<Output = T>) -> T {
        let Some(meter) = &self.meter else { return work.await };
        let mut work = std::pin::pin!(meter.scope(work));
        loop {
            let watch = async {
                meter.charged().await;
                self.settle();
                if self.host.is_held_by_link() {
                    self.hang_up.notify_waiters();
                }
                tokio::time::sleep(SETTLE_EVERY).await;
            };
            tokio::select! {
                result = &mut work => return result,
                () = watch => {}
            }
        }
    }

    pub fn settle(&self) {
        self.meter.iter().for_each(|meter| self.host.settle(meter));
    }
}

impl Drop for Metering<'_> {
    fn drop(&mut self) {
        self.settle();
    }
}
