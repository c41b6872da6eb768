use weir_api::prelude::*;
use weir_net::{Credentials, Proxy, ProxyKind};

/// An HTTP or SOCKS5 proxy for outgoing connections.
///
/// The proxy resolves the destination's name. An HTTP proxy gets the login in the Basic scheme. Variables such as
/// `https_proxy` are never read. Tested against tinyproxy, and for SOCKS against a fake.
#[derive(Service)]
#[service(name = "StandardProxyConfigurationService", alias = "ProxyConfigurationService")]
#[refused("SOCKS Version", "only SOCKS5 is spoken", unless = "SOCKS5")]
pub struct ProxyConfigurationService {
    /// The kind of proxy.
    #[property(default = "HTTP", java_default = "DIRECT")]
    proxy_type: ProxyType,
    /// The proxy's name or address.
    #[property(expand)]
    proxy_server_host: Option<String>,
    /// The proxy's port.
    #[property(expand)]
    proxy_server_port: Option<u16>,
    /// The user, if the proxy wants a login.
    #[property(expand)]
    proxy_user_name: Option<String>,
    /// That user's password.
    #[property]
    proxy_user_password: Option<Secret>,
}

#[derive(Choice, Clone, Copy)]
enum ProxyType {
    /// No proxy.
    #[choice(name = "DIRECT")]
    Direct,
    /// An HTTP proxy. TLS passes through it in a tunnel.
    #[choice(name = "HTTP")]
    Http,
    /// A SOCKS5 proxy.
    #[choice(name = "SOCKS")]
    Socks,
}

impl Provide for ProxyConfigurationService {
    type Service = Option<Proxy>;

    fn provide(self, _: &mut Setup<'_>) -> Result<Option<Proxy>> {
        let kind = match self.proxy_type {
            ProxyType::Direct => return Ok(None),
            ProxyType::Http => ProxyKind::Http,
            ProxyType::Socks => ProxyKind::Socks,
        };
        let host = self.proxy_server_host.ok_or("a value is required").or_blame("Proxy Server Host")?;
        let password = self.proxy_user_password.as_ref().map(Secret::expose);
        let login = Credentials::from_settings(self.proxy_user_name.as_deref(), password);
        Proxy::from_settings(kind, &host, self.proxy_server_port, login).map(Some).or_blame("Proxy Server Host")
    }
}
