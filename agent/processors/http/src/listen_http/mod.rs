mod access;
pub(crate) mod endpoint;
mod holds;
mod package;
pub(crate) mod receive;
pub(crate) mod refusal;
mod replies;

use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroUsize;

use weir_api::prelude::*;
use weir_http::StatusCode;
use weir_http::server::{Limits, serve};
use weir_record::{OptionalRecordIo, Recoder};

use self::access::{Access, AccessProperties};
use self::endpoint::Endpoint;
use self::replies::Replies;
use crate::values::Rate;

const HEAD_SIZES: std::ops::RangeInclusive<u64> = 1024..=1024 * 1024;

/// Takes in the body of each POST as an item, and answers only once the item is safe.
///
/// Bodies of any size are streamed. One with `Content-Encoding: gzip` is expanded, to at most 64 MiB plus 250 times
/// its size. Each part of a `multipart/form-data` body, up to 1,000, becomes an item. A request is taken whole or not
/// at all. `GET /<base path>/healthcheck` answers `OK`.
///
/// A body of the type `application/flowfile-v3`, `-v2` or `-v1` is a package, as `MergeContent` and NiFi's PostHTTP
/// make it. Each of its entries becomes an item with its own attributes, up to 25,000 of 16 MiB in all, and a new
/// `uuid`. The answer to `HEAD` offers these types.
///
/// A request with `x-prefer-acknowledge-uri: true` is held outside the flow, and answered with 303 and a path. A
/// `DELETE` of that path takes it in, and is answered with 200 once it is safe. After 404, which a restart also brings,
/// the sender must post again. Up to 1,024 requests or 8 MiB of memory are held.
///
/// With a Record Reader, a body that is neither multipart nor a package is converted before it is answered.
///
/// | Status | Means |
/// |---|---|
/// | 400 | The body is cut short, is not what its type or encoding says, or has a record that cannot be converted |
/// | 403 | The client's certificate does not match the patterns |
/// | 404, 405 | Another path, another method |
/// | 408 | The body stalled, or came at less than 256 bytes a second |
/// | 413, 431 | The body or the headers are too large |
/// | 415 | A compressed multipart body, or an unknown version of `application/flowfile` |
/// | 503 | The flow is full or the agent is stopping: send it again later |
///
/// An input item whose `http.type` is `response_body` sets the body, up to 1 MiB, of the answers at
/// `/<base path>/<filename>`, with its `mime.type`; an empty one removes it. These bodies outlast a restart. Other
/// input items are dead-lettered.
///
/// Only HTTP/1.1 is spoken. Tested with nginx as the client. Packages are checked against NiFi 1.28.1's packager;
/// the exchange with holds follows PostHTTP's source, and was not run against it.
#[derive(Processor)]
#[processor(name = "ListenHTTP", input = optional, serial)]
#[route(success, "The body of a request, or one part or entry of it.")]
#[writes("restlistener.remote.source.host", "The client's address.")]
#[writes("restlistener.request.uri", "The path of the request.")]
#[writes("restlistener.remote.user.dn", "The subject of the client's certificate, or `none`.")]
#[writes("restlistener.remote.issuer.dn", "The issuer of the client's certificate, or `none`.")]
#[writes("http.query", "The query of the request, if it has one. Not in flows from NiFi's Java agent.")]
#[writes("filename", "The header `filename`, if the request has it and a package gives none.")]
#[writes("record.count", "With a Record Reader: the number of records.")]
#[writes("mime.type", "With a Record Reader: the writer's media type.")]
#[writes("http.multipart.name", "A part's name.")]
#[writes("http.multipart.filename", "A part's file name.")]
#[writes("http.multipart.content.type", "A part's content type.")]
#[writes("http.multipart.size", "A part's size.")]
#[writes("http.multipart.fragments.sequence.number", "A part's place in the request, from 1.")]
#[writes("http.multipart.fragments.total.number", "The number of parts in the request.")]
#[writes("http.headers.multipart.*", "A part's headers.")]
#[difference(
    java = "Takes POST at the base path. Expands gzip, splits multipart bodies and packages, holds requests and writes `restlistener.*`.",
    cpp = "Takes POST and GET at the base path and below it; a GET makes an empty item. Bodies stay as they came."
)]
#[refused(
    "HTTP Protocols",
    "HTTP/2 is not spoken",
    unless = "HTTP_1_1",
    unless = "H2_HTTP_1_1",
    unless = "http/1.1",
    unless = "h2 http/1.1"
)]
#[refused("SSL Minimum Version", "the minimum is TLS 1.2", unless = "TLS1.2")]
#[inert("Multipart Read Buffer Size", "any content above 512 KiB goes to a file")]
#[inert("Maximum Thread Pool Size", "connections need no threads", alias = "max-thread-pool-size")]
#[inert("Batch Size", "requests are taken as they come")]
#[inert("Buffer Size", "requests are refused only when the flow is full")]
pub struct ListenHttp {
    /// The path to serve. With `/*` at its end, every path below it is served too.
    #[property(default = "contentListener", expand)]
    base_path: String,
    /// The port. With 0 the system picks one, which is logged.
    #[property(alias = "Port", cpp_default = "80", expand)]
    listening_port: u16,
    /// The address to listen on. `0.0.0.0` is every IPv4 interface, and `::` every interface.
    #[property(alias = "Listen Address", default = "0.0.0.0", native_default = "127.0.0.1", only = native, expand)]
    address: String,
    /// A second port, which alone serves the health check, and asks for no client certificate.
    #[property(name = "Listening Port for Health Check Requests", alias = "health-check-port", expand)]
    health_port: Option<u16>,
    #[property(flatten)]
    access: AccessProperties,
    /// Headers whose whole name, as the client spelt it, matches become attributes.
    #[property(name = "HTTP Headers for Attributes", alias = "HTTP Headers to receive as Attributes (Regex)")]
    header_pattern: Option<Regex>,
    #[property(flatten)]
    records: OptionalRecordIo,
    /// The status of the answer to a request that was taken in.
    #[property(default = "200")]
    return_code: u16,
    /// How long a held request waits for its confirmation.
    #[property(name = "Max Unconfirmed Flowfile Time", default = "60 secs")]
    hold_time: Duration,
    /// The most that a request's first line and headers may have, from 1 KB to 1 MB. There may be 100 headers.
    #[property(default = "8 KB", cpp_default = "16 KB")]
    request_header_maximum_size: Size,
    /// The most that a multipart body may have.
    #[property(default = "1 MB")]
    multipart_request_max_size: Size,
    /// The most that any other body may have, once expanded. Unset, only the store's quota limits it.
    #[property(only = native)]
    request_max_size: Option<Size>,
    /// The most that all clients together may send in a second, such as `1 MB`.
    #[property(name = "Max Data to Receive per Second")]
    rate: Rate,
    /// The most connections at a time. More clients wait, and idle ones make way for them.
    #[property(default = "256", only = native)]
    max_connections: NonZeroUsize,
    /// How long a connection may be idle, and how long a request may stall.
    #[property(default = "60 secs", only = native)]
    idle_timeout: Duration,
}

impl Build for ListenHttp {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let require = |holds: bool, property, fault| if holds { Ok(()) } else { Err(Error::property(property, fault)) };
        let distinct = self.listening_port == 0 || self.health_port != Some(self.listening_port);
        require(distinct, "Listening Port for Health Check Requests", "it must differ from the listening port")?;
        require((200..600).contains(&self.return_code), "Return Code", "it must be from 200 to 599")?;
        let head_size = self.request_header_maximum_size.0;
        require(HEAD_SIZES.contains(&head_size), "Request Header Maximum Size", "it must be from 1 KB to 1 MB")?;
        require(!self.idle_timeout.is_zero(), "Idle Timeout", "it must be more than zero")?;
        Ok(Task::listener(Server {
            name: setup.name().to_owned(),
            dialect: setup.dialect(),
            address: self.address.trim().parse().or_blame("Address")?,
            accepted: StatusCode::from_u16(self.return_code).or_blame("Return Code")?,
            access: Access::new(&self.access, setup.dialect())?,
            replies: Replies::new(setup.state()),
            recoder: self.records.build(setup)?,
            has_input: setup.has_input(),
            contents: setup.contents(),
            settings: self,
        }))
    }
}

struct Server {
    settings: ListenHttp,
    name: String,
    dialect: Dialect,
    address: IpAddr,
    accepted: StatusCode,
    access: Access,
    replies: Replies,
    recoder: Option<Recoder>,
    has_input: bool,
    contents: Contents,
}

impl Listener for Server {
    async fn listen(&mut self, intake: Intake) -> Result<()> {
        let settings = &self.settings;
        let bind = |port, tls| weir_net::Listener::bind(SocketAddr::new(self.address, port), tls);
        let main = bind(settings.listening_port, self.access.main.clone())?;
        let health = settings.health_port.map(|port| bind(port, self.access.health.clone())).transpose()?;
        log::info!(target: &self.name, "listening on {}", main.address());
        intake.ready();

        let limits = Limits {
            connections: settings.max_connections.get(),
            head_size: settings.request_header_maximum_size.as_usize(),
            timeout: settings.idle_timeout,
        };
        let endpoint = Endpoint::new(self, &intake);
        let stopping = intake.stopping();
        let checks = async {
            let Some(listener) = health else { return };
            serve(listener, limits, &stopping, async |request| endpoint.answer_health_check(&request)).await;
        };
        let inputs = async {
            if self.has_input {
                stopping.run_until_cancelled(self.replies.follow(&intake)).await;
            }
        };
        let requests = serve(main, limits, &stopping, async |request| endpoint.answer(request).await);
        tokio::join!(requests, checks, inputs, stopping.run_until_cancelled(endpoint.holds.expire()));
        Ok(())
    }
}
