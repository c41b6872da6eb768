//! Writes the packets of one transaction, a buffer at a time.

use std::io::{self, BufRead, Read};
use std::time::{Duration, Instant};

use crate::chunks::Packer;
use crate::wire::{Code, Framing};
use crate::{BUFFER_SIZE, LARGEST_HEAD, MOST_ATTRIBUTES, invalid};

/// What there is to send: at least one packet. It is read on a thread that may block, and maybe more than once.
pub trait Packets: Send + Sync + 'static {
    fn count(&self) -> usize;
    fn attributes(&self, index: usize, add: &mut dyn FnMut(&str, &str));
    fn content(&self, index: usize) -> io::Result<Payload<'_>>;
    /// Hears that a transaction failed because of this packet, not of the peer.
    fn blame(&self, index: usize, error: &io::Error);
}

pub enum Payload<'a> {
    Bytes(&'a [u8]),
    Stream(u64, Box<dyn Read + 'a>),
}

/// A transaction ends with the packet that reaches one of these.
#[derive(Clone, Copy, Debug, Default)]
pub struct BatchLimits {
    pub count: Option<usize>,
    /// Bytes of content.
    pub size: Option<u64>,
    pub duration: Option<Duration>,
}

#[derive(Clone, Copy, Default)]
pub struct Sent {
    pub count: usize,
    pub checksum: u32,
}

pub struct Encoder<'a> {
    packets: &'a dyn Packets,
    has_codes: bool,
    packer: Option<Packer>,
    limits: BatchLimits,
    began: Instant,
    count: usize,
    size: u64,
    checksum: crc32fast::Hasher,
    /// What is left of the current packet's content.
    stream: Option<io::Take<Box<dyn Read + 'a>>>,
    is_done: bool,
    plain: Vec<u8>,
    out: Vec<u8>,
    position: usize,
}

impl<'a> Encoder<'a> {
    pub fn new(packets: &'a dyn Packets, framing: Framing, limits: BatchLimits) -> Self {
        Self {
            packets,
            has_codes: framing.has_codes,
            packer: framing.compressed.then(Packer::new),
            limits,
            began: Instant::now(),
            count: 0,
            size: 0,
            checksum: crc32fast::Hasher::new(),
            stream: None,
            is_done: false,
            plain: Vec::new(),
            out: Vec::new(),
            position: 0,
        }
    }

    pub fn sent(&self) -> Sent {
        Sent { count: self.count, checksum: self.checksum.clone().finalize() }
    }

    /// Adds the next packet to `out`, or the next piece of a large one.
    fn step(&mut self, is_late: bool) -> io::Result<()> {
        self.plain.clear();
        match &mut self.stream {
            None => self.begin_packet()?,
            Some(stream) => {
                if stream.take(BUFFER_SIZE as u64).read_to_end(&mut self.plain)? == 0 {
                    return Err(invalid("the content is shorter than its size"));
                }
            }
        }
        self.stream.take_if(|stream| stream.limit() == 0);
        self.checksum.update(&self.plain);
        match &mut self.packer {
            Some(packer) => packer.pack(&self.plain, self.stream.is_none(), &mut self.out)?,
            None => self.out.extend_from_slice(&self.plain),
        }
        if self.stream.is_none() {
            self.count += 1;
            self.is_done = is_late
                || self.count >= self.packets.count().min(self.limits.count.unwrap_or(usize::MAX))
                || self.limits.size.is_some_and(|size| self.size >= size);
            if self.has_codes {
                self.out.extend(if self.is_done { Code::FINISH } else { Code::CONTINUE }.bytes());
            }
        }
        Ok(())
    }

    fn begin_packet(&mut self) -> io::Result<()> {
        let (plain, mut attributes) = (&mut self.plain, 0);
        plain.extend([0; 4]);
        self.packets.attributes(self.count, &mut |name, value| {
            attributes += 1;
            for text in [name, value] {
                plain.extend((text.len() as u32).to_be_bytes());
                plain.extend_from_slice(text.as_bytes());
            }
        });
        if attributes > MOST_ATTRIBUTES || plain.len() > LARGEST_HEAD {
            return Err(invalid("site-to-site carries at most 25,000 attributes, of 16 MiB in all"));
        }
        plain[..4].copy_from_slice(&(attributes as u32).to_be_bytes());
        let (size, bytes) = match self.packets.content(self.count)? {
            Payload::Bytes(bytes) => (bytes.len() as u64, bytes),
            Payload::Stream(size, stream) => {
                self.stream = Some(stream.take(size));
                (size, &[][..])
            }
        };
        plain.extend(size.to_be_bytes());
        plain.extend_from_slice(bytes);
        self.size += size;
        Ok(())
    }
}

impl BufRead for Encoder<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.position == self.out.len() {
            self.out.clear();
            self.position = 0;
            let is_late = self.limits.duration.is_some_and(|duration| self.began.elapsed() >= duration);
            while !self.is_done && self.out.len() < BUFFER_SIZE {
                self.step(is_late).inspect_err(|error| self.packets.blame(self.count, error))?;
            }
        }
        Ok(&self.out[self.position..])
    }

    fn consume(&mut self, amount: usize) {
        self.position += amount;
    }
}

impl Read for Encoder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?.read(buffer).inspect(|&count| self.consume(count))
    }
}
