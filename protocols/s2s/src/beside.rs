//! Blocking work that uses the runtime's sockets.

use std::future::pending;
use std::io;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

/// Lets a blocking thread wait for a future, for as long as its caller still waits for the thread.
pub struct Waiter {
    runtime: Handle,
    abandoned: CancellationToken,
}

impl Waiter {
    pub fn wait<T>(&self, step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        let outcome = self.runtime.block_on(self.abandoned.run_until_cancelled(step));
        outcome.unwrap_or_else(|| Err(io::Error::other("the transaction was abandoned")))
    }
}

pub async fn beside<T: Send + 'static>(work: impl FnOnce(Waiter) -> T + Send + 'static) -> T {
    let waiter = Waiter { runtime: Handle::current(), abandoned: CancellationToken::new() };
    let _guard = waiter.abandoned.clone().drop_guard();
    match tokio::task::spawn_blocking(weir_meter::carry(|| work(waiter))).await.map_err(|error| error.try_into_panic())
    {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and will drop this future.
        Err(Err(_)) => pending().await,
    }
}

pub async fn within<T>(limit: Duration, step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    match tokio::time::timeout(limit, step).await {
        Ok(Err(error)) if error.kind() == io::ErrorKind::UnexpectedEof => Err(cut_short()),
        Ok(outcome) => outcome,
        Err(_) => {
            Err(io::Error::new(io::ErrorKind::TimedOut, format!("timed out after {limit:?} waiting for the peer")))
        }
    }
}

pub fn cut_short() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "the peer closed the connection early")
}
