//! Ed25519 signatures. Each covers a purpose, a zero byte and the message, so that none can pass for another kind.

use std::fmt;
use std::marker::PhantomData;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Error;

/// What precedes the seed in a PKCS#8 document (RFC 8410).
const PKCS8_HEAD: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

/// A server's key for releases, or a device's own key.
pub struct SigningKey {
    seed: [u8; 32],
    pair: Ed25519KeyPair,
}

impl SigningKey {
    pub fn generate() -> Self {
        let seed = ring::rand::generate(&ring::rand::SystemRandom::new()).expect("the system has random numbers");
        Self::from_seed(seed.expose())
    }

    pub fn from_seed(seed: [u8; 32]) -> Self {
        Self { pair: Ed25519KeyPair::from_seed_unchecked(&seed).expect("any 32 bytes are a seed"), seed }
    }

    /// The whole secret.
    pub fn seed(&self) -> [u8; 32] {
        self.seed
    }

    /// The whole secret, as TLS libraries read it.
    pub fn to_pem(&self) -> String {
        let document = STANDARD.encode([PKCS8_HEAD, &self.seed].concat());
        format!("-----BEGIN PRIVATE KEY-----\n{document}\n-----END PRIVATE KEY-----\n")
    }

    pub fn public_key(&self) -> PublicKey {
        PublicKey(self.pair.public_key().as_ref().try_into().expect("a public key has 32 bytes"))
    }

    pub fn sign<T: Addressed>(&self, message: &T) -> Signed<T> {
        let payload = serde_json::to_string(message).expect("messages have only text for keys");
        let signature = self.signature(T::PURPOSE, &payload);
        Signed { sequence: message.address().1, payload, signature, kind: PhantomData }
    }

    pub(crate) fn signature(&self, purpose: &str, message: &str) -> String {
        STANDARD.encode(self.pair.sign(&covered(purpose, message)))
    }
}

fn covered(purpose: &str, message: &str) -> Vec<u8> {
    [purpose.as_bytes(), b"\0", message.as_bytes()].concat()
}

/// In JSON and as text, its 32 bytes in base64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct PublicKey(pub [u8; 32]);

impl PublicKey {
    pub(crate) fn verify(&self, purpose: &str, message: &str, signature: &str) -> Result<(), Error> {
        let signature = STANDARD.decode(signature).map_err(|_| Error::Signature)?;
        let key = UnparsedPublicKey::new(&ED25519, &self.0);
        key.verify(&covered(purpose, message), &signature).map_err(|_| Error::Signature)
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        STANDARD.encode(key.0)
    }
}

impl TryFrom<String> for PublicKey {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        STANDARD.decode(text).ok().and_then(|bytes| bytes.try_into().ok()).map(Self).ok_or(Error::Key)
    }
}

/// A message for one device, with a place in a sequence.
pub trait Addressed: Serialize + DeserializeOwned {
    const PURPOSE: &str;

    /// The device and the sequence number.
    fn address(&self) -> (&str, u64);
}

/// The JSON of a `T` as text, so that the very bytes that were signed arrive.
#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Signed<T> {
    /// A copy that nothing vouches for. It only names the message in the report of a refusal.
    #[serde(default)]
    pub sequence: u64,
    pub payload: String,
    #[serde(default)]
    pub signature: String,
    #[serde(skip)]
    kind: PhantomData<T>,
}

impl<T: Addressed> Signed<T> {
    /// The message, if `key` signed it for `device` with a sequence number above `seen`.
    pub fn open(&self, key: &PublicKey, device: &str, seen: u64) -> Result<T, Error> {
        key.verify(T::PURPOSE, &self.payload, &self.signature)?;
        // The parser's own words could quote a secret.
        let message: T = serde_json::from_str(&self.payload).map_err(|it| Error::Unreadable(it.line(), it.column()))?;
        match message.address() {
            (other, _) if other != device => Err(Error::OtherDevice(other.to_owned())),
            (_, found) if found <= seen => Err(Error::Replayed { found, seen }),
            _ => Ok(message),
        }
    }
}

impl<T> fmt::Debug for Signed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Signed").field("sequence", &self.sequence).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Order, Release};

    #[test]
    fn only_an_untouched_new_message_for_this_device_opens() {
        let (key, release) =
            (SigningKey::generate(), Release { device: "a".into(), sequence: 7, ..Release::default() });
        let (signed, public) = (key.sign(&release), key.public_key());
        assert_eq!(signed.open(&public, "a", 6), Ok(release));
        assert_eq!(signed.open(&public, "a", 7), Err(Error::Replayed { found: 7, seen: 7 }));
        assert_eq!(signed.open(&public, "b", 0), Err(Error::OtherDevice("a".into())));
        assert_eq!(signed.open(&SigningKey::generate().public_key(), "a", 0), Err(Error::Signature));
        let altered = Signed { payload: signed.payload.replace('7', "8"), ..signed.clone() };
        assert_eq!(altered.open(&public, "a", 0), Err(Error::Signature));
        let as_order: Signed<Order> = serde_json::from_value(serde_json::to_value(&signed).unwrap()).unwrap();
        assert_eq!(as_order.open(&public, "a", 0), Err(Error::Signature));
    }
}
