//! Avro's schemas, which are NiFi's for every format, and what Avro and Parquet share in storing values by them.

pub mod container;
mod decimal;
mod parse;
mod print;
mod scalar;
pub mod varint;

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Index;
use std::sync::Arc;

pub use decimal::scalar as decimal;
pub use scalar::{Datum, Scalar, TimeUnit};
use weir_api::{Error, Result};

use crate::{Conformer, Field, Formats, Mode, Record, Schema, Text, Type, Value};

/// The most values in one record. A value may take no bytes at all in these formats, and always takes some in memory.
pub const MAX_VALUES: usize = 2_000_000;

/// How values are stored. Unlike a [`Schema`] it keeps the order of unions, sizes and units, and it may have cycles.
/// Two are equal if bytes mean the same under both.
#[derive(Debug)]
pub struct AvroSchema {
    nodes: Vec<Node>,
    root: NodeId,
    kind: Type,
    is_recursive: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeId(usize);

#[derive(Debug, PartialEq)]
pub enum Node {
    Null,
    Scalar(Scalar),
    Array(NodeId),
    Map(NodeId),
    /// One node for each field.
    Record(Arc<Schema>, Vec<NodeId>),
    Union(Vec<NodeId>),
}

impl Schema {
    pub fn from_avro(text: &str) -> Result<Arc<Self>> {
        AvroSchema::read(text, true)?.records().cloned()
    }

    /// [`Self::to_avro`], parsed once.
    pub fn stored(&self) -> Result<&Arc<AvroSchema>> {
        let parsed = self.derived.avro.get_or_init(|| AvroSchema::parse(&self.to_avro()).map(Arc::new));
        parsed.as_ref().map_err(Error::clone)
    }
}

impl Index<NodeId> for AvroSchema {
    type Output = Node;

    #[inline]
    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }
}

impl PartialEq for AvroSchema {
    fn eq(&self, other: &Self) -> bool {
        let is_same = |pair: (&Node, &Node)| match pair {
            (Node::Record(one, nodes), Node::Record(other, other_nodes)) => {
                one.name == other.name && one.has_names_of(other) && nodes == other_nodes
            }
            (one, other) => one == other,
        };
        self.nodes.len() == other.nodes.len() && self.nodes.iter().zip(&other.nodes).all(is_same)
    }
}

impl AvroSchema {
    #[inline]
    pub fn root(&self) -> NodeId {
        self.root
    }

    pub fn is_recursive(&self) -> bool {
        self.is_recursive
    }

    /// Fails if it describes anything but records.
    pub fn records(&self) -> Result<&Arc<Schema>> {
        match &self.kind {
            Type::Record(schema) => Ok(schema),
            other => Err(Error::invalid(format!("the Avro schema describes a {other}, not a record"))),
        }
    }

    /// For a union of several records: a schema with the fields of them all, each of which may be null.
    pub fn merged_records(&self) -> Result<Option<Arc<Schema>>> {
        let Type::Choice(options) = &self.kind else { return Ok(None) };
        let mut merged = Schema::default();
        for option in options {
            let Type::Record(schema) = option else { return Ok(None) };
            merged.time_unit = merged.time_unit.max(schema.time_unit);
            for field in schema.fields() {
                let Some(index) = merged.position(&field.name) else {
                    merged.push(Field::new(Arc::clone(&field.name), field.kind.clone()))?;
                    continue;
                };
                let kind = &mut merged.field_mut(index).kind;
                let new = field.kind.options().iter().filter(|it| !kind.options().contains(it));
                *kind = Type::one_of(kind.options().iter().chain(new).cloned().collect());
            }
        }
        Ok(Some(merged.into()))
    }

    /// The position of the branch of a union that is to store `value`.
    #[inline]
    pub fn branch(&self, branches: &[NodeId], value: &Value) -> Result<usize> {
        let is_null = |id: NodeId| matches!(self[id], Node::Null);
        match *branches {
            [first, _] if is_null(first) => Ok(usize::from(!value.is_null())),
            [_, second] if is_null(second) => Ok(usize::from(value.is_null())),
            _ => self.best_branch(branches, value),
        }
    }

    fn best_branch(&self, branches: &[NodeId], value: &Value) -> Result<usize> {
        let find = |test: &dyn Fn(NodeId) -> bool| branches.iter().position(|&id| test(id));
        let is_own = |id| match (&self[id], value) {
            (Node::Scalar(Scalar::Int | Scalar::Long), Value::Int(_)) => self.admits(id, value),
            (Node::Scalar(Scalar::Float), Value::Float(_)) => true,
            (Node::Record(schema, _), Value::Record(record)) => schema.name == record.schema.name,
            _ => false,
        };
        let may_do = |id| match (&self[id], value) {
            (Node::Record(schema, _), Value::Record(record)) => schema.describes(record),
            (Node::Scalar(Scalar::Double | Scalar::Decimal { .. }), _) => value.is_number(),
            _ => false,
        };
        let converts = |id| match &self[id] {
            Node::Record(..) | Node::Map(_) => matches!(value, Value::Record(_) | Value::Map(_)),
            Node::Array(_) => matches!(value, Value::Array(_)),
            _ => false,
        };
        let as_text = |id| !value.is_null() && self[id] == Node::Scalar(Scalar::String);
        let stores = |id| matches!(&self[id], Node::Scalar(scalar) if scalar.store(value, &mut Vec::new()).is_ok());
        let is_exact = |id| self.admits(id, value);
        let is_exact_text = |id| as_text(id) && matches!(value, Value::Number(_));
        let tests: [&dyn Fn(NodeId) -> bool; 7] =
            [&is_own, &is_exact, &is_exact_text, &may_do, &converts, &as_text, &stores];
        tests.into_iter().find_map(find).ok_or_else(|| unfit(value, "any type of its union"))
    }

    /// Whether `value` can be stored as it stands.
    fn admits(&self, id: NodeId, value: &Value) -> bool {
        match (&self[id], value) {
            (Node::Union(branches), _) => branches.iter().any(|&branch| self.admits(branch, value)),
            (node, Value::Null | Value::Missing) => *node == Node::Null,
            (Node::Scalar(scalar), _) => scalar.admits(value),
            (Node::Array(id), Value::Array(values)) => values.iter().all(|value| self.admits(*id, value)),
            (Node::Map(id), Value::Map(entries)) => entries.iter().all(|(_, value)| self.admits(*id, value)),
            (_, Value::Record(record)) => self.admits_record(id, record),
            _ => false,
        }
    }

    pub(crate) fn admits_record(&self, id: NodeId, record: &Record) -> bool {
        let Node::Record(schema, fields) = &self[id] else { return false };
        schema.has_names_of(&record.schema) && fields.iter().zip(&record.values).all(|(&id, it)| self.admits(id, it))
    }
}

/// The values for the fields of a [`Node::Record`], in order.
#[inline]
pub fn fields_of<'a>(value: &'a Value, schema: &Arc<Schema>) -> Result<Cow<'a, [Value]>> {
    // A name that Avro forbids lives on as an alias.
    let is_same = |(stored, own): (&Field, &Field)| {
        stored.name == own.name || stored.aliases.last().is_some_and(|alias| **alias == *own.name)
    };
    match value {
        Value::Record(Record { schema: own, values })
            if values.len() == schema.fields().len() && schema.fields().iter().zip(own.fields()).all(is_same) =>
        {
            Ok(Cow::Borrowed(values))
        }
        _ => match converted(value, &Type::Record(Arc::clone(schema)))? {
            Value::Record(record) => Ok(Cow::Owned(record.values)),
            _ => Err(unfit(value, "a record")),
        },
    }
}

/// The entries for a [`Node::Map`].
#[inline]
pub fn entries_of(value: &Value) -> Result<Cow<'_, [(Text, Value)]>> {
    match value {
        Value::Map(entries) => Ok(Cow::Borrowed(entries)),
        _ => match converted(value, &Type::Map(Box::default()))? {
            Value::Map(entries) => Ok(Cow::Owned(entries)),
            _ => Err(unfit(value, "a map")),
        },
    }
}

/// The elements for a [`Node::Array`].
#[inline]
pub fn elements_of(value: &Value) -> Result<&[Value]> {
    if let Value::Array(elements) = value { Ok(elements) } else { Err(unfit(value, "an array")) }
}

/// Both formats can spell a key twice. The later value counts.
pub fn remove_repeated_keys(entries: &mut Vec<(Text, Value)>) {
    let repeats = |at: usize| entries[..at].iter().any(|(key, _)| *key == entries[at].0);
    if entries.len() > 16 || (1..entries.len()).any(repeats) {
        let last: HashMap<_, _> = entries.iter().enumerate().map(|(at, (key, _))| (key, at)).collect();
        let is_last: Vec<_> = entries.iter().enumerate().map(|(at, (key, _))| last[key] == at).collect();
        let mut is_last = is_last.into_iter();
        entries.retain(|_| is_last.next() == Some(true));
    }
}

/// Values come converted, but for those inside a type that contains itself.
#[cold]
fn converted(value: &Value, kind: &Type) -> Result<Value> {
    let mut copy = value.clone();
    Conformer { formats: &Formats::default(), mode: Mode::Convert }.value(&mut copy, kind).map(|()| copy)
}

#[cold]
pub fn unfit(value: &Value, kind: impl std::fmt::Display) -> Error {
    if value.is_null() {
        return Error::invalid("it has no value, and the schema allows no null");
    }
    Error::invalid(format!("{} cannot be stored as {kind}", value.describe()))
}

/// The place for the next element of a list that is being overwritten.
#[inline]
pub fn slot<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    if index == list.len() {
        list.push(T::default());
    }
    &mut list[index]
}
