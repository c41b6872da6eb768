//! SyslogReader and Syslog5424Reader.

use std::ops::Range;
use std::sync::Arc;

use weir_api::Subject;
use weir_api::prelude::*;
use weir_record::{Decoder, Field, Formats, ReaderService, Record, Schema, Schemas, Text, Type, Value};
use weir_syslog::Message;

use crate::lines::Lines;

/// Reads each line as a syslog message of RFC 3164 or RFC 5424.
///
/// The fields are the strings `priority`, `severity`, `facility`, `version`, `timestamp`, `hostname` and `body`, which
/// is all that follows the host name. Blank lines are skipped, and any other line that is no message fails the item.
#[derive(Service)]
#[service(short = "syslog")]
pub struct SyslogReader {
    #[property(flatten)]
    settings: Settings,
}

/// Reads each line as a syslog message of RFC 5424.
///
/// The fields are the strings `priority`, `severity`, `facility`, `version`, `hostname`, `body`, `appName`, `procid`
/// and `messageid`; the timestamp `timestamp`; and `structuredData`, a map from each element's id to a map of its
/// parameters. The values of a repeated parameter are joined by commas. A `-` is null. Blank lines are skipped, and
/// any other line that is no message fails the item.
#[derive(Service)]
#[service(short = "syslog5424")]
pub struct Syslog5424Reader {
    #[property(flatten)]
    settings: Settings,
}

#[derive(Properties)]
struct Settings {
    /// The encoding. Bytes that are not valid in it become U+FFFD.
    #[property(default = "UTF-8")]
    character_set: Charset,
    /// Whether the field `_raw` gets the whole line.
    #[property(alias = "syslog-5424-reader-raw-message", default = "false")]
    raw_message: bool,
}

impl Provide for SyslogReader {
    type Service = ReaderService;

    fn provide(self, _: &mut Setup<'_>) -> Result<ReaderService> {
        self.settings.service(false)
    }
}

impl Provide for Syslog5424Reader {
    type Service = ReaderService;

    fn provide(self, _: &mut Setup<'_>) -> Result<ReaderService> {
        self.settings.service(true)
    }
}

impl Settings {
    fn service(self, is_5424: bool) -> Result<ReaderService> {
        let mut names = vec!["priority", "severity", "facility", "version", "timestamp", "hostname", "body"];
        names.extend(["appName", "procid", "messageid", "structuredData"].into_iter().filter(|_| is_5424));
        names.extend(self.raw_message.then_some("_raw"));
        let kind = |name| match name {
            "timestamp" if is_5424 => Type::Timestamp,
            "structuredData" => Type::Map(Type::Map(Type::String.into()).into()),
            _ => Type::String,
        };
        let mut schema = Schema::new(names.into_iter().map(|name| Field::new(name, kind(name))))?;
        schema.registered_as = Some(if is_5424 { "default-5424-schema" } else { "default-syslog-schema" }.into());
        let schema = Arc::new(schema);
        Ok(ReaderService::of_format(Schemas::Stated, Formats::default(), move || SyslogDecoder {
            lines: Lines::new(self.character_set),
            schema: Arc::clone(&schema),
            is_5424,
            has_raw: self.raw_message,
        }))
    }
}

struct SyslogDecoder {
    lines: Lines,
    schema: Arc<Schema>,
    is_5424: bool,
    has_raw: bool,
}

impl Decoder for SyslogDecoder {
    const IS_TEXTUAL: bool = false;

    fn open(&mut self, content: &Content, _: &dyn Subject, _: Option<&Arc<Schema>>) -> Result<Option<Arc<Schema>>> {
        self.lines.open(content).map(|()| Some(Arc::clone(&self.schema)))
    }

    fn next(&mut self, record: &mut Record) -> Result<bool> {
        let Some(line) = self.lines.next_filled()? else { return Ok(false) };
        let values = record.reuse(&self.schema);
        if fill(line, self.is_5424, values).is_none() {
            let format = if self.is_5424 { "RFC 5424" } else { "RFC 3164 or RFC 5424" };
            return Err(Error::invalid(format!(
                "{} is not a syslog message of {format}",
                Value::from(line).describe()
            )));
        }
        if let Some(raw) = values.last_mut().filter(|_| self.has_raw) {
            raw.set_str(line);
        }
        Ok(true)
    }

    fn close(&mut self) {
        self.lines.close();
    }
}

#[inline]
fn fill(line: &str, is_5424: bool, values: &mut [Value]) -> Option<()> {
    let message = Message::parse(line.as_bytes())?;
    let ([priority, severity, facility, version, timestamp, hostname, body], rest) = values.split_first_chunk_mut()?;
    let set = |value: &mut Value, range: Option<Range<usize>>| match range.map(|range| &line[range]) {
        Some(text) if !(is_5424 && text == "-") => value.set_str(text),
        _ => *value = Value::Null,
    };
    priority.set_str(&line[message.priority_digits.clone()]);
    severity.set_str(itoa::Buffer::new().format(message.severity()));
    facility.set_str(itoa::Buffer::new().format(message.facility()));
    set(version, message.version.clone());
    set(hostname, Some(message.hostname.clone()));
    if !is_5424 {
        set(timestamp, message.timestamp);
        body.set_str(&line[message.body]);
        return Some(());
    }
    let details = message.details(line.as_bytes())?;
    let [app_name, proc_id, msg_id, data] = rest.first_chunk_mut()?;
    *timestamp = match message.timestamp {
        Some(range) => Value::Timestamp(line[range].parse().ok()?),
        None => Value::Null,
    };
    match &line[details.text] {
        "" => *body = Value::Null,
        text => body.set_str(text.strip_prefix('\u{feff}').unwrap_or(text)),
    }
    set(app_name, Some(details.app_name));
    set(proc_id, Some(details.proc_id));
    set(msg_id, Some(details.msg_id));
    structured_data(&line[details.structured_data], data)
}

/// Overwrites a map, in the buffers that the last record left there.
struct MapFiller<'a> {
    entries: &'a mut Vec<(Text, Value)>,
    filled: usize,
}

impl<'a> MapFiller<'a> {
    /// With `goes_on`, what the map has stays.
    fn new(value: &'a mut Value, goes_on: bool) -> Self {
        if !matches!(value, Value::Map(_)) {
            *value = Value::Map(Vec::new());
        }
        let Value::Map(entries) = value else { unreachable!("it was just made one") };
        Self { filled: if goes_on { entries.len() } else { 0 }, entries }
    }

    /// The value under `key`, and whether it is from this record. Each key is compared with all before it, so
    /// there is a limit.
    fn entry(&mut self, key: &str) -> Option<(&mut Value, bool)> {
        const MOST_KEYS: usize = 1000;
        if let Some(index) = self.entries[..self.filled].iter().position(|(known, _)| known == key) {
            return Some((&mut self.entries[index].1, true));
        }
        match self.entries.get_mut(self.filled) {
            Some((old, _)) if old == key => {}
            Some((old, _)) => *old = key.into(),
            None => self.entries.push((key.into(), Value::Null)),
        }
        self.filled += 1;
        (self.filled <= MOST_KEYS).then(|| (&mut self.entries[self.filled - 1].1, false))
    }

    fn finish(self) {
        self.entries.truncate(self.filled);
    }
}

pub fn structured_data(mut text: &str, data: &mut Value) -> Option<()> {
    if text == "-" {
        *data = Value::Null;
        return Some(());
    }
    let mut elements = MapFiller::new(data, false);
    while let Some(element) = text.strip_prefix('[') {
        let id;
        (id, text) = element.split_at(element.bytes().position(|byte| matches!(byte, b' ' | b']'))?);
        let (element, is_repeated) = elements.entry(id)?;
        let mut parameters = MapFiller::new(element, is_repeated);
        loop {
            text = text.trim_ascii_start();
            if let Some(rest) = text.strip_prefix(']') {
                text = rest;
                break;
            }
            let (name, rest) = text.split_at(text.bytes().position(|byte| matches!(byte, b'=' | b']'))?);
            let (value, is_repeated) = parameters.entry(name)?;
            if !is_repeated {
                value.set_str("");
            }
            let Value::String(value) = value else { return None };
            value.extend(is_repeated.then_some(','));
            text = parameter_value(rest.strip_prefix("=\"")?, value)?;
        }
        parameters.finish();
    }
    elements.finish();
    Some(())
}

/// Appends a value up to its closing quote, and returns what follows that.
fn parameter_value<'a>(mut text: &'a str, value: &mut Text) -> Option<&'a str> {
    loop {
        let at = text.bytes().position(|byte| matches!(byte, b'"' | b'\\'))?;
        value.push_str(&text[..at]);
        let (kept, length) = match &text.as_bytes()[at..] {
            [b'"', ..] => return Some(&text[at + 1..]),
            [_, escaped @ (b'"' | b'\\' | b']'), ..] => (char::from(*escaped), 2),
            _ => ('\\', 1),
        };
        value.push(kept);
        text = &text[at + length..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{read, reading};

    #[test]
    fn reads_both_formats_as_strings() {
        let rig = reading(SyslogReader::DESCRIPTOR, &[("Raw Message", "true"), ("Character Set", "ISO-8859-1")]);
        let expected = [
            "{'priority':'34','severity':'2','facility':'4','version':null,'timestamp':'Oct  1 22:14:15',\
             'hostname':'h','body':'su: ä','_raw':'<34>Oct  1 22:14:15 h su: ä'}",
            "{'priority':'7','severity':'7','facility':'0','version':'1','timestamp':null,\
             'hostname':'-','body':'a - - - x','_raw':'<7>1 - - a - - - x'}",
        ];
        assert_eq!(read(rig.clone(), b"<34>Oct  1 22:14:15 h su: \xe4\r\n \n<7>1 - - a - - - x"), expected);
        assert_eq!(read(rig, "<7>1 - h x\nno"), ["record 2: `no` is not a syslog message of RFC 3164 or RFC 5424"]);
    }

    #[test]
    fn reads_structured_data_and_leaves_none_for_the_next_record() {
        let lines = [
            r#"<165>1 1970-01-01T01:00:01.5+01:00 h a 1 m [x k="\"\]\\\n" l="1" l="2"][y][x m=""] "#,
            "\u{feff}text\n<165>1 - - - - - [z l=\"3\"] -\n<165>1 - - - - - -",
        ];
        let records = read(reading(Syslog5424Reader::DESCRIPTOR, &[]), lines.concat());
        let start = "{'priority':'165','severity':'5','facility':'20','version':'1',";
        let nulls = "'appName':null,'procid':null,'messageid':null";
        let expected = [
            format!(
                "{start}'timestamp':1500,'hostname':'h','body':'text','appName':'a','procid':'1','messageid':'m',{}",
                r"'structuredData':{'x':{'k':'\']\\\\n','l':'1,2','m':''},'y':{}}}"
            ),
            format!(
                "{start}'timestamp':null,'hostname':null,'body':'-',{nulls},'structuredData':{{'z':{{'l':'3'}}}}}}"
            ),
            format!("{start}'timestamp':null,'hostname':null,'body':null,{nulls},'structuredData':null}}"),
        ];
        assert_eq!(records, expected);
        for line in ["<1>Oct 11 22:14:15 h x", "<1>1 2024-02-30T00:00:00Z h a - - -", "<1>1 - h a - - [x k=v]"] {
            assert!(read(reading(Syslog5424Reader::DESCRIPTOR, &[]), line)[0].ends_with("of RFC 5424"), "{line}");
        }
    }

    #[test]
    fn reads_the_public_samples() {
        let Some(folder) = weir_testkit::corpus("records/syslog") else { return };
        for reader in [SyslogReader::DESCRIPTOR, Syslog5424Reader::DESCRIPTOR] {
            let sample = |name| read(reading(reader, &[]), std::fs::read(folder.join(name)).unwrap());
            for (name, count) in [("log_all.txt", 1), ("log_mix.txt", 3)] {
                assert_eq!(sample(name).iter().filter(|it| it.contains("'hostname':'loggregator'")).count(), count);
            }
            assert!(sample("log_mix_in_error.txt")[0].starts_with("record 2: `POISONPILL"));
        }
    }
}
