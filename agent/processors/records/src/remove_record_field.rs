use weir_api::prelude::*;
use weir_record::RecordIo;
use weir_record::path::RecordPath;

use crate::editor;

const NOT_THE_ROOT: &str = "the whole record cannot be removed";

/// Removes fields, elements of arrays and entries of maps from each record.
///
/// A writer with a schema of its own still writes a removed field, as null.
#[derive(Processor)]
#[route(success, "The fields were removed.")]
#[route(failure, "A record cannot be read or written. The content is unchanged.")]
#[writes("mime.type", "The writer's media type.")]
#[writes("record.count", "The number of records.")]
#[writes("record.error.message", "On failure, the record's number and the cause.")]
pub struct RemoveRecordField {
    #[property(flatten)]
    io: RecordIo,
    /// The value is a RecordPath of what to remove, and the name is free. They are applied in order.
    #[property(dynamic)]
    paths: Dynamic<Expr<RecordPath>>,
}

impl Build for RemoveRecordField {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        if let Some((name, _)) = self.paths.iter().find(|(_, path)| path.constant().is_some_and(RecordPath::is_root)) {
            return Err(Error::property(name, NOT_THE_ROOT));
        }
        editor::task(&self.io, setup, Self::SUCCESS, self.paths, |path, record, subject| match path.get(subject)? {
            root if root.is_root() => Err(Error::invalid(NOT_THE_ROOT)),
            path => path.remove(record).map(drop),
        })
    }
}
