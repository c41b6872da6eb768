use std::num::NonZeroU64;

use weir_api::prelude::*;
use weir_record::{Reader, RecordIo, Writer};

use crate::fragments;

/// Divides the records of an item into items of a given number of records.
#[derive(Processor)]
#[route(splits, "The parts, in order.")]
#[route(original, "The item that was split.")]
#[route(failure, "A record cannot be read or written. The item is unchanged, and no part goes on.")]
#[writes("mime.type", "The writer's media type.")]
#[writes("record.count", "The number of records in a part.")]
#[writes("fragment.identifier", "The same for all parts of an item.")]
#[writes("fragment.index", "The number of a part, from 0.")]
#[writes("fragment.count", "The number of parts.")]
#[writes("segment.original.filename", "The `filename` of the item that was split.")]
#[difference(java = "The original gets `fragment.identifier` and `fragment.count` too.", cpp = "It is unchanged.")]
#[difference(java = "With one record per split, JSON is a bare object.", cpp = "It is an array of one.")]
pub struct SplitRecord {
    #[property(flatten)]
    io: RecordIo,
    /// The most records in one part.
    #[property]
    records_per_split: Expr<NonZeroU64>,
}

struct Divider {
    reader: Reader,
    writer: Writer,
    size: Expr<NonZeroU64>,
    is_cpp: bool,
    labels_original: bool,
}

impl Build for SplitRecord {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let (reader, writer) = self.io.build(setup);
        let is_cpp = setup.dialect() == Dialect::Cpp;
        let labels_original = !is_cpp && setup.is_wired(Self::ORIGINAL);
        Ok(Task::splitter(Divider { reader, writer, size: self.records_per_split, is_cpp, labels_original }))
    }
}

impl Splitter for Divider {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        let size = self.size.get(input).map_err(|error| error.context("Records Per Split"))?.get();
        self.writer.attempt(|| {
            parts.clear();
            let begin = if size == 1 && !self.is_cpp { Writer::begin_lone } else { Writer::begin };
            let finish = |set| fragments::push(set, input.child(), SplitRecord::SPLITS, parts);
            self.reader.open(input)?.in_sets(size, |schema| begin(&self.writer, input, schema), finish)
        })?;
        fragments::finish(input, parts);
        if self.labels_original {
            input.set("fragment.identifier", input.id().to_string());
            input.set("fragment.count", parts.len().to_string());
        }
        Ok(Some(SplitRecord::ORIGINAL))
    }

    fn is_slow(&self) -> bool {
        self.reader.is_slow()
    }
}
