//! Numbers in a processor's state that `weir status` and the metrics show.

use crate::{Result, State};

/// A counter is kept under this prefix and its name, as an `i64`.
pub const COUNTER_PREFIX: &str = "#counter/";

impl State {
    pub fn set_counter(&self, name: &str, value: i64) {
        self.set(&format!("{COUNTER_PREFIX}{name}"), &value);
    }

    pub fn counters(&self) -> Result<Vec<(String, i64)>> {
        let keys = self.keys();
        let named = keys.iter().filter_map(|key| Some((key, key.strip_prefix(COUNTER_PREFIX)?)));
        named.map(|(key, name)| Ok((name.to_owned(), self.get(key)?.unwrap_or(0)))).collect()
    }
}
