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

impl BatchLimits {
    /// The names of the count, the size and the duration: in a RAW handshake, and as headers.
    pub(crate) const NAMES: [(&str, &str); 3] = [
        ("BATCH_COUNT", "x-nifi-site-to-site-batch-count"),
        ("BATCH_SIZE", "x-nifi-site-to-site-batch-size"),
        ("BATCH_DURATION", "x-nifi-site-to-site-batch-duration"),
    ];

    /// What a client asks for, in the order of the names. Without a duration it gets NiFi's.
    pub(crate) fn asked_for(values: [Option<&str>; 3]) -> Self {
        let [count, size, millis] = values.map(|value| value?.parse().ok().filter(|&number: &u64| number > 0));
        let duration = Some(Duration::from_millis(millis.unwrap_or(5000)));
        Self { count: count.and_then(|count| count.try_into().ok()), size, duration }
    }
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
    /// A piece on its way to the packer.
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
            out: Vec::with_capacity(BUFFER_SIZE + BUFFER_SIZE / 4),
            position: 0,
        }
    }

    pub fn sent(&self) -> Sent {
        Sent { count: self.count, checksum: self.checksum.clone().finalize() }
    }

    /// Adds the next packet to `out`, or the next piece of a large one.
    fn step(&mut self, is_late: bool) -> io::Result<()> {
        let start = self.out.len();
        match &mut self.stream {
            None => self.begin_packet()?,
            Some(stream) => {
                if stream.take(BUFFER_SIZE as u64).read_to_end(&mut self.out)? == 0 {
                    return Err(invalid("the content is shorter than its size"));
                }
            }
        }
        self.stream.take_if(|stream| stream.limit() == 0);
        self.checksum.update(&self.out[start..]);
        if let Some(packer) = &mut self.packer {
            self.plain.clear();
            self.plain.extend_from_slice(&self.out[start..]);
            self.out.truncate(start);
            packer.pack(&self.plain, self.stream.is_none(), &mut self.out)?;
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
        let (start, plain, mut attributes) = (self.out.len(), &mut self.out, 0);
        plain.extend([0; 4]);
        self.packets.attributes(self.count, &mut |name, value| {
            attributes += 1;
            for text in [name, value] {
                plain.extend((text.len() as u32).to_be_bytes());
                plain.extend_from_slice(text.as_bytes());
            }
        });
        if attributes > MOST_ATTRIBUTES || plain.len() - start > LARGEST_HEAD {
            return Err(invalid("site-to-site carries at most 25,000 attributes, of 16 MiB in all"));
        }
        plain[start..start + 4].copy_from_slice(&(attributes as u32).to_be_bytes());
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
