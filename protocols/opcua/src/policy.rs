//! The algorithms of each security policy, and the keys of a channel.

use aes::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use aes::{Aes128, Aes256};
use ring::{digest, hmac, signature};

/// From the weakest to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Policy {
    None,
    Aes128Sha256RsaOaep,
    Basic256Sha256,
    Aes256Sha256RsaPss,
}

const PREFIX: &str = "http://opcfoundation.org/UA/SecurityPolicy#";
const NAMES: [(Policy, &str); 4] = [
    (Policy::None, "None"),
    (Policy::Aes128Sha256RsaOaep, "Aes128_Sha256_RsaOaep"),
    (Policy::Basic256Sha256, "Basic256Sha256"),
    (Policy::Aes256Sha256RsaPss, "Aes256_Sha256_RsaPss"),
];

impl Policy {
    pub(crate) fn of(uri: &str) -> Option<Self> {
        NAMES.iter().find(|(_, name)| uri.strip_prefix(PREFIX) == Some(name)).map(|(policy, _)| *policy)
    }

    pub(crate) fn uri(self) -> String {
        [PREFIX, NAMES[self as usize].1].concat()
    }

    fn is_pss(self) -> bool {
        self == Self::Aes256Sha256RsaPss
    }

    pub(crate) fn signing(self) -> &'static dyn signature::RsaEncoding {
        if self.is_pss() { &signature::RSA_PSS_SHA256 } else { &signature::RSA_PKCS1_SHA256 }
    }

    pub(crate) fn verification(self) -> &'static signature::RsaParameters {
        if self.is_pss() { &signature::RSA_PSS_2048_8192_SHA256 } else { &signature::RSA_PKCS1_2048_8192_SHA256 }
    }

    pub(crate) fn signature_uri(self) -> &'static str {
        match self.is_pss() {
            true => "http://opcfoundation.org/UA/security/rsa-pss-sha2-256",
            false => "http://www.w3.org/2001/04/xmldsig-more#rsa-sha256",
        }
    }

    pub(crate) fn padding_hash(self) -> &'static digest::Algorithm {
        if self.is_pss() { &digest::SHA256 } else { &digest::SHA1_FOR_LEGACY_USE_ONLY }
    }

    pub(crate) fn encryption_uri(self) -> &'static str {
        match self.is_pss() {
            true => "http://opcfoundation.org/UA/security/rsa-oaep-sha2-256",
            false => "http://www.w3.org/2001/04/xmlenc#rsa-oaep",
        }
    }
}

pub(crate) const BLOCK: usize = 16;
pub(crate) const TAG: usize = 32;

/// The keys of one direction.
pub(crate) struct Keys {
    pub signing: hmac::Key,
    cipher: Vec<u8>,
    vector: Vec<u8>,
}

impl Keys {
    /// P_SHA256 of TLS 1.2.
    pub fn derive(policy: Policy, secret: &[u8], seed: &[u8]) -> Self {
        let (secret, mut link, mut stream) = (hmac::Key::new(hmac::HMAC_SHA256, secret), seed.to_vec(), Vec::new());
        for _ in 0..3 {
            link = hmac::sign(&secret, &link).as_ref().to_vec();
            stream.extend_from_slice(hmac::sign(&secret, &[&link, seed].concat()).as_ref());
        }
        let (signing, rest) = stream.split_at(32);
        let (cipher, rest) = rest.split_at(if policy == Policy::Aes128Sha256RsaOaep { 16 } else { 32 });
        Self {
            signing: hmac::Key::new(hmac::HMAC_SHA256, signing),
            cipher: cipher.to_vec(),
            vector: rest[..BLOCK].to_vec(),
        }
    }

    fn mode<T: KeyIvInit>(&self) -> T {
        T::new_from_slices(&self.cipher, &self.vector).expect("the lengths are the cipher's")
    }

    pub fn encrypt(&self, bytes: &mut [u8]) {
        let (blocks, _) = aes::Block::slice_as_chunks_mut(bytes);
        match self.cipher.len() {
            16 => self.mode::<cbc::Encryptor<Aes128>>().encrypt_blocks(blocks),
            _ => self.mode::<cbc::Encryptor<Aes256>>().encrypt_blocks(blocks),
        }
    }

    pub fn decrypt(&self, bytes: &mut [u8]) {
        let (blocks, _) = aes::Block::slice_as_chunks_mut(bytes);
        match self.cipher.len() {
            16 => self.mode::<cbc::Decryptor<Aes128>>().decrypt_blocks(blocks),
            _ => self.mode::<cbc::Decryptor<Aes256>>().decrypt_blocks(blocks),
        }
    }
}
