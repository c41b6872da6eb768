use std::path::PathBuf;

use weir_api::prelude::*;
use weir_net::{Identity, Tls, Trust};

use crate::tls_protocol::TlsProtocol;

/// TLS settings from PEM text in the flow, or from PEM files.
///
/// Peers are verified as for `SSLContextService`, which also reads encrypted keys.
#[derive(Service)]
#[service(name = "PEMEncodedSSLContextProvider")]
pub struct PemEncodedSslContextProvider {
    /// The protocol versions on offer.
    #[property(name = "TLS Protocol", default = "TLS")]
    protocol: TlsProtocol,
    /// Where our own key and certificate come from.
    #[property(default = "PROPERTIES")]
    private_key_source: KeySource,
    /// The key, as PEM text.
    #[property]
    private_key: Option<Secret>,
    /// The key's file.
    #[property]
    private_key_location: Option<PathBuf>,
    /// Our certificate and any intermediate ones, as PEM text.
    #[property]
    certificate_chain: Option<String>,
    /// The file of our certificate and any intermediate ones.
    #[property]
    certificate_chain_location: Option<PathBuf>,
    /// Where the authorities that vouch for peers come from.
    #[property(default = "PROPERTIES")]
    certificate_authorities_source: AuthoritySource,
    /// The authorities' certificates: PEM text, or the path of a PEM file.
    #[property]
    certificate_authorities: Option<String>,
}

#[derive(Choice, Clone, Copy)]
enum KeySource {
    /// There is none.
    #[choice(name = "UNDEFINED")]
    Undefined,
    /// `Private Key` and `Certificate Chain`.
    #[choice(name = "PROPERTIES")]
    Properties,
    /// `Private Key Location` and `Certificate Chain Location`.
    #[choice(name = "FILES")]
    Files,
}

#[derive(Choice, Clone, Copy)]
enum AuthoritySource {
    /// `Certificate Authorities`.
    #[choice(name = "PROPERTIES")]
    Properties,
    /// The operating system.
    #[choice(name = "SYSTEM")]
    System,
}

impl Provide for PemEncodedSslContextProvider {
    type Service = Tls;

    fn provide(self, _: &mut Setup<'_>) -> Result<Tls> {
        let identity = match self.private_key_source {
            KeySource::Undefined => None,
            KeySource::Properties => {
                let chain = required(self.certificate_chain, "Certificate Chain")?;
                let key = required(self.private_key, "Private Key")?;
                Some(Identity::from_pem(chain.as_bytes(), key.expose().as_bytes(), None).or_blame("Private Key")?)
            }
            KeySource::Files => {
                let chain = required(self.certificate_chain_location, "Certificate Chain Location")?;
                let key = required(self.private_key_location, "Private Key Location")?;
                Some(Identity::from_pem_files(&chain, &key, None).or_blame("Private Key Location")?)
            }
        };
        let trust = match self.certificate_authorities_source {
            AuthoritySource::System => Ok(Trust::system()),
            AuthoritySource::Properties => match required(self.certificate_authorities, "Certificate Authorities")? {
                text if text.contains("-----BEGIN") => Trust::from_pem(text.as_bytes()),
                path => Trust::from_pem_file(path.as_ref()),
            },
        };
        Ok(Tls::new(identity, Some(trust.or_blame("Certificate Authorities")?)).with_versions(self.protocol.into()))
    }
}

fn required<T>(value: Option<T>, property: &str) -> Result<T> {
    value.ok_or("a value is required for the chosen source").or_blame(property)
}
