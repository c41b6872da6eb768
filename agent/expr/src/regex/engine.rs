//! Hands a parsed pattern to the libraries: `regex-automata`, which takes linear time, or `fancy-regex`.

use std::fmt::Write;
use std::time::Duration;

use regex_automata::util::primitives::NonMaxUsize;
use regex_automata::{Input, meta};

use super::syntax::{Anchor, Greed, Node, escaped};
use super::{Slot, sets, timed};
use crate::error::{Error, Result};

const MAX_BACKTRACKS: usize = 2_000_000;
const MAX_SEARCH_TIME: Duration = Duration::from_secs(2);
const MAX_PROGRAM_BYTES: usize = 4 << 20;
const MAX_CACHE_BYTES: usize = 256 << 10;

#[derive(Debug)]
pub(super) enum Engine {
    Linear(meta::Regex),
    Backtracking(Box<fancy_regex::Regex>),
}

pub(super) fn needs_backtracking(root: &Node) -> bool {
    root.contains(&|node| {
        matches!(
            node,
            Node::Special(..)
                | Node::BackReference { .. }
                | Node::PreviousMatchEnd
                | Node::Repeat { greed: Greed::Possessive, .. }
        )
    })
}

impl Engine {
    /// Takes `$` as the very end, and lets a line start there: both are wrong for a text that ends in a line break.
    pub fn linear(root: &Node) -> Result<Self> {
        let config = meta::Config::new().nfa_size_limit(Some(MAX_PROGRAM_BYTES)).hybrid_cache_capacity(MAX_CACHE_BYTES);
        let built = meta::Builder::new().configure(config).build(&spell(root, false));
        built.map(Self::Linear).map_err(|_| Error::new("the pattern is too large"))
    }

    pub fn exact(root: &Node) -> Result<Self> {
        fancy_regex::RegexBuilder::new(&spell(root, true))
            .backtrack_limit(MAX_BACKTRACKS)
            .delegate_size_limit(MAX_PROGRAM_BYTES)
            .delegate_dfa_size_limit(MAX_CACHE_BYTES)
            .build()
            .map(|regex| Self::Backtracking(Box::new(regex)))
            .map_err(|error| Error::new(error.to_string()))
    }

    pub fn search(&self, text: &str, from: usize, slots: &mut [Slot]) -> Result<bool> {
        slots.fill(None);
        match self {
            Self::Linear(regex) => Ok(regex.search_slots(&Input::new(text).range(from..), slots).is_some()),
            Self::Backtracking(regex) => {
                let found = timed::within(MAX_SEARCH_TIME, text, |text| {
                    let Some(groups) = regex.captures_from_pos(text, from).ok()? else { return Some(false) };
                    for (pair, group) in slots.chunks_exact_mut(2).zip(groups.iter()) {
                        if let Some(group) = group {
                            pair.copy_from_slice(&[group.start, group.end].map(NonMaxUsize::new));
                        }
                    }
                    Some(true)
                });
                found.flatten().ok_or_else(|| Error::new("the regular expression backtracks too much on this text"))
            }
        }
    }
}

fn spell(root: &Node, exact: bool) -> String {
    let mut speller = Speller { out: String::new(), exact };
    speller.node(root);
    speller.out
}

struct Speller {
    out: String,
    exact: bool,
}

impl Speller {
    fn node(&mut self, node: &Node) {
        match node {
            Node::Set(set) => match set.ranges() {
                [] => self.out += r"[^\x00-\x{10ffff}]",
                [only] if only.len() == 1 => self.out += &escaped(only.start()),
                ranges => {
                    self.out.push('[');
                    for range in ranges {
                        let _ = write!(self.out, "{}-{}", escaped(range.start()), escaped(range.end()));
                    }
                    self.out.push(']');
                }
            },
            Node::Sequence(nodes) => nodes.iter().for_each(|node| self.node(node)),
            Node::Either(branches) => {
                for (index, branch) in branches.iter().enumerate() {
                    self.out += if index == 0 { "(?:" } else { "|" };
                    self.node(branch);
                }
                self.out.push(')');
            }
            Node::Group(_, body) => self.enclosed("(", body),
            Node::Special(kind, body) => self.enclosed(&format!("(?{kind}"), body),
            Node::Repeat { body, min, max, greed } => {
                self.enclosed("(?:", body);
                let max = max.map(|max| max.to_string()).unwrap_or_default();
                let suffix = match greed {
                    Greed::Greedy => "",
                    Greed::Lazy => "?",
                    Greed::Possessive => "+",
                };
                let _ = write!(self.out, "{{{min},{max}}}{suffix}");
            }
            Node::BackReference { group, any_case } => {
                let _ = write!(self.out, r"(?{}:\k<{group}>)", if *any_case { "i" } else { "" });
            }
            Node::PreviousMatchEnd => self.out += r"\G",
            Node::Anchor(anchor) => self.anchor(*anchor),
        }
    }

    fn enclosed(&mut self, opening: &str, body: &Node) {
        self.out += opening;
        self.node(body);
        self.out.push(')');
    }

    fn anchor(&mut self, anchor: Anchor) {
        self.out += match (anchor, self.exact) {
            (Anchor::Start, _) => r"\A",
            (Anchor::End, _) | (Anchor::LastLineEnd { .. }, false) => r"\z",
            (Anchor::LastLineEnd { unix: true }, true) => r"(?=\n?\z)",
            (Anchor::LastLineEnd { unix: false }, true) => r"(?=(?:(?mR:$)(?:\r\n?|\n)|[\x{85}\x{2028}\x{2029}])?\z)",
            (Anchor::LineStart { unix: true }, false) => "(?m:^)",
            (Anchor::LineStart { unix: false }, false) => "(?mR:^)",
            (Anchor::LineStart { unix: true }, true) => r"(?m:^)(?!\z)",
            (Anchor::LineStart { unix: false }, true) => r"(?mR:^)(?!\z)",
            (Anchor::LineEnd { unix: true }, _) => "(?m:$)",
            (Anchor::LineEnd { unix: false }, _) => "(?mR:$)",
            (Anchor::WordBoundary { expected: true }, false) => r"(?-u:\b)",
            (Anchor::WordBoundary { expected: false }, false) => r"(?-u:\B)",
            (Anchor::WordBoundary { expected }, true) => {
                return self.node(&Node::word_boundary(&sets::word(false), expected));
            }
        };
    }
}
