//! Putting records together from columns.

use std::ops::Range;
use std::sync::Arc;

use parquet::basic::{ConvertedType, Repetition};
use parquet::schema::types::Type as Stored;
use weir_api::prelude::*;
use weir_record::avro::{MAX_VALUES, TimeUnit, remove_repeated_keys, slot};
use weir_record::{Field, Record, Schema, Text, Type, Value};

use super::column::{Column, Meaning};
use super::source::damaged;

struct Part {
    columns: Range<usize>,
    /// Below this definition level it is null.
    defined: i16,
    shape: Shape,
}

enum Shape {
    Leaf(Meaning),
    Record(Arc<Schema>, Vec<Part>),
    Union(Vec<Part>),
    /// With the repetition level of its later elements.
    List(Box<Part>, i16),
    Map(Box<[Part; 2]>, i16),
}

#[derive(Clone, Copy, Default)]
struct Place {
    definition: i16,
    repetition: i16,
}

impl Place {
    fn inside(self, field: &Stored) -> Self {
        let repetition = field.get_basic_info().repetition();
        Self {
            definition: self.definition + i16::from(repetition != Repetition::REQUIRED),
            repetition: self.repetition + i16::from(repetition == Repetition::REPEATED),
        }
    }
}

fn is_repeated(field: &Stored) -> bool {
    field.get_basic_info().repetition() == Repetition::REPEATED
}

fn children(field: &Stored) -> &[Arc<Stored>] {
    if field.is_group() { field.get_fields() } else { &[] }
}

/// How a file's groups are read.
#[derive(Clone, Copy, PartialEq)]
pub struct Conventions {
    /// It was written from an Avro schema, so a group of `member0`, `member1` and so on is a union.
    pub is_from_avro: bool,
    pub wraps_elements: bool,
}

struct Planner {
    conventions: Conventions,
    columns: usize,
    /// The finest in the record being planned.
    time_unit: TimeUnit,
}

impl Planner {
    fn record(&mut self, group: &Stored, place: Place) -> Result<(Schema, Vec<Part>)> {
        let outer_unit = std::mem::take(&mut self.time_unit);
        let plan = |child: &Arc<Stored>| {
            let (part, kind) = self.field(child, place)?;
            Ok((Field { is_nullable: child.is_optional(), ..Field::new(child.name(), kind) }, part))
        };
        let (fields, parts): (Vec<_>, _) = children(group).iter().map(plan).collect::<Result<_>>()?;
        let mut schema = Schema::new(fields)?;
        schema.time_unit = std::mem::replace(&mut self.time_unit, outer_unit);
        Ok((schema, parts))
    }

    fn field(&mut self, field: &Stored, outer: Place) -> Result<(Part, Type)> {
        let place = outer.inside(field);
        let (part, kind) = self.content(field, place)?;
        if !is_repeated(field) {
            return Ok((part, kind));
        }
        let (columns, shape) = (part.columns.clone(), Shape::List(part.into(), place.repetition));
        Ok((Part { columns, defined: outer.definition, shape }, Type::Array(kind.into())))
    }

    /// One occurrence of a field.
    fn content(&mut self, field: &Stored, place: Place) -> Result<(Part, Type)> {
        let first = self.columns;
        let is_member =
            |(at, child): (usize, &Arc<Stored>)| child.is_optional() && child.name() == format!("member{at}");
        let (shape, kind) = match (field.get_basic_info().converted_type(), children(field)) {
            _ if field.is_primitive() => {
                let meaning = Meaning::of(field)?;
                if let Meaning::Scalar(scalar) = &meaning {
                    self.time_unit = self.time_unit.max(scalar.time_unit());
                }
                self.columns += 1;
                let kind = meaning.kind();
                (Shape::Leaf(meaning), kind)
            }
            (_, []) => return Err(damaged(format_args!("the group {:?} has no fields", field.name()))),
            (ConvertedType::LIST | ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE, [only]) if is_repeated(only) => {
                self.collection(field, only, place.inside(only))?
            }
            (_, members @ [_, _, ..]) if self.conventions.is_from_avro && members.iter().enumerate().all(is_member) => {
                let planned = members.iter().map(|member| self.field(member, place));
                let (parts, kinds): (_, Vec<_>) = planned.collect::<Result<_>>()?;
                (Shape::Union(parts), Type::one_of(kinds.iter().flat_map(Type::options).cloned().collect()))
            }
            _ => {
                let (schema, parts) = self.record(field, place)?;
                let schema = Arc::new(schema);
                (Shape::Record(Arc::clone(&schema), parts), Type::Record(schema))
            }
        };
        Ok((Part { columns: first..self.columns, defined: place.definition, shape }, kind))
    }

    /// A list or map, by the specification's rules for the layouts of older writers too.
    fn collection(&mut self, group: &Stored, repeated: &Stored, each: Place) -> Result<(Shape, Type)> {
        let is_list = group.get_basic_info().converted_type() == ConvertedType::LIST;
        let is_element = self.conventions.wraps_elements
            || repeated.name() == "array"
            || repeated.name().strip_suffix("_tuple") == Some(group.name());
        let (element, kind) = match children(repeated) {
            [key, value] if !is_list => {
                let ((key, _), (value, kind)) = (self.field(key, each)?, self.field(value, each)?);
                return Ok((Shape::Map([key, value].into(), each.repetition), Type::Map(kind.into())));
            }
            [element] if !is_element && !is_repeated(element) => self.field(element, each)?,
            _ => self.content(repeated, each)?,
        };
        Ok((Shape::List(element.into(), each.repetition), Type::Array(kind.into())))
    }
}

pub struct Assembly {
    pub schema: Arc<Schema>,
    parts: Vec<Part>,
}

impl Assembly {
    pub fn new(message: &Stored, conventions: Conventions) -> Result<Self> {
        let mut planner = Planner { conventions, columns: 0, time_unit: TimeUnit::default() };
        let (mut schema, parts) = planner.record(message, Place::default())?;
        schema.name = conventions.is_from_avro.then(|| message.name().to_owned());
        Ok(Self { schema: schema.into(), parts })
    }

    #[inline]
    pub fn read(&self, columns: &mut [Column], record: &mut Record) -> Result<()> {
        Row { columns, values_left: MAX_VALUES }.record(&self.schema, &self.parts, record)
    }
}

struct Row<'a> {
    columns: &'a mut [Column],
    values_left: usize,
}

impl Row<'_> {
    fn record(&mut self, schema: &Arc<Schema>, parts: &[Part], record: &mut Record) -> Result<()> {
        for ((field, part), value) in schema.fields().iter().zip(parts).zip(record.reuse(schema)) {
            self.value(part, value).map_err(|error| error.context(format_args!("field `{}`", field.name)))?;
        }
        Ok(())
    }

    #[inline]
    fn pass(&mut self, part: &Part) {
        self.columns[part.columns.clone()].iter_mut().for_each(Column::pass);
    }

    #[inline]
    fn value(&mut self, part: &Part, value: &mut Value) -> Result<()> {
        let column = &mut self.columns[part.columns.start];
        if column.definition() < part.defined {
            self.pass(part);
            *value = Value::Null;
            return Ok(());
        }
        if let Shape::Leaf(meaning) = &part.shape { column.take(meaning, value) } else { self.nested(part, value) }
    }

    fn nested(&mut self, part: &Part, value: &mut Value) -> Result<()> {
        match &part.shape {
            Shape::Leaf(_) => self.value(part, value)?,
            Shape::Record(schema, parts) => self.record(schema, parts, value.make_record())?,
            Shape::Union(members) => {
                *value = Value::Null;
                for member in members {
                    let is_present = self.columns[member.columns.start].definition() >= member.defined;
                    if is_present { self.value(member, value)? } else { self.pass(member) }
                }
            }
            Shape::List(element, later) => {
                let elements = value.make_array();
                let count = self.each(part, *later, |row, at| row.value(element, slot(elements, at)))?;
                elements.truncate(count);
            }
            Shape::Map(entry, later) => {
                let mut entries = if let Value::Map(old) = value { std::mem::take(old) } else { Vec::new() };
                let mut any_key = Value::Null;
                let count = self.each(part, *later, |row, at| {
                    let (key, value): &mut (Text, Value) = slot(&mut entries, at);
                    row.value(&entry[0], &mut any_key)?;
                    key.clear();
                    key.push_str(&any_key.to_text());
                    row.value(&entry[1], value)
                })?;
                entries.truncate(count);
                remove_repeated_keys(&mut entries);
                *value = Value::Map(entries);
            }
        }
        Ok(())
    }

    /// Visits the elements of a list or a map, and returns their number.
    fn each(
        &mut self,
        part: &Part,
        later: i16,
        mut visit: impl FnMut(&mut Self, usize) -> Result<()>,
    ) -> Result<usize> {
        let (first, mut count) = (part.columns.start, 0);
        if self.columns[first].definition() == part.defined {
            self.pass(part);
            return Ok(0);
        }
        while count == 0 || self.columns[first].repetition() == later {
            let left = self.values_left.checked_sub(part.columns.len());
            self.values_left = left.ok_or_else(|| Error::invalid(format!("it has more than {MAX_VALUES} values")))?;
            visit(self, count)?;
            count += 1;
        }
        Ok(count)
    }
}
