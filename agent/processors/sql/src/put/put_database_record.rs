use std::time::Instant;

use weir_api::prelude::*;
use weir_record::{Reader, ReaderService, Record, RecordPath, Value};

use super::plan::{Mapping, Operation, Plan, Table};
use super::{Change, Committing, Putter};
use crate::arguments::{sql_property, text_of};
use crate::database::{Fault, Lease, Pool, statements};

/// How long a table's columns are taken for granted.
const TABLE_LIFE: Duration = Duration::from_secs(60);
const MOST_PLANS: usize = 32;

/// Inserts, updates or deletes a row for each record.
///
/// Records stream, so an item may have any size. All of its records are stored, or none. Up to 1,000 items share a
/// transaction; one that the database rejects fails alone, and outages hold the queue, as for PutSQL. So does a table
/// that does not exist, unless its name comes from attributes.
///
/// Values are bound and names quoted. Decimals and text reach the database as they are spelt. A whole number for a date
/// or time is milliseconds since 1970. Nested values are JSON, or arrays for PostgreSQL's array columns. A field that a
/// record lacks is left out, so its column keeps its default or its value, where NiFi writes a null. Generated columns
/// are left out too. A table's columns are read anew each minute and after a failure.
///
/// Tested against PostgreSQL, MariaDB and SQLite, reading back with their own clients.
#[derive(Processor)]
#[route(success, "All the records are committed.", role = done)]
#[route(retry, "The item may succeed later, as after a deadlock.")]
#[route(failure, "The item cannot be read, or the database rejects a record.")]
#[writes("putdatabaserecord.error", "Why it failed.")]
#[inert("Database Type", "the connection tells the database", alias = "db-type")]
#[inert("Quote Column Identifiers", "they always are", alias = "put-db-record-quoted-identifiers")]
#[inert("Maximum Batch Size", "up to 1,000 statements travel together", alias = "put-db-record-max-batch-size")]
#[refused("Database Dialect Service", "the connection tells the database")]
pub struct PutDatabaseRecord {
    /// Reads the content.
    #[property(alias = "put-db-record-record-reader")]
    record_reader: Service<ReaderService>,
    /// The database.
    #[property(name = "Database Connection Pooling Service", alias = "put-db-record-dcbp-service")]
    pool: Service<Pool>,
    /// What each record does.
    #[property(alias = "put-db-record-statement-type")]
    statement_type: Kind,
    /// Where a record says what it does: a statement type, or Debezium's `c`, `r`, `u` or `d`.
    #[property]
    statement_type_record_path: Option<RecordPath>,
    /// Selects the records to store, inside each record that is read.
    #[property]
    data_record_path: Option<RecordPath>,
    /// The catalog, which for MySQL is the database.
    #[property(alias = "Catalog Name", alias = "put-db-record-catalog-name")]
    database_name: Option<Expr>,
    /// The schema.
    #[property(alias = "put-db-record-schema-name")]
    schema_name: Option<Expr>,
    /// The table.
    #[property(alias = "put-db-record-table-name")]
    table_name: Expr,
    /// Takes these three names in exactly their case. Otherwise PostgreSQL reads a plain word in lower case.
    #[property(alias = "put-db-record-quoted-table-identifiers", default = "false")]
    quote_table_identifiers: bool,
    /// The columns that find the row to update, separated by commas. Unset, the primary key does. MySQL upserts by any
    /// unique key.
    #[property(alias = "put-db-record-update-keys")]
    update_keys: Option<Expr>,
    /// The columns that find the row to delete. Unset, all of the record's fields do.
    #[property]
    delete_keys: Option<Expr>,
    /// The field with the statement to run, for an item whose `statement.type` is `SQL`.
    #[property(name = "Field Containing SQL", alias = "put-db-record-field-containing-sql")]
    sql_field: Option<Expr>,
    /// Cuts that field at its semicolons. `\;` is a semicolon inside a statement.
    #[property(
        name = "Allow Multiple SQL Statements",
        alias = "put-db-record-allow-multiple-statements",
        default = "false"
    )]
    splits_sql: bool,
    /// Statements to run before each item's records, separated by semicolons.
    #[property(name = "Pre-Processing SQL")]
    before: Option<Expr>,
    /// Statements to run after them.
    #[property(name = "Post-Processing SQL")]
    after: Option<Expr>,
    /// The longest that a statement may take. Zero sets no limit. MySQL, unlike MariaDB, limits only queries.
    #[property(alias = "put-db-record-query-timeout", default = "0 seconds", expand)]
    max_wait_time: Duration,
    /// Of how many tables the columns are remembered.
    #[property(default = "100")]
    table_schema_cache_size: usize,
    #[property(flatten)]
    mapping: Mapping,
    #[property(flatten)]
    committing: Committing,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Adds a row.
    #[choice(name = "INSERT")]
    Insert,
    /// Adds a row, unless its key is taken.
    #[choice(name = "INSERT_IGNORE")]
    InsertIgnore,
    /// Adds a row, or updates the one with its key.
    #[choice(name = "UPSERT")]
    Upsert,
    /// Updates the row with its key.
    #[choice(name = "UPDATE")]
    Update,
    /// Deletes the rows that match.
    #[choice(name = "DELETE")]
    Delete,
    /// The attribute `statement.type` names one of these, or `SQL`.
    #[choice(name = "Use statement.type Attribute")]
    Attribute,
    /// `Statement Type Record Path` says.
    #[choice(name = "Use Record Path")]
    Path,
}

fn operation(word: &str) -> Result<Operation> {
    Ok(match &*word.trim().to_uppercase() {
        "INSERT" | "C" | "R" => Operation::Insert,
        "INSERT_IGNORE" => Operation::InsertIgnore,
        "UPSERT" => Operation::Upsert,
        "UPDATE" | "U" => Operation::Update,
        "DELETE" | "D" => Operation::Delete,
        _ => return Err(Error::invalid(format!("{word:?} is not a statement type"))),
    })
}

impl Build for PutDatabaseRecord {
    fn build(mut self, setup: &mut Setup<'_>) -> Result<Task> {
        self.mapping.check()?;
        if self.statement_type == Kind::Path && self.statement_type_record_path.is_none() {
            return Err(Error::property("Statement Type Record Path", "the statement type needs it"));
        }
        self.before = sql_property(self.before, "Pre-Processing SQL", setup);
        self.after = sql_property(self.after, "Post-Processing SQL", setup);
        let (pool, time_limit, committing) = (self.pool.clone(), self.max_wait_time, self.committing);
        let (reader, name) = (self.record_reader.reader(), setup.name().to_owned());
        let change = Box::new(Storing { settings: self, reader, name, tables: Vec::new(), values: Vec::new() });
        Ok(Putter { pool, time_limit, committing, success: Self::SUCCESS, retry: Some(Self::RETRY), change }.task(1000))
    }
}

struct Known {
    /// The catalog, schema and table as the item gave them.
    written: [String; 3],
    since: Instant,
    table: Table,
    plans: Vec<Plan>,
}

struct Storing {
    settings: PutDatabaseRecord,
    reader: Reader,
    name: String,
    tables: Vec<Known>,
    values: Vec<Value>,
}

impl Storing {
    /// The index of the item's table among those that are known.
    fn table(&mut self, lease: &mut Lease<'_>, item: &Item) -> Result<usize> {
        let PutDatabaseRecord { database_name, schema_name, table_name, .. } = &self.settings;
        let written = [text_of(database_name, item)?, text_of(schema_name, item)?, table_name.text(item)?];
        self.tables.retain(|known| known.since.elapsed() < TABLE_LIFE);
        if let Some(index) = self.tables.iter().position(|known| known.written == written) {
            return Ok(index);
        }
        let (flavor, mut parts) = (lease.flavor(), Vec::new());
        for name in written[..2].iter().filter(|name| !name.trim().is_empty()).chain(&written[2..]) {
            parts.extend(flavor.parts(name, self.settings.quote_table_identifiers)?);
        }
        let table = Table { flavor, name: flavor.join(&parts), columns: lease.columns(&parts)? };
        if table.columns.is_empty() {
            let is_fixed =
                database_name.iter().chain(schema_name).chain([table_name]).all(|it| it.constant().is_some());
            let message = format!("there is no table {} that this user may see", table.name);
            return Err(if is_fixed { Error::unavailable(message) } else { Error::invalid(message) });
        }
        self.tables.drain(..(self.tables.len() + 1).saturating_sub(self.settings.table_schema_cache_size.max(1)));
        self.tables.push(Known { written: written.map(Into::into), since: Instant::now(), table, plans: Vec::new() });
        Ok(self.tables.len() - 1)
    }

    /// Without a `fixed` operation, each record names its own.
    fn store(&mut self, lease: &mut Lease<'_>, item: &Item, fixed: Option<Operation>) -> Result<()> {
        let index = self.table(lease, item)?;
        let (Known { table, plans, .. }, settings) = (&mut self.tables[index], &self.settings);
        let (update_keys, delete_keys) = (text_of(&settings.update_keys, item)?, text_of(&settings.delete_keys, item)?);
        let mut store = |operation, record: &Record| {
            let keys = if operation == Operation::Delete { &delete_keys } else { &update_keys };
            let index = match plans.iter().position(|plan| plan.suits(operation, keys, record)) {
                Some(index) => index,
                None => {
                    plans.truncate(MOST_PLANS);
                    plans.insert(0, settings.mapping.plan(table, operation, keys, record, &self.name)?);
                    0
                }
            };
            settings.mapping.bind(table, &plans[index], record, &mut self.values)?;
            lease.enqueue(&plans[index].sql, &self.values)
        };
        // Not `each`, which would blame this record for what the server says of an earlier one.
        let mut records = self.reader.open(item)?;
        while let Some(record) = records.next()? {
            let operation = match (fixed, &settings.statement_type_record_path) {
                (Some(fixed), _) => fixed,
                (None, Some(path)) => operation(&path.first(record)?.unwrap_or_default().to_text())?,
                (None, None) => return Err(Error::invalid("there is no `Statement Type Record Path`")),
            };
            let Some(path) = &settings.data_record_path else {
                store(operation, record)?;
                continue;
            };
            let selected = path.values(record)?;
            if selected.is_empty() {
                return Err(Error::invalid("`Data Record Path` selects nothing"));
            }
            for value in &selected {
                for element in if let Value::Array(elements) = value { elements } else { std::slice::from_ref(value) } {
                    let Value::Record(record) = element else {
                        return Err(Error::invalid("`Data Record Path` selects something that is no record"));
                    };
                    store(operation, record)?;
                }
            }
        }
        Ok(())
    }

    fn run_fields(&mut self, lease: &mut Lease<'_>, item: &Item) -> Result<()> {
        let field = text_of(&self.settings.sql_field, item)?;
        self.reader.open(item)?.each(|record| match record.get(&field).as_str().filter(|sql| !sql.trim().is_empty()) {
            Some(script) if self.settings.splits_sql => statements(script).iter().try_for_each(|sql| lease.run(sql)),
            Some(sql) => lease.run(sql),
            None => Err(Error::invalid(format!("there is no statement in `Field Containing SQL`, which is {field:?}"))),
        })
    }

    fn runs_fields(&self, item: &Item) -> bool {
        self.settings.statement_type == Kind::Attribute
            && item.get("statement.type").is_some_and(|word| word.eq_ignore_ascii_case("SQL"))
    }
}

fn run_script(script: &Option<Expr>, lease: &mut Lease<'_>, item: &Item) -> Result<()> {
    let Some(script) = script else { return Ok(()) };
    statements(&script.text(item)?).iter().try_for_each(|sql| lease.run(sql))
}

impl Change for Storing {
    fn apply(&mut self, lease: &mut Lease<'_>, item: &mut Item) -> Result<()> {
        run_script(&self.settings.before, lease, item)?;
        match self.settings.statement_type {
            Kind::Insert => self.store(lease, item, Some(Operation::Insert)),
            Kind::InsertIgnore => self.store(lease, item, Some(Operation::InsertIgnore)),
            Kind::Upsert => self.store(lease, item, Some(Operation::Upsert)),
            Kind::Update => self.store(lease, item, Some(Operation::Update)),
            Kind::Delete => self.store(lease, item, Some(Operation::Delete)),
            Kind::Path => self.store(lease, item, None),
            Kind::Attribute if self.runs_fields(item) => self.run_fields(lease, item),
            Kind::Attribute => match item.get("statement.type").unwrap_or_default() {
                word if word.eq_ignore_ascii_case("Use Record Path") => self.store(lease, item, None),
                word => self.store(lease, item, Some(operation(&word)?)),
            },
        }?;
        run_script(&self.settings.after, lease, item)
    }

    fn needs_own_transaction(&self, item: &Item) -> bool {
        self.settings.before.is_some() || self.settings.after.is_some() || self.runs_fields(item)
    }

    fn blame(&mut self, _: &mut Item, error: Error, _: Option<Fault>) -> Error {
        self.tables.clear();
        error.noted_in("putdatabaserecord.error")
    }
}
