//! Writing YAML that reads back as the same texts.

use std::fmt::Write;

const INDENT: usize = 2;
/// A longer list or mapping is written with one member a line.
const LONGEST_INLINE: usize = 72;

#[derive(Clone, PartialEq)]
pub enum Yaml {
    Text(String),
    List(Vec<Yaml>),
    Map(Map),
}

#[derive(Clone, Default, PartialEq)]
pub struct Map(Vec<(String, Yaml)>);

impl<T: ToString> From<&T> for Yaml {
    fn from(value: &T) -> Self {
        Self::Text(value.to_string())
    }
}

impl From<String> for Yaml {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<Map> for Yaml {
    fn from(map: Map) -> Self {
        Self::Map(map)
    }
}

impl Yaml {
    /// One item stands for a list of one.
    pub fn list(items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        match <[_; 1]>::try_from(items.into_iter().map(Into::into).collect::<Vec<_>>()) {
            Ok([item]) => item,
            Err(items) => Self::List(items),
        }
    }

    fn inline(&self) -> String {
        match self {
            Self::Text(text) => scalar(text),
            Self::List(items) => format!("[{}]", items.iter().map(Self::inline).collect::<Vec<_>>().join(", ")),
            Self::Map(Map(entries)) => {
                let entries = entries.iter().map(|(key, value)| format!("{}: {}", scalar(key), value.inline()));
                format!("{{ {} }}", entries.collect::<Vec<_>>().join(", "))
            }
        }
    }

    /// Writes what follows a key's colon or an item's dash.
    fn write(&self, out: &mut String, indent: usize) {
        let (margin, inline) = (" ".repeat(indent), self.inline());
        match self {
            Self::Text(text) if fits_a_block(text) => {
                out.push_str(if text.ends_with('\n') { " |\n" } else { " |-\n" });
                for line in text.lines() {
                    out.extend([if line.is_empty() { "" } else { &margin }, line, "\n"]);
                }
            }
            Self::List(items) if inline.len() > LONGEST_INLINE => {
                out.push('\n');
                for item in items {
                    let mut written = String::new();
                    item.write(&mut written, indent + INDENT);
                    out.extend([&margin, "- ", written.trim_start()]);
                }
            }
            Self::Map(map) if inline.len() > LONGEST_INLINE || (indent <= 2 * INDENT && map.is_structure(indent)) => {
                out.push('\n');
                map.write(out, indent);
            }
            _ => out.extend([" ", &inline, "\n"]),
        }
    }
}

impl Map {
    pub fn with(mut self, key: &str, value: impl Into<Yaml>) -> Self {
        self.0.push((key.to_owned(), value.into()));
        self
    }

    /// Leaves out a value that is absent, or an empty list or mapping.
    pub fn maybe(self, key: &str, value: Option<impl Into<Yaml>>) -> Self {
        match value.map(Into::into) {
            Some(Yaml::List(items)) if items.is_empty() => self,
            Some(Yaml::Map(map)) if map.0.is_empty() => self,
            Some(value) => self.with(key, value),
            None => self,
        }
    }

    pub fn flag(self, key: &str, is_on: bool) -> Self {
        self.maybe(key, is_on.then_some(&true))
    }

    pub fn and(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    /// Its only value, if it has no more than one.
    pub fn or_its_value(self) -> Yaml {
        match <[_; 1]>::try_from(self.0) {
            Ok([(_, value @ Yaml::Text(_))]) => value,
            Ok(one) => Self(one.into()).into(),
            Err(entries) => Self(entries).into(),
        }
    }

    /// Whether it is a section of the flow or a component, which read best with one key a line.
    fn is_structure(&self, indent: usize) -> bool {
        indent == INDENT || self.0.iter().any(|(key, _)| key == "type")
    }

    pub fn write(&self, out: &mut String, indent: usize) {
        for (key, value) in &self.0 {
            out.extend([&" ".repeat(indent), &scalar(key), ":"]);
            value.write(out, indent + INDENT);
        }
    }
}

impl<K: ToString, V: Into<Yaml>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        Self(entries.into_iter().map(|(key, value)| (key.to_string(), value.into())).collect())
    }
}

fn is_visible(c: char) -> bool {
    !c.is_control() && (c == ' ' || !c.is_whitespace()) && !matches!(c, '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Whether a literal block keeps the text exactly, without a word on its indentation or its ending.
fn fits_a_block(text: &str) -> bool {
    text.trim_end().contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && text.split('\n').all(|line| !line.ends_with([' ', '\t']) && line.chars().all(|c| c == '\t' || is_visible(c)))
}

fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '/' || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || " _./()+-".contains(c))
        && !text.ends_with([' ', '-'])
        && !text.eq_ignore_ascii_case("null");
    if is_plain {
        return text.to_owned();
    }
    if text.contains(['"', '\\']) && !text.contains('\'') && text.chars().all(is_visible) {
        return format!("'{text}'");
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => quoted.extend(c.escape_default()),
            _ if is_visible(c) => quoted.push(c),
            _ => write!(quoted, "\\u{:04x}", u32::from(c)).expect("a string takes any text"),
        }
    }
    quoted + "\""
}
