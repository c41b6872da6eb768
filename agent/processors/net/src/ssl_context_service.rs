use std::path::{Path, PathBuf};

use weir_api::prelude::*;
use weir_net::{Identity, Tls, Trust};

/// TLS settings from PEM files.
///
/// Peers are always verified, over TLS 1.2 or 1.3. A server's certificate must list its host among the subject
/// alternative names; a self-signed one is accepted if it is given as the CA certificate. Keys may be RSA (2048 to
/// 4096 bits), P-256, P-384 or Ed25519. The files are read at start and at each reload.
#[derive(Service)]
#[service(name = "SSLContextService")]
#[inert("Certificate Store Location", "it applies to Windows only")]
#[inert("Server Cert Store", "it applies to Windows only")]
#[inert("Client Cert Store", "it applies to Windows only")]
#[inert("Client Cert CN", "it applies to Windows only")]
#[inert("Client Cert Key Usage", "it applies to Windows only")]
pub struct SslContextService {
    /// Our own certificate, with any intermediate ones. A listener presents it too.
    #[property(alias = "Certificate")]
    client_certificate: Option<PathBuf>,
    /// The certificate's key. Unset, it is looked for in the certificate's file.
    #[property]
    private_key: Option<PathBuf>,
    /// The password of an encrypted PKCS#8 key, or the path of a file that holds it.
    #[property]
    passphrase: Option<Secret>,
    /// The authorities that vouch for peers. Unset, servers are checked against the system's authorities.
    #[property(name = "CA Certificate")]
    ca_certificate: Option<PathBuf>,
    /// Believe the system's authorities as well as those of `CA Certificate`.
    #[property(default = "false")]
    use_system_cert_store: bool,
}

impl Provide for SslContextService {
    type Service = Tls;

    fn provide(self, _: &mut Setup<'_>) -> Result<Tls> {
        let passphrase = self.passphrase.as_ref().map(|secret| read_passphrase(secret.expose())).transpose()?;
        let identity = match (&self.client_certificate, &self.private_key) {
            (None, None) => None,
            (None, Some(_)) => {
                return Err(Error::property("Client Certificate", "a private key needs its certificate"));
            }
            (Some(chain), key) => {
                let identity = Identity::from_pem_files(chain, key.as_ref().unwrap_or(chain), passphrase.as_deref());
                Some(identity.or_blame("Client Certificate")?)
            }
        };
        let named = self.ca_certificate.as_deref().map(Trust::from_pem_file).transpose().or_blame("CA Certificate")?;
        let trust =
            if self.use_system_cert_store { Some(named.map_or(Trust::system(), Trust::and_system)) } else { named };
        Ok(Tls::new(identity, trust))
    }
}

fn read_passphrase(given: &str) -> Result<String> {
    if !Path::new(given).is_file() {
        return Ok(given.to_owned());
    }
    Ok(weir_api::policy::read_to_string(given).or_blame("Passphrase")?.trim_end_matches(['\r', '\n']).to_owned())
}
