//! What every operation does with documents, and the limits on it.

use std::borrow::Cow;
use std::cell::Cell;
use std::sync::LazyLock;

use weir_api::{Error, Result};
use weir_expr::json::{Json, MAX_DEPTH};

pub type Text<'a> = Cow<'a, str>;
pub type Members<'a> = Vec<(Text<'a>, Json<'a>)>;

const MOST_MADE: usize = 256 << 20;
/// What a value is taken to cost besides its text. It is fixed, so that every machine draws the line alike.
const VALUE_SIZE: usize = 32;
const WIDEST_GAP: usize = 1_000_000;

/// Counts what a specification makes, so that no document can make it fill the memory or the stack.
#[derive(Default)]
pub struct Budget(Cell<usize>);

impl Budget {
    #[inline]
    pub fn spend(&self, bytes: usize) -> Result<()> {
        self.0.set(self.0.get().saturating_add(bytes));
        if self.0.get() > MOST_MADE { Err(Error::invalid("the result would be larger than 256 MiB")) } else { Ok(()) }
    }

    /// Pays for a value that is put inside `depth` arrays and objects.
    pub fn admit(&self, value: &Json<'_>, depth: usize) -> Result<()> {
        self.spend(VALUE_SIZE)?;
        match value {
            Json::String(text) | Json::Number(text) => self.spend(text.len()),
            Json::Null | Json::Bool(_) => Ok(()),
            _ if depth >= MAX_DEPTH => Err(Error::invalid(format!("the result would nest deeper than {MAX_DEPTH}"))),
            Json::Array(elements) => elements.iter().try_for_each(|element| self.admit(element, depth + 1)),
            Json::Object(members) => members.iter().try_for_each(|(name, value)| {
                self.spend(name.len())?;
                self.admit(value, depth + 1)
            }),
        }
    }

    /// Pads an array with nulls until it has this index.
    #[inline]
    pub fn reach(&self, elements: &mut Vec<Json<'_>>, index: usize) -> Result<()> {
        let Some(gap) = index.checked_sub(elements.len()) else { return Ok(()) };
        if gap > WIDEST_GAP {
            return Err(Error::invalid(format!("the index {index} is over {WIDEST_GAP} past the end of its array")));
        }
        self.spend(gap * VALUE_SIZE)?;
        elements.resize(index + 1, Json::Null);
        Ok(())
    }
}

/// A copy that keeps nothing of the text that the value was read from.
pub fn owned(value: &Json<'_>) -> Json<'static> {
    copy(value, &|text| text.to_owned().into())
}

/// A copy that shares the value's texts.
pub fn lent<'a>(value: &'a Json<'_>) -> Json<'a> {
    copy(value, &Cow::Borrowed)
}

fn copy<'a, 'b>(value: &'a Json<'_>, text: &impl Fn(&'a str) -> Text<'b>) -> Json<'b> {
    match value {
        Json::Null => Json::Null,
        Json::Bool(truth) => Json::Bool(*truth),
        Json::Number(spelling) => Json::Number(text(spelling)),
        Json::String(content) => Json::String(text(content)),
        Json::Array(elements) => Json::Array(elements.iter().map(|element| copy(element, text)).collect()),
        Json::Object(members) => Json::Object(members.iter().map(|(name, it)| (text(name), copy(it, text))).collect()),
    }
}

/// An index as the key that rules match.
pub fn index_key(index: usize) -> Text<'static> {
    static SMALL: LazyLock<String> = LazyLock::new(|| (0..1000).map(|index| format!("{index:3}")).collect());
    if index < 1000 { SMALL[index * 3..][..3].trim_ascii_start().into() } else { index.to_string().into() }
}

#[inline]
pub fn position(members: &Members<'_>, name: &str) -> Option<usize> {
    members.iter().position(|(known, _)| known == name)
}

/// The keys and rules of one level of a specification.
pub fn entries<'s, 'a>(spec: &'s Json<'a>) -> Result<&'s Members<'a>> {
    match spec {
        Json::Object(members) => Ok(members),
        _ => Err(Error::invalid("the specification of this operation must be an object")),
    }
}

/// Makes an error say under which key of the specification it lies.
pub fn under<T>(key: &str, compiled: Result<T>) -> Result<T> {
    compiled.map_err(|error| error.context(format_args!("`{key}`")))
}

/// Sorts as Java compares texts, except that keys starting with `~` come first.
pub fn sort_keys(value: &mut Json<'_>) {
    match value {
        Json::Array(elements) => elements.iter_mut().for_each(sort_keys),
        Json::Object(members) => {
            members.sort_unstable_by(|(a, _), (b, _)| {
                b.starts_with('~').cmp(&a.starts_with('~')).then_with(|| a.encode_utf16().cmp(b.encode_utf16()))
            });
            members.iter_mut().for_each(|(_, value)| sort_keys(value));
        }
        _ => {}
    }
}
