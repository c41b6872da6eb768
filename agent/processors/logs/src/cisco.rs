//! CiscoEmblemSyslogMessageReader.

use std::sync::Arc;

use weir_api::Subject;
use weir_api::prelude::*;
use weir_record::{Decoder, Field, Formats, ReaderService, Record, Schema, Schemas, Type, Value};

use crate::lines::Lines;

/// Reads each line as a message of a Cisco device: `%FACILITY-SEVERITY-MNEMONIC: text`, after an optional header.
///
/// It takes the EMBLEM format and the plain ones of ASA, IOS and NX-OS. The fields are the numbers `priority`, `sequence`
/// and `severity`, and the strings `timestamp` (as it is spelt), `hostname`, `facility`, `subfacility`, `mnemonic` (on
/// a firewall, the message's number) and `message`. What a line lacks is null. If a relay has added a time and a host,
/// the device's own are preferred. Blank lines are skipped, and any other line that is no message fails the item.
///
/// Cloudera's reader of this name has no public source. The properties and fields here are weir's own, and were tested
/// on lines written after Cisco's format, not on a device's.
#[derive(Service)]
#[service(short = "cisco")]
pub struct CiscoEmblemSyslogMessageReader {
    /// The encoding. Bytes that are not valid in it become U+FFFD.
    #[property(default = "UTF-8")]
    character_set: Charset,
    /// Whether the field `_raw` gets the whole line.
    #[property(default = "false")]
    raw_message: bool,
}

const FIELDS: [&str; 10] = [
    "priority",
    "sequence",
    "timestamp",
    "hostname",
    "facility",
    "subfacility",
    "severity",
    "mnemonic",
    "message",
    "_raw",
];

impl Provide for CiscoEmblemSyslogMessageReader {
    type Service = ReaderService;

    fn provide(self, _: &mut Setup<'_>) -> Result<ReaderService> {
        let field = |name: &&str| match *name {
            "priority" | "sequence" | "severity" => Field::new(*name, Type::Long),
            _ => Field::new(*name, Type::String),
        };
        let schema = Arc::new(Schema::new(FIELDS[..9 + usize::from(self.raw_message)].iter().map(field))?);
        Ok(ReaderService::of_format(Schemas::Stated, Formats::default(), move || CiscoDecoder {
            lines: Lines::new(self.character_set),
            schema: Arc::clone(&schema),
        }))
    }
}

struct CiscoDecoder {
    lines: Lines,
    schema: Arc<Schema>,
}

impl Decoder for CiscoDecoder {
    const IS_TEXTUAL: bool = false;

    fn open(&mut self, content: &Content, _: &dyn Subject, _: Option<&Arc<Schema>>) -> Result<Option<Arc<Schema>>> {
        self.lines.open(content).map(|()| Some(Arc::clone(&self.schema)))
    }

    fn next(&mut self, record: &mut Record) -> Result<bool> {
        let Some(line) = self.lines.next_filled()? else { return Ok(false) };
        let Some(parts) = parse(line) else {
            let line = Value::from(line).describe();
            return Err(Error::invalid(format!("{line} has no `%FACILITY-SEVERITY-MNEMONIC:` of a Cisco message")));
        };
        for ((value, text), field) in record.reuse(&self.schema).iter_mut().zip(parts).zip(self.schema.fields()) {
            match field.kind {
                Type::String if !text.is_empty() => value.set_str(text),
                _ => *value = text.parse().map_or(Value::Null, Value::Int),
            }
        }
        Ok(true)
    }

    fn close(&mut self) {
        self.lines.close();
    }
}

/// The text of each of [`FIELDS`], empty if it is absent.
fn parse(line: &str) -> Option<[&str; 10]> {
    memchr::memchr_iter(b'%', line.as_bytes()).find_map(|at| {
        let rest = &line[at + 1..];
        let (tag, rest) =
            rest.split_at(rest.bytes().position(|it| !it.is_ascii_alphanumeric() && !b"_-".contains(&it))?);
        let message = rest.trim_ascii_start().strip_prefix(':')?.trim_ascii();
        let level = tag.as_bytes().windows(4).position(|it| matches!(it, [b'-', b'0'..=b'7', b'-', _]))?;
        let (facility, subfacility) = tag[..level].split_once('-').unwrap_or((&tag[..level], ""));
        let (severity, mnemonic) = (&tag[level + 1..level + 2], &tag[level + 3..]);
        let [priority, sequence, time, host] = header(&line[..at]);
        Some([priority, sequence, time, host, facility, subfacility, severity, mnemonic, message, line])
    })
}

fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

/// The priority, sequence number, time and host. Each kind of device has its own order for the last three.
fn header(text: &str) -> [&str; 4] {
    let framed = text.trim_ascii_start().strip_prefix('<').and_then(|rest| rest.split_once('>'));
    let (priority, mut rest) = framed.unwrap_or(("", text));
    let (mut sequence, mut time, mut host) = ("", "", "");
    loop {
        // A star or a dot says that the clock is not synchronised.
        rest = rest.trim_start_matches([' ', '\t', ':', '*', '.']);
        let Some(word) = rest.split_ascii_whitespace().next() else { return [priority, sequence, time, host] };
        if let Some(length) = time_length(rest) {
            time = rest[..length].trim_end_matches(':');
            rest = &rest[length..];
            continue;
        }
        match word.trim_end_matches(':') {
            number if is_number(number) && word.ends_with(':') => sequence = number,
            name if is_number(name) || name == "-" => {}
            name => host = name,
        }
        rest = &rest.trim_ascii_start()[word.len()..];
    }
}

/// The length of the date and time, or the uptime, with which `text` starts.
fn time_length(text: &str) -> Option<usize> {
    const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
    let mut end = 0;
    let words = text.split_inclusive(' ').map(|word| {
        end += word.len();
        (word.trim_ascii_end(), end - (word.len() - word.trim_ascii_end().len()))
    });
    let mut words = words.filter(|(word, _)| !word.is_empty()).take(5);
    let mut has_month = false;
    let mut is_date = |word: &str| {
        has_month |= MONTHS.contains(&word);
        MONTHS.contains(&word) || is_number(word)
    };
    let (clock, end) = words.find(|(word, _)| !is_date(word))?;
    let bare = clock.trim_end_matches(':');
    let is_made_of = |marks: &[u8]| bare.bytes().all(|byte| byte.is_ascii_digit() || marks.contains(&byte));
    let is_clock = is_made_of(b":.+-TZ") && bare.matches(':').count() >= 2;
    let is_uptime = is_made_of(b"ywdh") && bare.ends_with(['w', 'd', 'h']) && clock.ends_with(':');
    if !(has_month || end == clock.len())
        || !(is_clock || is_uptime)
        || !bare.starts_with(|it: char| it.is_ascii_digit())
    {
        return None;
    }
    let is_zone = |word: &str| match word.strip_suffix(':') {
        Some(name) => (3..=5).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_uppercase()),
        None => matches!(word, "UTC" | "GMT"),
    };
    Some(words.next().filter(|(word, _)| !clock.ends_with(':') && is_zone(word)).map_or(end, |(_, end)| end))
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;
    use crate::testing::{read, reading};

    const CASES: [(&str, &str); 8] = [
        ("%ASA-4-106023: Deny 5% x", "||||ASA||4|106023|Deny 5% x"),
        (
            "<166>:Jun 27 12:17:46 UTC: %ASA-session-6-302013: Built",
            "166||Jun 27 12:17:46 UTC||ASA|session|6|302013|Built",
        ),
        ("<166>Jun 27 2018 12:17:46 fw-1 : %ASA-6-110002: x", "166||Jun 27 2018 12:17:46|fw-1|ASA||6|110002|x"),
        ("<166>2018-06-27T12:17:46Z 10.0.0.1 : %FTD-6-1: x", "166||2018-06-27T12:17:46Z|10.0.0.1|FTD||6|1|x"),
        (
            "<189>52: r1: *Mar  1 18:46:11.123 CET: %SYS-5-CONFIG_I: a: b",
            "189|52|Mar  1 18:46:11.123 CET|r1|SYS||5|CONFIG_I|a: b",
        ),
        ("1w2d: %LINK-3-UPDOWN: up", "||1w2d||LINK||3|UPDOWN|up"),
        ("2024 Jan  5 01:02:03 n9k %ETHPORT-5-IF_UP: x", "||2024 Jan  5 01:02:03|n9k|ETHPORT||5|IF_UP|x"),
        ("Jan  5 01:02:04 r1 7: Jan  5 01:02:03: %A-1-B: x", "|7|Jan  5 01:02:03|r1|A||1|B|x"),
    ];

    #[test]
    fn reads_each_kind_of_header() {
        for (line, expected) in CASES {
            assert_eq!(parse(line).unwrap()[..9].join("|"), expected);
        }
    }

    #[test]
    fn makes_records_or_names_the_bad_line() {
        let rig = || reading(CiscoEmblemSyslogMessageReader::DESCRIPTOR, &[("Raw Message", "true")]);
        assert_eq!(
            read(rig(), "\r\n<1>%ASA-4-106023: 7\r\n"),
            ["{'priority':1,'sequence':null,'timestamp':null,'hostname':null,'facility':'ASA','subfacility':null,\
              'severity':4,'mnemonic':'106023','message':'7','_raw':'<1>%ASA-4-106023: 7'}"]
        );
        assert!(read(rig(), "%A-1-B: x\nhello")[0].starts_with("record 2: `hello` has no"));
        let inputs = CASES.iter().flat_map(|(line, _)| weir_rig::damaged(line.as_bytes(), 100));
        let out = inputs.fold(rig(), Rig::input).run();
        assert_eq!(out.on("success").len() + out.on("failure").len(), 800);
    }
}
