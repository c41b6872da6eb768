use std::collections::HashMap;

use weir_api::prelude::*;

use crate::BATCH;

const MOST_COUNTERS: usize = 1000;
const LONGEST_NAME: usize = 256;

/// Adds to a named counter for each item.
///
/// `weir status` lists the counters, and the metrics have them as `weir_flow_tally`. Unlike in NiFi they outlast a
/// restart, and are stored together with the items that they count. A processor keeps up to 1,000, with names of up to
/// 256 bytes. An item that cannot be counted goes on all the same, and a fault says why.
#[derive(Processor)]
#[processor(serial)]
#[route(success, "Every input.")]
pub struct UpdateCounter {
    /// Which counter.
    #[property]
    counter_name: Expr,
    /// What to add. It may be negative.
    #[property(default = "1")]
    delta: Expr<i64>,
}

impl Build for UpdateCounter {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let state = setup.state();
        let counters = state.counters()?.into_iter().map(|(name, value)| (name, (value, false))).collect();
        Ok(Task::worker(Counting { settings: self, state, counters }))
    }
}

struct Counting {
    settings: UpdateCounter,
    state: State,
    /// Each value, and whether this batch has changed it.
    counters: HashMap<String, (i64, bool)>,
}

impl Counting {
    fn count(&mut self, item: &Item) -> Result<()> {
        let (name, delta) = (self.settings.counter_name.text(item)?, *self.settings.delta.get(item)?);
        if let Some(counter) = self.counters.get_mut(&*name) {
            *counter = (counter.0.saturating_add(delta), true);
        } else if name.is_empty() || name.len() > LONGEST_NAME {
            return Err(Error::invalid(format!("a counter's name must have 1 to {LONGEST_NAME} bytes")));
        } else if self.counters.len() >= MOST_COUNTERS {
            return Err(Error::invalid(format!("there are {MOST_COUNTERS} counters already")));
        } else {
            self.counters.insert(name.into_owned(), (delta, true));
        }
        Ok(())
    }
}

impl Worker for Counting {
    async fn work(&mut self, session: &mut Session) -> Result<()> {
        for item in session.take(BATCH) {
            if let Err(error) = self.count(&item) {
                session.report(error.context("an item was not counted"));
            }
            session.send(item, UpdateCounter::SUCCESS);
        }
        for (name, (value, has_changed)) in &mut self.counters {
            if std::mem::take(has_changed) {
                self.state.set_counter(name, *value);
            }
        }
        Ok(())
    }
}
