//! The HTTPS listener. A held heartbeat costs one task and a few small buffers, and ends when its peer hangs up.

mod call;
pub mod routes;

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use rustix::process::{Resource, getrlimit, setrlimit};
use socket2::{Domain, SockRef, Socket, Type};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

pub use self::call::{Call, Response, empty, file, json};
use crate::authority::Peer;
use crate::server::Fleet;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(20);
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
/// The least that hyper allows. It is also the limit of a request's head.
const BUFFER_BYTES: usize = 8192;
const SPARE_DESCRIPTORS: u64 = 64;
const MOST_CONNECTIONS: u64 = 100_000;
/// How long the rest of a refused request is skipped. Closing at once would reset the connection, and lose the answer.
const LINGER: Duration = Duration::from_secs(2);

/// One connection.
pub struct Link {
    pub id: u64,
    pub address: IpAddr,
    pub peer: Option<Peer>,
}

pub fn bind(address: SocketAddr) -> io::Result<std::net::TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM.nonblocking(), None)?;
    socket.set_reuse_address(true)?;
    socket.bind(&address.into())?;
    socket.listen(4096)?;
    Ok(socket.into())
}

/// Raises the limit on open files as far as it goes, and returns the connections that fit.
pub fn room_for_connections() -> usize {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    if let Err(error) = setrlimit(Resource::Nofile, limit) {
        log::warn!("cannot raise the limit on open files: {error}");
    }
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    files.saturating_sub(SPARE_DESCRIPTORS).clamp(1, MOST_CONNECTIONS) as usize
}

/// Runs on each of the server's threads, inside a `LocalSet`.
pub async fn accept(fleet: Arc<Fleet>, listener: TcpListener, tls: TlsAcceptor, room: Arc<Semaphore>) {
    while let Ok(place) = room.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((socket, from)) => {
                let (fleet, tls) = (fleet.clone(), tls.clone());
                tokio::task::spawn_local(async move {
                    fleet.counters.connections.fetch_add(1, Relaxed);
                    if let Err(error) = converse(&fleet, socket, from.ip().to_canonical(), tls).await {
                        log::debug!("the connection from {from} ended: {error}");
                    }
                    fleet.counters.connections.fetch_sub(1, Relaxed);
                    drop(place);
                });
                // Lets the other threads, and the connections that are there already, have their turn.
                tokio::task::yield_now().await;
            }
            Err(error) => {
                log::warn!("cannot accept a connection: {error}");
                sleep(Duration::from_millis(200)).await;
            }
        }
    }
}

async fn converse(fleet: &Arc<Fleet>, socket: TcpStream, address: IpAddr, tls: TlsAcceptor) -> io::Result<()> {
    socket.set_nodelay(true)?;
    // Ends a peer that stops reading. There are no keep-alives, which a metered link would pay for.
    SockRef::from(&socket).set_tcp_user_timeout(Some(IDLE_TIMEOUT))?;
    let mut stream =
        Box::pin(async { io::Result::Ok(Box::new(timeout(HANDSHAKE_TIMEOUT, tls.accept(socket)).await??)) }).await?;
    let session = stream.get_mut().1;
    session.set_buffer_limit(Some(2 * BUFFER_BYTES));
    let peer = session.peer_certificates().and_then(|chain| Peer::of(chain.first()?));
    let link = Rc::new(Link { id: fastrand::u64(..), address, peer });
    let service = service_fn(|request| {
        let answer = routes::answer(fleet.clone(), link.clone(), request);
        async { Ok::<_, Infallible>(answer.await) }
    });
    let outcome = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIMEOUT)
        .max_buf_size(BUFFER_BYTES)
        .auto_date_header(false)
        .serve_connection(TokioIo::new(&mut stream), service)
        .await;
    drop(timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await);
    outcome.map_err(io::Error::other)
}
