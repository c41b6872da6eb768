//! Puts a time limit on the backtracking engine.
//!
//! Its own limit counts backtracks, but each may scan the rest of the text, which for a megabyte adds up to many
//! minutes. It has no way to be interrupted, so the text that it reads watches the clock and unwinds out of it.

use std::cell::{Cell, OnceCell};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::{Duration, Instant};

const READS_BETWEEN_LOOKS: u32 = 256;

pub(super) struct TimedText<'a> {
    text: &'a str,
    limit: Duration,
    reads: Cell<u32>,
    /// Set at the first look, so that a short search never asks for the time.
    started: OnceCell<Instant>,
}

struct OutOfTime;

/// Runs a search of `text`, or gives `None` if it takes longer than `limit`.
pub(super) fn within<T>(limit: Duration, text: &str, search: impl FnOnce(&TimedText<'_>) -> T) -> Option<T> {
    let text = TimedText { text, limit, reads: Cell::new(0), started: OnceCell::new() };
    match catch_unwind(AssertUnwindSafe(|| search(&text))) {
        Ok(result) => Some(result),
        Err(cause) if cause.is::<OutOfTime>() => None,
        Err(cause) => resume_unwind(cause),
    }
}

impl fancy_regex::Input for TimedText<'_> {
    type Match<'t>
        = Range<usize>
    where
        Self: 't;

    fn as_bytes(&self) -> &[u8] {
        self.reads.update(|reads| (reads + 1) % READS_BETWEEN_LOOKS);
        if self.reads.get() == 0 && self.started.get_or_init(Instant::now).elapsed() > self.limit {
            resume_unwind(Box::new(OutOfTime));
        }
        self.text.as_bytes()
    }

    fn len(&self) -> usize {
        self.text.len()
    }

    fn is_char_boundary(&self, at: usize) -> bool {
        self.text.is_char_boundary(at)
    }

    fn is_ascii(&self) -> bool {
        self.text.is_ascii()
    }

    fn prev_codepoint_ix(&self, at: usize) -> usize {
        self.text.prev_codepoint_ix(at)
    }

    fn advance_position(&self, at: usize) -> usize {
        self.text.advance_position(at)
    }

    fn make_match(&self, start: usize, end: usize) -> Range<usize> {
        start..end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quadratic_search_is_cut_short_and_the_pattern_still_works() {
        let regex = fancy_regex::Regex::new("(?=.*x)(a)\\1").unwrap();
        let search = |text: &str| within(Duration::ZERO, text, |text| regex.is_match(text).unwrap());
        assert_eq!(search(&"a".repeat(5000)), None);
        assert_eq!(search("aax"), Some(true));
    }
}
