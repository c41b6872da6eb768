use memchr::memmem::Finder;
use weir_api::prelude::*;
use weir_pieces::{Draft, Reader, fragments};

/// Splits the content wherever a sequence of bytes occurs. Empty parts are left out.
#[derive(Processor)]
#[route(splits, "The parts. Content without the sequence gives one.")]
#[route(original, "The input.")]
#[writes("fragment.identifier", "The `uuid` of the input, which gets this attribute too.")]
#[writes("fragment.index", "The place of the part, from 1.")]
#[writes("fragment.count", "The number of parts. The input gets it too.")]
#[writes("segment.original.filename", "The `filename` of the input.")]
pub struct SplitContent {
    /// How the sequence is written.
    #[property(default = "Hexadecimal")]
    byte_sequence_format: Notation,
    /// The bytes to split at.
    #[property]
    byte_sequence: String,
    /// Keep the sequence in the parts.
    #[property(default = "false")]
    keep_byte_sequence: bool,
    /// Where a kept sequence goes.
    #[property(default = "Trailing")]
    byte_sequence_location: Location,
}

#[derive(Choice, Clone, Copy)]
enum Notation {
    /// Two digits for each byte, such as `0d0a`.
    Hexadecimal,
    /// Text, in UTF-8.
    Text,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Location {
    /// At the end of the part before it.
    Trailing,
    /// At the start of the part after it.
    Leading,
}

impl Build for SplitContent {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let sequence = match self.byte_sequence_format {
            Notation::Hexadecimal => hex::decode(self.byte_sequence.trim())
                .map_err(|error| format!("it is not hexadecimal, as Byte Sequence Format says: {error}"))
                .or_blame("Byte Sequence")?,
            Notation::Text => self.byte_sequence.into_bytes(),
        };
        if sequence.is_empty() {
            return Err(Error::property("Byte Sequence", "it must not be empty"));
        }
        let (finder, kept) =
            (Finder::new(&sequence).into_owned(), self.keep_byte_sequence.then_some(self.byte_sequence_location));
        Ok(Task::splitter(Cutter { finder, kept, window: Vec::new(), draft: Draft::new(setup.contents()) }))
    }
}

struct Cutter {
    finder: Finder<'static>,
    kept: Option<Location>,
    /// Between pieces, the bytes that may be the start of a sequence.
    window: Vec<u8>,
    draft: Draft,
}

impl Splitter for Cutter {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        let Self { finder, kept, window, draft } = self;
        let sequence = finder.needle();
        let beside = |location| if *kept == Some(location) { sequence } else { &[] };
        window.clear();
        draft.clear();
        Reader::new(input)?.pieces(u64::MAX, |piece| {
            window.extend_from_slice(piece);
            let mut start = 0;
            for found in finder.find_iter(window) {
                draft.push(&window[start..found])?;
                draft.push(beside(Location::Trailing))?;
                if !draft.is_empty() {
                    fragments::push(draft, input.child(), SplitContent::SPLITS, parts)?;
                }
                draft.push(beside(Location::Leading))?;
                start = found + sequence.len();
            }
            let settled = window.len().saturating_sub(sequence.len() - 1).max(start);
            draft.push(&window[start..settled])?;
            window.drain(..settled);
            Ok(())
        })?;
        draft.push(window)?;
        if !draft.is_empty() || input.is_empty() {
            fragments::push(draft, input.child(), SplitContent::SPLITS, parts)?;
        }
        fragments::finish(input, parts);
        Ok(Some(SplitContent::ORIGINAL))
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;
    use crate::testing::large;

    fn rig(sequence: &str) -> Rig {
        Rig::new(SplitContent::DESCRIPTOR).set("Byte Sequence", sequence)
    }

    #[test]
    fn the_sequence_is_dropped_or_kept_on_either_side() {
        let splits = |rig: Rig| rig.input("--a----b-").run().texts("splits");
        let keeping = || rig("2d2D").set("Keep Byte Sequence", true);
        assert_eq!(splits(rig("2d2d")), ["a", "b-"]);
        assert_eq!(splits(keeping()), ["--", "a--", "--", "b-"]);
        assert_eq!(splits(keeping().set("Byte Sequence Location", "Leading")), ["--a", "--", "--b-"]);
        assert_eq!(splits(rig("00")), ["--a----b-"]);
        assert!(rig("xy").problems().contains("not hexadecimal"));
    }

    #[test]
    fn finds_a_sequence_across_the_pieces_of_large_content() {
        let mut text = String::from_utf8(large()).unwrap();
        text.replace_range(256 * 1024 - 2..256 * 1024 + 4, "abcdab");
        let out = rig("abcdab").set("Byte Sequence Format", "Text").input(&text).run();
        assert!(out.texts("splits") == text.split("abcdab").filter(|part| !part.is_empty()).collect::<Vec<_>>());
    }
}
