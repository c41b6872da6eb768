//! Sends to an input port, or receives from an output port, of a remote site.

mod http;
mod peers;
mod raw;
mod site;

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use weir_net::{Proxy, Tls};

use self::http::Api;
pub use self::peers::Address;
use self::peers::Peers;
pub use self::site::SiteUrl;
use crate::{BatchLimits, Inbox, Packets};

/// How long the port's id and the list of peers are believed.
const REFRESH_EVERY: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Raw,
    Http,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Send,
    Receive,
}

pub struct Settings {
    /// Asked in order.
    pub urls: Vec<SiteUrl>,
    /// Ids or names of the port, of which the first that the site knows is used.
    pub port: Vec<String>,
    pub direction: Direction,
    pub transport: Transport,
    pub compressed: bool,
    pub limits: BatchLimits,
    pub tls: Tls,
    pub proxy: Option<Proxy>,
    /// The network interface to connect through.
    pub interface: Option<String>,
    /// How long a peer may be silent.
    pub timeout: Duration,
    /// How long a peer is left alone once it is full, and how long others are preferred once it has failed.
    pub penalty: Duration,
}

impl Settings {
    /// What the server is told, each under its RAW name and its header.
    fn wishes(&self) -> impl Iterator<Item = (&'static str, &'static str, String)> {
        let BatchLimits { count, size, duration } = self.limits;
        let millis = |duration: Duration| duration.as_millis() as u64;
        // NiFi reads all but the size as 32 bits.
        let small = |number: u64| number.min(i32::MAX as u64);
        let limits = [count.map(|count| small(count as u64)), size, duration.map(millis).map(small)];
        let expiration = ("REQUEST_EXPIRATION_MILLIS", "x-nifi-site-to-site-request-expiration");
        let numbers =
            BatchLimits::NAMES.into_iter().zip(limits).chain([(expiration, Some(small(millis(self.timeout))))]);
        let numbers = numbers.filter_map(|((name, header), value)| Some((name, header, value?.to_string())));
        numbers.chain([("GZIP", crate::rest::COMPRESSION, self.compressed.to_string())])
    }
}

/// Where a client puts what it receives.
#[allow(async_fn_in_trait, reason = "a client stays on one thread")]
pub trait Keeper {
    type Inbox: Inbox;
    type Aside;

    fn inbox(&self) -> Self::Inbox;
    /// Takes a transaction whose checksum is right, and returns once it is safe.
    async fn keep(&self, inbox: Self::Inbox, peer: &Address, port_id: &str) -> io::Result<()>;
    /// Makes a transaction safe whose checksum is yet to be checked. Unless it is settled as damaged it must be kept,
    /// even after a crash, because the peer may have dropped its copies.
    async fn set_aside(&self, inbox: Self::Inbox, peer: &Address, port_id: &str) -> io::Result<Self::Aside>;
    async fn settle(&self, aside: Self::Aside, is_damaged: bool) -> io::Result<()>;
}

pub struct Client {
    settings: Arc<Settings>,
    api: Api,
    port_id: String,
    peers: Peers,
    fresh_until: Option<Instant>,
}

impl Client {
    /// Nothing is contacted before the first transaction.
    pub fn new(settings: Settings) -> Self {
        let settings = Arc::new(settings);
        let api = Api::new(&settings);
        Self { settings, api, port_id: String::new(), peers: Peers::default(), fresh_until: None }
    }

    /// Sends one transaction, to another peer if one fails. Returns how many of the packets were delivered.
    pub async fn send(&mut self, packets: Arc<dyn Packets>) -> io::Result<usize> {
        self.refresh().await?;
        let Self { settings, api, port_id, peers, .. } = self;
        let mut failure = crate::wire::Code::FULL.refusal("");
        for peer in peers.in_turn(Direction::Send) {
            let outcome = match settings.transport {
                Transport::Raw => raw::send(settings, peer, port_id, Arc::clone(&packets)).await,
                Transport::Http => api.send(&peer.address, port_id, Arc::clone(&packets)).await,
            };
            match outcome {
                Ok(delivery) => {
                    peer.full_until = delivery.is_full.then(|| Instant::now() + settings.penalty);
                    return Ok(delivery.count);
                }
                Err(error) => failure = peer.failed(error, settings.penalty),
            }
        }
        Err(self.doubt(failure))
    }

    /// Receives one transaction from a peer that has data, and returns whether one had. The peer is told to drop its
    /// copies only once they are safe with `keeper`.
    pub async fn receive(&mut self, keeper: &impl Keeper) -> io::Result<bool> {
        self.refresh().await?;
        let Self { settings, api, port_id, peers, .. } = self;
        let mut failure = None;
        for peer in peers.in_turn(Direction::Receive) {
            let outcome = match settings.transport {
                Transport::Raw => raw::receive(settings, peer, port_id, keeper).await,
                Transport::Http => api.receive(&peer.address, port_id, keeper).await,
            };
            match outcome {
                Ok(true) => return Ok(true),
                Ok(false) => {}
                Err(error) => failure = Some(peer.failed(error, settings.penalty)),
            }
        }
        failure.map_or(Ok(false), |failure| Err(self.doubt(failure)))
    }

    /// If every peer is full, how long it is until one may be tried again.
    pub fn pause(&self) -> Option<Duration> {
        self.peers.pause()
    }

    /// Says goodbye on each open connection.
    pub async fn close(&mut self) {
        for wire in self.peers.take_wires() {
            raw::close(wire).await;
        }
    }

    /// After a failure the port may have a new id, and the cluster new members.
    fn doubt(&mut self, failure: io::Error) -> io::Error {
        if failure.kind() != ErrorKind::ResourceBusy {
            self.fresh_until = None;
        }
        failure
    }

    async fn refresh(&mut self) -> io::Result<()> {
        if self.fresh_until.is_some_and(|until| Instant::now() < until) {
            return Ok(());
        }
        match site::discover(&self.settings, &self.api).await {
            Ok((port_id, peers)) => {
                if port_id != self.port_id {
                    self.close().await;
                }
                self.port_id = port_id;
                self.peers.replace(peers);
            }
            Err(error) if self.port_id.is_empty() => return Err(error),
            // The node that the URL names may be the only one that is down.
            Err(error) => log::debug!("the known peers stay in use: {error}"),
        }
        self.fresh_until = Some(Instant::now() + REFRESH_EVERY);
        Ok(())
    }
}
