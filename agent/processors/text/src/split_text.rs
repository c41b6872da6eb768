use weir_api::prelude::*;
use weir_pieces::{Draft, fragments};

use crate::encoding::Encoding;
use crate::lines::{LONGEST_TEXT, Lines, chomp};

/// Splits the content into parts of so many lines or bytes, each with a copy of the header.
///
/// A line, the header, and a run of empty lines may each have 16 MiB.
#[derive(Processor)]
#[route(splits, "The parts.")]
#[route(original, "The input.")]
#[route(failure, "The header is incomplete or larger than a part, or a line is too long.")]
#[writes("text.line.count", "The number of lines in the part, without the header and empty lines.")]
#[writes("fragment.size", "The size of the part.")]
#[writes("fragment.identifier", "The `uuid` of the input, which gets this attribute too.")]
#[writes("fragment.index", "The place of the part, from 1.")]
#[writes("fragment.count", "The number of parts. The input gets it too.")]
#[writes("segment.original.filename", "The `filename` of the input.")]
pub struct SplitText {
    /// The most lines in a part, beside the header. With 0 only the size counts.
    #[property]
    line_split_count: u64,
    /// The largest part, with its header. A line that is too large for any part gets one of its own.
    #[property]
    maximum_fragment_size: Option<Size>,
    /// So many lines at the start are the header.
    #[property(default = "0")]
    header_line_count: u64,
    /// If that count is 0, the header is the lines at the start that begin with this.
    #[property]
    header_line_marker_characters: Option<String>,
    /// Remove the line endings at the end of each part, and leave out a part that is then empty.
    #[property(default = "true")]
    remove_trailing_newlines: bool,
}

impl Build for SplitText {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        if self.line_split_count == 0 && self.maximum_fragment_size.is_none() {
            return Err(Error::property("Line Split Count", "0 needs a Maximum Fragment Size"));
        }
        let (header, endings, counts) = Default::default();
        let part = Part { header, endings, counts, draft: Draft::new(setup.contents()) };
        Ok(Task::splitter(Cutter { settings: self, lines: Lines::default(), part }))
    }
}

struct Cutter {
    settings: SplitText,
    lines: Lines,
    part: Part,
}

struct Part {
    /// Without its last line ending, which starts `endings` in each part.
    header: (Vec<u8>, &'static [u8]),
    /// Line endings that no text has followed yet.
    endings: Vec<u8>,
    /// The lines so far, and those of them that are not empty.
    counts: (u64, u64),
    draft: Draft,
}

impl Part {
    fn begin(&mut self) -> Result<()> {
        self.endings.clear();
        self.endings.extend(self.header.1);
        self.draft.push(&self.header.0)
    }

    fn add(&mut self, line: &[u8]) -> Result<()> {
        if self.counts.0 == 0 {
            self.begin()?;
        }
        self.counts.0 += 1;
        let (text, ending) = chomp(line);
        if !text.is_empty() {
            self.counts.1 += 1;
            self.draft.push(&self.endings)?;
            self.draft.push(text)?;
            self.endings.clear();
        }
        self.endings.extend(ending);
        if self.endings.len() > LONGEST_TEXT {
            Err(Error::invalid("a run of empty lines is over 16 MiB"))
        } else {
            Ok(())
        }
    }

    fn end(&mut self, trims: bool, input: &Item, parts: &mut Parts) -> Result<()> {
        let (_, filled) = std::mem::take(&mut self.counts);
        if !trims {
            self.draft.push(&self.endings)?;
        }
        if self.draft.is_empty() {
            return Ok(());
        }
        let mut part = input.child();
        part.set("text.line.count", itoa::Buffer::new().format(filled));
        part.set("fragment.size", itoa::Buffer::new().format(self.draft.len()));
        fragments::push(&mut self.draft, part, SplitText::SPLITS, parts)
    }
}

impl Splitter for Cutter {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        let Self { settings, lines, part } = self;
        let (trims, largest) =
            (settings.remove_trailing_newlines, settings.maximum_fragment_size.map_or(u64::MAX, |it| it.0));
        let marker = settings.header_line_marker_characters.as_deref().filter(|marker| !marker.is_empty());
        let (mut header_lines, mut in_header) = (0, true);
        part.draft.clear();
        part.header.0.clear();
        (part.header.1, part.counts) = (&[], (0, 0));
        lines.read(input, Encoding::utf8(), LONGEST_TEXT, |line, _| {
            in_header &= match settings.header_line_count {
                0 => marker
                    .is_some_and(|it| line.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(line).starts_with(it.as_bytes())),
                count => header_lines < count,
            };
            if in_header {
                let (text, ending) = chomp(line);
                header_lines += 1;
                part.header.0.extend(part.header.1.iter().chain(text));
                part.header.1 = [&b"\r\n"[..], b"\n", b"\r"].into_iter().find(|it| *it == ending).unwrap_or_default();
                let is_too_large = (part.header.0.len() + ending.len()) as u64 > largest.min(LONGEST_TEXT as u64);
                return if is_too_large {
                    Err(Error::invalid("the header is larger than a part may be"))
                } else {
                    Ok(())
                };
            }
            if part.counts.0 > 0 && part.draft.len() + (part.endings.len() + line.len()) as u64 > largest {
                part.end(trims, input, parts)?;
            }
            part.add(line)?;
            if part.counts.0 == settings.line_split_count { part.end(trims, input, parts) } else { Ok(()) }
        })?;
        if header_lines < settings.header_line_count {
            return Err(Error::invalid(format!("the content has only {header_lines} lines, fewer than its header")));
        }
        if in_header {
            part.begin()?;
        }
        if in_header || part.counts.0 > 0 {
            part.end(trims, input, parts)?;
        }
        fragments::finish(input, parts);
        Ok(Some(SplitText::ORIGINAL))
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;

    fn rig(count: u64) -> Rig {
        Rig::new(SplitText::DESCRIPTOR).set("Line Split Count", count)
    }

    #[test]
    fn splits_by_count_and_size_with_headers() {
        let splits = |rig: Rig, text: &str| rig.input(text).run().texts("splits").join("|");
        assert_eq!(splits(rig(2), "a\r\nb\r\n\n\nc\n\n"), "a\r\nb|c");
        assert_eq!(splits(rig(1).set("Remove Trailing Newlines", false), "a\r\n\nb"), "a\r\n|\n|b");
        assert_eq!(splits(rig(1).set("Header Line Count", 1), "h\na\n\nb\n"), "h\na|h|h\nb");
        assert_eq!(splits(rig(1).set("Header Line Count", 1), "h\n"), "h");
        assert_eq!(splits(rig(1).set("Header Line Marker Characters", "#"), "#1\n#2\na\n#b"), "#1\n#2\na|#1\n#2\n#b");
        assert_eq!(splits(rig(0).set("Maximum Fragment Size", "4 B"), "a\nb\nlonger\nc"), "a\nb|longer|c");
    }

    #[test]
    fn numbers_the_parts_of_large_content() {
        let out = rig(10_000).input("a line of some length\n".repeat(35_000)).run();
        let names = ["text.line.count", "fragment.size", "fragment.index", "fragment.count"];
        assert_eq!(names.map(|name| out.on("splits")[3].attribute(name)), ["5000", "109999", "4", "4"]);
    }

    #[test]
    fn a_short_or_oversized_header_fails() {
        let out = rig(1)
            .set("Header Line Count", 2)
            .set("Maximum Fragment Size", "5 B")
            .input("a\n")
            .input("abc\nde\nf")
            .run();
        assert_eq!(out.texts("failure"), ["a\n", "abc\nde\nf"]);
        assert!(rig(0).problems().contains("Maximum Fragment Size"));
    }
}
