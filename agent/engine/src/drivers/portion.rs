//! How many bytes a sink is handed at once, so that on a slow line a request neither keeps an alarm waiting nor runs
//! into the same time-out for ever.

use std::time::Duration;

/// How long a batch should take.
const TARGET: Duration = Duration::from_secs(3);
/// One second at 256 kbit/s, for a line of which nothing is known.
const FIRST: u64 = 32 * 1024;
/// Six seconds, for a line that falls to that speed without warning.
const MOST: u64 = 192 * 1024;
/// If even this is slow, the server is more likely the cause than the line.
const LEAST: u64 = 16 * 1024;
const LEAST_AFTER_FAILURE: u64 = 2 * 1024;

pub struct Portion {
    /// Shrinks only when a batch fails slowly.
    passable: u64,
    /// For a sink whose items may have to overtake each other.
    prompt: u64,
}

impl Default for Portion {
    fn default() -> Self {
        Self { passable: u64::MAX, prompt: FIRST }
    }
}

impl Portion {
    pub fn bytes(&self, is_hurried: bool) -> u64 {
        if is_hurried { self.prompt.min(self.passable) } else { self.passable }
    }

    pub fn delivered(&mut self, bytes: u64, took: Duration) {
        let in_target = (bytes as f64 * TARGET.div_duration_f64(took).min(4.0)) as u64;
        self.passable = self.passable.max(in_target).max(bytes.saturating_add(bytes / 8));
        // A small batch that is quick says nothing against a larger one.
        self.prompt = if took > TARGET { in_target } else { in_target.max(self.prompt) }.clamp(LEAST, MOST);
    }

    pub fn failed(&mut self, bytes: u64, took: Duration) {
        // The line may come back slower than it went.
        self.prompt = self.prompt.min(FIRST);
        if took > TARGET {
            self.passable = (bytes / 2).max(LEAST_AFTER_FAILURE);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How long each of 40 batches takes on a line of `rate` bytes a second, with a time-out of 10 s.
    fn seconds(portion: &mut Portion, is_hurried: bool, rate: f64) -> Vec<f64> {
        let send = |_| {
            let bytes = portion.bytes(is_hurried).min(512 * 1024);
            let took = (0.1 + bytes as f64 / rate).min(10.0);
            let record = if took < 10.0 { Portion::delivered } else { Portion::failed };
            record(portion, bytes, Duration::from_secs_f64(took));
            took
        };
        (0..40).map(send).collect()
    }

    #[test]
    fn an_alarm_never_waits_long_even_if_the_line_slows_down_at_once() {
        let mut portion = Portion::default();
        seconds(&mut portion, true, 1e8);
        assert_eq!(portion.bytes(true), MOST);
        let slow = seconds(&mut portion, true, 32_000.0);
        assert!(slow[0] < 7.0 && slow[1..].iter().all(|took| (2.5..3.5).contains(took)), "{slow:?}");
    }

    #[test]
    fn other_batches_shrink_only_until_they_pass_and_grow_again() {
        let mut portion = Portion::default();
        assert!(seconds(&mut portion, false, 60_000.0).iter().all(|&took| took > 8.0));
        assert!(seconds(&mut portion, false, 8000.0).iter().filter(|&&took| took < 10.0).count() > 25);
        seconds(&mut portion, false, 1e8);
        assert!(portion.bytes(false) >= 512 * 1024);
    }
}
