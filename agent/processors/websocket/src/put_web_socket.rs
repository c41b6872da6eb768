use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::future::join_all;
use tokio::sync::oneshot;
use weir_api::ContentPieces;
use weir_api::prelude::*;
use weir_processors_http::time_limit;
use weir_websocket::Kind;

use crate::endpoint::{Endpoint, Handle, Job};
use crate::session::{MESSAGE_TYPE, kind_name};

const FAILURE_DETAIL: &str = "websocket.failure.detail";
/// After this many bytes the peer is asked to confirm.
const ROUND: u64 = 256 * 1024;

/// Sends each item as a message, over a connection of `ConnectWebSocket` or `ListenWebSocket`.
///
/// Content of any size is streamed. Unlike in NiFi, an item is delivered only once the peer has answered a ping that
/// follows it, and so has read it.
///
/// Without a session id, the message goes to every client of the path, and is delivered once one has confirmed it.
/// Items wait while there is no client, or no connection to the server. An item fails if the client that it names has
/// left, if it is to be text and is not UTF-8, or if the peer closes because of its size or kind.
///
/// Tested against Python's websockets.
#[derive(Processor)]
#[route(success, "The peer has read the message.", role = done)]
#[route(failure, "The message cannot be sent or, in an imported flow, there is no connection.")]
#[writes("websocket.*", "The attributes of the session, as the processor that has it writes them.")]
#[writes("websocket.failure.detail", "Why the item failed.")]
pub struct PutWebSocket {
    /// The client to send to. It does not matter for `ConnectWebSocket`, which has one session.
    #[property(name = "WebSocket Session Id", default = "${websocket.session.id}")]
    session: Expr,
    /// The id or the name of the client or server service.
    #[property(name = "WebSocket Controller Service Id", default = "${websocket.controller.service.id}")]
    service: Expr,
    /// The path of the `ListenWebSocket`, or the client id of the `ConnectWebSocket`.
    #[property(name = "WebSocket Endpoint Id", default = "${websocket.endpoint.id}")]
    endpoint: Expr,
    /// The kind of message.
    #[property(name = "WebSocket Message Type", default = "TEXT")]
    kind: Expr<MessageType>,
    /// How long the peer has for each 32 KiB, and to confirm. After that its session is closed.
    #[property(default = "60 sec", only = native)]
    timeout: Duration,
    /// So many items are still to go one by one, to find one that makes the peer close.
    suspects: usize,
}

#[derive(Choice, Clone, Copy)]
enum MessageType {
    /// Text in UTF-8.
    #[choice(name = "TEXT")]
    Text,
    /// Any bytes.
    #[choice(name = "BINARY")]
    Binary,
}

/// Items in a row for the same sessions.
#[derive(Default)]
struct Round {
    sessions: Vec<Arc<Handle>>,
    items: Vec<(Kind, Item)>,
    size: u64,
}

impl Build for PutWebSocket {
    fn build(self, _: &mut Setup<'_>) -> Result<Task> {
        time_limit(self.timeout, "Timeout")?;
        Ok(Task::sink(self))
    }
}

impl Sink for PutWebSocket {
    type Link = ();

    async fn connect(&mut self) -> Result<()> {
        Ok(())
    }

    async fn deliver(&mut self, (): &mut (), batch: &Batch) -> Result<()> {
        let (mut round, mut sessions) = (Round::default(), Vec::new());
        while let Some(item) = batch.next() {
            let kind = self.prepare(&item, &mut sessions).await;
            let is_same = sessions.iter().map(Arc::as_ptr).eq(round.sessions.iter().map(Arc::as_ptr));
            let joins = kind.is_ok() && is_same && round.size < ROUND && self.suspects == 0;
            if !joins && !self.send(std::mem::take(&mut round), batch).await {
                return Ok(());
            }
            match kind {
                Ok(kind) => {
                    if round.items.is_empty() {
                        round.sessions.clone_from(&sessions);
                    }
                    round.size += item.len();
                    round.items.push((kind, item));
                }
                Err(error) => batch.failed(item, error.noted_in(FAILURE_DETAIL)),
            }
        }
        self.send(round, batch).await;
        Ok(())
    }
}

impl PutWebSocket {
    /// Finds the item's sessions, and checks that it can be sent.
    async fn prepare(&self, item: &Item, sessions: &mut Vec<Arc<Handle>>) -> Result<Kind> {
        let kind = match *self.kind.get(item)? {
            MessageType::Text if !is_utf8(item).await? => return Err(Error::invalid("the content is not UTF-8 text")),
            MessageType::Text => Kind::Text,
            MessageType::Binary => Kind::Binary,
        };
        let (service, name, session) = (self.service.text(item)?, self.endpoint.text(item)?, self.session.text(item)?);
        if service.is_empty() || name.is_empty() {
            return Err(Error::invalid("the item names no WebSocket service or no endpoint"));
        }
        let endpoint = Endpoint::find(&service, &name)
            .ok_or_else(|| Error::refused(format_args!("no processor runs `{name}` in the service `{service}`")))?;
        let open = endpoint.live.sessions.lock();
        let is_for_all = endpoint.is_client || session.is_empty();
        sessions.clear();
        if is_for_all {
            sessions.extend(open.values().cloned());
        } else {
            sessions.extend(open.get(&*session).cloned());
        }
        match (sessions.is_empty(), is_for_all) {
            (false, _) => Ok(kind),
            (true, true) => Err(Error::unavailable(format_args!("`{name}` has no connection"))),
            (true, false) => Err(Error::invalid("the session has ended")),
        }
    }

    /// Gives the verdicts, and returns whether the batch goes on.
    async fn send(&mut self, Round { sessions, mut items, .. }: Round, batch: &Batch) -> bool {
        if items.is_empty() {
            return true;
        }
        let confirmations = sessions.iter().map(async |session| {
            let (done, confirmed) = oneshot::channel();
            let messages = items.iter().map(|(kind, item)| (*kind, item.content())).collect();
            session.jobs.send(Job { messages, timeout: self.timeout, done }).await.ok()?;
            confirmed.await.ok().map(|()| session)
        });
        let Some(session) = join_all(confirmations).await.into_iter().flatten().next() else {
            self.suspects = self.suspects.max(items.len());
            let error = unconfirmed(&sessions[0], items.len() == 1).await;
            batch.failed(items.swap_remove(0).1, error.noted_in(FAILURE_DETAIL));
            return false;
        };
        self.suspects = self.suspects.saturating_sub(1);
        let described = items.into_iter().map(|(kind, mut item)| {
            if sessions.len() == 1 {
                item.set_all(&session.attributes);
            }
            item.set(MESSAGE_TYPE, kind_name(kind));
            item
        });
        batch.all_delivered(described, Self::SUCCESS);
        true
    }
}

async fn unconfirmed(session: &Handle, was_alone: bool) -> Error {
    const ENDED: &str = "the session ended before the peer confirmed the message";
    session.jobs.closed().await;
    match session.close_code.load(Ordering::Relaxed) {
        _ if !was_alone => Error::unavailable(ENDED),
        1003 | 1007 => Error::invalid("the peer does not take this kind of message"),
        1009 => Error::invalid("the message is too large for the peer"),
        _ => Error::refused(ENDED),
    }
}

async fn is_utf8(item: &Item) -> Result<bool> {
    if let Some(bytes) = item.bytes() {
        return Ok(str::from_utf8(bytes).is_ok());
    }
    let (mut pieces, mut unchecked) = (ContentPieces::new(item.content()), Vec::new());
    while let Some(piece) = pieces.next().await? {
        unchecked.extend_from_slice(&piece);
        match str::from_utf8(&unchecked) {
            Ok(_) => unchecked.clear(),
            Err(cut) if cut.error_len().is_none() => drop(unchecked.drain(..cut.valid_up_to())),
            Err(_) => return Ok(false),
        }
    }
    Ok(unchecked.is_empty())
}
