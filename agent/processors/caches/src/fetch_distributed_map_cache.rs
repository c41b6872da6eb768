//! FetchDistributedMapCache.

use weir_api::prelude::*;

use crate::cache::key_of;
use crate::client::{CacheChoice, Client, VALUES};
use crate::runner::{self, Job, Turn};

const KEY: &str = "Cache Entry Identifier";
const SEVERAL_KEYS: &str = "several keys need `Put Cache Value In Attribute`";

/// Puts a value from a cache in the content or in an attribute.
///
/// An empty value counts as absent. Unlike in NiFi, items wait while the cache is unreachable. See
/// [State and caches](../state-and-caches.md).
#[derive(Processor)]
#[route(success, "Every key was found.")]
#[route(not_found, "A key was not.", name = "not-found")]
#[route(failure, "The key is empty, or there are several and no attribute.")]
pub struct FetchDistributedMapCache {
    /// The key, or several with commas between them.
    #[property(default = "${hash.value}")]
    cache_entry_identifier: Expr,
    #[property(flatten)]
    cache: CacheChoice,
    /// The attribute that gets the value in place of the content. With several keys, a dot and the key are added to it.
    #[property]
    put_cache_value_in_attribute: Option<Expr>,
    /// A value in an attribute is cut to this many characters. A native flow cuts nothing unless this is given.
    #[property(default = "256", native_default = "")]
    max_length_to_put_in_attribute: Option<usize>,
    /// That of a value which goes in an attribute.
    #[property(default = "UTF-8")]
    character_set: Charset,
}

impl Build for FetchDistributedMapCache {
    fn build(mut self, setup: &mut Setup<'_>) -> Result<Task> {
        self.put_cache_value_in_attribute.take_if(|name| name.constant().is_some_and(String::is_empty));
        let has_several = self.cache_entry_identifier.constant().is_some_and(|keys| keys.contains(','));
        if has_several && self.put_cache_value_in_attribute.is_none() {
            return Err(Error::property(KEY, SEVERAL_KEYS));
        }
        let client = Client::new(self.cache.distributed_cache_service.take(), VALUES);
        Ok(runner::task(Box::new(Fetcher { settings: self, contents: setup.contents() }), client, setup))
    }
}

struct Fetcher {
    settings: FetchDistributedMapCache,
    contents: Contents,
}

impl Job for Fetcher {
    fn decide(&mut self, item: &mut Item, turn: &mut Turn<'_>) -> Result<Route> {
        let (settings, mut route) = (&self.settings, FetchDistributedMapCache::SUCCESS);
        let whole = key_of(&settings.cache_entry_identifier, item, KEY)?;
        let mut keys: Vec<_> = whole.split(',').map(str::trim).filter(|key| !key.is_empty()).collect();
        let has_several = keys.len() > 1;
        if !has_several {
            keys = vec![&whole];
        }
        let mut fetch = |key: &str| {
            let value = turn.cache.get(key.as_bytes())?.filter(|value| !value.is_empty());
            route = if value.is_some() { route } else { FetchDistributedMapCache::NOT_FOUND };
            Result::<_>::Ok(value)
        };
        let Some(attribute) = &settings.put_cache_value_in_attribute else {
            if has_several {
                return Err(Error::invalid(SEVERAL_KEYS));
            }
            if let Some(value) = fetch(&whole)? {
                item.set_content(self.contents.copy(&value[..])?);
            }
            return Ok(route);
        };
        let (attribute, mut found) = (attribute.text(item)?, Attributes::default());
        for key in keys {
            let Some(value) = fetch(key)? else { continue };
            let text = settings.character_set.decode(&value);
            let cut = settings.max_length_to_put_in_attribute.and_then(|most| text.char_indices().nth(most));
            let name = if has_several { &format!("{attribute}.{key}") } else { &*attribute };
            found.set(name, &text[..cut.map_or(text.len(), |(at, _)| at)]);
        }
        item.set_all(&found);
        Ok(route)
    }
}
