//! Java's date patterns, such as `yyyy-MM-dd'T'HH:mm:ss.SSSXXX`, in the US locale.

mod format;
mod parse;
mod pattern;
#[cfg(test)]
mod tests;
mod zone;

use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::tz::TimeZone;
pub use zone::zone;

use crate::error::{Error, Result, quoted};
use pattern::Item;

/// A compiled date pattern.
#[derive(Clone, Debug)]
pub struct DateFormat {
    source: String,
    items: Vec<Item>,
}

/// How closely a text must follow its pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// Numbers have the pattern's widths and names its length and case. 31 April is read as the 30th.
    Strict,
    /// Numbers have any width, and names are short or long in any case. 31 April is read as the 30th.
    Lenient,
    /// As `Lenient`, but the day must be in its month and the time must exist in its zone.
    Existing,
}

impl DateFormat {
    /// Compiles a pattern of `DateTimeFormatter`.
    pub fn new(pattern: &str) -> Result<Self> {
        Self::compile(pattern, false)
    }

    /// Compiles a pattern of the older `SimpleDateFormat`, where `S` counts milliseconds and `u` is the day of the week.
    pub fn simple(pattern: &str) -> Result<Self> {
        Self::compile(pattern, true)
    }

    fn compile(pattern: &str, simple: bool) -> Result<Self> {
        let items = pattern::compile(pattern, simple);
        let items = items.map_err(|error| error.within(format_args!("invalid date pattern {}", quoted(pattern))))?;
        Ok(Self { source: pattern.to_owned(), items })
    }

    /// The pattern as it was written.
    pub fn as_str(&self) -> &str {
        &self.source
    }

    /// Writes a moment as the clocks of `zone` show it.
    pub fn format(&self, moment: Timestamp, zone: &TimeZone) -> String {
        let mut out = String::with_capacity(self.source.len() + 8);
        format::write(&self.items, &moment.to_zoned_datetime(zone.clone()), &mut out);
        out
    }

    /// Reads a whole text, in `zone` unless it names its own. Missing fields are those of 1970-01-01 00:00.
    pub fn parse(&self, text: &str, zone: &TimeZone, reading: Reading) -> Result<Timestamp> {
        parse::read(&self.items, text, zone, reading)
            .ok_or_else(|| Error::new(format!("{} is not a date of the form {}", quoted(text), quoted(&self.source))))
    }
}

fn built_in(pattern: &str) -> DateFormat {
    DateFormat::new(pattern).expect("a built-in pattern is valid")
}

static JAVA_DATE: LazyLock<DateFormat> = LazyLock::new(|| built_in("EEE MMM dd HH:mm:ss zzz yyyy"));

/// Writes a moment as `java.util.Date` does, in the local zone: `Wed Dec 31 15:36:03 EST 2014`.
pub fn date_to_text(moment: Timestamp) -> String {
    JAVA_DATE.format(moment, &TimeZone::system())
}

/// Reads what [`date_to_text`] writes, or a local `yyyy/MM/dd HH:mm:ss` with or without milliseconds.
pub fn date_from_text(text: &str) -> Result<Timestamp> {
    static SLASHED: LazyLock<DateFormat> = LazyLock::new(|| built_in("yyyy/MM/dd HH:mm:ss[.SSS]"));
    let read = |format: &DateFormat| parse::read(&format.items, text, &TimeZone::system(), Reading::Lenient);
    let moment = read(&JAVA_DATE).or_else(|| read(&SLASHED));
    moment.ok_or_else(|| Error::new(format!("{} is not a date; read it with toDate and a pattern", quoted(text))))
}

/// Writes a moment as `java.time.Instant` does, with a fraction of 0, 3, 6 or 9 digits.
pub fn instant_to_text(moment: Timestamp) -> String {
    let digits = [0, 3, 6].into_iter().find(|digits| moment.subsec_nanosecond() % 10_i32.pow(9 - digits) == 0);
    format!("{moment:.*}", digits.unwrap_or(9) as usize)
}

/// Reads a moment in the form of ISO 8601 with an offset, or of RFC 1123.
pub fn instant_from_text(text: &str) -> Result<Timestamp> {
    static FORMS: LazyLock<[DateFormat; 2]> =
        LazyLock::new(|| ["uuuu-MM-dd'T'HH:mm[:ss[.S]]XXX", "[EEE, ]d MMM yyyy HH:mm[:ss] z"].map(built_in));
    let moment = FORMS.iter().find_map(|form| parse::read(&form.items, text, &TimeZone::UTC, Reading::Existing));
    moment
        .ok_or_else(|| Error::new(format!("{} is not an instant; read it with toInstant and a pattern", quoted(text))))
}

/// The moment this many milliseconds after 1970 began.
pub fn from_millis(millis: i64) -> Result<Timestamp> {
    Timestamp::from_millisecond(millis)
        .map_err(|_| Error::new(format!("{millis} ms lies outside the years -9999 to 9999")))
}

/// The milliseconds since 1970 began, rounded down as Java does.
pub fn to_millis(moment: Timestamp) -> i64 {
    moment.as_millisecond() - i64::from(moment.subsec_nanosecond() % 1_000_000 < 0)
}
