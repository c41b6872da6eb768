use std::num::NonZeroUsize;
use std::ops::Range;

use weir_api::prelude::*;
use weir_expr::regex::{Captures, Flags};

/// Repeated matches in a large text could otherwise give one item attributes without end.
const MAX_ATTRIBUTES: usize = 10_000;
/// How many bytes from between the groups an item may carry along.
const MAX_GAPS: usize = 128;

/// Copies parts of the content into attributes, by regular expressions in Java's syntax.
///
/// For a pattern named `line`, group 1 goes into `line.1` and also into `line`, group 2 into `line.2`, and so on. With
/// `Enable Named Groups`, the group `(?<host>...)` goes into `line.host`. A group that is empty or takes no part sets
/// nothing, and an item counts as matched if any attribute was set.
///
/// An item fails if one pattern would set more than 10,000 attributes, or if look-around or back-references make a
/// pattern backtrack too much on it.
#[derive(Processor)]
#[allow(clippy::duplicated_attributes, reason = "two routes share an alias")]
#[route(matched, "At least one attribute was set.", alias = "success")]
#[route(unmatched, "Nothing was found.", alias = "success")]
#[route(failure, "A pattern went over a limit on this item.", only = native)]
#[writes("<name>", "Group 1; with named groups, the whole match.")]
#[writes("<name>.<number>", "A group. Repeated matches count on.")]
#[writes("<name>.<group>", "A named group. Repeated matches add `.1`, `.2` and so on.")]
#[difference(java = "Has the outputs `matched` and `unmatched`.", cpp = "Has `success` for both.")]
#[difference(
    java = "Groups keep their numbers, `<name>` is group 1, and an empty group sets nothing.",
    cpp = "The groups that are kept are numbered from 0, `<name>` is the first of them, and an empty group is set."
)]
#[refused("Enable Canonical Equivalence", "text is matched as it is written, without normalising it", unless = "false")]
pub struct ExtractText {
    /// The encoding of the content, unless it starts with a byte order mark.
    #[property(default = "UTF-8", only = java)]
    character_set: Charset,
    /// Only this much of the content is read. 0 reads all of it, up to 64 MB.
    #[property(alias = "Size Limit", default = "1 MB", cpp_default = "2 MB")]
    maximum_buffer_size: Size,
    /// A group is cut off after this many characters. With named groups, the whole match is not.
    #[property(default = "1024", native_default = "")]
    maximum_capture_group_length: Option<NonZeroUsize>,
    /// Whether the whole match is kept too.
    #[property(name = "Include Capture Group 0", default = "true")]
    include_whole_match: bool,
    /// Whether every match is kept, not only the first.
    #[property(
        name = "Enable Repeating Capture Group",
        alias = "extract-text-enable-repeating-capture-group",
        default = "false"
    )]
    repeat: bool,
    /// Whether attributes take the names of the groups. Every group must then have one.
    #[property(name = "Enable Named Groups", alias = "extract-text-enable-named-groups", alias = "Enable named group support", default = "false", only = java)]
    named_groups: bool,
    #[property(flatten)]
    flags: PatternFlags,
    /// Without `Regex Mode`, the attribute that takes the whole content.
    #[property(only = cpp)]
    attribute: Option<String>,
    /// Whether the patterns are used. Unset, they are unless `Attribute` is given.
    #[property(cpp_default = "false", only = cpp)]
    regex_mode: Option<bool>,
    /// The name of an attribute, and the pattern that finds it.
    #[property(dynamic)]
    patterns: Dynamic<String>,
}

#[derive(Properties)]
struct PatternFlags {
    /// As `(?i)`: ASCII letters match in either case.
    #[property(name = "Enable Case-insensitive Matching", default = "false")]
    case_insensitive: bool,
    /// As `(?x)`: spaces and `#` comments in a pattern are ignored.
    #[property(name = "Permit Whitespace and Comments in Pattern", default = "false", only = java)]
    comments: bool,
    /// As `(?s)`: a dot also matches a line break.
    #[property(name = "Enable DOTALL Mode", default = "false", only = java)]
    dot_all: bool,
    /// Whether a pattern is plain text.
    #[property(name = "Enable Literal Parsing of the Pattern", default = "false", only = java)]
    literal: bool,
    /// As `(?m)`: `^` and `$` match at every line.
    #[property(name = "Enable Multiline Mode", default = "false", only = java)]
    multiline: bool,
    /// As `(?u)`: ignoring case covers all letters.
    #[property(name = "Enable Unicode-aware Case Folding", default = "false", only = java)]
    unicode_case: bool,
    /// As `(?U)`: `\d`, `\w`, `\s` and their like cover all of Unicode.
    #[property(name = "Enable Unicode Predefined Character Classes", default = "false", only = java)]
    unicode_classes: bool,
    /// As `(?d)`: only `\n` ends a line.
    #[property(name = "Enable Unix Lines Mode", default = "false", only = java)]
    unix_lines: bool,
}

impl Build for ExtractText {
    fn build(mut self, setup: &mut Setup<'_>) -> Result<Task> {
        let is_cpp = setup.dialect() == Dialect::Cpp;
        let attribute = self.attribute.take().filter(|name| !name.is_empty());
        let regex_mode = self.regex_mode.unwrap_or(attribute.is_none());
        // MiNiFi C++ runs a flow that gives both, and ignores the one that its mode does not use.
        if !is_cpp && attribute.is_some() && (regex_mode || !self.patterns.is_empty()) {
            return Err(Error::property("Attribute", "this takes the whole content, and cannot be used with patterns"));
        }
        let mut extractor =
            Extractor { settings: self, is_cpp, whole: None, patterns: Vec::new(), scratch: Scratch::default() };
        if regex_mode {
            let compile = |(name, pattern): &(String, String)| extractor.compile(name, pattern);
            extractor.patterns = extractor.settings.patterns.iter().map(compile).collect::<Result<_>>()?;
        } else {
            let missing = || Error::property("Attribute", "name an attribute for the content, or set `Regex Mode`");
            extractor.whole = Some(attribute.ok_or_else(missing)?);
            setup.remove_route(Self::UNMATCHED);
        }
        Ok(Task::transform(extractor))
    }
}

struct Extractor {
    settings: ExtractText,
    is_cpp: bool,
    /// The attribute for the whole content.
    whole: Option<String>,
    patterns: Vec<Pattern>,
    scratch: Scratch,
}

struct Pattern {
    name: String,
    regex: Regex,
    first_targets: Targets,
}

/// Groups, and in the same order the attributes that they set.
struct Targets {
    groups: Vec<usize>,
    names: Attributes,
}

/// What a search leaves behind, kept so that the next one allocates nothing.
#[derive(Default)]
struct Scratch {
    captures: Captures,
    parts: Vec<Option<Range<usize>>>,
}

impl Extractor {
    fn compile(&self, name: &str, pattern: &str) -> Result<Pattern> {
        let PatternFlags {
            case_insensitive,
            comments,
            dot_all,
            literal,
            multiline,
            unicode_case,
            unicode_classes,
            unix_lines,
        } = self.settings.flags;
        let flags = Flags {
            case_insensitive,
            comments,
            dot_all,
            literal,
            multiline,
            unicode_case,
            unicode_classes,
            unix_lines,
        };
        let regex = Regex::with_flags(pattern, flags).or_blame(name)?;
        if self.settings.named_groups && regex.group_names()[1..].contains(&None) {
            return Err(Error::property(name, "with named groups every group needs a name, or `(?:...)` to skip it"));
        }
        let first_targets = self.targets(name, &regex, 0);
        if first_targets.groups.is_empty() {
            return Err(Error::property(name, "the pattern needs a group, since group 0 is left out"));
        }
        Ok(Pattern { name: name.to_owned(), regex, first_targets })
    }

    /// What a match sets, after `earlier` matches of the same pattern.
    fn targets(&self, name: &str, regex: &Regex, earlier: usize) -> Targets {
        let (names, first) = (regex.group_names(), usize::from(!self.settings.include_whole_match));
        let last = names.len() - 1;
        let (bare, mut targets): (_, Vec<(usize, String)>) = if self.settings.named_groups {
            let suffix = if earlier == 0 { String::new() } else { format!(".{earlier}") };
            let named = names.iter().flatten().map(|group| format!("{name}.{group}{suffix}"));
            (0, (1..).zip(named).collect())
        } else if self.is_cpp {
            let numbered = (earlier * (last + 1 - first)..).map(|number| format!("{name}.{number}"));
            (first, (first..=last).zip(numbered).collect())
        } else {
            let groups = if earlier == 0 { first } else { 1 }..=last;
            (1, groups.map(|group| (group, format!("{name}.{}", earlier * last + group))).collect())
        };
        if earlier == 0 && (first..=last).contains(&bare) {
            targets.push((bare, name.to_owned()));
        }
        let names = targets.iter().map(|(_, name)| (name, "")).collect();
        Targets { groups: targets.into_iter().map(|(group, _)| group).collect(), names }
    }

    /// Says whether it set anything.
    fn extract(&self, pattern: &Pattern, text: &str, scratch: &mut Scratch, item: &mut Item) -> Result<bool> {
        if !pattern.regex.find(text, &mut scratch.captures)? {
            return Ok(false);
        }
        let (mut count, mut earlier) = (self.set(&pattern.first_targets, text, scratch, item), 1);
        while self.settings.repeat && pattern.regex.find_next(text, &mut scratch.captures)? {
            count += self.set(&self.targets(&pattern.name, &pattern.regex, earlier), text, scratch, item);
            earlier += 1;
            if count > MAX_ATTRIBUTES {
                return Err(Error::invalid(format!("its matches would set more than {MAX_ATTRIBUTES} attributes")));
            }
        }
        Ok(count > 0)
    }

    /// Gives the number of attributes that it set.
    fn set(&self, targets: &Targets, text: &str, Scratch { captures, parts }: &mut Scratch, item: &mut Item) -> usize {
        let longest = self.settings.maximum_capture_group_length.map_or(usize::MAX, NonZeroUsize::get);
        let (mut count, mut size, mut start, mut end) = (0, 0, usize::MAX, 0);
        parts.clear();
        parts.extend(targets.groups.iter().map(|&group| {
            let mut part = captures.get(group).unwrap_or_default();
            if part.len() > longest && (group > 0 || !self.settings.named_groups) {
                part.end = text[part.clone()].char_indices().nth(longest).map_or(part.end, |(cut, _)| part.start + cut);
            }
            if part.is_empty() && !self.is_cpp {
                return None;
            }
            (count, size, start, end) = (count + 1, size + part.len(), start.min(part.start), end.max(part.end));
            Some(part)
        }));
        // One copy of the stretch that holds all the groups is quickest, unless most of it lies between them.
        if count > 0 && end - start <= size + MAX_GAPS {
            let within = |part: &Range<usize>| part.start - start..part.end - start;
            item.set_parts(&targets.names, &text[start..end], parts.iter().map(|part| part.as_ref().map(within)));
        } else {
            for ((name, _), part) in targets.names.iter().zip(parts.drain(..)) {
                part.into_iter().for_each(|part| item.set(name, &text[part]));
            }
        }
        count
    }
}

impl Transform for Extractor {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        let input = item.snapshot();
        let bytes = match self.settings.maximum_buffer_size {
            Size(limit @ 1..weir_api::WHOLE_CONTENT_LIMIT) => input.read_up_to(limit)?,
            _ => input.read()?,
        };
        let text = self.settings.character_set.decode_file(&bytes);
        if let Some(name) = &self.whole {
            item.set(name, text);
            return Ok(ExtractText::MATCHED);
        }
        let (mut scratch, mut matched) = (std::mem::take(&mut self.scratch), false);
        for pattern in &self.patterns {
            let found = self.extract(pattern, &text, &mut scratch, item);
            matched |= found.map_err(|error| error.context(format_args!("cannot extract `{}`", pattern.name)))?;
        }
        self.scratch = scratch;
        Ok(if matched { ExtractText::MATCHED } else { ExtractText::UNMATCHED })
    }
}

#[cfg(test)]
mod tests;
