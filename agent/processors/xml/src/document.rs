//! Walks through a document, and gathers its elements in a [`Tree`].

use std::io::BufRead;

use quick_xml::XmlVersion;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};
use weir_api::prelude::*;

use crate::input::Input;
use crate::tree::Tree;

pub const MAX_DEPTH: usize = 100;

#[derive(Clone, Default)]
pub struct Options {
    pub charset: Option<Charset>,
    pub skips_attributes: bool,
    pub attribute_prefix: String,
    /// Whether to drop what only lays the document out: indentation around text, and hints for validators.
    pub tidies: bool,
}

/// An element whose end has not come yet.
struct Open {
    index: usize,
    /// Where its text starts among the pending text.
    start: usize,
    /// Up to here, white space was written on purpose: as a reference, or in CDATA.
    deliberate: usize,
    keeps_space: bool,
}

#[derive(PartialEq, Eq)]
pub enum Step {
    /// The element with this index began. It has its attributes.
    Start(usize),
    End,
    Finished,
}

#[derive(Default)]
pub struct Document {
    pub options: Options,
    pub tree: Tree,
    parser: Option<quick_xml::Reader<Input>>,
    buffer: Vec<u8>,
    open: Vec<Open>,
    /// The text so far of each open element.
    pending: String,
    /// How many elements around the open ones were [forgotten](Self::forget).
    wrappers: usize,
    is_in_empty_tag: bool,
}

impl Document {
    pub fn new(options: Options) -> Self {
        Self { options, ..Self::default() }
    }

    pub fn open(&mut self, content: &Content) -> Result<()> {
        self.close();
        self.parser = Some(quick_xml::Reader::from_reader(Input::open(content, self.options.charset)?));
        Ok(())
    }

    pub fn close(&mut self) {
        self.forget();
        (self.parser, self.wrappers, self.is_in_empty_tag) = (None, 0, false);
        self.buffer.clear();
        self.buffer.shrink_to(4096);
        self.pending.shrink_to(4096);
    }

    pub fn depth(&self) -> usize {
        self.wrappers + self.open.len()
    }

    /// Empties the tree for the next record. Elements that are still open become mere wrappers.
    pub fn forget(&mut self) {
        self.wrappers = self.depth();
        self.open.clear();
        self.pending.clear();
        self.tree.clear();
        if let Some(parser) = &mut self.parser {
            parser.get_mut().taken = 0;
        }
    }

    /// Forgets all, and goes to the start of the next element, which gets the index 0. False at the end.
    pub fn next_element(&mut self) -> Result<bool> {
        self.forget();
        loop {
            match self.step()? {
                Step::End => {}
                step => return Ok(step != Step::Finished),
            }
        }
    }

    /// Reads to the end of the innermost open element.
    pub fn finish_element(&mut self) -> Result<()> {
        let depth = self.depth();
        while self.depth() >= depth {
            self.read_plain_elements().map_err(|error| self.located(error))?;
            self.step()?;
        }
        Ok(())
    }

    /// Takes elements from under the parser, which is between two tags and misses nothing, as they are balanced.
    fn read_plain_elements(&mut self) -> Result<()> {
        let has_room = !self.is_in_empty_tag && self.depth() < MAX_DEPTH;
        let (Some(parser), Some(parent)) = (&mut self.parser, self.open.last()) else { return Ok(()) };
        // Indentation counts only in an element that has text of its own.
        if has_room && self.pending.len() == parent.start {
            let input = parser.get_mut();
            while let Some([indent, name, text]) = input.plain_element() {
                let index = self.tree.open(name)?;
                self.tree.close(index, if text.trim_ascii_start().is_empty() { "" } else { text });
                input.consume(indent.len() + 2 * name.len() + text.len() + "<></>".len());
            }
        }
        Ok(())
    }

    /// Reads up to and including the next tag.
    #[inline]
    pub fn step(&mut self) -> Result<Step> {
        if std::mem::take(&mut self.is_in_empty_tag) {
            return Ok(self.end());
        }
        let mut buffer = std::mem::take(&mut self.buffer);
        let step = self.read_to_tag(&mut buffer).map_err(|error| self.located(error));
        self.buffer = buffer;
        step
    }

    #[cold]
    fn located(&mut self, error: Error) -> Error {
        let Some(parser) = &mut self.parser else { return error };
        let error = parser.get_mut().fault.take().unwrap_or(error);
        match self.open.last() {
            Some(open) => error.context(format_args!("in <{:.60}>", self.tree.node(open.index).name())),
            None => error,
        }
    }

    fn read_to_tag(&mut self, buffer: &mut Vec<u8>) -> Result<Step> {
        loop {
            let Some(parser) = &mut self.parser else { return Ok(Step::Finished) };
            buffer.clear();
            match parser.read_event_into(buffer).map_err(unparsed)? {
                Event::Start(tag) => return self.start(&tag),
                Event::Empty(tag) => {
                    self.is_in_empty_tag = true;
                    return self.start(&tag);
                }
                Event::End(_) => return Ok(self.end()),
                Event::Text(text) => self.add_text(&text.xml10_content(), false)?,
                Event::CData(text) => self.add_text(&text.xml10_content(), true)?,
                Event::GeneralRef(reference) => self.add_text(resolve(&reference)?.encode_utf8(&mut [0; 4]), true)?,
                Event::Eof if self.depth() > 0 => return Err(malformed("it ends before its last end tag")),
                Event::Eof => return Ok(Step::Finished),
                Event::Comment(_) | Event::Decl(_) | Event::PI(_) | Event::DocType(_) => {}
            }
        }
    }

    fn start(&mut self, tag: &BytesStart<'_>) -> Result<Step> {
        check_tag(tag, self.depth())?;
        let name = tag.local_name();
        let index = self.tree.open(name.as_ref())?;
        let mut keeps_space = self.open.last().is_some_and(|parent| parent.keeps_space);
        if let Some(parent) = self.open.last()
            && parent.deliberate == parent.start
            && self.pending[parent.start..].trim_ascii_start().is_empty()
        {
            self.pending.truncate(parent.start);
        }
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(unparsed)?;
            let is_hint = match attribute.key.into_inner() {
                "xml:space" => {
                    keeps_space = attribute.value == "preserve";
                    true
                }
                name => matches!(name, "xsi:nil" | "xsi:schemaLocation" | "xsi:noNamespaceSchemaLocation"),
            };
            let is_dropped = self.options.skips_attributes || (is_hint && self.options.tidies);
            if !is_dropped && attribute.key.as_namespace_binding().is_none() {
                let value = attribute.normalized_value(XmlVersion::Explicit1_0).map_err(unparsed)?;
                self.tree.add_attribute(&self.options.attribute_prefix, attribute.key.local_name().as_ref(), &value)?;
            }
        }
        let start = self.pending.len();
        self.open.push(Open { index, start, deliberate: start, keeps_space });
        Ok(Step::Start(index))
    }

    fn end(&mut self) -> Step {
        let Some(open) = self.open.pop() else {
            self.wrappers -= 1;
            return Step::End;
        };
        let tail = &self.pending[open.deliberate..];
        let kept = open.deliberate + tail.trim_ascii_end().len();
        let is_indented = self.options.tidies && !open.keeps_space && self.pending[kept..].contains('\n');
        let end = if kept == open.start || is_indented { kept } else { self.pending.len() };
        self.tree.close(open.index, &self.pending[open.start..end]);
        self.pending.truncate(open.start);
        Step::End
    }

    #[inline]
    fn add_text(&mut self, text: &str, is_deliberate: bool) -> Result<()> {
        let trimmed = text.trim_ascii_start();
        let Some(open) = self.open.last_mut() else {
            // Files that were joined may each bring a byte order mark.
            return match self.wrappers > 0 || trimmed.trim_start_matches('\u{feff}').trim_ascii().is_empty() {
                true => Ok(()),
                false => Err(malformed(format_args!("`{:.40}` is outside any element", trimmed.trim_end()))),
            };
        };
        let may_trim = self.options.tidies && !is_deliberate && !open.keeps_space && self.pending.len() == open.start;
        let is_indented = may_trim && text.as_bytes()[..text.len() - trimmed.len()].contains(&b'\n');
        self.pending.push_str(if is_indented { trimmed } else { text });
        if is_deliberate {
            open.deliberate = self.pending.len();
        }
        Ok(())
    }
}

#[inline]
pub fn check_tag(tag: &BytesStart<'_>, depth: usize) -> Result<()> {
    if depth == MAX_DEPTH {
        return Err(Error::invalid(format!("elements are nested more than {MAX_DEPTH} deep")));
    }
    let name = tag.local_name();
    if !name.as_ref().starts_with(|first: char| first.is_alphabetic() || first == '_') {
        return Err(malformed(format_args!("`<{:.30}` is not a tag; write `<` in text as `&lt;`", &**tag)));
    }
    Ok(())
}

pub fn resolve(reference: &BytesRef<'_>) -> Result<char> {
    let name: &str = reference;
    let character =
        reference.resolve_char_ref().map_err(unparsed)?.or_else(|| resolve_xml_entity(name)?.chars().next());
    character
        .ok_or_else(|| Error::invalid(format!("`&{name:.40};` is not one of XML's own entities, and no other is read")))
}

#[cold]
pub fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("the XML is malformed: {:.300}", cause.to_string()))
}

/// The parser's own message is only the class of the fault.
#[cold]
pub fn unparsed(error: impl std::error::Error) -> Error {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    malformed(causes.last().unwrap_or(&error))
}
