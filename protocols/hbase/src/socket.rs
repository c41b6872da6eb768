//! Frames that start with their length, as both ZooKeeper and HBase send them.

use std::io;
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use weir_net::Stream;

use crate::{Address, Error, Options, Result};

/// Far above any answer to our requests, and below what the text of another protocol reads as.
const LARGEST_FRAME: usize = 64 * 1024 * 1024;
const READ_SIZE: usize = 4096;
/// A router may have forgotten a connection that was quiet for longer.
const LONGEST_REST: Duration = Duration::from_secs(120);

/// The time limit is on silence, not on a whole frame, so a large cell gets through a slow link.
pub struct Socket {
    stream: Stream,
    patience: Duration,
    received: BytesMut,
    last_answer: Instant,
}

impl Socket {
    pub async fn open(address: &Address, options: &Options) -> Result<Self> {
        let stream = weir_net::connect(&address.host, address.port, None, None, options.connect_timeout).await?;
        Ok(Self { stream, patience: options.rpc_timeout, received: BytesMut::new(), last_answer: Instant::now() })
    }

    /// Whether the connection is worth another request. Servers close those that rest.
    pub fn is_fresh(&self) -> bool {
        let is_quiet = |error: io::Error| error.kind() == io::ErrorKind::WouldBlock;
        self.last_answer.elapsed() < LONGEST_REST && self.stream.socket().try_read(&mut [0]).is_err_and(is_quiet)
    }

    pub async fn send(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            progress(self.patience, self.stream.write_buf(&mut bytes)).await?;
        }
        Ok(())
    }

    pub async fn receive(&mut self) -> Result<Bytes> {
        self.fill(size_of::<u32>()).await?;
        let length = self.received.get_u32() as usize;
        if length > LARGEST_FRAME {
            return Err(Error::unavailable("the answer is in another protocol"));
        }
        self.fill(length).await?;
        self.last_answer = Instant::now();
        Ok(self.received.split_to(length).freeze())
    }

    async fn fill(&mut self, length: usize) -> Result<()> {
        while self.received.len() < length {
            self.received.reserve(READ_SIZE);
            progress(self.patience, self.stream.read_buf(&mut self.received)).await?;
        }
        Ok(())
    }
}

async fn progress(patience: Duration, transfer: impl Future<Output = io::Result<usize>>) -> Result<()> {
    match tokio::time::timeout(patience, transfer).await {
        Ok(Ok(0)) => Err(Error::unavailable("the connection was closed")),
        Ok(result) => Ok(result.map(drop)?),
        Err(_) => Err(Error::unavailable(format_args!("no answer within {patience:?}"))),
    }
}

/// Appends a frame with what `write` appends.
pub fn frame(bytes: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = bytes.len();
    let body = start + size_of::<u32>();
    bytes.resize(body, 0);
    write(bytes);
    let length = (bytes.len() - body) as u32;
    bytes[start..body].copy_from_slice(&length.to_be_bytes());
}
