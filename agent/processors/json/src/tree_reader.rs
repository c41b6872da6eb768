use std::sync::Arc;

use weir_api::Subject;
use weir_api::prelude::*;
use weir_record::json::ValueParser;
use weir_record::{Decoder, Formats, GivenSchema, ReadStrategy, ReaderService, Record, Schema, Schemas};

use crate::objects::{Objects, Parsing, Start};

const LARGE_RECORD: usize = 64 * 1024;

/// Reads JSON objects as records: an array of them, one on each line, or simply one after another.
///
/// The content may have any size. It is UTF-8, or UTF-16 with a byte order mark. Numbers keep their spelling. Of two
/// members with one name, the later counts. A `null` in place of a record is skipped, and any other value is an error.
#[derive(Service)]
#[service(short = "json", short = "jsonl")]
pub struct JsonTreeReader {
    /// Where the schema comes from.
    #[property(default = "infer-schema")]
    schema_access_strategy: ReadStrategy,
    #[property(flatten)]
    given: GivenSchema,
    /// Where the records are. In a native flow, giving `Starting Field Name` selects `NESTED_FIELD`.
    #[property(default = "ROOT_NODE")]
    starting_field_strategy: StartingField,
    /// The field, at any depth, whose object or array holds the records. Content without it fails in a native flow,
    /// and has no records in an imported one.
    #[property]
    starting_field_name: Option<String>,
    /// What a given schema describes, if the records are in a nested field.
    #[property(default = "SELECTED_PART")]
    schema_application_strategy: Described,
    #[property(flatten)]
    parsing: Parsing,
    #[property(flatten)]
    formats: Formats,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum StartingField {
    /// The outermost objects are the records.
    #[choice(name = "ROOT_NODE")]
    Root,
    /// The records are in `Starting Field Name`, and the rest is left out.
    #[choice(name = "NESTED_FIELD")]
    Nested,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum Described {
    /// The records.
    #[choice(name = "SELECTED_PART")]
    Part,
    /// The whole document.
    #[choice(name = "WHOLE_JSON", alias = "Whole Document")]
    Whole,
}

impl Provide for JsonTreeReader {
    type Service = ReaderService;

    fn provide(self, setup: &mut Setup<'_>) -> Result<ReaderService> {
        let is_native = setup.dialect() == Dialect::Native;
        let name = self.starting_field_name.filter(|name| !name.is_empty());
        let name = match self.starting_field_strategy {
            StartingField::Nested => Some(name.ok_or("`NESTED_FIELD` needs one").or_blame("Starting Field Name")?),
            StartingField::Root => name.filter(|_| is_native && !setup.is_set("Starting Field Strategy")),
        };
        let schemas = match (self.given.source(self.schema_access_strategy.by(), setup)?, &name) {
            (Some(source), Some(name)) if self.schema_application_strategy == Described::Whole => {
                Schemas::Given(source.narrowed_to(name).or_blame("Starting Field Name")?)
            }
            (source, _) => source.map_or(Schemas::Inferred, Schemas::Given),
        };
        let (start, parsing) = (name.map(|name| Start { name, is_required: is_native }), self.parsing);
        Ok(ReaderService::of_format(schemas, self.formats, move || TreeDecoder {
            objects: Objects::new(&parsing, start.clone()),
            longest_string: parsing.max_string_length.as_usize(),
        }))
    }
}

struct TreeDecoder {
    objects: Objects,
    longest_string: usize,
}

impl Decoder for TreeDecoder {
    const IS_TEXTUAL: bool = false;

    fn open(&mut self, content: &Content, _: &dyn Subject, _: Option<&Arc<Schema>>) -> Result<Option<Arc<Schema>>> {
        self.objects.open(content).map(|()| None)
    }

    fn next(&mut self, record: &mut Record) -> Result<bool> {
        // Each field would otherwise keep the longest buffer that it ever needed.
        if self.objects.last_size > LARGE_RECORD {
            *record = Record::default();
        }
        Ok(self.objects.next(|reader| ValueParser::new(self.longest_string).record(reader, record))?.is_some())
    }

    fn close(&mut self) {
        self.objects.close();
    }
}
