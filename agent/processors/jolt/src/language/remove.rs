//! `remove`: deletes what matches.

use weir_api::{Error, Result};
use weir_expr::json::Json;

use super::keys::Pattern;
use super::tree::{self, index_key};

/// A key without rules of its own is removed.
pub struct Rules(Vec<(Pattern, Option<Rules>)>);

impl Rules {
    pub fn new(spec: &Json<'_>) -> Result<Self> {
        let mut rules = Vec::new();
        for (alternatives, rule) in tree::entries(spec)? {
            for key in alternatives.split('|') {
                let inner = match rule {
                    Json::Object(_) => Self::new(rule).map(Some),
                    Json::String(text) if text.trim().is_empty() => Ok(None),
                    _ => Err(Error::invalid("a rule is an object, or an empty text to remove the key")),
                };
                rules.push((Pattern::without_escapes(key), tree::under(key, inner)?));
            }
        }
        Ok(Self(rules))
    }

    pub fn apply(&self, container: &mut Json<'_>) {
        match container {
            Json::Object(members) => members.retain_mut(|(name, value)| self.keeps(value, |key| key.matches(name))),
            Json::Array(elements) => {
                let mut indexes = (0..).map(index_key);
                elements.retain_mut(|element| {
                    let index = indexes.next();
                    self.keeps(element, |key| key.is_any() || key.literal() == index.as_deref())
                });
            }
            _ => {}
        }
    }

    fn keeps(&self, value: &mut Json<'_>, matches: impl Fn(&Pattern) -> bool) -> bool {
        let mut matching = self.0.iter().filter(|(key, _)| matches(key));
        matching.all(|(_, inner)| inner.as_ref().inspect(|inner| inner.apply(value)).is_some())
    }
}
