use std::path::PathBuf;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use weir_api::prelude::*;
use weir_pieces::Reader;

use crate::word_list::{WordList, bare_term, entries};

/// Routes each item by whether its content has any term of a dictionary.
#[derive(Processor)]
#[route(matched, "A term was found.")]
#[route(unmatched, "None was.")]
#[writes("matching.term", "The term that ends first in the content; from a binary dictionary, in hexadecimal.")]
pub struct ScanContent {
    /// A file of up to 4 MiB with the terms. It is read again when it changes.
    #[property]
    dictionary_file: PathBuf,
    /// The format of that file.
    #[property(default = "text")]
    dictionary_encoding: Format,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Format {
    /// One term on each line, in UTF-8. Spaces around a term are left out, unless it stands in double quotes with them.
    /// In a flow from NiFi they are part of it, as quotes are, and `weir check` warns of them.
    #[choice(name = "text")]
    Text,
    /// Each term behind its length, in four big-endian bytes.
    #[choice(name = "binary")]
    Binary,
}

struct Dictionary {
    searcher: AhoCorasick,
    /// How each term is reported.
    labels: Vec<String>,
}

fn parse(mut file: &[u8], format: Format, is_verbatim: bool) -> Result<Dictionary> {
    let mut builder = AhoCorasick::builder();
    builder.kind(Some(AhoCorasickKind::ContiguousNFA));
    if format == Format::Text {
        let mut labels = entries(file)?;
        labels.iter_mut().filter(|_| !is_verbatim).for_each(|line| *line = bare_term(line));
        return Ok(Dictionary { searcher: builder.build(&labels).or_invalid("too many terms")?, labels });
    }
    let mut terms = Vec::new();
    while !file.is_empty() {
        let split =
            file.split_first_chunk().and_then(|(size, rest)| rest.split_at_checked(u32::from_be_bytes(*size) as usize));
        let (term, rest) = split.ok_or_else(|| Error::invalid("the file ends within a term"))?;
        terms.extend((!term.is_empty()).then_some(term));
        file = rest;
    }
    let labels = terms.iter().map(|term| term.iter().map(|byte| format!("{byte:02X}")).collect()).collect();
    Ok(Dictionary { searcher: builder.build(terms).or_invalid("too many terms")?, labels })
}

impl Build for ScanContent {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        const FILE: &str = "Dictionary File";
        let (format, is_verbatim) = (self.dictionary_encoding, setup.dialect() != Dialect::Native);
        let parse = move |file: &[u8]| parse(file, format, is_verbatim);
        let mut dictionary =
            WordList::open(&self.dictionary_file, Duration::from_secs(1), setup, parse).or_blame(FILE)?;
        if let Some(term) = dictionary.current().labels.iter().find(|term| is_verbatim && term.trim() != *term) {
            setup.warn(FILE, format!("the term {term:?} matches only with the spaces around it"));
        }
        Ok(Task::transform(Scanner(dictionary)))
    }
}

struct Scanner(WordList<Dictionary>);

impl Transform for Scanner {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        let Dictionary { searcher, labels } = self.0.current();
        let found = match item.bytes() {
            _ if labels.is_empty() => None,
            Some(bytes) => searcher.find(bytes),
            None => searcher.stream_find_iter(Reader::new(item)?).next().transpose()?,
        };
        let Some(found) = found else { return Ok(ScanContent::UNMATCHED) };
        item.set("matching.term", &labels[found.pattern().as_usize()]);
        Ok(ScanContent::MATCHED)
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;
    use crate::word_list::file_of;

    #[test]
    fn finds_text_and_binary_terms_in_any_size() {
        for (format, words, term) in [("text", &b"no\r\n\r\nend\r\n"[..], "end"), ("binary", b"\0\0\0\x02nd", "6E64")] {
            let file = file_of(words);
            let rig = Rig::new(ScanContent::DESCRIPTOR).set("Dictionary File", file.path().display());
            let rig = rig.set("Dictionary Encoding", format).input("other").input("the end");
            let out = rig.input("x".repeat(768 * 1024 - 2) + "end").run();
            assert!(out.on("matched").iter().map(|it| it.attribute("matching.term")).eq([term; 2]));
            assert_eq!(out.texts("unmatched"), ["other"]);
        }
        assert!(parse(b"\0\0\0\x09cut", Format::Binary, false).is_err());
    }

    #[test]
    fn stray_spaces_are_left_out_or_named() {
        let file = file_of("alarm \t\r\n\" ok \"\n");
        let rig = || Rig::new(ScanContent::DESCRIPTOR).set("Dictionary File", file.path().display()).input("alarm!");
        assert_eq!(rig().input("broken").input("is ok now").run().texts("matched"), ["alarm!", "is ok now"]);
        assert!(rig().dialect(Dialect::Java).warnings().contains("only with the spaces"));
    }
}
