//! Writes records as documents.

use weir_api::prelude::*;
use weir_expr::json::write_string;
use weir_record::json::{JsonStyle, Suppress};
use weir_record::{DatePattern, Formats, Record, Value};

const TIMESTAMP: &str = "@timestamp";

#[derive(Properties)]
pub(super) struct DateProperties {
    /// The pattern of dates, in the device's time zone. In all three patterns, a result of only digits is a number.
    #[property(alias = "put-es-record-at-timestamp-date-format", default = "yyyy-MM-dd", expand)]
    date_format: DatePattern,
    /// The pattern of times of day.
    #[property(alias = "put-es-record-at-timestamp-time-format", default = "HH:mm:ss", expand)]
    time_format: DatePattern,
    /// The pattern of timestamps. In an imported flow, as in NiFi, dates inside lists and nested records ignore the
    /// patterns and are milliseconds since 1970.
    #[property(
        alias = "put-es-record-at-timestamp-timestamp-format",
        default = "yyyy-MM-dd HH:mm:ss",
        native_default = "yyyy-MM-dd'T'HH:mm:ss.SSSXXX",
        expand
    )]
    timestamp_format: DatePattern,
}

pub(super) struct DocumentWriter {
    formats: Formats,
    nested_formats: Formats,
    suppress: Suppress,
    /// The addresses of the values that went into the action line. The record itself stays as it came.
    taken: Vec<usize>,
}

impl DocumentWriter {
    pub fn new(dates: DateProperties, suppress: Suppress, dialect: Dialect) -> Self {
        let formats = Formats {
            date_format: Some(dates.date_format),
            time_format: Some(dates.time_format),
            timestamp_format: Some(dates.timestamp_format),
        };
        let nested_formats = if dialect == Dialect::Native { formats.clone() } else { Formats::default() };
        Self { formats, nested_formats, suppress, taken: Vec::new() }
    }

    pub fn start_record(&mut self) {
        self.taken.clear();
    }

    /// From now on this value of the record counts as missing.
    pub fn take(&mut self, value: &Value) {
        self.taken.push(std::ptr::from_ref(value).addr());
    }

    #[inline]
    fn remaining<'v>(&self, value: &'v Value) -> &'v Value {
        if self.taken.contains(&std::ptr::from_ref(value).addr()) { &Value::Missing } else { value }
    }

    /// `timestamp` is added unless the record has its own.
    pub fn write(&self, record: &Record, timestamp: Option<&Value>, out: &mut Vec<u8>) {
        let timestamp = timestamp.filter(|_| self.remaining(record.get(TIMESTAMP)).is_null());
        let fields = record.iter().filter(|(name, _)| timestamp.is_none() || *name != TIMESTAMP);
        self.object(fields.chain(timestamp.map(|value| (TIMESTAMP, value))), &self.formats, out);
    }

    #[inline]
    fn object<'v>(&self, fields: impl Iterator<Item = (&'v str, &'v Value)>, formats: &Formats, out: &mut Vec<u8>) {
        out.push(b'{');
        let first = out.len();
        for (name, value) in fields.map(|(name, value)| (name, self.remaining(value))) {
            if !self.is_suppressed(value) {
                out.extend((out.len() > first).then_some(b','));
                write_string(out, name);
                out.push(b':');
                self.value(value, formats, out);
            }
        }
        out.push(b'}');
    }

    #[inline]
    fn is_suppressed(&self, value: &Value) -> bool {
        match (self.suppress, value) {
            (Suppress::Never, _) => false,
            (_, Value::Missing) | (Suppress::Always, Value::Null) => true,
            (Suppress::Always, Value::String(text)) => text.is_empty(),
            (Suppress::Always, Value::Array(elements)) => elements.is_empty(),
            (Suppress::Always, Value::Map(entries)) => entries.is_empty(),
            (Suppress::Always, Value::Record(record)) => record.values().is_empty(),
            _ => false,
        }
    }

    fn value(&self, value: &Value, formats: &Formats, out: &mut Vec<u8>) {
        let style = JsonStyle { formats, suppress: self.suppress };
        match value {
            Value::Record(record) => self.object(record.iter(), &self.nested_formats, out),
            Value::Map(entries) => {
                self.object(entries.iter().map(|(key, value)| (key.as_str(), value)), &self.nested_formats, out);
            }
            Value::Array(elements) => {
                out.push(b'[');
                for (index, element) in elements.iter().enumerate() {
                    out.extend((index > 0).then_some(b','));
                    self.value(self.remaining(element), &self.nested_formats, out);
                }
                out.push(b']');
            }
            Value::Date(_) | Value::Time(_) | Value::Timestamp(_) => {
                style.write(&number_if_digits(formats.spell(value).into()), out);
            }
            scalar => style.write(scalar, out),
        }
    }
}

/// A text with a zero in front stays text, since as a number it would be another date.
pub(super) fn number_if_digits(value: Value) -> Value {
    value.as_str().filter(|text| !text.starts_with(['0', '+'])).and_then(|it| it.parse().ok()).map_or(value, Value::Int)
}
