use weir_api::prelude::*;
use weir_record::{Reader, RecordIo, Writer};

/// Reads records in one format and writes them in another.
///
/// If the writer has a schema of its own, fields are matched by name and converted, and the others are left out.
#[derive(Processor)]
#[route(success, "The records were converted.")]
#[route(failure, "A record cannot be read or written. The content is unchanged.")]
#[writes("mime.type", "The writer's media type.")]
#[writes("record.count", "The number of records.")]
#[writes("record.error.message", "On failure, the record's number and the cause.")]
pub struct ConvertRecord {
    #[property(flatten)]
    io: RecordIo,
    /// Whether an item without records goes on. If not, it ends here.
    #[property(name = "Include Zero Record FlowFiles", default = "true")]
    include_empty: bool,
}

struct Converter(Reader, Writer);

impl Build for ConvertRecord {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let (reader, writer) = self.io.build(setup);
        let converter = Converter(reader, writer);
        Ok(if self.include_empty { Task::transform(converter) } else { Task::splitter(converter) })
    }
}

impl Converter {
    fn convert(&mut self, item: &mut Item) -> Result<u64> {
        self.0.rewrite(&self.1, item, |record, _, set| set.write(record))
    }
}

impl Transform for Converter {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        self.convert(item).map(|_| ConvertRecord::SUCCESS)
    }

    fn is_slow(&self) -> bool {
        self.0.is_slow()
    }
}

/// Only a splitter may let an item end.
impl Splitter for Converter {
    fn split(&mut self, input: &mut Item, _: &mut Parts) -> Result<Option<Route>> {
        self.convert(input).map(|count| (count > 0).then_some(ConvertRecord::SUCCESS))
    }

    fn is_slow(&self) -> bool {
        self.0.is_slow()
    }
}

#[cfg(test)]
mod tests {
    use weir_processors_json::{JsonLinesWriter, JsonTreeReader};
    use weir_testkit::Rig;

    use super::*;

    fn rig() -> Rig {
        let rig = Rig::new(ConvertRecord::DESCRIPTOR).service("Record Reader", JsonTreeReader::DESCRIPTOR, &[]);
        rig.service("Record Writer", JsonLinesWriter::DESCRIPTOR, &[])
    }

    #[test]
    fn converts_or_leaves_the_item_as_it_was() {
        let out = rig().input(r#"[{"a":1.50},{"a":2}]"#).input(r#"{"a":1} {"a":"#).run();
        assert_eq!(out.texts("success"), ["{\"a\":1.50}\n{\"a\":2}\n"]);
        assert_eq!(out.one("success").attribute("record.count"), "2");
        assert_eq!(out.texts("failure"), [r#"{"a":1} {"a":"#]);
    }

    #[test]
    fn an_item_without_records_may_end() {
        assert_eq!(rig().input("[]").run().one("success").attribute("record.count"), "0");
        let out = rig().set("include-zero-record-flowfiles", false).input("[]").input("{}").run();
        assert_eq!(out.texts("success"), ["{}\n"]);
    }
}
