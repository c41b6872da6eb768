use std::sync::Arc;

use weir_api::Subject;
use weir_api::prelude::*;
use weir_record::avro::AvroSchema;
use weir_record::avro::container::MAGIC;
use weir_record::{
    By, Conformer, Formats, GivenSchema, Mode, ReaderService, Record, RecordReader, Schema, SchemaRegistry,
    SchemaSource,
};

use crate::datums::Datums;

/// Reads Avro: a file with its schema, or bare records end to end if a schema is given.
///
/// Every codec and logical type of Avro 1.12 is read. A local timestamp is taken to be in the device's time zone, a
/// `big-decimal` becomes text, a `duration` stays 12 bytes, and a timestamp after 30 December 9999 becomes its
/// milliseconds. A file must agree with a schema that is given. If it holds a union of records, each gets the fields
/// of them all.
///
/// A block may have 64 MiB, a string or a bare record 16 MiB, and a record 2,000,000 values, nested 200 deep. Past
/// 64 MiB a file may unpack to 2,000 times its size. It is tested against Apache Avro's Java library.
#[derive(Service)]
#[service(short = "avro")]
#[inert("Cache Size", "the latest schemas are always kept")]
#[inert("Fast Reader Enabled", "there is one reader")]
pub struct AvroReader {
    /// Where the schema comes from.
    #[property(default = "embedded-avro-schema")]
    schema_access_strategy: Strategy,
    #[property(flatten)]
    given: GivenSchema,
}

#[derive(Choice, Clone, Copy)]
enum Strategy {
    /// The content is an Avro file, which has the schema in its header.
    #[choice(name = "embedded-avro-schema", alias = "Use Embedded Avro Schema", alias = "embedded")]
    Embedded,
    /// `Schema Name` is looked up in `Schema Registry`.
    #[choice(name = "schema-name", alias = "Use 'Schema Name' Property")]
    Name,
    /// `Schema Text` is the schema.
    #[choice(name = "schema-text-property", alias = "Use 'Schema Text' Property")]
    Text,
    /// The content starts with the id of a schema in `Schema Registry`, a ConfluentSchemaRegistry.
    #[choice(
        name = "confluent-encoded",
        alias = "Confluent Content-Encoded Schema Reference",
        alias = "schema-reference-reader"
    )]
    Confluent,
}

impl Provide for AvroReader {
    type Service = ReaderService;

    fn provide(self, setup: &mut Setup<'_>) -> Result<ReaderService> {
        let (source, registry) = match self.schema_access_strategy {
            Strategy::Embedded => (self.given.source(None, setup)?, None),
            Strategy::Name => (self.given.source(Some(By::Name), setup)?, None),
            Strategy::Text => (self.given.source(Some(By::Text), setup)?, None),
            Strategy::Confluent => (None, Some(self.given.registry_of_ids()?)),
        };
        Ok(ReaderService::new(move || Reading {
            source: source.clone(),
            registry: registry.clone(),
            datums: Datums::default(),
            stored: None,
            merged: None,
        }))
    }
}

/// Records come with their types, so nothing is left to convert.
struct Reading {
    source: Option<SchemaSource>,
    /// Present if the content names its schema by id.
    registry: Option<Service<SchemaRegistry>>,
    datums: Datums,
    stored: Option<Arc<AvroSchema>>,
    /// Present if the file holds a union of records.
    merged: Option<Arc<Schema>>,
}

impl RecordReader for Reading {
    fn open(&mut self, content: &Content, item: &dyn Subject, _: bool) -> Result<Arc<Schema>> {
        if let Some(registry) = &self.registry {
            let schema = registry.referred_to(self.datums.open_bare(content)?)?;
            self.stored = Some(Arc::clone(schema.stored()?));
            return Ok(schema);
        }
        let Some(source) = &self.source else {
            let stored = self.stored.insert(self.datums.open_file(content)?.1);
            self.merged = stored.merged_records()?;
            return self.merged.clone().map_or_else(|| stored.records().cloned(), Ok);
        };
        let given = source.get(item)?;
        let stored = self.stored.insert(Arc::clone(given.stored()?));
        if !content.seekable()?.fill_buf()?.starts_with(MAGIC) {
            self.datums.open_bare(content)?;
        } else if self.datums.open_file(content)?.1 != *stored {
            return Err(Error::invalid("the schema in the Avro file differs from the one that is given"));
        }
        Ok(given)
    }

    fn next(&mut self, record: &mut Record) -> Result<bool> {
        let Some(stored) = &self.stored else { return Ok(false) };
        let has_one = self.datums.next(|cursor| cursor.root(stored, record))?.is_some();
        if let Some(merged) = self.merged.as_ref().filter(|_| has_one) {
            Conformer { formats: &Formats::default(), mode: Mode::Arrange }.record(record, merged)?;
        }
        Ok(has_one)
    }

    fn close(&mut self) {
        self.datums.close();
    }

    fn is_slow(&self) -> bool {
        self.registry.is_some() || self.source.as_ref().is_some_and(SchemaSource::is_slow)
    }
}
