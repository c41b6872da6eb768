//! Functions of text. Positions and widths count UTF-16 units, as in Java.

use std::borrow::Cow;

use weir_expr::json::Json;

use super::{Arguments, Outcome, Tools, count, each, listed, string, text};

const WIDEST_PADDING: usize = 500;

/// A value as Java prints it: `[1, 2]`, `{a=1}`.
pub fn shown<'s>(value: &'s Json<'_>) -> Cow<'s, str> {
    match value {
        Json::Array(elements) => format!("[{}]", elements.iter().map(shown).collect::<Vec<_>>().join(", ")).into(),
        Json::Object(members) => {
            let members: Vec<_> = members.iter().map(|(name, value)| format!("{name}={}", shown(value))).collect();
            format!("{{{}}}", members.join(", ")).into()
        }
        scalar => scalar.to_text(),
    }
}

pub fn concat<'a>(all: Arguments<'_, 'a>, tools: &Tools<'_>) -> Outcome<'a> {
    joined(all, "", tools)
}

pub fn join<'a>(all: Arguments<'_, 'a>, tools: &Tools<'_>) -> Outcome<'a> {
    let (separator, rest) = all.split_first()?;
    match rest {
        [Json::Array(elements)] if elements.is_empty() => Some(string(String::new())),
        _ => joined(&listed(rest)?, text(separator)?, tools),
    }
}

/// Nulls and empty texts are skipped. As in Jolt, the separator follows every other value but the last one given.
fn joined<'a>(values: Arguments<'_, 'a>, separator: &str, tools: &Tools<'_>) -> Outcome<'a> {
    let mut result = String::new();
    for (value, number) in values.iter().zip(1..).filter(|(value, _)| !matches!(value, Json::Null)) {
        let piece = shown(value);
        tools.budget.spend(piece.len() + separator.len()).ok()?;
        result.extend([&*piece, if piece.is_empty() || number == values.len() { "" } else { separator }]);
    }
    Some(string(result))
}

pub fn split<'a>(all: Arguments<'_, 'a>, tools: &Tools<'_>) -> Outcome<'a> {
    let (separator, rest) = all.split_first()?;
    let separator = tools.regex(separator)?;
    let pieces = |value: &Json<'a>| {
        let pieces = separator.split(text(value)?).ok()?;
        Some(Json::Array(pieces.into_iter().map(|piece| string(piece.to_owned())).collect()))
    };
    match rest {
        [only] if !matches!(only, Json::Array(_)) => pieces(only),
        _ => Some(each(&listed(rest).unwrap_or_default(), pieces)),
    }
}

pub fn substring<'a>(all: Arguments<'_, 'a>, _: &Tools<'_>) -> Outcome<'a> {
    let [whole, start, end] = all else { return None };
    let (whole, range) = (text(whole)?, Some(count(start)?..count(end)?).filter(|range| !range.is_empty())?);
    if whole.is_ascii() {
        return Some(string(whole.get(range)?.to_owned()));
    }
    Some(string(String::from_utf16_lossy(whole.encode_utf16().collect::<Vec<_>>().get(range)?)))
}

pub fn replace<'a>(all: Arguments<'_, 'a>, tools: &Tools<'_>) -> Outcome<'a> {
    let [whole, old, new] = all else { return None };
    let (whole, old, new) = (text(whole)?, text(old)?, text(new)?);
    tools.budget.spend(whole.matches(old).count().saturating_mul(new.len())).ok()?;
    Some(string(whole.replace(old, new)))
}

pub fn replace_all<'a>(all: Arguments<'_, 'a>, tools: &Tools<'_>) -> Outcome<'a> {
    let [whole, old, new] = all else { return None };
    Some(string(tools.regex(old)?.replace(text(whole)?, text(new)?, usize::MAX).ok()?.into_owned()))
}

/// A text, and what it lacks to be as wide as asked.
pub fn padding<'s>(all: Arguments<'s, '_>) -> Option<(&'s str, String)> {
    let [whole, width, filler] = all else { return None };
    let (whole, width, filler) = (text(whole)?, count(width)?, text(filler)?);
    let is_valid = (1..=WIDEST_PADDING).contains(&width) && filler.chars().count() == 1;
    is_valid.then(|| (whole, filler.repeat(width.saturating_sub(whole.encode_utf16().count()))))
}

pub fn uuid<'a>(_: Arguments<'_, 'a>) -> Outcome<'a> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).ok()?;
    Some(string(uuid::Builder::from_random_bytes(bytes).into_uuid().to_string()))
}
