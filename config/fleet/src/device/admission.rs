//! Letting a returning fleet in at a steady rate.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::error::{Error, Result};

const BURST: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(300);

pub struct Admission {
    interval: Duration,
    /// Until when the rate is spent on those let in, and until when on those sent away.
    booked: Mutex<(Instant, Instant)>,
}

impl Admission {
    pub fn new(rate: NonZeroU32) -> Self {
        Self { interval: Duration::from_secs(1) / rate.get(), booked: Mutex::new((Instant::now(), Instant::now())) }
    }

    /// Each device that is sent away is told a later time than the one before, so they come back at the rate.
    pub fn admit(&self) -> Result<()> {
        let now = Instant::now();
        let (admitted, deferred) = &mut *self.booked.lock();
        if *admitted < now + BURST {
            *admitted = now.max(*admitted) + self.interval;
            return Ok(());
        }
        *deferred = (now.max(*deferred) + self.interval).min(now + LONGEST_WAIT);
        let wait = (*deferred - now).as_secs();
        Err(Error::busy("many devices are returning at once", 1 + wait + fastrand::u64(0..=wait / 4)))
    }
}
