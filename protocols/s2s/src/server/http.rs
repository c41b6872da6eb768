//! The server's side of discovery and of the HTTP transport.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io::{self, BufRead, Read};
use std::rc::Rc;
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use serde_json::{Value, json};
use tokio::sync::Notify;
use weir_http::StatusCode;
use weir_http::server::{Limits, Request, RequestBody, Response};
use weir_net::{Listener, PeerNames};

use super::{Destination, MOST_CONNECTIONS, Origin, Port, Server, host_and_port};
use crate::beside::{Waiter, beside};
use crate::decode::read_packets;
use crate::wire::{Code, Framing};
use crate::{random_id, rest};

const TIME_TO_LIVE: Duration = Duration::from_secs(30);
const MOST_TRANSACTIONS: usize = 256;

pub async fn serve(server: &Server<'_, impl Destination>, listener: Listener, raw_port: Option<u16>) {
    let http_port = listener.address().port();
    let api = Api { server, http_port, raw_port, open: RefCell::default(), has_begun: Notify::new() };
    let limits = Limits { connections: MOST_CONNECTIONS, head_size: 16 * 1024, timeout: server.site.timeout };
    let answer = async |request| {
        let response = api.answer(request).await.unwrap_or_else(refusal);
        response.with(rest::VERSION, "1").with(rest::TIME_TO_LIVE, &TIME_TO_LIVE.as_secs().to_string())
    };
    tokio::select! {
        () = weir_http::server::serve(listener, limits, server.stopping, answer) => {}
        () = api.expire() => {}
    }
}

struct Api<'a, D: Destination> {
    server: &'a Server<'a, D>,
    http_port: u16,
    raw_port: Option<u16>,
    open: RefCell<HashMap<String, Rc<Transaction<'a, D::Inbox>>>>,
    has_begun: Notify,
}

struct Transaction<'a, I> {
    port: &'a Port,
    owner: Option<Rc<PeerNames>>,
    touched: Cell<Instant>,
    received: Cell<Option<I>>,
}

impl<'a, D: Destination> Api<'a, D> {
    async fn answer(&self, mut request: Request) -> Result<Response, Code> {
        self.server.authorize(request.names.as_deref())?;
        let uri = request.uri.clone();
        let path: Vec<_> = uri.path().split('/').filter(|part| !part.is_empty()).collect();
        if path.last() != Some(&"flow-files") {
            // An empty body in chunks must be read for the connection to stay open.
            request.body.chunk().await.map_err(|_| Code::ABORT)?;
        }
        match (request.method.clone().as_str(), &path[..]) {
            ("GET", ["nifi-api", "site-to-site"]) => Ok(self.describe()),
            ("GET", ["nifi-api", "site-to-site", "peers"]) => Ok(self.peers(&request)),
            (method, ["nifi-api", "data-transfer", "input-ports", port, "transactions", rest @ ..]) => {
                match (method, rest) {
                    ("POST", []) => self.begin(port, &request),
                    ("POST", [id, "flow-files"]) => Ok(self.upload(&*self.find(id, &request)?, request).await),
                    ("PUT", [id]) => self.find(id, &request).map(|_| result(StatusCode::OK, Code::CONTINUE)),
                    ("DELETE", [id]) => self.end(id, &request).await,
                    _ => Ok(Response::new(StatusCode::METHOD_NOT_ALLOWED, "")),
                }
            }
            _ => Ok(Response::new(StatusCode::NOT_FOUND, "only site-to-site input ports are served here")),
        }
    }

    fn describe(&self) -> Response {
        let site = &self.server.site;
        let port = |port: &Port| json!({ "id": port.id, "name": port.name, "comments": "", "state": "RUNNING" });
        let mut controller = json!({
            "id": site.id,
            "instanceId": site.id,
            "name": site.name,
            "siteToSiteSecure": site.is_secure,
            "remoteSiteHttpListeningPort": self.http_port,
            "inputPorts": site.ports.iter().map(port).collect::<Vec<_>>(),
            "inputPortCount": site.ports.len(),
            "outputPorts": [],
            "outputPortCount": 0,
        });
        if let Some(port) = self.raw_port {
            controller["remoteSiteListeningPort"] = port.into();
        }
        reply(StatusCode::OK, &json!({ "controller": controller }))
    }

    fn peers(&self, request: &Request) -> Response {
        let (authority, secure) = (authority(request), self.server.site.is_secure);
        let (host, port) = host_and_port(authority).unwrap_or((authority, if secure { 443 } else { 80 }));
        let peer = json!({ "hostname": host, "port": port, "secure": secure, "flowFileCount": 0 });
        reply(StatusCode::OK, &json!({ "peers": [peer] }))
    }

    fn begin(&self, port: &str, request: &Request) -> Result<Response, Code> {
        let port = self.server.open_port(port)?;
        let mut open = self.open.borrow_mut();
        if open.len() >= MOST_TRANSACTIONS {
            return Err(Code::FULL);
        }
        let id = random_id();
        let scheme = if self.server.site.is_secure { "https" } else { "http" };
        let location = format!("{scheme}://{}{}/{id}", authority(request), request.uri.path().trim_end_matches('/'));
        let (owner, touched) = (request.names.clone(), Instant::now().into());
        open.insert(id, Rc::new(Transaction { port, owner, touched, received: Cell::new(None) }));
        self.has_begun.notify_one();
        let response = result(StatusCode::CREATED, Code::PROPERTIES_OK);
        Ok(response.with("location", &location).with("x-location-uri-intent", "transaction-url"))
    }

    fn find(&self, id: &str, request: &Request) -> Result<Rc<Transaction<'a, D::Inbox>>, Code> {
        let open = self.open.borrow();
        let transaction = open.get(id).filter(|found| found.owner == request.names).ok_or(Code::ABORT)?;
        transaction.touched.set(Instant::now());
        Ok(Rc::clone(transaction))
    }

    async fn upload(&self, transaction: &Transaction<'_, D::Inbox>, request: Request) -> Response {
        let Request { headers, body, peer, .. } = request;
        let compressed = headers.get(rest::COMPRESSION).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let mut inbox = self.server.destination.inbox();
        transaction.received.set(None);
        let read = async {
            let _turn = self.server.turn_to_read().await?;
            beside(move |waiter| {
                let mut body = BodyReader { body, waiter, chunk: Bytes::new() };
                read_packets(&mut body, Framing { compressed, has_codes: false }, &mut inbox).map(|sum| (inbox, sum))
            })
            .await
        };
        match self.server.unless_stopping(read).await {
            Ok((inbox, checksum)) => {
                transaction.received.set(Some(inbox));
                transaction.touched.set(Instant::now());
                Response::new(StatusCode::ACCEPTED, checksum.to_string()).with("content-type", "text/plain")
            }
            Err(error) => self.failure(peer, &error),
        }
    }

    async fn end(&self, id: &str, request: &Request) -> Result<Response, Code> {
        let transaction = self.find(id, request)?;
        self.open.borrow_mut().remove(id);
        let mut query = request.uri.query().unwrap_or_default().split('&');
        let code = query.find_map(|pair| pair.strip_prefix("responseCode=")?.parse().ok()).map(Code);
        match code {
            Some(Code::CONFIRM) => {}
            Some(Code::CANCEL) => return Ok(result(StatusCode::OK, Code::CANCEL)),
            Some(Code::BAD_CHECKSUM) => {
                self.server.report_failure(request.peer, &Code::BAD_CHECKSUM.refusal(""));
                return Ok(result(StatusCode::OK, Code::CANCEL));
            }
            _ => return Ok(Response::new(StatusCode::BAD_REQUEST, "responseCode must be 12, 15 or 19")),
        }
        let inbox = transaction.received.take().ok_or(Code::ABORT)?;
        let origin = Origin { port: transaction.port, peer: request.peer, names: request.names.as_deref() };
        Ok(match self.server.commit(inbox, origin).await {
            Ok(code) => result(StatusCode::OK, code),
            Err(error) => self.failure(request.peer, &error),
        })
    }

    fn failure(&self, peer: std::net::SocketAddr, error: &io::Error) -> Response {
        self.server.report_failure(peer, error);
        let is_bad = matches!(error.kind(), io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof);
        Response::new(if is_bad { StatusCode::BAD_REQUEST } else { StatusCode::SERVICE_UNAVAILABLE }, error.to_string())
    }

    /// Rolls back what clients have left. One that is still uploading has not, whether or not it says so.
    async fn expire(&self) {
        loop {
            self.has_begun.notified().await;
            while !self.open.borrow().is_empty() {
                tokio::time::sleep(TIME_TO_LIVE / 2).await;
                let mut open = self.open.borrow_mut();
                open.retain(|_, it| Rc::strong_count(it) > 1 || it.touched.get().elapsed() < TIME_TO_LIVE);
            }
        }
    }
}

fn authority(request: &Request) -> &str {
    request.headers.get("Host").unwrap_or("localhost")
}

fn reply(status: StatusCode, body: &Value) -> Response {
    Response::new(status, body.to_string()).with("content-type", rest::JSON)
}

fn result(status: StatusCode, code: Code) -> Response {
    reply(status, &json!({ "responseCode": code.0, "flowFileSent": 0, "message": "" }))
}

fn refusal(code: Code) -> Response {
    let status = match code {
        Code::UNAUTHORIZED => StatusCode::FORBIDDEN,
        Code::FULL => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::NOT_FOUND,
    };
    result(status, code)
}

struct BodyReader {
    body: RequestBody,
    waiter: Waiter,
    chunk: Bytes,
}

impl BufRead for BodyReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.chunk.is_empty()
            && let Some(chunk) = self.waiter.wait(self.body.chunk())?
        {
            self.chunk = chunk;
        }
        Ok(&self.chunk)
    }

    fn consume(&mut self, amount: usize) {
        self.chunk.advance(amount);
    }
}

impl Read for BodyReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?.read(buffer).inspect(|&count| self.consume(count))
    }
}
