//! Times that can be stored, and that a step of the wall clock does not move while the agent runs.

use std::time::{Duration, Instant, SystemTime};

/// Milliseconds since 1970, as the clock was when the processor started.
pub type Millis = u64;

#[derive(Clone, Copy)]
pub struct Timeline {
    started: Instant,
    start: Millis,
}

impl Timeline {
    /// After a boot with a clock that is behind, time goes on from the latest that was stored.
    pub fn resume(latest: Millis) -> Self {
        Self { started: Instant::now(), start: wall().max(latest) }
    }

    pub fn now(self) -> Millis {
        self.start + millis(self.started.elapsed())
    }

    pub fn instant(self, time: Millis) -> Instant {
        self.started + Duration::from_millis(time.saturating_sub(self.start).min(LONGEST))
    }
}

/// About 35 years, so that sums of times cannot overflow.
const LONGEST: Millis = 1 << 40;

pub fn millis(duration: Duration) -> Millis {
    duration.as_millis().min(LONGEST.into()) as Millis
}

pub fn wall() -> Millis {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, millis)
}
