//! Schemas that change with each record, without being built for each: every thread remembers the recent ones.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use weir_api::Result;

use crate::arrange::restore;
use crate::{Field, Record, Schema, Type, Value};

/// How many fields a thread remembers before it starts afresh.
const REMEMBERED_FIELDS: usize = 4096;
const REMEMBERED_EDITS: usize = 32;
/// Ends a name in a list of names. It never occurs in UTF-8.
const END: u8 = 0xFF;

type ByNames = HashMap<Vec<u8>, Arc<Schema>>;

thread_local! {
    /// With their size in fields.
    static BY_NAMES: RefCell<(ByNames, usize)> = RefCell::default();
    static EDITS: RefCell<VecDeque<Edited>> = const { RefCell::new(VecDeque::new()) };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edit {
    Add,
    Remove(usize),
    Rename(usize),
}

struct Edited {
    before: Arc<Schema>,
    edit: Edit,
    name: String,
    after: Arc<Schema>,
}

pub fn edited(schema: &Arc<Schema>, edit: Edit, name: &str) -> Result<Arc<Schema>> {
    EDITS.with_borrow_mut(|edits| {
        let is_it = |known: &&Edited| Arc::ptr_eq(&known.before, schema) && known.edit == edit && known.name == name;
        if let Some(known) = edits.iter().find(is_it) {
            return Ok(Arc::clone(&known.after));
        }
        let mut fields = schema.fields().to_vec();
        match edit {
            Edit::Add => fields.push(Field::new(name, Type::Any)),
            Edit::Remove(index) => drop(fields.remove(index)),
            Edit::Rename(index) => fields[index].name = name.into(),
        }
        let mut after = Schema::new(fields)?;
        (after.name, after.time_unit) = (schema.name.clone(), schema.time_unit);
        let after = Arc::new(after);
        edits.truncate((REMEMBERED_FIELDS / after.fields().len().max(1)).min(REMEMBERED_EDITS));
        edits.push_front(Edited { before: Arc::clone(schema), edit, name: name.to_owned(), after: Arc::clone(&after) });
        Ok(after)
    })
}

/// Overwrites a record field by field. While the names are those of the last record, that costs one comparison each.
pub struct Filler<'a> {
    record: &'a mut Record,
    filled: usize,
    /// All the names so far, once one has differed.
    names: Vec<u8>,
}

impl<'a> Filler<'a> {
    #[inline]
    pub(crate) fn new(record: &'a mut Record) -> Self {
        Self { record, filled: 0, names: Vec::new() }
    }

    /// The place for the next field. It holds some old value, which must be overwritten.
    #[inline]
    pub fn field(&mut self, name: &str) -> &mut Value {
        let expected = self.expected().and_then(|(schema, index)| schema.fields().get(index));
        if expected.is_none_or(|field| *field.name != *name) && !self.turn(Some(name)) {
            self.deviate(Some(name));
        }
        self.expected_field()
    }

    /// Where to find the name that is likely to come next.
    #[inline]
    pub(crate) fn expected(&self) -> Option<(&Schema, usize)> {
        self.names.is_empty().then_some((&self.record.schema, self.filled))
    }

    /// The place for the next field, which has the [`expected`](Self::expected) name.
    #[inline]
    pub(crate) fn expected_field(&mut self) -> &mut Value {
        self.filled += 1;
        &mut self.record.values[self.filled - 1]
    }

    /// Tries the names that an earlier record had before it was given this one's schema.
    fn turn(&mut self, next: Option<&str>) -> bool {
        self.names.is_empty() && restore(self.record, self.filled, next)
    }

    /// Gives the record an untyped schema of the names. Of two fields with one name, the later value counts.
    #[inline]
    pub fn finish(mut self) -> Result<()> {
        if (self.names.is_empty() && self.filled == self.record.values.len()) || self.turn(None) {
            if let Some(untyped) = untyped(&self.record.schema) {
                self.record.schema = Arc::clone(untyped);
            }
            return Ok(());
        }
        self.deviate(None);
        self.record.values.truncate(self.filled);
        self.record.schema = match BY_NAMES.with_borrow(|(known, _)| known.get(&self.names).cloned()) {
            Some(schema) => schema,
            None => self.new_schema()?,
        };
        Ok(())
    }

    fn deviate(&mut self, name: Option<&str>) {
        let matched = if self.names.is_empty() { &self.record.schema.fields()[..self.filled] } else { &[] };
        self.names.reserve(128);
        for name in matched.iter().map(|field| &*field.name).chain(name) {
            self.names.extend_from_slice(name.as_bytes());
            self.names.push(END);
        }
        if self.filled == self.record.values.len() {
            self.record.values.push(Value::Missing);
        }
    }

    #[cold]
    fn new_schema(&mut self) -> Result<Arc<Schema>> {
        let (mut schema, values) = (Schema::default(), std::mem::take(&mut self.record.values));
        for (name, value) in self.names.split(|&byte| byte == END).map(String::from_utf8_lossy).zip(values) {
            match schema.position(&name) {
                Some(index) => self.record.values[index] = value,
                None => {
                    schema.push(Field::new(&*name, Type::Any))?;
                    self.record.values.push(value);
                }
            }
        }
        let schema = Arc::new(schema);
        if schema.fields().len() == self.filled {
            BY_NAMES.with_borrow_mut(|(known, size)| {
                if *size > REMEMBERED_FIELDS {
                    (*known, *size) = Default::default();
                }
                *size += 1 + self.filled + self.names.len() / 64;
                known.insert(std::mem::take(&mut self.names), Arc::clone(&schema));
            });
        }
        Ok(schema)
    }
}

/// A reader that fails halfway must still leave a value for each field.
impl Drop for Filler<'_> {
    #[inline]
    fn drop(&mut self) {
        let fields = self.record.schema.fields().len();
        if self.record.values.len() != fields {
            self.record.values.resize(fields, Value::Missing);
        }
    }
}

/// The same names without types, unless `schema` has no more than that.
#[inline]
pub fn untyped(schema: &Schema) -> Option<&Arc<Schema>> {
    let make = || {
        let bare = Schema::new(schema.fields().iter().map(|field| Field::new(Arc::clone(&field.name), Type::Any)));
        bare.ok().filter(|bare| bare != schema).map(Arc::new)
    };
    schema.derived.untyped.get_or_init(make).as_ref()
}
