//! What GetHTTP and PostHTTP share.

use std::sync::Arc;

use parking_lot::Mutex;
use weir_api::ErrorKind;
use weir_api::prelude::*;
use weir_http::Method;
use weir_http::client::{self, Authentication, Cancel, Client, Request, Response, Settings, Url};
use weir_net::{Credentials, Proxy, ProxyKind};
use weir_processors_http::shared::{AGENT, Reach, given, is_token, one_line, refusal_kind};
use weir_processors_http::time_limit;

#[derive(Properties)]
pub(crate) struct ClientProperties {
    #[property(flatten)]
    reach: Reach,
    /// The time for making a connection, and again for its TLS handshake.
    #[property(default = "30 sec")]
    connection_timeout: Duration,
    /// How long the server may be silent, or take nothing.
    #[property(default = "30 sec")]
    data_timeout: Duration,
    /// The user for Basic authentication.
    #[property]
    username: Option<String>,
    /// That user's password.
    #[property]
    password: Option<Secret>,
    /// The `User-Agent` header. Unset, it is weir and its version.
    #[property]
    user_agent: Option<String>,
    /// An HTTP proxy's name or address, used if no service gives a proxy.
    #[property(expand)]
    proxy_host: Option<String>,
    /// That proxy's port.
    #[property(expand)]
    proxy_port: Option<u16>,
}

impl ClientProperties {
    pub fn settings(&self) -> Result<Settings> {
        let reach = self.reach.settings();
        let proxy =
            given(&self.proxy_host).map(|host| Proxy::from_settings(ProxyKind::Http, host, self.proxy_port, None));
        let login = Credentials::from_settings(given(&self.username), self.password.as_ref().map(Secret::expose));
        Ok(Settings {
            proxy: reach.proxy.clone().or(proxy.transpose().or_blame("Proxy Host")?),
            connect_timeout: time_limit(self.connection_timeout, "Connection Timeout")?,
            read_timeout: time_limit(self.data_timeout, "Data Timeout")?,
            write_timeout: self.data_timeout,
            authentication: login.map(Authentication::Basic),
            follow_redirects: false,
            ..reach
        })
    }

    pub fn request<'a>(&self, method: Method, url: &Url) -> Request<'a> {
        let mut request = Request::new(method, url.clone());
        request.headers.add("User-Agent", one_line(given(&self.user_agent).unwrap_or(AGENT)));
        request
    }
}

/// A blocking client, whose request ends when its processor does.
pub(crate) struct Shared {
    pub client: Arc<Mutex<Client>>,
    cancel: Cancel,
}

impl Shared {
    pub fn new(settings: Settings) -> Self {
        let client = Client::new(settings);
        Self { cancel: client.canceller(), client: Arc::new(Mutex::new(client)) }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.cancel.cancel();
    }
}

pub(crate) fn send(client: &mut Client, request: Request) -> Result<Response> {
    client.send(request).map_err(|error| match error {
        client::Error::Invalid(_) => Error::invalid(error),
        client::Error::Io(_) if client.reached_server() => Error::refused(error),
        client::Error::Io(_) => Error::unavailable(error),
    })
}

/// The error for an answer that is not the wanted one.
pub(crate) fn refusal(mut answer: Response) -> Error {
    let (tls_fault, wait) = (answer.tls_fault(), answer.retry_after());
    answer.discard();
    let kind = if tls_fault.is_some() { ErrorKind::Unavailable } else { refusal_kind(answer.status, wait) };
    let reason = tls_fault.unwrap_or(&answer.reason);
    let error = Error::new(kind, format_args!("{} answered {} {reason:.80}", answer.url.host(), answer.status));
    wait.into_iter().fold(error, Error::retry_after)
}

pub(crate) fn check_header_names(headers: &Dynamic<Expr>) -> Result<()> {
    match headers.iter().find(|(name, _)| !is_token(name)) {
        Some((name, _)) => Err(Error::property(name, "this is neither a property nor a valid header name")),
        None => Ok(()),
    }
}
