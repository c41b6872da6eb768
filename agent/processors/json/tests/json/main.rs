//! The family's services, as ConvertRecord uses them.

mod reading;
mod reshaping;
mod services;

use weir_processors_json::{COMPONENTS, JsonRecordSetWriter, JsonTreeReader};
use weir_processors_records::ConvertRecord;
use weir_testkit::Rig;

type Settings<'a> = &'a [(&'a str, &'a str)];

fn rig(reader: Settings<'_>, writer: Settings<'_>) -> Rig {
    let rig = Rig::new(ConvertRecord::DESCRIPTOR).knowing(COMPONENTS);
    let rig = rig.service("Record Reader", JsonTreeReader::DESCRIPTOR, reader);
    rig.service("Record Writer", JsonRecordSetWriter::DESCRIPTOR, writer)
}

/// The output for one input, or why it failed.
fn outcome(rig: Rig, input: impl AsRef<[u8]>) -> Result<String, String> {
    let out = rig.input(input.as_ref()).run();
    match out.on("failure") {
        [failed] => Err(failed.attribute("record.error.message").to_owned()),
        _ => Ok(out.one("success").text()),
    }
}
