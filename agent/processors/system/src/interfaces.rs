//! The device's network addresses.

use std::io;
use std::net::IpAddr;

/// Each with the name of its interface.
pub fn addresses() -> io::Result<Vec<(String, IpAddr)>> {
    let with_ip = |interface: nix::ifaddrs::InterfaceAddress| {
        let address = interface.address?;
        let ip =
            address.as_sockaddr_in().map(|it| it.ip().into()).or(address.as_sockaddr_in6().map(|it| it.ip().into()));
        Some((interface.interface_name, ip?))
    };
    Ok(nix::ifaddrs::getifaddrs()?.filter_map(with_ip).collect())
}
