//! Counts and paces the bytes that a task puts on the wire.
//!
//! The engine runs a sink inside [`Meter::scope`], and sockets charge [`Meter::current`], so the sink between them
//! needs no code. Work that moves to another thread takes the meter along with [`carry`].

use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;

/// The headers of one TCP packet with timestamps: 52 bytes over IPv4, 72 over IPv6.
const HEADERS: u64 = 60;
/// What a packet carries on a mobile link.
const SEGMENT: u64 = 1360;
/// A paced socket moves this part of a second's bytes at a time.
const PORTIONS_A_SECOND: u64 = 10;
/// Time that the line stood idle is made up for only this far. It covers timers that fire late.
const BURST: Duration = Duration::from_millis(50);

tokio::task_local! {
    static CURRENT: Meter;
}

/// A rate limit that several meters share. They get their turns in the order in which they ask.
#[derive(Debug, Default)]
pub struct Throttle(Mutex<Option<Line>>);

#[derive(Debug)]
struct Line {
    rate: NonZeroU64,
    /// When all that was charged has passed.
    free_at: Instant,
}

impl Throttle {
    /// In bytes a second.
    pub fn set_rate(&self, rate: Option<NonZeroU64>) {
        *self.0.lock() = rate.map(|rate| Line { rate, free_at: Instant::now() });
    }

    fn pass(&self, bytes: u64, now: Instant) -> Option<Instant> {
        let mut line = self.0.lock();
        let Line { rate, free_at } = line.as_mut()?;
        let start = now.checked_sub(BURST).unwrap_or(now).max(*free_at);
        *free_at = start + Duration::from_secs_f64(bytes as f64 / rate.get() as f64);
        Some(*free_at).filter(|&time| time > now)
    }
}

/// One task's traffic. A clone is the same meter.
#[derive(Clone, Debug)]
pub struct Meter(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    throttle: Arc<Throttle>,
    unread: Mutex<u64>,
    charged: Notify,
}

impl Meter {
    pub fn new(throttle: Arc<Throttle>) -> Self {
        Self(Arc::new(Inner { throttle, unread: Mutex::new(0), charged: Notify::new() }))
    }

    pub fn current() -> Option<Self> {
        CURRENT.try_with(Self::clone).ok()
    }

    pub fn scope<F: Future>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        CURRENT.scope(self.clone(), future)
    }

    /// How many of `wanted` bytes one system call should move.
    pub fn portion(&self, wanted: usize) -> usize {
        let most = self.0.throttle.0.lock().as_ref().map(|line| (line.rate.get() / PORTIONS_A_SECOND).max(SEGMENT));
        most.map_or(wanted, |most| most.min(wanted as u64) as usize)
    }

    /// Charges what one system call moved, with its packets' headers and an acknowledgement for every second packet.
    /// Returns the time until which the socket should rest, if it should.
    pub fn transferred(&self, bytes: usize) -> Option<Instant> {
        let packets = (bytes as u64).div_ceil(SEGMENT);
        self.charge(bytes as u64 + (packets + packets.div_ceil(2)) * HEADERS)
    }

    /// Like [`transferred`](Self::transferred), for packets that no socket sees, such as TCP's handshake.
    pub fn packets(&self, count: u64) -> Option<Instant> {
        self.charge(count * HEADERS)
    }

    /// The bytes charged since this was last asked.
    pub fn take(&self) -> u64 {
        std::mem::take(&mut self.0.unread.lock())
    }

    /// Waits until there is something to [`take`](Self::take).
    pub async fn charged(&self) {
        while *self.0.unread.lock() == 0 {
            self.0.charged.notified().await;
        }
    }

    fn charge(&self, bytes: u64) -> Option<Instant> {
        *self.0.unread.lock() += bytes;
        self.0.charged.notify_one();
        self.0.throttle.pass(bytes, Instant::now())
    }
}

/// Makes `work` charge the current meter, on whichever thread it runs.
pub fn carry<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let meter = Meter::current();
    move || match meter {
        Some(meter) => CURRENT.sync_scope(meter, work),
        None => work(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_follow_each_other_and_idle_time_is_not_saved_up() {
        let throttle = Throttle::default();
        throttle.set_rate(NonZeroU64::new(1000));
        let now = Instant::now() + Duration::from_secs(3600);
        let turns = [1000, 500].map(|bytes| throttle.pass(bytes, now).unwrap() - now + BURST);
        assert_eq!(turns, [Duration::from_secs(1), Duration::from_millis(1500)]);
    }

    #[tokio::test]
    async fn another_thread_charges_the_meter_that_it_was_given() {
        let meter = Meter::new(Arc::default());
        let send = || Meter::current().map(|meter| meter.transferred(3000));
        let work = meter.scope(async { std::thread::spawn(carry(send)) }).await;
        meter.charged().await;
        assert_eq!((work.join().unwrap(), send()), (Some(None), None));
        assert_eq!((meter.take(), meter.take()), (3000 + 5 * HEADERS, 0));
    }
}
