//! Secrets: making them, recognising them by their hash, and sealing them under a key that the database never sees.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use base64::prelude::*;
use ring::rand::{SecureRandom, SystemRandom};
use ring::{aead, hmac};

use crate::error::{Error, Result};

const FORMAT: u8 = 1;

pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).expect("the system gives random numbers");
    bytes
}

/// A secret too long to guess, so that a plain hash protects it.
pub fn new_secret() -> String {
    hex::encode(random::<20>())
}

pub fn new_id() -> String {
    hex::encode(random::<8>())
}

/// Replaces a file with one that only its owner can read.
pub fn write_private(path: &Path, content: &[u8]) -> Result<()> {
    let write = || {
        let staged = path.with_added_extension("new");
        let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&staged)?;
        file.write_all(content)?;
        file.sync_all()?;
        fs::rename(&staged, path)?;
        File::open(std::path::absolute(path)?.parent().unwrap_or(path))?.sync_all()
    };
    write().map_err(|error: io::Error| Error::internal(format_args!("cannot write {}: {error}", path.display())))
}

pub struct Vault {
    sealing: aead::LessSafeKey,
}

impl Vault {
    /// Reads the master key, which is any 32 or more characters.
    pub fn open(path: &Path) -> Result<Self> {
        let text = fs::read(path)
            .map_err(|error| Error::invalid(format_args!("cannot read the key file {}: {error}", path.display())))?;
        if text.trim_ascii().len() < 32 {
            let advice = "make one with `openssl rand -hex 32`";
            return Err(Error::invalid(format_args!("the key in {} is too short; {advice}", path.display())));
        }
        let master = hmac::Key::new(hmac::HMAC_SHA256, text.trim_ascii());
        let sealing = aead::UnboundKey::new(&aead::CHACHA20_POLY1305, hmac::sign(&master, b"sealing").as_ref());
        Ok(Self { sealing: aead::LessSafeKey::new(sealing.expect("SHA-256 is as long as the key")) })
    }

    /// The result opens only under the same `place`, so rows of the database cannot be swapped.
    pub fn seal(&self, place: &str, mut content: Vec<u8>) -> Vec<u8> {
        let nonce = random();
        let once = aead::Nonce::assume_unique_for_key(nonce);
        content.reserve_exact(aead::MAX_TAG_LEN + aead::NONCE_LEN + 1);
        self.sealing.seal_in_place_append_tag(once, aead::Aad::from(place), &mut content).expect("it is under 256 GB");
        content.extend(nonce);
        content.push(FORMAT);
        content
    }

    pub fn unseal(&self, place: &str, mut sealed: Vec<u8>) -> Result<Vec<u8>> {
        let length = sealed.split_last_chunk_mut().and_then(|(rest, &mut [nonce @ .., format]): (_, &mut [u8; 13])| {
            let once = aead::Nonce::assume_unique_for_key(nonce);
            let content = self.sealing.open_in_place(once, aead::Aad::from(place), rest).ok()?;
            (format == FORMAT).then_some(content.len())
        });
        sealed.truncate(length.ok_or_else(|| Error::internal(format_args!("the master key does not open `{place}`")))?);
        Ok(sealed)
    }

    pub fn seal_text(&self, place: &str, text: &str) -> String {
        BASE64_STANDARD.encode(self.seal(place, text.into()))
    }

    pub fn unseal_text(&self, place: &str, sealed: &str) -> Result<String> {
        let content = self.unseal(place, BASE64_STANDARD.decode(sealed).map_err(Error::internal)?)?;
        String::from_utf8(content).map_err(Error::internal)
    }
}
