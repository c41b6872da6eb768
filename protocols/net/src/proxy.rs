//! HTTP and SOCKS5 proxies.

use std::{fmt, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_socks::tcp::Socks5Stream;

use crate::connect::authority;

const MAX_REPLY: usize = 16 * 1024;

/// A proxy through which connections are made. The proxy resolves the destination's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proxy {
    pub kind: ProxyKind,
    pub host: String,
    pub port: u16,
    pub credentials: Option<Credentials>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProxyKind {
    Http,
    /// SOCKS version 5.
    Socks,
}

/// A user's name and password.
#[derive(Clone, PartialEq, Eq)]
pub struct Credentials {
    pub user: String,
    pub password: String,
}

impl Credentials {
    /// A login, unless the user is absent or empty. An absent password is an empty one.
    pub fn from_settings(user: Option<&str>, password: Option<&str>) -> Option<Self> {
        let user = user.filter(|user| !user.is_empty())?;
        Some(Self { user: user.into(), password: password.unwrap_or_default().into() })
    }

    /// The value of an authorization header in HTTP's Basic scheme.
    pub fn basic(&self) -> String {
        format!("Basic {}", BASE64_STANDARD.encode(format!("{}:{}", self.user, self.password)))
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").field("user", &self.user).finish_non_exhaustive()
    }
}

impl Proxy {
    /// Reads settings as flows write them: `host` may start with `http://`, and may end in the port.
    pub fn from_settings(
        kind: ProxyKind,
        host: &str,
        port: Option<u16>,
        credentials: Option<Credentials>,
    ) -> Result<Self, &'static str> {
        let server = host.trim().trim_start_matches("http://").trim_end_matches('/');
        if server.is_empty() || server.contains(['/', '@']) {
            return Err("a proxy's host is a name or an address; TLS to the proxy itself is not supported");
        }
        let with_port = server.rsplit_once(':').filter(|(host, _)| !host.contains(':') || host.ends_with(']'));
        let (host, own_port) = with_port.map_or((server, None), |(host, port)| (host, port.parse().ok()));
        Ok(Self { kind, host: host.into(), port: port.or(own_port).ok_or("the proxy's port is missing")?, credentials })
    }

    /// Turns a connection to this proxy into one to `host`.
    pub(crate) async fn tunnel(&self, socket: &mut TcpStream, host: &str, port: u16) -> io::Result<()> {
        let target = (host, port);
        let socks = match (self.kind, &self.credentials) {
            (ProxyKind::Http, _) => return self.http_tunnel(socket, &authority(host, port)).await,
            (ProxyKind::Socks, None) => Socks5Stream::connect_with_socket(socket, target).await,
            (ProxyKind::Socks, Some(Credentials { user, password })) => {
                Socks5Stream::connect_with_password_and_socket(socket, target, user, password).await
            }
        };
        socks.map(drop).map_err(io::Error::other)
    }

    async fn http_tunnel(&self, socket: &mut TcpStream, target: &str) -> io::Result<()> {
        if !target.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "that is not a host name"));
        }
        let login = self.credentials.as_ref().map(|it| format!("Proxy-Authorization: {}\r\n", it.basic()));
        let request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{}\r\n", login.unwrap_or_default());
        socket.write_all(request.as_bytes()).await?;

        // Byte by byte, because what follows the reply belongs to the tunnel.
        let mut head = Vec::new();
        while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") && head.len() < MAX_REPLY {
            head.push(socket.read_u8().await?);
        }
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut reply = httparse::Response::new(&mut headers);
        let complete = reply.parse(&head).is_ok_and(|status| status.is_complete());
        match reply.code.filter(|_| complete) {
            Some(200..=299) => Ok(()),
            Some(407) => Err(io::Error::other("the proxy answered 407: its user name or password is missing or wrong")),
            Some(code) => Err(io::Error::other(format!("the proxy answered {code} {}", reply.reason.unwrap_or("")))),
            None => Err(io::Error::other("the proxy's answer is not HTTP")),
        }
    }
}
