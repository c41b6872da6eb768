//! Reads a busy socket in batches.
//!
//! A peer that sends small messages one at a time wakes the reader for each, and the wake-up costs more than the
//! message. Once reads follow each other closely, the socket leaves the reactor (where every arriving packet would
//! still wake the thread) and is read on a timer. It returns with the first read that finds nothing, so a lone
//! message is never delayed and an idle socket costs no wake-up.

use std::{
    io::{self, Read, Write},
    net::Shutdown,
    os::fd::AsFd,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
    time::Duration,
};

use socket2::SockRef;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    time::{Instant, Sleep, sleep},
};

use crate::{Metered, Stream};

/// The pause between reads. The runtime's timer adds up to a millisecond.
const PAUSE: Duration = Duration::from_millis(2);
/// So many reads in a row, each within a pause of the last, make a stream busy.
const BUSY_STREAK: u8 = 8;
/// A peer that sends this much between pauses needs no help to fill a batch.
const FULL_BATCH: usize = 48 * 1024;

/// Turns the pauses of a [`Paced`] socket off and on, also when TLS lies on top of it. They start on.
#[derive(Clone, Default)]
pub struct Pacing {
    forbidden: Arc<AtomicBool>,
}

impl Pacing {
    /// Forbid pauses while the peer waits for our answers, as they would then slow it down.
    pub fn allow(&self, allowed: bool) {
        self.forbidden.store(!allowed, Relaxed);
    }
}

/// A TCP stream that pauses between reads while it is busy. Read and write it from one task.
pub struct Paced {
    /// Empty only after a move into or out of the reactor has failed.
    socket: Option<Socket>,
    pacing: Pacing,
    pause: Pin<Box<Sleep>>,
    pausing: bool,
    /// Bytes read since the socket was last found empty.
    batch: usize,
    streak: u8,
    emptied_at: Instant,
    /// A write waits for the reactor, so the socket must stay there.
    write_blocked: bool,
}

enum Socket {
    Watched(TcpStream),
    Timed(std::net::TcpStream),
}

impl Paced {
    /// Takes over the socket of a stream without TLS. TLS may be laid on top afterwards.
    pub fn take_over(stream: Stream, pacing: Pacing) -> io::Result<Metered<Self>> {
        let socket = stream.socket().as_fd().try_clone_to_owned()?;
        Ok(Metered::new(Self {
            socket: Some(Socket::Watched(TcpStream::from_std(socket.into())?)),
            pacing,
            pause: Box::pin(sleep(Duration::ZERO)),
            pausing: false,
            batch: 0,
            streak: 0,
            emptied_at: Instant::now(),
            write_blocked: false,
        }))
    }

    /// The socket, back in the reactor.
    fn watched(&mut self) -> io::Result<Pin<&mut TcpStream>> {
        if let Some(Socket::Timed(stream)) = self.socket.take_if(|socket| matches!(socket, Socket::Timed(_))) {
            (self.pausing, self.streak) = (false, 0);
            self.socket = Some(Socket::Watched(TcpStream::from_std(stream)?));
        }
        match &mut self.socket {
            Some(Socket::Watched(stream)) => Ok(Pin::new(stream)),
            _ => Err(io::ErrorKind::NotConnected.into()),
        }
    }

    fn may_pause(&self) -> bool {
        !self.write_blocked && !self.pacing.forbidden.load(Relaxed)
    }

    /// Notes a read. One that left room in its buffer has emptied the socket, and starts a pause if the stream is busy.
    fn note(&mut self, length: usize, emptied: bool) -> io::Result<()> {
        self.batch = self.batch.saturating_add(length);
        if !emptied || length == 0 {
            return Ok(());
        }
        let now = Instant::now();
        let close = now - std::mem::replace(&mut self.emptied_at, now) < PAUSE;
        let timed = matches!(self.socket, Some(Socket::Timed(_)));
        self.streak = if close || timed { self.streak.saturating_add(1) } else { 0 };
        if std::mem::take(&mut self.batch) < FULL_BATCH && self.streak >= BUSY_STREAK && self.may_pause() {
            if let Some(Socket::Watched(stream)) = self.socket.take_if(|_| !timed) {
                self.socket = Some(Socket::Timed(stream.into_std()?));
            }
            self.pause.as_mut().reset(now + PAUSE);
            self.pausing = true;
        }
        Ok(())
    }
}

impl AsyncRead for Paced {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        if this.pausing && this.may_pause() {
            ready!(this.pause.as_mut().poll(context));
        }
        this.pausing = false;
        let before = buffer.filled().len();
        let timed = match (this.may_pause(), &mut this.socket) {
            (true, Some(Socket::Timed(stream))) => unless_blocked(stream.read(buffer.initialize_unfilled()))?,
            _ => None,
        };
        match timed {
            Some(length) => buffer.advance(length),
            None => ready!(this.watched()?.poll_read(context, buffer))?,
        }
        Poll::Ready(this.note(buffer.filled().len() - before, buffer.remaining() > 0))
    }
}

impl AsyncWrite for Paced {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        if let Some(Socket::Timed(stream)) = &mut this.socket
            && let Some(length) = unless_blocked(stream.write(bytes))?
        {
            return Poll::Ready(Ok(length));
        }
        let outcome = this.watched()?.poll_write(context, bytes);
        this.write_blocked = outcome.is_pending();
        outcome
    }

    /// A write makes Linux delay its TCP acknowledgements, hoping to send them with the next. A peer that uses Nagle's
    /// algorithm, as Mosquitto does, would then keep back all but its first small message for 40 ms.
    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(match &self.socket {
            Some(Socket::Watched(stream)) => SockRef::from(stream).set_tcp_quickack(true),
            Some(Socket::Timed(stream)) => SockRef::from(stream).set_tcp_quickack(true),
            None => Ok(()),
        })
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        match &self.socket {
            Some(Socket::Timed(stream)) => Poll::Ready(stream.shutdown(Shutdown::Write)),
            _ => self.watched()?.poll_shutdown(context),
        }
    }
}

fn unless_blocked(outcome: io::Result<usize>) -> io::Result<Option<usize>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
        outcome => outcome.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpListener,
        time::timeout,
    };

    use super::*;

    async fn pair(pacing: Pacing) -> (Paced, TcpStream) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let peer = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        peer.set_nodelay(true).unwrap();
        let stream = Stream::plain(Metered::new(listener.accept().await.unwrap().0));
        (Paced::take_over(stream, pacing).unwrap().into_inner(), peer)
    }

    /// Passes single bytes until the socket has left the reactor, and says whether it did.
    async fn chatter(paced: &mut Paced, peer: &mut TcpStream, most: usize) -> bool {
        for _ in 0..most {
            peer.write_all(b"x").await.unwrap();
            assert_eq!(paced.read(&mut [0; 16]).await.unwrap(), 1);
            if matches!(paced.socket, Some(Socket::Timed(_))) {
                return true;
            }
        }
        false
    }

    #[tokio::test]
    async fn a_busy_socket_leaves_the_reactor_and_an_idle_one_returns() {
        let (mut paced, mut peer) = pair(Pacing::default()).await;
        assert!(!chatter(&mut paced, &mut peer, 3).await);
        assert!(chatter(&mut paced, &mut peer, 100_000).await);
        paced.write_all(b"y").await.unwrap();
        assert_eq!(peer.read_u8().await.unwrap(), b'y');
        assert!(timeout(PAUSE * 10, paced.read_u8()).await.is_err());
        assert!(matches!(paced.socket, Some(Socket::Watched(_))));
        drop(peer);
        assert_eq!(paced.read(&mut [0; 16]).await.unwrap(), 0);
    }

    #[tokio::test]
    async fn pauses_can_be_forbidden() {
        let pacing = Pacing::default();
        pacing.allow(false);
        let (mut paced, mut peer) = pair(pacing).await;
        assert!(!chatter(&mut paced, &mut peer, 200).await);
    }
}
