//! The keys and ciphers of version 3's user-based security (RFC 3414, 3826 and 7860).

use aes::cipher::{BlockCipherDecrypt, BlockCipherEncrypt, BlockModeDecrypt, BlockModeEncrypt, KeyInit, KeyIvInit};
use hmac::{Hmac, Mac};
use md5::Digest;
use weir_api::prelude::*;

const SHORTEST_PASSPHRASE: usize = 8;
const STRETCHED: usize = 1024 * 1024;

#[derive(Choice, Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Level {
    /// Neither authentication nor privacy.
    #[choice(name = "noAuthNoPriv")]
    Open,
    /// Authentication alone.
    #[choice(name = "authNoPriv")]
    Signed,
    /// Both.
    #[choice(name = "authPriv")]
    Private,
}

#[derive(Choice, Clone, Copy)]
pub(crate) enum Hash {
    /// HMAC-MD5-96.
    #[choice(name = "MD5")]
    Md5,
    /// HMAC-SHA-96.
    #[choice(name = "SHA", alias = "SHA1")]
    Sha1,
    /// SHA-224.
    #[choice(name = "HMAC128SHA224", alias = "SHA224")]
    Sha224,
    /// SHA-256.
    #[choice(name = "HMAC192SHA256", alias = "SHA256")]
    Sha256,
    /// SHA-384.
    #[choice(name = "HMAC256SHA384", alias = "SHA384")]
    Sha384,
    /// SHA-512.
    #[choice(name = "HMAC384SHA512", alias = "SHA512")]
    Sha512,
}

#[derive(Choice, Clone, Copy)]
pub(crate) enum Cipher {
    /// DES, which is weak.
    #[choice(name = "DES")]
    Des,
    /// Triple DES.
    #[choice(name = "3DES")]
    TripleDes,
    /// AES with 128 bits.
    #[choice(name = "AES128", alias = "AES")]
    Aes128,
    /// AES with 192 bits. A short key is extended as Net-SNMP does by default, not as Cisco does.
    #[choice(name = "AES192")]
    Aes192,
    /// AES with 256 bits, likewise.
    #[choice(name = "AES256")]
    Aes256,
}

macro_rules! with_digest {
    ($hash:expr, $function:ident($($argument:expr),*)) => {
        match $hash {
            Hash::Md5 => $function::<md5::Md5>($($argument),*),
            Hash::Sha1 => $function::<sha1::Sha1>($($argument),*),
            Hash::Sha224 => $function::<sha2::Sha224>($($argument),*),
            Hash::Sha256 => $function::<sha2::Sha256>($($argument),*),
            Hash::Sha384 => $function::<sha2::Sha384>($($argument),*),
            Hash::Sha512 => $function::<sha2::Sha512>($($argument),*),
        }
    };
}

fn digest<D: Digest>(bytes: &[u8]) -> Vec<u8> {
    D::digest(bytes).to_vec()
}

fn authenticate<D: hmac::EagerHash>(key: &[u8], bytes: &[u8]) -> Vec<u8> {
    Hmac::<D>::new_from_slice(key).expect("HMAC takes any key").chain_update(bytes).finalize().into_bytes().to_vec()
}

impl Hash {
    fn of(self, bytes: &[u8]) -> Vec<u8> {
        with_digest!(self, digest(bytes))
    }

    fn master_key(self, passphrase: &[u8]) -> Vec<u8> {
        self.of(&passphrase.repeat(STRETCHED.div_ceil(passphrase.len()))[..STRETCHED])
    }

    fn localize(self, master: &[u8], engine: &[u8]) -> Vec<u8> {
        self.of(&[master, engine, master].concat())
    }

    fn signature_size(self) -> usize {
        match self {
            Self::Md5 | Self::Sha1 => 12,
            Self::Sha224 => 16,
            Self::Sha256 => 24,
            Self::Sha384 => 32,
            Self::Sha512 => 48,
        }
    }
}

/// A user, with master keys from which those for each engine are derived.
pub(crate) struct User {
    pub name: Vec<u8>,
    authentication: Option<(Hash, Vec<u8>)>,
    privacy: Option<(Cipher, Vec<u8>)>,
}

/// What the cipher takes from a message.
pub(crate) struct Nonce<'a> {
    pub engine: &'a [u8],
    pub boots: i64,
    pub time: i64,
    pub salt: [u8; 8],
}

impl User {
    /// Without a `level`, the passphrases that are given decide it.
    pub fn new(
        name: &str,
        level: Option<Level>,
        (hash, authentication): (Option<Hash>, &str),
        (cipher, privacy): (Option<Cipher>, &str),
    ) -> Result<Self, String> {
        let wants = |least, passphrase: &str| level.map_or(!passphrase.is_empty(), |level| level >= least);
        let is_long = |passphrase: &str| passphrase.len() >= SHORTEST_PASSPHRASE;
        let lacks =
            |what| format!("{what} needs a protocol, and a passphrase of at least {SHORTEST_PASSPHRASE} characters");
        let mut user = Self { name: name.into(), authentication: None, privacy: None };
        if name.is_empty() {
            return Err("version 3 needs a security name".to_owned());
        }
        if wants(Level::Signed, authentication) || wants(Level::Private, privacy) {
            let hash = hash.filter(|_| is_long(authentication)).ok_or_else(|| lacks("authentication"))?;
            user.authentication = Some((hash, hash.master_key(authentication.as_bytes())));
            if wants(Level::Private, privacy) {
                let cipher = cipher.filter(|_| is_long(privacy)).ok_or_else(|| lacks("privacy"))?;
                user.privacy = Some((cipher, hash.master_key(privacy.as_bytes())));
            }
        }
        Ok(user)
    }

    pub fn level(&self) -> Level {
        match (&self.authentication, &self.privacy) {
            (None, _) => Level::Open,
            (Some(_), None) => Level::Signed,
            (Some(_), Some(_)) => Level::Private,
        }
    }

    pub fn signature_size(&self) -> usize {
        self.authentication.as_ref().map_or(0, |(hash, _)| hash.signature_size())
    }

    /// `message` has zeros where the signature goes.
    pub fn sign(&self, engine: &[u8], message: &[u8]) -> Option<Vec<u8>> {
        let (hash, master) = self.authentication.as_ref()?;
        let mut signature = with_digest!(hash, authenticate(&hash.localize(master, engine), message));
        signature.truncate(hash.signature_size());
        Some(signature)
    }

    /// Encrypts or decrypts in place. `None` if the user has no cipher, or the bytes are not whole blocks.
    pub fn crypt(&self, nonce: &Nonce, bytes: &mut Vec<u8>, encrypts: bool) -> Option<()> {
        let ((hash, _), (cipher, master)) = self.authentication.as_ref().zip(self.privacy.as_ref())?;
        let mut key = hash.localize(master, nonce.engine);
        if key.len() < 32 {
            key.extend(match cipher {
                Cipher::TripleDes => hash.localize(&hash.master_key(&key), nonce.engine),
                _ => hash.of(&key),
            });
        }
        let counters = [nonce.boots, nonce.time].map(|counter| (counter as u32).to_be_bytes());
        let vector = [counters.as_flattened(), &nonce.salt].concat();
        match cipher {
            Cipher::Des => chain::<des::Des>(&key[..16], nonce.salt, bytes, encrypts),
            Cipher::TripleDes => chain::<des::TdesEde3>(&key[..32], nonce.salt, bytes, encrypts),
            Cipher::Aes128 => feed_back::<aes::Aes128>(&key[..16], &vector, bytes, encrypts),
            Cipher::Aes192 => feed_back::<aes::Aes192>(&key[..24], &vector, bytes, encrypts),
            Cipher::Aes256 => feed_back::<aes::Aes256>(&key[..32], &vector, bytes, encrypts),
        }
    }
}

/// The last eight bytes of `key` go into the initial vector.
fn chain<C>(key: &[u8], salt: [u8; 8], bytes: &mut Vec<u8>, encrypts: bool) -> Option<()>
where
    C: BlockCipherEncrypt + BlockCipherDecrypt + KeyInit,
{
    let (key, start) = key.split_last_chunk()?;
    let vector = (u64::from_ne_bytes(*start) ^ u64::from_ne_bytes(salt)).to_ne_bytes();
    if encrypts {
        bytes.resize(bytes.len().next_multiple_of(vector.len()), 0);
    }
    let (blocks, []) = aes::cipher::Block::<C>::slice_as_chunks_mut(bytes) else { return None };
    if encrypts {
        cbc::Encryptor::<C>::new_from_slices(key, &vector).ok()?.encrypt_blocks(blocks);
    } else {
        cbc::Decryptor::<C>::new_from_slices(key, &vector).ok()?.decrypt_blocks(blocks);
    }
    Some(())
}

fn feed_back<C: BlockCipherEncrypt + KeyInit>(
    key: &[u8],
    vector: &[u8],
    bytes: &mut [u8],
    encrypts: bool,
) -> Option<()> {
    if encrypts {
        cfb_mode::Encryptor::<C>::new_from_slices(key, vector).ok()?.encrypt(bytes);
    } else {
        cfb_mode::Decryptor::<C>::new_from_slices(key, vector).ok()?.decrypt(bytes);
    }
    Some(())
}
