//! Finding the cache that a component means.

use std::sync::Arc;

use weir_api::prelude::*;
use weir_api::{Retention, SharedMap, Transaction};

use crate::cache::{Cache, CacheService};

/// The caches of components that name none. They are apart, so that a key of one kind is never taken for another.
pub const VALUES: &str = "values";
pub const SIGNALS: &str = "signals";
const DEFAULT_RETENTION: Retention = Retention { entries: 1_000_000, reprieves: 1 };

pub fn own_keys(setup: &Setup<'_>) -> String {
    format!("seen/{}", setup.id())
}

/// What a MapCacheServer provides.
pub struct Served {
    pub port: u16,
    pub map: String,
    pub retention: Retention,
}

#[derive(Properties)]
pub struct CacheChoice {
    /// A client of NiFi's cache or of Redis. Without one, a cache in the agent's own store is used.
    #[property(alias = "distributed-map-cache-service")]
    pub distributed_cache_service: Option<Service<CacheService>>,
}

pub struct Client {
    service: Option<Service<CacheService>>,
    default_map: String,
    remote: Option<Box<dyn Cache>>,
}

/// A cache in use.
pub enum Access {
    Local(Box<dyn Transaction>),
    Remote(Box<dyn Cache>),
}

impl Access {
    pub fn cache(&mut self) -> &mut dyn Cache {
        match self {
            Self::Local(transaction) => transaction,
            Self::Remote(client) => &mut **client,
        }
    }

    pub fn is_remote(&self) -> bool {
        matches!(self, Self::Remote(_))
    }
}

impl Client {
    pub fn new(service: Option<Service<CacheService>>, default_map: impl Into<String>) -> Self {
        Self { service, default_map: default_map.into(), remote: None }
    }

    /// The map behind the cache, if this agent has it. A reload may change the answer.
    pub fn local(&self, contents: &Contents) -> Result<Option<(Arc<dyn SharedMap>, Retention)>> {
        let Some(service) = &self.service else {
            return Ok(Some((contents.shared_map(&self.default_map)?, DEFAULT_RETENTION)));
        };
        let server = service.loopback_port.and_then(|port| contents.services::<Served>().find(|it| it.port == port));
        server.map(|server| Ok((contents.shared_map(&server.map)?, server.retention))).transpose()
    }

    /// For a cache that is not [`local`](Self::local).
    pub fn remote(&mut self) -> &mut Box<dyn Cache> {
        self.remote.get_or_insert_with(|| (self.service.as_ref().expect("only a service is remote").client)())
    }

    pub async fn open(&mut self, contents: &Contents) -> Result<Access> {
        if let Some((map, retention)) = self.local(contents)? {
            return map.begin(retention).await.map(Access::Local);
        }
        self.remote();
        Ok(Access::Remote(self.remote.take().expect("it has just been made")))
    }

    /// Commits the session, and with it the changes to a local cache.
    pub fn commit(&mut self, access: Access, session: &mut Session) {
        match access {
            Access::Local(transaction) => session.change(transaction),
            Access::Remote(client) => self.remote = Some(client),
        }
        session.commit();
    }
}

/// The most items that one run takes.
pub fn batch_size(setup: &Setup<'_>) -> usize {
    if setup.is_paced() { 1 } else { 256 }
}

/// Milliseconds since 1970.
pub fn wall_clock() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}
