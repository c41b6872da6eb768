//! Batches of records, in the format that Kafka has had since 0.11.

use std::borrow::Cow;
use std::io::{self, Read};
use std::time::{SystemTime, UNIX_EPOCH};

use weir_compression::{Compressor, Format};

use crate::wire::{malformed, varint_size};
use crate::{Error, Put, Reader, Result};

/// The most that an answer may have, or a batch unpack to.
pub const LARGEST_BATCH: usize = 64 * 1024 * 1024;
pub const HEADER_SIZE: usize = 61;
/// The offset and the length, which the length does not count.
const LENGTH_END: usize = 12;
const CHECKSUM_END: usize = 21;
const MAGIC: u8 = 2;
const CODEC_BITS: i16 = 7;
const BROKER_TIME: i16 = 8;
const TRANSACTIONAL: i16 = 16;
const CONTROL: i16 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    Gzip = 1,
    Snappy,
    Lz4,
    Zstd,
}

impl Codec {
    const ALL: [Self; 4] = [Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd];

    fn format(self) -> Format {
        [Format::Gzip, Format::Snappy, Format::Lz4, Format::Zstd][self as usize - 1]
    }

    pub(crate) fn compress(self, plain: &[u8]) -> io::Result<Vec<u8>> {
        let (mut compressor, mut packed) = (Compressor::new(self.format(), 3), Vec::new());
        compressor.write(plain, &mut packed)?;
        compressor.finish(&mut packed).map(|()| packed)
    }

    fn expand(self, packed: &[u8]) -> io::Result<Vec<u8>> {
        let too_large = || io::Error::other("it is larger than 64 MiB");
        // librdkafka writes one bare block where Java writes a stream.
        if self == Self::Snappy && !packed.starts_with(b"\x82SNAPPY\0") {
            if snap::raw::decompress_len(packed)? > LARGEST_BATCH {
                return Err(too_large());
            }
            return Ok(snap::raw::Decoder::new().decompress_vec(packed)?);
        }
        let mut plain = Vec::new();
        self.format().decompress(packed)?.take(LARGEST_BATCH as u64 + 1).read_to_end(&mut plain)?;
        if plain.len() > LARGEST_BATCH { Err(too_large()) } else { Ok(plain) }
    }
}

/// A message's headers, as they are encoded.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Headers<'a> {
    pub count: usize,
    encoded: &'a [u8],
}

impl<'a> Headers<'a> {
    pub fn iter(self) -> impl Iterator<Item = (Cow<'a, str>, Option<&'a [u8]>)> {
        let mut reader = Reader(self.encoded);
        (0..self.count)
            .map_while(move |_| Some((String::from_utf8_lossy(reader.varbytes().ok()??), reader.varbytes().ok()?)))
    }
}

#[derive(Default)]
pub struct HeadersBuilder {
    count: usize,
    encoded: Vec<u8>,
}

impl HeadersBuilder {
    pub fn clear(&mut self) {
        self.count = 0;
        self.encoded.clear();
    }

    pub fn add(&mut self, name: &str, value: Option<&[u8]>) {
        self.count += 1;
        self.encoded.varbytes(Some(name.as_bytes())).varbytes(value);
    }

    pub fn headers(&self) -> Headers<'_> {
        Headers { count: self.count, encoded: &self.encoded }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Message<'a> {
    pub key: Option<&'a [u8]>,
    /// Absent in a tombstone.
    pub value: Option<&'a [u8]>,
    pub headers: Headers<'a>,
}

impl<'a> Message<'a> {
    /// The bytes that [`write`](Self::write) appends.
    #[inline]
    pub fn size(&self) -> usize {
        let size = |bytes: Option<&[u8]>| bytes.map_or(1, |bytes| varint_size(bytes.len()) + bytes.len());
        size(self.key) + size(self.value) + varint_size(self.headers.count) + self.headers.encoded.len()
    }

    #[inline]
    pub fn write(&self, out: &mut Vec<u8>) {
        out.varbytes(self.key).varbytes(self.value).varint(self.headers.count as i64).raw(self.headers.encoded);
    }

    /// The message is all that `reader` has left.
    #[inline]
    pub fn read(mut reader: Reader<'a>) -> Result<Self> {
        let (key, value) = (reader.varbytes()?, reader.varbytes()?);
        let count = reader.varint()?.try_into().map_err(|_| malformed())?;
        Ok(Self { key, value, headers: Headers { count, encoded: reader.0 } })
    }

    /// Appends the message as the record with this index in its batch.
    #[inline]
    pub(crate) fn write_record(&self, index: usize, out: &mut Vec<u8>) {
        // No attributes, and the time of the batch.
        out.varint((2 + varint_size(index) + self.size()) as i64).raw(&[0, 0]).varint(index as i64);
        self.write(out);
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Received<'a> {
    pub offset: i64,
    /// Milliseconds since 1970.
    pub timestamp: i64,
    pub message: Message<'a>,
}

impl<'a> Received<'a> {
    /// The offset and the time are relative to those of the batch.
    #[inline]
    pub(crate) fn read(records: &mut Reader<'a>) -> Result<Self> {
        let mut record = Reader(records.varbytes()?.ok_or_else(malformed)?);
        record.take(1)?;
        Ok(Self { timestamp: record.varint()?, offset: record.varint()?, message: Message::read(record)? })
    }
}

/// What a broker knows a producer by.
#[derive(Clone, Copy)]
pub struct Identity {
    pub id: i64,
    pub epoch: i16,
}

/// What the header of an outgoing batch says.
pub struct Stamp {
    pub codec: Option<Codec>,
    pub is_transactional: bool,
    /// With the sequence number of the first record.
    pub producer: Option<(Identity, i32)>,
    pub count: usize,
}

impl Stamp {
    /// Appends the batch after its size. `records` are compressed already.
    pub fn write(&self, records: &[u8], out: &mut Vec<u8>) {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
        let (Identity { id, epoch }, sequence) = self.producer.unwrap_or((Identity { id: -1, epoch: -1 }, -1));
        let attributes = self.codec.map_or(0, |it| it as i16) | if self.is_transactional { TRANSACTIONAL } else { 0 };
        let size = HEADER_SIZE + records.len();
        let checked = out.count(size).len() + CHECKSUM_END;
        out.i64(0).count(size - LENGTH_END).i32(-1).raw(&[MAGIC]).i32(0).i16(attributes).count(self.count - 1);
        out.i64(now).i64(now).i64(id).i16(epoch).i32(sequence).count(self.count).raw(records);
        let checksum = crc32c::crc32c(&out[checked..]);
        out[checked - 4..checked].copy_from_slice(&checksum.to_be_bytes());
    }
}

/// A batch that was fetched.
pub struct Stored<'a> {
    first_offset: i64,
    pub next_offset: i64,
    pub producer: i64,
    attributes: i16,
    times: [i64; 2],
    count: usize,
    records: &'a [u8],
}

impl<'a> Stored<'a> {
    /// `None` at the end, where a broker may have cut the last batch short.
    pub fn read(batches: &mut Reader<'a>) -> Result<Option<Self>> {
        let (Ok(first_offset), Ok(batch)) = (batches.i64(), batches.bytes()) else { return Ok(None) };
        let mut batch = Reader(batch);
        if batch.take(5)?[4] != MAGIC {
            return Err(Error::other(format!("offset {first_offset} has a message format from before Kafka 0.11")));
        }
        if batch.i32()? as u32 != crc32c::crc32c(batch.0) {
            return Err(Error::other(format!("the batch at offset {first_offset} is damaged")));
        }
        let (attributes, last) = (batch.i16()?, batch.i32()?);
        let (times, producer) = ([batch.i64()?, batch.i64()?], batch.i64()?);
        batch.take(6)?;
        let (next_offset, count) = (first_offset.saturating_add(i64::from(last) + 1), batch.count()?);
        Ok(Some(Self { first_offset, next_offset, producer, attributes, times, count, records: batch.0 }))
    }

    pub fn is_transactional(&self) -> bool {
        self.attributes & TRANSACTIONAL != 0
    }

    /// Whether it holds the mark that ends a transaction.
    pub fn is_control(&self) -> bool {
        self.attributes & CONTROL != 0
    }

    pub fn expand(&self) -> Result<Cow<'a, [u8]>> {
        let Some(index) = ((self.attributes & CODEC_BITS) as usize).checked_sub(1) else {
            return Ok(self.records.into());
        };
        let plain = Codec::ALL.get(index).ok_or_else(malformed)?.expand(self.records);
        let fault = |cause| Error::other(format!("cannot unpack the batch at offset {}: {cause}", self.first_offset));
        plain.map(Cow::Owned).map_err(fault)
    }

    /// `plain` is what [`expand`](Self::expand) gave.
    pub fn messages<'b>(&self, plain: &'b [u8]) -> impl Iterator<Item = Result<Received<'b>>> {
        let mut records = Reader(plain);
        (0..self.count).map(move |_| {
            let Received { offset, timestamp, message } = Received::read(&mut records)?;
            let [first, latest] = self.times;
            let timestamp = if self.attributes & BROKER_TIME == 0 { first.saturating_add(timestamp) } else { latest };
            Ok(Received { offset: self.first_offset.saturating_add(offset), timestamp, message })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_read_back_and_damage_is_noticed() {
        let mut random = fastrand::Rng::with_seed(1);
        let noise: Vec<u8> = (0..9000).map(|_| random.u8(..4)).collect();
        let mut headers = HeadersBuilder::default();
        headers.add("name", None);
        for codec in Codec::ALL.map(Some).into_iter().chain([None]) {
            let mut part = |most| random.bool().then(|| &noise[..random.usize(..most)]);
            let sent: Vec<_> =
                (0..70).map(|_| Message { key: part(130), value: part(9000), headers: headers.headers() }).collect();
            let (mut plain, mut batch) = (Vec::new(), Vec::new());
            sent.iter().enumerate().for_each(|(index, message)| message.write_record(index, &mut plain));
            let packed = codec.map_or(plain.clone(), |codec| codec.compress(&plain).unwrap());
            Stamp { codec, is_transactional: false, producer: None, count: sent.len() }.write(&packed, &mut batch);

            let stored = Stored::read(&mut Reader(&batch[4..])).unwrap().unwrap();
            let plain = stored.expand().unwrap();
            assert!(stored.messages(&plain).map(|it| it.unwrap().message).eq(sent), "{codec:?}");
            assert!(Stored::read(&mut Reader(&batch[4..batch.len() - 1])).unwrap().is_none());
            *batch.last_mut().unwrap() ^= 1;
            assert!(Stored::read(&mut Reader(&batch[4..])).is_err());
        }
    }

    #[test]
    fn bare_snappy_is_read() {
        let packed = snap::raw::Encoder::new().compress_vec(b"plain").unwrap();
        assert_eq!(Codec::Snappy.expand(&packed).unwrap(), b"plain");
    }
}
