//! Cutting, joining and padding text. Lengths and positions count UTF-16 units, as Java's do.

use std::borrow::Cow;

use super::Body::{Text, Typed};
use super::IfNull::{Empty, Null};
use super::Type::{Any, Number};
use super::{Arguments, Function, function, narrow};
use crate::error::{Error, Result, check_size};
use crate::value::{Kind, Value, trim};

pub(super) const FUNCTIONS: &[Function] = &[
    function("toString", &[], Kind::Text, Text(Null, |text, _| Ok(text.into()))),
    function("toUpper", &[], Kind::Text, Text(Null, |text, _| Ok(text.to_uppercase().into()))),
    function("toLower", &[], Kind::Text, Text(Null, |text, _| Ok(text.to_lowercase().into()))),
    function("trim", &[], Kind::Text, Text(Null, |text, _| narrow(text, trim))),
    function("length", &[], Kind::Number, Typed(Any, |value, _| Ok(length(&value.text().unwrap_or_default()).into()))),
    function("substring", &[Number, Number], Kind::Text, Text(Empty, substring)).needing(1),
    function(
        "substringBefore",
        &[Any],
        Kind::Text,
        Text(Empty, |text, args| cut(text, args, |text, mark| Some(text.split_once(mark)?.0))),
    ),
    function(
        "substringBeforeLast",
        &[Any],
        Kind::Text,
        Text(Empty, |text, args| cut(text, args, |text, mark| Some(text.rsplit_once(mark)?.0))),
    ),
    function(
        "substringAfter",
        &[Any],
        Kind::Text,
        Text(Empty, |text, args| cut(text, args, |text, mark| Some(text.split_once(mark)?.1))),
    ),
    function(
        "substringAfterLast",
        &[Any],
        Kind::Text,
        Text(Empty, |text, args| cut(text, args, |text, mark| Some(text.rsplit_once(mark)?.1))),
    ),
    function(
        "append",
        &[Any],
        Kind::Text,
        Typed(Any, |value, args| Ok((value.text().unwrap_or_default() + args.text_or_empty(0)?).into())),
    ),
    function(
        "prepend",
        &[Any],
        Kind::Text,
        Typed(Any, |value, args| Ok((args.text_or_empty(0)? + value.text().unwrap_or_default()).into())),
    ),
    function("padLeft", &[Number, Any], Kind::Text, Text(Null, |text, args| Ok((padding(&text, args)? + text).into())))
        .needing(1),
    function(
        "padRight",
        &[Number, Any],
        Kind::Text,
        Text(Null, |text, args| {
            let padding = padding(&text, args)?;
            Ok((text + padding).into())
        }),
    )
    .needing(1),
    function("repeat", &[Number, Number], Kind::Text, Text(Empty, repeat)).needing(1),
    function(
        "evaluateELString",
        &[],
        Kind::Text,
        Text(Empty, |text, args| Ok(args.context.evaluate_text(&text)?.into())),
    ),
];

pub(super) fn length(text: &str) -> i64 {
    (if text.is_ascii() { text.len() } else { text.encode_utf16().count() }) as i64
}

/// The byte at a position. One that falls inside a surrogate pair moves behind it.
fn byte_offset(text: &str, position: i64) -> Option<usize> {
    let (mut rest, mut units) = (text.chars(), 0);
    while units < usize::try_from(position).ok()? {
        units += rest.next()?.len_utf16();
    }
    Some(text.len() - rest.as_str().len())
}

fn substring<'a>(text: Cow<'a, str>, args: &Arguments<'a, '_>) -> Result<Value<'a>> {
    let offset = |index| args.required(index, Arguments::whole).map(|position| byte_offset(&text, position));
    let (start, end) = (offset(0)?, if args.list.len() > 1 { offset(1)? } else { Some(text.len()) });
    narrow(text, |text| start.zip(end).and_then(|(start, end)| text.get(start..end)).unwrap_or_default())
}

/// Keeps the whole text if the mark is empty or absent.
fn cut<'a>(
    text: Cow<'a, str>,
    args: &Arguments<'a, '_>,
    part: for<'t> fn(&'t str, &str) -> Option<&'t str>,
) -> Result<Value<'a>> {
    let mark = args.text_or_empty(0)?;
    narrow(text, |text| part(text, &mark).filter(|_| !mark.is_empty()).unwrap_or(text))
}

/// Repeats `filler` to make `missing` characters, if that is more than none.
pub(super) fn fill(filler: &str, missing: i64) -> Result<String> {
    let missing = usize::try_from(missing.max(0)).unwrap_or(usize::MAX);
    check_size(missing)?;
    Ok(filler.chars().cycle().take(missing).collect())
}

fn padding<'a>(text: &str, args: &Arguments<'a, '_>) -> Result<Cow<'a, str>> {
    // NiFi ignores a width that is beyond Java's `int`.
    let width = args.whole(0)?.filter(|&width| i32::try_from(width).is_ok()).unwrap_or(0);
    let filler = args.text_or_empty(1)?;
    fill(if filler.is_empty() { "_" } else { &filler }, width - length(text)).map(Cow::from)
}

fn repeat<'a>(text: Cow<'a, str>, args: &Arguments<'a, '_>) -> Result<Value<'a>> {
    let least = args.required(0, Arguments::whole)?;
    let most = if args.list.len() > 1 { args.required(1, Arguments::whole)? } else { least };
    if least < 1 || most < least {
        return Err(Error::new("the count must be at least 1, and no more than the maximum"));
    }
    let count = usize::try_from(fastrand::i64(least..=most)).unwrap_or(usize::MAX);
    check_size(text.len().saturating_mul(count))?;
    Ok(text.repeat(count).into())
}
