//! The settings of a remote process group and one of its ports.

use std::num::NonZeroUsize;

use weir_api::prelude::*;
use weir_net::{Credentials, Proxy, ProxyKind, Tls};
use weir_s2s::BatchLimits;
use weir_s2s::client::{Direction, Settings, Transport};

#[derive(Properties)]
pub(crate) struct Remote {
    /// The site, such as `https://nifi.example.com:8443/nifi`. Of several, the first that answers is asked for the
    /// site's nodes. Data then goes to the host names that the site gives for them.
    #[property(name = "URL", alias = "URLs", expand)]
    urls: Vec<String>,
    /// The id or the name of the site's port.
    #[property(expand)]
    port: String,
    /// The name to look for if the site does not list `Port`, as when the port was made anew.
    #[property(expand)]
    fallback_port_name: Option<String>,
    /// How data travels.
    #[property(alias = "Transport", default = "RAW", native_default = "HTTP")]
    transport_protocol: Protocol,
    /// Compress each item on the way.
    #[property(alias = "Compression", default = "false")]
    use_compression: bool,
    /// The client certificate, and the authorities for the site. Unset, the system's authorities are believed.
    #[property(name = "SSL Context Service")]
    tls: Option<Service<Tls>>,
    /// The most items in a transaction.
    #[property(default = "1024")]
    batch_count: NonZeroUsize,
    /// A transaction ends with the item that reaches this size.
    #[property]
    batch_size: Option<Size>,
    /// A transaction ends with the item that is under way after this long.
    #[property(default = "500 ms")]
    batch_duration: Duration,
    /// How long a node may be silent. A transfer that keeps moving has no time limit.
    #[property(alias = "Communications Timeout", default = "30 secs")]
    timeout: Duration,
    /// How long a node is left alone once it is full, and how long others are preferred once it has failed.
    #[property(default = "10 secs")]
    peer_penalty: Duration,
    /// The interface to connect through, such as `wwan0`, whatever the routes prefer. Before Linux 5.7 that needs the
    /// capability `CAP_NET_RAW`.
    #[property(expand)]
    local_network_interface: Option<String>,
    /// An HTTP proxy. The RAW transport asks it for a tunnel.
    #[property(expand)]
    proxy_host: Option<String>,
    /// The proxy's port.
    #[property(expand)]
    proxy_port: Option<u16>,
    /// The user for the proxy.
    #[property(alias = "Proxy Username", expand)]
    proxy_user: Option<String>,
    /// That user's password.
    #[property]
    proxy_password: Option<Secret>,
}

#[derive(Choice, Clone, Copy)]
enum Protocol {
    /// Over a port of its own, which NiFi opens only with `nifi.remote.input.socket.port`.
    #[choice(name = "RAW")]
    Raw,
    /// Over the site's web port.
    #[choice(name = "HTTP")]
    Http,
}

impl Remote {
    pub fn settings(self, direction: Direction) -> Result<Settings> {
        require(!self.urls.is_empty(), "URL", "a value is required")?;
        require(!self.port.is_empty(), "Port", "a value is required")?;
        check_timeout(self.timeout)?;
        let login =
            Credentials::from_settings(self.proxy_user.as_deref(), self.proxy_password.as_ref().map(Secret::expose));
        let host = self.proxy_host.filter(|host| !host.is_empty());
        require(host.is_some() || (login.is_none() && self.proxy_port.is_none()), "Proxy Host", "a value is required")?;
        let proxy = host.map(|host| Proxy::from_settings(ProxyKind::Http, &host, self.proxy_port, login));
        Ok(Settings {
            urls: self.urls.iter().map(|url| url.parse().or_blame("URL")).collect::<Result<_>>()?,
            port: [self.port].into_iter().chain(self.fallback_port_name).collect(),
            direction,
            transport: match self.transport_protocol {
                Protocol::Raw => Transport::Raw,
                Protocol::Http => Transport::Http,
            },
            compressed: self.use_compression,
            limits: BatchLimits {
                count: Some(self.batch_count.get()),
                size: self.batch_size.map(|size| size.0).filter(|&size| size > 0),
                duration: Some(self.batch_duration).filter(|duration| !duration.is_zero()),
            },
            tls: self.tls.as_deref().cloned().unwrap_or_default(),
            proxy: proxy.transpose().or_blame("Proxy Host")?,
            interface: self.local_network_interface.filter(|name| !name.is_empty()),
            timeout: self.timeout,
            penalty: self.peer_penalty,
        })
    }
}

pub(crate) fn require(holds: bool, property: &str, fault: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::property(property, fault)) }
}

pub(crate) fn check_timeout(timeout: Duration) -> Result<()> {
    require(!timeout.is_zero(), "Timeout", "it must be more than zero")
}
