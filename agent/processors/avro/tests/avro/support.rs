//! Serves the tests of Parquet too.

use std::fs;
use std::sync::{LazyLock, Mutex, PoisonError};

use weir_api::Descriptor;
use weir_processors_records::ConvertRecord;
use weir_rig::{Conversation, Java};
use weir_testkit::{Outputs, Rig};

pub type Pairs<'a> = &'a [(&'a str, &'a str)];
pub type Format<'a> = (&'static Descriptor, Pairs<'a>);

pub const SCHEMA: &str = include_str!("../data/every_type.avsc");
pub const RECORDS_FOR_JAVA: &str = include_str!("../data/every_type.avro.json");
pub const RECORDS: &str = include_str!("../data/every_type.json");
pub const JSON_IN: Format<'_> = (weir_processors_json::JsonTreeReader::DESCRIPTOR, &[]);
pub const TYPED_JSON_IN: Format<'_> = (JSON_IN.0, &[("Schema Text", SCHEMA)]);
pub const JSON_OUT: Format<'_> =
    (weir_processors_json::JsonRecordSetWriter::DESCRIPTOR, &[("Output Grouping", "output-oneline")]);

const JARS: &[&str] = &[
    "at.yawk.lz4:lz4-java:1.10.1",
    "org.apache.avro:avro:1.12.1",
    "org.apache.hadoop:hadoop-client-api:3.4.1",
    "org.apache.hadoop:hadoop-client-runtime:3.4.1",
    "org.apache.parquet:parquet-avro:1.17.1",
    "org.tukaani:xz:1.10",
];

/// Asks about a directory with these files, and returns the answer and the directory's `file`.
fn ask(before: &str, after: &[&str], files: &[(&str, &[u8])]) -> (String, Vec<u8>) {
    static PEER: LazyLock<Mutex<Conversation>> = LazyLock::new(|| {
        let java = Java::compile("Peer", include_str!("../data/Peer.java"), JARS);
        let log = concat!(env!("CARGO_TARGET_TMPDIR"), "/", env!("CARGO_PKG_NAME"), ".log");
        Mutex::new(Conversation::start(&mut java.command(&["-XX:TieredStopAtLevel=1"]), log.as_ref()))
    });
    let directory = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, content)| fs::write(directory.path().join(name), content).unwrap());
    let question = format!("{before}\t{}\t{}", directory.path().display(), after.join("\t"));
    let answer = PEER.lock().unwrap_or_else(PoisonError::into_inner).ask(&question);
    (answer, fs::read(directory.path().join("file")).unwrap())
}

/// What Java reads in the file that it wrote, and the file.
pub fn java_writes(format: &str, options: &[&str], schema: &str, records: &str) -> (String, Vec<u8>) {
    ask(&format!("{format}\twrite"), options, &[("schema", schema.as_bytes()), ("records", records.as_bytes())])
}

pub fn java_reads(format: &str, file: &[u8]) -> String {
    ask(&format!("{format}\tread"), &[], &[("file", file)]).0
}

pub fn converter(reader: Format<'_>, writer: Format<'_>) -> Rig {
    let rig = Rig::new(ConvertRecord::DESCRIPTOR).unwired("failure");
    rig.service("Record Reader", reader.0, reader.1).service("Record Writer", writer.0, writer.1)
}

/// Why the only input failed, if it did.
pub fn reason(out: &Outputs) -> Option<String> {
    out.dead_letters().first().map(|dead| dead.attribute("dead.letter.reason").to_owned())
}

pub fn convert(reader: Format<'_>, writer: Format<'_>, input: impl AsRef<[u8]>) -> Result<Vec<u8>, String> {
    let out = converter(reader, writer).input(&input).run();
    out.dead_letters().iter().for_each(|dead| assert!(dead.content == input.as_ref()));
    reason(&out).map_or_else(|| Ok(out.one("success").content.clone()), Err)
}

pub fn to_json(reader: Format<'_>, input: impl AsRef<[u8]>) -> Result<String, String> {
    convert(reader, JSON_OUT, input).map(|json| String::from_utf8(json).unwrap().trim_end().to_owned())
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T, String>, cause: &str) {
    let reason = result.err().unwrap_or_else(|| panic!("`{cause}` was expected"));
    assert!(reason.contains(cause), "`{cause}` was expected, not `{reason}`");
}

pub fn schema_of(kind: &str) -> String {
    format!(r#"{{"type":"record","name":"r","fields":[{{"name":"a","type":{kind}}}]}}"#)
}

/// Lines of JSON that do not compress much.
pub fn many_records(count: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let line = |n: usize| {
        let text: String = (0..random.usize(..200)).map(|_| random.alphanumeric()).collect();
        let list = (0..n % 4).map(|at| if at == 1 { "null".into() } else { n.to_string() }).collect::<Vec<_>>();
        format!(r#"{{"n":{n},"text":"{text}","list":[{}]}}"#, list.join(","))
    };
    (0..count).map(line).collect::<Vec<_>>().join("\n")
}

/// Every shortened copy of `file`, and copies with a byte changed, are read or fail with a cause. None panics.
pub fn survives_damage(reader: Format<'_>, file: &[u8], whole_prefixes: usize) {
    let rig = (0..file.len()).fold(converter(reader, JSON_OUT), |rig, size| rig.input(&file[..size]));
    assert_eq!(rig.run().dead_letters().len(), file.len() - whole_prefixes);
    let mut random = fastrand::Rng::with_seed(2);
    let out = (0..1500).fold(converter(reader, JSON_OUT), |rig, _| {
        let mut copy = file.to_vec();
        copy[random.usize(..file.len())] = if random.bool() { random.u8(..) } else { 0xff };
        rig.input(copy)
    });
    let out = out.run();
    assert!(out.dead_letters().len() > 100);
    assert!(out.dead_letters().iter().all(|dead| !dead.attribute("dead.letter.reason").contains("panic")));
}
