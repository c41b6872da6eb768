use weir_api::prelude::*;
use weir_expr::regex::Captures;

use crate::digest::{Algorithm, Hasher};

/// Stores one MD5 digest of several attributes, by which items can be grouped or told apart.
///
/// The digest covers each name and then its value, in the order of the names. A blank value counts as `EMPTY`.
#[derive(Processor)]
#[route(success, "The digest was added.")]
#[route(failure, "An attribute is missing, or does not match its pattern.")]
pub struct HashAttribute {
    /// The attribute to set.
    #[property]
    hash_value_attribute_key: String,
    /// The name of an attribute, and a pattern for its whole value. With a group, only that part is hashed.
    #[property(dynamic)]
    attributes: Dynamic<Regex>,
}

impl Build for HashAttribute {
    fn build(self, _: &mut Setup<'_>) -> Result<Task> {
        let mut patterns = Vec::new();
        for (name, pattern) in self.attributes {
            let group = pattern.group_names().len() - 1;
            if group > 1 {
                return Err(Error::property(&name, "the pattern may have one group at most"));
            }
            // As in NiFi, `.*` takes any value, even one of several lines.
            let source = if pattern.as_str() == ".*" { "(?s).*" } else { pattern.as_str() };
            let whole = Regex::new(&format!(r"\A(?:{source})\z")).or_blame(&name)?;
            patterns.push((name, whole, group));
        }
        patterns.sort_by(|one, other| one.0.encode_utf16().cmp(other.0.encode_utf16()));
        let (target, hasher) = (self.hash_value_attribute_key, Algorithm::Md5.hasher());
        Ok(Task::transform(Grouper { target, patterns, hasher, captures: Captures::default() }))
    }
}

struct Grouper {
    target: String,
    patterns: Vec<(String, Regex, usize)>,
    hasher: Hasher,
    captures: Captures,
}

impl Transform for Grouper {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        let added = self.patterns.iter().try_for_each(|(name, pattern, group)| {
            let value = item.get(name).ok_or_else(|| Error::invalid(format!("the attribute `{name}` is missing")))?;
            if !pattern.find(&value, &mut self.captures)? {
                return Err(Error::invalid(format!("the attribute `{name}` does not match its pattern")));
            }
            let part = self.captures.get(*group).map(|range| &value[range]).filter(|part| !part.trim().is_empty());
            self.hasher.add(name.as_bytes());
            self.hasher.add(part.unwrap_or("EMPTY").as_bytes());
            Ok(())
        });
        let digest = self.hasher.finish();
        added?;
        item.set(&self.target, digest);
        Ok(HashAttribute::SUCCESS)
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;
    use crate::testing::shell;

    #[test]
    fn hashes_sorted_names_and_values_and_fails_without_one() {
        let rig = Rig::new(HashAttribute::DESCRIPTOR).set("Hash Value Attribute Key", "key");
        let rig = rig.dynamic("b", r"id-(\d+)").dynamic("a", ".*").input_with("missing", &[("a", "1")]);
        let out =
            rig.input_with("other", &[("a", ""), ("b", "id-7x")]).input_with("", &[("a", " "), ("b", "id-7")]).run();
        assert_eq!(out.one("success").attribute("key").as_bytes(), &shell("md5sum in", "aEMPTYb7")[..32]);
        assert_eq!(out.texts("failure"), ["missing", "other"]);
    }
}
