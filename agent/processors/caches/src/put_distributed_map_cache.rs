//! PutDistributedMapCache.

use weir_api::prelude::*;

use crate::cache::key_of;
use crate::client::{CacheChoice, Client, VALUES};
use crate::runner::{self, Job, Turn};

/// Stores the content in a cache, for FetchDistributedMapCache or a lookup service.
///
/// Unlike in NiFi, items wait while the cache is unreachable. See [State and caches](../state-and-caches.md).
#[derive(Processor)]
#[processor(serial)]
#[route(success, "The content was stored.", role = done)]
#[route(failure, "The key or the content is empty, the content is too large, or an original was kept.")]
#[writes("cached", "Whether the content was stored.")]
pub struct PutDistributedMapCache {
    /// The key.
    #[property]
    cache_entry_identifier: Expr,
    #[property(flatten)]
    cache: CacheChoice,
    /// What to do if the key is there already.
    #[property(default = "replace")]
    cache_update_strategy: Precedence,
    /// Larger content fails. A local cache takes at most 8 MiB.
    #[property(name = "Max Cache Entry Size", alias = "Max Cache Size", default = "1 MB")]
    largest: Size,
}

#[derive(Clone, Copy, PartialEq, Choice)]
pub enum Precedence {
    /// The new value takes the place of the old.
    #[choice(name = "replace", alias = "Replace if present")]
    Replace,
    /// The old value stays.
    #[choice(name = "keeporiginal")]
    KeepOriginal,
}

impl Build for PutDistributedMapCache {
    fn build(mut self, setup: &mut Setup<'_>) -> Result<Task> {
        let client = Client::new(self.cache.distributed_cache_service.take(), VALUES);
        Ok(runner::task(Box::new(self), client, setup))
    }
}

impl PutDistributedMapCache {
    fn store(&self, item: &Item, turn: &mut Turn<'_>) -> Result<bool> {
        let key = key_of(&self.cache_entry_identifier, item, "Cache Entry Identifier")?;
        if item.is_empty() {
            return Err(Error::invalid("the content is empty"));
        }
        if item.len() > self.largest.0 {
            return Err(Error::invalid("the content is larger than the `Max Cache Entry Size`"));
        }
        let value = item.read()?;
        match self.cache_update_strategy {
            Precedence::Replace => turn.cache.set(key.as_bytes(), Some(&value)).map(|()| true),
            Precedence::KeepOriginal => {
                let original = turn.cache.put_if_absent(key.as_bytes(), &value)?;
                Ok(original.is_none_or(|original| turn.claim.is_repeat && original == *value))
            }
        }
    }
}

impl Job for PutDistributedMapCache {
    fn claim(&self, item: &Item) -> Option<String> {
        let is_conditional = self.cache_update_strategy == Precedence::KeepOriginal;
        is_conditional.then(|| self.cache_entry_identifier.text(item).ok().map(Into::into))?
    }

    fn decide(&mut self, item: &mut Item, turn: &mut Turn<'_>) -> Result<Route> {
        let is_stored = self.store(item, turn).map_err(|error| error.marking("cached", "false"))?;
        item.set("cached", if is_stored { "true" } else { "false" });
        Ok(if is_stored { Self::SUCCESS } else { Self::FAILURE })
    }

    fn is_slow(&self, item: &Item) -> bool {
        item.bytes().is_none()
    }
}
