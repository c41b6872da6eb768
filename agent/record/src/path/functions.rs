//! The table of functions and operators, and those of them that do not work on text.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ops::RangeInclusive;

use jiff::tz::TimeZone;
use weir_api::{Charset, Error, Property, Regex, Result};
use weir_expr::codec::Algorithm;
use weir_expr::date::{self, DateFormat};
use weir_expr::number::Number;

use self::Body::{Condition, Each, Present, Select, Whole};
use super::evaluate::{Context, Term, Visit};
use super::{Selected, text};
use crate::{Formats, Record, Text, Value, json, scalar};

/// Longer ones come first.
pub const OPERATORS: [&str; 6] = ["<=", ">=", "!=", "=", "<", ">"];
const MANY: usize = usize::MAX;

enum Body {
    /// Maps each value of the first argument that is not null. `None` leaves it as it is.
    Present(fn(&Value, &Arguments<'_>) -> Result<Option<Value>>),
    /// The same, for nulls too.
    Each(fn(&Value, &Arguments<'_>) -> Result<Option<Value>>),
    /// Tests each value of the first argument. `None` is no answer, which `not` does not turn around.
    Condition(fn(&Value, &Arguments<'_>) -> Result<Option<bool>>),
    /// Makes at most one value of all the arguments.
    Whole(fn(&Arguments<'_>) -> Result<Option<Value>>),
    Select(fn(&Arguments<'_>, Visit<'_>) -> Result<()>),
}

struct Function(&'static str, RangeInclusive<usize>, Body);

static FUNCTIONS: &[Function] = &[
    Function("=", 2..=2, Condition(|value, all| Ok(all.value(1)?.map(|other| equal(value, &other))))),
    Function("!=", 2..=2, Condition(|value, all| Ok(all.value(1)?.map(|it| !value.is_null() && !equal(value, &it))))),
    Function("<", 2..=2, Condition(|value, all| ordered(value, all, Ordering::is_lt))),
    Function("<=", 2..=2, Condition(|value, all| ordered(value, all, Ordering::is_le))),
    Function(">", 2..=2, Condition(|value, all| ordered(value, all, Ordering::is_gt))),
    Function(">=", 2..=2, Condition(|value, all| ordered(value, all, Ordering::is_ge))),
    Function("add", 2..=2, Whole(|all| calculate(all, |a, b| Some(a.wrapping_add(b)), |a, b| Some(a + b)))),
    Function("anchored", 2..=2, Select(anchored)),
    Function("arrayOf", 0..=MANY, Whole(array_of)),
    Function("base64Decode", 1..=1, Present(text::base64_decode)),
    Function("base64Encode", 1..=1, Present(text::base64_encode)),
    Function("coalesce", 0..=MANY, Select(coalesce)),
    Function("concat", 0..=MANY, Whole(text::concat)),
    Function("contains", 2..=2, Condition(|value, all| text::test(value, all, |text, part| text.contains(part)))),
    Function("containsRegex", 2..=2, Condition(|value, all| text::search(value, all, Regex::is_found_in))),
    Function("count", 1..=1, Whole(count)),
    Function("divide", 2..=2, Whole(divide)),
    Function("endsWith", 2..=2, Condition(|value, all| text::test(value, all, |text, part| text.ends_with(part)))),
    Function("escapeJson", 1..=1, Present(|value, _| Ok(Some(json::to_string(value, &Formats::default()).into())))),
    Function("fieldName", 1..=1, Select(field_name)),
    Function("format", 2..=3, Present(text::format)),
    Function("hash", 2..=2, Present(text::hash)),
    Function("isBlank", 1..=1, Condition(|value, _| Ok(Some(value.to_text().trim().is_empty())))),
    Function("isEmpty", 1..=1, Condition(|value, _| Ok(Some(value.to_text().is_empty())))),
    Function("join", 2..=MANY, Whole(text::join)),
    Function("mapOf", 0..=MANY, Whole(map_of)),
    Function("matchesRegex", 2..=2, Condition(|value, all| text::search(value, all, Regex::matches))),
    Function("multiply", 2..=2, Whole(|all| calculate(all, |a, b| Some(a.wrapping_mul(b)), |a, b| Some(a * b)))),
    Function("not", 1..=1, Condition(|value, _| Ok(Some(*value != Value::Bool(true))))),
    Function("padLeft", 2..=3, Each(|value, all| text::pad(value, all, |text, pad| [pad, text].concat()))),
    Function("padRight", 2..=3, Each(|value, all| text::pad(value, all, |text, pad| [text, pad].concat()))),
    Function("recordOf", 0..=MANY, Whole(|all| Ok(Some(Record::from_pairs(pairs(all)?)?.into())))),
    Function("replace", 3..=3, Present(text::replace)),
    Function("replaceNull", 2..=2, Each(replace_null)),
    Function("replaceRegex", 3..=3, Present(text::replace_regex)),
    Function("startsWith", 2..=2, Condition(|value, all| text::test(value, all, |text, part| text.starts_with(part)))),
    Function("substring", 3..=3, Present(text::substring)),
    Function("substringAfter", 2..=2, Present(|it, all| text::cut(it, all, |text, at| Some(text.split_once(at)?.1)))),
    Function(
        "substringAfterLast",
        2..=2,
        Present(|it, all| text::cut(it, all, |text, at| Some(text.rsplit_once(at)?.1))),
    ),
    Function("substringBefore", 2..=2, Present(|it, all| text::cut(it, all, |text, at| Some(text.split_once(at)?.0)))),
    Function(
        "substringBeforeLast",
        2..=2,
        Present(|it, all| text::cut(it, all, |text, at| Some(text.rsplit_once(at)?.0))),
    ),
    Function("subtract", 2..=2, Whole(|all| calculate(all, |a, b| Some(a.wrapping_sub(b)), |a, b| Some(a - b)))),
    Function("toBytes", 2..=2, Present(text::to_bytes)),
    Function("toDate", 2..=3, Present(text::to_date)),
    Function("toLowerCase", 1..=1, Each(|value, _| Ok(Some(Text::from_str_to_lowercase(&value.to_text()).into())))),
    Function("toNumber", 1..=1, Whole(to_number)),
    Function("toString", 2..=2, Present(text::to_string)),
    Function("toUpperCase", 1..=1, Each(|value, _| Ok(Some(Text::from_str_to_uppercase(&value.to_text()).into())))),
    Function("trim", 1..=1, Each(|value, _| Ok(Some(value.to_text().trim_matches(|it| it <= ' ').into())))),
    Function("unescapeJson", 1..=3, Present(text::unescape_json)),
    Function("uuid5", 1..=2, Each(text::uuid5)),
];

/// An argument that is worth compiling once.
#[derive(Clone)]
pub enum Compiled {
    Regex(Regex),
    Format(DateFormat),
    Zone(TimeZone),
    Charset(Charset),
    Digest(Algorithm),
}

fn compile(function: &str, index: usize, text: &str) -> Result<Option<Compiled>> {
    Ok(Some(match (function, index) {
        ("containsRegex" | "matchesRegex" | "replaceRegex", 1) => Compiled::Regex(Regex::new(text)?),
        _ if text.is_empty() => return Ok(None),
        ("format" | "toDate", 1) => Compiled::Format(DateFormat::new(text)?),
        ("format" | "toDate", 2) => Compiled::Zone(date::zone(text)?),
        ("toBytes" | "toString", 1) => Compiled::Charset(Charset::parse(text).map_err(Error::invalid)?),
        ("hash", 1) => Compiled::Digest(Algorithm::named(text)?),
        _ => return Ok(None),
    }))
}

pub struct Call {
    function: &'static Function,
    pub arguments: Vec<Term>,
    compiled: Vec<Option<Compiled>>,
}

impl Call {
    pub fn new(name: &str, arguments: Vec<Term>) -> Result<Self> {
        let Some(function) = FUNCTIONS.iter().find(|function| function.0 == name) else {
            let distance = |function: &&Function| strsim::levenshtein(&function.0.to_lowercase(), &name.to_lowercase());
            let near = FUNCTIONS[OPERATORS.len()..].iter().min_by_key(distance).filter(|it| distance(it) <= 2);
            let advice = near.map(|near| format!("; did you mean `{}`?", near.0)).unwrap_or_default();
            return Err(Error::invalid(format!("there is no function {}{advice}", Value::from(name).describe())));
        };
        let wanted = match function.1.clone().into_inner() {
            _ if matches!(name, "mapOf" | "recordOf") && arguments.len() % 2 == 1 => "pairs of arguments".to_owned(),
            _ if function.1.contains(&arguments.len()) => String::new(),
            (1, 1) => "1 argument".to_owned(),
            (least, MANY) => format!("at least {least} arguments"),
            (least, most) if least == most => format!("{least} arguments"),
            (least, most) => format!("{least} to {most} arguments"),
        };
        if !wanted.is_empty() {
            return Err(Error::invalid(format!("`{name}` takes {wanted}, not {}", arguments.len())));
        }
        let compiled = arguments.iter().enumerate().map(|(index, argument)| match argument {
            Term::Literal(value) => compile(name, index, &value.to_text()),
            _ => Ok(None),
        });
        Ok(Self { function, compiled: compiled.collect::<Result<_>>()?, arguments })
    }

    pub fn is_condition(&self) -> bool {
        matches!(self.function.2, Condition(_))
    }

    pub fn evaluate(&self, context: &Context<'_>, visit: Visit<'_>) -> Result<()> {
        let (Function(name, _, body), all) = (self.function, Arguments { call: self, context: *context });
        let named = |error: Error| error.context(name);
        match body {
            Present(map) | Each(map) => all.each(0, &mut |field| {
                if field.is_null() && matches!(body, Present(_)) {
                    return Ok(());
                }
                let value = field.value();
                let result = map(&value, &all).map_err(named)?;
                visit(Selected::computed(field.name(), result.as_ref().unwrap_or(&value)))
            }),
            Condition(test) => all.each(0, &mut |field| {
                let verdict = test(&field.value(), &all).map_err(named)?;
                verdict.map_or(Ok(()), |verdict| visit(Selected::computed(name, &verdict.into())))
            }),
            Whole(make) => make(&all).map_err(named)?.map_or(Ok(()), |value| visit(Selected::computed(name, &value))),
            Select(select) => select(&all, visit),
        }
    }
}

pub struct Arguments<'a> {
    call: &'a Call,
    context: Context<'a>,
}

impl<'a> Arguments<'a> {
    pub fn count(&self) -> usize {
        self.call.arguments.len()
    }

    pub fn each(&self, index: usize, visit: Visit<'_>) -> Result<()> {
        self.context.each(&self.call.arguments[index], visit)
    }

    /// The first value that is not null, if the argument was given and has one.
    pub fn value(&self, index: usize) -> Result<Option<Cow<'a, Value>>> {
        self.call.arguments.get(index).map_or(Ok(None), |term| self.context.first(term))
    }

    pub fn text(&self, index: usize) -> Result<Option<Cow<'a, str>>> {
        Ok(self.value(index)?.map(|value| match value {
            Cow::Borrowed(value) => value.to_text(),
            Cow::Owned(value) => value.to_text().into_owned().into(),
        }))
    }

    pub fn whole(&self, index: usize) -> Result<Option<i64>> {
        Ok(self.value(index)?.and_then(|value| scalar::number(&value)?.as_i64()))
    }

    pub fn compiled(&self, index: usize) -> Result<Option<Cow<'a, Compiled>>> {
        if let Some(Some(compiled)) = self.call.compiled.get(index) {
            return Ok(Some(Cow::Borrowed(compiled)));
        }
        self.text(index)?.map_or(Ok(None), |text| Ok(compile(self.call.function.0, index, &text)?.map(Cow::Owned)))
    }
}

fn number(value: &Value) -> Option<Number> {
    match scalar::number(value)? {
        Value::Int(whole) => Some(Number::Whole(whole)),
        other => other.as_f64().map(Number::Decimal),
    }
}

/// Integers beyond 64 bits are ids, which a double would confuse.
fn equal(one: &Value, other: &Value) -> bool {
    let is_long_id = |value: &Value| matches!(value, Value::Number(it) if it != "-0" && !it.contains(['.', 'e', 'E']));
    match (one, other) {
        (Value::Null | Value::Missing, _) => false,
        _ if one.is_number() && other.is_number() && !(is_long_id(one) && is_long_id(other)) => {
            compare(one, other) == Some(Ordering::Equal)
        }
        _ if one.is_scalar() && other.is_scalar() => one.to_text() == other.to_text(),
        _ => one == other,
    }
}

fn compare(one: &Value, other: &Value) -> Option<Ordering> {
    number(one)?.compare(number(other)?)
}

fn ordered(value: &Value, all: &Arguments<'_>, holds: fn(Ordering) -> bool) -> Result<Option<bool>> {
    Ok(all.value(1)?.map(|other| compare(value, &other).is_some_and(holds)))
}

fn not_a_number(value: &Value) -> Error {
    Error::invalid(format!("{} is not a number", value.describe()))
}

fn calculate(
    all: &Arguments<'_>,
    whole: fn(i64, i64) -> Option<i64>,
    decimal: fn(f64, f64) -> Option<f64>,
) -> Result<Option<Value>> {
    let (Some(one), Some(other)) = (all.value(0)?, all.value(1)?) else { return Ok(None) };
    let operand = |value: &Value| number(value).ok_or_else(|| not_a_number(value));
    let result = match (operand(&one)?, operand(&other)?) {
        (Number::Whole(one), Number::Whole(other)) => whole(one, other).map(Value::Int),
        (one, other) => decimal(one.decimal(), other.decimal()).map(Value::Double),
    };
    result.map(Some).ok_or_else(|| Error::invalid("division by zero"))
}

fn divide(all: &Arguments<'_>) -> Result<Option<Value>> {
    calculate(all, |a, b| (b != 0).then(|| a.wrapping_div(b)), |a, b| (b != 0.0).then(|| a / b))
}

fn to_number(all: &Arguments<'_>) -> Result<Option<Value>> {
    let convert = |value: Cow<'_, Value>| scalar::number(&value).ok_or_else(|| not_a_number(&value));
    all.value(0)?.map_or(Ok(Value::Null), convert).map(Some)
}

fn replace_null(value: &Value, all: &Arguments<'_>) -> Result<Option<Value>> {
    Ok(if value.is_null() { all.value(1)?.map(Cow::into_owned) } else { None })
}

fn count(all: &Arguments<'_>) -> Result<Option<Value>> {
    let mut count = 0;
    all.each(0, &mut |_| {
        count += 1;
        Ok(())
    })?;
    Ok(Some(Value::Int(count)))
}

fn array_of(all: &Arguments<'_>) -> Result<Option<Value>> {
    let mut elements = Vec::new();
    for index in 0..all.count() {
        all.each(index, &mut |field| {
            elements.push(field.value().into_owned());
            if elements.len() > json::MAX_VALUES { Err(Error::invalid("the array would be too long")) } else { Ok(()) }
        })?;
    }
    Ok((!elements.is_empty()).then_some(Value::Array(elements)))
}

fn pairs(all: &Arguments<'_>) -> Result<Vec<(Text, Value)>> {
    let pair = |index| {
        let name = all.text(index)?.ok_or_else(|| Error::invalid(format!("argument {} gives no name", index + 1)))?;
        Ok((name.as_ref().into(), all.value(index + 1)?.map_or(Value::Null, Cow::into_owned)))
    };
    (0..all.count()).step_by(2).map(pair).collect()
}

fn map_of(all: &Arguments<'_>) -> Result<Option<Value>> {
    let mut entries: Vec<(Text, Value)> = Vec::new();
    for (key, value) in pairs(all)? {
        entries.retain(|(known, _)| *known != key);
        entries.push((key, if value.is_null() { value } else { value.to_text().as_ref().into() }));
    }
    Ok(Some(Value::Map(entries)))
}

fn field_name(all: &Arguments<'_>, visit: Visit<'_>) -> Result<()> {
    all.each(0, &mut |field| visit(Selected::computed(field.name(), &field.name().into())))
}

/// Only the first value of each argument counts.
fn coalesce(all: &Arguments<'_>, visit: Visit<'_>) -> Result<()> {
    for index in 0..all.count() {
        let mut is_found = None;
        all.each(index, &mut |field| {
            let is_first = is_found.is_none();
            if *is_found.get_or_insert(!field.is_null()) && is_first { visit(field) } else { Ok(()) }
        })?;
        if is_found == Some(true) {
            break;
        }
    }
    Ok(())
}

fn anchored(all: &Arguments<'_>, visit: Visit<'_>) -> Result<()> {
    let mut inside = |root: Selected<'_>| match root.record() {
        Some(_) => Context { root, current: root, effort: all.context.effort }.each(&all.call.arguments[1], visit),
        None => Ok(()),
    };
    all.each(0, &mut |anchor| match anchor.inner_value() {
        Some(Value::Array(elements)) => {
            let link = super::selected::Link::Element;
            elements.iter().enumerate().try_for_each(|(index, element)| inside(anchor.member(element, link(index))))
        }
        _ => inside(anchor),
    })
}
