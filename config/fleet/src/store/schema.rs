//! The schema, as the steps that build it. A released step never changes.

use super::sql::{Sql, number};
use crate::error::{Error, Result};

const MIGRATIONS: &[&str] = &[
    // A record's body is JSON, and empty once it is deleted, so that other replicas learn of that too.
    "CREATE TABLE revision (number BIGINT NOT NULL);
     INSERT INTO revision VALUES (0);
     CREATE TABLE records (
         kind TEXT NOT NULL, name TEXT NOT NULL, body TEXT NOT NULL, revision BIGINT NOT NULL, changed BIGINT NOT NULL,
         PRIMARY KEY (kind, name)
     );
     CREATE INDEX records_by_revision ON records (revision);
     CREATE TABLE blobs (name TEXT PRIMARY KEY, sealed BYTEA NOT NULL);
     CREATE TABLE audit (id BIGINT PRIMARY KEY, body TEXT NOT NULL);",
];

pub fn migrate(sql: &mut dyn Sql) -> Result<()> {
    sql.begin_migration()?;
    sql.script("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)")?;
    let (present, known) = (number(sql, "SELECT COALESCE(MAX(version), 0) FROM migrations")?, MIGRATIONS.len() as u64);
    if present > known {
        let message = format!("the database has schema {present}, and this weir-fleet knows {known}; upgrade it");
        return Err(Error::internal(message));
    }
    for (version, statements) in (1..).zip(MIGRATIONS).filter(|(version, _)| *version > present) {
        sql.script(statements)?;
        sql.run("INSERT INTO migrations VALUES ($1)", &[version.into()])?;
    }
    sql.commit()
}
