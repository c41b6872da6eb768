//! The connection and its secure channel: requests go out in chunks, signed and encrypted, one at a time.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ring::{digest, hmac};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use weir_net::Stream;

use crate::codec::{Decoder, Encoder, NodeId, malformed};
use crate::error::{Result, error};
use crate::keys::{Certificate, Identity};
use crate::policy::{BLOCK, Keys, Policy, TAG};
use crate::rsa::random;
use crate::session::Endpoint;
use crate::value::now;

const LARGEST_CHUNK: u32 = 65_535;
/// What every server must take.
const SMALLEST_CHUNK: u32 = 8192;
pub const LARGEST_MESSAGE: u32 = 8 << 20;
/// The type, the size, the channel and the token.
const HEADER: usize = 16;
/// Decrypting with RSA is slow, and the answer that opens a channel needs three blocks at most.
const MOST_RSA_BYTES: usize = 2048;
const LIFETIME_MILLIS: u32 = 3_600_000;
const OPEN_CHANNEL: u16 = 446;
const CLOSE_CHANNEL: u16 = 452;

#[derive(Clone)]
pub struct Security {
    pub policy: Policy,
    pub encrypts: bool,
    pub identity: Arc<Identity>,
    pub server: Certificate,
}

pub struct Channel {
    stream: Stream,
    pub security: Option<Security>,
    /// Ours and the server's.
    keys: Option<(Keys, Keys)>,
    id: u32,
    token: u32,
    sequence: u32,
    server_sequence: Option<u32>,
    request: u32,
    chunk_size: usize,
    timeout: Duration,
    /// The session's secret.
    pub authentication: NodeId,
    /// When the channel should be replaced.
    pub wears_out: Instant,
}

/// Pads so that, with a signature, what follows `start` fills whole blocks.
fn pad(chunk: &mut Vec<u8>, start: usize, signature: usize, block: usize, is_wide: bool) {
    let length = chunk.len() - start + 1 + usize::from(is_wide) + signature;
    let padding = length.next_multiple_of(block) - length;
    chunk.resize(chunk.len() + 1 + padding, padding as u8);
    chunk.extend(is_wide.then_some((padding >> 8) as u8));
}

fn unpad(chunk: &mut Vec<u8>, is_wide: bool) -> Result<()> {
    let high = if is_wide { chunk.pop() } else { Some(0) };
    let padding = high.zip(chunk.pop()).map(|(high, low)| usize::from(u16::from_be_bytes([high, low])));
    chunk.truncate(padding.and_then(|padding| chunk.len().checked_sub(padding)).ok_or_else(malformed)?);
    Ok(())
}

fn set_size(chunk: &mut [u8], size: usize) {
    chunk[4..8].copy_from_slice(&(size as u32).to_le_bytes());
}

/// RSA takes long enough to hold up the other processors.
pub async fn beside(work: Box<dyn FnOnce() -> Result<Vec<u8>> + Send>) -> Result<Vec<u8>> {
    tokio::task::spawn_blocking(work).await.map_err(|cause| error(cause.to_string()))?
}

impl Security {
    fn seal(&self, mut chunk: Vec<u8>, start: usize) -> Result<Vec<u8>> {
        let (key, hash, signature) =
            (&self.server.key, self.policy.padding_hash(), self.identity.certificate.key.size());
        pad(&mut chunk, start, signature, key.capacity(hash), key.size() > 256);
        let size = start + (chunk.len() - start + signature) / key.capacity(hash) * key.size();
        set_size(&mut chunk, size);
        chunk.extend(self.identity.sign(self.policy, &chunk)?);
        Ok([&chunk[..start], &key.encrypt(hash, &chunk[start..])?].concat())
    }

    fn open(&self, chunk: &[u8], start: usize) -> Result<Vec<u8>> {
        let (head, sealed) = chunk.split_at(start);
        let plain = (sealed.len() <= MOST_RSA_BYTES).then(|| self.identity.decrypt(self.policy, sealed)).flatten();
        // What cannot be decrypted fails as a wrong signature does.
        let mut chunk = [head, &plain.unwrap_or_default()].concat();
        let signature = chunk.split_off(chunk.len().saturating_sub(self.server.key.size()));
        self.server.verify(self.policy, &chunk, &signature)?;
        unpad(&mut chunk, self.identity.certificate.key.size() > 256).map(|()| chunk)
    }
}

impl Channel {
    pub async fn open(endpoint: &Endpoint, security: Option<Security>, timeout: Duration) -> Result<Self> {
        let mut channel = Self {
            stream: Box::pin(weir_net::connect(&endpoint.host, endpoint.port, None, None, timeout)).await?,
            security,
            keys: None,
            id: 0,
            token: 0,
            sequence: 0,
            server_sequence: None,
            request: 0,
            chunk_size: 0,
            timeout,
            authentication: NodeId::standard(0),
            wears_out: Instant::now(),
        };
        let mut hello = Encoder::default();
        hello
            .raw(b"HELF")
            .u32(0)
            .u32(0)
            .u32(LARGEST_CHUNK)
            .u32(LARGEST_CHUNK)
            .u32(LARGEST_MESSAGE)
            .u32(0)
            .text(&endpoint.url);
        let size = hello.0.len();
        set_size(&mut hello.0, size);
        let answer = channel.exchange(&hello.0, b"ACK").await?;
        let mut terms = Decoder(&answer);
        terms.take(12)?;
        channel.chunk_size = terms.u32()?.clamp(SMALLEST_CHUNK, LARGEST_CHUNK) as usize;
        channel.secure().await.map(|()| channel)
    }

    async fn secure(&mut self) -> Result<()> {
        let (mut out, security) = (Encoder::default(), self.security.clone());
        out.raw(b"OPNF").u32(0).u32(0).text(&security.as_ref().map_or(Policy::None, |security| security.policy).uri());
        let (mode, nonce) = match &security {
            Some(Security { identity, server, encrypts, .. }) => {
                out.bytes(&identity.certificate.der)
                    .bytes(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, &server.der).as_ref());
                (2 + u32::from(*encrypts), random(32)?)
            }
            None => {
                out.null().null();
                (1, Vec::new())
            }
        };
        let (start, request) = (out.0.len(), self.request(OPEN_CHANNEL));
        self.number(&mut out).raw(&request.0).u32(0).u32(0).u32(mode).bytes(&nonce).u32(LIFETIME_MILLIS);
        let size = out.0.len();
        set_size(&mut out.0, size);
        if let Some(security) = security.clone() {
            out.0 = beside(Box::new(move || security.seal(out.0, start))).await?;
        }
        let mut chunk = self.exchange(&out.0, b"OPN").await?;
        let mut head = Decoder(&chunk);
        head.take(12)?;
        head.skip_texts(3)?;
        let start = chunk.len() - head.0.len();
        if let Some(security) = security.clone() {
            chunk = beside(Box::new(move || security.open(&chunk, start))).await?;
        }
        let mut answer = Decoder(self.in_turn(&chunk, start)?);
        response(&mut answer, OPEN_CHANNEL)?;
        answer.u32()?;
        (self.id, self.token) = (answer.u32()?, answer.u32()?);
        answer.take(8)?;
        self.wears_out = Instant::now() + Duration::from_millis(answer.u32()?.into()) * 3 / 4;
        let theirs = answer.bytes()?;
        if let Some(Security { policy, .. }) = security {
            if theirs.len() != nonce.len() {
                return Err(malformed());
            }
            self.keys = Some((Keys::derive(policy, theirs, &nonce), Keys::derive(policy, &nonce, theirs)));
        }
        Ok(())
    }

    /// Starts the request with this encoding id.
    pub fn request(&mut self, service: u16) -> Encoder {
        self.request = self.request.wrapping_add(1);
        let (mut out, timeout) = (Encoder::default(), self.timeout.as_millis().try_into().unwrap_or(u32::MAX));
        out.standard(service)
            .node(&self.authentication)
            .raw(&now())
            .u32(self.request)
            .u32(0)
            .null()
            .u32(timeout)
            .raw(&[0; 3]);
        out
    }

    /// Returns what follows the response's header.
    pub async fn call(&mut self, request: &Encoder) -> Result<Vec<u8>> {
        let (mut sealed, mut message) = (self.chunks(b"MSG", &request.0), Vec::new());
        for _ in 0..LARGEST_MESSAGE / 1024 {
            let mut chunk = self.exchange(&std::mem::take(&mut sealed), b"MSG").await?;
            self.unseal(&mut chunk)?;
            let body = self.in_turn(&chunk, HEADER)?;
            match chunk[3] {
                b'A' => return Err(complaint(body)),
                _ if message.len() + body.len() > LARGEST_MESSAGE as usize => break,
                _ => message.extend_from_slice(body),
            }
            if chunk[3] == b'F' {
                let mut answer = Decoder(&message);
                response(&mut answer, u16::from_le_bytes([request.0[2], request.0[3]]))?;
                message.drain(..message.len() - answer.0.len());
                return Ok(message);
            }
        }
        Err(error("the server's answer is larger than 8 MB"))
    }

    pub async fn close(&mut self) {
        let request = self.request(CLOSE_CHANNEL);
        let sealed = self.chunks(b"CLO", &request.0);
        // The server only hangs up.
        let _ = tokio::time::timeout(Duration::from_secs(1), self.stream.write_all(&sealed)).await;
    }

    fn number<'a>(&mut self, out: &'a mut Encoder) -> &'a mut Encoder {
        self.sequence = self.sequence.wrapping_add(1);
        out.u32(self.sequence).u32(self.request)
    }

    /// The body of a chunk, which must be the next one and answer the open request.
    fn in_turn<'a>(&mut self, chunk: &'a [u8], start: usize) -> Result<&'a [u8]> {
        let mut body = Decoder(chunk);
        body.take(start)?;
        let sequence = body.u32()?;
        let follows = |last: u32| sequence == last.wrapping_add(1) || last >= u32::MAX - 1024 && sequence < 1024;
        let is_next = self.server_sequence.replace(sequence).is_none_or(follows) || self.keys.is_none();
        if is_next && body.u32()? == self.request {
            Ok(body.0)
        } else {
            Err(error("the server's answer is out of turn"))
        }
    }

    fn encrypts(&self) -> bool {
        self.security.as_ref().is_some_and(|security| security.encrypts)
    }

    fn chunks(&mut self, kind: &[u8; 3], message: &[u8]) -> Vec<u8> {
        let (mut pieces, mut sealed) =
            (message.chunks(self.chunk_size - HEADER - 8 - BLOCK - TAG).peekable(), Vec::new());
        while let Some(piece) = pieces.next() {
            let mut out = Encoder::default();
            out.raw(kind).u8(if pieces.peek().is_some() { b'C' } else { b'F' }).u32(0).u32(self.id).u32(self.token);
            let chunk = &mut self.number(&mut out).raw(piece).0;
            if self.encrypts() {
                pad(chunk, HEADER, TAG, BLOCK, false);
            }
            let size = chunk.len() + if self.keys.is_some() { TAG } else { 0 };
            set_size(chunk, size);
            if let Some((ours, _)) = &self.keys {
                chunk.extend_from_slice(hmac::sign(&ours.signing, chunk).as_ref());
                if self.encrypts() {
                    ours.encrypt(&mut chunk[HEADER..]);
                }
            }
            sealed.append(chunk);
        }
        sealed
    }

    fn unseal(&self, chunk: &mut Vec<u8>) -> Result<()> {
        let Some((_, theirs)) = &self.keys else { return Ok(()) };
        let end = chunk.len().checked_sub(TAG).filter(|end| *end > HEADER).ok_or_else(malformed)?;
        if self.encrypts() {
            theirs.decrypt(&mut chunk[HEADER..]);
        }
        hmac::verify(&theirs.signing, &chunk[..end], &chunk[end..])
            .map_err(|_| error("the server's signature is wrong"))?;
        chunk.truncate(end);
        if self.encrypts() { unpad(chunk, false) } else { Ok(()) }
    }

    /// Sends the bytes, and receives one chunk of this kind.
    async fn exchange(&mut self, bytes: &[u8], kind: &[u8; 3]) -> Result<Vec<u8>> {
        let (stream, timeout) = (&mut self.stream, self.timeout);
        let steps = async {
            stream.write_all(bytes).await?;
            let mut chunk = vec![0; 8];
            stream.read_exact(&mut chunk).await?;
            let (size, is_complaint) = (Decoder(&chunk[4..]).u32()?, chunk.starts_with(b"ERR"));
            if !(8..=LARGEST_CHUNK).contains(&size) || !(is_complaint || chunk.starts_with(kind)) {
                return Err(error("the answer is not OPC UA"));
            }
            chunk.resize(size as usize, 0);
            stream.read_exact(&mut chunk[8..]).await?;
            if is_complaint { Err(complaint(&chunk[8..])) } else { Ok(chunk) }
        };
        tokio::time::timeout(timeout, steps)
            .await
            .map_err(|_| error(format!("the server sent no answer within {timeout:?}")))?
    }
}

fn complaint(body: &[u8]) -> crate::Error {
    let mut body = Decoder(body);
    let (status, reason) = (body.status().unwrap_or_default(), body.text().unwrap_or_default());
    error(format!("the server refuses: {status} {reason:.200}"))
}

/// Reads up to the end of the header of the response to `service`.
fn response(answer: &mut Decoder<'_>, service: u16) -> Result<()> {
    let kind = answer.node()?;
    answer.take(12)?;
    answer.status()?.check("the server refuses")?;
    answer.skip_diagnostics()?;
    answer.skip_text_array()?;
    answer.skip_object()?;
    // The encoding of each response is numbered three after that of its request.
    if kind == Some(NodeId::standard(u32::from(service) + 3)) { Ok(()) } else { Err(malformed()) }
}
