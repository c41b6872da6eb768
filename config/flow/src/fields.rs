//! Typed access to a YAML mapping, which reports faults and remembers the keys that were asked for.

use crate::names::is_alike;
use crate::yaml::{Entry, Node, Shape};
use crate::{Findings, Kind, Located, Place, Severity, advice, normalize};

/// Keys, each with another that means the same.
pub type Synonyms = [(&'static str, &'static str)];

pub struct Fields<'a> {
    pub place: Place<'a>,
    pub line: usize,
    unread: Vec<&'a Entry>,
    known: Vec<&'static str>,
    exact: bool,
    synonyms: &'static Synonyms,
}

impl<'a> Fields<'a> {
    /// The keys of `node`, which match in any case and punctuation. `what` names the node if it is no mapping.
    pub fn of(node: &'a Node, what: &str, component: Option<&'a str>, findings: &mut Findings) -> Self {
        let place = Place { component, line: Some(node.line) };
        let unread = entries(node, what, place, findings).iter().collect();
        Self { place, line: node.line, unread, known: Vec::new(), exact: false, synonyms: &[] }
    }

    /// Makes keys match only as spelt, which leaves their other spellings to properties of the same name.
    pub fn exact(self) -> Self {
        Self { exact: true, ..self }
    }

    pub fn with_synonyms(self, synonyms: &'static Synonyms) -> Self {
        Self { synonyms, ..self }
    }

    /// The entry under `key`, unless it is absent or blank.
    pub fn take(&mut self, key: &'static str) -> Option<&'a Entry> {
        self.take_even_blank(key).filter(|entry| !entry.value.is_blank())
    }

    pub fn take_even_blank(&mut self, key: &'static str) -> Option<&'a Entry> {
        let synonyms = self.synonyms.iter().filter(|(known, _)| *known == key).map(|(_, synonym)| *synonym);
        let index = std::iter::once(key).chain(synonyms).find_map(|key| {
            self.known.push(key);
            self.unread.iter().position(|entry| if self.exact { entry.key == key } else { is_alike(&entry.key, key) })
        })?;
        Some(self.unread.remove(index))
    }

    pub fn skip(&mut self, keys: &[&'static str]) {
        for key in keys {
            self.take(key);
        }
    }

    /// Drops keys that are never worth a suggestion.
    pub fn forget<'k>(&mut self, keys: impl Iterator<Item = &'k str> + Clone) {
        self.unread.retain(|entry| !keys.clone().any(|key| is_alike(key, &entry.key)));
    }

    pub fn list(&mut self, key: &'static str) -> &'a [Node] {
        self.take(key).map_or(&[], |entry| entry.value.items())
    }

    /// The mapping under `key`.
    pub fn section(&mut self, key: &'static str, findings: &mut Findings) -> Option<Self> {
        let entry = self.take(key)?;
        Some(Self::of(&entry.value, &format!("`{key}`"), self.place.component, findings).with_synonyms(self.synonyms))
    }

    /// The entries of the mapping under `key`.
    pub fn entries(&mut self, key: &'static str, findings: &mut Findings) -> &'a [Entry] {
        self.take(key).map_or(&[], |entry| entries(&entry.value, &format!("`{key}`"), self.place, findings))
    }

    /// The mapping under `key`, as texts with the white space around them.
    pub fn pairs(&mut self, key: &'static str, findings: &mut Findings) -> Vec<(String, String)> {
        let entries = self.entries(key, findings);
        let pair = |Entry { key, value, .. }: &Entry| match &value.shape {
            Shape::Null => None,
            Shape::Text(text) => Some((key.clone(), text.clone())),
            _ => text(value, key, self.place, findings).and(None),
        };
        entries.iter().filter_map(pair).collect()
    }

    pub fn text(&mut self, key: &'static str, findings: &mut Findings) -> Option<Located<&'a str>> {
        let entry = self.take(key)?;
        text(&entry.value, &entry.key, self.place, findings)
    }

    /// Like [`Self::text`], but with the white space around it.
    pub fn verbatim(&mut self, key: &'static str, findings: &mut Findings) -> Option<&'a str> {
        let node = &self.take_even_blank(key)?.value;
        match &node.shape {
            Shape::Null => None,
            Shape::Text(text) => Some(text),
            _ => text(node, key, self.place, findings).map(|text| text.value),
        }
    }

    /// Like [`Self::text`], and its absence is an error.
    pub fn required(&mut self, key: &'static str, findings: &mut Findings) -> Option<Located<&'a str>> {
        let Some(entry) = self.take(key) else {
            findings.error(Kind::InvalidValue, self.place, format!("`{key}` is missing; add it"));
            return None;
        };
        text(&entry.value, key, self.place, findings)
    }

    pub fn texts(&mut self, key: &'static str, findings: &mut Findings) -> Vec<Located<String>> {
        let present = self.list(key).iter().filter(|item| !item.is_blank());
        let texts = present.filter_map(|item| text(item, key, self.place, findings));
        texts.map(|text| Located { value: text.value.to_owned(), line: text.line }).collect()
    }

    /// The value under `key`, as `read` makes of it.
    pub fn value<T>(&mut self, key: &'static str, read: Read<T>, findings: &mut Findings) -> Option<T> {
        self.located(key, read, findings).map(|located| located.value)
    }

    pub fn located<T>(&mut self, key: &'static str, read: Read<T>, findings: &mut Findings) -> Option<Located<T>> {
        let Entry { key, value, .. } = self.take(key)?;
        convert(text(value, key, self.place, findings)?, key, read, self.place, findings)
    }

    /// The values of the list under `key`, as `read` makes of them.
    pub fn values<T>(&mut self, key: &'static str, read: Read<T>, findings: &mut Findings) -> Vec<T> {
        let texts = self.texts(key, findings).into_iter();
        let read =
            |it: Located<String>| convert(Located { value: &it.value, line: it.line }, key, read, self.place, findings);
        texts.filter_map(read).map(|located| located.value).collect()
    }

    /// The entries that nothing asked for.
    pub fn rest(self) -> Vec<&'a Entry> {
        self.unread
    }

    /// Reports every key that nothing asked for.
    pub fn finish(self, severity: Severity, findings: &mut Findings) {
        for Entry { key, line, .. } in self.unread {
            let message = if self.known.iter().any(|known| is_alike(known, key)) {
                format!("`{key}` is given twice; remove one")
            } else {
                format!("unknown key `{key}`; {}", advice(key, self.known.iter().copied(), "remove it"))
            };
            findings.add(severity, Kind::UnknownProperty, self.place.at(*line), message);
        }
    }
}

pub type Read<T> = fn(&str) -> Result<T, String>;

pub fn convert<T>(
    Located { value, line }: Located<&str>,
    key: &str,
    read: Read<T>,
    place: Place,
    findings: &mut Findings,
) -> Option<Located<T>> {
    let report = |cause| findings.error(Kind::InvalidValue, place.at(line), format!("`{key}` is `{value}`; {cause}"));
    read(value).map_err(report).ok().map(|value| Located { value, line })
}

fn entries<'a>(node: &'a Node, what: &str, place: Place, findings: &mut Findings) -> &'a [Entry] {
    match &node.shape {
        Shape::Map(entries) => return entries,
        Shape::Null => {}
        _ => findings.error(Kind::Syntax, place.at(node.line), format!("{what} must be a mapping; write `key: value`")),
    }
    &[]
}

pub fn text<'a>(node: &'a Node, key: &str, place: Place, findings: &mut Findings) -> Option<Located<&'a str>> {
    if let Shape::Text(text) = &node.shape {
        return Some(Located { value: text.trim(), line: node.line });
    }
    findings.error(Kind::Syntax, place.at(node.line), not_text(key));
    None
}

pub fn not_text(key: &str) -> String {
    format!("`{key}` must be a single value; quote it if it starts with `[` or `{{`")
}

pub fn one_of<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let chosen = choices.iter().find(|(name, _)| normalize(name) == normalize(text));
    chosen.map(|(_, value)| *value).ok_or_else(|| advice(text, choices.iter().map(|(name, _)| *name), ""))
}

pub fn boolean(text: &str) -> Result<bool, String> {
    one_of(text, &[("true", true), ("false", false)])
}

pub fn count<T: std::str::FromStr>(text: &str) -> Result<T, String> {
    // Some tools write every JSON number with a point.
    text.strip_suffix(".0").unwrap_or(text).parse().map_err(|_| "expected a whole number, 0 or more".to_owned())
}

/// A number of tasks or threads.
pub fn parallelism(text: &str) -> Result<usize, String> {
    const MOST: usize = 256;
    let number = count(text).ok().filter(|number| (1..=MOST).contains(number));
    number.ok_or_else(|| format!("expected a whole number from 1 to {MOST}"))
}
