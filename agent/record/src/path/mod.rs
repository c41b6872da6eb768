//! RecordPath: NiFi's language for the fields of a record. `docs/record-path.md` describes it.
//!
//! Reading lends each selected field. To change fields, collect their [`Location`]s first, and then write to those.

mod evaluate;
mod functions;
mod location;
mod parse;
mod selected;
#[cfg(test)]
mod tests;
mod text;

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use weir_api::{Error, Property, Result, ValueInfo};

use self::evaluate::{Context, Start, Step, Term};
pub use self::location::{Key, Location};
pub use self::selected::{FieldVariables, Selected};
use crate::{Record, Value};

/// How many paths a thread keeps compiled, for those that come from attributes.
const REMEMBERED_PATHS: usize = 64;

thread_local! {
    static COMPILED: RefCell<HashMap<String, RecordPath>> = RefCell::default();
}

/// A compiled path. It is a property type, also as `Expr<RecordPath>`; cloning shares it.
#[derive(Clone)]
pub struct RecordPath(Arc<(String, Term)>);

impl RecordPath {
    pub fn new(text: &str) -> Result<Self> {
        parse::parse(text).map(|term| Self(Arc::new((text.trim().to_owned(), term))))
    }

    pub fn as_str(&self) -> &str {
        &self.0.0
    }

    /// Whether it selects the same wherever it is evaluated from: it has no `.` or `..` outside a predicate.
    pub fn is_absolute(&self) -> bool {
        self.0.1.is_absolute()
    }

    /// Whether it is `/`, the record itself.
    pub fn is_root(&self) -> bool {
        matches!(&self.0.1, Term::Path(Start::Root, steps) if steps.is_empty())
    }

    /// The one place that a plain path such as `/a/b` selects in every record.
    pub fn fixed_location(&self) -> Option<Location> {
        let Term::Path(Start::Root, steps) = &self.0.1 else { return None };
        let key = |step: &Step| if let Step::Child(name) = step { Some(Key::Field(name.clone())) } else { None };
        steps.iter().map(key).collect::<Option<_>>().map(Location)
    }

    /// The first selected value. A plain path borrows it, and gives `Missing` for a field that is not there.
    #[inline]
    pub fn first<'a>(&'a self, record: &'a Record) -> Result<Option<Cow<'a, Value>>> {
        if let Term::Path(Start::Root, steps) = &self.0.1
            && let [Step::Child(name), rest @ ..] = &steps[..]
            && let Some(value) = evaluate::follow(record.get(name), rest)
        {
            return Ok(Some(Cow::Borrowed(value)));
        }
        let mut first = None;
        self.each(record, |selected| {
            first.get_or_insert_with(|| Cow::Owned(selected.value().into_owned()));
            Ok(())
        })?;
        Ok(first)
    }

    /// Copies of all the selected values.
    pub fn values(&self, record: &Record) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        self.each(record, |selected| {
            values.push(selected.value().into_owned());
            Ok(())
        })?;
        Ok(values)
    }

    /// Visits what is selected, in order.
    pub fn each(&self, record: &Record, visit: impl FnMut(Selected<'_>) -> Result<()>) -> Result<()> {
        self.each_from(Selected::root(record), visit)
    }

    /// Like [`each`](Self::each), where `.` stands for a field that another path or a [`Location`] selected.
    pub fn each_from(&self, current: Selected<'_>, mut visit: impl FnMut(Selected<'_>) -> Result<()>) -> Result<()> {
        let root = std::iter::successors(Some(&current), |field| field.parent).last().unwrap_or(&current);
        Context { root: *root, current, effort: &Default::default() }.each(&self.0.1, &mut visit)
    }

    /// Where the selected fields are, or would be if they existed. The results of functions are nowhere.
    pub fn locate(&self, record: &Record) -> Result<Vec<Location>> {
        let mut locations = Vec::new();
        self.each(record, |selected| {
            locations.extend(selected.location());
            Ok(())
        })?;
        Ok(locations)
    }

    /// Gives each selected field this value, as [`Location::set`] does. Returns how many there were.
    pub fn set(&self, record: &mut Record, value: Value) -> Result<usize> {
        if let Some(name) = self.top_level_name() {
            return record.set(name, value).map(|()| 1);
        }
        let locations = self.locate(record)?;
        let values = std::iter::repeat_n(value, locations.len());
        locations.iter().zip(values).try_for_each(|(location, value)| location.set(record, value))?;
        Ok(locations.len())
    }

    /// Removes the selected fields, entries and elements. Returns the value of the first, if it was there.
    pub fn remove(&self, record: &mut Record) -> Result<Option<Value>> {
        if let Some(name) = self.top_level_name() {
            return Ok(record.schema().resolve(name).map(|index| record.remove_at(index)));
        }
        let mut locations = self.locate(record)?;
        let first = locations.first().cloned();
        // From the back, so that no index shifts before its turn.
        locations.sort_unstable_by(|one, other| other.cmp(one));
        locations.dedup();
        let removed =
            locations.iter().map(|location| location.remove(record).filter(|_| Some(location) == first.as_ref()));
        Ok(removed.fold(None, Option::or))
    }

    fn top_level_name(&self) -> Option<&str> {
        let Term::Path(Start::Root, steps) = &self.0.1 else { return None };
        if let [Step::Child(name)] = &steps[..] { Some(name) } else { None }
    }
}

impl Property for RecordPath {
    const INFO: ValueInfo = String::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        COMPILED.with_borrow_mut(|compiled| {
            if let Some(path) = compiled.get(text) {
                return Ok(path.clone());
            }
            let path = Self::new(text).map_err(|error: Error| error.to_string())?;
            if compiled.len() == REMEMBERED_PATHS {
                compiled.clear();
            }
            Ok(compiled.entry(text.to_owned()).or_insert(path).clone())
        })
    }
}

impl fmt::Display for RecordPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for RecordPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RecordPath({self})")
    }
}
