//! TCP and TLS: accepting connections, up to a limit.

use std::cell::{Cell, RefCell};
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use weir_api::{Attributes, Intake};
use weir_net::rustls::ServerConfig;
use weir_net::{Incoming, Listener, Stream};

use crate::Replies;
use crate::connection::Connection;

const READ: usize = 48 * 1024;
/// At the limit of connections, one that has been silent for this long makes way for a new one.
const SILENCE: Duration = Duration::from_secs(3);

/// Makes items of the bytes of one connection. Each call commits what it has made.
pub trait Conversation {
    /// Whether the sender keeps what was not acknowledged. If not, a connection that we close is first read out.
    fn acknowledges(&self) -> bool {
        false
    }
    /// For a protocol in which the server speaks first.
    fn greet(&mut self, _replies: &mut Replies) {}
    /// An error is reported and ends the connection. It is also called without bytes when the sender has closed.
    fn take(&mut self, bytes: &[u8], replies: &mut Replies) -> io::Result<()>;
    /// Whether `take` has left work for later, as with data that expands. It is then called again, without bytes.
    fn has_more(&self) -> bool {
        false
    }
    /// Nothing more has come. Returns when to call `time_out`, if it stays so.
    fn rest(&mut self) -> Option<Instant> {
        None
    }
    fn time_out(&mut self, _replies: &mut Replies) {}
    fn finish(&mut self, _sender_closed: bool) {}
}

/// What the server knows of a connection.
pub struct Seat {
    /// Cancelled when the agent stops, or the connection must make way.
    pub close: CancellationToken,
    silent_since: Cell<Option<Instant>>,
}

impl Seat {
    /// Says whether we wait for the sender, as at the start, rather than it for us.
    pub fn set_silent(&self, is_silent: bool) {
        self.silent_since.set(is_silent.then(Instant::now));
    }
}

type Attend<'a> = dyn Fn(SocketAddr, Stream, Rc<Seat>) -> LocalBoxFuture<'a, io::Result<()>> + 'a;

pub fn bind(address: SocketAddr, tls: Option<Arc<ServerConfig>>, buffer: Option<usize>) -> io::Result<Listener> {
    let listener = Listener::bind(address, tls)?;
    buffer.map_or(Ok(()), |bytes| listener.set_receive_buffer(bytes)).map(|()| listener)
}

/// Serves until the agent stops and every connection has ended.
pub async fn serve<'a, C: Conversation + 'a>(
    listener: Listener,
    most_connections: usize,
    intake: &Intake,
    open: impl Fn(SocketAddr, &Stream) -> C,
) {
    serve_boxed(listener, most_connections, intake, &|peer, stream| Box::new(open(peer, stream))).await;
}

/// Like [`serve`]. It is not generic, so that the binary holds it once.
pub async fn serve_boxed<'a>(
    listener: Listener,
    most_connections: usize,
    intake: &Intake,
    open: &dyn Fn(SocketAddr, &Stream) -> Box<dyn Conversation + 'a>,
) {
    // Shared, so that a quiet connection holds no buffer.
    let space = &RefCell::new(vec![0; READ]);
    let attend = |peer, stream, seat: Rc<Seat>| {
        let conversation = open(peer, &stream);
        async move { Connection::new(stream, conversation, intake, space).attend(&seat).await }.boxed_local()
    };
    serve_streams(listener, most_connections, intake, &attend).await;
}

/// Like [`serve`], for a protocol that reads and writes by itself. It must wait for room in the flow, keep its seat
/// up to date, and end soon after [`Seat::close`].
pub async fn serve_streams(listener: Listener, most_connections: usize, intake: &Intake, attend: &Attend<'_>) {
    let stopping = intake.stopping();
    let new_seat = || Rc::new(Seat { close: stopping.child_token(), silent_since: Cell::new(Some(Instant::now())) });
    let (mut connections, mut seats, mut waiting) = (FuturesUnordered::new(), Vec::<Rc<Seat>>::new(), None);
    loop {
        seats.retain(|seat| Rc::strong_count(seat) > 1);
        if let Some(incoming) = waiting.take_if(|_| seats.len() < most_connections) {
            let seat = new_seat();
            seats.push(Rc::clone(&seat));
            connections.push(establish(incoming, seat, intake, attend));
        } else if waiting.is_some() {
            intake.report(format_args!("a sender waits, because all {most_connections} connections are in use"));
            let silence = |seat: &&Rc<Seat>| seat.silent_since.get().map(|since| since.elapsed());
            let longest = seats.iter().max_by_key(silence).filter(|seat| silence(seat) >= Some(SILENCE));
            longest.inspect(|seat| seat.close.cancel());
        }
        tokio::select! {
            () = stopping.cancelled() => break,
            incoming = listener.accept(), if waiting.is_none() => waiting = Some(incoming),
            () = sleep(Duration::from_secs(1)), if waiting.is_some() => {}
            Some(()) = connections.next() => {}
        }
    }
    // Any wait lets the runtime learn of connections that came just before the stop.
    sleep(Duration::from_millis(1)).await;
    // The kernel has accepted these for us, and their senders may have written and left.
    let unaccepted = std::iter::from_fn(|| tokio::task::unconstrained(listener.accept()).now_or_never());
    let late = waiting.into_iter().chain(unaccepted.take(most_connections));
    connections.extend(late.map(|incoming| establish(incoming, new_seat(), intake, attend)));
    drop(listener);
    while connections.next().await.is_some() {}
}

/// Has a conversation on a connection that we opened, until it ends or the agent stops.
pub async fn read(stream: Stream, conversation: Box<dyn Conversation + '_>, intake: &Intake) -> io::Result<()> {
    let (seat, space) = (Seat { close: intake.stopping(), silent_since: Cell::new(None) }, RefCell::new(vec![0; READ]));
    Connection::new(stream, conversation, intake, &space).attend(&seat).await
}

/// What ListenTCP and ListenTCPRecord say of a connection.
pub fn attributes(sender: &str, port: &str, stream: &Stream) -> Attributes {
    let mut attributes = Attributes::from_iter([("tcp.sender", sender), ("tcp.port", port)]);
    if let Some(names) = stream.peer_names() {
        attributes.set("client.certificate.subject.dn", &names.subject);
        attributes.set("client.certificate.issuer.dn", &names.issuer);
    }
    attributes
}

async fn establish(incoming: Incoming, seat: Rc<Seat>, intake: &Intake, attend: &Attend<'_>) {
    let peer = incoming.peer;
    let stream = tokio::select! {
        biased;
        stream = incoming.establish() => stream,
        () = seat.close.cancelled() => return,
    };
    if let Err(error) = async { attend(peer, stream?, Rc::clone(&seat)).await }.await {
        intake.report(format_args!("the connection from {} failed: {error}", peer.ip()));
    }
}
