use std::collections::BTreeMap;
use std::sync::Arc;

use weir_api::host::{Blueprint, Given};
use weir_api::prelude::*;
use weir_api::{Descriptor, Property, ValueInfo};
use weir_expr::json::Json;
use weir_processors_csv::CsvReader;
use weir_processors_json::JsonTreeReader;
use weir_record::{Field, Reader, ReaderService, Schema, Type};

/// With it the JSON reader makes no pass of its own over all the records.
const NO_FIELDS: &str = r#"{"type":"record","name":"unknown","fields":[]}"#;

/// Finds the Avro schema of JSON or CSV content, as the readers of those formats do.
///
/// Every field may be null. A whole number in CSV is a `long`. A name that Avro forbids gets underscores, and keeps its
/// own spelling as an alias.
#[derive(Processor)]
#[route(success, "A new item with the schema.")]
#[route(original, "The item that was examined.")]
#[route(failure, "The content cannot be read, or has no fields.")]
#[route(unsupported_content, "The `mime.type` is that of neither format.", name = "unsupported content", role = failure)]
#[writes("inferred.avro.schema", "The schema, if it goes to an attribute.")]
#[writes("mime.type", "`application/avro-binary`, as in NiFi, if it goes to the content.")]
#[writes("filename", "That of the input, and `.avro`.")]
pub struct InferAvroSchema {
    /// Where the schema goes.
    #[property(default = "flowfile-content")]
    schema_output_destination: Destination,
    /// The format of the content.
    #[property(default = "use mime.type value")]
    input_content_type: ContentType,
    /// The names of the columns, separated by commas or by the delimiter, for CSV without a header.
    #[property(name = "CSV Header Definition")]
    header: Option<Expr>,
    /// Whether CSV starts with a header. `CSV Header Definition` still names the columns if it is given.
    #[property(name = "Get CSV Header Definition From Data", default = "true", native_default = "")]
    has_header: Option<bool>,
    /// How many lines stand above the table.
    #[property(name = "CSV Header Line Skip Count", default = "0", native_default = "")]
    skipped_lines: Option<Expr<u32>>,
    /// What separates values. Without it, a native flow finds it.
    #[property(name = "CSV delimiter", default = ",", native_default = "")]
    delimiter: Option<Expr>,
    /// The character that takes the meaning from a mark after it.
    #[property(name = "CSV Escape String", default = "\\", native_default = "")]
    escape: Option<Expr>,
    /// The character around a value that has separators.
    #[property(name = "CSV Quote String", default = "'", native_default = "\"")]
    quote: Option<Expr>,
    /// Whether the schema takes many lines.
    #[property(default = "true")]
    pretty_avro_output: bool,
    /// The name of the schema, with any namespace.
    #[property]
    avro_record_name: Expr<RecordName>,
    /// How many JSON records are examined; at least one is. Of CSV, all rows are.
    #[property(name = "Number Of Records To Analyze", default = "10")]
    sample_size: Expr<u64>,
    /// The encoding of CSV.
    #[property(default = "UTF-8")]
    charset: Expr,
}

#[derive(Choice, Clone, Copy)]
enum Destination {
    /// The content of a new item.
    #[choice(name = "flowfile-content")]
    Content,
    /// An attribute of a copy of the input.
    #[choice(name = "flowfile-attribute")]
    Attribute,
}

#[derive(Choice, Clone, Copy)]
enum ContentType {
    /// JSON for `application/json`, and CSV for `text/csv`.
    #[choice(name = "use mime.type value")]
    Stated,
    /// JSON.
    #[choice(name = "json")]
    Json,
    /// CSV.
    #[choice(name = "csv")]
    Csv,
}

#[derive(Clone)]
struct RecordName(String);

impl Property for RecordName {
    const INFO: ValueInfo = String::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        let is_name = |part: &str| {
            part.starts_with(|first: char| !first.is_ascii_digit())
                && part.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
        };
        let name = text.split('.').all(is_name).then(|| Self(text.to_owned()));
        name.ok_or_else(|| format!("`{text}` is not a name in Avro: use letters, digits and underscores"))
    }
}

struct Inferrer {
    settings: InferAvroSchema,
    json: Reader,
}

impl Build for InferAvroSchema {
    fn build(self, _: &mut Setup<'_>) -> Result<Task> {
        if self.has_header == Some(false) && self.header.is_none() {
            return Err(Error::property("CSV Header Definition", "it is needed if the data has no header"));
        }
        let json = reader(JsonTreeReader::DESCRIPTOR, [("Schema Text", Given::text(NO_FIELDS))].into())?;
        Ok(Task::splitter(Inferrer { settings: self, json }))
    }
}

/// A format's reader, as a native flow with these settings would have it.
fn reader(descriptor: &'static Descriptor, values: BTreeMap<&'static str, Given>) -> Result<Reader> {
    let (id, name, scope, dynamic) = Default::default();
    let blueprint =
        Blueprint { descriptor, id, name, dialect: Dialect::Native, has_input: false, scope, values, dynamic };
    let built = blueprint.build_service().map_err(|problems| {
        Error::invalid(Vec::from_iter(problems.into_iter().map(|problem| problem.message)).join("; "))
    })?;
    Ok(built.component.downcast::<ReaderService>().map_err(|_| Error::fatal("the service is no reader"))?.reader())
}

impl Inferrer {
    fn of_json(&mut self, input: &Item) -> Result<Vec<Field>> {
        let (mut schema, most) = (Arc::<Schema>::default(), self.settings.sample_size.get(input)?.into_owned().max(1));
        let mut records = self.json.open_content(&input.content(), input, true)?;
        while records.count < most
            && let Some(record) = records.next()?
        {
            Schema::widen(&mut schema, record)?;
        }
        Ok(schema.fields().to_vec())
    }

    fn of_csv(&self, input: &Item) -> Result<Vec<Field>> {
        let InferAvroSchema { header, has_header, skipped_lines, delimiter, escape, quote, charset, .. } =
            &self.settings;
        let text = |value: &Option<Expr>| value.as_ref().map(|value| value.text(input).map(String::from)).transpose();
        let (header, delimiter) = (text(header)?, text(delimiter)?);
        let values = [
            ("Treat First Line as Header", Some(has_header.unwrap_or(header.is_none()).to_string())),
            ("Skip Lines", skipped_lines.as_ref().map(|count| count.text(input).map(String::from)).transpose()?),
            ("Value Separator", delimiter.clone()),
            ("Escape Character", text(escape)?),
            ("Quote Character", text(quote)?),
            ("Character Set", Some(charset.text(input)?.into())),
        ];
        let values = values.into_iter().filter_map(|(name, value)| Some((name, Given::text(value?))));
        let mut fields = reader(CsvReader::DESCRIPTOR, values.collect())?.open(input)?.schema.fields().to_vec();
        if let Some(header) = header {
            let separator = delimiter.as_deref().filter(|delimiter| header.contains(delimiter)).unwrap_or(",");
            let names = Vec::from_iter(header.split(separator).map(str::trim));
            if names.len() != fields.len() {
                let (named, found) = (names.len(), fields.len());
                return Err(Error::invalid(format!(
                    "the header definition names {named} columns, and there are {found}"
                )));
            }
            fields.iter_mut().zip(names).for_each(|(field, name)| field.name = name.into());
        }
        fields.iter_mut().filter(|field| field.kind == Type::Int).for_each(|field| field.kind = Type::Long);
        Ok(fields)
    }

    fn spell(&self, fields: Vec<Field>, input: &Item) -> Result<String> {
        if fields.is_empty() {
            return Err(Error::invalid("the content has no fields"));
        }
        let mut schema = Schema::new(fields)?;
        schema.name = Some(self.settings.avro_record_name.get(input)?.into_owned().0);
        let compact = schema.to_avro();
        if !self.settings.pretty_avro_output {
            return Ok(compact.into_owned());
        }
        let mut pretty = Vec::new();
        Json::parse(&compact)?.write_pretty(&mut pretty);
        String::from_utf8(pretty).or_invalid("cannot write the schema")
    }
}

impl Splitter for Inferrer {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        let mime_type = input.get("mime.type").unwrap_or_default().to_ascii_lowercase();
        let fields = match (self.settings.input_content_type, mime_type.split(';').next().unwrap_or_default().trim()) {
            (ContentType::Json, _) | (ContentType::Stated, "application/json") => self.of_json(input)?,
            (ContentType::Csv, _) | (ContentType::Stated, "text/csv") => self.of_csv(input)?,
            (ContentType::Stated, other) => {
                let error = Error::invalid(format!("the mime.type `{other}` is neither application/json nor text/csv"));
                return Err(error.via(InferAvroSchema::UNSUPPORTED_CONTENT));
            }
        };
        let schema = self.spell(fields, input)?;
        let (mut result, attribute, value) = match self.settings.schema_output_destination {
            Destination::Attribute => (input.duplicate(), "inferred.avro.schema", &*schema),
            Destination::Content => (Item::from_bytes(schema.as_bytes()), "mime.type", "application/avro-binary"),
        };
        result.descend_from(input);
        result.set(attribute, value);
        result.set("filename", input.get("filename").unwrap_or_default() + ".avro");
        parts.push(result, InferAvroSchema::SUCCESS)?;
        Ok(Some(InferAvroSchema::ORIGINAL))
    }
}
