//! From the parser's tree and a schema to a plan. Whatever is not supported is refused here.
//!
//! A schema without fields stands for an input of which nothing is known, as at `weir check` or in an empty item.
//! Any column may be named then.

mod call;
mod expression;
mod from;
mod scope;
mod select;
mod types;
mod window;

use std::fmt::Display;
use std::sync::Arc;

use sqlparser::ast::{self, LimitClause, OrderByKind, SetExpr, SetOperator, SetQuantifier};
use weir_api::{Error, Result};
use weir_record::{Field, Schema, Type, Value};

use crate::eval::{Expr, Op};
use crate::plan::{Aggregate, Fold, Grouping, Plan, Program, Source, Step, Stored};
use scope::Scope;
use select::Outputs;

/// Each use of a `WITH` query counts.
const MAX_QUERIES: usize = 64;
const MAX_DEPTH: usize = 100;
/// Each takes stack while a record passes through.
const MAX_STEPS: usize = 100;
/// `BETWEEN` and the like repeat an operand, so nesting them multiplies it.
const MAX_OPERATIONS: usize = 100_000;

struct Binder<'a> {
    input: &'a Arc<Schema>,
    /// The type of a decimal whose size the query does not give.
    decimal: &'a Type,
    tables: Vec<Stored>,
    /// The `WITH` queries in sight, innermost last.
    named: Vec<&'a ast::Cte>,
    /// The tables of the queries around this one.
    outer: Vec<String>,
    /// The `WINDOW` clause of this query.
    windows: &'a [ast::NamedWindowDefinition],
    queries: usize,
    depth: usize,
}

struct Relation {
    plan: Plan,
    /// Whether it has unknown columns beside those of its schema.
    is_open: bool,
}

/// What follows the body of a query.
#[derive(Clone, Copy, Default)]
struct Tail<'a> {
    order: &'a [ast::OrderByExpr],
    skip: u64,
    take: Option<u64>,
}

pub fn bind(query: &ast::Query, input: &Arc<Schema>, decimal: &Type) -> Result<Program> {
    let (tables, named, outer) = Default::default();
    let mut binder = Binder { input, decimal, tables, named, outer, windows: &[], queries: 0, depth: 0 };
    let main = binder.query(query)?.plan;
    Ok(Program { tables: binder.tables, main })
}

fn unsupported(what: impl Display) -> Error {
    let what = what.to_string();
    let start = &what[..what.floor_char_boundary(80)];
    Error::invalid(format!("`{}` is not supported", start.trim()))
}

fn refuse(clauses: &[(bool, &str)]) -> Result<()> {
    clauses.iter().find(|(is_present, _)| *is_present).map_or(Ok(()), |(_, name)| Err(unsupported(name)))
}

fn at_most(limit: usize, count: usize, what: &str) -> Result<()> {
    if count > limit { Err(Error::invalid(format!("the query has more than {limit} {what}"))) } else { Ok(()) }
}

fn is_same_name(one: &str, other: &str) -> bool {
    one.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase))
}

/// A name that is taken gets a number, as in Calcite: `id`, `id0`.
fn schema_of<'a>(columns: impl IntoIterator<Item = (&'a str, &'a Type)>) -> Result<Arc<Schema>> {
    let mut taken = std::collections::HashSet::new();
    let fields = columns.into_iter().map(|(name, kind)| {
        let mut names = std::iter::once(name.to_owned()).chain((0u32..).map(|number| format!("{name}{number}")));
        Field::new(names.find(|name| taken.insert(name.clone())).unwrap_or_default(), kind.clone())
    });
    Schema::new(fields).map(Arc::new)
}

fn columns_of(schema: &Schema) -> impl Iterator<Item = (&str, &Type)> {
    schema.fields().iter().map(|field| (&*field.name, &field.kind))
}

fn whole_number(expr: &ast::Expr) -> Option<u64> {
    let ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) = expr else { return None };
    digits.parse().ok()
}

impl<'a> Binder<'a> {
    fn query(&mut self, query: &'a ast::Query) -> Result<Relation> {
        refuse(&[
            (query.with.as_ref().is_some_and(|with| with.recursive), "WITH RECURSIVE"),
            (!query.locks.is_empty() || query.for_clause.is_some(), "FOR"),
            (query.fetch.as_ref().is_some_and(|fetch| fetch.percent), "FETCH PERCENT"),
            (query.fetch.as_ref().is_some_and(|fetch| fetch.with_ties), "FETCH WITH TIES"),
        ])?;
        let outside = self.named.len();
        self.named.extend(query.with.iter().flat_map(|with| &with.cte_tables));
        let relation = self.body(&query.body, tail(query)?);
        self.named.truncate(outside);
        relation
    }

    fn body(&mut self, body: &'a SetExpr, tail: Tail<'a>) -> Result<Relation> {
        self.queries += 1;
        at_most(MAX_QUERIES, self.queries, "SELECTs and UNIONs")?;
        let relation = match body {
            SetExpr::Select(select) => return self.select(select, tail),
            SetExpr::Query(query) => self.query(query)?,
            SetExpr::Values(values) => {
                union(values.rows.iter().map(|it| self.row(&it.content)).collect::<Result<_>>()?)?
            }
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                let sides = [self.body(left, Tail::default())?, self.body(right, Tail::default())?];
                combine(sides, *op, *set_quantifier)?
            }
            other => return Err(unsupported(other)),
        };
        let scope = Scope::of(&relation, "");
        let mut outputs = Outputs::all(&scope);
        self.order(&mut outputs, &scope, tail)?;
        refuse(&[(
            outputs.exprs().any(|it| it.contains(&Expr::needs_other_records)),
            "an aggregate in this ORDER BY",
        )])?;
        outputs.finish(relation.plan, false, tail)
    }

    fn row(&mut self, values: &'a [ast::Expr]) -> Result<Relation> {
        let mut outputs = Outputs::default();
        for value in values {
            outputs.add(None, self.plain(value, &Scope::default(), "VALUES")?);
        }
        outputs.finish(unit(), false, Tail::default())
    }

    fn store(&mut self, plan: Plan, keys: Vec<Expr>, keeps_rows: bool) -> usize {
        self.tables.push(Stored { plan, keys, keeps_rows });
        self.tables.len() - 1
    }
}

fn unit() -> Plan {
    Plan { source: Source::Unit, steps: Vec::new(), schema: Arc::default() }
}

fn tail(query: &ast::Query) -> Result<Tail<'_>> {
    let count = |expr: Option<&ast::Expr>| {
        let wrong = |expr| Error::invalid(format!("`{expr}` is not a number of rows"));
        expr.map(|expr| whole_number(expr).ok_or_else(|| wrong(expr))).transpose()
    };
    let order = match query.order_by.as_ref().map(|order| &order.kind) {
        None => &[][..],
        Some(OrderByKind::Expressions(order)) => order,
        Some(OrderByKind::All(_)) => return Err(unsupported("ORDER BY ALL")),
    };
    let (skip, take) = match &query.limit_clause {
        None => (None, None),
        Some(LimitClause::LimitOffset { limit, offset, .. }) => (offset.as_ref().map(|it| &it.value), limit.as_ref()),
        Some(LimitClause::OffsetCommaLimit { offset, limit }) => (Some(offset), Some(limit)),
    };
    let take = match &query.fetch {
        Some(_) if take.is_some() => return Err(unsupported("LIMIT with FETCH")),
        Some(fetch) => count(fetch.quantity.as_ref())?.or(Some(1)),
        None => count(take)?,
    };
    Ok(Tail { order, skip: count(skip)?.unwrap_or(0), take })
}

/// The names are those of the first.
fn union(parts: Vec<Relation>) -> Result<Relation> {
    let (first, is_open) = (Arc::clone(&parts[0].plan.schema), parts.iter().any(|part| part.is_open));
    let width = first.fields().len();
    if !is_open && parts.iter().any(|part| part.plan.width() != width) {
        return Err(Error::invalid("the queries or rows that are combined have different numbers of columns"));
    }
    let kind =
        |index: usize| types::common(parts.iter().filter_map(|it| Some(&it.plan.schema.fields().get(index)?.kind)));
    let kinds: Vec<_> = (0..width).map(kind).collect();
    let schema = schema_of(columns_of(&first).map(|(name, _)| name).zip(&kinds))?;
    let rename = |Relation { mut plan, .. }| {
        let column = |index| if index < plan.width() { Expr::Column(index) } else { Expr::NULL };
        plan.project((0..width).map(column).collect(), Arc::clone(&schema));
        plan
    };
    let source = Source::Union(parts.into_iter().map(rename).collect());
    Ok(Relation { plan: Plan { source, steps: Vec::new(), schema }, is_open })
}

fn combine(sides: [Relation; 2], operator: SetOperator, quantifier: SetQuantifier) -> Result<Relation> {
    let mut both = union(sides.into())?;
    let plan = &mut both.plan;
    match (operator, quantifier) {
        (SetOperator::Union, SetQuantifier::All) => {}
        (SetOperator::Union, SetQuantifier::None | SetQuantifier::Distinct) => plan.deduplicate(),
        (_, SetQuantifier::None | SetQuantifier::Distinct) => {
            // Each record says whether it is from the left and whether from the right, and equal ones pool that.
            let (schema, width) = (Arc::clone(&plan.schema), plan.width());
            let marked = schema_of(columns_of(&schema).chain([("", &Type::Boolean); 2]))?;
            if let Source::Union(sides) = &mut plan.source {
                for (side, is_left) in sides.iter_mut().zip([true, false]) {
                    let marks = [is_left, !is_left].map(|mark| Expr::Literal(Value::Bool(mark)));
                    side.project((0..width).map(Expr::Column).chain(marks).collect(), Arc::clone(&marked));
                }
            }
            let aggregates = vec![Aggregate { fold: Fold::Greatest, is_distinct: false }; 2];
            plan.group(Grouping { keys: width, aggregates, is_distinct: true, schema: marked });
            let right = Expr::Column(width + 1);
            let right = if operator == SetOperator::Intersect { right } else { Expr::Apply(Op::Not, vec![right]) };
            plan.steps.push(Step::Filter(Expr::Apply(Op::And, vec![Expr::Column(width), right])));
            plan.project((0..width).map(Expr::Column).collect(), schema);
        }
        _ => return Err(unsupported(format_args!("{operator} {quantifier}"))),
    }
    Ok(both)
}

impl Plan {
    fn width(&self) -> usize {
        self.schema.fields().len()
    }

    /// Copies nothing if the columns start with those that are there.
    fn project(&mut self, mut columns: Vec<Expr>, schema: Arc<Schema>) {
        let is_kept = |(index, field): (usize, &Field)| {
            columns.get(index) == Some(&Expr::Column(index)) && schema.fields()[index].name == field.name
        };
        if !self.schema.fields().iter().enumerate().all(is_kept) {
            self.steps.push(Step::Project(columns, Arc::clone(&schema)));
        } else if columns.len() > self.width() {
            self.steps.push(Step::Extend(columns.split_off(self.width()), Arc::clone(&schema)));
        } else {
            return;
        }
        self.schema = schema;
    }

    fn group(&mut self, grouping: Grouping) {
        self.schema = Arc::clone(&grouping.schema);
        self.steps.push(Step::Group(grouping));
    }

    fn deduplicate(&mut self) {
        let schema = Arc::clone(&self.schema);
        self.group(Grouping { keys: self.width(), aggregates: Vec::new(), is_distinct: true, schema });
    }
}
