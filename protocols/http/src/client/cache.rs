//! Spares a poller the download of what has not changed.

use std::collections::VecDeque;
use std::io;

use bytes::Bytes;

use super::{Response, Url};
use crate::Headers;

/// Responses to GET, oldest use first. Each is checked with the server at every use, so none is ever stale.
pub(super) struct Cache {
    capacity: u64,
    entries: VecDeque<Entry>,
}

struct Entry {
    key: Key,
    reason: String,
    headers: Headers,
    body: Bytes,
}

/// The URL and every header that could select a variant.
#[derive(PartialEq)]
pub(super) struct Key(String);

const VALIDATORS: [(&str, &str); 2] = [("ETag", "If-None-Match"), ("Last-Modified", "If-Modified-Since")];

impl Cache {
    pub fn new(capacity: u64) -> Self {
        Self { capacity, entries: VecDeque::new() }
    }

    /// Makes a request conditional if its answer is held. One that is conditional already is left alone.
    pub fn prepare(&self, url: &Url, headers: &mut Headers) -> Option<Key> {
        if VALIDATORS.iter().any(|(_, condition)| headers.get(condition).is_some()) {
            return None;
        }
        let selectors = headers.iter().filter(|(name, _)| *name != "Date");
        let key = Key(selectors.fold(url.to_string(), |key, (name, value)| key + "\n" + name + ":" + value));
        if let Some(entry) = self.entries.iter().find(|entry| entry.key == key) {
            for (validator, condition) in VALIDATORS {
                entry.headers.get(validator).into_iter().for_each(|value| headers.add(condition, value));
            }
        }
        Some(key)
    }

    /// Turns "not modified" into the held response, and holds a new one that fits.
    pub fn complete(&mut self, key: Key, response: &mut Response) -> io::Result<()> {
        let held = self.entries.iter().position(|entry| entry.key == key).and_then(|index| self.entries.remove(index));
        let entry = match (response.status, held) {
            (304, Some(held)) => {
                (response.status, response.reason, response.headers) = (200, held.reason.clone(), held.headers.clone());
                held
            }
            (200, _) if is_storable(&response.headers) => {
                let body = response.read_up_to(self.capacity)?.into();
                Entry { key, reason: response.reason.clone(), headers: response.headers.clone(), body }
            }
            _ => return Ok(()),
        };
        response.unread(entry.body.clone());
        // A body that was cut off at the capacity is larger than it with its key, and so never stays.
        if entry.size() <= self.capacity {
            self.entries.push_back(entry);
        }
        while self.entries.iter().map(Entry::size).sum::<u64>() > self.capacity {
            self.entries.pop_front();
        }
        Ok(())
    }
}

impl Entry {
    fn size(&self) -> u64 {
        let headers: usize = self.headers.iter().map(|(name, value)| name.len() + value.len()).sum();
        (self.key.0.len() + headers + self.body.len()) as u64
    }
}

fn is_storable(headers: &Headers) -> bool {
    VALIDATORS.iter().any(|(validator, _)| headers.get(validator).is_some())
        && !headers.all("Cache-Control").any(|directives| directives.contains("no-store"))
}
