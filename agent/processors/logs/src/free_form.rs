//! FreeFormTextRecordSetWriter.

use std::borrow::Cow;
use std::sync::Arc;

use weir_api::prelude::*;
use weir_api::{Property, Subject};
use weir_record::{DatePattern, Encoder, Formats, Record, Schema, Value, WriterService, append_encoded};

/// Writes a line of text for each record, with `mime.type` `text/plain`.
///
/// A timestamp is ISO 8601, or in an imported flow `yyyy-MM-dd HH:mm:ss` in the device's time zone.
#[derive(Service, Clone)]
pub struct FreeFormTextRecordSetWriter {
    /// The line. A name in an expression is a field of the record or, if that is absent or null, an attribute.
    #[property]
    text: Expr,
    /// The encoding. A character that it lacks is an error.
    #[property(default = "UTF-8")]
    character_set: Charset,
}

impl Provide for FreeFormTextRecordSetWriter {
    type Service = WriterService;

    fn provide(self, setup: &mut Setup<'_>) -> Result<WriterService> {
        let timestamp_format = DatePattern::parse("yyyy-MM-dd HH:mm:ss").ok();
        let formats = (setup.dialect() != Dialect::Native).then(|| Formats { timestamp_format, ..Formats::default() });
        Ok(WriterService::inheriting(move || FreeForm {
            settings: self.clone(),
            formats: formats.clone(),
            attributes: Attributes::new(),
        }))
    }
}

struct FreeForm {
    settings: FreeFormTextRecordSetWriter,
    formats: Option<Formats>,
    attributes: Attributes,
}

struct Fields<'a>(&'a Record, &'a FreeForm);

impl Subject for Fields<'_> {
    fn attribute(&self, name: &str) -> Option<Cow<'_, str>> {
        match (self.0.get(name), &self.1.formats) {
            (Value::Missing | Value::Null, _) => self.1.attributes.get(name).map(Cow::from),
            (moment @ Value::Timestamp(_), Some(formats)) => Some(formats.text(moment)),
            (value, _) => Some(value.to_text()),
        }
    }

    fn for_each_attribute(&self, visit: &mut dyn FnMut(&str, &str)) {
        let fields = self.0.iter().filter(|(_, value)| !value.is_null());
        let attributes = self.1.attributes.iter().filter(|(name, _)| self.0.get(name).is_null());
        for name in fields.map(|(name, _)| name).chain(attributes.map(|(name, _)| name)) {
            visit(name, &self.attribute(name).unwrap_or_default());
        }
    }
}

impl Encoder for FreeForm {
    const NEEDS_SCHEMA: bool = false;

    fn mime_type(&self) -> &str {
        "text/plain"
    }

    fn begin(&mut self, _schema: &Arc<Schema>, item: &dyn Subject, _out: &mut Vec<u8>) -> Result<()> {
        self.attributes.clear();
        item.for_each_attribute(&mut |name, value| self.attributes.set(name, value));
        Ok(())
    }

    fn write(&mut self, record: &Record, out: &mut Vec<u8>) -> Result<()> {
        append_encoded(&self.settings.text.text(&Fields(record, self))?, self.settings.character_set, out)?;
        append_encoded("\n", self.settings.character_set, out)
    }

    fn finish(&mut self, _out: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Syslog5424Reader, testing::reading};

    #[test]
    fn a_field_goes_before_an_attribute_unless_it_is_null() {
        let text = [("Text", "${timestamp} ${hostname:toUpper()} ${appName} ${site}")];
        let rig = reading(Syslog5424Reader::DESCRIPTOR, &[]);
        let rig = rig.service("Record Writer", FreeFormTextRecordSetWriter::DESCRIPTOR, &text);
        let attributes = [("hostname", "no"), ("appName", "none"), ("site", "7")];
        let out = rig.input_with("<1>1 2024-02-03T04:05:06Z h a - - -\n<1>1 - i - - - -", &attributes).run();
        assert_eq!(out.texts("success"), ["2024-02-03T04:05:06Z H a 7\n I none 7\n"]);
        assert_eq!(out.one("success").attribute("mime.type"), "text/plain");
    }
}
