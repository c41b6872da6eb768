//! Changes a document at the places that a path matches.

use std::collections::HashSet;

use super::{JsonPath, select};
use crate::error::{Error, Result};
use crate::json::Json;

/// A change to each value that a path matches.
#[derive(Clone, Debug)]
pub enum Edit<'a> {
    /// Replaces the value.
    Set(Json<'a>),
    /// Takes the value out of its array or object.
    Delete,
    /// Appends to the array.
    Add(Json<'a>),
    /// Adds or replaces a member of the object.
    Put(String, Json<'a>),
    /// Renames a member of the object, if it has one of that name.
    Rename {
        /// The old name.
        from: String,
        /// The new name.
        to: String,
    },
}

impl JsonPath {
    /// Applies the change and says whether the path matched anything. After an error the document may be half changed.
    pub fn edit<'a>(&self, document: &mut Json<'a>, edit: &Edit<'a>) -> Result<bool> {
        let takes_place = matches!(edit, Edit::Set(_) | Edit::Delete);
        if !self.path.calls.is_empty() || takes_place && self.path.segments.is_empty() {
            return Err(Error::new("the JSON path names no place that can be changed"));
        }
        let found = select(&self.path.segments, document, document)?.unwrap_or_default();
        let targets: HashSet<usize> = found.into_iter().map(address).collect();
        edit.apply(document, &targets)?;
        Ok(!targets.is_empty())
    }
}

/// Identifies a value. Children are changed before their parent, so none moves before it is visited.
fn address(value: &Json<'_>) -> usize {
    std::ptr::from_ref(value).addr()
}

impl<'a> Edit<'a> {
    /// Says whether the value stays in its parent.
    fn apply(&self, value: &mut Json<'a>, targets: &HashSet<usize>) -> Result<bool> {
        match value {
            Json::Array(elements) => self.apply_within(elements, |element| element, targets)?,
            Json::Object(members) => self.apply_within(members, |(_, value)| value, targets)?,
            _ => {}
        }
        if !targets.contains(&address(value)) {
            return Ok(true);
        }
        match (self, value) {
            (Self::Delete, _) => return Ok(false),
            (Self::Set(new), value) => *value = new.clone(),
            (_, Json::Null) => {}
            (Self::Add(new), Json::Array(elements)) => elements.push(new.clone()),
            (Self::Add(_), _) => return Err(Error::new("a value can only be added to an array")),
            (Self::Put(name, new), Json::Object(members)) => put(members, name, new.clone()),
            (Self::Rename { from, to }, Json::Object(members)) => {
                if let Some(place) = members.iter().position(|(name, _)| name == from) {
                    let (_, moved) = members.remove(place);
                    put(members, to, moved);
                }
            }
            _ => return Err(Error::new("only an object has members to put or rename")),
        }
        Ok(true)
    }

    fn apply_within<T>(
        &self,
        entries: &mut Vec<T>,
        value_of: fn(&mut T) -> &mut Json<'a>,
        targets: &HashSet<usize>,
    ) -> Result<()> {
        let stays: Vec<bool> =
            entries.iter_mut().map(|entry| self.apply(value_of(entry), targets)).collect::<Result<_>>()?;
        let mut stays = stays.into_iter();
        entries.retain(|_| stays.next() == Some(true));
        Ok(())
    }
}

fn put<'a>(members: &mut Vec<(std::borrow::Cow<'a, str>, Json<'a>)>, name: &str, value: Json<'a>) {
    match members.iter_mut().find(|(known, _)| known == name) {
        Some(member) => member.1 = value,
        None => members.push((name.to_owned().into(), value)),
    }
}
