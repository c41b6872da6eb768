//! From Avro's binary encoding to values.

use std::sync::Arc;

use weir_api::Error;
use weir_record::avro::{AvroSchema, MAX_VALUES, Node, NodeId, Scalar, remove_repeated_keys, slot, varint};
use weir_record::{MAX_RECORD_SIZE, Record, Schema, Text, Value};

const MAX_DEPTH: usize = 200;

pub enum Fault {
    /// More bytes may mend it.
    CutShort,
    Invalid(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Invalid(error)
    }
}

#[cold]
fn invalid(cause: impl std::fmt::Display) -> Fault {
    Error::invalid(cause).into()
}

/// Reads one record.
pub struct Cursor<'a> {
    bytes: &'a [u8],
    values_left: usize,
    depth: usize,
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, values_left: MAX_VALUES, depth: 0 }
    }

    #[inline]
    pub fn left(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    fn integer(&mut self) -> Result<i64, Fault> {
        varint::take(&mut self.bytes).ok_or_else(|| {
            if self.left() < varint::MAX_SIZE { Fault::CutShort } else { invalid("a number is too long") }
        })
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Fault> {
        let (array, rest) = self.bytes.split_first_chunk().ok_or(Fault::CutShort)?;
        self.bytes = rest;
        Ok(*array)
    }

    /// Without a fixed size, their length comes first.
    #[inline]
    fn take(&mut self, size: Option<usize>) -> Result<&'a [u8], Fault> {
        let size = size.map_or_else(|| self.integer(), |size| Ok(size as i64))?;
        if !(0..=MAX_RECORD_SIZE as i64).contains(&size) {
            return Err(invalid(format_args!("the length {size} is not from 0 to {} MiB", MAX_RECORD_SIZE >> 20)));
        }
        self.bytes.split_off(..size as usize).ok_or(Fault::CutShort)
    }

    #[inline]
    fn branch(&mut self, branches: &[NodeId]) -> Result<NodeId, Fault> {
        let index = self.integer()?;
        let branch = usize::try_from(index).ok().and_then(|index| branches.get(index));
        branch.copied().ok_or_else(|| invalid(format_args!("its union has no branch {index}")))
    }

    /// Visits `count` values one level down.
    #[inline]
    fn descend(
        &mut self,
        count: u64,
        mut visit: impl FnMut(&mut Self, usize) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        if count > self.values_left as u64 {
            return Err(invalid(format_args!("it is damaged, or has more than {MAX_VALUES} values")));
        }
        if self.depth == MAX_DEPTH {
            return Err(invalid(format_args!("it is nested more than {MAX_DEPTH} deep")));
        }
        self.values_left -= count as usize;
        self.depth += 1;
        (0..count as usize).try_for_each(|index| visit(self, index))?;
        self.depth -= 1;
        Ok(())
    }

    /// Visits the elements of an array or a map, which come in runs, and returns their number.
    #[inline]
    fn each(&mut self, mut visit: impl FnMut(&mut Self, usize) -> Result<(), Fault>) -> Result<usize, Fault> {
        let mut total = 0;
        while let count @ (..=-1 | 1..) = self.integer()? {
            if count < 0 {
                // The size of the run in bytes.
                self.integer()?;
            }
            self.descend(count.unsigned_abs(), |cursor, index| visit(cursor, total + index))?;
            total += count.unsigned_abs() as usize;
        }
        Ok(total)
    }

    pub fn root(&mut self, schema: &AvroSchema, record: &mut Record) -> Result<(), Fault> {
        let root = match &schema[schema.root()] {
            Node::Union(branches) => self.branch(branches)?,
            _ => schema.root(),
        };
        let Node::Record(own, fields) = &schema[root] else { return Err(invalid("it is null")) };
        self.record(schema, own, fields, record)
    }

    fn record(
        &mut self,
        schema: &AvroSchema,
        own: &Arc<Schema>,
        fields: &[NodeId],
        record: &mut Record,
    ) -> Result<(), Fault> {
        let values = record.reuse(own);
        self.descend(fields.len() as u64, |cursor, index| {
            cursor.value(schema, fields[index], &mut values[index]).map_err(|fault| match fault {
                // A deep path would bury the cause.
                Fault::Invalid(error) if cursor.depth < 10 => {
                    error.context(format_args!("field `{}`", own.fields()[index].name)).into()
                }
                other => other,
            })
        })
    }

    #[inline]
    fn value(&mut self, schema: &AvroSchema, id: NodeId, value: &mut Value) -> Result<(), Fault> {
        let mut node = &schema[id];
        while let Node::Union(branches) = node {
            node = &schema[self.branch(branches)?];
        }
        match node {
            Node::Scalar(scalar) => self.scalar(scalar, value),
            other => self.other(schema, other, value),
        }
    }

    fn other(&mut self, schema: &AvroSchema, node: &Node, value: &mut Value) -> Result<(), Fault> {
        match node {
            Node::Record(own, fields) => self.record(schema, own, fields, value.make_record())?,
            Node::Array(element) => {
                let elements = value.make_array();
                let count = self.each(|cursor, index| cursor.value(schema, *element, slot(elements, index)))?;
                elements.truncate(count);
            }
            Node::Map(element) => {
                let mut entries = if let Value::Map(old) = value { std::mem::take(old) } else { Vec::new() };
                let count = self.each(|cursor, index| {
                    let (key, value): &mut (Text, Value) = slot(&mut entries, index);
                    key.clear();
                    key.push_str(str::from_utf8(cursor.take(None)?).map_err(|_| invalid("a key is not valid UTF-8"))?);
                    cursor.value(schema, *element, value)
                })?;
                entries.truncate(count);
                remove_repeated_keys(&mut entries);
                *value = Value::Map(entries);
            }
            _ => *value = Value::Null,
        }
        Ok(())
    }

    #[inline]
    fn scalar(&mut self, scalar: &Scalar, value: &mut Value) -> Result<(), Fault> {
        *value = match scalar {
            Scalar::Long => Value::Int(self.integer()?),
            Scalar::Double => Value::Double(f64::from_le_bytes(self.array()?)),
            Scalar::Float => Value::Float(f32::from_le_bytes(self.array()?)),
            Scalar::Boolean => match self.array()? {
                [byte @ (0 | 1)] => Value::Bool(byte == 1),
                [byte] => return Err(invalid(format_args!("{byte} is not a boolean"))),
            },
            _ if is_integer(scalar) => scalar.load_integer(self.integer()?)?,
            _ => return Ok(scalar.load_bytes(self.take(scalar.size())?, value)?),
        };
        Ok(())
    }

    /// Finds the end of a value without reading it.
    pub fn skip(&mut self, schema: &AvroSchema, id: NodeId) -> Result<(), Fault> {
        match &schema[id] {
            Node::Null => Ok(()),
            Node::Union(branches) => self.branch(branches).and_then(|branch| self.skip(schema, branch)),
            Node::Record(_, fields) => self.descend(fields.len() as u64, |cursor, at| cursor.skip(schema, fields[at])),
            Node::Array(element) => self.each(|cursor, _| cursor.skip(schema, *element)).map(drop),
            Node::Map(value) => {
                self.each(|cursor, _| cursor.take(None).and_then(|_| cursor.skip(schema, *value))).map(drop)
            }
            Node::Scalar(Scalar::Boolean) => self.array::<1>().map(drop),
            Node::Scalar(Scalar::Float) => self.array::<4>().map(drop),
            Node::Scalar(Scalar::Double) => self.array::<8>().map(drop),
            Node::Scalar(scalar) if is_integer(scalar) => self.integer().map(drop),
            Node::Scalar(scalar) => self.take(scalar.size()).map(drop),
        }
    }
}

#[inline]
fn is_integer(scalar: &Scalar) -> bool {
    use Scalar::{Date, Enum, Int, LocalTimestamp, Long, Time, Timestamp};
    matches!(scalar, Int | Long | Enum(_) | Date | Time(_) | Timestamp(_) | LocalTimestamp(_))
}
