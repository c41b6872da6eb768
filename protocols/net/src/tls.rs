//! TLS settings, and the rustls configurations made from them.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::{SystemTime, UNIX_EPOCH};

use rustls::client::WebPkiServerVerifier;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::UnixTime;
use rustls::server::WebPkiClientVerifier;
use rustls::sign::SingleCertAndKey;
use rustls::time_provider::TimeProvider;
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, ServerConfig, SupportedProtocolVersion};

use crate::verify::ServerVerifier;
use crate::{Identity, TlsError, Trust};

/// The protocol versions on offer. Nothing older than TLS 1.2 is spoken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Versions {
    #[default]
    Any,
    Tls12,
    Tls13,
}

impl Versions {
    fn list(self) -> &'static [&'static SupportedProtocolVersion] {
        static BOTH: [&SupportedProtocolVersion; 2] = [&TLS13, &TLS12];
        match self {
            Self::Any => &BOTH,
            Self::Tls13 => &BOTH[..1],
            Self::Tls12 => &BOTH[1..],
        }
    }
}

/// Whether a server asks its clients for a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientAuth {
    None,
    /// A client may come without a certificate, but not with a bad one.
    Want,
    Required,
}

/// Who we are and whom we believe. Cheap to clone. The default has no identity and believes the system's authorities.
#[derive(Clone)]
pub struct Tls {
    identity: Option<Identity>,
    trust: Option<Arc<Trust>>,
    versions: Versions,
    clock: Arc<Clock>,
    client: Arc<OnceLock<Arc<ClientConfig>>>,
}

impl Tls {
    /// Without `trust`, servers are checked against the system's authorities, and clients cannot be checked: a
    /// certificate that anybody can buy must not open a listener unless the flow says so.
    pub fn new(identity: Option<Identity>, trust: Option<Trust>) -> Self {
        Self {
            identity,
            trust: trust.map(Arc::new),
            versions: Versions::Any,
            clock: Arc::new(Clock(Box::new(SystemTime::now))),
            client: Arc::default(),
        }
    }

    /// Reads PEM files. Without `key`, the private key is looked for in `certificate`.
    pub fn from_pem_files(
        authorities: Option<&Path>,
        certificate: Option<&Path>,
        key: Option<&Path>,
        password: Option<&str>,
    ) -> Result<Self, TlsError> {
        if key.is_some() && certificate.is_none() {
            return Err(TlsError::new("a private key is given without its certificate"));
        }
        let identity = certificate.map(|chain| Identity::from_pem_files(chain, key.unwrap_or(chain), password));
        Ok(Self::new(identity.transpose()?, authorities.map(Trust::from_pem_file).transpose()?))
    }

    pub fn with_versions(self, versions: Versions) -> Self {
        Self { versions, client: Arc::default(), ..self }
    }

    /// Checks certificates against `now`, which is asked anew at each handshake.
    pub fn with_clock(self, now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        Self { clock: Arc::new(Clock(Box::new(now))), client: Arc::default(), ..self }
    }

    /// Whether authorities were named, so that a server can check its clients.
    pub fn has_trust(&self) -> bool {
        self.trust.is_some()
    }

    /// The configuration for outgoing connections. Clones share it, and with it their resumable sessions.
    pub fn client_config(&self) -> Result<Arc<ClientConfig>, TlsError> {
        if let Some(config) = self.client.get() {
            return Ok(config.clone());
        }
        let provider = provider();
        let trust = self.trust.clone().unwrap_or_else(|| Arc::new(Trust::system()));
        let chains =
            WebPkiServerVerifier::builder_with_provider(trust.roots()?, provider.clone()).build().map_err(unusable)?;
        let builder = ClientConfig::builder_with_details(provider, self.clock.clone())
            .with_protocol_versions(self.versions.list())
            .map_err(unusable)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(ServerVerifier { chains, trusted: trust.certificates.clone() }));
        let config = match self.resolver() {
            Some(resolver) => builder.with_client_cert_resolver(resolver),
            None => builder.with_no_client_auth(),
        };
        Ok(self.client.get_or_init(|| Arc::new(config)).clone())
    }

    /// The configuration for a listener.
    pub fn server_config(&self, client_auth: ClientAuth) -> Result<Arc<ServerConfig>, TlsError> {
        let resolver =
            self.resolver().ok_or_else(|| TlsError::new("a TLS listener needs a certificate and its private key"))?;
        let provider = provider();
        let verifier = match (client_auth, &self.trust) {
            (ClientAuth::None, _) | (ClientAuth::Want, None) => WebPkiClientVerifier::no_client_auth(),
            (ClientAuth::Required, None) => {
                return Err(TlsError::new(
                    "client certificates cannot be checked without a CA certificate or truststore",
                ));
            }
            (_, Some(trust)) => {
                let strict = WebPkiClientVerifier::builder_with_provider(trust.roots()?, provider.clone());
                let builder = if client_auth == ClientAuth::Want { strict.allow_unauthenticated() } else { strict };
                builder.build().map_err(unusable)?
            }
        };
        let mut config = ServerConfig::builder_with_details(provider, self.clock.clone())
            .with_protocol_versions(self.versions.list())
            .map_err(unusable)?
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(resolver);
        // A sender that never reads would close with our tickets unread. That resets the connection, and the reset
        // discards the last data that it sent.
        config.send_tls13_tickets = 0;
        Ok(Arc::new(config))
    }

    fn resolver(&self) -> Option<Arc<SingleCertAndKey>> {
        self.identity.as_ref().map(|identity| Arc::new(identity.0.clone().into()))
    }
}

impl Default for Tls {
    fn default() -> Self {
        Self::new(None, None)
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").field("versions", &self.versions).finish_non_exhaustive()
    }
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but it is 0.7 MB smaller than the alternative")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn unusable(cause: impl fmt::Display) -> TlsError {
    TlsError::because("the TLS settings cannot be used", cause)
}

struct Clock(Box<dyn Fn() -> SystemTime + Send + Sync>);

impl TimeProvider for Clock {
    fn current_time(&self) -> Option<UnixTime> {
        Some(UnixTime::since_unix_epoch(self.0().duration_since(UNIX_EPOCH).unwrap_or_default()))
    }
}

impl fmt::Debug for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Clock")
    }
}
