//! ParseCEF.

use std::net::IpAddr;

use jiff::tz::TimeZone;
use weir_api::prelude::*;
use weir_expr::date::DateFormat;
use weir_record::json::{JsonStyle, Suppress};
use weir_record::{Formats, MAX_RECORD_SIZE, Record, Value};

use super::values::check_locale;
use super::{Event, HEADER_FIELDS, Kind, Typing};

/// Reads the content as one event in the Common Event Format, into JSON or attributes.
///
/// The JSON has the objects `header` and `extension`. Values are read as CEFReader reads them, and times are written
/// like `2017-01-12T12:23:45.000+0000`. A syslog header before `CEF:` is skipped. Content over 16 MiB fails, and so does
/// content with several events, which CEFReader takes.
///
/// Unlike in NiFi, addresses stay as they are spelt, and no text is refused for its length.
#[derive(Processor)]
#[processor(name = "ParseCEF")]
#[route(success, "The event was read.")]
#[route(failure, "The content is not one valid event.")]
#[writes("cef.header.*", "Each field of the header, if the destination is attributes.")]
#[writes("cef.extension.*", "Each extension, if the destination is attributes.")]
#[writes("mime.type", "`application/json`, if the destination is the content.")]
pub struct ParseCef {
    /// Where the fields go.
    #[property(alias = "FIELDS_DESTINATION", default = "flowfile-content")]
    parsed_fields_destination: Destination,
    /// Whether the JSON has the whole message as `_raw`.
    #[property(name = "Append Raw Message to JSON", default = "true")]
    appends_raw: bool,
    /// Whether extensions that the format's dictionary lacks are kept.
    #[property(default = "false", native_default = "true")]
    include_custom_extensions: bool,
    /// Whether an extension without a value is null. If not, it is the empty text, and no valid number or time.
    #[property(default = "false", native_default = "true")]
    accept_empty_extensions: bool,
    /// Whether an event fails for a number, time, port or address that is not one. If not, such a value stays text.
    #[property(name = "Validate the CEF Event", alias = "VALIDATE_DATA", default = "true")]
    validates: bool,
    /// The zone in which times are written.
    #[property(alias = "TIME_REPRESENTATION", default = "Local Timezone (system Default)")]
    timezone: Zone,
    /// The language of the names of months. Only English is known.
    #[property(name = "DateTime Locale", alias = "DATETIME_REPRESENTATION", default = "en-US")]
    locale: String,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum Destination {
    /// JSON replaces the content.
    #[choice(name = "flowfile-content")]
    Content,
    /// Each field becomes an attribute.
    #[choice(name = "flowfile-attribute")]
    Attributes,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum Zone {
    /// Universal time.
    #[choice(name = "UTC")]
    Utc,
    /// The device's.
    #[choice(name = "Local Timezone (system Default)", alias = "local")]
    Local,
}

struct Parser {
    settings: ParseCef,
    typing: Typing,
    zone: TimeZone,
    time_format: DateFormat,
    formats: Formats,
    parsed: Record,
    name: String,
}

impl Build for ParseCef {
    fn build(self, _: &mut Setup<'_>) -> Result<Task> {
        check_locale(&self.locale)?;
        Ok(Task::transform(Parser {
            zone: if self.timezone == Zone::Utc { TimeZone::UTC } else { TimeZone::system() },
            time_format: DateFormat::new("yyyy-MM-dd'T'HH:mm:ss.SSSZ")?,
            settings: self,
            typing: Typing::default(),
            formats: Formats::default(),
            parsed: Record::default(),
            name: String::new(),
        }))
    }
}

/// The error says what the value of an address or a port should have been.
fn check_range(key: &str, text: &str) -> Result<(), &'static str> {
    let is_octet = |part: &str| part.len() == 2 && part.bytes().all(|byte| byte.is_ascii_hexdigit());
    match key {
        "spt" | "dpt" | "sourceTranslatedPort" | "destinationTranslatedPort" if text.parse::<u16>().is_err() => {
            Err("a port")
        }
        "src" | "dst" | "dvc" | "agt" | "c6a1" | "c6a2" | "c6a3" | "c6a4" if text.parse::<IpAddr>().is_err() => {
            Err("an IP address")
        }
        "smac" | "dmac" | "dvcmac" | "amac"
            if !matches!(text.len(), 17 | 23) || !text.split([':', '-']).all(is_octet) =>
        {
            Err("a MAC address")
        }
        _ => Ok(()),
    }
}

impl Parser {
    fn set(&self, value: &mut Value, key: &str, text: &str, kind: Kind) -> Result<()> {
        match check_range(key, text).and_then(|()| self.typing.set(value, text, kind)) {
            Err(wanted) if self.settings.validates => {
                return Err(Error::invalid(format!("`{key}` is {}, not {wanted}", Value::from(text).describe())));
            }
            Err(_) => value.set_str(text),
            Ok(()) => {}
        }
        if let Value::Timestamp(moment) = *value {
            value.set_str(&self.time_format.format(moment, &self.zone));
        }
        Ok(())
    }

    fn fill(&self, message: &str, parsed: &mut Record) -> Result<()> {
        let event = Event::parse(message).map_err(Error::invalid)?;
        if message.trim_ascii().lines().skip(1).any(|line| Event::parse(line).is_ok()) {
            return Err(Error::invalid("there are several; split the lines first, or use CEFReader"));
        }
        let mut whole = parsed.fill();
        let mut header = whole.field("header").make_record().fill();
        for (name, text) in HEADER_FIELDS.into_iter().zip(&event.header) {
            self.set(header.field(name), name, text, if name == "version" { Kind::Whole } else { Kind::Text })?;
        }
        header.finish()?;
        let mut extensions = whole.field("extension").make_record().fill();
        for (key, text) in event.extensions() {
            match Kind::of(key) {
                Kind::Custom if !self.settings.include_custom_extensions => {}
                _ if text.is_empty() && self.settings.accept_empty_extensions => *extensions.field(key) = Value::Null,
                kind => self.set(extensions.field(key), key, &text, kind)?,
            }
        }
        extensions.finish()?;
        if self.settings.appends_raw && self.settings.parsed_fields_destination == Destination::Content {
            whole.field("_raw").set_str(message);
        }
        whole.finish()
    }
}

impl Transform for Parser {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        if item.len() > MAX_RECORD_SIZE as u64 {
            return Err(Error::invalid("a CEF event may have at most 16 MiB"));
        }
        let mut parsed = std::mem::take(&mut self.parsed);
        self.fill(&Charset::UTF_8.decode_file(&item.read()?), &mut parsed)
            .map_err(|error| error.context("the content is not a CEF event"))?;
        if self.settings.parsed_fields_destination == Destination::Content {
            item.write_content(|out| {
                JsonStyle { formats: &self.formats, suppress: Suppress::Never }.write_record(&parsed, out)
            });
            item.set("mime.type", "application/json");
        } else {
            for (part, fields) in parsed.iter() {
                let Value::Record(fields) = fields else { continue };
                for (key, value) in fields.iter() {
                    self.name.clear();
                    self.name.extend(["cef.", part, ".", key]);
                    item.set(&self.name, value.to_text());
                }
            }
        }
        if item.bytes().is_some() {
            self.parsed = parsed;
        }
        Ok(ParseCef::SUCCESS)
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;

    const EVENT: &str = r"CEF:0|a\|b|p|1.0|7|n|Low|rt=Feb 09 2015 00:27:43 UTC spt=80 src=10.0.0.1 msg=x\=1 y own=é";

    fn rig() -> Rig {
        Rig::new(ParseCef::DESCRIPTOR).set("TIME_REPRESENTATION", "UTC")
    }

    #[test]
    fn writes_json_or_attributes() {
        let json = rig().set("APPEND_RAW_MESSAGE_TO_JSON", false).input(format!("\u{feff}{EVENT}\r\n")).outcome();
        assert_eq!(
            json.unwrap().replace('"', "'"),
            "{'header':{'version':0,'deviceVendor':'a|b','deviceProduct':'p','deviceVersion':'1.0',\
             'deviceEventClassId':'7','name':'n','severity':'Low'},'extension':{'rt':'2015-02-09T00:27:43.000+0000',\
             'spt':80,'src':'10.0.0.1','msg':'x=1 y','own':'é'}}"
        );
        assert!(rig().input(EVENT).outcome().unwrap().contains(r#""_raw":"CEF:0|"#));
        let out = rig().dialect(Dialect::Java).set("FIELDS_DESTINATION", "flowfile-attribute").input(EVENT).run();
        let item = out.one("success");
        assert_eq!((item.attribute("cef.header.severity"), item.attribute("cef.extension.spt")), ("Low", "80"));
        assert_eq!((item.get("cef.extension.own"), item.text().as_str()), (None, EVENT));
    }

    #[test]
    fn says_why_an_event_is_not_valid() {
        let cases = [("dpt=70000", "not a port"), ("dst=x", "IP address"), ("smac=1", "MAC"), ("end=soon", "a time")];
        for (extension, cause) in cases {
            let event = format!("{EVENT} {extension}");
            assert!(rig().input(&event).outcome().unwrap_err().contains(cause));
            assert!(rig().set("VALIDATE_DATA", false).input(&event).outcome().is_ok());
        }
        assert!(rig().input(format!("{EVENT}\n{EVENT}")).outcome().unwrap_err().contains("several"));
    }

    #[test]
    fn damaged_events_are_read_or_fail() {
        let out = weir_rig::damaged(EVENT.as_bytes(), 500).fold(rig(), Rig::input).run();
        assert_eq!(out.on("success").len() + out.on("failure").len(), 500);
    }
}
