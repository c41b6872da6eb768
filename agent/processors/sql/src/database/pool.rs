//! Connections that processors share.

use std::ops::{Deref, DerefMut};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use weir_api::{Error, Result};
use weir_record::Value;

use super::mysql::MySql;
use super::postgres::Postgres;
use super::sqlite::Sqlite;
use super::{Connection, Flavor, Target};

/// A connection that has rested this long is tried before it is lent.
const TRUSTED_REST: Duration = Duration::from_secs(5);

pub struct Limits {
    pub connections: usize,
    pub wait: Duration,
    pub lifetime: Duration,
    pub validation: Option<String>,
}

impl Default for Limits {
    fn default() -> Self {
        Self { connections: usize::MAX, wait: Duration::MAX, lifetime: Duration::MAX, validation: None }
    }
}

pub struct Pool {
    target: Target,
    limits: Limits,
    shelf: Mutex<Shelf>,
    returned: Condvar,
}

#[derive(Default)]
struct Shelf {
    idle: Vec<Pooled>,
    lent: usize,
}

struct Pooled {
    connection: Box<dyn Connection>,
    opened: Instant,
    used: Instant,
    time_limit: Duration,
}

impl Pool {
    pub fn new(target: Target, limits: Limits) -> Self {
        Self { target, limits, shelf: Mutex::default(), returned: Condvar::new() }
    }

    pub fn flavor(&self) -> Flavor {
        self.target.flavor()
    }

    /// A connection whose statements may take `time_limit` each, or any time if that is zero.
    pub fn lease(&self, time_limit: Duration) -> Result<Lease<'_>> {
        let mut shelf = self.shelf.lock();
        let is_taken = |shelf: &mut Shelf| shelf.lent >= self.limits.connections;
        if self.returned.wait_while_for(&mut shelf, is_taken, self.limits.wait).timed_out() {
            return Err(Error::unavailable(format!("all {} connections of the pool are in use", shelf.lent)));
        }
        shelf.lent += 1;
        let (mut lease, mut rested) = (Lease { pool: self, pooled: None }, shelf.idle.pop());
        drop(shelf);
        // Whatever goes wrong here is no item's fault.
        let ready = || {
            let mut pooled = rested.take_if(|pooled| self.is_usable(pooled)).map_or_else(|| self.open(), Ok)?;
            if std::mem::replace(&mut pooled.time_limit, time_limit) != time_limit {
                pooled.connection.limit(time_limit)?;
            }
            Result::<_>::Ok(pooled)
        };
        lease.pooled = Some({ ready }().map_err(Error::unavailable)?);
        Ok(lease)
    }

    fn is_usable(&self, pooled: &mut Pooled) -> bool {
        let probe = self.limits.validation.as_deref().or((pooled.used.elapsed() > TRUSTED_REST).then_some("SELECT 1"));
        pooled.opened.elapsed() < self.limits.lifetime
            && probe.is_none_or(|sql| pooled.connection.query(sql, &[], &mut ()).is_ok())
    }

    fn open(&self) -> Result<Pooled> {
        let connection: Box<dyn Connection> = match &self.target {
            Target::Postgres(server) => Box::new(Postgres::open(server)?),
            Target::MySql(server) => Box::new(MySql::open(server)?),
            Target::Sqlite(file) => Box::new(Sqlite::open(file)?),
        };
        Ok(Pooled { connection, opened: Instant::now(), used: Instant::now(), time_limit: Duration::ZERO })
    }
}

/// A borrowed connection. Unless it is idle in the end it is closed, which undoes its transaction.
pub struct Lease<'a> {
    pool: &'a Pool,
    pooled: Option<Pooled>,
}

impl Lease<'_> {
    pub fn flavor(&self) -> Flavor {
        self.pool.flavor()
    }

    pub fn run(&mut self, sql: &str) -> Result<()> {
        self.query(sql, &[], &mut ())
    }

    /// For a result that is known to be small.
    pub fn select(&mut self, sql: &str, values: &[Value]) -> Result<Vec<Vec<Value>>> {
        let mut rows = Vec::new();
        self.query(sql, values, &mut rows).map(|()| rows)
    }

    pub fn count(&mut self, table: &str, condition: &str) -> Result<u64> {
        let rows = self.select(&format!("SELECT COUNT(*) FROM {table} WHERE {condition}"), &[])?;
        Ok(rows.concat().first().and_then(Value::as_i64).unwrap_or_default() as u64)
    }

    /// Commits all that `work` does, or nothing.
    pub fn transaction<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        // After a deadlock MySQL leaves a `BEGIN`, and would commit each statement that is still on its way.
        let is_mysql = self.flavor() == Flavor::MySql;
        let attempt = || {
            self.enqueue(if is_mysql { "SET autocommit = 0" } else { "BEGIN" }, &[])?;
            let result = work(self)?;
            self.flush()?;
            self.run("COMMIT").map(|()| result)
        };
        let outcome = attempt();
        let is_ended = outcome.is_ok() || {
            // These fail only where nothing is left to undo, or the connection is closed anyway.
            let _ = self.flush();
            self.is_idle() || self.run("ROLLBACK").is_ok()
        };
        if is_mysql && is_ended {
            let _ = self.run("SET autocommit = 1");
        }
        outcome
    }
}

impl Deref for Lease<'_> {
    type Target = dyn Connection;

    fn deref(&self) -> &Self::Target {
        &*self.pooled.as_ref().expect("a lease is handed out with its connection").connection
    }
}

impl DerefMut for Lease<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut *self.pooled.as_mut().expect("a lease is handed out with its connection").connection
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let kept = self.pooled.take().filter(|pooled| pooled.connection.is_idle());
        let mut shelf = self.pool.shelf.lock();
        shelf.idle.extend(kept.map(|pooled| Pooled { used: Instant::now(), ..pooled }));
        shelf.lent -= 1;
        self.pool.returned.notify_one();
    }
}
