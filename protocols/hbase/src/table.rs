//! The name of a table.

use std::fmt::{self, Display};
use std::str::FromStr;
use std::sync::Arc;

use crate::{Error, Result};

/// It becomes the name of a directory.
const LONGEST_PART: usize = 255;

/// A valid name, spelt as in `hbase:meta`: without the default namespace. It is cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Table(Arc<str>);

impl Table {
    pub fn is_named(&self, text: &str) -> bool {
        *self.0 == *text.strip_prefix("default:").filter(|name| !name.contains(':')).unwrap_or(text)
    }
}

impl FromStr for Table {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (namespace, name) = text.split_once(':').unwrap_or(("default", text));
        let is_made_of = |part: &str, signs: &str| {
            (1..=LONGEST_PART).contains(&part.len()) && part.chars().all(|c| c.is_alphanumeric() || signs.contains(c))
        };
        if !is_made_of(namespace, "_") || !is_made_of(name, "_-.") || name.starts_with(['-', '.']) {
            return Err(Error::invalid(format_args!(
                "`{text:.LONGEST_PART$}` is not a table name: give `table` or `namespace:table`, \
                 in letters, digits, `_`, `-` and `.`"
            )));
        }
        Ok(Self(if namespace == "default" { name } else { text }.into()))
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names() {
        for (text, name) in [("a.b-c_1", "a.b-c_1"), ("default:a", "a"), ("site:mätare", "site:mätare")] {
            assert_eq!(text.parse::<Table>().unwrap().to_string(), name);
        }
        for text in ["", " a", "a,b", "a:", ":a", "a:b:c", "a-b:c", ".a", "-a", &"a".repeat(256)] {
            assert!(text.parse::<Table>().is_err(), "{text}");
        }
    }
}
