//! Text as a delimited list.

use std::borrow::Cow;
use std::collections::HashSet;

use super::Body::Text;
use super::IfNull::Empty;
use super::Type::{Any, Boolean, Number};
use super::{Arguments, Function, function};
use crate::error::{Error, Result, quoted};
use crate::value::{Kind, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function("getDelimitedField", &[Number, Any, Any, Any, Boolean], Kind::Text, Text(Empty, field)).needing(1),
    function(
        "unique",
        &[Any],
        Kind::Text,
        Text(Empty, |text, args| {
            edit(text, args, |items| {
                let mut seen = HashSet::new();
                items.retain(|item| seen.insert(*item));
            })
        }),
    ),
    function(
        "compactDelimitedList",
        &[Any],
        Kind::Text,
        Text(Empty, |text, args| edit(text, args, |items| items.retain(|item| !item.is_empty()))),
    ),
    function(
        "trimDelimitedList",
        &[Any],
        Kind::Text,
        Text(Empty, |text, args| {
            edit(text, args, |items| {
                while items.pop_if(|last| last.is_empty()).is_some() {}
                items.drain(..items.iter().take_while(|item| item.is_empty()).count());
            })
        }),
    ),
];

fn edit<'a>(text: Cow<'a, str>, args: &Arguments<'a, '_>, change: fn(&mut Vec<&str>)) -> Result<Value<'a>> {
    let delimiter = args.text_or_empty(0)?;
    if delimiter.is_empty() {
        return Ok(text.into());
    }
    let mut items = text.split(&*delimiter).collect();
    change(&mut items);
    Ok(items.join(&delimiter).into())
}

fn field<'a>(text: Cow<'a, str>, args: &Arguments<'a, '_>) -> Result<Value<'a>> {
    let single = |index: usize, default: char| {
        if index >= args.list.len() {
            return Ok(default);
        }
        let given = args.text_or_empty(index)?;
        given.parse().map_err(|_| Error::new(format!("{} is not a single character", quoted(&given))))
    };
    let wanted = args.required(0, Arguments::whole)?;
    let (delimiter, quote, escape) = (single(1, ',')?, single(2, '"')?, single(3, '\\')?);
    if delimiter == quote || delimiter == escape || quote == escape {
        return Err(Error::new("the delimiter, the quote and the escape character must differ"));
    }
    let strip = args.value(4)?.is_true();
    let (mut out, mut current, mut in_quotes, mut escaped) = (String::new(), 1, false, false);
    for next in text.chars() {
        let is_quote = next == quote && !escaped;
        in_quotes ^= is_quote;
        if next == delimiter && !escaped && !in_quotes {
            current += 1;
        } else if current == wanted && !(strip && (is_quote || next == escape)) {
            out.push(next);
        }
        escaped = next == escape && !escaped;
    }
    Ok(out.into())
}
