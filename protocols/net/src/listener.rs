//! Incoming connections.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::connect::within;
use crate::stream::tune;
use crate::{Metered, Stream, explain};

const BACKLOG: u32 = 1024;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(20);
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// A listening TCP port.
#[derive(Debug)]
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<Arc<ServerConfig>>,
    handshake_timeout: Duration,
}

/// A connection that was accepted and has not yet shaken hands.
#[derive(Debug)]
pub struct Incoming {
    /// Where it comes from.
    pub peer: SocketAddr,
    socket: TcpStream,
    tls: Option<Arc<ServerConfig>>,
    handshake_timeout: Duration,
}

impl Listener {
    /// Binds `address`, even if connections of an earlier run linger on it. Needs a tokio runtime.
    pub fn bind(address: SocketAddr, tls: Option<Arc<ServerConfig>>) -> io::Result<Self> {
        let listen = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            socket.listen(BACKLOG)
        };
        let socket =
            listen().map_err(|error| io::Error::new(error.kind(), format!("cannot listen on {address}: {error}")))?;
        Ok(Self { address: socket.local_addr()?, socket, tls, handshake_timeout: HANDSHAKE_TIMEOUT })
    }

    /// Replaces the 20 seconds that a client has for its TLS handshake.
    pub fn with_handshake_timeout(self, handshake_timeout: Duration) -> Self {
        Self { handshake_timeout, ..self }
    }

    /// The bound address, with the port that the system chose if 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Sets the kernel's receive buffer for the connections that are accepted from now on.
    pub fn set_receive_buffer(&self, bytes: usize) -> io::Result<()> {
        socket2::SockRef::from(&self.socket).set_recv_buffer_size(bytes)
    }

    /// Waits for a connection, and waits out faults such as a lack of file descriptors. Safe to cancel.
    pub async fn accept(&self) -> Incoming {
        let mut pause = FIRST_PAUSE;
        loop {
            match self.socket.accept().await {
                Ok((socket, peer)) => {
                    let peer = SocketAddr::new(peer.ip().to_canonical(), peer.port());
                    return Incoming { peer, socket, tls: self.tls.clone(), handshake_timeout: self.handshake_timeout };
                }
                Err(error) if matches!(error.kind(), ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset) => {}
                Err(error) => {
                    log::warn!("cannot accept a connection on {}: {error}", self.address);
                    tokio::time::sleep(pause).await;
                    pause = LONGEST_PAUSE.min(pause * 2);
                }
            }
        }
    }
}

impl Incoming {
    /// Completes the TLS handshake, if there is one. Call it in the connection's own task, so that a silent client
    /// delays nobody else.
    pub async fn establish(self) -> io::Result<Stream> {
        tune(&self.socket)?;
        let socket = Metered::new(self.socket);
        let Some(config) = self.tls else { return Ok(Stream::plain(socket)) };
        // Boxed, so that the task of a plain connection does not carry room for a handshake.
        let handshake = Box::pin(TlsAcceptor::from(config).accept(socket));
        Ok(Stream::secured(within(self.handshake_timeout, handshake).await.map_err(explain)?.into()))
    }
}
