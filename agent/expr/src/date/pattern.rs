//! Turns a pattern's letters into items.

use crate::cursor::Cursor;
use crate::error::Result;

#[derive(Clone, Debug)]
pub(super) enum Item {
    Literal(String),
    /// Padded with zeros to `width`. A year of width 2 is its last two digits.
    Number {
        field: Field,
        width: usize,
    },
    Fraction {
        width: usize,
    },
    Name {
        field: Field,
        length: Length,
    },
    Offset(OffsetStyle),
    ZoneName(Length),
    ZoneId,
    Optional(Vec<Item>),
    /// Padded with spaces on the left.
    Padded {
        width: usize,
        item: Box<Item>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Field {
    Era,
    Year,
    YearOfEra,
    WeekYear,
    Quarter,
    Month,
    WeekOfYear,
    WeekOfMonth,
    WeekdayInMonth,
    JulianDay,
    DayOfYear,
    Day,
    WeekdayFromSunday,
    WeekdayFromMonday,
    HalfOfDay,
    PeriodOfDay,
    Hour,
    HourFromOne,
    HalfDayHour,
    HalfDayHourFromOne,
    Minute,
    Second,
    Milli,
    MilliOfDay,
    Nano,
    NanoOfDay,
}

pub(super) const FIELD_COUNT: usize = Field::NanoOfDay as usize + 1;

/// The Modified Julian Day of 1970-01-01.
pub(super) const JULIAN_1970: i64 = 40_587;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Length {
    Narrow,
    Short,
    Full,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct OffsetStyle {
    pub prefix: &'static str,
    /// What stands for no offset, if not zeros.
    pub zero: Option<&'static str>,
    pub separator: &'static str,
    pub hour_width: usize,
    pub always_minutes: bool,
    pub seconds: bool,
}

impl OffsetStyle {
    pub const LONG_GMT: Self =
        Self { prefix: "GMT", zero: Some("GMT"), separator: ":", hour_width: 2, always_minutes: true, seconds: true };

    /// The style of `count` letters `X` or `x`.
    pub fn iso(count: usize, zero: Option<&'static str>) -> Self {
        let separator = if matches!(count, 3 | 5) { ":" } else { "" };
        Self { prefix: "", zero, separator, hour_width: 2, always_minutes: count > 1, seconds: count > 3 }
    }
}

impl Field {
    /// Each value that has a name, with that name.
    pub fn names(self, length: Length) -> impl Iterator<Item = (i64, &'static str)> {
        let (first, names) = match (self, length) {
            (Self::Month, _) => {
                (1, "January,February,March,April,May,June,July,August,September,October,November,December")
            }
            (Self::WeekdayFromSunday, _) => (1, "Sunday,Monday,Tuesday,Wednesday,Thursday,Friday,Saturday"),
            (Self::Era, Length::Full) => (0, "Before Christ,Anno Domini"),
            (Self::Era, _) => (0, "BC,AD"),
            (Self::Quarter, Length::Short) => (1, "Q1,Q2,Q3,Q4"),
            (Self::Quarter, _) => (1, "1st quarter,2nd quarter,3rd quarter,4th quarter"),
            (Self::PeriodOfDay, _) => (0, "midnight,in the morning,noon,in the afternoon,in the evening,at night"),
            _ => (0, "AM,PM"),
        };
        (first..).zip(names.split(',').map(move |name| match (self, length) {
            (Self::PeriodOfDay, _) => name,
            (_, Length::Narrow) => &name[..1],
            (Self::Month | Self::WeekdayFromSunday, Length::Short) => &name[..3],
            _ => name,
        }))
    }

    pub fn is_year(self) -> bool {
        matches!(self, Self::Year | Self::YearOfEra | Self::WeekYear)
    }
}

pub(super) fn compile(pattern: &str, simple: bool) -> Result<Vec<Item>> {
    let mut input = Cursor::new(pattern);
    let items = items(&mut input, simple)?;
    if input.peek().is_some() { Err(input.error("`]` closes nothing")) } else { Ok(items) }
}

fn items(input: &mut Cursor<'_>, simple: bool) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    while let Some(next) = input.peek().filter(|&next| simple || next != ']') {
        items.push(if next.is_ascii_alphabetic() {
            letters(input, simple)?
        } else if input.eat("''") {
            Item::Literal("'".into())
        } else if input.eat("'") {
            Item::Literal(quoted_text(input)?)
        } else if !simple && input.eat("[") {
            input.descend()?;
            let optional = self::items(input, simple)?;
            input.ascend();
            input.eat("]");
            Item::Optional(optional)
        } else {
            Item::Literal(input.next().into_iter().collect())
        });
    }
    Ok(items)
}

fn quoted_text(input: &mut Cursor<'_>) -> Result<String> {
    let mut text = String::new();
    loop {
        text += input.take_while(|next| next != '\'');
        if !input.eat("''") {
            return input.expect("'").map(|()| text);
        }
        text.push('\'');
    }
}

fn letters(input: &mut Cursor<'_>, simple: bool) -> Result<Item> {
    let (start, letter) = (*input, input.peek().unwrap_or(' '));
    let count = input.take_while(|next| next == letter).len();
    if letter == 'p' && !simple {
        return Ok(Item::Padded { width: count, item: Box::new(letters(input, simple)?) });
    }
    let item = if simple { simple_item(letter, count) } else { item(letter, count) };
    let run = &start.rest()[..count];
    item.ok_or_else(|| start.error(format!("`{run}` is not a field; put plain letters in single quotes")))
}

fn simple_item(letter: char, count: usize) -> Option<Item> {
    match letter {
        'S' => Some(Item::Number { field: Field::Milli, width: count }),
        'u' => Some(Item::Number { field: Field::WeekdayFromMonday, width: count }),
        'G' | 'a' | 'Z' => item(letter, 1),
        'M' | 'L' | 'E' | 'z' => item(letter, count.min(4)),
        _ => item(letter, count).filter(|_| "yYwWDdFHkKhmsX".contains(letter)),
    }
}

fn item(letter: char, count: usize) -> Option<Item> {
    let length = match count {
        ..4 => Length::Short,
        4 => Length::Full,
        _ => Length::Narrow,
    };
    let number = |field| Item::Number { field, width: count };
    let name = |field| Item::Name { field, length };
    let number_or_name = |field| if count < 3 { number(field) } else { name(field) };
    Some(match (letter, count) {
        (_, 0 | 20..) => return None,
        ('G', ..=5) => name(Field::Era),
        ('u', _) => number(Field::Year),
        ('y', _) => number(Field::YearOfEra),
        ('Y', _) => number(Field::WeekYear),
        ('Q' | 'q', ..=5) => number_or_name(Field::Quarter),
        ('M' | 'L', ..=5) => number_or_name(Field::Month),
        ('w', _) => number(Field::WeekOfYear),
        ('W', _) => number(Field::WeekOfMonth),
        ('F', _) => number(Field::WeekdayInMonth),
        ('g', _) => number(Field::JulianDay),
        ('D', _) => number(Field::DayOfYear),
        ('d', _) => number(Field::Day),
        ('E', ..=5) => name(Field::WeekdayFromSunday),
        ('e' | 'c', ..=5) => number_or_name(Field::WeekdayFromSunday),
        ('a', ..=3) => name(Field::HalfOfDay),
        ('B', 1 | 4 | 5) => name(Field::PeriodOfDay),
        ('H', _) => number(Field::Hour),
        ('k', _) => number(Field::HourFromOne),
        ('K', _) => number(Field::HalfDayHour),
        ('h', _) => number(Field::HalfDayHourFromOne),
        ('m', _) => number(Field::Minute),
        ('s', _) => number(Field::Second),
        ('S', ..=9) => Item::Fraction { width: count },
        ('A', _) => number(Field::MilliOfDay),
        ('n', _) => number(Field::Nano),
        ('N', _) => number(Field::NanoOfDay),
        ('V', 2) => Item::ZoneId,
        ('z' | 'v', ..=4) => Item::ZoneName(length),
        ('O', 1) => Item::Offset(OffsetStyle { hour_width: 1, always_minutes: false, ..OffsetStyle::LONG_GMT }),
        ('O' | 'Z', 4) => Item::Offset(OffsetStyle::LONG_GMT),
        ('X', ..=5) | ('Z', 5) => Item::Offset(OffsetStyle::iso(count, Some("Z"))),
        ('x', ..=5) => Item::Offset(OffsetStyle::iso(count, None)),
        ('Z', ..=3) => Item::Offset(OffsetStyle::iso(2, None)),
        _ => return None,
    })
}
