//! The ciphers in which the two MiNiFi agents keep secrets. Errors are clauses about the value.

use std::cell::OnceCell;
use std::num::NonZeroU32;

use aes_gcm::aead::consts::U16;
use aes_gcm::aes::Aes256;
use aes_gcm::{AeadInOut, AesGcm, KeyInit};
use argon2::{Algorithm, Argon2, Block, Params, Version};
use base64::prelude::{BASE64_STANDARD, Engine};
use poly1305::Poly1305;
use ring::pbkdf2;
use salsa20::XSalsa20;
use salsa20::cipher::{KeyIvInit, StreamCipher};

const SALT: &[u8] = b"NiFi Static Salt";
const PBKDF2_ROUNDS: NonZeroU32 = NonZeroU32::new(160_000).unwrap();
const ARGON2: Params = match Params::new(65_536, 5, 8, None) {
    Ok(params) => params,
    Err(_) => panic!("NiFi's parameters are valid"),
};
const DAMAGED: &str = "is not in the encrypted form of either MiNiFi agent; give it again in plain text";
const WRONG_KEY: &str = "does not decrypt; give the key of the agent that wrote it";

/// What stands inside `enc{...}`.
pub fn sealed(text: &str) -> Option<&str> {
    text.trim().strip_prefix("enc{")?.strip_suffix('}')
}

/// Whether MiNiFi C++ made `sealed`.
pub fn is_secret_box(sealed: &str) -> bool {
    sealed.contains("||")
}

/// The Java agent's password, or the hex key of MiNiFi C++.
pub struct Key {
    text: String,
    /// Deriving takes seconds on a gateway, so each way is tried once.
    by_pbkdf2: OnceCell<[u8; 32]>,
    by_argon2: OnceCell<Option<[u8; 32]>>,
}

impl Key {
    pub fn new(text: &str) -> Self {
        Self { text: text.trim().to_owned(), by_pbkdf2: OnceCell::new(), by_argon2: OnceCell::new() }
    }

    pub fn open(&self, sealed: &str) -> Result<String, &'static str> {
        let clear = if is_secret_box(sealed) { self.open_secret_box(sealed) } else { self.open_gcm(sealed) };
        String::from_utf8(clear?).map_err(|_| "does not decrypt to UTF-8 text")
    }

    /// Hex of a 16-byte nonce, the ciphertext and the tag. The tag shows which derivation made the key.
    fn open_gcm(&self, sealed: &str) -> Result<Vec<u8>, &'static str> {
        let bytes = hex::decode(sealed).map_err(|_| DAMAGED)?;
        let (nonce, rest) = bytes.split_first_chunk::<16>().ok_or(DAMAGED)?;
        let (ciphertext, tag) = rest.split_last_chunk::<16>().ok_or(DAMAGED)?;
        let open = |key: &[u8; 32]| {
            let (cipher, mut clear) = (AesGcm::<Aes256, U16>::new(key.into()), ciphertext.to_vec());
            cipher.decrypt_inout_detached(nonce.into(), &[], clear.as_mut_slice().into(), tag.into()).ok()?;
            Some(clear)
        };
        open(self.by_pbkdf2.get_or_init(|| self.pbkdf2()))
            .or_else(|| open(self.by_argon2.get_or_init(|| self.argon2()).as_ref()?))
            .ok_or(WRONG_KEY)
    }

    fn pbkdf2(&self) -> [u8; 32] {
        let mut key = [0; 32];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA512, PBKDF2_ROUNDS, SALT, self.text.as_bytes(), &mut key);
        key
    }

    fn argon2(&self) -> Option<[u8; 32]> {
        let (mut key, mut memory) = ([0; 32], Vec::new());
        memory.try_reserve_exact(ARGON2.block_count()).ok()?;
        memory.resize(ARGON2.block_count(), Block::default());
        let argon2 = Argon2::new(Algorithm::Argon2id, Version::V0x13, ARGON2);
        argon2.hash_password_into_with_memory(self.text.as_bytes(), SALT, &mut key, memory).ok()?;
        Some(key)
    }

    /// libsodium's secretbox: the start of the key stream is the key of the tag.
    fn open_secret_box(&self, sealed: &str) -> Result<Vec<u8>, &'static str> {
        let decode = |text: &str| BASE64_STANDARD.decode(text.trim()).map_err(|_| DAMAGED);
        let (nonce, boxed) = sealed.split_once("||").ok_or(DAMAGED)?;
        let (nonce, boxed) = (<[u8; 24]>::try_from(decode(nonce)?).map_err(|_| DAMAGED)?, decode(boxed)?);
        let (tag, ciphertext) = boxed.split_first_chunk::<16>().ok_or(DAMAGED)?;
        let (mut key, mut tag_key) = ([0; 32], [0; 32]);
        hex::decode_to_slice(&self.text, &mut key).map_err(|_| "needs a key of 64 hex digits, as MiNiFi C++ has")?;
        let mut stream = XSalsa20::new(&key.into(), &nonce.into());
        stream.apply_keystream(&mut tag_key);
        let expected = Poly1305::new(&tag_key.into()).compute_unpadded(ciphertext);
        if expected.iter().zip(tag).fold(0, |difference, (a, b)| difference | (a ^ b)) != 0 {
            return Err(WRONG_KEY);
        }
        let mut clear = ciphertext.to_vec();
        stream.apply_keystream(&mut clear);
        Ok(clear)
    }
}
