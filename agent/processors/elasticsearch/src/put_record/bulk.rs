//! Sends the actions that have gathered, and gives each its verdict.

use std::ops::Range;

use weir_api::ErrorKind;
use weir_api::prelude::*;
use weir_expr::json::{Json, Reader};
use weir_http::{Headers, Method};

use super::PutElasticsearchRecord;
use crate::client::explain;
use crate::{Call, Connection, Reply};

/// Words of a 400 that no record is to blame for, and what to do about them.
const FAULTS_OF_SETUP: [(&str, &str); 4] = [
    ("unrecognized parameter", "check the dynamic properties"),
    ("type is missing", "this version needs a Document Type"),
    ("unknown parameter [_type]", "this version takes no Document Type"),
    ("explicit index in bulk is not allowed", "allow it in the cluster"),
];

/// Where a request goes. Items share a request if they agree on this.
#[derive(Default, PartialEq)]
pub(super) struct Destination {
    pub target: String,
    pub headers: Headers,
}

pub(super) struct Entry {
    /// Which of the items in hand it belongs to.
    pub parcel: usize,
    /// The number of its record, from 1.
    pub number: u64,
    /// Empty if it was rejected before it was sent.
    pub lines: Range<usize>,
    pub is_delete: bool,
    pub verdict: Verdict,
}

pub(super) enum Verdict {
    Unsent,
    Accepted,
    Rejected(Box<Rejection>),
    /// The error is its item's.
    Failed(Error),
}

pub(super) struct Rejection {
    pub kind: String,
    pub reason: String,
    /// What the cluster said about the record, or would have, as JSON.
    pub answer: String,
}

impl Rejection {
    fn new(answer: &Json<'_>) -> Self {
        let error = answer.get("error");
        let kind = error.map_or(Some("not_found".into()), |error| error.get("type").map(Json::to_text));
        Self {
            kind: kind.unwrap_or("unknown_exception".into()).into_owned(),
            reason: error.map_or_else(|| "the document was not found".to_owned(), explain),
            answer: answer.to_string(),
        }
    }
}

impl Verdict {
    /// For a record that the cluster has not judged by itself.
    pub fn rejected_as(kind: &str, reason: &str) -> Self {
        let members = [("type", kind), ("reason", reason)].map(|(name, text)| (name.into(), Json::String(text.into())));
        Self::Rejected(Rejection::new(&Json::Object(vec![("error".into(), Json::Object(members.into()))])).into())
    }
}

pub(super) struct Bulk {
    pub connection: Connection,
    pub destination: Destination,
    pub body: Vec<u8>,
    pub entries: Vec<Entry>,
    /// The size of a body at which it is sent. An answer of 413 lowers it.
    pub enough: usize,
    pub accepts_not_found: bool,
    pub dialect: Dialect,
}

impl Bulk {
    pub fn send(&mut self) {
        self.send_part(0..self.entries.len());
    }

    /// Returns whether later entries may follow without overtaking any of these.
    fn send_part(&mut self, part: Range<usize>) -> bool {
        let unsent = |at: &usize| matches!(self.entries[*at].verdict, Verdict::Unsent);
        let (Some(first), Some(last)) = (part.clone().find(unsent), part.clone().rfind(unsent)) else { return true };
        let body = &self.body[self.entries[first].lines.start..self.entries[last].lines.end];
        let (Destination { target, headers }, size) = (&self.destination, body.len());
        let reply = match self.connection.send(&Call { method: Method::POST, target, headers, body: Some(body) }) {
            Ok(reply) => reply,
            Err(error) => return self.fail(part, error, false),
        };
        if reply.is_success() {
            return match self.judge_all(&reply.text, part.clone()) {
                Ok(()) => !self.entries[part].iter().any(|entry| matches!(entry.verdict, Verdict::Failed(_))),
                Err(error) => self.fail(part, Error::refused(error).context("the answer is not that of _bulk"), false),
            };
        }
        let reason = match blame(&reply) {
            Ok(reason) => reason,
            Err(error) => return self.fail(part, error, reply.status == 503),
        };
        if first == last {
            self.entries[first].verdict = Verdict::rejected_as(&format!("http_{}", reply.status), &reason);
            return true;
        }
        if reply.status == 413 {
            // One outsize record says little about the limit, so it is never lowered to next to nothing.
            self.enough = self.enough.min(size / 2).max(16 * 1024);
        }
        let middle = first.midpoint(last) + 1;
        self.send_part(first..middle) && self.send_part(middle..last + 1)
    }

    fn fail(&mut self, part: Range<usize>, error: Error, is_known_outage: bool) -> bool {
        let retries = error.kind() != ErrorKind::Invalid && (is_known_outage || self.dialect == Dialect::Native);
        let error = error.via(if retries { PutElasticsearchRecord::RETRY } else { PutElasticsearchRecord::FAILURE });
        let sent = self.entries[part].iter_mut().filter(|entry| !entry.lines.is_empty());
        sent.for_each(|entry| entry.verdict = Verdict::Failed(error.clone()));
        false
    }

    /// Reads `{"items": [{"index": {"status": 201}}, ...]}`, which has one item for each action, in order.
    fn judge_all(&mut self, text: &str, part: Range<usize>) -> Result<(), weir_expr::Error> {
        let mut sent = self.entries[part].iter_mut().filter(|entry| !entry.lines.is_empty());
        Reader::document(text, |reader| {
            expect(reader, b'{')?.members(|reader, name| match &*name {
                "items" => expect(reader, b'[')?.entries(b']', |reader| {
                    expect(reader, b'{')?.members(|reader, _operation| {
                        let entry = sent.next().ok_or_else(|| reader.refuse("it has too many items"))?;
                        entry.verdict = judge(reader, text, entry.is_delete, self.accepts_not_found)?;
                        Ok(())
                    })
                }),
                _ => reader.skip(),
            })?;
            sent.next().map_or(Ok(()), |_| Err(reader.refuse("it has too few items")))
        })
    }
}

/// Why a request was refused, if some of its records are the cause. If not, the error to retry it with.
fn blame(reply: &Reply) -> Result<String> {
    match (reply.status, reply.explanation()) {
        (413, _) => Ok("the record is larger than the cluster accepts".to_owned()),
        (400, Some(reason)) => match FAULTS_OF_SETUP.iter().find(|(words, _)| reason.contains(words)) {
            Some((_, advice)) => Err(reply.refusal().context(advice)),
            None => Ok(reason),
        },
        _ => Err(reply.refusal()),
    }
}

fn expect<'r, 'a>(reader: &'r mut Reader<'a>, bracket: u8) -> Result<&'r mut Reader<'a>, weir_expr::Error> {
    if reader.peek() == Some(bracket) {
        Ok(reader)
    } else {
        Err(reader.expected(&format!("`{}`", char::from(bracket))))
    }
}

fn judge(
    reader: &mut Reader<'_>,
    text: &str,
    is_delete: bool,
    accepts_not_found: bool,
) -> Result<Verdict, weir_expr::Error> {
    let (start, mut status, mut has_error) = (reader.at, None::<u16>, false);
    expect(reader, b'{')?.members(|reader, name| {
        has_error |= name == "error";
        if name == "status" { reader.number().map(|number| status = number.parse().ok()) } else { reader.skip() }
    })?;
    let status = status.ok_or_else(|| reader.refuse("an item has no status"))?;
    if !has_error && (status / 100 == 2 || (status == 404 && accepts_not_found)) {
        return Ok(Verdict::Accepted);
    }
    let rejection = Rejection::new(&Json::parse(&text[start..reader.at])?);
    let awaits_index = match &*rejection.kind {
        "index_not_found_exception" => !is_delete,
        kind => kind == "index_closed_exception",
    };
    if awaits_index || matches!(status, 401 | 403 | 408 | 429 | 500..) {
        let error = Error::refused(format!("the cluster answered {status} for a record: {}", rejection.reason));
        return Ok(Verdict::Failed(error.via(PutElasticsearchRecord::RETRY)));
    }
    Ok(Verdict::Rejected(rejection.into()))
}
