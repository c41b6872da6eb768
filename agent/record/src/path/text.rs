//! The functions that read or make text. Positions and lengths count characters.

use std::borrow::Cow;

use jiff::tz::TimeZone;
use weir_api::{Error, Regex, Result};
use weir_expr::date::{self, Reading};
use weir_expr::{MAX_RESULT, codec};

use super::functions::{Arguments, Compiled};
use crate::{Text, Value, json, scalar};

type Mapped = Result<Option<Value>>;

fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_RESULT { Err(Error::invalid("the result would be larger than 16 MiB")) } else { Ok(()) }
}

fn not_text(value: &Value) -> Error {
    Error::invalid(format!("{} is not text", value.describe()))
}

pub fn test(value: &Value, all: &Arguments<'_>, holds: fn(&str, &str) -> bool) -> Result<Option<bool>> {
    Ok(Some(!value.is_null() && all.text(1)?.is_some_and(|part| holds(&value.to_text(), &part))))
}

pub fn search(
    value: &Value,
    all: &Arguments<'_>,
    holds: fn(&Regex, &str) -> Result<bool, weir_expr::Error>,
) -> Result<Option<bool>> {
    Ok(Some(match all.compiled(1)?.as_deref() {
        Some(Compiled::Regex(regex)) if !value.is_null() => holds(regex, &value.to_text())?,
        _ => false,
    }))
}

pub fn cut(value: &Value, all: &Arguments<'_>, part: for<'a> fn(&'a str, &str) -> Option<&'a str>) -> Mapped {
    Ok(all.text(1)?.filter(|mark| !mark.is_empty()).and_then(|mark| part(&value.to_text(), &mark).map(Value::from)))
}

pub fn substring(value: &Value, all: &Arguments<'_>) -> Mapped {
    let text = value.to_text();
    let place =
        |index: i64| usize::try_from(if index < 0 { text.chars().count() as i64 + 1 + index } else { index }).ok();
    let range = all.whole(1)?.and_then(place).zip(all.whole(2)?.and_then(place));
    let (start, end) = range.unwrap_or_default();
    Ok(Some(text.chars().take(end).skip(start).collect::<Text>().into()))
}

pub fn replace(value: &Value, all: &Arguments<'_>) -> Mapped {
    let (Some(old), Some(new), text) = (all.text(1)?, all.text(2)?, value.to_text()) else { return Ok(None) };
    if new.len() > old.len() {
        check_size(text.matches(&*old).count().saturating_mul(new.len()))?;
    }
    Ok(Some(text.replace(&*old, &new).into()))
}

pub fn replace_regex(value: &Value, all: &Arguments<'_>) -> Mapped {
    Ok(match (all.compiled(1)?.as_deref(), all.text(2)?) {
        (Some(Compiled::Regex(regex)), Some(new)) => Some((*regex.replace(&value.to_text(), &new, usize::MAX)?).into()),
        _ => None,
    })
}

pub fn pad(value: &Value, all: &Arguments<'_>, join: fn(&str, &str) -> String) -> Mapped {
    let Some(width) = all.whole(1)? else { return Ok(Some("".into())) };
    if value.is_null() {
        return Ok(None);
    }
    let (text, filler) = (value.to_text(), all.text(2)?.filter(|it| !it.is_empty()).unwrap_or(Cow::Borrowed("_")));
    let lacking = usize::try_from(width.max(0)).unwrap_or(usize::MAX).saturating_sub(text.chars().count());
    check_size(lacking)?;
    Ok(Some(join(&text, &filler.chars().cycle().take(lacking).collect::<Text>()).into()))
}

pub fn concat(all: &Arguments<'_>) -> Mapped {
    let mut out = Text::default();
    for index in 0..all.count() {
        all.each(index, &mut |field| append(&field.value(), &mut out))?;
    }
    Ok(Some(out.into()))
}

/// A null is spelt out, as in NiFi.
fn append(value: &Value, out: &mut Text) -> Result<()> {
    out.push_str(&if value.is_null() { Cow::Borrowed("null") } else { value.to_text() });
    check_size(out.len())
}

pub fn join(all: &Arguments<'_>) -> Mapped {
    fn flatten(value: &Value, visit: &mut dyn FnMut(&Value) -> Result<()>) -> Result<()> {
        let Value::Array(elements) = value else { return visit(value) };
        elements.iter().try_for_each(|element| flatten(element, visit))
    }
    let (separator, mut before, mut out) = (all.text(0)?.unwrap_or_default(), "", Text::default());
    let mut add = |value: &Value| {
        out.push_str(std::mem::replace(&mut before, &separator));
        append(value, &mut out)
    };
    for index in 1..all.count() {
        all.each(index, &mut |field| flatten(&field.value(), &mut add))?;
    }
    Ok(Some(out.into()))
}

fn zone(all: &Arguments<'_>) -> Result<TimeZone> {
    Ok(if let Some(Compiled::Zone(zone)) = all.compiled(2)?.as_deref() { zone.clone() } else { TimeZone::system() })
}

pub fn to_date(value: &Value, all: &Arguments<'_>) -> Mapped {
    Ok(match (value, all.compiled(1)?.as_deref()) {
        (Value::String(text), Some(Compiled::Format(format))) => {
            format.parse(text, &zone(all)?, Reading::Existing).ok().map(Value::Timestamp)
        }
        _ => None,
    })
}

pub fn format(value: &Value, all: &Arguments<'_>) -> Mapped {
    let millis = || value.as_i64().or_else(|| value.as_f64().map(|millis| millis as i64));
    let moment = value.to_moment().map(Ok).or_else(|| millis().map(date::from_millis)).transpose()?;
    Ok(match (moment, all.compiled(1)?.as_deref()) {
        (Some(moment), Some(Compiled::Format(format))) => Some(format.format(moment, &zone(all)?).into()),
        _ => None,
    })
}

pub fn to_string(value: &Value, all: &Arguments<'_>) -> Mapped {
    let bytes = if value.as_str().is_some() { None } else { scalar::bytes(value) };
    Ok(Some(match (bytes, all.compiled(1)?.as_deref()) {
        (Some(bytes), Some(Compiled::Charset(charset))) => (*charset.decode_file(&bytes)).into(),
        _ => (*value.to_text()).into(),
    }))
}

pub fn to_bytes(value: &Value, all: &Arguments<'_>) -> Mapped {
    let text = value.as_str().ok_or_else(|| not_text(value))?;
    Ok(Some(Value::Bytes(match all.compiled(1)?.as_deref() {
        Some(Compiled::Charset(charset)) => charset.encode(text).into_owned(),
        _ => text.into(),
    })))
}

pub fn base64_encode(value: &Value, _: &Arguments<'_>) -> Mapped {
    match value {
        Value::String(text) => Ok(Some(codec::to_base64(text.as_bytes()).into())),
        Value::Bytes(bytes) => Ok(Some(Value::Bytes(codec::to_base64(bytes).into()))),
        other => Err(not_text(other)),
    }
}

pub fn base64_decode(value: &Value, _: &Arguments<'_>) -> Mapped {
    match value {
        Value::String(text) => Ok(Some((*String::from_utf8_lossy(&codec::from_base64(text.as_bytes())?)).into())),
        Value::Bytes(bytes) => Ok(Some(Value::Bytes(codec::from_base64(bytes)?))),
        other => Err(not_text(other)),
    }
}

/// Without an algorithm NiFi passes the value on in the clear.
pub fn hash(value: &Value, all: &Arguments<'_>) -> Mapped {
    match (all.compiled(1)?.as_deref(), value) {
        (Some(Compiled::Digest(algorithm)), Value::Bytes(bytes)) => Ok(Some(algorithm.hex(bytes).into())),
        (Some(Compiled::Digest(algorithm)), _) => Ok(Some(algorithm.hex(value.to_text().as_bytes()).into())),
        _ => Err(Error::invalid("no algorithm is named")),
    }
}

pub fn uuid5(value: &Value, all: &Arguments<'_>) -> Mapped {
    let namespace = all.text(1)?.filter(|_| !value.is_null());
    Ok(Some(codec::uuid5(&value.to_text(), namespace.as_deref())?.into()))
}

/// Objects always become records, which serve as maps too, so the two further arguments have nothing to choose.
pub fn unescape_json(value: &Value, _: &Arguments<'_>) -> Mapped {
    json::parse(value.as_str().ok_or_else(|| not_text(value))?).map(Some)
}
