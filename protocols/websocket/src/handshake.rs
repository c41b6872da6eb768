//! The HTTP exchange that opens a WebSocket.

use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::{Buf, BytesMut};
use httparse::{EMPTY_HEADER, Header, Status};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::socket::{WebSocket, fill_random};

const LONGEST_HEAD: usize = 16 * 1024;
const MOST_HEADERS: usize = 100;
const SWITCH: &str = "Upgrade: websocket\r\nConnection: Upgrade\r\n";

/// Opens a WebSocket as the client. `target` is a path and a query; a subprotocol is one of the `headers`.
pub async fn connect<S: AsyncRead + AsyncWrite + Unpin>(
    mut stream: S,
    host: &str,
    target: &str,
    headers: &[(&str, &[u8])],
) -> io::Result<WebSocket<S>> {
    let texts = headers.iter().flat_map(|(name, value)| [name.as_bytes(), value]);
    if texts.chain([host.as_bytes(), target.as_bytes()]).flatten().any(u8::is_ascii_control) {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "the WebSocket request has a control character"));
    }
    let mut nonce = [0; 16];
    fill_random(&mut nonce)?;
    let key = BASE64_STANDARD.encode(nonce);
    let start = format!("GET {target} HTTP/1.1\r\nHost: {host}\r\n{SWITCH}Sec-WebSocket-Version: 13\r\n");
    let mut request = format!("{start}Sec-WebSocket-Key: {key}\r\n").into_bytes();
    request.extend(headers.iter().flat_map(|(name, value)| [name.as_bytes(), b": ", value, b"\r\n"]).flatten());
    request.extend(b"\r\n");
    send(&mut stream, &request).await?;
    let mut input = BytesMut::new();
    loop {
        read_more(&mut stream, &mut input).await?;
        let mut headers = [EMPTY_HEADER; MOST_HEADERS];
        let mut answer = httparse::Response::new(&mut headers);
        let Status::Complete(length) = answer.parse(&input).map_err(|_| no_websocket())? else { continue };
        if let Some(status) = answer.code.filter(|status| *status != 101) {
            return Err(io::Error::other(format!("the server answered the WebSocket request with status {status}")));
        }
        if find(answer.headers, "Sec-WebSocket-Accept") != Some(proof(&key)) {
            return Err(no_websocket());
        }
        input.advance(length);
        return Ok(WebSocket::new(stream, input, true));
    }
}

/// A client's request, to accept or refuse.
pub struct Upgrade<S> {
    /// Without the query.
    pub path: String,
    pub authorization: Option<String>,
    key: String,
    stream: S,
    input: BytesMut,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Upgrade<S> {
    /// Reads a request. One that is not for a WebSocket is answered with 426, and is an error.
    pub async fn read(mut stream: S) -> io::Result<Self> {
        let mut input = BytesMut::new();
        loop {
            read_more(&mut stream, &mut input).await?;
            let (length, is_upgrade, path, authorization, key) = {
                let mut headers = [EMPTY_HEADER; MOST_HEADERS];
                let mut request = httparse::Request::new(&mut headers);
                let Status::Complete(length) = request.parse(&input).map_err(|_| no_websocket())? else { continue };
                let header = |name| find(request.headers, name);
                let is_upgrade = request.method == Some("GET")
                    && header("Upgrade").is_some_and(|protocol| protocol.eq_ignore_ascii_case("websocket"))
                    && header("Sec-WebSocket-Version").as_deref() == Some("13");
                let path = request.path.and_then(|target| target.split('?').next()).unwrap_or_default().to_owned();
                (length, is_upgrade, path, header("Authorization"), header("Sec-WebSocket-Key").unwrap_or_default())
            };
            input.advance(length);
            let upgrade = Self { path, authorization, key, stream, input };
            if is_upgrade && !upgrade.key.is_empty() {
                return Ok(upgrade);
            }
            upgrade.refuse("426 Upgrade Required\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13").await?;
            return Err(no_websocket());
        }
    }

    pub async fn accept(mut self) -> io::Result<WebSocket<S>> {
        let answer =
            format!("HTTP/1.1 101 Switching Protocols\r\n{SWITCH}Sec-WebSocket-Accept: {}\r\n\r\n", proof(&self.key));
        send(&mut self.stream, answer.as_bytes()).await?;
        Ok(WebSocket::new(self.stream, self.input, false))
    }

    /// `status` is like `404 Not Found`, and may go on with lines of headers.
    pub async fn refuse(mut self, status: &str) -> io::Result<()> {
        let answer = format!("HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
        send(&mut self.stream, answer.as_bytes()).await
    }
}

async fn send(stream: &mut (impl AsyncWrite + Unpin), bytes: &[u8]) -> io::Result<()> {
    stream.write_all(bytes).await?;
    stream.flush().await
}

async fn read_more(stream: &mut (impl AsyncRead + Unpin), input: &mut BytesMut) -> io::Result<()> {
    input.reserve(1024);
    if input.len() >= LONGEST_HEAD {
        return Err(io::Error::other("the head of the WebSocket handshake is over 16 KiB long"));
    }
    if stream.read_buf(input).await? == 0 {
        return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the peer closed during the WebSocket handshake"));
    }
    Ok(())
}

fn find(headers: &[Header], name: &str) -> Option<String> {
    let header = headers.iter().find(|header| header.name.eq_ignore_ascii_case(name))?;
    Some(String::from_utf8_lossy(header.value).into_owned())
}

fn proof(key: &str) -> String {
    let signed = format!("{key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11");
    BASE64_STANDARD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, signed.as_bytes()))
}

fn no_websocket() -> io::Error {
    io::Error::other("the peer does not speak WebSocket")
}
