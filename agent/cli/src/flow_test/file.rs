//! The reader of test files.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use weir_api::Regex;
use weir_flow::fields::{self, Fields};
use weir_flow::yaml::{self, Entry, Node, Shape};
use weir_flow::{Findings, Kind, Located, Place, Severity, parse_duration};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// A case's items are all in memory.
pub const MOST_ITEMS: usize = 1_000_000;
pub const MOST_BYTES: usize = 256 << 20;

#[derive(Default)]
pub struct TestFile {
    pub parameters: Vec<Entry>,
    pub services: Vec<Entry>,
    pub real: Vec<Located<String>>,
    pub timeout: Duration,
    pub cases: Vec<Case>,
}

pub struct Case {
    pub name: String,
    pub line: usize,
    pub given: Vec<At<Given>>,
    pub replies: Vec<At<Reply>>,
    pub expected: Vec<Expectation>,
}

/// What a case lists under the name of a place in the flow.
#[derive(Clone)]
pub struct At<T> {
    pub place: String,
    pub line: usize,
    pub list: Vec<T>,
}

/// What a test puts into an item.
#[derive(Clone, Default)]
pub struct Filling {
    pub content: Option<Vec<u8>>,
    pub attributes: BTreeMap<String, String>,
}

pub struct Given {
    pub filling: Filling,
    pub count: usize,
}

/// What a stand-in does with one item.
#[derive(Default)]
pub struct Reply {
    pub item: Sent,
    pub response: Option<Sent>,
}

#[derive(Default)]
pub struct Sent {
    pub output: Option<Located<String>>,
    pub filling: Filling,
}

#[derive(Clone)]
pub struct Expectation {
    pub at: At<Expected>,
    pub in_any_order: bool,
}

#[derive(Clone, Default)]
pub struct Expected {
    pub line: usize,
    pub count: usize,
    pub content: Option<Vec<u8>>,
    /// Several values stand for JSON lines.
    pub json: Option<Vec<Value>>,
    pub pattern: Option<Regex>,
    pub attributes: Vec<(String, Wanted)>,
}

#[derive(Clone)]
pub enum Wanted {
    Absent,
    Equal(String),
    Matching(Regex),
}

/// The file may be used only if `findings` gains no error.
pub fn read(path: &Path, findings: &mut Findings) -> TestFile {
    let text = weir_flow::read_text(path).map_err(|cause| findings.error(Kind::Syntax, Place::default(), cause));
    let Ok(text) = text else { return TestFile::default() };
    let mut reader = Reader { directory: path.parent().unwrap_or(Path::new("")), findings };
    let file = yaml::parse(&text, reader.findings).map(|root| reader.file(&root)).unwrap_or_default();
    if let Some((line, message)) = yaml::copying_damage(&text).filter(|_| findings.errors() > 0) {
        findings.error(Kind::Syntax, Place::line(line), message);
    }
    file
}

/// One JSON value, or several in a row.
pub fn json_values(bytes: &[u8]) -> serde_json::Result<Vec<Value>> {
    serde_json::Deserializer::from_slice(bytes).into_iter().collect()
}

struct Reader<'a> {
    directory: &'a Path,
    findings: &'a mut Findings,
}

impl Reader<'_> {
    fn error(&mut self, line: usize, message: impl Into<String>) {
        self.findings.error(Kind::InvalidValue, Place::line(line), message);
    }

    fn file(&mut self, root: &Node) -> TestFile {
        let mut top = Fields::of(root, "a test file", None, self.findings);
        let file = TestFile {
            parameters: top.entries("parameters", self.findings).to_vec(),
            services: top.entries("services", self.findings).to_vec(),
            real: top.texts("real", self.findings),
            timeout: top.value("timeout", parse_duration, self.findings).unwrap_or(DEFAULT_TIMEOUT),
            cases: top.entries("tests", self.findings).iter().map(|entry| self.case(entry)).collect(),
        };
        top.finish(Severity::Error, self.findings);
        for Entry { key, line, .. } in file.parameters.iter().filter(|it| !matches!(it.value.shape, Shape::Text(_))) {
            self.error(*line, fields::not_text(key));
        }
        if file.cases.is_empty() && self.findings.errors() == 0 {
            self.error(root.line, "there are no cases; name them under `tests`");
        }
        file
    }

    fn case(&mut self, Entry { key, line, value }: &Entry) -> Case {
        let errors = self.findings.errors();
        let mut fields = Fields::of(value, "a case", None, self.findings);
        let in_any_order = fields.value("any_order", fields::boolean, self.findings).unwrap_or(false);
        let given = self.places(&mut fields, "given", Self::given);
        let replies = self.places(&mut fields, "replies", Self::reply);
        let expected = self.places(&mut fields, "expect", Self::expected);
        fields.finish(Severity::Error, self.findings);
        let (mut items, mut bytes) = (0usize, 0usize);
        for Given { filling, count } in given.iter().flat_map(|at| &at.list) {
            items = items.saturating_add(*count);
            bytes = bytes.saturating_add(filling.content.as_ref().map_or(0, Vec::len).saturating_mul(*count));
        }
        if items > MOST_ITEMS || bytes > MOST_BYTES {
            self.error(*line, format!("a case may give {MOST_ITEMS} items and {} MiB at most", MOST_BYTES >> 20));
        } else if (items == 0 || expected.is_empty()) && self.findings.errors() == errors {
            self.error(*line, format!("`{key}` tests nothing; it needs items under `given`, and `expect`"));
        }
        let expected = expected.into_iter().map(|at| Expectation { at, in_any_order }).collect();
        Case { name: key.clone(), line: *line, given, replies, expected }
    }

    fn places<T>(&mut self, fields: &mut Fields, key: &'static str, read: fn(&mut Self, &Node) -> T) -> Vec<At<T>> {
        let entries = fields.entries(key, self.findings);
        let place = |Entry { key, line, value }: &Entry| {
            let nodes = match &value.shape {
                Shape::Null => {
                    self.error(*line, format!("`{key}` has no value; list its items, or write `nothing`"));
                    &[]
                }
                Shape::Text(word) if word.eq_ignore_ascii_case("nothing") => &[],
                Shape::List(nodes) => &nodes[..],
                _ => std::slice::from_ref(value),
            };
            At { place: key.clone(), line: *line, list: nodes.iter().map(|node| read(self, node)).collect() }
        };
        entries.iter().map(place).collect()
    }

    fn given(&mut self, node: &Node) -> Given {
        if let Shape::Text(text) = &node.shape {
            return Given { filling: Filling { content: Some(text.clone().into()), ..Filling::default() }, count: 1 };
        }
        let mut fields = self.item(node);
        let given = Given { filling: self.filling(&mut fields), count: self.count(&mut fields) };
        fields.finish(Severity::Error, self.findings);
        given
    }

    fn reply(&mut self, node: &Node) -> Reply {
        if let Shape::Text(name) = &node.shape {
            let output = Some(Located { value: name.clone(), line: node.line });
            return Reply { item: Sent { output, ..Sent::default() }, response: None };
        }
        let mut fields = self.item(node);
        let response = fields.section("response", self.findings).map(|section| self.sent(section));
        Reply { item: self.sent(fields), response }
    }

    fn sent(&mut self, mut fields: Fields) -> Sent {
        let output = fields.text("output", self.findings);
        let output = output.map(|Located { value, line }| Located { value: value.to_owned(), line });
        let sent = Sent { output, filling: self.filling(&mut fields) };
        fields.finish(Severity::Error, self.findings);
        sent
    }

    fn expected(&mut self, node: &Node) -> Expected {
        if let Shape::Text(text) = &node.shape {
            return Expected { line: node.line, count: 1, content: Some(text.clone().into()), ..Expected::default() };
        }
        let mut fields = self.item(node);
        let attributes = fields.entries("attributes", self.findings).iter();
        let expected = Expected {
            line: node.line,
            attributes: attributes.filter_map(|it| Some((it.key.clone(), self.wanted(it)?))).collect(),
            count: self.count(&mut fields),
            content: self.content(&mut fields, "text", "file"),
            json: self.json(&mut fields),
            pattern: self.pattern(&mut fields),
        };
        fields.finish(Severity::Error, self.findings);
        expected
    }

    fn item<'n>(&mut self, node: &'n Node) -> Fields<'n> {
        if let Shape::Null = node.shape {
            self.error(node.line, "this item has no value; write \"\" for empty content, or `{}` for any");
        }
        Fields::of(node, "an item", None, self.findings)
    }

    fn wanted(&mut self, Entry { key, line, value }: &Entry) -> Option<Wanted> {
        match &value.shape {
            Shape::Null => Some(Wanted::Absent),
            Shape::Text(text) => Some(Wanted::Equal(text.clone())),
            _ if value.is_blank() => {
                self.error(*line, fields::not_text(key));
                None
            }
            _ => {
                let mut fields = Fields::of(value, &format!("`{key}`"), None, self.findings);
                let pattern = self.pattern(&mut fields);
                fields.finish(Severity::Error, self.findings);
                pattern.map(Wanted::Matching)
            }
        }
    }

    fn pattern(&mut self, fields: &mut Fields) -> Option<Regex> {
        let pattern = Regex::new(self.text(fields, "matches")?);
        pattern.map_err(|error| self.error(fields.line, format!("`matches` is no regular expression: {error}"))).ok()
    }

    fn json(&mut self, fields: &mut Fields) -> Option<Vec<Value>> {
        let text = self.content(fields, "json", "json_file")?;
        let values = json_values(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text));
        values.map_err(|error| self.error(fields.line, format!("the expected JSON is faulty: {error}"))).ok()
    }

    fn count(&mut self, fields: &mut Fields) -> usize {
        fields.value("count", fields::count::<u32>, self.findings).map_or(1, |count| count as usize)
    }

    fn filling(&mut self, fields: &mut Fields) -> Filling {
        let mut attributes = BTreeMap::new();
        for Entry { key, line, value } in fields.entries("attributes", self.findings) {
            match &value.shape {
                Shape::Text(text) => drop(attributes.insert(key.clone(), text.clone())),
                _ => self.error(*line, fields::not_text(key)),
            }
        }
        Filling { content: self.content(fields, "text", "file"), attributes }
    }

    /// A key without a value is an error, since as a check it would pass whatever came.
    fn text<'n>(&mut self, fields: &mut Fields<'n>, key: &'static str) -> Option<&'n str> {
        let Entry { line, value, .. } = fields.take_even_blank(key)?;
        match &value.shape {
            Shape::Text(text) => return Some(text),
            Shape::Null => self.error(*line, format!("`{key}` has no value; write \"\" for empty text")),
            _ => self.error(*line, fields::not_text(key)),
        }
        None
    }

    /// What is written under one key, or is in the file that the other names.
    fn content(&mut self, fields: &mut Fields, inline: &'static str, file: &'static str) -> Option<Vec<u8>> {
        let read = match (self.text(fields, inline), self.text(fields, file)) {
            (text, None) => return text.map(Into::into),
            (Some(_), Some(_)) => Err(format!("give `{inline}` or `{file}`, not both")),
            (None, Some(name)) => read_bytes(&self.directory.join(name)),
        };
        read.map_err(|message| self.error(fields.line, message)).ok()
    }
}

fn read_bytes(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    match std::fs::File::open(path).and_then(|file| file.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes)) {
        Ok(0..=MOST_BYTES) => Ok(bytes),
        Ok(_) => Err(format!("{} is over the limit of {} MiB", path.display(), MOST_BYTES >> 20)),
        Err(error) => Err(format!("cannot read {}: {error}", path.display())),
    }
}
