//! Who an enrolled device is, and how it comes by its certificates.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use weir_c2::{EnrolRequest, Grant, RenewRequest, SigningKey, Token, routes};
use weir_net::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use weir_net::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use weir_net::rustls::{self, ClientConnection, DigitallySignedStruct, SignatureScheme};
use weir_net::{Proxy, Tls, Trust};
use weir_store::Disk;

use crate::link::{Failure, Link};
use crate::settings::{join, origin};
use crate::stored::{self, Unreadable};

pub const FILE: &str = "identity.json";
/// The key of an enrolment whose answer may have been lost.
const PENDING_FILE: &str = "enrolment.json";
const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
pub struct Identity {
    pub url: String,
    /// In PEM.
    authority: String,
    seed: [u8; 32],
    pub grant: Grant,
}

pub fn is_enrolled(data_dir: &Path) -> bool {
    data_dir.join(FILE).exists()
}

/// Enrols the device of a data directory, and returns its id. `name` is by default the host's.
pub fn enrol(disk: &dyn Disk, token: &str, name: Option<&str>, proxy: Option<Proxy>) -> Result<String, String> {
    let token = token.parse::<Token>().map_err(|error| error.to_string())?;
    let authority = fetch_authority(&token, proxy.as_ref())?;
    let pending = stored::load(disk, PENDING_FILE).ok().flatten();
    let key = pending.map_or_else(SigningKey::generate, SigningKey::from_seed);
    stored::save(disk, PENDING_FILE, &key.seed())?;
    let request = EnrolRequest::new(&token.secret, &name.map_or_else(crate::report::host_name, str::to_owned), &key);
    let grant = ask(&token.url, routes::ENROL, &authority, proxy, &request).map_err(|failure| failure.message)?;
    let identity = Identity { url: token.url, authority, seed: key.seed(), grant };
    identity.tls()?;
    stored::save(disk, FILE, &identity)?;
    _ = disk.remove(PENDING_FILE);
    Ok(identity.grant.device)
}

impl Identity {
    pub fn load(disk: &dyn Disk) -> Result<Self, String> {
        let loaded = stored::load(disk, FILE).map_err(|(Unreadable::Damaged(cause) | Unreadable::Other(cause))| cause);
        loaded?.ok_or_else(|| "this device is not enrolled".to_owned())
    }

    /// Tells this enrolment from one as another device, or with another server.
    pub fn name(&self) -> String {
        format!("{} {}", self.grant.device, String::from(self.grant.signing_key))
    }

    pub fn tls(&self) -> Result<Tls, String> {
        let key = SigningKey::from_seed(self.seed).to_pem();
        let own = weir_net::Identity::from_pem(self.grant.certificate.as_bytes(), key.as_bytes(), None);
        tls(&self.authority, Some(own.map_err(|error| format!("the device's certificate cannot be used: {error}"))?))
    }

    /// Gets a new certificate. It goes without the old one, which may have expired, and proves that it has the key.
    pub fn renew(&mut self, disk: &dyn Disk, proxy: Option<Proxy>) -> Result<Tls, Failure> {
        let request = RenewRequest::new(&self.grant.device, &SigningKey::from_seed(self.seed));
        let certificate = ask(&self.url, routes::RENEW, &self.authority, proxy, &request)?.certificate;
        let old = std::mem::replace(&mut self.grant.certificate, certificate);
        let tls = self.tls().inspect_err(|_| self.grant.certificate = old)?;
        // The next start can renew again, so a full disk need not cut the device off.
        _ = stored::save(disk, FILE, self).inspect_err(|cause| log::warn!(target: crate::pilot::COMPONENT, "{cause}"));
        Ok(tls)
    }
}

fn tls(authority: &str, own: Option<weir_net::Identity>) -> Result<Tls, String> {
    Ok(Tls::new(own, Some(Trust::from_pem(authority.as_bytes()).map_err(|error| error.to_string())?)))
}

fn ask(
    url: &str,
    route: &str,
    authority: &str,
    proxy: Option<Proxy>,
    request: &impl Serialize,
) -> Result<Grant, Failure> {
    let reply = Link::new(tls(authority, None)?, proxy, TIMEOUT).post(&join(url, route), request, usize::MAX)?;
    serde_json::from_slice(&reply).map_err(|_| Failure::from(format!("{url} does not answer as a fleet server")))
}

/// The certificate that the token names, in PEM, from the chain that the server shows.
fn fetch_authority(token: &Token, proxy: Option<&Proxy>) -> Result<String, String> {
    let address = origin(&token.url).strip_prefix("https://").ok_or("the token does not name an https server")?;
    let with_port = address.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
    let (host, port) = with_port.unwrap_or((address, 443));
    let witness = Arc::new(Witness::default());
    let shake_hands = || -> std::io::Result<()> {
        #[allow(deprecated, reason = "it is the provider of all our TLS")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder = rustls::ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let config =
            builder.map_err(std::io::Error::other)?.dangerous().with_custom_certificate_verifier(witness.clone());
        let mut socket = weir_net::connect_blocking(None, host, port, proxy, TIMEOUT)?;
        socket.set_read_timeout(Some(TIMEOUT))?;
        let session = ClientConnection::new(Arc::new(config.with_no_client_auth()), weir_net::server_name(host)?);
        session.map_err(std::io::Error::other)?.complete_io(&mut socket).map(drop).map_err(weir_net::explain)
    };
    let (outcome, chain) = (shake_hands(), witness.0.lock());
    match (chain.iter().find(|der| token.names(der)), outcome) {
        (Some(der), _) => {
            Ok(format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", BASE64_STANDARD.encode(der)))
        }
        (None, Err(error)) if chain.is_empty() => Err(format!("cannot reach {}: {error}", token.url)),
        (None, _) => Err(format!("{} is not the server that made this token: it has another authority", token.url)),
    }
}

/// Notes a server's chain, and then refuses it.
#[derive(Debug, Default)]
struct Witness(Mutex<Vec<Vec<u8>>>);

const REFUSED: rustls::Error = rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer);

impl ServerCertVerifier for Witness {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        issuers: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        *self.0.lock() = issuers.iter().chain([own]).map(|der| der.to_vec()).collect();
        Err(REFUSED)
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Err(REFUSED)
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Err(REFUSED)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        use SignatureScheme::{ECDSA_NISTP256_SHA256, ECDSA_NISTP384_SHA384, ED25519, RSA_PSS_SHA256};
        vec![ECDSA_NISTP256_SHA256, ECDSA_NISTP384_SHA384, ED25519, RSA_PSS_SHA256]
    }
}
