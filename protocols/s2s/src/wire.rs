//! The messages of the RAW transport, and both halves of its transactions.

use std::io::{self, BufRead, ErrorKind, Read};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use weir_net::Stream;

use crate::beside::{Waiter, beside, within};
use crate::decode::{limited, read_packets};
use crate::encode::Encoder;
use crate::{BatchLimits, Inbox, Packets, invalid};

pub const MAGIC: [u8; 4] = *b"NiFi";
pub const SEND: &str = "SEND_FLOWFILES";
pub const RECEIVE: &str = "RECEIVE_FLOWFILES";
pub const LIST_PEERS: &str = "REQUEST_PEER_LIST";
pub const NEGOTIATE_CODEC: &str = "NEGOTIATE_FLOWFILE_CODEC";
pub const SHUTDOWN: &str = "SHUTDOWN";

pub const PROTOCOL: Resource = Resource { name: "SocketFlowFileProtocol", oldest: 5, newest: 6 };
pub const CODEC: Resource = Resource { name: "StandardFlowFileCodec", oldest: 1, newest: 1 };
const ACCEPTED: u8 = 20;
const OTHER_VERSION: u8 = 21;
const REFUSED: u8 = 255;

/// Something whose version the two sides agree on.
pub struct Resource {
    name: &'static str,
    oldest: i32,
    newest: i32,
}

#[derive(Clone, Copy)]
pub struct Framing {
    pub compressed: bool,
    /// Whether a code follows each packet, as on RAW. If not, the end of the data is the end of the transaction.
    pub has_codes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code(pub u8);

impl Code {
    pub const PROPERTIES_OK: Self = Self(1);
    pub const CONTINUE: Self = Self(10);
    pub const FINISH: Self = Self(11);
    pub const CONFIRM: Self = Self(12);
    pub const FINISHED: Self = Self(13);
    pub const FINISHED_BUT_FULL: Self = Self(14);
    pub const CANCEL: Self = Self(15);
    pub const BAD_CHECKSUM: Self = Self(19);
    pub const MORE_DATA: Self = Self(20);
    pub const NO_MORE_DATA: Self = Self(21);
    pub const UNKNOWN_PORT: Self = Self(200);
    pub const PORT_NOT_RUNNING: Self = Self(201);
    pub const FULL: Self = Self(202);
    pub const UNAUTHORIZED: Self = Self(240);
    pub const ABORT: Self = Self(250);

    pub fn bytes(self) -> [u8; 3] {
        [b'R', b'C', self.0]
    }

    pub fn parse(bytes: [u8; 3]) -> io::Result<Self> {
        let [b'R', b'C', code] = bytes else { return Err(invalid("the peer sent no response code where one is due")) };
        Ok(Self(code))
    }

    fn has_text(self) -> bool {
        matches!(self.0, 12 | 15 | 201 | 230..=232 | 240 | 250)
    }

    /// The error for a code that ends a transaction. A full destination has the kind `ResourceBusy`.
    pub fn refusal(self, text: &str) -> io::Error {
        let meaning = match self {
            Self::FULL => return io::Error::new(ErrorKind::ResourceBusy, "the port's destination is full"),
            Self::CANCEL | Self::ABORT => "the transaction was cancelled",
            Self::BAD_CHECKSUM => return io::Error::other(BadChecksum),
            Self::UNKNOWN_PORT => "the port is unknown",
            Self::PORT_NOT_RUNNING => "the port is not running",
            Self::UNAUTHORIZED => "not authorized",
            Self(code) => &format!("unexpected response code {code}"),
        };
        io::Error::other(if text.is_empty() { meaning.to_owned() } else { format!("{meaning}: {text:.200?}") })
    }

    /// For the last code of a transaction: whether the receiver, which has the data, is now full.
    pub fn is_full_after_delivery(self, text: &str) -> io::Result<bool> {
        match self {
            Self::FINISHED | Self::FINISHED_BUT_FULL => Ok(self == Self::FINISHED_BUT_FULL),
            other => Err(other.refusal(text)),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the checksums differ, so the transaction was rolled back")]
pub struct BadChecksum;

/// The first `count` packets have been delivered.
pub struct Delivery {
    pub count: usize,
    pub is_full: bool,
}

/// A RAW connection. After any error it must be dropped, which rolls its transaction back.
pub struct Wire {
    stream: BufReader<Stream>,
    /// Sent before the next read.
    out: Vec<u8>,
    timeout: Duration,
    pub compressed: bool,
}

impl Wire {
    pub fn new(stream: Stream, timeout: Duration) -> Self {
        Self { stream: BufReader::with_capacity(16 * 1024, stream), out: Vec::new(), timeout, compressed: false }
    }

    pub fn put(&mut self, bytes: &[u8]) -> &mut Self {
        self.out.extend_from_slice(bytes);
        self
    }

    pub fn put_int(&mut self, number: i32) -> &mut Self {
        self.put(&number.to_be_bytes())
    }

    pub fn put_text(&mut self, text: &str) -> &mut Self {
        let text = &text[..text.floor_char_boundary(u16::MAX.into())];
        self.put(&(text.len() as u16).to_be_bytes()).put(text.as_bytes())
    }

    pub fn put_code(&mut self, code: Code, text: &str) -> &mut Self {
        self.put(&code.bytes());
        if code.has_text() { self.put_text(text) } else { self }
    }

    pub async fn flush(&mut self) -> io::Result<()> {
        let out = std::mem::take(&mut self.out);
        if out.is_empty() { Ok(()) } else { self.write(&out).await }
    }

    async fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        // The time-out is for a stall, not for the whole.
        while !bytes.is_empty() {
            match within(self.timeout, self.stream.write(bytes)).await? {
                0 => return Err(ErrorKind::WriteZero.into()),
                count => bytes = &bytes[count..],
            }
        }
        within(self.timeout, self.stream.flush()).await
    }

    async fn fill(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        self.flush().await?;
        within(self.timeout, self.stream.read_exact(bytes)).await.map(drop)
    }

    pub async fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes).await.map(|()| bytes)
    }

    pub async fn int(&mut self) -> io::Result<i32> {
        self.array().await.map(i32::from_be_bytes)
    }

    pub async fn count(&mut self, limit: usize, what: &str) -> io::Result<usize> {
        limited(self.int().await?, limit, what)
    }

    pub async fn text(&mut self) -> io::Result<String> {
        let mut bytes = vec![0; u16::from_be_bytes(self.array().await?).into()];
        self.fill(&mut bytes).await?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub async fn code(&mut self) -> io::Result<(Code, String)> {
        let code = Code::parse(self.array().await?)?;
        Ok((code, if code.has_text() { self.text().await? } else { String::new() }))
    }

    pub async fn expect(&mut self, wanted: Code) -> io::Result<String> {
        let (code, text) = self.code().await?;
        if code == wanted { Ok(text) } else { Err(code.refusal(&text)) }
    }

    /// Waits without limit, and returns whether the peer said something rather than leave. Safe to cancel.
    pub async fn hears(&mut self) -> bool {
        self.stream.fill_buf().await.is_ok_and(|bytes| !bytes.is_empty())
    }

    /// Whether the peer has neither closed nor said anything.
    pub fn is_quiet(&mut self) -> bool {
        self.hears().now_or_never().is_none()
    }

    pub async fn propose(&mut self, resource: &Resource) -> io::Result<()> {
        let mut version = resource.newest;
        loop {
            let offered = match self.put_text(resource.name).put_int(version).array().await? {
                [ACCEPTED] => return Ok(()),
                [OTHER_VERSION] => self.int().await?,
                _ => return Err(invalid(format_args!("the peer does not speak {}", resource.name))),
            };
            if !(resource.oldest..version).contains(&offered) {
                return Err(invalid(format_args!("version {offered} of {} is not spoken", resource.name)));
            }
            version = offered;
        }
    }

    pub async fn agree(&mut self, resource: &Resource) -> io::Result<()> {
        for is_first in [true, false] {
            let (name, version) = (self.text().await?, self.int().await?);
            if name != resource.name || version < resource.oldest {
                break;
            } else if version <= resource.newest {
                return self.put(&[ACCEPTED]).flush().await;
            } else if is_first {
                self.put(&[OTHER_VERSION]).put_int(resource.newest);
            }
        }
        let reason =
            format!("only {} from version {} to {} is spoken", resource.name, resource.oldest, resource.newest);
        self.put(&[REFUSED]).put_text(&reason).flush().await?;
        Err(invalid(reason))
    }

    /// The sender's half of a transaction.
    pub async fn send(mut self, packets: Arc<dyn Packets>, limits: BatchLimits) -> io::Result<(Self, Delivery)> {
        self.flush().await?;
        let (mut wire, sent) = beside(move |waiter| {
            let mut encoder = Encoder::new(&*packets, self.framing(), limits);
            while let bytes @ [_, ..] = encoder.fill_buf()? {
                let count = bytes.len();
                waiter.wait(self.write(bytes))?;
                encoder.consume(count);
            }
            io::Result::Ok((self, encoder.sent()))
        })
        .await?;
        if wire.expect(Code::CONFIRM).await? != sent.checksum.to_string() {
            wire.put_code(Code::BAD_CHECKSUM, "").flush().await?;
            return Err(Code::BAD_CHECKSUM.refusal(""));
        }
        let (code, text) = wire.put_code(Code::CONFIRM, "").code().await?;
        Ok((wire, Delivery { count: sent.count, is_full: code.is_full_after_delivery(&text)? }))
    }

    /// The receiver's half, up to the sender's word that the checksum is right. The caller makes the packets safe,
    /// and then sends the last code.
    pub async fn receive<I: Inbox>(self, mut inbox: I) -> io::Result<(Self, I)> {
        let (mut wire, inbox, checksum) = beside(move |waiter| {
            let framing = self.framing();
            let mut reader = Reader { wire: self, waiter };
            read_packets(&mut reader, framing, &mut inbox).map(|checksum| (reader.wire, inbox, checksum))
        })
        .await?;
        wire.put_code(Code::CONFIRM, &checksum.to_string()).expect(Code::CONFIRM).await?;
        Ok((wire, inbox))
    }

    fn framing(&self) -> Framing {
        Framing { compressed: self.compressed, has_codes: true }
    }
}

struct Reader {
    wire: Wire,
    waiter: Waiter,
}

impl BufRead for Reader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let Wire { stream, timeout, .. } = &mut self.wire;
        if stream.buffer().is_empty() {
            self.waiter.wait(within(*timeout, stream.fill_buf()))?;
        }
        Ok(stream.buffer())
    }

    fn consume(&mut self, amount: usize) {
        self.wire.stream.consume(amount);
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Read::read(&mut self.fill_buf()?, buffer).inspect(|&count| self.consume(count))
    }
}
