//! A real HBase with its ZooKeeper, in one JVM.

use std::env;
use std::path::Path;

use crate::{Conversation, Java};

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

pub struct HBase {
    program: Conversation,
    pub zookeeper: String,
}

impl HBase {
    pub fn start(log: &Path) -> Self {
        let version = env::var("WEIR_HBASE_VERSION").unwrap_or_else(|_| VERSION.to_owned());
        let server = format!("org.apache.hbase:hbase-server:{version}");
        let java = Java::compile("Cluster", include_str!("Cluster.java"), &[&server]);
        let dir = tempfile::tempdir().expect("a directory is made").keep();
        let program = Conversation::start(java.command(JVM_OPTIONS).arg(dir), log);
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
}
