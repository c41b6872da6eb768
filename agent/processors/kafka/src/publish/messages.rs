//! What an item's messages have in common, and the spool that holds them until they are sent.

use std::borrow::Cow;
use std::io::{Read, Write};

use weir_api::ContentWriter;
use weir_api::prelude::*;
use weir_kafka::{HeadersBuilder, Message, Placement, Put, Reader};

const PIECE: usize = 64 * 1024;

pub enum UsualKey {
    Absent,
    Attribute,
    Uuid,
}

pub enum Partitioning {
    Usual,
    /// librdkafka's hash of the key.
    Checksum,
    InTurn,
    Hash(Expr),
    Number(Expr),
}

pub struct Addressing {
    pub topic: Expr,
    pub key: Option<Expr>,
    pub usual_key: UsualKey,
    pub is_key_hex: bool,
    pub header_pattern: Option<Regex>,
    pub header_encoding: Charset,
    pub partitioning: Partitioning,
    /// The most bytes in a message.
    pub limit: usize,
}

/// All of a message but its value.
pub struct Envelope<'a> {
    pub topic: Cow<'a, str>,
    pub placement: Placement,
    pub key: Option<Cow<'a, [u8]>>,
    pub headers: &'a HeadersBuilder,
}

impl Envelope<'_> {
    #[inline]
    pub fn around<'a>(&'a self, value: Option<&'a [u8]>) -> Message<'a> {
        Message { key: self.key.as_deref(), value, headers: self.headers.headers() }
    }
}

impl Addressing {
    #[inline]
    pub fn envelope<'a>(&'a self, item: &'a Item, headers: &'a mut HeadersBuilder) -> Result<Envelope<'a>> {
        headers.clear();
        if let Some(pattern) = &self.header_pattern {
            for name in item.attribute_names() {
                if pattern.matches(name)? {
                    headers.add(name, Some(&self.header_encoding.encode(&item.get(name).unwrap_or_default())));
                }
            }
        }
        let key = self.key(item)?;
        let placement = match (&self.partitioning, &key) {
            (Partitioning::Checksum, Some(key)) => Placement::Hashed(crc32fast::hash(key)),
            (Partitioning::Usual | Partitioning::Checksum, _) => Placement::ByKey,
            (Partitioning::InTurn, _) => Placement::InTurn,
            (Partitioning::Hash(text), _) => Placement::Hashed(java_hash(&text.text(item)?).unsigned_abs()),
            (Partitioning::Number(text), _) => {
                Placement::Exact(text.text(item)?.trim().parse().or_invalid("the partition is no number")?)
            }
        };
        Ok(Envelope { topic: self.topic.text(item)?, placement, key, headers })
    }

    fn key<'a>(&'a self, item: &'a Item) -> Result<Option<Cow<'a, [u8]>>> {
        let given = self.key.as_ref().map(|key| key.text(item)).transpose()?;
        let text = match self.usual_key {
            UsualKey::Absent => given,
            UsualKey::Attribute => given.or_else(|| item.get("kafka.key")),
            UsualKey::Uuid => given.filter(|key| !key.is_empty()).or_else(|| Some(item.id().to_string().into())),
        };
        Ok(match text {
            None => None,
            Some(text) if self.is_key_hex => Some(hex::decode(&*text).or_invalid("the key is not hex")?.into()),
            Some(Cow::Borrowed(text)) => Some(text.as_bytes().into()),
            Some(Cow::Owned(text)) => Some(text.into_bytes().into()),
        })
    }
}

pub fn java_hash(text: &str) -> i32 {
    text.encode_utf16().fold(0, |hash: i32, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}

#[inline]
pub fn check_size(size: u64, limit: usize) -> Result<()> {
    if size <= limit as u64 {
        return Ok(());
    }
    Err(Error::invalid(format!("a message is larger than the Max Request Size of {limit} bytes")))
}

/// The messages of one item, each after its length. They are all written before the first is sent, so that a bad one
/// fails the item while nothing of it is published.
pub struct Spool {
    out: ContentWriter,
    frames: Vec<u8>,
    limit: usize,
}

pub struct Spooled<'a> {
    pub topic: &'a str,
    pub placement: Placement,
    pub message: Message<'a>,
}

impl Spool {
    pub fn new(contents: &Contents, limit: usize) -> Self {
        Self { out: contents.writer(), frames: Vec::new(), limit }
    }

    pub fn add(&mut self, Spooled { topic, placement, message }: Spooled<'_>) -> Result<()> {
        check_size(message.size() as u64, self.limit)?;
        let topic = &topic[..topic.floor_char_boundary(1000)];
        let (kind, number) = match placement {
            Placement::ByKey => (0, 0),
            Placement::InTurn => (1, 0),
            Placement::Hashed(hash) => (2, hash.cast_signed()),
            Placement::Exact(index) => (3, index),
        };
        message.write(self.frames.count(8 + topic.len() + message.size()).string(topic).i16(kind).i32(number));
        if self.frames.len() >= PIECE {
            self.out.write_all(&self.frames)?;
            self.frames.clear();
        }
        Ok(())
    }

    fn add_value(&mut self, envelope: &Envelope<'_>, value: &[u8]) -> Result<()> {
        self.add(Spooled {
            topic: &envelope.topic,
            placement: envelope.placement,
            message: envelope.around(Some(value)),
        })
    }

    pub fn add_demarcated(&mut self, envelope: &Envelope<'_>, item: &Item, demarcator: &[u8]) -> Result<()> {
        let (mut source, mut unread, finder) = (item.reader()?, Vec::new(), memchr::memmem::Finder::new(demarcator));
        loop {
            let is_end = source.by_ref().take(PIECE.max(unread.len()) as u64).read_to_end(&mut unread)? == 0;
            let ends = finder.find_iter(&unread).take_while(|_| !demarcator.is_empty());
            let mut start = 0;
            for end in ends.chain(is_end.then_some(unread.len())) {
                if end > start {
                    self.add_value(envelope, &unread[start..end])?;
                }
                start = end + demarcator.len();
            }
            if is_end {
                return Ok(());
            }
            unread.drain(..start);
            check_size(unread.len().saturating_sub(demarcator.len()) as u64, self.limit)?;
        }
    }

    /// Empty content is one segment.
    pub fn add_segments(&mut self, envelope: &Envelope<'_>, item: &Item, size: u64) -> Result<()> {
        check_size(size.min(item.len()), self.limit)?;
        let (mut source, mut segment) = (item.reader()?, Vec::new());
        for _ in 0..item.len().div_ceil(size).max(1) {
            segment.clear();
            source.by_ref().take(size).read_to_end(&mut segment)?;
            self.add_value(envelope, &segment)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Content> {
        if self.out.is_empty() {
            return Ok(self.frames.into());
        }
        self.out.write_all(&self.frames)?;
        Ok(self.out.finish()?)
    }
}

impl<'a> Spooled<'a> {
    /// Takes the next message, if `unread` has all of it.
    pub fn read(unread: &mut &'a [u8]) -> Option<Self> {
        let mut rest = Reader(unread);
        let mut frame = Reader(rest.bytes().ok()?);
        *unread = rest.0;
        let topic = frame.string().ok()?;
        let placement = match (frame.i16().ok()?, frame.i32().ok()?) {
            (0, _) => Placement::ByKey,
            (1, _) => Placement::InTurn,
            (2, hash) => Placement::Hashed(hash.cast_unsigned()),
            (_, index) => Placement::Exact(index),
        };
        Some(Self { topic, placement, message: Message::read(frame).ok()? })
    }
}
