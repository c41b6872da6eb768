//! The TLS modes of the drivers.

use std::sync::Arc;

use weir_api::{Classify, Result};
use weir_net::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use weir_net::rustls::client::verify_server_cert_signed_by_trust_anchor;
use weir_net::rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use weir_net::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use weir_net::rustls::server::ParsedCertificate;
use weir_net::rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use weir_net::{Identity, Tls, Trust};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    Plain,
    /// Encrypted if the server offers it, whoever that is.
    Preferred,
    Encrypted,
    /// The authority is checked, and the name is not.
    Issued,
    Verified,
}

pub struct Security {
    pub mode: Mode,
    pub identity: Option<Identity>,
    pub trust: Option<Trust>,
}

impl Security {
    /// `None` means to go on in the clear.
    pub fn config(&self, is_offered: bool) -> Result<Option<Arc<ClientConfig>>> {
        const DOING: &str = "cannot set up TLS";
        match (self.mode, is_offered) {
            (Mode::Plain, _) | (Mode::Preferred, false) => return Ok(None),
            (_, false) => {
                return Err(weir_api::Error::unavailable("the server offers no TLS, which `sslmode` demands"));
            }
            _ => {}
        }
        let mut config = Tls::new(self.identity.clone(), self.trust.clone()).client_config().or_unavailable(DOING)?;
        if self.mode != Mode::Verified {
            let roots = (self.mode == Mode::Issued).then(|| self.trust.clone().unwrap_or_else(Trust::system).roots());
            let algorithms = config.crypto_provider().signature_verification_algorithms;
            let verifier = AnyName { roots: roots.transpose().or_unavailable(DOING)?, algorithms };
            Arc::make_mut(&mut config).dangerous().set_certificate_verifier(Arc::new(verifier));
        }
        Ok(Some(config))
    }
}

#[derive(Debug)]
struct AnyName {
    /// Without them, any issuer too.
    roots: Option<Arc<RootCertStore>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(roots) = &self.roots {
            let own = ParsedCertificate::try_from(own)?;
            verify_server_cert_signed_by_trust_anchor(&own, roots, chain, now, self.algorithms.all)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        signed: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(signed, own, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        signed: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(signed, own, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
