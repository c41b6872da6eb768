//! TLS, and which clients are let in.

use std::path::PathBuf;
use std::sync::Arc;

use weir_api::prelude::*;
use weir_net::rustls::ServerConfig;
use weir_net::{ClientAuth, PeerNames, Tls, name_matches};

const SUBJECT: &str = "Authorized Subject DN Pattern";
const ANYBODY: &str = ".*";

#[derive(Properties)]
pub(super) struct AccessProperties {
    /// Turns on `https`, with this service's certificate and its authorities for clients.
    #[property(name = "SSL Context Service")]
    tls: Option<Service<Tls>>,
    /// Whether clients are asked for a certificate.
    #[property(default = "AUTO")]
    client_authentication: Asking,
    /// Turns on `https` without a service: a PEM file with the certificate and its key.
    #[property(name = "SSL Certificate", only = cpp)]
    certificate: Option<PathBuf>,
    /// With `SSL Certificate`, a PEM file with the authorities for clients.
    #[property(name = "SSL Certificate Authority", only = cpp)]
    authority: Option<PathBuf>,
    /// With `SSL Certificate`, require a certificate of each client.
    #[property(name = "SSL Verify Peer", default = "no", only = cpp)]
    verify_peer: bool,
    /// The subject of a client's certificate must match, written as `CN=a, O=b`, `CN=a,O=b` or `/O=b/CN=a`. In a native
    /// flow, a pattern also shuts out clients without a certificate.
    #[property(name = "Authorized Subject DN Pattern", alias = "Authorized DN Pattern", default = ".*")]
    subject: Regex,
    /// The issuer of a client's certificate must match, in the same way.
    #[property(name = "Authorized Issuer DN Pattern", default = ".*")]
    issuer: Regex,
}

#[derive(Choice, Clone, Copy)]
enum Asking {
    /// `REQUIRED` if the service names authorities, else `NONE`.
    #[choice(name = "AUTO")]
    Auto,
    /// A client may come without one, but not with a bad one.
    #[choice(name = "WANT")]
    Want,
    /// Each client needs one.
    #[choice(name = "REQUIRED")]
    Required,
    /// They are not asked.
    #[choice(name = "NONE")]
    None,
}

pub(super) struct Access {
    pub main: Option<Arc<ServerConfig>>,
    pub health: Option<Arc<ServerConfig>>,
    subject: Regex,
    issuer: Regex,
    admits_nameless: bool,
}

impl Access {
    pub fn new(properties: &AccessProperties, dialect: Dialect) -> Result<Self> {
        let AccessProperties { subject, issuer, .. } = properties;
        let (tls, property, by_default) = match (&properties.tls, &properties.certificate) {
            (Some(_), Some(_)) => {
                return Err(Error::property("SSL Certificate", "there is an SSL Context Service too"));
            }
            (Some(service), None) => (Some(Tls::clone(service)), "SSL Context Service", service.has_trust()),
            (None, file) => {
                let read =
                    |file: &PathBuf| Tls::from_pem_files(properties.authority.as_deref(), Some(file), None, None);
                (file.as_ref().map(read).transpose().or_blame("SSL Certificate")?, "SSL Certificate", false)
            }
        };
        let asking = match properties.client_authentication {
            Asking::Auto if by_default || properties.verify_peer => ClientAuth::Required,
            Asking::Auto | Asking::None => ClientAuth::None,
            Asking::Want => ClientAuth::Want,
            Asking::Required => ClientAuth::Required,
        };
        // NiFi lets these settings pass and checks nobody.
        let admits_nameless = dialect != Dialect::Native || (subject.as_str(), issuer.as_str()) == (ANYBODY, ANYBODY);
        if dialect == Dialect::Native && tls.is_none() && asking != ClientAuth::None {
            return Err(Error::property("Client Authentication", "clients have certificates only with TLS"));
        }
        if !admits_nameless && asking == ClientAuth::None {
            return Err(Error::property(SUBJECT, "a pattern needs TLS with client certificates"));
        }
        let config = |asking| tls.as_ref().map(|tls| tls.server_config(asking)).transpose().or_blame(property);
        let (main, health) = (config(asking)?, config(ClientAuth::None)?);
        Ok(Self { main, health, subject: subject.clone(), issuer: issuer.clone(), admits_nameless })
    }

    pub fn admits(&self, names: Option<&PeerNames>) -> bool {
        names
            .map_or(self.admits_nameless, |it| matches(&self.subject, &it.subject) && matches(&self.issuer, &it.issuer))
    }
}

fn matches(pattern: &Regex, name: &str) -> bool {
    name_matches(name, |spelling| pattern.matches(spelling).unwrap_or(false))
}
