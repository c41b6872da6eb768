use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use tempfile::TempDir;
use weir_api::Descriptor;
use weir_processors_lookup::{LookupAttribute, LookupRecord};
use weir_testkit::{Output, Rig};

pub type Pairs<'a> = &'a [(&'a str, &'a str)];

/// A file that lasts as long as this value.
pub struct TableFile {
    pub path: String,
    _directory: TempDir,
}

impl TableFile {
    pub fn new(content: impl AsRef<[u8]>) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let file = Self { path: directory.path().join("table").display().to_string(), _directory: directory };
        file.rewrite(content, Duration::from_secs(3600));
        file
    }

    /// Overwrites the file in place, as if `ago`.
    pub fn rewrite(&self, content: impl AsRef<[u8]>, ago: Duration) {
        fs::write(&self.path, content).unwrap();
        File::open(&self.path).unwrap().set_modified(SystemTime::now() - ago).unwrap();
    }
}

/// Sets the attribute `value` to what the service has for the attribute `key`.
pub fn by_attribute(service: &'static Descriptor, properties: Pairs<'_>) -> Rig {
    Rig::new(LookupAttribute::DESCRIPTOR).service("Lookup Service", service, properties).dynamic("value", "${key}")
}

/// What each key gives, with `-` for no match.
pub fn values(rig: Rig, keys: &[&str]) -> Vec<String> {
    let out = keys.iter().fold(rig, |rig, key| rig.input_with("", &[("key", key)])).run();
    let all: Vec<&Output> = out.on("matched").iter().chain(out.on("unmatched")).collect();
    let value = |key: &&str| all.iter().find(|item| item.attribute("key") == *key).unwrap().get("value").unwrap_or("-");
    keys.iter().map(value).map(str::to_owned).collect()
}

/// Reads and writes JSON.
pub fn by_record(service: &'static Descriptor, properties: Pairs<'_>) -> Rig {
    Rig::new(LookupRecord::DESCRIPTOR)
        .knowing(weir_processors_json::COMPONENTS)
        .knowing(weir_processors_csv::COMPONENTS)
        .set_all(&[("Record Reader", "json"), ("Record Writer", "json")])
        .service("Lookup Service", service, properties)
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in: {text}");
}
