//! PostgreSQL's extended protocol. Values travel as text, so that every type passes as the server spells it;
//! `tokio-postgres` asks for binary results, which would need a decoder for each.

use std::fmt::Write;
use std::time::Duration;

use bytes::BytesMut;
use jiff::tz::TimeZone;
use postgres_protocol::IsNull;
use postgres_protocol::message::frontend;
use weir_api::{Classify, Error, Result};
use weir_record::{Type, Value};

use super::postgres_login::{complaint, log_in, receive};
use super::syntax::{first_word, number_places};
use super::target::Server;
use super::wire::{Fields, Wire, malformed};
use super::{Column, Connection, Fault, MOST_QUEUED, MOST_QUEUED_BYTES, Rows, check_count};

pub struct Postgres {
    wire: Wire,
    socket_timeout: Duration,
    /// The unnamed statement and its number of values. It is forgotten at each Sync, as a pooler may forget it.
    parsed: Option<(String, usize)>,
    queued: usize,
    is_broken: bool,
    is_in_transaction: bool,
    fault: Option<Fault>,
}

impl Postgres {
    pub fn open(server: &Server) -> Result<Self> {
        let (mut wire, socket_timeout) = (log_in(server)?, server.socket_timeout);
        wire.patience = socket_timeout;
        Ok(Self {
            wire,
            socket_timeout,
            parsed: None,
            queued: 0,
            is_broken: false,
            is_in_transaction: false,
            fault: None,
        })
    }

    fn write(&mut self, sql: &str, values: &[Value], wants_rows: bool) -> Result<()> {
        let start = self.wire.output.len();
        let written = self.write_messages(sql, values, wants_rows);
        match written {
            Ok(()) => self.queued += 1,
            Err(_) => {
                self.wire.output.truncate(start);
                self.parsed = None;
            }
        }
        written
    }

    fn write_messages(&mut self, sql: &str, values: &[Value], wants_rows: bool) -> Result<()> {
        let out = &mut self.wire.output;
        let places = match &self.parsed {
            Some((parsed, places)) if parsed == sql => *places,
            _ => {
                let (numbered, places) = number_places(sql);
                frontend::parse("", &numbered, [], out).or_invalid("cannot send the statement")?;
                self.parsed = Some((sql.to_owned(), places));
                places
            }
        };
        check_count(places, values)?;
        let formats = values.iter().map(|value| i16::from(matches!(value, Value::Bytes(_))));
        let bound = frontend::bind("", "", formats, values, |value, out| Ok(spell(value, out)?), [], out);
        bound.map_err(|_| Error::invalid("the values are too many or too large"))?;
        if wants_rows {
            frontend::describe(b'P', "", out)?;
        }
        Ok(frontend::execute("", 0, out)?)
    }

    fn exchange(&mut self, rows: &mut dyn Rows) -> Result<()> {
        (self.parsed, self.queued) = (None, 0);
        if std::mem::replace(&mut self.is_broken, true) {
            return Err(Error::unavailable("the connection was given up"));
        }
        frontend::sync(&mut self.wire.output);
        self.wire.send()?;
        let (mut columns, mut values, mut failure) = (Vec::new(), Vec::new(), None);
        loop {
            // A server that shuts down says why, and closes.
            let (tag, body) =
                receive(&mut self.wire).map_err(|lost| failure.take().filter(is_outage).unwrap_or(lost))?;
            let mut body = Fields(&body);
            match tag {
                b'T' => {
                    let count = u16::from_be_bytes(body.array()?);
                    columns = (0..count).map(|_| column(&mut body)).collect::<Result<_>>()?;
                    values.resize(columns.len(), Value::Null);
                    rows.begin(&columns)?;
                }
                b'D' if !columns.is_empty() => {
                    body.take(2)?;
                    for (column, value) in columns.iter().zip(&mut values) {
                        match usize::try_from(i32::from_be_bytes(body.array()?)) {
                            Ok(length) => read(body.take(length)?, &column.kind, value).ok_or_else(malformed)?,
                            Err(_) => *value = Value::Null,
                        }
                    }
                    rows.row(&mut values)?;
                }
                b'G' | b'H' => return Err(Error::invalid("COPY cannot read from or write to the agent")),
                b'E' => {
                    let (error, fault) = complaint(body.0);
                    failure.get_or_insert(error);
                    self.fault.get_or_insert(fault);
                }
                b'Z' => {
                    (self.is_broken, self.is_in_transaction) = (false, body.0 != b"I");
                    return failure.map_or(Ok(()), Err);
                }
                _ => {}
            }
        }
    }
}

fn is_outage(error: &Error) -> bool {
    error.kind() == weir_api::ErrorKind::Unavailable
}

impl Connection for Postgres {
    fn query(&mut self, sql: &str, values: &[Value], rows: &mut dyn Rows) -> Result<()> {
        self.write(sql, values, true)?;
        self.exchange(rows)
    }

    fn enqueue(&mut self, sql: &str, values: &[Value]) -> Result<()> {
        self.write(sql, values, false)?;
        if self.queued >= MOST_QUEUED || self.wire.output.len() >= MOST_QUEUED_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        if self.queued == 0 { Ok(()) } else { self.exchange(&mut ()) }
    }

    fn limit(&mut self, time: Duration) -> Result<()> {
        let setting = if time.is_zero() { "DEFAULT".into() } else { time.as_millis().max(1).to_string() };
        self.wire.patience = self.socket_timeout.saturating_add(time);
        self.query(&format!("SET statement_timeout = {setting}"), &[], &mut ())
    }

    fn insert(&mut self, sql: &str, values: &[Value]) -> Result<Option<Value>> {
        let asks = first_word(sql).eq_ignore_ascii_case("INSERT") && !sql.to_uppercase().contains("RETURNING");
        let sql = format!("{}\n{}", sql.trim_end().trim_end_matches(';'), if asks { "RETURNING *" } else { "" });
        let mut first = FirstValue(None);
        self.query(&sql, values, &mut first).map(|()| first.0)
    }

    fn is_idle(&self) -> bool {
        !self.is_broken && !self.is_in_transaction && self.queued == 0
    }

    fn take_fault(&mut self) -> Option<Fault> {
        self.fault.take()
    }
}

struct FirstValue(Option<Value>);

impl Rows for FirstValue {
    fn row(&mut self, values: &mut [Value]) -> Result<()> {
        self.0 = self.0.take().or_else(|| values.first().cloned());
        Ok(())
    }
}

fn column(body: &mut Fields<'_>) -> Result<Column> {
    let name = String::from_utf8_lossy(body.terminated()).into_owned();
    body.take(6)?;
    let (oid, _, modifier, _) =
        (u32::from_be_bytes(body.array()?), body.take(2)?, i32::from_be_bytes(body.array()?), body.take(2)?);
    let kind = match oid {
        16 => Type::Boolean,
        17 => Type::Bytes,
        20 | 26 => Type::Long,
        21 | 23 => Type::Int,
        700 => Type::Float,
        701 => Type::Double,
        1082 => Type::Date,
        1083 => Type::Time,
        1114 | 1184 => Type::Timestamp,
        1700 => {
            let size = u32::try_from(modifier.saturating_sub(4)).unwrap_or(0);
            let (precision, scale) = (size >> 16, size & 0xFFFF);
            // A scale may also be negative, or exceed the precision.
            Type::Decimal { precision: if scale <= precision { precision } else { 0 }, scale }
        }
        _ => Type::String,
    };
    Ok(Column { name, kind })
}

fn read(bytes: &[u8], kind: &Type, value: &mut Value) -> Option<()> {
    let text = str::from_utf8(bytes).ok()?;
    match kind {
        Type::Boolean => *value = Value::Bool(text == "t"),
        Type::Bytes => *value = Value::Bytes(hex::decode(text.strip_prefix("\\x")?).ok()?),
        Type::Int | Type::Long => *value = Value::Int(text.parse().ok()?),
        Type::Float => *value = Value::Float(text.parse().ok()?),
        Type::Double => *value = Value::Double(text.parse().ok()?),
        Type::Decimal { .. } if !text.ends_with(char::is_alphabetic) => *value = Value::Number(text.into()),
        _ => value.set_str(text),
    }
    Some(())
}

fn spell(value: &Value, out: &mut BytesMut) -> Result<IsNull, std::fmt::Error> {
    match value {
        Value::Null | Value::Missing => return Ok(IsNull::Yes),
        Value::Bytes(bytes) => out.extend_from_slice(bytes),
        Value::Int(whole) => out.extend_from_slice(itoa::Buffer::new().format(*whole).as_bytes()),
        // A column without a zone ignores the offset, and so gets the device's time.
        Value::Timestamp(moment) => {
            write!(out, "{}", moment.display_with_offset(TimeZone::system().to_offset(*moment)))?
        }
        other => out.extend_from_slice(other.to_text().as_bytes()),
    }
    Ok(IsNull::No)
}
