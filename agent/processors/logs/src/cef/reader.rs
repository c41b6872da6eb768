//! CEFReader.

use std::sync::Arc;

use weir_api::Subject;
use weir_api::prelude::*;
use weir_record::{
    Decoder, Formats, GivenSchema, ReadStrategy, ReaderService, Record, Schema, Schemas, Type, Value, infer_from_text,
};

use super::values::check_locale;
use super::{Event, HEADER_FIELDS, Kind, Typing};
use crate::lines::Lines;

/// Reads each line as an event in the Common Event Format.
///
/// The fields are `version`, `deviceVendor`, `deviceProduct`, `deviceVersion`, `deviceEventClassId`, `name` and
/// `severity`, and one for each extension. Those in the format's dictionary get its types; addresses stay as they are
/// spelt. A time without a zone is in the device's, and one without a year is the latest that is not more than 30 days
/// ahead. Blank lines, and a syslog header before `CEF:`, are skipped.
#[derive(Service)]
#[service(name = "CEFReader", short = "cef")]
pub struct CefReader {
    /// Where the schema comes from.
    #[property(default = "infer-schema")]
    schema_access_strategy: ReadStrategy,
    #[property(flatten)]
    given: GivenSchema,
    /// Which fields an inferred schema has.
    #[property(default = "custom-extensions-inferred")]
    inference_strategy: Inference,
    /// A field that gets the whole line.
    #[property(expand)]
    raw_message_field: Option<String>,
    /// If given, a line that cannot be read does not fail the item, but becomes a record with the line in this field.
    #[property(alias = "invalid-message-field", expand)]
    invalid_field: Option<String>,
    /// The language of the names of months. Only English is known.
    #[property(name = "DateTime Locale", alias = "datetime-representation", default = "en-US", expand)]
    locale: String,
    /// Whether an extension without a value is null. If not, it is the empty text, and an error for a number or time.
    #[property(default = "false", native_default = "true")]
    accept_empty_extensions: bool,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum Inference {
    /// Those of the header.
    #[choice(name = "headers-only")]
    Headers,
    /// Those, and the extensions in the dictionary.
    #[choice(name = "headers-and-extensions")]
    Known,
    /// All, with other extensions as strings.
    #[choice(name = "custom-extensions-as-string", alias = "With custom extensions as strings")]
    Strings,
    /// All, with the types of other extensions inferred.
    #[choice(name = "custom-extensions-inferred", alias = "With custom extensions inferred")]
    Inferred,
}

struct Settings {
    header: Arc<Schema>,
    inference: Inference,
    raw_field: Option<String>,
    invalid_field: Option<String>,
    accepts_empty: bool,
    typing: Typing,
}

impl Provide for CefReader {
    type Service = ReaderService;

    fn provide(self, setup: &mut Setup<'_>) -> Result<ReaderService> {
        check_locale(&self.locale)?;
        let own_field = |property, name: Option<String>| match name.filter(|name| !name.is_empty()) {
            Some(name) if HEADER_FIELDS.contains(&&*name) || Kind::of(&name) != Kind::Custom => {
                Err(Error::property(property, format!("`{name}` is a field of the format")))
            }
            name => Ok(name),
        };
        let source = self.given.source(self.schema_access_strategy.by(), setup)?;
        let settings = Arc::new(Settings {
            header: Schema::of_names(HEADER_FIELDS, &Type::Any)?,
            inference: if source.is_some() { Inference::Strings } else { self.inference_strategy },
            raw_field: own_field("Raw Message Field", self.raw_message_field)?,
            invalid_field: own_field("Invalid Field", self.invalid_field)?,
            accepts_empty: self.accept_empty_extensions,
            typing: Typing::default(),
        });
        Ok(ReaderService::of_format(source.map_or(Schemas::Inferred, Schemas::Given), Formats::default(), move || {
            CefDecoder { lines: Lines::new(Charset::UTF_8), settings: Arc::clone(&settings) }
        }))
    }
}

impl Settings {
    fn fill(&self, line: &str, record: &mut Record) -> Result<()> {
        let event = Event::parse(line).map_err(Error::invalid)?;
        let mut filler = record.fill();
        let mut set = |key: &str, text: &str, kind, is_extension: bool| {
            let value = filler.field(key);
            if is_extension && text.is_empty() && self.accepts_empty {
                *value = Value::Null;
            } else if let Err(wanted) = self.typing.set(value, text, kind) {
                return Err(Error::invalid(format!("`{key}` is {}, not {wanted}", Value::from(text).describe())));
            } else if kind == Kind::Custom && self.inference == Inference::Inferred {
                infer_from_text(value);
            }
            Ok(())
        };
        for (name, text) in HEADER_FIELDS.into_iter().zip(&event.header) {
            set(name, text, if name == "version" { Kind::Whole } else { Kind::Text }, false)?;
        }
        for (key, text) in event.extensions().take_while(|_| self.inference != Inference::Headers) {
            match Kind::of(key) {
                Kind::Custom if self.inference == Inference::Known => {}
                Kind::Custom if HEADER_FIELDS.contains(&key) => {
                    set(&format!("extension_{key}"), &text, Kind::Custom, true)?
                }
                kind => set(key, &text, kind, true)?,
            }
        }
        if let Some(name) = &self.raw_field {
            filler.field(name).set_str(line);
        }
        if let Some(name) = self.invalid_field.as_ref().filter(|_| self.invalid_field != self.raw_field) {
            *filler.field(name) = Value::Null;
        }
        filler.finish()
    }
}

struct CefDecoder {
    lines: Lines,
    settings: Arc<Settings>,
}

impl Decoder for CefDecoder {
    const IS_TEXTUAL: bool = false;

    fn open(&mut self, content: &Content, _: &dyn Subject, _: Option<&Arc<Schema>>) -> Result<Option<Arc<Schema>>> {
        self.lines.open(content).map(|()| Some(Arc::clone(&self.settings.header)))
    }

    fn next(&mut self, record: &mut Record) -> Result<bool> {
        let Some(line) = self.lines.next_filled()? else { return Ok(false) };
        match (self.settings.fill(line, record), &self.settings.invalid_field) {
            (Ok(()), _) => {}
            (Err(_), Some(name)) => *record = Record::from_pairs([(name, line.into())])?,
            (Err(error), None) => {
                return Err(error.context(format_args!("{} is not a CEF event", Value::from(line).describe())));
            }
        }
        Ok(true)
    }

    fn close(&mut self) {
        self.lines.close();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{read, reading};

    const HEADER: &str = "{'version':0,'deviceVendor':'a|b','deviceProduct':'p','deviceVersion':'1.0',\
                          'deviceEventClassId':'7','name':'n','severity':'3'";

    fn extensions(settings: &[(&str, &str)], extensions: &str) -> String {
        let line = format!(r"<1>Oct 12 04:16:11 h CEF:0|a\|b|p|1.0|7|n|3|{extensions}");
        read(reading(CefReader::DESCRIPTOR, settings), line).concat().replace(HEADER, "")
    }

    #[test]
    fn reads_extensions() {
        let strategy = |name| [("Inference Strategy", name)];
        let cases: &[(&[_], _, _)] = &[
            (&[], "", "}"),
            (&[], r"msg=a b\=c\\ d|e\nf  request=/x?a=1&b=2", r",'msg':'a b=c\\ d|e\nf','request':'/x?a=1&b=2'}"),
            (
                &[],
                "spt=80 cfp1=1.50 rt=1500 cs1=7 own=7 cn1=",
                ",'spt':80,'cfp1':1.50,'rt':1500,'cs1':'7','own':7,'cn1':null}",
            ),
            (&[], "name=x", ",'extension_name':'x'}"),
            (&strategy("headers-only"), "spt=80 own=7", "}"),
            (&strategy("headers-and-extensions"), "spt=80 own=7", ",'spt':80}"),
            (&strategy("custom-extensions-as-string"), "spt=80 own=7", ",'spt':80,'own':'7'}"),
        ];
        for (settings, text, expected) in cases {
            assert_eq!(extensions(settings, text), *expected);
        }
    }

    #[test]
    fn a_bad_line_fails_the_item_or_gets_a_field() {
        assert!(extensions(&[], "spt=http").ends_with("is not a CEF event: `spt` is `http`, not a whole number"));
        assert!(extensions(&[], "loose text").ends_with("do not start with `key=`"));
        assert!(extensions(&[("Accept Empty Extensions", "false")], "cn1=").ends_with("not a whole number"));
        let rig = reading(CefReader::DESCRIPTOR, &[("Invalid Field", "bad"), ("Raw Message Field", "raw")]);
        let records = read(rig, "CEF:0|a|b|c|d|e|1|\nno");
        assert!(records[0].ends_with("'raw':'CEF:0|a|b|c|d|e|1|','bad':null}"), "{records:?}");
        assert!(records[1].ends_with("'severity':null,'raw':null,'bad':'no'}"), "{records:?}");
        assert!(reading(CefReader::DESCRIPTOR, &[("Invalid Field", "msg")]).problems().contains("of the format"));
        assert!(reading(CefReader::DESCRIPTOR, &[("DateTime Locale", "fr-FR")]).problems().contains("English"));
    }

    #[test]
    fn reads_the_public_samples() {
        let Some(folder) = weir_testkit::corpus("records/cef") else { return };
        for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let text = std::fs::read_to_string(&path).unwrap();
            let records = read(reading(CefReader::DESCRIPTOR, &[]), &text);
            if path.ends_with("misformatted-row.txt") {
                assert!(records[0].starts_with("record 2: ") && records[0].ends_with("fewer than seven fields"));
            } else {
                let events = records.iter().filter(|record| record.contains("'deviceVendor':'Company'"));
                assert_eq!(events.count(), text.matches("CEF:").count(), "{path:?}: {records:?}");
            }
        }
    }
}
