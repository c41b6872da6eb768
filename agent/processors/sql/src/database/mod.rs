//! One blocking interface to three kinds of database.

mod catalog;
mod mysql;
mod mysql_login;
mod mysql_values;
mod pool;
mod postgres;
mod postgres_login;
mod security;
mod sqlite;
mod syntax;
mod target;
mod wire;

use std::time::Duration;

use weir_api::Result;
use weir_record::{Type, Value};

pub use catalog::TableColumn;
pub use pool::{Lease, Limits, Pool};
pub use syntax::{first_word, statements};
pub use target::{Parameters, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    Postgres,
    /// And MariaDB.
    MySql,
    Sqlite,
}

/// Decimals are `Number`s, and dates and times are `String`s, as the server spells them. A decimal without a declared
/// size has the precision 0.
pub struct Column {
    pub name: String,
    pub kind: Type,
}

/// Takes the results of a statement as they arrive. An error ends the connection.
pub trait Rows {
    fn begin(&mut self, _columns: &[Column]) -> Result<()> {
        Ok(())
    }

    fn row(&mut self, values: &mut [Value]) -> Result<()>;
}

impl Rows for Vec<Vec<Value>> {
    fn row(&mut self, values: &mut [Value]) -> Result<()> {
        self.push(values.to_vec());
        Ok(())
    }
}

/// Wants no rows.
impl Rows for () {
    fn row(&mut self, _: &mut [Value]) -> Result<()> {
        Ok(())
    }
}

/// What the server said of a failed statement, beside its message.
pub struct Fault {
    pub code: i32,
    pub state: String,
}

/// A statement has a `?` for each value. An error is *invalid* if the statement or its values are at fault, *refused*
/// for a missing right or a time-out, and *unavailable* for all that passes, such as a deadlock.
pub trait Connection: Send {
    /// Runs what is queued, and then this.
    fn query(&mut self, sql: &str, values: &[Value], rows: &mut dyn Rows) -> Result<()>;

    /// Sends a statement without waiting for its outcome, which a later call may report. Only in a transaction.
    fn enqueue(&mut self, sql: &str, values: &[Value]) -> Result<()>;

    /// Waits for the outcome of all that is queued.
    fn flush(&mut self) -> Result<()>;

    /// Bounds the time of each statement. Zero lifts the bound.
    fn limit(&mut self, time: Duration) -> Result<()>;

    /// Runs a statement, and returns the key of the row that it added.
    fn insert(&mut self, sql: &str, values: &[Value]) -> Result<Option<Value>>;

    /// Whether it is sound, and outside a transaction.
    fn is_idle(&self) -> bool;

    fn take_fault(&mut self) -> Option<Fault>;
}

/// Queued statements leave together once they are this many, or this large.
const MOST_QUEUED: usize = 1000;
const MOST_QUEUED_BYTES: usize = 256 * 1024;

fn check_count(places: usize, values: &[Value]) -> Result<()> {
    if places == values.len() {
        return Ok(());
    }
    Err(weir_api::Error::invalid(format!("the statement takes {places} values, but {} are given", values.len())))
}
