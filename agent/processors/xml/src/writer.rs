//! XMLRecordSetWriter.

use std::sync::Arc;

use weir_api::Subject;
use weir_api::prelude::*;
use weir_record::json::Suppress;
use weir_record::{Encoder, Formats, Record, Schema, Value, WriteSchema, WriterService, append_encoded};

use crate::markup::Markup;

/// Writes each record as an XML element, with a child for each field. A null is an empty element.
///
/// A character that XML does not allow in a name or in text is written by its code: the field `net weight` becomes
/// `<net_x0020_weight>`. Text that the character set lacks is written as references.
#[derive(Service)]
#[service(name = "XMLRecordSetWriter", short = "xml")]
pub struct XmlRecordSetWriter {
    #[property(flatten)]
    schema: WriteSchema,
    #[property(flatten)]
    formats: Formats,
    /// The element around the records. Without it, a second record is an error.
    #[property(name = "Name of Root Tag", alias = "root_tag_name", native_default = "records")]
    root_tag: Option<String>,
    /// The element of each record. The default is the schema's name, or else `record`.
    #[property(name = "Name of Record Tag", alias = "record_tag_name")]
    record_tag: Option<String>,
    /// Which fields without a value are left out.
    #[property(name = "Suppress Null Values", alias = "suppress_nulls", default = "never-suppress")]
    suppress: Suppress,
    /// Whether each element gets an indented line.
    #[property(name = "Pretty Print XML", default = "false")]
    is_pretty: bool,
    /// Whether to leave out `<?xml ...?>`.
    #[property(name = "Omit XML Declaration", default = "false")]
    omits_declaration: bool,
    /// How an array is written.
    #[property(name = "Wrap Elements of Arrays", alias = "array_wrapping", default = "no-wrapping")]
    wrapping: Wrapping,
    /// The name that `Wrap Elements of Arrays` uses.
    #[property]
    array_tag_name: Option<String>,
    /// The encoding of the output.
    #[property(default = "UTF-8")]
    character_set: Charset,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum Wrapping {
    /// The field's element is repeated.
    #[choice(name = "no-wrapping")]
    None,
    /// The field's element is repeated within one named by `Array Tag Name`.
    #[choice(name = "use-property-as-wrapper")]
    Outside,
    /// The field's element holds one named by `Array Tag Name` for each value.
    #[choice(name = "use-property-for-elements")]
    Inside,
}

impl Provide for XmlRecordSetWriter {
    type Service = WriterService;

    fn provide(self, setup: &mut Setup<'_>) -> Result<WriterService> {
        if self.wrapping != Wrapping::None && self.array_tag_name.is_none() {
            return Err(Error::property("Array Tag Name", "wrapping the elements of arrays needs one"));
        }
        let (schema, formats, settings) = (self.schema.clone(), self.formats.clone(), Arc::new(self));
        schema.service(setup, formats, move || XmlEncoder {
            markup: Markup::new(settings.character_set, settings.is_pretty),
            settings: Arc::clone(&settings),
            record_tag: String::new(),
            has_record: false,
        })
    }
}

impl XmlRecordSetWriter {
    fn is_suppressed(&self, value: &Value) -> bool {
        match (self.suppress, value) {
            (Suppress::Never, _) => false,
            (Suppress::Missing, _) => matches!(value, Value::Missing),
            (Suppress::Always, Value::Array(values)) => values.iter().all(|value| self.is_suppressed(value)),
            (Suppress::Always, Value::Record(record)) => record.values().iter().all(|value| self.is_suppressed(value)),
            (Suppress::Always, Value::Map(entries)) => entries.iter().all(|(_, value)| self.is_suppressed(value)),
            (Suppress::Always, _) => value.is_null(),
        }
    }

    fn field(&self, name: &str, value: &Value, markup: &mut Markup) {
        match value {
            _ if self.is_suppressed(value) => {}
            Value::Array(values) => self.array(name, values, markup),
            // As in NiFi, where bytes are an array of signed numbers.
            Value::Bytes(bytes) => {
                let numbers: Vec<_> = bytes.iter().map(|&byte| Value::Int((byte as i8).into())).collect();
                self.array(name, &numbers, markup);
            }
            _ => self.element(name, value, markup),
        }
    }

    fn array(&self, name: &str, values: &[Value], markup: &mut Markup) {
        let tag = self.array_tag_name.as_deref().unwrap_or(name);
        let (wrapper, each) = match self.wrapping {
            Wrapping::None => (None, name),
            Wrapping::Outside => (Some(tag), name),
            Wrapping::Inside => (Some(name), tag),
        };
        wrapper.inspect(|wrapper| markup.open(wrapper));
        values.iter().filter(|value| !self.is_suppressed(value)).for_each(|value| self.element(each, value, markup));
        wrapper.inspect(|wrapper| markup.close(wrapper));
    }

    fn element(&self, name: &str, value: &Value, markup: &mut Markup) {
        markup.open(name);
        match value {
            Value::String(text) | Value::Number(text) => markup.text(text),
            Value::Int(whole) => markup.out.push_str(itoa::Buffer::new().format(*whole)),
            Value::Record(record) => record.iter().for_each(|(name, value)| self.field(name, value, markup)),
            Value::Map(entries) => entries.iter().for_each(|(name, value)| self.field(name, value, markup)),
            Value::Array(_) | Value::Bytes(_) => self.field(name, value, markup),
            other => markup.text(&self.formats.text(other)),
        }
        markup.close(name);
    }
}

struct XmlEncoder {
    settings: Arc<XmlRecordSetWriter>,
    markup: Markup,
    record_tag: String,
    has_record: bool,
}

impl XmlEncoder {
    fn flush(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let result = append_encoded(&self.markup.out, self.settings.character_set, out);
        self.markup.out.clear();
        result
    }
}

impl Encoder for XmlEncoder {
    const NEEDS_SCHEMA: bool = false;

    fn mime_type(&self) -> &str {
        "application/xml"
    }

    fn begin(&mut self, schema: &Arc<Schema>, _: &dyn Subject, out: &mut Vec<u8>) -> Result<()> {
        let (settings, markup) = (&*self.settings, &mut self.markup);
        let schema_name = schema.name.as_deref().and_then(|name| name.rsplit('.').next());
        let tag = settings.record_tag.as_deref().or(schema_name).or(schema.registered_as.as_deref());
        tag.unwrap_or("record").clone_into(&mut self.record_tag);
        self.has_record = false;
        markup.reset();
        let mut charset = settings.character_set.name();
        if charset.starts_with("UTF-16") {
            markup.out.push('\u{feff}');
            charset = "UTF-16";
        }
        if !settings.omits_declaration {
            markup.out.extend(["<?xml version=\"1.0\" encoding=\"", charset, "\"?>"]);
            markup.end_line();
        }
        settings.root_tag.as_ref().inspect(|root| markup.open(root));
        self.flush(out)
    }

    fn write(&mut self, record: &Record, out: &mut Vec<u8>) -> Result<()> {
        if std::mem::replace(&mut self.has_record, true) && self.settings.root_tag.is_none() {
            return Err(Error::invalid("more than one record needs a `Name of Root Tag`"));
        }
        self.markup.open(&self.record_tag);
        record.iter().for_each(|(name, value)| self.settings.field(name, value, &mut self.markup));
        self.markup.close(&self.record_tag);
        self.flush(out)
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        self.settings.root_tag.as_ref().inspect(|root| self.markup.close(root));
        self.markup.end_line();
        self.flush(out)
    }
}
