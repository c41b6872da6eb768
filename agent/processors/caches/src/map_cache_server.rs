//! MapCacheServer.

use std::hash::{DefaultHasher, Hasher};
use std::io;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::rc::Rc;
use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use weir_api::prelude::*;
use weir_api::{Retention, SharedMap};
use weir_listening::tcp::{self, Seat};
use weir_listening::{Binding, Place};
use weir_net::rustls::ServerConfig;
use weir_net::{ClientAuth, Stream, Tls};

use crate::cache::Cache;
use crate::client::Served;
use crate::map_cache_client_service::NO_REVISION;
use crate::wire::read_bytes;

pub const MAGIC: [u8; 4] = *b"NiFi";
pub const VERSION: u32 = 3;
pub const ACCEPTED: u8 = 20;
const OTHER_VERSION: u8 = 21;
const MOST_CONNECTIONS: usize = 128;

/// A cache in the agent's store, which it also serves in NiFi's protocol.
///
/// Clients in the same flow use it directly; see [State and caches](../state-and-caches.md). It always survives a restart.
/// Other clients are answered at once, so a power cut can lose their last second of changes. It serves 128 of them at a
/// time, and not NiFi 1's removal by pattern. With TLS, a native flow requires a certificate of each client if the service
/// names authorities to trust.
///
/// The tests run NiFi 1.28.1's processors on it, through a client of their own. It was also tried with NiFi's client.
#[derive(Service)]
#[service(alias = "DistributedMapCacheServer")]
#[inert("Persistence Directory", "the cache is always kept in the agent's store")]
pub struct MapCacheServer {
    #[property(flatten)]
    settings: Settings,
}

#[derive(Properties)]
struct Settings {
    /// The port to listen on.
    #[property(default = "4557", expand)]
    port: u16,
    #[property(flatten)]
    binding: Binding,
    /// Makes connections use TLS.
    #[property(name = "SSL Context Service")]
    tls: Option<Service<Tls>>,
    /// Beyond this many entries, or 256 MiB, some are evicted. That happens between batches of items.
    #[property(default = "10000", native_default = "1000000")]
    maximum_cache_entries: NonZeroUsize,
    /// Which entries go first.
    #[property(default = "Least Frequently Used")]
    eviction_strategy: Eviction,
    /// The largest key or value that is taken from the network. A larger one ends the connection.
    #[property(default = "1 MB")]
    maximum_read_size: Size,
}

#[derive(Clone, Copy, Choice)]
enum Eviction {
    /// The oldest; but each reading of an entry, up to three, spares it once.
    #[choice(name = "Least Frequently Used", alias = "LFU")]
    Frequency,
    /// The oldest; but an entry that was read is spared once.
    #[choice(name = "Least Recently Used", alias = "LRU")]
    Recency,
    /// The oldest.
    #[choice(name = "First In, First Out", alias = "FIFO")]
    Age,
}

struct Server {
    served: Served,
    place: Place,
    tls: Option<Arc<ServerConfig>>,
    largest: u64,
    contents: Contents,
}

impl Settings {
    fn server(self, setup: &Setup<'_>) -> Result<Server> {
        let reprieves = match self.eviction_strategy {
            Eviction::Frequency => 3,
            Eviction::Recency => 1,
            Eviction::Age => 0,
        };
        let retention = Retention { entries: self.maximum_cache_entries.get(), reprieves };
        let config = |tls: Service<Tls>| {
            let asks = tls.has_trust() && setup.dialect() == Dialect::Native;
            tls.server_config(if asks { ClientAuth::Required } else { ClientAuth::None })
        };
        Ok(Server {
            served: Served { port: self.port, map: format!("server/{}", setup.id()), retention },
            place: self.binding.place(setup.dialect())?,
            tls: self.tls.map(config).transpose().or_blame("SSL Context Service")?,
            largest: self.maximum_read_size.0,
            contents: setup.contents(),
        })
    }
}

impl Provide for MapCacheServer {
    type Service = Served;

    fn provide(self, setup: &mut Setup<'_>) -> Result<Served> {
        setup.run_beside(Listening::DESCRIPTOR);
        Ok(self.settings.server(setup)?.served)
    }
}

/// Serves a MapCacheServer's port.
#[derive(Processor)]
#[processor(name = "MapCacheServer", input = forbidden, serial)]
struct Listening {
    #[property(flatten)]
    settings: Settings,
}

impl Build for Listening {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        Ok(Task::listener(self.settings.server(setup)?))
    }
}

impl Listener for Server {
    async fn listen(&mut self, intake: Intake) -> Result<()> {
        let address = SocketAddr::new(self.place.address()?, self.served.port);
        let (listener, map) =
            (tcp::bind(address, self.tls.clone(), None)?, self.contents.shared_map(&self.served.map)?);
        intake.ready();
        let (server, map) = (&*self, &*map);
        tcp::serve_streams(listener, MOST_CONNECTIONS, &intake, &move |_, stream, seat: Rc<Seat>| {
            Box::pin(async move {
                let mut client = Connection { server, map, stream: BufReader::new(stream) };
                match seat.close.run_until_cancelled(client.attend(&seat)).await {
                    Some(Err(error)) if error.kind() != io::ErrorKind::UnexpectedEof => Err(error),
                    _ => Ok(()),
                }
            })
        })
        .await;
        Ok(())
    }
}

pub fn push_bytes(message: &mut Vec<u8>, bytes: &[u8]) {
    message.extend((bytes.len() as u32).to_be_bytes());
    message.extend(bytes);
}

/// A revision need only change with the value, so none is stored. It is never negative, nor the 0 of NiFi's new entries.
fn revision_of(value: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(value);
    hasher.finish() >> 1 | 1
}

struct Connection<'a> {
    server: &'a Server,
    map: &'a dyn SharedMap,
    stream: BufReader<Stream>,
}

impl Connection<'_> {
    async fn attend(&mut self, seat: &Seat) -> io::Result<()> {
        if self.stream.read_u32().await?.to_be_bytes() != MAGIC {
            return Err(io::Error::other("it does not speak NiFi's cache protocol"));
        }
        while !(1..=VERSION).contains(&self.stream.read_u32().await?) {
            self.send(&[&[OTHER_VERSION][..], &VERSION.to_be_bytes()].concat()).await?;
        }
        self.send(&[ACCEPTED]).await?;
        let mut name = Vec::new();
        loop {
            seat.set_silent(true);
            let size = self.stream.read_u16().await?;
            read_bytes(&mut self.stream, size.into(), &mut name).await?;
            let (name, repeats) = match &name[..] {
                b"close" => return Ok(()),
                b"subMap" => (&b"get"[..], self.stream.read_u32().await?),
                name => (name, 1),
            };
            for _ in 0..repeats {
                let answer = self.answer(name).await?;
                self.send(&answer).await?;
            }
        }
    }

    async fn answer(&mut self, name: &[u8]) -> io::Result<Vec<u8>> {
        let has_value = match name {
            b"keySet" => return self.keys().map_err(io::Error::other),
            b"put" | b"putIfAbsent" | b"getAndPutIfAbsent" | b"replace" => true,
            b"get" | b"containsKey" | b"fetch" | b"remove" | b"removeAndGet" => false,
            _ => {
                return Err(io::Error::other(format!(
                    "the operation `{:.40}` is not served",
                    name.escape_ascii().to_string()
                )));
            }
        };
        let key = self.field().await?;
        let revision = if name == b"replace" { self.stream.read_u64().await? } else { 0 };
        let value = if has_value { self.field().await? } else { Vec::new() };
        let mut changes = self.map.begin(self.server.served.retention).await.map_err(io::Error::other)?;
        let answer = perform(name, &key, revision, &value, &mut changes).map_err(io::Error::other)?;
        changes.commit_alone();
        Ok(answer)
    }

    fn keys(&self) -> Result<Vec<u8>> {
        let (mut answer, mut count) = (vec![0; 4], 0u32);
        self.map.for_each_key(&mut |key| {
            push_bytes(&mut answer, key);
            count += 1;
        })?;
        answer[..4].copy_from_slice(&count.to_be_bytes());
        Ok(answer)
    }

    async fn field(&mut self) -> io::Result<Vec<u8>> {
        let (size, mut bytes) = (self.stream.read_u32().await?.into(), Vec::new());
        if size > self.server.largest {
            return Err(io::Error::other(format!("{size} bytes are more than the `Maximum Read Size`")));
        }
        read_bytes(&mut self.stream, size, &mut bytes).await.map(|()| bytes)
    }

    async fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stream.write_all(bytes).await?;
        self.stream.flush().await
    }
}

fn perform(name: &[u8], key: &[u8], revision: u64, value: &[u8], cache: &mut dyn Cache) -> Result<Vec<u8>> {
    let old = cache.get(key)?;
    let stores = match name {
        b"put" => true,
        b"putIfAbsent" | b"getAndPutIfAbsent" => old.is_none(),
        b"replace" => old.as_deref().is_none_or(|old| revision_of(old) == revision),
        _ => false,
    };
    if stores || (name.starts_with(b"remove") && old.is_some()) {
        cache.set(key, stores.then_some(value))?;
    }
    let mut answer = match name {
        b"put" | b"putIfAbsent" | b"replace" => return Ok(vec![stores.into()]),
        b"containsKey" | b"remove" => return Ok(vec![old.is_some().into()]),
        b"fetch" => old.as_deref().map_or(NO_REVISION, revision_of).to_be_bytes().to_vec(),
        _ => Vec::new(),
    };
    push_bytes(&mut answer, &old.unwrap_or_default());
    Ok(answer)
}
