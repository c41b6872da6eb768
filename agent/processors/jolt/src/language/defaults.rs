//! `default`: fills in what is missing or null.

use weir_api::{Error, Result};
use weir_expr::json::Json;

use super::tree::{self, Budget, index_key};

/// Literal keys, then those with fewer alternatives, then `*`.
pub struct Rules(Vec<(Key, Fill)>);

enum Key {
    Literal(String),
    /// Those of these keys that are there.
    AnyOf(Vec<String>),
    All,
}

enum Fill {
    Value(Json<'static>),
    Object(Rules),
    Array(Rules),
}

impl Rules {
    pub fn new(spec: &Json<'_>) -> Result<Self> {
        let rule = |key: &str, rule: &Json<'_>| {
            let (key, is_array) = key.strip_suffix("[]").map_or((key, false), |key| (key, true));
            let fill = match rule {
                Json::Object(_) if is_array => Fill::Array(Self::new(rule)?.for_array()?),
                Json::Object(_) => Fill::Object(Self::new(rule)?),
                value => Fill::Value(tree::owned(value)),
            };
            match key {
                "*" => Ok((Key::All, fill)),
                _ if key.contains('*') => Err(Error::invalid("in this operation `*` must be the whole key")),
                _ if key.contains('|') => Ok((Key::AnyOf(key.split('|').map(str::to_owned).collect()), fill)),
                _ => Ok((Key::Literal(key.to_owned()), fill)),
            }
        };
        let rules = tree::entries(spec)?.iter().map(|(key, it)| tree::under(key, rule(key, it)));
        let mut rules = rules.collect::<Result<Vec<_>>>()?;
        rules.sort_by_cached_key(|(key, _)| match key {
            Key::Literal(_) => (0, String::new()),
            Key::AnyOf(names) => (names.len(), names.join("|")),
            Key::All => (usize::MAX, String::new()),
        });
        Ok(Self(rules))
    }

    fn for_array(self) -> Result<Self> {
        self.indexes().try_for_each(|index| index.map(drop))?;
        Ok(self)
    }

    /// The indexes that the literal keys name.
    fn indexes(&self) -> impl Iterator<Item = Result<usize>> {
        self.0.iter().filter_map(|(key, _)| match key {
            Key::Literal(name) => Some(index(name)),
            _ => None,
        })
    }

    pub fn apply<'a>(&'a self, document: &mut Json<'a>, budget: &Budget) -> Result<()> {
        if matches!(document, Json::Null) {
            *document = Json::Object(Vec::new());
        }
        self.fill(document, matches!(document, Json::Array(_)), 1, budget)
    }

    fn fill<'a>(&'a self, container: &mut Json<'a>, is_array: bool, depth: usize, budget: &Budget) -> Result<()> {
        match container {
            Json::Array(elements) if is_array => {
                self.indexes().try_for_each(|index| budget.reach(elements, index?))?;
                for (key, fill) in &self.0 {
                    let mut chosen = elements.iter_mut().enumerate().filter(|(at, _)| key.matches(&index_key(*at)));
                    chosen.try_for_each(|(_, element)| fill.apply(element, depth, budget))?;
                }
            }
            Json::Object(members) if !is_array => {
                for (key, fill) in &self.0 {
                    if let Key::Literal(name) = key
                        && tree::position(members, name).is_none()
                    {
                        members.push((name.as_str().into(), Json::Null));
                    }
                    let mut chosen = members.iter_mut().filter(|(name, _)| key.matches(name));
                    chosen.try_for_each(|(_, value)| fill.apply(value, depth, budget))?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}

fn index(key: &str) -> Result<usize> {
    key.parse().map_err(|_| Error::invalid(format!("the defaults of an array need indexes as keys, not `{key}`")))
}

impl Key {
    fn matches(&self, key: &str) -> bool {
        match self {
            Self::Literal(name) => name == key,
            Self::AnyOf(names) => names.iter().any(|name| name == key),
            Self::All => true,
        }
    }
}

impl Fill {
    fn apply<'a>(&'a self, slot: &mut Json<'a>, depth: usize, budget: &Budget) -> Result<()> {
        if matches!(slot, Json::Null) {
            *slot = match self {
                Self::Value(value) => tree::lent(value),
                Self::Object(_) => Json::Object(Vec::new()),
                Self::Array(_) => Json::Array(Vec::new()),
            };
            budget.admit(slot, depth)?;
        }
        match self {
            Self::Value(_) => Ok(()),
            Self::Object(rules) => rules.fill(slot, false, depth + 1, budget),
            Self::Array(rules) => rules.fill(slot, true, depth + 1, budget),
        }
    }
}
