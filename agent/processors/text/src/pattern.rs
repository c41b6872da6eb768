//! Regular expressions that take Expression Language.

use std::borrow::Cow;
use std::cell::Cell;

use weir_api::Subject;
use weir_api::prelude::*;
use weir_expr::Expression;
use weir_expr::regex::Flags;

/// Visits the value piece by piece, and says of each whether it was made from attributes, and so is data.
pub fn evaluate_marked(
    expression: &Expression,
    subject: &dyn Subject,
    mut visit: impl FnMut(&str, bool),
) -> Result<()> {
    struct Noting<'a>(&'a dyn Subject, Cell<bool>);

    impl Subject for Noting<'_> {
        fn attribute(&self, name: &str) -> Option<Cow<'_, str>> {
            self.1.set(true);
            self.0.attribute(name)
        }

        fn for_each_attribute(&self, visit: &mut dyn FnMut(&str, &str)) {
            self.1.set(true);
            self.0.for_each_attribute(visit);
        }
    }

    let noting = Noting(subject, Cell::new(false));
    Ok(expression.evaluate_pieces(&noting, |piece| visit(piece, noting.1.take()))?)
}

/// It is compiled again only when its text differs from the last item's.
pub struct Pattern {
    expression: Expression,
    flags: Flags,
    /// Whether what comes from attributes matches only itself.
    quotes: bool,
    source: String,
    compiled: Option<Regex>,
}

impl Pattern {
    pub fn quoting(expression: &Expression, property: &str) -> Result<Self> {
        Ok(Self { quotes: true, ..Self::new(expression, Flags::default(), property)? })
    }

    pub fn new(expression: &Expression, flags: Flags, property: &str) -> Result<Self> {
        let compiled =
            expression.constant().map(|text| Regex::with_flags(text, flags)).transpose().or_blame(property)?;
        Ok(Self { expression: expression.clone(), flags, quotes: false, source: String::new(), compiled })
    }

    pub fn get(&mut self, item: &Item) -> Result<&Regex> {
        if self.expression.constant().is_none() {
            self.source.clear();
            evaluate_marked(&self.expression, item, |piece, is_data| {
                if !(is_data && self.quotes) {
                    return self.source.push_str(piece);
                }
                for character in piece.chars() {
                    self.source.extend((character.is_ascii_punctuation() || character == ' ').then_some('\\'));
                    self.source.push(character);
                }
            })?;
            self.compiled.take_if(|known| known.as_str() != self.source);
        }
        match &mut self.compiled {
            Some(known) => Ok(known),
            empty => Ok(empty.insert(Regex::with_flags(&self.source, self.flags)?)),
        }
    }
}

/// The same pattern, matching only a whole text.
pub fn anchored(pattern: &Regex, property: &str) -> Result<Regex> {
    Regex::new(&format!(r"\A(?:{})\z", pattern.as_str())).or_blame(property)
}
