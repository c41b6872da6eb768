//! A progress bar on standard error, if that is a terminal and the work takes a while.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

const FIRST_AFTER: Duration = Duration::from_millis(300);
/// Slow enough for a thin SSH line.
const REDRAW_EVERY: Duration = Duration::from_millis(250);
const WIDTH: usize = 40;

pub struct Bar {
    label: &'static str,
    total: u64,
    started: Instant,
    /// Absent without a terminal.
    draw_at: Option<Instant>,
    last: u64,
    is_drawn: bool,
}

impl Bar {
    pub fn new(label: &'static str, total: u64) -> Self {
        let started = Instant::now();
        let draw_at = io::stderr().is_terminal().then(|| started + FIRST_AFTER);
        Self { label, total, started, draw_at, last: 0, is_drawn: false }
    }

    pub fn show(&mut self, done: u64) {
        // The clock is read at most for each 10,000th of the work, not for each item.
        if done.saturating_sub(self.last) < self.total / 10_000 {
            return;
        }
        self.last = done;
        if self.draw_at.is_some_and(|time| Instant::now() >= time) {
            let line = line(self.label, done, self.total, self.started.elapsed());
            drop(io::stderr().write_all(format!("\r{line}\x1b[K").as_bytes()));
            (self.draw_at, self.is_drawn) = (Some(Instant::now() + REDRAW_EVERY), true);
        }
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        if self.is_drawn {
            drop(io::stderr().write_all(b"\r\x1b[K"));
        }
    }
}

fn line(label: &str, done: u64, total: u64, elapsed: Duration) -> String {
    let part = (done as f64 / total.max(1) as f64).min(1.0);
    let seconds = (elapsed.as_secs_f64() * (1.0 - part) / part) as u64;
    let left = if done == 0 { String::new() } else { format!("  {}:{:02} left", seconds / 60, seconds % 60) };
    format!("{label} [{:WIDTH$}] {:3.0}%{left}", "#".repeat((part * WIDTH as f64) as usize), part * 100.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_shows_the_share_and_the_time_left() {
        let line = |done, total| line("Exporting", done, total, Duration::from_secs(30));
        assert_eq!(line(25, 100), format!("Exporting [{}{}]  25%  1:30 left", "#".repeat(10), " ".repeat(30)));
        assert!(line(0, 0).ends_with("  0%") && line(7, 5).ends_with("100%  0:00 left"));
    }
}
