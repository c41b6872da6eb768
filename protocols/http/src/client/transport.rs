//! Our connections underneath ureq: its messages, with our TLS, proxies and time-outs.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, Transport};
use weir_net::rustls::{ClientConnection, StreamOwned};
use weir_net::{PeerNames, ProxyKind, explain};

use super::socket::Socket;
use super::{Cancel, Settings};

const INPUT_SIZE: usize = 64 * 1024;
const OUTPUT_SIZE: usize = 128 * 1024;
const TERSE_SIZE: usize = 16 * 1024;
/// Output is sent once the room behind it is less than this.
const LEAST_ROOM: usize = 8 * 1024;
/// A connection that was used this recently is taken on trust; if it was closed, the request is repeated.
const SURELY_OPEN: Duration = Duration::from_millis(100);

/// What the client and its connection tell each other about one exchange, past ureq.
#[derive(Debug, Default)]
pub(super) struct Trace {
    /// The names of the request's headers as they were spelt, one a line. ureq writes them in lower case.
    pub spellings: String,
    pub new_connection: bool,
    pub has_begun: bool,
    /// The start of the response as it arrived, with the reason phrase and spellings that ureq does not keep.
    pub received: Vec<u8>,
    pub head_complete: bool,
    pub peer: Option<Arc<PeerNames>>,
}

#[derive(Debug)]
pub(super) struct Dialer {
    pub settings: Arc<Settings>,
    pub trace: Arc<Mutex<Trace>>,
    pub cancel: Cancel,
}

impl Dialer {
    fn dial(&self, host: &str, port: u16, secure: bool) -> io::Result<Wire> {
        self.cancel.check()?;
        let Settings { proxy, interface, tls, connect_timeout, .. } = &*self.settings;
        let stream = match proxy {
            // Plain requests are handed to the proxy whole, since most allow tunnels to port 443 only.
            Some(proxy) if proxy.kind == ProxyKind::Http && !secure => {
                weir_net::connect_blocking(interface.as_deref(), &proxy.host, proxy.port, None, *connect_timeout)
            }
            _ => weir_net::connect_blocking(interface.as_deref(), host, port, proxy.as_ref(), *connect_timeout),
        }?;
        let mut socket = Socket::new(stream, self.settings.clone(), self.cancel.clone())?;
        if !secure {
            return Ok(Wire::Plain(socket));
        }
        let mut session =
            ClientConnection::new(tls.client_config()?, weir_net::server_name(host)?).map_err(io::Error::other)?;
        while session.is_handshaking() {
            session
                .complete_io(&mut socket)
                .map_err(explain)
                .map_err(|error| io::Error::new(error.kind(), format!("cannot connect to {host}:{port}: {error}")))?;
        }
        Ok(Wire::Secured(Box::new(StreamOwned::new(session, socket))))
    }
}

impl Connector for Dialer {
    type Out = Connection;

    fn connect(&self, details: &ConnectionDetails, _: Option<()>) -> Result<Option<Connection>, ureq::Error> {
        self.trace.lock().new_connection = true;
        let secure = details.needs_tls();
        let port = details.uri.port_u16().unwrap_or(if secure { 443 } else { 80 });
        let wire = self.dial(details.uri.host().unwrap_or_default(), port, secure)?;
        let peer = match &wire {
            Wire::Plain(_) => None,
            Wire::Secured(stream) => PeerNames::of(&stream.conn).map(Arc::new),
        };
        Ok(Some(Connection {
            wire,
            peer,
            buffers: if self.settings.terse {
                LazyBuffers::new(TERSE_SIZE, TERSE_SIZE)
            } else {
                LazyBuffers::new(INPUT_SIZE, OUTPUT_SIZE)
            },
            unsent: 0,
            sending: false,
            trace: self.trace.clone(),
            last_heard: Instant::now(),
        }))
    }
}

/// Leaves name look-ups to the dialer. ureq would make one for each request, even on a kept-alive connection.
#[derive(Debug)]
pub(super) struct NoLookup;

impl Resolver for NoLookup {
    fn resolve(&self, _: &Uri, _: &Config, _: NextTimeout) -> Result<ResolvedSocketAddrs, ureq::Error> {
        Ok(self.empty())
    }
}

#[derive(Debug)]
enum Wire {
    Plain(Socket),
    Secured(Box<StreamOwned<ClientConnection, Socket>>),
}

impl Wire {
    fn socket(&mut self) -> &mut Socket {
        match self {
            Self::Plain(socket) => socket,
            Self::Secured(stream) => &mut stream.sock,
        }
    }

    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Plain(socket) => socket.write_all(bytes),
            Self::Secured(stream) => stream.write_all(bytes).and_then(|()| stream.flush()).map_err(explain),
        }
    }

    fn receive(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(socket) => socket.read(buffer),
            Self::Secured(stream) => stream.read(buffer).map_err(explain),
        }
    }

    /// Reads what the peer said before it stopped listening.
    fn last_words(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.socket().is_quiet() {
            return Ok(0);
        }
        self.socket().begin_response();
        let Self::Secured(stream) = self else { return self.receive(buffer) };
        // A stream would first try to send the rest.
        stream.conn.read_tls(&mut stream.sock)?;
        let failed = |error| explain(io::Error::new(io::ErrorKind::InvalidData, error));
        stream.conn.process_new_packets().map_err(failed)?;
        stream.conn.reader().read(buffer)
    }
}

/// Gathers output until an answer is awaited, so that a small request is one system call and one packet.
#[derive(Debug)]
pub(super) struct Connection {
    wire: Wire,
    peer: Option<Arc<PeerNames>>,
    buffers: LazyBuffers,
    unsent: usize,
    sending: bool,
    trace: Arc<Mutex<Trace>>,
    last_heard: Instant,
}

impl Connection {
    fn send_output(&mut self) -> io::Result<()> {
        let unsent = std::mem::take(&mut self.unsent);
        let Err(error) = self.wire.send(&self.buffers.output()[..unsent]) else { return Ok(()) };
        // A server that refuses a request by its head, as with 413, often answers and hangs up at once.
        let buffer = self.buffers.input_append_buf();
        match self.wire.last_words(buffer) {
            Ok(length) => self.trace.lock().received.extend_from_slice(&buffer[..length]),
            Err(alert) if alert.kind() == io::ErrorKind::InvalidData => return Err(alert),
            Err(_) => {}
        }
        Err(error)
    }
}

impl Transport for Connection {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self
    }

    fn transmit_output(&mut self, amount: usize, _: NextTimeout) -> Result<(), ureq::Error> {
        if !std::mem::replace(&mut self.sending, true) {
            self.wire.socket().begin_request();
            let mut trace = self.trace.lock();
            trace.has_begun = true;
            trace.peer.clone_from(&self.peer);
            respell(&mut self.buffers.output()[..amount], &trace.spellings);
        }
        self.unsent += amount;
        if self.buffers.output().len() - self.unsent < LEAST_ROOM {
            self.send_output()?;
        }
        Ok(())
    }

    fn await_input(&mut self, _: NextTimeout) -> Result<bool, ureq::Error> {
        if std::mem::take(&mut self.sending) {
            self.send_output()?;
            self.wire.socket().begin_response();
        }
        let buffer = self.buffers.input_append_buf();
        let length = self.wire.receive(buffer)?;
        let mut trace = self.trace.lock();
        if !trace.head_complete {
            if trace.received.len() > INPUT_SIZE {
                return Err(io::Error::other("the response's headers are larger than 64 KiB").into());
            }
            trace.received.extend_from_slice(&buffer[..length]);
        }
        self.buffers.input_appended(length);
        self.last_heard = Instant::now();
        Ok(length > 0)
    }

    fn is_open(&mut self) -> bool {
        self.last_heard.elapsed() < SURELY_OPEN || self.wire.socket().is_quiet()
    }

    fn is_tls(&self) -> bool {
        matches!(self.wire, Wire::Secured(_))
    }
}

impl Buffers for Connection {
    fn output(&mut self) -> &mut [u8] {
        &mut self.buffers.output()[self.unsent..]
    }

    fn tmp_and_output(&mut self) -> (&mut [u8], &mut [u8]) {
        let (scratch, output) = self.buffers.tmp_and_output();
        (scratch, &mut output[self.unsent..])
    }

    fn input(&self) -> &[u8] {
        self.buffers.input()
    }

    fn input_append_buf(&mut self) -> &mut [u8] {
        self.buffers.input_append_buf()
    }

    fn input_appended(&mut self, amount: usize) {
        self.buffers.input_appended(amount);
    }

    fn input_consume(&mut self, amount: usize) {
        self.buffers.input_consume(amount);
    }

    fn can_use_input(&self) -> bool {
        self.buffers.can_use_input()
    }
}

/// Case should not matter in header names, but to many devices' servers it does.
fn respell(head: &mut [u8], spellings: &str) {
    for line in head.split_mut(|&byte| byte == b'\n').skip(1) {
        let end = memchr::memchr(b':', line).unwrap_or(0);
        let name = &mut line[..end];
        let own = ["Host", "Content-Length", "Transfer-Encoding", "Accept", "Proxy-Authorization"];
        if let Some(spelt) =
            own.into_iter().chain(spellings.lines()).find(|it| name.eq_ignore_ascii_case(it.as_bytes()))
        {
            name.copy_from_slice(spelt.as_bytes());
        }
    }
}
