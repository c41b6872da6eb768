//! ParseSyslog and ParseSyslog5424.

use std::sync::LazyLock;

use weir_api::prelude::*;
use weir_record::Value;
use weir_syslog::Message;

use crate::syslog::structured_data;

/// The message is whole in memory, and once more in the attributes.
const LARGEST_MESSAGE: u64 = 4 * 1024 * 1024;
/// Those of RFC 3164 come first.
static FIELDS: LazyLock<Attributes> = LazyLock::new(|| {
    let names = ["priority", "version", "timestamp", "hostname", "body", "appName", "procid", "messageid"];
    names.into_iter().map(|name| (format!("syslog.{name}"), "")).collect()
});

/// Reads the content as one syslog message of RFC 3164 or RFC 5424, and puts its fields into attributes.
///
/// The message may have 4 MB. Unlike in NiFi, its body may have several lines.
#[derive(Processor)]
#[processor(shape = Transform)]
#[route(success, "The attributes were set.")]
#[route(failure, "The content is no syslog message.")]
#[writes("syslog.priority", "The number in angle brackets.")]
#[writes("syslog.severity", "From 0, an emergency, to 7, debugging.")]
#[writes("syslog.facility", "The priority divided by eight.")]
#[writes("syslog.version", "The version, if the message has one.")]
#[writes("syslog.timestamp", "The time as it was written, unless that is `-`.")]
#[writes("syslog.hostname", "The host that the message names, unless that is `-`.")]
#[writes("syslog.body", "All that follows the host name.")]
pub struct ParseSyslog {
    /// The encoding. Bytes that are not valid in it become U+FFFD in the attributes.
    #[property(default = "UTF-8")]
    character_set: Charset,
    text: String,
}

/// Reads the content as one syslog message of RFC 5424, and puts its fields and structured data into attributes.
///
/// The message may have 4 MB and 1000 parameters of structured data. The values of a repeated parameter are joined by
/// commas, where NiFi keeps the last.
#[derive(Processor)]
#[processor(shape = Transform)]
#[route(success, "The attributes were set.")]
#[route(failure, "The content is no message of RFC 5424.")]
#[writes("syslog.priority", "The number in angle brackets.")]
#[writes("syslog.severity", "From 0, an emergency, to 7, debugging.")]
#[writes("syslog.facility", "The priority divided by eight.")]
#[writes("syslog.version", "The version.")]
#[writes("syslog.timestamp", "The time as it was written.")]
#[writes("syslog.hostname", "The host that the message names.")]
#[writes("syslog.appName", "The program.")]
#[writes("syslog.procid", "Its process.")]
#[writes("syslog.messageid", "The kind of message.")]
#[writes("syslog.structuredData.*", "Each parameter, after its element's id and a dot.")]
#[writes("syslog.body", "The text that follows the structured data, if there is any.")]
pub struct ParseSyslog5424 {
    /// The encoding. Bytes that are not valid in it become U+FFFD in the attributes.
    #[property(default = "UTF-8")]
    character_set: Charset,
    /// What becomes of a field that is `-`.
    #[property(name = "NIL Policy", default = "NULL")]
    nil_policy: NilPolicy,
    /// Whether to set `syslog.body`.
    #[property(name = "Include Message Body in Attributes", alias = "include_policy", default = "true")]
    includes_body: bool,
    scratch: Scratch,
}

#[derive(Clone, Copy, Choice)]
enum NilPolicy {
    /// No attribute.
    #[choice(name = "OMIT")]
    Omit,
    /// An empty attribute.
    #[choice(name = "NULL")]
    Null,
    /// An attribute with the dash.
    #[choice(name = "DASH")]
    Dash,
}

#[derive(Default)]
struct Scratch {
    text: String,
    name: String,
    data: Value,
}

/// Copies the content, since the item cannot change while it is borrowed.
fn read(item: &Item, charset: Charset, text: &mut String) -> Result<()> {
    text.clear();
    text.push_str(&charset.decode_file(&item.read_up_to(LARGEST_MESSAGE)?));
    Ok(())
}

fn set_priority(item: &mut Item, message: &Message) {
    item.set("syslog.severity", itoa::Buffer::new().format(message.severity()));
    item.set("syslog.facility", itoa::Buffer::new().format(message.facility()));
}

impl Transform for ParseSyslog {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        read(item, self.character_set, &mut self.text)?;
        let text = self.text.trim_ascii_start();
        let message = Message::parse(text.as_bytes())
            .ok_or_else(|| Error::invalid("the content is not a syslog message of RFC 3164 or RFC 5424"))?;
        set_priority(item, &message);
        let hostname = Some(message.hostname).filter(|name| &text[name.clone()] != "-");
        let parts = [Some(message.priority_digits), message.version, message.timestamp, hostname, Some(message.body)];
        item.set_parts(&FIELDS, text, parts.into_iter());
        Ok(Self::SUCCESS)
    }
}

impl Transform for ParseSyslog5424 {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        read(item, self.character_set, &mut self.scratch.text)?;
        self.describe(item).ok_or_else(|| Error::invalid("the content is not a syslog message of RFC 5424"))?;
        Ok(Self::SUCCESS)
    }
}

impl ParseSyslog5424 {
    fn describe(&mut self, item: &mut Item) -> Option<()> {
        const MOST_PARAMETERS: usize = 1000;
        let Scratch { text, name, data } = &mut self.scratch;
        let text = text.trim_ascii();
        let message = Message::parse(text.as_bytes())?;
        let details = message.details(text.as_bytes())?;
        structured_data(&text[details.structured_data], data)?;
        set_priority(item, &message);

        let field = |range: std::ops::Range<usize>| match (&text[range.clone()], self.nil_policy) {
            ("-", NilPolicy::Omit) => None,
            ("-", NilPolicy::Null) => Some(range.start..range.start),
            _ => Some(range),
        };
        let dash = message.hostname.start - 2;
        let body = text[details.text.clone()].trim_start_matches('\u{feff}');
        let parts = [
            Some(message.priority_digits),
            message.version,
            field(message.timestamp.unwrap_or(dash..dash + 1)),
            field(message.hostname),
            (self.includes_body && !body.is_empty()).then(|| details.text.end - body.len()..details.text.end),
            field(details.app_name),
            field(details.proc_id),
            field(details.msg_id),
        ];
        item.set_parts(&FIELDS, text, parts.into_iter());

        let mut count = 0;
        for (id, parameters) in entries(data) {
            for (key, value) in entries(parameters) {
                let Value::String(value) = value else { continue };
                name.clear();
                name.extend(["syslog.structuredData.", id, ".", key]);
                item.set(name, value);
                count += 1;
                (count <= MOST_PARAMETERS).then_some(())?;
            }
        }
        Some(())
    }
}

fn entries(map: &Value) -> &[(weir_record::Text, Value)] {
    if let Value::Map(entries) = map { entries } else { &[] }
}

#[cfg(test)]
mod tests {
    use weir_testkit::{Output, Rig};

    use super::*;

    fn fields(output: &Output) -> String {
        let all = output.attributes.iter().filter_map(|(name, value)| Some((name.strip_prefix("syslog.")?, value)));
        Vec::from_iter(all.map(|(name, value)| format!("{name}={value}"))).join("|")
    }

    #[test]
    fn parses_both_formats_and_leaves_the_content() {
        let rig = Rig::new(ParseSyslog::DESCRIPTOR).set("Character Set", "ISO-8859-1");
        let out = rig.input(b"<34>Oct  1 22:14:15 pump su: \xe4\r\n").input("<7>1 - - a\nb").input("<7> no").run();
        let [bsd, modern] = out.on("success") else { panic!("{out:?}") };
        assert_eq!(fields(bsd), "body=su: ä|facility=4|hostname=pump|priority=34|severity=2|timestamp=Oct  1 22:14:15");
        assert_eq!(bsd.content, b"<34>Oct  1 22:14:15 pump su: \xe4\r\n");
        assert_eq!(fields(modern), "body=a\nb|facility=0|priority=7|severity=7|version=1");
        assert_eq!((out.one("failure").text().as_str(), fields(out.one("failure")).as_str()), ("<7> no", ""));
    }

    #[test]
    fn flattens_structured_data() {
        let message =
            "\u{feff}<165>1 2003-10-11T22:14:15.003Z h app 7 ID47 [a@1 k=\"\\]\" l=\"1\" l=\"2\"][b] \u{feff}dry\r\n";
        let out = Rig::new(ParseSyslog5424::DESCRIPTOR).input(message).input("<1>1 - h a - - [x k=v]").run();
        let expected = "appName=app|body=dry|facility=20|hostname=h|messageid=ID47|priority=165|procid=7|severity=5|\
                        structuredData.a@1.k=]|structuredData.a@1.l=1,2|timestamp=2003-10-11T22:14:15.003Z|version=1";
        assert_eq!(fields(out.one("success")), expected);
        assert_eq!(fields(out.one("failure")), "");
    }

    #[test]
    fn follows_the_policy_for_dashes() {
        for (policy, expected) in [("OMIT", None), ("NULL", Some("")), ("DASH", Some("-"))] {
            let rig = Rig::new(ParseSyslog5424::DESCRIPTOR).set("nil_policy", policy).set("include_policy", false);
            let out = rig.input("<1>1 - - - - - - text").input("<1>Oct 11 22:14:15 h x").run();
            let names = ["timestamp", "hostname", "appName", "procid", "messageid"];
            assert_eq!(names.map(|name| out.one("success").get(&format!("syslog.{name}"))), [expected; 5]);
            assert_eq!((out.one("success").get("syslog.body"), out.on("failure").len()), (None, 1));
        }
    }

    #[test]
    fn parses_the_public_sample() {
        let Some(folder) = weir_testkit::corpus("records/syslog") else { return };
        let out = Rig::new(ParseSyslog5424::DESCRIPTOR).input(std::fs::read(folder.join("log_all.txt")).unwrap()).run();
        assert_eq!(out.one("success").attribute("syslog.structuredData.exampleSDID@32473.iut"), "3");
    }
}
