use std::io;
use std::num::NonZeroU32;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
use tokio::time::timeout;
use weir_api::prelude::*;
use weir_api::{Property, ValueInfo};
use weir_net::{Proxy, ProxyKind, Stream, Tls};
use weir_processors_http::shared::given;
use weir_processors_http::time_limit;
use weir_websocket::WebSocket;

use crate::endpoint::{Limits, ServiceName};

/// Says where and how `ConnectWebSocket` connects.
///
/// A login is sent at once, as Basic authentication; NiFi waits for a challenge, and answers Digest too. No extension,
/// such as compression, is offered, and redirects are not followed.
///
/// Tested against Python's websockets.
#[derive(Service)]
#[inert("Input Buffer Size", "buffers have a fixed size")]
pub struct JettyWebSocketClient {
    /// A `ws` or `wss` URI. It may use the attributes of the input of `ConnectWebSocket`.
    #[property(name = "WebSocket URI")]
    uri: Expr<Location>,
    /// Our certificate and the authorities for `wss`. Unset, the server is checked against the system's authorities.
    #[property(name = "SSL Context Service")]
    tls: Option<Service<Tls>>,
    /// The time for connecting, and again for the WebSocket handshake.
    #[property(default = "3 sec", native_default = "15 sec", expand)]
    connection_timeout: Duration,
    /// The attempts in a row before a failure is reported.
    #[property(alias = "connection-attempt-timeout", default = "3", expand)]
    connection_attempt_count: NonZeroU32,
    /// The pause after a failure or the end of a session, before connecting again.
    #[property(default = "10 sec", expand)]
    session_maintenance_interval: Duration,
    #[property(flatten)]
    limits: Limits,
    /// The user.
    #[property(expand)]
    username: Option<String>,
    /// That user's password.
    #[property(alias = "User Password", expand)]
    password: Option<Secret>,
    /// The character set of the login.
    #[property(alias = "authentication-charset", default = "US-ASCII", native_default = "UTF-8", expand)]
    authentication_header_charset: Charset,
    /// The whole `Authorization` header, instead of a login.
    #[property(expand)]
    custom_authorization: Option<Secret>,
    /// An HTTP proxy's name or address.
    #[property(name = "HTTP Proxy Host", alias = "proxy-host", expand)]
    proxy_host: Option<String>,
    /// That proxy's port.
    #[property(name = "HTTP Proxy Port", alias = "proxy-port", expand)]
    proxy_port: Option<u16>,
}

#[derive(Clone)]
pub(crate) struct Location(Uri);

impl Property for Location {
    const INFO: ValueInfo = String::INFO;

    /// The error never quotes the URI, which may hold a key.
    fn parse(text: &str) -> Result<Self, String> {
        let uri = text.trim().parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("ws" | "wss")));
        let uri = uri.filter(|uri| uri.authority().is_some_and(|authority| !authority.as_str().contains('@')));
        uri.map(Self).ok_or_else(|| "expected a URI such as wss://example.com/feed, without a login".to_owned())
    }
}

impl Provide for JettyWebSocketClient {
    type Service = Client;

    fn provide(self, setup: &mut Setup<'_>) -> Result<Client> {
        let custom = self.custom_authorization.as_ref().map(Secret::expose).filter(|header| !header.is_empty());
        let authorization = match (given(&self.username), custom) {
            (Some(_), Some(_)) => return Err(Error::property("Custom Authorization", "there is a Username too")),
            (Some(user), None) => {
                let login = format!("{user}:{}", self.password.as_ref().map_or("", Secret::expose));
                Some(format!("Basic {}", BASE64_STANDARD.encode(self.authentication_header_charset.encode(&login))))
            }
            (None, custom) => custom.map(str::to_owned),
        };
        let proxy =
            given(&self.proxy_host).map(|host| Proxy::from_settings(ProxyKind::Http, host, self.proxy_port, None));
        Ok(Client {
            name: ServiceName::of(setup),
            limits: self.limits,
            pause: time_limit(self.session_maintenance_interval, "Session Maintenance Interval")?,
            timeout: time_limit(self.connection_timeout, "Connection Timeout")?,
            attempts: self.connection_attempt_count,
            tls: self.tls.as_deref().cloned().unwrap_or_default(),
            proxy: proxy.transpose().or_blame("HTTP Proxy Host")?,
            authorization,
            uri: self.uri,
        })
    }
}

/// Opens WebSockets.
pub struct Client {
    pub(crate) name: ServiceName,
    pub(crate) limits: Limits,
    pub(crate) pause: Duration,
    pub(crate) uri: Expr<Location>,
    timeout: Duration,
    attempts: NonZeroU32,
    tls: Tls,
    proxy: Option<Proxy>,
    authorization: Option<String>,
}

/// A URI, and headers.
pub(crate) type Target = (String, Vec<(String, String)>);

impl Client {
    pub(crate) async fn open(&self, (uri, headers): &Target) -> Result<WebSocket<Stream>> {
        let Location(uri) = Location::parse(uri).map_err(Error::invalid)?;
        let mut headers: Vec<_> = headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes())).collect();
        if let Some(authorization) = &self.authorization {
            headers.retain(|(name, _)| !name.eq_ignore_ascii_case("Authorization"));
            headers.push(("Authorization", authorization.as_bytes()));
        }
        for _ in 1..self.attempts.get() {
            if let Ok(socket) = self.attempt(&uri, &headers).await {
                return Ok(socket);
            }
        }
        Ok(self.attempt(&uri, &headers).await?)
    }

    async fn attempt(&self, uri: &Uri, headers: &[(&str, &[u8])]) -> io::Result<WebSocket<Stream>> {
        let tls = (uri.scheme_str() == Some("wss")).then_some(&self.tls);
        let port = uri.port_u16().unwrap_or(if tls.is_some() { 443 } else { 80 });
        let stream =
            weir_net::connect(uri.host().unwrap_or_default(), port, tls, self.proxy.as_ref(), self.timeout).await?;
        let target = uri.query().map_or_else(|| uri.path().to_owned(), |query| format!("{}?{query}", uri.path()));
        let host = uri.authority().map_or("", |authority| authority.as_str());
        let opened = timeout(self.timeout, weir_websocket::connect(stream, host, &target, headers)).await;
        opened.map_err(|_| io::Error::other(format!("{host} did not answer the WebSocket request in time")))?
    }
}
