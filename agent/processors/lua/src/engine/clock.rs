//! The time limit of one call.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub struct Clock {
    limit: Duration,
    /// Set by the first check, so that a short call never reads the time.
    started: Mutex<Option<Instant>>,
}

impl Clock {
    pub fn new(limit: Duration) -> Self {
        Self { limit, started: Mutex::default() }
    }

    pub fn restart(&self) {
        *self.started.lock() = None;
    }

    pub fn has_run_out(&self) -> bool {
        self.started.lock().get_or_insert_with(Instant::now).elapsed() > self.limit
    }

    pub fn check(&self) -> mlua::Result<()> {
        if self.has_run_out() {
            return Err(mlua::Error::runtime(format!("the script ran longer than its Time Limit, {:?}", self.limit)));
        }
        Ok(())
    }
}
