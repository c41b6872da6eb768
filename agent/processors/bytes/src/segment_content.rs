use weir_api::prelude::*;
use weir_pieces::{Draft, Reader, fragments};

/// Cuts the content into segments of one size, which MergeContent can join again.
///
/// An item whose size expression is not valid goes to the dead-letter queue.
#[derive(Processor)]
#[route(segments, "The segments. Content that is small enough gives one.")]
#[route(original, "The input.")]
#[writes("fragment.identifier", "The `uuid` of the input, which gets this attribute too.")]
#[writes("fragment.index", "The place of the segment, from 1.")]
#[writes("fragment.count", "The number of segments. The input gets it too.")]
#[writes("segment.original.filename", "The `filename` of the input.")]
#[writes("segment.identifier", "NiFi flows: the same as `fragment.identifier`, as in NiFi 1.")]
#[writes("segment.index", "NiFi flows: the same as `fragment.index`.")]
#[writes("segment.count", "NiFi flows: the same as `fragment.count`.")]
pub struct SegmentContent {
    /// The size of every segment but the last.
    #[property]
    segment_size: Expr<Size>,
}

const TOO_SMALL: &str = "a segment must have at least one byte";

impl Build for SegmentContent {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        if self.segment_size.constant() == Some(&Size(0)) {
            return Err(Error::property("Segment Size", TOO_SMALL));
        }
        let (draft, has_old_names) = (Draft::new(setup.contents()), setup.dialect() == Dialect::Java);
        Ok(Task::splitter(Segmenter { size: self.segment_size, draft, has_old_names }))
    }
}

struct Segmenter {
    size: Expr<Size>,
    draft: Draft,
    has_old_names: bool,
}

impl Splitter for Segmenter {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        let size = self.size.get(input)?.0;
        if size == 0 {
            return Err(Error::invalid(TOO_SMALL));
        }
        self.draft.clear();
        let (mut reader, count) = (Reader::new(input)?, input.len().div_ceil(size).max(1));
        for index in 1..=count {
            self.draft.copy(&mut reader, size)?;
            let mut part = input.child();
            if self.has_old_names {
                part.set("segment.index", itoa::Buffer::new().format(index));
            }
            fragments::push(&mut self.draft, part, SegmentContent::SEGMENTS, parts)?;
        }
        drop(reader);
        if self.has_old_names {
            parts.set_on_all("segment.identifier", fragments::spell_id(input, &mut [0; 36]));
            parts.set_on_all("segment.count", itoa::Buffer::new().format(count));
        }
        fragments::finish(input, parts);
        Ok(Some(SegmentContent::ORIGINAL))
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;
    use crate::testing::large;

    fn rig(size: &str) -> Rig {
        Rig::new(SegmentContent::DESCRIPTOR).set("Segment Size", size)
    }

    #[test]
    fn cuts_and_numbers() {
        let out = rig("2 B").dialect(Dialect::Java).input_with("abcde", &[("filename", "f")]).run();
        assert_eq!(out.texts("segments"), ["ab", "cd", "e"]);
        let names = ["fragment.index", "segment.index", "fragment.count", "segment.original.filename"];
        assert_eq!(names.map(|name| out.on("segments")[1].attribute(name)), ["2", "2", "3", "f"]);
        assert_eq!(out.on("segments")[1].get("fragment.identifier"), out.one("original").get("uuid"));
        assert_eq!(rig("2 B").input("").run().texts("segments"), [""]);
        assert!(rig("100 KB").input(large()).run().texts("segments").concat().as_bytes() == large());
    }

    #[test]
    fn a_size_of_nothing_is_refused() {
        assert!(rig("0 B").problems().contains("at least one byte"));
        assert_eq!(rig("${size}").input_with("a", &[("size", "0 B")]).run().dead_letters().len(), 1);
    }
}
