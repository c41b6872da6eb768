//! The properties that both processors have: how to reach a server, and how to name a node.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use weir_api::policy::{self, Access};
use weir_api::prelude::*;
use weir_net::Credentials;
use weir_opcua::{Client, Identifier, Identity, NodeId, Options, Policy, Reference, Trust};

const TRUSTED: &str = "Trusted server certificate path";

#[derive(Properties)]
pub struct Server {
    /// The server, such as `opc.tcp://plc:4840`.
    #[property(name = "OPC server endpoint", alias = "Endpoint")]
    endpoint: String,
    /// The client's URI, which must be that of its certificate. Unset, it is taken from there.
    #[property(name = "Application URI")]
    application_uri: Option<String>,
    /// The user to log in as. Unset, the session is anonymous.
    #[property]
    username: Option<String>,
    /// That user's password. It is encrypted for the server's certificate.
    #[property]
    password: Option<Secret>,
    /// The client's RSA certificate, in DER or PEM. With it messages are signed and encrypted, and without it neither.
    #[property(name = "Certificate path")]
    certificate: Option<PathBuf>,
    /// Its private key, in DER or PEM and without a password.
    #[property(name = "Key path")]
    key: Option<PathBuf>,
    /// Files in DER or PEM, separated by commas. The server's certificate must be one of these, whatever its dates; or be
    /// issued by one, be valid now, and name the endpoint's host. Revocation lists are not read.
    #[property(name = "Trusted server certificate path")]
    trusted: Vec<PathBuf>,
    /// Whether a password or a certificate may be used without a trusted certificate. Whoever answers at the endpoint then
    /// gets the password, in clear text if it asks so. Not in MiNiFi, which allows it.
    #[property(default = "false", cpp_default = "true")]
    allow_unverified_server: bool,
    /// With a certificate, the only policy to use. Unset, it is the strongest that the server offers. The obsolete
    /// Basic128Rsa15 and Basic256 are not spoken. Not in MiNiFi.
    #[property]
    security_policy: Option<SecurityPolicy>,
    /// With a certificate, how messages are protected. Not in MiNiFi.
    #[property(default = "SignAndEncrypt")]
    security_mode: SecurityMode,
    /// The time allowed for connecting, and for each answer. Not in MiNiFi.
    #[property(default = "15 sec")]
    timeout: Duration,
    /// For a path, the references between its names, separated by `/`: `Organizes`, `HasComponent`, `HasProperty` or
    /// `HasSubtype`. Unset, any of them will do.
    #[property(name = "Path reference types")]
    references: Option<String>,
}

#[derive(Choice, Clone, Copy)]
enum SecurityPolicy {
    #[choice(name = "Basic256Sha256")]
    Basic256,
    #[choice(name = "Aes128_Sha256_RsaOaep")]
    Aes128,
    #[choice(name = "Aes256_Sha256_RsaPss")]
    Aes256,
}

#[derive(Choice, PartialEq)]
enum SecurityMode {
    #[choice(name = "Sign")]
    Sign,
    #[choice(name = "SignAndEncrypt")]
    SignAndEncrypt,
}

#[derive(Choice, Clone, Copy)]
pub enum ReferenceType {
    #[choice(name = "Organizes")]
    Organizes,
    #[choice(name = "HasComponent")]
    HasComponent,
    #[choice(name = "HasProperty")]
    HasProperty,
    #[choice(name = "HasSubtype")]
    HasSubtype,
}

impl From<ReferenceType> for Reference {
    fn from(kind: ReferenceType) -> Self {
        [Self::Organizes, Self::HasComponent, Self::HasProperty, Self::HasSubtype][kind as usize]
    }
}

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum IdType {
    /// Browse names below the folder Objects, separated by `/`.
    #[choice(name = "Path")]
    Path,
    #[choice(name = "Int")]
    Int,
    #[choice(name = "String")]
    String,
}

impl IdType {
    pub fn node(self, namespace: u16, id: &str) -> Result<NodeId, String> {
        let identifier = match self {
            Self::Int => Identifier::Numeric(
                id.trim().parse().map_err(|_| format!("the node id `{id:.80}` is not a whole number"))?,
            ),
            Self::String if !id.is_empty() => Identifier::String(id.to_owned()),
            Self::String => return Err("the node id is empty".to_owned()),
            Self::Path => return Err("the type of this id must be Int or String".to_owned()),
        };
        Ok(NodeId { namespace, identifier })
    }
}

/// A node as the flow names it.
pub enum Address {
    Id(NodeId),
    Path(u16, Vec<(Reference, String)>),
}

impl Address {
    pub async fn resolve(&self, client: &mut Client) -> Result<Vec<NodeId>> {
        match self {
            Self::Id(node) => Ok(vec![node.clone()]),
            Self::Path(namespace, steps) => client.translate(*namespace, steps).await.map_err(Error::unavailable),
        }
    }
}

/// Exported flows write an empty text for "unset".
fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

fn read(property: &str, path: &Path) -> Result<Vec<u8>> {
    policy::read_for(path, Access::Tls).or_invalid(path.display()).or_blame(property)
}

impl Server {
    pub fn address(&self, property: &str, kind: IdType, namespace: u16, id: &str) -> Result<Address> {
        if kind != IdType::Path {
            return kind.node(namespace, id).map(Address::Id).or_blame(property);
        }
        let names = id.split('/').map(str::trim).filter(|name| !name.is_empty());
        let mut steps: Vec<_> = names.map(|name| (Reference::Hierarchical, name.to_owned())).collect();
        let (_, later) = steps.split_first_mut().ok_or("the path is empty").or_blame(property)?;
        if let Some(references) = given(&self.references) {
            if references.split('/').count() != later.len() {
                return Err(Error::property("Path reference types", "there must be one fewer than the path has names"));
            }
            for ((reference, _), name) in later.iter_mut().zip(references.split('/')) {
                *reference =
                    <ReferenceType as weir_api::Property>::parse(name).or_blame("Path reference types")?.into();
            }
        }
        Ok(Address::Path(namespace, steps))
    }

    pub fn options(&self, setup: &mut Setup<'_>) -> Result<Options> {
        let identity = match (&self.certificate, &self.key) {
            (Some(certificate), Some(key)) => Some(Arc::new(
                Identity::new(&read("Certificate path", certificate)?, &read("Key path", key)?).or_blame("Key path")?,
            )),
            (None, None) if self.security_policy.is_none() && !setup.is_set("Security Mode") => None,
            _ => {
                return Err(Error::property(
                    "Certificate path",
                    "security needs both a Certificate path and a Key path",
                ));
            }
        };
        let login = match (given(&self.username), self.password.as_ref().map_or("", Secret::expose)) {
            (Some(user), password) => Some(Credentials { user: user.to_owned(), password: password.to_owned() }),
            (None, "") => None,
            (None, _) => return Err(Error::property("Password", "a password needs a Username")),
        };
        let mut trust = Trust::default();
        for path in &self.trusted {
            trust.add(&read(TRUSTED, path)?).or_invalid(path.display()).or_blame(TRUSTED)?;
        }
        match (trust.is_empty(), identity.is_some() || login.is_some()) {
            (true, true) if self.allow_unverified_server => setup.warn(TRUSTED, "without one, any server is believed"),
            (true, true) => {
                return Err(Error::property(TRUSTED, "give the server's certificate, or set Allow Unverified Server"));
            }
            (false, false) => {
                return Err(Error::property(
                    TRUSTED,
                    "a server proves itself only to a client with a Certificate path",
                ));
            }
            _ => {}
        }
        let application_uri =
            match (given(&self.application_uri), identity.as_ref().and_then(|identity| identity.uri())) {
                (Some(uri), Some(certified)) if uri != certified => {
                    return Err(Error::property("Application URI", format!("the certificate is for `{certified}`")));
                }
                (_, Some(certified)) => certified,
                (uri, None) => uri.unwrap_or("urn:weir:client").to_owned(),
            };
        let policies = [Policy::Basic256Sha256, Policy::Aes128Sha256RsaOaep, Policy::Aes256Sha256RsaPss];
        Ok(Options {
            endpoint: self.endpoint.trim().parse::<weir_opcua::Endpoint>().or_blame("OPC server endpoint")?,
            application_uri,
            identity,
            policy: self.security_policy.map(|policy| policies[policy as usize]),
            encrypts: self.security_mode == SecurityMode::SignAndEncrypt,
            trust: Some(trust).filter(|trust| !trust.is_empty()),
            login,
            timeout: self.timeout,
        })
    }
}

pub async fn connect(options: &Options) -> Result<Box<Client>> {
    Box::pin(Client::connect(options)).await.map_err(Error::unavailable)
}

/// Replaces a client whose session or channel is about to run out.
pub async fn refresh(client: &mut Box<Client>, options: &Options) -> Result<()> {
    if client.fresh_until() <= std::time::Instant::now() {
        client.close().await;
        *client = connect(options).await?;
    }
    Ok(())
}
