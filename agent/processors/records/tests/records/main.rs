mod counting;
mod editing;
mod forking;
mod inferring;
mod merging;
mod partitioning;
mod sampling;
mod splitting;
mod validating;

use weir_api::Descriptor;
use weir_processors_json::{JsonRecordSetWriter, JsonTreeReader};
use weir_testkit::Rig;

type Pairs<'a> = &'a [(&'a str, &'a str)];

/// Reads JSON, and writes a JSON array.
fn rig(processor: &'static Descriptor) -> Rig {
    rig_with(processor, &[], &[])
}

fn rig_with(processor: &'static Descriptor, reader: Pairs<'_>, writer: Pairs<'_>) -> Rig {
    let rig = Rig::new(processor).service("Record Reader", JsonTreeReader::DESCRIPTOR, reader);
    rig.service("Record Writer", JsonRecordSetWriter::DESCRIPTOR, writer)
}

/// A JSON array of records whose field `n` has these values.
fn numbered(numbers: impl IntoIterator<Item = u64>) -> String {
    format!("[{}]", Vec::from_iter(numbers.into_iter().map(|n| format!(r#"{{"n":{n}}}"#))).join(","))
}

/// An Avro schema with these names and types.
fn schema(fields: Pairs<'_>) -> String {
    let fields = Vec::from_iter(fields.iter().map(|(name, kind)| format!(r#"{{"name":"{name}","type":{kind}}}"#)));
    format!(r#"{{"type":"record","name":"r{}","fields":[{}]}}"#, fields.len(), fields.join(","))
}
