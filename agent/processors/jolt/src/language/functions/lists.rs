//! Functions of lists and objects.

use std::cmp::Ordering;
use std::collections::HashSet;

use weir_expr::json::Json;
use weir_expr::number::Number;

use super::{Arguments, Outcome, Tools, count, each, listed};
use crate::language::tree::sort_keys;

pub fn size<'a>(all: Arguments<'_, 'a>) -> Outcome<'a> {
    let size = match all {
        [Json::Array(elements)] => elements.len(),
        [Json::Object(members)] => members.len(),
        [Json::String(text)] => text.encode_utf16().count(),
        [] | [_] => return None,
        several => several.len(),
    };
    Some(Number::Whole(size.try_into().ok()?).into())
}

pub fn element_at<'a>(all: Arguments<'_, 'a>, _: &Tools<'_>) -> Outcome<'a> {
    let (index, rest) = all.split_first()?;
    listed(rest)?.get(count(index)?).copied().cloned()
}

/// The one value that was given, or a list of the several.
pub fn gathered<'a>(all: Arguments<'_, 'a>) -> Outcome<'a> {
    match all {
        [only] if !matches!(only, Json::Null | Json::Array(_)) => Some((*only).clone()),
        _ => Some(each(&listed(all)?, |_| None)),
    }
}

pub fn to_list<'a>(all: Arguments<'_, 'a>) -> Outcome<'a> {
    gathered(all).map(|it| if let Json::Array(_) = it { it } else { Json::Array(vec![it]) })
}

/// Only values of one kind can be sorted.
pub fn sort<'a>(all: Arguments<'_, 'a>) -> Outcome<'a> {
    let compare = |left: &Json<'_>, right: &Json<'_>| match (left, right) {
        (Json::String(left), Json::String(right)) => Some(left.encode_utf16().cmp(right.encode_utf16())),
        (Json::Bool(left), Json::Bool(right)) => Some(left.cmp(right)),
        // Whole numbers that round to the same `f64` are still told apart, and the order stays total.
        _ => {
            let (left, right) = (left.number()?, right.number()?);
            Some(left.decimal().total_cmp(&right.decimal()).then(left.whole().cmp(&right.whole())))
        }
    };
    let mut sorted = gathered(all)?;
    if let Json::Array(elements) = &mut sorted {
        elements.windows(2).try_for_each(|pair| compare(&pair[0], &pair[1]).map(drop))?;
        elements.sort_by(|left, right| compare(left, right).unwrap_or(Ordering::Equal));
    }
    Some(sorted)
}

pub fn without_nulls(mut value: Json<'_>, at_any_depth: bool) -> Json<'_> {
    let keep = |child: &mut Json<'_>| {
        if at_any_depth {
            *child = without_nulls(std::mem::replace(child, Json::Null), true);
        }
        *child != Json::Null
    };
    match &mut value {
        Json::Array(elements) => elements.retain_mut(keep),
        Json::Object(members) => members.retain_mut(|(_, child)| keep(child)),
        _ => {}
    }
    value
}

pub fn without_duplicates(mut value: Json<'_>) -> Json<'_> {
    if let Json::Array(elements) = &mut value {
        let mut seen = HashSet::new();
        elements.retain(|element| {
            let mut canonical = element.clone();
            sort_keys(&mut canonical);
            seen.insert(canonical.to_string())
        });
    }
    value
}
