//! Runs the shapes that bring data in.

use std::sync::Arc;

use weir_api::host::{AnyListener, AnySource, Host};
use weir_api::{Error, Intake, Progress, Result};

use super::backoff::Backoff;
use super::pace::Pace;
use super::{back_off, unless_stopping};
use crate::host::TaskHost;

pub async fn run(mut source: Box<dyn AnySource>, host: &Arc<TaskHost>) -> Result<()> {
    let (mut pace, mut backoff) = (Pace::of_source(&host.wiring.node, source.polls()), Backoff::default());
    let mut intake = Intake::new(Arc::clone(host) as Arc<dyn Host>);
    let waits_for_changes = !source.polls() && matches!(pace, Pace::Free);
    // A cron source has nothing to do before its first time.
    host.set_behind(!matches!(pace, Pace::Cron(_)));
    while let Some(due) = unless_stopping(host, watching(&mut *source, pace.start())).await {
        let mut outcome = match due {
            Ok(()) => catch_up(&mut *source, &mut intake, host).await,
            Err(error) => Err(error),
        };
        pace.end();
        if outcome.is_ok() {
            host.worked();
            host.set_behind(false);
            if waits_for_changes {
                outcome = unless_stopping(host, source.changed()).await.unwrap_or(Ok(()));
            }
        }
        if let Err(error) = outcome {
            back_off(host, &mut backoff, error).await?;
        }
    }
    Ok(())
}

async fn catch_up(source: &mut dyn AnySource, intake: &mut Intake, host: &TaskHost) -> Result<()> {
    host.set_behind(true);
    loop {
        watching(source, intake.room()).await?;
        if host.stopping().is_cancelled() {
            return Ok(());
        }
        let progress = source.fetch(intake).await;
        intake.commit();
        if progress? == Progress::CaughtUp {
            return Ok(());
        }
    }
}

/// Waits for `future`, while the source keeps track of what it will have to read.
async fn watching(source: &mut dyn AnySource, future: impl Future<Output = ()>) -> Result<()> {
    let mut future = std::pin::pin!(future);
    loop {
        tokio::select! {
            biased;
            () = &mut future => return Ok(()),
            changed = source.changed() => changed?,
        }
        tokio::task::yield_now().await;
    }
}

pub async fn listen(mut listener: Box<dyn AnyListener>, host: &Arc<TaskHost>) -> Result<()> {
    host.become_listener();
    let mut backoff = Backoff::default();
    while !host.stopping().is_cancelled() {
        let ended = listener.listen(Intake::new(Arc::clone(host) as Arc<dyn Host>)).await;
        host.return_undecided();
        if !host.stopping().is_cancelled() {
            host.set_behind(true);
            back_off(host, &mut backoff, ended.err().unwrap_or_else(|| Error::unavailable("stopped listening")))
                .await?;
        }
    }
    Ok(())
}
