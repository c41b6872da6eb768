use std::ops::Range;
use std::sync::Arc;

use weir_api::Subject;
use weir_api::prelude::*;
use weir_expr::json::Picker;
use weir_expr::json_path::JsonPath;
use weir_record::json::{self, ValueParser};
use weir_record::{Decoder, Formats, GivenSchema, ReadStrategy, ReaderService, Record, Schema, Schemas, Type, Value};

use crate::objects::{Objects, Parsing};

/// An object up to this size cannot have too many values.
const SMALL_OBJECT: usize = 1024 * 1024;

/// Makes a record of each JSON object, with one JSONPath for each field.
///
/// It finds the objects as JsonTreeReader does. A path that finds nothing leaves its field missing, and one that can
/// match many values gives an array. An inferred schema describes what the paths found.
#[derive(Service)]
pub struct JsonPathReader {
    /// Where the schema comes from.
    #[property(default = "infer-schema")]
    schema_access_strategy: ReadStrategy,
    #[property(flatten)]
    given: GivenSchema,
    #[property(flatten)]
    parsing: Parsing,
    #[property(flatten)]
    formats: Formats,
    /// A field's name, and its JSONPath, such as `$.address.city`.
    #[property(dynamic)]
    fields: Dynamic<String>,
}

impl Provide for JsonPathReader {
    type Service = ReaderService;

    fn provide(self, setup: &mut Setup<'_>) -> Result<ReaderService> {
        if self.fields.is_empty() {
            return Err(Error::fatal("give at least one field and its JSONPath as a dynamic property"));
        }
        let compile = |(name, path): &(String, String)| JsonPath::new(path).or_blame(name);
        let paths = self.fields.iter().map(compile).collect::<Result<Arc<[_]>>>()?;
        let names = Schema::of_names(self.fields.iter().map(|(name, _)| name), &Type::Any)?;
        let mut picker = Picker::default();
        let places: Option<Vec<_>> = paths.iter().map(|path| Some(picker.add(path.keys()?))).collect();
        let (source, parsing) = (self.given.source(self.schema_access_strategy.by(), setup)?, self.parsing);
        Ok(ReaderService::of_format(source.map_or(Schemas::Inferred, Schemas::Given), self.formats, move || {
            PathDecoder {
                objects: Objects::new(&parsing, None),
                longest_string: parsing.max_string_length.as_usize(),
                names: Arc::clone(&names),
                paths: Arc::clone(&paths),
                picker: picker.clone(),
                places: places.clone(),
                picked: Vec::new(),
            }
        }))
    }
}

struct PathDecoder {
    objects: Objects,
    longest_string: usize,
    names: Arc<Schema>,
    paths: Arc<[JsonPath]>,
    picker: Picker,
    /// Each path's place in `picked`, if the picker can serve them all.
    places: Option<Vec<usize>>,
    picked: Vec<Option<Range<usize>>>,
}

impl Decoder for PathDecoder {
    const IS_TEXTUAL: bool = false;

    fn open(&mut self, content: &Content, _: &dyn Subject, _: Option<&Arc<Schema>>) -> Result<Option<Arc<Schema>>> {
        self.objects.open(content).map(|()| Some(Arc::clone(&self.names)))
    }

    fn next(&mut self, record: &mut Record) -> Result<bool> {
        let filled = self.objects.next(|reader| {
            let start = reader.at;
            self.picker.pick_next(reader, &mut self.picked)?;
            let end = reader.at;
            // Only the parser of values knows the limits, so a long object passes through it first.
            if end - start > self.longest_string.min(SMALL_OBJECT) {
                reader.at = start;
                ValueParser::new(self.longest_string).record(reader, &mut Record::default())?;
            }
            if let Some(places) = &self.places {
                for (place, value) in places.iter().zip(record.reuse(&self.names)) {
                    let Some(found) = &self.picked[*place] else {
                        *value = Value::Missing;
                        continue;
                    };
                    reader.at = found.start;
                    ValueParser::new(self.longest_string).value(reader, value)?;
                }
                reader.at = end;
                return Ok(Ok(()));
            }
            reader.at = start;
            let object = reader.value()?;
            Ok(self.paths.iter().zip(record.reuse(&self.names)).try_for_each(|(path, value)| {
                path.read(&object)?.map_or(Ok(Value::Missing), |found| json::to_value(&found)).map(|it| *value = it)
            }))
        })?;
        Ok(filled.transpose()?.is_some())
    }

    fn close(&mut self) {
        self.objects.close();
    }
}
