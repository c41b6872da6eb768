//! Functions of dates, with the patterns of Java's `DateTimeFormatter`.

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use weir_expr::date::{self, Reading};
use weir_expr::json::Json;
use weir_expr::number::Number;

use super::{Arguments, Outcome, Tools, string, text};

fn zone(id: &Json<'_>) -> Option<TimeZone> {
    date::zone(text(id)?).ok()
}

fn read(date: &Json<'_>, pattern: &Json<'_>, zone: &TimeZone, tools: &Tools<'_>) -> Option<Timestamp> {
    tools.format(pattern)?.parse(text(date)?, zone, Reading::Existing).ok()
}

fn write<'a>(moment: Timestamp, pattern: &Json<'_>, zone: &TimeZone, tools: &Tools<'_>) -> Outcome<'a> {
    Some(string(tools.format(pattern)?.format(moment, zone)))
}

pub fn now_in_millis<'a>(_: Arguments<'_, 'a>) -> Outcome<'a> {
    Some(Number::Whole(date::to_millis(Timestamp::now())).into())
}

pub fn now<'a>(all: Arguments<'_, 'a>, tools: &Tools<'_>) -> Outcome<'a> {
    let [pattern, id] = all else { return None };
    write(Timestamp::now(), pattern, &zone(id)?, tools)
}

pub fn from_millis<'a>(all: Arguments<'_, 'a>, tools: &Tools<'_>) -> Outcome<'a> {
    let moment = date::from_millis(all.first()?.number()?.whole()).ok()?;
    match all {
        [_] => Some(string(format!("{moment:.0}"))),
        [_, pattern, id] => write(moment, pattern, &zone(id)?, tools),
        _ => None,
    }
}

pub fn to_millis<'a>(all: Arguments<'_, 'a>, tools: &Tools<'_>) -> Outcome<'a> {
    let [date, pattern, id] = all else { return None };
    Some(Number::Whole(date::to_millis(read(date, pattern, &zone(id)?, tools)?)).into())
}

pub fn reformat<'a>(all: Arguments<'_, 'a>, tools: &Tools<'_>) -> Outcome<'a> {
    let [date, from, to, zones @ ..] = all else { return None };
    let or_utc = |id: Option<&&Json<'_>>| id.map_or(Some(TimeZone::UTC), |id| zone(id)).filter(|_| zones.len() <= 2);
    write(read(date, from, &or_utc(zones.first())?, tools)?, to, &or_utc(zones.last())?, tools)
}

/// Moves the clock time by a period in ISO 8601, such as `P1MT2H`.
pub fn shift<'a>(all: Arguments<'_, 'a>, tools: &Tools<'_>, direction: i64) -> Outcome<'a> {
    let [date, pattern, period, id] = all else { return None };
    let (zone, period) = (zone(id)?, text(period)?.parse::<Span>().ok()?.checked_mul(direction).ok()?);
    let moved = zone.to_datetime(read(date, pattern, &zone, tools)?).checked_add(period).ok()?;
    write(zone.to_timestamp(moved).ok()?, pattern, &zone, tools)
}
