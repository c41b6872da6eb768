//! What each request is answered.

use tokio::time::timeout;
use weir_api::prelude::*;
use weir_http::server::{Request, Response};
use weir_http::{Method, StatusCode};
use weir_net::spaced_name;
use weir_packaging::Version;
use weir_record::Recoder;

use super::holds::{Holds, Received};
use super::package::Package;
use super::receive::Receiver;
use super::refusal::Refusal;
use super::{ListenHttp, Server};

/// How long a request waits for a busy flow before its sender is asked to come back.
const WAIT_FOR_ROOM: Duration = Duration::from_secs(10);
/// How long it waits for a disk that may be failing.
const WAIT_FOR_SAFETY: Duration = Duration::from_secs(120);
const HEALTH_CHECK: &str = "healthcheck";
const HOLDS: &str = "holds/";
/// NiFi's PostHTTP reads these in the answer to HEAD, and picks its format by them.
const OFFERS: [(&str, &str); 3] = [
    (
        "accept",
        "application/flowfile-v3,application/flowfile-v2,application/flowfile-v1,application/flowfile,*/*;q=0.8",
    ),
    ("accept-encoding", "gzip"),
    ("x-nifi-transfer-protocol-version", "3"),
];

pub(super) struct Endpoint<'a> {
    server: &'a Server,
    intake: &'a Intake,
    receiver: Receiver,
    pub holds: Holds,
    base_path: &'a str,
    takes_all_below: bool,
}

impl<'a> Endpoint<'a> {
    pub fn new(server: &'a Server, intake: &'a Intake) -> Self {
        let ListenHttp { base_path, rate, idle_timeout, hold_time, .. } = &server.settings;
        let receiver = Receiver::new(server.contents.clone(), *rate, *idle_timeout);
        let takes_all_below = server.dialect == Dialect::Cpp || base_path.ends_with('*');
        let base_path = base_path.trim_end_matches('*').trim_matches('/');
        Self { server, intake, receiver, holds: Holds::new(*hold_time), base_path, takes_all_below }
    }

    pub fn answer_health_check(&self, request: &Request) -> Response {
        match (self.below_base(request), &request.method) {
            (Some(HEALTH_CHECK), &Method::GET | &Method::HEAD) => Response::new(StatusCode::OK, "OK"),
            (Some(HEALTH_CHECK), _) => not_allowed("GET, HEAD"),
            _ => not_found(),
        }
    }

    pub async fn answer(&self, request: Request) -> Response {
        let Server { settings, dialect, replies, access, accepted, .. } = self.server;
        let Some(below) = self.below_base(&request) else { return not_found() };
        if below == HEALTH_CHECK && *dialect != Dialect::Cpp && settings.health_port.is_none() {
            return self.answer_health_check(&request);
        }
        if !access.admits(request.names.as_deref()) {
            return self.refuse(Refusal::new(StatusCode::FORBIDDEN, "the client's certificate is not authorized"));
        }
        if let Some(id) =
            below.strip_prefix(HOLDS).filter(|_| request.method == Method::DELETE && *dialect != Dialect::Cpp)
        {
            return self.confirm(id, &request).await.unwrap_or_else(|refusal| self.refuse(refusal));
        }
        let takes = request.method == Method::POST || (request.method == Method::GET && *dialect == Dialect::Cpp);
        let status = if takes { *accepted } else { StatusCode::OK };
        let reply = replies.get(below, status);
        if reply.is_none() && !below.is_empty() && !self.takes_all_below {
            return not_found();
        }
        let makes_offers = request.method == Method::HEAD && *dialect != Dialect::Cpp;
        if takes {
            match self.take(request).await {
                Ok(None) => {}
                Ok(Some(hold)) => return self.point_to(&hold),
                Err(refusal) => return self.refuse(refusal),
            }
        } else if request.method != Method::HEAD && !(request.method == Method::GET && reply.is_some()) {
            return not_allowed(if *dialect == Dialect::Cpp { "GET, HEAD, POST" } else { "HEAD, POST" });
        }
        let response = reply.unwrap_or_else(|| Response::new(status, ""));
        OFFERS.into_iter().filter(|_| makes_offers).fold(response, |response, (name, value)| response.with(name, value))
    }

    /// The rest of the path, if the request is for the base path or below it.
    fn below_base<'r>(&self, request: &'r Request) -> Option<&'r str> {
        let rest = request.uri.path().trim_start_matches('/').strip_prefix(self.base_path)?;
        if rest.is_empty() || self.base_path.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
    }

    fn refuse(&self, refusal: Refusal) -> Response {
        self.intake.report(format_args!("refused a request: {refusal}"));
        refusal.into_response()
    }

    /// Returns the id of the hold, if the sender asks for one.
    async fn take(&self, request: Request) -> Result<Option<String>, Refusal> {
        let wants_hold =
            request.headers.get("x-prefer-acknowledge-uri").is_some_and(|it| it.eq_ignore_ascii_case("true"));
        let owner = request.names.clone();
        let stopping = self.intake.stopping();
        let received = stopping.run_until_cancelled(async {
            wait_for_room(self.intake).await?;
            self.receive(request).await
        });
        let received = received.await.ok_or_else(|| Refusal::later("the agent is stopping"))??;
        if wants_hold && self.server.dialect != Dialect::Cpp {
            return self.holds.add(received, owner).map(Some);
        }
        self.commit(received).await.map(|()| None)
    }

    fn point_to(&self, hold: &str) -> Response {
        let path = format!("/{}/{HOLDS}{hold}", self.base_path).replace("//", "/");
        let response = Response::new(StatusCode::SEE_OTHER, path.clone()).with("content-type", "text/plain");
        response.with("location", &path).with("x-location-uri-intent", "flowfile-hold")
    }

    async fn confirm(&self, hold: &str, request: &Request) -> Result<Response, Refusal> {
        let lapsed = || Refusal::new(StatusCode::NOT_FOUND, "the hold is unknown or has lapsed");
        let received = self.holds.take(hold, request.names.as_deref()).ok_or_else(lapsed)?;
        self.commit(received).await.map(|()| Response::new(StatusCode::OK, ""))
    }

    async fn commit(&self, received: Received) -> Result<(), Refusal> {
        let mut intake = self.intake.clone();
        let receipt = match received {
            Received::Items(items) => {
                items.into_iter().for_each(|item| intake.push(item, ListenHttp::SUCCESS));
                intake.commit()
            }
            Received::Package(package) => {
                let committed = package.commit(&mut intake, self.server.contents.clone(), ListenHttp::SUCCESS).await;
                committed.map_err(|error| Refusal::later(format_args!("cannot store the package: {error}")))?
            }
        };
        wait_until_safe(&receipt).await
    }

    async fn receive(&self, mut request: Request) -> Result<Received, Refusal> {
        let Server { settings, dialect, .. } = self.server;
        let as_it_came = *dialect == Dialect::Cpp;
        let header = |name| request.headers.get(name).filter(|_| !as_it_came).unwrap_or_default();
        let (content_type, coding) = (header("Content-Type"), header("Content-Encoding"));
        let gzip = coding.eq_ignore_ascii_case("gzip") || header("flowfile-gzipped").eq_ignore_ascii_case("true");
        let is_type = |name: &str| content_type.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
        let unsupported =
            |what| Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, format_args!("{what} is not supported"));
        let version = Version::of_media_type(content_type);
        if version.is_none() && is_type("application/flowfile") {
            return Err(unsupported("this version of FlowFile packaging"));
        }
        let is_multipart = is_type("multipart/form-data");
        let mut items = if is_multipart {
            if gzip {
                return Err(unsupported("a compressed multipart body"));
            }
            let boundary = multer::parse_boundary(content_type).map_err(Refusal::malformed)?;
            self.receiver.parts(&mut request.body, boundary, settings.multipart_request_max_size.0).await?
        } else {
            let limit = settings.request_max_size.map_or(u64::MAX, |size| size.0);
            vec![self.receiver.whole(&mut request.body, gzip, limit).await?]
        };
        if gzip {
            // They no longer describe the content.
            request.headers.remove("Content-Encoding");
            request.headers.remove("Content-Length");
        }
        if version.is_some() {
            // They describe the package, not its entries.
            request.headers.remove("Content-Type");
            request.headers.remove("Content-Length");
        }
        items.iter_mut().try_for_each(|item| self.describe(&request, item)).map_err(Refusal::malformed)?;
        match (version, &self.server.recoder) {
            (Some(version), _) => Package::check(version, items.remove(0)).await.map(Received::Package),
            (None, Some(recoder)) if !is_multipart => convert(recoder, items).await.map(Received::Items),
            (None, _) => Ok(Received::Items(items)),
        }
    }

    fn describe(&self, request: &Request, item: &mut Item) -> Result<()> {
        let Server { settings, dialect, .. } = self.server;
        if let Some(pattern) = &settings.header_pattern {
            for (name, value) in request.headers.joined() {
                if pattern.matches(name)? {
                    item.set(name, value);
                }
            }
        }
        if let Some(filename) = request.headers.get("filename").filter(|name| !name.is_empty()) {
            item.set("filename", filename);
        }
        if let Some(query) = request.uri.query().filter(|_| *dialect != Dialect::Java) {
            item.set("http.query", query);
        }
        // Last, so that no header can pose as one of them.
        if *dialect != Dialect::Cpp {
            let (subject, issuer) =
                request.names.as_deref().map(|it| (spaced_name(&it.subject), spaced_name(&it.issuer))).unzip();
            item.set("restlistener.remote.source.host", request.peer.ip().to_string());
            item.set("restlistener.request.uri", request.uri.path());
            item.set("restlistener.remote.user.dn", subject.as_deref().unwrap_or("none"));
            item.set("restlistener.remote.issuer.dn", issuer.as_deref().unwrap_or("none"));
        }
        Ok(())
    }
}

pub async fn wait_for_room(intake: &Intake) -> Result<(), Refusal> {
    if intake.has_room() || (!intake.is_held() && timeout(WAIT_FOR_ROOM, intake.room_now()).await.is_ok()) {
        return Ok(());
    }
    Err(Refusal::later("the flow is full"))
}

pub async fn wait_until_safe(receipt: &Receipt) -> Result<(), Refusal> {
    timeout(WAIT_FOR_SAFETY, receipt.safe_soon()).await.map_err(|_| Refusal::later("the store is not working"))
}

async fn convert(recoder: &Recoder, mut items: Vec<Item>) -> Result<Vec<Item>, Refusal> {
    let converted = recoder.run(items.iter().map(Item::len).sum(), move |reader, writer| {
        for item in &mut items {
            reader.rewrite(writer, item, |record, _, set| set.write(record))?;
        }
        Ok(items)
    });
    converted.await.map_err(|error: Error| match error.kind() {
        weir_api::ErrorKind::Invalid => Refusal::malformed(error),
        _ => Refusal::later(error),
    })
}

fn not_found() -> Response {
    Refusal::new(StatusCode::NOT_FOUND, "nothing is served at this path").into_response()
}

fn not_allowed(methods: &str) -> Response {
    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, format_args!("use {methods}")).into_response().with("allow", methods)
}
