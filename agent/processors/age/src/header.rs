//! The header, which holds the file's key once for each recipient.

use std::io::{BufRead, Read};

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD as BASE64;
use ring::aead::{Aad, LessSafeKey, Nonce};
use ring::hmac;
use weir_api::{Error, Result};

use crate::keys::{Identity, Key, cipher, derive, random};

pub type FileKey = [u8; 16];

pub const MAX_RECIPIENTS: usize = 1024;
const MAX_SIZE: usize = 1024 * 1024;
const VERSION: &str = "age-encryption.org/v1";

fn wrapping(shared: Key, ephemeral: Key, recipient: Key) -> LessSafeKey {
    cipher(&shared, [ephemeral, recipient].as_flattened(), "age-encryption.org/v1/X25519")
}

fn signing(file_key: &FileKey) -> hmac::Key {
    derive(file_key, &[], "header", hmac::HMAC_SHA256)
}

/// Each wrapping key is used once.
fn zero() -> Nonce {
    Nonce::assume_unique_for_key([0; 12])
}

pub fn write(file_key: &FileKey, recipients: &[Key]) -> Result<String> {
    let mut header = format!("{VERSION}\n");
    for &recipient in recipients {
        let ephemeral = Identity::new(random()?);
        let shared = ephemeral.agree(recipient).ok_or_else(|| Error::fatal("a recipient's key is not usable"))?;
        let mut wrapped = file_key.to_vec();
        wrapping(shared, ephemeral.public, recipient)
            .seal_in_place_append_tag(zero(), Aad::empty(), &mut wrapped)
            .map_err(Error::fatal)?;
        header += &format!("-> X25519 {}\n{}\n", BASE64.encode(ephemeral.public), BASE64.encode(wrapped));
    }
    header += "---";
    let signature = BASE64.encode(hmac::sign(&signing(file_key), header.as_bytes()));
    Ok(format!("{header} {signature}\n"))
}

fn malformed() -> Error {
    Error::invalid("the age header is damaged, cut off or over 1 MiB")
}

fn decode(text: &str) -> Result<Key> {
    BASE64.decode(text).ok().and_then(|bytes| bytes.try_into().ok()).ok_or_else(malformed)
}

/// The next line, which is also added to `header`.
fn line(input: &mut dyn BufRead, header: &mut Vec<u8>) -> Result<String> {
    let start = header.len();
    input.take((MAX_SIZE - start) as u64).read_until(b'\n', header)?;
    let line = header[start..].strip_suffix(b"\n").ok_or_else(malformed)?;
    String::from_utf8(line.to_vec()).map_err(|_| malformed())
}

/// Reads and authenticates the header.
pub fn read(input: &mut dyn BufRead, identities: &[Identity]) -> Result<FileKey> {
    let mut header = Vec::new();
    input.take(VERSION.len() as u64 + 1).read_to_end(&mut header)?;
    if header.strip_suffix(b"\n") != Some(VERSION.as_bytes()) {
        return Err(Error::invalid(format!("the content is not in the format {VERSION}")));
    }
    let mut file_key = None;
    for _ in 0..=MAX_RECIPIENTS {
        let signed = header.len() + "---".len();
        let first = line(input, &mut header)?;
        if let Some(signature) = first.strip_prefix("--- ") {
            let file_key = file_key.ok_or_else(|| Error::invalid("the content is not encrypted to any of the keys"))?;
            hmac::verify(&signing(&file_key), &header[..signed], &decode(signature)?).map_err(|_| malformed())?;
            return Ok(file_key);
        }
        let mut arguments = first.strip_prefix("-> ").ok_or_else(malformed)?.split(' ');
        let mut body = line(input, &mut header)?;
        match (arguments.next(), arguments.next(), arguments.next()) {
            (Some("X25519"), Some(ephemeral), None) => {
                let (ephemeral, wrapped) = (decode(ephemeral)?, decode(&body)?);
                file_key = file_key.or_else(|| identities.iter().find_map(|it| unwrap(it, ephemeral, wrapped)));
            }
            (Some("X25519"), ..) => return Err(malformed()),
            (Some("scrypt"), ..) => {
                return Err(Error::invalid("the content is encrypted with a passphrase, not to a key"));
            }
            // A body ends with its first line that is not full.
            _ => {
                while body.len() == 64 {
                    body = line(input, &mut header)?;
                }
            }
        }
    }
    Err(Error::invalid(format!("the content has more than {MAX_RECIPIENTS} recipients")))
}

fn unwrap(identity: &Identity, ephemeral: Key, mut wrapped: Key) -> Option<FileKey> {
    let key = wrapping(identity.agree(ephemeral)?, ephemeral, identity.public);
    (&*key.open_in_place(zero(), Aad::empty(), &mut wrapped).ok()?).try_into().ok()
}
