//! Finding columns by name.

use sqlparser::ast::Ident;
use weir_api::{Error, Result};
use weir_record::Type;

use super::types::Typed;
use super::{Relation, columns_of, is_same_name};
use crate::eval::Expr;

#[derive(Clone, Default)]
pub struct Scope {
    pub columns: Vec<Column>,
    pub tables: Vec<String>,
    pub is_open: bool,
    /// The results, which `ORDER BY` sees before the columns.
    pub aliases: Vec<(String, Typed)>,
}

#[derive(Clone)]
pub struct Column {
    pub table: String,
    pub name: String,
    pub kind: Type,
}

impl Scope {
    pub fn of(relation: &Relation, table: &str) -> Self {
        let column =
            |(name, kind): (&str, &Type)| Column { table: table.into(), name: name.into(), kind: kind.clone() };
        let columns = columns_of(&relation.plan.schema).map(column).collect();
        Self { columns, tables: vec![table.into()], is_open: relation.is_open, aliases: Vec::new() }
    }

    pub fn append(&mut self, other: Self) -> Result<()> {
        if let Some(table) = other.tables.iter().find(|table| !table.is_empty() && self.has_table(table)) {
            return Err(Error::invalid(format!("two tables are named `{table}`; give one an alias")));
        }
        self.columns.extend(other.columns);
        self.tables.extend(other.tables);
        self.is_open |= other.is_open;
        Ok(())
    }

    pub fn has_table(&self, name: &str) -> bool {
        self.tables.iter().any(|table| is_same_name(table, name))
    }

    pub fn named_types(&self) -> impl Iterator<Item = (&str, &Type)> {
        self.columns.iter().map(|column| (column.name.as_str(), &column.kind))
    }

    /// The names and values of one table's columns, or of all.
    pub fn star(&self, table: Option<&str>) -> impl Iterator<Item = (&str, Typed)> {
        let all = self.columns.iter().enumerate();
        all.filter(move |(_, column)| table.is_none_or(|table| is_same_name(table, &column.table)))
            .map(|(index, column)| (column.name.as_str(), Typed::new(Expr::Column(index), column.kind.clone())))
    }

    /// Letter case matters only between names that differ in nothing else.
    pub fn find(&self, table: Option<&str>, name: &Ident) -> Result<Typed> {
        let name = name.value.as_str();
        let aliases = self.aliases.iter().filter(|(alias, _)| table.is_none() && is_same_name(alias, name));
        if let Some((_, result)) = aliases.min_by_key(|(alias, _)| alias != name) {
            return Ok(result.clone());
        }
        let mut found: Vec<_> = self.star(table).filter(|(own, _)| is_same_name(own, name)).collect();
        if found.iter().any(|(own, _)| *own == name) {
            found.retain(|(own, _)| *own == name);
        }
        match found.pop() {
            Some((_, only)) if found.is_empty() => Ok(only),
            Some(_) => Err(Error::invalid(format!("the column name `{name}` is ambiguous"))),
            None if self.is_open => Ok(Typed::new(Expr::Unknown(name.to_lowercase()), Type::Any)),
            None => {
                let known: Vec<_> = self.star(table).take(20).map(|(name, _)| name).collect();
                Err(Error::invalid(format!("there is no column `{name}` among ({})", known.join(", "))))
            }
        }
    }
}
