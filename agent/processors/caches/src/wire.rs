//! A connection for a thread that may block. The actors' runtime drives its socket.

use std::io;
use std::pin::Pin;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::runtime::Handle;
use weir_api::prelude::*;
use weir_net::{Stream, Tls};

/// The largest value that is taken from a server.
const LARGEST_VALUE: u64 = 16 << 20;
const LONGEST_LINE: u64 = 4096;

pub struct Wire {
    stream: BufReader<Stream>,
    timeout: Duration,
    /// For messages.
    pub peer: String,
}

fn wait(timeout: Duration, peer: &str, work: Pin<&mut dyn Future<Output = io::Result<()>>>) -> Result<()> {
    let outcome = Handle::current().block_on(async { tokio::time::timeout(timeout, work).await });
    match outcome {
        Err(_) => Err(Error::unavailable(format!("the cache at {peer} did not answer within {timeout:?}"))),
        Ok(result) => result.or_unavailable(format_args!("the connection to the cache at {peer} broke")),
    }
}

/// Memory grows only with what really comes.
pub async fn read_bytes(stream: &mut (impl AsyncRead + Unpin), size: u64, into: &mut Vec<u8>) -> io::Result<()> {
    into.clear();
    let read = stream.take(size).read_to_end(into).await?;
    if read as u64 == size { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

impl Wire {
    pub fn connect(host: &str, port: u16, tls: Option<&Tls>, timeout: Duration) -> Result<Self> {
        let stream = Handle::current().block_on(weir_net::connect(host, port, tls, None, timeout));
        Ok(Self {
            stream: BufReader::new(stream.map_err(Error::unavailable)?),
            timeout,
            peer: format!("{host}:{port}"),
        })
    }

    pub fn send(&mut self, bytes: &[u8]) -> Result<()> {
        let write = async {
            self.stream.write_all(bytes).await?;
            self.stream.flush().await
        };
        wait(self.timeout, &self.peer, std::pin::pin!(write))
    }

    pub fn bytes(&mut self, size: u64) -> Result<Vec<u8>> {
        if size > LARGEST_VALUE {
            return Err(Error::invalid(format!("the value in the cache at {} is larger than 16 MiB", self.peer)));
        }
        let mut bytes = Vec::new();
        wait(self.timeout, &self.peer, std::pin::pin!(read_bytes(&mut self.stream, size, &mut bytes)))?;
        Ok(bytes)
    }

    /// A big-endian number of `size` bytes.
    pub fn number(&mut self, size: u64) -> Result<u64> {
        Ok(self.bytes(size)?.into_iter().fold(0, |number, byte| number << 8 | u64::from(byte)))
    }

    /// Without its end.
    pub fn line(&mut self) -> Result<String> {
        let mut line = String::new();
        let read = async {
            (&mut self.stream).take(LONGEST_LINE).read_line(&mut line).await?;
            if line.ends_with('\n') { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
        };
        wait(self.timeout, &self.peer, std::pin::pin!(read))?;
        Ok(line.trim_end().to_owned())
    }
}
