//! Reading and changing JSON by path.

use std::borrow::Cow;

use super::Body::{Text, Typed};
use super::Type::{self, Any};
use super::{Arguments, Function, IfNull, function};
use crate::error::{Error, Result};
use crate::json::{self, Json};
use crate::json_path::{Edit, JsonPath};
use crate::value::{Kind, Value, trim};

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "isJson",
        &[],
        Kind::Boolean,
        Text(IfNull::False, |text, _| {
            Ok((trim(&text).starts_with(['{', '[']) && json::validate(trim(&text)).is_ok()).into())
        }),
    ),
    function(
        "jsonPath",
        &[Type::JsonPath],
        Kind::Text,
        Typed(Any, |value, args| {
            with_document(value, args, |document, path| Some(result_text(&*path.read(document).ok()??)))
        }),
    ),
    function(
        "jsonPathDelete",
        &[Type::JsonPath],
        Kind::Text,
        Typed(Any, |value, args| edit(value, args, &Edit::Delete)),
    ),
    function(
        "jsonPathAdd",
        &[Type::JsonPath, Any],
        Kind::Text,
        Typed(Any, |value, args| edit(value, args, &Edit::Add(to_json(args.value(1)?)))),
    ),
    function(
        "jsonPathSet",
        &[Type::JsonPath, Any],
        Kind::Text,
        Typed(Any, |value, args| edit(value, args, &Edit::Set(to_json(args.value(1)?)))),
    ),
    function(
        "jsonPathPut",
        &[Type::JsonPath, Any, Any],
        Kind::Text,
        Typed(Any, |value, args| {
            edit(value, args, &Edit::Put(args.required(1, Arguments::text)?.into_owned(), to_json(args.value(2)?)))
        }),
    ),
];

/// A subject that is not JSON is an error, but a path that cannot be followed gives the empty text.
fn with_document<'a>(
    value: Value<'a>,
    args: &Arguments<'a, '_>,
    run: impl FnOnce(&mut Json<'_>, &JsonPath) -> Option<String>,
) -> Result<Value<'a>> {
    let text = value.text().ok_or_else(|| Error::new("the subject has no value"))?;
    let path = args.required(0, Arguments::compiled::<JsonPath>)?;
    Ok(run(&mut Json::parse(&text)?, &path).unwrap_or_default().into())
}

fn edit<'a>(value: Value<'a>, args: &Arguments<'a, '_>, edit: &Edit<'static>) -> Result<Value<'a>> {
    with_document(value, args, |document, path| path.edit(document, edit).ok().map(|_| document.to_string()))
}

/// An array of one value stands for that value.
fn result_text(result: &Json<'_>) -> String {
    match result {
        Json::Null => String::new(),
        Json::Array(elements) if elements.len() == 1 => result_text(&elements[0]),
        other => other.to_text().into_owned(),
    }
}

fn to_json(value: Value<'_>) -> Json<'static> {
    match value {
        Value::Boolean(truth) => Json::Bool(truth),
        Value::Number(number) => number.into(),
        other => other.text().map_or(Json::Null, |text| Json::String(Cow::Owned(text.into_owned()))),
    }
}
