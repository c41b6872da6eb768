//! TLS, proxies and time-outs: what every network protocol of the agent needs below its own messages.
//!
//! A client calls [`connect`] and a server binds a [`Listener`]. Both end up with a [`Stream`], whose errors
//! already say in plain words what went wrong with TLS.

mod connect;
mod datagrams;
mod explain;
mod keys;
mod listener;
mod metered;
mod names;
mod pace;
mod proxy;
mod stream;
#[cfg(feature = "testing")]
pub mod testing;
mod tls;
mod verify;

pub use connect::{connect, connect_blocking, connect_from, server_name};
pub use datagrams::Questioner;
pub use explain::explain;
pub use keys::{Identity, Trust};
pub use listener::{Incoming, Listener};
pub use metered::Metered;
pub use names::{name_matches, spaced_name};
pub use pace::{Paced, Pacing};
pub use proxy::{Credentials, Proxy, ProxyKind};
pub use rustls;
pub use stream::{PeerNames, Stream};
pub use tls::{ClientAuth, Tls, Versions};

/// Keys, certificates or settings that cannot be used. The text never holds a secret.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TlsError(String);

impl TlsError {
    fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    fn because(what: &str, cause: impl std::fmt::Display) -> Self {
        Self(format!("{what}: {cause}"))
    }
}

impl From<TlsError> for std::io::Error {
    fn from(error: TlsError) -> Self {
        Self::new(std::io::ErrorKind::InvalidInput, error)
    }
}
