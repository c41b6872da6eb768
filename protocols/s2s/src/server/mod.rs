//! A site to which NiFi's and MiNiFi's clients can send, and from which they can receive.

mod download;
mod http;
mod raw;

use std::fmt::Display;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;
use weir_net::{Listener, PeerNames};

use crate::beside::within;
use crate::wire::Code;
use crate::{BatchLimits, Inbox, Packets};

/// For each transport.
const MOST_CONNECTIONS: usize = 256;
/// Each transaction that is being read has a thread and buffers. More wait for their turn.
const MOST_READERS: usize = 16;

pub struct Port {
    pub id: String,
    pub name: String,
    pub is_output: bool,
}

/// Packets that are lent to one transaction. Those that are not delivered go back when it is dropped.
pub trait Offer {
    fn packets(&self) -> Arc<dyn Packets>;
    /// The client has the first `count`.
    fn delivered(self: Box<Self>, count: usize);
}

/// Who sent a transaction, and to which port.
pub struct Origin<'a> {
    pub port: &'a Port,
    pub peer: SocketAddr,
    pub names: Option<&'a PeerNames>,
}

/// Where the server puts what it receives, and finds what it sends.
#[allow(async_fn_in_trait, reason = "the server stays on one thread")]
pub trait Destination {
    type Inbox: Inbox;

    /// Whether a client with this certificate, or without one, may use the site.
    fn admits(&self, names: Option<&PeerNames>) -> bool;
    fn is_full(&self) -> bool;
    fn inbox(&self) -> Self::Inbox;
    /// Takes a confirmed transaction, and returns once it is safe.
    async fn keep(&self, inbox: Self::Inbox, origin: Origin<'_>) -> io::Result<()>;
    /// What waits for a client of the output port, if anything does.
    async fn offer(&self, _limits: BatchLimits) -> Option<Box<dyn Offer + '_>> {
        None
    }
    fn report(&self, fault: &dyn Display);
}

pub struct Site<'a> {
    /// A UUID.
    pub id: &'a str,
    pub name: &'a str,
    pub ports: &'a [Port],
    /// Whether the listeners use TLS.
    pub is_secure: bool,
    /// How long a client may be silent.
    pub timeout: Duration,
}

/// Serves until `stopping` is cancelled. Transactions that are confirmed by then are finished, others rolled back.
/// Clients of both transports need `http`, to learn about the site.
pub async fn serve(
    site: Site<'_>,
    http: Listener,
    raw: Option<Listener>,
    destination: &impl Destination,
    stopping: &CancellationToken,
) {
    let raw_port = raw.as_ref().map(|listener| listener.address().port());
    let server = Server { site, destination, stopping, readers: Semaphore::new(MOST_READERS) };
    let raw = async {
        if let Some(listener) = raw {
            raw::serve(&server, listener).await;
        }
    };
    tokio::join!(http::serve(&server, http, raw_port), raw);
}

struct Server<'a, D> {
    site: Site<'a>,
    destination: &'a D,
    stopping: &'a CancellationToken,
    readers: Semaphore,
}

impl<D: Destination> Server<'_, D> {
    fn authorize(&self, names: Option<&PeerNames>) -> Result<(), Code> {
        if self.destination.admits(names) {
            return Ok(());
        }
        let client = names.map_or("a client without a certificate", |names| &names.subject);
        self.destination.report(&format_args!("{client} is not authorized"));
        Err(Code::UNAUTHORIZED)
    }

    /// The port with this id, if it can take a transaction now.
    fn open_port(&self, id: &str) -> Result<&Port, Code> {
        let Some(port) = self.site.ports.iter().find(|port| port.id.eq_ignore_ascii_case(id)) else {
            self.destination.report(&format_args!("a client asked for the unknown port {id:.64?}"));
            return Err(Code::UNKNOWN_PORT);
        };
        if !port.is_output && self.destination.is_full() { Err(Code::FULL) } else { Ok(port) }
    }

    async fn turn_to_read(&self) -> io::Result<SemaphorePermit<'_>> {
        let turn = within(self.site.timeout, async { self.readers.acquire().await.map_err(io::Error::other) });
        turn.await.map_err(|_| io::Error::other("too many transactions are under way"))
    }

    async fn unless_stopping<T>(&self, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        self.stopping.run_until_cancelled(work).await.unwrap_or_else(|| Err(io::Error::other("the site is stopping")))
    }

    /// Makes a transaction safe, and returns the code that says so.
    async fn commit(&self, inbox: D::Inbox, origin: Origin<'_>) -> io::Result<Code> {
        self.destination.keep(inbox, origin).await?;
        Ok(if self.destination.is_full() { Code::FINISHED_BUT_FULL } else { Code::FINISHED })
    }

    fn report_failure(&self, peer: SocketAddr, error: &io::Error) {
        self.destination.report(&format_args!("a transaction with {} failed: {error}", peer.ip()));
    }
}

/// The host and port under which a client says that it reached us. As the one peer of the site, they are an address
/// that it can reach again, even through a forwarded port.
fn host_and_port(authority: &str) -> Option<(&str, u16)> {
    let (host, port) = authority.rsplit_once(':')?;
    Some((host, port.parse().ok()?))
}
