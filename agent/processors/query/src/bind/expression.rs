//! Operators, literals and subqueries.

use sqlparser::ast::{
    self, AccessExpr, BinaryOperator, CastKind, Expr as Sql, Ident, InTarget, Subscript, UnaryOperator,
};
use weir_api::{Error, Result};
use weir_record::{Type, Value};

use super::call::builtin;
use super::scope::Scope;
use super::types::{self, Typed};
use super::{Binder, MAX_DEPTH, MAX_OPERATIONS, Relation, at_most, is_same_name, unsupported};
use crate::eval::compare::{self, Comparison};
use crate::eval::number::{Arithmetic, Number};
use crate::eval::pattern::{Matcher, Syntax};
use crate::eval::{Expr, Op};
use crate::plan::Step;

const CHAINED: &str = "operations within one another";

impl<'a> Binder<'a> {
    pub(super) fn expr(&mut self, expr: &'a Sql, scope: &Scope) -> Result<Typed> {
        self.depth += 1;
        at_most(MAX_DEPTH, self.depth, CHAINED)?;
        let bound = match expr {
            Sql::Identifier(name) if name.quote_style.is_none() && name.value.eq_ignore_ascii_case("PI") => {
                scope.find(None, name).ok().filter(|_| !scope.is_open).map_or_else(|| builtin("PI", Vec::new()), Ok)
            }
            Sql::Identifier(name) => scope.find(None, name),
            Sql::CompoundIdentifier(names) => self.qualified(&names.iter().collect::<Vec<_>>(), scope),
            Sql::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain, scope),
            Sql::Nested(inner) => self.expr(inner, scope),
            Sql::Value(value) => literal(&value.value),
            Sql::BinaryOp { left, op, right } => self.binary(left, op, right, scope),
            Sql::Function(function) => self.function(function, scope),
            other => self.keyworded(other, scope),
        }?;
        self.depth -= 1;
        at_most(MAX_OPERATIONS, bound.expr.size(), "operations").map(|()| bound)
    }

    pub(super) fn all(&mut self, exprs: impl IntoIterator<Item = &'a Sql>, scope: &Scope) -> Result<Vec<Typed>> {
        exprs.into_iter().map(|expr| self.expr(expr, scope)).collect()
    }

    fn keyworded(&mut self, expr: &'a Sql, scope: &Scope) -> Result<Typed> {
        let mut bind = |expr: &'a Sql| self.expr(expr, scope);
        let is = |value, truth: bool| Typed::test(Op::IsSame, [value, Typed::literal(truth)]);
        Ok(match expr {
            Sql::IsNull(it) | Sql::IsUnknown(it) => Typed::test(Op::IsNull, [bind(it)?]),
            Sql::IsNotNull(it) | Sql::IsNotUnknown(it) => Typed::test(Op::IsNull, [bind(it)?]).negated_if(true),
            Sql::IsTrue(it) | Sql::IsFalse(it) => is(bind(it)?, matches!(expr, Sql::IsTrue(_))),
            Sql::IsNotTrue(it) | Sql::IsNotFalse(it) => {
                is(bind(it)?, matches!(expr, Sql::IsNotTrue(_))).negated_if(true)
            }
            Sql::IsDistinctFrom(left, right) | Sql::IsNotDistinctFrom(left, right) => {
                Typed::test(Op::IsSame, [bind(left)?, bind(right)?]).negated_if(matches!(expr, Sql::IsDistinctFrom(..)))
            }
            Sql::Between { expr, negated, low, high } => {
                let value = bind(expr)?;
                let above = comparison(Comparison::AtLeast, value.clone(), bind(low)?);
                Typed::test(Op::And, [above, comparison(Comparison::AtMost, value, bind(high)?)]).negated_if(*negated)
            }
            Sql::UnaryOp { op: UnaryOperator::Not, expr } => bind(expr)?.negated_if(true),
            Sql::UnaryOp { op: UnaryOperator::Plus, expr } => bind(expr)?,
            Sql::UnaryOp { op: UnaryOperator::Minus, expr } => negative(bind(expr)?),
            Sql::Array(array) if array.named => {
                let elements = self.all(&array.elem, scope)?;
                let kind = Type::Array(Box::new(types::common_of(&elements)));
                Typed::apply(Op::Array, elements, kind)
            }
            other => return self.compound(other, scope),
        })
    }

    fn compound(&mut self, expr: &'a Sql, scope: &Scope) -> Result<Typed> {
        match expr {
            Sql::In { expr, target, negated, .. } => Ok(self.among(expr, target, scope)?.negated_if(*negated)),
            Sql::Like { negated, any: false, expr: value, pattern, escape_char }
            | Sql::ILike { negated, any: false, expr: value, pattern, escape_char }
            | Sql::SimilarTo { negated, expr: value, pattern, escape_char } => {
                let syntax = match expr {
                    Sql::Like { .. } => Syntax::Like,
                    Sql::ILike { .. } => Syntax::LikeInAnyCase,
                    _ => Syntax::Similar,
                };
                let parts = [&**value, pattern].into_iter().chain(escape_char.as_deref());
                Ok(matching(syntax, self.all(parts, scope)?)?.negated_if(*negated))
            }
            Sql::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref(), scope)
            }
            Sql::Cast { kind, expr, data_type, format: None } => {
                let (target, result) = types::target(data_type, self.decimal)?;
                let cast = self.expr(expr, scope)?.cast(target, result.clone());
                let is_lenient = matches!(kind, CastKind::TryCast | CastKind::SafeCast);
                Ok(if is_lenient { Typed::apply(Op::Try, [cast], result) } else { cast })
            }
            Sql::TypedString(typed) => {
                let (target, _) = types::target(&typed.data_type, self.decimal)?;
                Ok(Typed::literal(target.convert(literal(&typed.value.value)?.constant().unwrap_or(&Value::Null))?))
            }
            Sql::Exists { subquery, negated } => {
                let mut plan = self.subquery(subquery, scope)?.plan;
                plan.steps.push(Step::Limit { skip: 0, take: 1 });
                Ok(Typed::test(Op::Exists(self.store(plan, Vec::new(), true)), []).negated_if(*negated))
            }
            Sql::Subquery(query) => {
                let (Relation { mut plan, .. }, kind) = self.single_column(query, scope)?;
                plan.steps.push(Step::Limit { skip: 0, take: 2 });
                Ok(Typed::apply(Op::Scalar(self.store(plan, Vec::new(), true)), [], kind))
            }
            other => self.special_call(other, scope),
        }
    }

    /// `table.column` or `column`, and then fields within it.
    fn qualified(&self, names: &[&Ident], scope: &Scope) -> Result<Typed> {
        at_most(MAX_DEPTH, self.depth + names.len(), CHAINED)?;
        let (column, fields) = match names {
            [table, column, fields @ ..] if scope.has_table(&table.value) => {
                (scope.find(Some(&table.value), column)?, fields)
            }
            [table, _, ..] if self.outer.iter().any(|outer| is_same_name(outer, &table.value)) => {
                return Err(Error::invalid(format!(
                    "a correlated subquery is not supported, and this one uses `{table}`"
                )));
            }
            _ => (scope.find(None, names[0])?, &names[1..]),
        };
        fields.iter().try_fold(column, |within, field| builtin("item", vec![within, Typed::literal(&*field.value)]))
    }

    fn access(&mut self, root: &'a Sql, chain: &'a [AccessExpr], scope: &Scope) -> Result<Typed> {
        at_most(MAX_DEPTH, self.depth + chain.len(), CHAINED)?;
        let dotted =
            |step: &'a AccessExpr| if let AccessExpr::Dot(Sql::Identifier(name)) = step { Some(name) } else { None };
        let (mut value, rest) = match root {
            Sql::Identifier(first) => {
                let names: Vec<_> = std::iter::once(first).chain(chain.iter().map_while(dotted)).collect();
                (self.qualified(&names, scope)?, &chain[names.len() - 1..])
            }
            other => (self.expr(other, scope)?, chain),
        };
        for step in rest {
            let index = match step {
                AccessExpr::Subscript(Subscript::Index { index }) => self.expr(index, scope)?,
                other => Typed::literal(&*dotted(other).ok_or_else(|| unsupported(other))?.value),
            };
            value = builtin("item", vec![value, index])?;
        }
        Ok(value)
    }

    fn binary(&mut self, left: &'a Sql, op: &'a BinaryOperator, right: &'a Sql, scope: &Scope) -> Result<Typed> {
        use BinaryOperator::{And, Minus, Or, Plus};
        match (left, op, right) {
            (_, And | Or, _) => {
                let (mut first, mut others) = (left, vec![right]);
                while let Sql::BinaryOp { left, op: inner, right } = first
                    && std::mem::discriminant(inner) == std::mem::discriminant(op)
                {
                    first = left;
                    others.push(right);
                }
                let all = self.all(std::iter::once(first).chain(others.into_iter().rev()), scope)?;
                Ok(Typed::test(if matches!(op, And) { Op::And } else { Op::Or }, all))
            }
            (moment, Plus | Minus, Sql::Interval(interval)) | (Sql::Interval(interval), Plus, moment) => {
                self.shifted(moment, interval, matches!(op, Minus), scope)
            }
            _ => operation(op, self.expr(left, scope)?, self.expr(right, scope)?),
        }
    }

    fn case(
        &mut self,
        operand: Option<&'a Sql>,
        cases: &'a [ast::CaseWhen],
        otherwise: Option<&'a Sql>,
        scope: &Scope,
    ) -> Result<Typed> {
        let (operand, mut parts) = (self.all(operand, scope)?.pop(), Vec::new());
        at_most(MAX_OPERATIONS, operand.as_ref().map_or(0, |it| it.expr.size()) * cases.len(), "operations")?;
        for case in cases {
            let when = self.expr(&case.condition, scope)?;
            parts.push(match &operand {
                Some(operand) => comparison(Comparison::Equal, operand.clone(), when),
                None => when,
            });
            parts.push(self.expr(&case.result, scope)?);
        }
        parts.push(self.all(otherwise, scope)?.pop().unwrap_or_else(|| Typed::literal(Value::Null)));
        let kind = types::common_of(parts.iter().skip(1).step_by(2).chain(parts.last()));
        Ok(Typed::apply(Op::Case, parts, kind))
    }

    fn among(&mut self, value: &'a Sql, target: &'a InTarget, scope: &Scope) -> Result<Typed> {
        let value = self.expr(value, scope)?;
        match target {
            InTarget::List(list) => {
                let mut list: Vec<_> = self.all(list, scope)?.into_iter().map(|it| it.suited_to(&value)).collect();
                let order = |one: &Typed, other: &Typed| compare::alike(one.constant()?, other.constant()?);
                let are_sorted = !list.is_empty() && list.iter().all(|element| order(element, &list[0]).is_some());
                if are_sorted {
                    list.sort_by(|one, other| order(one, other).unwrap_or(std::cmp::Ordering::Equal));
                }
                Ok(Typed::test(Op::In { are_sorted }, std::iter::once(value).chain(list)))
            }
            InTarget::Subquery(query) => {
                let (relation, kind) = self.single_column(query, scope)?;
                let key = Typed::new(Expr::Column(0), kind.clone()).keyed_like(&value.kind);
                Ok(Typed::test(
                    Op::InTable(self.store(relation.plan, vec![key.expr], false)),
                    [value.keyed_like(&kind)],
                ))
            }
            _ => Err(unsupported("IN without a list or a query")),
        }
    }

    fn subquery(&mut self, query: &'a ast::Query, scope: &Scope) -> Result<Relation> {
        let outside = self.outer.len();
        self.outer.extend_from_slice(&scope.tables);
        let relation = self.query(query);
        self.outer.truncate(outside);
        relation
    }

    fn single_column(&mut self, query: &'a ast::Query, scope: &Scope) -> Result<(Relation, Type)> {
        let mut relation = self.subquery(query, scope)?;
        if relation.is_open && relation.plan.width() == 0 {
            relation.plan.project(vec![Expr::NULL], super::schema_of([("", &Type::Any)])?);
        }
        let [only] = relation.plan.schema.fields() else {
            return Err(Error::invalid("a subquery in an expression must select one column"));
        };
        let kind = only.kind.clone();
        Ok((relation, kind))
    }
}

fn literal(value: &ast::Value) -> Result<Typed> {
    Ok(match value {
        ast::Value::Null => Typed::literal(Value::Null),
        ast::Value::Boolean(truth) => Typed::literal(*truth),
        ast::Value::SingleQuotedString(text) | ast::Value::NationalStringLiteral(text) => Typed::literal(text.as_str()),
        ast::Value::Number(digits, _) => match Number::parse(digits).ok_or_else(|| unsupported(digits))? {
            number if digits.contains(['e', 'E']) => Typed::literal(number.double()),
            Number::Exact(exact) => {
                let digits = exact.mantissa().checked_ilog10().map_or(1, |it| it + 1);
                let kind = Type::Decimal { precision: digits.max(exact.scale()), scale: exact.scale() };
                Typed::new(Expr::Literal(Number::Exact(exact).into()), kind)
            }
            number => Typed::literal(number),
        },
        other => return Err(unsupported(other)),
    })
}

fn operation(operator: &BinaryOperator, left: Typed, right: Typed) -> Result<Typed> {
    Ok(match operator {
        BinaryOperator::Eq => comparison(Comparison::Equal, left, right),
        BinaryOperator::NotEq => comparison(Comparison::Unequal, left, right),
        BinaryOperator::Lt => comparison(Comparison::Less, left, right),
        BinaryOperator::LtEq => comparison(Comparison::AtMost, left, right),
        BinaryOperator::Gt => comparison(Comparison::Greater, left, right),
        BinaryOperator::GtEq => comparison(Comparison::AtLeast, left, right),
        BinaryOperator::Plus => arithmetic(Arithmetic::Add, left, right),
        BinaryOperator::Minus => arithmetic(Arithmetic::Subtract, left, right),
        BinaryOperator::Multiply => arithmetic(Arithmetic::Multiply, left, right),
        BinaryOperator::Divide => arithmetic(Arithmetic::Divide, left, right),
        BinaryOperator::Modulo => arithmetic(Arithmetic::Remainder, left, right),
        BinaryOperator::StringConcat => builtin("concat", vec![left, right])?,
        other => return Err(unsupported(other)),
    })
}

pub fn comparison(comparison: Comparison, left: Typed, right: Typed) -> Typed {
    let left = left.suited_to(&right);
    let right = right.suited_to(&left);
    Typed::test(Op::Compare(comparison), [left, right])
}

pub fn arithmetic(operator: Arithmetic, left: Typed, right: Typed) -> Typed {
    let operands = [left.numeric(), right.numeric()];
    let kind = Some(types::common_of(&operands)).filter(types::is_numeric).unwrap_or_default();
    Typed::apply(Op::Arithmetic(operator), operands, kind)
}

fn negative(value: Typed) -> Typed {
    let negate = |value| Arithmetic::Subtract.apply(Number::Whole(0), Number::required(value)?);
    match value.constant().map(negate) {
        Some(Ok(number)) if types::is_numeric(&value.kind) => Typed::new(Expr::Literal(number.into()), value.kind),
        _ => arithmetic(Arithmetic::Subtract, Typed::literal(0), value),
    }
}

/// `parts` are the value, the pattern and any escape character.
fn matching(syntax: Syntax, mut parts: Vec<Typed>) -> Result<Typed> {
    let letter = |escape: Typed| escape.constant().and_then(|it| it.as_str()?.parse().ok());
    let wrong = || Error::invalid("ESCAPE takes one character in quotes");
    let matcher = Matcher::new(syntax, parts.split_off(2).pop().map(|it| letter(it).ok_or_else(wrong)).transpose()?);
    if let Some(pattern) = parts[1].constant() {
        matcher.test(&"".into(), pattern)?;
    }
    Ok(Typed::test(Op::Match(Box::new(matcher)), parts))
}
