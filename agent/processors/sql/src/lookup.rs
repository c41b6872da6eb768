//! The two lookup services.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use weir_api::Subject;
use weir_api::prelude::*;
use weir_record::{Entries, Lookup, LookupService, Record, Value};

use crate::database::{Column, Flavor, Pool, Rows};
use crate::fetch::{Shape, Typing, selection};

/// Finds the row whose key column equals the coordinate `key`, as a record. Of several rows, one is taken.
///
/// Each look-up that the cache does not answer is one query, with the key bound. Decimals are exact numbers, and dates
/// and times are text as the database spells them. A key that the column's type cannot hold finds nothing in
/// PostgreSQL; MySQL converts it by its own rules. Tested with LookupRecord against PostgreSQL, MariaDB and SQLite.
#[derive(Service)]
#[inert("Default Decimal Precision", "decimals keep their own digits", alias = "dbf-default-precision")]
#[inert("Default Decimal Scale", "decimals keep their own digits", alias = "dbf-default-scale")]
pub struct DatabaseRecordLookupService {
    #[property(flatten)]
    table: Table,
    /// The columns of the record, separated by commas. Unset, it has all.
    #[property(alias = "dbrecord-lookup-value-columns")]
    lookup_value_columns: Option<Expr>,
}

/// Finds one column of the row whose key column equals the coordinate `key`, as text. A null is not found.
///
/// All else is as for DatabaseRecordLookupService. Tested with LookupRecord against PostgreSQL, MariaDB and SQLite.
#[derive(Service)]
pub struct SimpleDatabaseLookupService {
    #[property(flatten)]
    table: Table,
    /// The column with the value.
    #[property]
    lookup_value_column: Expr,
}

#[derive(Properties)]
#[inert("Clear Cache on Enabled", "the cache always starts empty", alias = "dbrecord-lookup-clear-cache-on-enabled")]
struct Table {
    /// The database.
    #[property(name = "Database Connection Pooling Service", alias = "dbrecord-lookup-dbcp-service")]
    pool: Service<Pool>,
    /// The table or view.
    #[property(alias = "dbrecord-lookup-table-name")]
    table_name: Expr,
    /// The column with the key.
    #[property(alias = "dbrecord-lookup-key-column", expand)]
    lookup_key_column: String,
    /// How many found rows to keep. The oldest make room.
    #[property(alias = "dbrecord-lookup-cache-size", default = "0", expand)]
    cache_size: usize,
    /// How long a row is kept. Unset or zero, it is kept until it makes room.
    #[property(expand)]
    cache_expiration: Option<Duration>,
}

impl Provide for DatabaseRecordLookupService {
    type Service = LookupService;

    fn provide(self, _: &mut Setup<'_>) -> Result<LookupService> {
        self.table.service(self.lookup_value_columns, false)
    }
}

impl Provide for SimpleDatabaseLookupService {
    type Service = LookupService;

    fn provide(self, _: &mut Setup<'_>) -> Result<LookupService> {
        self.table.service(Some(self.lookup_value_column), true)
    }
}

impl Table {
    fn service(self, columns: Option<Expr>, is_text: bool) -> Result<LookupService> {
        let key = self.pool.flavor().name(&self.lookup_key_column).or_blame("Lookup Key Column")?;
        Ok(Box::new(Shared(Arc::new(Finder { table: self, key, columns, is_text, cache: Mutex::default() }))))
    }
}

struct Shared(Arc<Finder>);

impl Lookup for Shared {
    fn required_keys(&self) -> Vec<String> {
        vec!["key".into()]
    }

    fn entries(&self, _: &Contents) -> Result<Arc<dyn Entries>> {
        Ok(self.0.clone())
    }

    fn is_slow(&self) -> bool {
        true
    }
}

struct Finder {
    table: Table,
    key: String,
    columns: Option<Expr>,
    is_text: bool,
    cache: Mutex<Cache>,
}

/// A statement and its key, as a literal.
type Question = (String, String);

#[derive(Default)]
struct Cache {
    answers: HashMap<Question, (Instant, Value)>,
    order: VecDeque<Question>,
}

impl Entries for Finder {
    fn find(&self, coordinates: &Record, item: &dyn Subject) -> Result<Option<Value>> {
        let Table { pool, table_name, cache_size, cache_expiration, .. } = &self.table;
        let flavor = pool.flavor();
        let key = match coordinates.get("key") {
            blank if blank.to_text().trim().is_empty() => return Ok(None),
            // With a number, MySQL would compare a column of text as numbers.
            number if number.is_number() && flavor == Flavor::MySql => (*number.to_text()).into(),
            key => key.clone(),
        };
        let (columns, table) = (selection(self.columns.as_ref(), item, flavor)?, flavor.name(&table_name.text(item)?)?);
        let question = (format!("SELECT {columns} FROM {table} WHERE {} = ? LIMIT 1", self.key), flavor.literal(&key));
        let is_fresh =
            |since: &Instant| cache_expiration.is_none_or(|limit| limit.is_zero() || since.elapsed() < limit);
        if let Some((_, answer)) = self.cache.lock().answers.get(&question).filter(|(since, _)| is_fresh(since)) {
            return Ok(Some(answer.clone()));
        }
        let (mut lease, mut found) = (pool.lease(Duration::ZERO)?, Found::default());
        lease.take_fault();
        if let Err(error) = lease.query(&question.0, &[key], &mut found) {
            let is_foreign_key = lease.take_fault().is_some_and(|fault| fault.state.starts_with("22"));
            return if is_foreign_key { Ok(None) } else { Err(error) };
        }
        let answer = match found.record {
            Some(record) if self.is_text => {
                record.values().first().filter(|it| !it.is_null()).map(|it| (*it.to_text()).into())
            }
            record => record.map(Value::Record),
        };
        if let Some(answer) = answer.as_ref().filter(|_| *cache_size > 0) {
            let Cache { answers, order } = &mut *self.cache.lock();
            if answers.insert(question.clone(), (Instant::now(), answer.clone())).is_none() {
                order.push_back(question);
            }
            for oldest in order.drain(..order.len().saturating_sub(*cache_size)) {
                answers.remove(&oldest);
            }
        }
        Ok(answer)
    }
}

#[derive(Default)]
struct Found {
    shape: Shape,
    record: Option<Record>,
}

impl Rows for Found {
    fn begin(&mut self, columns: &[Column]) -> Result<()> {
        self.shape = Shape::new(columns, Typing { has_exact_decimals: true, ..Typing::default() }, None)?;
        Ok(())
    }

    fn row(&mut self, values: &mut [Value]) -> Result<()> {
        self.shape.fill(self.record.get_or_insert_default(), values, true)
    }
}
