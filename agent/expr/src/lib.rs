//! NiFi Expression Language, with Java's dates, numbers and regular expressions.

mod error;
mod subject;

use std::borrow::Cow;

pub use error::Error;
use error::Result;
pub use subject::{NoAttributes, Scope, Subject};

/// A compiled property value.
#[derive(Clone, Debug)]
pub struct Expression {
    source: String,
    parts: Vec<(String, Option<String>, Option<String>)>,
}

impl Expression {
    pub fn parse(text: &str, scope: &Scope) -> Result<Self> {
        let (mut parts, mut rest) = (Vec::new(), text);
        while let Some((before, after)) = rest.split_once("${") {
            let (name, after) = after
                .split_once('}')
                .filter(|(name, _)| !name.contains(':'))
                .ok_or_else(|| Error::new("unsupported expression").at(text, text.len() - after.len()))?;
            parts.push((before.to_owned(), Some(name.to_owned()), scope.fallback(name)));
            rest = after;
        }
        parts.push((rest.to_owned(), None, None));
        Ok(Self { source: text.to_owned(), parts })
    }

    pub fn literal(text: &str) -> Self {
        Self { source: text.to_owned(), parts: vec![(text.to_owned(), None, None)] }
    }

    pub fn constant(&self) -> Option<&str> {
        (self.parts.len() == 1).then_some(&self.source)
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn evaluate<'a>(&'a self, subject: &'a dyn Subject) -> Result<Cow<'a, str>> {
        let mut out = String::new();
        for (text, name, fallback) in &self.parts {
            out += text;
            let value = name.as_ref().and_then(|name| subject.attribute(name));
            out += value.as_deref().or(fallback.as_deref()).unwrap_or_default();
        }
        Ok(out.into())
    }
}

/// A regular expression with Java's syntax and meaning.
#[derive(Clone, Debug)]
pub struct Regex {
    source: String,
    whole: regex_automata::meta::Regex,
    anywhere: regex_automata::meta::Regex,
}

impl Regex {
    pub fn new(pattern: &str) -> Result<Self> {
        let build = |text: &str| regex_automata::meta::Regex::new(text).map_err(|error| Error::new(error.to_string()));
        Ok(Self { source: pattern.to_owned(), whole: build(&format!("^(?:{pattern})$"))?, anywhere: build(pattern)? })
    }

    pub fn as_str(&self) -> &str {
        &self.source
    }

    pub fn matches(&self, text: &str) -> Result<bool> {
        Ok(self.whole.is_match(text))
    }

    pub fn is_found_in(&self, text: &str) -> Result<bool> {
        Ok(self.anywhere.is_match(text))
    }
}
