//! Where a broker is, and the stream that leads there.

use std::{fmt, io, str::FromStr};

use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsConnector;
use weir_net::{Paced, Pacing};

use crate::options::Options;

pub trait Duplex: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Duplex for T {}

pub type Stream = Box<dyn Duplex>;

/// A broker's address, parsed from a URI such as `ssl://broker:8883`. Without a scheme it is plain TCP.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Broker {
    host: String,
    port: u16,
    /// Whether TLS is used.
    pub secure: bool,
    /// The path of a WebSocket.
    path: Option<String>,
}

impl FromStr for Broker {
    type Err = &'static str;

    /// The error never quotes the URI, which may hold a secret.
    fn from_str(uri: &str) -> Result<Self, Self::Err> {
        let (scheme, rest) = uri.split_once("://").unwrap_or(("tcp", uri));
        let (secure, websocket, usual_port) = match scheme.to_ascii_lowercase().as_str() {
            "tcp" | "mqtt" => (false, false, 1883),
            "ssl" | "tls" | "mqtts" => (true, false, 8883),
            "ws" => (false, true, 80),
            "wss" => (true, true, 443),
            _ => return Err("the scheme must be tcp, ssl, ws or wss"),
        };
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        if authority.contains('@') {
            return Err("a user name and password do not belong in the URI");
        }
        let (host, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
            Some((host, port)) => {
                (host, port.parse().ok().filter(|port| *port > 0).ok_or("the port must be from 1 to 65535")?)
            }
            None => (authority, usual_port),
        };
        if host.is_empty() || host.contains(':') != host.starts_with('[') || !rest.bytes().all(|b| b.is_ascii_graphic())
        {
            return Err("expected a URI such as tcp://localhost:1883");
        }
        if !websocket && path.len() > 1 {
            return Err("only a ws or wss URI has a path");
        }
        let path = websocket.then(|| if path.is_empty() { "/mqtt" } else { path }.to_owned());
        Ok(Self { host: host.to_owned(), port, secure, path })
    }
}

/// The host and port.
impl fmt::Display for Broker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

impl Broker {
    pub(crate) async fn open(&self, options: &Options, pacing: Pacing) -> io::Result<Stream> {
        let plain = weir_net::connect(&self.host, self.port, None, None, options.timeout).await?;
        let paced = Paced::take_over(plain, pacing)?;
        let stream: Stream = if self.secure {
            let connector = TlsConnector::from(options.tls.client_config()?);
            Box::new(connector.connect(weir_net::server_name(&self.host)?, paced).await?)
        } else {
            Box::new(paced)
        };
        match &self.path {
            Some(path) => {
                let protocol = [("Sec-WebSocket-Protocol", &b"mqtt"[..])];
                Ok(Box::new(weir_websocket::connect(stream, &self.to_string(), path, &protocol).await?))
            }
            None => Ok(stream),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_the_uris_of_every_dialect() {
        for (uri, address, secure, path) in [
            ("tcp://localhost:1884", "localhost:1884", false, None),
            ("127.0.0.1:1883", "127.0.0.1:1883", false, None),
            ("SSL://broker/", "broker:8883", true, None),
            ("mqtt://[::1]", "[::1]:1883", false, None),
            ("ws://[::1]:9001", "[::1]:9001", false, Some("/mqtt")),
            ("wss://broker/a?b=c", "broker:443", true, Some("/a?b=c")),
        ] {
            let broker: Broker = uri.parse().unwrap();
            assert_eq!((broker.to_string().as_str(), broker.secure, broker.path.as_deref()), (address, secure, path));
        }
        for uri in ["", "http://a", "tcp://a:0", "tcp://a:x", "tcp://u:p@a", "tcp://a/b", "ws://a/b c", "::1"] {
            assert!(uri.parse::<Broker>().is_err(), "{uri}");
        }
    }
}
