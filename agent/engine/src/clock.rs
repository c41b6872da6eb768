//! Running time, which a step of the wall clock or a boot in 1970 cannot move.

use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use rustix::time::{ClockId, clock_gettime};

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

/// The start of 2020. A clock that shows less is not set.
pub const EARLIEST_PLAUSIBLE: u64 = 1_577_836_800_000;

/// The wall clock beside one that nobody sets, and that counts restarts of the agent and suspensions too.
#[derive(Clone, Copy)]
pub struct Reading {
    pub boot: u64,
    pub uptime: u64,
    pub wall: u64,
}

impl Reading {
    /// With the running time. `None` if the thread was interrupted for so long that it might look like a step.
    pub fn take(clock: Clock) -> Option<(Self, Millis)> {
        // Without /proc, each run counts as a boot.
        static BOOT: LazyLock<u64> = LazyLock::new(|| {
            let id = std::fs::read("/proc/sys/kernel/random/boot_id");
            id.map_or_else(|_| fastrand::u64(..), |id| 1 << 32 | u64::from(crc32fast::hash(&id)))
        });
        let (boot, now) = (*BOOT, clock.now());
        let uptime = Duration::try_from(clock_gettime(ClockId::Boottime)).ok()?;
        let reading = Self { boot, uptime: millis(uptime), wall: wall() };
        (clock.now() - now < 100).then_some((reading, now))
    }
}

/// Whether a time service has told the system that the clock is right.
pub fn is_synchronised() -> bool {
    #[allow(unsafe_code)]
    // SAFETY: all zeros is a valid `timex`, and one that asks for no change. The call writes only to it.
    let state = unsafe { libc::adjtimex(&mut std::mem::zeroed()) };
    (libc::TIME_OK..libc::TIME_ERROR).contains(&state) && wall() >= EARLIEST_PLAUSIBLE
}
