//! DistributedMapCacheLookupService.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use weir_api::prelude::*;
use weir_api::{SharedMap, Subject};
use weir_record::{Entries, Lookup, LookupService, Record, Value};

use crate::client::{CacheChoice, Client, VALUES};

const KEY: &str = "key";

/// Looks up the coordinate `key` in a cache, such as one that PutDistributedMapCache fills.
///
/// An empty value counts as absent. Unlike in NiFi, an unreachable cache is an outage, and not a key that was not found.
#[derive(Service)]
pub struct DistributedMapCacheLookupService {
    #[property(flatten)]
    cache: CacheChoice,
    /// That of keys and values.
    #[property(default = "UTF-8")]
    character_encoding: Charset,
}

struct CacheLookup {
    client: Arc<Mutex<Client>>,
    /// The same cache. It is apart, so that finding a local one never waits for the network.
    finder: Mutex<Client>,
    charset: Charset,
    was_local: AtomicBool,
}

struct CacheEntries {
    local: Option<Arc<dyn SharedMap>>,
    client: Arc<Mutex<Client>>,
    charset: Charset,
}

impl Provide for DistributedMapCacheLookupService {
    type Service = LookupService;

    fn provide(self, _setup: &mut Setup<'_>) -> Result<LookupService> {
        let client = || Mutex::new(Client::new(self.cache.distributed_cache_service.clone(), VALUES));
        let (charset, was_local) = (self.character_encoding, AtomicBool::new(false));
        Ok(Box::new(CacheLookup { client: Arc::new(client()), finder: client(), charset, was_local }))
    }
}

impl Lookup for CacheLookup {
    fn required_keys(&self) -> Vec<String> {
        vec![KEY.to_owned()]
    }

    fn entries(&self, contents: &Contents) -> Result<Arc<dyn Entries>> {
        let local = self.finder.lock().local(contents)?.map(|(map, _)| map);
        // This may be an actor's thread, which must not wait for the network. The next attempt is on another.
        if self.was_local.swap(local.is_some(), Relaxed) && local.is_none() {
            return Err(Error::unavailable("the cache's server has left the flow"));
        }
        Ok(Arc::new(CacheEntries { local, client: Arc::clone(&self.client), charset: self.charset }))
    }

    fn is_slow(&self) -> bool {
        !self.was_local.load(Relaxed)
    }
}

impl Entries for CacheEntries {
    fn find(&self, coordinates: &Record, _item: &dyn Subject) -> Result<Option<Value>> {
        let key = coordinates.get(KEY);
        if key.is_null() {
            return Ok(None);
        }
        let text = key.to_text();
        let key = self.charset.encode(&text);
        let value = match &self.local {
            Some(map) => map.get(&key)?,
            None => self.client.lock().remote().get(&key)?,
        };
        Ok(value.filter(|value| !value.is_empty()).map(|value| Value::String(self.charset.decode(&value).into())))
    }
}
