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
        let numbers = [
            ("REQUEST_EXPIRATION_MILLIS", "x-nifi-site-to-site-request-expiration", Some(small(millis(self.timeout)))),
            ("BATCH_COUNT", "x-nifi-site-to-site-batch-count", count.map(|count| small(count as u64))),
            ("BATCH_SIZE", "x-nifi-site-to-site-batch-size", size),
            ("BATCH_DURATION", "x-nifi-site-to-site-batch-duration", duration.map(millis).map(small)),
        ];
        let numbers = numbers.into_iter().filter_map(|(name, header, value)| Some((name, header, value?.to_string())));
        numbers.chain([("GZIP", crate::rest::COMPRESSION, self.compressed.to_string())])
    }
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
    /// copies only after `keep`, which also gets the port's id, has succeeded.
    pub async fn receive<I: Inbox>(
        &mut self,
        inbox: impl Fn() -> I,
        keep: impl AsyncFn(I, &Address, &str) -> io::Result<()>,
    ) -> io::Result<bool> {
        self.refresh().await?;
        let Self { settings, api, port_id, peers, .. } = self;
        let mut failure = None;
        for peer in peers.in_turn(Direction::Receive) {
            let address = peer.address.clone();
            let keep = async |inbox| keep(inbox, &address, port_id).await;
            let outcome = match settings.transport {
                Transport::Raw => raw::receive(settings, peer, port_id, inbox(), keep).await,
                Transport::Http => api.receive(&address, port_id, inbox(), keep).await,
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
