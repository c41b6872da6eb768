mod check;

use std::sync::Arc;

use weir_api::prelude::*;
use weir_record::{
    By, Conformer, Formats, GivenSchema, Mode, Reader, RecordIo, RecordSet, Schema, SchemaSource, Writer, WriterService,
};

use self::check::{Check, Faults};

/// Sorts the records of an item into those that follow a schema and those that do not.
///
/// A writer's own schema is not used. Valid records are written with the one that they follow, and invalid ones with the
/// reader's; either is widened where a record would otherwise lose a field or a value. A format that has only text, such as CSV,
/// takes its types from the reader's schema wherever the text allows.
#[derive(Processor)]
#[route(valid, "The records that follow the schema, if there are any.")]
#[route(invalid, "The other records, if there are any.")]
#[route(failure, "A record cannot be read or written. The item is unchanged.")]
#[writes("mime.type", "The writer's media type.")]
#[writes("record.count", "The number of records.")]
pub struct ValidateRecord {
    #[property(flatten)]
    io: RecordIo,
    /// Writes the invalid records. Without it, `Record Writer` does.
    #[property(name = "Record Writer for Invalid Records", alias = "invalid-record-writer")]
    invalid_writer: Option<Service<WriterService>>,
    /// Which schema the records must follow.
    #[property(default = "reader-schema")]
    schema_access_strategy: Access,
    #[property(flatten)]
    given: GivenSchema,
    /// Whether a record may have fields that the schema lacks.
    #[property(default = "true")]
    allow_extra_fields: bool,
    /// Whether a value must have its field's type. If not, one that can be converted is valid, and is converted.
    #[property(default = "true")]
    strict_type_checking: bool,
    /// First converts the values to the types of the reader's schema. One that cannot be converted stays as it is.
    #[property(alias = "Force Types From Reader's Schema", alias = "coerce-types", default = "false")]
    force_types_from_reader_schema: bool,
    /// An attribute for the invalid records, to name the fields that were missing, extra or of the wrong type.
    #[property(name = "Validation Details Attribute Name")]
    details_attribute: Option<Expr>,
    /// The most characters of that attribute.
    #[property(name = "Maximum Validation Details Length", default = "1024")]
    details_length: Expr<usize>,
}

#[derive(Choice, Clone, Copy)]
enum Access {
    /// The reader's.
    #[choice(name = "reader-schema", alias = "Use Reader's Schema")]
    Reader,
    /// `Schema Name` is looked up in `Schema Registry`.
    #[choice(name = "schema-name", alias = "schema-name-property", alias = "Use 'Schema Name' Property")]
    Name,
    /// `Schema Text` is the schema.
    #[choice(name = "schema-text-property", alias = "Use 'Schema Text' Property")]
    Text,
}

struct Validator {
    reader: Reader,
    valid_writer: Writer,
    invalid_writer: Writer,
    source: Option<SchemaSource>,
    check: Check,
    forces_types: bool,
    details_attribute: Option<Expr>,
    details_length: Expr<usize>,
}

impl Build for ValidateRecord {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let (reader, valid_writer) = self.io.build(setup);
        let own_writer = self.invalid_writer.map(|service| service.writer(setup.contents()));
        let by = match self.schema_access_strategy {
            Access::Reader => None,
            Access::Name => Some(By::Name),
            Access::Text => Some(By::Text),
        };
        Ok(Task::splitter(Validator {
            reader,
            valid_writer,
            invalid_writer: own_writer.unwrap_or_else(|| self.io.build(setup).1),
            source: self.given.source(by, setup)?,
            check: Check { allows_extra_fields: self.allow_extra_fields, is_strict: self.strict_type_checking },
            forces_types: self.force_types_from_reader_schema,
            details_attribute: self.details_attribute,
            details_length: self.details_length,
        }))
    }
}

/// A set that begins with its first record.
struct Pile<'a>(&'a Writer, Option<RecordSet<'a>>);

impl<'a> Pile<'a> {
    fn set(&mut self, input: &Item, schema: &Arc<Schema>) -> Result<&mut RecordSet<'a>> {
        match &mut self.1 {
            Some(set) => Ok(set),
            none => Ok(none.insert(self.0.begin_lossless(input, schema)?)),
        }
    }

    fn finish(self, input: &Item) -> Result<Option<Item>> {
        let Some(set) = self.1 else { return Ok(None) };
        let mut item = input.child();
        set.finish(&mut item).map(|()| Some(item))
    }
}

impl Splitter for Validator {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        let (content, formats) = (input.content(), Formats::default());
        let conformer = Conformer { formats: &formats, mode: Mode::Convert };
        let mut sort = || {
            let mut records = self.reader.open_content(&content, input, true)?;
            let read_schema = Arc::clone(&records.schema);
            let schema = self.source.as_ref().map_or(Ok(Arc::clone(&read_schema)), |source| source.get(input))?;
            let (mut valid, mut invalid) = (Pile(&self.valid_writer, None), Pile(&self.invalid_writer, None));
            let mut faults = Faults::default();
            records.each(|record| {
                if self.forces_types {
                    conformer.where_possible(record, &read_schema, |_| true);
                }
                if self.check.passes(record, &schema, &mut faults) {
                    conformer.where_possible(record, &schema, |_| true);
                    valid.set(input, &schema)?.write(record)
                } else {
                    invalid.set(input, &read_schema)?.write(record)
                }
            })?;
            Ok((valid.finish(input)?, invalid.finish(input)?, faults))
        };
        let (valid, invalid, faults) = self.valid_writer.attempt(|| self.invalid_writer.attempt(&mut sort))?;
        if let Some(valid) = valid {
            parts.push(valid, ValidateRecord::VALID)?;
        }
        if let Some(mut invalid) = invalid {
            let name = self.details_attribute.as_ref().map(|name| name.text(input)).transpose()?;
            if let Some(name) = name.filter(|name| !name.is_empty()) {
                let length = *self.details_length.get(input)?;
                invalid.set(&name, faults.to_string().chars().take(length).collect::<String>());
            }
            parts.push(invalid, ValidateRecord::INVALID)?;
        }
        Ok(None)
    }

    fn is_slow(&self) -> bool {
        self.reader.is_slow() || self.source.as_ref().is_some_and(SchemaSource::is_slow)
    }
}
