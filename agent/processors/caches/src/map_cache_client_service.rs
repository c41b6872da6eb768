//! MapCacheClientService.

use std::net::IpAddr;
use std::sync::Arc;

use weir_api::prelude::*;
use weir_net::Tls;

use crate::cache::{Cache, CacheService, Change};
use crate::map_cache_server::{ACCEPTED, MAGIC, VERSION, push_bytes};
use crate::wire::Wire;

/// The revision of a key that is absent.
pub const NO_REVISION: u64 = u64::MAX;

/// A client of a MapCacheServer, be it NiFi's or an agent's.
///
/// If the host is `localhost` or a loopback address, and this flow has a MapCacheServer with that port, its cache is used
/// directly and commits with the items. Values from another server may have 16 MiB.
///
/// The tests run it against the agent's own server. It was also tried with the server classes of NiFi 1.28.1.
#[derive(Service)]
#[service(alias = "DistributedMapCacheClientService")]
pub struct MapCacheClientService {
    /// The server's name or address.
    #[property(expand)]
    server_hostname: String,
    /// Its port.
    #[property(default = "4557", expand)]
    server_port: u16,
    /// Makes the connection use TLS.
    #[property(name = "SSL Context Service")]
    tls: Option<Service<Tls>>,
    /// How long to wait for a connection or an answer.
    #[property(default = "30 secs")]
    communications_timeout: Duration,
}

impl Provide for MapCacheClientService {
    type Service = CacheService;

    fn provide(self, _setup: &mut Setup<'_>) -> Result<CacheService> {
        let host = self.server_hostname.trim_matches(['[', ']']);
        let is_here = host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let (loopback_port, settings) = (is_here.then_some(self.server_port), Arc::new(self));
        let client = move || Box::new(NifiClient { settings: Arc::clone(&settings), wire: None }) as _;
        Ok(CacheService { client: Box::new(client), loopback_port })
    }
}

struct NifiClient {
    settings: Arc<MapCacheClientService>,
    wire: Option<Wire>,
}

/// What an answer consists of.
#[derive(PartialEq)]
enum Answer {
    Flag,
    Value,
    RevisionAndValue,
}

impl NifiClient {
    fn connect(&self) -> Result<Wire> {
        let MapCacheClientService { server_hostname, server_port, tls, communications_timeout } = &*self.settings;
        let mut wire = Wire::connect(server_hostname, *server_port, tls.as_deref(), *communications_timeout)?;
        wire.send(&[MAGIC, VERSION.to_be_bytes()].concat())?;
        match wire.number(1)? == u64::from(ACCEPTED) {
            true => Ok(wire),
            false => {
                Err(Error::unavailable(format!("{} does not speak version 3 of NiFi's cache protocol", wire.peer)))
            }
        }
    }

    /// Returns the flag or the revision, and the value. After an error the connection is given up.
    fn call(&mut self, name: &str, key: &[u8], rest: &[u8], answer: Answer) -> Result<(u64, Vec<u8>)> {
        let mut wire = self.wire.take().map_or_else(|| self.connect(), Ok)?;
        let mut request = [&(name.len() as u16).to_be_bytes(), name.as_bytes()].concat();
        push_bytes(&mut request, key);
        request.extend(rest);
        wire.send(&request)?;
        let number = wire.number(match answer {
            Answer::Flag => 1,
            Answer::Value => 0,
            Answer::RevisionAndValue => 8,
        })?;
        let size = if answer == Answer::Flag { 0 } else { wire.number(4)? };
        let value = wire.bytes(size)?;
        self.wire = Some(wire);
        Ok((number, value))
    }

    fn store(&mut self, name: &str, key: &[u8], revision: Option<u64>, value: &[u8]) -> Result<bool> {
        let mut rest = Vec::from_iter(revision.into_iter().flat_map(u64::to_be_bytes));
        push_bytes(&mut rest, value);
        Ok(self.call(name, key, &rest, Answer::Flag)?.0 != 0)
    }

    fn fetch(&mut self, key: &[u8]) -> Result<(u64, Vec<u8>)> {
        self.call("fetch", key, &[], Answer::RevisionAndValue)
    }
}

impl Cache for NifiClient {
    fn get(&mut self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(Some(self.call("get", key, &[], Answer::Value)?.1).filter(|value| !value.is_empty()))
    }

    fn set(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        match value {
            Some(value) => self.store("put", key, None, value).map(drop),
            None => self.call("remove", key, &[], Answer::Flag).map(drop),
        }
    }

    fn contains(&mut self, key: &[u8]) -> Result<bool> {
        Ok(self.call("containsKey", key, &[], Answer::Flag)?.0 != 0)
    }

    /// The protocol's `getAndPutIfAbsent` cannot tell an empty value from none.
    fn put_if_absent(&mut self, key: &[u8], value: &[u8]) -> Result<Option<Vec<u8>>> {
        match self.store("putIfAbsent", key, None, value)? {
            true => Ok(None),
            false => Ok(Some(self.get(key)?.unwrap_or_default())),
        }
    }

    fn try_update(&mut self, key: &[u8], change: &mut Change<'_>) -> Result<bool> {
        let (revision, old) = self.fetch(key)?;
        match change((revision != NO_REVISION).then_some(&old))? {
            Some(new) => self.store("replace", key, Some(revision), &new),
            // The protocol cannot remove on a condition. A second look makes the gap as short as it can be.
            None if self.fetch(key)?.0 == revision => self.set(key, None).map(|()| true),
            None => Ok(false),
        }
    }
}
