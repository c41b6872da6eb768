//! Reads packets: a count of attributes, each name and value behind its length, the content's length, the content.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};

use crate::beside::cut_short;
use crate::chunks::Unpacker;
use crate::wire::{Code, Framing};
use crate::{LARGEST_HEAD, MOST_ATTRIBUTES, invalid};

/// Keeps the packets of a transaction until it is confirmed. It is filled on a thread that may block.
pub trait Inbox: Send + 'static {
    /// Must read `content` to its end.
    fn add(&mut self, head: &Head, content: &mut dyn Read) -> io::Result<()>;
}

/// All of a packet but its content.
#[derive(Default)]
pub struct Head {
    bytes: Vec<u8>,
    size: u64,
}

impl Head {
    /// Replaces this with the next head in `source`.
    pub fn read(&mut self, source: &mut dyn Read) -> io::Result<()> {
        self.bytes.clear();
        let count = read_length(source, MOST_ATTRIBUTES, "the number of attributes")?;
        self.bytes.extend((count as u32).to_be_bytes());
        for _ in 0..count * 2 {
            let length =
                read_length(source, LARGEST_HEAD.saturating_sub(self.bytes.len()), "the size of an attribute")?;
            self.bytes.extend((length as u32).to_be_bytes());
            read_onto(source, length, &mut self.bytes)?;
        }
        let size = read_array(source)?;
        self.bytes.extend(size);
        self.size = i64::from_be_bytes(size).try_into().map_err(|_| invalid("the size of a content is negative"))?;
        Ok(())
    }

    /// The head as [`read`](Self::read) takes it.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The size of the content.
    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn attributes(&self) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
        let mut rest = self.bytes.get(4..self.bytes.len().saturating_sub(8)).unwrap_or_default();
        let mut text = move || {
            let (length, tail) = rest.split_first_chunk()?;
            let (text, tail) = tail.split_at_checked(u32::from_be_bytes(*length) as usize)?;
            rest = tail;
            Some(String::from_utf8_lossy(text))
        };
        std::iter::from_fn(move || text().zip(text()))
    }
}

/// Reads all packets of a transaction, of which there must be one, and returns their checksum.
pub fn read_packets(source: &mut dyn BufRead, framing: Framing, inbox: &mut dyn Inbox) -> io::Result<u32> {
    let mut plain = Plain { source, unpacker: framing.compressed.then(Unpacker::new), checksum: Default::default() };
    let mut head = Head::default();
    loop {
        head.read(&mut plain)?;
        let mut content = (&mut plain).take(head.size);
        inbox.add(&head, &mut content)?;
        if content.limit() > 0 {
            return Err(cut_short());
        }
        if let Some(unpacker) = &mut plain.unpacker {
            unpacker.end_packet(&mut plain.source)?;
        }
        let is_last = match framing.has_codes {
            false => plain.source.fill_buf()?.is_empty(),
            true => match Code::parse(read_array(&mut plain.source)?)? {
                Code::CONTINUE => false,
                Code::FINISH => true,
                other => return Err(other.refusal("")),
            },
        };
        if is_last {
            return Ok(plain.checksum.finalize());
        }
    }
}

/// The bytes that the checksum covers.
struct Plain<'a> {
    source: &'a mut dyn BufRead,
    unpacker: Option<Unpacker>,
    checksum: crc32fast::Hasher,
}

impl Read for Plain<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &mut self.unpacker {
            Some(unpacker) => unpacker.read(&mut self.source, buffer),
            None => self.source.read(buffer),
        }?;
        self.checksum.update(&buffer[..count]);
        Ok(count)
    }
}

pub fn read_array<const N: usize>(source: &mut dyn Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    fill(source, &mut bytes).map(|()| bytes)
}

pub fn read_length(source: &mut dyn Read, limit: usize, what: &str) -> io::Result<usize> {
    limited(i32::from_be_bytes(read_array(source)?), limit, what)
}

pub fn limited(length: i32, limit: usize, what: &str) -> io::Result<usize> {
    let allowed = usize::try_from(length).ok().filter(|&length| length <= limit);
    allowed.ok_or_else(|| invalid(format_args!("{what} is {length}, and the limit is {limit}")))
}

pub fn read_onto(source: &mut dyn Read, length: usize, bytes: &mut Vec<u8>) -> io::Result<()> {
    let start = bytes.len();
    bytes.resize(start + length, 0);
    fill(source, &mut bytes[start..])
}

fn fill(source: &mut dyn Read, bytes: &mut [u8]) -> io::Result<()> {
    source
        .read_exact(bytes)
        .map_err(|error| if error.kind() == io::ErrorKind::UnexpectedEof { cut_short() } else { error })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::encode::Encoder;
    use crate::{BatchLimits, Packets, Payload};

    /// Contents, each with the attribute `a` = `b`.
    impl Packets for Vec<Vec<u8>> {
        fn count(&self) -> usize {
            self.len()
        }

        fn attributes(&self, _: usize, add: &mut dyn FnMut(&str, &str)) {
            add("a", "b");
        }

        fn content(&self, index: usize) -> io::Result<Payload<'_>> {
            let bytes = &self[index];
            Ok(match bytes.len() {
                ..100_000 => Payload::Bytes(bytes),
                size => Payload::Stream(size as u64, Box::new(&bytes[..])),
            })
        }

        fn blame(&self, _: usize, _: &io::Error) {}
    }

    impl Inbox for Vec<Vec<u8>> {
        fn add(&mut self, head: &Head, content: &mut dyn Read) -> io::Result<()> {
            let mut bytes = Vec::new();
            content.read_to_end(&mut bytes)?;
            assert_eq!(head.attributes().collect::<Vec<_>>(), [("a".into(), "b".into())]);
            self.push(bytes);
            Ok(())
        }
    }

    fn encode(packets: &Vec<Vec<u8>>, framing: Framing, limits: BatchLimits) -> (Vec<u8>, usize, u32) {
        let (mut encoder, mut bytes) = (Encoder::new(packets, framing, limits), Vec::new());
        encoder.read_to_end(&mut bytes).unwrap();
        (bytes, encoder.sent().count, encoder.sent().checksum)
    }

    const BARE: Framing = Framing { compressed: false, has_codes: false };

    #[test]
    fn the_checksum_covers_all_packets_that_the_limits_allow() {
        let packets = vec![b"hi".to_vec(); 3];
        let (bytes, count, checksum) = encode(&packets, BARE, BatchLimits { count: Some(1), ..Default::default() });
        assert_eq!(bytes, b"\0\0\0\x01\0\0\0\x01a\0\0\0\x01b\0\0\0\0\0\0\0\x02hi");
        assert_eq!((count, checksum), (1, 625_414_464));
        let (_, count, checksum) = encode(&packets, BARE, BatchLimits { size: Some(3), ..Default::default() });
        assert_eq!((count, checksum), (2, 753_285_143));
    }

    #[test]
    fn packets_of_any_size_survive_each_framing_and_a_cut_is_an_error() {
        let mut random = fastrand::Rng::with_seed(4);
        let packets = [0, 1, 65_514, 65_536, 131_072, 0, 200_001].map(|size| {
            let mut bytes = vec![0; size];
            random.fill(&mut bytes);
            bytes
        });
        for (compressed, has_codes) in [(false, false), (false, true), (true, false), (true, true)] {
            let framing = Framing { compressed, has_codes };
            let (bytes, _, checksum) = encode(&packets.to_vec(), framing, BatchLimits::default());
            let mut inbox = Vec::new();
            assert_eq!(read_packets(&mut &bytes[..], framing, &mut inbox).unwrap(), checksum);
            assert!(inbox == packets);
            for end in [0, 5, bytes.len() / 2, bytes.len() - 1] {
                assert!(read_packets(&mut &bytes[..end], framing, &mut Vec::new()).is_err());
            }
        }
    }

    #[test]
    fn each_length_has_a_limit() {
        for (compressed, mut bytes, cause) in [
            (false, &b"\0\x01\0\0"[..], "the number of attributes is 65536"),
            (false, b"\0\0\0\x01\x7f\0\0\0", "the size of an attribute"),
            (false, b"\0\0\0\x01\xff\xff\xff\xff", "the size of an attribute is -1"),
            (false, b"\0\0\0\0\xff\0\0\0\0\0\0\0", "negative"),
            (true, b"SYNC\x7f\0\0\0", "the size of a chunk"),
            (true, b"SYNC\0\0\0\x01\x7f\0\0\0", "the compressed size"),
            (true, b"SYNC\0\0\0\x01\0\0\0\x01x\0", "damaged"),
        ] {
            let error = read_packets(&mut bytes, Framing { compressed, ..BARE }, &mut Vec::new()).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
