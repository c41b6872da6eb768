//! A SQLite file.

use std::time::{Duration, Instant};

use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{ErrorCode, OpenFlags, Statement};
use weir_api::policy::{self, Access};
use weir_api::{Classify, Error, ErrorKind, Result};
use weir_record::{MAX_RECORD_SIZE, Type, Value};

use super::target::SqliteFile;
use super::{Column, Connection, Fault, Rows, check_count};

pub struct Sqlite {
    database: rusqlite::Connection,
    time_limit: Duration,
    fault: Option<Fault>,
}

impl Sqlite {
    pub fn open(file: &SqliteFile) -> Result<Self> {
        let (access, flags) = match file.is_read_only {
            true => (Access::Read, OpenFlags::SQLITE_OPEN_READ_ONLY),
            false => (Access::Write, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE),
        };
        // An absolute path is never taken for a URI.
        let path = std::path::absolute(&file.path)?;
        policy::check(&path, access)?;
        let open = || {
            let database = rusqlite::Connection::open_with_flags(&path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
            database.busy_timeout(file.busy_timeout)?;
            // A statement must not reach other files, past the policy.
            database.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
            database.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_RECORD_SIZE as i32)?;
            file.pragmas.iter().try_for_each(|(name, value)| database.pragma_update(None, name, value))?;
            rusqlite::Result::<_>::Ok(database)
        };
        let database = open().or_unavailable(format_args!("cannot open {}", path.display()))?;
        Ok(Self { database, time_limit: Duration::ZERO, fault: None })
    }
}

fn judge(error: rusqlite::Error, fault: &mut Option<Fault>) -> Error {
    use ErrorCode::{ConstraintViolation, OperationInterrupted, ParameterOutOfRange, TooBig, TypeMismatch, Unknown};
    let Some(cause) = error.sqlite_error() else { return Error::invalid(error) };
    fault.get_or_insert(Fault { code: cause.extended_code.get(), state: String::new() });
    let kind = match cause.code {
        ConstraintViolation | ParameterOutOfRange | TooBig | TypeMismatch | Unknown => ErrorKind::Invalid,
        OperationInterrupted => ErrorKind::Refused,
        _ => ErrorKind::Unavailable,
    };
    Error::new(kind, error)
}

fn bind(statement: &mut Statement<'_>, place: usize, value: &Value) -> rusqlite::Result<()> {
    match value {
        Value::Null | Value::Missing => statement.raw_bind_parameter(place, rusqlite::types::Null),
        Value::Bool(truth) => statement.raw_bind_parameter(place, truth),
        Value::Int(whole) => statement.raw_bind_parameter(place, whole),
        Value::Float(_) | Value::Double(_) => statement.raw_bind_parameter(place, value.as_f64()),
        Value::Bytes(bytes) => statement.raw_bind_parameter(place, bytes),
        other => statement.raw_bind_parameter(place, &*other.to_text()),
    }
}

impl Connection for Sqlite {
    fn query(&mut self, sql: &str, values: &[Value], rows: &mut dyn Rows) -> Result<()> {
        let mut judge = |error| judge(error, &mut self.fault);
        if !self.time_limit.is_zero() {
            let (start, limit) = (Instant::now(), self.time_limit);
            self.database.progress_handler(10_000, Some(move || start.elapsed() > limit)).map_err(&mut judge)?;
        }
        let mut statement = self.database.prepare_cached(sql).map_err(&mut judge)?;
        check_count(statement.parameter_count(), values)?;
        (1..).zip(values).try_for_each(|(place, value)| bind(&mut statement, place, value)).map_err(&mut judge)?;
        // Any column may hold any of these, whatever it was declared as.
        let kind = || Type::Choice(vec![Type::Long, Type::Double, Type::String, Type::Bytes]);
        let columns = |statement: &Statement<'_>| -> Vec<_> {
            statement.column_names().map(|name| Column { name: name.to_owned(), kind: kind() }).collect()
        };
        let mut results = statement.raw_query();
        // The first step compiles a kept statement anew if its table has changed, so the columns are known only then.
        let mut values = Vec::new();
        while let Some(row) = results.next().map_err(&mut judge)? {
            if values.is_empty() {
                let columns = columns(row.as_ref());
                values.resize(columns.len(), Value::Null);
                rows.begin(&columns)?;
            }
            for (index, value) in values.iter_mut().enumerate() {
                match row.get_ref(index).map_err(&mut judge)? {
                    ValueRef::Null => *value = Value::Null,
                    ValueRef::Integer(whole) => *value = Value::Int(whole),
                    ValueRef::Real(real) => *value = Value::Double(real),
                    ValueRef::Text(text) => value.set_str(&String::from_utf8_lossy(text)),
                    ValueRef::Blob(bytes) => *value = Value::Bytes(bytes.to_vec()),
                }
            }
            rows.row(&mut values)?;
        }
        drop(results);
        if values.is_empty() && statement.column_count() > 0 { rows.begin(&columns(&statement)) } else { Ok(()) }
    }

    fn enqueue(&mut self, sql: &str, values: &[Value]) -> Result<()> {
        self.query(sql, values, &mut ())
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    fn limit(&mut self, time: Duration) -> Result<()> {
        self.time_limit = time;
        self.database.progress_handler(0, None::<fn() -> bool>).map_err(Error::unavailable)
    }

    fn insert(&mut self, sql: &str, values: &[Value]) -> Result<Option<Value>> {
        self.enqueue(sql, values)?;
        let adds = ["INSERT", "REPLACE"].iter().any(|word| word.eq_ignore_ascii_case(super::first_word(sql)));
        Ok((adds && self.database.changes() > 0).then(|| self.database.last_insert_rowid().into()))
    }

    fn is_idle(&self) -> bool {
        self.database.is_autocommit()
    }

    fn take_fault(&mut self) -> Option<Fault> {
        self.fault.take()
    }
}
