//! How the server is reached, and who we are to it.

use weir_api::prelude::*;
use weir_http::client::{Authentication, Settings};
use weir_net::{Credentials, Proxy, ProxyKind};

use crate::AccessTokens;
use crate::values::{Rate, Reach, given, time_limit};

#[derive(Properties)]
pub(super) struct ConnectionProperties {
    #[property(flatten)]
    reach: Reach,
    /// The time for making a connection, and again for its TLS handshake.
    #[property(alias = "Socket Connect Timeout", default = "5 secs", native_default = "15 secs")]
    connection_timeout: Duration,
    /// How long the server may be silent. Below 256 bytes a second counts as silent; above, an answer may take any time.
    #[property(alias = "Read Timeout", default = "15 secs")]
    socket_read_timeout: Duration,
    /// How long the server may take nothing of a request, measured in the same way.
    #[property(default = "15 secs")]
    socket_write_timeout: Duration,
    /// A connection that was idle for longer is not used again.
    #[property(alias = "idle-timeout", default = "5 mins")]
    socket_idle_timeout: Duration,
    /// The most idle connections that each task keeps.
    #[property(alias = "max-idle-connections", default = "5")]
    socket_idle_connections: usize,
    /// The most that each task sends, such as `500 KB/s`.
    #[property(only = cpp)]
    upload_speed_limit: Rate,
    /// The most that each task receives, such as `500 KB/s`.
    #[property(only = cpp)]
    download_speed_limit: Rate,
    /// An HTTP proxy's name or address, used if no service gives a proxy.
    #[property(expand)]
    proxy_host: Option<String>,
    /// That proxy's port.
    #[property(expand)]
    proxy_port: Option<u16>,
    /// The kind of that proxy.
    #[property(default = "http", expand)]
    proxy_type: ProxyType,
    /// The user, if that proxy wants a login.
    #[property(alias = "invokehttp-proxy-user", alias = "invokehttp-proxy-username", expand)]
    proxy_username: Option<String>,
    /// That user's password.
    #[property(alias = "invokehttp-proxy-password")]
    proxy_password: Option<Secret>,
    /// The user for Basic or Digest authentication.
    #[property(alias = "Basic Authentication Username")]
    request_username: Option<String>,
    /// That user's password.
    #[property(alias = "Basic Authentication Password")]
    request_password: Option<Secret>,
    /// Answer the server's Digest challenge instead of sending the password.
    #[property(alias = "Digest Authentication", alias = "Use Digest Authentication", default = "false")]
    request_digest_authentication_enabled: bool,
    /// The source of bearer tokens.
    #[property(name = "Request OAuth2 Access Token Provider", alias = "oauth2-access-token-provider")]
    pub tokens: Option<Service<AccessTokens>>,
    /// When a token is renewed.
    #[property(
        name = "OAuth2 Access Token Refresh Strategy",
        default = "ON_TOKEN_EXPIRATION",
        native_default = "ON_UNAUTHORIZED_RESPONSE"
    )]
    pub renewal: Renewal,
    /// Follow up to 20 redirects. A login is not sent on to another server.
    #[property(alias = "Follow Redirects", default = "true")]
    response_redirects_enabled: bool,
    /// Keep answers to GET that have an `ETag` or `Last-Modified`, and download them again only if they changed.
    #[property(alias = "use-etag", alias = "Use HTTP ETag", default = "false")]
    response_cache_enabled: bool,
    /// The memory that each task may use for those answers.
    #[property(alias = "etag-max-cache-size", alias = "Maximum ETag Cache Size", default = "10MB")]
    response_cache_size: Size,
    /// What becomes of cookies.
    #[property(alias = "cookie-strategy", default = "DISABLED")]
    response_cookie_strategy: Cookies,
}

#[derive(Choice, Clone, Copy)]
enum ProxyType {
    /// An HTTP proxy, for `http` and `https` URLs alike.
    #[choice(name = "http", alias = "https")]
    Http,
    /// A SOCKS5 proxy.
    #[choice(name = "socks")]
    Socks,
}

#[derive(Choice, Clone, Copy, PartialEq)]
pub(super) enum Renewal {
    /// When it expires.
    #[choice(name = "ON_TOKEN_EXPIRATION")]
    OnExpiry,
    /// When it expires, and after an answer of 401.
    #[choice(name = "ON_UNAUTHORIZED_RESPONSE")]
    OnRefusal,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Cookies {
    /// They are ignored.
    #[choice(name = "DISABLED")]
    Disabled,
    /// Each task keeps up to 100 in memory, and sends them back.
    #[choice(name = "ACCEPT_ALL")]
    AcceptAll,
}

impl ConnectionProperties {
    pub fn settings(&self) -> Result<Settings> {
        let password = self.request_password.as_ref().map(Secret::expose);
        let login = Credentials::from_settings(given(&self.request_username), password);
        if login.is_some() && self.tokens.is_some() {
            return Err(Error::property("Request Username", "a login cannot be combined with OAuth2"));
        }
        let scheme =
            if self.request_digest_authentication_enabled { Authentication::Digest } else { Authentication::Basic };
        let reach = self.reach.settings();
        Ok(Settings {
            tls: reach.tls,
            proxy: reach.proxy.or(self.own_proxy()?),
            interface: None,
            connect_timeout: time_limit(self.connection_timeout, "Connection Timeout")?,
            read_timeout: time_limit(self.socket_read_timeout, "Socket Read Timeout")?,
            write_timeout: time_limit(self.socket_write_timeout, "Socket Write Timeout")?,
            idle_timeout: self.socket_idle_timeout,
            idle_connections: self.socket_idle_connections,
            upload_rate: self.upload_speed_limit.0,
            download_rate: self.download_speed_limit.0,
            follow_redirects: self.response_redirects_enabled,
            authentication: login.map(scheme),
            cookies: self.response_cookie_strategy == Cookies::AcceptAll,
            terse: false,
            cache: self.response_cache_enabled.then_some(self.response_cache_size.0),
        })
    }

    fn own_proxy(&self) -> Result<Option<Proxy>> {
        let Some(host) = given(&self.proxy_host) else { return Ok(None) };
        let kind = match self.proxy_type {
            ProxyType::Http => ProxyKind::Http,
            ProxyType::Socks => ProxyKind::Socks,
        };
        let password = self.proxy_password.as_ref().map(Secret::expose);
        let login = Credentials::from_settings(given(&self.proxy_username), password);
        Proxy::from_settings(kind, host, self.proxy_port, login).map(Some).or_blame("Proxy Host")
    }
}
