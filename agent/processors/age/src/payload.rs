//! The payload: a nonce, then chunks that are each authenticated, with their number and whether they are the last.

use std::io::{BufRead, Read, Write};

use ring::aead::{Aad, Nonce};
use weir_api::{Error, Result};

use crate::header::FileKey;
use crate::keys::{cipher, random};

const CHUNK: usize = 64 * 1024;
const TAG: usize = 16;

/// Calls `visit` with each chunk of `size` bytes, its nonce and its number. Empty input is one empty chunk.
fn each_chunk(
    input: &mut dyn BufRead,
    size: usize,
    chunk: &mut Vec<u8>,
    mut visit: impl FnMut(&mut Vec<u8>, Nonce, u64) -> Result<()>,
) -> Result<()> {
    for number in 0_u64.. {
        chunk.clear();
        input.take(size as u64).read_to_end(chunk)?;
        let is_last = input.fill_buf()?.is_empty();
        let mut nonce = [0; 12];
        nonce[3..11].copy_from_slice(&number.to_be_bytes());
        nonce[11] = is_last.into();
        visit(chunk, Nonce::assume_unique_for_key(nonce), number)?;
        if is_last {
            break;
        }
    }
    Ok(())
}

pub fn seal(file_key: &FileKey, input: &mut dyn BufRead, out: &mut dyn Write, buffer: &mut Vec<u8>) -> Result<()> {
    let salt = random::<16>()?;
    out.write_all(&salt)?;
    let key = cipher(file_key, &salt, "payload");
    each_chunk(input, CHUNK, buffer, |chunk, nonce, _| {
        key.seal_in_place_append_tag(nonce, Aad::empty(), chunk).map_err(Error::fatal)?;
        Ok(out.write_all(chunk)?)
    })
}

/// After an error, what was written is only a part and must be thrown away.
pub fn open(file_key: &FileKey, input: &mut dyn BufRead, out: &mut dyn Write, buffer: &mut Vec<u8>) -> Result<()> {
    buffer.clear();
    input.take(16).read_to_end(buffer)?;
    let key = cipher(file_key, buffer, "payload");
    each_chunk(input, CHUNK + TAG, buffer, |chunk, nonce, number| match key.open_in_place(nonce, Aad::empty(), chunk) {
        Ok(plain) if number == 0 || !plain.is_empty() => Ok(out.write_all(plain)?),
        _ => Err(Error::invalid(format!("the encrypted content was changed or cut off, in chunk {}", number + 1))),
    })
}
