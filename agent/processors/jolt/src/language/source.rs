//! Where a `modify` rule gets its value: a constant, a look-up or a function.

use weir_api::{Error, Result};
use weir_expr::json::Json;

use super::functions::{self, Call};
use super::path::{Lookup, Trail};
use super::tree::{self, Budget};

pub enum Source {
    Plain(Argument),
    /// Without arguments a function is given the value that is there.
    Call(Call, Vec<Argument>),
}

pub enum Argument {
    Constant(Json<'static>),
    Lookup(Lookup),
    /// `^name` reads a context, which NiFi leaves empty.
    Context,
}

impl Source {
    pub fn new(rule: &Json<'_>) -> Result<Self> {
        let Json::String(text) = rule else { return Ok(Self::Plain(Argument::Constant(tree::owned(rule)))) };
        let Some(call) = text.strip_prefix('=') else {
            return Ok(Self::Plain(Argument::new(text, |_| tree::owned(rule))?));
        };
        let (name, arguments) = match call.split_once('(') {
            None => (call, Vec::new()),
            Some((name, rest)) => match rest.trim_end().strip_suffix(')') {
                Some(list) => (name, split_arguments(list)),
                None => return Err(Error::invalid(format!("`{text}` lacks its `)`"))),
            },
        };
        let arguments = arguments.into_iter().map(|text| Argument::new(text, constant)).collect::<Result<Vec<_>>>()?;
        let constant_text = |position: usize| match arguments.get(position)? {
            Argument::Constant(Json::String(text)) => Some(&**text),
            _ => None,
        };
        Ok(Self::Call(Call::new(name.trim(), constant_text)?, arguments))
    }

    /// Among alternatives, Jolt passes over a function that it does not have.
    pub fn alternatives(rules: &[Json<'_>]) -> Result<Vec<Self>> {
        let is_unknown = |rule: &Json<'_>| {
            let text = rule.to_text();
            text.strip_prefix('=')
                .and_then(|call| call.split('(').next())
                .is_some_and(|name| !Call::exists(name.trim()))
        };
        rules.iter().filter(|rule| !is_unknown(rule)).map(Self::new).collect()
    }

    /// `None` leaves the value as it is.
    pub fn evaluate<'a>(&'a self, trail: &impl Trail<'a>, has_own: bool, budget: &Budget) -> Result<Option<Json<'a>>> {
        let (call, arguments) = match self {
            Self::Plain(Argument::Constant(value)) => return Ok(Some(tree::lent(value))),
            Self::Plain(argument) => return Ok(argument.find(trail).cloned()),
            Self::Call(call, arguments) => (call, arguments),
        };
        match &**arguments {
            [] => call.run(trail.value(0).filter(|_| has_own).as_slice(), budget),
            [only] => call.run(only.find(trail).as_slice(), budget),
            all => call.run(&all.iter().map(|it| it.find(trail).unwrap_or(&Json::Null)).collect::<Vec<_>>(), budget),
        }
    }
}

impl Argument {
    fn new(text: &str, constant: impl Fn(&str) -> Json<'static>) -> Result<Self> {
        Ok(match text.split_at_checked(1) {
            Some(("^", _)) => Self::Context,
            Some(("@", lookup)) => Self::Lookup(Lookup::parse(lookup)?),
            _ => Self::Constant(constant(text)),
        })
    }

    /// In this operation a reference past the top finds nothing, so that the next source is tried.
    fn find<'t, 'a: 't>(&'a self, trail: &'t impl Trail<'a>) -> Option<&'t Json<'a>> {
        match self {
            Self::Constant(value) => Some(value),
            Self::Lookup(lookup) => lookup.find(trail).ok()?,
            Self::Context => None,
        }
    }
}

fn constant(text: &str) -> Json<'static> {
    match text.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        Some(quoted) => Json::String(quoted.to_owned().into()),
        None if text.is_empty() => Json::Null,
        None => (functions::truth(text).map(Json::Bool))
            .or_else(|| functions::parse_number(text).map(Json::from))
            .unwrap_or_else(|| Json::String(text.to_owned().into())),
    }
}

/// Splits at the commas outside quotes and brackets.
fn split_arguments(list: &str) -> Vec<&str> {
    let (mut depth, mut is_quoted) = (0, false);
    let separates = |letter: char| {
        is_quoted ^= letter == '\'';
        depth += if is_quoted { 0 } else { i32::from(letter == '(') - i32::from(letter == ')') };
        letter == ',' && depth <= 0 && !is_quoted
    };
    list.split(separates).map(str::trim).collect()
}
