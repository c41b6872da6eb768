//! A connection, with or without TLS.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::TlsStream;

use crate::{Metered, explain, keys};

/// A connection. With TLS, what is written may wait in a buffer until it is flushed.
#[derive(Debug)]
pub struct Stream(Layer);

#[derive(Debug)]
enum Layer {
    Plain(Metered<TcpStream>),
    Secured(Box<TlsStream<Metered<TcpStream>>>),
}

/// The distinguished names in a peer's certificate, written as in RFC 4514: `CN=gateway,O=Example`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PeerNames {
    pub subject: String,
    pub issuer: String,
}

impl PeerNames {
    /// The names of the peer of a TLS session, if it sent a certificate.
    pub fn of(session: &rustls::CommonState) -> Option<Self> {
        let certificate = keys::parse(session.peer_certificates()?.first()?).ok()?;
        let fields = certificate.tbs_certificate();
        Some(Self { subject: fields.subject().to_string(), issuer: fields.issuer().to_string() })
    }
}

impl Stream {
    pub(crate) fn plain(socket: Metered<TcpStream>) -> Self {
        Self(Layer::Plain(socket))
    }

    pub(crate) fn secured(stream: TlsStream<Metered<TcpStream>>) -> Self {
        Self(Layer::Secured(Box::new(stream)))
    }

    /// Starts TLS as the client of `host`, for a protocol that begins in the clear.
    pub async fn start_tls(self, host: &str, tls: &crate::Tls) -> io::Result<Self> {
        match self.0 {
            Layer::Plain(socket) => crate::connect::handshake(socket, host, tls).await,
            Layer::Secured(_) => Ok(self),
        }
    }

    /// The socket underneath, for its addresses and options.
    pub fn socket(&self) -> &TcpStream {
        match &self.0 {
            Layer::Plain(socket) => socket.get_ref(),
            Layer::Secured(stream) => stream.get_ref().0.get_ref(),
        }
    }

    /// The names in the verified certificate of the peer, if it sent one.
    pub fn peer_names(&self) -> Option<PeerNames> {
        let Layer::Secured(stream) = &self.0 else { return None };
        PeerNames::of(stream.get_ref().1)
    }

    /// Starts TLS as the server, for a protocol that begins in the clear.
    pub async fn accept_tls(self, config: std::sync::Arc<rustls::ServerConfig>) -> io::Result<Self> {
        let Layer::Plain(socket) = self.0 else { return Ok(self) };
        Ok(Self::secured(tokio_rustls::TlsAcceptor::from(config).accept(socket).await.map_err(explain)?.into()))
    }
}

/// Sends small messages at once, and has the kernel notice a peer that vanished.
pub(crate) fn tune(socket: &TcpStream) -> io::Result<()> {
    let probes = TcpKeepalive::new().with_time(Duration::from_secs(300)).with_interval(Duration::from_secs(30));
    socket.set_nodelay(true)?;
    SockRef::from(socket).set_tcp_keepalive(&probes)
}

macro_rules! forward {
    ($this:ident.$method:ident($($argument:expr),*)) => {
        match &mut $this.get_mut().0 {
            Layer::Plain(socket) => Pin::new(socket).$method($($argument),*),
            Layer::Secured(stream) => Pin::new(stream).$method($($argument),*).map_err(explain),
        }
    };
}

impl AsyncRead for Stream {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        forward!(self.poll_read(cx, buffer))
    }
}

impl AsyncWrite for Stream {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        forward!(self.poll_write(cx, bytes))
    }

    fn poll_write_vectored(self: Pin<&mut Self>, cx: &mut Context<'_>, parts: &[IoSlice]) -> Poll<io::Result<usize>> {
        forward!(self.poll_write_vectored(cx, parts))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        forward!(self.poll_flush(cx))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        forward!(self.poll_shutdown(cx))
    }
}
