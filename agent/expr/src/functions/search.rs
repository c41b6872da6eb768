//! Searching and replacing.

use std::borrow::Cow;

use super::Body::{Text, Typed};
use super::IfNull::{False, Null};
use super::Type::{self, Any};
use super::argument::Compile;
use super::text::length;
use super::{Arguments, Function, function};
use crate::error::{Error, Result, check_size, quoted};
use crate::regex::Regex;
use crate::value::{Kind, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function("startsWith", &[Any], Kind::Boolean, Text(False, |text, args| test(args, |part| text.starts_with(part)))),
    function("endsWith", &[Any], Kind::Boolean, Text(False, |text, args| test(args, |part| text.ends_with(part)))),
    function("contains", &[Any], Kind::Boolean, Text(False, |text, args| test(args, |part| text.contains(part)))),
    function("in", &[Any], Kind::Boolean, Text(False, is_listed)).variadic(),
    function(
        "find",
        &[Type::Regex],
        Kind::Boolean,
        Text(False, |text, args| {
            args.compiled::<Regex>(0)?.map_or(Ok(false), |regex| regex.is_found_in(&text)).map(Value::from)
        }),
    ),
    function(
        "matches",
        &[Type::Regex],
        Kind::Boolean,
        Text(False, |text, args| {
            args.compiled::<Regex>(0)?.map_or(Ok(false), |regex| regex.matches(&text)).map(Value::from)
        }),
    ),
    function(
        "indexOf",
        &[Any],
        Kind::Number,
        Typed(Any, |value, args| index(value, args, |text, part| text.find(part))),
    ),
    function(
        "lastIndexOf",
        &[Any],
        Kind::Number,
        Typed(Any, |value, args| index(value, args, |text, part| text.rfind(part))),
    ),
    function("replace", &[Any, Any], Kind::Text, Text(Null, replace)),
    function("replaceFirst", &[Type::Regex, Any], Kind::Text, Text(Null, |text, args| substitute(text, args, 1))),
    function(
        "replaceAll",
        &[Type::Regex, Any],
        Kind::Text,
        Text(Null, |text, args| substitute(text, args, usize::MAX)),
    ),
    function(
        "replaceByPattern",
        &[Type::Mappings],
        Kind::Text,
        Text(Null, |text, args| {
            for (pattern, replacement) in args.compiled::<Mappings>(0)?.iter().flat_map(|mappings| &mappings.0) {
                if pattern.matches(&text)? {
                    return Ok(replacement.clone().into());
                }
            }
            Ok(text.into())
        }),
    ),
];

fn test<'a>(args: &Arguments<'a, '_>, holds: impl FnOnce(&str) -> bool) -> Result<Value<'a>> {
    Ok(args.text(0)?.is_some_and(|part| holds(&part)).into())
}

fn is_listed<'a>(text: Cow<'a, str>, args: &Arguments<'a, '_>) -> Result<Value<'a>> {
    for index in 0..args.list.len() {
        if args.text(index)?.is_some_and(|candidate| candidate == text) {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}

fn index<'a>(value: Value<'a>, args: &Arguments<'a, '_>, find: fn(&str, &str) -> Option<usize>) -> Result<Value<'a>> {
    let found = value.text().zip(args.text(0)?).and_then(|(text, part)| Some(length(&text[..find(&text, &part)?])));
    Ok(found.unwrap_or(-1).into())
}

fn replace<'a>(text: Cow<'a, str>, args: &Arguments<'a, '_>) -> Result<Value<'a>> {
    let (old, new) = (args.required(0, Arguments::text)?, args.required(1, Arguments::text)?);
    let count = text.matches(&*old).count();
    check_size(count.saturating_mul(new.len()))?;
    Ok(if count == 0 { text.into() } else { text.replace(&*old, &new).into() })
}

fn substitute<'a>(text: Cow<'a, str>, args: &Arguments<'a, '_>, most: usize) -> Result<Value<'a>> {
    let (regex, replacement) = (args.required(0, Arguments::compiled::<Regex>)?, args.required(1, Arguments::text)?);
    Ok(match regex.replace(&text, &replacement, most)? {
        Cow::Owned(changed) => changed.into(),
        Cow::Borrowed(_) => text.into(),
    })
}

/// The argument of `replaceByPattern`: `pattern:replacement` pairs with commas between them.
#[derive(Clone)]
pub(super) struct Mappings(Vec<(Regex, String)>);

impl Compile for Mappings {
    fn compile(text: &str) -> Result<Self> {
        let mut mappings = Vec::new();
        for pair in text.split(',').map(str::trim).filter(|pair| !pair.is_empty()) {
            let malformed = || Error::new(format!("{} is not of the form pattern:replacement", quoted(pair)));
            let (pattern, replacement) = pair.split_once(':').ok_or_else(malformed)?;
            // NiFi passes over a pair that is blank or does not compile.
            let usable = Regex::new(pattern).ok().filter(|_| !pattern.is_empty() && !replacement.is_empty());
            mappings.extend(usable.map(|regex| (regex, replacement.to_owned())));
        }
        Ok(Self(mappings))
    }
}
