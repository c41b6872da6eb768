//! Keys as people write them, and keys derived from others.

use bech32::Bech32;
use bech32::primitives::decode::CheckedHrpstring;
use curve25519_dalek::MontgomeryPoint;
use ring::aead::{CHACHA20_POLY1305, LessSafeKey, UnboundKey};
use ring::hkdf::{HKDF_SHA256, KeyType, Salt};
use ring::rand::{SecureRandom, SystemRandom};
use weir_api::{Error, Result};

pub type Key = [u8; 32];

pub const PUBLIC: &str = "age";
pub const PRIVATE: &str = "AGE-SECRET-KEY-";

/// A private key and its public one.
pub struct Identity {
    private: Key,
    pub public: Key,
}

impl Identity {
    pub fn new(private: Key) -> Self {
        Self { private, public: MontgomeryPoint::mul_base_clamped(private).0 }
    }

    /// The secret that both sides can compute. There is none with a point of low order.
    pub fn agree(&self, public: Key) -> Option<Key> {
        let shared = MontgomeryPoint(public).mul_clamped(self.private);
        (shared != MontgomeryPoint([0; 32])).then_some(shared.0)
    }
}

/// The keys in a text with comments. An error never quotes it, since even a list of public keys may hold a private one.
pub fn parse(text: &str, prefix: &str) -> Result<Vec<Key>, String> {
    let mut keys = Vec::new();
    for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
        let words = line.split('#').next().unwrap_or_default().split([' ', '\t', ',']);
        for word in words.filter(|word| !word.is_empty()) {
            let checked = CheckedHrpstring::new::<Bech32>(word).ok();
            let checked = checked.filter(|checked| checked.hrp().as_str().eq_ignore_ascii_case(prefix));
            let key = checked.and_then(|checked| Key::try_from(checked.byte_iter().collect::<Vec<_>>()).ok());
            keys.push(key.ok_or_else(|| format!("line {} is not a valid X25519 key like `{prefix}1...`", index + 1))?);
        }
    }
    Ok(keys)
}

pub fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).map_err(|_| Error::unavailable("the system gives no random numbers"))?;
    Ok(bytes)
}

pub fn derive<K: for<'a> From<ring::hkdf::Okm<'a, T>>, T: KeyType>(
    secret: &[u8],
    salt: &[u8],
    label: &str,
    kind: T,
) -> K {
    Salt::new(HKDF_SHA256, salt)
        .extract(secret)
        .expand(&[label.as_bytes()], kind)
        .expect("one key is not too long")
        .into()
}

pub fn cipher(secret: &[u8], salt: &[u8], label: &str) -> LessSafeKey {
    LessSafeKey::new(derive::<UnboundKey, _>(secret, salt, label, &CHACHA20_POLY1305))
}
