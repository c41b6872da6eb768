//! JSON as the same tree as YAML.

use std::cell::{Cell, RefCell};
use std::{fmt, io};

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::yaml::{Entry, Mapping, Node, Shape, within_limits};
use crate::{Findings, Kind, Place};

/// Most of a file that NiFi wrote, and of no use here.
const SKIPPED: &str = "propertyDescriptors";

/// Whether `text` is to be read as JSON. YAML too may start with a brace, and it takes most JSON.
pub fn is_meant(text: &str) -> bool {
    let has_json_key = || ["\"rootGroup\"", "\"flowContents\""].iter().any(|key| text.contains(key));
    text.trim_start().starts_with(['{', '/']) && (has_json_key() || serde_json::from_str::<IgnoredAny>(text).is_ok())
}

/// There is no tree if the syntax is broken.
pub fn parse(text: &str, findings: &mut Findings) -> Option<Node> {
    let state = State { line: Cell::new(1), bytes: Cell::new(0), findings: RefCell::new(findings) };
    let lines = Lines { rest: text.as_bytes(), line: &state.line, is_at_line_end: false };
    let mut parser = serde_json::Deserializer::from_reader(lines);
    let tree = Seed { state: &state, depth: 0 }.deserialize(&mut parser).and_then(|tree| parser.end().map(|()| tree));
    let report = |error: serde_json::Error| {
        let message = if error.is_data() { error.to_string() } else { format!("this is not JSON: {error}") };
        state.findings.borrow_mut().error(Kind::Syntax, Place::line(state.line.get()), message);
    };
    tree.map_err(report).ok()
}

/// Hands the parser one byte at a time, so that `line` is that of its latest token.
struct Lines<'a> {
    rest: &'a [u8],
    line: &'a Cell<usize>,
    is_at_line_end: bool,
}

impl io::Read for Lines<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (Some((&byte, rest)), Some(slot)) = (self.rest.split_first(), buffer.first_mut()) else { return Ok(0) };
        self.line.set(self.line.get() + usize::from(self.is_at_line_end));
        (*slot, self.rest, self.is_at_line_end) = (byte, rest, byte == b'\n');
        Ok(1)
    }
}

struct State<'a> {
    line: Cell<usize>,
    bytes: Cell<usize>,
    findings: RefCell<&'a mut Findings>,
}

#[derive(Clone, Copy)]
struct Seed<'a, 'b> {
    state: &'a State<'b>,
    depth: usize,
}

impl Seed<'_, '_> {
    fn child(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }

    fn here(self, shape: Shape) -> Node {
        Node { line: self.state.line.get(), shape }
    }
}

impl<'de> DeserializeSeed<'de> for Seed<'_, '_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Node, D::Error> {
        let bytes = &self.state.bytes;
        bytes.set(bytes.get() + size_of::<Entry>());
        within_limits(bytes.get(), self.depth).map_err(Error::custom)?;
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seed<'_, '_> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E: Error>(self) -> Result<Node, E> {
        Ok(self.here(Shape::Null))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Node, E> {
        Ok(self.here(Shape::Text(text.to_owned())))
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Node, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Node, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Node, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Node, E> {
        self.visit_str(&format!("{value:?}"))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let (line, mut items) = (self.state.line.get(), Vec::new());
        while let Some(item) = list.next_element_seed(self.child())? {
            items.push(item);
        }
        Ok(Node { line, shape: Shape::List(items) })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let (line, mut mapping) = (self.state.line.get(), Mapping::default());
        while let Some(key) = map.next_key::<String>()? {
            let line = self.state.line.get();
            if key == SKIPPED {
                map.next_value::<IgnoredAny>()?;
            } else {
                let value = map.next_value_seed(self.child())?;
                mapping.add(Entry { key, line, value }, &mut self.state.findings.borrow_mut());
            }
        }
        Ok(Node { line, shape: Shape::Map(mapping.entries) })
    }
}
