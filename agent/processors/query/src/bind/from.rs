//! `FROM`: the input, named and nested queries, joins and `UNNEST`.

use std::sync::Arc;

use sqlparser::ast::{self, JoinConstraint, JoinOperator, TableAlias, TableFactor};
use weir_api::{Error, Result};
use weir_record::{Type, Value};

use super::scope::{Column, Scope};
use super::{Binder, Relation, is_same_name, schema_of, types, unit, unsupported};
use crate::eval::compare::Comparison;
use crate::eval::{Expr, Op};
use crate::plan::{Joining, Plan, Source, Step};

const INPUT: &str = "FLOWFILE";

impl<'a> Binder<'a> {
    pub(super) fn from(&mut self, tables: &'a [ast::TableWithJoins]) -> Result<(Plan, Scope)> {
        const COMMA: &JoinOperator = &JoinOperator::CrossJoin(JoinConstraint::None);
        let mut parts = tables.iter().flat_map(|table| {
            let joins = table.joins.iter().map(|join| (&join.relation, &join.join_operator));
            std::iter::once((&table.relation, COMMA)).chain(joins)
        });
        let Some((first, _)) = parts.next() else { return Ok((unit(), Scope::default())) };
        let (mut plan, mut scope) = self.table(first)?;
        for (table, operator) in parts {
            match (is_unnest(table), operator) {
                (true, JoinOperator::CrossJoin(JoinConstraint::None)) => self.unnest(table, &mut plan, &mut scope)?,
                _ => self.join(table, operator, &mut plan, &mut scope)?,
            }
        }
        Ok((plan, scope))
    }

    fn table(&mut self, table: &'a TableFactor) -> Result<(Plan, Scope)> {
        let (plan, mut scope, alias) = match table {
            TableFactor::Table { name, alias, args: None, sample: None, with_hints, .. } if with_hints.is_empty() => {
                let [ast::ObjectNamePart::Identifier(name)] = &name.0[..] else { return Err(no_table(name)) };
                let (plan, scope) = self.named_table(&name.value)?;
                (plan, scope, alias)
            }
            TableFactor::Derived { lateral: false, subquery, alias, sample: None } => {
                let relation = self.query(subquery)?;
                let scope = Scope::of(&relation, "");
                (relation.plan, scope, alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias: None } => {
                return self.from(std::slice::from_ref(table_with_joins));
            }
            _ if is_unnest(table) => return Err(unsupported("UNNEST other than after CROSS JOIN or a comma")),
            other => return Err(unsupported(other)),
        };
        alias.iter().try_for_each(|alias| rename(&mut scope, alias))?;
        Ok((plan, scope))
    }

    fn named_table(&mut self, name: &str) -> Result<(Plan, Scope)> {
        let Some(position) = self.named.iter().rposition(|it| is_same_name(&it.alias.name.value, name)) else {
            let plan = Plan { source: Source::Input, steps: Vec::new(), schema: Arc::clone(self.input) };
            let relation = Relation { is_open: plan.width() == 0, plan };
            let scope = Scope::of(&relation, INPUT);
            return if is_same_name(name, INPUT) { Ok((relation.plan, scope)) } else { Err(no_table(name)) };
        };
        // A named query sees only those before it.
        let later = self.named.split_off(position);
        let relation = self.query(&later[0].query)?;
        let mut scope = Scope::of(&relation, "");
        rename(&mut scope, &later[0].alias)?;
        self.named.extend(later);
        Ok((relation.plan, scope))
    }

    fn unnest(&mut self, table: &'a TableFactor, plan: &mut Plan, scope: &mut Scope) -> Result<()> {
        let TableFactor::Table { alias, args: Some(arguments), with_ordinality, .. } = table else {
            return Err(unsupported(table));
        };
        let [ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(array))] = &arguments.args[..] else {
            return Err(unsupported(table));
        };
        let array = self.plain(array, scope, "UNNEST")?;
        let element = if let Type::Array(element) = array.kind { *element } else { Type::Any };
        let column = |name: &str, kind| Column { table: String::new(), name: name.into(), kind };
        let mut added = Scope { columns: vec![column("EXPR$0", element)], ..Scope::default() };
        added.columns.extend(with_ordinality.then(|| column("ORDINALITY", Type::Int)));
        if let Some(alias) = alias {
            added.columns[0].name.clone_from(&alias.name.value);
            rename(&mut added, alias)?;
        }
        scope.append(added)?;
        plan.schema = schema_of(scope.named_types())?;
        plan.steps.push(Step::Unnest(array.expr, Arc::clone(&plan.schema)));
        Ok(())
    }

    fn join(
        &mut self,
        table: &'a TableFactor,
        operator: &'a JoinOperator,
        plan: &mut Plan,
        scope: &mut Scope,
    ) -> Result<()> {
        let (constraint, keeps_left, keeps_right) = match operator {
            JoinOperator::Join(it) | JoinOperator::Inner(it) | JoinOperator::CrossJoin(it) => (it, false, false),
            JoinOperator::Left(it) | JoinOperator::LeftOuter(it) => (it, true, false),
            JoinOperator::Right(it) | JoinOperator::RightOuter(it) => (it, false, true),
            JoinOperator::FullOuter(it) => (it, true, true),
            _ => return Err(unsupported("SEMI, ANTI or ASOF JOIN, or APPLY")),
        };
        let ((right, right_scope), width) = (self.table(table)?, plan.width());
        scope.append(right_scope)?;
        let condition = match constraint {
            JoinConstraint::On(condition) => self.plain(condition, scope, "ON")?.expr,
            JoinConstraint::None => Expr::Literal(Value::Bool(true)),
            JoinConstraint::Natural => return Err(unsupported("NATURAL JOIN")),
            _ => return Err(unsupported("JOIN USING")),
        };
        let (keys, right_keys) = equal_columns(&condition, width, scope);
        let table = self.store(right, right_keys, true);
        plan.schema = schema_of(scope.named_types())?;
        let schema = Arc::clone(&plan.schema);
        plan.steps.push(Step::Join(Joining { table, keys, condition, keeps_left, keeps_right, schema }));
        Ok(())
    }
}

fn is_unnest(table: &TableFactor) -> bool {
    matches!(table, TableFactor::Table { name, args: Some(_), .. } if is_same_name(&name.to_string(), "UNNEST"))
}

/// The columns of the left and of the right side that the condition requires to be equal.
fn equal_columns(condition: &Expr, width: usize, scope: &Scope) -> (Vec<Expr>, Vec<Expr>) {
    let required = if let Expr::Apply(Op::And, all) = condition { all } else { std::slice::from_ref(condition) };
    let pair = |condition: &Expr| {
        let Expr::Apply(Op::Compare(Comparison::Equal), sides) = condition else { return None };
        let [Expr::Column(one), Expr::Column(other)] = sides[..] else { return None };
        let (left, right) = (one.min(other), one.max(other));
        let is_usable = left < width && types::have_like_keys(&scope.columns[left].kind, &scope.columns[right].kind);
        Some((Expr::Column(left), Expr::Column(right.checked_sub(width).filter(|_| is_usable)?)))
    };
    required.iter().filter_map(pair).unzip()
}

fn rename(scope: &mut Scope, alias: &TableAlias) -> Result<()> {
    let (table, count) = (&alias.name.value, scope.columns.len());
    if !alias.columns.is_empty() && alias.columns.len() != count && !scope.is_open {
        return Err(Error::invalid(format!("`{table}` names {} columns, but has {count}", alias.columns.len())));
    }
    scope.tables = vec![table.clone()];
    scope.columns.iter_mut().for_each(|column| column.table.clone_from(table));
    scope.columns.iter_mut().zip(&alias.columns).for_each(|(column, new)| column.name.clone_from(&new.name.value));
    Ok(())
}

fn no_table(name: impl std::fmt::Display) -> Error {
    Error::invalid(format!("there is no table `{name}`; the records are in {INPUT}"))
}
