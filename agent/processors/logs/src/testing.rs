//! What the tests of all the readers use.

use weir_api::Descriptor;
use weir_processors_json::JsonLinesWriter;
use weir_processors_records::ConvertRecord;
use weir_testkit::Rig;

pub fn reading(reader: &'static Descriptor, settings: &[(&str, &str)]) -> Rig {
    let rig = Rig::new(ConvertRecord::DESCRIPTOR).service("Record Reader", reader, settings);
    rig.service("Record Writer", JsonLinesWriter::DESCRIPTOR, &[])
}

/// The records as JSON lines with `'` for `"`, or else the cause of the failure.
pub fn read(rig: Rig, content: impl AsRef<[u8]>) -> Vec<String> {
    match rig.input(content).outcome() {
        Ok(text) => text.lines().map(|line| line.replace('"', "'")).collect(),
        Err(cause) => vec![cause],
    }
}
