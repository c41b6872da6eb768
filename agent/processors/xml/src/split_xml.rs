//! SplitXml.

use std::io::BufRead;

use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};
use weir_api::prelude::*;
use weir_pieces::{Draft, fragments};

use crate::document::{MAX_DEPTH, check_tag, malformed, resolve, unparsed};
use crate::input::Input;

/// Makes a document of each element at one depth.
///
/// A part is in UTF-8, and declares the namespaces of the elements that were around it. Unlike in NiFi, it is otherwise
/// spelt as in the input, with its comments and CDATA. A document type declaration is passed over, and any entity but
/// XML's own five is an error. The content and the parts may have any size, but one tag or text at most 16 MiB, and
/// elements may be nested 100 deep.
#[derive(Processor)]
#[route(split, "The elements.")]
#[route(original, "The input, once it is split.")]
#[route(failure, "The content is not well-formed XML.")]
#[writes("fragment.identifier", "The same for all parts of one input, and on the input.")]
#[writes("fragment.index", "The place of the part, from 0.")]
#[writes("fragment.count", "The number of parts, also on the input.")]
#[writes("segment.original.filename", "The `filename` of the input.")]
pub struct SplitXml {
    /// 1 for the children of the root, 2 for their children, and so on.
    #[property(default = "1")]
    split_depth: u32,
}

impl Build for SplitXml {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let depth = self.split_depth as usize;
        if !(1..MAX_DEPTH).contains(&depth) {
            return Err(Error::property("Split Depth", format!("it must be from 1 to {}", MAX_DEPTH - 1)));
        }
        Ok(Task::splitter(XmlSplitter {
            depth,
            draft: Draft::new(setup.contents()),
            namespaces: Vec::new(),
            copied: 0,
        }))
    }
}

struct XmlSplitter {
    depth: usize,
    draft: Draft,
    /// The declarations of the open elements above the parts: the depth, the name and the value as it was spelt.
    namespaces: Vec<(usize, String, String)>,
    /// The bytes that the parser has not seen.
    copied: u64,
}

impl Splitter for XmlSplitter {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        self.draft.clear();
        self.namespaces.clear();
        self.copied = 0;
        let mut parser = quick_xml::Reader::from_reader(Input::open(&input.content(), None)?);
        self.cut(&mut parser, input, parts).map_err(|error| {
            parser
                .get_mut()
                .fault
                .take()
                .unwrap_or(error)
                .context(format_args!("near byte {}", parser.buffer_position() + self.copied))
        })?;
        fragments::finish(input, parts);
        Ok(Some(SplitXml::ORIGINAL))
    }
}

impl XmlSplitter {
    fn cut(&mut self, parser: &mut quick_xml::Reader<Input>, input: &Item, parts: &mut Parts) -> Result<()> {
        let (mut buffer, mut depth, mut has_root) = (Vec::new(), 0, false);
        loop {
            buffer.clear();
            parser.get_mut().taken = 0;
            let event = parser.read_event_into(&mut buffer).map_err(unparsed)?;
            let pieces: [&str; 3] = match &event {
                Event::Start(tag) | Event::Empty(tag) => {
                    if depth == 0 && std::mem::replace(&mut has_root, true) {
                        return Err(malformed("it has more than one root element"));
                    }
                    self.start(tag, depth)?;
                    depth += 1;
                    ["", "", if matches!(event, Event::Empty(_)) { "/>" } else { ">" }]
                }
                Event::End(tag) => ["</", tag, ">"],
                Event::Text(text) if depth > 0 || text.trim_ascii().is_empty() => ["", text, ""],
                Event::CData(text) if depth > 0 => ["<![CDATA[", text, "]]>"],
                Event::GeneralRef(name) if depth > 0 => resolve(name).map(|_| ["&", &**name, ";"])?,
                Event::Text(_) | Event::CData(_) | Event::GeneralRef(_) => {
                    return Err(malformed("it has text outside any element"));
                }
                Event::Comment(text) => ["<!--", text, "-->"],
                Event::PI(text) => ["<?", text, "?>"],
                Event::Decl(_) | Event::DocType(_) => continue,
                Event::Eof if depth == 0 && has_root => return Ok(()),
                Event::Eof => return Err(malformed("it ends before its last end tag")),
            };
            if depth > self.depth {
                self.write(&pieces)?;
            }
            if matches!(event, Event::End(_) | Event::Empty(_)) {
                depth -= 1;
                if depth == self.depth {
                    let mut part = input.child();
                    self.draft.finish(&mut part)?;
                    fragments::push_from_zero(part, SplitXml::SPLIT, parts)?;
                } else if depth < self.depth {
                    self.namespaces.retain(|(declared_at, ..)| *declared_at < depth);
                }
            }
            if depth > self.depth && depth < MAX_DEPTH && matches!(event, Event::Start(_) | Event::End(_)) {
                self.copy_plain_elements(parser.get_mut())?;
            }
        }
    }

    /// Takes elements from under the parser, which is between two tags and misses nothing, as they are balanced.
    fn copy_plain_elements(&mut self, input: &mut Input) -> Result<()> {
        while let Some([indent, name, text]) = input.plain_element() {
            let length = indent.len() + 2 * name.len() + text.len() + "<></>".len();
            self.draft.push(&input.fill_buf()?[..length])?;
            input.consume(length);
            self.copied += length as u64;
        }
        Ok(())
    }

    /// Checks a start tag, and if it is of a part writes it up to its closing bracket.
    fn start(&mut self, tag: &BytesStart<'_>, depth: usize) -> Result<()> {
        check_tag(tag, depth)?;
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(unparsed)?;
            attribute.normalized_value(XmlVersion::Explicit1_0).map_err(unparsed)?;
            if depth <= self.depth && attribute.key.as_namespace_binding().is_some() {
                let value = attribute.value.replace('"', "&quot;");
                self.namespaces.push((depth, attribute.key.into_inner().to_owned(), value));
            }
        }
        if depth == self.depth {
            self.write(&[r#"<?xml version="1.0" encoding="UTF-8"?>"#, "<", tag.trim_ascii_end()])?;
            for (at, (declared_at, name, value)) in self.namespaces.iter().enumerate() {
                if *declared_at < depth && self.namespaces[at + 1..].iter().all(|(_, inner, _)| inner != name) {
                    [" ", name, "=\"", value, "\""].iter().try_for_each(|piece| self.draft.push(piece.as_bytes()))?;
                }
            }
            self.namespaces.retain(|(declared_at, ..)| *declared_at < depth);
        } else if depth > self.depth {
            self.write(&["<", tag])?;
        }
        Ok(())
    }

    fn write(&mut self, pieces: &[&str]) -> Result<()> {
        pieces.iter().filter(|piece| !piece.is_empty()).try_for_each(|piece| self.draft.push(piece.as_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;

    fn parts(depth: u32, content: impl AsRef<[u8]>) -> Vec<String> {
        let out = Rig::new(SplitXml::DESCRIPTOR).set("Split Depth", depth).input(content).run();
        assert_eq!(out.one("original").attribute("fragment.count"), out.on("split").len().to_string());
        let texts = out.texts("split");
        texts.iter().for_each(|text| drop(roxmltree::Document::parse(text).unwrap()));
        texts.iter().map(|text| text.split_once("?>").unwrap().1.replace('"', "'")).collect()
    }

    #[test]
    fn parts_keep_their_spelling_and_their_namespaces() {
        let content = "\u{feff}<r xmlns='u' xmlns:p='v'>\r\n<a xmlns:p='w'><p:b n='1.50'>&lt;<![CDATA[<]]></p:b></a><a><p:b/></a></r>";
        let first = "<a xmlns:p='w' xmlns='u'><p:b n='1.50'>&lt;<![CDATA[<]]></p:b></a>";
        assert_eq!(parts(1, content), [first, "<a xmlns='u' xmlns:p='v'><p:b/></a>"]);
        let first = "<p:b n='1.50' xmlns='u' xmlns:p='w'>&lt;<![CDATA[<]]></p:b>";
        assert_eq!(parts(2, content), [first, "<p:b xmlns='u' xmlns:p='v'/>"]);
        assert!(parts(3, content).is_empty());
        let row = "<a>\n <b>é</b><c></c> x <d>1&amp;</d><e>2</e>\n</a>";
        assert_eq!(parts(1, format!("<r>{row}<f>3</f></r>")), [row, "<f>3</f>"]);
        assert_eq!(parts(1, b"<?xml version='1.0' encoding='ISO-8859-1'?><r><a>\xe9</a></r>"), ["<a>é</a>"]);
    }

    #[test]
    fn bad_content_leaves_no_parts() {
        let deep = "<a>".repeat(200);
        let rows = [
            ("", "ends before"),
            ("<r><a/>", "ends before"),
            ("<r><a/></b>", "malformed"),
            ("<r><a><b>1</b><b>2</c></a></r>", "near byte 22"),
            ("<r><a/></r><r/>", "more than one root"),
            ("<r><a b=1/></r>", "malformed"),
            ("<!DOCTYPE r [<!ENTITY e SYSTEM 'other.xml'>]><r><a>&e;</a></r>", "own entities"),
            (&deep, "100 deep"),
        ];
        let out =
            rows.iter().fold(Rig::new(SplitXml::DESCRIPTOR), |rig, row| rig.input(row.0)).unwired("failure").run();
        assert_eq!((out.on("split").len(), out.dead_letters().len()), (0, rows.len()));
        for (letter, (_, cause)) in out.dead_letters().iter().zip(rows) {
            assert!(letter.attribute("dead.letter.reason").contains(cause), "{letter:?}");
        }
    }
}
