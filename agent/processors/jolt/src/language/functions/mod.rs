//! The functions of `modify`. One that is given the wrong kinds of values gives nothing.

mod dates;
mod lists;
mod numbers;
mod texts;

use std::borrow::Cow;

use weir_api::{Error, Regex, Result};
use weir_expr::date::DateFormat;
use weir_expr::json::Json;

pub use self::numbers::parse_number;
use super::tree::Budget;

type Arguments<'s, 'a> = &'s [&'s Json<'a>];
type Outcome<'a> = Option<Json<'a>>;

/// How a function takes its arguments.
#[derive(Clone, Copy)]
enum Function {
    /// As they are given.
    Plain(for<'a> fn(Arguments<'_, 'a>) -> Outcome<'a>),
    /// One value. Given a list it converts each element that it can.
    Each(for<'a> fn(&Json<'a>) -> Outcome<'a>),
    /// Several values, or one list that is not empty.
    List(for<'a> fn(Arguments<'_, 'a>, &Tools<'_>) -> Outcome<'a>),
}

/// The function of this name, the position of a regular expression among its arguments, and those of date patterns.
fn find(name: &str) -> Option<(Function, Option<usize>, &'static [usize])> {
    use Function::{Each, List, Plain};
    let function = match name {
        "split" => return Some((List(texts::split), Some(0), &[])),
        "replaceAll" => return Some((List(texts::replace_all), Some(1), &[])),
        "now" => return Some((List(dates::now), None, &[0])),
        "toEpochMilli" => return Some((List(dates::to_millis), None, &[1])),
        "formatDate" => return Some((List(dates::reformat), None, &[1, 2])),
        "dateAdd" => return Some((List(|all, tools| dates::shift(all, tools, 1)), None, &[1])),
        "dateSubstract" => return Some((List(|all, tools| dates::shift(all, tools, -1)), None, &[1])),
        "fromEpochMilli" => return Some((List(dates::from_millis), None, &[1])),
        "nowEpochMillis" => Plain(dates::now_in_millis),

        "toLower" => Each(|value| Some(string(text(value)?.to_lowercase()))),
        "toUpper" => Each(|value| Some(string(text(value)?.to_uppercase()))),
        "trim" => Each(|value| Some(string(text(value)?.trim_matches(|it| it <= ' ').to_owned()))),
        "toString" => Each(|value| Some(string(texts::shown(value).into_owned()))),
        "concat" => List(texts::concat),
        "join" => List(texts::join),
        "substring" => List(texts::substring),
        "replace" => List(texts::replace),
        "leftPad" => List(|all, _| texts::padding(all).map(|(text, padding)| string(padding + text))),
        "rightPad" => List(|all, _| texts::padding(all).map(|(text, padding)| string(text.to_owned() + &padding))),
        "uuid" => Plain(texts::uuid),

        "toInteger" | "toLong" => Each(numbers::to_whole),
        "toDouble" => Each(numbers::to_decimal),
        "toBoolean" => Each(|value| truth(&value.to_text()).map(Json::Bool)),
        "abs" => Each(numbers::abs),
        "min" => Plain(|all| numbers::extreme(all, std::cmp::Ordering::Less)),
        "max" => Plain(|all| numbers::extreme(all, std::cmp::Ordering::Greater)),
        "avg" => List(numbers::average),
        "intSum" | "longSum" => List(numbers::whole_sum),
        "doubleSum" => List(numbers::decimal_sum),
        "intSubtract" | "longSubtract" => List(numbers::whole_difference),
        "doubleSubtract" => List(numbers::decimal_difference),
        "divide" => List(|all, _| numbers::quotient(all).map(Json::from)),
        "multiply" => List(|all, _| numbers::product(all).map(Json::from)),
        "divideAndRound" => List(|all, _| numbers::rounded(all, numbers::quotient, numbers::exact_digits)),
        "multiplyAndRound" => List(|all, _| numbers::rounded(all, numbers::product, |it| it.to_string())),

        "size" => Plain(lists::size),
        "firstElement" => List(|all, _| all.first().copied().cloned()),
        "lastElement" => List(|all, _| all.last().copied().cloned()),
        "elementAt" => List(lists::element_at),
        "toList" => Plain(lists::to_list),
        "sort" => Plain(lists::sort),
        "squashNulls" => Plain(|all| lists::gathered(all).map(|it| lists::without_nulls(it, false))),
        "recursivelySquashNulls" => Plain(|all| lists::gathered(all).map(|it| lists::without_nulls(it, true))),
        "squashDuplicates" => Plain(|all| lists::gathered(all).map(lists::without_duplicates)),

        "noop" => Plain(|_| None),
        "isPresent" => Plain(|all| all.first().copied().cloned()),
        "notNull" => Plain(|all| all.first().copied().filter(|it| **it != Json::Null).cloned()),
        "isNull" => Plain(|all| all.first().copied().filter(|it| **it == Json::Null).cloned()),
        _ => return None,
    };
    Some((function, None, &[]))
}

/// A function, with the patterns among its constant arguments compiled.
pub struct Call {
    function: Function,
    takes_one_moment: bool,
    regex: Option<Regex>,
    formats: Vec<DateFormat>,
}

impl Call {
    pub fn exists(name: &str) -> bool {
        find(name).is_some()
    }

    pub fn new<'t>(name: &str, constant: impl Fn(usize) -> Option<&'t str>) -> Result<Self> {
        let (function, regex, formats) =
            find(name).ok_or_else(|| Error::invalid(format!("there is no function `{name}`")))?;
        let formats = formats.iter().filter_map(|position| constant(*position)).map(DateFormat::new);
        Ok(Self {
            function,
            takes_one_moment: name == "fromEpochMilli",
            regex: regex.and_then(&constant).map(Regex::new).transpose()?,
            formats: formats.collect::<Result<_, _>>()?,
        })
    }

    pub fn run<'a>(&self, arguments: Arguments<'_, 'a>, budget: &Budget) -> Result<Outcome<'a>> {
        let tools = Tools { call: self, budget };
        let outcome = match (self.function, arguments) {
            (Function::Plain(function), _) => function(arguments),
            (_, [] | [Json::Null]) => None,
            (Function::Each(function), [only]) if !matches!(only, Json::Array(_)) => function(only),
            (Function::Each(function), _) => listed(arguments).map(|all| each(&all, function)),
            (Function::List(function), [Json::Number(_)]) if self.takes_one_moment => function(arguments, &tools),
            (Function::List(function), _) => listed(arguments).and_then(|all| function(&all, &tools)),
        };
        // A function that ran out of budget gave nothing, which must not pass for a result.
        budget.spend(0).map(|()| outcome)
    }
}

struct Tools<'t> {
    call: &'t Call,
    budget: &'t Budget,
}

impl Tools<'_> {
    fn regex(&self, pattern: &Json<'_>) -> Option<Cow<'_, Regex>> {
        self.call.regex.as_ref().map(Cow::Borrowed).or_else(|| Regex::new(text(pattern)?).ok().map(Cow::Owned))
    }

    fn format(&self, pattern: &Json<'_>) -> Option<Cow<'_, DateFormat>> {
        let pattern = text(pattern)?;
        let compiled = self.call.formats.iter().find(|format| format.as_str() == pattern);
        compiled.map(Cow::Borrowed).or_else(|| DateFormat::new(pattern).ok().map(Cow::Owned))
    }
}

/// The elements of the one list that was given, or the several values.
fn listed<'s, 'a>(arguments: Arguments<'s, 'a>) -> Option<Cow<'s, [&'s Json<'a>]>> {
    match arguments {
        [Json::Array(elements)] if !elements.is_empty() => Some(elements.iter().collect()),
        [] | [_] => None,
        several => Some(several.into()),
    }
}

fn each<'a>(values: Arguments<'_, 'a>, convert: impl Fn(&Json<'a>) -> Outcome<'a>) -> Json<'a> {
    Json::Array(values.iter().map(|&value| convert(value).unwrap_or_else(|| value.clone())).collect())
}

fn text<'s>(value: &'s Json<'_>) -> Option<&'s str> {
    if let Json::String(text) = value { Some(text) } else { None }
}

fn string<'a>(text: String) -> Json<'a> {
    Json::String(text.into())
}

/// A position, a width or a number of digits.
fn count(value: &Json<'_>) -> Option<usize> {
    if let Json::Number(spelling) = value { spelling.parse().ok() } else { None }
}

pub fn truth(text: &str) -> Option<bool> {
    [("true", true), ("false", false)].into_iter().find(|(name, _)| text.eq_ignore_ascii_case(name)).map(|it| it.1)
}
