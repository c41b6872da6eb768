//! Dates and times, on the device's clock face.

use jiff::civil::{self, DateTime};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, Unit};
use weir_api::{Error, Result};
use weir_record::Value;

use super::number::overflow;

/// A timestamp, a date, a time, their ISO 8601 text, or milliseconds since 1970.
pub fn moment(value: &Value) -> Result<Timestamp> {
    let from_text = |text: &str| {
        let local = || text.parse().ok().or_else(|| Some(civil::date(1970, 1, 1).to_datetime(text.parse().ok()?)));
        // ISO 8601 would take bare digits for a date or a time.
        match text.parse() {
            Ok(millis) => Timestamp::from_millisecond(millis).ok(),
            Err(_) => text.parse().ok().or_else(|| TimeZone::system().to_timestamp(local()?).ok()),
        }
    };
    let moment = match value {
        Value::String(text) => from_text(text.trim()),
        other => other.to_moment().or_else(|| Timestamp::from_millisecond(other.as_i64()?).ok()),
    };
    moment.ok_or_else(|| Error::invalid(format!("{} is not a date or time in ISO 8601", value.describe())))
}

pub fn local(value: &Value) -> Result<DateTime> {
    match value {
        Value::Date(date) => Ok((*date).into()),
        other => Ok(TimeZone::system().to_datetime(moment(other)?)),
    }
}

pub fn to_text(moment: Timestamp) -> String {
    let local = TimeZone::system().to_datetime(moment);
    format!("{} {}", local.date(), local.time())
}

/// `result` in the type of `original`, or as a timestamp if that cannot hold it.
fn like(original: &Value, result: DateTime) -> Result<Value> {
    Ok(match original {
        Value::Date(_) if result.time() == civil::Time::MIN => Value::Date(result.date()),
        Value::Time(_) => Value::Time(result.time()),
        _ => TimeZone::system().to_timestamp(result).map_err(Error::invalid)?.into(),
    })
}

/// The calendar's unit, and how many of it make the named one.
fn unit(name: &str) -> Result<(Unit, i64)> {
    Ok(match name {
        "YEAR" => (Unit::Month, 12),
        "QUARTER" => (Unit::Month, 3),
        "MONTH" => (Unit::Month, 1),
        "WEEK" => (Unit::Day, 7),
        "DAY" => (Unit::Day, 1),
        "HOUR" => (Unit::Microsecond, 3_600_000_000),
        "MINUTE" => (Unit::Microsecond, 60_000_000),
        "SECOND" => (Unit::Microsecond, 1_000_000),
        "MILLISECOND" => (Unit::Microsecond, 1000),
        "MICROSECOND" => (Unit::Microsecond, 1),
        _ => return Err(Error::invalid(format!("the time unit {name} is not supported here"))),
    })
}

/// Hours and less are time that passes. Days and more keep the time of day.
pub fn add(name: &str, count: i64, value: &Value) -> Result<Value> {
    let (unit, size) = unit(name)?;
    let count = count.checked_mul(size).ok_or_else(overflow)?;
    let span = match unit {
        Unit::Month => Span::new().try_months(count),
        Unit::Day => Span::new().try_days(count),
        _ => Span::new().try_microseconds(count),
    };
    let span = span.map_err(Error::invalid)?;
    if unit == Unit::Microsecond && !matches!(value, Value::Time(_)) {
        return Ok(moment(value)?.checked_add(span).map_err(Error::invalid)?.into());
    }
    like(value, local(value)?.checked_add(span).map_err(Error::invalid)?)
}

pub fn difference(name: &str, from: &Value, to: &Value) -> Result<i64> {
    let (unit, size) = unit(name)?;
    if unit == Unit::Microsecond {
        return Ok((moment(to)?.as_microsecond() - moment(from)?.as_microsecond()) / size);
    }
    let span = local(from)?.until((unit, local(to)?)).map_err(Error::invalid)?;
    Ok(i64::from(if unit == Unit::Month { span.get_months() } else { span.get_days() }) / size)
}

/// A week starts on Sunday.
pub fn floor(name: &str, value: &Value) -> Result<Value> {
    let ((unit, size), local) = (unit(name)?, local(value)?);
    let date = local.date();
    match unit {
        Unit::Month => like(value, civil::date(date.year(), date.month() - (date.month() - 1) % size as i8, 1).into()),
        Unit::Day => {
            let back = i64::from(date.weekday().to_sunday_zero_offset()) % size;
            like(value, date.checked_sub(Span::new().days(back)).map_err(Error::invalid)?.into())
        }
        _ => {
            let excess = local.time().duration_since(civil::Time::MIN).as_nanos() as i64 % (size * 1000);
            let excess = jiff::SignedDuration::from_nanos(excess);
            match value {
                Value::Date(_) | Value::Time(_) => like(value, local - excess),
                // Not through the clock face, which shows one hour twice in autumn.
                _ => Ok(moment(value)?.checked_sub(excess).map_err(Error::invalid)?.into()),
            }
        }
    }
}

pub fn ceiling(name: &str, value: &Value) -> Result<Value> {
    let floor = floor(name, value)?;
    if moment(&floor)? == moment(value)? { Ok(floor) } else { add(name, 1, &floor) }
}

pub fn extract(name: &str, value: &Value) -> Result<i64> {
    let local = local(value)?;
    let (year, second) = (i64::from(local.year()), i64::from(local.second()));
    Ok(match name {
        "MILLENNIUM" => (year + 999) / 1000,
        "CENTURY" => (year + 99) / 100,
        "DECADE" => year / 10,
        "YEAR" => year,
        "ISOYEAR" => local.date().iso_week_date().year().into(),
        "QUARTER" => i64::from(local.month() + 2) / 3,
        "MONTH" => local.month().into(),
        "WEEK" => local.date().iso_week_date().week().into(),
        "DAY" | "DAYOFMONTH" => local.day().into(),
        "DOY" | "DAYOFYEAR" => local.day_of_year().into(),
        "DOW" | "DAYOFWEEK" => local.weekday().to_sunday_one_offset().into(),
        "ISODOW" => local.weekday().to_monday_one_offset().into(),
        "HOUR" => local.hour().into(),
        "MINUTE" => local.minute().into(),
        "SECOND" => second,
        "MILLISECOND" => second * 1000 + i64::from(local.millisecond()),
        "MICROSECOND" => second * 1_000_000 + i64::from(local.subsec_nanosecond() / 1000),
        "EPOCH" => moment(value)?.as_second(),
        _ => return Err(Error::invalid(format!("the time unit {name} is not supported here"))),
    })
}
