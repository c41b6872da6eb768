//! A socket that charges the meter of the task that uses it, and keeps to that meter's rate.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Sleep, sleep_until};
use weir_meter::Meter;

/// Lies below TLS. Without a meter it only passes calls on.
#[derive(Debug)]
pub struct Metered<S> {
    socket: S,
    /// That of the task that opened it, for a task that has none, such as one that pumps for the opener.
    opener: Option<Meter>,
    reading: Rest,
    writing: Rest,
}

/// The pause that pays for the last transfer in one direction.
#[derive(Debug, Default)]
struct Rest(Option<Pin<Box<Sleep>>>);

impl Rest {
    fn until(time: Option<Instant>) -> Self {
        Self(time.map(|time| Box::pin(sleep_until(time.into()))))
    }

    fn poll(&mut self, context: &mut Context<'_>) -> Poll<()> {
        self.0.as_mut().map_or(Poll::Ready(()), |sleep| sleep.as_mut().poll(context))
    }
}

impl<S> Metered<S> {
    pub(crate) fn new(socket: S) -> Self {
        Self { socket, opener: Meter::current(), reading: Rest::default(), writing: Rest::default() }
    }

    pub(crate) fn get_ref(&self) -> &S {
        &self.socket
    }

    #[cfg(test)]
    pub(crate) fn into_inner(self) -> S {
        self.socket
    }

    fn meter(&self) -> Option<Meter> {
        Meter::current().or_else(|| self.opener.clone())
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Metered<S> {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let (this, before) = (self.get_mut(), buffer.filled().len());
        ready!(this.reading.poll(context));
        ready!(Pin::new(&mut this.socket).poll_read(context, buffer))?;
        // What has arrived has crossed the line already, so it is not read in portions.
        this.reading = Rest::until(this.meter().and_then(|meter| meter.transferred(buffer.filled().len() - before)));
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Metered<S> {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        let Some(meter) = this.meter() else { return Pin::new(&mut this.socket).poll_write(context, bytes) };
        ready!(this.writing.poll(context));
        let sent = ready!(Pin::new(&mut this.socket).poll_write(context, &bytes[..meter.portion(bytes.len())]))?;
        this.writing = Rest::until(meter.transferred(sent));
        Poll::Ready(Ok(sent))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let Some(meter) = self.meter() else { return Pin::new(&mut self.socket).poll_write_vectored(context, parts) };
        ready!(self.writing.poll(context));
        let total = parts.iter().map(|part| part.len()).sum();
        if meter.portion(total) < total {
            return self.poll_write(context, parts.iter().find(|part| !part.is_empty()).map_or(&[], |part| &**part));
        }
        let sent = ready!(Pin::new(&mut self.socket).poll_write_vectored(context, parts))?;
        self.writing = Rest::until(meter.transferred(sent));
        Poll::Ready(Ok(sent))
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}
