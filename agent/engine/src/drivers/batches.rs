//! What the drivers of transforms and splitters share: taking a batch, and ending it well or badly.

use std::collections::VecDeque;

use weir_api::host::{Host, Step};
use weir_api::{Error, ErrorKind, Item, Result};

use super::backoff::Backoff;
use super::pace::Pace;
use super::{back_off, unless_stopping};
use crate::host::TaskHost;

const BATCH: usize = 256;

pub struct Batches<'a> {
    host: &'a TaskHost,
    pace: Pace,
    backoff: Backoff,
    has_failed: bool,
}

impl<'a> Batches<'a> {
    pub fn new(host: &'a TaskHost) -> Self {
        Self { host, pace: Pace::of(&host.wiring.node), backoff: Backoff::default(), has_failed: true }
    }

    /// Waits for a batch. Returns false if the agent is stopping.
    pub async fn take(&mut self, into: &mut VecDeque<Item>) -> bool {
        let is_due = unless_stopping(self.host, self.pace.start_with_input(self.host)).await.is_some();
        if is_due {
            // Both conversions keep the buffer.
            let mut items = std::mem::take(into).into();
            self.host.take(self.pace.batch(BATCH), &mut items);
            *into = items.into();
        }
        is_due
    }

    /// Commits. After a setback the rest of the batch returns to its queue, and the processor backs off.
    pub async fn end(&mut self, steps: &mut Vec<Step>, setback: Option<Error>) -> Result<()> {
        self.host.commit(steps);
        self.pace.end();
        if let Some(error) = setback {
            self.host.return_undecided();
            back_off(self.host, &mut self.backoff, error).await?;
            self.has_failed = true;
        } else if std::mem::take(&mut self.has_failed) {
            self.host.worked();
        }
        Ok(())
    }
}

/// Passes on slow work without waiting for the rest of its batch. Returns false if the agent is stopping.
pub fn commit_early(host: &TaskHost, steps: &mut Vec<Step>) -> bool {
    host.commit(steps);
    !host.stopping().is_cancelled()
}

/// Whether an item that failed goes somewhere else, rather than waiting in its place.
pub fn leaves_its_queue(host: &TaskHost, error: &Error) -> bool {
    match error.kind() {
        ErrorKind::Invalid => true,
        ErrorKind::Unavailable | ErrorKind::Refused => host.wiring.outage_route(error).is_some(),
        ErrorKind::Fatal => false,
    }
}
