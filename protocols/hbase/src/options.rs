//! Where a cluster is, and how long to wait for it.

use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::Duration;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// The members of the ZooKeeper ensemble.
    pub quorum: Vec<Address>,
    /// The path of the ZooKeeper node that names the server of `hbase:meta`.
    pub meta_node: String,
    pub user: String,
    /// How often a request is repeated when its server cannot be reached or is busy.
    pub retries: u32,
    /// The wait before the first repeat. Later ones wait longer.
    pub pause: Duration,
    pub connect_timeout: Duration,
    /// How long a server may stay silent, or take no bytes, during a request.
    pub rpc_timeout: Duration,
    /// The limit on a whole operation, with its repeats.
    pub operation_timeout: Duration,
    /// The most bytes of a cell, its key included.
    pub largest_cell: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub host: Arc<str>,
    pub port: u16,
}

impl Address {
    /// Reads `host:port`, or `host` alone if there is a default port. An IPv6 address with a port needs brackets,
    /// unless there is no default.
    pub fn parse(text: &str, default_port: Option<u16>) -> Option<Self> {
        let is_bare_ipv6 = |host: &str| default_port.is_some() && host.contains(':') && !host.ends_with(']');
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !is_bare_ipv6(host) => (host, port.parse().ok()?),
            _ => (text, default_port?),
        };
        let is_host = !host.is_empty() && !host.contains([' ', '/']);
        (is_host && port != 0).then(|| Self { host: host.into(), port })
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_addresses() {
        let read = |text, port| Address::parse(text, port).map(|address| (address.host.to_string(), address.port));
        for (text, host, port) in
            [("a", "a", 2181), ("a:1", "a", 1), ("::1", "::1", 2181), ("[::1]", "[::1]", 2181), ("[::1]:1", "[::1]", 1)]
        {
            assert_eq!(read(text, Some(2181)), Some((host.to_owned(), port)));
        }
        assert_eq!(read("::1:16020", None), Some(("::1".to_owned(), 16020)));
        for text in ["", ":1", "a:", "a:0", "a:65536", "a:1/hbase", "a b"] {
            assert_eq!(read(text, Some(2181)), None, "{text}");
        }
    }
}
