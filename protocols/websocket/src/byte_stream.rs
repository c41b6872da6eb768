//! A byte stream in binary messages, whose boundaries mean nothing.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::socket::{Event, Kind, PIECE, WebSocket};

const NORMAL_CLOSURE: u16 = 1000;

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncRead for WebSocket<S> {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        while this.unread.is_empty() {
            match ready!(this.poll_event(context))? {
                Event::Data { kind: Kind::Binary, bytes, .. } => this.unread = bytes,
                Event::Data { .. } => return Poll::Ready(Err(io::Error::other("the peer sent text, not bytes"))),
                Event::Pong(_) => {}
                Event::Closed(_) => return Poll::Ready(Ok(())),
            }
        }
        buffer.put_slice(&this.unread.split_to(this.unread.len().min(buffer.remaining())));
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncWrite for WebSocket<S> {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let (this, piece) = (self.get_mut(), &bytes[..bytes.len().min(PIECE)]);
        ready!(this.poll_send(context))?;
        Poll::Ready(this.queue_data(Kind::Binary, piece, true).map(|()| piece.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get_mut().poll_send(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        this.queue_close(NORMAL_CLOSURE)?;
        ready!(this.poll_send(context))?;
        Pin::new(&mut this.stream).poll_shutdown(context)
    }
}
