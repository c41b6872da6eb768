//! The database that replicas share.

use std::error::Error as _;
use std::path::Path;
use std::time::Duration;

use postgres::config::{Host, SslMode};
use postgres::fallible_iterator::FallibleIterator;
use postgres::types::{ToSql, Type};
use postgres::{Client, Config, NoTls};
use tokio_postgres_rustls::MakeRustlsConnect;
use weir_net::Tls;

use super::sql::{Cell, Row, Sql};
use crate::error::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Postgres {
    config: Config,
    tls: Option<MakeRustlsConnect>,
}

impl Postgres {
    /// TLS is always verified, and required of a server on another machine unless the URL says `sslmode=disable`.
    pub fn new(url: &str, authorities: Option<&Path>) -> Result<Self> {
        let url = url.replace("sslmode=verify-full", "sslmode=require").replace("sslmode=verify-ca", "sslmode=require");
        let mut config: Config = url.parse().map_err(|_| {
            Error::invalid("the database URL is malformed; write postgres://USER:PASSWORD@HOST:PORT/DATABASE")
        })?;
        config.connect_timeout(PATIENCE).tcp_user_timeout(PATIENCE).keepalives_idle(PATIENCE);
        let is_local = config.get_hostaddrs().is_empty()
            && config.get_hosts().iter().all(|host| match host {
                Host::Tcp(name) => ["localhost", "127.0.0.1", "::1"].contains(&name.as_str()),
                Host::Unix(_) => true,
            });
        let mode = config.get_ssl_mode();
        if mode == SslMode::Disable || (mode == SslMode::Prefer && is_local && authorities.is_none()) {
            return Ok(Self { config, tls: None });
        }
        config.ssl_mode(SslMode::Require);
        let tls = Tls::from_pem_files(authorities, None, None, None).and_then(|tls| tls.client_config());
        Ok(Self { config, tls: Some(MakeRustlsConnect::new((*tls.map_err(Error::invalid)?).clone())) })
    }

    fn client(&self) -> Result<Client> {
        self.tls.clone().map_or_else(|| self.config.connect(NoTls), |tls| self.config.connect(tls)).map_err(failed)
    }

    pub fn connect(&self) -> Result<Box<dyn Sql>> {
        let mut client = self.client()?;
        // A replica that freezes while it writes must not stop the others.
        client.script("SET idle_in_transaction_session_timeout = '15s'; SET client_min_messages = warning")?;
        Ok(Box::new(client))
    }

    /// Calls `changed` after each commit of any replica, until the connection fails.
    pub fn listen(&self, changed: impl Fn()) -> Result<()> {
        let mut client = self.client()?;
        client.script("LISTEN weir_fleet")?;
        let mut notifications = client.notifications();
        let mut notifications = notifications.blocking_iter();
        while notifications.next().map_err(failed)?.is_some() {
            changed();
        }
        Ok(())
    }
}

fn failed(error: postgres::Error) -> Error {
    match (error.as_db_error(), error.source()) {
        // The details would quote the row.
        (Some(refusal), _) => Error::database(refusal.message()),
        (None, Some(cause)) => Error::database(format_args!("{error}: {cause}")),
        (None, None) => Error::database(&error),
    }
}

fn read(row: &postgres::Row) -> std::result::Result<Row, postgres::Error> {
    let cells = row.columns().iter().enumerate().map(|(index, column)| match *column.type_() {
        Type::INT8 => row.try_get(index).map(Cell::Number),
        Type::BYTEA => row.try_get::<_, Vec<u8>>(index).map(|bytes| Cell::Bytes(bytes.into())),
        _ => row.try_get::<_, String>(index).map(|text| Cell::Text(text.into())),
    });
    Ok(Row(cells.collect::<std::result::Result<Vec<_>, _>>()?.into_iter()))
}

impl Sql for Client {
    fn run(&mut self, statement: &str, cells: &[Cell]) -> Result<Vec<Row>> {
        let typed = cells.iter().map(|cell| -> (&(dyn ToSql + Sync), Type) {
            match cell {
                Cell::Number(number) => (number, Type::INT8),
                Cell::Text(text) => (text, Type::TEXT),
                Cell::Bytes(bytes) => (bytes, Type::BYTEA),
            }
        });
        let rows = self.query_typed(statement, &typed.collect::<Vec<_>>()).map_err(failed)?;
        rows.iter().map(|row| read(row).map_err(failed)).collect()
    }

    fn script(&mut self, statements: &str) -> Result<()> {
        self.batch_execute(statements).map_err(failed)
    }

    fn begin_migration(&mut self) -> Result<()> {
        // The number spells "weir".
        self.script("BEGIN; SELECT pg_advisory_xact_lock(2003134834)")
    }

    fn commit(&mut self) -> Result<()> {
        self.script("NOTIFY weir_fleet; COMMIT")
    }
}
