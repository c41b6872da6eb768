//! A small server on hyper. All its connections live in the one future that [`serve`] returns.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{FuturesUnordered, StreamExt};
use http_body_util::{BodyExt, Either, Full};
use hyper::body::{Body, Frame};
use hyper::header::{HeaderMap, HeaderName, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use weir_net::{Incoming, Listener, PeerNames, Stream};

use crate::patience::Patience;
use crate::{Headers, Method, StatusCode};

const BUFFER_SIZE: usize = 64 * 1024;
/// At the limit of connections, those that have been without a request for this long make way.
const GRACE: Duration = Duration::from_secs(1);
/// How long the rest of a refused request is skipped. Closing at once would reset the connection, and lose the answer.
const LINGER: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub connections: usize,
    /// The bytes of a request's first line and headers. There may be 100 headers.
    pub head_size: usize,
    /// How long a connection may go without a whole head, and how long a body may stall or drip.
    pub timeout: Duration,
}

pub struct Request {
    pub method: Method,
    pub uri: hyper::Uri,
    pub headers: Headers,
    pub version: hyper::Version,
    pub peer: SocketAddr,
    pub local: SocketAddr,
    /// The names in the client's verified certificate.
    pub names: Option<Rc<PeerNames>>,
    pub body: RequestBody,
}

pub struct RequestBody {
    incoming: hyper::body::Incoming,
    patience: Patience,
}

impl RequestBody {
    /// The size that the client announced.
    pub fn size(&self) -> Option<u64> {
        self.incoming.size_hint().exact()
    }

    /// The next piece. A body that ends early is an error, never a shorter body.
    pub async fn chunk(&mut self) -> io::Result<Option<Bytes>> {
        while !self.incoming.is_end_stream() {
            let start = Instant::now();
            let frame = timeout(self.patience.left(), self.incoming.frame()).await;
            let Some(frame) = frame.map_err(|_| self.patience.exhausted("send its body"))? else { break };
            if let Ok(bytes) = frame.map_err(io::Error::other)?.into_data() {
                self.patience.record(start.elapsed(), bytes.len());
                return Ok(Some(bytes));
            }
        }
        Ok(None)
    }
}

pub struct Response(hyper::Response<Either<Full<Bytes>, Pieces>>);

struct Pieces(mpsc::Receiver<io::Result<Bytes>>);

impl Body for Pieces {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        self.0.poll_recv(cx).map_ok(Frame::data)
    }
}

impl Response {
    pub fn new(status: StatusCode, body: impl Into<Bytes>) -> Self {
        Self::of(status, Either::Left(Full::new(body.into())))
    }

    /// A body that ends when the sender of `pieces` is dropped. An error among them breaks the connection.
    pub fn streamed(status: StatusCode, pieces: mpsc::Receiver<io::Result<Bytes>>) -> Self {
        Self::of(status, Either::Right(Pieces(pieces)))
    }

    fn of(status: StatusCode, body: Either<Full<Bytes>, Pieces>) -> Self {
        let mut response = hyper::Response::new(body);
        *response.status_mut() = status;
        Self(response)
    }

    /// Adds a header, unless its name or value cannot be a header's.
    #[must_use]
    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.0.headers_mut().extend(HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok()));
        self
    }
}

/// Answers requests until `stopping` is cancelled, and then those that `handler` already has.
pub async fn serve(
    listener: Listener,
    limits: Limits,
    stopping: &CancellationToken,
    handler: impl AsyncFn(Request) -> Response,
) {
    let server = Server { limits, stopping, crowded: Notify::new(), handler };
    let mut connections = FuturesUnordered::new();
    loop {
        let is_full = connections.len() >= limits.connections;
        tokio::select! {
            incoming = listener.accept(), if !is_full => connections.push(server.attend(incoming)),
            () = async { sleep(GRACE).await }, if is_full => server.crowded.notify_waiters(),
            Some(()) = connections.next() => {}
            () = stopping.cancelled() => break,
        }
    }
    drop(listener);
    while connections.next().await.is_some() {}
}

struct Server<'a, H> {
    limits: Limits,
    stopping: &'a CancellationToken,
    crowded: Notify,
    handler: H,
}

/// What the parts of one connection share.
struct Activity {
    /// Since when the handler has had no request from it.
    idle_since: Cell<Option<Instant>>,
    /// The start of the latest request as it arrived. hyper keeps the spelling of header names to itself.
    head: RefCell<Vec<u8>>,
    head_is_stale: Cell<bool>,
}

impl<H: AsyncFn(Request) -> Response> Server<'_, H> {
    async fn attend(&self, incoming: Incoming) {
        let peer = incoming.peer;
        let activity = Activity {
            idle_since: Cell::new(Some(Instant::now())),
            head: RefCell::default(),
            head_is_stale: false.into(),
        };
        tokio::select! {
            biased;
            outcome = self.converse(incoming, &activity) => match outcome {
                Err(error) if error.kind() == io::ErrorKind::InvalidData => log::warn!("refused {}: {error}", peer.ip()),
                Err(error) => log::debug!("the connection from {peer} ended: {error}"),
                Ok(()) => {}
            },
            () = self.unwanted(&activity) => {}
        }
    }

    /// Returns when an idle connection should be closed.
    async fn unwanted(&self, activity: &Activity) {
        loop {
            let allowed = tokio::select! {
                () = sleep_until(activity.idle_since.get().unwrap_or_else(Instant::now) + self.limits.timeout) => {
                    self.limits.timeout
                }
                () = self.crowded.notified() => GRACE,
                () = self.stopping.cancelled() => Duration::ZERO,
            };
            match activity.idle_since.get() {
                Some(since) if since.elapsed() >= allowed => return,
                None if allowed.is_zero() => sleep(Duration::from_millis(20)).await,
                _ => {}
            }
        }
    }

    async fn converse(&self, incoming: Incoming, activity: &Activity) -> io::Result<()> {
        let peer = incoming.peer;
        let mut stream = incoming.establish().await?;
        let local = stream.socket().local_addr()?;
        let names = stream.peer_names().map(Rc::new);
        let service = service_fn(|request: hyper::Request<hyper::body::Incoming>| {
            activity.idle_since.set(None);
            let (head, incoming) = request.into_parts();
            let headers = as_spelt(&head.headers, &activity.head.borrow());
            let body = RequestBody { incoming, patience: Patience::new(self.limits.timeout) };
            let request = Request {
                method: head.method,
                uri: head.uri,
                version: head.version,
                headers,
                peer,
                local,
                names: names.clone(),
                body,
            };
            async {
                let response = (self.handler)(request).await;
                activity.idle_since.set(Some(Instant::now()));
                activity.head_is_stale.set(true);
                let last = self.stopping.is_cancelled();
                Ok::<_, Infallible>(if last { response.with("connection", "close").0 } else { response.0 })
            }
        });
        let tap = Tap { stream: &mut stream, activity, limit: self.limits.head_size };
        let outcome = http1::Builder::new()
            .half_close(true)
            .title_case_headers(true)
            .header_read_timeout(None)
            .max_header_size(self.limits.head_size)
            .max_buf_size(BUFFER_SIZE.max(self.limits.head_size))
            .serve_connection(TokioIo::new(tap), service)
            .await;
        let _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
        outcome.map_err(io::Error::other)
    }
}

/// A name that is not found in `head`, as may happen with pipelining, stays in lower case.
fn as_spelt(parsed: &HeaderMap, head: &[u8]) -> Headers {
    let lines = head.split(|&byte| byte == b'\n');
    let mut headers = Headers::default();
    for (name, value) in parsed {
        let name = name.as_str();
        let candidates = lines.clone().filter(|line| line.get(name.len()) == Some(&b':'));
        let spelt = candidates.map(|line| &line[..name.len()]).find(|it| it.eq_ignore_ascii_case(name.as_bytes()));
        let spelt = String::from_utf8_lossy(spelt.unwrap_or(name.as_bytes()));
        headers.add(spelt.into_owned(), String::from_utf8_lossy(value.as_bytes()));
    }
    headers
}

/// Copies what arrives between requests to [`Activity::head`].
struct Tap<'a> {
    stream: &'a mut Stream,
    activity: &'a Activity,
    limit: usize,
}

impl AsyncRead for Tap<'_> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let start = buffer.filled().len();
        let outcome = pin!(&mut self.stream).poll_read(cx, buffer);
        let arrived = &buffer.filled()[start..];
        if !arrived.is_empty() && self.activity.idle_since.get().is_some() {
            let mut head = self.activity.head.borrow_mut();
            if self.activity.head_is_stale.take() {
                head.clear();
            }
            let room = self.limit - head.len();
            head.extend_from_slice(&arrived[..arrived.len().min(room)]);
        }
        outcome
    }
}

impl AsyncWrite for Tap<'_> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let outcome = pin!(&mut self.stream).poll_write(cx, bytes);
        // A connection is not idle while a long response keeps moving.
        if outcome.is_ready() {
            self.activity.idle_since.update(|since| since.map(|_| Instant::now()));
        }
        outcome
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        pin!(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        pin!(&mut self.stream).poll_shutdown(cx)
    }
}
