//! The one sender behind PutTCP, PutUDP and PutSyslog.

mod datagrams;
mod stream;

use std::io;
use std::num::NonZeroU16;
use std::time::Instant;

use futures_util::future::{LocalBoxFuture, select_all};
use weir_api::prelude::*;
use weir_listening::socket_buffer;
use weir_net::Tls;

use self::datagrams::{Datagrams, LARGEST_DATAGRAM};
use self::stream::Connection;

/// How much is gathered for one write.
const CHUNK: usize = 64 * 1024;
/// Past this many destinations, the one that was used longest ago is closed.
const MOST_LINES: usize = 16;
/// For how long a TLS server that has accepted us is expected to do so again.
const WELCOME: Duration = Duration::from_secs(60);

#[derive(Properties)]
pub struct Destination {
    /// The server's name or address.
    #[property(default = "localhost")]
    hostname: Expr<String>,
    /// Its port, as a number.
    #[property]
    port: Expr<NonZeroU16>,
    /// How long connecting may take, and how long the server may take nothing.
    #[property(default = "10 seconds", cpp_default = "15 seconds", expand)]
    timeout: Duration,
    /// A socket that is unused for this long is closed. Zero means never.
    #[property(default = "15 seconds", expand)]
    idle_connection_expiration: Duration,
    /// The kernel's buffer for the socket, within `net.core.wmem_max`. Unless it is given, it adapts by itself.
    #[property(name = "Max Size of Socket Send Buffer", java_default = "1 MB", expand)]
    send_buffer: Option<Size>,
}

pub enum Transport {
    Udp,
    Tcp { tls: Option<Service<Tls>>, connection_per_item: bool },
}

/// What is sent for an item.
pub trait Form {
    /// Work that may take long. What it returns is sent in place of the item's content.
    fn convert<'a>(&'a self, _item: &'a mut Item) -> Option<LocalBoxFuture<'a, Result<Content>>> {
        None
    }

    /// Whether the content is sent.
    fn has_content(&self) -> bool {
        true
    }

    /// Appends what follows the content.
    fn append(&self, _item: &mut Item, _out: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }
}

pub struct Sender {
    pub destination: Destination,
    pub transport: Transport,
    pub form: Box<dyn Form>,
    pub success: Route,
    pub failure: Route,
}

enum Socket {
    Udp(Datagrams),
    Tcp(Connection),
}

struct Line {
    host: String,
    port: u16,
    socket: Socket,
    used: Instant,
}

#[derive(Default)]
pub struct Lines {
    /// The one in use is the last.
    open: Vec<Line>,
    /// What is not yet written to it, and where each message ends.
    out: Vec<u8>,
    ends: Vec<usize>,
    /// What is not yet confirmed on it.
    unconfirmed: Vec<Item>,
    /// The TLS server that last accepted us, and when.
    welcome: Option<(String, u16, Instant)>,
}

impl Sink for Sender {
    type Link = Lines;

    fn batch_size(&self) -> usize {
        4096
    }

    /// Each item names its destination, and takes the blame if that cannot be reached.
    async fn connect(&mut self) -> Result<Lines> {
        Ok(Lines::default())
    }

    async fn deliver(&mut self, lines: &mut Lines, batch: &Batch) -> Result<()> {
        let Err(error) = self.send_all(lines, batch).await else { return Ok(()) };
        // One destination of many must not hold up the others.
        let is_only = self.destination.hostname.constant().is_some() && self.destination.port.constant().is_some();
        let error = if is_only { Error::unavailable(error) } else { Error::refused(error) };
        lines.out.clear();
        lines.ends.clear();
        if let Some(first) = lines.unconfirmed.drain(..).next() {
            batch.failed(first, error.via(self.failure));
        }
        Ok(())
    }

    async fn idle(&mut self, lines: &mut Lines) -> Result<()> {
        let expiration = Some(self.destination.idle_connection_expiration).filter(|time| !time.is_zero());
        while !lines.open.is_empty() {
            let ends = lines.open.iter_mut().map(|line| Box::pin(line.ended(expiration)));
            let ended = select_all(ends).await.1;
            lines.open.remove(ended).close();
        }
        std::future::pending().await
    }

    async fn close(&mut self, lines: Lines) {
        lines.open.into_iter().for_each(Line::close);
    }
}

impl Sender {
    /// After an error, the first unconfirmed item is the one to blame.
    async fn send_all(&self, lines: &mut Lines, batch: &Batch) -> io::Result<()> {
        let mut message = Vec::new();
        while let Some(mut item) = batch.next() {
            message.clear();
            let (content, target) = match self.prepare(&mut item, &mut message, lines.open.last()).await {
                Ok(prepared) => prepared,
                Err(error) => {
                    batch.failed(item, error);
                    continue;
                }
            };
            if target.is_some() {
                self.confirm(lines, batch).await?;
            }
            lines.unconfirmed.push(item);
            if let Some((host, port)) = target {
                self.select(lines, host, port).await?;
            }
            if let Some(content) = content {
                lines.write(Some(content), false).await?;
            }
            lines.out.extend_from_slice(&message);
            lines.ends.push(lines.out.len());
            if let Transport::Tcp { connection_per_item: true, .. } = self.transport {
                self.confirm(lines, batch).await?;
                lines.open.drain(..).for_each(Line::close);
            } else if lines.out.len() >= CHUNK {
                lines.write(None, false).await?;
            }
        }
        self.confirm(lines, batch).await
    }

    /// Writes the message, but for content that must stream before it. Returns that, and the destination unless it is
    /// that of `current`.
    async fn prepare(
        &self,
        item: &mut Item,
        message: &mut Vec<u8>,
        current: Option<&Line>,
    ) -> Result<(Option<Content>, Option<(String, u16)>)> {
        let converted = match self.form.convert(item) {
            Some(converting) => Some(Item::from_content(converting.await?)),
            None => None,
        };
        let (body, is_udp) = (converted.as_ref().unwrap_or(item), matches!(self.transport, Transport::Udp));
        let too_large = || Error::invalid(format!("a datagram can hold only {LARGEST_DATAGRAM} bytes"));
        let mut content = None;
        match body.bytes() {
            _ if !self.form.has_content() => {}
            _ if is_udp && body.len() > LARGEST_DATAGRAM as u64 => return Err(too_large()),
            Some(bytes) => message.extend_from_slice(bytes),
            None if is_udp => message.extend_from_slice(&body.read()?),
            None => content = Some(body.content()),
        }
        self.form.append(item, message)?;
        if is_udp && message.len() > LARGEST_DATAGRAM {
            return Err(too_large());
        }
        let (host, port) = (self.destination.hostname.get(item)?, self.destination.port.get(item)?.get());
        if host.is_empty() {
            return Err(Error::invalid("the Hostname is empty"));
        }
        let is_current = current.is_some_and(|line| line.port == port && line.host == *host);
        Ok((content, (!is_current).then(|| (host.into_owned(), port))))
    }

    /// Makes the line to a destination the last.
    async fn select(&self, lines: &mut Lines, host: String, port: u16) -> io::Result<()> {
        if let Some(index) = lines.open.iter().position(|line| line.port == port && line.host == host) {
            lines.open[index..].rotate_left(1);
            return Ok(());
        }
        if lines.open.len() == MOST_LINES {
            lines.open.remove(0).close();
        }
        let (timeout, buffer) = (self.destination.timeout, self.destination.send_buffer.map(socket_buffer));
        let socket = match &self.transport {
            Transport::Udp => {
                Socket::Udp(Datagrams::open(&host, port, timeout, buffer).await.map_err(to(&host, port))?)
            }
            Transport::Tcp { tls, connection_per_item } => {
                let start = Instant::now();
                let stream = weir_net::connect(&host, port, tls.as_deref(), None, timeout).await?;
                let mut connection = Connection::new(stream, timeout, buffer, *connection_per_item)?;
                let is_welcome = lines.welcome.as_ref().is_some_and(|(known, known_port, since)| {
                    *known == host && *known_port == port && since.elapsed() < WELCOME
                });
                if tls.is_some() && !is_welcome {
                    connection.await_objection(start.elapsed()).await.map_err(to(&host, port))?;
                    lines.welcome = Some((host.clone(), port, Instant::now()));
                }
                Socket::Tcp(connection)
            }
        };
        lines.open.push(Line { host, port, socket, used: Instant::now() });
        Ok(())
    }

    async fn confirm(&self, lines: &mut Lines, batch: &Batch) -> io::Result<()> {
        if !lines.unconfirmed.is_empty() {
            lines.write(None, true).await?;
            batch.all_delivered(lines.unconfirmed.drain(..), self.success);
        }
        Ok(())
    }
}

impl Lines {
    /// Writes what was gathered, and then any content. A line that fails is dropped.
    async fn write(&mut self, content: Option<Content>, confirms: bool) -> io::Result<()> {
        let mut line = self.open.pop().expect("a line is selected before anything is written");
        let written = match &mut line.socket {
            Socket::Udp(socket) => socket.send(&self.out, &self.ends).await,
            Socket::Tcp(connection) => connection.send(&self.out, content, confirms).await,
        };
        written.inspect_err(|_| self.welcome = None).map_err(to(&line.host, line.port))?;
        self.out.clear();
        self.ends.clear();
        self.open.push(Line { used: Instant::now(), ..line });
        Ok(())
    }
}

impl Line {
    async fn ended(&mut self, expiration: Option<Duration>) {
        let closed = async {
            match &mut self.socket {
                Socket::Tcp(connection) => drop(connection.closed().await),
                Socket::Udp(_) => std::future::pending().await,
            }
        };
        match expiration.and_then(|time| self.used.checked_add(time)) {
            Some(deadline) => drop(tokio::time::timeout_at(deadline.into(), closed).await),
            None => closed.await,
        }
    }

    fn close(self) {
        if let Socket::Tcp(connection) = self.socket {
            connection.close();
        }
    }
}

fn to(host: &str, port: u16) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("cannot send to {host}:{port}: {error}"))
}
