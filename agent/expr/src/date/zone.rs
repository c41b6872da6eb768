//! Time zones by the names that Java gives them.

use jiff::tz::{Offset, TimeZone};

use crate::cursor::Cursor;
use crate::error::{Error, Result, quoted};

/// Abbreviation, minutes east of Greenwich, and long name. Where two share an abbreviation, the first is read.
const NAMED: &[(&str, i32, &str)] = &[
    ("UTC", 0, "Coordinated Universal Time"),
    ("GMT", 0, "Greenwich Mean Time"),
    ("BST", 60, "British Summer Time"),
    ("WET", 0, "Western European Standard Time"),
    ("WEST", 60, "Western European Summer Time"),
    ("CET", 60, "Central European Standard Time"),
    ("CEST", 120, "Central European Summer Time"),
    ("EET", 120, "Eastern European Standard Time"),
    ("EEST", 180, "Eastern European Summer Time"),
    ("MSK", 180, "Moscow Standard Time"),
    ("WAT", 60, "West Africa Standard Time"),
    ("CAT", 120, "Central Africa Time"),
    ("SAST", 120, "South Africa Standard Time"),
    ("EAT", 180, "East Africa Time"),
    ("PKT", 300, "Pakistan Standard Time"),
    ("IST", 330, "India Standard Time"),
    ("WIB", 420, "Western Indonesia Time"),
    ("HKT", 480, "Hong Kong Standard Time"),
    ("SGT", 480, "Singapore Standard Time"),
    ("JST", 540, "Japan Standard Time"),
    ("KST", 540, "Korean Standard Time"),
    ("AWST", 480, "Australian Western Standard Time"),
    ("ACST", 570, "Australian Central Standard Time"),
    ("ACDT", 630, "Australian Central Daylight Time"),
    ("AEST", 600, "Australian Eastern Standard Time"),
    ("AEDT", 660, "Australian Eastern Daylight Time"),
    ("NZST", 720, "New Zealand Standard Time"),
    ("NZDT", 780, "New Zealand Daylight Time"),
    ("BRT", -180, "Brasilia Standard Time"),
    ("NST", -210, "Newfoundland Standard Time"),
    ("NDT", -150, "Newfoundland Daylight Time"),
    ("AST", -240, "Atlantic Standard Time"),
    ("ADT", -180, "Atlantic Daylight Time"),
    ("EST", -300, "Eastern Standard Time"),
    ("EDT", -240, "Eastern Daylight Time"),
    ("CST", -360, "Central Standard Time"),
    ("CDT", -300, "Central Daylight Time"),
    ("CST", 480, "China Standard Time"),
    ("MST", -420, "Mountain Standard Time"),
    ("MDT", -360, "Mountain Daylight Time"),
    ("PST", -480, "Pacific Standard Time"),
    ("PDT", -420, "Pacific Daylight Time"),
    ("AKST", -540, "Alaska Standard Time"),
    ("AKDT", -480, "Alaska Daylight Time"),
    ("HST", -600, "Hawaii-Aleutian Standard Time"),
];

/// Short ids that `java.util.TimeZone` takes for a region, daylight saving included.
const SHORT_IDS: &[(&str, &str)] = &[
    ("AET", "Australia/Sydney"),
    ("CST", "America/Chicago"),
    ("CTT", "Asia/Shanghai"),
    ("ECT", "Europe/Paris"),
    ("IST", "Asia/Kolkata"),
    ("JST", "Asia/Tokyo"),
    ("PST", "America/Los_Angeles"),
];

/// The zone with this id: `UTC`, `Z`, `+01:00`, `GMT-5`, or a region of the system's database such as `Europe/Paris`.
pub fn zone(id: &str) -> Result<TimeZone> {
    let region = SHORT_IDS.iter().find(|(short, _)| *short == id).map_or(id, |(_, region)| region);
    // `GMT` and `UTC` must work on a device that has no database.
    let built_in = || match id {
        "UTC" => Some(TimeZone::UTC),
        "GMT" => TimeZone::posix("GMT0").ok(),
        _ => fixed(id),
    };
    built_in().or_else(|| TimeZone::get(region).ok()).ok_or_else(|| {
        Error::new(format!("unknown time zone {}; a region such as Europe/Paris needs the system's tzdata", quoted(id)))
    })
}

fn fixed(id: &str) -> Option<TimeZone> {
    let mut input = Cursor::new(id);
    read_fixed(&mut input).filter(|_| input.peek().is_none())
}

fn read_fixed(input: &mut Cursor<'_>) -> Option<TimeZone> {
    let prefixed = ["UTC", "GMT", "UT", "Z"].iter().any(|prefix| input.eat_any_case(prefix));
    read_offset(input).or(prefixed.then_some(Offset::UTC)).map(TimeZone::fixed)
}

/// Reads `+h`, `+hh`, `+hhmm`, `+hh:mm`, or one of the last two with seconds. Takes nothing if there is none.
pub(super) fn read_offset(input: &mut Cursor<'_>) -> Option<Offset> {
    let mut ahead = *input;
    let sign = if ahead.eat("-") { -1 } else { ahead.eat("+").then_some(1)? };
    let mut seconds = 0;
    for unit in [3600, 60, 1] {
        let mut part = ahead;
        part.eat(":");
        let length = part.rest().bytes().take(2).take_while(u8::is_ascii_digit).count();
        if unit < 3600 && length < 2 {
            break;
        }
        seconds += unit * part.take(length)?.parse::<i32>().ok().filter(|count| *count < 60)?;
        ahead = part;
    }
    let offset = Offset::from_seconds(sign * seconds).ok().filter(|_| seconds <= 18 * 3600)?;
    *input = ahead;
    Some(offset)
}

/// Reads a zone in a date: a name, an abbreviation, an offset or a region.
pub(super) fn read(input: &mut Cursor<'_>) -> Option<TimeZone> {
    let at_offset = |&(_, minutes, _): &(_, i32, _)| Offset::from_seconds(minutes * 60).ok().map(TimeZone::fixed);
    if let Some(named) = NAMED.iter().find(|(.., long)| input.eat_any_case(long)) {
        return at_offset(named);
    }
    let mut ahead = *input;
    let word = ahead.take_while(|next| next.is_ascii_alphanumeric() || "/_+-".contains(next));
    let named = NAMED.iter().find(|(short, ..)| short.eq_ignore_ascii_case(word)).and_then(at_offset);
    let is_offset = word.contains(['+', '-']) && !word.contains('/');
    match named.or_else(|| TimeZone::get(word).ok().filter(|_| !is_offset)) {
        Some(zone) => {
            *input = ahead;
            Some(zone)
        }
        None => read_fixed(input),
    }
}

pub(super) fn long_name(abbreviation: &str, offset: Offset) -> Option<&'static str> {
    let named = NAMED.iter().find(|(short, minutes, _)| *short == abbreviation && minutes * 60 == offset.seconds());
    named.map(|(.., long)| *long)
}
