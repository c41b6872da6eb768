use std::io::{BufRead, BufReader, Read, Write};

use weir_api::WHOLE_CONTENT_LIMIT;
use weir_api::prelude::*;
use weir_expr::json::Json;
use weir_record::lenient::Mender;

use crate::Jolt;
use crate::specification::{Specification, SpecificationProperties};

/// Reshapes a JSON document with a [Jolt](../jolt.md) specification.
///
/// Keys keep their order and numbers their spelling. A document is whole in memory while it is transformed; JSON Lines
/// stream, one line at a time. For a long array, use `JoltTransformRecord`.
///
/// Unlike NiFi, it refuses content with more after its first value instead of dropping the rest.
#[derive(Processor)]
#[processor(name = "JoltTransformJSON")]
#[route(success, "The JSON was transformed.")]
#[route(failure, "It is not JSON, or the specification cannot be applied.")]
#[writes("mime.type", "`application/json` or `application/jsonl`, unless the source is an attribute.")]
#[refused("Custom Transformation Class Name", "Java classes cannot run here", alias = "jolt-custom-class")]
#[refused("Custom Module Directory", "Java classes cannot run here", alias = "jolt-custom-modules")]
pub struct JoltTransformJson {
    #[property(flatten)]
    specification: SpecificationProperties,
    /// Where the JSON is.
    #[property(name = "JSON Source", default = "FLOW_FILE")]
    source: JsonSource,
    /// The attribute that holds the JSON and takes the result, if the source is `ATTRIBUTE`.
    #[property(name = "JSON Source Attribute")]
    attribute: Option<String>,
    #[property(flatten)]
    text: TextProperties,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum JsonSource {
    /// The content is one document.
    #[choice(name = "FLOW_FILE")]
    Content,
    /// An attribute is one document.
    #[choice(name = "ATTRIBUTE")]
    Attribute,
    /// Each line of the content that is not blank is a document.
    #[choice(name = "JSON_LINES")]
    Lines,
}

#[derive(Properties)]
struct TextProperties {
    /// Indent the result. JSON Lines are never indented.
    #[property(default = "false")]
    pretty_print: bool,
    /// A document with a longer string is refused.
    #[property(default = "20 MB")]
    max_string_length: Size,
    /// Write every character outside ASCII as `\uXXXX`.
    #[property(default = "false")]
    retain_unicode_escape_sequences: bool,
}

struct Transformer {
    specification: Specification,
    source: JsonSource,
    attribute: String,
    text: TextProperties,
    contents: Contents,
    out: Vec<u8>,
}

impl Build for JoltTransformJson {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let Self { specification, source, attribute, mut text } = self;
        let attribute = attribute.unwrap_or_default();
        if source == JsonSource::Attribute && attribute.is_empty() {
            return Err(Error::property("JSON Source Attribute", "a value is required if the source is ATTRIBUTE"));
        }
        text.pretty_print &= source != JsonSource::Lines;
        let (specification, contents) = (specification.build()?, setup.contents());
        Ok(Task::transform(Transformer { specification, source, attribute, text, contents, out: Vec::new() }))
    }
}

impl Transform for Transformer {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        let (jolt, mut out) = (self.specification.for_item(item)?, std::mem::take(&mut self.out));
        match self.source {
            JsonSource::Attribute => {
                let missing = || Error::invalid(format!("the attribute `{}` is missing", self.attribute));
                self.text.transform(jolt, item.get(&self.attribute).ok_or_else(missing)?.as_bytes(), &mut out)?;
                item.set(&self.attribute, String::from_utf8_lossy(&out));
            }
            JsonSource::Content => {
                self.text.transform(jolt, &item.read()?, &mut out)?;
                if out.len() <= weir_api::LARGE_CONTENT {
                    item.set_bytes(&out);
                } else {
                    item.set_content(self.contents.copy(&*out)?);
                }
                item.set("mime.type", "application/json");
            }
            JsonSource::Lines => {
                let mut content = self.contents.writer();
                let (mut input, mut line) = (BufReader::new(item.reader()?), Vec::new());
                for number in 1_u64.. {
                    line.clear();
                    out.clear();
                    match (&mut input).take(WHOLE_CONTENT_LIMIT).read_until(b'\n', &mut line)? as u64 {
                        0 => break,
                        WHOLE_CONTENT_LIMIT => return Err(Error::invalid(format!("line {number} is too long"))),
                        _ if line.trim_ascii().is_empty() => continue,
                        _ => self.text.transform(jolt, &line, &mut out).or_invalid(format_args!("line {number}"))?,
                    }
                    out.push(b'\n');
                    content.write_all(&out)?;
                }
                item.set_content(content.finish()?);
                item.set("mime.type", "application/jsonl");
            }
        }
        if out.capacity() <= weir_api::LARGE_CONTENT {
            out.clear();
            self.out = out;
        }
        Ok(JoltTransformJson::SUCCESS)
    }
}

impl TextProperties {
    fn transform(&self, jolt: &Jolt, input: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let text = str::from_utf8(input).or_invalid("the JSON is not UTF-8")?;
        let (text, mut mended) = (text.trim_start_matches('\u{feff}'), String::new());
        let document = match Json::parse(text) {
            Ok(document) => document,
            // NiFi allows comments. Few documents have any, so the others are spared a pass.
            Err(error) => {
                Mender::default().mend(text, true, &mut mended);
                Json::parse(&mended).map_err(|_| error)?
            }
        };
        let limit = self.max_string_length.as_usize();
        if text.len() > limit && has_longer_string(&document, limit) {
            return Err(Error::invalid(format!("a string is longer than Max String Length, {limit} bytes")));
        }
        let result = jolt.apply(document)?;
        if self.pretty_print {
            result.write_pretty(out)
        } else {
            result.write(out)
        }
        if self.retain_unicode_escape_sequences && !out.is_ascii() {
            for unit in String::from_utf8_lossy(&std::mem::take(out)).encode_utf16() {
                match u8::try_from(unit) {
                    Ok(byte) if byte.is_ascii() => out.push(byte),
                    _ => write!(out, "\\u{unit:04X}")?,
                }
            }
        }
        Ok(())
    }
}

fn has_longer_string(value: &Json<'_>, limit: usize) -> bool {
    matches!(value, Json::String(text) if text.len() > limit) || value.children().any(|it| has_longer_string(it, limit))
}
