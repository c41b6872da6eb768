use std::ops::Range;

use weir_api::prelude::*;
use weir_api::{Property, ValueInfo};
use weir_expr::json::{Json, Key, Picker};
use weir_expr::json_path::JsonPath;

use crate::destination::Destination;
use crate::json_stream::{self, string_too_long};

/// Copies values out of JSON content, by paths such as `$.sensor.id`.
///
/// Paths follow Jayway's JsonPath, as NiFi's do. Numbers keep their spelling, and a string is copied without its
/// quotes. The content must be one JSON value in UTF-8, of at most 64 MB and 256 levels. Unlike NiFi, which reads the
/// first of several values and ignores the rest, this fails such content.
///
/// Paths made only of names and indices are the quickest: they are read in one pass, with no copy of the document.
/// If all paths are such, the content may have any size, and the 64 MB apply to each value that is copied.
#[derive(Processor)]
#[route(matched, "The values were copied.")]
#[route(unmatched, "The path was not found, and the destination is the content.")]
#[route(failure, "The content is not JSON, or a value is an array or object where a scalar is needed.")]
#[writes("<name>", "The value at the path, if the destination is an attribute.")]
#[difference(
    java = "A path that can match many values always gives an array, perhaps empty.",
    cpp = "One match gives that value itself, and none counts as not found."
)]
pub struct EvaluateJsonPath {
    /// Where the values go. The content takes exactly one path, whose name does not matter.
    #[property(default = "flowfile-content", cpp_default = "flowfile-attribute")]
    destination: Destination,
    /// Whether a value may be an array or object.
    #[property(default = "auto-detect")]
    return_type: ReturnType,
    /// What becomes of an attribute whose path is not found.
    #[property(name = "Path Not Found Behavior", default = "ignore")]
    not_found: NotFound,
    /// How a JSON `null` is written.
    #[property(name = "Null Value Representation", default = "empty string")]
    null: NullText,
    /// Content with a longer string in it fails.
    #[property(default = "20 MB", cpp_default = "", only = java)]
    max_string_length: Option<Size>,
    /// The name of an attribute, and the path of its value.
    #[property(dynamic)]
    paths: Dynamic<Path>,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum ReturnType {
    /// `scalar` for attributes, `json` for the content.
    #[choice(name = "auto-detect")]
    Auto,
    /// Arrays and objects are written as JSON.
    #[choice(name = "json")]
    Json,
    /// An array or object fails the item.
    #[choice(name = "scalar")]
    Scalar,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum NotFound {
    /// It is set to the empty text, and a warning is logged.
    #[choice(name = "warn")]
    Warn,
    /// It is set to the empty text.
    #[choice(name = "ignore")]
    Ignore,
    /// It is not set.
    #[choice(name = "skip")]
    Skip,
}

/// How a JSON `null` is written as text.
#[derive(Choice, Clone, Copy, PartialEq)]
pub enum NullText {
    /// As nothing.
    #[choice(name = "empty string")]
    Empty,
    /// As the four letters.
    #[choice(name = "the string 'null'")]
    Word,
}

struct Path(JsonPath);

impl Property for Path {
    const INFO: ValueInfo = String::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        JsonPath::new(text).map(Self).map_err(|error| error.to_string())
    }
}

impl Build for EvaluateJsonPath {
    fn build(mut self, setup: &mut Setup<'_>) -> Result<Task> {
        let to_content = self.destination == Destination::Content;
        if to_content && self.paths.len() != 1 {
            return Err(Error::property(
                "Destination",
                "the content takes exactly one path; for more use flowfile-attribute",
            ));
        }
        if !to_content {
            setup.remove_route(Self::UNMATCHED);
        }
        if self.return_type == ReturnType::Auto && !to_content {
            self.return_type = ReturnType::Scalar;
        }
        let mut picker = Picker::default();
        let keys: Option<Vec<_>> = self.paths.iter().map(|(_, path)| path.0.keys()).collect();
        let places = keys.iter().flatten().map(|keys| picker.add(keys.clone())).collect();
        let (name, is_cpp) = (setup.name().to_owned(), setup.dialect() == Dialect::Cpp);
        Ok(Task::transform(Evaluator { settings: self, name, is_cpp, keys, picker, places, picked: Vec::new() }))
    }
}

struct Evaluator {
    settings: EvaluateJsonPath,
    name: String,
    is_cpp: bool,
    /// The way of each path, if all are plain.
    keys: Option<Vec<Vec<Key>>>,
    picker: Picker,
    /// Each plain path's place in `picked`.
    places: Vec<usize>,
    picked: Vec<Option<Range<usize>>>,
}

impl Transform for Evaluator {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        let longest = self.settings.max_string_length.map_or(usize::MAX, Size::as_usize);
        let mut all_found = true;
        if let (Some(keys), None) = (&self.keys, item.bytes()) {
            for ((name, path), text) in self.settings.paths.iter().zip(json_stream::pick(item, keys, longest)?) {
                let value = text.as_deref().map(Json::parse).transpose()?;
                all_found &= self.write(name, path, value.as_ref(), item)?;
            }
        } else {
            all_found = self.evaluate_whole(item, longest)?;
        }
        let unmatched = !all_found && self.settings.destination == Destination::Content;
        Ok(if unmatched { EvaluateJsonPath::UNMATCHED } else { EvaluateJsonPath::MATCHED })
    }
}

impl Evaluator {
    /// Says whether every path had a value.
    fn evaluate_whole(&mut self, item: &mut Item, longest: usize) -> Result<bool> {
        let input = item.snapshot();
        let bytes = input.read()?;
        let text = str::from_utf8(&bytes).or_invalid("the content is not UTF-8")?;
        let (mut all_found, may_have_long_string) = (true, text.len() > longest);
        if self.keys.is_some() && !may_have_long_string {
            self.picker.pick(text, &mut self.picked)?;
            for ((name, path), place) in self.settings.paths.iter().zip(&self.places) {
                let value = self.picked[*place].clone().map(|range| Json::parse(&text[range])).transpose()?;
                all_found &= self.write(name, path, value.as_ref(), item)?;
            }
            return Ok(all_found);
        }
        let document = Json::parse(text)?;
        if may_have_long_string && longest_string(&document) > longest {
            return Err(string_too_long(longest));
        }
        for (name, path) in &self.settings.paths {
            let found = path.0.read(&document)?;
            let value = match found.as_deref() {
                Some(Json::Array(all)) if self.is_cpp && path.0.lists_matches() && all.len() < 2 => all.first(),
                other => other,
            };
            all_found &= self.write(name, path, value, item)?;
        }
        Ok(all_found)
    }

    /// Says whether there was a value.
    fn write(&self, name: &str, Path(path): &Path, value: Option<&Json<'_>>, item: &mut Item) -> Result<bool> {
        let EvaluateJsonPath { destination, return_type, not_found, null, .. } = self.settings;
        if value.is_none() && not_found == NotFound::Warn {
            log::warn!(target: &self.name, "the path `{}` of `{name}` was not found", path.as_str());
        }
        let text = match value {
            None if destination == Destination::Content || not_found == NotFound::Skip => return Ok(false),
            None => "".into(),
            Some(Json::Null) if null == NullText::Empty => "".into(),
            Some(value) if value.is_scalar() || return_type != ReturnType::Scalar => value.to_text(),
            Some(_) => {
                let cause = format!("`{}` gives an array or object; set Return Type to json to keep it", path.as_str());
                return Err(Error::invalid(cause));
            }
        };
        match destination {
            Destination::Attribute => item.set(name, text),
            Destination::Content => item.set_bytes(text.as_bytes()),
        }
        Ok(value.is_some())
    }
}

fn longest_string(value: &Json<'_>) -> usize {
    match value {
        Json::String(text) => text.chars().count(),
        other => other.children().map(longest_string).max().unwrap_or(0),
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;
    use crate::{Pairs, added};

    const READING: &str = r#"{"id": "z\u00f6e", "v": 994.440, "big": 12345678901234567890123, "ok": true, "no": null, "all": [{"n": 1e3}, {"n": 2}]}"#;
    const TO_ATTRIBUTE: (&str, &str) = ("Destination", "flowfile-attribute");
    const AS_JSON: (&str, &str) = ("Return Type", "json");

    fn rig(properties: Pairs<'_>, paths: Pairs<'_>) -> Rig {
        Rig::new(EvaluateJsonPath::DESCRIPTOR).set_all(properties).dynamic_all(paths)
    }

    #[test]
    fn copies_values_into_attributes_however_the_file_was_saved() {
        let rows: &[(Pairs<'_>, Pairs<'_>, &str)] = &[
            (&[], &[("a", "$.id"), ("b", "$.v"), ("c", "$.big")], "a=zöe b=994.440 c=12345678901234567890123"),
            (&[], &[("a", "$.ok"), ("b", "$.no"), ("c", "$.gone"), ("d", "$['all'][0].n")], "a=true b= c= d=1e3"),
            (&[("Null Value Representation", "the string 'null'")], &[("a", "$.no"), ("b", "$.gone")], "a=null b="),
            (&[("Path Not Found Behavior", "skip")], &[("a", "$.no"), ("b", "$.gone")], "a="),
            (&[("Path Not Found Behavior", "warn")], &[("a", "$.all[5]")], "a="),
            (&[], &[("a", "$.all.length()"), ("b", "$.v"), ("c", "$.all[-1].n")], "a=2 b=994.440 c=2"),
            (
                &[AS_JSON],
                &[("a", "$..n"), ("b", "$.all[?(@.n < 5)]"), ("c", "$..gone")],
                r#"a=[1e3,2] b=[{"n":2}] c=[]"#,
            ),
            (&[AS_JSON], &[("a", "$.all[0]"), ("b", "$.all[0].n")], r#"a={"n":1e3} b=1e3"#),
        ];
        let from_windows = format!("\u{feff}{}\r\n\r\n", READING.replace(", ", ",\r\n\t"));
        for (properties, paths, expected) in rows {
            let out = rig(properties, paths).set_all(&[TO_ATTRIBUTE]).input(READING).input(&from_windows).run();
            assert_eq!(out.on("matched").iter().map(added).collect::<Vec<_>>(), [*expected; 2]);
            assert_eq!(out.texts("matched"), [READING, &from_windows]);
        }
    }

    #[test]
    fn replaces_the_content_or_leaves_it_alone() {
        let rows: &[(Pairs<'_>, &str, &str, &str)] = &[
            (&[], "$.id", "matched", "zöe"),
            (&[], "$.all", "matched", r#"[{"n":1e3},{"n":2}]"#),
            (&[], "$.gone", "unmatched", READING),
            (&[("Return Type", "scalar")], "$.all", "failure", READING),
            (&[TO_ATTRIBUTE], "$.all", "failure", READING),
            (&[("Max String Length", "2 B")], "$.v", "failure", READING),
        ];
        for (properties, path, route, content) in rows {
            assert_eq!(rig(properties, &[("a", path)]).input(READING).run().texts(route), [*content], "{path}");
        }
    }

    #[test]
    fn minifi_cpp_unwraps_a_single_match() {
        let out =
            rig(&[], &[("a", "$.all[?(@.n < 5)].n"), ("b", "$..gone")]).dialect(Dialect::Cpp).input(READING).run();
        assert_eq!(added(out.one("matched")), "a=2 b=");
    }

    #[test]
    fn bad_content_is_a_dead_letter_with_its_cause() {
        let deep = "[".repeat(100_000);
        let rows: [(&[u8], &str); 5] = [
            (b"", "invalid JSON"),
            (br#"{"a": 1, "b": }"#, "character 15"),
            (b"{\"a\": 1}\n{\"a\": 2}", "expected the end"),
            (b"\xff\xfe{\0}\0", "not UTF-8"),
            (deep.as_bytes(), "256"),
        ];
        for path in ["$.a", "$..a"] {
            let out = rows.iter().fold(rig(&[], &[("a", path)]), |rig, row| rig.input(row.0)).unwired("failure").run();
            assert_eq!(out.dead_letters().len(), rows.len());
            for (letter, (content, cause)) in out.dead_letters().iter().zip(rows) {
                assert!(letter.attribute("dead.letter.reason").contains(cause), "{letter:?}");
                assert_eq!(letter.content, content);
            }
        }
    }

    #[test]
    fn a_large_result_survives_a_restart() {
        let text = "é".repeat(1_000_000);
        let mut running = rig(&[], &[("a", "$.text")]).start();
        running.block();
        running.feed(format!(r#"{{"text": "{text}"}}"#));
        running.wait_for_fault("blocks the outputs");
        running.restart();
        running.unblock();
        assert!(running.settle().texts("matched") == [text]);
    }

    #[test]
    fn large_content_is_checked_to_its_end() {
        let start = format!("[{}", format!("{READING},").repeat(6000));
        let ends: [&[u8]; 5] = [b"7]", b"7", b"\"\xff\"]", b"7]\xc3", br#""eleven long"]"#];
        let rig = rig(&[TO_ATTRIBUTE, ("Max String Length", "10 B")], &[("a", "$[0].id"), ("b", "$[6000]")]);
        let out =
            ends.iter().fold(rig, |rig, end| rig.input([start.as_bytes(), end].concat())).unwired("failure").run();
        assert_eq!(added(out.one("matched")), "a=zöe b=7");
        let causes = ["closing bracket", "not UTF-8", "not UTF-8", "more than 10 characters"];
        assert_eq!(out.dead_letters().len(), causes.len());
        for (letter, cause) in out.dead_letters().iter().zip(causes) {
            assert!(letter.attribute("dead.letter.reason").contains(cause), "{cause}");
        }
    }

    #[test]
    fn refuses_bad_settings() {
        assert!(rig(&[], &[("a", "$.a"), ("b", "$.b")]).problems().contains("exactly one path"));
        assert!(rig(&[], &[("broken", "$.a[")]).problems().contains("broken"));
    }
}
