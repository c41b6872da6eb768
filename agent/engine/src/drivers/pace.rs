//! NiFi's scheduling: when a processor may run next.

use std::future::pending;
use std::time::Duration;

use jiff::ZonedDateTime;
use tokio::time::{Instant, sleep, sleep_until};
use weir_api::Dialect;

use crate::clock;
use crate::cron::Cron;
use crate::host::TaskHost;
use crate::plan::{Node, Schedule};

/// How often a source that must poll does so when the flow does not say.
const POLL_PERIOD: Duration = Duration::from_secs(1);
/// A long wait for a cron time looks at the wall clock this often, in case it was set.
const CLOCK_CHECK: Duration = Duration::from_secs(30);
/// A cron time that has passed by more than this was skipped by a step of the clock, and is not replayed.
const CRON_TOLERANCE: Duration = Duration::from_secs(60);

pub enum Pace {
    Free,
    Timer { period: Duration, counts_from_start: bool, next: Instant },
    Cron(Cron),
}

impl Pace {
    pub fn of(node: &Node) -> Self {
        match &node.schedule {
            Schedule::Timer(period) if !period.is_zero() => Self::timer(*period, node),
            Schedule::Timer(_) | Schedule::Event => Self::Free,
            Schedule::Cron(cron) => Self::Cron(cron.clone()),
        }
    }

    pub fn of_source(node: &Node, polls: bool) -> Self {
        match &node.schedule {
            Schedule::Event if polls => Self::timer(POLL_PERIOD, node),
            Schedule::Timer(_) if !polls => Self::Free,
            _ => Self::of(node),
        }
    }

    /// How many items one run takes: as in NiFi, a paced processor takes one.
    pub fn batch(&self, unpaced: usize) -> usize {
        if matches!(self, Self::Free) { unpaced } else { 1 }
    }

    /// Waits until a run may start. It is safe to cancel.
    pub async fn start(&mut self) {
        match self {
            Self::Free => {}
            Self::Timer { period, next, .. } => {
                sleep_until(*next).await;
                *next = Instant::now() + *period;
            }
            Self::Cron(cron) => wait_for(cron).await,
        }
    }

    /// Waits for input first, so that a timer is armed only while some waits.
    pub async fn start_with_input(&mut self, host: &TaskHost) {
        host.wait_for_input().await;
        self.start().await;
    }

    pub fn end(&mut self) {
        if let Self::Timer { period, counts_from_start: false, next } = self {
            *next = Instant::now() + *period;
        }
    }

    fn timer(period: Duration, node: &Node) -> Self {
        let period = period.min(Duration::from_millis(clock::millis(Duration::MAX)));
        Self::Timer { period, counts_from_start: node.blueprint.dialect == Dialect::Cpp, next: Instant::now() }
    }
}

async fn wait_for(cron: &Cron) {
    loop {
        let before = ZonedDateTime::now();
        let Some(due) = cron.next_after(&before) else { return pending().await };
        sleep(before.duration_until(&due).unsigned_abs().min(CLOCK_CHECK)).await;
        let late = due.duration_until(&ZonedDateTime::now());
        if !late.is_negative() && late.unsigned_abs() < CRON_TOLERANCE {
            return;
        }
    }
}
