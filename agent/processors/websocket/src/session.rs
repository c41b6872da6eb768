//! One open WebSocket: its messages become items, while it sends what `PutWebSocket` gives it.

use std::cell::{Cell, RefCell};
use std::future::{pending, poll_fn};
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Poll;

use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use weir_api::prelude::*;
use weir_api::{ContentPieces, Gatherer};
use weir_net::Stream;
use weir_websocket::{Event, Kind, WebSocket};

use crate::endpoint::{Endpoint, Handle, Job};

const FRAME: usize = 32 * 1024;
const GOING_AWAY: u16 = 1001;
const TOO_LARGE: u16 = 1009;
/// How long a closing session takes in what its peer had already sent.
const FAREWELL: Duration = Duration::from_secs(2);
pub(crate) const MESSAGE_TYPE: &str = "websocket.message.type";

pub(crate) fn kind_name(kind: Kind) -> &'static str {
    if kind == Kind::Text { "TEXT" } else { "BINARY" }
}

struct Conversation<'a> {
    endpoint: &'a Endpoint,
    socket: RefCell<WebSocket<Stream>>,
    handle: &'a Handle,
    intake: RefCell<Intake>,
    /// Whether reading must go on without room, to reach a pong or the end.
    must_read: watch::Sender<bool>,
    /// The mark in the latest pong.
    confirmed: watch::Sender<u64>,
    /// Since when we have waited for the peer.
    silent_since: Cell<Option<Instant>>,
}

/// Runs a session until either side ends it.
pub(crate) async fn converse(
    endpoint: &Endpoint,
    id: String,
    socket: WebSocket<Stream>,
    close: &CancellationToken,
) -> io::Result<()> {
    let _in_use = endpoint.live.in_use.read().await;
    let tcp = socket.get_ref().socket();
    let attributes = Attributes::from_iter([
        ("websocket.controller.service.id", &endpoint.service.id),
        ("websocket.endpoint.id", &endpoint.id),
        ("websocket.session.id", &id),
        ("websocket.local.address", &tcp.local_addr()?.to_string()),
        ("websocket.remote.address", &tcp.peer_addr().map(|peer| peer.to_string()).unwrap_or_default()),
    ]);
    let (sender, mut jobs) = mpsc::channel(1);
    let handle = Arc::new(Handle { attributes, jobs: sender, close_code: 0.into() });
    endpoint.live.sessions.lock().insert(id.clone(), handle.clone());
    let conversation = Conversation {
        endpoint,
        socket: RefCell::new(socket),
        handle: &handle,
        intake: RefCell::new(endpoint.intake.lock().clone()),
        must_read: watch::Sender::new(false),
        confirmed: watch::Sender::new(0),
        silent_since: Cell::new(None),
    };
    conversation.push(Item::new(), endpoint.routes.connected);
    let outcome = tokio::select! {
        outcome = conversation.read() => outcome,
        outcome = conversation.write_and_close(&mut jobs, close) => outcome,
    };
    endpoint.live.sessions.lock().remove(&id);
    drop(jobs);
    conversation.push(Item::new(), endpoint.routes.disconnected);
    conversation.commit();
    // The peer may be gone, and all that it sent is in.
    let _ = conversation.socket.borrow_mut().queue_close(GOING_AWAY);
    let _ = conversation.flush(FAREWELL).await;
    outcome
}

impl Conversation<'_> {
    fn push(&self, mut item: Item, route: Route) {
        item.set_all(&self.handle.attributes);
        self.intake.borrow_mut().push(item, route);
    }

    fn commit(&self) {
        let mut intake = self.intake.borrow_mut();
        if !intake.is_empty() {
            intake.commit();
        }
    }

    async fn read(&self) -> io::Result<()> {
        let Endpoint { limits, routes, contents, .. } = self.endpoint;
        let mut message = Gatherer::new(contents.clone());
        let mut needs_room = true;
        loop {
            if needs_room {
                self.commit();
                self.room().await;
            }
            let (event, has_waited) = self.event().await?;
            match event {
                Event::Data { kind, bytes, is_last } => {
                    let (largest, route) = match kind {
                        Kind::Text => (limits.max_text_message_size.0, routes.text),
                        Kind::Binary => (limits.max_binary_message_size.0, routes.binary),
                    };
                    if message.size() + bytes.len() as u64 > largest {
                        self.socket.borrow_mut().queue_close(TOO_LARGE)?;
                        return Err(io::Error::other(format!("a message is larger than {largest} bytes")));
                    }
                    message.add(&bytes).await?;
                    if is_last {
                        let mut item = message.finish().await?;
                        item.set(MESSAGE_TYPE, kind_name(kind));
                        self.push(item, route);
                    }
                }
                Event::Pong(mark) => {
                    let mark = mark[..].try_into().map(u64::from_be_bytes);
                    mark.into_iter().for_each(|mark| self.confirmed.send_modify(|latest| *latest = mark));
                }
                Event::Closed(None | Some(1000 | GOING_AWAY)) if message.size() == 0 => return Ok(()),
                Event::Closed(None) => return Err(io::Error::other("the peer left in the middle of a message")),
                Event::Closed(Some(code)) => {
                    self.handle.close_code.store(code, Ordering::Relaxed);
                    return Err(io::Error::other(format!("the peer closed with code {code}")));
                }
            }
            let intake = self.intake.borrow();
            needs_room = intake.is_full() || (has_waited && !intake.has_room());
        }
    }

    async fn room(&self) {
        let (intake, mut must_read) = (self.intake.borrow().clone(), self.must_read.subscribe());
        tokio::select! {
            () = intake.room() => {}
            _ = must_read.wait_for(|must| *must) => tokio::task::yield_now().await,
        }
    }

    /// The next event, and whether it had to be waited for. Before a wait, what was read is committed.
    async fn event(&self) -> io::Result<(Event, bool)> {
        poll_fn(|context| match self.socket.borrow_mut().poll_event(context) {
            Poll::Ready(event) => Poll::Ready(event.map(|event| (event, self.silent_since.take().is_some()))),
            Poll::Pending => {
                self.commit();
                self.silent_since.update(|since| since.or_else(|| Some(Instant::now())));
                Poll::Pending
            }
        })
        .await
    }

    async fn idle(&self) {
        let limit = self.endpoint.limits.idle_timeout;
        if limit.is_zero() {
            return pending().await;
        }
        while self.silent_since.get().is_none_or(|since| since.elapsed() < limit) {
            sleep_until(self.silent_since.get().unwrap_or_else(Instant::now) + limit).await;
        }
    }

    /// Returns only once the peer has had its time to close, which usually ends the reading first.
    async fn write_and_close(&self, jobs: &mut mpsc::Receiver<Job>, close: &CancellationToken) -> io::Result<()> {
        let outcome = tokio::select! {
            outcome = self.write(jobs) => outcome,
            () = self.idle() => Ok(()),
            () = close.cancelled() => Ok(()),
            () = self.endpoint.live.ending.cancelled() => Ok(()),
        };
        self.socket.borrow_mut().queue_close(GOING_AWAY)?;
        self.must_read.send_replace(true);
        let _ = tokio::join!(self.flush(FAREWELL), tokio::time::sleep(FAREWELL));
        outcome
    }

    async fn write(&self, jobs: &mut mpsc::Receiver<Job>) -> io::Result<()> {
        let (mut confirmed, mut mark) = (self.confirmed.subscribe(), 0);
        while let Some(Job { messages, timeout: limit, done }) = jobs.recv().await {
            // A peer that answers each message may read on only once we have read its answers.
            self.must_read.send_replace(true);
            for (kind, content) in messages {
                self.write_message(kind, content, limit).await?;
            }
            mark += 1;
            self.socket.borrow_mut().queue_ping(mark)?;
            self.flush(limit).await?;
            let pong = timeout(limit, confirmed.wait_for(|latest| *latest == mark)).await.map(drop);
            pong.map_err(|_| io::Error::other(format!("the peer did not confirm messages within {limit:?}")))?;
            self.must_read.send_replace(false);
            let _ = done.send(());
        }
        Ok(())
    }

    async fn write_message(&self, kind: Kind, content: Content, limit: Duration) -> io::Result<()> {
        let mut left = content.len();
        if left == 0 {
            return self.socket.borrow_mut().queue_data(kind, &[], true);
        }
        let mut pieces = ContentPieces::new(content);
        while let Some(piece) = pieces.next().await? {
            for frame in piece.chunks(FRAME) {
                left -= frame.len() as u64;
                self.socket.borrow_mut().queue_data(kind, frame, left == 0)?;
                if self.socket.borrow().queued() >= FRAME {
                    self.flush(limit).await?;
                }
            }
        }
        Ok(())
    }

    async fn flush(&self, limit: Duration) -> io::Result<()> {
        let sent = timeout(limit, poll_fn(|context| self.socket.borrow_mut().poll_send(context))).await;
        sent.map_err(|_| io::Error::other(format!("the peer took too little for {limit:?}")))?
    }
}
