//! A function's arguments: evaluated on demand, and compiled ahead where they are constant.

use std::any::Any;
use std::borrow::Cow;

use jiff::tz::TimeZone;

use super::codec::Algorithm;
use super::search::Mappings;
use super::time::{Amount, DatePattern};
use crate::error::{Error, Result};
use crate::expression::{Context, Node};
use crate::json_path::JsonPath;
use crate::number::Number;
use crate::regex::Regex;
use crate::value::{Kind, Value};

/// What a function asks of a subject or an argument. From `Regex` on, it is text to compile.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Type {
    Any,
    Boolean,
    Number,
    Instant,
    Regex,
    Mappings,
    JsonPath,
    DatePattern,
    Zone,
    Amount,
    Algorithm,
}

impl Type {
    pub fn accepts(self, kind: Kind) -> bool {
        match self {
            Self::Boolean => matches!(kind, Kind::Boolean | Kind::Text),
            Self::Number => kind != Kind::Boolean,
            Self::Instant => kind == Kind::Instant,
            _ => true,
        }
    }
}

/// Something that an argument's text is compiled into.
pub(crate) trait Compile: Clone + Send + Sync + 'static {
    fn compile(text: &str) -> Result<Self>;
}

impl Compile for Regex {
    fn compile(text: &str) -> Result<Self> {
        Self::new(text)
    }
}

impl Compile for JsonPath {
    fn compile(text: &str) -> Result<Self> {
        Self::new(text)
    }
}

impl Compile for TimeZone {
    fn compile(text: &str) -> Result<Self> {
        crate::date::zone(text)
    }
}

type Compiled = Box<dyn Any + Send + Sync>;

pub(crate) struct Argument {
    pub node: Node,
    compiled: Option<Compiled>,
}

impl Argument {
    pub fn new(node: Node, wanted: Type) -> Result<Self> {
        fn ahead<T: Compile>(node: &Node) -> Result<Option<Compiled>> {
            node.constant().map(|text| Ok(Box::new(T::compile(text)?) as Compiled)).transpose()
        }
        let compiled = match wanted {
            Type::Any | Type::Boolean | Type::Number | Type::Instant => None,
            Type::Regex => ahead::<Regex>(&node)?,
            Type::Mappings => ahead::<Mappings>(&node)?,
            Type::JsonPath => ahead::<JsonPath>(&node)?,
            Type::DatePattern => ahead::<DatePattern>(&node)?,
            Type::Zone => ahead::<TimeZone>(&node)?,
            Type::Amount => ahead::<Amount>(&node)?,
            Type::Algorithm => ahead::<Algorithm>(&node)?,
        };
        Ok(Self { node, compiled })
    }

    /// Gives `None` for a null argument.
    pub fn compiled<'a, T: Compile>(&'a self, context: &Context<'a>) -> Result<Option<Cow<'a, T>>> {
        match self.compiled.as_deref().and_then(<dyn Any + Send + Sync>::downcast_ref) {
            Some(ready) => Ok(Some(Cow::Borrowed(ready))),
            None => self.node.evaluate(context)?.text().map(|text| T::compile(&text).map(Cow::Owned)).transpose(),
        }
    }
}

/// The arguments of one call. One that was left out reads as null.
pub(super) struct Arguments<'a, 'c> {
    pub list: &'a [Argument],
    pub context: &'c Context<'a>,
}

impl<'a> Arguments<'a, '_> {
    pub fn value(&self, index: usize) -> Result<Value<'a>> {
        self.list.get(index).map_or(Ok(Value::Null), |argument| argument.node.evaluate(self.context))
    }

    pub fn text(&self, index: usize) -> Result<Option<Cow<'a, str>>> {
        self.value(index).map(Value::text)
    }

    pub fn text_or_empty(&self, index: usize) -> Result<Cow<'a, str>> {
        self.text(index).map(Option::unwrap_or_default)
    }

    pub fn number(&self, index: usize) -> Result<Option<Number>> {
        self.value(index)?.number()
    }

    pub fn whole(&self, index: usize) -> Result<Option<i64>> {
        self.value(index)?.whole()
    }

    pub fn compiled<T: Compile>(&self, index: usize) -> Result<Option<Cow<'a, T>>> {
        self.list.get(index).map_or(Ok(None), |argument| argument.compiled(self.context))
    }

    /// Reads an argument with one of the methods above, and fails if it is null.
    pub fn required<T>(&self, index: usize, read: fn(&Self, usize) -> Result<Option<T>>) -> Result<T> {
        read(self, index)?.ok_or_else(|| Error::new(format!("argument {} has no usable value", index + 1)))
    }
}
