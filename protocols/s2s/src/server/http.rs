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

use super::download::Download;
use super::{Destination, MOST_CONNECTIONS, Origin, Port, Server, host_and_port};
use crate::beside::{Waiter, beside};
use crate::decode::read_packets;
use crate::wire::{Code, Framing};
use crate::{BatchLimits, random_id, rest};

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
    download: RefCell<Option<Download<'a>>>,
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
            (
                method,
                ["nifi-api", "data-transfer", kind @ ("input-ports" | "output-ports"), port, "transactions", rest @ ..],
            ) => match (method, rest) {
                ("POST", []) => self.begin(port, *kind == "output-ports", &request),
                ("POST" | "GET", [id, "flow-files"]) => {
                    let transaction = self.find(id, &request)?;
                    Ok(match (method, transaction.port.is_output) {
                        ("POST", false) => self.upload(&transaction, request).await,
                        ("GET", true) => self.download(id, &transaction, &request).await,
                        _ => Response::new(StatusCode::METHOD_NOT_ALLOWED, ""),
                    })
                }
                ("PUT", [id]) => self.find(id, &request).map(|_| result(StatusCode::OK, Code::CONTINUE)),
                ("DELETE", [id]) => self.end(id, &request).await,
                _ => Ok(Response::new(StatusCode::METHOD_NOT_ALLOWED, "")),
            },
            _ => Ok(Response::new(StatusCode::NOT_FOUND, "only site-to-site is served here")),
        }
    }

    fn describe(&self) -> Response {
        let site = &self.server.site;
        let port = |port: &Port| json!({ "id": port.id, "name": port.name, "comments": "", "state": "RUNNING" });
        let [inputs, outputs]: [Vec<_>; 2] =
            [false, true].map(|is_output| site.ports.iter().filter(|it| it.is_output == is_output).map(port).collect());
        let mut controller = json!({
            "id": site.id,
            "instanceId": site.id,
            "name": site.name,
            "siteToSiteSecure": site.is_secure,
            "remoteSiteHttpListeningPort": self.http_port,
            "inputPorts": inputs,
            "inputPortCount": inputs.len(),
            "outputPorts": outputs,
            "outputPortCount": outputs.len(),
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

    fn begin(&self, port: &str, is_output: bool, request: &Request) -> Result<Response, Code> {
        let port =
            Some(self.server.open_port(port)?).filter(|it| it.is_output == is_output).ok_or(Code::UNKNOWN_PORT)?;
        let mut open = self.open.borrow_mut();
        if open.len() >= MOST_TRANSACTIONS {
            return Err(Code::FULL);
        }
        let id = random_id();
        let scheme = if self.server.site.is_secure { "https" } else { "http" };
        let location = format!("{scheme}://{}{}/{id}", authority(request), request.uri.path().trim_end_matches('/'));
        let (owner, touched) = (request.names.clone(), Instant::now().into());
        open.insert(id, Rc::new(Transaction { port, owner, touched, received: None.into(), download: None.into() }));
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
        let framing = framing(&request);
        let Request { body, peer, .. } = request;
        let mut inbox = self.server.destination.inbox();
        transaction.received.set(None);
        let read = async {
            let _turn = self.server.turn_to_read().await?;
            beside(move |waiter| {
                let mut body = BodyReader { body, waiter, chunk: Bytes::new() };
                read_packets(&mut body, framing, &mut inbox).map(|sum| (inbox, sum))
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

    async fn download(&self, id: &str, transaction: &Transaction<'a, D::Inbox>, request: &Request) -> Response {
        let limits = BatchLimits::asked_for(BatchLimits::NAMES.map(|(_, header)| request.headers.get(header)));
        transaction.download.take();
        let Some(offer) = self.server.destination.offer(limits).await else {
            // Clients do not end a transaction without data.
            self.open.borrow_mut().remove(id);
            return Response::new(StatusCode::OK, "");
        };
        let (download, body) = Download::start(offer, framing(request), limits);
        transaction.download.replace(Some(download));
        Response::streamed(StatusCode::ACCEPTED, body).with("content-type", "application/octet-stream")
    }

    async fn end(&self, id: &str, request: &Request) -> Result<Response, Code> {
        let transaction = self.find(id, request)?;
        self.open.borrow_mut().remove(id);
        let parameter = |start| request.uri.query()?.split('&').find_map(|pair| pair.strip_prefix(start));
        match parameter("responseCode=").and_then(|code| code.parse().ok()).map(Code) {
            Some(Code::CONFIRM) => {}
            Some(Code::CANCEL) => return Ok(result(StatusCode::OK, Code::CANCEL)),
            Some(Code::BAD_CHECKSUM) => {
                self.server.report_failure(request.peer, &Code::BAD_CHECKSUM.refusal(""));
                return Ok(result(StatusCode::OK, Code::CANCEL));
            }
            _ => return Ok(Response::new(StatusCode::BAD_REQUEST, "responseCode must be 12, 15 or 19")),
        }
        if let Some(download) = transaction.download.take() {
            if download.confirm(parameter("checksum=").and_then(|checksum| checksum.parse().ok())) {
                return Ok(result(StatusCode::OK, Code::CONFIRM));
            }
            self.server.report_failure(request.peer, &Code::BAD_CHECKSUM.refusal(""));
            return Ok(result(StatusCode::BAD_REQUEST, Code::BAD_CHECKSUM));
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

    /// Rolls back what clients have left. One that is still moving data has not, whether or not it says so.
    async fn expire(&self) {
        loop {
            self.has_begun.notified().await;
            while !self.open.borrow().is_empty() {
                tokio::time::sleep(TIME_TO_LIVE / 2).await;
                let mut open = self.open.borrow_mut();
                let downloading =
                    open.values().filter(|it| it.download.borrow().as_ref().is_some_and(Download::is_moving));
                downloading.for_each(|it| it.touched.set(Instant::now()));
                open.retain(|_, it| Rc::strong_count(it) > 1 || it.touched.get().elapsed() < TIME_TO_LIVE);
            }
        }
    }
}

fn framing(request: &Request) -> Framing {
    let compressed = request.headers.get(rest::COMPRESSION).is_some_and(|value| value.eq_ignore_ascii_case("true"));
    Framing { compressed, has_codes: false }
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
