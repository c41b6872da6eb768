//! A TCP connection on which only the server's kernel acknowledges anything.

use std::future::poll_fn;
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsRawFd;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::time::{sleep, timeout};
use weir_api::{Content, blocking};
use weir_net::Stream;

const CONTENT_CHUNK: u64 = 512 * 1024;
const LONGEST_PAUSE: Duration = Duration::from_millis(50);
/// How long a TLS server gets to refuse us, on top of the time that the handshake took.
const OBJECTION: Duration = Duration::from_millis(500);

pub struct Connection {
    stream: Stream,
    timeout: Duration,
}

impl Connection {
    /// With `is_one_item`, the end of the connection marks that of the item. So any end but ours is made a reset.
    pub fn new(stream: Stream, timeout: Duration, buffer: Option<usize>, is_one_item: bool) -> io::Result<Self> {
        let socket = SockRef::from(stream.socket());
        socket.set_linger(is_one_item.then_some(Duration::ZERO))?;
        buffer.map_or(Ok(()), |bytes| socket.set_send_buffer_size(bytes))?;
        Ok(Self { stream, timeout })
    }

    /// TLS 1.3 lets a client finish its handshake before the server has looked at its certificate.
    pub async fn await_objection(&mut self, handshake: Duration) -> io::Result<()> {
        let ended = timeout(handshake + OBJECTION, self.closed()).await;
        ended.map_or(Ok(()), |ended| ended.and(Err(io::Error::other("the server closed the connection"))))
    }

    pub async fn send(&mut self, bytes: &[u8], content: Option<Content>, confirms: bool) -> io::Result<()> {
        self.write(bytes).await?;
        if let Some(content) = content {
            let (mut reader, mut chunk) = (content.reader()?, Vec::new());
            loop {
                let read = move || reader.by_ref().take(CONTENT_CHUNK).read_to_end(&mut chunk).map(|_| (reader, chunk));
                (reader, chunk) = blocking(read).await?;
                if chunk.is_empty() {
                    break;
                }
                self.write(&chunk).await?;
                chunk.clear();
            }
        }
        if confirms { self.confirm().await } else { Ok(()) }
    }

    /// Waits until the server has closed its side.
    pub async fn closed(&mut self) -> io::Result<()> {
        poll_fn(|context| self.poll_closed(context)).await
    }

    /// All was confirmed, so the goodbye is not waited for.
    pub fn close(mut self) {
        let _ = SockRef::from(self.stream.socket()).set_linger(None);
        let _ = tokio::task::unconstrained(self.stream.shutdown()).now_or_never();
    }

    async fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match self.step(&mut |stream, context| stream.poll_write(context, bytes)).await? {
                0 => return Err(ErrorKind::WriteZero.into()),
                written => bytes = &bytes[written..],
            }
        }
        Ok(())
    }

    /// Waits until the server's kernel has acknowledged every byte. No event tells of that.
    async fn confirm(&mut self) -> io::Result<()> {
        self.step(&mut |stream, context| stream.poll_flush(context).map_ok(|()| 0)).await?;
        let (mut last, mut pause) = ((usize::MAX, Instant::now()), Duration::from_millis(1));
        loop {
            let left = self.unacknowledged()?;
            self.stream.socket().take_error()?.map_or(Ok(()), Err)?;
            self.closed().now_or_never().transpose()?;
            if left == 0 {
                return Ok(());
            } else if left < last.0 {
                last = (left, Instant::now());
            } else if last.1.elapsed() > self.timeout {
                return Err(self.stalled());
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// Does one operation, for as long as the server makes any progress.
    async fn step(&mut self, poll: &mut Operation<'_>) -> io::Result<usize> {
        let mut last = usize::MAX;
        loop {
            let limit = self.timeout;
            let operation = poll_fn(|context| match self.poll_closed(context) {
                Poll::Ready(Err(error)) => Poll::Ready(Err(error)),
                _ => poll(Pin::new(&mut self.stream), context),
            });
            if let Ok(result) = timeout(limit / 2, operation).await {
                return result;
            }
            // With nothing on its way, it is our own rate limit that makes us wait.
            let left = self.unacknowledged()?;
            if std::mem::replace(&mut last, left) == left && left > 0 {
                return Err(self.stalled());
            }
        }
    }

    /// Discards what the server says, which might otherwise stop reading.
    fn poll_closed(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut space = [0; 2048];
        loop {
            let mut space = ReadBuf::new(&mut space);
            match ready!(Pin::new(&mut self.stream).poll_read(context, &mut space)) {
                Err(error) if error.kind() != ErrorKind::UnexpectedEof => return Poll::Ready(Err(error)),
                _ if space.filled().is_empty() => return Poll::Ready(Ok(())),
                _ => {}
            }
        }
    }

    #[allow(unsafe_code, reason = "no crate in use wraps this request")]
    fn unacknowledged(&self) -> io::Result<usize> {
        let mut bytes: libc::c_int = 0;
        // SAFETY: the socket is open, and for a socket this request writes one `int`.
        match unsafe { libc::ioctl(self.stream.socket().as_raw_fd(), libc::TIOCOUTQ, &raw mut bytes) } {
            0 => Ok(bytes as usize),
            _ => Err(io::Error::last_os_error()),
        }
    }

    fn stalled(&self) -> io::Error {
        io::Error::new(ErrorKind::TimedOut, format!("the server has taken nothing for {:?}", self.timeout))
    }
}

type Operation<'a> = dyn FnMut(Pin<&mut Stream>, &mut Context<'_>) -> Poll<io::Result<usize>> + 'a;
