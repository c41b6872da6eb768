//! One loop for each shape of processor. A loop ends with `Ok` when the agent stops, and with `Err` when the
//! processor must be rebuilt.

pub mod backoff;
mod batches;
mod metering;
mod pace;
mod portion;
mod sink;
mod source;
mod splitter;
mod stretch;
mod transform;
mod worker;

use std::sync::Arc;

use weir_api::host::{Host, Shape};
use weir_api::{Error, ErrorKind, Result};

use self::backoff::Backoff;
pub use self::pace::Pace;
use crate::host::TaskHost;

pub async fn run(host: Arc<TaskHost>) -> Result<()> {
    let shape = host.build()?.0;
    host.set_behind(matches!(shape, Shape::Source(_) | Shape::Listener(_)));
    match shape {
        Shape::Transform(transform) => transform::run(transform, &host).await,
        Shape::Splitter(splitter) => splitter::run(splitter, &host).await,
        Shape::Source(source) => source::run(source, &host).await,
        Shape::Listener(listener) => source::listen(listener, &host).await,
        Shape::Sink(sink) => sink::run(sink, &host).await,
        Shape::Worker(worker) => worker::run(worker, &host).await,
    }
}

/// Waits for `future`, or returns `None` when the agent stops.
async fn unless_stopping<T>(host: &TaskHost, future: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        () = host.stopping().cancelled() => None,
        result = future => Some(result),
    }
}

/// Reports an error and waits before the next attempt, unless the error is fatal.
async fn back_off(host: &TaskHost, backoff: &mut Backoff, error: Error) -> Result<()> {
    if error.kind() == ErrorKind::Fatal {
        return Err(error);
    }
    host.stalled(&error);
    unless_stopping(host, tokio::time::sleep(backoff.after(host, &error))).await;
    Ok(())
}
