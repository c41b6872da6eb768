//! Versions 1 and 2 of the Lumberjack protocol, which Beats speak.

use std::io;
use std::time::Instant;

use flate2::{Decompress, FlushDecompress};
use weir_listening::tcp::Conversation;
use weir_listening::{Replies, Unread};

use super::{Inbox, LARGEST_MESSAGE};

const MOST_FIELDS: usize = 1000;
/// How much is expanded before the flow gets its turn.
const PORTION: usize = 48 * 1024;
/// A frame's head, on top of the largest event.
const LARGEST_FRAME: usize = LARGEST_MESSAGE + 10;

/// The names of the attributes.
pub struct Names {
    pub sender: &'static str,
    pub port: &'static str,
    pub sequence: &'static str,
    /// Goes in front of a field's key.
    pub field: &'static str,
}

enum Frame<'a> {
    Window(u32),
    /// The head of this many compressed bytes, which hold further frames.
    Compressed(u32),
    Json(u32, &'a [u8]),
    /// Keys and values, by turns.
    Fields(u32, Cursor<'a>),
}

#[derive(Clone, Copy)]
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn number(&mut self) -> Option<u32> {
        let (number, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(u32::from_be_bytes(*number))
    }

    fn text(&mut self) -> Option<&'a [u8]> {
        let length = self.number()? as usize;
        self.0.split_off(..length)
    }

    fn pairs(mut self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
        std::iter::from_fn(move || self.text().zip(self.text()))
    }
}

/// The first frame and its length, once it is complete.
fn parse(bytes: &[u8]) -> Option<io::Result<(Frame<'_>, usize)>> {
    let (&[version, kind], rest) = bytes.split_first_chunk()?;
    let mut cursor = Cursor(rest);
    let frame = match (version, kind) {
        (b'1' | b'2', b'W') => Frame::Window(cursor.number()?),
        (b'1' | b'2', b'C') => Frame::Compressed(cursor.number()?),
        (b'1' | b'2', b'J') => Frame::Json(cursor.number()?, cursor.text()?),
        (b'1' | b'2', b'D') => {
            let (sequence, count, start) = (cursor.number()?, cursor.number()? as usize, cursor.0);
            if count > MOST_FIELDS {
                return Some(Err(io::Error::other("an event has more than 1000 fields")));
            }
            (0..2 * count).try_for_each(|_| cursor.text().map(drop))?;
            Frame::Fields(sequence, Cursor(&start[..start.len() - cursor.0.len()]))
        }
        (0x16, 0x03) => return Some(Err(io::Error::other("the sender uses TLS, and there is no SSL Context Service"))),
        _ => return Some(Err(io::Error::other("the sender does not speak the Lumberjack protocol of Beats"))),
    };
    Some(Ok((frame, bytes.len() - cursor.0.len())))
}

struct Events<'a> {
    inbox: Inbox<'a>,
    names: &'static Names,
    window: u32,
    unacknowledged: u32,
    /// The name of a field's attribute.
    name: String,
}

impl Events<'_> {
    fn accept(&mut self, version: u8, frame: Frame<'_>, replies: &mut Replies) -> io::Result<()> {
        let (sequence, message, fields) = match frame {
            Frame::Window(size) => {
                (self.window, self.unacknowledged) = (size, 0);
                return Ok(());
            }
            Frame::Compressed(_) => return Err(io::Error::other("a compressed frame holds another")),
            Frame::Json(sequence, json) => (sequence, json, Cursor(&[])),
            Frame::Fields(sequence, fields) => {
                (sequence, fields.pairs().find(|(key, _)| key == b"line").unwrap_or_default().1, fields)
            }
        };
        self.inbox.accept(message, |item| {
            item.set(self.names.sequence, itoa::Buffer::new().format(sequence));
            for (key, value) in fields.pairs().filter(|(key, _)| key != b"line") {
                self.name.clear();
                self.name.extend([self.names.field, &String::from_utf8_lossy(key)]);
                item.set(&self.name, String::from_utf8_lossy(value));
            }
        });
        self.unacknowledged += 1;
        // Some senders take any acknowledgement for that of the whole window.
        if self.unacknowledged >= self.window {
            self.unacknowledged = 0;
            let (receipt, [a, b, c, d]) = (self.inbox.receipt(), sequence.to_be_bytes());
            receipt.urge();
            replies.acknowledge(receipt, &[version, b'A', a, b, c, d]);
        }
        Ok(())
    }
}

/// A compressed frame, which is expanded as it arrives.
struct Expansion {
    zlib: Decompress,
    /// Its bytes that were not yet given to `zlib`.
    left: usize,
    frames: Unread,
    portion: Vec<u8>,
}

pub struct Lumberjack<'a> {
    events: Events<'a>,
    unread: Vec<u8>,
    expansion: Option<Expansion>,
    has_more: bool,
}

impl<'a> Lumberjack<'a> {
    pub fn new(inbox: Inbox<'a>, names: &'static Names) -> Self {
        let events = Events { inbox, names, window: 1, unacknowledged: 0, name: String::new() };
        Self { events, unread: Vec::new(), expansion: None, has_more: false }
    }

    /// Deals with frames until more must come or a portion has been expanded, and returns how many bytes it used.
    fn advance(&mut self, replies: &mut Replies) -> io::Result<usize> {
        let (mut position, mut expanded) = (0, 0);
        while expanded < PORTION {
            let rest = &self.unread[position..];
            let Some(Expansion { zlib, left, frames, portion }) = &mut self.expansion else {
                let Some((frame, length)) = parse(rest).transpose()? else { break };
                position += length;
                if let Frame::Compressed(size) = frame {
                    let (frames, portion) = (Unread::new(LARGEST_FRAME), Vec::with_capacity(PORTION));
                    self.expansion =
                        Some(Expansion { zlib: Decompress::new(true), left: size as usize, frames, portion });
                } else {
                    self.events.accept(rest[0], frame, replies)?;
                }
                continue;
            };
            let (input, before) = (&rest[..rest.len().min(*left)], zlib.total_in());
            let damaged = || io::Error::other("a compressed frame is damaged");
            portion.clear();
            zlib.decompress_vec(input, portion, FlushDecompress::None).map_err(|_| damaged())?;
            let used = (zlib.total_in() - before) as usize;
            (position, *left, expanded) = (position + used, *left - used, expanded + portion.len());
            frames.frames(portion, |bytes| {
                let Some((frame, length)) = parse(bytes).transpose()? else { return Ok(None) };
                self.events.accept(bytes[0], frame, replies).map(|()| Some(length))
            })?;
            match (used + portion.len(), *left) {
                (1.., _) => {}
                (0, 0) if frames.is_empty() => self.expansion = None,
                (0, 1..) if input.is_empty() => break,
                _ => return Err(damaged()),
            }
        }
        self.has_more = expanded >= PORTION;
        Ok(position)
    }
}

impl Conversation for Lumberjack<'_> {
    fn acknowledges(&self) -> bool {
        true
    }

    fn take(&mut self, bytes: &[u8], replies: &mut Replies) -> io::Result<()> {
        self.unread.extend_from_slice(bytes);
        let used = self.advance(replies);
        self.events.inbox.commit();
        self.unread.drain(..used?);
        if self.unread.len() > LARGEST_FRAME { Err(io::Error::other("an event is larger than 16 MB")) } else { Ok(()) }
    }

    fn has_more(&self) -> bool {
        self.has_more
    }

    fn rest(&mut self) -> Option<Instant> {
        self.unread.shrink_to(2 * self.unread.len());
        None
    }
}
