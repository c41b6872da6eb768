//! CSVRecordSetWriter.

use std::sync::Arc;

use weir_api::Subject;
use weir_api::prelude::*;
use weir_expr::is_formula;
use weir_record::{Encoder, Formats, Record, Schema, Value, WriteSchema, WriterService, append_encoded};

use crate::syntax::{CsvFormat, Preset, Syntax, Trim, first_bytes, stands_at};

/// Writes records as CSV, with `mime.type` `text/csv`.
///
/// The header has every field of every record. Arrays, maps and nested records are written as JSON. A character that
/// the character set lacks is an error. For a file that people will open in a spreadsheet, see `Protect Formulas`.
#[derive(Service)]
#[service(name = "CSVRecordSetWriter", short = "csv")]
#[inert("CSV Writer", "there is one writer, which writes as Commons CSV does")]
pub struct CsvRecordSetWriter {
    #[property(flatten)]
    schema: WriteSchema,
    #[property(flatten)]
    formats: Formats,
    #[property(flatten)]
    format: CsvFormat,
    /// Whether the first line names the columns.
    #[property(default = "true")]
    include_header_line: bool,
    /// Whether to drop white space around values.
    #[property(default = "true", native_default = "false")]
    trim_fields: bool,
    /// Which values are quoted, in the format `custom`.
    #[property(default = "MINIMAL")]
    quote_mode: Quoting,
    /// Whether each line ends with a separator, in the format `custom`.
    #[property(default = "false")]
    include_trailing_delimiter: bool,
    /// Whether to put `'` before text that a spreadsheet would run as a formula: text that starts with `=`, `+`, `-`,
    /// `@`, a tab or CR, and is not a number. This changes the value, so unless it is set it is done only for the
    /// format `excel` in a native flow. Not in NiFi.
    #[property]
    protect_formulas: Option<bool>,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum Quoting {
    /// All but nulls.
    #[choice(name = "ALL", alias = "Quote All Values")]
    All,
    /// Those that would otherwise be misread.
    #[choice(name = "MINIMAL", alias = "Quote Minimal")]
    Minimal,
    /// All but numbers and nulls.
    #[choice(name = "NON_NUMERIC", alias = "Quote Non-Numeric Values")]
    NonNumeric,
    /// None. Separators and line breaks are escaped, which needs an `Escape Character`.
    #[choice(name = "NONE", alias = "Do Not Quote Values")]
    None,
}

struct Settings {
    format: CsvFormat,
    formats: Formats,
    has_header: bool,
    trim: Trim,
    quoting: Quoting,
    ends_with_separator: bool,
    protects_formulas: bool,
    is_native: bool,
}

impl Provide for CsvRecordSetWriter {
    type Service = WriterService;

    fn provide(self, setup: &mut Setup<'_>) -> Result<WriterService> {
        self.format.check(setup)?;
        let (preset, is_native) = (self.format.preset, setup.dialect() == Dialect::Native);
        for property in ["Quote Mode", "Include Trailing Delimiter"] {
            self.format.warn_if_overruled(property, setup);
        }
        let settings = Arc::new(Settings {
            format: self.format,
            formats: self.formats.clone(),
            has_header: self.include_header_line,
            trim: if self.trim_fields { Trim::Everything } else { Trim::Nothing },
            quoting: if preset == Preset::Custom { self.quote_mode } else { Quoting::Minimal },
            ends_with_separator: self.include_trailing_delimiter && preset == Preset::Custom,
            protects_formulas: self.protect_formulas.unwrap_or(is_native && preset == Preset::Excel),
            is_native,
        });
        self.schema.service(setup, self.formats, move || CsvEncoder {
            settings: Arc::clone(&settings),
            syntax: preset.syntax(),
            stops: [false; 256],
            line: String::new(),
        })
    }
}

struct CsvEncoder {
    settings: Arc<Settings>,
    syntax: Syntax,
    stops: [bool; 256],
    line: String,
}

impl CsvEncoder {
    fn row(&mut self, values: &[Value], out: &mut Vec<u8>) -> Result<()> {
        self.line.clear();
        // Readers skip a row with nothing in it.
        let is_empty = (self.settings.is_native || values.len() == 1) && values.iter().all(Value::is_null);
        for (index, value) in values.iter().enumerate() {
            if index > 0 {
                self.line += &self.syntax.separator;
            }
            match value {
                Value::String(text) => self.text(text, index == 0)?,
                Value::Int(whole) => self.cell(itoa::Buffer::new().format(*whole), true, false)?,
                Value::Missing | Value::Null => match &self.syntax.null {
                    Some(null) if self.settings.quoting == Quoting::All => {
                        self.line.extend([&*self.syntax.quote, null, &self.syntax.quote]);
                    }
                    Some(null) => self.line += null,
                    None if is_empty && index == 0 => self.cell("", false, true)?,
                    None => {}
                },
                other => {
                    let text = self.settings.formats.text(other);
                    match other {
                        Value::Bytes(_) => self.text(&text, index == 0)?,
                        _ => self.cell(&text, other.is_number(), index == 0)?,
                    }
                }
            }
        }
        if self.settings.ends_with_separator {
            self.line += &self.syntax.separator;
        }
        self.line += &self.syntax.terminator;
        append_encoded(&self.line, self.settings.format.character_set, out)
    }

    #[inline]
    fn text(&mut self, text: &str, is_first: bool) -> Result<()> {
        let text = if self.syntax.trim == Trim::Everything { text.trim_ascii() } else { text };
        if self.settings.protects_formulas && is_formula(text) {
            return self.cell(&format!("'{text}"), false, is_first);
        }
        self.cell(text, false, is_first)
    }

    #[inline]
    fn cell(&mut self, text: &str, is_number: bool, is_first: bool) -> Result<()> {
        let has_marks = text.bytes().fold(false, |found, byte| found | self.stops[usize::from(byte)])
            || (is_first && stands_at(&self.syntax.comment, text, 0));
        let is_quoted = match self.settings.quoting {
            _ if self.syntax.quote.is_empty() => false,
            Quoting::None => false,
            Quoting::All => true,
            Quoting::NonNumeric => has_marks || !is_number,
            // As Commons CSV does, for readers that trim or know comments.
            Quoting::Minimal => match text.as_bytes() {
                [] => is_first,
                bytes => has_marks || bytes[0] <= b'#' || bytes[bytes.len() - 1] <= b' ',
            },
        };
        match (is_quoted, has_marks) {
            (false, false) => self.line += text,
            (true, false) => self.line.extend([&self.syntax.quote, text, &self.syntax.quote]),
            (true, true) => self.quote(text),
            (false, true) => return self.escape(text, is_first),
        }
        Ok(())
    }

    fn quote(&mut self, text: &str) {
        let Syntax { quote, escape, .. } = &self.syntax;
        let doubled = [quote.chars().next(), escape.chars().next()];
        self.line += quote;
        let mut copied = 0;
        for (at, mark) in text.match_indices(|next| doubled.contains(&Some(next))) {
            self.line += &text[copied..at + mark.len()];
            copied = at;
        }
        self.line.extend([&text[copied..], quote]);
    }

    fn escape(&mut self, text: &str, is_first: bool) -> Result<()> {
        let Syntax { separator, terminator, escape, comment, .. } = &self.syntax;
        for (at, next) in text.char_indices() {
            let is_mark = [separator, terminator, escape].iter().any(|mark| stands_at(mark, text, at))
                || (is_first && at == 0 && stands_at(comment, text, 0));
            if is_mark || matches!(next, '\r' | '\n') {
                if escape.is_empty() {
                    let value = Value::from(text).describe();
                    return Err(Error::invalid(format!("{value} needs quotes or an `escape_character`")));
                }
                self.line += escape;
            }
            self.line.push(match next {
                '\n' => 'n',
                '\r' => 'r',
                other => other,
            });
        }
        Ok(())
    }
}

impl Encoder for CsvEncoder {
    const NEEDS_SCHEMA: bool = true;

    fn mime_type(&self) -> &str {
        "text/csv"
    }

    fn begin(&mut self, schema: &Arc<Schema>, item: &dyn Subject, out: &mut Vec<u8>) -> Result<()> {
        self.syntax = self.settings.format.syntax(item, self.settings.trim, self.settings.is_native)?;
        let Syntax { separator, terminator, quote, escape, .. } = &self.syntax;
        self.stops = first_bytes(&[separator, terminator, quote, escape]);
        if self.settings.protects_formulas {
            // A spreadsheet in another locale splits at these, and would find a formula behind one.
            b",;\t".iter().for_each(|&byte| self.stops[usize::from(byte)] = true);
        }
        if !self.settings.has_header || schema.fields().is_empty() {
            return Ok(());
        }
        self.row(&schema.fields().iter().map(|field| Value::from(&*field.name)).collect::<Vec<_>>(), out)
    }

    fn write(&mut self, record: &Record, out: &mut Vec<u8>) -> Result<()> {
        self.row(record.values(), out)
    }

    fn finish(&mut self, _out: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }
}
