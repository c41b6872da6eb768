use std::sync::Arc;

use weir_api::Subject;
use weir_api::prelude::*;
use weir_expr::json::Json;
use weir_record::json::{JsonStyle, Suppress};
use weir_record::{Encoder, Formats, Record, Schema, Value, WriteSchema, WriterService};

use crate::compression::{Compressed, Compression};

/// Beyond that of any double.
const LARGEST_EXPONENT: u16 = 400;

/// Writes records as a JSON array, or as one object on each line.
///
/// Numbers keep their spelling. Bytes are an array of numbers; NaN and the infinities are strings.
#[derive(Service)]
#[service(short = "json")]
pub struct JsonRecordSetWriter {
    /// How the objects are put together.
    #[property(default = "output-array")]
    output_grouping: Grouping,
    /// Gives each field a line. Only for an array.
    #[property(name = "Pretty Print JSON", alias = "Pretty Print", default = "false")]
    pretty: bool,
    #[property(flatten)]
    common: Common,
}

/// Writes JSON Lines: an object and a line feed for each record, so that outputs can be joined end to end.
///
/// It is otherwise like JsonRecordSetWriter. NiFi has no such type.
#[derive(Service)]
#[service(short = "jsonl")]
pub struct JsonLinesWriter {
    #[property(flatten)]
    common: Common,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum Grouping {
    /// An array, even of one record.
    #[choice(name = "output-array", alias = "Array")]
    Array,
    /// One on each line, with no line feed after the last.
    #[choice(name = "output-oneline", alias = "One Line Per Object", alias = "oneline")]
    Lines,
}

#[derive(Properties)]
#[inert("Serialized JSON Input Handling", "every record is written from its values")]
struct Common {
    /// Which fields without a value are left out.
    #[property(name = "Suppress Null Values", alias = "suppress-nulls", default = "never-suppress")]
    suppress: Suppress,
    /// If false, `1.5e3` is written as `1500.0`.
    #[property(default = "true")]
    allow_scientific_notation: bool,
    /// How the content is compressed.
    #[property(default = "none")]
    compression_format: Compression,
    /// From 0 to 9. A higher level is slower, and gives less output.
    #[property(default = "1")]
    compression_level: u8,
    #[property(flatten)]
    schema: WriteSchema,
    #[property(flatten)]
    formats: Formats,
}

/// What stands around the objects.
#[derive(Clone, Copy, Default)]
struct Frame {
    opening: &'static str,
    before_first: &'static str,
    between: &'static str,
    after_each: &'static str,
    closing: &'static str,
}

impl Provide for JsonRecordSetWriter {
    type Service = WriterService;

    fn provide(self, setup: &mut Setup<'_>) -> Result<WriterService> {
        let frame = match (self.output_grouping, self.pretty) {
            (Grouping::Array, false) => Frame { opening: "[", between: ",", closing: "]", ..Frame::default() },
            (Grouping::Array, true) => {
                Frame { opening: "[", before_first: " ", between: ", ", closing: " ]", ..Frame::default() }
            }
            (Grouping::Lines, false) => Frame { between: "\n", ..Frame::default() },
            (Grouping::Lines, true) => {
                return Err(Error::property("Pretty Print JSON", "it cannot be true with one line per object"));
            }
        };
        self.common.service(setup, frame, self.pretty)
    }
}

impl Provide for JsonLinesWriter {
    type Service = WriterService;

    fn provide(self, setup: &mut Setup<'_>) -> Result<WriterService> {
        self.common.service(setup, Frame { after_each: "\n", ..Frame::default() }, false)
    }
}

impl Common {
    fn service(self, setup: &Setup<'_>, frame: Frame, is_pretty: bool) -> Result<WriterService> {
        let Self { suppress, compression_format, compression_level, schema, formats, .. } = self;
        if compression_level > 9 {
            return Err(Error::property("Compression Level", "it must be from 0 to 9"));
        }
        let (shared, is_plain) = (Arc::new(formats.clone()), !self.allow_scientific_notation);
        let encoder =
            JsonEncoder { frame, formats: shared, suppress, is_pretty, is_plain, has_records: false, is_lone: false };
        match compression_format {
            Compression::None => schema.service(setup, formats, move || encoder.clone()),
            format => schema
                .service(setup, formats, move || Compressed::new(encoder.clone(), format, compression_level.into())),
        }
    }
}

#[derive(Clone)]
struct JsonEncoder {
    frame: Frame,
    formats: Arc<Formats>,
    suppress: Suppress,
    is_pretty: bool,
    is_plain: bool,
    has_records: bool,
    is_lone: bool,
}

impl JsonEncoder {
    fn frame(&self) -> Frame {
        let after_each = self.frame.after_each;
        let between = if after_each.is_empty() { "\n" } else { "" };
        if self.is_lone { Frame { between, after_each, ..Frame::default() } } else { self.frame }
    }
}

impl Encoder for JsonEncoder {
    const NEEDS_SCHEMA: bool = false;

    fn mime_type(&self) -> &str {
        "application/json"
    }

    fn set_lone(&mut self, is_lone: bool) {
        self.is_lone = is_lone;
    }

    fn begin(&mut self, _: &Arc<Schema>, _: &dyn Subject, out: &mut Vec<u8>) -> Result<()> {
        self.has_records = false;
        out.extend(self.frame().opening.bytes());
        Ok(())
    }

    fn write(&mut self, record: &Record, out: &mut Vec<u8>) -> Result<()> {
        let is_later = std::mem::replace(&mut self.has_records, true);
        out.extend(if is_later { self.frame().between } else { self.frame().before_first }.bytes());
        let start = out.len();
        let style = JsonStyle { formats: &self.formats, suppress: self.suppress };
        let must_expand = self.is_plain && record.values().iter().any(may_have_exponent);
        if self.is_pretty && !must_expand && style.write_flat_pretty(record, out) {
            return Ok(());
        }
        style.write_record(record, out);
        if self.is_pretty || must_expand {
            let compact = String::from_utf8(out.split_off(start)).expect("JSON is written as UTF-8");
            let mut json = Json::parse(&compact)?;
            if must_expand {
                expand_exponents(&mut json)?;
            }
            if self.is_pretty { json.write_pretty(out) } else { json.write(out) }
        }
        out.extend(self.frame.after_each.bytes());
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        out.extend(self.frame().closing.bytes());
        Ok(())
    }
}

fn may_have_exponent(value: &Value) -> bool {
    let is_extreme = |number: f64| !(0.002..9e6).contains(&number.abs());
    match value {
        Value::Number(spelling) => spelling.contains(['e', 'E']),
        Value::Float(float) => is_extreme((*float).into()),
        Value::Double(double) => is_extreme(*double),
        Value::Array(elements) => elements.iter().any(may_have_exponent),
        Value::Map(entries) => entries.iter().any(|(_, value)| may_have_exponent(value)),
        Value::Record(record) => record.values().iter().any(may_have_exponent),
        _ => false,
    }
}

fn expand_exponents(json: &mut Json<'_>) -> Result<()> {
    match json {
        Json::Array(elements) => elements.iter_mut().try_for_each(expand_exponents)?,
        Json::Object(members) => members.iter_mut().try_for_each(|(_, value)| expand_exponents(value))?,
        Json::Number(spelling) => {
            if let Some((mantissa, exponent)) = spelling.split_once(['e', 'E']) {
                let shift = exponent.parse().ok().filter(|shift: &i16| shift.unsigned_abs() <= LARGEST_EXPONENT);
                let shift = shift.ok_or_else(|| Error::invalid("a number is too long without scientific notation"))?;
                *spelling = shift_point(mantissa, shift.into()).into();
            }
        }
        _ => {}
    }
    Ok(())
}

/// Moves digits rather than computing, so that none changes.
fn shift_point(mantissa: &str, shift: isize) -> String {
    let (sign, unsigned) = mantissa.split_at(usize::from(mantissa.starts_with('-')));
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let zeros = |count: isize| "0".repeat(count.max(0).unsigned_abs());
    let digits = format!("{}{whole}{fraction}{}", zeros(-shift), zeros(shift));
    let (whole, fraction) = digits.split_at(whole.len() + shift.max(0).unsigned_abs());
    let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
    format!("{sign}{whole:0>1}.{fraction:0<1}")
}
