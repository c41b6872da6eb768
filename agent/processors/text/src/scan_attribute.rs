use std::collections::HashSet;
use std::path::PathBuf;

use weir_api::Subject;
use weir_api::prelude::*;
use weir_expr::regex::Captures;

use crate::pattern::anchored;
use crate::word_list::{WordList, bare_term, entries};

/// Routes each item by whether the values of its attributes are in a dictionary.
#[derive(Processor)]
#[route(matched, "The values are in the dictionary.")]
#[route(unmatched, "They are not.")]
pub struct ScanAttribute {
    /// How many of the values must be found.
    #[property(default = "At Least 1 Must Match")]
    match_criteria: Criteria,
    /// A pattern for the whole names of the attributes to look at.
    #[property(default = ".*")]
    attribute_pattern: Regex,
    /// A file of up to 4 MiB with one term on each line. It is read again when it changes. A term with
    /// spaces or double quotes around it matches without them too.
    #[property(expand)]
    dictionary_file: PathBuf,
    /// Only lines that match this as a whole count. If it has a group, that part is the term.
    #[property]
    dictionary_filter_pattern: Option<Regex>,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Criteria {
    /// One is enough.
    #[choice(name = "At Least 1 Must Match", alias = "any")]
    Any,
    /// All, which also holds if no attribute has such a name.
    #[choice(name = "All Must Match", alias = "all")]
    All,
}

const FILTER: &str = "Dictionary Filter Pattern";

impl Build for ScanAttribute {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let filter = self.dictionary_filter_pattern.as_ref().map(|filter| anchored(filter, FILTER)).transpose()?;
        let group = filter.as_ref().map_or(0, |filter| filter.group_names().len() - 1);
        if group > 1 {
            return Err(Error::property(FILTER, "it may have one group at most"));
        }
        let terms = WordList::open(&self.dictionary_file, Duration::from_secs(1), setup, move |file| {
            let lines = entries(file)?.into_iter().flat_map(|line| [bare_term(&line), line]);
            let Some(filter) = &filter else { return Ok(lines.collect()) };
            let (mut terms, mut captures) = (HashSet::new(), Captures::default());
            for line in lines {
                if filter.find(&line, &mut captures)? {
                    terms.extend(captures.get(group).map(|range| line[range].to_owned()));
                }
            }
            Ok(terms)
        });
        Ok(Task::transform(Scanner(self, terms.or_blame("Dictionary File")?)))
    }
}

struct Scanner(ScanAttribute, WordList<HashSet<String>>);

impl Transform for Scanner {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        let (terms, needs_all) = (self.1.current(), self.0.match_criteria == Criteria::All);
        let mut has_exception = Ok(false);
        item.for_each_attribute(&mut |name, value| {
            if matches!(has_exception, Ok(false)) && terms.contains(value) != needs_all {
                has_exception = self.0.attribute_pattern.matches(name);
            }
        });
        Ok(if has_exception? != needs_all { ScanAttribute::MATCHED } else { ScanAttribute::UNMATCHED })
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;
    use crate::word_list::file_of;

    #[test]
    fn any_or_all_values_are_looked_up() {
        let file = file_of("\u{FEFF}on:a\r\n\r\non:b\roff:c");
        let rig = || {
            let rig = Rig::new(ScanAttribute::DESCRIPTOR).set("Dictionary File", file.path().display());
            let rig = rig
                .set(FILTER, "on:(.*)")
                .set("Attribute Pattern", "k.")
                .input_with("none", &[("k1", "c"), ("x", "a")]);
            rig.input_with("one", &[("k1", "a"), ("k2", "c")]).input_with("both", &[("k1", "a"), ("k2", "b")])
        };
        assert_eq!(rig().run().texts("matched"), ["one", "both"]);
        assert_eq!(rig().set("Match Criteria", "All Must Match").run().texts("unmatched"), ["none", "one"]);
        std::fs::write(&file, b"\xFF").unwrap();
        assert!(rig().problems().contains("not valid UTF-8"));
    }
}
