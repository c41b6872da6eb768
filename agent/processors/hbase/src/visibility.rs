//! Picks the visibility expression of a cell.

use std::borrow::Cow;

use weir_api::prelude::*;

const PREFIX: &str = "visibility.";

pub struct Labels {
    properties: Dynamic<Expr>,
    /// Kept so that an item costs no allocation.
    name: String,
}

impl Labels {
    pub fn new(properties: Dynamic<Expr>) -> Result<Self> {
        for (name, expression) in &properties {
            if name.strip_prefix(PREFIX).is_none_or(str::is_empty) {
                return Err(Error::property(name, "expected `visibility.FAMILY` or `visibility.FAMILY.QUALIFIER`"));
            }
            if expression.constant().is_some_and(|text| text.trim().is_empty()) {
                return Err(Error::property(name, "a label is required"));
            }
        }
        Ok(Self { properties, name: String::new() })
    }

    /// An attribute comes before a property, and the column's before the family's. An empty one means no label.
    pub fn pick<'a>(&'a mut self, item: &'a Item, family: &str, qualifier: &str) -> Result<Option<Cow<'a, str>>> {
        self.name.clear();
        self.name.extend([PREFIX, family, ".", qualifier]);
        let names = [&self.name[..], &self.name[..PREFIX.len() + family.len()]];
        let property = |name: &&str| self.properties.iter().find(|(own, _)| own == name);
        let label = match names.iter().find_map(|name| item.get(name)) {
            Some(attribute) => Some(attribute),
            None => names.iter().find_map(property).map(|(_, expression)| expression.text(item)).transpose()?,
        };
        Ok(label.filter(|label| !label.is_empty()))
    }
}
