//! DetectDuplicate.

use weir_api::prelude::*;

use crate::cache::{key_of, update};
use crate::client::{CacheChoice, Client, own_keys, wall_clock};
use crate::runner::{self, Job, Turn};

/// Tells items whose key has been seen before from new ones.
///
/// Without a cache service, the processor remembers its last million keys in the agent's store. Neither a power cut nor
/// an outage of a remote cache makes a new item count as a duplicate; see [State and caches](../state-and-caches.md).
///
/// Entries have NiFi's form, so a cache can be shared with it. Unlike in NiFi, items wait while the cache is unreachable,
/// and an entry that is dated in the future by more than the age-off has aged off too.
#[derive(Processor)]
#[processor(serial)]
#[route(non_duplicate, "The key is new.", name = "non-duplicate")]
#[route(duplicate, "The key has been seen.")]
#[route(failure, "The key is empty.")]
#[writes("original.flowfile.description", "On a duplicate: the description of the first item with its key.")]
pub struct DetectDuplicate {
    /// The key.
    #[property(default = "${hash.value}")]
    cache_entry_identifier: Expr,
    /// Stored with a new key.
    #[property(name = "FlowFile Description")]
    description: Option<Expr>,
    /// How long after it was first seen a key counts as new again, by the wall clock.
    #[property]
    age_off_duration: Option<Duration>,
    #[property(flatten)]
    cache: CacheChoice,
    /// Whether to store new keys. If not, something else must put them in the cache.
    #[property(default = "true")]
    cache_the_entry_identifier: bool,
}

impl Build for DetectDuplicate {
    fn build(mut self, setup: &mut Setup<'_>) -> Result<Task> {
        let service = self.cache.distributed_cache_service.take();
        if service.is_none() && !self.cache_the_entry_identifier {
            return Err(Error::property(
                "Cache The Entry Identifier",
                "`false` needs a cache service that others fill",
            ));
        }
        Ok(runner::task(Box::new(self), Client::new(service, own_keys(setup)), setup))
    }
}

/// The time and the description. Another processor may have stored anything.
fn parse(entry: &[u8]) -> (Option<u64>, &[u8]) {
    entry.split_first_chunk().map_or((None, &[]), |(time, rest)| (Some(u64::from_be_bytes(*time)), rest))
}

impl DetectDuplicate {
    fn has_aged(&self, entry: &[u8]) -> bool {
        let limit = self.age_off_duration.zip(parse(entry).0);
        limit.is_some_and(|(limit, time)| Duration::from_millis(wall_clock().abs_diff(time)) >= limit)
    }

    /// Returns the entry of the original, if there is one.
    fn mark(&self, key: &[u8], item: &Item, turn: &mut Turn<'_>) -> Result<Option<Vec<u8>>> {
        let description = self.description.as_ref().map(|it| it.text(item)).transpose()?.unwrap_or_default();
        let own = [&turn.claim.time.to_be_bytes(), description.as_bytes()].concat();
        let Some(found) = turn.cache.put_if_absent(key, &own)? else { return Ok(None) };
        if turn.claim.is_repeat && parse(&found).0 == Some(turn.claim.time) {
            return Ok(None);
        }
        if !self.has_aged(&found) {
            return Ok(Some(found));
        }
        let mut original = None;
        update(turn.cache, key, &mut |entry| {
            original = entry.filter(|entry| !self.has_aged(entry)).map(<[u8]>::to_vec);
            Ok(Some(original.as_ref().unwrap_or(&own).clone()))
        })?;
        Ok(original)
    }
}

impl Job for DetectDuplicate {
    fn claim(&self, item: &Item) -> Option<String> {
        self.cache_entry_identifier.text(item).ok().filter(|_| self.cache_the_entry_identifier).map(Into::into)
    }

    fn decide(&mut self, item: &mut Item, turn: &mut Turn<'_>) -> Result<Route> {
        let key = key_of(&self.cache_entry_identifier, item, "Cache Entry Identifier")?;
        let original = match self.cache_the_entry_identifier {
            true => self.mark(key.as_bytes(), item, turn)?,
            false => turn.cache.get(key.as_bytes())?.filter(|entry| !self.has_aged(entry)),
        };
        let Some(original) = original else { return Ok(Self::NON_DUPLICATE) };
        item.set("original.flowfile.description", String::from_utf8_lossy(parse(&original).1));
        Ok(Self::DUPLICATE)
    }
}
