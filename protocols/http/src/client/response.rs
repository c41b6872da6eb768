//! What servers answer.

use std::io::{self, Read};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use weir_net::PeerNames;

use super::Url;
use crate::Headers;
use crate::expansion::Expanding;

const MOST_HEADERS: usize = 128;
/// Reading more than this only to keep the connection costs more than a new one.
const WORTH_DRAINING: u64 = 64 * 1024;
/// The titles of the pages with which nginx answers 400 where other servers fail the handshake.
const TLS_FAULTS: [&str; 3] = [
    "No required SSL certificate was sent",
    "The SSL certificate error",
    "The plain HTTP request was sent to HTTPS port",
];
const TITLE_WITHIN: u64 = 128;

/// A response, whose body is read through [`Read`].
pub struct Response {
    pub status: u16,
    /// The words after the status, as the server sent them.
    pub reason: String,
    pub headers: Headers,
    /// The address that answered, after any redirects.
    pub url: Url,
    /// The names in the server's certificate.
    pub peer: Option<Arc<PeerNames>>,
    pub(super) body: Box<dyn Read + Send>,
}

impl Response {
    /// Parses the first final head in `received`, and gives it an empty body.
    pub(super) fn from_head(mut received: &[u8], url: &Url, peer: Option<Arc<PeerNames>>) -> Option<Self> {
        loop {
            let mut fields = [httparse::EMPTY_HEADER; MOST_HEADERS];
            let mut head = httparse::Response::new(&mut fields);
            let httparse::Status::Complete(length) = head.parse(received).ok()? else { return None };
            let status = head.code?;
            if status >= 200 || status == 101 {
                let mut headers = Headers::default();
                for field in head.headers.iter() {
                    headers.add(field.name.to_owned(), String::from_utf8_lossy(field.value));
                }
                let reason = head.reason.unwrap_or_default().to_owned();
                return Some(Self { status, reason, headers, url: url.clone(), peer, body: Box::new(io::empty()) });
            }
            received = &received[length..];
        }
    }

    pub fn is_success(&self) -> bool {
        self.status / 100 == 2
    }

    /// How long the server asks to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        let value = self.headers.get("Retry-After")?;
        value.parse().map(Duration::from_secs).ok().or_else(|| {
            // By the server's own clock where it gives one, since ours may be years off.
            let now = self.headers.get("Date").and_then(|date| httpdate::parse_http_date(date).ok());
            httpdate::parse_http_date(value).ok()?.duration_since(now.unwrap_or_else(SystemTime::now)).ok()
        })
    }

    /// The fault of TLS, such as our certificate having expired, that a status of 400 stands for.
    /// The body can still be read afterwards.
    pub fn tls_fault(&mut self) -> Option<&'static str> {
        if self.status != 400 {
            return None;
        }
        let start = self.read_up_to(TITLE_WITHIN).ok()?;
        let text = String::from_utf8_lossy(&start);
        let fault = TLS_FAULTS.into_iter().find(|fault| text.contains(&format!("<title>400 {fault}")));
        self.unread(start);
        fault
    }

    /// Reads up to `limit` bytes of the body.
    pub fn read_up_to(&mut self, limit: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.take(limit).read_to_end(&mut bytes).map(|_| bytes)
    }

    /// Skips the rest of the body, so that the connection can serve the next request.
    pub fn discard(&mut self) {
        // The status stands whatever becomes of a body that nobody wants.
        let _ = io::copy(&mut self.take(WORTH_DRAINING), &mut io::sink());
    }

    /// Puts back bytes that were read from the body.
    pub(super) fn unread(&mut self, bytes: impl AsRef<[u8]> + Send + 'static) {
        let rest = std::mem::replace(&mut self.body, Box::new(io::empty()));
        self.body = Box::new(io::Cursor::new(bytes).chain(rest));
    }

    /// Undoes the compression that the client offered of its own accord.
    pub(super) fn decoded(mut self) -> Self {
        let compressed = self.headers.get("Content-Encoding").is_some_and(|coding| coding.eq_ignore_ascii_case("gzip"));
        if compressed && !matches!(self.status, 204 | 304) && self.headers.get("Content-Length") != Some("0") {
            self.headers.remove("Content-Encoding");
            self.headers.remove("Content-Length");
            self.body = Box::new(Expanding::new(self.body));
        }
        self
    }
}

impl Read for Response {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.body.read(buffer)
    }
}
