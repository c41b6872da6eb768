//! What one transaction writes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::sql::{Cell, Sql, number};
use super::state::Record;
use crate::error::Result;
use crate::model::now;
use crate::vault::Vault;

const ROWS_PER_STATEMENT: usize = 200;

#[derive(Serialize, Deserialize)]
pub struct AuditEntry {
    pub at: u64,
    pub actor: String,
    pub action: String,
    pub subject: String,
    pub detail: String,
}

#[derive(Default)]
pub struct Change {
    /// By kind and name. An empty body deletes.
    pub(super) records: BTreeMap<(&'static str, String), String>,
    blobs: Vec<(String, Option<Vec<u8>>)>,
    audit: Vec<AuditEntry>,
}

impl Change {
    pub fn put<R: Record>(&mut self, name: &str, record: &R) {
        self.records.insert((R::KIND, name.to_owned()), serde_json::to_string(record).expect("a record is JSON"));
    }

    pub fn remove<R: Record>(&mut self, name: &str) {
        self.records.insert((R::KIND, name.to_owned()), String::new());
    }

    pub fn put_blob(&mut self, name: String, content: Vec<u8>) {
        self.blobs.push((name, Some(content)));
    }

    pub fn remove_blob(&mut self, name: String) {
        self.blobs.push((name, None));
    }

    pub fn audit(&mut self, actor: &str, action: &str, subject: &str, detail: impl Into<String>) {
        let (actor, action, subject) = (actor.to_owned(), action.to_owned(), subject.to_owned());
        self.audit.push(AuditEntry { at: now(), actor, action, subject, detail: detail.into() });
    }

    pub(super) fn is_empty(&self) -> bool {
        self.records.is_empty() && self.blobs.is_empty() && self.audit.is_empty()
    }

    pub(super) fn save(&mut self, sql: &mut dyn Sql, vault: &Vault, revision: u64) -> Result<()> {
        let records: Vec<_> = self.records.iter().collect();
        for batch in records.chunks(ROWS_PER_STATEMENT) {
            let mut cells: Vec<Cell> = vec![revision.into(), now().into()];
            let mut rows = Vec::new();
            for ((kind, name), body) in batch {
                rows.push(format!("($1, $2, ${}, ${}, ${})", cells.len() + 1, cells.len() + 2, cells.len() + 3));
                cells.extend([*kind, name.as_str(), body.as_str()].map(Cell::from));
            }
            let statement = format!(
                "INSERT INTO records (revision, changed, kind, name, body) VALUES {} ON CONFLICT (kind, name)
                 DO UPDATE SET revision = excluded.revision, changed = excluded.changed, body = excluded.body",
                rows.join(", ")
            );
            sql.run(&statement, &cells)?;
        }
        for (name, content) in self.blobs.drain(..) {
            match content {
                Some(content) => sql.run(
                    "INSERT INTO blobs VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET sealed = excluded.sealed",
                    &[name.as_str().into(), Cell::Bytes(vault.seal(&name, content).into())],
                ),
                None => sql.run("DELETE FROM blobs WHERE name = $1", &[name.as_str().into()]),
            }?;
        }
        for entry in &self.audit {
            let id = number(sql, "SELECT COALESCE(MAX(id), 0) + 1 FROM audit")?;
            let body = serde_json::to_string(entry).expect("an entry is JSON");
            sql.run("INSERT INTO audit VALUES ($1, $2)", &[id.into(), body.as_str().into()])?;
        }
        Ok(())
    }
}
