//! The schema of ValidateCsv: a rule for each column, in the words of Super CSV's cell processors.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::str::FromStr;

use jiff::tz::TimeZone;
use weir_api::{Property, Regex, ValueInfo};
use weir_expr::date::{DateFormat, Reading};

/// What the values that must be unique may take in memory.
const MAX_REMEMBERED: usize = 64 << 20;

#[derive(Clone, Default)]
pub struct Rules(pub Vec<Rule>);

#[derive(Clone)]
pub struct Rule {
    pub spelling: String,
    is_optional: bool,
    test: Test,
}

#[derive(Clone)]
enum Test {
    Any,
    Decimal,
    Bool,
    Date(DateFormat),
    Double(Option<RangeInclusive<f64>>),
    Whole(RangeInclusive<i64>),
    Length(Vec<RangeInclusive<i64>>),
    Pattern(Regex),
    Contains(Vec<String>, bool),
    OneOf(Vec<String>),
    HashCode(Vec<i64>),
    Equals,
    Unique { by_hash: bool },
}

/// What rules that compare rows have seen of one item.
#[derive(Default)]
pub struct Seen {
    values: HashSet<(usize, String)>,
    columns: Vec<usize>,
    size: usize,
}

impl Property for Rules {
    const INFO: ValueInfo = String::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        let (mut rules, mut start, mut depth, mut is_quoted) = (Vec::new(), 0, 0, false);
        for (at, mark) in text.char_indices().chain([(text.len(), ',')]) {
            match mark {
                // Nothing is escaped, so a quote ends a text only where an argument can end.
                '"' => is_quoted = !(is_quoted && text[at + 1..].trim_start().starts_with([')', ','])),
                _ if is_quoted => {}
                '(' => depth += 1,
                ')' => depth -= 1,
                ',' if depth == 0 => {
                    let spelling = text[start..at].trim();
                    if !spelling.is_empty() {
                        rules.push(Rule::new(spelling).map_err(|cause| format!("`{spelling}`: {cause}"))?);
                    }
                    start = at + 1;
                }
                _ => {}
            }
        }
        if start < text.len() {
            Err(format!("`{}` lacks a bracket or a quote", &text[start..]))
        } else {
            Ok(Self(rules))
        }
    }
}

fn call(spelling: &str) -> Result<(String, &str), String> {
    let (name, rest) = spelling.split_once('(').unwrap_or((spelling, ")"));
    Ok((name.trim().to_ascii_lowercase(), rest.strip_suffix(')').ok_or("a comma is missing after it")?.trim()))
}

fn numbers<T: FromStr>(arguments: &str) -> Result<Vec<T>, String> {
    arguments.split(',').map(|it| it.trim().parse().map_err(|_| format!("`{it}` is not a fitting number"))).collect()
}

fn range<T: FromStr + PartialOrd + Copy>(arguments: &str) -> Result<RangeInclusive<T>, String> {
    match numbers(arguments)?[..] {
        [least, most] if least <= most => Ok(least..=most),
        _ => Err("it takes a minimum and a maximum".to_owned()),
    }
}

impl Rule {
    pub fn new(spelling: &str) -> Result<Self, String> {
        let (mut name, mut arguments) = call(spelling)?;
        let is_optional = name == "optional" || name == "null";
        while name == "optional" {
            (name, arguments) = call(arguments)?;
        }
        let quoted = || arguments.strip_prefix('"').and_then(|it| it.strip_suffix('"')).ok_or("it takes a quoted text");
        let texts = || arguments.replace('"', "").split(',').map(|it| it.trim_start_matches(' ').to_owned()).collect();
        let test = match (&*name, arguments) {
            ("null" | "notnull" | "strnotnullorempty", "") => Test::Any,
            ("parsebigdecimal", "") => Test::Decimal,
            ("parsebool", "") => Test::Bool,
            ("parsechar", "") => Test::Length(vec![1..=1]),
            ("parsedouble", "") => Test::Double(None),
            ("parseint", "") => Test::Whole(i32::MIN.into()..=i32::MAX.into()),
            ("parselong", "") => Test::Whole(i64::MIN..=i64::MAX),
            ("equals", "") => Test::Equals,
            ("unique", "") => Test::Unique { by_hash: false },
            ("uniquehashcode", "") => Test::Unique { by_hash: true },
            (_, "") => return Err("there is no such rule without arguments".to_owned()),
            ("parsedate", _) => Test::Date(DateFormat::simple(quoted()?).map_err(|error| error.to_string())?),
            ("strregex", _) => Test::Pattern(Regex::new(quoted()?).map_err(|error| error.to_string())?),
            ("dminmax", _) => Test::Double(Some(range(arguments)?)),
            ("lminmax", _) => Test::Whole(range(arguments)?),
            ("strminmax", _) => Test::Length(vec![range(arguments)?]),
            ("strlen", _) => Test::Length(numbers(arguments)?.into_iter().map(|it: i64| it..=it).collect()),
            ("requirehashcode", _) => Test::HashCode(numbers(arguments)?),
            ("forbidsubstr", _) => Test::Contains(texts(), false),
            ("requiresubstr", _) => Test::Contains(texts(), true),
            ("isincludedin", _) => Test::OneOf(texts()),
            _ => return Err("there is no such rule with arguments".to_owned()),
        };
        Ok(Self { spelling: spelling.to_owned(), is_optional, test })
    }

    pub fn allows(&self, column: usize, text: &str, seen: &mut Seen) -> weir_api::Result<bool> {
        if text.is_empty() && (self.is_optional || !matches!(self.test, Test::Equals)) {
            return Ok(self.is_optional);
        }
        let is_numeral = |text: &str| !text.bytes().any(|byte| byte.is_ascii_alphabetic() && byte | 32 != b'e');
        Ok(match &self.test {
            Test::Any => true,
            Test::Decimal => is_numeral(text) && text.parse::<f64>().is_ok(),
            Test::Bool => {
                ["1", "0", "true", "false", "t", "f", "y", "n"].iter().any(|it| it.eq_ignore_ascii_case(text))
            }
            Test::Date(format) => format.parse(text, &TimeZone::UTC, Reading::Existing).is_ok(),
            Test::Double(range) => {
                let text = text.trim_ascii();
                (is_numeral(text) || matches!(text.trim_start_matches(['+', '-']), "NaN" | "Infinity"))
                    && text.parse().is_ok_and(|number: f64| range.as_ref().is_none_or(|it| it.contains(&number)))
            }
            Test::Whole(range) => text.parse().is_ok_and(|number: i64| range.contains(&number)),
            Test::Length(ranges) => ranges.iter().any(|it| it.contains(&(text.encode_utf16().count() as i64))),
            Test::Pattern(regex) => regex.matches(text)?,
            Test::Contains(pieces, is_wanted) => pieces.iter().any(|it| text.contains(it)) == *is_wanted,
            Test::OneOf(choices) => choices.iter().any(|it| it == text),
            Test::HashCode(codes) => codes.contains(&hash_code(text).into()),
            Test::Equals if seen.columns.contains(&column) => seen.values.contains(&(column, text.to_owned())),
            Test::Equals => {
                seen.columns.push(column);
                seen.remember(column, text.to_owned())?
            }
            Test::Unique { by_hash: false } => seen.remember(column, text.to_owned())?,
            Test::Unique { by_hash: true } => seen.remember(column, hash_code(text).to_string())?,
        })
    }
}

impl Seen {
    /// Says whether the value is new.
    fn remember(&mut self, column: usize, value: String) -> weir_api::Result<bool> {
        self.size += value.len() + size_of::<(usize, String)>();
        if self.size > MAX_REMEMBERED {
            return Err(weir_api::Error::invalid("the values that must be unique come to more than 64 MiB"));
        }
        Ok(self.values.insert((column, value)))
    }
}

/// That of a Java string.
fn hash_code(text: &str) -> i32 {
    text.encode_utf16().fold(0, |hash: i32, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}
