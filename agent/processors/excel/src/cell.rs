//! The value of one cell.

use calamine::{DataRef, ExcelDateTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, civil};
use weir_api::Choice;
use weir_record::Value;

use crate::workbook::Cell;

const MILLISECONDS_A_DAY: f64 = 86_400_000.0;
/// Up to here a double holds every whole number.
const EXACT: f64 = (1u64 << 53) as f64;
/// Whole numbers beyond this are measurements, not ids.
const LONGEST_ID: f64 = 1e25;
const EXCEL_DIGITS: usize = 15;

/// What becomes of a cell that has no true value.
#[derive(Choice, Clone, Copy, PartialEq, Eq)]
pub enum BadCells {
    /// It is an error.
    Fail,
    /// It is null.
    Null,
    /// It is what the file holds, such as the text `#N/A`.
    Keep,
}

/// What is wrong with a cell, and what it holds all the same.
pub struct Bad(pub String, pub Value);

#[inline]
pub fn value(cell: Cell<'_>) -> Result<Value, Bad> {
    Ok(match cell.data {
        DataRef::Empty if cell.has_formula => {
            return Err(Bad("a formula whose result was not saved; open and save the workbook".into(), Value::Null));
        }
        DataRef::Empty | DataRef::SharedString("") => Value::Null,
        DataRef::SharedString(text) => text.into(),
        DataRef::String(text) | DataRef::DurationIso(text) => Some(text).filter(|text| !text.is_empty()).into(),
        DataRef::Bool(truth) => truth.into(),
        DataRef::Int(whole) => whole.into(),
        DataRef::Float(float) => return number(float),
        DataRef::DateTime(serial) => {
            let bad = || Bad(format!("{}, which is no date", serial.as_f64()), serial.as_f64().into());
            return moment(serial).ok_or_else(bad);
        }
        DataRef::DateTimeIso(text) => {
            let stamp = || text.parse().ok().map(Value::Timestamp);
            let time = || text.parse().ok().map(Value::Time);
            stamp().or_else(|| local(text.parse().ok()?)).or_else(time).unwrap_or_else(|| text.as_str().into())
        }
        DataRef::Error(error) => return Err(Bad(format!("the error {error}"), error.to_string().into())),
    })
}

#[inline]
fn number(number: f64) -> Result<Value, Bad> {
    if number.fract() != 0.0 || number.abs() >= LONGEST_ID {
        return Ok(number.into());
    } else if number.abs() < EXACT {
        return Ok(Value::Int(number as i64));
    }
    let digits = number.to_string();
    match digits.trim_matches(['-', '0']).len() > EXCEL_DIGITS {
        true => Err(Bad("more digits than a number keeps; store long ids as text".into(), number.into())),
        false => Ok(Value::number(&digits)),
    }
}

fn moment(serial: ExcelDateTime) -> Option<Value> {
    let milliseconds = (serial.as_f64() * MILLISECONDS_A_DAY).round();
    if serial.is_duration() {
        return Some(duration(milliseconds as i64).into());
    } else if !(0.0..2_958_466.0).contains(&serial.as_f64()) {
        return None;
    } else if milliseconds < MILLISECONDS_A_DAY {
        return Some(Value::Time(
            civil::Time::midnight().wrapping_add(SignedDuration::from_millis(milliseconds as i64)),
        ));
    }
    let (year, month, day, hour, minute, second, milli) = serial.to_ymd_hms_milli();
    let date = civil::Date::new(year as i16, month as i8, day as i8).ok()?;
    local(
        date.to_datetime(civil::Time::new(hour as i8, minute as i8, second as i8, i32::from(milli) * 1_000_000).ok()?),
    )
}

fn local(moment: civil::DateTime) -> Option<Value> {
    match moment.time() == civil::Time::midnight() {
        true => Some(Value::Date(moment.date())),
        false => TimeZone::system().to_timestamp(moment).ok().map(Value::Timestamp),
    }
}

fn duration(milliseconds: i64) -> String {
    let (sign, length) = (if milliseconds < 0 { "-" } else { "" }, milliseconds.unsigned_abs());
    let (seconds, fraction) = (length / 1000, length % 1000);
    let whole = format!("{sign}{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    if fraction == 0 { whole } else { format!("{whole}.{fraction:03}") }
}

/// `A` for 0, and `AA` for 26.
pub fn column_letters(column: usize) -> String {
    let mut letters = if column < 26 { String::new() } else { column_letters(column / 26 - 1) };
    letters.push(char::from(b'A' + (column % 26) as u8));
    letters
}
