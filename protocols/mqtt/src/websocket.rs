//! Carries MQTT's byte stream in WebSocket frames (RFC 6455).
//!
//! A frame's payload is passed on as it arrives. WebSocket libraries hand over whole messages, so one large MQTT
//! packet could not be skipped in flat memory.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, ready},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::{Buf, BufMut, BytesMut};
use ring::{
    digest,
    rand::{self, SystemRandom},
};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio_util::io::{poll_read_buf, poll_write_buf};

use crate::transport::Stream;

const CONTINUATION: u8 = 0;
const BINARY: u8 = 2;
const CLOSE: u8 = 8;
const PING: u8 = 9;
const PONG: u8 = 10;
/// The most that is read or framed at once, and the longest reply to the upgrade request.
const PIECE: usize = 16 * 1024;

pub struct WebSocket {
    stream: Stream,
    input: BytesMut,
    /// How much of the current frame's payload has not been passed on.
    payload_left: u64,
    /// Whole frames that the stream has not taken yet.
    output: BytesMut,
}

fn random<const N: usize>() -> io::Result<[u8; N]>
where
    [u8; N]: rand::RandomlyConstructable,
{
    rand::generate(&SystemRandom::new()).map(rand::Random::expose).map_err(|_| io::Error::other("no random numbers"))
}

pub async fn upgrade(mut stream: Stream, host: &str, path: &str) -> io::Result<WebSocket> {
    let key = BASE64_STANDARD.encode(random::<16>()?);
    let request = format!(
        "GET {path} HTTP/1.1\r\nHost: {host}\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
         Sec-WebSocket-Key: {key}\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Protocol: mqtt\r\n\r\n"
    );
    stream.write_all(request.as_bytes()).await?;
    stream.flush().await?;
    let signed = key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
    let proof = BASE64_STANDARD.encode(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, signed.as_bytes()));
    let no_websocket = || io::Error::other("the server does not speak WebSocket on this port");
    let mut input = BytesMut::with_capacity(PIECE);
    while input.len() < PIECE && stream.read_buf(&mut input).await? > 0 {
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut reply = httparse::Response::new(&mut headers);
        let httparse::Status::Complete(length) = reply.parse(&input).map_err(|_| no_websocket())? else { continue };
        if let Some(status) = reply.code.filter(|status| *status != 101) {
            return Err(io::Error::other(format!("the server answered the WebSocket request with status {status}")));
        }
        let accept = reply.headers.iter().find(|header| header.name.eq_ignore_ascii_case("sec-websocket-accept"));
        if accept.is_none_or(|header| header.value != proof.as_bytes()) {
            break;
        }
        input.advance(length);
        return Ok(WebSocket { stream, input, payload_left: 0, output: BytesMut::new() });
    }
    Err(no_websocket())
}

/// The operation, header length and payload length of the frame at the front, once its header is complete.
fn header(input: &[u8]) -> Option<(u8, usize, u64)> {
    let ([first, second], mut rest) = input.split_first_chunk()?;
    let length = match *second {
        126 => rest.try_get_u16().ok()?.into(),
        127 => rest.try_get_u64().ok()?,
        short => short.into(),
    };
    Some((first & 0x0F, input.len() - rest.len(), length))
}

impl WebSocket {
    fn put_frame(&mut self, operation: u8, payload: &[u8]) -> io::Result<()> {
        let mask = random::<4>()?;
        self.output.put_u8(0x80 | operation);
        if payload.len() < 126 {
            self.output.put_u8(0x80 | payload.len() as u8);
        } else {
            self.output.put_u8(0x80 | 126);
            self.output.put_u16(payload.len() as u16);
        }
        self.output.put_slice(&mask);
        self.output.extend(payload.iter().zip(mask.iter().cycle()).map(|(byte, mask)| byte ^ mask));
        Ok(())
    }

    fn poll_send(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.output.is_empty() {
            if ready!(poll_write_buf(Pin::new(&mut self.stream), context, &mut self.output))? == 0 {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
        }
        Pin::new(&mut self.stream).poll_flush(context)
    }
}

impl AsyncRead for WebSocket {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        loop {
            let ready = this.payload_left.min(this.input.len().min(buffer.remaining()) as u64);
            if ready > 0 {
                buffer.put_slice(&this.input.split_to(ready as usize));
                this.payload_left -= ready;
                return Poll::Ready(Ok(()));
            }
            let masked = this.input.get(1).is_some_and(|second| second & 0x80 != 0);
            match header(&this.input) {
                Some((CONTINUATION | BINARY, head, length)) if !masked => {
                    this.input.advance(head);
                    this.payload_left = length;
                    continue;
                }
                Some((CLOSE, ..)) => return Poll::Ready(Ok(())),
                Some((PING | PONG, head, length @ ..126)) if head + length as usize > this.input.len() => {}
                Some((operation @ (PING | PONG), head, length @ ..126)) => {
                    let frame = this.input.split_to(head + length as usize);
                    // A peer that pings without reading gets no more answers than fit.
                    if operation == PING && this.output.len() < 2 * PIECE {
                        this.put_frame(PONG, &frame[head..])?;
                    }
                    continue;
                }
                Some(_) => return Poll::Ready(Err(io::Error::other("the server sent a WebSocket frame out of place"))),
                None => {}
            }
            if !this.output.is_empty() {
                _ = this.poll_send(context)?;
            }
            this.input.reserve(PIECE);
            if ready!(poll_read_buf(Pin::new(&mut this.stream), context, &mut this.input))? == 0 {
                return Poll::Ready(Ok(()));
            }
        }
    }
}

impl AsyncWrite for WebSocket {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        ready!(this.poll_send(context))?;
        let piece = &bytes[..bytes.len().min(PIECE)];
        Poll::Ready(this.put_frame(BINARY, piece).map(|()| piece.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get_mut().poll_send(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_send(context))?;
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
