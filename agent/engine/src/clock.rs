//! Running time, which a step of the wall clock or a boot in 1970 cannot move.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

/// Milliseconds for which agents have run on this data directory. Each checkpoint saves it.
pub type Millis = u64;

#[derive(Clone, Copy)]
pub struct Clock {
    started: Instant,
    before: Millis,
}

impl Clock {
    pub fn resume(before: Millis) -> Self {
        Self { started: Instant::now(), before }
    }

    pub fn now(self) -> Millis {
        self.at(Instant::now())
    }

    pub fn at(self, instant: Instant) -> Millis {
        self.before + millis(instant.saturating_duration_since(self.started))
    }

    pub fn instant(self, time: Millis) -> Instant {
        self.started + Duration::from_millis(time.saturating_sub(self.before))
    }
}

/// Capped at about 35 years, so that sums of times cannot overflow.
pub fn millis(duration: Duration) -> Millis {
    duration.as_millis().min(1 << 40) as Millis
}

/// Milliseconds since 1970, for people and attributes only. Never zero, which means "not yet dated".
pub fn wall() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(1, |since| since.as_millis().max(1) as u64)
}
