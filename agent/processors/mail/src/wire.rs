//! SMTP's lines on a connection, with a time-out on each step.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use weir_net::Stream;

const LONGEST_LINE: u64 = 4096;
const BUFFER: usize = 32 * 1024;

pub(crate) struct Wire {
    pub stream: BufReader<Stream>,
    pub timeout: Duration,
}

pub(crate) async fn within<T>(limit: Duration, step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let late = |_| Err(io::Error::new(io::ErrorKind::TimedOut, format!("timed out after {limit:?}")));
    tokio::time::timeout(limit, step).await.unwrap_or_else(late)
}

impl Wire {
    pub fn new(stream: Stream, timeout: Duration) -> Self {
        Self { stream: BufReader::with_capacity(BUFFER, stream), timeout }
    }

    /// For STARTTLS. What came early, in the clear, is dropped.
    pub fn into_stream(self) -> Stream {
        self.stream.into_inner()
    }

    /// The next line without its ending, or `None` once the peer has closed.
    pub async fn line(&mut self) -> io::Result<Option<String>> {
        let mut line = Vec::new();
        within(self.timeout, (&mut self.stream).take(LONGEST_LINE).read_until(b'\n', &mut line)).await?;
        if line.ends_with(b"\n") {
            return Ok(Some(String::from_utf8_lossy(line.trim_ascii_end()).into_owned()));
        }
        if line.len() as u64 == LONGEST_LINE {
            Err(io::Error::other("a line is over 4,096 bytes long"))
        } else {
            Ok(None)
        }
    }

    pub async fn say(&mut self, line: &str) -> io::Result<()> {
        self.send(format!("{line}\r\n").as_bytes()).await
    }

    /// It may take any time while it keeps moving.
    pub async fn send(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            if within(self.timeout, self.stream.write_buf(&mut bytes)).await? == 0 {
                return Err(io::ErrorKind::WriteZero.into());
            }
        }
        within(self.timeout, self.stream.flush()).await
    }
}
