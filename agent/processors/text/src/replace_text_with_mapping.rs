use std::collections::HashMap;

use weir_api::prelude::*;
use weir_expr::regex::Captures;

use crate::encoding::{Encoding, searchable};
use crate::pattern::Pattern;
use crate::template::{Rewriter, replace_all};
use crate::word_list::{WordList, entries, leading_quoted};

/// Replaces the matches of a pattern by what a mapping file gives for them.
///
/// Bytes that are not valid UTF-8 are kept as they are; in another character set they fail the item.
#[derive(Processor)]
#[route(success, "The content was rewritten, or had nothing to replace.")]
#[route(failure, "The content is too large or not in the character set.")]
pub struct ReplaceTextWithMapping {
    /// What to look for. Text from attributes matches only itself.
    #[property(default = r"\S+")]
    regular_expression: Expr,
    /// The group that is looked up and replaced; 0 is the whole match.
    #[property(default = "0", expand)]
    matching_group: usize,
    /// The path of a file of up to 4 MiB, or its text if that has a tab or a line break. Each line is a key, spaces or
    /// tabs, and the replacement, in which `$1` is a group. A key in double quotes may have spaces. It matches
    /// with its quotes and without them, and in the second case the replacement loses its quotes too.
    #[property]
    mapping_file: String,
    /// How often the file is checked for changes. If it cannot be read then, the earlier mapping stays.
    #[property(default = "60 sec")]
    mapping_file_refresh_interval: Duration,
    /// The character set of the content.
    #[property(default = "UTF-8")]
    character_set: Encoding,
    /// The largest content.
    #[property(default = "1 MB")]
    maximum_buffer_size: Size,
}

type Mapping = HashMap<String, String>;

fn parse(file: &[u8]) -> Result<Mapping> {
    const CSV: &str = "it seems to be CSV; put a tab or a space between each key and its replacement";
    let (mut mapping, mut unquoted) = (Mapping::new(), Mapping::new());
    for line in entries(file)? {
        let line = line.trim();
        let (mut key, mut value) = line.split_once([' ', '\t']).unwrap_or((line, ""));
        match leading_quoted(line) {
            Some((_, rest)) if rest.starts_with([',', ';']) => return Err(Error::invalid(CSV)),
            Some((bare, "")) if bare.contains([' ', '\t', ',', ';']) => {
                return Err(Error::invalid(format!("the whole line {line} is in quotes; quote only the key")));
            }
            Some((bare, rest)) if rest.is_empty() || rest.starts_with([' ', '\t']) => {
                (key, value) = (&line[..line.len() - rest.len()], rest.trim());
                let bare_value = leading_quoted(value).filter(|(_, rest)| rest.is_empty());
                unquoted.insert(bare, bare_value.map_or_else(|| value.to_owned(), |(bare, _)| bare));
            }
            _ => {}
        }
        mapping.insert(key.to_owned(), value.trim().to_owned());
    }
    if mapping.values().any(String::is_empty) && mapping.keys().all(|key| key.contains([',', ';'])) {
        return Err(Error::invalid(CSV));
    }
    unquoted.extend(mapping);
    Ok(unquoted)
}

impl Build for ReplaceTextWithMapping {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let mut pattern = Pattern::quoting(self.regular_expression.expression(), "Regular Expression")?;
        if self.regular_expression.constant().is_some()
            && self.matching_group >= pattern.get(&Item::new())?.group_names().len()
        {
            return Err(Error::property("Matching Group", "the regular expression has no such group"));
        }
        let mapping = match self.mapping_file.trim().contains(['\t', '\n']) {
            true => parse(self.mapping_file.as_bytes()).map(WordList::fixed),
            false => {
                WordList::open(self.mapping_file.trim().as_ref(), self.mapping_file_refresh_interval, setup, parse)
            }
        };
        let (mapping, out) = (mapping.or_blame("Mapping File")?, Rewriter::new(self.character_set, setup.contents()));
        let (whole, masked, captures) = Default::default();
        Ok(Task::transform(Mapper { settings: self, pattern, mapping, out, whole, masked, captures }))
    }
}

struct Mapper {
    settings: ReplaceTextWithMapping,
    pattern: Pattern,
    mapping: WordList<Mapping>,
    out: Rewriter,
    whole: Vec<u8>,
    masked: String,
    captures: Captures,
}

impl Transform for Mapper {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        let Self { settings, pattern, mapping, out, whole, masked, captures } = self;
        let bytes = settings.character_set.read_whole(item, settings.maximum_buffer_size.0, whole)?;
        let (text, mapping) = (searchable(bytes, masked), mapping.current());
        out.start(item);
        replace_all(pattern.get(item)?, (bytes, text), item, captures, out, |found, whole, out| {
            let key = found
                .captures
                .get(settings.matching_group)
                .filter(|key| whole.start <= key.start && key.end <= whole.end);
            let Some((value, key)) = key.and_then(|key| Some((mapping.get(&text[key.clone()])?, key))) else {
                return out.put(&bytes[whole]);
            };
            out.put(&bytes[whole.start..key.start])?;
            found.expand(value, true, out)?;
            out.put(&bytes[key.end..whole.end])
        })?;
        out.draft.finish(item).map(|()| ReplaceTextWithMapping::SUCCESS)
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use weir_testkit::Rig;

    use super::*;
    use crate::word_list::file_of;

    fn rig(mapping: impl ToString) -> Rig {
        Rig::new(ReplaceTextWithMapping::DESCRIPTOR).set("Mapping File", mapping)
    }

    #[test]
    fn replaces_a_group_and_refuses_large_content() {
        let rig = || rig("red\t#$1 $9\ngone").set("Regular Expression", r"<(\w+)>").set("Maximum Buffer Size", "30 B");
        let out = rig().set("Matching Group", 1).input(r"<red> <gone> <blue> \$1").input("x".repeat(31)).run();
        assert_eq!((out.texts("success").concat(), out.on("failure").len()), (r"<#red $9> <> <blue> \$1".into(), 1));
        assert!(rig().set("Matching Group", 2).problems().contains("no such group"));
        assert!(self::rig("red;rot\nblue;helles Blau").problems().contains("CSV"));
        assert!(self::rig("no-such-file").problems().contains("no-such-file"));
    }

    #[test]
    fn a_key_may_be_in_quotes() {
        let mapping = "\"red\"\t\"rot\"\n\"sky blue\" \"\"\"hell\"\" blau\"\n\" '";
        let rig = rig(mapping).set("Regular Expression", r"sky blue|\S+").input(r#"red "red" sky blue ""#);
        assert_eq!(rig.outcome().unwrap(), r#"rot "rot" "hell" blau '"#);
        assert!(self::rig("\"a b\",\"c\"\n\"d\",\"e f\"").problems().contains("CSV"));
        assert!(self::rig("\"a b\"\n\"c d\"").problems().contains("quote only the key"));
    }

    #[test]
    fn follows_the_file_and_outlasts_a_bad_version() {
        let file = file_of("\u{FEFF}a  one two\r\n\r\n");
        let running = rig(file.path().display()).set("Mapping File Refresh Interval", "0 sec").start();
        for (count, next) in (1..).zip([&b"a three"[..], b"a \xFF", b""]) {
            running.feed("a");
            running.wait_for("success", count);
            std::fs::write(&file, next).unwrap();
            file.as_file().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        assert_eq!(running.stop().texts("success"), ["one two", "three", "three"]);
    }
}
