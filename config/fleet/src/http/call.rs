//! One request as a handler sees it, and the responses that it can give.

use std::io::Read;
use std::rc::Rc;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::StatusCode;
use hyper::body::{Body, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout, timeout_at};

use super::Link;
use crate::error::{Error, Result};
use crate::model::Role;
use crate::server::Fleet;
use crate::store::{Change, State};

/// Bodies up to this size need no share of the server's room for uploads.
const SMALL: usize = 16 << 10;
const PATIENCE: Duration = Duration::from_secs(30);
/// Bytes a second. Each byte that arrives extends the patience by as much.
const SLOWEST_LINK: u64 = 2000;

pub type Response = hyper::Response<Full<Bytes>>;

pub struct Call {
    pub fleet: Arc<Fleet>,
    pub link: Rc<Link>,
    /// The user, the API key or the device that calls.
    pub actor: String,
    pub role: Option<Role>,
    /// What stands for the `{...}` parts of the route.
    pub path: Vec<String>,
    pub query: Vec<(String, String)>,
    pub headers: HeaderMap,
    pub body: Incoming,
}

/// A request's body, which counts against the room for uploads for as long as `share` lives.
pub struct Upload {
    pub bytes: Vec<u8>,
    pub share: Option<OwnedSemaphorePermit>,
}

impl Call {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn path_number(&self, index: usize) -> Result<u64> {
        self.path[index].parse().map_err(|_| Error::missing(format_args!("number `{}`", self.path[index])))
    }

    pub fn query(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| value.as_str())
    }

    pub fn query_number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let number = self.query(name).map(str::parse).transpose();
        number.map_err(|_| Error::invalid(format_args!("`{name}` must be a whole number")))
    }

    pub fn limit(&self) -> Result<usize> {
        Ok(self.query_number("limit")?.unwrap_or(100).min(1000))
    }

    /// The part of `items` that `offset` and `limit` ask for, and how many there are in all.
    pub fn page<T, V: Serialize>(&self, items: impl Iterator<Item = T>, view: impl FnMut(T) -> V) -> Result<Response> {
        let (items, offset) = (items.collect::<Vec<_>>(), self.query_number("offset")?.unwrap_or(0));
        let total = items.len();
        let items: Vec<_> = items.into_iter().skip(offset).take(self.limit()?).map(view).collect();
        json(&serde_json::json!({ "total": total, "items": items }))
    }

    /// A transaction, which is told who calls.
    pub async fn write<T: Send + 'static>(
        &self,
        decide: impl FnOnce(&State, &mut Change, &str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let actor = self.actor.clone();
        self.fleet.store.write(move |state, change| decide(state, change, &actor)).await
    }

    /// At most `limit` bytes, both before and after gzip is undone.
    pub async fn read(&mut self, limit: usize) -> Result<Upload> {
        let too_large =
            || Error::new(StatusCode::PAYLOAD_TOO_LARGE, format_args!("the body is over {} KiB", limit >> 10));
        let announced = self.body.size_hint().exact().map(|size| usize::try_from(size).unwrap_or(usize::MAX));
        if announced.is_some_and(|size| size > limit) {
            return Err(too_large());
        }
        let is_packed = match self.header("content-encoding") {
            None | Some("identity") => false,
            Some("gzip") => true,
            Some(_) => return Err(Error::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "the only content encoding is gzip")),
        };
        let (start, mut upload) = (Instant::now(), Upload { bytes: Vec::new(), share: None });
        loop {
            let deadline = start + PATIENCE + Duration::from_secs(upload.bytes.len() as u64 / SLOWEST_LINK);
            let frame = timeout_at(deadline.min(Instant::now() + PATIENCE), self.body.frame()).await;
            let frame = frame.map_err(|_| Error::new(StatusCode::REQUEST_TIMEOUT, "the body is too slow in coming"))?;
            let Some(frame) = frame else { break };
            let data = frame.map_err(|_| Error::invalid("the body is cut short"))?.into_data().unwrap_or_default();
            let size = upload.bytes.len() + data.len();
            if size > limit {
                return Err(too_large());
            }
            if size > SMALL && upload.share.is_none() {
                let share = self.fleet.upload_room.clone().acquire_many_owned(announced.unwrap_or(limit) as u32);
                let share = timeout(PATIENCE / 3, share).await;
                upload.share = share.map_err(|_| Error::busy("too many uploads at once", fastrand::u64(5..60)))?.ok();
                upload.bytes.reserve_exact(announced.unwrap_or(0).saturating_sub(upload.bytes.len()));
            }
            upload.bytes.extend_from_slice(&data);
        }
        if is_packed {
            let packed = std::mem::take(&mut upload.bytes);
            let unpacked = flate2::read::GzDecoder::new(&*packed).take(limit as u64 + 1).read_to_end(&mut upload.bytes);
            unpacked.map_err(|error| Error::invalid(format_args!("the body is not gzip: {error}")))?;
        }
        if upload.bytes.len() > limit { Err(too_large()) } else { Ok(upload) }
    }

    pub async fn json_up_to<T: DeserializeOwned>(&mut self, limit: usize) -> Result<T> {
        let upload = self.read(limit).await?;
        serde_json::from_slice(&upload.bytes).map_err(|error| {
            // The parser quotes a value of the wrong type, which could be a secret.
            let cause = error.to_string();
            let cause = cause
                .rsplit_once(", expected ")
                .filter(|_| cause.starts_with("invalid "))
                .map_or_else(|| crate::model::clipped(&cause, 300), |(_, expected)| format!("expected {expected}"));
            Error::invalid(format_args!("the body is not the JSON that this route takes: {cause}"))
        })
    }

    pub async fn json<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.json_up_to(SMALL).await
    }
}

pub fn file(content_type: &'static str, content: impl Into<Bytes>) -> Result<Response> {
    let mut response = Response::new(Full::new(content.into()));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    Ok(response)
}

pub fn json(value: &impl Serialize) -> Result<Response> {
    file("application/json", serde_json::to_vec(value).map_err(Error::internal)?)
}

pub fn empty() -> Result<Response> {
    let mut response = Response::default();
    *response.status_mut() = StatusCode::NO_CONTENT;
    Ok(response)
}
