//! Records as bytes, and back. Schemas stay in memory, and a record names its own by number.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::{Timestamp, civil};
use serde::{Deserialize, Serialize};

use crate::{Record, Schema, Value};

/// Past this many fields in all, a record with yet another schema carries its names itself.
const REMEMBERED_FIELDS: usize = 4096;
/// The number of such a schema.
const SPELT_OUT: usize = 0;

/// A scalar, or the start of a container.
#[derive(Serialize, Deserialize)]
enum Packed<'a> {
    Missing,
    Null,
    Bool(bool),
    Int(i64),
    Float(f32),
    Double(f64),
    Number(&'a str),
    String(&'a str),
    Bytes(&'a [u8]),
    Date(i16, i8, i8),
    Time(i8, i8, i8, i32),
    Timestamp(i64, i32),
    Array(usize),
    Map(usize),
    Record,
}

#[derive(Default)]
pub struct Codec {
    /// The first has the number 1.
    schemas: Vec<Arc<Schema>>,
    /// By address, which `schemas` keeps from being reused.
    numbers: HashMap<usize, usize>,
    fields: usize,
}

#[inline]
fn put(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    postcard::to_io(value, out).expect("writing to memory succeeds");
}

#[inline]
fn take<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> Option<T> {
    let (value, rest) = postcard::take_from_bytes(bytes).ok()?;
    *bytes = rest;
    Some(value)
}

impl Codec {
    pub fn encode(&mut self, record: &Record, out: &mut Vec<u8>) {
        let number = self.number(&record.schema);
        put(out, &number);
        if number == SPELT_OUT {
            put(out, &record.values.len());
        }
        for (name, value) in record.iter() {
            if number == SPELT_OUT {
                put(out, name);
            }
            self.encode_value(value, out);
        }
    }

    /// Overwrites `record`, in the buffers that it has.
    pub fn decode(&self, bytes: &mut &[u8], record: &mut Record) -> Option<()> {
        let number: usize = take(bytes)?;
        if number != SPELT_OUT {
            let values = record.reuse(self.schemas.get(number - 1)?);
            return values.iter_mut().try_for_each(|value| self.decode_value(bytes, value));
        }
        let mut filler = record.fill();
        for _ in 0..take::<usize>(bytes)? {
            let value = filler.field(take(bytes)?);
            self.decode_value(bytes, value)?;
        }
        filler.finish().ok()
    }

    fn number(&mut self, schema: &Arc<Schema>) -> usize {
        // A scan of the first few spares nearly every record a hash.
        if let Some(index) = self.schemas.iter().take(8).position(|known| Arc::ptr_eq(known, schema)) {
            return index + 1;
        }
        let address = Arc::as_ptr(schema).addr();
        if let Some(&number) = self.numbers.get(&address) {
            return number;
        }
        if self.fields > REMEMBERED_FIELDS {
            return SPELT_OUT;
        }
        self.fields += 1 + schema.fields().len();
        self.schemas.push(Arc::clone(schema));
        self.numbers.insert(address, self.schemas.len());
        self.schemas.len()
    }

    fn encode_value(&mut self, value: &Value, out: &mut Vec<u8>) {
        let packed = match value {
            Value::Missing => Packed::Missing,
            Value::Null => Packed::Null,
            Value::Bool(truth) => Packed::Bool(*truth),
            Value::Int(whole) => Packed::Int(*whole),
            Value::Float(float) => Packed::Float(*float),
            Value::Double(double) => Packed::Double(*double),
            Value::Number(spelling) => Packed::Number(spelling),
            Value::String(text) => Packed::String(text),
            Value::Bytes(bytes) => Packed::Bytes(bytes),
            Value::Date(date) => Packed::Date(date.year(), date.month(), date.day()),
            Value::Time(time) => Packed::Time(time.hour(), time.minute(), time.second(), time.subsec_nanosecond()),
            Value::Timestamp(moment) => Packed::Timestamp(moment.as_second(), moment.subsec_nanosecond()),
            Value::Array(elements) => Packed::Array(elements.len()),
            Value::Map(entries) => Packed::Map(entries.len()),
            Value::Record(_) => Packed::Record,
        };
        put(out, &packed);
        match value {
            Value::Array(elements) => elements.iter().for_each(|element| self.encode_value(element, out)),
            Value::Map(entries) => entries.iter().for_each(|(key, value)| {
                put(out, key.as_str());
                self.encode_value(value, out);
            }),
            Value::Record(record) => self.encode(record, out),
            _ => {}
        }
    }

    fn decode_value(&self, bytes: &mut &[u8], value: &mut Value) -> Option<()> {
        *value = match take(bytes)? {
            Packed::Missing => Value::Missing,
            Packed::Null => Value::Null,
            Packed::Bool(truth) => Value::Bool(truth),
            Packed::Int(whole) => Value::Int(whole),
            Packed::Float(float) => Value::Float(float),
            Packed::Double(double) => Value::Double(double),
            Packed::Number(spelling) => Value::Number(spelling.into()),
            Packed::String(text) => {
                value.set_str(text);
                return Some(());
            }
            Packed::Bytes(bytes) => Value::Bytes(bytes.to_vec()),
            Packed::Date(year, month, day) => Value::Date(civil::Date::new(year, month, day).ok()?),
            Packed::Time(hour, minute, second, nano) => Value::Time(civil::Time::new(hour, minute, second, nano).ok()?),
            Packed::Timestamp(second, nano) => Value::Timestamp(Timestamp::new(second, nano).ok()?),
            Packed::Array(length) => {
                let elements = value.make_array();
                elements.resize(length, Value::Missing);
                return elements.iter_mut().try_for_each(|element| self.decode_value(bytes, element));
            }
            Packed::Map(length) => {
                let entry = |_| {
                    let (key, mut value) = (take::<&str>(bytes)?.into(), Value::Missing);
                    self.decode_value(bytes, &mut value).map(|()| (key, value))
                };
                Value::Map((0..length).map(entry).collect::<Option<_>>()?)
            }
            Packed::Record => return self.decode(bytes, value.make_record()),
        };
        Some(())
    }
}
