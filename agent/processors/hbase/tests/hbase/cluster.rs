//! The one HBase of this test binary. It ends when the binary does, as its input is then closed.

use std::env;
use std::sync::LazyLock;

use base64::prelude::*;
use parking_lot::{Mutex, MutexGuard};
use weir_rig::{Conversation, Java};
use weir_testkit::Rig;

use crate::{putting, served};

/// `WEIR_HBASE_VERSION` picks another. HBase 1 needs Java 8 at the front of `PATH`. Two tests do not fit 1.1.2: it has
/// no limit on cells, and does not come back after all its region servers were stopped.
const VERSION: &str = "2.6.1-hadoop3";
const JVM_OPTIONS: &[&str] = &[
    "-Xmx400m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:+IgnoreUnrecognizedVMOptions",
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
    "--add-opens=java.base/java.lang.reflect=ALL-UNNAMED",
    "--add-opens=java.base/java.nio=ALL-UNNAMED",
    "--add-opens=java.base/java.util=ALL-UNNAMED",
    "--add-opens=java.base/java.util.concurrent=ALL-UNNAMED",
    "--add-opens=java.base/jdk.internal.misc=ALL-UNNAMED",
    "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
];

pub struct Cluster {
    program: Conversation,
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
        let version = env::var("WEIR_HBASE_VERSION").unwrap_or_else(|_| VERSION.to_owned());
        let server = format!("org.apache.hbase:hbase-server:{version}");
        let java = Java::compile("Cluster", include_str!("Cluster.java"), &[&server]);
        let dir = tempfile::tempdir().unwrap().keep();
        let log = concat!(env!("CARGO_TARGET_TMPDIR"), "/hbase.log");
        let program = Conversation::start(java.command(JVM_OPTIONS).arg(dir), log.as_ref());
        let mut cluster = Self { program, zookeeper: String::new() };
        cluster.zookeeper = format!("127.0.0.1:{}", cluster.run(&["start"]));
        cluster
    }

    /// Runs a command of `Cluster.java`.
    #[track_caller]
    pub fn run(&mut self, words: &[&str]) -> String {
        let answer = self.program.ask(&words.join("\t"));
        answer.strip_prefix("ok\t").unwrap_or_else(|| panic!("{words:?} failed: {answer}")).to_owned()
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
