//! Walks an element beside its type.

use weir_api::{Error, Result};
use weir_record::{Record, Value};

use crate::ber::{Element, deeper};
use crate::model::{Id, Member, Members, Model, Node};
use crate::primitive::{self, BIT_STRING, OCTET_STRING};
use crate::syntax::Grouping;

/// Two bytes can stand for a record of many fields.
pub const MAX_VALUES: usize = 1_000_000;

pub struct Walk<'a> {
    pub model: &'a Model,
    pub text: &'a mut String,
    pub values: usize,
}

pub fn unexpected(tag: impl std::fmt::Display) -> Error {
    Error::invalid(format!("the type has no place here for the tag {tag}"))
}

/// Joins the pieces of a string. Those of a bit string each start with a count of unused bits, and the last one holds.
fn join(element: Element<'_>, is_bits: bool, depth: usize, out: &mut Vec<u8>) -> Result<()> {
    let mut rest = element.contents;
    if !element.is_constructed {
        if is_bits {
            out[0] = rest.split_off_first().copied().unwrap_or_default();
        }
        out.extend_from_slice(rest);
        return Ok(());
    }
    while !rest.is_empty() {
        let piece = Element::take(&mut rest, depth)?;
        if piece.tag.class != 0 {
            return Err(unexpected(piece.tag));
        }
        join(piece, is_bits, deeper(depth)?, out)?;
    }
    Ok(())
}

impl Walk<'_> {
    fn count(&mut self, values: usize) -> Result<()> {
        self.values += values;
        if self.values > MAX_VALUES {
            return Err(Error::invalid(format!(
                "it has more than {MAX_VALUES} values; set Record Field to read its parts"
            )));
        }
        Ok(())
    }

    /// The element's tag has been checked.
    pub fn value(&mut self, mut id: Id, mut element: Element<'_>, value: &mut Value, depth: usize) -> Result<()> {
        let model = self.model;
        loop {
            match &model.nodes[id] {
                Node::Same(inner) => id = *inner,
                Node::Explicit(inner) => {
                    let mut rest = element.children()?;
                    (id, element) = (*inner, Element::take(&mut rest, depth)?);
                    if !rest.is_empty() {
                        return Err(Error::invalid("an explicit tag holds more than one value"));
                    }
                    self.check_tag(id, element)?;
                }
                Node::Open => return self.primitive(OCTET_STRING, element.whole, value),
                Node::Primitive(number) if element.is_constructed => {
                    let mut joined = vec![0; usize::from(*number == BIT_STRING)];
                    join(element, *number == BIT_STRING, depth, &mut joined)?;
                    return self.primitive(*number, &joined, value);
                }
                Node::Primitive(number) => return self.primitive(*number, element.contents, value),
                Node::Group(group) => return self.group(group, element, value.make_record(), deeper(depth)?),
                Node::List(inner) => return self.list(*inner, element.children()?, value.make_array(), deeper(depth)?),
            }
        }
    }

    /// An extensible choice also takes an alternative that a later version has added.
    fn check_tag(&self, mut id: Id, element: Element<'_>) -> Result<()> {
        if self.model.tags[id].has(element.tag) {
            return Ok(());
        }
        while let Node::Same(inner) = self.model.nodes[id] {
            id = inner;
        }
        match self.model.nodes[id] {
            Node::Group(Members { grouping: Grouping::Choice, is_extensible: true, .. }) => Ok(()),
            _ => Err(unexpected(element.tag)),
        }
    }

    fn primitive(&mut self, number: u32, bytes: &[u8], value: &mut Value) -> Result<()> {
        let wrong = || Error::invalid(format!("its {} bytes are no value of its type", bytes.len()));
        primitive::read(number, bytes, value, self.text).ok_or_else(wrong)
    }

    fn list(&mut self, id: Id, mut rest: &[u8], values: &mut Vec<Value>, depth: usize) -> Result<()> {
        let mut count = 0;
        while !rest.is_empty() {
            let element = Element::take(&mut rest, depth)?;
            self.check_tag(id, element)?;
            self.count(1)?;
            values.resize(values.len().max(count + 1), Value::Missing);
            self.value(id, element, &mut values[count], depth)?;
            count += 1;
        }
        values.truncate(count);
        Ok(())
    }

    fn group(&mut self, group: &Members, element: Element<'_>, record: &mut Record, depth: usize) -> Result<()> {
        let (members, tags, values) = (&group.members, &self.model.tags, record.reuse(&group.schema));
        let name = |index: usize| &group.schema.fields()[index].name;
        self.count(members.len())?;
        let (mut few, mut many) = ([false; 128], Vec::new());
        let is_present = few.get_mut(..members.len()).unwrap_or_else(|| {
            many.resize(members.len(), false);
            &mut many
        });
        let mut rest = if group.grouping == Grouping::Choice { element.whole } else { element.children()? };
        let mut next = 0;
        while !rest.is_empty() {
            let child = Element::take(&mut rest, depth)?;
            let fits = |index: &usize| tags[members[*index].node].has(child.tag);
            let is_own = |member: &Member| tags[member.node].0.contains(&child.tag);
            let found = match group.grouping {
                Grouping::Sequence => {
                    (next..members.len()).find(|it| fits(it) || !members[*it].is_optional).filter(fits)
                }
                _ => (next..members.len()).chain(0..next).find(fits),
            };
            match found {
                Some(index) if is_present[index] => {
                    return Err(Error::invalid(format!("`{}` comes twice", name(index))));
                }
                Some(index) => {
                    self.value(members[index].node, child, &mut values[index], depth)
                        .map_err(|error| error.context(format_args!("`{}`", name(index))))?;
                    (is_present[index], next) = (true, index + 1);
                }
                // A known tag out of its order is no extension.
                None if group.is_extensible && (child.tag.class == 0 || !members[..next].iter().any(is_own)) => {}
                None => return Err(unexpected(child.tag)),
            }
        }
        for (index, member) in members.iter().enumerate().filter(|(index, _)| !is_present[*index]) {
            if !member.is_optional {
                return Err(Error::invalid(format!("`{}` is missing", name(index))));
            }
            values[index].clone_from(&member.default);
        }
        Ok(())
    }
}
