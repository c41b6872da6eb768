//! Runs a worker.

use std::future::pending;
use std::sync::Arc;

use weir_api::host::{AnyWorker, Host};
use weir_api::{Error, Result, Session};

use super::backoff::Backoff;
use super::pace::Pace;
use super::{back_off, unless_stopping};
use crate::host::TaskHost;

pub async fn run(mut worker: Box<dyn AnyWorker>, host: &Arc<TaskHost>) -> Result<()> {
    host.set_picks_outputs(worker.picks_outputs());
    let mut pace = Pace::of(&host.wiring.node);
    let mut session = Session::new(Arc::clone(host) as Arc<dyn Host>);
    let (mut has_flushed, mut has_worked) = (false, false);
    let mut backoff = Backoff::default();
    loop {
        let deadline = worker.deadline();
        let wake = async {
            tokio::select! {
                biased;
                () = pace.start_with_input(host) => return,
                () = due(deadline) => {}
                () = worker.changed() => {}
                () = host.wait_for_flush(has_flushed) => {}
            }
            host.set_behind(true);
            host.wait_for_room(true).await;
        };
        if unless_stopping(host, wake).await.is_none() {
            return Ok(());
        }
        // Held items look settled to a drain, even while they are being merged.
        host.set_behind(true);
        has_flushed = host.should_flush();
        worker.work(&mut session).await?;
        session.commit();
        pace.end();
        if let Some(error) = session.take_setback() {
            host.return_undecided();
            back_off(host, &mut backoff, error).await?;
            (has_flushed, has_worked) = (false, false);
            host.set_behind(false);
            continue;
        }
        if has_flushed {
            host.flushed();
        }
        host.set_behind(false);
        if host.return_undecided() > 0 {
            return Err(Error::fatal("the processor left an input without a decision"));
        }
        if !std::mem::replace(&mut has_worked, true) {
            host.worked();
        }
    }
}

async fn due(deadline: Option<std::time::Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
        None => pending().await,
    }
}
