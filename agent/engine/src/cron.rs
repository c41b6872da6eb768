//! Cron expressions in NiFi's three dialects.

use std::sync::Arc;

use croner::parser::{CronParser, Seconds, Year};
use jiff::ZonedDateTime;
use weir_flow::Dialect;

const DAY_FIELD: usize = 3;
const WEEKDAY_FIELD: usize = 5;
/// The first and last value of the fields before the weekday.
const BOUNDS: [(u8, u8); 5] = [(0, 59), (0, 59), (0, 23), (1, 31), (1, 12)];
/// Weekdays and dates repeat within 28 years.
const MAX_DAYS_SEARCHED: usize = 28 * 366;

/// A set of wall-clock times.
#[derive(Clone, Debug, PartialEq)]
pub struct Cron {
    times: Arc<croner::Cron>,
    /// The `n` of a day field `L-n`, which the library lacks.
    days_before_last: Option<i8>,
}

impl Cron {
    /// Native flows follow Spring, as NiFi 2 does. Java flows follow Quartz, in which weekday 1 is Sunday.
    /// Only Spring has no field for the year.
    pub fn parse(text: &str, dialect: Dialect) -> Result<Self, String> {
        let has_years = dialect != Dialect::Native;
        let mut fields: Vec<_> = text.split_whitespace().map(str::to_uppercase).collect();
        match fields.len() {
            1 if text.contains('@') => {}
            6 => {}
            7 if has_years => {}
            count => {
                return Err(format!(
                    "it has {count} fields; give second, minute, hour, day, month and weekday, as in `0 */5 * * * *`"
                ));
            }
        }
        if has_years && let Some(weekday) = fields.get_mut(WEEKDAY_FIELD).filter(|weekday| *weekday == "L") {
            *weekday = "SAT".to_owned();
        }
        let offset = fields.get(DAY_FIELD).and_then(|day| day.strip_prefix("L-")?.parse().ok());
        let days_before_last = offset.filter(|days| (0..=30).contains(days));
        if days_before_last.is_some() {
            fields[DAY_FIELD] = "*".to_owned();
        }
        for (field, bounds) in fields.iter_mut().zip(BOUNDS) {
            *field = field.split(',').map(|part| unwrap_range(part, bounds)).collect::<Vec<_>>().join(",");
        }
        let parser = CronParser::builder()
            .seconds(Seconds::Required)
            .year(Year::Optional)
            .dom_and_dow(true)
            .sloppy_ranges(true)
            .alternative_weekdays(dialect == Dialect::Java)
            .build();
        let times = parser.parse(&fields.join(" ")).map_err(|error| error.to_string())?;
        Ok(Self { times: Arc::new(times), days_before_last })
    }

    /// The first of the times that is later than `after`, in its time zone.
    pub fn next_after(&self, after: &ZonedDateTime) -> Option<ZonedDateTime> {
        let next = |after: &ZonedDateTime| self.times.find_next_occurrence(after, false).ok();
        std::iter::successors(next(after), |time| next(&time.end_of_day().ok()?))
            .take(MAX_DAYS_SEARCHED)
            .find(|time| self.days_before_last.is_none_or(|days| time.day() == time.days_in_month() - days))
    }
}

/// Splits a range that runs past the end of its field, such as the hours `22-2`, in two.
fn unwrap_range(part: &str, (first, last): (u8, u8)) -> String {
    match part.split_once('-').map(|(from, to)| (from.parse::<u8>(), to.parse::<u8>())) {
        Some((Ok(from), Ok(to))) if from > to => format!("{from}-{last},{first}-{to}"),
        _ => part.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::DateTime;
    use jiff::tz::TimeZone;

    use super::*;

    fn next(text: &str, dialect: Dialect, after: &str) -> Option<String> {
        let berlin = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let after = after.parse::<DateTime>().unwrap().to_zoned_datetime(berlin).unwrap();
        Cron::parse(text, dialect).unwrap().next_after(&after).map(|time| time.datetime().to_string())
    }

    #[test]
    fn each_dialect_has_its_rules() {
        let friday = "2025-01-03T12:00:00.5";
        for (text, dialect, expected) in [
            ("* * * * * *", Dialect::Native, "2025-01-03T12:00:01"),
            ("0/10 * * * * ?", Dialect::Java, "2025-01-03T12:00:10"),
            ("@daily", Dialect::Native, "2025-01-04T00:00:00"),
            ("0 0 0 ? * 1", Dialect::Native, "2025-01-06T00:00:00"),
            ("0 0 0 ? * 1", Dialect::Cpp, "2025-01-06T00:00:00"),
            ("0 0 0 ? * 1", Dialect::Java, "2025-01-05T00:00:00"),
            ("0 0 0 ? * 7", Dialect::Native, "2025-01-05T00:00:00"),
            ("0 0 0 ? * L", Dialect::Cpp, "2025-01-04T00:00:00"),
            ("0 0 0 ? * mon-wed", Dialect::Java, "2025-01-06T00:00:00"),
            ("0 0 0 ? * 6L", Dialect::Java, "2025-01-31T00:00:00"),
            ("0 0 0 ? * 5#2", Dialect::Native, "2025-01-10T00:00:00"),
            ("0 0 0 L FEB ?", Dialect::Java, "2025-02-28T00:00:00"),
            ("0 0 0 LW 5 ?", Dialect::Java, "2025-05-30T00:00:00"),
            ("0 0 0 11W * ?", Dialect::Native, "2025-01-10T00:00:00"),
            ("0 0 0 13 * FRI", Dialect::Native, "2025-06-13T00:00:00"),
            ("0 0 0 1 1 ? 2030", Dialect::Java, "2030-01-01T00:00:00"),
            ("0 0 0 L-2 * ?", Dialect::Java, "2025-01-29T00:00:00"),
            ("0 0 22-2 * * ?", Dialect::Java, "2025-01-03T22:00:00"),
        ] {
            assert_eq!(next(text, dialect, friday).as_deref(), Some(expected), "{text} in {dialect}");
        }
        assert_eq!(next("0 0 0 1 1 ? 2020", Dialect::Java, friday), None);
    }

    #[test]
    fn a_daily_time_comes_once_when_the_clocks_change() {
        let daily = |after| next("0 30 2 * * *", Dialect::Native, after).unwrap();
        assert!(daily("2025-03-30T00:00").starts_with("2025-03-30T03:"));
        assert_eq!(daily("2025-10-26T02:30"), "2025-10-27T02:30:00");
    }

    #[test]
    fn malformed_expressions_are_refused() {
        for text in ["", "* * * * *", "0 0 0 1 1 ? 2030", "60 * * * * *", "*/0 * * * * *", "é * * * * *"] {
            assert!(Cron::parse(text, Dialect::Native).is_err(), "{text}");
        }
    }
}
