//! The one HBase of this test binary. It ends when the binary does, as its input is then closed.

use std::sync::LazyLock;

use base64::prelude::*;
use parking_lot::{Mutex, MutexGuard};
use weir_rig::HBase;
use weir_testkit::Rig;

use crate::{putting, served};

pub struct Cluster {
    server: HBase,
    pub zookeeper: String,
}

/// A cell as HBase's own client reads it.
#[derive(Debug)]
pub struct Cell {
    /// As HBase prints it.
    pub row: String,
    pub column: String,
    pub timestamp: u64,
    pub value: Vec<u8>,
}

/// Tests take turns, since some disturb the whole cluster.
pub fn cluster() -> MutexGuard<'static, Cluster> {
    static CLUSTER: LazyLock<Mutex<Cluster>> = LazyLock::new(|| Mutex::new(Cluster::start()));
    CLUSTER.lock()
}

impl Cluster {
    fn start() -> Self {
        let server = HBase::start(concat!(env!("CARGO_TARGET_TMPDIR"), "/hbase.log").as_ref());
        Self { zookeeper: server.zookeeper.clone(), server }
    }

    #[track_caller]
    pub fn run(&mut self, words: &[&str]) -> String {
        self.server.run(words)
    }

    pub fn rig(&self, table: &str) -> Rig {
        served(putting(table), &[("ZooKeeper Quorum", &self.zookeeper)], &[])
    }

    /// Makes a table, and a processor that writes to it.
    pub fn table(&mut self, table: &str) -> Rig {
        self.run(&["create", table]);
        self.rig(table)
    }

    /// The cells that a holder of `labels` sees, or with none given, of all labels.
    pub fn cells(&mut self, table: &str, labels: &[&str]) -> Vec<Cell> {
        let answer = self.run(&[&["scan", table], labels].concat());
        let words: Vec<_> = answer.split('\t').collect();
        let cell = |&[row, column, timestamp, value]: &[&str; 4]| Cell {
            row: row.to_owned(),
            column: column.to_owned(),
            timestamp: timestamp.parse().unwrap(),
            value: BASE64_STANDARD.decode(value).unwrap(),
        };
        words.as_chunks().0.iter().map(cell).collect()
    }

    /// Every cell, as `row family:qualifier value`.
    pub fn lines(&mut self, table: &str) -> Vec<String> {
        let line = |cell: Cell| format!("{} {} {}", cell.row, cell.column, String::from_utf8_lossy(&cell.value));
        self.cells(table, &[]).into_iter().map(line).collect()
    }

    pub fn rows(&mut self, table: &str, labels: &[&str]) -> Vec<String> {
        self.cells(table, labels).into_iter().map(|cell| cell.row).collect()
    }
}
