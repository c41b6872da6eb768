use std::num::NonZeroUsize;

use weir_api::prelude::*;
use weir_record::Value;

use super::fragments::Fragments;
use super::{Change, Committing, Putter};
use crate::arguments::{read_values, sql_property, statement};
use crate::database::{Fault, Lease, Pool, first_word};

/// Runs one SQL statement for each item.
///
/// The statement's Nth `?` is bound to the attribute `sql.args.N.value`. `sql.args.N.type` may give its JDBC type as a
/// number, such as 4 (integer), 3 (decimal), 12 (text), 93 (timestamp) or -3 (bytes); without one the database reads
/// the text, and a type without a value is a null. `sql.args.N.format` is the pattern of a date or time, which is
/// otherwise ISO 8601 or milliseconds, or `hex` or `base64` for bytes.
///
/// A batch is one transaction. An item that the database rejects fails alone, and the others are stored once. A lost
/// connection, a deadlock, a full disk or a wrong password holds the queue. If the answer to a commit is lost, the
/// batch runs again. A statement that is no `INSERT`, `UPDATE`, `DELETE`, `REPLACE` or `MERGE` runs by itself, outside
/// a transaction. A statement may have 16 MiB.
///
/// Tested against PostgreSQL, MariaDB and SQLite, reading back with their own clients.
#[derive(Processor)]
#[processor(name = "PutSQL")]
#[route(success, "The statement is committed.", role = done)]
#[route(retry, "The statement may succeed later, as after a deadlock.")]
#[route(failure, "The database rejects the statement or its values.")]
#[writes("sql.generated.key", "The key of the new row, with `Obtain Generated Keys`.")]
#[writes("error.message", "Why the statement failed.")]
#[writes("error.code", "The database's own code for that.")]
#[writes("error.sql.state", "The SQLSTATE.")]
#[difference(java = "Values have the types that attributes give.", cpp = "All values are text. There is no `retry`.")]
pub struct PutSql {
    /// The database.
    #[property(
        name = "JDBC Connection Pool",
        alias = "DB Controller Service",
        alias = "Database Connection Pooling Service"
    )]
    pool: Service<Pool>,
    /// The statement. Unset, it is the item's content.
    #[property(name = "SQL Statement", alias = "putsql-sql-statement")]
    statement: Option<Expr>,
    /// The most items in one transaction.
    #[property(default = "100", native_default = "1000")]
    batch_size: NonZeroUsize,
    /// Items with one `fragment.identifier` wait until `fragment.count` of them are there, at most 100,000. They run in
    /// the order of `fragment.index`, in one transaction, and all fail if one does.
    #[property(default = "false", java_default = "true")]
    support_fragmented_transactions: bool,
    /// How long fragments wait for the rest before they fail. Unset, they wait for ever.
    #[property]
    transaction_timeout: Option<Duration>,
    /// Asks for the key of each new row, which takes a round trip for each. For PostgreSQL it is the first column.
    #[property(default = "false")]
    obtain_generated_keys: bool,
    #[property(flatten)]
    committing: Committing,
}

impl Build for PutSql {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let (sql, dialect) = (sql_property(self.statement, "SQL Statement", setup), setup.dialect());
        let retry = (dialect != Dialect::Cpp).then_some(Self::RETRY);
        if retry.is_none() {
            setup.remove_route(Self::RETRY);
        }
        let change = Box::new(Statements { sql, dialect, wants_keys: self.obtain_generated_keys, values: Vec::new() });
        let (pool, committing) = (self.pool, self.committing);
        let putter = Putter { pool, time_limit: Duration::ZERO, committing, success: Self::SUCCESS, retry, change };
        Ok(match self.support_fragmented_transactions {
            true => Fragments::task(putter, self.batch_size.get(), self.transaction_timeout, setup),
            false => putter.task(self.batch_size.get()),
        })
    }
}

struct Statements {
    sql: Option<Expr>,
    dialect: Dialect,
    wants_keys: bool,
    values: Vec<Value>,
}

impl Change for Statements {
    fn apply(&mut self, lease: &mut Lease<'_>, item: &mut Item) -> Result<()> {
        read_values(item, self.dialect, &mut self.values)?;
        let sql = statement(self.sql.as_ref(), item)?;
        if !self.wants_keys {
            return lease.enqueue(&sql, &self.values);
        }
        match lease.insert(&sql, &self.values)? {
            Some(key) => item.set("sql.generated.key", key.to_text()),
            None => item.remove("sql.generated.key"),
        }
        Ok(())
    }

    fn stands_alone(&self, item: &Item) -> bool {
        const CHANGES: [&str; 5] = ["INSERT", "UPDATE", "DELETE", "REPLACE", "MERGE"];
        let sql = statement(self.sql.as_ref(), item);
        !sql.is_ok_and(|sql| CHANGES.iter().any(|word| word.eq_ignore_ascii_case(first_word(&sql))))
    }

    fn blame(&mut self, item: &mut Item, error: Error, fault: Option<Fault>) -> Error {
        if self.wants_keys {
            item.remove("sql.generated.key");
        }
        if let Some(Fault { code, state }) = fault {
            item.set("error.code", code.to_string());
            item.set("error.sql.state", state);
        }
        error.noted_in("error.message")
    }
}
