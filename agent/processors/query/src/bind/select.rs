//! One `SELECT`. Its expressions are bound to the columns of `FROM`, and then rewritten to read what grouping and
//! windows give.

use std::sync::Arc;

use sqlparser::ast::{self, Distinct, GroupByExpr, OrderBySort, SelectItem, SelectItemQualifiedWildcardKind};
use weir_api::{Error, Result};
use weir_record::Type;

use super::scope::Scope;
use super::types::Typed;
use super::{Binder, MAX_STEPS, Relation, Tail, at_most, columns_of, refuse, schema_of, unsupported, whole_number};
use crate::eval::{Expr, Op};
use crate::plan::{Direction, Grouping, Plan, Step, Windowing};

/// The results, and after them what is needed only for sorting.
#[derive(Default)]
pub struct Outputs {
    columns: Vec<(String, Typed)>,
    hidden: usize,
    order: Vec<(Expr, Direction)>,
    is_open: bool,
}

impl Outputs {
    pub fn all(scope: &Scope) -> Self {
        let mut outputs = Self::default();
        outputs.add_star(scope, None);
        outputs
    }

    pub fn add(&mut self, name: Option<&str>, value: Typed) {
        self.columns.push((name.map_or_else(|| format!("EXPR${}", self.columns.len()), str::to_owned), value));
    }

    fn add_star(&mut self, scope: &Scope, table: Option<&str>) {
        scope.star(table).for_each(|(name, value)| self.add(Some(name), value));
        self.is_open |= scope.is_open;
    }

    pub fn exprs(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.columns.iter_mut().map(|(_, value)| &mut value.expr)
    }

    pub fn finish(self, mut plan: Plan, is_distinct: bool, tail: Tail<'_>) -> Result<Relation> {
        let schema = schema_of(self.columns.iter().map(|(name, value)| (name.as_str(), &value.kind)))?;
        plan.project(self.columns.into_iter().map(|(_, value)| value.expr).collect(), schema);
        if is_distinct && self.hidden > 0 && !self.is_open {
            return Err(Error::invalid("with DISTINCT, ORDER BY takes only what is selected"));
        } else if is_distinct {
            plan.deduplicate();
        }
        if !self.order.is_empty() {
            let keep = tail.take.map(|take| take.saturating_add(tail.skip));
            plan.steps.push(Step::Sort { order: self.order, keep });
        }
        if tail.skip > 0 || tail.take.is_some() {
            plan.steps.push(Step::Limit { skip: tail.skip, take: tail.take.unwrap_or(u64::MAX) });
        }
        let shown = plan.width() - self.hidden;
        plan.project((0..shown).map(Expr::Column).collect(), schema_of(columns_of(&plan.schema).take(shown))?);
        at_most(MAX_STEPS, plan.steps.len(), "clauses, joins and window functions")?;
        Ok(Relation { plan, is_open: self.is_open })
    }
}

impl<'a> Binder<'a> {
    pub(super) fn select(&mut self, select: &'a ast::Select, tail: Tail<'a>) -> Result<Relation> {
        refuse(&[
            (matches!(select.distinct, Some(Distinct::On(_))), "DISTINCT ON"),
            (select.top.is_some(), "TOP"),
            (select.into.is_some(), "INTO"),
            (!select.lateral_views.is_empty(), "LATERAL VIEW"),
            (!select.connect_by.is_empty(), "CONNECT BY"),
            (!select.cluster_by.is_empty(), "CLUSTER BY"),
            (!select.distribute_by.is_empty(), "DISTRIBUTE BY"),
            (!select.sort_by.is_empty(), "SORT BY"),
        ])?;
        let GroupByExpr::Expressions(keys, _) = &select.group_by else { return Err(unsupported("GROUP BY ALL")) };
        let (mut plan, scope) = self.from(&select.from)?;
        let outer_windows = std::mem::replace(&mut self.windows, &select.named_window);
        if let Some(condition) = &select.selection {
            plan.steps.push(Step::Filter(self.plain(condition, &scope, "WHERE")?.expr));
        }
        let mut outputs = self.outputs(&select.projection, &scope)?;
        let aliased = Scope { aliases: outputs.columns.clone(), ..scope.clone() };
        let mut qualify = self.all(&select.qualify, &aliased)?.pop().map(|it| it.expr);
        self.order(&mut outputs, &scope, tail)?;
        let mut having = self.all(&select.having, &scope)?.pop().map(|it| it.expr);
        let keys = keys.iter().map(|key| Ok(self.plain(key, &scope, "GROUP BY")?.expr)).collect::<Result<Vec<_>>>()?;
        self.windows = outer_windows;

        let has_aggregate = outputs.exprs().chain(&mut qualify).any(|expr| expr.contains(&is_aggregate));
        if has_aggregate || having.is_some() || !keys.is_empty() {
            let mut regrouper = Regrouper { keys, aggregates: Vec::new(), scope: &scope };
            outputs.exprs().chain(&mut having).chain(&mut qualify).try_for_each(|expr| regrouper.rewrite(expr))?;
            regrouper.finish(&mut plan)?;
            refuse(&[(having.as_ref().is_some_and(|it| it.contains(&Expr::needs_other_records)), "OVER in HAVING")])?;
            plan.steps.extend(having.map(Step::Filter));
        }
        let mut windows = Vec::new();
        outputs.exprs().chain(&mut qualify).try_for_each(|expr| extract_windows(expr, &mut windows, &mut plan))?;
        plan.steps.extend(qualify.map(Step::Filter));
        outputs.finish(plan, matches!(select.distinct, Some(Distinct::Distinct)), tail)
    }

    fn outputs(&mut self, items: &'a [SelectItem], scope: &Scope) -> Result<Outputs> {
        let mut outputs = Outputs::default();
        for item in items {
            match item {
                SelectItem::UnnamedExpr(expr) => outputs.add(own_name(expr), self.expr(expr, scope)?),
                SelectItem::ExprWithAlias { expr, alias } => outputs.add(Some(&alias.value), self.expr(expr, scope)?),
                SelectItem::Wildcard(_) => outputs.add_star(scope, None),
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), _) => {
                    let table = name.0[0].as_ident().filter(|it| name.0.len() == 1 && scope.has_table(&it.value));
                    let table = table.ok_or_else(|| Error::invalid(format!("there is no table `{name}`")))?;
                    outputs.add_star(scope, Some(&table.value));
                }
                other => return Err(unsupported(other)),
            }
        }
        Ok(outputs)
    }

    pub(super) fn order(&mut self, outputs: &mut Outputs, scope: &Scope, tail: Tail<'a>) -> Result<()> {
        let scope = Scope { aliases: outputs.columns.clone(), ..scope.clone() };
        for item in tail.order {
            let position = match whole_number(&item.expr) {
                Some(position) if (1..=scope.aliases.len() as u64).contains(&position) => position as usize - 1,
                Some(_) if outputs.is_open => continue,
                Some(position) => return Err(Error::invalid(format!("there is no column {position} to order by"))),
                None => {
                    let value = self.expr(&item.expr, &scope)?;
                    outputs.columns.iter().position(|(_, it)| it.expr == value.expr).unwrap_or_else(|| {
                        outputs.add(None, value);
                        outputs.hidden += 1;
                        outputs.columns.len() - 1
                    })
                }
            };
            outputs.order.push((Expr::Column(position), direction(item)));
        }
        Ok(())
    }

    /// An expression over one record.
    pub(super) fn plain(&mut self, expr: &'a ast::Expr, scope: &Scope, place: &str) -> Result<Typed> {
        let value = self.expr(expr, scope)?;
        if value.expr.contains(&Expr::needs_other_records) {
            return Err(Error::invalid(format!("an aggregate or window function cannot be in {place}")));
        }
        Ok(value)
    }
}

/// A null is greater than any value.
pub fn direction(item: &ast::OrderByExpr) -> Direction {
    let is_descending = matches!(item.options.sort, Some(OrderBySort::Desc));
    Direction { is_descending, has_nulls_first: item.options.nulls_first.unwrap_or(is_descending) }
}

fn own_name(expr: &ast::Expr) -> Option<&str> {
    match expr {
        ast::Expr::Identifier(name) => Some(&name.value),
        ast::Expr::CompoundIdentifier(names) => Some(&names.last()?.value),
        ast::Expr::Nested(inner) => own_name(inner),
        ast::Expr::Function(ast::Function { name, args: ast::FunctionArguments::None, .. }) => {
            Some(&name.0.last()?.as_ident()?.value)
        }
        _ => None,
    }
}

fn is_aggregate(expr: &Expr) -> bool {
    matches!(expr, Expr::Apply(Op::Aggregate(_), _))
}

struct Regrouper<'a> {
    keys: Vec<Expr>,
    aggregates: Vec<Expr>,
    scope: &'a Scope,
}

impl Regrouper<'_> {
    fn rewrite(&mut self, expr: &mut Expr) -> Result<()> {
        if is_aggregate(expr) && !self.aggregates.contains(expr) {
            self.aggregates.push(expr.clone());
        }
        if let Some(position) = self.keys.iter().chain(&self.aggregates).position(|known| known == expr) {
            *expr = Expr::Column(position);
            return Ok(());
        }
        let name = match expr {
            Expr::Literal(_) => return Ok(()),
            Expr::Apply(_, arguments) => return arguments.iter_mut().try_for_each(|argument| self.rewrite(argument)),
            Expr::Column(index) => &self.scope.columns[*index].name,
            Expr::Unknown(name) => &*name,
        };
        Err(Error::invalid(format!("the column `{name}` is neither in GROUP BY nor inside an aggregate function")))
    }

    fn finish(self, plan: &mut Plan) -> Result<()> {
        let (keys, mut columns, mut aggregates) = (self.keys.len(), self.keys, Vec::new());
        for call in self.aggregates {
            if let Expr::Apply(Op::Aggregate(aggregate), argument) = call {
                aggregates.push(aggregate);
                columns.extend(argument);
            }
        }
        let schema = schema_of(std::iter::repeat_n(("", &Type::Any), columns.len()))?;
        plan.steps.push(Step::Project(columns, Arc::clone(&schema)));
        plan.group(Grouping { keys, aggregates, is_distinct: false, schema });
        Ok(())
    }
}

/// `known` are the calls that gave the plan its last columns.
fn extract_windows(expr: &mut Expr, known: &mut Vec<Expr>, plan: &mut Plan) -> Result<()> {
    let Expr::Apply(_, arguments) = expr else { return Ok(()) };
    arguments.iter_mut().try_for_each(|argument| extract_windows(argument, known, plan))?;
    if let Expr::Apply(Op::Window(window), arguments) = &*expr {
        let position = known.iter().position(|call| call == expr).unwrap_or(known.len());
        if position == known.len() {
            known.push(expr.clone());
            plan.schema = schema_of(columns_of(&plan.schema).chain([("", &Type::Any)]))?;
            let (window, arguments, schema) = ((**window).clone(), arguments.clone(), Arc::clone(&plan.schema));
            plan.steps.push(Step::Window(Windowing { window, arguments, schema }));
        }
        *expr = Expr::Column(plan.width() - known.len() + position);
    }
    Ok(())
}
