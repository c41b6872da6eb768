//! The statement of an item, and the values that its attributes `sql.args.N.*` give it.

use std::borrow::Cow;
use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::tz::TimeZone;
use weir_api::prelude::*;
use weir_expr::date::{DateFormat, Reading};
use weir_record::{Formats, MAX_RECORD_SIZE, Text, Type, Value};

/// The statement that the property gives, or else the content.
pub fn statement<'a>(given: Option<&'a Expr>, item: &'a Item) -> Result<Cow<'a, str>> {
    const DOING: &str = "the statement is not UTF-8";
    let sql = match (given, item.bytes()) {
        (Some(given), _) => given.text(item)?,
        (None, Some(bytes)) => str::from_utf8(bytes).or_invalid(DOING)?.trim_start_matches('\u{feff}').into(),
        _ if item.len() > MAX_RECORD_SIZE as u64 => return Err(Error::invalid("the statement is larger than 16 MiB")),
        _ => String::from_utf8(item.read()?.into_owned())
            .or_invalid(DOING)?
            .trim_start_matches('\u{feff}')
            .to_owned()
            .into(),
    };
    if sql.trim().is_empty() { Err(Error::invalid("the statement is empty")) } else { Ok(sql) }
}

/// Drops a property that is blank, and warns of one through which attributes become SQL.
pub fn sql_property(given: Option<Expr>, name: &str, setup: &mut Setup<'_>) -> Option<Expr> {
    if setup.has_input() && given.as_ref().is_some_and(|sql| sql.constant().is_none()) {
        setup.warn(name, "what its expressions give is run as SQL; values that others control must be bound to a `?`");
    }
    given.filter(|sql| sql.constant().is_none_or(|text| !text.trim().is_empty()))
}

pub fn text_of<'a>(given: &'a Option<Expr>, item: &'a Item) -> Result<Cow<'a, str>> {
    given.as_ref().map_or(Ok("".into()), |given| given.text(item))
}

/// Replaces `values`. MiNiFi C++ does not heed types.
pub fn read_values(item: &Item, dialect: Dialect, values: &mut Vec<Value>) -> Result<()> {
    values.clear();
    loop {
        let number = values.len() + 1;
        let get = |part: &str| {
            let mut name = Text::default();
            let _ = write!(name, "sql.args.{number}.{part}");
            item.get(&name)
        };
        values.push(match (get("value"), get("type").filter(|_| dialect != Dialect::Cpp)) {
            (None, None) => return Ok(()),
            (None, Some(_)) => Value::Null,
            (Some(text), None) => (*text).into(),
            (Some(text), Some(code)) => typed(&text, code.trim(), get("format").as_deref().unwrap_or_default())
                .map_err(|cause| {
                    Error::invalid(format!("`sql.args.{number}.value` is not of the JDBC type {code}: {cause}"))
                })?,
        });
    }
}

fn typed(text: &str, code: &str, format: &str) -> Result<Value, Box<dyn std::error::Error>> {
    Ok(match code.parse::<i32>().map_err(|_| "a type is a number")? {
        0 => Value::Null,
        -7 | 16 => Value::Bool(match &*text.trim().to_lowercase() {
            "1" | "t" | "true" => true,
            "0" | "f" | "false" => false,
            _ => return Err("it is neither true nor false".into()),
        }),
        -6 | -5 | 4 | 5 => Value::Int(text.trim().parse()?),
        6..=8 => Value::Double(text.trim().parse()?),
        2 | 3 => text.trim().parse::<f64>().map(|_| Value::Number(text.trim().into()))?,
        91 => moment(text, &Type::Date, format)?,
        92 => moment(text, &Type::Time, format)?,
        93 => moment(text, &Type::Timestamp, format)?,
        -4..=-2 | 2004 => Value::Bytes(match format {
            "" | "ascii" => text.into(),
            "hex" => hex::decode(text.trim_start_matches("0x"))?,
            "base64" => BASE64_STANDARD.decode(text)?,
            _ => return Err("the format is none of ascii, hex and base64".into()),
        }),
        _ => text.into(),
    })
}

fn moment(text: &str, kind: &Type, format: &str) -> Result<Value, Box<dyn std::error::Error>> {
    let is_iso = format.is_empty() || format.starts_with("ISO_");
    let pattern = match format {
        // Without a zone it is the database's to read, so that no change of clocks can shift it.
        _ if is_iso
            && *kind == Type::Timestamp
            && text.parse::<i64>().is_err()
            && text.parse::<jiff::Timestamp>().is_err() =>
        {
            return Ok(text.parse::<jiff::civil::DateTime>().map(|_| text.into())?);
        }
        _ if is_iso => {
            return Ok(Formats::default().parse(text, kind).map_err(|_| "it is neither ISO 8601 nor milliseconds")?);
        }
        "BASIC_ISO_DATE" => "yyyyMMdd",
        "RFC_1123_DATE_TIME" => "EEE, d MMM yyyy HH:mm:ss z",
        pattern => pattern,
    };
    Ok(Value::from_moment(DateFormat::new(pattern)?.parse(text, &TimeZone::system(), Reading::Existing)?, kind))
}
