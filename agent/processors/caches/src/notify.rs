//! Notify.

use weir_api::prelude::*;

use crate::cache::{key_of, update};
use crate::client::{CacheChoice, Client, SIGNALS};
use crate::runner::{self, Job, Turn};
use crate::signal::{DEFAULT_COUNTER, IDENTIFIER, Signal};

/// Raises a signal in a cache, which releases the items that a Wait holds for it.
///
/// In a local cache each item counts exactly once. In a remote one, a power cut or a lost reply can count it twice. Signals
/// have NiFi's form. Items wait while the cache is unreachable. See [State and caches](../state-and-caches.md).
#[derive(Processor)]
#[route(success, "The signal was raised.", role = done)]
#[route(
    failure,
    "The identifier is empty, the delta is no number, or the cache holds something else under the identifier."
)]
#[writes("notified", "Whether the signal was raised.")]
#[inert("Signal Buffer Count", "items are always taken in batches", unless = "1")]
pub struct Notify {
    /// Names the signal.
    #[property(alias = "release-signal-id")]
    release_signal_identifier: Expr,
    /// The counter to change.
    #[property(default = "default")]
    signal_counter_name: Expr,
    /// What to add to it. 0 resets it, which closes a gate.
    #[property(default = "1")]
    signal_counter_delta: Expr<i64>,
    #[property(flatten)]
    cache: CacheChoice,
    /// The attributes with these names, other than `uuid`, are stored with the signal and copied to what it releases.
    #[property(name = "Attribute Cache Regular Expression", alias = "Attribute Cache Regex")]
    attributes: Option<Regex>,
}

impl Build for Notify {
    fn build(mut self, setup: &mut Setup<'_>) -> Result<Task> {
        let client = Client::new(self.cache.distributed_cache_service.take(), SIGNALS);
        Ok(runner::task(Box::new(self), client, setup))
    }
}

impl Notify {
    fn raise(&self, item: &Item, turn: &mut Turn<'_>) -> Result<()> {
        let id = key_of(&self.release_signal_identifier, item, IDENTIFIER)?;
        let (counter, delta) = (self.signal_counter_name.text(item)?, *self.signal_counter_delta.get(item)?);
        update(turn.cache, id.as_bytes(), &mut |entry| {
            let mut signal = entry.map(Signal::parse).transpose()?.unwrap_or_default();
            signal.add(if counter.is_empty() { DEFAULT_COUNTER } else { &counter }, delta);
            if let Some(pattern) = &self.attributes {
                for (name, value) in item.attributes() {
                    if name != "uuid" && pattern.matches(name)? {
                        signal.attributes.insert(name.to_owned(), value.into_owned());
                    }
                }
            }
            Ok(Some(signal.encode()))
        })
    }
}

impl Job for Notify {
    fn decide(&mut self, item: &mut Item, turn: &mut Turn<'_>) -> Result<Route> {
        self.raise(item, turn).map_err(|error| error.marking("notified", "false").penalize(false))?;
        item.set("notified", "true");
        Ok(Self::SUCCESS)
    }
}
