//! The one retry delay.

use std::time::Duration;

use weir_api::Error;

use crate::host::TaskHost;

const FIRST: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(10);
/// A destination that asks for more is asked again after this, in case it was mistaken.
const LONGEST_REQUESTED: Duration = Duration::from_secs(3600);

/// Doubles with each failure, and starts again once the task has worked. The jitter keeps a fleet from
/// returning all at once.
#[derive(Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    pub fn after(&mut self, host: &TaskHost, error: &Error) -> Duration {
        if host.take_has_worked() {
            self.failures = 0;
        }
        let first = host.wiring.node.yield_period.filter(|period| !period.is_zero()).unwrap_or(FIRST);
        let delay = first.saturating_mul(2u32.saturating_pow(self.failures)).min(LONGEST.max(first));
        self.failures = self.failures.saturating_add(1);
        let requested = error.requested_wait().unwrap_or_default().min(LONGEST_REQUESTED);
        delay.mul_f32(0.75 + fastrand::f32() / 2.0).max(requested)
    }
}
