use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long anything may take before it counts as stuck. Far above the usual, so that a busy machine fails nothing.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// Polls until `condition` holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        sleep((start.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(200)));
    }
}
