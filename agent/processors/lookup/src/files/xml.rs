//! XMLFileLookupService.
//!
//! The table has a row for each element, under a path such as `/site 0/name 2`, and one for each attribute, under its
//! element's path and `@name`.

use std::collections::HashMap;
use std::fmt::Write;
use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;

use quick_xml::encoding::DecodingReader;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use weir_api::Subject;
use weir_api::prelude::*;
use weir_record::{Entries, LookupService, Record, Value};

use crate::KEY;
use crate::table::{Table, TableBuilder};
use crate::watched::{FileLookup, Format, Watched};

const MAX_DEPTH: usize = 64;
const MISPLACED: &str = "the XML declaration is not within the first 100 bytes";
const NOT_XML: &str = "it is not well-formed XML";

/// Looks up the coordinate `key` in an XML file.
///
/// A key names the elements below the root, joined by dots: `site.name`. `site(1).name` is in the second `site`,
/// `site[@id]` is an attribute, and two dots stand for a dot in a name. Several matches give `[one, other]`.
///
/// Elements may nest 64 deep, and entities of a DTD are refused. The file is
/// [reloaded when it changes](../lookups.md#files).
#[derive(Service)]
#[service(name = "XMLFileLookupService")]
pub struct XmlFileLookupService {
    /// The file.
    #[property(expand)]
    configuration_file: PathBuf,
}

impl Provide for XmlFileLookupService {
    type Service = LookupService;

    fn provide(self, setup: &mut Setup<'_>) -> Result<LookupService> {
        Ok(Box::new(FileLookup(Watched::new(Xml, self.configuration_file, "Configuration File", setup)?, KEY)))
    }
}

struct Xml;

fn reader(file: File) -> Reader<DecodingReader<BufReader<File>>> {
    let mut reader = Reader::from_reader(DecodingReader::new(BufReader::new(file)));
    reader.config_mut().expand_empty_elements = true;
    reader
}

impl Format for Xml {
    type Loaded = Elements;

    const IS_LINES: bool = false;

    fn check(&self, file: File) -> Result<()> {
        reader(file).read_event_into(&mut Vec::new()).or_invalid(NOT_XML).map(drop)
    }

    fn load(&self, file: File, disk: Option<&Contents>) -> Result<Elements> {
        let (mut reader, mut buffer) = (reader(file), Vec::new());
        let mut walk = Walk { table: TableBuilder::new(disk), path: String::new(), open: Vec::new() };
        loop {
            buffer.clear();
            let event = reader.read_event_into(&mut buffer);
            match event.or_invalid(format_args!("{NOT_XML} near byte {}", reader.error_position()))? {
                // The decoder panics if it is told any later.
                Event::Decl(_) if reader.buffer_position() > 100 => return Err(Error::invalid(MISPLACED)),
                Event::Decl(declaration) => {
                    declaration.encoder().into_iter().for_each(|encoding| reader.get_mut().set_encoding(encoding));
                }
                Event::Start(element) => walk.enter(&element)?,
                Event::End(_) => {
                    walk.leave()?;
                    if walk.open.is_empty() {
                        return Ok(Elements(walk.table.finish(None)?.0));
                    }
                }
                Event::Text(text) => walk.add_text(&text.xml10_content()),
                Event::CData(text) => walk.add_text(&text.xml10_content()),
                Event::GeneralRef(name) => {
                    let reference = format!("&{};", name.xml10_content());
                    walk.add_text(&quick_xml::escape::unescape(&reference).or_invalid(NOT_XML)?);
                }
                Event::Eof => return Err(Error::invalid("the file ends before its root element does")),
                Event::Empty(_) | Event::Comment(_) | Event::PI(_) | Event::DocType(_) => {}
            }
        }
    }

    fn is_slow(elements: &Elements) -> bool {
        elements.0.is_on_disk()
    }
}

struct Walk {
    table: TableBuilder,
    path: String,
    open: Vec<OpenElement>,
}

#[derive(Default)]
struct OpenElement {
    parent_path_length: usize,
    text: String,
    /// How many of each name there were so far.
    children: HashMap<String, u64>,
}

impl Walk {
    fn enter(&mut self, element: &BytesStart<'_>) -> Result<()> {
        if self.open.len() == MAX_DEPTH {
            return Err(Error::invalid(format!("elements nest more than {MAX_DEPTH} deep")));
        }
        let (parent_path_length, name) = (self.path.len(), element.name().0);
        if let Some(parent) = self.open.last_mut() {
            let count = parent.children.entry(name.to_owned()).or_default();
            _ = write!(self.path, "/{name} {count}");
            *count += 1;
        }
        self.open.push(OpenElement { parent_path_length, ..OpenElement::default() });
        for attribute in element.attributes() {
            let attribute = attribute.or_invalid(NOT_XML)?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).or_invalid(NOT_XML)?;
            self.table.push(&format!("{}@{}", self.path, attribute.key.0), [Some(&*value)])?;
        }
        Ok(())
    }

    fn add_text(&mut self, text: &str) {
        if let Some(element) = self.open.last_mut().filter(|it| !it.text.is_empty() || !text.trim().is_empty()) {
            element.text.push_str(text);
        }
    }

    fn leave(&mut self) -> Result<()> {
        let element = self.open.pop().ok_or_else(|| Error::invalid(NOT_XML))?;
        let text = Some(element.text.trim()).filter(|text| !text.is_empty() || element.children.is_empty());
        self.table.push(&self.path, [text])?;
        self.path.truncate(element.parent_path_length);
        Ok(())
    }
}

struct Elements(Table);

impl Elements {
    /// Adds the values that `steps` lead to from the element at `path`.
    fn collect(&self, path: &str, steps: &[String], attribute: Option<&str>, found: &mut Vec<Value>) -> Result<()> {
        let Some((step, later)) = steps.split_first() else {
            let value = attribute.map_or_else(|| self.0.get(path), |name| self.0.get(&format!("{path}@{name}")))?;
            found.extend(value.filter(|value| !value.is_null()));
            return Ok(());
        };
        let indexed = step.strip_suffix(')').and_then(|step| step.rsplit_once('('));
        let (name, indices) = match indexed.and_then(|(name, index)| Some((name, index.parse().ok()?))) {
            Some((name, index)) => (name, index..=index),
            None => (step.as_str(), 0..=u64::MAX),
        };
        for child in indices.map(|index| format!("{path}/{name} {index}")) {
            if self.0.get(&child)?.is_none() {
                break;
            }
            self.collect(&child, later, attribute, found)?;
        }
        Ok(())
    }
}

impl Entries for Elements {
    fn find(&self, coordinates: &Record, _item: &dyn Subject) -> Result<Option<Value>> {
        let key = coordinates.get(KEY).to_text();
        let split = key.strip_suffix(']').and_then(|key| key.rsplit_once("[@"));
        let (elements, attribute) = split.map_or((&*key, None), |(elements, name)| (elements, Some(name)));
        let (elements, mut found) = (elements.replace("..", "\0"), Vec::new());
        let steps: Vec<_> = elements.split('.').filter(|it| !it.is_empty()).map(|it| it.replace('\0', ".")).collect();
        if !steps.is_empty() || attribute.is_some() {
            self.collect("", &steps, attribute, &mut found)?;
        }
        if found.len() < 2 {
            return Ok(found.pop());
        }
        Ok(Some(format!("[{}]", found.iter().map(Value::to_text).collect::<Vec<_>>().join(", ")).into()))
    }
}
