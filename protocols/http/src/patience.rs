//! How long to wait for a peer.

use std::io;
use std::time::Duration;

/// A peer that moves fewer bytes a second than this is as good as silent.
const SLOWEST: u32 = 256;

/// Waiting uses it up, and bytes that move earn it back. So a transfer of any size passes over a slow link, while a
/// peer that drips a byte now and then times out like a silent one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Patience {
    limit: Duration,
    left: Duration,
}

impl Patience {
    pub fn new(limit: Duration) -> Self {
        Self { limit, left: limit }
    }

    /// Allows `extra` on top of the limit, once.
    pub fn extended(self, extra: Duration) -> Self {
        Self { left: self.left.saturating_add(extra), ..self }
    }

    pub fn left(&self) -> Duration {
        self.left
    }

    pub fn record(&mut self, waited: Duration, bytes: usize) {
        let earned = Duration::from_secs(bytes as u64) / SLOWEST;
        self.left = self.left.saturating_add(earned).saturating_sub(waited).min(self.limit.max(self.left));
    }

    /// The error for a peer that used it all up while it was meant to `act`.
    pub fn exhausted(&self, act: &str) -> io::Error {
        io::Error::new(
            io::ErrorKind::TimedOut,
            format!("timed out after {:?} waiting for the peer to {act}", self.limit),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many seconds a peer lasts that moves `rate` bytes in each, up to a day.
    fn lasts(rate: usize) -> usize {
        let mut patience = Patience::new(Duration::from_secs(15));
        patience.record(Duration::ZERO, 1 << 30);
        let second = |_: &usize| {
            patience.record(Duration::from_secs(1), rate);
            !patience.left().is_zero()
        };
        (0..86_400).take_while(second).count()
    }

    #[test]
    fn a_slow_peer_lasts_and_a_dripping_one_does_not_even_after_a_fast_start() {
        assert_eq!([0, 1, 300].map(lasts), [14, 15, 86_400]);
    }
}
