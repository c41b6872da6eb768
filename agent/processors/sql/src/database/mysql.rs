//! The statements of MySQL and MariaDB.

use std::time::Duration;

use bytes::{BufMut, Bytes};
use weir_api::{Error, Result};
use weir_record::Value;

use super::mysql_login::{complaint, log_in, put, receive};
use super::mysql_values::{column, count, read_row, write_values};
use super::syntax::first_word;
use super::target::Server;
use super::wire::{Fields, Wire};
use super::{Connection, Fault, MOST_QUEUED, MOST_QUEUED_BYTES, Rows, check_count};

const QUERY: u8 = 0x03;
const PREPARE: u8 = 0x16;
const EXECUTE: u8 = 0x17;
const CLOSE: u8 = 0x19;
const IN_TRANSACTION: u64 = 1;
const AUTOCOMMIT: u64 = 2;
const MORE_RESULTS: u64 = 8;
const MOST_PREPARED: usize = 32;

pub struct MySql {
    wire: Wire,
    socket_timeout: Duration,
    is_mariadb: bool,
    /// The server hangs up on a larger packet, which would pass for an outage.
    largest_packet: usize,
    /// Each statement, its id and its number of values.
    prepared: Vec<(String, u32, usize)>,
    packet: Vec<u8>,
    queued: usize,
    is_broken: bool,
    status: u64,
    last_key: u64,
    fault: Option<Fault>,
}

impl MySql {
    pub fn open(server: &Server) -> Result<Self> {
        let (wire, is_mariadb) = log_in(server)?;
        let (socket_timeout, largest_packet) = (server.socket_timeout, usize::MAX);
        let (prepared, packet, queued, is_broken, status, last_key, fault) = Default::default();
        let mut this = Self {
            wire,
            socket_timeout,
            is_mariadb,
            largest_packet,
            prepared,
            packet,
            queued,
            is_broken,
            status,
            last_key,
            fault,
        };
        // Without the strict mode, a value that does not fit is silently cut.
        this.enqueue("SET NAMES utf8mb4, autocommit = 1, sql_mode = CONCAT(@@sql_mode, ',STRICT_TRANS_TABLES')", &[])?;
        let mut rows = Vec::new();
        this.query("SELECT @@max_allowed_packet", &[], &mut rows)?;
        this.largest_packet = rows.concat().first().and_then(Value::as_i64).map_or(usize::MAX, |size| size as usize);
        this.wire.patience = socket_timeout;
        Ok(this)
    }

    fn put_packet(&mut self) -> Result<()> {
        if self.packet.len() >= self.largest_packet {
            return Err(Error::invalid("the statement is larger than the server's `max_allowed_packet`"));
        }
        put(&mut self.wire, 0, &self.packet);
        Ok(())
    }

    fn put_text(&mut self, command: u8, sql: &str) -> Result<()> {
        self.packet.clear();
        self.packet.push(command);
        self.packet.put_slice(sql.as_bytes());
        self.put_packet()
    }

    fn put_execution(&mut self, sql: &str, values: &[Value]) -> Result<()> {
        let known = self.prepared.iter().find(|(known, ..)| known == sql).map(|&(_, id, places)| (id, places));
        let (id, places) = known.map_or_else(|| self.prepare(sql), Ok)?;
        check_count(places, values)?;
        self.packet.clear();
        self.packet.push(EXECUTE);
        self.packet.put_u32_le(id);
        // No cursor, and once.
        self.packet.put_slice(&[0, 1, 0, 0, 0]);
        write_values(values, &mut self.packet);
        self.put_packet()
    }

    fn prepare(&mut self, sql: &str) -> Result<(u32, usize)> {
        self.flush()?;
        if self.prepared.len() == MOST_PREPARED {
            put(&mut self.wire, 0, &[&[CLOSE][..], &self.prepared.remove(0).1.to_le_bytes()].concat());
        }
        self.put_text(PREPARE, sql)?;
        self.send()?;
        let packet = self.receive()?;
        if let Some(error) = self.failure(&packet)? {
            self.is_broken = false;
            return Err(error);
        }
        let mut fields = Fields(&packet[1..]);
        let (id, columns, places) = (fields.little_endian(4)?, fields.little_endian(2)?, fields.little_endian(2)?);
        // Each list that is not empty has a packet at its end.
        (0..columns + columns.min(1) + places + places.min(1)).try_for_each(|_| self.receive().map(drop))?;
        self.is_broken = false;
        self.prepared.push((sql.to_owned(), id as u32, places as usize));
        Ok((id as u32, places as usize))
    }

    /// The connection counts as broken until all the answers are read.
    fn send(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.is_broken, true) {
            return Err(Error::unavailable("the connection was given up"));
        }
        self.wire.send()
    }

    fn receive(&mut self) -> Result<Bytes> {
        receive(&mut self.wire).map(|(_, packet)| packet)
    }

    fn failure(&mut self, packet: &[u8]) -> Result<Option<Error>> {
        if packet[0] != 0xFF {
            return Ok(None);
        }
        let (error, fault) = complaint(packet)?;
        self.fault.get_or_insert(fault);
        Ok(Some(error))
    }

    /// Reads the results of one statement, and returns the server's error. Only binary rows can go to `rows`.
    fn outcome(&mut self, mut rows: Option<&mut dyn Rows>) -> Result<Option<Error>> {
        loop {
            let packet = self.receive()?;
            if packet[0] == 0xFF {
                return self.failure(&packet);
            }
            let fields = &mut Fields(&packet);
            let width = count(fields)?;
            if width == 0 {
                (_, self.last_key, self.status) = (count(fields)?, count(fields)?, fields.little_endian(2)?);
            } else {
                let described = (0..width).map(|_| column(&self.receive()?));
                let (columns, encodings): (Vec<_>, Vec<_>) = described.collect::<Result<_>>()?;
                self.receive()?;
                rows.iter_mut().try_for_each(|rows| rows.begin(&columns))?;
                let mut values = vec![Value::Null; columns.len()];
                self.status = loop {
                    let packet = self.receive()?;
                    match (&*packet, &mut rows) {
                        ([0xFF, ..], _) => return self.failure(&packet),
                        (&[0xFE, _, _, low, _], _) => break low.into(),
                        (_, None) => {}
                        (_, Some(rows)) => {
                            read_row(&packet, &columns, &encodings, &mut values)?;
                            rows.row(&mut values)?;
                        }
                    }
                };
            }
            if self.status & MORE_RESULTS == 0 {
                return Ok(None);
            }
        }
    }
}

impl Connection for MySql {
    fn query(&mut self, sql: &str, values: &[Value], rows: &mut dyn Rows) -> Result<()> {
        // These have no rows, and not all of them can be prepared.
        const PLAIN: [&str; 9] = ["COMMIT", "ROLLBACK", "SET", "USE", "LOCK", "UNLOCK", "BEGIN", "CREATE", "DROP"];
        if values.is_empty() && PLAIN.iter().any(|word| word.eq_ignore_ascii_case(first_word(sql))) {
            self.flush()?;
            self.enqueue(sql, values)?;
            return self.flush();
        }
        self.flush()?;
        self.put_execution(sql, values)?;
        self.send()?;
        let failure = self.outcome(Some(rows))?;
        self.is_broken = false;
        failure.map_or(Ok(()), Err)
    }

    fn enqueue(&mut self, sql: &str, values: &[Value]) -> Result<()> {
        if values.is_empty() && !sql.contains('?') {
            self.put_text(QUERY, sql)
        } else {
            self.put_execution(sql, values)
        }?;
        self.queued += 1;
        if self.queued >= MOST_QUEUED || self.wire.output.len() >= MOST_QUEUED_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let (queued, mut first) = (std::mem::take(&mut self.queued), None);
        if queued > 0 {
            self.send()?;
            for _ in 0..queued {
                first = first.or(self.outcome(None)?);
            }
            self.is_broken = false;
        }
        first.map_or(Ok(()), Err)
    }

    fn limit(&mut self, time: Duration) -> Result<()> {
        let (name, setting) = match self.is_mariadb {
            true => ("max_statement_time", time.as_secs_f64().to_string()),
            false => ("max_execution_time", time.as_millis().to_string()),
        };
        self.wire.patience = self.socket_timeout.saturating_add(time);
        self.query(&format!("SET {name} = {}", if time.is_zero() { "DEFAULT" } else { &setting }), &[], &mut ())
    }

    fn insert(&mut self, sql: &str, values: &[Value]) -> Result<Option<Value>> {
        self.enqueue(sql, values)?;
        self.flush()?;
        Ok((self.last_key != 0).then(|| Value::number(&self.last_key.to_string())))
    }

    fn is_idle(&self) -> bool {
        !self.is_broken && self.queued == 0 && self.status & (IN_TRANSACTION | AUTOCOMMIT) == AUTOCOMMIT
    }

    fn take_fault(&mut self) -> Option<Fault> {
        self.fault.take()
    }
}
