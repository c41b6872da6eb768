//! `cardinality`: makes a value a list, or a list its first element.

use weir_api::{Error, Result};
use weir_expr::json::Json;

use super::keys::Pattern;
use super::tree::{self, Budget, index_key};

#[derive(Default)]
pub struct Rules {
    /// What the value itself becomes, before its children are visited.
    own: Option<Count>,
    /// In the order in which they are tried.
    children: Vec<(Pattern, Rules)>,
}

#[derive(Clone, Copy)]
enum Count {
    One,
    Many,
}

impl Count {
    fn new(rule: &Json<'_>) -> Result<Self> {
        match &*rule.to_text() {
            "ONE" => Ok(Self::One),
            "MANY" => Ok(Self::Many),
            _ => Err(Error::invalid("a cardinality is ONE or MANY")),
        }
    }
}

impl Rules {
    pub fn new(spec: &Json<'_>) -> Result<Self> {
        let mut rules = Self::default();
        for (key, rule) in tree::entries(spec)? {
            let own = || tree::under(key, Count::new(rule)).map(Some);
            let inner = match rule {
                _ if key == "@" => {
                    rules.own = own()?;
                    continue;
                }
                Json::Object(_) => tree::under(key, Self::new(rule))?,
                _ => Self { own: own()?, children: Vec::new() },
            };
            rules.children.push((Pattern::without_escapes(key), inner));
        }
        rules.children.sort_by_cached_key(|(key, _)| (key.literal().is_none(), key.rank()));
        Ok(rules)
    }

    pub fn apply(&self, document: &mut Json<'_>, budget: &Budget) -> Result<()> {
        self.visit(document, 0, budget)
    }

    fn visit(&self, value: &mut Json<'_>, depth: usize, budget: &Budget) -> Result<()> {
        match (self.own, &mut *value) {
            (Some(Count::One), Json::Array(all)) => {
                *value = std::mem::take(all).into_iter().next().unwrap_or(Json::Null)
            }
            (None | Some(Count::One), _) | (_, Json::Array(_)) => {}
            (Some(Count::Many), Json::Null) => *value = Json::Array(Vec::new()),
            (Some(Count::Many), one) => {
                budget.admit(one, depth + 1)?;
                *one = Json::Array(vec![std::mem::replace(one, Json::Null)]);
            }
        }
        let visit = |key: &str, child: &mut Json<'_>| {
            let rules = self.children.iter().find(|(pattern, _)| pattern.matches(key));
            rules.map_or(Ok(()), |(_, rules)| rules.visit(child, depth + 1, budget))
        };
        match value {
            _ if self.children.is_empty() => Ok(()),
            Json::Object(members) => members.iter_mut().try_for_each(|(key, child)| visit(key, child)),
            Json::Array(all) => all.iter_mut().enumerate().try_for_each(|(at, child)| visit(&index_key(at), child)),
            _ => Ok(()),
        }
    }
}
