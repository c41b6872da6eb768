//! How dates and times are spelt.

use std::borrow::Cow;

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use weir_api::prelude::*;
use weir_api::{Property, ValueInfo};
use weir_expr::date::{self, DateFormat, Reading};

use crate::{Type, Value};

/// A pattern of Java's `DateTimeFormatter`.
#[derive(Clone, Debug)]
pub struct DatePattern(pub DateFormat);

impl Property for DatePattern {
    const INFO: ValueInfo = String::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        DateFormat::new(text).map(Self).map_err(|error| error.to_string())
    }
}

/// The three patterns of readers and writers. Text without an offset is in the device's time zone.
#[derive(Clone, Debug, Default, Properties)]
pub struct Formats {
    /// The pattern of dates, such as `yyyy-MM-dd`. Without it they are milliseconds since 1970; ISO 8601 is read too.
    #[property]
    pub date_format: Option<DatePattern>,
    /// The pattern of times of day, such as `HH:mm:ss`. Without it they are milliseconds since 1970; ISO 8601 is read
    /// too.
    #[property]
    pub time_format: Option<DatePattern>,
    /// The pattern of timestamps, such as `yyyy-MM-dd HH:mm:ss`. Without it they are milliseconds since 1970; ISO 8601
    /// is read too.
    #[property]
    pub timestamp_format: Option<DatePattern>,
}

impl Formats {
    pub fn is_empty(&self) -> bool {
        self.date_format.is_none() && self.time_format.is_none() && self.timestamp_format.is_none()
    }

    /// Like [`Value::to_text`], with dates and times in these formats.
    #[inline]
    pub fn text<'a>(&self, value: &'a Value) -> Cow<'a, str> {
        self.spell(value).map_or_else(|| value.to_text(), |spelt| spelt.to_text().into_owned().into())
    }

    /// A date or time as a `String` in its pattern, or as an `Int` of milliseconds if there is none.
    /// `None` for any other value.
    #[inline]
    pub fn spell(&self, value: &Value) -> Option<Value> {
        let pattern = match value {
            Value::Date(_) => &self.date_format,
            Value::Time(_) => &self.time_format,
            Value::Timestamp(_) => &self.timestamp_format,
            _ => return None,
        };
        let moment = value.to_moment()?;
        Some(match pattern {
            Some(pattern) => pattern.0.format(moment, &TimeZone::system()).into(),
            None => date::to_millis(moment).into(),
        })
    }

    /// Reads text as a `Date`, a `Time` or a `Timestamp`.
    pub fn parse(&self, text: &str, kind: &Type) -> Result<Value, String> {
        let text = text.trim();
        let moment = match self.pattern(kind) {
            Some(pattern) => {
                pattern.0.parse(text, &TimeZone::system(), Reading::Existing).map_err(|e| e.to_string())?
            }
            None => match (text.parse(), kind) {
                (Ok(millis), _) => date::from_millis(millis).map_err(|error| error.to_string())?,
                (_, Type::Time) => return text.parse().map(Value::Time).map_err(|_| no_pattern(kind)),
                (_, Type::Date) => return text.parse().map(Value::Date).map_err(|_| no_pattern(kind)),
                _ => {
                    let local = || TimeZone::system().to_timestamp(text.parse::<civil::DateTime>().ok()?).ok();
                    text.parse().ok().or_else(local).ok_or_else(|| no_pattern(kind))?
                }
            },
        };
        Ok(Value::from_moment(moment, kind))
    }

    /// The date or time that text is in one of the patterns.
    #[inline]
    pub(crate) fn recognise(&self, text: &str) -> Option<Value> {
        let kinds = [Type::Date, Type::Time, Type::Timestamp].into_iter();
        kinds
            .filter(|_| !self.is_empty())
            .find_map(|kind| self.pattern(&kind).and_then(|_| self.parse(text, &kind).ok()))
    }

    fn pattern(&self, kind: &Type) -> Option<&DatePattern> {
        match kind {
            Type::Date => self.date_format.as_ref(),
            Type::Time => self.time_format.as_ref(),
            _ => self.timestamp_format.as_ref(),
        }
    }
}

fn no_pattern(kind: &Type) -> String {
    format!("it is neither ISO 8601 nor milliseconds; give its pattern as `{kind}_format`")
}

impl Value {
    /// A timestamp; a date at its start, or a time on 1 January 1970, in the device's time zone.
    pub fn to_moment(&self) -> Option<Timestamp> {
        let local = match *self {
            Self::Timestamp(moment) => return Some(moment),
            Self::Date(date) => date.to_datetime(civil::Time::midnight()),
            Self::Time(time) => civil::date(1970, 1, 1).to_datetime(time),
            _ => return None,
        };
        TimeZone::system().to_timestamp(local).ok()
    }

    /// The `Date` or `Time` that the device's clock shows at a moment, or else the `Timestamp`.
    pub fn from_moment(moment: Timestamp, kind: &Type) -> Self {
        match kind {
            Type::Date => Self::Date(TimeZone::system().to_datetime(moment).date()),
            Type::Time => Self::Time(TimeZone::system().to_datetime(moment).time()),
            _ => Self::Timestamp(moment),
        }
    }
}
