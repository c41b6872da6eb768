//! What LogAttribute and LogMessage share.

use weir_api::Choice;

#[derive(Choice, Clone, Copy)]
pub enum Level {
    /// The finest detail.
    #[choice(name = "trace")]
    Trace,
    /// Detail for finding faults.
    #[choice(name = "debug")]
    Debug,
    /// Ordinary news.
    #[choice(name = "info")]
    Info,
    /// Something may be wrong.
    #[choice(name = "warn")]
    Warn,
    /// Something is wrong.
    #[choice(name = "error", alias = "err", alias = "critical")]
    Error,
}

/// Logs what `compose` gives, and does not call it if the level is off.
pub fn emit(target: &str, level: Level, compose: impl FnOnce() -> weir_api::Result<String>) -> weir_api::Result<()> {
    let level = match level {
        Level::Trace => log::Level::Trace,
        Level::Debug => log::Level::Debug,
        Level::Info => log::Level::Info,
        Level::Warn => log::Level::Warn,
        Level::Error => log::Level::Error,
    };
    if log::log_enabled!(target: target, level) {
        log::log!(target: target, level, "{}", printable(&compose()?));
    }
    Ok(())
}

/// Data must not be able to steer the terminal that shows the log.
fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for next in text.chars() {
        if next.is_control() && next != '\n' && next != '\t' {
            out.extend(next.escape_default())
        } else {
            out.push(next)
        }
    }
    out
}

/// Runs a rig, and returns the level and text of each message that contains `marker`. Tests share the one log.
#[cfg(test)]
pub fn logged(rig: &weir_testkit::Rig, marker: &str) -> Vec<String> {
    struct Recorder(std::sync::Mutex<Vec<String>>);
    static RECORDER: Recorder = Recorder(std::sync::Mutex::new(Vec::new()));

    impl log::Log for Recorder {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            true
        }

        fn log(&self, record: &log::Record<'_>) {
            self.0.lock().unwrap().push(format!("{} {}", record.level(), record.args()));
        }

        fn flush(&self) {}
    }

    log::set_logger(&RECORDER).ok();
    log::set_max_level(log::LevelFilter::Debug);
    assert_eq!(rig.run().routes(), ["success"]);
    RECORDER.0.lock().unwrap().extract_if(.., |message| message.contains(marker)).collect()
}
