//! Cuts an answer into groups, which become attributes.

use weir_api::prelude::*;
use weir_expr::regex::{Captures, Flags};

const PATTERN: &str = "Parser RegEx";

#[derive(Properties)]
pub(crate) struct ParserProperties {
    /// How an answer is cut into groups.
    #[property(alias = "QUERY_PARSER", default = "None")]
    results_parser: Kind,
    /// The separator for `Split`, or the pattern for `RegEx`.
    #[property(name = "Parser RegEx", alias = "QUERY_PARSER_INPUT")]
    pattern: Option<String>,
}

#[derive(Choice, Clone, Copy)]
enum Kind {
    /// The groups lie between the matches of a separator.
    #[choice(name = "Split")]
    Split,
    /// The groups are those of a pattern, and group 0 is its whole match.
    #[choice(name = "RegEx")]
    Pattern,
    /// The whole answer is group 0.
    #[choice(name = "None")]
    Whole,
}

pub(crate) enum Parser {
    Split(Regex),
    Pattern(Regex),
    Whole,
}

/// A group that took no part in a match is `None`.
pub(crate) type Groups<'a> = Vec<Option<&'a str>>;

impl ParserProperties {
    /// With `multiline`, `^` and `$` match at each line.
    pub fn build(&self, multiline: bool) -> Result<Parser> {
        let compile = |pattern| Regex::with_flags(pattern, Flags { multiline, ..Flags::default() }).or_blame(PATTERN);
        match (self.results_parser, self.pattern.as_deref().filter(|pattern| !pattern.is_empty())) {
            (Kind::Whole, None) => Ok(Parser::Whole),
            (Kind::Split, Some(pattern)) => compile(pattern).map(Parser::Split),
            (Kind::Pattern, Some(pattern)) => compile(pattern).map(Parser::Pattern),
            (Kind::Whole, Some(_)) => Err(Error::property(PATTERN, "it needs the parser `Split` or `RegEx`")),
            (_, None) => Err(Error::property(PATTERN, "the parser needs it")),
        }
    }
}

impl Parser {
    /// The groups of an answer about one value; none if the pattern is not found.
    pub fn groups<'a>(&self, answer: &'a str) -> Result<Groups<'a>> {
        Ok(match self {
            Self::Whole => vec![Some(answer)],
            Self::Split(separator) => separator.split(answer)?.into_iter().map(Some).collect(),
            Self::Pattern(pattern) => matches(pattern, answer, 1)?.pop().unwrap_or_default(),
        })
    }

    /// The groups of each line or match, in an answer about many values.
    pub fn rows<'a>(&self, answer: &'a str) -> Result<Vec<Groups<'a>>> {
        match self {
            Self::Pattern(pattern) => matches(pattern, answer, usize::MAX),
            _ => answer.lines().map(|line| self.groups(line)).collect(),
        }
    }
}

fn matches<'a>(pattern: &Regex, text: &'a str, most: usize) -> Result<Vec<Groups<'a>>> {
    let (mut captures, mut rows) = (Captures::default(), Vec::new());
    let mut is_found = pattern.find(text, &mut captures)?;
    while is_found {
        rows.push((0..pattern.group_names().len()).map(|group| captures.get(group).map(|at| &text[at])).collect());
        is_found = rows.len() < most && pattern.find_next(text, &mut captures)?;
    }
    Ok(rows)
}

pub(crate) fn write_groups(item: &mut Item, service: &str, record: usize, groups: &Groups) {
    for (number, group) in groups.iter().enumerate() {
        group.inspect(|value| item.set(&format!("enrich.{service}.record{record}.group{number}"), value));
    }
}
