//! The functions of the language: one table for each family, and what a call needs to run one.

mod argument;
pub mod codec;
mod entities;
pub(crate) mod escape;
mod json;
mod list;
mod logic;
mod math;
mod search;
pub(crate) mod system;
mod text;
mod time;

use std::borrow::Cow;

pub(crate) use argument::{Argument, Type};

use crate::error::{Error, Result, check_size};
use crate::expression::{Context, Node};
use crate::value::{Kind, Value};
use argument::Arguments;

/// The code of a function, by what it takes as its subject.
#[derive(Clone, Copy)]
enum Body {
    /// It starts an expression, and has no subject.
    Source(for<'a> fn(&Arguments<'a, '_>) -> Result<Value<'a>>),
    Typed(Type, for<'a> fn(Value<'a>, &Arguments<'a, '_>) -> Result<Value<'a>>),
    /// It takes text, and does not run for a null subject.
    Text(IfNull, for<'a> fn(Cow<'a, str>, &Arguments<'a, '_>) -> Result<Value<'a>>),
}

/// What a function of text gives for a null subject.
#[derive(Clone, Copy)]
enum IfNull {
    Null,
    Empty,
    False,
}

pub(crate) struct Function {
    pub name: &'static str,
    pub result: Kind,
    parameters: &'static [Type],
    /// The least and the most arguments. Those beyond `parameters` can be of any type.
    counts: (usize, usize),
    body: Body,
}

const fn function(name: &'static str, parameters: &'static [Type], result: Kind, body: Body) -> Function {
    Function { name, result, parameters, counts: (parameters.len(), parameters.len()), body }
}

impl Function {
    /// Makes the parameters after the first `count` optional.
    const fn needing(mut self, count: usize) -> Self {
        self.counts.0 = count;
        self
    }

    const fn variadic(mut self) -> Self {
        self.counts.1 = usize::MAX;
        self
    }
}

const FAMILIES: &[&[Function]] = &[
    codec::FUNCTIONS,
    escape::FUNCTIONS,
    json::FUNCTIONS,
    list::FUNCTIONS,
    logic::FUNCTIONS,
    math::FUNCTIONS,
    search::FUNCTIONS,
    system::FUNCTIONS,
    text::FUNCTIONS,
    time::FUNCTIONS,
];

pub(crate) fn find(name: &str, has_subject: bool) -> Result<&'static Function> {
    let all = || FAMILIES.iter().copied().flatten();
    let fits = |function: &&Function| function.name == name && matches!(function.body, Body::Source(_)) != has_subject;
    all().find(fits).ok_or_else(|| {
        let distance = |known: &&str| strsim::levenshtein(&known.to_lowercase(), &name.to_lowercase());
        let nearest = all().map(|function| function.name).filter(|known| name.len() < 40 && distance(known) <= 2);
        Error::new(match nearest.min_by_key(distance) {
            Some(known) if known != name => format!("unknown function `{name}`; did you mean `{known}`?"),
            Some(_) if has_subject => format!("`{name}` takes no subject: write `${{{name}(...)}}`"),
            Some(_) => format!("`{name}` needs a subject: write `${{attribute:{name}(...)}}`"),
            None => format!("unknown function `{name}`"),
        })
    })
}

/// A function with its arguments.
pub(crate) struct Call {
    function: &'static Function,
    arguments: Vec<Argument>,
}

impl Call {
    pub fn new(function: &'static Function, subject: Kind, arguments: Vec<(Node, Kind)>) -> Result<Self> {
        let Function { name, counts: (least, most), .. } = *function;
        if !(least..=most).contains(&arguments.len()) {
            let wanted = match most {
                usize::MAX => format!("at least {least}"),
                _ if most == least => least.to_string(),
                _ => format!("{least} to {most}"),
            };
            return Err(Error::new(format!("`{name}` takes {wanted} argument(s), not {}", arguments.len())));
        }
        let check = |wanted: Type, found: Kind| match wanted.accepts(found) {
            true => Ok(()),
            false => Err(Error::new(format!("`{name}` needs a {wanted:?} where it is given a {found:?}"))),
        };
        if let Body::Typed(wanted, _) = function.body {
            check(wanted, subject)?;
        }
        let types = function.parameters.iter().copied().chain(std::iter::repeat(Type::Any));
        let prepare = |((node, kind), wanted)| check(wanted, kind).and_then(|()| Argument::new(node, wanted));
        Ok(Self { function, arguments: arguments.into_iter().zip(types).map(prepare).collect::<Result<_>>()? })
    }

    pub fn apply<'a>(&'a self, subject: Value<'a>, context: &Context<'a>) -> Result<Value<'a>> {
        let arguments = Arguments { list: &self.arguments, context };
        let result = match self.function.body {
            Body::Source(run) => run(&arguments),
            Body::Typed(_, run) => run(subject, &arguments),
            Body::Text(if_null, run) => match (subject.text(), if_null) {
                (Some(text), _) => run(text, &arguments),
                (None, IfNull::Null) => Ok(Value::Null),
                (None, IfNull::Empty) => Ok("".into()),
                (None, IfNull::False) => Ok(false.into()),
            },
        };
        let checked = result.and_then(|value| match &value {
            Value::Text(Cow::Owned(text)) => check_size(text.len()).map(|()| value),
            _ => Ok(value),
        });
        checked.map_err(|error| error.within(self.function.name))
    }
}

/// Narrows a text to a part of itself, without copying what is borrowed.
fn narrow<'a>(text: Cow<'a, str>, part: impl FnOnce(&str) -> &str) -> Result<Value<'a>> {
    Ok(match text {
        Cow::Borrowed(text) => part(text).into(),
        Cow::Owned(text) => part(&text).to_owned().into(),
    })
}
