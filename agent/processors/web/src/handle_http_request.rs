use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::sync::Arc;

use tokio::sync::mpsc;
use tokio::time::timeout;
use weir_api::ContentPieces;
use weir_api::prelude::*;
use weir_http::StatusCode;
use weir_http::server::{Limits, Request, Response, serve};
use weir_net::rustls::ServerConfig;
use weir_net::{ClientAuth, Tls};
use weir_processors_http::shared::{Rate, Receiver, Refusal, given, wait_for_room, wait_until_safe};

use crate::request_attributes::{describe, each_parameter};
use crate::standard_http_context_map::{Answer, CONTEXT_ID, Contexts};

const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
const LARGEST_FORM: u64 = 200_000;

/// Makes an item of each HTTP request, and keeps the client waiting until `HandleHttpResponse` answers it.
///
/// An answer below 400 leaves only once the request's data is safe. Bodies of any size are streamed, as they came. Each
/// part of a `multipart/form-data` body, up to 1,000, becomes an item. A connection may be idle for a minute.
///
/// | Status | Means |
/// |---|---|
/// | 400, 408 | The body is cut short or malformed, or it stalled |
/// | 404, 405 | The path or the method is not allowed |
/// | 413, 431 | The body or the headers are too large |
/// | 503 | The flow is full, too many requests wait, the flow did not answer in time, or the agent is stopping |
///
/// Unlike in NiFi, a form's body stays in the item when its fields become attributes. The attributes that only describe
/// a Java servlet, such as `http.locale`, and `http.certificate.sans.*` are not written.
///
/// Only HTTP/1.1 is spoken. Tested with curl as the client.
#[derive(Processor)]
#[processor(input = forbidden, serial)]
#[route(success, "The body of a request, or one part of it.")]
#[writes("http.context.identifier", "Names the request for `HandleHttpResponse`.")]
#[writes("mime.type", "The request's content type.")]
#[writes("http.method", "The method.")]
#[writes("http.protocol", "The version of HTTP.")]
#[writes("http.request.uri", "The path.")]
#[writes("http.request.url", "The URL without its query.")]
#[writes("http.query.string", "The query, decoded.")]
#[writes("http.query.param.*", "Each parameter of the query.")]
#[writes("http.param.*", "Each parameter that `Parameters to Attributes` names.")]
#[writes("http.headers.*", "Each header.")]
#[writes("http.cookie.*.value", "Each cookie.")]
#[writes("http.remote.host", "The client's address, which is also in `http.remote.addr`.")]
#[writes("http.local.name", "Our address, which is also in `http.local.addr`.")]
#[writes("http.server.name", "The host that the client asked for.")]
#[writes("http.server.port", "The port that the client asked for.")]
#[writes("http.subject.dn", "The subject of the client's certificate.")]
#[writes("http.issuer.dn", "The issuer of the client's certificate.")]
#[writes("http.multipart.*", "A part's name, size and place, as `ListenHTTP` writes them.")]
#[refused(
    "HTTP Protocols",
    "HTTP/2 is not spoken",
    unless = "HTTP_1_1",
    unless = "H2_HTTP_1_1",
    unless = "http/1.1",
    unless = "h2 http/1.1"
)]
#[inert("Maximum Threads", "connections need no threads")]
#[inert("Container Queue Size", "requests are refused only when the flow is full")]
#[inert("Multipart Read Buffer Size", "any content above 512 KiB goes to a file")]
pub struct HandleHttpRequest {
    /// The port.
    #[property(default = "80", expand)]
    listening_port: u16,
    /// The address to listen on, or `localhost`. In an imported flow, unset is every IPv4 interface.
    #[property(native_default = "127.0.0.1", expand)]
    hostname: Option<String>,
    /// Keeps the requests until they are answered.
    #[property(name = "HTTP Context Map")]
    contexts: Service<Contexts>,
    /// Turns on `https`, with this service's certificate and its authorities for clients.
    #[property(name = "SSL Context Service")]
    tls: Option<Service<Tls>>,
    /// Whether clients are asked for a certificate.
    #[property(default = "No Authentication")]
    client_authentication: Asking,
    /// The character set of escapes in the query and in forms.
    #[property(name = "Default URL Character Set", default = "UTF-8")]
    charset: Charset,
    /// The whole path must match. Unset, every path is served.
    #[property]
    allowed_paths: Option<Regex>,
    /// Take GET.
    #[property(name = "Allow GET", default = "true")]
    get: bool,
    /// Take POST.
    #[property(name = "Allow POST", default = "true")]
    post: bool,
    /// Take PUT.
    #[property(name = "Allow PUT", default = "true")]
    put: bool,
    /// Take DELETE.
    #[property(name = "Allow DELETE", default = "true")]
    delete: bool,
    /// Take HEAD.
    #[property(name = "Allow HEAD", default = "false")]
    head: bool,
    /// Take OPTIONS.
    #[property(name = "Allow OPTIONS", default = "false")]
    options: bool,
    /// Further methods to take.
    #[property(name = "Additional HTTP Methods")]
    methods: Vec<String>,
    /// Parameters of the query, or of a URL-encoded form of up to 200,000 bytes, that become attributes.
    #[property(name = "Parameters to Attributes", alias = "Parameters to Attributes List")]
    parameters: Vec<String>,
    /// The most that a request's first line and headers may have, from 1 KB to 1 MB. There may be 100 headers.
    #[property(default = "8 KB")]
    request_header_maximum_size: Size,
    /// The most that a multipart body may have.
    #[property(default = "1 MB")]
    multipart_request_max_size: Size,
    /// The most that any other body may have. Unset, only the store's quota limits it.
    #[property(only = native)]
    request_max_size: Option<Size>,
    /// The most connections at a time. More clients wait, and idle ones make way for them.
    #[property(default = "256", only = native)]
    max_connections: NonZeroUsize,
}

#[derive(Choice, Clone, Copy)]
enum Asking {
    /// They are not asked.
    #[choice(name = "No Authentication")]
    No,
    /// A client may come without one, but not with a bad one.
    #[choice(name = "Want Authentication")]
    Want,
    /// Each client needs one.
    #[choice(name = "Need Authentication")]
    Need,
}

impl Build for HandleHttpRequest {
    fn build(mut self, setup: &mut Setup<'_>) -> Result<Task> {
        if !(1024..=1024 * 1024).contains(&self.request_header_maximum_size.0) {
            return Err(Error::property("Request Header Maximum Size", "it must be from 1 KB to 1 MB"));
        }
        let address: IpAddr = match given(&self.hostname) {
            None => Ipv4Addr::UNSPECIFIED.into(),
            Some("localhost") => Ipv4Addr::LOCALHOST.into(),
            Some(address) => address.trim().parse().or_blame("Hostname")?,
        };
        let asking = match self.client_authentication {
            Asking::No => ClientAuth::None,
            Asking::Want => ClientAuth::Want,
            Asking::Need => ClientAuth::Required,
        };
        if self.tls.is_none() && asking != ClientAuth::None && setup.dialect() == Dialect::Native {
            return Err(Error::property("Client Authentication", "clients have certificates only with TLS"));
        }
        let usual = ["GET", "POST", "PUT", "DELETE", "HEAD", "OPTIONS"];
        let allowed = usual.into_iter().zip([self.get, self.post, self.put, self.delete, self.head, self.options]);
        self.methods.extend(allowed.filter(|(_, is_allowed)| *is_allowed).map(|(method, _)| method.to_owned()));
        Ok(Task::listener(Server {
            address: SocketAddr::new(address, self.listening_port),
            tls: self.tls.as_ref().map(|tls| tls.server_config(asking)).transpose().or_blame("SSL Context Service")?,
            receiver: Receiver::new(setup.contents(), Rate(None), IDLE_TIMEOUT),
            settings: self,
        }))
    }
}

struct Server {
    settings: HandleHttpRequest,
    address: SocketAddr,
    tls: Option<Arc<ServerConfig>>,
    receiver: Receiver,
}

impl Listener for Server {
    async fn listen(&mut self, intake: Intake) -> Result<()> {
        let listener = weir_net::Listener::bind(self.address, self.tls.clone())?;
        intake.ready();
        let limits = Limits {
            connections: self.settings.max_connections.get(),
            head_size: self.settings.request_header_maximum_size.as_usize(),
            timeout: IDLE_TIMEOUT,
        };
        let refuse = |refusal: Refusal| {
            intake.report(format_args!("refused a request: {refusal}"));
            refusal.into_response()
        };
        let answer = async |request| match self.turn_away(&request) {
            Some(response) => response,
            None => self.answer(request, intake.clone()).await.unwrap_or_else(refuse),
        };
        serve(listener, limits, &intake.stopping(), answer).await;
        Ok(())
    }
}

impl Server {
    fn turn_away(&self, request: &Request) -> Option<Response> {
        let HandleHttpRequest { methods, allowed_paths, .. } = &self.settings;
        if !methods.iter().any(|method| method.eq_ignore_ascii_case(request.method.as_str())) {
            return Some(Response::new(StatusCode::METHOD_NOT_ALLOWED, "").with("allow", &methods.join(", ")));
        }
        let is_served = allowed_paths.as_ref().is_none_or(|paths| paths.matches(request.uri.path()).unwrap_or(false));
        (!is_served).then(|| Response::new(StatusCode::NOT_FOUND, ""))
    }

    async fn answer(&self, mut request: Request, mut intake: Intake) -> Result<Response, Refusal> {
        let (contexts, stopping) = (&self.settings.contexts, intake.stopping());
        let answered = stopping.run_until_cancelled(async {
            wait_for_room(&intake).await?;
            let mut place = contexts.enter().ok_or_else(|| Refusal::later("too many requests wait for an answer"))?;
            let id = place.id().to_string();
            for mut item in self.receive(&mut request).await? {
                item.set(CONTEXT_ID, &id);
                intake.push(item, HandleHttpRequest::SUCCESS);
            }
            let receipt = intake.commit();
            let answer = timeout(contexts.expiration, &mut place.answer).await.ok().and_then(Result::ok);
            Ok::<_, Refusal>((answer.ok_or_else(|| Refusal::later("the flow did not answer in time"))?, receipt))
        });
        let (answer, receipt) = answered.await.ok_or_else(|| Refusal::later("the agent is stopping"))??;
        if answer.status.as_u16() < 400 {
            wait_until_safe(&receipt).await?;
        }
        Ok(respond(answer))
    }

    async fn receive(&self, request: &mut Request) -> Result<Vec<Item>, Refusal> {
        let HandleHttpRequest { charset, parameters, request_max_size, multipart_request_max_size, .. } =
            &self.settings;
        let content_type = request.headers.get("Content-Type").unwrap_or_default();
        let is_type = |name: &str| content_type.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
        let has_fields = is_type("application/x-www-form-urlencoded") && !parameters.is_empty();
        let mut items = if is_type("multipart/form-data") {
            let boundary = multer::parse_boundary(content_type).map_err(Refusal::malformed)?;
            self.receiver.parts(&mut request.body, boundary, multipart_request_max_size.0).await?
        } else {
            let limit = request_max_size.map_or(u64::MAX, |size| size.0);
            let limit = if has_fields { limit.min(LARGEST_FORM) } else { limit };
            vec![self.receiver.whole(&mut request.body, false, limit).await?]
        };
        if items.is_empty() {
            return Err(Refusal::malformed("the multipart body has no part"));
        }
        let mut attributes = describe(request, self.tls.is_some(), *charset);
        let form = items[0].bytes().filter(|_| has_fields).unwrap_or_default();
        for encoded in [request.uri.query().unwrap_or_default().as_bytes(), form] {
            each_parameter(encoded, *charset, &mut |name, value| {
                let attribute = format!("http.param.{name}");
                if parameters.iter().any(|wanted| wanted == name) && attributes.get(&attribute).is_none() {
                    attributes.set(&attribute, value);
                }
            });
        }
        items.iter_mut().for_each(|item| item.set_all(&attributes));
        Ok(items)
    }
}

fn respond(Answer { status, headers, body }: Answer) -> Response {
    let response = match body {
        Content::Memory(bytes) => Response::new(status, bytes),
        large => {
            let (pieces, receiver) = mpsc::channel(1);
            let (size, mut content) = (large.len(), ContentPieces::new(large));
            // It ends with the content, or when the connection drops the receiver.
            tokio::spawn(async move {
                while let Some(piece) = content.next().await.transpose()
                    && pieces.send(piece).await.is_ok()
                {}
            });
            Response::streamed(status, receiver).with("content-length", &size.to_string())
        }
    };
    headers.iter().fold(response, |response, (name, value)| response.with(name, value))
}
