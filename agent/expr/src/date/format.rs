//! Writes a date by its pattern.

use jiff::civil::{Date, DateTime, Time, date};
use jiff::tz::Offset;
use jiff::{ToSpan, ZonedDateTime};

use super::pattern::{Field, Item, JULIAN_1970, Length, OffsetStyle};
use super::zone;

pub(super) fn write(items: &[Item], moment: &ZonedDateTime, out: &mut String) {
    let local = moment.datetime();
    for item in items {
        match item {
            Item::Literal(text) => *out += text,
            Item::Number { field, width: 2 } if field.is_year() => number(value(*field, local).abs() % 100, 2, out),
            Item::Number { field, width } => number(value(*field, local), *width, out),
            Item::Fraction { width } => number(value(Field::Nano, local) / 10_i64.pow(9 - *width as u32), *width, out),
            Item::Name { field, length } => {
                let wanted = value(*field, local);
                out.extend(field.names(*length).find(|(value, _)| *value == wanted).map(|(_, name)| name));
            }
            Item::Offset(style) => offset(moment.offset(), style, out),
            Item::ZoneName(length) => zone_name(moment, *length, out),
            Item::ZoneId => match moment.time_zone().iana_name() {
                Some(id) => *out += id,
                None => offset(moment.offset(), &OffsetStyle::iso(5, Some("Z")), out),
            },
            Item::Optional(items) => write(items, moment, out),
            Item::Padded { width, item } => {
                let start = out.len();
                write(std::slice::from_ref(item), moment, out);
                out.insert_str(start, &" ".repeat(width.saturating_sub(out.len() - start)));
            }
        }
    }
}

fn number(value: i64, width: usize, out: &mut String) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value.unsigned_abs());
    out.extend((value < 0).then_some('-'));
    out.extend(std::iter::repeat_n('0', width.saturating_sub(digits.len())));
    *out += digits;
}

fn offset(offset: Offset, style: &OffsetStyle, out: &mut String) {
    if let (Offset::UTC, Some(zero)) = (offset, style.zero) {
        return out.push_str(zero);
    }
    let total = i64::from(offset.seconds().abs());
    let (minutes, seconds) = (total / 60 % 60, total % 60);
    *out += style.prefix;
    out.push(if offset.is_negative() { '-' } else { '+' });
    number(total / 3600, style.hour_width, out);
    for (part, shown) in [(minutes, style.always_minutes || minutes > 0), (seconds, style.seconds && seconds > 0)] {
        if shown {
            *out += style.separator;
            number(part, 2, out);
        }
    }
}

fn zone_name(moment: &ZonedDateTime, length: Length, out: &mut String) {
    let info = moment.time_zone().to_offset_info(moment.timestamp());
    let short = info.abbreviation();
    if short.starts_with(['+', '-']) {
        return offset(moment.offset(), &OffsetStyle::LONG_GMT, out);
    }
    *out += zone::long_name(short, moment.offset()).filter(|_| length == Length::Full).unwrap_or(short);
}

/// US weeks run from Sunday to Saturday and belong to the year of their last day.
fn end_of_week(day: Date) -> Date {
    day.saturating_add((6 - day.weekday().to_sunday_zero_offset()).days())
}

pub(super) fn value(field: Field, local: DateTime) -> i64 {
    let (year, day, hour) = (i64::from(local.year()), i64::from(local.day()), i64::from(local.hour()));
    let weekday = || i64::from(local.weekday().to_sunday_one_offset());
    let nano_of_day = || local.time().duration_since(Time::midnight()).as_nanos() as i64;
    match field {
        Field::Era => (year > 0).into(),
        Field::YearOfEra if year <= 0 => 1 - year,
        Field::Year | Field::YearOfEra => year,
        Field::WeekYear => end_of_week(local.date()).year().into(),
        Field::Quarter => (i64::from(local.month()) + 2) / 3,
        Field::Month => local.month().into(),
        Field::WeekOfYear => (i64::from(end_of_week(local.date()).day_of_year()) + 6) / 7,
        Field::WeekOfMonth => (day - weekday() + 13) / 7,
        Field::WeekdayInMonth => (day + 6) / 7,
        Field::JulianDay => local.date().duration_since(date(1970, 1, 1)).as_hours() / 24 + JULIAN_1970,
        Field::DayOfYear => local.day_of_year().into(),
        Field::Day => day,
        Field::WeekdayFromSunday => weekday(),
        Field::WeekdayFromMonday => local.weekday().to_monday_one_offset().into(),
        Field::HalfOfDay => hour / 12,
        Field::PeriodOfDay => match (hour, local.minute()) {
            (0, 0) => 0,
            (6..12, _) => 1,
            (12, 0) => 2,
            (12..18, _) => 3,
            (18..21, _) => 4,
            _ => 5,
        },
        Field::Hour => hour,
        Field::HourFromOne => (hour + 23) % 24 + 1,
        Field::HalfDayHour => hour % 12,
        Field::HalfDayHourFromOne => (hour + 11) % 12 + 1,
        Field::Minute => local.minute().into(),
        Field::Second => local.second().into(),
        Field::Milli => local.millisecond().into(),
        Field::MilliOfDay => nano_of_day() / 1_000_000,
        Field::Nano => local.subsec_nanosecond().into(),
        Field::NanoOfDay => nano_of_day(),
    }
}
