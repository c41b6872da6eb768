use std::borrow::Cow;
use std::ops::Range;

use weir_api::prelude::*;
use weir_expr::json::Json;
use weir_record::{Reader, ReaderService, Record, Value, Writer, WriterService};

use crate::specification::{Specification, SpecificationProperties};

/// Reshapes each record with a [Jolt](../jolt.md) specification.
///
/// A result that is a list gives one record for each element, and null gives none. Dates, times and bytes that are only
/// moved keep their type; functions see them as text.
///
/// Unlike NiFi, the schema that is written describes all the results rather than the first, and the first record may be
/// left out like any other.
#[derive(Processor)]
#[route(success, "The transformed records, as a new item.")]
#[route(failure, "The content cannot be read, or the specification cannot be applied.")]
#[route(original, "The input, once it is transformed.")]
#[writes("record.count", "The number of records written.")]
#[writes("mime.type", "The writer's content type.")]
#[refused("Custom Transformation Class Name", "Java classes cannot run here", alias = "jolt-record-custom-class")]
#[refused("Custom Module Directory", "Java classes cannot run here", alias = "jolt-record-custom-modules")]
pub struct JoltTransformRecord {
    #[property(flatten)]
    specification: SpecificationProperties,
    /// Reads the content. In a native flow a short name such as `json` or `csv` gives that format's defaults.
    #[property(alias = "jolt-record-record-reader")]
    record_reader: Service<ReaderService>,
    /// Writes the result. It takes short names too.
    #[property(alias = "jolt-record-record-writer")]
    record_writer: Service<WriterService>,
}

struct Transformer {
    specification: Specification,
    reader: Reader,
    writer: Writer,
    spellings: Spellings,
    result: Record,
}

impl Build for JoltTransformRecord {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        Ok(Task::splitter(Transformer {
            specification: self.specification.build()?,
            reader: self.record_reader.reader(),
            writer: self.record_writer.writer(setup.contents()),
            spellings: Spellings::default(),
            result: Record::default(),
        }))
    }
}

impl Splitter for Transformer {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        let Self { specification, reader, writer, spellings, result } = self;
        let (jolt, mut output) = (specification.for_item(input)?, input.duplicate());
        reader.rewrite(writer, &mut output, |record, _, set| {
            spellings.note_all(record);
            let transformed = jolt.apply(spellings.object(record.iter(), &mut 0))?;
            let results = if let Json::Array(all) = &transformed { all } else { std::slice::from_ref(&transformed) };
            results.iter().try_for_each(|json| match json {
                Json::Null => Ok(()),
                Json::Object(members) => spellings.fill(result, members).and_then(|()| set.write(result)),
                _ => Err(Error::invalid("the result is not an object, nor a list of objects")),
            })
        })?;
        parts.push(output, JoltTransformRecord::SUCCESS)?;
        Ok(Some(JoltTransformRecord::ORIGINAL))
    }

    fn is_slow(&self) -> bool {
        self.reader.is_slow()
    }
}

/// The text of a record's values that have none of their own, such as integers and dates.
///
/// A value that a specification only moves still points into this text afterwards. That is how it gets its type back.
#[derive(Default)]
struct Spellings {
    text: String,
    /// In the order of a walk through the record.
    values: Vec<(Range<usize>, Value)>,
}

impl Spellings {
    fn note_all(&mut self, record: &Record) {
        self.text.clear();
        self.values.clear();
        record.values().iter().for_each(|value| self.note(value));
    }

    fn note(&mut self, value: &Value) {
        let start = self.text.len();
        match value {
            Value::Missing | Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => return,
            Value::Array(elements) => return elements.iter().for_each(|element| self.note(element)),
            Value::Map(entries) => return entries.iter().for_each(|(_, value)| self.note(value)),
            Value::Record(record) => return record.values().iter().for_each(|value| self.note(value)),
            Value::Int(whole) => self.text.push_str(itoa::Buffer::new().format(*whole)),
            other => self.text.push_str(&other.to_text()),
        }
        self.values.push((start..self.text.len(), value.clone()));
        // Even an empty text gets an address of its own.
        self.text.push(' ');
    }

    fn object<'a>(&'a self, fields: impl Iterator<Item = (&'a str, &'a Value)>, next: &mut usize) -> Json<'a> {
        let mut members = Vec::with_capacity(fields.size_hint().0);
        let given = fields.filter(|(_, value)| !matches!(value, Value::Missing));
        members.extend(given.map(|(name, value)| (name.into(), self.json(value, next))));
        Json::Object(members)
    }

    fn json<'a>(&'a self, value: &'a Value, next: &mut usize) -> Json<'a> {
        match value {
            Value::Missing | Value::Null => Json::Null,
            Value::Bool(truth) => Json::Bool(*truth),
            Value::Number(spelling) => Json::Number(spelling.as_str().into()),
            Value::String(text) => Json::String(text.as_str().into()),
            Value::Array(elements) => Json::Array(elements.iter().map(|element| self.json(element, next)).collect()),
            Value::Map(entries) => self.object(entries.iter().map(|(key, value)| (key.as_str(), value)), next),
            Value::Record(record) => self.object(record.iter(), next),
            noted => {
                let text = self.text[self.values[*next].0.clone()].into();
                *next += 1;
                if noted.is_number() { Json::Number(text) } else { Json::String(text) }
            }
        }
    }

    fn fill(&self, record: &mut Record, members: &[(Cow<'_, str>, Json<'_>)]) -> Result<()> {
        let mut filler = record.fill();
        members.iter().try_for_each(|(name, json)| self.assign(filler.field(name), json))?;
        filler.finish()
    }

    fn assign(&self, value: &mut Value, json: &Json<'_>) -> Result<()> {
        match json {
            Json::Null => *value = Value::Null,
            Json::Bool(truth) => *value = Value::Bool(*truth),
            Json::Number(spelling) => {
                *value = self.origin(spelling).cloned().unwrap_or_else(|| Value::number(spelling))
            }
            Json::String(text) => match self.origin(text).filter(|origin| !origin.is_number()) {
                Some(origin) => value.clone_from(origin),
                None => value.set_str(text),
            },
            Json::Array(sources) => {
                let elements = value.make_array();
                elements.resize(sources.len(), Value::Null);
                elements.iter_mut().zip(sources).try_for_each(|(element, source)| self.assign(element, source))?;
            }
            Json::Object(members) => self.fill(value.make_record(), members)?,
        }
        Ok(())
    }

    fn origin(&self, text: &str) -> Option<&Value> {
        let start = text.as_ptr().addr().checked_sub(self.text.as_ptr().addr()).filter(|it| *it < self.text.len())?;
        let (range, value) = &self.values[self.values.binary_search_by_key(&start, |(range, _)| range.start).ok()?];
        (range.len() == text.len()).then_some(value)
    }
}
