//! The types of expressions. They decide the kind of arithmetic and give a result its schema.

use sqlparser::ast::{CharacterLength, DataType, ExactNumberInfo, TimezoneInfo};
use weir_api::{Error, Result};
use weir_record::{Type, Value};

use super::unsupported;
use crate::eval::cast::Target;
use crate::eval::{Expr, Op};

const MAX_SCALE: u32 = 28;
const MAX_PADDING: u64 = 65_536;

#[derive(Clone)]
pub struct Typed {
    pub expr: Expr,
    pub kind: Type,
}

impl Typed {
    pub fn new(expr: Expr, kind: Type) -> Self {
        Self { expr, kind }
    }

    pub fn literal(value: impl Into<Value>) -> Self {
        let value = value.into();
        Self { kind: Type::of(&value).unwrap_or_default(), expr: Expr::Literal(value) }
    }

    pub fn apply(op: Op, arguments: impl IntoIterator<Item = Self>, kind: Type) -> Self {
        Self { expr: Expr::Apply(op, arguments.into_iter().map(|argument| argument.expr).collect()), kind }
    }

    pub fn test(op: Op, arguments: impl IntoIterator<Item = Self>) -> Self {
        Self::apply(op, arguments, Type::Boolean)
    }

    pub fn negated_if(self, is_negated: bool) -> Self {
        if is_negated { Self::test(Op::Not, [self]) } else { self }
    }

    pub fn constant(&self) -> Option<&Value> {
        if let Expr::Literal(value) = &self.expr { Some(value) } else { None }
    }

    pub fn cast(self, target: Target, kind: Type) -> Self {
        match self.constant().map(|value| target.convert(value)) {
            Some(Ok(value)) => Self::new(Expr::Literal(value), kind),
            _ => Self::apply(Op::Cast(target), [self], kind),
        }
    }

    /// Ready for arithmetic. Values keep their spelling, so a column of doubles may hold a `1`, of which half is 0.5.
    pub fn numeric(self) -> Self {
        match (rank(&self.kind), &self.expr) {
            (_, Expr::Apply(Op::Arithmetic(_) | Op::Cast(_), _)) => self,
            (Some(Rank::Double), _) => self.cast(Target::Double, Type::Double),
            (Some(Rank::Exact), _) => {
                let kind = self.kind.clone();
                self.cast(Target::Exact(None), kind)
            }
            _ => self,
        }
    }

    /// Makes the implicit cast of a literal once, instead of for each record.
    pub fn suited_to(self, other: &Self) -> Self {
        let target = match &other.kind {
            Type::Date | Type::Timestamp => Target::Timestamp,
            kind if is_numeric(kind) => Target::Number,
            _ => return self,
        };
        match self.constant().filter(|value| value.as_str().is_some()).map(|text| target.convert(text)) {
            Some(Ok(value)) if !value.is_null() => Self::literal(value),
            _ => self,
        }
    }

    /// Ready to be looked up by its key among values like `other`.
    pub fn keyed_like(self, other: &Type) -> Self {
        let target = match other {
            _ if is_numeric(&self.kind) || self.kind == *other => return self,
            Type::Timestamp => Target::Timestamp,
            Type::Date if self.kind != Type::Timestamp => Target::Date,
            other if is_numeric(other) => Target::Number,
            _ => return self,
        };
        let cast = Self::apply(Op::Try, [self.clone().cast(target, Type::Any)], Type::Any);
        Self::apply(Op::Coalesce, [cast, self], Type::Any)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Int,
    Long,
    BigInt,
    Exact,
    Double,
}

fn rank(kind: &Type) -> Option<Rank> {
    match kind {
        Type::Byte | Type::Short | Type::Int => Some(Rank::Int),
        Type::Long => Some(Rank::Long),
        Type::BigInt => Some(Rank::BigInt),
        Type::Decimal { .. } => Some(Rank::Exact),
        Type::Float | Type::Double => Some(Rank::Double),
        // A blank or `n/a` makes a column of numbers a choice with text.
        Type::Choice(options) => options.iter().filter_map(rank).max(),
        _ => None,
    }
}

pub fn is_numeric(kind: &Type) -> bool {
    kind.options().iter().all(|option| rank(option).is_some())
}

/// Whether values of these types are equal just when their keys are.
pub fn have_like_keys(one: &Type, other: &Type) -> bool {
    is_numeric(one) && is_numeric(other) || one == other && !matches!(one, Type::Any | Type::Choice(_))
}

/// One type for the values of all, or `Any`.
pub fn common<'a>(kinds: impl IntoIterator<Item = &'a Type>) -> Type {
    let wider = |one: &'a Type, other: &'a Type| match (rank(one), rank(other)) {
        (Some(first), Some(second)) if first < second => other,
        (Some(_), Some(_)) => one,
        _ if one == other => one,
        _ => &Type::Any,
    };
    kinds.into_iter().reduce(wider).cloned().unwrap_or_default()
}

/// The same, for expressions of which some may be a bare `NULL`.
pub fn common_of<'a>(results: impl IntoIterator<Item = &'a Typed>) -> Type {
    common(results.into_iter().filter(|result| result.expr != Expr::NULL).map(|result| &result.kind))
}

pub fn target(kind: &DataType, decimal: &Type) -> Result<(Target, Type)> {
    let text = |length: &Option<CharacterLength>, is_padded| {
        let length = match length {
            Some(CharacterLength::IntegerLength { length, .. }) if *length > MAX_PADDING && is_padded => {
                return Err(unsupported(kind));
            }
            Some(CharacterLength::IntegerLength { length, .. }) => usize::try_from(*length).ok(),
            _ => None,
        };
        Ok((Target::Text { length, is_padded }, Type::String))
    };
    Ok(match kind {
        DataType::Boolean => (Target::Boolean, Type::Boolean),
        DataType::TinyInt(_) => (Target::Whole { bits: 8 }, Type::Byte),
        DataType::SmallInt(_) => (Target::Whole { bits: 16 }, Type::Short),
        DataType::Int(_) | DataType::Integer(_) => (Target::Whole { bits: 32 }, Type::Int),
        DataType::BigInt(_) => (Target::Whole { bits: 64 }, Type::Long),
        DataType::Real => (Target::Real, Type::Float),
        DataType::Float(_) | DataType::Double(_) | DataType::DoublePrecision => (Target::Double, Type::Double),
        DataType::Decimal(size) | DataType::Dec(size) | DataType::Numeric(size) => {
            let (precision, scale) = match *size {
                ExactNumberInfo::None => return Ok((Target::Exact(None), decimal.clone())),
                ExactNumberInfo::Precision(precision) => (precision, 0),
                ExactNumberInfo::PrecisionAndScale(precision, scale) => (precision, scale),
            };
            let (Ok(precision @ 1..), Ok(scale)) = (u32::try_from(precision), u32::try_from(scale)) else {
                return Err(unsupported(kind));
            };
            if scale > precision.min(MAX_SCALE) {
                return Err(Error::invalid(format!("the scale of {kind} is above its precision or {MAX_SCALE}")));
            }
            (Target::Exact(Some((precision, scale))), Type::Decimal { precision, scale })
        }
        DataType::Char(length) | DataType::Character(length) => text(length, true)?,
        DataType::Varchar(length) | DataType::CharVarying(length) | DataType::CharacterVarying(length) => {
            text(length, false)?
        }
        DataType::Varbinary(None) => (Target::Bytes, Type::Bytes),
        DataType::Date => (Target::Date, Type::Date),
        DataType::Time(_, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => (Target::Time, Type::Time),
        DataType::Timestamp(..) => (Target::Timestamp, Type::Timestamp),
        other => return Err(unsupported(format_args!("CAST AS {other}"))),
    })
}
