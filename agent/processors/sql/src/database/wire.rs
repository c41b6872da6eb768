//! A metered socket for a thread that may block.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use weir_api::{Classify, Error, Result};
use weir_net::rustls::ClientConfig;
use weir_record::MAX_RECORD_SIZE;

use super::target::Server;

const PIECE: usize = 32 * 1024;
const LOST: &str = "the connection to the database is lost";

trait Socket: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Socket for T {}

/// Drives one socket, on whichever thread has the connection. It may be dropped on an actor's thread.
struct Driver(Option<tokio::runtime::Runtime>);

impl Driver {
    fn run<T>(&self, steps: impl Future<Output = T>) -> T {
        self.0.as_ref().expect("only dropping takes it").block_on(steps)
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(tokio::runtime::Runtime::shutdown_background);
    }
}

pub struct Wire {
    socket: Box<dyn Socket>,
    driver: Driver,
    input: BytesMut,
    pub output: BytesMut,
    /// How long the server may be silent.
    pub patience: Duration,
    pub is_encrypted: bool,
}

async fn within<T>(limit: Duration, step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(limit, step).await.unwrap_or_else(|_| Err(io::Error::other(format!("no answer within {limit:?}"))))
}

async fn read_more(socket: &mut (impl AsyncRead + Unpin), input: &mut BytesMut) -> io::Result<()> {
    input.reserve(PIECE);
    if socket.read_buf(input).await? == 0 { Err(io::Error::other("the server closed it")) } else { Ok(()) }
}

impl Wire {
    pub fn open(server: &Server) -> Result<Self> {
        let driver = Driver(Some(tokio::runtime::Builder::new_current_thread().enable_io().enable_time().build()?));
        let patience = server.connect_timeout;
        let socket = driver.run(weir_net::connect(&server.host, server.port, None, None, patience));
        let socket = Box::new(socket.map_err(Error::unavailable)?);
        Ok(Self { socket, driver, input: BytesMut::new(), output: BytesMut::new(), patience, is_encrypted: false })
    }

    pub fn encrypted(mut self, host: &str, config: Arc<ClientConfig>) -> Result<Self> {
        // These would pass for the start of what the encrypted server said.
        if !self.input.is_empty() {
            return Err(malformed());
        }
        let handshake = TlsConnector::from(config).connect(weir_net::server_name(host)?, self.socket);
        let socket = self.driver.run(within(self.patience, handshake)).map_err(weir_net::explain);
        self.socket = Box::new(socket.or_unavailable(format_args!("cannot start TLS with {host}"))?);
        self.is_encrypted = true;
        Ok(self)
    }

    /// Reads meanwhile, since a server that cannot be rid of its answers stops reading.
    pub fn send(&mut self) -> Result<()> {
        let (mut reader, mut writer) = tokio::io::split(&mut self.socket);
        let (output, input, patience) = (&mut self.output, &mut self.input, self.patience);
        let write = async {
            while !output.is_empty() {
                within(patience, writer.write_buf(output)).await?;
            }
            within(patience, writer.flush()).await
        };
        let read = async {
            loop {
                read_more(&mut reader, input).await?;
            }
        };
        let both = async {
            tokio::select! {
                biased;
                written = write => written,
                broken = read => broken,
            }
        };
        self.driver.run(both).or_unavailable(LOST)
    }

    pub fn take(&mut self, length: usize) -> Result<Bytes> {
        if length > MAX_RECORD_SIZE {
            return Err(oversized());
        }
        while self.input.len() < length {
            let more = within(self.patience, read_more(&mut self.socket, &mut self.input));
            self.driver.run(more).map_err(weir_net::explain).or_unavailable(LOST)?;
        }
        Ok(self.input.split_to(length).freeze())
    }
}

pub fn malformed() -> Error {
    Error::unavailable("the server's answer does not follow the database's protocol")
}

pub fn oversized() -> Error {
    Error::invalid("a row is larger than 16 MiB")
}

/// The unread part of a message.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(malformed)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N)?.try_into().map_err(|_| malformed())
    }

    /// Up to a zero, or to the end.
    pub fn terminated(&mut self) -> &'a [u8] {
        let end = self.0.iter().position(|&byte| byte == 0).unwrap_or(self.0.len());
        let text = &self.0[..end];
        self.0 = self.0.get(end + 1..).unwrap_or_default();
        text
    }

    pub fn little_endian(&mut self, length: usize) -> Result<u64> {
        Ok(self.take(length)?.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)))
    }
}
