//! A blocking client on ureq.
//!
//! ureq frames the messages and pools the connections. Its time-outs, TLS, redirects and proxy variables are not used,
//! because as they come they can hang, panic, or report success for a body that was never sent.

mod body;
mod cache;
mod cookies;
mod response;
mod socket;
mod transport;
mod url;

use std::io::{self, ErrorKind, Read};
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use flate2::Compression;
use flate2::read::GzEncoder;
use http_auth::{DigestClient, PasswordParams};
use parking_lot::Mutex;
use ureq::http::{self, HeaderName, HeaderValue};
use ureq::{Agent, SendBody};
use weir_net::{Credentials, Proxy, ProxyKind, Tls};

pub use self::body::{Body, Form, FormFile};
use self::cache::Cache;
use self::cookies::Jar;
pub use self::response::Response;
pub use self::socket::Cancel;
use self::transport::{Dialer, NoLookup, Trace};
pub use self::url::Url;
use crate::{Headers, Method};

const MOST_REDIRECTS: usize = 20;
const LARGEST_HEAD: usize = 64 * 1024;
/// Up to this size a body is compressed beforehand and sent with its length, which more servers accept than chunks.
const COMPRESSED_IN_MEMORY: u64 = 1024 * 1024;
/// The client alone says where a message ends and what becomes of the connection.
const FRAMING: [&str; 4] = ["content-length", "transfer-encoding", "expect", "upgrade"];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request cannot be sent, now or later.
    #[error("{0}")]
    Invalid(String),
    /// No answer came.
    #[error(transparent)]
    Io(#[from] io::Error),
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub tls: Tls,
    pub proxy: Option<Proxy>,
    /// The network interface to connect through.
    pub interface: Option<String>,
    /// For the name look-up, the connection and the proxy's tunnel, and once more for the TLS handshake.
    pub connect_timeout: Duration,
    /// How long the server may be silent, or nearly so. A transfer that keeps moving has no time limit.
    pub read_timeout: Duration,
    /// How long the server may take nothing, or nearly so.
    pub write_timeout: Duration,
    /// A connection that was idle for longer is not used again.
    pub idle_timeout: Duration,
    pub idle_connections: usize,
    /// Bytes a second.
    pub upload_rate: Option<NonZeroU64>,
    /// Bytes a second.
    pub download_rate: Option<NonZeroU64>,
    /// Follow redirects, except those that would drop a body or leave TLS. They are returned as they came.
    pub follow_redirects: bool,
    pub authentication: Option<Authentication>,
    pub cookies: bool,
    /// For a connection that mostly idles: small buffers, and no `Accept` or `Accept-Encoding` unasked.
    pub terse: bool,
    /// The bytes of memory for responses that can be revalidated.
    pub cache: Option<u64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            tls: Tls::default(),
            proxy: None,
            interface: None,
            connect_timeout: Duration::from_secs(15),
            read_timeout: Duration::from_secs(15),
            write_timeout: Duration::from_secs(15),
            idle_timeout: Duration::from_secs(300),
            idle_connections: 5,
            upload_rate: None,
            download_rate: None,
            follow_redirects: true,
            authentication: None,
            cookies: false,
            terse: false,
            cache: None,
        }
    }
}

/// A login. It is not sent on to another server that a redirect names.
#[derive(Clone, Debug)]
pub enum Authentication {
    Basic(Credentials),
    Digest(Credentials),
}

pub struct Request<'a> {
    pub method: Method,
    pub url: Url,
    pub headers: Headers,
    pub body: Option<&'a dyn Body>,
    pub gzip: bool,
    pub chunked: bool,
}

impl Request<'_> {
    pub fn new(method: Method, url: Url) -> Self {
        Self { method, url, headers: Headers::default(), body: None, gzip: false, chunked: false }
    }
}

/// Makes one request at a time, over kept-alive connections.
pub struct Client {
    agent: Agent,
    settings: Arc<Settings>,
    trace: Arc<Mutex<Trace>>,
    cancel: Cancel,
    /// The last digest challenge and who made it, so that later requests need not be sent twice.
    challenge: Option<(Url, DigestClient)>,
    cookies: Option<Jar>,
    cache: Option<Cache>,
}

impl Client {
    pub fn new(settings: Settings) -> Self {
        // This only makes ureq address plain requests to a proxy. The dialer knows where that is.
        let forwarding = settings.proxy.as_ref().filter(|proxy| proxy.kind == ProxyKind::Http);
        let config = Agent::config_builder()
            .proxy(forwarding.and_then(|_| ureq::Proxy::new("http://proxy.invalid").ok()))
            .http_status_as_error(false)
            .max_redirects(0)
            .allow_non_standard_methods(true)
            .user_agent("")
            .accept(if settings.terse { "" } else { "*/*" })
            .max_idle_age(settings.idle_timeout)
            .max_idle_connections(settings.idle_connections)
            .max_idle_connections_per_host(settings.idle_connections)
            .build();
        let (settings, trace, cancel) = (Arc::new(settings), Arc::default(), Cancel::default());
        let dialer = Dialer { settings: settings.clone(), trace: Arc::clone(&trace), cancel: cancel.clone() };
        Self {
            agent: Agent::with_parts(config, dialer, NoLookup),
            challenge: None,
            cookies: settings.cookies.then(Jar::default),
            cache: settings.cache.map(Cache::new),
            settings,
            trace,
            cancel,
        }
    }

    pub fn canceller(&self) -> Cancel {
        self.cancel.clone()
    }

    /// Whether the latest request had a connection to go out on.
    pub fn reached_server(&self) -> bool {
        self.trace.lock().has_begun
    }

    /// Sends a request. Any status is a response, not an error.
    pub fn send(&mut self, request: Request) -> Result<Response, Error> {
        let mut compressed = Vec::new();
        let mut request = request;
        if let Some(body) = request.body.filter(|_| request.gzip) {
            request.headers.set("Content-Encoding", "gzip");
            if body.size() <= COMPRESSED_IN_MEMORY {
                GzEncoder::new(body.open()?, Compression::default()).read_to_end(&mut compressed)?;
                request.body = Some(&compressed);
                request.gzip = false;
            }
        }
        let decode = !self.settings.terse
            && request.method != Method::HEAD
            && ["Accept-Encoding", "Range"].iter().all(|name| request.headers.get(name).is_none());
        if decode {
            request.headers.add("Accept-Encoding", "gzip");
        }
        match (&self.settings.authentication, &request.url.credentials) {
            (Some(Authentication::Basic(login)), _) | (None, Some(login)) => {
                request.headers.set("Authorization", login.basic());
            }
            _ => {}
        }
        let cache = self.cache.as_ref().filter(|_| request.method == Method::GET);
        let key = cache.and_then(|cache| cache.prepare(&request.url, &mut request.headers));
        let response = self.follow(request)?;
        let mut response = if decode { response.decoded() } else { response };
        if let (Some(cache), Some(key)) = (&mut self.cache, key) {
            cache.complete(key, &mut response)?;
        }
        Ok(response)
    }

    fn follow(&mut self, mut request: Request) -> Result<Response, Error> {
        let origin = request.url.clone();
        let mut redirects = 0;
        loop {
            let mut response =
                if request.url.same_origin(&origin) { self.authenticate(&mut request) } else { self.repeat(&request) }?;
            let keeps_body = matches!(response.status, 307 | 308);
            let followed = keeps_body || (matches!(response.status, 301..=303) && request.body.is_none());
            let next = response.headers.get("Location").filter(|_| followed && self.settings.follow_redirects);
            let next = next.and_then(|location| request.url.join(location).ok());
            let Some(next) =
                next.filter(|next| redirects < MOST_REDIRECTS && next.is_secure() >= request.url.is_secure())
            else {
                return Ok(response);
            };
            if !next.same_origin(&request.url) {
                ["Authorization", "Cookie", "Host"].iter().for_each(|name| request.headers.remove(name));
            }
            if response.status == 303 && request.method != Method::HEAD {
                request.method = Method::GET;
            }
            response.discard();
            request.url = next;
            redirects += 1;
        }
    }

    /// Sends the request, and again if that brings a digest challenge.
    fn authenticate(&mut self, request: &mut Request) -> Result<Response, Error> {
        self.answer_challenge(request);
        let mut response = self.repeat(request)?;
        if response.status != 401 || !matches!(self.settings.authentication, Some(Authentication::Digest(_))) {
            return Ok(response);
        }
        let challenge = (response.headers.all("WWW-Authenticate"))
            .flat_map(|offer| http_auth::parse_challenges(offer).unwrap_or_default())
            .find_map(|challenge| DigestClient::try_from(&challenge).ok());
        let Some(challenge) = challenge else { return Ok(response) };
        response.discard();
        self.challenge = Some((request.url.clone(), challenge));
        self.answer_challenge(request);
        self.repeat(request)
    }

    fn answer_challenge(&mut self, request: &mut Request) {
        if let (Some(Authentication::Digest(login)), Some((from, challenge))) =
            (&self.settings.authentication, &mut self.challenge)
            && from.same_origin(&request.url)
            && let Ok(answer) = challenge.respond(&PasswordParams {
                username: &login.user,
                password: &login.password,
                uri: request.url.target(),
                method: request.method.as_str(),
                body: request.body.is_none().then_some(&[]),
            })
        {
            request.headers.set("Authorization", answer);
        }
    }

    /// Sends the request, and again if the server had closed the kept-alive connection. Each such failure
    /// removes a connection from the pool, so this ends.
    fn repeat(&mut self, request: &Request) -> Result<Response, Error> {
        loop {
            let outcome = self.exchange(request);
            let mut trace = self.trace.lock();
            trace.head_complete = true;
            let peer = trace.peer.take();
            let response = match (outcome, Response::from_head(&trace.received, &request.url, peer)) {
                (Ok(body), Some(head)) => Response { body: Box::new(body.into_reader()), ..head },
                (Ok(_), None) => return Err(io::Error::other("the response is not valid HTTP").into()),
                // A refusal stands even if the request was cut short. A success does not.
                (Err(_), Some(head)) if head.status >= 300 => head,
                (Err(Error::Io(error)), _)
                    if !trace.new_connection && trace.received.is_empty() && is_closed(&error) =>
                {
                    continue;
                }
                (Err(error), _) => return Err(error),
            };
            if let Some(jar) = &mut self.cookies {
                jar.keep(&response);
            }
            return Ok(response);
        }
    }

    fn exchange(&self, request: &Request) -> Result<ureq::Body, Error> {
        let mut head = self.head(request)?;
        let sent = match request.body {
            None => self.agent.run(head),
            Some(body) => {
                let (name, value) = match request.chunked || request.gzip {
                    true => (http::header::TRANSFER_ENCODING, HeaderValue::from_static("chunked")),
                    false => (http::header::CONTENT_LENGTH, body.size().into()),
                };
                head.headers_mut().insert(name, value);
                let mut content = body.open()?;
                if request.gzip {
                    content = Box::new(GzEncoder::new(content, Compression::default()));
                }
                self.agent.run(head.map(|()| SendBody::from_reader(&mut content)))
            }
        };
        sent.map(http::Response::into_body).map_err(|error| {
            // What ureq objects to before it has sent anything is a fault of the request.
            let unsent = self.trace.lock().received.is_empty();
            match error {
                ureq::Error::Protocol(cause) if unsent => Error::Invalid(format!("the request is not valid: {cause}")),
                other => other.into_io().into(),
            }
        })
    }

    fn head(&self, request: &Request) -> Result<http::Request<()>, Error> {
        let mut head = http::Request::new(());
        *head.method_mut() = request.method.clone();
        *head.uri_mut() = request.url.uri.clone();
        let cookies = self.cookies.as_ref().and_then(|jar| jar.header(&request.url));
        let proxy = self.settings.proxy.as_ref().filter(|it| it.kind == ProxyKind::Http && !request.url.is_secure());
        let proxy_login = proxy.and_then(|proxy| proxy.credentials.as_ref()).map(Credentials::basic);
        let own = [("Cookie", cookies.as_deref()), ("Proxy-Authorization", proxy_login.as_deref())];

        let mut trace = self.trace.lock();
        (trace.new_connection, trace.has_begun, trace.head_complete) = (false, false, false);
        trace.received.clear();
        trace.spellings.clear();
        let mut size = request.url.target().len();
        for (name, value) in request.headers.iter().chain(own.into_iter().filter_map(|(name, it)| Some((name, it?)))) {
            size += name.len() + value.len() + 4;
            if size > LARGEST_HEAD {
                return Err(Error::Invalid("the URL and headers are larger than 64 KiB".into()));
            }
            let key =
                HeaderName::try_from(name).map_err(|_| Error::Invalid(format!("{name:?} is not a header name")))?;
            let value = HeaderValue::from_bytes(value.as_bytes())
                .map_err(|_| Error::Invalid(format!("the header {name} holds a line break or control character")))?;
            if !FRAMING.contains(&key.as_str()) {
                trace.spellings.extend([name, "\n"]);
                head.headers_mut().append(key, value);
            }
        }
        Ok(head)
    }
}

fn is_closed(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof)
}
