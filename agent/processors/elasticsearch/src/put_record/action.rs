//! The lines of a `_bulk` request for one record. Whatever comes from the record is written as a JSON string.

use std::borrow::Cow;
use std::num::NonZeroUsize;

use weir_api::Property;
use weir_api::prelude::*;
use weir_expr::json::{Json, write_string};
use weir_record::{Formats, Record, RecordPath, Value, json};

use super::document::{DocumentWriter, number_if_digits};

const LONGEST_ID: usize = 512;

type PathProperty = Expr<Option<BlankOr>>;

/// A path, or nothing where an expression gives a blank.
#[derive(Clone)]
struct BlankOr(Option<RecordPath>);

impl Property for BlankOr {
    const INFO: weir_api::ValueInfo = RecordPath::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        (!text.trim().is_empty()).then(|| RecordPath::parse(text)).transpose().map(Self)
    }
}

#[derive(Properties)]
pub(super) struct ActionProperties {
    /// The index, alias or data stream.
    #[property(alias = "el-rest-fetch-index")]
    index: Expr,
    /// What is done with each record.
    #[property(alias = "put-es-record-index-op", default = "index")]
    index_operation: Expr<Operation>,
    /// The document type. Elasticsearch 5 and 6 need one; Elasticsearch 8 and OpenSearch 2 refuse it. In a native flow,
    /// where `type` names the processor, write `document_type`.
    #[property(name = "Document Type", alias = "Type", alias = "el-rest-type")]
    kind: Option<Expr>,
    /// The most records in a request. A request also ends once it has 2 MiB.
    #[property(alias = "put-es-record-batch-size", default = "100", native_default = "1000")]
    batch_size: Expr<NonZeroUsize>,
    /// The field with the document's id. Where there is none, the cluster makes one up.
    #[property(name = "ID Record Path", alias = "put-es-record-id-path")]
    id_path: PathProperty,
    /// Keep that field in the document. The fields of the other paths are left out, except as below.
    #[property(
        name = "Retain Record Path ID Field",
        alias = "Retain ID (Record Path)",
        alias = "put-es-record-retain-id-field",
        default = "false"
    )]
    retains_id: Expr<bool>,
    /// A field that overrides `Index Operation`.
    #[property(alias = "put-es-record-index-op-path")]
    index_operation_record_path: PathProperty,
    /// A field that overrides `Index`.
    #[property(alias = "put-es-record-index-record-path")]
    index_record_path: PathProperty,
    /// A field that overrides `Document Type`.
    #[property(alias = "put-es-record-type-record-path")]
    type_record_path: PathProperty,
    /// The `@timestamp` of documents that have none.
    #[property(alias = "put-es-record-at-timestamp")]
    timestamp_value: Option<Expr>,
    /// A field that overrides `Timestamp Value`.
    #[property(alias = "put-es-record-at-timestamp-path")]
    timestamp_record_path: PathProperty,
    /// Keep that field in the document.
    #[property(
        name = "Retain Record Timestamp",
        alias = "Retain @timestamp (Record Path)",
        alias = "put-es-record-retain-at-timestamp-field",
        default = "false"
    )]
    retains_timestamp: Expr<bool>,
    /// A field with the script of an update or upsert: a record, a map or JSON text. The cluster runs it.
    #[property(alias = "put-es-record-script-path")]
    script_record_path: PathProperty,
    /// A field that is true if an upsert's script also runs on a new document.
    #[property(alias = "put-es-record-scripted-upsert-path")]
    scripted_upsert_record_path: PathProperty,
    /// A field with the document's `dynamic_templates`, in the same forms as a script. It needs Elasticsearch 7.13.
    #[property(alias = "put-es-record-dynamic-templates-path")]
    dynamic_templates_record_path: PathProperty,
    /// The longest JSON text that is read from those fields.
    #[property(name = "Max JSON Field String Length", default = "20 MB")]
    longest_json: Size,
}

#[derive(Choice, Clone, Copy, PartialEq)]
pub(super) enum Operation {
    /// Adds a document, unless its id is taken. Data streams need this.
    #[choice(name = "create")]
    Create,
    /// Deletes a document.
    #[choice(name = "delete")]
    Delete,
    /// Adds or replaces a document.
    #[choice(name = "index")]
    Index,
    /// Changes fields of a document that exists.
    #[choice(name = "update")]
    Update,
    /// Changes fields of a document, or adds it.
    #[choice(name = "upsert")]
    Upsert,
}

/// The settings as they are for one item.
pub(super) struct Actions<'a> {
    pub batch_size: usize,
    index: Cow<'a, str>,
    operation: Operation,
    kind: Cow<'a, str>,
    timestamp: Option<Value>,
    id_path: Field,
    operation_path: Field,
    index_path: Field,
    kind_path: Field,
    timestamp_path: Field,
    script_path: Field,
    scripted_upsert_path: Field,
    templates_path: Field,
    extra_paths: Vec<(&'a str, Field)>,
    longest_json: usize,
}

struct Field {
    path: Option<RecordPath>,
    is_retained: bool,
}

impl ActionProperties {
    pub fn for_item<'a>(&'a self, item: &'a Item, extras: &'a Dynamic<Expr>) -> Result<Actions<'a>> {
        let field = |path: &PathProperty, is_retained: bool| -> Result<Field> {
            Ok(Field { path: path.get(item)?.into_owned().and_then(|path| path.0), is_retained })
        };
        let text = |it: &'a Option<Expr>| it.as_ref().map_or(Ok("".into()), |it| it.text(item));
        let extra = |(name, path): &'a (String, Expr)| {
            let path = BlankOr::parse(&path.text(item)?).or_invalid(format_args!("BULK:{name}"))?.0;
            Ok((name.as_str(), Field { path, is_retained: false }))
        };
        let timestamp = text(&self.timestamp_value)?;
        Ok(Actions {
            batch_size: self.batch_size.get(item)?.get(),
            index: self.index.text(item)?,
            operation: *self.index_operation.get(item)?,
            kind: text(&self.kind)?,
            timestamp: (!timestamp.is_empty()).then(|| number_if_digits((*timestamp).into())),
            id_path: field(&self.id_path, *self.retains_id.get(item)?)?,
            operation_path: field(&self.index_operation_record_path, false)?,
            index_path: field(&self.index_record_path, false)?,
            kind_path: field(&self.type_record_path, false)?,
            timestamp_path: field(&self.timestamp_record_path, *self.retains_timestamp.get(item)?)?,
            script_path: field(&self.script_record_path, false)?,
            scripted_upsert_path: field(&self.scripted_upsert_record_path, false)?,
            templates_path: field(&self.dynamic_templates_record_path, false)?,
            extra_paths: extras.iter().map(extra).collect::<Result<_>>()?,
            longest_json: self.longest_json.as_usize(),
        })
    }
}

impl Field {
    /// The first value that the path selects, unless that is null.
    #[inline]
    fn value<'r>(&'r self, record: &'r Record, document: &mut DocumentWriter) -> Result<Option<Cow<'r, Value>>> {
        let Some(path) = &self.path else { return Ok(None) };
        let found = path.first(record)?.filter(|value| !value.is_null());
        match &found {
            Some(Cow::Borrowed(value)) if !self.is_retained => document.take(value),
            Some(Cow::Owned(_)) if !self.is_retained => {
                if let Some(location) = path.locate(record)?.first() {
                    location.visit(record, |field| document.take(&field.value()));
                }
            }
            _ => {}
        }
        Ok(found)
    }

    /// A value that is not blank.
    #[inline]
    fn text<'r>(&'r self, record: &'r Record, document: &mut DocumentWriter) -> Result<Option<Cow<'r, str>>> {
        let text = match self.value(record, document)? {
            None => return Ok(None),
            Some(value) if !value.is_scalar() => return Err(self.fault("a single value")),
            Some(Cow::Borrowed(value)) => value.to_text(),
            Some(Cow::Owned(value)) => value.to_text().into_owned().into(),
        };
        Ok(Some(text).filter(|text| !text.trim().is_empty()))
    }

    /// An object with members, as JSON on one line.
    fn object(&self, record: &Record, document: &mut DocumentWriter, longest: usize) -> Result<Option<String>> {
        let Some(value) = self.value(record, document)? else { return Ok(None) };
        let text = match &*value {
            Value::String(text) if text.len() > longest => {
                return Err(self.fault("within Max JSON Field String Length"));
            }
            Value::String(text) => text.to_string(),
            other => json::to_string(other, &Formats::default()),
        };
        match Json::parse(&text) {
            Ok(Json::Object(mut members)) => {
                // A schema gives each script the fields of all the others.
                members.retain(|(_, value)| *value != Json::Null);
                Ok((!members.is_empty()).then(|| Json::Object(members).to_string()))
            }
            _ => Err(self.fault("a record, a map or the text of a JSON object")),
        }
    }

    fn fault(&self, wanted: &str) -> Error {
        Error::invalid(format!("the field {} must be {wanted}", self.path.as_ref().map_or("", RecordPath::as_str)))
    }
}

impl Actions<'_> {
    /// Appends the record's lines, and returns its operation. After an error, part of them may have been appended.
    pub fn write(&self, record: &Record, document: &mut DocumentWriter, out: &mut Vec<u8>) -> Result<Operation> {
        document.start_record();
        let operation = match self.operation_path.text(record, document)? {
            Some(name) => Operation::parse(&name).or_invalid("the operation")?,
            None => self.operation,
        };
        self.write_action(operation, record, document, out)?;
        let own_timestamp = self.timestamp_path.value(record, document)?.map(|it| number_if_digits(it.into_owned()));
        let script = self.script_path.object(record, document, self.longest_json)?;
        let is_scripted =
            self.scripted_upsert_path.text(record, document)?.is_some_and(|it| bool::parse(&it) == Ok(true));
        let mut wrapped = |before: &str, after: &str| {
            out.extend_from_slice(before.as_bytes());
            document.write(record, own_timestamp.as_ref().or(self.timestamp.as_ref()), out);
            out.extend_from_slice(after.as_bytes());
        };
        match (operation, script) {
            (Operation::Delete, _) => {}
            (Operation::Create | Operation::Index, _) => wrapped("", "\n"),
            (Operation::Update, None) => wrapped("{\"doc\":", "}\n"),
            (Operation::Upsert, None) => wrapped("{\"doc_as_upsert\":true,\"doc\":", "}\n"),
            (Operation::Update, Some(script)) => out.extend(format!("{{\"script\":{script}}}\n").bytes()),
            (Operation::Upsert, Some(script)) => {
                wrapped(&format!("{{\"script\":{script},\"scripted_upsert\":{is_scripted},\"upsert\":"), "}\n");
            }
        }
        Ok(operation)
    }

    fn write_action(
        &self,
        operation: Operation,
        record: &Record,
        document: &mut DocumentWriter,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let member = |out: &mut Vec<u8>, name: &str, value: &str| {
            out.push(b',');
            write_string(out, name);
            out.push(b':');
            write_string(out, value);
        };
        let (index, id) = (self.index_path.text(record, document)?, self.id_path.text(record, document)?);
        let own_kind = self.kind_path.text(record, document)?;
        let kind = own_kind.as_deref().or(Some(self.kind.trim()).filter(|kind| !kind.is_empty()));
        out.extend_from_slice(match operation {
            Operation::Create => b"{\"create\":{\"_index\":",
            Operation::Delete => b"{\"delete\":{\"_index\":",
            Operation::Index => b"{\"index\":{\"_index\":",
            Operation::Update | Operation::Upsert => b"{\"update\":{\"_index\":",
        });
        match index.as_deref().unwrap_or(&self.index) {
            "" => return Err(Error::invalid("the index has no name")),
            index => write_string(out, index),
        }
        // For these the cluster would refuse the whole request.
        match &id {
            Some(id) if id.len() > LONGEST_ID => return Err(Error::invalid("the id is longer than 512 bytes")),
            Some(id) => member(out, "_id", id),
            None if matches!(operation, Operation::Create | Operation::Index) => {}
            None => return Err(Error::invalid("an update or a delete needs an id")),
        }
        kind.inspect(|kind| member(out, "_type", kind));
        if let Some(templates) = self.templates_path.object(record, document, self.longest_json)? {
            out.extend(format!(",\"dynamic_templates\":{templates}").bytes());
        }
        for (name, field) in &self.extra_paths {
            let is_written =
                *name == "_index" || (*name == "_id" && id.is_some()) || (*name == "_type" && kind.is_some());
            field.text(record, document)?.filter(|_| !is_written).inspect(|value| member(out, name, value));
        }
        out.extend_from_slice(b"}}\n");
        Ok(())
    }
}
