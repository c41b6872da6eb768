//! Values to JSON and back.

use weir_api::Result;
use weir_expr::json::{Json, Reader, write_string};

use crate::{Formats, Record, Schema, Value};

/// The most values of one record, at all levels. A value in memory is up to sixteen times the size of its JSON.
pub(crate) const MAX_VALUES: usize = 2_000_000;

/// Which fields without a value are left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, weir_api::Choice)]
pub enum Suppress {
    /// Null and missing fields are written as `null`.
    #[default]
    #[choice(name = "never-suppress", alias = "never")]
    Never,
    /// Null and missing fields are left out.
    #[choice(name = "always-suppress", alias = "always")]
    Always,
    /// Fields that the input did not mention are left out.
    #[choice(name = "suppress-missing", alias = "Suppress Missing Values", alias = "missing")]
    Missing,
}

/// Writes compact JSON. Bytes are an array of signed numbers, as in NiFi.
#[derive(Clone, Copy)]
pub struct JsonStyle<'a> {
    pub formats: &'a Formats,
    pub suppress: Suppress,
}

impl JsonStyle<'_> {
    #[inline]
    pub fn write_record(self, record: &Record, out: &mut Vec<u8>) {
        let start = out.len();
        for (key, value) in keys(record.schema()).iter().zip(record.values()) {
            if self.shows(value) {
                out.extend_from_slice(key);
                self.write(value, out);
            }
        }
        enclose(out, start, *b"{}");
    }

    /// Writes a record of scalars as [`Json::write_pretty`] would. Returns false for any other, and writes nothing.
    pub fn write_flat_pretty(self, record: &Record, out: &mut Vec<u8>) -> bool {
        let (values, start) = (record.values(), out.len());
        let is_flat = values.iter().all(|value| value.is_scalar() && !matches!(value, Value::Bytes(_)));
        if !is_flat || !values.iter().any(|value| self.shows(value)) {
            return false;
        }
        for (key, value) in keys(record.schema()).iter().zip(values).filter(|(_, value)| self.shows(value)) {
            out.extend_from_slice(b",\n  ");
            out.extend_from_slice(&key[1..key.len() - 1]);
            out.extend_from_slice(b" : ");
            self.write(value, out);
        }
        out.push(b'\n');
        enclose(out, start, *b"{}");
        true
    }

    #[inline]
    fn shows(self, value: &Value) -> bool {
        !matches!(
            (self.suppress, value),
            (Suppress::Always, Value::Null) | (Suppress::Always | Suppress::Missing, Value::Missing)
        )
    }

    #[inline]
    pub fn write(self, value: &Value, out: &mut Vec<u8>) {
        match value {
            Value::String(text) => write_string(out, text),
            Value::Int(whole) => out.extend_from_slice(itoa::Buffer::new().format(*whole).as_bytes()),
            Value::Number(spelling) => out.extend_from_slice(spelling.as_bytes()),
            Value::Missing | Value::Null => out.extend_from_slice(b"null"),
            Value::Bool(true) => out.extend_from_slice(b"true"),
            Value::Bool(false) => out.extend_from_slice(b"false"),
            other => self.write_less_usual(other, out),
        }
    }

    fn write_less_usual(self, value: &Value, out: &mut Vec<u8>) {
        let start = out.len();
        let mut member = |key: Option<&str>, value: &Value| {
            out.push(b',');
            if let Some(key) = key {
                write_string(out, key);
                out.push(b':');
            }
            self.write(value, out);
        };
        match value {
            Value::Record(record) => self.write_record(record, out),
            Value::Array(elements) => {
                elements.iter().for_each(|element| member(None, element));
                enclose(out, start, *b"[]");
            }
            Value::Bytes(bytes) => {
                bytes.iter().for_each(|&byte| member(None, &Value::Int((byte as i8).into())));
                enclose(out, start, *b"[]");
            }
            Value::Map(entries) => {
                entries.iter().for_each(|(key, value)| member(Some(key), value));
                enclose(out, start, *b"{}");
            }
            Value::Date(_) | Value::Time(_) | Value::Timestamp(_) => self.write(&self.formats.spell(value).into(), out),
            // JSON has no spelling for NaN and the infinities.
            Value::Float(float) if !float.is_finite() => write_string(out, &value.to_text()),
            Value::Double(double) if !double.is_finite() => write_string(out, &value.to_text()),
            _ => out.extend_from_slice(value.to_text().as_bytes()),
        }
    }
}

/// Puts brackets around members that were each written after a comma.
#[inline]
fn enclose(out: &mut Vec<u8>, start: usize, [open, close]: [u8; 2]) {
    match out.get_mut(start) {
        Some(comma) => *comma = open,
        None => out.push(open),
    }
    out.push(close);
}

#[inline]
fn keys(schema: &Schema) -> &[Vec<u8>] {
    let key = |field: &crate::Field| {
        let mut key = vec![b','];
        write_string(&mut key, &field.name);
        key.push(b':');
        key
    };
    schema.derived.json_keys.get_or_init(|| schema.fields().iter().map(key).collect())
}

pub fn to_string(value: &Value, formats: &Formats) -> String {
    let mut out = Vec::new();
    JsonStyle { formats, suppress: Suppress::Never }.write(value, &mut out);
    String::from_utf8(out).expect("JSON is written as UTF-8")
}

/// Objects become untyped records.
pub fn to_value(json: &Json<'_>) -> Result<Value> {
    Ok(match json {
        Json::Null => Value::Null,
        Json::Bool(truth) => Value::Bool(*truth),
        Json::Number(spelling) => Value::number(spelling),
        Json::String(text) => text.as_ref().into(),
        Json::Array(elements) => Value::Array(elements.iter().map(to_value).collect::<Result<_>>()?),
        Json::Object(members) => {
            let pairs: Result<Vec<_>> = members.iter().map(|(name, value)| Ok((name, to_value(value)?))).collect();
            Record::from_pairs(pairs?)?.into()
        }
    })
}

/// Reads one value, with nothing but white space around it. Objects become untyped records.
pub fn parse(text: &str) -> Result<Value> {
    let mut value = Value::Missing;
    parse_into(text, &mut value).map(|()| value)
}

/// Like [`parse`], in the buffers that `value` has. It allocates nothing if the last text had the same shape.
pub fn parse_into(text: &str, value: &mut Value) -> Result<()> {
    Ok(Reader::document(text, |reader| ValueParser::new(usize::MAX).value(reader, value))?)
}

/// Reads the JSON of one record straight into values.
pub struct ValueParser {
    longest_string: usize,
    values: usize,
}

impl ValueParser {
    #[inline]
    pub fn new(longest_string: usize) -> Self {
        Self { longest_string, values: 0 }
    }

    /// `reader` stands on an object.
    pub fn record(&mut self, reader: &mut Reader<'_>, record: &mut Record) -> Result<(), weir_expr::Error> {
        let mut filler = record.fill();
        reader.entries(b'}', |reader| {
            let expected = filler.expected().and_then(|(schema, index)| keys(schema).get(index));
            let value = match expected.is_some_and(|key| reader.exactly(&key[1..])) {
                true => filler.expected_field(),
                false => filler.field(&reader.name()?),
            };
            self.value(reader, value)
        })?;
        filler.finish().map_err(|error| reader.refuse(error))
    }

    #[inline(always)]
    pub fn value(&mut self, reader: &mut Reader<'_>, value: &mut Value) -> Result<(), weir_expr::Error> {
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(reader.refuse(format_args!("it has more than {MAX_VALUES} values")));
        }
        match reader.peek() {
            Some(b'"') => match reader.string()? {
                text if text.len() <= self.longest_string => value.set_str(&text),
                _ => return Err(reader.refuse("a string is longer than `Max String Length`")),
            },
            Some(b'-' | b'0'..=b'9') => *value = Value::number(reader.number()?),
            Some(b'{') => self.record(reader, value.make_record())?,
            Some(b'[') => self.array(reader, value.make_array())?,
            _ => *value = reader.word()?.into(),
        }
        Ok(())
    }

    fn array(&mut self, reader: &mut Reader<'_>, elements: &mut Vec<Value>) -> Result<(), weir_expr::Error> {
        let mut count = 0;
        reader.entries(b']', |reader| {
            if count == elements.len() {
                elements.push(Value::Missing);
            }
            count += 1;
            self.value(reader, &mut elements[count - 1])
        })?;
        elements.truncate(count);
        Ok(())
    }
}
