//! A place in the order of the maximum-value columns.

use serde::{Deserialize, Serialize};
use weir_api::prelude::*;
use weir_record::Value;

use crate::database::{Flavor, Lease};

/// The value of one column, as it is stored.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Mark {
    Null,
    Int(i64),
    Real(f64),
    Number(String),
    Text(String),
    Bytes(Vec<u8>),
}

impl Mark {
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null | Value::Missing => Self::Null,
            Value::Bool(truth) => Self::Int((*truth).into()),
            Value::Int(whole) => Self::Int(*whole),
            Value::Float(float) => Self::Real((*float).into()),
            Value::Double(double) => Self::Real(*double),
            Value::Number(digits) => Self::Number(digits.to_string()),
            Value::Bytes(bytes) => Self::Bytes(bytes.clone()),
            other => Self::Text(other.to_text().into_owned()),
        }
    }

    pub fn value(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Int(whole) => Value::Int(*whole),
            Self::Real(real) => Value::Double(*real),
            Self::Number(digits) => Value::Number(digits.into()),
            Self::Text(text) => text.as_str().into(),
            Self::Bytes(bytes) => Value::Bytes(bytes.clone()),
        }
    }

    /// Whether a database may take the two as equal, though they are spelt differently.
    pub fn may_equal(&self, value: &Value) -> bool {
        fn folded(text: &str) -> impl Iterator<Item = char> {
            text.trim_end().chars().flat_map(char::to_lowercase)
        }
        match (self, value) {
            (Self::Text(own), Value::String(other)) => folded(own).eq(folded(other)),
            (Self::Int(own), Value::Int(other)) => own == other,
            (Self::Int(_) | Self::Real(_) | Self::Number(_), Value::Int(_) | Value::Double(_) | Value::Number(_)) => {
                self.value().as_f64() == value.as_f64()
            }
            _ => *self == Self::of(value),
        }
    }
}

/// Quoted columns, by which rows are ordered with nulls first.
pub struct Order {
    pub flavor: Flavor,
    pub columns: Vec<String>,
}

impl Order {
    /// The condition for the rows after `place`, which may be shorter than the order. `spell` gives the SQL of a value.
    pub fn after(&self, place: &[Mark], includes_it: bool, spell: &mut dyn FnMut(Value) -> String) -> String {
        let (mut sql, mut closing) = (String::new(), String::new());
        for (index, (column, mark)) in self.columns.iter().zip(place).enumerate() {
            sql += &match (mark, index + 1 == place.len(), includes_it) {
                (Mark::Null, true, true) => "1=1".into(),
                (Mark::Null, true, false) => format!("{column} IS NOT NULL"),
                (Mark::Null, false, _) => format!("({column} IS NOT NULL OR "),
                (_, true, true) => format!("{column} >= {}", spell(mark.value())),
                (_, true, false) => format!("{column} > {}", spell(mark.value())),
                // In this form an index on the first column is used.
                (_, false, _) => {
                    format!("{column} >= {} AND ({column} > {} OR ", spell(mark.value()), spell(mark.value()))
                }
            };
            closing.extend((index > 0).then_some(')'));
        }
        if sql.is_empty() { "1=1".into() } else { sql + &closing }
    }

    /// Like [`after`](Self::after), with the values written out.
    pub fn literally_after(&self, place: &[Mark], includes_it: bool) -> String {
        self.after(place, includes_it, &mut |value| self.flavor.literal(&value))
    }

    /// What follows `ORDER BY`. Where the first column `may_be_null`, PostgreSQL cannot follow an ordinary index.
    pub fn clause(&self, is_descending: bool, may_be_null: bool) -> String {
        let term = |(index, column): (usize, &String)| {
            let places_nulls = self.flavor == Flavor::Postgres && (index > 0 || may_be_null);
            let suffix = match (is_descending, places_nulls) {
                (false, false) => "",
                (false, true) => " NULLS FIRST",
                (true, false) => " DESC",
                (true, true) => " DESC NULLS LAST",
            };
            format!("{column}{suffix}")
        };
        self.columns.iter().enumerate().map(term).collect::<Vec<_>>().join(", ")
    }

    /// The place of the last row whose first column has a value.
    pub fn last(&self, lease: &mut Lease<'_>, table: &str, condition: &str) -> Result<Option<Vec<Mark>>> {
        let (columns, first, order) = (self.columns.join(", "), &self.columns[0], self.clause(true, false));
        let sql =
            format!("SELECT {columns} FROM {table} WHERE {condition} AND {first} IS NOT NULL ORDER BY {order} LIMIT 1");
        Ok(lease.select(&sql, &[])?.first().map(|row| row.iter().map(Mark::of).collect()))
    }

    /// The place that the properties `initial.maxvalue.COLUMN` give.
    pub fn initial(&self, properties: &Dynamic<Expr>, item: &Item) -> Result<Vec<Mark>> {
        let mut place = vec![None; self.columns.len()];
        for (name, value) in properties {
            let column = name.strip_prefix("initial.maxvalue.").and_then(|column| self.flavor.name(column).ok());
            let column = column.ok_or_else(|| Error::invalid(format!("`{name}` is not `initial.maxvalue.COLUMN`")))?;
            let value = value.text(item)?;
            if let Some(index) = self.columns.iter().position(|own| own.eq_ignore_ascii_case(&column)) {
                // MiNiFi C++ puts the value into the query as it is, so flows have quotes around text.
                let text = value.strip_prefix('\'').and_then(|it| it.strip_suffix('\'')).unwrap_or(&value);
                place[index] = (!text.is_empty()).then(|| Mark::Text(text.to_owned()));
            }
        }
        if !place.is_sorted_by_key(Option::is_none) {
            return Err(Error::invalid("a column has an initial value, but one before it has none"));
        }
        Ok(place.into_iter().flatten().collect())
    }

    /// Whether no two rows can have the same place.
    pub fn covers(&self, primary_key: &[String]) -> bool {
        !primary_key.is_empty() && primary_key.iter().all(|key| self.has(key))
    }

    pub fn has(&self, column: &str) -> bool {
        self.columns
            .iter()
            .any(|own| own == column || self.flavor != Flavor::Postgres && own.eq_ignore_ascii_case(column))
    }

    /// The key of the state for `table`. Another table or order starts afresh.
    pub fn state_key(&self, table: &str) -> String {
        format!("cursor/1/{table}/{}", self.columns.join(","))
    }
}

/// A user's condition, made safe to join with `AND`.
pub fn enclosed(condition: &str) -> String {
    match condition.trim() {
        "" => "1=1".into(),
        commented if commented.contains("--") => format!("({commented}\n)"),
        plain => format!("({plain})"),
    }
}
