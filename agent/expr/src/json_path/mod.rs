//! JSONPath in the dialect of Jayway's library, which NiFi uses.

mod edit;
mod filter;
mod function;
mod parse;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

pub use edit::Edit;

use crate::cursor::Cursor;
use crate::error::{Result, quoted};
use crate::json::{Json, Key};
use filter::Filter;
use function::Call;

/// Scans in a row multiply their matches, so that a small document could otherwise fill the memory.
const MAX_MATCHES: usize = 1_000_000;

/// A compiled path, such as `$.readings[?(@.value > 20)].id`.
#[derive(Clone, Debug)]
pub struct JsonPath {
    source: String,
    path: Path,
}

#[derive(Clone, Debug)]
struct Path {
    /// Starts at `@`, the value under test, and not at `$`.
    relative: bool,
    segments: Vec<Segment>,
    calls: Vec<Call>,
}

#[derive(Clone, Debug)]
struct Segment {
    /// Follows `..`, and so applies at every depth.
    deep: bool,
    selector: Selector,
}

#[derive(Clone, Debug)]
enum Selector {
    Names(Vec<String>),
    Indices(Vec<i64>),
    Slice(Option<i64>, Option<i64>),
    Wildcard,
    Filter(Filter),
}

impl JsonPath {
    /// Compiles a path. One that does not start with `$` is taken to start with `$.`.
    pub fn new(text: &str) -> Result<Self> {
        let trimmed = text.trim();
        let rooted = if trimmed.starts_with(['$', '@']) { trimmed.to_owned() } else { format!("$.{trimmed}") };
        let path = parse::whole_path(Cursor::new(&rooted));
        let path = path.map_err(|error| error.within(format_args!("invalid JSON path {}", quoted(text))))?;
        Ok(Self { source: text.to_owned(), path })
    }

    /// The path as it was written.
    pub fn as_str(&self) -> &str {
        &self.source
    }

    /// The steps of a path that is only names and indices, for a [`Picker`](crate::json::Picker).
    pub fn keys(&self) -> Option<Vec<Key>> {
        let key = |segment: &Segment| match &segment.selector {
            _ if !segment.is_definite() => None,
            Selector::Names(names) => Some(Key::Name(names[0].clone())),
            Selector::Indices(indices) => indices[0].try_into().ok().map(Key::Index),
            _ => None,
        };
        self.path.segments.iter().map(key).collect::<Option<_>>().filter(|_| self.path.calls.is_empty())
    }

    /// Whether the path can match many values, so that [`Self::read`] gives an array of its matches.
    pub fn lists_matches(&self) -> bool {
        let Path { segments, calls, .. } = &self.path;
        let merges = |segment: &Segment| !segment.deep && matches!(segment.selector, Selector::Names(_));
        let leading =
            segments.split_last().filter(|(last, _)| merges(last)).map_or(&segments[..], |(_, others)| others);
        calls.is_empty() && !leading.iter().all(Segment::is_definite)
    }

    /// The value at the path, or `None` if it is not found. A path that can match many values gives an array of them.
    pub fn read<'v, 'a>(&self, document: &'v Json<'a>) -> Result<Option<Cow<'v, Json<'a>>>> {
        self.path.read(document, document)
    }
}

impl std::str::FromStr for JsonPath {
    type Err = crate::Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::new(text)
    }
}

impl Path {
    fn read<'v, 'a>(&self, current: &'v Json<'a>, root: &'v Json<'a>) -> Result<Option<Cow<'v, Json<'a>>>> {
        // Several names at the end of a path make one object of those members.
        let (segments, merged) = match self.segments.split_last() {
            Some((last @ Segment { selector: Selector::Names(names), .. }, others)) if names.len() > 1 => {
                (others, Some((names, last.deep)))
            }
            _ => (&self.segments[..], None),
        };
        let Some(found) = select(segments, if self.relative { current } else { root }, root)? else { return Ok(None) };
        let definite = segments.iter().all(Segment::is_definite) && !matches!(merged, Some((_, true)));
        let mut values: Vec<Cow<'v, Json<'a>>> = Vec::new();
        for value in found {
            match merged {
                None => values.push(Cow::Borrowed(value)),
                Some((names, false)) => values.extend(merge(value, names).map(Cow::Owned)),
                Some((names, true)) => descend(value, &mut |inner| {
                    let complete = names.iter().all(|name| inner.get(name).is_some());
                    values.extend(complete.then(|| merge(inner, names)).flatten().map(Cow::Owned));
                    Ok(())
                })?,
            }
        }
        let scans = self.segments.first().is_some_and(|first| first.deep);
        function::finish(&self.calls, values, definite, scans, root)
    }
}

fn merge<'a>(object: &Json<'a>, names: &[String]) -> Option<Json<'a>> {
    let members = names.iter().filter_map(|name| Some((name.clone().into(), object.get(name)?.clone())));
    matches!(object, Json::Object(_)).then(|| Json::Object(members.collect()))
}

/// Visits a value and everything in it, parents first.
fn descend<'v, 'a>(value: &'v Json<'a>, visit: &mut dyn FnMut(&'v Json<'a>) -> Result<()>) -> Result<()> {
    visit(value)?;
    value.children().try_for_each(|child| descend(child, visit))
}

/// The values that the segments lead to, or `None` if they break off before the first that can match many.
fn select<'v, 'a>(segments: &[Segment], start: &'v Json<'a>, root: &'v Json<'a>) -> Result<Option<Vec<&'v Json<'a>>>> {
    let (mut values, mut definite) = (vec![start], true);
    for segment in segments {
        let mut next = Vec::new();
        for value in values {
            if segment.deep {
                descend(value, &mut |inner| segment.apply(inner, root, &mut next).map(drop))?;
            } else if !segment.apply(value, root, &mut next)? && definite {
                return Ok(None);
            }
        }
        definite &= segment.is_definite();
        values = next;
    }
    Ok(Some(values))
}

impl Segment {
    fn is_definite(&self) -> bool {
        !self.deep
            && match &self.selector {
                Selector::Names(names) => names.len() == 1,
                Selector::Indices(indices) => indices.len() == 1,
                _ => false,
            }
    }

    /// Adds what the selector takes from `value`, and says whether the value has the shape that it asks for.
    fn apply<'v, 'a>(&self, value: &'v Json<'a>, root: &'v Json<'a>, out: &mut Vec<&'v Json<'a>>) -> Result<bool> {
        if out.len() > MAX_MATCHES {
            return Err(crate::Error::new("the JSON path matches more than a million values"));
        }
        let before = out.len();
        match (&self.selector, value) {
            (Selector::Names(names), Json::Object(_)) => {
                out.extend(names.iter().filter_map(|name| value.get(name)));
                return Ok(names.len() > 1 || out.len() > before);
            }
            (Selector::Indices(indices), Json::Array(elements)) => {
                out.extend(indices.iter().filter_map(|&index| element(elements, index)));
            }
            (Selector::Slice(from, to), Json::Array(elements)) => {
                let length = elements.len() as i64;
                let place = |index: i64| (if index < 0 { index + length } else { index }).clamp(0, length) as usize;
                out.extend(elements.get(place(from.unwrap_or(0))..place(to.unwrap_or(length))).unwrap_or_default());
            }
            (Selector::Wildcard, _) => out.extend(value.children()),
            // A scan reaches the objects in an array by itself.
            (Selector::Filter(filter), Json::Array(elements)) => {
                for element in elements.iter().filter(|element| !self.deep || !matches!(element, Json::Object(_))) {
                    out.extend(filter.accepts(element, root)?.then_some(element));
                }
            }
            (Selector::Filter(filter), Json::Object(_)) => out.extend(filter.accepts(value, root)?.then_some(value)),
            _ => return Ok(false),
        }
        Ok(true)
    }
}

/// A negative index counts from the end.
fn element<'v, 'a>(elements: &'v [Json<'a>], index: i64) -> Option<&'v Json<'a>> {
    elements.get(usize::try_from(if index < 0 { index + elements.len() as i64 } else { index }).ok()?)
}
