//! Recent faults, logged so that one which repeats is one line with a count.

use crate::clock::{self, Millis};
use crate::status::Fault;

const REMEMBERED: usize = 32;
const REPEAT_LINE_EVERY: Millis = 60_000;
/// A stream of different faults, one for each bad item, must not fill the flash with log lines either.
const LINES_PER_MINUTE: u32 = 60;
const MESSAGE_LIMIT: usize = 1000;

#[derive(Default)]
pub struct Faults {
    recent: heapless::Vec<Entry, REMEMBERED>,
    minute: Millis,
    lines: u32,
}

struct Entry {
    fault: Fault,
    logged_at: Option<Millis>,
    logged_count: u64,
}

/// Messages that differ only in their numbers (a port, an offset) are the same fault.
fn is_alike(one: &str, other: &str) -> bool {
    let letters = |byte: &u8| !byte.is_ascii_digit();
    one.bytes().filter(letters).eq(other.bytes().filter(letters))
}

impl Faults {
    pub fn report(&mut self, component: &str, message: &str, now: Millis) {
        let message = &message[..message.floor_char_boundary(MESSAGE_LIMIT)];
        let is_same = |entry: &Entry| entry.fault.component == component && is_alike(&entry.fault.message, message);
        let wall = clock::wall();
        let mut entry = match self.recent.iter().position(is_same) {
            Some(index) => self.recent.remove(index),
            None => {
                if self.recent.is_full() {
                    self.recent.remove(0).log(now);
                }
                let fault =
                    Fault { component: component.to_owned(), message: String::new(), count: 0, first: wall, last: 0 };
                Entry { fault, logged_at: None, logged_count: 0 }
            }
        };
        message.clone_into(&mut entry.fault.message);
        entry.fault.count += 1;
        entry.fault.last = wall;
        if entry.logged_at.is_none_or(|at| now >= at + REPEAT_LINE_EVERY) {
            if self.may_log(now) {
                entry.log(now);
            } else {
                entry.logged_count = entry.fault.count;
            }
        }
        let pushed = self.recent.push(entry);
        debug_assert!(pushed.is_ok(), "room was made above");
    }

    /// Logs the counts that have not been logged yet, of one component or of all.
    pub fn flush(&mut self, component: Option<&str>, now: Millis) {
        let entries = self.recent.iter_mut();
        entries.filter(|entry| component.is_none_or(|name| entry.fault.component == name)).for_each(|e| e.log(now));
    }

    pub fn recent(&self) -> Vec<Fault> {
        self.recent.iter().map(|entry| entry.fault.clone()).collect()
    }

    fn may_log(&mut self, now: Millis) -> bool {
        if self.minute != now / 60_000 {
            (self.minute, self.lines) = (now / 60_000, 0);
        }
        self.lines += 1;
        if self.lines == LINES_PER_MINUTE {
            log::warn!(target: "agent", "more faults this minute are not logged; `weir status` shows the latest");
        }
        self.lines < LINES_PER_MINUTE
    }
}

impl Entry {
    fn log(&mut self, now: Millis) {
        let Fault { component, message, count, .. } = &self.fault;
        match count {
            _ if *count == self.logged_count => return,
            1 => log::warn!(target: component, "{message}"),
            _ => log::warn!(target: component, "{message} ({count} times so far)"),
        }
        (self.logged_at, self.logged_count) = (Some(now), *count);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeating_fault_is_one_entry_and_logged_once_a_minute() {
        let mut faults = Faults::default();
        for second in 0..100 {
            faults.report("send", &format!("port {second} refused"), second * 1000);
        }
        let [entry] = &faults.recent[..] else { panic!("expected one entry") };
        assert_eq!((entry.fault.count, entry.logged_count, &*entry.fault.message), (100, 61, "port 99 refused"));
    }

    #[test]
    fn only_the_latest_are_remembered() {
        let mut faults = Faults::default();
        (1..=100).for_each(|length| faults.report("parse", &"x".repeat(length), 0));
        assert_eq!(faults.recent().len(), REMEMBERED);
        assert_eq!(faults.recent().last().unwrap().message.len(), 100);
    }
}
