//! `weir eval`. Each language is a module, with a row in [`LANGUAGES`] for `--batch`.

mod expression;
#[cfg(feature = "jolt")]
mod jolt;
mod record_path;

use std::collections::BTreeMap;
use std::io::{self, BufRead, Read, Write};

use serde::de::IgnoredAny;

use crate::failure::Outcome;

const LONGEST_LINE: u64 = 64 << 20;

/// Takes a whole line of `--batch` and gives its result as JSON text, so that order and digits are the language's own.
type Answer = fn(&[u8]) -> Result<String, String>;

/// The key that marks a line as a language's.
const LANGUAGES: &[(&str, Answer)] = &[
    ("expression", expression::answer),
    ("path", record_path::answer),
    #[cfg(feature = "jolt")]
    ("operation", jolt::answer),
];

#[derive(clap::Args)]
pub struct Eval {
    /// A property value with Expression Language in it, such as '${filename:toUpper()}'
    #[arg(required_unless_present = "batch")]
    expression: Option<String>,
    /// An attribute for the expression; may be repeated
    #[arg(short, long = "attribute", value_name = "NAME=VALUE", value_parser = attribute)]
    attributes: Vec<(String, String)>,
    /// A JSON object. With it, EXPRESSION is a RecordPath, and each selected value is printed as JSON
    #[arg(long, value_name = "JSON", requires = "expression", conflicts_with = "attributes")]
    record: Option<String>,
    #[cfg(feature = "jolt")]
    #[command(flatten)]
    jolt: jolt::Options,
    /// Read one JSON object a line from standard input, and print {"result": ...} or {"error": "..."} for each
    #[arg(long, conflicts_with_all = ["expression", "attributes"])]
    batch: bool,
}

fn attribute(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("expected NAME=VALUE")
}

impl Eval {
    pub fn execute(self, out: &mut dyn Write) -> Outcome {
        #[cfg(feature = "jolt")]
        if let Some(result) = self.expression.as_deref().and_then(|spec| self.jolt.evaluate(spec)) {
            return Ok(writeln!(out, "{}", result?)?);
        }
        if let (Some(path), Some(record)) = (&self.expression, &self.record) {
            return Ok(out.write_all(record_path::evaluate(path, record)?.as_bytes())?);
        }
        match self.expression {
            Some(text) => {
                Ok(writeln!(out, "{}", expression::evaluate(&text, &self.attributes.into_iter().collect())?)?)
            }
            None => batch(&mut io::stdin().lock(), out),
        }
    }
}

fn batch(input: &mut dyn BufRead, out: &mut dyn Write) -> Outcome {
    loop {
        let mut line = Vec::new();
        let read = input.take(LONGEST_LINE).read_until(b'\n', &mut line);
        match read.map_err(|error| format!("cannot read standard input: {error}"))? as u64 {
            0 => return Ok(()),
            LONGEST_LINE => return Err(format!("a line reaches the limit of {} MiB", LONGEST_LINE >> 20).into()),
            _ => {}
        }
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        if !line.is_empty() {
            match answer(line) {
                Ok(result) => writeln!(out, r#"{{"result":{result}}}"#)?,
                Err(message) => writeln!(out, "{}", serde_json::json!({ "error": message }))?,
            }
            // The caller may wait for this answer before it sends the next line.
            out.flush()?;
        }
    }
}

fn answer(line: &[u8]) -> Result<String, String> {
    let keys: BTreeMap<String, IgnoredAny> =
        serde_json::from_slice(line).map_err(|error| format!("the line is not a JSON object: {error}"))?;
    match LANGUAGES.iter().find(|(key, _)| keys.contains_key(*key)) {
        Some((_, answer)) => answer(line),
        None => {
            let known: Vec<_> = LANGUAGES.iter().map(|(key, _)| *key).collect();
            Err(format!("the line needs the key `{}`", known.join("` or `")))
        }
    }
}
