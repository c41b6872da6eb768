//! TCP and TLS. A connection is read only while the flow has room, so the kernel slows its sender.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::io::{AsyncRead, AsyncWriteExt, ReadBuf};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use weir_api::Intake;
use weir_net::rustls::ServerConfig;
use weir_net::{Incoming, Listener, Stream};

use crate::before;

const READ: usize = 48 * 1024;
/// At the limit of connections, one that has been silent for this long makes way for a new one.
const SILENCE: Duration = Duration::from_secs(3);
/// A connection that we close is read on until it is quiet, since its sender takes what the kernel holds for sent.
const CLOSING_QUIET: Duration = Duration::from_millis(100);
const CLOSING_TIME: Duration = Duration::from_secs(2);
/// More than the kernel buffers of both ends hold.
const CLOSING_BYTES: usize = 12 * 1024 * 1024;

/// Makes items of the bytes of one connection. Each call commits what it has made.
pub trait Conversation {
    /// An error ends the connection.
    fn take(&mut self, bytes: &[u8]) -> io::Result<()>;
    /// Nothing more has come. Returns when to call `time_out`, if it stays so.
    fn rest(&mut self) -> Option<Instant>;
    fn time_out(&mut self) {}
    fn finish(&mut self, sender_closed: bool);
}

struct Server<'a, F> {
    intake: &'a Intake,
    open: F,
    /// Shared, so that a quiet connection holds no buffer.
    space: RefCell<Vec<u8>>,
}

/// What the server knows of a connection.
struct Seat {
    close: CancellationToken,
    /// Unset while it has data, or waits for room in the flow.
    silent_since: Cell<Option<Instant>>,
}

pub fn bind(address: SocketAddr, tls: Option<Arc<ServerConfig>>, buffer: Option<usize>) -> io::Result<Listener> {
    let listener = Listener::bind(address, tls)?;
    buffer.map_or(Ok(()), |bytes| listener.set_receive_buffer(bytes)).map(|()| listener)
}

/// Serves until the agent stops and every connection is read out.
pub async fn serve<C: Conversation>(
    listener: Listener,
    most_connections: usize,
    intake: &Intake,
    open: impl Fn(SocketAddr, &Stream) -> C,
) {
    let server = Server { intake, open, space: RefCell::new(vec![0; READ]) };
    let stopping = intake.stopping();
    let new_seat = || Rc::new(Seat { close: stopping.child_token(), silent_since: Cell::new(Some(Instant::now())) });
    let (mut connections, mut seats, mut waiting) = (FuturesUnordered::new(), Vec::<Rc<Seat>>::new(), None);
    loop {
        seats.retain(|seat| Rc::strong_count(seat) > 1);
        if let Some(incoming) = waiting.take_if(|_| seats.len() < most_connections) {
            let seat = new_seat();
            seats.push(Rc::clone(&seat));
            connections.push(server.attend(incoming, seat));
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
    connections.extend(late.map(|incoming| server.attend(incoming, new_seat())));
    drop(listener);
    while connections.next().await.is_some() {}
}

impl<C: Conversation, F: Fn(SocketAddr, &Stream) -> C> Server<'_, F> {
    async fn attend(&self, incoming: Incoming, seat: Rc<Seat>) {
        let (peer, sender) = (incoming.peer, incoming.peer.ip());
        let stream = tokio::select! {
            biased;
            stream = incoming.establish() => stream,
            () = seat.close.cancelled() => return,
        };
        let result = async {
            let stream = stream?;
            let conversation = (self.open)(peer, &stream);
            let mut connection = Connection { stream, conversation, intake: self.intake, space: &self.space };
            let ended = match seat.close.run_until_cancelled(connection.read_to_end(&seat)).await {
                Some(result) => result.map(|()| true),
                None => timeout(CLOSING_TIME, connection.read_out()).await.unwrap_or(Ok(false)),
            };
            connection.conversation.finish(matches!(ended, Ok(true)));
            ended
        };
        if let Err(error) = result.await {
            self.intake.report(format_args!("the connection from {sender} failed: {error}"));
        }
    }
}

struct Connection<'a, C> {
    stream: Stream,
    conversation: C,
    intake: &'a Intake,
    space: &'a RefCell<Vec<u8>>,
}

impl<C: Conversation> Connection<'_, C> {
    /// Safe to cancel: each read is committed in the same step.
    async fn read_to_end(&mut self, seat: &Seat) -> io::Result<()> {
        loop {
            seat.silent_since.set(None);
            self.intake.room().await;
            let mut read = poll_fn(|context| Poll::Ready(self.poll_read(context))).await.map(Some);
            if read.is_pending() {
                seat.silent_since.set(Some(Instant::now()));
                let deadline = self.conversation.rest();
                // The room may have gone to another connection meanwhile.
                let later = poll_fn(|context| match self.intake.has_room() {
                    true => self.poll_read(context).map(Some),
                    false => Poll::Ready(None),
                });
                read = Poll::Ready(before(deadline, later).await.unwrap_or_else(|| {
                    self.conversation.time_out();
                    None
                }));
            }
            if let Poll::Ready(Some(read)) = read
                && read? == 0
            {
                return Ok(());
            }
        }
    }

    /// Tells the sender that we close, takes what is on its way, and returns whether the sender closed too.
    async fn read_out(&mut self) -> io::Result<bool> {
        // A sender that has already left cannot be told, and its data is still to be read.
        let _ = timeout(CLOSING_QUIET, self.stream.shutdown()).await;
        let mut total = 0;
        while total < CLOSING_BYTES {
            let Ok(read) = timeout(CLOSING_QUIET, poll_fn(|context| self.poll_read(context))).await else { break };
            match read? {
                0 => return Ok(true),
                length => total += length,
            }
            tokio::task::yield_now().await;
        }
        Ok(false)
    }

    /// Reads once, and commits the messages that are complete.
    fn poll_read(&mut self, context: &mut Context<'_>) -> Poll<io::Result<usize>> {
        let mut space = self.space.borrow_mut();
        let mut space = ReadBuf::new(&mut space);
        match ready!(Pin::new(&mut self.stream).poll_read(context, &mut space)) {
            // Many senders close without TLS's own goodbye.
            Err(error) if error.kind() != ErrorKind::UnexpectedEof => Poll::Ready(Err(error)),
            _ => Poll::Ready(self.conversation.take(space.filled()).map(|()| space.filled().len())),
        }
    }
}
