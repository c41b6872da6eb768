//! Runs a transform over batches.

use weir_api::host::{Host, Step};
use weir_api::{Error, ErrorKind, Item, Result, Transform, blocking};

use super::backoff::Backoff;
use super::pace::Pace;
use super::{back_off, unless_stopping};
use crate::host::TaskHost;

pub const BATCH: usize = 256;

pub async fn run(mut transform: Box<dyn Transform>, host: &TaskHost) -> Result<()> {
    let (mut pace, mut backoff) = (Pace::of(&host.wiring.node), Backoff::default());
    let (mut items, mut steps, mut has_failed) = (Vec::new(), Vec::new(), true);
    while unless_stopping(host, pace.start_with_input(host)).await.is_some() {
        host.take(pace.batch(BATCH), &mut items);
        let mut setback = None;
        for mut item in items.drain(..) {
            let (ticket, is_quick) = (item.ticket(), is_quick(&item, transform.is_slow()));
            let result;
            if is_quick {
                result = transform.apply(&mut item);
            } else {
                (result, item, transform) = blocking(move || (transform.apply(&mut item), item, transform)).await;
            }
            match result {
                Ok(route) => steps.push(Step::Send(item.with_ticket(ticket), route)),
                Err(error) if leaves_its_queue(host, &error) => steps.push(Step::Reject(ticket, error)),
                Err(error) => {
                    setback = Some(error);
                    break;
                }
            }
            if !is_quick && !commit_early(host, &mut steps) {
                break;
            }
        }
        host.commit(&mut steps);
        pace.end();
        if let Some(error) = setback {
            host.return_undecided();
            back_off(host, &mut backoff, error).await?;
            has_failed = true;
        } else if std::mem::take(&mut has_failed) {
            host.worked();
        }
    }
    Ok(())
}

/// Reading large content would stall every actor on this thread.
#[inline]
pub fn is_quick(item: &Item, is_slow: bool) -> bool {
    !is_slow && item.bytes().is_some()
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
