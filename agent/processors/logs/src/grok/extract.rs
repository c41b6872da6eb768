//! ExtractGrok.

use std::borrow::Cow;
use std::io::Read;

use jiff::tz::TimeZone;
use weir_api::prelude::*;
use weir_expr::date::{Reading, instant_to_text};
use weir_expr::json::Json;
use weir_expr::regex::Captures;
use weir_processors_attributes::Destination;
use weir_record::Type;

use super::{Capture, Grok, Library, Resource};

/// Copies what a Grok expression captures in the content into attributes, or makes JSON of it.
///
/// The first match counts. Expressions and standard patterns are those of GrokReader; as these are built from other
/// parts than NiFi's, the unnamed captures within one differ. A name that matched in several places gives a list, such
/// as `[a, b]`. In JSON, the suffixes `:int`, `:float` and `:boolean` drop the quotes, and numbers keep their spelling.
/// A value that does not fit its suffix stays text.
#[derive(Processor)]
#[route(matched, "The expression matched.")]
#[route(unmatched, "It did not, and the item is unchanged.")]
#[writes("grok.<name>", "What was captured, if the destination is an attribute.")]
#[writes("mime.type", "`application/json`, if the destination is the content.")]
pub struct ExtractGrok {
    /// The expression, such as `%{IP:client} %{INT:size:int}`.
    #[property]
    grok_expression: String,
    /// More patterns, or the path of a file of them: on each line a name, a space and the pattern.
    #[property(alias = "Grok Pattern File", expand)]
    grok_patterns: Option<Resource>,
    /// Where the captures go.
    #[property(default = "flowfile-attribute")]
    destination: Destination,
    /// The encoding of the content.
    #[property(default = "UTF-8")]
    character_set: Charset,
    /// How much of the start of the content is searched.
    #[property(default = "1 MB")]
    maximum_buffer_size: Size,
    /// Whether to leave out patterns without a field name. If not, `%{INT}` is captured as `INT`.
    #[property(default = "false")]
    named_captures_only: bool,
    /// Whether a capture that took no part in the match is `null` in JSON, rather than left out.
    #[property(default = "true")]
    keep_empty_captures: bool,
}

impl Build for ExtractGrok {
    fn build(self, _: &mut Setup<'_>) -> Result<Task> {
        let library = Library::new(self.grok_patterns.as_ref().map_or("", |own| &own.0)).or_blame("Grok Patterns")?;
        let grok = Grok::new(&self.grok_expression, &library, !self.named_captures_only).or_blame("Grok Expression")?;
        let attributes = grok.captures.iter().map(|capture| format!("grok.{}", capture.name)).collect();
        Ok(Task::transform(Extractor { settings: self, grok, attributes, found: Captures::default() }))
    }
}

struct Extractor {
    settings: ExtractGrok,
    grok: Grok,
    /// One for each capture.
    attributes: Vec<String>,
    found: Captures,
}

impl Transform for Extractor {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        let (input, most, mut head) = (item.snapshot(), self.settings.maximum_buffer_size, Vec::new());
        let bytes = match input.bytes() {
            Some(bytes) => &bytes[..bytes.len().min(most.as_usize())],
            None => input.reader()?.take(most.0).read_to_end(&mut head).map(|_| &head[..])?,
        };
        let text = self.settings.character_set.decode_file(bytes);
        if self.grok.captures.is_empty() || !self.grok.regex.find(&text, &mut self.found)? {
            return Ok(ExtractGrok::UNMATCHED);
        }
        let mut members = Vec::new();
        for (capture, attribute) in self.grok.captures.iter().zip(&self.attributes) {
            let mut values = capture.texts(&text, &self.found).map(|text| typed(capture, text));
            let value = match (values.next(), values.next()) {
                (Some(first), Some(second)) => Json::Array([first, second].into_iter().chain(values).collect()),
                (first, _) => first.unwrap_or(Json::Null),
            };
            match (self.settings.destination, value) {
                (Destination::Content, Json::Null) if !self.settings.keep_empty_captures => {}
                (Destination::Content, value) => members.push((Cow::from(&capture.name), value)),
                (Destination::Attribute, Json::Null) => {}
                (Destination::Attribute, Json::Array(all)) => {
                    item.set(attribute, format!("[{}]", all.iter().map(Json::to_text).collect::<Vec<_>>().join(", ")));
                }
                (Destination::Attribute, value) => item.set(attribute, value.to_text()),
            }
        }
        if self.settings.destination == Destination::Content {
            item.write_content(|out| Json::Object(members).write(out));
            item.set("mime.type", "application/json");
        }
        Ok(ExtractGrok::MATCHED)
    }
}

fn typed<'a>(capture: &Capture, text: &'a str) -> Json<'a> {
    let value = match (&capture.kind, &capture.date_format) {
        (_, Some(format)) => {
            let moment = format.parse(text, &TimeZone::system(), Reading::Existing);
            moment.ok().map(|moment| Json::String(instant_to_text(moment).into()))
        }
        (Type::Long | Type::Double, _) => Json::parse(text)
            .ok()
            .filter(|value| matches!(value, Json::Number(_)))
            .or_else(|| Json::Number(text.into()).number().map(Json::from)),
        (Type::Boolean, _) => text.to_ascii_lowercase().parse().ok().map(Json::Bool),
        _ => None,
    };
    value.unwrap_or(Json::String(text.into()))
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;

    fn rig(expression: &str) -> Rig {
        Rig::new(ExtractGrok::DESCRIPTOR).set("Grok Expression", expression)
    }

    #[test]
    fn sets_attributes_from_the_start_of_the_content() {
        let rig = rig("%{WORD:w} %{WORD:w} %{CODE}")
            .set_all(&[("Grok Patterns", "CODE E\\d+"), ("Maximum Buffer Size", "8 B")]);
        let out = rig.input("a b E123456").input("aaaa bbbb E1").run();
        assert_eq!(["grok.w", "grok.CODE"].map(|name| out.one("matched").attribute(name)), ["[a, b]", "E123"]);
        assert_eq!(out.texts("unmatched"), ["aaaa bbbb E1"]);
    }

    #[test]
    fn writes_json_with_numbers_unchanged() {
        let rig = || {
            let settings = [("Destination", "flowfile-content"), ("Named captures only", "true")];
            rig("%{NUMBER:v:float} %{INT:n:int}( %{WORD:unit})?").set_all(&settings).input("994.440 007")
        };
        assert_eq!(rig().run().texts("matched"), [r#"{"v":994.440,"n":7,"unit":null}"#]);
        assert_eq!(rig().set("Keep Empty Captures", false).run().texts("matched"), [r#"{"v":994.440,"n":7}"#]);
    }

    #[test]
    fn refuses_an_unknown_pattern() {
        assert!(rig("%{NOPE:x}").problems().contains("NOPE"));
    }
}
