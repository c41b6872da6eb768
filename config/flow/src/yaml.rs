//! YAML as a tree with line numbers, in which every scalar is text as it was written.

use std::collections::{HashMap, HashSet};

use saphyr_parser::{Event, Parser, ScalarStyle, Span, StrInput};

use crate::names::is_alike;
use crate::{Findings, Kind, Place, Severity};

const MAX_DEPTH: usize = 64;
/// Bounds the tree, with every anchor and alias counted as a copy.
const MAX_TREE_BYTES: usize = 64 << 20;

#[derive(Clone, Debug)]
pub struct Node {
    pub line: usize,
    pub shape: Shape,
}

#[derive(Clone, Debug)]
pub enum Shape {
    Null,
    Text(String),
    List(Vec<Node>),
    Map(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    pub line: usize,
    pub value: Node,
}

impl Node {
    pub const NULL: &'static Self = &Self { line: 0, shape: Shape::Null };

    /// Whether it is null or has nothing in it.
    pub fn is_blank(&self) -> bool {
        match &self.shape {
            Shape::Null => true,
            Shape::Text(text) => text.trim().is_empty(),
            Shape::List(items) => items.is_empty(),
            Shape::Map(entries) => entries.is_empty(),
        }
    }

    /// The value under `key`, in any spelling, unless it is blank.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let Shape::Map(entries) = &self.shape else { return None };
        entries.iter().find(|entry| is_alike(&entry.key, key)).map(|entry| &entry.value).filter(|it| !it.is_blank())
    }

    pub fn text_of(&self, key: &str) -> Option<&str> {
        if let Shape::Text(text) = &self.get(key)?.shape { Some(text.trim()) } else { None }
    }

    pub fn list_of(&self, key: &str) -> &[Node] {
        self.get(key).map_or(&[], Self::items)
    }

    /// The items of a list. One value stands for a list of one.
    pub fn items(&self) -> &[Node] {
        match &self.shape {
            Shape::List(items) => items,
            _ if self.is_blank() => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// The bytes that a copy takes, and its depth.
    fn measure(&self) -> (usize, usize) {
        let around = |(bytes, depth): (usize, usize), key: &str, child: &Node| {
            let (child_bytes, child_depth) = child.measure();
            (bytes + key.len() + child_bytes, depth.max(child_depth + 1))
        };
        let bare = (size_of::<Entry>(), 0);
        match &self.shape {
            Shape::Null => bare,
            Shape::Text(text) => (bare.0 + text.len(), 0),
            Shape::List(items) => items.iter().fold(bare, |sum, item| around(sum, "", item)),
            Shape::Map(entries) => entries.iter().fold(bare, |sum, entry| around(sum, &entry.key, &entry.value)),
        }
    }
}

/// The entries of a mapping that is being read.
#[derive(Default)]
pub struct Mapping {
    pub entries: Vec<Entry>,
    indexes: HashMap<String, usize>,
}

impl Mapping {
    pub fn add(&mut self, entry: Entry, findings: &mut Findings) {
        let Entry { key, line, value } = &entry;
        if let Some(first) = self.indexes.get(key).map(|&index| &self.entries[index]) {
            let message = format!("`{key}` is given twice, first on line {}; remove or rename one", first.line);
            let agree = matches!((&first.value.shape, &value.shape), (Shape::Text(a), Shape::Text(b)) if a == b);
            let severity = if agree { Severity::Warning } else { Severity::Error };
            findings.add(severity, Kind::Syntax, Place::line(*line), message);
        } else {
            self.indexes.insert(key.clone(), self.entries.len());
            self.entries.push(entry);
        }
    }
}

pub fn within_limits(tree_bytes: usize, depth: usize) -> Result<(), String> {
    if depth > MAX_DEPTH {
        Err(format!("the flow is nested more than {MAX_DEPTH} levels deep"))
    } else if tree_bytes > MAX_TREE_BYTES {
        Err(format!("the values of the flow expand to over {} MiB", MAX_TREE_BYTES >> 20))
    } else {
        Ok(())
    }
}

/// Reads the one document in `text`. There is no tree if the syntax is broken.
pub fn parse(text: &str, findings: &mut Findings) -> Option<Node> {
    let mut builder = Builder {
        parser: Parser::new_from_str(text),
        anchors: HashMap::new(),
        bytes: 0,
        before_references: positions_before(text, " #{"),
        before_colons: positions_before(text, ":"),
        findings,
    };
    let document = builder.document();
    let last_line = text.lines().count().max(1);
    document.map_err(|(line, message)| findings.error(Kind::Syntax, Place::line(line.min(last_line)), message)).ok()
}

/// The first line with a mark of text that was copied from a page, and what to do about it.
pub fn copying_damage(text: &str) -> Option<(usize, &'static str)> {
    (1..).zip(text.lines()).find_map(|(number, line)| {
        let is_space_wrong = line.trim_start_matches(' ').starts_with('\u{a0}')
            || line.split_once(':').is_some_and(|(key, value)| !key.contains('#') && value.starts_with('\u{a0}'));
        let fence = line.starts_with("```").then_some("this is a Markdown fence; remove the line");
        let comment = line.starts_with("//").then_some("neither JSON nor YAML has `//` comments; remove the line");
        Some((
            number,
            fence.or(comment).or(is_space_wrong.then_some("this line has a no-break space; type a plain space"))?,
        ))
    })
}

/// The line and column at which the text before each `mark` ends, with and without its trailing blanks.
fn positions_before(text: &str, mark: &str) -> HashSet<(usize, usize)> {
    let mut positions = HashSet::new();
    for (number, line) in (1..).zip(text.lines()) {
        let mut column = 0;
        for piece in line.split_inclusive(mark) {
            if let Some(before) = piece.strip_suffix(mark) {
                positions.extend([before, before.trim_end()].map(|text| (number, column + text.chars().count())));
            }
            column += piece.chars().count();
        }
    }
    positions
}

type Failure = (usize, String);

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    bytes: usize,
    /// Outside quotes, ` #{` starts a comment.
    before_references: HashSet<(usize, usize)>,
    before_colons: HashSet<(usize, usize)>,
    findings: &'a mut Findings,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span), Failure> {
        self.parser.next().unwrap_or(Ok((Event::StreamEnd, Span::default()))).map_err(|error| {
            let advice = "check the indentation, and quote any value that has `: `, `#`, `{` or `*` in it";
            (error.marker().line(), format!("this is not YAML ({}); {advice}", error.info()))
        })
    }

    fn document(&mut self) -> Result<Node, Failure> {
        let mut root = Node { line: 1, shape: Shape::Null };
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => return Ok(root),
                (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
                (event, span) => match self.node(event, span, 0)? {
                    node if node.is_blank() => {}
                    node if root.is_blank() => root = node,
                    node => return Err((node.line, "a second YAML document starts here; keep one flow a file".into())),
                },
            }
        }
    }

    fn node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<Node, Failure> {
        let line = span.start.line();
        self.spend(line, (size_of::<Entry>(), depth))?;
        let (shape, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                if tag.as_ref().is_some_and(|tag| !tag.is_yaml_core_schema()) {
                    return Err((line, "YAML tags are not read; quote a value that starts with `!`".into()));
                }
                let plain = style == ScalarStyle::Plain;
                if plain && !text.is_empty() {
                    self.refuse_swallowed_reference(span.end.line(), span.end.col());
                }
                let null = plain && tag.is_none() && matches!(&*text, "" | "~" | "null" | "Null" | "NULL");
                (if null { Shape::Null } else { Shape::Text(text.into_owned()) }, anchor)
            }
            Event::SequenceStart(anchor, _) => (self.list(depth)?, anchor),
            Event::MappingStart(anchor, _) => (self.map(depth)?, anchor),
            Event::Alias(anchor) => {
                let target = self.anchors.get(&anchor).ok_or((line, "an alias cannot contain itself".to_owned()))?;
                let (shape, (bytes, height)) = (target.shape.clone(), target.measure());
                self.spend(line, (bytes, depth + height))?;
                (shape, 0)
            }
            _ => return Err((line, "the YAML ends too early".into())),
        };
        let node = Node { line, shape };
        if anchor != 0 {
            self.spend(line, node.measure())?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn spend(&mut self, line: usize, (bytes, depth): (usize, usize)) -> Result<(), Failure> {
        self.bytes += bytes;
        within_limits(self.bytes, depth).map_err(|message| (line, message))
    }

    fn list(&mut self, depth: usize) -> Result<Shape, Failure> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(Shape::List(items)),
                (event, span) => items.push(self.node(event, span, depth + 1)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Shape, Failure> {
        let (mut mapping, mut merged) = (Mapping::default(), Vec::new());
        loop {
            let (key, key_span) = match self.next()? {
                (Event::MappingEnd, _) => break,
                (Event::Scalar(key, ..), span) => (key.into_owned(), span),
                (_, span) => return Err((span.start.line(), "a key must be text; put it in quotes".into())),
            };
            let line = key_span.start.line();
            let (event, span) = self.next()?;
            let mut value = self.node(event, span, depth + 1)?;
            if let Shape::Null = value.shape {
                value.line = line;
                // `{ list: a,b }` would silently be `list: a`. The stray piece may be part of a password.
                if !self.before_colons.contains(&(key_span.end.line(), key_span.end.col())) {
                    let advice = "inside `{ }`, quote a value that has a comma, and put a space after each colon";
                    return Err((line, format!("a key has no value; {advice}")));
                }
                self.refuse_swallowed_reference(line, key_span.end.col() + ":".len());
            }
            if key == "<<" {
                for source in value.items() {
                    let Shape::Map(inherited) = &source.shape else {
                        return Err((line, "`<<` merges only mappings".into()));
                    };
                    merged.extend_from_slice(inherited);
                }
            } else {
                mapping.add(Entry { key, line, value }, self.findings);
            }
        }
        let Mapping { mut entries, mut indexes } = mapping;
        entries.extend(merged.into_iter().filter(|entry| indexes.insert(entry.key.clone(), 0).is_none()));
        Ok(Shape::Map(entries))
    }

    fn refuse_swallowed_reference(&mut self, line: usize, column: usize) {
        if self.before_references.contains(&(line, column)) {
            let message = "YAML reads an unquoted `#{` as the start of a comment; put the value in quotes";
            self.findings.error(Kind::Syntax, Place::line(line), message);
        }
    }
}
