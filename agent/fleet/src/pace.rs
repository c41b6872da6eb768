//! How long to wait before the next call, so that a fleet never calls all at once.

use std::time::Duration;

const FIRST_LIMIT: Duration = Duration::from_secs(10);
const LAST_LIMIT: Duration = Duration::from_secs(300);
/// A mistaken Retry-After must not put a device out of reach.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);
const FIRST_PAUSE: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Pace {
    failures: u32,
    early_answers: u32,
}

impl Pace {
    pub fn after_failure(&mut self, retry_after: Option<Duration>) -> Duration {
        let limit = FIRST_LIMIT.saturating_mul(2u32.saturating_pow(self.failures)).min(LAST_LIMIT);
        self.failures = self.failures.saturating_add(1);
        match retry_after.filter(|wait| !wait.is_zero()) {
            Some(wait) => wait.min(LONGEST_RETRY_AFTER).mul_f64(1.0 + fastrand::f64()),
            None => limit.mul_f64(fastrand::f64()),
        }
    }

    /// A server that keeps answering with nothing new, and `unused` of the hold to spare, is called ever less often.
    pub fn after_answer(&mut self, brought_news: bool, unused: Duration) -> Duration {
        self.failures = 0;
        self.early_answers = if brought_news || unused.is_zero() { 0 } else { self.early_answers.saturating_add(1) };
        FIRST_PAUSE.saturating_mul(2u32.saturating_pow(self.early_answers) - 1).min(unused)
    }

    pub fn is_failing(&self) -> bool {
        self.failures > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The most calls in one second, from 2,000 agents that lose their server together and get it back after `outage`.
    fn peak(outage: u64, retry_after: Option<Duration>) -> usize {
        let mut calls = [0; 600];
        for _ in 0..2000 {
            let (mut pace, mut time) = (Pace::default(), Duration::ZERO);
            while time.as_secs() < outage {
                time += pace.after_failure(retry_after);
            }
            calls[(time.as_secs() - outage) as usize] += 1;
        }
        calls.into_iter().max().unwrap()
    }

    #[test]
    fn calls_to_a_returning_server_are_spread_out() {
        fastrand::seed(1);
        assert!(peak(1, None) < 300 && peak(3600, None) < 30 && peak(1, Some(Duration::from_secs(60))) < 60);
        assert!(Pace::default().after_failure(Some(LAST_LIMIT)) >= LAST_LIMIT);
    }

    #[test]
    fn a_server_that_does_not_hold_is_not_hammered() {
        let mut pace = Pace::default();
        let pauses: Vec<_> = (0..40).map(|_| pace.after_answer(false, LAST_LIMIT)).collect();
        assert_eq!(
            (pauses[0], pauses[39], pace.after_answer(true, LAST_LIMIT)),
            (FIRST_PAUSE, LAST_LIMIT, Duration::ZERO)
        );
    }
}
