//! Frames in both directions.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use ring::rand::{SecureRandom, SystemRandom};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::io::{poll_read_buf, poll_write_buf};

const CONTINUATION: u8 = 0;
const TEXT: u8 = 1;
const BINARY: u8 = 2;
const CLOSE: u8 = 8;
const PING: u8 = 9;
const PONG: u8 = 10;
/// Marks the last frame of a message in the first byte, and a mask in the second.
const HIGH_BIT: u8 = 0x80;
const LONGEST_CONTROL: u64 = 125;
pub(crate) const PIECE: usize = 16 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Text,
    Binary,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    /// The next piece of a message, which may be empty. Text is not checked.
    Data {
        kind: Kind,
        bytes: Bytes,
        is_last: bool,
    },
    Pong(Bytes),
    /// With the peer's code, if it gave one.
    Closed(Option<u16>),
}

/// Use it from one task. Reading answers pings, and sends what is queued.
pub struct WebSocket<S> {
    pub(crate) stream: S,
    is_client: bool,
    input: BytesMut,
    /// The frame whose payload is arriving.
    frame: Option<Frame>,
    message: Option<Kind>,
    /// What the byte stream has not yet passed on.
    pub(crate) unread: Bytes,
    output: BytesMut,
    needs_flush: bool,
    is_mid_message: bool,
    has_closed: bool,
    /// Random bytes for the next masks, which spares each frame a system call.
    masks: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Frame {
    first_byte: u8,
    left: u64,
    mask: Option<[u8; 4]>,
}

impl Frame {
    /// The frame at the front and the length of its head, once that is complete.
    fn parse(input: &[u8]) -> Option<(Self, usize)> {
        let (&[first_byte, second], mut rest) = input.split_first_chunk()?;
        let left = match second & !HIGH_BIT {
            126 => rest.try_get_u16().ok()?.into(),
            127 => rest.try_get_u64().ok()?,
            short => short.into(),
        };
        let mask = if second & HIGH_BIT == 0 { None } else { Some(rest.try_get_u32().ok()?.to_be_bytes()) };
        Some((Self { first_byte, left, mask }, input.len() - rest.len()))
    }

    fn take_payload(&mut self, input: &mut BytesMut) -> Bytes {
        let mut bytes = input.split_to(self.left.min(input.len() as u64) as usize);
        self.left -= bytes.len() as u64;
        if let Some(mask) = &mut self.mask {
            apply_mask(&mut bytes, *mask);
            mask.rotate_left(bytes.len() % 4);
        }
        bytes.freeze()
    }
}

fn apply_mask(bytes: &mut [u8], mask: [u8; 4]) {
    let (words, rest) = bytes.as_chunks_mut::<4>();
    words.iter_mut().for_each(|word| *word = (u32::from_ne_bytes(*word) ^ u32::from_ne_bytes(mask)).to_ne_bytes());
    rest.iter_mut().zip(mask).for_each(|(byte, mask)| *byte ^= mask);
}

pub(crate) fn fill_random(bytes: &mut [u8]) -> io::Result<()> {
    SystemRandom::new().fill(bytes).map_err(|_| io::Error::other("no random numbers"))
}

impl<S: AsyncRead + AsyncWrite + Unpin> WebSocket<S> {
    pub(crate) fn new(stream: S, input: BytesMut, is_client: bool) -> Self {
        Self {
            stream,
            is_client,
            input,
            frame: None,
            message: None,
            unread: Bytes::new(),
            output: BytesMut::new(),
            needs_flush: false,
            is_mid_message: false,
            has_closed: false,
            masks: Vec::new(),
        }
    }

    pub fn get_ref(&self) -> &S {
        &self.stream
    }

    pub fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<io::Result<Event>> {
        loop {
            if let Some(event) = self.decode()? {
                return Poll::Ready(Ok(event));
            }
            // A peer that has left may still have sent something, so only reading reports the end.
            let _ = self.poll_send(context);
            self.input.reserve(PIECE);
            if ready!(poll_read_buf(Pin::new(&mut self.stream), context, &mut self.input))? == 0 {
                return Poll::Ready(Ok(Event::Closed(None)));
            }
        }
    }

    fn decode(&mut self) -> io::Result<Option<Event>> {
        loop {
            if let (Some(frame), Some(kind)) = (&mut self.frame, self.message) {
                if frame.left > 0 && self.input.is_empty() {
                    return Ok(None);
                }
                let bytes = frame.take_payload(&mut self.input);
                let is_last = frame.left == 0 && frame.first_byte & HIGH_BIT != 0;
                self.frame.take_if(|frame| frame.left == 0);
                self.message.take_if(|_| is_last);
                return Ok(Some(Event::Data { kind, bytes, is_last }));
            }
            let Some((mut frame, head)) = Frame::parse(&self.input) else { return Ok(None) };
            // The reserved bits stay in, so that a frame with any matches nothing.
            let operation = frame.first_byte & !HIGH_BIT;
            let is_whole = frame.first_byte & HIGH_BIT != 0 && frame.left <= LONGEST_CONTROL;
            match (operation, self.message) {
                _ if frame.mask.is_some() == self.is_client => break,
                (TEXT, None) => self.message = Some(Kind::Text),
                (BINARY, None) => self.message = Some(Kind::Binary),
                (CONTINUATION, Some(_)) => {}
                (CLOSE | PING | PONG, _) if is_whole && self.input.len() < head + frame.left as usize => {
                    return Ok(None);
                }
                (CLOSE | PING | PONG, _) if is_whole => {
                    self.input.advance(head);
                    let mut payload = frame.take_payload(&mut self.input);
                    match operation {
                        CLOSE => return Ok(Some(Event::Closed(payload.try_get_u16().ok()))),
                        PONG => return Ok(Some(Event::Pong(payload))),
                        // A peer that pings without reading gets no more answers than fit.
                        _ if self.output.len() < 8 * PIECE => self.queue(HIGH_BIT | PONG, &payload)?,
                        _ => {}
                    }
                    continue;
                }
                _ => break,
            }
            self.input.advance(head);
            self.frame = Some(frame);
        }
        Err(io::Error::other("the peer sent a WebSocket frame out of place"))
    }

    /// Queues the next piece of a message as one frame.
    pub fn queue_data(&mut self, kind: Kind, bytes: &[u8], is_last: bool) -> io::Result<()> {
        let operation = match kind {
            _ if self.is_mid_message => CONTINUATION,
            Kind::Text => TEXT,
            Kind::Binary => BINARY,
        };
        self.is_mid_message = !is_last;
        self.queue(if is_last { HIGH_BIT | operation } else { operation }, bytes)
    }

    /// The peer's pong repeats `mark`, and so shows that it has read all before.
    pub fn queue_ping(&mut self, mark: u64) -> io::Result<()> {
        self.queue(HIGH_BIT | PING, &mark.to_be_bytes())
    }

    /// Only the first call counts, and no frame is sent after it.
    pub fn queue_close(&mut self, code: u16) -> io::Result<()> {
        self.queue(HIGH_BIT | CLOSE, &code.to_be_bytes())?;
        self.has_closed = true;
        Ok(())
    }

    /// The bytes that wait for [`poll_send`](Self::poll_send).
    pub fn queued(&self) -> usize {
        self.output.len()
    }

    fn queue(&mut self, first_byte: u8, payload: &[u8]) -> io::Result<()> {
        if self.has_closed {
            return Ok(());
        }
        if self.is_client && self.masks.is_empty() {
            self.masks.resize(256, 0);
            fill_random(&mut self.masks)?;
        }
        let masked = if self.is_client { HIGH_BIT } else { 0 };
        self.output.put_u8(first_byte);
        match u16::try_from(payload.len()) {
            Ok(short @ ..126) => self.output.put_u8(masked | short as u8),
            Ok(medium) => {
                self.output.put_u8(masked | 126);
                self.output.put_u16(medium);
            }
            Err(_) => {
                self.output.put_u8(masked | 127);
                self.output.put_u64(payload.len() as u64);
            }
        }
        let mask = self.masks.last_chunk::<4>().copied();
        self.masks.truncate(self.masks.len().saturating_sub(4));
        self.output.extend(mask.iter().flatten());
        let start = self.output.len();
        self.output.put_slice(payload);
        mask.inspect(|mask| apply_mask(&mut self.output[start..], *mask));
        self.needs_flush = true;
        Ok(())
    }

    /// Sends all that is queued.
    pub fn poll_send(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.output.is_empty() {
            if ready!(poll_write_buf(Pin::new(&mut self.stream), context, &mut self.output))? == 0 {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
        }
        if self.needs_flush {
            ready!(Pin::new(&mut self.stream).poll_flush(context))?;
            self.needs_flush = false;
        }
        Poll::Ready(Ok(()))
    }
}
