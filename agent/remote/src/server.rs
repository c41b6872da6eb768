//! Which server, and the connection to it.

use std::num::NonZeroU16;

use weir_api::prelude::*;
use weir_api::{ErrorKind, Subject};
use weir_net::{Credentials, Proxy, ProxyKind};

use crate::Remote;

/// Servers drop idle connections, often without a word, so we do it first.
pub(crate) const KEEP_IDLE: Duration = Duration::from_secs(10);

#[derive(Properties)]
pub struct Server {
    /// The server's name or address.
    #[property]
    hostname: Expr,
    /// The user.
    #[property]
    username: Expr,
    /// The user's password.
    #[property]
    password: Option<Expr<Secret>>,
    /// The limit for connecting.
    #[property(default = "30 sec")]
    connection_timeout: Duration,
    /// How long the server may stay silent.
    #[property(default = "30 sec")]
    data_timeout: Duration,
    /// A proxy. It overrides the five properties below.
    #[property]
    proxy_configuration_service: Option<Service<Option<Proxy>>>,
    /// The kind of proxy.
    #[property(default = "DIRECT")]
    proxy_type: ProxyType,
    /// The proxy's name or address.
    #[property(expand)]
    proxy_host: Option<String>,
    /// The proxy's port.
    #[property(expand)]
    proxy_port: Option<u16>,
    /// The user, if the proxy wants a login.
    #[property(expand)]
    http_proxy_username: Option<String>,
    /// That user's password.
    #[property(expand)]
    http_proxy_password: Option<Secret>,
}

#[derive(Choice, Clone, Copy)]
enum ProxyType {
    /// No proxy.
    #[choice(name = "DIRECT")]
    Direct,
    /// An HTTP proxy that allows tunnels.
    #[choice(name = "HTTP")]
    Http,
    /// A SOCKS5 proxy.
    #[choice(name = "SOCKS")]
    Socks,
}

/// Where to log in, and as whom.
#[derive(Clone, PartialEq, Eq)]
pub struct Target {
    pub host: String,
    pub port: u16,
    pub user: String,
    pub password: Option<Secret>,
    /// The path of a private key, and its passphrase.
    pub key: Option<(String, Option<Secret>)>,
}

impl Server {
    pub fn target(&self, port: &Expr<NonZeroU16>, item: &dyn Subject) -> Result<Target> {
        let host = self.hostname.text(item)?.trim().to_owned();
        if host.is_empty() || host.contains(|letter: char| letter.is_whitespace() || letter.is_control()) {
            return Err(Error::invalid(format!("{host:?} is not the name of a server")));
        }
        let password = self.password.as_ref().map(|password| password.get(item)).transpose()?;
        let password = password.map(|password| password.into_owned()).filter(|password| !password.expose().is_empty());
        Ok(Target { host, port: port.get(item)?.get(), user: self.username.text(item)?.into(), password, key: None })
    }

    pub fn proxy(&self) -> Result<Option<Proxy>> {
        let kind = match (&self.proxy_configuration_service, self.proxy_type) {
            (Some(service), _) => return Ok(Option::clone(service)),
            (None, ProxyType::Direct) => return Ok(None),
            (None, ProxyType::Http) => ProxyKind::Http,
            (None, ProxyType::Socks) => ProxyKind::Socks,
        };
        let password = self.http_proxy_password.as_ref().map(Secret::expose);
        let login = Credentials::from_settings(self.http_proxy_username.as_deref(), password);
        let host = self.proxy_host.as_deref().unwrap_or_default();
        Proxy::from_settings(kind, host, self.proxy_port, login).map(Some).or_blame("Proxy Host")
    }

    pub fn connection_timeout(&self) -> Duration {
        unless_zero(self.connection_timeout)
    }

    pub fn data_timeout(&self) -> Duration {
        unless_zero(self.data_timeout)
    }
}

/// In NiFi, 0 sets no limit.
fn unless_zero(limit: Duration) -> Duration {
    if limit.is_zero() { Duration::from_secs(24 * 60 * 60) } else { limit }
}

/// A protocol's settings.
pub trait Dialer: 'static {
    type Remote: Remote;

    /// Starts the names of attributes, such as `ftp.remote.host`.
    const PROTOCOL: &'static str;

    fn target(&self, item: &dyn Subject) -> Result<Target>;

    /// Connects and logs in.
    async fn dial(&self, target: &Target) -> Result<Self::Remote>;
}

pub(crate) fn set_server<D: Dialer>(target: &Target, item: &mut Item) {
    item.set(&format!("{}.remote.host", D::PROTOCOL), &target.host);
    item.set(&format!("{}.remote.port", D::PROTOCOL), target.port.to_string());
}

/// The connection to the latest target, if there is one.
pub struct Connection<R>(Option<(Target, R)>);

impl<R> Connection<R> {
    pub(crate) const CLOSED: Self = Self(None);

    pub(crate) async fn to<D: Dialer<Remote = R>>(&mut self, dialer: &D, target: &Target) -> Result<&mut R> {
        let open = match self.0.take().filter(|(open, _)| open == target) {
            Some(open) => open,
            None => (target.clone(), Box::pin(dialer.dial(target)).await?),
        };
        Ok(&mut self.0.insert(open).1)
    }

    pub(crate) fn is_open(&self) -> bool {
        self.0.is_some()
    }

    /// Hangs up if `result` shows that the connection may be out of step.
    pub(crate) fn after<T>(&mut self, result: Result<T>) -> Result<T> {
        self.0.take_if(|_| result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unavailable));
        result
    }
}
