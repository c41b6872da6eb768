use weir_api::prelude::*;

use crate::encoding::{Encoding, Faults};
use crate::pattern::Pattern;

const ROUTE_ATTRIBUTE: &str = "RouteOnContent.Route";

/// Routes each item by regular expressions on its content.
///
/// Each pattern is an output of the same name, and an item that matches several is copied to each of them.
#[derive(Processor)]
#[route(unmatched, "No pattern matches.")]
#[writes("RouteOnContent.Route", "The output that the item took.")]
pub struct RouteOnContent {
    /// How much of the content must match.
    #[property(default = "content must match exactly")]
    match_requirement: Requirement,
    /// The character set of the content.
    #[property(default = "UTF-8")]
    character_set: Encoding,
    /// Only this much of the content is looked at.
    #[property(default = "1 MB")]
    content_buffer_size: Size,
    /// The name of an output, and its pattern. Text from attributes matches only itself.
    #[property(dynamic)]
    patterns: Dynamic<Expr>,
}

#[derive(Choice, Clone, Copy)]
enum Requirement {
    /// All that is looked at.
    #[choice(name = "content must match exactly", alias = "exactly")]
    Whole,
    /// Any part.
    #[choice(name = "content must contain match", alias = "contains")]
    Part,
}

impl Build for RouteOnContent {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let mut rules = Vec::new();
        for (name, pattern) in &self.patterns {
            if name == "unmatched" {
                return Err(Error::property(name, "this name is taken by the output for the rest"));
            }
            rules.push((Pattern::quoting(pattern.expression(), name)?, setup.add_route(name)));
        }
        Ok(Task::splitter(Router { settings: self, rules, decoded: String::new() }))
    }
}

struct Router {
    settings: RouteOnContent,
    rules: Vec<(Pattern, Route)>,
    decoded: String,
}

impl Splitter for Router {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        let Self { settings, rules, decoded } = self;
        let (encoding, most) = (settings.character_set, settings.content_buffer_size.0);
        let plain = input.bytes().filter(|_| encoding.is_utf8() && input.len() <= most);
        let text = match plain.map(str::from_utf8) {
            Some(Ok(text)) => text,
            _ => {
                decoded.clear();
                encoding.decode(input, most, Faults::Replace, &mut |piece| {
                    decoded.push_str(piece);
                    Ok(())
                })?;
                decoded
            }
        };
        let (text, mut first) = (text.strip_prefix('\u{FEFF}').unwrap_or(text), None);
        for ((pattern, route), (name, _)) in rules.iter_mut().zip(&settings.patterns) {
            let is_match = match settings.match_requirement {
                Requirement::Whole => pattern.get(input)?.matches(text)?,
                Requirement::Part => pattern.get(input)?.is_found_in(text)?,
            };
            if is_match && first.is_none() {
                first = Some((name.as_str(), *route));
            } else if is_match {
                let mut copy = input.duplicate();
                copy.set(ROUTE_ATTRIBUTE, name);
                parts.push(copy, *route)?;
            }
        }
        let (name, route) = first.unwrap_or(("unmatched", RouteOnContent::UNMATCHED));
        input.set(ROUTE_ATTRIBUTE, name);
        Ok(Some(route))
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;

    fn rig() -> Rig {
        Rig::new(RouteOnContent::DESCRIPTOR).dynamic("digits", r"\d+").dynamic("own", "1${mark}")
    }

    #[test]
    fn copies_to_each_match() {
        let rig = || rig().input_with("12", &[("mark", ".")]).input_with("a1.", &[("mark", ".")]);
        let out = rig().run();
        assert_eq!((out.texts("digits").concat(), out.texts("unmatched").concat()), ("12".into(), "a1.".into()));
        let out = rig().set("Match Requirement", "content must contain match").run();
        assert_eq!(out.texts("digits"), ["12", "a1."]);
        assert_eq!((&*out.one("own").text(), out.one("own").attribute(ROUTE_ATTRIBUTE)), ("a1.", "own"));
    }

    #[test]
    fn looks_only_at_the_start_and_checks_its_patterns() {
        assert_eq!(rig().set("Content Buffer Size", "2 B").input("22x").run().texts("digits"), ["22x"]);
        assert!(rig().dynamic("bad", "(").problems().contains("invalid regular expression"));
    }
}
