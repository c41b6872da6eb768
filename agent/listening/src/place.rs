//! Where a listener listens, and whom it lets in.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use weir_api::prelude::*;
use weir_net::Tls;
use weir_net::rustls::ServerConfig;

use crate::udp;

#[derive(Properties)]
pub struct Binding {
    /// The IP address to listen on; `0.0.0.0` or `::` for all. Unless it or an interface is given, a native flow
    /// listens on `127.0.0.1` and an imported one on all.
    #[property(alias = "Listen Address", expand, only = native)]
    address: Option<String>,
    /// Listens on the address of this interface, such as `eth0`. An IPv4 address is preferred.
    #[property(expand, only = java)]
    local_network_interface: Option<String>,
}

pub enum Place {
    Address(IpAddr),
    Interface(String),
    Everywhere,
}

impl Binding {
    pub fn place(&self, dialect: Dialect) -> Result<Place> {
        let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        Ok(match (given(&self.address), given(&self.local_network_interface)) {
            (Some(_), Some(_)) => return Err(Error::property("Address", "give an address or an interface, not both")),
            (Some(address), None) if address == "localhost" => Place::Address(Ipv4Addr::LOCALHOST.into()),
            (Some(address), None) => Place::Address(address.parse().or_blame("Address")?),
            (None, Some(interface)) => Place::Interface(interface),
            (None, None) if dialect == Dialect::Native => Place::Address(Ipv4Addr::LOCALHOST.into()),
            (None, None) => Place::Everywhere,
        })
    }
}

impl Place {
    /// Asked at each attempt to listen, since an interface may get its address late.
    pub fn address(&self) -> Result<IpAddr> {
        match self {
            Self::Address(address) => Ok(*address),
            Self::Everywhere => {
                let has_ipv6 = socket2::Socket::new(socket2::Domain::IPV6, socket2::Type::DGRAM, None).is_ok();
                Ok(if has_ipv6 { Ipv6Addr::UNSPECIFIED.into() } else { Ipv4Addr::UNSPECIFIED.into() })
            }
            Self::Interface(name) => {
                let all = nix::ifaddrs::getifaddrs().or_unavailable("cannot list the network interfaces")?;
                let own =
                    all.filter(|found| found.interface_name == *name).filter_map(|found| udp::ip_of(&found.address?));
                own.min_by_key(IpAddr::is_ipv6)
                    .ok_or_else(|| Error::unavailable(format!("there is no interface `{name}` with an address")))
            }
        }
    }
}

#[derive(Properties)]
pub struct Security {
    /// Makes TCP connections use TLS.
    #[property(name = "SSL Context Service")]
    pub tls: Option<Service<Tls>>,
    /// Whether TLS clients must show a certificate. Unless it is given, a native flow requires one if the service
    /// names authorities to trust.
    #[property(alias = "Client Authentication", java_default = "REQUIRED", cpp_default = "NONE")]
    client_auth: Option<ClientAuth>,
}

#[derive(Clone, Copy, Choice)]
enum ClientAuth {
    /// No certificate is asked for.
    #[choice(name = "NONE")]
    None,
    /// A certificate is checked if the client has one.
    #[choice(name = "WANT")]
    Want,
    /// A client without a trusted certificate is refused.
    #[choice(name = "REQUIRED")]
    Required,
}

impl Security {
    pub fn server_config(&self) -> Result<Option<Arc<ServerConfig>>> {
        let Some(tls) = &self.tls else { return Ok(None) };
        let client_auth = match self.client_auth {
            Some(ClientAuth::Required) => weir_net::ClientAuth::Required,
            None if tls.has_trust() => weir_net::ClientAuth::Required,
            Some(ClientAuth::Want) => weir_net::ClientAuth::Want,
            Some(ClientAuth::None) | None => weir_net::ClientAuth::None,
        };
        tls.server_config(client_auth).map(Some).or_blame("SSL Context Service")
    }
}

/// An error in a native flow, and a warning in an imported one.
pub fn object_to_tls_over_udp(setup: &mut Setup<'_>) -> Result<()> {
    let problem = "TLS needs TCP, and UDP is not encrypted";
    if setup.dialect() == Dialect::Native {
        return Err(Error::property("SSL Context Service", problem));
    }
    setup.warn("SSL Context Service", problem);
    Ok(())
}

/// A delimiter in which `\n`, `\r`, `\t` and `\0` stand for those characters.
pub fn delimiter_bytes(text: &str, charset: Charset) -> Vec<u8> {
    let escapes = [("\\n", "\n"), ("\\r", "\r"), ("\\t", "\t"), ("\\0", "\0")];
    charset.encode(&escapes.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to))).into()
}

/// The kernel takes a C `int`.
pub fn socket_buffer(size: Size) -> usize {
    size.as_usize().min(i32::MAX as usize)
}

/// Java prints an address after its host name, which here is empty, and a slash.
pub fn sender_text(sender: impl std::fmt::Display, dialect: Dialect) -> String {
    format!("{}{sender}", if dialect == Dialect::Java { "/" } else { "" })
}
