//! Kafka's primitive types.

use crate::{Code, Error, Result};

/// Appends values in Kafka's encoding. Callers keep strings under 32 KiB.
pub trait Put {
    fn raw(&mut self, bytes: &[u8]) -> &mut Self;

    fn i8(&mut self, value: i8) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    fn i16(&mut self, value: i16) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    fn i32(&mut self, value: i32) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    fn i64(&mut self, value: i64) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    fn count(&mut self, count: usize) -> &mut Self {
        self.i32(count as i32)
    }

    fn string(&mut self, text: &str) -> &mut Self {
        self.i16(text.len() as i16).raw(text.as_bytes())
    }

    fn optional_string(&mut self, text: Option<&str>) -> &mut Self {
        match text {
            Some(text) => self.string(text),
            None => self.i16(-1),
        }
    }

    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.count(bytes.len()).raw(bytes)
    }

    #[inline]
    fn varint(&mut self, value: i64) -> &mut Self {
        let mut rest = ((value << 1) ^ (value >> 63)) as u64;
        while rest >= 0x80 {
            self.raw(&[rest as u8 | 0x80]);
            rest >>= 7;
        }
        self.raw(&[rest as u8])
    }

    #[inline]
    fn varbytes(&mut self, bytes: Option<&[u8]>) -> &mut Self {
        match bytes {
            Some(bytes) => self.varint(bytes.len() as i64).raw(bytes),
            None => self.varint(-1),
        }
    }
}

impl Put for Vec<u8> {
    #[inline]
    fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.extend_from_slice(bytes);
        self
    }
}

/// The bytes that a length takes as a varint.
#[inline]
pub fn varint_size(length: usize) -> usize {
    ((length as u64) << 1 | 1).ilog2() as usize / 7 + 1
}

/// Writes an array of topics, each with an array of partitions. Entries of one topic must be neighbours.
pub fn put_topics<'a, T>(
    out: &mut Vec<u8>,
    entries: impl IntoIterator<Item = (&'a str, T)>,
    mut put: impl FnMut(&mut Vec<u8>, &T),
) {
    let entries = Vec::from_iter(entries);
    let topics = entries.chunk_by(|one, other| one.0 == other.0);
    out.count(topics.clone().count());
    for topic in topics {
        out.string(topic[0].0).count(topic.len());
        topic.iter().for_each(|(_, entry)| put(out, entry));
    }
}

/// The bytes that are still to be read.
#[derive(Clone, Copy)]
pub struct Reader<'a>(pub &'a [u8]);

#[cold]
pub fn malformed() -> Error {
    Error::other("the broker's answer is malformed")
}

impl<'a> Reader<'a> {
    #[inline]
    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(malformed)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N)?.try_into().map_err(|_| malformed())
    }

    pub fn i16(&mut self) -> Result<i16> {
        self.array().map(i16::from_be_bytes)
    }

    pub fn i32(&mut self) -> Result<i32> {
        self.array().map(i32::from_be_bytes)
    }

    pub fn i64(&mut self) -> Result<i64> {
        self.array().map(i64::from_be_bytes)
    }

    pub fn code(&mut self) -> Result<Code> {
        self.i16().map(Code)
    }

    /// A null array is empty.
    pub fn count(&mut self) -> Result<usize> {
        Ok(self.i32()?.max(0) as usize)
    }

    /// A null string is empty.
    pub fn string(&mut self) -> Result<&'a str> {
        let length = self.i16()?.max(0);
        str::from_utf8(self.take(length as usize)?).map_err(|_| malformed())
    }

    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.count()?;
        self.take(length)
    }

    #[inline]
    pub fn varint(&mut self) -> Result<i64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let [byte] = self.array()?;
            value |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return Ok((value >> 1) as i64 ^ -((value & 1) as i64));
            }
        }
        Err(malformed())
    }

    #[inline]
    pub fn varbytes(&mut self) -> Result<Option<&'a [u8]>> {
        match self.varint()? {
            ..0 => Ok(None),
            length => self.take(length.try_into().map_err(|_| malformed())?).map(Some),
        }
    }

    pub fn list<T>(&mut self, mut read: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.count()?).map(|_| read(self)).collect()
    }

    /// Reads an array of topics, each with an array of partitions that start with their index.
    pub fn topics(&mut self, mut read: impl FnMut(&'a str, i32, &mut Self) -> Result<()>) -> Result<()> {
        for _ in 0..self.count()? {
            let topic = self.string()?;
            for _ in 0..self.count()? {
                read(topic, self.i32()?, self)?;
            }
        }
        Ok(())
    }
}

pub fn millis(duration: std::time::Duration) -> i32 {
    duration.as_millis().try_into().unwrap_or(i32::MAX)
}
