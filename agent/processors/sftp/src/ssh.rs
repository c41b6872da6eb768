//! The SSH connection under SFTP: who the server is, and who we are.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use russh::client::{self, Handle, KeyboardInteractiveAuthResponse as Interactive, Msg};
use russh::keys::known_hosts::known_host_keys_path;
use russh::keys::{
    Algorithm, HashAlg, PrivateKeyWithHashAlg, PublicKey, PublicKeyOrCertificate, decode_secret_key,
    parse_public_key_base64,
};
use russh::{ChannelStream, Preferred};
use weir_api::{Secret, blocking, policy};
use weir_net::Proxy;
use weir_remote::{Fault, Outcome, Target};

/// Ends the task of a connection that was dropped while its peer was silent.
const ABANDONED_AFTER: Duration = Duration::from_secs(15 * 60);

type Failure = Box<dyn std::error::Error + Send + Sync>;

pub struct Ssh {
    pub preferred: Preferred,
    pub known_hosts: Option<PathBuf>,
    pub is_strict: bool,
    pub keeps_alive: bool,
    pub proxy: Option<Proxy>,
    pub connection_timeout: Duration,
    pub data_timeout: Duration,
}

/// The channel of the SFTP subsystem.
pub struct Tunnel {
    pub stream: ChannelStream<Msg>,
    _session: Handle<HostCheck>,
}

struct HostCheck {
    known: Vec<PublicKey>,
    revoked: Vec<PublicKey>,
    is_strict: bool,
}

impl client::Handler for HostCheck {
    type Error = Failure;

    async fn check_server_key(&mut self, shown: &PublicKeyOrCertificate) -> Result<bool, Failure> {
        let PublicKeyOrCertificate::PublicKey { key, .. } = shown else { return Ok(false) };
        let is_among = |keys: &[PublicKey]| keys.iter().any(|other| other.key_data() == key.key_data());
        let problem = match self.known[..] {
            _ if is_among(&self.revoked) => "is revoked",
            _ if is_among(&self.known) => return Ok(true),
            [] if !self.is_strict => return Ok(true),
            [] => "is not in the `Host Key File`",
            _ => "differs from the known one",
        };
        Err(format!("its host key, {} {}, {problem}", key.algorithm(), key.fingerprint(HashAlg::Sha256)).into())
    }
}

impl Ssh {
    pub async fn open(&self, target: &Target) -> Outcome<Tunnel> {
        // Before connecting, since a key's passphrase takes long to undo on a small device.
        let (file, is_strict, owned) = (self.known_hosts.clone(), self.is_strict, target.clone());
        let read = move || Ok::<_, Failure>((HostCheck::read(file, is_strict, &owned)?, private_key(&owned)?));
        let (check, key) = blocking(read).await.map_err(Fault::broken)?;
        let connecting =
            weir_net::connect(&target.host, target.port, None, self.proxy.as_ref(), self.connection_timeout);
        let (socket, config) = (connecting.await?, Arc::new(self.config(&check.known)));
        let steps = async {
            let mut session = client::connect_stream(config, socket, check).await?;
            log_in(&mut session, target, key).await?;
            let channel = session.channel_open_session().await?;
            channel.request_subsystem(true, "sftp").await?;
            Ok::<_, Failure>(Tunnel { stream: channel.into_stream(), _session: session })
        };
        let late = |_| Fault::Broken(format!("timed out after {:?}", self.connection_timeout));
        tokio::time::timeout(self.connection_timeout, steps).await.map_err(late)?.map_err(Fault::broken)
    }

    fn config(&self, known: &[PublicKey]) -> client::Config {
        let mut preferred = self.preferred.clone();
        // A server has keys of several kinds, and must show one that we know.
        let is_kind = |key: &PublicKey, kind: &Algorithm| match kind {
            Algorithm::Rsa { .. } => key.algorithm().is_rsa(),
            _ => key.algorithm() == *kind,
        };
        preferred.key.to_mut().sort_by_key(|kind| !known.iter().any(|key| is_kind(key, kind)));
        let mut config = client::Config::default();
        config.preferred = preferred;
        config.keepalive_interval = self.keeps_alive.then_some(self.data_timeout);
        config.inactivity_timeout = Some(ABANDONED_AFTER.max(self.data_timeout));
        config
    }
}

impl HostCheck {
    fn read(file: Option<PathBuf>, is_strict: bool, target: &Target) -> Result<Self, Failure> {
        let Some(file) = file else { return Ok(Self { known: Vec::new(), revoked: Vec::new(), is_strict }) };
        let unreadable =
            |cause: &dyn std::fmt::Display| format!("cannot read the `Host Key File` {}: {cause}", file.display());
        // The library takes a file that it cannot open for an empty one, and passes over revocations.
        let text = policy::read_to_string(&file).map_err(|error| unreadable(&error))?;
        let revocations = text.lines().filter_map(|line| line.trim_start().strip_prefix("@revoked"));
        let revoked =
            revocations.map(|line| parse_public_key_base64(line.split_whitespace().nth(2).unwrap_or_default()));
        let revoked = revoked.collect::<Result<_, _>>().map_err(|error| unreadable(&error))?;
        let host = target.host.trim_matches(['[', ']']).to_ascii_lowercase();
        let keys = known_host_keys_path(&host, target.port, &file).map_err(|error| unreadable(&error))?;
        Ok(Self { known: keys.into_iter().map(|(_, key)| key).collect(), revoked, is_strict })
    }
}

fn private_key(target: &Target) -> Result<Option<russh::keys::PrivateKey>, Failure> {
    let Some((path, passphrase)) = &target.key else { return Ok(None) };
    let passphrase = passphrase.as_ref().map(Secret::expose).filter(|phrase| !phrase.is_empty());
    let read = || Ok::<_, Failure>(decode_secret_key(&policy::read_to_string(path)?, passphrase)?);
    Ok(Some(
        read().map_err(|error| format!("cannot read the private key {path:?}, or its passphrase is wrong: {error}"))?,
    ))
}

async fn log_in(
    session: &mut Handle<HostCheck>,
    target: &Target,
    key: Option<russh::keys::PrivateKey>,
) -> Result<(), Failure> {
    let user = &target.user;
    if let Some(key) = key {
        let hash = if key.algorithm().is_rsa() { session.best_supported_rsa_hash().await?.flatten() } else { None };
        if session.authenticate_publickey(user, PrivateKeyWithHashAlg::new(Arc::new(key), hash)).await?.success() {
            return Ok(());
        }
    }
    if let Some(password) = target.password.as_ref().map(Secret::expose) {
        if session.authenticate_password(user, password).await?.success() {
            return Ok(());
        }
        // Servers with PAM often ask for the password in a dialogue instead.
        let mut answer = session.authenticate_keyboard_interactive_start(user, None).await?;
        for _ in 0..3 {
            let Interactive::InfoRequest { prompts, .. } = &answer else { break };
            answer =
                session.authenticate_keyboard_interactive_respond(vec![password.to_owned(); prompts.len()]).await?;
        }
        if matches!(answer, Interactive::Success) {
            return Ok(());
        }
    }
    Err(format!("the server refused the user {user:?} with this key or password").into())
}
