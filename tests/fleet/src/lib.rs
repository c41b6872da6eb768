//! Fleet servers and simulated devices, for tests and benchmarks.
//!
//! Everything is asynchronous and on loopback. A device is one task and one real TLS connection, so a process can
//! hold as many as it may open files. A fault of the rig itself is a panic that names its cause.

mod connection;
mod device;
mod server;

use std::time::{Duration, Instant};

pub use connection::{Answer, Connection};
pub use device::{Behaviour, CUTS_THE_LINK, Device, FAILS_PROBATION, Fate, Memory, Running, manifest};
pub use server::{Api, Server, program};

/// Polls until `probe` yields something, while other tasks run.
pub async fn until<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe().await {
            return found;
        }
        assert!(start.elapsed() < weir_rig::PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep((start.elapsed() / 10).clamp(Duration::from_millis(20), Duration::from_millis(500))).await;
    }
}
