//! Chunks: checksummed, compressed and perhaps encrypted bytes that decode alone.

use std::io::{self, Cursor};

use parking_lot::Mutex;
use zstd::bulk::{Compressor, Decompressor};

use crate::format::{damaged, put_varint, take_varint};
use crate::{DiskFile, Key};

/// The usual limit on the raw bytes of a chunk.
pub(crate) const CHUNK_SIZE: usize = 256 << 10;
/// Shorter input gains too little to be worth the time.
const SHORTEST_COMPRESSED: usize = 1024;
const LEVEL: i32 = 1;
/// Stands in the place of the raw size, which is never this small, before an encrypted size and payload.
const ENCRYPTED: u8 = 1;

/// One pair of zstd contexts for the whole store, so that memory does not grow with the number of open blobs.
pub(crate) struct Codec {
    key: Option<Key>,
    compressor: Mutex<Option<Compressor<'static>>>,
    decompressor: Mutex<Option<Decompressor<'static>>>,
}

impl Codec {
    pub fn new(key: Option<Key>) -> Self {
        Self { key, compressor: Mutex::default(), decompressor: Mutex::default() }
    }

    /// A chunk after its size.
    pub fn seal_with_size(&self, raw: &[u8], context: &[u8]) -> io::Result<Vec<u8>> {
        let mut chunk = vec![0; 4];
        self.seal(raw, context, &mut chunk)?;
        let size = chunk.len() as u32 - 4;
        chunk[..4].copy_from_slice(&size.to_le_bytes());
        Ok(chunk)
    }

    /// Appends `raw` to `out` as a chunk. An encrypted one is tied to its `context`.
    pub fn seal(&self, raw: &[u8], context: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        let start = out.len();
        out.extend([0; 4]);
        out.extend(self.key.as_ref().map(|_| ENCRYPTED));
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
        if let Some(key) = &self.key {
            key.encrypt(context, out, start + 5)?;
        }
        let checksum = crc32fast::hash(&out[start + 4..]);
        out[start..start + 4].copy_from_slice(&checksum.to_le_bytes());
        Ok(())
    }

    /// Replaces the contents of `raw` with those of `chunk`. With a key, only a leftover may be plain.
    pub fn unseal(&self, chunk: &mut [u8], context: &[u8], is_leftover: bool, raw: &mut Vec<u8>) -> io::Result<()> {
        raw.clear();
        let mut payload = match (verified(chunk)?[0], &self.key) {
            (ENCRYPTED, key) => {
                key.as_ref().and_then(|key| key.decrypt(context, &mut chunk[5..])).ok_or_else(damaged)?
            }
            (_, Some(_)) if !is_leftover => return Err(damaged()),
            _ => &chunk[4..],
        };
        match take_varint(&mut payload)? {
            0 => raw.extend_from_slice(payload),
            size if size > crate::segment::LARGEST_FRAME => return Err(damaged()),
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

/// The size that [`Codec::seal_with_size`] put before a chunk of at most [`CHUNK_SIZE`] raw bytes.
pub(crate) fn size_at(file: &dyn DiskFile, offset: u64) -> io::Result<u64> {
    let mut size = [0; 4];
    file.read_at(offset, &mut size)?;
    Some(u32::from_le_bytes(size).into()).filter(|size| *size <= 2 * CHUNK_SIZE as u64).ok_or_else(damaged)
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
