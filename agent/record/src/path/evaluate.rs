//! Walks a record. What is selected is lent to a visitor, so nothing is collected or copied on the way.

use std::borrow::Cow;
use std::cell::Cell;

use weir_api::{Error, Result};

use super::Selected;
use super::functions::Call;
use super::selected::{Link, entry};
use crate::{Text, Value};

/// The most steps for one record. Nested wildcards multiply, and would otherwise never end.
const MAX_EFFORT: u32 = 20_000_000;

pub type Visit<'v> = &'v mut dyn FnMut(Selected<'_>) -> Result<()>;

pub enum Term {
    Literal(Value),
    Path(Start, Vec<Step>),
    Call(Call),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Root,
    Current,
}

pub enum Step {
    Child(Text),
    Children,
    /// With this name, or any.
    Descendants(Option<Text>),
    Parent,
    /// First and last; negative ones count from the end.
    Ranges(Vec<(i64, i64)>),
    Keys(Vec<Text>),
    Members,
    Filter(Term),
}

impl Term {
    pub fn is_absolute(&self) -> bool {
        match self {
            Self::Literal(_) => true,
            Self::Path(start, _) => *start == Start::Root,
            Self::Call(call) => call.arguments.iter().all(Self::is_absolute),
        }
    }
}

/// Where steps lead if they are all names.
#[inline]
pub fn follow<'a>(value: &'a Value, steps: &[Step]) -> Option<&'a Value> {
    steps.iter().try_fold(value, |value, step| match (step, value) {
        (Step::Child(name), Value::Record(record)) => Some(record.get(name)),
        (Step::Child(name), Value::Map(entries)) => Some(entry(entries, name)),
        (Step::Child(_), _) => Some(&Value::Missing),
        _ => None,
    })
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub root: Selected<'a>,
    pub current: Selected<'a>,
    pub effort: &'a Cell<u32>,
}

impl<'a> Context<'a> {
    pub fn each(&self, term: &Term, visit: Visit<'_>) -> Result<()> {
        match term {
            Term::Literal(value) => visit(Selected::computed("literal", value)),
            Term::Path(Start::Root, steps) => self.walk(self.root, steps, visit),
            Term::Path(Start::Current, steps) => self.walk(self.current, steps, visit),
            Term::Call(call) => call.evaluate(self, visit),
        }
    }

    /// The first value that is not null.
    pub fn first(&self, term: &'a Term) -> Result<Option<Cow<'a, Value>>> {
        let plain = match term {
            Term::Literal(value) => Some(value),
            Term::Path(start, steps) => {
                let from = if *start == Start::Root { &self.root } else { &self.current };
                match (from.record(), &steps[..]) {
                    (Some(record), [Step::Child(name), rest @ ..]) => follow(record.get(name), rest),
                    _ => from.inner_value().and_then(|value| follow(value, steps)),
                }
            }
            Term::Call(_) => None,
        };
        if let Some(value) = plain {
            return Ok((!value.is_null()).then_some(Cow::Borrowed(value)));
        }
        let mut first = None;
        self.each(term, &mut |selected| {
            if first.is_none() && !selected.is_null() {
                first = Some(Cow::Owned(selected.value().into_owned()));
            }
            Ok(())
        })?;
        Ok(first)
    }

    #[inline]
    fn spend(&self) -> Result<()> {
        self.effort.set(self.effort.get() + 1);
        if self.effort.get() > MAX_EFFORT {
            return Err(Error::invalid(format!("the RecordPath takes more than {MAX_EFFORT} steps")));
        }
        Ok(())
    }

    fn walk(&self, from: Selected<'_>, steps: &[Step], visit: Visit<'_>) -> Result<()> {
        self.spend()?;
        let Some((step, rest)) = steps.split_first() else { return visit(from) };
        let mut onward = |next: Selected<'_>| self.walk(next, rest, visit);
        match (step, from.inner_value()) {
            (Step::Child(name), _) => onward(from.child(name)),
            (Step::Children, _) => children(&from, &mut onward),
            (Step::Descendants(name), _) => self.descend(from, name.as_deref(), &mut onward),
            (Step::Parent, _) => {
                let skipped = usize::from(matches!(from.link, Link::PassedElement(_)));
                from.ancestors().nth(skipped).map_or(Ok(()), |parent| onward(*parent))
            }
            (Step::Ranges(ranges), Some(Value::Array(elements))) => {
                let count = elements.len() as i64;
                let place = |index: i64| if index < 0 { count + index } else { index };
                let indices = ranges.iter().flat_map(|&(first, last)| place(first).max(0)..=place(last).min(count - 1));
                let mut indices = indices.map(|index| index as usize);
                indices.try_for_each(|index| onward(from.member(&elements[index], Link::Element(index))))
            }
            (Step::Members, Some(Value::Array(elements))) => {
                elements.iter().enumerate().try_for_each(|(at, value)| onward(from.member(value, Link::Element(at))))
            }
            (Step::Members, Some(Value::Map(entries))) => {
                entries.iter().try_for_each(|(key, value)| onward(from.entry(key, value)))
            }
            (Step::Keys(keys), None | Some(Value::Map(_) | Value::Record(_) | Value::Null | Value::Missing))
                if !from.is_null() || matches!(from.declared_type(), crate::Type::Map(_)) =>
            {
                keys.iter().try_for_each(|key| onward(from.child(key)))
            }
            (Step::Filter(condition), _) => {
                let mut holds = false;
                Context { current: from, ..*self }.each(condition, &mut |verdict| {
                    holds |= matches!(verdict.inner_value(), Some(Value::Bool(true)));
                    Ok(())
                })?;
                if holds { onward(from) } else { Ok(()) }
            }
            (Step::Ranges(_) | Step::Members | Step::Keys(_), _) => Ok(()),
        }
    }

    fn descend(&self, from: Selected<'_>, wanted: Option<&str>, visit: Visit<'_>) -> Result<()> {
        self.spend()?;
        if let Some(Value::Array(elements)) = from.inner_value() {
            let mut inner = elements.iter().enumerate().filter(|(_, element)| !element.is_scalar());
            return inner
                .try_for_each(|(at, it)| self.descend(from.member(it, Link::PassedElement(at)), wanted, visit));
        }
        let own_name = |name| from.record().and_then(|it| it.schema().field(name)).map_or(name, |field| &field.name);
        let name = wanted.map(own_name);
        children(&from, &mut |child| {
            if name.is_none_or(|name| name == if let Link::Entry(key) = child.link { key } else { child.name() }) {
                visit(child)?;
            }
            self.descend(child, wanted, visit)
        })
    }
}

/// The fields or entries that have a value.
fn children(from: &Selected<'_>, visit: Visit<'_>) -> Result<()> {
    let present = |child: Selected<'_>| if child.is_null() { Ok(()) } else { visit(child) };
    match (from.record(), from.inner_value()) {
        (Some(record), _) => (0..record.values().len()).map(|index| from.field(record, index)).try_for_each(present),
        (_, Some(Value::Map(entries))) => {
            entries.iter().map(|(key, value)| from.entry(key, value)).try_for_each(present)
        }
        _ => Ok(()),
    }
}
