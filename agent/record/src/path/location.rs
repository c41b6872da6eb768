//! A place in a record, which outlives the borrow that found it.

use weir_api::{Error, Result};

use super::Selected;
use super::selected::Link;
use crate::{Record, Text, Value};

/// The way from a record to one of its values. With no keys it is the record itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location(pub Vec<Key>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Field(Text),
    Entry(Text),
    Element(usize),
}

impl Location {
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// Lends what is here now, for its name, type and parents, or to evaluate a relative path from it.
    pub fn visit<T>(&self, record: &Record, visit: impl FnOnce(Selected<'_>) -> T) -> T {
        fn descend<T>(field: Selected<'_>, keys: &[Key], visit: impl FnOnce(Selected<'_>) -> T) -> T {
            let inner = match (keys.first(), field.inner_value()) {
                (None, _) => return visit(field),
                (Some(Key::Field(name) | Key::Entry(name)), _) => field.child(name),
                (Some(&Key::Element(index)), Some(Value::Array(elements))) if index < elements.len() => {
                    field.member(&elements[index], Link::Element(index))
                }
                (Some(&Key::Element(index)), _) => field.member(&Value::Missing, Link::Element(index)),
            };
            descend(inner, &keys[1..], visit)
        }
        descend(Selected::root(record), &self.0, visit)
    }

    /// The value, if it is there. The root has none.
    pub fn get_mut<'a>(&self, record: &'a mut Record) -> Option<&'a mut Value> {
        existing(record, &self.0)
    }

    /// The value, for overwriting. An absent field is added as `Missing`, and so are the records around it.
    pub fn entry<'a>(&self, record: &'a mut Record) -> Result<&'a mut Value> {
        let [Key::Field(first), rest @ ..] = &self.0[..] else {
            return Err(Error::invalid("the whole record cannot stand in for a field"));
        };
        rest.iter().try_fold(record.entry(first)?, create)
    }

    /// Like [`entry`](Self::entry). The root can be replaced too, by a record or a map.
    pub fn set(&self, record: &mut Record, value: Value) -> Result<()> {
        match value {
            value if !self.is_root() => *self.entry(record)? = value,
            Value::Record(new) => *record = new,
            Value::Map(entries) => *record = Record::from_pairs(entries)?,
            other => return Err(Error::invalid(format!("{} cannot replace a whole record", other.describe()))),
        }
        Ok(())
    }

    /// Removes a field, from its record's schema too, or an entry or an element. Later elements move up.
    pub fn remove(&self, record: &mut Record) -> Option<Value> {
        if let Some((record, index)) = self.field(record) {
            return Some(record.remove_at(index));
        }
        let (last, before) = self.0.split_last()?;
        match (existing(record, before)?, last) {
            (Value::Array(elements), &Key::Element(index)) => (index < elements.len()).then(|| elements.remove(index)),
            (Value::Map(entries), Key::Entry(key)) => {
                entries.iter().position(|(known, _)| known == key).map(|index| entries.remove(index).1)
            }
            _ => None,
        }
    }

    /// Renames a record's field, and says whether there is one here. Fails if another has that name.
    pub fn rename(&self, record: &mut Record, name: &str) -> Result<bool> {
        self.field(record).map_or(Ok(false), |(record, index)| record.rename_at(index, name).map(|()| true))
    }

    /// The record that has this field, and the field's position in it.
    fn field<'a>(&self, record: &'a mut Record) -> Option<(&'a mut Record, usize)> {
        let owner = match self.0.split_last()? {
            (_, []) => record,
            (_, before) => match existing(record, before)? {
                Value::Record(owner) => owner,
                _ => return None,
            },
        };
        let Key::Field(name) = self.0.last()? else { return None };
        owner.schema().resolve(name).map(|index| (owner, index))
    }
}

fn existing<'a>(record: &'a mut Record, keys: &[Key]) -> Option<&'a mut Value> {
    let field = |record: &'a mut Record, name: &str| record.schema().resolve(name).map(|at| &mut record.values[at]);
    let [Key::Field(first), rest @ ..] = keys else { return None };
    rest.iter().try_fold(field(record, first)?, |value, key| match (value, key) {
        (Value::Record(record), Key::Field(name)) => field(record, name),
        (Value::Map(entries), Key::Entry(key)) => {
            entries.iter_mut().find(|(known, _)| known == key).map(|it| &mut it.1)
        }
        (Value::Array(elements), Key::Element(index)) => elements.get_mut(*index),
        _ => None,
    })
}

fn create<'a>(value: &'a mut Value, key: &Key) -> Result<&'a mut Value> {
    match key {
        Key::Field(_) if value.is_null() => *value = Record::default().into(),
        Key::Entry(_) if value.is_null() => *value = Value::Map(Vec::new()),
        _ => {}
    }
    match (value, key) {
        (Value::Record(record), Key::Field(name) | Key::Entry(name)) => record.entry(name),
        (Value::Map(entries), Key::Field(key) | Key::Entry(key)) => {
            let index = entries.iter().position(|(known, _)| known == key).unwrap_or(entries.len());
            entries.extend((index == entries.len()).then(|| (key.clone(), Value::Missing)));
            Ok(&mut entries[index].1)
        }
        (value, Key::Element(index)) => {
            let element = if let Value::Array(elements) = value { elements.get_mut(*index) } else { None };
            element.ok_or_else(|| Error::invalid(format!("there is no element {index}")))
        }
        (other, Key::Field(name) | Key::Entry(name)) => {
            Err(Error::invalid(format!("{} is not a record, so it cannot get a field `{name}`", other.describe())))
        }
    }
}
