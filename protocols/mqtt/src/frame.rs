//! Cuts the bytes from the broker into packets, in bounded memory.

use bytes::{Buf, BytesMut};

use crate::error::{Error, Reason, Result};

pub const CONNACK: u8 = 0x20;
pub const PUBLISH: u8 = 0x30;
pub const PUBACK: u8 = 0x40;
pub const PUBREC: u8 = 0x50;
pub const PUBREL: u8 = 0x62;
pub const PUBCOMP: u8 = 0x70;
pub const SUBACK: u8 = 0x90;
pub const UNSUBACK: u8 = 0xB0;
pub const PINGRESP: u8 = 0xD0;
pub const DISCONNECT: u8 = 0xE0;

/// How far the socket is read ahead of the packets that were taken.
const READ_AHEAD: usize = 64 * 1024;
/// What is kept of a packet above the limit: room for the longest topic and the packet id.
pub const HEAD: usize = 65 * 1024;
const MALFORMED: Error = Error::Protocol("a packet is malformed");

/// One packet without its length.
#[derive(Default)]
pub struct Frame {
    /// The packet's type and flags.
    pub first: u8,
    pub body: BytesMut,
    /// The bytes that followed `body` and were discarded.
    pub skipped: usize,
}

impl Frame {
    /// The packet id and reason of an acknowledgement. Read here because rumqttc rejects reasons that real brokers
    /// send, such as Mosquitto's "packet too large" in a PUBACK.
    pub fn acknowledgement(&self) -> Result<(u16, Reason)> {
        let mut fields = Fields(&self.body);
        Ok((fields.number()?, Reason(fields.0.first().copied().unwrap_or(0))))
    }

    /// The error for a packet that has no place in the conversation.
    pub fn unexpected(&self) -> Error {
        match self.first {
            DISCONNECT => Error::Disconnected(Reason(self.body.first().copied().unwrap_or(0))),
            _ => Error::Protocol("a packet came out of turn"),
        }
    }
}

/// Reads the fields of a packet without copying them.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or(MALFORMED)
    }

    pub fn number(&mut self) -> Result<u16> {
        Ok(self.take(2)?.get_u16())
    }

    pub fn string(&mut self) -> Result<&'a [u8]> {
        let length = self.number()?;
        self.take(length.into())
    }

    /// The properties of MQTT 5 with their length in front.
    pub fn properties(&mut self) -> Result<&'a [u8]> {
        let (width, length) = read_length(self.0)?.ok_or(MALFORMED)?;
        self.take(width + length)
    }
}

/// The width and value of a variable-length integer, once it is complete.
fn read_length(bytes: &[u8]) -> Result<Option<(usize, usize)>> {
    let mut value = 0;
    for (index, byte) in bytes.iter().take(4).enumerate() {
        value |= usize::from(byte & 0x7F) << (7 * index);
        if byte & 0x80 == 0 {
            return Ok(Some((index + 1, value)));
        }
    }
    if bytes.len() < 4 { Ok(None) } else { Err(MALFORMED) }
}

/// The bytes received and not yet taken.
#[derive(Default)]
pub struct Inbound {
    buffer: BytesMut,
    /// The longest packet that is kept whole; never less than [`HEAD`].
    limit: usize,
    /// How many bytes the packet at the front needs.
    needed: usize,
    /// A packet above the limit, and how much of it is still to be discarded.
    skipping: Option<(Frame, usize)>,
    pub pongs: u64,
}

impl Inbound {
    pub fn new(limit: usize) -> Self {
        Self { limit: limit.max(HEAD), ..Self::default() }
    }

    /// Where to read more bytes to, unless enough are waiting.
    pub fn room(&mut self) -> Option<&mut BytesMut> {
        let missing = self.needed.max(READ_AHEAD).checked_sub(self.buffer.len()).filter(|missing| *missing > 0)?;
        if self.buffer.capacity() - self.buffer.len() < missing.min(READ_AHEAD / 2) {
            self.buffer.reserve(missing);
        }
        Some(&mut self.buffer)
    }

    /// Counts the PINGRESPs at the front, so that they do not pile up on a connection that nobody is looking at.
    pub fn take_pongs(&mut self) {
        while self.skipping.is_none() && self.buffer.starts_with(&[PINGRESP, 0]) {
            self.buffer.advance(2);
            self.pongs += 1;
        }
    }

    /// The next packet other than a PINGRESP, if all of it has arrived.
    pub fn next_frame(&mut self) -> Result<Option<Frame>> {
        if let Some((_, left)) = &mut self.skipping {
            let discarded = self.buffer.len().min(*left);
            self.buffer.advance(discarded);
            *left -= discarded;
            return Ok(self.skipping.take_if(|(_, left)| *left == 0).map(|(frame, _)| frame));
        }
        self.take_pongs();
        let Some((&first, rest)) = self.buffer.split_first() else { return Ok(None) };
        let Some((width, length)) = read_length(rest)? else { return Ok(None) };
        let kept = if length > self.limit { HEAD } else { length };
        self.needed = 1 + width + kept;
        if self.buffer.len() < self.needed {
            return Ok(None);
        }
        self.needed = 0;
        self.buffer.advance(1 + width);
        let frame = Frame { first, body: self.buffer.split_to(kept), skipped: length - kept };
        if kept > READ_AHEAD {
            // The large allocation leaves with its packet.
            self.buffer = BytesMut::from(&self.buffer[..]);
        }
        if frame.skipped == 0 {
            return Ok(Some(frame));
        }
        self.skipping = Some((frame, length - kept));
        self.next_frame()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::packet::put_header;

    #[test]
    fn packets_survive_any_cut_and_large_ones_are_skipped_in_flat_memory() {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let sizes = [0, 1, 127, 128, 16_384, HEAD, 100_000, 100_001, 900_000];
            let lengths: Vec<usize> = (0..12).map(|_| sizes[random.usize(..sizes.len())]).collect();
            let mut stream = BytesMut::new();
            for &length in &lengths {
                put_header(&mut stream, PUBLISH, length);
                // A body that looks like PINGRESPs must not be taken for them.
                stream.extend_from_slice(&[PINGRESP, 0].repeat(length)[..length]);
                stream.extend_from_slice(&[PINGRESP, 0]);
            }
            let mut inbound = Inbound::new(100_000);
            let mut seen = Vec::new();
            while !stream.is_empty() {
                let most = if random.bool() { 3 } else { 30_000 };
                let piece = stream.split_to(random.usize(1..most).min(stream.len()));
                inbound.room().unwrap().extend_from_slice(&piece);
                inbound.take_pongs();
                assert!(inbound.buffer.capacity() < 300_000);
                while let Some(frame) = inbound.next_frame().unwrap() {
                    assert_eq!(frame.skipped > 0, frame.body.len() + frame.skipped > 100_000);
                    seen.push(frame.body.len() + frame.skipped);
                }
            }
            assert_eq!((seen, inbound.pongs), (lengths, 12), "seed {seed}");
        }
    }

    #[test]
    fn a_length_of_five_bytes_is_refused() {
        let mut inbound = Inbound::new(0);
        inbound.room().unwrap().extend_from_slice(&[PUBLISH, 0xFF, 0xFF, 0xFF, 0xFF]);
        assert!(inbound.next_frame().is_err());
    }
}
