//! Logging in: PLAIN (RFC 4616), SCRAM (RFC 5802) and OAUTHBEARER (RFC 7628).

use std::num::NonZeroU32;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::future::LocalBoxFuture;
use ring::rand::{SecureRandom, SystemRandom};
use ring::{digest, hmac, pbkdf2};

use crate::connection::{Api, Connection};
use crate::wire::malformed;
use crate::{Code, Error, Put, Reader, Result};

const HANDSHAKE: Api = Api(17, 1);
const AUTHENTICATE: Api = Api(36, 0);
/// What Kafka lets a credential have.
const ITERATIONS: std::ops::RangeInclusive<u32> = 4096..=16384;

/// A source of OAuth tokens.
pub trait Tokens: Send + Sync {
    fn token(&self) -> LocalBoxFuture<'_, Result<String>>;
    /// Gives up a token that a broker has refused.
    fn forget(&self, token: String) -> LocalBoxFuture<'_, ()>;
}

#[derive(Clone, Copy)]
pub enum Scram {
    Sha256,
    Sha512,
}

#[derive(Clone)]
pub enum Login {
    Plain { user: String, password: String },
    Scram { hash: Scram, user: String, password: String, is_delegation_token: bool },
    Bearer { tokens: Arc<dyn Tokens>, extensions: Vec<(String, String)> },
}

impl Login {
    fn mechanism(&self) -> &'static str {
        match self {
            Self::Plain { .. } => "PLAIN",
            Self::Scram { hash: Scram::Sha256, .. } => "SCRAM-SHA-256",
            Self::Scram { hash: Scram::Sha512, .. } => "SCRAM-SHA-512",
            Self::Bearer { .. } => "OAUTHBEARER",
        }
    }

    pub(crate) async fn perform(&self, connection: &mut Connection) -> Result<()> {
        let answer = connection.call(HANDSHAKE, Vec::new().string(self.mechanism())).await?;
        let mut answer = Reader(&answer);
        let (code, offered) = (answer.code()?, answer.list(Reader::string)?);
        code.check().map_err(|_| Error::new(code, format!("{code}; it offers [{}]", offered.join(", "))))?;
        match self {
            Self::Plain { user, password } => exchange(connection, &format!("\0{user}\0{password}")).await.map(drop),
            Self::Scram { hash, user, password, is_delegation_token } => {
                let mut nonce = [0; 24];
                SystemRandom::new().fill(&mut nonce).map_err(|_| Error::other("the system gives no random numbers"))?;
                let (nonce, user) = (BASE64_STANDARD.encode(nonce), user.replace('=', "=3D").replace(',', "=2C"));
                let first = format!("n={user},r={nonce}{}", if *is_delegation_token { ",tokenauth=true" } else { "" });
                let challenge = exchange(connection, &format!("n,,{first}")).await?;
                let (proof, expected) = hash.answer(password, &nonce, &first, &challenge).ok_or_else(malformed)?;
                let is_genuine = exchange(connection, &proof).await?.split(',').next() == Some(&expected);
                is_genuine.then_some(()).ok_or_else(|| Error::other("the broker does not know the password"))
            }
            Self::Bearer { tokens, extensions } => {
                let token = tokens.token().await?;
                let extensions: String = extensions.iter().map(|(name, value)| format!("{name}={value}\x01")).collect();
                let complaint =
                    exchange(connection, &format!("n,,\x01auth=Bearer {token}\x01{extensions}\x01")).await?;
                if complaint.is_empty() {
                    return Ok(());
                }
                tokens.forget(token).await;
                Err(Error::from(Code::SASL_AUTHENTICATION_FAILED).about(format_args!("{complaint:.200}")))
            }
        }
    }
}

async fn exchange(connection: &mut Connection, message: &str) -> Result<String> {
    let answer = connection.call(AUTHENTICATE, Put::bytes(&mut Vec::new(), message.as_bytes())).await?;
    let mut answer = Reader(&answer);
    let (code, reason) = (answer.code()?, answer.string()?);
    code.check().map_err(|_| Error::new(code, format!("{code}: {reason:.200}")))?;
    Ok(String::from_utf8_lossy(answer.bytes()?).into_owned())
}

impl Scram {
    /// The client's last message, and the one that the server must answer with.
    fn answer(self, password: &str, own_nonce: &str, first: &str, challenge: &str) -> Option<(String, String)> {
        let (stretching, signing) = match self {
            Self::Sha256 => (pbkdf2::PBKDF2_HMAC_SHA256, hmac::HMAC_SHA256),
            Self::Sha512 => (pbkdf2::PBKDF2_HMAC_SHA512, hmac::HMAC_SHA512),
        };
        let field = |name| challenge.split(',').find_map(|field| field.strip_prefix(name));
        let nonce = field("r=").filter(|nonce| nonce.starts_with(own_nonce))?;
        let salt = BASE64_STANDARD.decode(field("s=")?).ok()?;
        let iterations = NonZeroU32::new(field("i=")?.parse().ok().filter(|count| ITERATIONS.contains(count))?)?;
        let mut salted = vec![0; signing.digest_algorithm().output_len()];
        pbkdf2::derive(stretching, iterations, &salt, password.as_bytes(), &mut salted);

        let sign = |key: &[u8], text: &str| hmac::sign(&hmac::Key::new(signing, key), text.as_bytes());
        let last = format!("c=biws,r={nonce}");
        let (talk, key) = (format!("{first},{challenge},{last}"), sign(&salted, "Client Key"));
        let signature = sign(digest::digest(signing.digest_algorithm(), key.as_ref()).as_ref(), &talk);
        let proof: Vec<_> = key.as_ref().iter().zip(signature.as_ref()).map(|(one, other)| one ^ other).collect();
        let expected = BASE64_STANDARD.encode(sign(sign(&salted, "Server Key").as_ref(), &talk));
        Some((format!("{last},p={}", BASE64_STANDARD.encode(proof)), format!("v={expected}")))
    }
}
