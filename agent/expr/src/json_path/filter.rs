//! The conditions of `[?(...)]`.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::Path;
use super::function::spread;
use crate::error::Result;
use crate::json::Json;
use crate::regex::Regex;

#[derive(Clone, Debug)]
pub(super) enum Filter {
    Any(Vec<Filter>),
    All(Vec<Filter>),
    Not(Box<Filter>),
    Exists(Path),
    Matches(Operand, Regex),
    Compare(Operand, Operator, Operand),
}

#[derive(Clone, Debug)]
pub(super) enum Operand {
    Path(Path),
    Value(Json<'static>),
}

/// An operand is `None` where its path is not found.
pub(super) type Operator = fn(Option<&Json<'_>>, Option<&Json<'_>>) -> bool;

/// A spelling comes before those that start it.
pub(super) const OPERATORS: &[(&str, Operator)] = &[
    ("===", |left, right| both(left, right, identical)),
    ("!==", |left, right| !both(left, right, identical)),
    ("==", |left, right| both(left, right, equal)),
    ("!=", |left, right| !both(left, right, equal)),
    ("<=", |left, right| order(left, right).is_some_and(Ordering::is_le)),
    (">=", |left, right| order(left, right).is_some_and(Ordering::is_ge)),
    ("<", |left, right| order(left, right).is_some_and(Ordering::is_lt)),
    (">", |left, right| order(left, right).is_some_and(Ordering::is_gt)),
    ("in", |left, right| both(right, left, holds)),
    ("nin", |left, right| !both(right, left, holds)),
    ("subsetof", |left, right| shared(left, right).is_some_and(|(count, total)| count == total)),
    ("all", |left, right| shared(right, left).is_some_and(|(count, total)| count == total)),
    ("anyof", |left, right| shared(left, right).is_some_and(|(count, _)| count > 0)),
    ("noneof", |left, right| shared(left, right).is_some_and(|(count, _)| count == 0)),
    ("contains", |left, right| match (left, right) {
        (Some(Json::String(text)), Some(Json::String(part))) => text.contains(&**part),
        _ => both(left, right, holds),
    }),
    ("size", |left, right| {
        size(left).is_some_and(|size| right.and_then(Json::number).is_some_and(|n| n.whole() == size))
    }),
    ("empty", |left, right| size(left).is_some_and(|size| right == Some(&Json::Bool(size == 0)))),
    ("exists", |left, right| right == Some(&Json::Bool(left.is_some()))),
];

fn both(left: Option<&Json<'_>>, right: Option<&Json<'_>>, test: fn(&Json<'_>, &Json<'_>) -> bool) -> bool {
    left.zip(right).is_some_and(|(left, right)| test(left, right))
}

/// As in Jayway, a number equals a string that spells it.
fn equal(left: &Json<'_>, right: &Json<'_>) -> bool {
    match (left, right) {
        (Json::Number(_), Json::String(text)) => identical(left, &Json::Number(Cow::Borrowed(text))),
        (Json::String(text), Json::Number(spelling)) => text == spelling,
        _ => identical(left, right),
    }
}

fn identical(left: &Json<'_>, right: &Json<'_>) -> bool {
    match (left, right) {
        (Json::Number(_), Json::Number(_)) => order(Some(left), Some(right)) == Some(Ordering::Equal),
        (Json::Array(left), Json::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(left, right)| identical(left, right))
        }
        (Json::Object(members), Json::Object(others)) => {
            members.len() == others.len()
                && members.iter().all(|(name, value)| both(Some(value), right.get(name), identical))
        }
        _ => left == right,
    }
}

fn order(left: Option<&Json<'_>>, right: Option<&Json<'_>>) -> Option<Ordering> {
    match (left?, right?) {
        (Json::String(left), Json::String(right)) => Some(left.cmp(right)),
        (left, right) => left.number()?.compare(right.number()?),
    }
}

fn holds(array: &Json<'_>, wanted: &Json<'_>) -> bool {
    matches!(array, Json::Array(elements) if elements.iter().any(|element| equal(wanted, element)))
}

/// For two arrays, how many elements of the first are in the second, and how many it has.
fn shared(first: Option<&Json<'_>>, second: Option<&Json<'_>>) -> Option<(usize, usize)> {
    let (Json::Array(elements), second @ Json::Array(_)) = (first?, second?) else { return None };
    Some((elements.iter().filter(|element| holds(second, element)).count(), elements.len()))
}

fn size(value: Option<&Json<'_>>) -> Option<i64> {
    match value? {
        Json::String(text) => Some(text.encode_utf16().count() as i64),
        value => (!value.is_scalar()).then(|| value.children().count() as i64),
    }
}

impl Operand {
    pub fn read<'v, 'a>(&'v self, current: &'v Json<'a>, root: &'v Json<'a>) -> Result<Option<Cow<'v, Json<'a>>>> {
        match self {
            Self::Path(path) => path.read(current, root),
            Self::Value(value) => Ok(Some(Cow::Borrowed(value))),
        }
    }
}

impl Filter {
    pub fn accepts<'a>(&self, current: &Json<'a>, root: &Json<'a>) -> Result<bool> {
        let some_gives = |filters: &[Self], wanted: bool| {
            let mut verdicts = filters.iter().map(|filter| filter.accepts(current, root));
            verdicts.find(|verdict| *verdict != Ok(!wanted)).transpose().map(|verdict| verdict.is_some())
        };
        Ok(match self {
            Self::Any(filters) => some_gives(filters, true)?,
            Self::All(filters) => !some_gives(filters, false)?,
            Self::Not(filter) => !filter.accepts(current, root)?,
            Self::Exists(path) => path.read(current, root)?.is_some_and(|found| match found {
                // An array that was built, not borrowed, is a list of matches.
                Cow::Owned(Json::Array(matches)) => !matches.is_empty(),
                _ => true,
            }),
            Self::Compare(left, operator, right) => {
                operator(left.read(current, root)?.as_deref(), right.read(current, root)?.as_deref())
            }
            Self::Matches(operand, regex) => {
                let Some(value) = operand.read(current, root)? else { return Ok(false) };

                for candidate in
                    spread(&value).iter().filter(|candidate| candidate.is_scalar() && **candidate != Json::Null)
                {
                    if regex.matches(&candidate.to_text())? {
                        return Ok(true);
                    }
                }
                false
            }
        })
    }
}
