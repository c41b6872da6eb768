//! From values to Avro's binary encoding.

use weir_api::Result;
use weir_record::avro::{AvroSchema, Datum, Node, NodeId, elements_of, entries_of, fields_of, unfit, varint};
use weir_record::{Record, Schema, Value};

pub struct Pen<'a> {
    pub schema: &'a AvroSchema,
    pub scratch: &'a mut Vec<u8>,
    pub out: &'a mut Vec<u8>,
}

impl Pen<'_> {
    /// The record has the schema's fields, in order. If it fails, nothing of it is written.
    pub fn root(&mut self, record: &Record) -> Result<()> {
        let start = self.out.len();
        let written = match &self.schema[self.schema.root()] {
            Node::Record(own, fields) => self.fields(own, fields, record.values()),
            _ => self.value(self.schema.root(), &record.clone().into()),
        };
        written.inspect_err(|_| self.out.truncate(start))
    }

    fn fields(&mut self, own: &Schema, fields: &[NodeId], values: &[Value]) -> Result<()> {
        for ((field, &id), value) in own.fields().iter().zip(fields).zip(values) {
            self.value(id, value).map_err(|error| error.context(format_args!("field `{}`", field.name)))?;
        }
        Ok(())
    }

    #[inline]
    fn value(&mut self, id: NodeId, value: &Value) -> Result<()> {
        let mut node = &self.schema[id];
        while let Node::Union(branches) = node {
            let index = self.schema.branch(branches, value)?;
            varint::put(index as i64, self.out);
            node = &self.schema[branches[index]];
        }
        let Node::Scalar(scalar) = node else { return self.other(node, value) };
        match scalar.store(value, self.scratch)? {
            Datum::Bool(truth) => self.out.push(truth.into()),
            Datum::Integer(whole) => varint::put(whole, self.out),
            Datum::Float(float) => self.out.extend_from_slice(&float.to_le_bytes()),
            Datum::Double(double) => self.out.extend_from_slice(&double.to_le_bytes()),
            Datum::Bytes(bytes) if scalar.size().is_some() => self.out.extend_from_slice(bytes),
            Datum::Bytes(bytes) => varint::put_bytes(bytes, self.out),
        }
        Ok(())
    }

    fn other(&mut self, node: &Node, value: &Value) -> Result<()> {
        match node {
            Node::Record(own, fields) => self.fields(own, fields, &fields_of(value, own)?),
            Node::Array(id) => self.run(elements_of(value)?, |pen, element| pen.value(*id, element)),
            Node::Map(id) => self.run(&entries_of(value)?, |pen, (key, value)| {
                varint::put_bytes(key.as_bytes(), pen.out);
                pen.value(*id, value)
            }),
            _ if value.is_null() => Ok(()),
            _ => Err(unfit(value, "null")),
        }
    }

    fn run<T>(&mut self, elements: &[T], write: impl Fn(&mut Self, &T) -> Result<()>) -> Result<()> {
        if !elements.is_empty() {
            varint::put(elements.len() as i64, self.out);
            elements.iter().try_for_each(|element| write(self, element))?;
        }
        self.out.push(0);
        Ok(())
    }
}
