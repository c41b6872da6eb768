mod bins;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use weir_api::Subject;
use weir_api::prelude::*;
use weir_expr::regex::{Captures, Flags};

use crate::encoding::{Encoding, searchable};
use crate::lines::{LONGEST_TEXT, Lines, chomp};
use crate::pattern::{Pattern, anchored};
use bins::Bins;

const ROUTE_ATTRIBUTE: &str = "RouteText.Route";
const GROUPING: &str = "Grouping Regular Expression";

/// Sorts the lines of the content into new items, by conditions and into groups.
///
/// A line may have 16 MiB, and one input may give 4,096 items, with groups of 1,024 bytes. An input past a limit goes
/// to the dead-letter queue. Bytes that are not valid UTF-8 are kept as they are.
#[derive(Processor)]
#[route(matched, "Lines for which the conditions hold. This output exists only with the strategies for all or any.")]
#[route(unmatched, "Lines that go to no other output.")]
#[route(original, "The input.")]
#[writes("RouteText.Route", "The output that the item took.")]
#[writes("RouteText.Group", "The groups of the grouping expression, joined by a comma and a space.")]
#[difference(java = "Always sets both attributes.", cpp = "Sets only `RouteText.Group`, and only when grouping.")]
pub struct RouteText {
    /// How the conditions choose an output.
    #[property(default = "Route to each matching Property Name")]
    routing_strategy: Routing,
    /// How a line is compared with a condition.
    #[property]
    matching_strategy: Matching,
    /// The character set of the content.
    #[property(default = "UTF-8", only = java)]
    character_set: Encoding,
    /// Compare a line without the white space around it.
    #[property(name = "Ignore Leading/Trailing Whitespace", default = "true")]
    trims: bool,
    /// Let capital and small letters match. It does not apply to expressions.
    #[property(default = "false")]
    ignore_case: bool,
    /// Lines share an item only if this pattern, matched against the whole line, gives them the same groups.
    #[property]
    grouping_regular_expression: Option<Regex>,
    /// The group of a line that does not match that pattern.
    #[property(only = cpp)]
    grouping_fallback_value: Option<String>,
    /// What counts as one line.
    #[property(default = "Per Line", only = cpp)]
    segmentation_strategy: Segmentation,
    /// The name of a condition, and what a line is compared with.
    #[property(dynamic)]
    conditions: Dynamic<Expr>,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Routing {
    /// To the output that is named after each condition that holds.
    #[choice(name = "Route to each matching Property Name", alias = "Dynamic Routing", alias = "each")]
    Each,
    /// To `matched` if every condition holds.
    #[choice(name = "Route to 'matched' if line matches all conditions", alias = "Route On All", alias = "all")]
    All,
    /// To `matched` if at least one holds.
    #[choice(name = "Route to 'matched' if lines matches any condition", alias = "Route On Any", alias = "any")]
    Any,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Matching {
    /// The condition gives `true`. It can read `line` and `lineNo`, also as `segment` and `segmentNo`.
    #[choice(name = "Satisfies Expression")]
    Satisfies,
    /// The line starts with the text.
    #[choice(name = "Starts With")]
    Starts,
    /// The line ends with the text.
    #[choice(name = "Ends With")]
    Ends,
    /// The line has the text somewhere.
    Contains,
    /// The line is the text.
    Equals,
    /// The whole line matches the pattern.
    #[choice(name = "Matches Regular Expression", alias = "Matches Regex")]
    MatchesRegex,
    /// Some part of the line matches the pattern.
    #[choice(name = "Contains Regular Expression", alias = "Contains Regex")]
    ContainsRegex,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Segmentation {
    /// Each line.
    #[choice(name = "Per Line")]
    Lines,
    /// The whole content.
    #[choice(name = "Full Text")]
    Whole,
}

impl Build for RouteText {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        if self.conditions.is_empty() {
            return Err(Error::property("Matching Strategy", "there is no condition to match"));
        }
        let grouping = self.grouping_regular_expression.as_ref().map(|it| anchored(it, GROUPING)).transpose()?;
        if grouping.as_ref().is_some_and(|grouping| grouping.group_names().len() < 2) {
            return Err(Error::property(GROUPING, "it needs at least one group"));
        }
        let (mut outputs, mut tests) = (vec![("unmatched".to_owned(), Self::UNMATCHED)], Vec::new());
        let is_regex = matches!(self.matching_strategy, Matching::MatchesRegex | Matching::ContainsRegex);
        let flags = Flags { case_insensitive: self.ignore_case, ..Flags::default() };
        for (name, condition) in &self.conditions {
            if self.routing_strategy == Routing::Each && (name == "unmatched" || name == "original") {
                return Err(Error::property(name, "this name is taken by another output"));
            }
            if self.matching_strategy == Matching::Satisfies
                && !condition.expression().source().trim().starts_with("${")
            {
                return Err(Error::property(name, "a condition is one expression, such as `${line:length():gt(9)}`"));
            }
            let pattern = is_regex.then(|| Pattern::new(condition.expression(), flags, name)).transpose()?;
            tests.push(Test { pattern, regex: None, text: String::new() });
        }
        if self.routing_strategy == Routing::Each {
            setup.remove_route(Self::MATCHED);
            outputs.extend(self.conditions.iter().map(|(name, _)| (name.clone(), setup.add_route(name))));
        } else {
            outputs.push(("matched".to_owned(), Self::MATCHED));
        }
        let wired = outputs.iter().map(|(_, route)| setup.is_wired(*route)).collect();
        let (masked, folded, group, captures) = Default::default();
        let bins = Bins::new(self.character_set, setup.contents());
        let sorter = Sorter { settings: self, tests, grouping, wired, bins, masked, folded, group, captures };
        let is_java = setup.dialect() != Dialect::Cpp;
        Ok(Task::splitter(Router { sorter, outputs, is_java, lines: Lines::default() }))
    }
}

/// A condition, as it is for the current item.
struct Test {
    pattern: Option<Pattern>,
    regex: Option<Regex>,
    text: String,
}

struct Router {
    sorter: Sorter,
    /// `unmatched`, and then `matched` or one for each condition.
    outputs: Vec<(String, Route)>,
    is_java: bool,
    lines: Lines,
}

struct Sorter {
    settings: RouteText,
    tests: Vec<Test>,
    grouping: Option<Regex>,
    wired: Vec<bool>,
    bins: Bins,
    masked: String,
    folded: String,
    group: String,
    captures: Captures,
}

impl Splitter for Router {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        let Self { sorter, outputs, is_java, lines } = self;
        sorter.prepare(input)?;
        let (encoding, mut number) = (sorter.settings.character_set, 0);
        if sorter.settings.segmentation_strategy == Segmentation::Whole {
            sorter.sort(encoding.read_whole(input, LONGEST_TEXT as u64, &mut Vec::new())?, 1, input)?;
        } else {
            lines.read(input, encoding, LONGEST_TEXT, |line, _| {
                number += 1;
                sorter.sort(line, number, input)
            })?;
        }
        let has_group = *is_java || sorter.grouping.is_some();
        sorter.bins.empty(input, |mut part, output, group| {
            if *is_java {
                part.set(ROUTE_ATTRIBUTE, &outputs[output].0);
            }
            if has_group {
                part.set("RouteText.Group", group);
            }
            parts.push(part, outputs[output].1)
        })?;
        if *is_java {
            input.set(ROUTE_ATTRIBUTE, "original");
        }
        Ok(Some(RouteText::ORIGINAL))
    }
}

impl Sorter {
    fn prepare(&mut self, item: &Item) -> Result<()> {
        self.bins.clear();
        for (test, (_, condition)) in self.tests.iter_mut().zip(&self.settings.conditions) {
            if let Some(pattern) = &mut test.pattern {
                test.regex = Some(pattern.get(item)?.clone());
            } else if self.settings.matching_strategy != Matching::Satisfies {
                copy_folded(&condition.text(item)?, self.settings.ignore_case, &mut test.text);
            }
        }
        Ok(())
    }

    fn sort(&mut self, bytes: &[u8], number: u64, item: &Item) -> Result<()> {
        let Self { settings, tests, grouping, wired, bins, masked, folded, group, captures } = self;
        let whole = searchable(bytes, masked);
        let line = match (settings.trims, settings.segmentation_strategy) {
            (true, _) => whole.trim_start_matches('\u{FEFF}').trim_ascii(),
            (false, Segmentation::Lines) => whole[..chomp(bytes).0.len()].trim_start_matches('\u{FEFF}'),
            (false, Segmentation::Whole) => whole,
        };
        group.clear();
        match grouping {
            Some(grouping) if grouping.find(line, captures)? => {
                for index in 1..grouping.group_names().len() {
                    group.extend([if index > 1 { ", " } else { "" }, captures.get(index).map_or("", |it| &line[it])]);
                }
            }
            Some(_) => group.push_str(settings.grouping_fallback_value.as_deref().unwrap_or_default()),
            None => {}
        }
        let plain = if settings.ignore_case { copy_folded(line, true, folded) } else { line };
        let mut add = |output: usize| if wired[output] { bins.add(output, group, bytes) } else { Ok(()) };
        let mut is_taken = false;
        for (index, (test, (_, condition))) in tests.iter().zip(&settings.conditions).enumerate() {
            let holds = match (&test.regex, settings.matching_strategy) {
                (Some(regex), Matching::MatchesRegex) => regex.matches(line)?,
                (Some(regex), _) => regex.is_found_in(line)?,
                (_, Matching::Starts) => plain.starts_with(&test.text),
                (_, Matching::Ends) => plain.ends_with(&test.text),
                (_, Matching::Contains) => plain.contains(&test.text),
                (_, Matching::Equals) => plain == test.text,
                _ => condition.text(&Line { text: whole, number, item })?.trim_ascii().eq_ignore_ascii_case("true"),
            };
            match (settings.routing_strategy, holds) {
                (Routing::Each, true) => add(index + 1)?,
                (Routing::Any, true) => return add(1),
                (Routing::All, false) => return add(0),
                _ => {}
            }
            is_taken |= holds;
        }
        match settings.routing_strategy {
            Routing::Each if is_taken => Ok(()),
            _ => add(usize::from(is_taken)),
        }
    }
}

fn copy_folded<'a>(text: &str, folds: bool, target: &'a mut String) -> &'a str {
    target.clear();
    match (folds, text.is_ascii()) {
        (false, _) => target.push_str(text),
        (true, false) => target.extend(text.chars().flat_map(char::to_lowercase)),
        (true, true) => {
            target.push_str(text);
            target.make_ascii_lowercase();
        }
    }
    target
}

/// What an expression sees. As in NiFi, the text has its line ending.
struct Line<'a> {
    text: &'a str,
    number: u64,
    item: &'a Item,
}

impl Subject for Line<'_> {
    fn attribute(&self, name: &str) -> Option<Cow<'_, str>> {
        match name {
            "line" | "segment" => Some(self.text.into()),
            "lineNo" | "segmentNo" => Some(self.number.to_string().into()),
            _ => self.item.attribute(name),
        }
    }

    fn for_each_attribute(&self, visit: &mut dyn FnMut(&str, &str)) {
        self.item.for_each_attribute(visit);
    }
}
