//! One connection to one broker.

use std::str::FromStr;
use std::time::Duration;
use std::{fmt, io};

use futures_util::FutureExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use weir_net::{Stream, Tls};

use crate::records::LARGEST_BATCH;
use crate::{Error, Login, Put, Reader, Result};

/// A request's key and version.
#[derive(Clone, Copy)]
pub struct Api(pub i16, pub i16);

const API_VERSIONS: Api = Api(18, 0);
/// It came with Kafka 1.0.
const OLDEST_FETCH: Api = Api(1, 6);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl FromStr for Address {
    type Err = String;

    /// Ignores a listener's name in front, as Kafka's own clients do.
    fn from_str(text: &str) -> Result<Self, String> {
        let bare = text.split_once("://").map_or(text, |(_, bare)| bare);
        let (host, port) = bare.rsplit_once(':').filter(|_| !bare.ends_with(']')).unwrap_or((bare, "9092"));
        let port = port.parse().ok().filter(|_| !host.is_empty() && !host.contains([' ', '/', '@']));
        port.map(|port| Self { host: host.to_owned(), port }).ok_or_else(|| "a broker is written `host:port`".into())
    }
}

impl Address {
    pub(crate) fn read(reader: &mut Reader<'_>) -> Result<Self> {
        Ok(Self { host: reader.string()?.to_owned(), port: reader.i32()? as u16 })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// How a cluster is reached.
#[derive(Clone)]
pub struct Access {
    pub brokers: Vec<Address>,
    pub tls: Option<Tls>,
    pub login: Option<Login>,
    pub client_id: String,
    /// How long a broker may be silent.
    pub timeout: Duration,
    /// How long to wait for a topic, a leader or a coordinator.
    pub patience: Duration,
}

/// Drop it after an error or a cancellation.
pub struct Connection {
    stream: Stream,
    pub address: Address,
    client_id: String,
    timeout: Duration,
    latest_versions: Vec<Api>,
    sent: i32,
    received: i32,
}

impl Connection {
    pub async fn open(access: &Access, address: &Address) -> Result<Self> {
        let Access { tls, timeout, .. } = access;
        let mut connection = Self {
            stream: weir_net::connect(&address.host, address.port, tls.as_ref(), None, *timeout).await?,
            address: address.clone(),
            client_id: access.client_id.clone(),
            timeout: *timeout,
            latest_versions: Vec::new(),
            sent: 0,
            received: 0,
        };
        let answer = connection.call(API_VERSIONS, &[]).await?;
        let mut answer = Reader(&answer);
        answer.code()?.check()?;
        connection.latest_versions = answer.list(|it| Ok(Api(it.i16()?, it.i16().and_then(|_| it.i16())?)))?;
        if !connection.speaks(OLDEST_FETCH) {
            return Err(Error::other(format!("{address} is not a broker of Kafka 1.0 or later")));
        }
        if let Some(login) = &access.login {
            let outcome = Box::pin(login.perform(&mut connection)).await;
            outcome.map_err(|error| error.about(format_args!("cannot log in to {address}")))?;
        }
        Ok(connection)
    }

    pub fn speaks(&self, api: Api) -> bool {
        self.latest_versions.iter().any(|latest| latest.0 == api.0 && latest.1 >= api.1)
    }

    /// Whether the broker has hung up, as it does on an idle client. No answer may be due.
    pub fn has_ended(&mut self) -> bool {
        self.stream.read(&mut [0]).now_or_never().is_some()
    }

    pub async fn call(&mut self, api: Api, body: &[u8]) -> Result<Vec<u8>> {
        self.call_slow(api, body, Duration::ZERO).await
    }

    /// For a request that the broker may sit on for `wait`.
    pub async fn call_slow(&mut self, api: Api, body: &[u8], wait: Duration) -> Result<Vec<u8>> {
        let mut request = Vec::new();
        self.begin(api, &mut request);
        request.raw(body);
        self.send(&mut request).await?;
        self.receive(wait).await
    }

    /// Replaces `request` with the header of the next one.
    pub fn begin(&mut self, api: Api, request: &mut Vec<u8>) {
        self.sent = self.sent.wrapping_add(1);
        request.clear();
        request.i32(0).i16(api.0).i16(api.1).i32(self.sent).string(&self.client_id);
    }

    pub async fn send(&mut self, request: &mut [u8]) -> Result<()> {
        let size = request.len() as u32 - 4;
        request[..4].copy_from_slice(&size.to_be_bytes());
        let mut rest = &*request;
        while !rest.is_empty() {
            rest = &rest[advance(&self.address, self.timeout, self.stream.write(rest)).await?..];
        }
        advance(&self.address, self.timeout, self.stream.flush().map(|done| done.map(|()| 1))).await.map(drop)
    }

    /// Says that the last request gets no answer.
    pub fn expect_nothing(&mut self) {
        self.received = self.sent;
    }

    pub async fn receive(&mut self, wait: Duration) -> Result<Vec<u8>> {
        let head = self.read(8, wait).await?;
        let mut head = Reader(&head);
        self.received = self.received.wrapping_add(1);
        let (size, correlation) = (head.count()?, head.i32()?);
        if correlation != self.received || size < 4 {
            return Err(Error::other(format!("{} does not answer like Kafka; it may expect TLS", self.address)));
        } else if size > LARGEST_BATCH {
            return Err(Error::other(format!("the answer of {} is larger than 64 MiB", self.address)));
        }
        self.read(size - 4, Duration::ZERO).await
    }

    async fn read(&mut self, size: usize, wait: Duration) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(size);
        let mut source = (&mut self.stream).take(size as u64);
        while bytes.len() < size {
            advance(&self.address, self.timeout.saturating_add(wait), source.read_buf(&mut bytes)).await?;
        }
        Ok(bytes)
    }
}

/// The limit is on each step, so that a large request may take long on a slow link.
async fn advance(address: &Address, limit: Duration, step: impl Future<Output = io::Result<usize>>) -> Result<usize> {
    let cause = match tokio::time::timeout(limit, step).await {
        Ok(Ok(0)) => io::Error::other("the broker hung up, as it also does if it expects TLS or a login"),
        Ok(Ok(length)) => return Ok(length),
        Ok(Err(cause)) => cause,
        Err(_) => io::Error::other(format!("no answer within {limit:?}")),
    };
    Err(Error::from(cause).about(address))
}
