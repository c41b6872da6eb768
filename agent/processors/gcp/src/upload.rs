//! The uploads of Cloud Storage and BigQuery: one request for small content, and else a session that can be resumed.

use std::io::{self, BufRead, Read, Seek, SeekFrom};

use serde_json::Value;
use weir_api::ErrorKind;
use weir_api::prelude::*;
use weir_http::client::{Body, Response};
use weir_http::{Headers, Method};

use crate::api::{Api, accepted, resource};

const IN_ONE_REQUEST: u64 = 1 << 20;
/// A multiple of 256 KiB, as the service demands. It keeps what it got of a chunk that was cut.
const CHUNK: u64 = 8 << 20;
const SESSIONS_KEY: &str = "upload-sessions.1";
/// Items that left the queue unfinished leave their sessions behind, so the oldest are forgotten.
const MOST_SESSIONS: usize = 16;

/// The item's id, the [`checksum`] of what is uploaded, and the session's path and query.
type Session = (String, u32, String);

pub(crate) struct Upload<'a> {
    /// With a `?` or `&` at its end.
    pub target: &'a str,
    pub metadata: &'a Value,
    pub content_type: &'a str,
    /// For every request.
    pub headers: &'a Headers,
    pub item: &'a Item,
}

/// An item keeps its id when it is changed, so this tells whether an earlier attempt was at the same thing.
pub(crate) fn checksum(description: &str, item: &Item) -> Result<u32> {
    let (mut hasher, mut content) = (crc32fast::Hasher::new(), item.content().seekable()?);
    hasher.update(description.as_bytes());
    loop {
        let piece = content.fill_buf()?;
        let size = piece.len();
        if size == 0 {
            return Ok(hasher.finalize());
        }
        hasher.update(piece);
        content.consume(size);
    }
}

impl Upload<'_> {
    /// Returns the resource that was made.
    pub fn run(&self, api: &mut Api, state: &State) -> Result<Value> {
        if self.item.len() <= IN_ONE_REQUEST {
            return self.in_one_request(api);
        }
        let outcome = self.in_session(api, state);
        if !outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::Invalid) {
            self.remember(state, None)?;
        }
        outcome
    }

    fn in_one_request(&self, api: &mut Api) -> Result<Value> {
        let boundary = format!("{:032x}", fastrand::u128(..));
        let start = format!(
            "--{boundary}\r\nContent-Type: application/json; charset=UTF-8\r\n\r\n{}\r\n\
             --{boundary}\r\nContent-Type: {}\r\n\r\n",
            self.metadata, self.content_type
        );
        let body = [start.as_bytes(), &self.item.read()?, b"\r\n--", boundary.as_bytes(), b"--"].concat();
        let mut headers = self.headers.clone();
        headers.add("Content-Type", format!("multipart/related; boundary={boundary}"));
        resource(api.exchange(Method::POST, &format!("{}uploadType=multipart", self.target), headers, Some(&body))?)
    }

    fn in_session(&self, api: &mut Api, state: &State) -> Result<Value> {
        let (session, mut response) = match self.resume(api, state)? {
            Some(resumed) => resumed,
            None => {
                let session = self.begin(api)?;
                self.remember(state, Some((self.item.id().to_string(), self.checksum()?, session.clone())))?;
                let response = self.put(api, &session, Some(0))?;
                (session, response)
            }
        };
        let mut sent_from = None;
        while response.status == 308 {
            response.discard();
            let last = response.headers.get("Range").and_then(|range| range.rsplit('-').next()?.parse::<u64>().ok());
            let held = last.map_or(0, |last| last.saturating_add(1));
            if sent_from.replace(held) >= Some(held) || held >= self.item.len() {
                return Err(Error::unavailable("the upload makes no progress"));
            }
            response = self.put(api, &session, Some(held))?;
        }
        if matches!(response.status, 410 | 499) {
            return Err(Error::unavailable("the upload's session has ended"));
        }
        resource(response)
    }

    /// The session of an earlier attempt, if it still lives, and what it says of itself.
    fn resume(&self, api: &mut Api, state: &State) -> Result<Option<(String, Response)>> {
        let id = self.item.id().to_string();
        let Some((_, checksum, session)) = sessions(state)?.into_iter().find(|it| it.0 == id) else { return Ok(None) };
        let response = self.put(api, &session, None)?;
        let is_alive = !matches!(response.status, 400 | 404 | 410 | 499);
        Ok((is_alive && checksum == self.checksum()?).then_some((session, response)))
    }

    fn begin(&self, api: &mut Api) -> Result<String> {
        let mut headers = self.headers.clone();
        headers.add("X-Upload-Content-Type", self.content_type);
        headers.add("X-Upload-Content-Length", self.item.len().to_string());
        let target = format!("{}uploadType=resumable", self.target);
        let mut response = accepted(api.post_json(&target, headers, &self.metadata.to_string())?)?;
        response.discard();
        // The host is left out, so that the token goes only where the flow says.
        let session = response.headers.get("Location").and_then(|url| Some(&url[url.find("/upload/")?..]));
        session.map(str::to_owned).ok_or_else(|| Error::unavailable("the answer names no session for the upload"))
    }

    /// Sends the chunk that starts at `start`, or else asks how much has arrived.
    fn put(&self, api: &mut Api, session: &str, start: Option<u64>) -> Result<Response> {
        let (total, mut headers) = (self.item.len(), self.headers.clone());
        let size = start.map_or(0, |start| CHUNK.min(total - start));
        let range = start.map_or("*".into(), |start| format!("{start}-{}", start + size - 1));
        headers.add("Content-Range", format!("bytes {range}/{total}"));
        let chunk = Chunk { content: self.item.content(), start: start.unwrap_or(0), size };
        api.exchange(Method::PUT, session, headers, Some(&chunk))
    }

    fn checksum(&self) -> Result<u32> {
        checksum(&format!("{}{}", self.target, self.metadata), self.item)
    }

    fn remember(&self, state: &State, session: Option<Session>) -> Result<()> {
        let id = self.item.id().to_string();
        let others = sessions(state)?.into_iter().filter(|other| other.0 != id);
        state.set(SESSIONS_KEY, &session.into_iter().chain(others).take(MOST_SESSIONS).collect::<Vec<_>>());
        Ok(())
    }
}

fn sessions(state: &State) -> Result<Vec<Session>> {
    Ok(state.get(SESSIONS_KEY)?.unwrap_or_default())
}

struct Chunk {
    content: Content,
    start: u64,
    size: u64,
}

impl Body for Chunk {
    fn size(&self) -> u64 {
        self.size
    }

    fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        let mut content = self.content.seekable()?;
        content.seek(SeekFrom::Start(self.start))?;
        Ok(Box::new(content.take(self.size)))
    }
}
