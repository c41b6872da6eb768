//! Calls of functions.

use sqlparser::ast::{self, CeilFloorKind, DuplicateTreatment, Expr as Sql, FunctionArg, FunctionArgExpr};
use sqlparser::ast::{FunctionArguments, TrimWhereField};
use weir_api::{Error, Result};
use weir_record::{Type, Value};

use super::expression::{arithmetic, comparison};
use super::scope::Scope;
use super::types::{self, Typed};
use super::{Binder, MAX_DEPTH, at_most, refuse, unsupported};
use crate::eval::Op;
use crate::eval::cast::Target;
use crate::eval::compare::Comparison;
use crate::eval::functions::{Function, Gives};
use crate::eval::number::Arithmetic;
use crate::eval::path::Selector;
use crate::plan::{Aggregate, Fold};

impl<'a> Binder<'a> {
    pub(super) fn function(&mut self, call: &'a ast::Function, scope: &Scope) -> Result<Typed> {
        let name = call.name.to_string().trim_matches('"').to_ascii_uppercase();
        let (arguments, is_distinct) = arguments(call, &name)?;
        refuse(&[
            (!call.within_group.is_empty(), "WITHIN GROUP"),
            (matches!(call.null_treatment, Some(ast::NullTreatment::IgnoreNulls)), "IGNORE NULLS"),
            (is_distinct && call.over.is_some(), "DISTINCT with OVER"),
        ])?;
        // Within an aggregate or a window a name is a column, even where a result is called so too.
        let unaliased = || Scope { aliases: Vec::new(), ..scope.clone() };
        if let Some(fold) = fold(&name) {
            let scope = unaliased();
            let mut bind = |expr| match call.over {
                Some(_) => self.expr(expr, &scope),
                None => self.plain(expr, &scope, "an aggregate function"),
            };
            let arguments = arguments.into_iter().map(&mut bind).collect::<Result<_>>()?;
            let filter = call.filter.as_deref().map(bind).transpose()?;
            let (fold, argument, kind) = aggregate(&name, fold, arguments, filter)?;
            return match &call.over {
                Some(over) => Ok(Typed { kind, ..self.aggregate_over(over, fold, argument, &scope)? }),
                None => Ok(Typed::apply(Op::Aggregate(Aggregate { fold, is_distinct }), [argument], kind)),
            };
        }
        if is_distinct || call.filter.is_some() {
            return Err(Error::invalid(format!("{name} is not an aggregate function that is supported")));
        }
        match (&call.over, name.as_str(), &arguments[..]) {
            (Some(over), ..) => {
                let arguments = self.all(arguments, &unaliased())?;
                self.window_function(&name, arguments, over, &unaliased())
            }
            (_, "TIMESTAMPADD" | "TIMESTAMPDIFF", [Sql::Identifier(unit), others @ ..]) => {
                let unit = unit.value.to_ascii_uppercase();
                let others = self.all(others.iter().copied(), scope)?;
                in_unit(&name.to_ascii_lowercase(), unit.trim_start_matches("SQL_TSI_"), others)
            }
            _ => scalar(&name, self.all(arguments, scope)?),
        }
    }

    /// The functions that have a syntax of their own.
    pub(super) fn special_call(&mut self, expr: &'a Sql, scope: &Scope) -> Result<Typed> {
        let (name, arguments) = match expr {
            Sql::Extract { field, expr, .. } => return in_unit("extract", field, self.all([&**expr], scope)?),
            Sql::Floor { expr: value, field: CeilFloorKind::DateTimeField(unit) }
            | Sql::Ceil { expr: value, field: CeilFloorKind::DateTimeField(unit) } => {
                let (plain, to) =
                    if matches!(expr, Sql::Floor { .. }) { ("FLOOR", "floor_to") } else { ("CEIL", "ceil_to") };
                if !matches!(unit, ast::DateTimeField::NoDateTime) {
                    return in_unit(to, unit, self.all([&**value], scope)?);
                }
                (plain, vec![Some(value)])
            }
            Sql::Position { expr, r#in } => ("position", vec![Some(expr), Some(r#in)]),
            Sql::Substring { expr, substring_from: from @ Some(_), substring_for, shorthand: false, .. } => {
                ("substring", vec![Some(expr), from.as_ref(), substring_for.as_ref()])
            }
            Sql::Overlay { expr, overlay_what, overlay_from, overlay_for } => {
                ("overlay", vec![Some(expr), Some(overlay_what), Some(overlay_from), overlay_for.as_ref()])
            }
            Sql::Trim { trim_where, trim_what, expr, trim_characters: None } => {
                let name = match trim_where {
                    Some(TrimWhereField::Leading) => "LTRIM",
                    Some(TrimWhereField::Trailing) => "RTRIM",
                    _ => "trim",
                };
                (name, vec![Some(expr), trim_what.as_ref()])
            }
            other => return Err(unsupported(other)),
        };
        builtin(name, self.all(arguments.into_iter().flatten().map(|argument| &**argument), scope)?)
    }

    pub(super) fn shifted(
        &mut self,
        moment: &'a Sql,
        by: &'a ast::Interval,
        is_back: bool,
        scope: &Scope,
    ) -> Result<Typed> {
        let count = self.expr(&by.value, scope)?.constant().and_then(|it| it.to_text().trim().parse::<i64>().ok());
        let (Some(count), Some(unit), None) = (count, &by.leading_field, &by.last_field) else {
            return Err(unsupported(by));
        };
        let count = Typed::literal(if is_back { count.saturating_neg() } else { count });
        in_unit("timestampadd", unit, vec![count, self.expr(moment, scope)?])
    }
}

/// `COUNT(*)` has none. The second is whether they are `DISTINCT`.
fn arguments<'a>(call: &'a ast::Function, name: &str) -> Result<(Vec<&'a Sql>, bool)> {
    let list = match (&call.args, &call.parameters) {
        (FunctionArguments::None, FunctionArguments::None) => return Ok((Vec::new(), false)),
        (FunctionArguments::List(list), FunctionArguments::None) if list.clauses.is_empty() => list,
        _ => return Err(unsupported(call)),
    };
    let is_distinct = matches!(list.duplicate_treatment, Some(DuplicateTreatment::Distinct));
    let expr = |argument: &'a FunctionArg| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(Ok(expr)),
        FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if name == "COUNT" && !is_distinct => None,
        _ => Some(Err(unsupported(call))),
    };
    Ok((list.args.iter().filter_map(expr).collect::<Result<_>>()?, is_distinct))
}

pub fn wrong_count(name: &str, count: usize) -> Error {
    Error::invalid(format!("{} does not take {count} arguments", name.to_ascii_uppercase()))
}

pub fn builtin(name: &str, mut arguments: Vec<Typed>) -> Result<Typed> {
    let function =
        Function::named(name).ok_or_else(|| Error::invalid(format!("the function {name} is not supported")))?;
    if !function.arity.contains(&arguments.len()) {
        return Err(wrong_count(name, arguments.len()));
    }
    let kind = match function.gives {
        Gives::Text => Type::String,
        Gives::Int => Type::Int,
        Gives::Long => Type::Long,
        Gives::Double => Type::Double,
        Gives::Date => Type::Date,
        Gives::Any => Type::Any,
        Gives::Number => {
            arguments[0] = arguments[0].clone().numeric();
            Some(arguments[0].kind.clone()).filter(types::is_numeric).unwrap_or_default()
        }
        Gives::Element => match (&arguments[0].kind, arguments[1].constant().and_then(Value::as_str)) {
            (Type::Array(element) | Type::Map(element), _) => (**element).clone(),
            (Type::Record(schema), Some(name)) => schema.field(name).map_or(Type::Any, |field| field.kind.clone()),
            _ => Type::Any,
        },
    };
    Ok(Typed::apply(Op::Call(function), arguments, kind))
}

/// A function whose first argument is a unit of time.
fn in_unit(name: &str, unit: impl std::fmt::Display, mut arguments: Vec<Typed>) -> Result<Typed> {
    let (unit, zero) = (Value::from(unit.to_string()), Value::Int(0));
    arguments.insert(0, Typed::literal(unit.clone()));
    let call = builtin(name, arguments)?;
    // A trial refuses a wrong unit before any record comes.
    Function::named(name).map(|function| function.call(&[&unit, &zero, &zero])).transpose()?;
    Ok(call)
}

fn scalar(name: &str, mut arguments: Vec<Typed>) -> Result<Typed> {
    let now = || Typed::apply(Op::Now, [], Type::Timestamp);
    let kind = types::common_of(&arguments);
    Ok(match (name, &arguments[..]) {
        ("CURRENT_TIMESTAMP" | "LOCALTIMESTAMP", []) => now(),
        ("CURRENT_DATE", []) => now().cast(Target::Date, Type::Date),
        ("CURRENT_TIME" | "LOCALTIME", []) => now().cast(Target::Time, Type::Time),
        ("RAND", []) => Typed::apply(Op::Random, [], Type::Double),
        ("COALESCE", [_, ..]) => Typed::apply(Op::Coalesce, arguments, kind),
        ("NULLIF", [value, other]) => {
            let is_equal = comparison(Comparison::Equal, value.clone(), other.clone());
            Typed::apply(Op::Case, [is_equal, Typed::literal(Value::Null), value.clone()], value.kind.clone())
        }
        ("MOD", [left, right]) => arithmetic(Arithmetic::Remainder, left.clone(), right.clone()),
        ("GREATEST" | "LEAST", [_, others @ ..]) => {
            at_most(MAX_DEPTH, others.len(), "arguments in one call")?;
            let (first, name) = (arguments.remove(0), name.to_ascii_lowercase());
            Typed { kind, ..arguments.into_iter().try_fold(first, |best, next| builtin(&name, vec![best, next]))? }
        }
        ("YEAR" | "QUARTER" | "MONTH" | "WEEK" | "DAYOFYEAR" | "DAYOFMONTH" | "DAYOFWEEK", [_])
        | ("HOUR" | "MINUTE" | "SECOND", [_]) => in_unit("extract", name, arguments)?,
        _ => match Selector::named(name) {
            Some((selector, kind)) => {
                let [_, path] = &arguments[..] else { return Err(wrong_count(name, arguments.len())) };
                path.constant().map(|path| selector.select(&Value::Null, path)).transpose()?;
                Typed::apply(Op::Path(Box::new(selector)), arguments, kind)
            }
            None => builtin(name, arguments)?,
        },
    })
}

fn fold(name: &str) -> Option<Fold> {
    Some(match name {
        "COUNT" => Fold::Count,
        "SUM" => Fold::Sum,
        "AVG" => Fold::Average,
        "MIN" | "EVERY" | "BOOL_AND" => Fold::Least,
        "MAX" | "BOOL_OR" => Fold::Greatest,
        "ANY_VALUE" => Fold::Any,
        "STDDEV_POP" | "STDDEV_SAMP" | "STDDEV" | "VAR_POP" | "VAR_SAMP" | "VARIANCE" => {
            Fold::Spread { is_sample: !name.ends_with("POP"), is_root: name.starts_with("STDDEV") }
        }
        "LISTAGG" => Fold::List(",".into()),
        "COLLECT" => Fold::Collect,
        _ => return None,
    })
}

/// The fold with its settings, its one argument, and the type of its result.
fn aggregate(name: &str, mut fold: Fold, arguments: Vec<Typed>, filter: Option<Typed>) -> Result<(Fold, Typed, Type)> {
    let mut argument = match (&mut fold, &arguments[..]) {
        (Fold::Count, []) => Typed::literal(true),
        (Fold::Sum | Fold::Average, [only]) => only.clone().numeric(),
        (_, [only]) => only.clone(),
        (Fold::List(separator), [value, given]) => {
            let wrong = || Error::invalid("the separator of LISTAGG must be text in quotes");
            given.constant().and_then(Value::as_str).ok_or_else(wrong)?.clone_into(separator);
            value.clone()
        }
        _ => return Err(wrong_count(name, arguments.len())),
    };
    let kind = match fold {
        Fold::Count => Type::Long,
        Fold::Spread { .. } => Type::Double,
        Fold::List(_) => Type::String,
        Fold::Collect => Type::Array(Box::new(argument.kind.clone())),
        Fold::Sum | Fold::Average if !types::is_numeric(&argument.kind) => Type::Any,
        _ => argument.kind.clone(),
    };
    if let Some(filter) = filter {
        argument = Typed::apply(Op::Case, [filter, argument, Typed::literal(Value::Null)], Type::Any);
    }
    Ok((fold, argument, kind))
}
