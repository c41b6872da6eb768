//! ValidateJson.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use jsonschema::{Draft, Retrieve, Uri, Validator};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;
use weir_api::policy;
use weir_api::prelude::*;
use weir_record::MAX_RECORD_SIZE;

const MAX_SIZE: u64 = MAX_RECORD_SIZE as u64;
const MAX_FAULTS: usize = 10;
const OUTSIDE_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// Checks JSON against a JSON Schema, of any draft from 4 to 2020-12.
///
/// A `$ref` may name a file, but nothing is fetched from a server. Up to draft 7 `format` is checked, except for
/// `idn-hostname` and `idn-email`; later it is only a note. Comments in the content are allowed. A document or a line
/// may have 16 MiB and 128 levels, and JSON Lines any number of lines. Unlike NiFi, which checks only the first of
/// several values, this fails such content, and words its messages differently.
#[derive(Processor)]
#[route(valid, "The JSON fits the schema.")]
#[route(invalid, "It does not.")]
#[route(failure, "The content is not JSON.")]
#[writes("json.validation.errors", "On `invalid`: up to ten faults, each with its JSON Pointer.")]
#[refused("Schema Access Strategy", "there is no registry of JSON Schemas", unless = "SCHEMA_CONTENT_PROPERTY")]
#[refused("JSON Schema Registry", "there is none; give the schema in `JSON Schema`")]
#[inert("Schema Name", "it counts only with a registry")]
pub struct ValidateJson {
    /// The schema, or the path or `file:` URL of its file.
    #[property(name = "JSON Schema")]
    schema: String,
    /// The draft of a schema that has no `$schema`.
    #[property(name = "JSON Schema Version", alias = "Schema Version", default = "DRAFT_2020_12")]
    version: Version,
    /// What the content is.
    #[property(default = "FLOW_FILE")]
    input_format: InputFormat,
    /// Content with a longer string in it fails.
    #[property(default = "20 MB")]
    max_string_length: Size,
}

#[derive(Choice, Clone, Copy)]
enum Version {
    /// Draft 4.
    #[choice(name = "DRAFT_4")]
    Four,
    /// Draft 6.
    #[choice(name = "DRAFT_6")]
    Six,
    /// Draft 7.
    #[choice(name = "DRAFT_7")]
    Seven,
    /// Draft 2019-09.
    #[choice(name = "DRAFT_2019_09")]
    Of2019,
    /// Draft 2020-12.
    #[choice(name = "DRAFT_2020_12")]
    Of2020,
}

#[derive(Choice, Clone, Copy)]
enum InputFormat {
    /// One JSON value.
    #[choice(name = "FLOW_FILE")]
    Document,
    /// A value on each line that is not blank. The first invalid line makes the item invalid.
    #[choice(name = "JSON_LINES")]
    Lines,
}

impl Build for ValidateJson {
    fn build(self, _: &mut Setup<'_>) -> Result<Task> {
        let validator = self.compile().or_blame("JSON Schema")?;
        Ok(Task::transform(Checker { settings: self, validator }))
    }
}

impl ValidateJson {
    fn compile(&self) -> Result<Validator> {
        let (given, mut options) = (self.schema.trim(), jsonschema::options().with_retriever(Files));
        let schema = if given.starts_with('{') {
            parse(given.as_bytes())?
        } else {
            let mut url = given.to_owned();
            if !given.starts_with("file:") && !given.contains("://") {
                let path = std::path::absolute(given)?;
                url = format!("file://{}", utf8_percent_encode(&path.to_string_lossy(), OUTSIDE_PATHS));
            }
            options = options.with_base_uri(&url);
            load(&url)?
        };
        if schema.get("$schema").is_none() {
            options = options.with_draft(match self.version {
                Version::Four => Draft::Draft4,
                Version::Six => Draft::Draft6,
                Version::Seven => Draft::Draft7,
                Version::Of2019 => Draft::Draft201909,
                Version::Of2020 => Draft::Draft202012,
            });
        }
        options.build(&schema).map_err(Error::invalid)
    }
}

struct Files;

impl Retrieve for Files {
    fn retrieve(&self, uri: &Uri<String>) -> Result<Value, Box<dyn std::error::Error + Send + Sync>> {
        Ok(load(uri.as_str())?)
    }
}

fn load(url: &str) -> Result<Value> {
    let path = url.strip_prefix("file://").or_else(|| url.strip_prefix("file:"));
    let path = path.ok_or_else(|| Error::invalid(format!("{url} is not a file, and nothing is fetched")))?;
    let (path, mut bytes) = (percent_decode_str(path).decode_utf8_lossy(), Vec::new());
    let read = policy::open(Path::new(&*path)).and_then(|file| file.take(MAX_SIZE + 1).read_to_end(&mut bytes));
    read.or_invalid(format_args!("cannot read {path}"))?;
    parse(&bytes).map_err(|error| error.context(path))
}

fn parse(bytes: &[u8]) -> Result<Value> {
    if bytes.len() > MAX_RECORD_SIZE {
        return Err(Error::invalid(format!("the JSON is larger than {} MiB", MAX_SIZE >> 20)));
    }
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    serde_json::from_slice(bytes)
        .or_else(|_| serde_json::from_slice(&without_comments(bytes)))
        .or_invalid("invalid JSON")
}

/// Comments become spaces, so that lines and columns stay right.
fn without_comments(bytes: &[u8]) -> Vec<u8> {
    let (mut text, mut at, mut is_in_string) = (bytes.to_vec(), 0, false);
    while at < bytes.len() {
        let rest = &bytes[at..];
        let comment = match rest {
            [b'\\', ..] if is_in_string => {
                at += 1;
                0
            }
            [b'"', ..] => {
                is_in_string = !is_in_string;
                0
            }
            [b'/', b'/', ..] if !is_in_string => rest.iter().take_while(|&&byte| byte != b'\n').count(),
            [b'/', b'*', inside @ ..] if !is_in_string => match inside.windows(2).position(|pair| pair == b"*/") {
                Some(end) => end + 4,
                None => break,
            },
            _ => 0,
        };
        text.iter_mut().skip(at).take(comment).filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
        at += comment.max(1);
    }
    text
}

struct Checker {
    settings: ValidateJson,
    validator: Validator,
}

impl Transform for Checker {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        let faults = match (self.settings.input_format, item.bytes()) {
            (InputFormat::Document, _) => self.faults(&item.read_up_to(MAX_SIZE)?)?,
            (InputFormat::Lines, Some(mut bytes)) => self.faults_of_lines(&mut bytes)?,
            (InputFormat::Lines, None) => self.faults_of_lines(&mut BufReader::new(item.reader()?))?,
        };
        let Some(faults) = faults else { return Ok(ValidateJson::VALID) };
        item.set("json.validation.errors", faults);
        Ok(ValidateJson::INVALID)
    }
}

impl Checker {
    fn faults_of_lines(&self, input: &mut dyn BufRead) -> Result<Option<String>> {
        let (mut line, mut number) = (Vec::new(), 0_u64);
        while input.take(MAX_SIZE + 1).read_until(b'\n', &mut line)? > 0 {
            number += 1;
            if !line.trim_ascii().is_empty()
                && let Some(faults) =
                    self.faults(&line).map_err(|error| error.context(format_args!("line {number}")))?
            {
                return Ok(Some(format!("JSON at line {number} is invalid: {faults}")));
            }
            line.clear();
        }
        Ok(None)
    }

    fn faults(&self, bytes: &[u8]) -> Result<Option<String>> {
        let (value, longest) = (parse(bytes)?, self.settings.max_string_length.as_usize());
        if bytes.len() > longest && has_longer_string(&value, longest) {
            return Err(Error::invalid(format!("a string has more than {longest} characters")));
        } else if self.validator.is_valid(&value) {
            return Ok(None);
        }
        let faults = self.validator.iter_errors(&value).take(MAX_FAULTS);
        let faults = faults.map(|fault| format!("#{}: {:.300}", fault.instance_path(), fault.masked().to_string()));
        Ok(Some(format!("[{}]", faults.collect::<Vec<_>>().join(", "))))
    }
}

fn has_longer_string(value: &Value, most: usize) -> bool {
    match value {
        Value::String(text) => text.chars().count() > most,
        Value::Array(elements) => elements.iter().any(|it| has_longer_string(it, most)),
        Value::Object(members) => members.values().any(|it| has_longer_string(it, most)),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;

    const READING: &str = r#"{"required": ["id"], "properties": {"v": {"multipleOf": 0.01, "maximum": 1000}}}"#;

    fn rig(schema: &str) -> Rig {
        Rig::new(ValidateJson::DESCRIPTOR).set("JSON Schema", schema)
    }

    #[test]
    fn routes_documents_unchanged() {
        let valid = ["\u{feff}{\"id\": \"//\\\"\", /* kWh */ \"v\": 994.440} // end\r\n", r#"{"id": 1, "v": 0.07}"#];
        let broken = ["", "{\"id\": 1,}", "{\"id\": 1}{}", &"[".repeat(9000), r#"{"id": "much too long"}"#];
        let rig = rig(READING).set("Max String Length", "9 B").input(r#"{"v": 1001}"#);
        let out = valid.iter().chain(&broken).fold(rig, Rig::input).run();
        assert_eq!(out.texts("valid"), valid);
        assert_eq!(out.texts("failure"), broken);
        let faults = out.one("invalid").attribute("json.validation.errors");
        assert!(faults.contains("#/v: ") && faults.contains("\"id\""), "{faults}");
    }

    #[test]
    fn names_the_first_invalid_line() {
        let lines = format!("{}\r\n{{}}", "{\"id\": 1}\r\n".repeat(30_000));
        let out = rig(READING).set("Input Format", "JSON Lines").input(lines).input("{\"id\": 1}\n").run();
        assert!(out.one("invalid").attribute("json.validation.errors").starts_with("JSON at line 30002 "));
        assert_eq!(out.on("valid").len(), 1);
    }

    #[test]
    fn a_schema_that_names_its_draft_overrules_the_property() {
        let rows = [
            ("DRAFT_4", r#"{"maximum": 1, "exclusiveMaximum": true}"#, "1", "invalid"),
            ("DRAFT_4", r#"{"const": 2}"#, "1", "valid"),
            ("DRAFT_6", r#"{"const": 2}"#, "1", "invalid"),
            ("DRAFT_7", r#"{"format": "date"}"#, "\"2023-02-29\"", "invalid"),
            ("DRAFT_2019_09", r#"{"unevaluatedProperties": false}"#, r#"{"a": 1}"#, "invalid"),
            ("DRAFT_2020_12", r#"{"prefixItems": [false]}"#, "[1]", "invalid"),
            ("DRAFT_4", r#"{"$schema": "http://json-schema.org/draft-07/schema#", "const": 2}"#, "1", "invalid"),
        ];
        for (version, schema, content, route) in rows {
            assert_eq!(rig(schema).set("Schema Version", version).input(content).run().routes(), [route], "{schema}");
        }
    }

    #[test]
    fn references_reach_files_but_no_server() {
        let dir = tempfile::TempDir::with_prefix("my schemas").unwrap();
        std::fs::write(dir.path().join("main.json"), r#"{"items": {"$ref": "reading.json"}}"#).unwrap();
        std::fs::write(dir.path().join("reading.json"), READING).unwrap();
        assert_eq!(rig(dir.path().join("main.json").to_str().unwrap()).input("[{}]").run().routes(), ["invalid"]);
        let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/a.json", server.local_addr().unwrap());
        for schema in [format!(r#"{{"$ref": "{url}"}}"#), url] {
            assert!(rig(&schema).problems().contains("nothing is fetched"));
        }
        server.set_nonblocking(true).unwrap();
        assert!(server.accept().is_err());
    }
}
