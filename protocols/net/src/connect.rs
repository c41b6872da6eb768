//! Outgoing connections.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use rustls::pki_types::ServerName;
use tokio::net::{TcpSocket, TcpStream, lookup_host};
use tokio_rustls::TlsConnector;
use weir_meter::Meter;

use crate::stream::tune;
use crate::{Metered, Proxy, Stream, Tls, explain};

/// By default the kernel takes megabytes at once. On a slow link an alarm would wait behind them, and the wait for an
/// answer would start, and end, long before the request had left.
const MOST_UNSENT: u32 = 64 * 1024;
/// What a meter is charged for traffic that no socket sees, in empty packets: the questions and answers of a name
/// look-up, an attempt to connect, and the rest of a connection's opening and its closing.
const LOOKUP_PACKETS: u64 = 6;
const ATTEMPT_PACKETS: u64 = 2;
const CONNECTION_PACKETS: u64 = 5;
/// The same for the talk with a proxy, whose answer is read a byte at a time.
const TUNNEL_PACKETS: u64 = 10;

/// Connects to `host`: a name or an address, with or without IPv6's brackets.
///
/// `timeout` covers the name look-up, the proxy and the TLS handshake. Errors name the destination.
pub async fn connect(
    host: &str,
    port: u16,
    tls: Option<&Tls>,
    proxy: Option<&Proxy>,
    timeout: Duration,
) -> io::Result<Stream> {
    connect_from(None, host, port, tls, proxy, timeout).await
}

/// Like [`connect`], through the network interface with this name, whatever the routes say.
pub async fn connect_from(
    interface: Option<&str>,
    host: &str,
    port: u16,
    tls: Option<&Tls>,
    proxy: Option<&Proxy>,
    timeout: Duration,
) -> io::Result<Stream> {
    attempt(host, port, proxy, timeout, async {
        let socket = Metered::new(open(interface, host, port, proxy, timeout).await?);
        let Some(tls) = tls else { return Ok(Stream::plain(socket)) };
        handshake(socket, host, tls).await
    })
    .await
}

pub(crate) async fn handshake(socket: Metered<TcpStream>, host: &str, tls: &Tls) -> io::Result<Stream> {
    let secured = TlsConnector::from(tls.client_config()?).connect(server_name(host)?, socket).await;
    Ok(Stream::secured(secured.map_err(explain)?.into()))
}

/// Like [`connect_from`] without TLS, for a thread that may block.
pub fn connect_blocking(
    interface: Option<&str>,
    host: &str,
    port: u16,
    proxy: Option<&Proxy>,
    timeout: Duration,
) -> io::Result<std::net::TcpStream> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().enable_time().build()?;
    let socket = runtime.block_on(attempt(host, port, proxy, timeout, open(interface, host, port, proxy, timeout)));
    let socket = socket.and_then(TcpStream::into_std);
    // A name look-up cannot be cancelled, and must not be waited for.
    runtime.shutdown_background();
    socket.and_then(|socket| socket.set_nonblocking(false).map(|()| socket))
}

/// The name that the certificate of `host` must bear.
pub fn server_name(host: &str) -> io::Result<ServerName<'static>> {
    ServerName::try_from(bare(host).to_owned()).map_err(|error| io::Error::new(io::ErrorKind::InvalidInput, error))
}

async fn attempt<T>(
    host: &str,
    port: u16,
    proxy: Option<&Proxy>,
    timeout: Duration,
    steps: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    within(timeout, steps).await.map_err(|error| {
        let route = proxy.map(|proxy| format!(" through {}", authority(&proxy.host, proxy.port))).unwrap_or_default();
        io::Error::new(error.kind(), format!("cannot connect to {}{route}: {error}", authority(host, port)))
    })
}

pub(crate) async fn within<T>(limit: Duration, steps: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let late = |_| Err(io::Error::new(io::ErrorKind::TimedOut, format!("timed out after {limit:?}")));
    tokio::time::timeout(limit, steps).await.unwrap_or_else(late)
}

async fn open(
    interface: Option<&str>,
    host: &str,
    port: u16,
    proxy: Option<&Proxy>,
    timeout: Duration,
) -> io::Result<TcpStream> {
    let Some(proxy) = proxy else { return dial(interface, host, port, timeout).await };
    let mut socket = dial(interface, &proxy.host, proxy.port, timeout).await?;
    charge(TUNNEL_PACKETS).await;
    proxy.tunnel(&mut socket, bare(host), port).await?;
    Ok(socket)
}

/// Tries each address of `host` for a share of the time, so that one which swallows packets (often IPv6 on a
/// mobile link) leaves time for the next.
async fn dial(interface: Option<&str>, host: &str, port: u16, timeout: Duration) -> io::Result<TcpStream> {
    let addresses: Vec<SocketAddr> = lookup_host((bare(host), port)).await?.collect();
    if bare(host).parse::<IpAddr>().is_err() {
        charge(LOOKUP_PACKETS).await;
    }
    let share = timeout / addresses.len().clamp(1, 3) as u32;
    let mut failure = io::Error::new(io::ErrorKind::NotFound, "the name has no address");
    for address in addresses {
        charge(ATTEMPT_PACKETS).await;
        match within(share, reach(interface, address)).await {
            Ok(socket) => {
                charge(CONNECTION_PACKETS).await;
                // Only an aid, which not every kernel has.
                let _ = socket2::SockRef::from(&socket).set_tcp_notsent_lowat(MOST_UNSENT);
                return tune(&socket).map(|()| socket);
            }
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

async fn charge(packets: u64) {
    if let Some(turn) = Meter::current().and_then(|meter| meter.packets(packets)) {
        tokio::time::sleep_until(turn.into()).await;
    }
}

async fn reach(interface: Option<&str>, address: SocketAddr) -> io::Result<TcpStream> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    if let Some(name) = interface {
        let named = |error: io::Error| io::Error::new(error.kind(), format!("network interface {name:?}: {error}"));
        socket.bind_device(Some(name.as_bytes())).map_err(named)?;
    }
    socket.connect(address).await
}

fn bare(host: &str) -> &str {
    host.trim_matches(['[', ']'])
}

pub(crate) fn authority(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{}]:{port}", bare(host)) } else { format!("{host}:{port}") }
}
