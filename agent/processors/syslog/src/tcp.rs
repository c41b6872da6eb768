//! Syslog over TCP and TLS. A connection is read only while the flow has room, so the kernel slows its sender.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::io::{AsyncRead, AsyncWriteExt, ReadBuf};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use weir_api::Intake;
use weir_net::{Incoming, Listener, Stream};
use weir_syslog::{Frame, Framer};

use crate::inbox::{Format, Inbox};

const READ: usize = 48 * 1024;
/// At the limit of connections, one that has been silent for this long makes way for a new one.
const SILENCE: Duration = Duration::from_secs(3);
/// A connection that we close is read on until it is quiet, since its sender takes what the kernel holds for sent.
const CLOSING_QUIET: Duration = Duration::from_millis(100);
const CLOSING_TIME: Duration = Duration::from_secs(2);
/// More than the kernel buffers of both ends hold.
const CLOSING_BYTES: usize = 12 * 1024 * 1024;

struct Server<'a> {
    intake: &'a Intake,
    format: &'a Format,
    port: u16,
    /// Shared, so that a quiet connection holds no buffer.
    space: RefCell<Vec<u8>>,
}

/// What the server knows of a connection.
struct Seat {
    close: CancellationToken,
    /// Unset while it has data, or waits for room in the flow.
    silent_since: Cell<Option<Instant>>,
}

/// Serves until the agent stops and every connection is read out.
pub async fn serve(listener: Listener, most_connections: usize, format: &Format, intake: &Intake) {
    let server = Server { intake, format, port: listener.address().port(), space: RefCell::new(vec![0; READ]) };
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
    // The kernel has accepted these for us, and their senders may have written and left.
    let unaccepted = std::iter::from_fn(|| tokio::task::unconstrained(listener.accept()).now_or_never());
    let late = waiting.into_iter().chain(unaccepted.take(most_connections));
    connections.extend(late.map(|incoming| server.attend(incoming, new_seat())));
    drop(listener);
    while connections.next().await.is_some() {}
}

impl Server<'_> {
    async fn attend(&self, incoming: Incoming, seat: Rc<Seat>) {
        let sender = incoming.peer.ip();
        let stream = tokio::select! {
            biased;
            stream = incoming.establish() => stream,
            () = seat.close.cancelled() => return,
        };
        let result = async {
            let mut inbox = Inbox::new(self.intake.clone(), self.format, "TCP", self.port);
            inbox.set_sender(sender);
            let framer = Framer::new(&self.format.delimiter, self.format.limit);
            let mut connection =
                Connection { stream: stream?, framer, inbox, unfinished: Vec::new(), space: &self.space };
            let ended = match seat.close.run_until_cancelled(connection.read_to_end(&seat)).await {
                Some(result) => result.map(|()| true),
                None => timeout(CLOSING_TIME, connection.read_out()).await.unwrap_or(Ok(false)),
            };
            connection.finish(matches!(ended, Ok(true)));
            ended
        };
        if let Err(error) = result.await {
            self.intake.report(format_args!("the connection from {sender} failed: {error}"));
        }
    }
}

struct Connection<'a> {
    stream: Stream,
    framer: Framer,
    inbox: Inbox<'a>,
    /// The start of the next message.
    unfinished: Vec<u8>,
    space: &'a RefCell<Vec<u8>>,
}

impl Connection<'_> {
    /// Safe to cancel: each read is committed in the same step.
    async fn read_to_end(&mut self, seat: &Seat) -> io::Result<()> {
        loop {
            seat.silent_since.set(None);
            self.inbox.intake.room().await;
            let mut waited = false;
            let read = poll_fn(|context| {
                // The room may have gone to another connection meanwhile.
                if waited && !self.inbox.intake.has_room() {
                    return Poll::Ready(None);
                }
                let read = self.poll_read(context);
                if read.is_pending() && !std::mem::replace(&mut waited, true) {
                    seat.silent_since.set(Some(Instant::now()));
                    self.unfinished.shrink_to(2 * self.unfinished.len());
                }
                read.map(Some)
            });
            if read.await.transpose()? == Some(0) {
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
            Err(error) if error.kind() != ErrorKind::UnexpectedEof => return Poll::Ready(Err(error)),
            _ => self.unfinished.extend_from_slice(space.filled()),
        }
        let mut position = 0;
        while let Some(frame) = self.framer.next(&self.unfinished, &mut position) {
            self.take(frame);
        }
        self.unfinished.drain(..position);
        self.inbox.commit();
        Poll::Ready(Ok(space.filled().len()))
    }

    /// The last message needs no delimiter, if it was the sender who ended the connection.
    fn finish(&mut self, sender_closed: bool) {
        match self.framer.finish(&self.unfinished, 0) {
            Some(Frame::Message(range)) if !sender_closed => self.take(Frame::Truncated(range)),
            Some(frame) => self.take(frame),
            None => {}
        }
        self.inbox.commit();
    }

    fn take(&mut self, frame: Frame) {
        match frame {
            Frame::Message(range) => self.inbox.accept(&self.unfinished[range]),
            Frame::Truncated(range) => self.inbox.accept_fragment(&self.unfinished[range]),
            Frame::Oversized => self.inbox.report_oversized(),
        }
    }
}
