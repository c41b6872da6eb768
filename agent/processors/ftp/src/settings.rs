//! How to reach an FTP server.

use std::num::NonZeroU16;

use weir_api::Subject;
use weir_api::prelude::*;
use weir_net::{Proxy, Tls};
use weir_remote::{Dialer, Server, Target};

use crate::client::Client;

#[derive(Properties)]
#[inert("Internal Buffer Size", "buffers have a fixed size", unless = "16KB")]
#[inert("Use Compression", "FTP transfers are not compressed, as in NiFi", unless = "false")]
pub struct Settings {
    #[property(flatten)]
    server: Server,
    /// The server's port. Implicit TLS is usually on 990.
    #[property(default = "21")]
    port: Expr<NonZeroU16>,
    /// Who opens the connections for data.
    #[property(default = "Passive")]
    connection_mode: ConnectionMode,
    /// Whether line ends are converted.
    #[property(default = "Binary")]
    transfer_mode: TransferMode,
    /// Whether to ask for UTF-8 even if the server does not offer it. Names are always sent and read as UTF-8.
    #[property(name = "Use UTF-8 Encoding", alias = "ftp-use-utf8", default = "false")]
    utf8: bool,
    /// Whether commands and data go through TLS. Unset, it is `Explicit` with an `SSL Context Service`, else `None`.
    #[property(name = "TLS Mode", only = native)]
    tls_mode: Option<TlsMode>,
    /// Whom to trust, and our certificate. Unset, the system's authorities are trusted.
    #[property(name = "SSL Context Service", only = native)]
    tls: Option<Service<Tls>>,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum ConnectionMode {
    /// We do, to the same host whatever address the server names.
    Passive,
    /// The server does. Connections from any other address are dropped.
    Active,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum TransferMode {
    /// Bytes pass unchanged.
    Binary,
    /// Lines end in CR LF on the wire, and in LF here.
    #[choice(name = "ASCII")]
    Ascii,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum TlsMode {
    /// All goes in the clear, the password too.
    None,
    /// TLS starts with `AUTH TLS`, before the login. A server that declines is not used.
    Explicit,
    /// TLS starts with the connection.
    Implicit,
}

/// What all connections of a processor have in common.
#[derive(Clone)]
pub struct Options {
    pub proxy: Option<Proxy>,
    pub tls: Option<Tls>,
    pub is_implicit: bool,
    pub is_active: bool,
    pub is_ascii: bool,
    pub asks_for_utf8: bool,
    pub connection_timeout: Duration,
    pub data_timeout: Duration,
}

pub struct Ftp {
    settings: Settings,
    options: Options,
}

impl Settings {
    pub fn dialer(self) -> Result<Ftp> {
        let tls = match (self.tls_mode, &self.tls) {
            (Some(TlsMode::None), Some(_)) => {
                return Err(Error::property("TLS Mode", "`None` contradicts the `SSL Context Service`"));
            }
            (None | Some(TlsMode::None), None) => None,
            (_, Some(tls)) => Some(Tls::clone(tls)),
            (_, None) => Some(Tls::new(None, None)),
        };
        let options = Options {
            proxy: self.server.proxy()?,
            tls,
            is_implicit: self.tls_mode == Some(TlsMode::Implicit),
            is_active: self.connection_mode == ConnectionMode::Active,
            is_ascii: self.transfer_mode == TransferMode::Ascii,
            asks_for_utf8: self.utf8,
            connection_timeout: self.server.connection_timeout(),
            data_timeout: self.server.data_timeout(),
        };
        if options.is_active && options.proxy.is_some() {
            return Err(Error::property("Connection Mode", "a server cannot call back through a proxy"));
        }
        Ok(Ftp { settings: self, options })
    }
}

impl Dialer for Ftp {
    type Remote = Client;

    const PROTOCOL: &'static str = "ftp";

    fn target(&self, item: &dyn Subject) -> Result<Target> {
        let target = self.settings.server.target(&self.settings.port, item)?;
        let password = target.password.as_ref().map_or("", Secret::expose);
        if [&target.user, password].iter().any(|text| !crate::control::is_one_line(text)) {
            return Err(Error::invalid("the user or the password has a line break"));
        }
        Ok(target)
    }

    async fn dial(&self, target: &Target) -> Result<Client> {
        let client = Client::log_in(target, self.options.clone()).await;
        client.or_unavailable(format_args!("cannot log in to {}:{}", target.host, target.port))
    }
}
