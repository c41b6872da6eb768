//! Chunks: checksummed, compressed bytes that decode alone.

use std::io::{self, Cursor};

use parking_lot::Mutex;
use zstd::bulk::{Compressor, Decompressor};

use crate::format::{damaged, put_varint, take_varint};

/// The usual limit on the raw bytes of a chunk.
pub(crate) const CHUNK_SIZE: usize = 256 << 10;
/// Shorter input gains too little to be worth the time.
const SHORTEST_COMPRESSED: usize = 1024;
const LEVEL: i32 = 1;

/// One pair of zstd contexts for the whole store, so that memory does not grow with the number of open blobs.
#[derive(Default)]
pub(crate) struct Codec {
    compressor: Mutex<Option<Compressor<'static>>>,
    decompressor: Mutex<Option<Decompressor<'static>>>,
}

impl Codec {
    /// Appends `raw` to `out` as a chunk.
    pub fn seal(&self, raw: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        let start = out.len();
        out.extend([0; 4]);
        if raw.len() < SHORTEST_COMPRESSED {
            put_varint(out, 0);
            out.extend_from_slice(raw);
        } else {
            put_varint(out, raw.len() as u64);
            out.reserve(zstd::zstd_safe::compress_bound(raw.len()));
            let mut end = Cursor::new(&mut *out);
            end.set_position(end.get_ref().len() as u64);
            let mut slot = self.compressor.lock();
            let compressor = match &mut *slot {
                Some(compressor) => compressor,
                None => slot.insert(Compressor::new(LEVEL)?),
            };
            compressor.compress_to_buffer(raw, &mut end)?;
        }
        let checksum = crc32fast::hash(&out[start + 4..]);
        out[start..start + 4].copy_from_slice(&checksum.to_le_bytes());
        Ok(())
    }

    /// Replaces the contents of `raw` with those of `chunk`.
    pub fn unseal(&self, chunk: &[u8], raw: &mut Vec<u8>) -> io::Result<()> {
        raw.clear();
        let mut payload = verified(chunk)?;
        match take_varint(&mut payload)? {
            0 => raw.extend_from_slice(payload),
            size => {
                raw.reserve_exact(size);
                let mut slot = self.decompressor.lock();
                slot.get_or_insert_default().decompress_to_buffer(payload, raw).map_err(|_| damaged())?;
            }
        }
        Ok(())
    }

    pub fn rest(&self) {
        *self.compressor.lock() = None;
        *self.decompressor.lock() = None;
    }
}

/// What follows a leading checksum, if it matches.
pub(crate) fn verified(chunk: &[u8]) -> io::Result<&[u8]> {
    match chunk.split_first_chunk() {
        Some((checksum, rest)) if !rest.is_empty() && u32::from_le_bytes(*checksum) == crc32fast::hash(rest) => {
            Ok(rest)
        }
        _ => Err(damaged()),
    }
}
