use weir_api::prelude::*;
use weir_net::Versions;

#[derive(Choice, Clone, Copy)]
pub(crate) enum TlsProtocol {
    /// The newest of TLS 1.2 and 1.3 that the peer speaks.
    #[choice(name = "TLS", alias = "SSL")]
    Any,
    /// TLS 1.2 only.
    #[choice(name = "TLSv1.2")]
    Tls12,
    /// TLS 1.3 only.
    #[choice(name = "TLSv1.3")]
    Tls13,
}

impl From<TlsProtocol> for Versions {
    fn from(protocol: TlsProtocol) -> Self {
        match protocol {
            TlsProtocol::Any => Self::Any,
            TlsProtocol::Tls12 => Self::Tls12,
            TlsProtocol::Tls13 => Self::Tls13,
        }
    }
}
