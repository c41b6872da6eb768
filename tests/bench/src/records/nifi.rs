//! Runs a case on NiFi's jars, in one JVM for each release.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::json;
use weir_rig::{Conversation, Java, Jdk};

use super::cases::Case;
use super::{Items, files};

const JARS: &[&str] = &[
    "lookup-service-api",
    "mock",
    "property-utils",
    "record",
    "record-serialization-service-api",
    "record-serialization-services",
    "schema-registry-service-api",
    "ssl-context-service-api",
    "standard-processors",
];
/// The serial collector needs the least CPU.
const JVM_OPTIONS: &[&str] = &["-XX:+UseSerialGC", "-Xms2g", "-Xmx2g", "-Duser.timezone=UTC"];

pub struct NiFi {
    jdk: Jdk,
    dir: PathBuf,
    seconds: f64,
    running: HashMap<String, Conversation>,
}

impl NiFi {
    /// The error says what to install.
    pub fn new(dir: &Path, seconds: f64) -> Result<Self, &'static str> {
        let jdk = Jdk::at_least(21).ok_or("install a JDK of release 21 or later, or name it in JAVA_HOME")?;
        Ok(Self { jdk, dir: dir.to_owned(), seconds, running: HashMap::new() })
    }

    /// Records per CPU-second. The output goes into files of `dir`.
    pub fn rate(&mut self, items: &Items, case: &Case, dir: &Path) -> Result<f64, String> {
        let release = case.nifi.as_deref().expect("the case is for NiFi too");
        let jvm = self.running.entry(release.to_owned()).or_insert_with(|| {
            let jars: Vec<_> = JARS.iter().map(|jar| format!("org.apache.nifi:nifi-{jar}:{release}")).collect();
            let jars: Vec<_> = jars.iter().map(String::as_str).collect();
            let java = Java::compile_on(&self.jdk, "NiFi", include_str!("../../records/NiFi.java"), &jars);
            Conversation::start(&mut java.command(JVM_OPTIONS), &self.dir.join(format!("nifi-{release}.log")))
        });
        let job = json!({
            "files": files(&items.dir), "attributes": case.attributes, "measured": case.measured, "then": case.then,
            "directory": dir, "seconds": self.seconds,
        });
        let answer = jvm.ask(&job.to_string());
        answer.parse().map(|passes: f64| passes * items.records as f64).map_err(|_| format!("NiFi: {answer}"))
    }
}
