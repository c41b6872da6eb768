//! Expressions over one record.

pub mod cast;
pub mod compare;
pub mod functions;
pub mod key;
pub mod number;
pub mod path;
pub mod pattern;
pub mod time;

use std::borrow::Cow;
use std::cell::RefCell;

use jiff::Timestamp;
use weir_api::{Error, Result};
use weir_record::{Text, Value};

use crate::plan::{Aggregate, Window};
use crate::run::Table;
use cast::Target;
use compare::Comparison;
use functions::Function;
use number::{Arithmetic, Number};
use path::Selector;
use pattern::Matcher;

#[derive(Clone, PartialEq)]
pub enum Expr {
    Column(usize),
    /// A column, by its name in lower case, of an input whose fields are not known. It is null.
    Unknown(String),
    Literal(Value),
    Apply(Op, Vec<Expr>),
}

#[derive(Clone, PartialEq)]
pub enum Op {
    And,
    Or,
    Not,
    IsNull,
    /// Equal, or both null.
    IsSame,
    Compare(Comparison),
    /// Whether the first argument is among the others. If they `are_sorted`, they are all text or all numbers.
    In {
        are_sorted: bool,
    },
    /// These three name a table of the context.
    InTable(usize),
    Exists(usize),
    Scalar(usize),
    Match(Box<Matcher>),
    /// Pairs of a condition and a result, and then the result for all other cases.
    Case,
    Coalesce,
    Arithmetic(Arithmetic),
    Cast(Target),
    /// Null instead of an error.
    Try,
    Array,
    Call(&'static Function),
    Path(Box<Selector>),
    Now,
    Random,
    /// These two become columns before a plan runs.
    Aggregate(Aggregate),
    Window(Box<Window>),
}

/// What is the same for all the records of an item.
#[derive(Default)]
pub struct Context {
    pub now: Timestamp,
    pub tables: Vec<Table>,
}

impl Expr {
    pub const NULL: Self = Self::Literal(Value::Null);

    #[inline]
    pub fn value<'a>(&'a self, row: &'a [Value], context: &'a Context) -> Result<Cow<'a, Value>> {
        match self {
            Self::Column(index) => Ok(Cow::Borrowed(&row[*index])),
            Self::Literal(value) => Ok(Cow::Borrowed(value)),
            Self::Unknown(_) => Ok(Cow::Owned(Value::Null)),
            Self::Apply(op, arguments) => op.value(arguments, row, context),
        }
    }

    /// Puts the value in `slot`, in the buffer that it has.
    #[inline]
    pub fn store(&self, row: &[Value], context: &Context, slot: &mut Value) -> Result<()> {
        match self.value(row, context)? {
            Cow::Borrowed(value) => assign(slot, value),
            Cow::Owned(value) => *slot = value,
        }
        Ok(())
    }

    /// `None` is SQL's unknown.
    pub fn truth(&self, row: &[Value], context: &Context) -> Result<Option<bool>> {
        let Self::Apply(op, arguments) = self else { return cast::truth(&*self.value(row, context)?) };
        op.truth(arguments, row, context)
    }

    #[inline]
    pub fn holds(&self, row: &[Value], context: &Context) -> Result<bool> {
        Ok(self.truth(row, context)? == Some(true))
    }

    pub fn needs_other_records(&self) -> bool {
        matches!(self, Self::Apply(Op::Aggregate(_) | Op::Window(_), _))
    }

    pub fn size(&self) -> usize {
        if let Self::Apply(_, inner) = self { 1 + inner.iter().map(Self::size).sum::<usize>() } else { 1 }
    }

    pub fn contains(&self, is_wanted: &impl Fn(&Self) -> bool) -> bool {
        is_wanted(self) || matches!(self, Self::Apply(_, inner) if inner.iter().any(|it| it.contains(is_wanted)))
    }
}

impl Op {
    #[inline]
    fn truth(&self, arguments: &[Expr], row: &[Value], context: &Context) -> Result<Option<bool>> {
        let argument = |index: usize| arguments[index].value(row, context);
        match self {
            Self::Compare(comparison) => comparison.test(&*argument(0)?, &*argument(1)?),
            Self::And => decide(false, arguments.iter().map(|it| it.truth(row, context))),
            Self::Or => decide(true, arguments.iter().map(|it| it.truth(row, context))),
            Self::Not => Ok(arguments[0].truth(row, context)?.map(|truth| !truth)),
            Self::IsNull => Ok(Some(argument(0)?.is_null())),
            Self::IsSame => {
                let (left, right) = (argument(0)?, argument(1)?);
                Ok(Some(Comparison::Equal.test(&left, &right)?.unwrap_or(left.is_null() && right.is_null())))
            }
            Self::In { are_sorted } => is_in(&*argument(0)?, &arguments[1..], *are_sorted, row, context),
            Self::InTable(table) => Ok(context.tables[*table].contains(&*argument(0)?)),
            Self::Exists(table) => Ok(Some(!context.tables[*table].rows.is_empty())),
            Self::Match(matcher) => matcher.test(&*argument(0)?, &*argument(1)?),
            _ => cast::truth(&*self.value(arguments, row, context)?),
        }
    }

    fn value<'a>(&'a self, arguments: &'a [Expr], row: &'a [Value], context: &'a Context) -> Result<Cow<'a, Value>> {
        let argument = |index: usize| arguments[index].value(row, context);
        Ok(Cow::Owned(match self {
            Self::Case => {
                for pair in arguments.chunks_exact(2) {
                    if pair[0].holds(row, context)? {
                        return pair[1].value(row, context);
                    }
                }
                return argument(arguments.len() - 1);
            }
            Self::Coalesce => {
                let is_settled = |value: &Result<Cow<'_, Value>>| !value.as_ref().is_ok_and(|it| it.is_null());
                return (0..arguments.len()).map(argument).find(is_settled).unwrap_or(Ok(Cow::Owned(Value::Null)));
            }
            Self::Scalar(table) => match &context.tables[*table].rows[..] {
                [] => Value::Null,
                [only] => return Ok(Cow::Borrowed(&only[0])),
                _ => return Err(Error::invalid("a subquery that stands for one value gave several rows")),
            },
            Self::Try => return argument(0).or(Ok(Cow::Owned(Value::Null))),
            Self::Arithmetic(operator) => match (Number::of(&*argument(0)?)?, Number::of(&*argument(1)?)?) {
                (Some(left), Some(right)) => operator.apply(left, right)?.into(),
                _ => Value::Null,
            },
            Self::Cast(target) => target.convert(&*argument(0)?)?,
            Self::Array => {
                Value::Array((0..arguments.len()).map(|it| Ok(argument(it)?.into_owned())).collect::<Result<_>>()?)
            }
            Self::Call(function) => {
                let mut values = [const { Cow::Borrowed(&Value::Null) }; functions::MAX_ARGUMENTS];
                for (index, value) in values.iter_mut().enumerate().take(arguments.len()) {
                    *value = argument(index)?;
                    if value.is_null() {
                        return Ok(Cow::Owned(Value::Null));
                    }
                }
                function.call(&values.each_ref().map(|value| &**value)[..arguments.len()])?
            }
            Self::Path(selector) => selector.select(&*argument(0)?, &*argument(1)?)?,
            Self::Now => context.now.into(),
            Self::Random => fastrand::f64().into(),
            Self::Aggregate(_) | Self::Window(_) => unreachable!("binding replaces them with columns"),
            Self::And
            | Self::Or
            | Self::Not
            | Self::IsNull
            | Self::IsSame
            | Self::Compare(_)
            | Self::In { .. }
            | Self::InTable(_)
            | Self::Exists(_)
            | Self::Match(_) => self.truth(arguments, row, context)?.into(),
        }))
    }
}

/// OR if `decisive` is true, and AND if it is false.
#[inline]
fn decide(decisive: bool, truths: impl Iterator<Item = Result<Option<bool>>>) -> Result<Option<bool>> {
    let mut outcome = Some(!decisive);
    for truth in truths {
        match truth? {
            Some(truth) if truth == decisive => return Ok(Some(decisive)),
            Some(_) => {}
            None => outcome = None,
        }
    }
    Ok(outcome)
}

fn is_in(sought: &Value, list: &[Expr], is_sorted: bool, row: &[Value], context: &Context) -> Result<Option<bool>> {
    let order = |element: &Expr| match element {
        Expr::Literal(value) => compare::alike(value, sought),
        _ => None,
    };
    if is_sorted && order(&list[0]).is_some() {
        return Ok(Some(list.binary_search_by(|it| order(it).unwrap_or(std::cmp::Ordering::Less)).is_ok()));
    }
    decide(true, list.iter().map(|element| Comparison::Equal.test(sought, &*element.value(row, context)?)))
}

/// Copies a value into the buffer that `slot` has.
#[inline]
pub fn assign(slot: &mut Value, value: &Value) {
    match value {
        Value::String(text) => slot.set_str(text),
        other => *slot = other.clone(),
    }
}

pub fn assign_all(slots: &mut [Value], values: &[Value]) {
    slots.iter_mut().zip(values).for_each(|(slot, value)| assign(slot, value));
}

/// What was last compiled from an argument, which is nearly always the same.
#[derive(Clone)]
struct Memo<T>(RefCell<Option<(Text, T)>>);

impl<T> Memo<T> {
    fn new() -> Self {
        Self(RefCell::new(None))
    }

    fn with<R>(
        &self,
        text: &str,
        compile: impl FnOnce() -> Result<T>,
        apply: impl FnOnce(&T) -> Result<R>,
    ) -> Result<R> {
        match &mut *self.0.borrow_mut() {
            Some((known, compiled)) if known == text => apply(compiled),
            other => apply(&other.insert((text.into(), compile()?)).1),
        }
    }
}

impl<T> PartialEq for Memo<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}
