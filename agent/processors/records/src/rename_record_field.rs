use weir_api::prelude::*;
use weir_record::{Record, RecordIo, Text};

use crate::editor::{self, Numbered, Target};

/// Gives fields of each record new names. They keep their places.
#[derive(Processor)]
#[route(success, "The fields were renamed.")]
#[route(failure, "A record cannot be read or written, or a new name is empty or taken. The content is unchanged.")]
#[writes("mime.type", "The writer's media type.")]
#[writes("record.count", "The number of records.")]
#[writes("record.error.message", "On failure, the record's number and the cause.")]
pub struct RenameRecordField {
    #[property(flatten)]
    io: RecordIo,
    /// The name is a RecordPath, and the value is the new name of the selected fields. It may use `${field.name}`,
    /// `${field.value}`, `${field.type}` and `${record.index}`, counted from 1. They are applied in order.
    #[property(dynamic)]
    names: Dynamic<Expr>,
}

impl Build for RenameRecordField {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let rules = self.names.into_iter().map(|(path, name)| Target::new(&path).map(|target| (path, (target, name))));
        editor::task(&self.io, setup, Self::SUCCESS, rules.collect::<Result<_>>()?, rename)
    }
}

fn rename((target, name): &(Target, Expr), record: &mut Record, subject: &Numbered<'_>) -> Result<()> {
    let mut locations = target.locate(record)?;
    if locations.len() > 1 {
        // Inner fields go first, while the way to them still has its old names.
        locations.to_mut().sort_by_key(|location| std::cmp::Reverse(location.0.len()));
    }
    for location in locations.iter() {
        let name = location.visit(record, |field| name.text(&field.variables(subject)).map(Text::from))?;
        if location.rename(record, &name)? && name.is_empty() {
            return Err(Error::invalid("the new name is empty"));
        }
    }
    Ok(())
}
