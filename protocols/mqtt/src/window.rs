//! Works out when the broker has stopped sending because too many of its messages await our acknowledgement.
//!
//! A broker does not tell the size of that window. It can only be the highest count of unacknowledged messages seen so
//! far, the peak. The peak is believed once a broker that was silent there resumes as soon as it is acknowledged, and
//! for as long as it keeps doing so. A slow trickle never shows that pattern, so it is never taken for a stall.

use std::{collections::VecDeque, time::Duration};

use tokio::time::Instant;

/// Fewer messages than this say too little about their pace.
const BURST: usize = 8;
/// The shortest silence after a burst that looks like a stall.
const QUIET: Duration = Duration::from_millis(5);
/// A silence that looks like a stall after any number of messages.
const LONG_QUIET: Duration = Duration::from_millis(200);
/// How much later than at first a broker may resume and still count as having waited for us.
const SLACK: Duration = Duration::from_millis(50);
/// A busy broker fills a smaller window than this within one pause between reads.
const ROOMY: usize = 128;
/// How long reads go without pauses after a small window was filled.
const UNPACED: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Window {
    /// When the unacknowledged messages came, and how many each time.
    arrivals: VecDeque<(Instant, usize)>,
    outstanding: usize,
    peak: usize,
    /// Set while the peak is believed to be the window: how soon the broker must resume to keep it so.
    believed: Option<Duration>,
    /// One stall at this peak was presumed without proof, and no second one will be.
    presumed: bool,
    /// When acknowledgements last went out at the peak, and the silence before them if it looked like a stall.
    released: Option<(Instant, Duration)>,
    unpaced_until: Option<Instant>,
}

impl Window {
    pub fn arrived(&mut self, count: usize, now: Instant) {
        if let Some((released_at, silence)) = self.released.take() {
            let delay = now - released_at;
            self.believed = match self.believed {
                Some(patience) => (delay <= patience).then_some(patience),
                None => (delay * 2 < silence).then_some(delay * 2 + SLACK),
            };
        }
        self.arrivals.push_back((now, count));
        self.outstanding += count;
        if self.outstanding > self.peak {
            (self.peak, self.believed, self.presumed) = (self.outstanding, None, false);
        } else if self.outstanding == self.peak && self.peak < ROOMY {
            self.unpaced_until = Some(now + UNPACED);
        }
    }

    pub fn acknowledged(&mut self, mut count: usize, now: Instant) {
        if let Some((last, stall)) = self.silence_at_peak() {
            let silence = now - last;
            self.presumed |= silence >= stall;
            self.released = Some((now, if silence >= stall { silence } else { Duration::ZERO }));
        }
        self.outstanding -= count;
        while let Some((_, oldest)) = self.arrivals.front_mut().filter(|_| count > 0) {
            let taken = count.min(*oldest);
            (*oldest, count) = (*oldest - taken, count - taken);
            if *oldest == 0 {
                self.arrivals.pop_front();
            }
        }
    }

    /// From when on the broker counts as stalled, should nothing more arrive.
    pub fn stalled_from(&self) -> Option<Instant> {
        let (last, stall) = self.silence_at_peak()?;
        match self.believed {
            Some(_) => Some(last),
            None => (self.peak >= BURST && !self.presumed).then_some(last + stall),
        }
    }

    /// Whether a pause between reads would leave the broker room to go on sending.
    pub fn allows_pauses(&self, now: Instant) -> bool {
        self.unpaced_until.is_none_or(|until| now >= until)
    }

    /// At the peak: when the last message came, and how long a silence after it would be out of step with the others.
    fn silence_at_peak(&self) -> Option<(Instant, Duration)> {
        let (first, last) = (self.arrivals.front()?.0, self.arrivals.back()?.0);
        let least = if self.peak >= BURST { QUIET } else { LONG_QUIET };
        (self.outstanding == self.peak).then(|| (last, least + (last - first) * 4 / self.peak as u32))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays 20 s in steps of 1 ms. `offered` says how many messages reach the broker in a step. They become safe
    /// `latency` ms after they arrive, or 2 ms after a stall is noticed. Returns the messages passed and the stalls.
    fn play(limit: usize, latency: u64, mut offered: impl FnMut(u64) -> usize) -> (usize, usize) {
        let start = Instant::now();
        let mut window = Window::default();
        let (mut backlog, mut passed, mut stalls, mut sync_done) = (0, 0, 0, None);
        let mut safe_at = VecDeque::new();
        for step in 0..20_000 {
            let now = start + Duration::from_millis(step);
            backlog += offered(step);
            let sent = backlog.min(limit - safe_at.len());
            if sent > 0 {
                backlog -= sent;
                safe_at.extend(std::iter::repeat_n(step + latency, sent));
                window.arrived(sent, now);
            }
            if sync_done.is_none() && window.stalled_from().is_some_and(|from| from <= now) {
                stalls += 1;
                sync_done = Some(step + 2);
            }
            let synced = sync_done.take_if(|done| *done == step).is_some();
            let safe = safe_at.iter().take_while(|at| synced || **at <= step).count();
            if safe > 0 {
                safe_at.drain(..safe);
                window.acknowledged(safe, now);
                passed += safe;
            }
        }
        (passed, stalls)
    }

    #[test]
    fn a_backlog_behind_any_window_moves_at_the_pace_of_the_disk() {
        for limit in [1, 5, 20, 1000] {
            let (passed, _) = play(limit, 250, |_| 1000);
            assert!(passed > limit * 6000, "{passed} messages through a window of {limit}");
        }
    }

    #[test]
    fn a_trickle_is_never_a_stall() {
        for period in [5, 20, 60, 160, 1000] {
            for latency in [1, 15, 50, 150, 190] {
                let (_, stalls) = play(1000, latency, |step| usize::from(step % period == 0));
                assert_eq!(stalls, 0, "a message every {period} ms, safe after {latency} ms");
            }
        }
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            assert_eq!(play(20, 15, |_| usize::from(random.u8(..50) == 0)).1, 0, "seed {seed}");
        }
    }

    #[test]
    fn regular_bursts_are_mistaken_only_once() {
        assert_eq!(play(1000, 50, |step| if step % 1000 == 0 { 20 } else { 0 }).1, 1);
    }

    #[test]
    fn only_a_small_full_window_stops_the_pauses() {
        for (limit, allowed) in [(20, false), (1000, true)] {
            let (mut window, now) = (Window::default(), Instant::now());
            window.arrived(limit, now);
            window.acknowledged(limit, now);
            window.arrived(limit, now);
            assert_eq!(window.allows_pauses(now), allowed);
        }
    }
}
