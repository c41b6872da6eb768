//! Works out when the broker has stopped sending because too many of its messages await our acknowledgement.
//!
//! A broker does not tell the size of that window, and Mosquitto 2.0.11 overruns its own when it has a backlog. So a
//! burst that ends in silence is presumed to be a stall, and the acknowledgement is the experiment: if as many messages
//! follow promptly, their count is believed to be the window; if not, no burst that small is presumed to be one again.
//! A slow trickle shows neither a burst nor a prompt refill.

use std::{collections::VecDeque, time::Duration};

use tokio::time::Instant;

/// Fewer messages than this say too little about their pace.
const BURST: usize = 8;
/// A prompt refill of this many shows that the broker was waiting, even if its window has shrunk since.
const BACKLOG: usize = 16;
/// The shortest silence after a burst that looks like a stall.
const QUIET: Duration = Duration::from_millis(5);
/// A silence that looks like a stall after any number of messages.
const LONG_QUIET: Duration = Duration::from_millis(200);
/// What a broker with a backlog may take for each message.
const PER_MESSAGE: Duration = Duration::from_micros(100);
/// How much slower than at first a refill may be and still show that the broker was waiting for us.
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
    /// The most that were outstanding since the last successful experiment.
    peak: usize,
    /// Set while the peak is believed to be the window: how soon it must be refilled to stay so.
    believed: Option<Duration>,
    /// The largest count that proved not to be the window.
    disproved: usize,
    experiment: Option<Experiment>,
    unpaced_until: Option<Instant>,
}

/// Acknowledgements went out when `count` were outstanding. If that was a stall, as many are again in time.
struct Experiment {
    began: Instant,
    count: usize,
    time: Duration,
    /// How many have come since.
    refill: usize,
}

impl Window {
    pub fn arrived(&mut self, count: usize, now: Instant) {
        self.arrivals.push_back((now, count));
        self.outstanding += count;
        if let Some(late) = self.experiment.take_if(|experiment| now - experiment.began > experiment.time) {
            self.believed = None;
            if late.refill < BACKLOG {
                self.disproved = self.disproved.max(late.count);
            }
        } else if let Some(prompt) = self.experiment.take_if(|experiment| self.outstanding >= experiment.count) {
            self.believed.get_or_insert((now - prompt.began) * 2 + SLACK);
            (self.peak, self.disproved) = (prompt.count, 0);
        } else if let Some(running) = &mut self.experiment {
            running.refill += count;
            if running.refill >= BACKLOG {
                self.disproved = 0;
            }
        }
        if self.outstanding > self.peak {
            (self.peak, self.believed) = (self.outstanding, None);
        } else if self.outstanding == self.peak && self.peak < ROOMY {
            self.unpaced_until = Some(now + UNPACED);
        }
    }

    pub fn acknowledged(&mut self, mut count: usize, now: Instant) {
        if let Some((last, quiet_from)) = self.silence()
            && self.experiment.as_ref().is_none_or(|running| running.began < last)
        {
            let after_silence = || (now - last) / 2 + PER_MESSAGE * self.outstanding as u32;
            if let Some(time) = self.at_believed_window().or((now >= quiet_from).then(after_silence)) {
                self.experiment = Some(Experiment { began: now, count: self.outstanding, time, refill: 0 });
            }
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
        let (last, quiet_from) = self.silence()?;
        let presumed = self.outstanding >= BURST && self.outstanding > self.disproved;
        self.at_believed_window().map(|_| last).or(presumed.then_some(quiet_from))
    }

    /// Whether a pause between reads would leave the broker room to go on sending.
    pub fn allows_pauses(&self, now: Instant) -> bool {
        self.unpaced_until.is_none_or(|until| now >= until)
    }

    fn at_believed_window(&self) -> Option<Duration> {
        self.believed.filter(|_| self.outstanding == self.peak)
    }

    /// When the last outstanding message came, and from when on the silence after it is out of step with their pace.
    fn silence(&self) -> Option<(Instant, Instant)> {
        let (first, last) = (self.arrivals.front()?.0, self.arrivals.back()?.0);
        let least = if self.outstanding >= BURST { QUIET } else { LONG_QUIET };
        Some((last, last + least + (last - first) * 8 / self.outstanding as u32))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays 20 s in steps of 1 ms. `offered` says how many messages reach the broker in a step. They become safe
    /// `latency` ms after they arrive, or 2 ms after a stall is noticed. Returns the messages passed and the stalls.
    fn play(
        mut limit: impl FnMut(u64) -> usize,
        latency: u64,
        mut offered: impl FnMut(u64) -> usize,
    ) -> (usize, usize) {
        let start = Instant::now();
        let mut window = Window::default();
        let (mut backlog, mut passed, mut stalls, mut sync_done) = (0, 0, 0, None);
        let mut safe_at = VecDeque::new();
        for step in 0..20_000 {
            let now = start + Duration::from_millis(step);
            backlog += offered(step);
            let sent = backlog.min(limit(step).saturating_sub(safe_at.len()));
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
            let (passed, _) = play(|_| limit, 250, |_| 1000);
            assert!(passed > limit * 6000, "{passed} messages through a window of {limit}");
        }
    }

    #[test]
    fn a_window_that_was_once_overrun_is_learnt_again() {
        let (passed, _) = play(|step| if step < 10 { 5000 } else { 20 }, 250, |_| 1000);
        assert!(passed > 20 * 6000, "{passed} messages");
    }

    #[test]
    fn a_window_that_keeps_changing_is_not_waited_out() {
        let mut random = fastrand::Rng::with_seed(1);
        let limits: Vec<_> = (0..2000).map(|_| 20 * random.usize(1..6)).collect();
        let (passed, _) = play(|step| limits[step as usize / 10], 250, |_| 1000);
        assert!(passed > 20 * 4000, "{passed} messages");
    }

    #[test]
    fn a_trickle_is_never_a_stall() {
        for period in [5, 20, 60, 160, 1000] {
            for latency in [1, 15, 50, 150, 190] {
                let (_, stalls) = play(|_| 1000, latency, |step| usize::from(step % period == 0));
                assert_eq!(stalls, 0, "a message every {period} ms, safe after {latency} ms");
            }
        }
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut irregular = |_| usize::from(random.u8(..20) == 0);
            assert_eq!(play(|_| 20, 15, &mut irregular).1, 0, "seed {seed}");
            // On a link this slow, a chance cluster can look like a burst until it is seen not to be one.
            assert!(play(|_| 20, 150, &mut irregular).1 <= 5, "seed {seed}");
        }
    }

    #[test]
    fn regular_bursts_are_mistaken_only_once() {
        assert_eq!(play(|_| 1000, 50, |step| if step % 1000 == 0 { 20 } else { 0 }).1, 1);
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
