//! Reads a date by its pattern: first the fields, then the moment that they name.

use jiff::civil::{Date, DateTime, Time, date};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Span, Timestamp};

use super::pattern::{FIELD_COUNT, Field, Item, JULIAN_1970, Length, OffsetStyle};
use super::{Reading, format, zone};
use crate::cursor::Cursor;

/// Stands in for a missing year where a day only has to exist in some year.
const LEAP_YEAR: i64 = 2000;

pub(super) fn read(items: &[Item], text: &str, zone: &TimeZone, reading: Reading) -> Option<Timestamp> {
    let mut reader =
        Reader { input: Cursor::new(text), reading, values: [None; FIELD_COUNT], offset: None, zone: None };
    reader.items(items).filter(|()| reader.input.peek().is_none())?;
    let local = reader.date_time()?;
    if let Some(offset) = reader.offset {
        return offset.to_timestamp(local).ok();
    }
    let moment = reader.zone.as_ref().unwrap_or(zone).to_ambiguous_timestamp(local);
    // A date without a time exists even where the clocks skip its midnight.
    let skipped = matches!(moment.offset(), AmbiguousOffset::Gap { .. }) && reader.hour().is_some();
    moment.compatible().ok().filter(|_| !(skipped && reading == Reading::Existing))
}

#[derive(Clone)]
struct Reader<'a> {
    input: Cursor<'a>,
    reading: Reading,
    values: [Option<i64>; FIELD_COUNT],
    offset: Option<Offset>,
    zone: Option<TimeZone>,
}

fn digit_width(item: &Item) -> Option<usize> {
    match item {
        Item::Number { width, .. } | Item::Fraction { width } => Some(*width),
        _ => None,
    }
}

impl<'a> Reader<'a> {
    fn get(&self, field: Field) -> Option<i64> {
        self.values[field as usize]
    }

    fn set(&mut self, field: Field, value: i64) -> Option<()> {
        (*self.values[field as usize].get_or_insert(value) == value).then_some(())
    }

    fn strict(&self) -> bool {
        self.reading == Reading::Strict
    }

    fn eat(&mut self, text: &str) -> bool {
        if self.strict() { self.input.eat(text) } else { self.input.eat_any_case(text) }
    }

    fn items(&mut self, items: &[Item]) -> Option<()> {
        for (index, item) in items.iter().enumerate() {
            match item {
                Item::Literal(text) => self.eat(text).then_some(())?,
                Item::Number { field, width } => {
                    let negative = *field == Field::Year && self.input.eat("-");
                    let digits = self.digits(items, index)?;
                    let century = if field.is_year() && *width == 2 && digits.len() == 2 { 2000 } else { 0 };
                    let value = digits.parse::<i64>().ok()?;
                    self.set(*field, if negative { -value } else { value + century })?;
                }
                Item::Fraction { .. } => {
                    let digits = self.digits(items, index)?;
                    let scale = 10_i64.pow(9_usize.checked_sub(digits.len())? as u32);
                    self.set(Field::Nano, digits.parse::<i64>().ok()? * scale)?;
                }
                Item::Name { field, length } => self.name(*field, *length)?,
                Item::Offset(style) => self.offset = Some(self.offset(style)?),
                Item::ZoneName(_) | Item::ZoneId => self.zone = Some(zone::read(&mut self.input)?),
                Item::Optional(items) => {
                    let mut attempt = self.clone();
                    if attempt.items(items).is_some() {
                        *self = attempt;
                    }
                }
                Item::Padded { item, .. } => {
                    self.input.skip_spaces();
                    self.items(std::slice::from_ref(item))?;
                }
            }
        }
        Some(())
    }

    /// Where numbers touch, as in `yyyyMMdd`, each takes its own width and the first takes what is over.
    fn digits(&mut self, items: &[Item], index: usize) -> Option<&'a str> {
        let width = digit_width(&items[index])?;
        let reserved: usize = items[index + 1..].iter().map_while(digit_width).sum();
        let available = self.input.rest().bytes().take_while(u8::is_ascii_digit).count().checked_sub(reserved)?;
        let follows_number = items[..index].last().and_then(digit_width).is_some();
        let is_fraction = matches!(items[index], Item::Fraction { .. });
        let fixed = follows_number && reserved > 0 || self.strict() && (width > 1 || is_fraction);
        let expected = match items[index] {
            Item::Number { field, .. } if field.is_year() && width == 3 => available,
            _ if fixed => width,
            _ => available,
        };
        self.input.take(expected).filter(|_| (1..=available).contains(&expected))
    }

    fn name(&mut self, field: Field, length: Length) -> Option<()> {
        let lengths = if self.strict() { &[length][..] } else { &[Length::Full, Length::Short, length] };
        let named = lengths.iter().flat_map(|length| field.names(*length)).find(|(_, name)| self.eat(name));
        let value = match named {
            Some((value, _)) => value,
            None if self.strict() => return None,
            None => self.input.digits().parse().ok()?,
        };
        self.set(field, value)
    }

    fn offset(&mut self, style: &OffsetStyle) -> Option<Offset> {
        if !style.prefix.is_empty() {
            return self.eat(style.prefix).then(|| zone::read_offset(&mut self.input).unwrap_or(Offset::UTC));
        }
        if self.eat("Z") { Some(Offset::UTC) } else { zone::read_offset(&mut self.input) }
    }

    fn date_time(&self) -> Option<DateTime> {
        let (days_over, time) = self.time()?;
        self.date()?.to_datetime(time).checked_add(SignedDuration::from_hours(24 * days_over)).ok()
    }

    fn date(&self) -> Option<Date> {
        let after = |start: Date, days: i64| start.checked_add(Span::new().try_days(days).ok()?).ok();
        if let Some(day) = self.get(Field::JulianDay) {
            return after(date(1970, 1, 1), day - JULIAN_1970);
        }
        let of_era =
            self.get(Field::YearOfEra).map(|year| if self.get(Field::Era) == Some(0) { 1 - year } else { year });
        let named_year = self.get(Field::Year).or(of_era).or(self.get(Field::WeekYear));
        let year = named_year.unwrap_or(if self.reading == Reading::Existing { LEAP_YEAR } else { 1970 });
        let month = self.get(Field::Month).unwrap_or(1);
        let first = Date::new(year.try_into().ok()?, month.try_into().ok()?, 1).ok()?;
        let weekday = self.get(Field::WeekdayFromSunday).or(self.get(Field::WeekdayFromMonday).map(|day| day % 7 + 1));
        let day = if let Some(day) = self.get(Field::Day) {
            let last = first.days_in_month().into();
            let most = if self.reading == Reading::Existing { last } else { 31 };
            (1..=most).contains(&day).then(|| after(first, day.min(last) - 1))??
        } else if let Some(day) = self.get(Field::DayOfYear) {
            first.with().day_of_year(day.try_into().ok()?).build().ok()?
        } else if let Some(week) = self.get(Field::WeekOfYear).filter(|week| (1..=53).contains(week)) {
            let start = first.first_of_year();
            after(
                start,
                (week - 1) * 7 + weekday.unwrap_or(1).min(8) - i64::from(start.weekday().to_sunday_one_offset()),
            )?
        } else {
            return Some(first);
        };
        let actual = format::value(Field::WeekdayFromSunday, day.into());
        (named_year.is_none() || weekday.is_none_or(|named| named == actual)).then_some(day)
    }

    /// `Some(None)` is an hour out of range.
    fn hour(&self) -> Option<Option<i64>> {
        let clock = |field, last: i64| Some(self.get(field)?).map(|hour| (hour <= last).then_some(hour % last));
        let on_dial = clock(Field::HalfDayHourFromOne, 12).or(clock(Field::HalfDayHour, 12));
        let afternoon = |hour: i64| match (self.get(Field::HalfOfDay), self.get(Field::PeriodOfDay)) {
            (Some(half), _) => half == 1,
            (_, Some(2..=4)) => true,
            (_, period) => period == Some(5) && hour >= 9,
        };
        let from_dial = on_dial.map(|hour| hour.map(|hour| hour + 12 * i64::from(afternoon(hour))));
        self.get(Field::Hour).map(Some).or(clock(Field::HourFromOne, 24)).or(from_dial)
    }

    /// The time, after the one whole day that `24:00` adds.
    fn time(&self) -> Option<(i64, Time)> {
        let in_nanos = |field| self.get(field).map(|millis| millis.saturating_mul(1_000_000));
        if let Some(nanos) = self.get(Field::NanoOfDay).or(in_nanos(Field::MilliOfDay)) {
            return Some((0, Time::midnight().checked_add(SignedDuration::from_nanos(nanos)).ok()?));
        }
        let hour = self.hour().unwrap_or(Some(0))?;
        let [minute, second] = [Field::Minute, Field::Second].map(|field| self.get(field).unwrap_or(0));
        let nano = self.get(Field::Nano).or(in_nanos(Field::Milli)).unwrap_or(0);
        if (hour, minute, second, nano) == (24, 0, 0, 0) {
            return Some((1, Time::midnight()));
        }
        let narrow = |value: i64| i8::try_from(value).ok();
        Some((0, Time::new(narrow(hour)?, narrow(minute)?, narrow(second)?, nano.try_into().ok()?).ok()?))
    }
}
