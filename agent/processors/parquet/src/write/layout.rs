//! Laying an Avro schema out as columns, and taking records apart into them.

use std::ops::Range;
use std::sync::Arc;

use jiff::Timestamp;
use parquet::basic::{LogicalType, Repetition, TimeUnit as Unit, Type as Physical};
use parquet::file::writer::SerializedRowGroupWriter;
use parquet::schema::types::{Type, TypePtr};
use weir_api::prelude::*;
use weir_record::avro::{AvroSchema, Datum, Node, NodeId, Scalar, TimeUnit, elements_of, entries_of, fields_of, unfit};
use weir_record::{Record, Schema, Value};

use super::CANNOT_WRITE;
use super::column::Column;
use crate::{JULIAN_EPOCH, MAX_DEPTH, SECONDS_PER_DAY};

const NO_FIELDS: &str = "Parquet cannot hold a record without fields";

struct Slot {
    columns: Range<usize>,
    is_optional: bool,
    shape: Shape,
}

enum Shape {
    Null,
    Scalar(Scalar),
    Int96,
    Record(Arc<Schema>, Vec<Slot>),
    Union(Vec<NodeId>, Vec<Slot>),
    /// With the repetition level of its later elements.
    List(Box<Slot>, i16),
    /// Its first column has the keys.
    Map(Box<Slot>, i16),
}

#[derive(Clone, Copy, Default)]
struct Levels {
    definition: i16,
    repetition: i16,
}

impl Levels {
    fn inside(self, repetition: Repetition) -> Self {
        let definition = self.definition + i16::from(repetition != Repetition::REQUIRED);
        Self { definition, repetition: self.repetition + i16::from(repetition == Repetition::REPEATED) }
    }
}

struct Planner<'a> {
    schema: &'a AvroSchema,
    has_old_lists: bool,
    int96_fields: &'a [String],
    columns: Vec<Column>,
    path: Vec<&'a str>,
}

fn group(name: &str, repetition: Repetition, logical: Option<LogicalType>, fields: Vec<TypePtr>) -> Result<TypePtr> {
    let builder = Type::group_type_builder(name).with_repetition(repetition).with_logical_type(logical);
    builder.with_fields(fields).build().map(Arc::new).or_invalid(CANNOT_WRITE)
}

impl<'a> Planner<'a> {
    fn fields(&mut self, own: &'a Schema, ids: &[NodeId], levels: Levels) -> Result<(Vec<Slot>, Vec<TypePtr>)> {
        if ids.is_empty() {
            return Err(Error::invalid(NO_FIELDS));
        }
        let plan = |(field, &id): (&'a weir_record::Field, _)| {
            self.path.push(&field.name);
            let planned = self.plan(&field.name, id, Repetition::REQUIRED, levels);
            self.path.pop();
            planned.map_err(|error| error.context(format_args!("field `{}`", field.name)))
        };
        own.fields().iter().zip(ids).map(plan).collect()
    }

    /// What is `REQUIRED` becomes `OPTIONAL` if its type allows null.
    fn plan(&mut self, name: &str, id: NodeId, mut repetition: Repetition, outer: Levels) -> Result<(Slot, TypePtr)> {
        if self.path.len() + 2 * outer.repetition as usize >= MAX_DEPTH {
            return Err(Error::invalid(format!("it is nested more than {MAX_DEPTH} deep")));
        }
        let schema = self.schema;
        let all = if let Node::Union(branches) = &schema[id] { branches } else { std::slice::from_ref(&id) };
        let branches: Vec<_> = all.iter().copied().filter(|&id| schema[id] != Node::Null).collect();
        if repetition == Repetition::REQUIRED && branches.len() < all.len() {
            repetition = Repetition::OPTIONAL;
        }
        let (first, levels) = (self.columns.len(), outer.inside(repetition));
        let each = levels.inside(Repetition::REPEATED);
        let (shape, kind) = match branches.first().map_or(&Node::Null, |&id| &schema[id]) {
            node if branches.len() > 1 || matches!(node, Node::Union(_)) => {
                let member = |(at, &id)| self.plan(&format!("member{at}"), id, Repetition::OPTIONAL, levels);
                let (slots, kinds) = branches.iter().enumerate().map(member).collect::<Result<_>>()?;
                (Shape::Union(branches, slots), group(name, repetition, None, kinds)?)
            }
            Node::Record(own, ids) => {
                let (slots, kinds) = self.fields(own, ids, levels)?;
                (Shape::Record(Arc::clone(own), slots), group(name, repetition, None, kinds)?)
            }
            Node::Array(id) => {
                let (slot, repeated) = if self.has_old_lists {
                    self.plan("array", *id, Repetition::REPEATED, levels)?
                } else {
                    let (slot, element) = self.plan("element", *id, Repetition::REQUIRED, each)?;
                    (slot, group("list", Repetition::REPEATED, None, vec![element])?)
                };
                let kind = group(name, repetition, Some(LogicalType::List), vec![repeated])?;
                (Shape::List(slot.into(), each.repetition), kind)
            }
            Node::Map(id) => {
                let key = self.leaf("key", &Shape::Scalar(Scalar::String), Repetition::REQUIRED, each)?;
                let (slot, value) = self.plan("value", *id, Repetition::REQUIRED, each)?;
                let entries = group("key_value", Repetition::REPEATED, None, vec![key, value])?;
                let kind = group(name, repetition, Some(LogicalType::Map), vec![entries])?;
                (Shape::Map(slot.into(), each.repetition), kind)
            }
            node => {
                let shape = if let Node::Scalar(scalar) = node { self.scalar(scalar)? } else { Shape::Null };
                let kind = self.leaf(name, &shape, repetition, levels)?;
                (shape, kind)
            }
        };
        Ok((Slot { columns: first..self.columns.len(), is_optional: repetition == Repetition::OPTIONAL, shape }, kind))
    }

    fn scalar(&self, scalar: &Scalar) -> Result<Shape> {
        if !self.int96_fields.iter().any(|path| path.split('.').eq(self.path.iter().copied())) {
            return Ok(Shape::Scalar(scalar.clone()));
        }
        match scalar {
            Scalar::Bytes(Some(12)) | Scalar::Timestamp(_) | Scalar::LocalTimestamp(_) => Ok(Shape::Int96),
            other => Err(Error::invalid(format!("INT96 holds a timestamp or 12 fixed bytes, not a {}", other.kind()))),
        }
    }

    fn leaf(&mut self, name: &str, shape: &Shape, repetition: Repetition, levels: Levels) -> Result<TypePtr> {
        self.columns.push(Column::new(levels.definition, levels.repetition > 0));
        let builder = match shape {
            Shape::Scalar(scalar) => {
                let (physical, logical) = physical(scalar);
                let builder = Type::primitive_type_builder(name, physical).with_logical_type(logical);
                let builder = builder.with_length(scalar.size().and_then(|size| size.try_into().ok()).unwrap_or(-1));
                match *scalar {
                    Scalar::Decimal { precision, scale, .. } => {
                        builder.with_precision(precision as i32).with_scale(scale as i32)
                    }
                    _ => builder,
                }
            }
            Shape::Int96 => Type::primitive_type_builder(name, Physical::INT96),
            _ => Type::primitive_type_builder(name, Physical::INT32).with_logical_type(Some(LogicalType::Unknown)),
        };
        builder.with_repetition(repetition).build().map(Arc::new).or_invalid(CANNOT_WRITE)
    }
}

fn physical(scalar: &Scalar) -> (Physical, Option<LogicalType>) {
    let unit = match scalar.time_unit() {
        TimeUnit::Millis => Unit::MILLIS,
        TimeUnit::Micros => Unit::MICROS,
        TimeUnit::Nanos => Unit::NANOS,
    };
    let bytes = if scalar.size().is_some() { Physical::FIXED_LEN_BYTE_ARRAY } else { Physical::BYTE_ARRAY };
    match *scalar {
        Scalar::Boolean => (Physical::BOOLEAN, None),
        Scalar::Int => (Physical::INT32, None),
        Scalar::Long => (Physical::INT64, None),
        Scalar::Float => (Physical::FLOAT, None),
        Scalar::Double => (Physical::DOUBLE, None),
        Scalar::String | Scalar::Uuid => (bytes, Some(LogicalType::String)),
        Scalar::Bytes(_) | Scalar::BigDecimal => (bytes, None),
        Scalar::Enum(_) => (bytes, Some(LogicalType::Enum)),
        Scalar::BinaryUuid => (bytes, Some(LogicalType::Uuid)),
        Scalar::Decimal { precision, scale, .. } => (bytes, Some(LogicalType::decimal(scale as i32, precision as i32))),
        Scalar::Date => (Physical::INT32, Some(LogicalType::Date)),
        Scalar::Time(TimeUnit::Millis) => (Physical::INT32, Some(LogicalType::time(true, unit))),
        Scalar::Time(_) => (Physical::INT64, Some(LogicalType::time(true, unit))),
        Scalar::Timestamp(_) => (Physical::INT64, Some(LogicalType::timestamp(true, unit))),
        Scalar::LocalTimestamp(_) => (Physical::INT64, Some(LogicalType::timestamp(false, unit))),
    }
}

/// The rows of one row group.
pub struct Table {
    own: Arc<Schema>,
    slots: Vec<Slot>,
    cells: Cells,
    pub rows: usize,
}

struct Cells {
    schema: Arc<AvroSchema>,
    has_old_lists: bool,
    columns: Vec<Column>,
    scratch: Vec<u8>,
    size: usize,
}

impl Table {
    /// Also returns the file's schema.
    pub fn new(schema: &Arc<AvroSchema>, has_old_lists: bool, int96_fields: &[String]) -> Result<(Self, TypePtr)> {
        if schema.is_recursive() {
            return Err(Error::invalid("Parquet cannot hold a type that contains itself"));
        }
        let Node::Record(own, ids) = &schema[schema.root()] else {
            return Err(Error::invalid("Parquet's schema must be a record, not a union"));
        };
        let mut planner = Planner { schema, has_old_lists, int96_fields, columns: Vec::new(), path: Vec::new() };
        // No records may mean no fields, and a file needs none then.
        let (slots, kinds) =
            if ids.is_empty() { Default::default() } else { planner.fields(own, ids, Levels::default())? };
        let message = Type::group_type_builder(own.name.as_deref().unwrap_or_default()).with_fields(kinds).build();
        let (columns, scratch) = (planner.columns, Vec::new());
        let cells = Cells { schema: Arc::clone(schema), has_old_lists, columns, scratch, size: 0 };
        Ok((Self { own: Arc::clone(own), slots, cells, rows: 0 }, message.or_invalid(CANNOT_WRITE)?.into()))
    }

    pub fn size(&self) -> usize {
        self.cells.size
    }

    /// If it fails, nothing of the record stays.
    pub fn add(&mut self, record: &Record) -> Result<()> {
        if self.slots.is_empty() {
            return Err(Error::invalid(NO_FIELDS));
        }
        let added = self.cells.fields(&self.own, &self.slots, record.values(), Levels::default());
        added.inspect_err(|_| self.cells.columns.iter_mut().for_each(|column| column.truncate(self.rows)))?;
        self.rows += 1;
        Ok(())
    }

    pub fn drain_into(&mut self, group: &mut SerializedRowGroupWriter<'_, Vec<u8>>) -> parquet::errors::Result<()> {
        for column in &mut self.cells.columns {
            let mut writer = group.next_column()?.expect("the file has the table's columns");
            column.drain_into(writer.untyped())?;
            writer.close()?;
        }
        (self.rows, self.cells.size) = (0, 0);
        Ok(())
    }
}

impl Cells {
    fn fields(&mut self, own: &Schema, slots: &[Slot], values: &[Value], levels: Levels) -> Result<()> {
        for ((field, slot), value) in own.fields().iter().zip(slots).zip(values) {
            self.put(slot, value, levels).map_err(|error| error.context(format_args!("field `{}`", field.name)))?;
        }
        Ok(())
    }

    fn leave_out(&mut self, slot: &Slot, levels: Levels) {
        for column in &mut self.columns[slot.columns.clone()] {
            self.size += column.mark(levels.definition, levels.repetition);
        }
    }

    #[inline]
    fn put(&mut self, slot: &Slot, value: &Value, mut levels: Levels) -> Result<()> {
        if value.is_null() && slot.is_optional {
            self.leave_out(slot, levels);
            return Ok(());
        }
        levels.definition += i16::from(slot.is_optional);
        let Shape::Scalar(scalar) = &slot.shape else { return self.put_other(slot, value, levels) };
        let datum = match (scalar.store(value, &mut self.scratch)?, scalar) {
            (Datum::Integer(at), Scalar::Enum(symbols)) => Datum::Bytes(symbols[at as usize].as_bytes()),
            (datum, _) => datum,
        };
        self.size += self.columns[slot.columns.start].push(&datum, levels.repetition);
        Ok(())
    }

    fn put_other(&mut self, slot: &Slot, value: &Value, levels: Levels) -> Result<()> {
        let first = slot.columns.start;
        let of_element = |at: usize, later: i16| Levels {
            definition: levels.definition + 1,
            repetition: if at == 0 { levels.repetition } else { later },
        };
        match &slot.shape {
            Shape::Record(own, slots) => self.fields(own, slots, &fields_of(value, own)?, levels)?,
            Shape::Union(branches, slots) => {
                let chosen = self.schema.branch(branches, value)?;
                for (at, member) in slots.iter().enumerate() {
                    self.put(member, if at == chosen { value } else { &Value::Null }, levels)?;
                }
            }
            Shape::List(element, later) => match elements_of(value)? {
                [] => self.leave_out(slot, levels),
                values if self.has_old_lists && values.iter().any(Value::is_null) => {
                    return Err(Error::invalid("a list holds a null; turn `Avro Write Old List Structure` off"));
                }
                values => (0..).zip(values).try_for_each(|(at, it)| self.put(element, it, of_element(at, *later)))?,
            },
            Shape::Map(element, later) => {
                let entries = entries_of(value)?;
                if entries.is_empty() {
                    self.leave_out(slot, levels);
                }
                for (at, (key, value)) in entries.iter().enumerate() {
                    let levels = of_element(at, *later);
                    self.size += self.columns[first].push(&Datum::Bytes(key.as_bytes()), levels.repetition);
                    self.put(element, value, levels)?;
                }
            }
            Shape::Int96 => {
                let bytes = match value {
                    Value::Timestamp(moment) => Some(int96(*moment)),
                    Value::Bytes(bytes) => bytes.as_slice().try_into().ok(),
                    _ => None,
                };
                let bytes = bytes.ok_or_else(|| unfit(value, "INT96"))?;
                self.size += self.columns[first].push(&Datum::Bytes(&bytes), levels.repetition);
            }
            Shape::Null | Shape::Scalar(_) => return Err(unfit(value, "null")),
        }
        Ok(())
    }
}

fn int96(moment: Timestamp) -> [u8; 12] {
    let (nanos, per_day) = (moment.as_nanosecond(), i128::from(SECONDS_PER_DAY) * 1_000_000_000);
    let bits = (nanos.div_euclid(per_day) + i128::from(JULIAN_EPOCH)) << 64 | nanos.rem_euclid(per_day);
    std::array::from_fn(|at| bits.to_le_bytes()[at])
}
