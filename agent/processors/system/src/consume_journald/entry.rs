//! Makes an item of a journal entry.

use jiff::Timestamp;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::TimeZone;
use weir_api::prelude::*;

use super::export::Parser;
use super::{ConsumeJournald, Payload};

pub struct Formatter {
    payload: Payload,
    has_timestamp: bool,
    pattern: String,
    time: String,
}

/// Rewrites the fields of C++'s date library that mean something else in ours.
fn translate(pattern: &str) -> String {
    let pattern = if ["ISO", "ISO 8601", "ISO8601"].contains(&pattern) { "%FT%T%Ez" } else { pattern };
    let fields = [
        ("%S", "%S.%6f"),
        ("%T", "%T.%6f"),
        ("%X", "%T"),
        ("%x", "%D"),
        ("%c", "%a %b %e %T %Y"),
        ("%Ez", "%:z"),
        ("%Oz", "%:z"),
    ];
    let rewrite = |part: &str| fields.iter().fold(part.to_owned(), |part, (theirs, ours)| part.replace(theirs, ours));
    pattern.split("%%").map(rewrite).collect::<Vec<_>>().join("%%").replace("%D", "%m/%d/%y")
}

impl Formatter {
    pub fn new(settings: &ConsumeJournald) -> Result<Self> {
        let (payload, pattern) = (settings.payload_format, translate(&settings.timestamp_format));
        let mut formatter = Self { payload, has_timestamp: settings.include_timestamp, pattern, time: String::new() };
        formatter.spell(0).or_blame("Timestamp Format").map(|()| formatter)
    }

    fn spell(&mut self, micros: i64) -> Result<(), jiff::Error> {
        self.time.clear();
        let time = Timestamp::from_microsecond(micros)?.to_zoned_datetime(TimeZone::UTC);
        BrokenDownTime::from(&time).format(&self.pattern, &mut self.time)
    }

    pub fn item(&mut self, entry: &Parser) -> Item {
        let micros = entry.get("__REALTIME_TIMESTAMP").and_then(|text| str::from_utf8(text).ok()?.parse().ok());
        if micros.is_none_or(|micros| self.spell(micros).is_err()) {
            self.time.clear();
        }
        let mut item = Item::new();
        for (name, value) in entry.fields() {
            // Names with two underscores are the entry's address, not its fields.
            if !(name.starts_with(b"__") || (self.payload == Payload::Raw && name == b"MESSAGE")) {
                item.set(&String::from_utf8_lossy(name), String::from_utf8_lossy(value));
            }
        }
        if self.has_timestamp {
            item.set("timestamp", &self.time);
        }
        if entry.is_truncated {
            item.set("journal.truncated", "true");
        }
        item.write_content(|out| {
            let mut put = |parts: &[&[u8]]| parts.iter().for_each(|part| out.extend_from_slice(part));
            if self.payload == Payload::Syslog {
                let host = entry.get("_HOSTNAME").unwrap_or(b"unknown_host");
                put(&[
                    self.time.as_bytes(),
                    b" ",
                    host,
                    b" ",
                    entry.get("SYSLOG_IDENTIFIER").unwrap_or(b"unknown_process"),
                ]);
                if let Some(id) = entry.get("SYSLOG_PID").or_else(|| entry.get("_PID")) {
                    put(&[b"[", id, b"]"]);
                }
                put(&[b": "]);
            }
            put(&[entry.get("MESSAGE").unwrap_or_default()]);
        });
        item
    }
}
