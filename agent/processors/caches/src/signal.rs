//! What Notify stores and Wait reads, in NiFi's form.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weir_api::prelude::*;

pub const IDENTIFIER: &str = "Release Signal Identifier";
pub const DEFAULT_COUNTER: &str = "default";
/// Offsets the other counters when their total has been used up.
const CONSUMED: &str = "consumed";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Signal {
    pub counts: BTreeMap<String, i64>,
    pub attributes: BTreeMap<String, String>,
    /// How many items may pass on counts that were already taken.
    #[serde(rename = "releasableCount")]
    releasable: i64,
}

/// What one item waits for.
#[derive(Clone)]
pub struct Terms {
    /// Empty for the total of all counters.
    pub counter: String,
    pub target: i64,
    /// How many items the target pays for. With 0 it is a gate, and nothing is used up.
    pub releases: u32,
}

impl Signal {
    pub fn parse(entry: &[u8]) -> Result<Self> {
        serde_json::from_slice(entry).or_invalid("the cache holds something other than a signal under this identifier")
    }

    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("it is plain data")
    }

    pub fn total(&self) -> i64 {
        self.counts.values().fold(0, |total, count| total.saturating_add(*count))
    }

    /// A `delta` of 0 resets the counter.
    pub fn add(&mut self, counter: &str, delta: i64) {
        let count = self.counts.entry(counter.to_owned()).or_default();
        *count = if delta == 0 { 0 } else { count.saturating_add(delta) };
    }

    pub fn is_spent(&self) -> bool {
        self.total() == 0 && self.releasable == 0
    }

    /// Whether an item may pass, which it then has.
    pub fn release(&mut self, Terms { counter, target, releases }: &Terms) -> bool {
        let count = if counter.is_empty() { self.total() } else { self.counts.get(counter).copied().unwrap_or(0) };
        if *releases == 0 {
            return count >= *target;
        }
        if self.releasable <= 0 && count >= *target {
            self.releasable = (count / target).saturating_mul((*releases).into());
            self.add(if counter.is_empty() { CONSUMED } else { counter }, count % target - count);
        }
        let may_pass = self.releasable > 0;
        self.releasable -= i64::from(may_pass);
        may_pass
    }
}
