//! Dates, which have milliseconds, and instants, which have nanoseconds.

use std::borrow::Cow;

use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

use super::Body::{Source, Text, Typed};
use super::IfNull::False;
use super::Type::{self, Number, Zone};
use super::argument::Compile;
use super::{Arguments, Function, function};
use crate::date::{self, DateFormat, Reading, date_from_text, instant_from_text};
use crate::error::{Error, Result, quoted};
use crate::value::{Kind, Value, trim};

const PATTERN_AND_ZONE: &[Type] = &[Type::DatePattern, Zone];

pub(super) const FUNCTIONS: &[Function] = &[
    function("now", &[], Kind::Date, Source(|_| as_date(Some(Timestamp::now())))),
    function(
        "toDate",
        PATTERN_AND_ZONE,
        Kind::Date,
        Typed(Number, |value, args| as_date(read(&value, args, Reading::Lenient)?)),
    )
    .needing(0),
    function(
        "toInstant",
        PATTERN_AND_ZONE,
        Kind::Instant,
        Typed(Number, |value, args| as_instant(read(&value, args, Reading::Strict)?)),
    )
    .needing(0),
    function(
        "format",
        PATTERN_AND_ZONE,
        Kind::Text,
        Typed(Number, |value, args| write(value.moment(date_from_text)?, args)),
    )
    .needing(1),
    function(
        "formatInstant",
        PATTERN_AND_ZONE,
        Kind::Text,
        Typed(Number, |value, args| write(value.moment(instant_from_text)?, args)),
    ),
    function(
        "isValidDate",
        PATTERN_AND_ZONE,
        Kind::Boolean,
        Text(False, |text, args| Ok(matches!(read(&trim(&text).into(), args, Reading::Existing), Ok(Some(_))).into())),
    )
    .needing(1),
    function(
        "isValidInstant",
        &[],
        Kind::Boolean,
        Text(False, |text, _| Ok(instant_from_text(trim(&text)).is_ok().into())),
    ),
    function("toMicros", &[], Kind::Number, Typed(Type::Instant, |value, _| since_1970(&value, 1000))),
    function("toNanos", &[], Kind::Number, Typed(Type::Instant, |value, _| since_1970(&value, 1))),
    function(
        "plusDuration",
        &[Type::Amount, Zone],
        Kind::Date,
        Typed(Number, |value, args| as_date(shift(value.moment(date_from_text)?, args, 1, &*zone(args)?)?)),
    )
    .needing(1),
    function(
        "minusDuration",
        &[Type::Amount, Zone],
        Kind::Date,
        Typed(Number, |value, args| as_date(shift(value.moment(date_from_text)?, args, -1, &*zone(args)?)?)),
    )
    .needing(1),
    function(
        "plusInstantDuration",
        &[Type::Amount],
        Kind::Instant,
        Typed(Number, |value, args| as_instant(shift(value.moment(instant_from_text)?, args, 1, &TimeZone::UTC)?)),
    ),
    function(
        "minusInstantDuration",
        &[Type::Amount],
        Kind::Instant,
        Typed(Number, |value, args| as_instant(shift(value.moment(instant_from_text)?, args, -1, &TimeZone::UTC)?)),
    ),
];

fn as_date<'a>(moment: Option<Timestamp>) -> Result<Value<'a>> {
    moment.map_or(Ok(Value::Null), |moment| date::from_millis(date::to_millis(moment)).map(Value::Date))
}

fn as_instant<'a>(moment: Option<Timestamp>) -> Result<Value<'a>> {
    Ok(moment.map_or(Value::Null, Value::Instant))
}

/// The zone is always the second argument.
fn zone<'a>(args: &Arguments<'a, '_>) -> Result<Cow<'a, TimeZone>> {
    Ok(args.compiled(1)?.unwrap_or_else(|| Cow::Owned(TimeZone::system())))
}

fn read(value: &Value<'_>, args: &Arguments<'_, '_>, reading: Reading) -> Result<Option<Timestamp>> {
    match value {
        Value::Text(text) if !args.list.is_empty() => {
            let Some(pattern) = args.compiled::<DatePattern>(0)? else { return Ok(None) };
            pattern.parse(text, &*zone(args)?, reading).map(Some)
        }
        // MiNiFi C++ reads RFC 3339 here, where NiFi gives null.
        Value::Text(text) if value.number()?.is_none() => Ok(text.parse().ok()),
        other => other.whole()?.map(date::from_millis).transpose(),
    }
}

fn write<'a>(moment: Option<Timestamp>, args: &Arguments<'a, '_>) -> Result<Value<'a>> {
    let Some(moment) = moment else { return Ok(Value::Null) };
    args.required(0, Arguments::compiled::<DatePattern>)?.format(moment, &*zone(args)?).map(Value::from)
}

fn since_1970<'a>(value: &Value<'a>, nanos_in_unit: i128) -> Result<Value<'a>> {
    let count = value.moment(instant_from_text)?.map(|moment| i64::try_from(moment.as_nanosecond() / nanos_in_unit));
    count.transpose().map(Value::from).map_err(|_| Error::new("the result does not fit in 64 bits"))
}

fn shift(moment: Option<Timestamp>, args: &Arguments<'_, '_>, sign: i64, zone: &TimeZone) -> Result<Option<Timestamp>> {
    let Some(moment) = moment else { return Ok(None) };
    let amount = args.required(0, Arguments::compiled::<Amount>)?.0 * sign;
    Ok(Some(moment.to_zoned_datetime(zone.clone()).checked_add(amount).map_err(time_error)?.timestamp()))
}

fn time_error(error: jiff::Error) -> Error {
    Error::new(error.to_string())
}

/// A length of time such as `2 weeks`.
#[derive(Clone)]
pub(super) struct Amount(Span);

impl Compile for Amount {
    fn compile(text: &str) -> Result<Self> {
        let invalid = || {
            let units = "nanoseconds, seconds, minutes, hours, days, weeks, months or years";
            Error::new(format!("{} is not a whole number, a space and one of {units}", quoted(text)))
        };
        let (count, unit) = text.trim().split_once(char::is_whitespace).ok_or_else(invalid)?;
        let count = count.parse::<i64>().ok().filter(|count| *count >= 0).ok_or_else(invalid)?;
        let unit = unit.trim().to_ascii_lowercase();
        let set = match unit.strip_suffix('s').unwrap_or(&unit) {
            "nanosecond" => Span::try_nanoseconds::<i64>,
            "second" => Span::try_seconds::<i64>,
            "minute" => Span::try_minutes::<i64>,
            "hour" => Span::try_hours::<i64>,
            "day" => Span::try_days::<i64>,
            "week" => Span::try_weeks::<i64>,
            "month" => Span::try_months::<i64>,
            "year" => Span::try_years::<i64>,
            _ => return Err(invalid()),
        };
        set(Span::new(), count).map(Self).map_err(time_error)
    }
}

/// NiFi writes date patterns in Java's letters, and MiNiFi C++ with the `%` fields of `strftime`.
#[derive(Clone)]
pub(super) enum DatePattern {
    Java(DateFormat),
    Strftime(String),
}

impl Compile for DatePattern {
    fn compile(text: &str) -> Result<Self> {
        let unquoted: String = text.split('\'').step_by(2).collect();
        if !unquoted.split('%').skip(1).any(|field| field.starts_with(|first: char| first.is_ascii_alphabetic())) {
            return DateFormat::new(text).map(Self::Java);
        }
        let pattern = Self::Strftime(text.to_owned());
        pattern.format(Timestamp::UNIX_EPOCH, &TimeZone::UTC).map(|_| pattern)
    }
}

impl DatePattern {
    fn format(&self, moment: Timestamp, zone: &TimeZone) -> Result<String> {
        match self {
            Self::Java(format) => Ok(format.format(moment, zone)),
            Self::Strftime(pattern) => {
                strtime::format(with_fraction(pattern, "%.3f"), &moment.to_zoned_datetime(zone.clone()))
                    .map_err(time_error)
            }
        }
    }

    fn parse(&self, text: &str, zone: &TimeZone, reading: Reading) -> Result<Timestamp> {
        let pattern = match self {
            Self::Java(format) => return format.parse(text, zone, reading),
            Self::Strftime(pattern) => with_fraction(pattern, "%.f"),
        };
        let read = || {
            let mut fields = strtime::parse(&pattern, text)?;
            if fields.to_date().is_err() {
                fields.set_year(fields.year().or(Some(1970)))?;
                fields.set_month(fields.month().or(Some(1)))?;
                fields.set_day(fields.day().or(Some(1)))?;
            }
            match fields.timestamp().is_some() || fields.offset().is_some() {
                true => fields.to_timestamp(),
                false => zone.to_timestamp(fields.to_datetime()?),
            }
        };
        read().map_err(time_error)
    }
}

/// In MiNiFi C++ the seconds of `%S` and `%T` come with their milliseconds.
fn with_fraction(pattern: &str, fraction: &str) -> String {
    let extend = |piece: &str| piece.replace("%T", "%H:%M:%S").replace("%S", &format!("%S{fraction}"));
    pattern.split("%%").map(extend).collect::<Vec<_>>().join("%%")
}
