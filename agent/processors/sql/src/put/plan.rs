//! The statement that stores records with some fields in some table.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use weir_api::prelude::*;
use weir_record::{Formats, Record, Schema, Type, Value};

use crate::database::{Flavor, TableColumn};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Insert,
    InsertIgnore,
    Upsert,
    Update,
    Delete,
}

#[derive(Properties)]
pub struct Mapping {
    /// Matches fields to columns without regard to case and to what the strategy removes. An exact match comes first.
    #[property(alias = "put-db-record-translate-field-names", default = "true")]
    translate_field_names: bool,
    /// What is removed from both names.
    #[property(name = "Column Name Translation Strategy", default = "REMOVE_UNDERSCORE")]
    strategy: Translation,
    /// What the strategy `PATTERN` removes.
    #[property(name = "Column Name Translation Pattern")]
    pattern: Option<Regex>,
    /// What a field without a column does.
    #[property(alias = "put-db-record-unmatched-field-behavior", default = "Ignore Unmatched Fields")]
    unmatched_field_behavior: ExtraField,
    /// What a column does that needs a value and has no field.
    #[property(alias = "put-db-record-unmatched-column-behavior", default = "Fail on Unmatched Columns")]
    unmatched_column_behavior: ExtraColumn,
    /// How text is read for a binary column.
    #[property(alias = "put-db-record-binary-format", default = "UTF-8")]
    binary_string_format: Binary,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum Translation {
    /// Underscores.
    #[choice(name = "REMOVE_UNDERSCORE")]
    Underscores,
    /// Spaces.
    #[choice(name = "REMOVE_SPACE")]
    Spaces,
    /// Both.
    #[choice(name = "REMOVE_UNDERSCORE_AND_SPACE", alias = "Remove Underscores and Spaces")]
    Both,
    /// All but letters and digits.
    #[choice(name = "REMOVE_ALL_SPECIAL_CHAR", alias = "Remove Regular Expression Characters")]
    Signs,
    /// What the pattern matches.
    #[choice(name = "PATTERN", alias = "Regular Expression")]
    Pattern,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum ExtraField {
    /// It is left out.
    #[choice(name = "Ignore Unmatched Fields")]
    Ignore,
    /// The item fails.
    #[choice(name = "Fail on Unmatched Fields")]
    Fail,
}

#[derive(Choice, Clone, Copy)]
enum ExtraColumn {
    /// The database decides.
    #[choice(name = "Ignore Unmatched Columns")]
    Ignore,
    /// The same, with a warning.
    #[choice(name = "Warn on Unmatched Columns")]
    Warn,
    /// The item fails.
    #[choice(name = "Fail on Unmatched Columns")]
    Fail,
}

#[derive(Choice, Clone, Copy)]
enum Binary {
    /// Its own bytes.
    #[choice(name = "UTF-8")]
    Text,
    /// As hex digits.
    Hexadecimal,
    /// As Base64.
    Base64,
}

pub struct Table {
    pub flavor: Flavor,
    /// Quoted.
    pub name: String,
    pub columns: Vec<TableColumn>,
}

pub struct Plan {
    operation: Operation,
    keys: String,
    schema: Arc<Schema>,
    is_missing: Vec<bool>,
    pub sql: String,
    /// For each `?`, its field and its column.
    places: Vec<(usize, usize)>,
}

impl Plan {
    pub fn suits(&self, operation: Operation, keys: &str, record: &Record) -> bool {
        (self.operation, &*self.keys) == (operation, keys)
            && (Arc::ptr_eq(&self.schema, record.schema()) || self.schema.has_names_of(record.schema()))
            && record.values().iter().map(|value| matches!(value, Value::Missing)).eq(self.is_missing.iter().copied())
    }
}

impl Mapping {
    pub fn check(&self) -> Result<()> {
        if self.strategy == Translation::Pattern && self.pattern.is_none() {
            return Err(Error::property("Column Name Translation Pattern", "the strategy needs a pattern"));
        }
        Ok(())
    }

    fn translate(&self, name: &str) -> Result<String> {
        let kept = match (self.strategy, &self.pattern) {
            _ if !self.translate_field_names => return Ok(name.to_owned()),
            (Translation::Pattern, Some(pattern)) => pattern.replace(name, "", usize::MAX)?.into_owned(),
            (Translation::Underscores | Translation::Pattern, _) => name.replace('_', ""),
            (Translation::Spaces, _) => name.replace(' ', ""),
            (Translation::Both, _) => name.replace(['_', ' '], ""),
            (Translation::Signs, _) => name.replace(|it: char| !it.is_alphanumeric(), ""),
        };
        Ok(kept.to_uppercase())
    }

    /// `keys` names the columns that find a row; if it is empty, the primary key does. Warnings go to `log`.
    pub fn plan(&self, table: &Table, operation: Operation, keys: &str, record: &Record, log: &str) -> Result<Plan> {
        let Table { name, columns, .. } = table;
        let translated = columns.iter().map(|column| self.translate(&column.name)).collect::<Result<Vec<_>>>()?;
        let find = |name: &str| {
            let loose = self.translate(name)?;
            let exact = columns.iter().position(|column| column.name == name);
            Result::<_>::Ok(exact.or_else(|| translated.iter().position(|own| *own == loose)))
        };
        let mut matched: Vec<(usize, usize)> = Vec::new();
        for (index, (field, _)) in record.iter().enumerate().filter(|(_, (_, value))| **value != Value::Missing) {
            match find(field)? {
                Some(column) if matched.iter().any(|place| place.1 == column) => {
                    return Err(Error::invalid(format!("two fields match the column `{}`", columns[column].name)));
                }
                Some(column) => matched.extend((!columns[column].is_computed).then_some((index, column))),
                None if self.unmatched_field_behavior == ExtraField::Ignore => {}
                None => return Err(Error::invalid(format!("{name} has no column for the field `{field}`"))),
            }
        }
        if matched.is_empty() {
            return Err(Error::invalid(format!("no field matches a column of {name}")));
        }
        let named = keys.split(',').map(|key| key.trim().trim_matches(['"', '`'])).filter(|key| !key.is_empty());
        let named = named.map(|key| find(key)?.ok_or_else(|| Error::invalid(format!("{name} has no column `{key}`"))));
        let mut key_columns = named.collect::<Result<Vec<_>>>()?;
        if key_columns.is_empty() && operation == Operation::Delete {
            key_columns = matched.iter().map(|place| place.1).collect();
        } else if key_columns.is_empty() {
            key_columns = (0..columns.len()).filter(|&index| columns[index].is_key).collect();
        }
        if key_columns.is_empty() && matches!(operation, Operation::Update | Operation::Upsert) {
            return Err(Error::invalid(format!("{name} has no primary key, and `Update Keys` names none")));
        }
        let finds_rows = matches!(operation, Operation::Update | Operation::Delete);
        for (index, column) in columns.iter().enumerate().filter(|(index, _)| matched.iter().all(|it| it.1 != *index)) {
            let message = format!("there is no field for the column `{}` of {name}", column.name);
            match self.unmatched_column_behavior {
                // With part of its key, the statement would hit other rows too.
                _ if finds_rows && key_columns.contains(&index) => return Err(Error::invalid(message)),
                ExtraColumn::Fail if column.is_required && !finds_rows => return Err(Error::invalid(message)),
                ExtraColumn::Warn if column.is_required && !finds_rows => log::warn!(target: log, "{message}"),
                _ => {}
            }
        }
        let (sql, places) = table.statement(operation, matched, &key_columns)?;
        let is_missing = record.values().iter().map(|value| *value == Value::Missing).collect();
        Ok(Plan { operation, keys: keys.to_owned(), schema: Arc::clone(record.schema()), is_missing, sql, places })
    }

    pub fn bind(&self, table: &Table, plan: &Plan, record: &Record, values: &mut Vec<Value>) -> Result<()> {
        values.resize(plan.places.len(), Value::Null);
        for (&(field, column), bound) in plan.places.iter().zip(values) {
            let (column, value) = (&table.columns[column], &record.values()[field]);
            let converted = self.convert(value, &column.kind);
            match (converted.map_err(|error| error.context(format_args!("column `{}`", column.name)))?, value) {
                (Some(converted), _) => *bound = converted,
                (None, Value::String(text)) => bound.set_str(text),
                (None, _) => bound.clone_from(value),
            }
        }
        Ok(())
    }

    /// `None` leaves the value to the database as it is.
    fn convert(&self, value: &Value, kind: &Type) -> Result<Option<Value>> {
        Ok(match (kind, value) {
            (Type::Bytes, Value::String(text)) => Some(Value::Bytes(match self.binary_string_format {
                Binary::Text => text.as_bytes().to_vec(),
                Binary::Hexadecimal => hex::decode(text).or_invalid("it is not hexadecimal")?,
                Binary::Base64 => BASE64_STANDARD.decode(text).or_invalid("it is not Base64")?,
            })),
            (Type::Bytes, Value::Array(elements)) => {
                let byte =
                    |it: &Value| it.as_i64().filter(|whole| (-128..256).contains(whole)).map(|whole| whole as u8);
                elements.iter().map(byte).collect::<Option<_>>().map(Value::Bytes)
            }
            (Type::Array(_), Value::Array(_)) => Some(array_literal(value).into()),
            (Type::Long, Value::Bool(truth)) => Some(Value::Int((*truth).into())),
            (Type::Long, Value::Double(_) | Value::Number(_)) => value.as_i64().map(Value::Int),
            (Type::Date | Type::Time | Type::Timestamp, Value::Int(_)) => {
                Some(Formats::default().parse(&value.to_text(), kind).map_err(Error::invalid)?)
            }
            // MySQL reads no offset, and PostgreSQL drops it for a column without a zone.
            (Type::Timestamp, Value::String(text)) => text.parse().ok().map(Value::Timestamp),
            _ => None,
        })
    }
}

fn array_literal(value: &Value) -> String {
    match value {
        Value::Null | Value::Missing => "NULL".into(),
        Value::Array(elements) => format!("{{{}}}", elements.iter().map(array_literal).collect::<Vec<_>>().join(",")),
        other => format!("\"{}\"", other.to_text().replace('\\', "\\\\").replace('"', "\\\"")),
    }
}

impl Table {
    fn statement(
        &self,
        operation: Operation,
        matched: Vec<(usize, usize)>,
        keys: &[usize],
    ) -> Result<(String, Vec<(usize, usize)>)> {
        let (table, quoted) = (&self.name, |column: usize| self.flavor.quote(&self.columns[column].name));
        let list = |places: &[(usize, usize)], between, term: &dyn Fn(String) -> String| {
            places.iter().map(|place| term(quoted(place.1))).collect::<Vec<_>>().join(between)
        };
        let (finding, others): (Vec<_>, Vec<_>) = matched.iter().copied().partition(|place| keys.contains(&place.1));
        let conflict = match keys {
            [] => String::new(),
            _ => format!("({}) ", keys.iter().map(|&key| quoted(key)).collect::<Vec<_>>().join(", ")),
        };
        let ending = match (operation, self.flavor) {
            (Operation::Update, _) if others.is_empty() => return Err(Error::invalid("the record has only its key")),
            (Operation::Update, _) => {
                let equal = |column| format!("{column} = ?");
                let sql = format!(
                    "UPDATE {table} SET {} WHERE {}",
                    list(&others, ", ", &equal),
                    list(&finding, " AND ", &equal)
                );
                return Ok((sql, [others, finding].concat()));
            }
            (Operation::Delete, flavor) => {
                // A primary key is never null, and only `=` lets PostgreSQL use its index.
                let term = |place: &(usize, usize)| match flavor {
                    _ if self.columns[place.1].is_key => format!("{} = ?", quoted(place.1)),
                    Flavor::MySql => format!("{} <=> ?", quoted(place.1)),
                    _ => format!("{} IS NOT DISTINCT FROM ?", quoted(place.1)),
                };
                let condition = finding.iter().map(term).collect::<Vec<_>>().join(" AND ");
                return Ok((format!("DELETE FROM {table} WHERE {condition}"), finding));
            }
            (Operation::Insert, _) => String::new(),
            (Operation::Upsert, Flavor::MySql) if !others.is_empty() => {
                format!(" ON DUPLICATE KEY UPDATE {}", list(&others, ", ", &|it| format!("{it} = VALUES({it})")))
            }
            (Operation::Upsert, _) if !others.is_empty() => {
                format!(
                    " ON CONFLICT {conflict}DO UPDATE SET {}",
                    list(&others, ", ", &|it| format!("{it} = EXCLUDED.{it}"))
                )
            }
            // `INSERT IGNORE` would also cut values that do not fit.
            (_, Flavor::MySql) => {
                format!(" ON DUPLICATE KEY UPDATE {}", list(&matched[..1], "", &|it| format!("{it} = {it}")))
            }
            _ => format!(" ON CONFLICT {conflict}DO NOTHING"),
        };
        let (names, places) = (list(&matched, ", ", &|name| name), list(&matched, ", ", &|_| "?".into()));
        Ok((format!("INSERT INTO {table} ({names}) VALUES ({places}){ending}"), matched))
    }
}
