//! The agent's log. A thread of its own writes it, so a standard error that nobody reads cannot stall the flow.

use std::io::{self, Write};
use std::time::Duration;

use log::{Level, LevelFilter, Metadata, Record};
use parking_lot::{Condvar, Mutex};

use crate::text::printable;

const BACKLOG_BYTES: usize = 128 << 10;
/// How long a full backlog may hold up the agent, before lines are dropped until the writer moves again.
const WAIT_FOR_ROOM: Duration = Duration::from_millis(250);
const WAIT_AT_EXIT: Duration = Duration::from_secs(2);

static LOGGER: Logger = Logger {
    backlog: Mutex::new(Backlog { text: String::new(), dropped: 0, is_writing: false }),
    filled: Condvar::new(),
    drained: Condvar::new(),
};

struct Logger {
    backlog: Mutex<Backlog>,
    filled: Condvar,
    drained: Condvar,
}

struct Backlog {
    text: String,
    dropped: u64,
    is_writing: bool,
}

pub fn start(level: LevelFilter) -> Result<(), String> {
    let writer = std::thread::Builder::new().name("weir-log".to_owned());
    writer.spawn(|| LOGGER.write_forever()).map_err(|error| format!("cannot start a thread: {error}"))?;
    log::set_logger(&LOGGER).map_err(|error| error.to_string())?;
    log::set_max_level(level);
    std::panic::set_hook(Box::new(|panic| {
        if weir_engine::is_supervised() {
            // The engine reports it as a fault of its processor, with a count if it repeats.
            log::debug!("{panic}");
        } else {
            log::error!("{panic}");
            log::logger().flush();
        }
    }));
    Ok(())
}

impl Logger {
    fn write_forever(&self) {
        loop {
            let mut backlog = self.backlog.lock();
            backlog.is_writing = false;
            self.drained.notify_all();
            self.filled.wait_while(&mut backlog, |backlog| backlog.text.is_empty());
            let (mut text, dropped) = (std::mem::take(&mut backlog.text), std::mem::take(&mut backlog.dropped));
            backlog.is_writing = true;
            self.drained.notify_all();
            drop(backlog);
            if dropped > 0 {
                text += &entry(Level::Warn, "agent", &format!("{dropped} log entries were dropped: the log is slow"));
            }
            // There is nowhere else to report that the log is closed.
            drop(io::stderr().write_all(text.as_bytes()));
        }
    }
}

impl log::Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.level() <= log::max_level()
    }

    fn log(&self, record: &Record) {
        let component = match record.module_path() {
            // Libraries trace whole requests, with their credentials.
            Some(module) if !module.starts_with("weir") && record.level() > Level::Warn => return,
            Some(module) if module == record.target() => "agent",
            _ => record.target(),
        };
        let entry = entry(record.level(), component, &record.args().to_string());
        let is_full = |backlog: &mut Backlog| backlog.text.len() >= BACKLOG_BYTES;
        let mut backlog = self.backlog.lock();
        if backlog.dropped == 0 {
            self.drained.wait_while_for(&mut backlog, is_full, WAIT_FOR_ROOM);
        }
        if is_full(&mut backlog) {
            backlog.dropped += 1;
        } else {
            backlog.text += &entry;
            self.filled.notify_one();
        }
    }

    fn flush(&self) {
        let is_busy = |backlog: &mut Backlog| backlog.is_writing || !backlog.text.is_empty();
        self.drained.wait_while_for(&mut self.backlog.lock(), is_busy, WAIT_AT_EXIT);
    }
}

/// Only the first line of an entry begins at the margin, so no message can pass for another entry.
fn entry(level: Level, component: &str, message: &str) -> String {
    let lines: Vec<_> = message.lines().map(printable).collect();
    format!("{:.3} {level:5} {}: {}\n", jiff::Timestamp::now(), printable(component), lines.join("\n    "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_cannot_forge_an_entry() {
        let entry = entry(Level::Info, "a\nb", "one\n2030-01-01T00:00:00.000Z ERROR agent: two\rthree\x1b[2J");
        let expected = " INFO  a\\nb: one\n    2030-01-01T00:00:00.000Z ERROR agent: two\\rthree\\u{1b}[2J\n";
        assert!(entry.ends_with(expected), "{entry}");
    }
}
