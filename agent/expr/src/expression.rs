//! A compiled expression and its evaluation.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use crate::error::{Error, Result, check_size};
use crate::functions::{Argument, Call};
use crate::regex::Regex;
use crate::subject::{Scope, Subject};
use crate::value::Value;

/// `evaluateELString` runs text from attributes, which may refer to itself or fan out.
const MAX_INNER_DEPTH: u32 = 8;
const MAX_INNER_EVALUATIONS: u32 = 1000;

/// A compiled property value: text with any number of `${...}` in it. Clones share it.
#[derive(Clone)]
pub struct Expression(Arc<Compiled>);

struct Compiled {
    source: String,
    root: Node,
    /// For names that are known only at run time. It has no parameters, which may be secret.
    fallbacks: Scope,
}

impl Expression {
    /// Compiles a property value, with the patterns, paths and time zones that are constant in it.
    pub fn parse(text: &str, scope: &Scope) -> Result<Self> {
        let (root, has_late_names) = crate::parser::parse(text, scope)?;
        let fallbacks = if has_late_names { scope.without_parameters() } else { Scope::default() };
        Ok(Self(Arc::new(Compiled { source: text.to_owned(), root, fallbacks })))
    }

    /// An expression that is this very text, whatever is in it.
    pub fn literal(text: &str) -> Self {
        let root = Node::Constant(text.to_owned().into());
        Self(Arc::new(Compiled { source: text.to_owned(), root, fallbacks: Scope::default() }))
    }

    /// The value, if it is plain text that needs no evaluation.
    pub fn constant(&self) -> Option<&str> {
        self.0.root.constant()
    }

    /// The text that was compiled.
    pub fn source(&self) -> &str {
        &self.0.source
    }

    /// Computes the value. A null result is the empty text.
    pub fn evaluate<'a>(&'a self, subject: &'a dyn Subject) -> Result<Cow<'a, str>> {
        Ok(self.0.root.evaluate(&self.context(subject))?.text().unwrap_or_default())
    }

    /// Computes the value piece by piece, so that the result of a `${...}` can be escaped apart from the rest.
    pub fn evaluate_pieces(&self, subject: &dyn Subject, mut visit: impl FnMut(&str)) -> Result<()> {
        let context = self.context(subject);
        let pieces = match &self.0.root {
            Node::Concatenation(pieces) => pieces,
            whole => std::slice::from_ref(whole),
        };
        for piece in pieces {
            visit(&piece.evaluate(&context)?.text().unwrap_or_default());
        }
        Ok(())
    }

    #[inline]
    fn context<'a>(&'a self, subject: &'a dyn Subject) -> Context<'a> {
        Context { subject, fallbacks: &self.0.fallbacks, depth: Cell::new(0), evaluations: Cell::new(0) }
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Expression").field(&self.source()).finish()
    }
}

pub(crate) enum Node {
    Constant(Value<'static>),
    Attribute {
        name: String,
        fallback: Option<String>,
    },
    /// The attribute that another expression names.
    Indirect(Box<Node>),
    Concatenation(Vec<Node>),
    /// Each call takes the result of the one before.
    Chain(Box<Node>, Vec<Call>),
    /// The calls are applied to each of several values.
    Each(Values, Vec<Call>, Reducer),
}

pub(crate) enum Values {
    Listed(Vec<Node>),
    Matching(Vec<Regex>),
    Delineated(Box<[Argument; 2]>),
}

pub(crate) enum Reducer {
    Any,
    All,
    Count,
    Join(Box<Node>),
}

pub(crate) struct Context<'a> {
    pub subject: &'a dyn Subject,
    fallbacks: &'a Scope,
    depth: Cell<u32>,
    evaluations: Cell<u32>,
}

impl Context<'_> {
    /// Evaluates text that turned up at run time.
    pub fn evaluate_text(&self, text: &str) -> Result<String> {
        self.depth.update(|depth| depth + 1);
        self.evaluations.update(|count| count + 1);
        if self.depth.get() > MAX_INNER_DEPTH || self.evaluations.get() > MAX_INNER_EVALUATIONS {
            return Err(Error::new("expressions refer to each other too deeply or too often"));
        }
        let (root, _) = crate::parser::parse(text, self.fallbacks)?;
        let result = root.evaluate(self)?.text().unwrap_or_default().into_owned();
        self.depth.update(|depth| depth - 1);
        Ok(result)
    }
}

impl Node {
    pub fn constant(&self) -> Option<&str> {
        match self {
            Self::Constant(Value::Text(text)) => Some(text),
            _ => None,
        }
    }

    pub fn evaluate<'a>(&'a self, context: &Context<'a>) -> Result<Value<'a>> {
        Ok(match self {
            Self::Constant(value) => value.borrowed(),
            Self::Attribute { name, fallback } => {
                context.subject.attribute(name).or(fallback.as_deref().map(Cow::from)).into()
            }
            Self::Indirect(name) => {
                let look_up = |name: &str| {
                    context.subject.attribute(name).or_else(|| context.fallbacks.fallback(name).map(Cow::from))
                };
                name.evaluate(context)?.text().and_then(|name| look_up(&name)).into()
            }
            Self::Concatenation(parts) => {
                let mut out = String::new();
                for part in parts {
                    out += &part.evaluate(context)?.text().unwrap_or_default();
                    check_size(out.len())?;
                }
                out.into()
            }
            Self::Chain(first, calls) => apply(calls, first.evaluate(context)?, context)?,
            Self::Each(values, calls, reducer) => {
                let mut values = values.evaluate(context)?;
                // NiFi runs the calls once even so, which lets `isNull` see that nothing matched.
                if values.is_empty() {
                    values.push(Value::Null);
                }
                reducer.reduce(&mut values.into_iter().map(|value| apply(calls, value, context)), context)?
            }
        })
    }
}

fn apply<'a>(calls: &'a [Call], subject: Value<'a>, context: &Context<'a>) -> Result<Value<'a>> {
    calls.iter().try_fold(subject, |subject, call| call.apply(subject, context))
}

impl Values {
    fn evaluate<'a>(&'a self, context: &Context<'a>) -> Result<Vec<Value<'a>>> {
        match self {
            Self::Listed(nodes) => nodes.iter().map(|node| node.evaluate(context)).collect(),
            Self::Matching(patterns) => {
                let mut values = Vec::new();
                for pattern in patterns {
                    context.subject.for_each_attribute(&mut |name, value| {
                        values.extend(
                            pattern.matches(name).map(|found| found.then(|| value.to_owned().into())).transpose(),
                        );
                    });
                }
                values.into_iter().collect()
            }
            Self::Delineated(arguments) => {
                let [whole, delimiter] = &**arguments;
                match (whole.node.evaluate(context)?.text(), delimiter.compiled::<Regex>(context)?) {
                    (Some(whole), Some(delimiter)) => {
                        Ok(delimiter.split(&whole)?.into_iter().map(|piece| piece.to_owned().into()).collect())
                    }
                    _ => Ok(Vec::new()),
                }
            }
        }
    }
}

impl Reducer {
    fn reduce<'a>(
        &'a self,
        results: &mut dyn Iterator<Item = Result<Value<'a>>>,
        context: &Context<'a>,
    ) -> Result<Value<'a>> {
        match self {
            Self::Any | Self::All => {
                let decisive = matches!(self, Self::Any);
                for result in results {
                    if result?.is_true() == decisive {
                        return Ok(decisive.into());
                    }
                }
                Ok((!decisive).into())
            }
            Self::Count => {
                let counted =
                    results.map(|result| Ok(i64::from(!matches!(result?, Value::Null | Value::Boolean(false)))));
                counted.sum::<Result<i64>>().map(Value::from)
            }
            Self::Join(delimiter) => {
                let (mut out, delimiter) = (String::new(), delimiter.evaluate(context)?.text().unwrap_or_default());
                for (index, result) in results.enumerate() {
                    out += if index == 0 { "" } else { &delimiter };
                    out += &result?.text().unwrap_or_default();
                    check_size(out.len())?;
                }
                Ok(out.into())
            }
        }
    }
}
