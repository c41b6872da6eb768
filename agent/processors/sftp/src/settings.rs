//! How to reach an SFTP server.

use std::borrow::Cow;
use std::num::NonZeroU16;
use std::path::PathBuf;

use russh::{Preferred, cipher, compression, kex, mac};
use weir_api::prelude::*;
use weir_api::{Subject, policy};
use weir_remote::{Dialer, Server, Target};

use crate::client::Client;
use crate::ssh::Ssh;

#[derive(Properties)]
#[inert(
    "Algorithm Negotiation",
    "each list of allowed algorithms counts if it is set",
    unless = "DEFAULT",
    unless = "CUSTOM"
)]
pub struct Settings {
    #[property(flatten)]
    server: Server,
    /// The server's port.
    #[property(default = "22")]
    port: Expr<NonZeroU16>,
    /// An Ed25519, ECDSA or RSA key, in the format of OpenSSH, PEM or PuTTY. It is tried before the password.
    #[property]
    private_key_path: Option<Expr>,
    /// The key's passphrase.
    #[property]
    private_key_passphrase: Option<Expr<Secret>>,
    /// Whether to refuse a server whose key is not known. One whose known key has changed is always refused.
    #[property(default = "false", native_default = "true")]
    strict_host_key_checking: bool,
    /// The known keys, as `ssh-keyscan` prints them. Names may be hashed; wildcards and `@cert-authority` are
    /// passed over, and a `@revoked` key is refused for every host. Unset, strict checking reads `~/.ssh/known_hosts`.
    #[property]
    host_key_file: Option<PathBuf>,
    /// Whether to ask a quiet server for a sign of life, once in each `Data Timeout`.
    #[property(default = "true")]
    send_keep_alive_on_timeout: bool,
    /// Whether to compress with zlib, if the server can.
    #[property(default = "false")]
    use_compression: bool,
    /// The ciphers, best first. Unset: ChaCha20-Poly1305, AES-GCM and AES-CTR. CBC is not available.
    #[property(expand)]
    ciphers_allowed: Vec<String>,
    /// The kinds of host key, best first.
    #[property(expand)]
    key_algorithms_allowed: Vec<String>,
    /// The key exchanges, best first. Unset: Curve25519, ECDH, and Diffie-Hellman with SHA-2.
    #[property(expand)]
    key_exchange_algorithms_allowed: Vec<String>,
    /// The message authentication codes, best first. Unset: HMAC with SHA-2.
    #[property(expand)]
    message_authentication_codes_allowed: Vec<String>,
}

pub struct Sftp {
    settings: Settings,
    ssh: Ssh,
}

impl Settings {
    pub fn dialer(self, setup: &mut Setup<'_>) -> Result<Sftp> {
        if !setup.is_set("Password") && self.private_key_path.is_none() {
            return Err(Error::property("Password", "a password or a `Private Key Path` is required"));
        }
        let is_strict = self.strict_host_key_checking;
        let usual = || policy::variable("HOME").map(|home| PathBuf::from(home).join(".ssh/known_hosts"));
        let known_hosts = self.host_key_file.clone().or_else(|| usual().filter(|_| is_strict));
        if !is_strict {
            setup.warn("Strict Host Key Checking", "an unknown server is trusted, and so is anyone who poses as it");
        }
        let ssh = Ssh {
            preferred: self.preferred()?,
            known_hosts,
            is_strict,
            keeps_alive: self.send_keep_alive_on_timeout,
            proxy: self.server.proxy()?,
            connection_timeout: self.server.connection_timeout(),
            data_timeout: self.server.data_timeout(),
        };
        Ok(Sftp { settings: self, ssh })
    }

    fn preferred(&self) -> Result<Preferred> {
        let usual = Preferred::DEFAULT;
        let mut exchanges = usual.kex.to_vec();
        exchanges.extend([kex::ECDH_SHA2_NISTP256, kex::ECDH_SHA2_NISTP384, kex::ECDH_SHA2_NISTP521]);
        let exchange = |name: &str| kex::Name::try_from(name).ok();
        let mut exchanges =
            choose("Key Exchange Algorithms Allowed", &self.key_exchange_algorithms_allowed, &exchanges, exchange)?;
        // These are no algorithms, but announce what we can do.
        for extension in [kex::EXTENSION_SUPPORT_AS_CLIENT, kex::EXTENSION_OPENSSH_STRICT_KEX_AS_CLIENT] {
            if !exchanges.contains(&extension) {
                exchanges.to_mut().push(extension);
            }
        }
        let cipher = |name: &str| cipher::Name::try_from(name).ok();
        let code = |name: &str| mac::Name::try_from(name).ok();
        let compressions: &[_] = &[compression::ZLIB_LEGACY, compression::ZLIB, compression::NONE];
        Ok(Preferred {
            kex: exchanges,
            key: choose("Key Algorithms Allowed", &self.key_algorithms_allowed, &usual.key, |name| name.parse().ok())?,
            cipher: choose("Ciphers Allowed", &self.ciphers_allowed, &usual.cipher, cipher)?,
            mac: choose(
                "Message Authentication Codes Allowed",
                &self.message_authentication_codes_allowed,
                &usual.mac,
                code,
            )?,
            compression: compressions[if self.use_compression { 0 } else { 2 }..].to_vec().into(),
            ..usual
        })
    }
}

/// Those of `names` that are available, or else the usual ones.
fn choose<T: Clone>(
    property: &str,
    names: &[String],
    usual: &[T],
    find: fn(&str) -> Option<T>,
) -> Result<Cow<'static, [T]>> {
    let protects = |name: &&String| !matches!(name.as_str(), "none" | "clear");
    let chosen: Vec<T> = names.iter().filter(protects).filter_map(|name| find(name)).collect();
    match (names.is_empty(), chosen.is_empty()) {
        (true, _) => Ok(usual.to_vec().into()),
        (false, true) => Err(Error::property(property, "none of these algorithms is available")),
        (false, false) => Ok(chosen.into()),
    }
}

impl Dialer for Sftp {
    type Remote = Client;

    const PROTOCOL: &'static str = "sftp";

    fn target(&self, item: &dyn Subject) -> Result<Target> {
        let Settings { server, port, private_key_path, private_key_passphrase, .. } = &self.settings;
        let path = private_key_path.as_ref().map(|path| path.text(item)).transpose()?.filter(|path| !path.is_empty());
        let passphrase = private_key_passphrase.as_ref().map(|phrase| phrase.get(item)).transpose()?;
        let key = path.map(|path| (path.into_owned(), passphrase.map(Cow::into_owned)));
        Ok(Target { key, ..server.target(port, item)? })
    }

    async fn dial(&self, target: &Target) -> Result<Client> {
        let client = async { Client::start(self.ssh.open(target).await?, self.ssh.data_timeout).await };
        client.await.or_unavailable(format_args!("cannot log in to {}:{}", target.host, target.port))
    }
}
