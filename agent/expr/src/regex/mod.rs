//! Regular expressions with the syntax and meaning of Java's, always bounded in time.
//!
//! A search goes to the first of three that can answer it: the scanner, the linear-time engine, and the backtracking
//! engine with its limits. Engines are built when first needed, so a pattern that the scanner serves stays small.

mod engine;
mod members;
mod scanner;
mod sets;
mod syntax;
#[cfg(test)]
mod tests;
mod timed;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use regex_automata::util::primitives::NonMaxUsize;

use crate::cursor::Cursor;
use crate::error::{Error, Result, check_size, quoted};
use engine::Engine;
use scanner::Scanner;
use syntax::{Anchor, Node};

/// Where a group starts or ends.
type Slot = Option<NonMaxUsize>;

/// The flags of `java.util.regex.Pattern`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags {
    /// `i`: ASCII letters match in either case.
    pub case_insensitive: bool,
    /// `x`: spaces and `#` comments in the pattern are ignored.
    pub comments: bool,
    /// `s`: a dot also matches a line terminator.
    pub dot_all: bool,
    /// The pattern is plain text.
    pub literal: bool,
    /// `m`: `^` and `$` match at every line.
    pub multiline: bool,
    /// `u`: `case_insensitive` covers all of Unicode.
    pub unicode_case: bool,
    /// `U`: `\d`, `\w`, `\s`, `\b` and the POSIX classes cover all of Unicode.
    pub unicode_classes: bool,
    /// `d`: only `\n` ends a line.
    pub unix_lines: bool,
}

impl Flags {
    /// Sets the flag that `letter` stands for, and says whether there is one.
    pub(crate) fn set(&mut self, letter: char, on: bool) -> bool {
        *match letter {
            'i' => &mut self.case_insensitive,
            'x' => &mut self.comments,
            's' => &mut self.dot_all,
            'm' => &mut self.multiline,
            'u' => &mut self.unicode_case,
            'U' => &mut self.unicode_classes,
            'd' => &mut self.unix_lines,
            _ => return false,
        } = on;
        true
    }
}

/// A compiled regular expression. Clones share it.
#[derive(Clone)]
pub struct Regex(Arc<Compiled>);

struct Compiled {
    source: String,
    names: Vec<Option<String>>,
    anywhere: Matcher,
    whole: OnceLock<Matcher>,
}

/// Where the groups of one match lie. Reusing it keeps searches free of allocation.
#[derive(Clone, Debug, Default)]
pub struct Captures {
    slots: Vec<Slot>,
}

impl Captures {
    /// The bytes that a group matched, or `None` if it took no part. Group 0 is the whole match.
    #[inline]
    pub fn get(&self, group: usize) -> Option<Range<usize>> {
        Some(self.slots.get(group * 2).copied()??.get()..self.slots.get(group * 2 + 1).copied()??.get())
    }
}

impl Regex {
    /// Compiles a pattern with no flags but those written in it.
    pub fn new(pattern: &str) -> Result<Self> {
        Self::with_flags(pattern, Flags::default())
    }

    /// Compiles a pattern.
    pub fn with_flags(pattern: &str, flags: Flags) -> Result<Self> {
        let compile = || {
            let syntax::Pattern { root, names } = syntax::parse(pattern, flags)?;
            let anywhere = Matcher::new(root);
            if anywhere.scanner.is_none() {
                anywhere.engine(anywhere.backtracks)?;
            }
            Ok(Self(Arc::new(Compiled { source: pattern.to_owned(), names, anywhere, whole: OnceLock::new() })))
        };
        compile().map_err(|error: Error| error.within(format_args!("invalid regular expression {}", quoted(pattern))))
    }

    /// The pattern as it was written.
    pub fn as_str(&self) -> &str {
        &self.0.source
    }

    /// The name, if any, of each group. The first entry stands for the whole match.
    pub fn group_names(&self) -> &[Option<String>] {
        &self.0.names
    }

    /// Whether searches start with the scanner, the quickest way.
    pub fn is_scanned(&self) -> bool {
        self.0.anywhere.scanner.is_some()
    }

    /// Whether the whole text matches.
    pub fn matches(&self, text: &str) -> Result<bool> {
        let whole = self.0.whole.get_or_init(|| {
            let root = self.0.anywhere.root.clone();
            Matcher::new(Node::Sequence(vec![Node::Anchor(Anchor::Start), root, Node::Anchor(Anchor::End)]))
        });
        whole.search(text, 0, &mut [None; 2])
    }

    /// Whether some part of the text matches.
    pub fn is_found_in(&self, text: &str) -> Result<bool> {
        self.0.anywhere.search(text, 0, &mut [None; 2])
    }

    /// Looks for the first match, and leaves its groups in `captures`.
    #[inline]
    pub fn find(&self, text: &str, captures: &mut Captures) -> Result<bool> {
        captures.slots.resize(self.0.names.len() * 2, None);
        self.0.anywhere.search(text, 0, &mut captures.slots)
    }

    /// Looks for the match after the one that `captures` holds for the same text.
    pub fn find_next(&self, text: &str, captures: &mut Captures) -> Result<bool> {
        match captures.get(0) {
            Some(last) if !last.is_empty() => self.0.anywhere.search(text, last.end, &mut captures.slots),
            Some(last) if last.end < text.len() => {
                self.0.anywhere.search(text, text.ceil_char_boundary(last.end + 1), &mut captures.slots)
            }
            _ => Ok(false),
        }
    }

    /// Replaces the first `most` matches. In `replacement`, `$1` and `${name}` are groups and a backslash escapes.
    pub fn replace<'t>(&self, text: &'t str, replacement: &str, most: usize) -> Result<Cow<'t, str>> {
        let (mut out, mut copied, mut count) = (String::new(), 0, 0);
        self.for_each_match(text, most, |whole, captures| {
            out += &text[copied..whole.start];
            (copied, count) = (whole.end, count + 1);
            self.expand(replacement, text, captures, &mut out)
        })?;
        Ok(if count == 0 { text.into() } else { (out + &text[copied..]).into() })
    }

    /// Splits as `String.split` does: empty pieces at the end are left out.
    pub fn split<'t>(&self, text: &'t str) -> Result<Vec<&'t str>> {
        let (mut pieces, mut start) = (Vec::new(), 0);
        self.for_each_match(text, usize::MAX, |whole, _| {
            if whole.end > 0 {
                pieces.push(&text[start..whole.start]);
                start = whole.end;
            }
            Ok(())
        })?;
        pieces.push(&text[start..]);
        while start > 0 && pieces.pop_if(|last| last.is_empty()).is_some() {}
        Ok(pieces)
    }

    fn for_each_match(
        &self,
        text: &str,
        most: usize,
        mut visit: impl FnMut(Range<usize>, &Captures) -> Result<()>,
    ) -> Result<()> {
        let mut captures = Captures::default();
        for count in 0..most {
            let found = if count == 0 { self.find(text, &mut captures)? } else { self.find_next(text, &mut captures)? };
            let Some(whole) = captures.get(0).filter(|_| found) else { break };
            visit(whole, &captures)?;
        }
        Ok(())
    }

    fn expand(&self, replacement: &str, text: &str, captures: &Captures, out: &mut String) -> Result<()> {
        let mut input = Cursor::new(replacement);
        let invalid = |why: &str| Error::new(format!("the replacement {} {why}", quoted(replacement)));
        loop {
            *out += input.take_while(|next| next != '$' && next != '\\');
            check_size(out.len())?;
            match input.next() {
                None => return Ok(()),
                Some('\\') => out.push(input.next().ok_or_else(|| invalid("ends in a backslash"))?),
                Some(_) => {
                    let names = self.group_names();
                    let group = if input.eat("{") {
                        let name = input.take_while(|next| next != '}');
                        names.iter().position(|known| known.as_deref() == Some(name)).filter(|_| input.eat("}"))
                    } else {
                        syntax::group_number(&mut input, names.len()).filter(|&group| group < names.len())
                    };
                    let group =
                        group.ok_or_else(|| invalid("has a `$` that names no group; a dollar sign is `\\$`"))?;
                    *out += captures.get(group).map_or("", |range| &text[range]);
                }
            }
        }
    }
}

impl fmt::Debug for Regex {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Regex").field(&self.as_str()).finish()
    }
}

impl std::str::FromStr for Regex {
    type Err = Error;

    fn from_str(pattern: &str) -> Result<Self> {
        Self::new(pattern)
    }
}

struct Matcher {
    root: Node,
    scanner: Option<Scanner>,
    linear: OnceLock<Result<Engine>>,
    exact: OnceLock<Result<Engine>>,
    backtracks: bool,
    has_last_line_end: bool,
    has_line_start: bool,
}

impl Matcher {
    fn new(root: Node) -> Self {
        Self {
            scanner: Scanner::new(&root),
            linear: OnceLock::new(),
            exact: OnceLock::new(),
            backtracks: engine::needs_backtracking(&root),
            has_last_line_end: root.contains(&|node| matches!(node, Node::Anchor(Anchor::LastLineEnd { .. }))),
            has_line_start: root.contains(&|node| matches!(node, Node::Anchor(Anchor::LineStart { .. }))),
            root,
        }
    }

    fn engine(&self, exact: bool) -> Result<&Engine> {
        let built = match exact {
            true => self.exact.get_or_init(|| Engine::exact(&self.root)),
            false => self.linear.get_or_init(|| Engine::linear(&self.root)),
        };
        built.as_ref().map_err(Error::clone)
    }

    fn search(&self, text: &str, from: usize, slots: &mut [Slot]) -> Result<bool> {
        match self.scanner.as_ref().and_then(|scanner| scanner.search(text, from, slots)) {
            Some(found) => Ok(found),
            None => self.search_with_engine(text, from, slots),
        }
    }

    fn search_with_engine(&self, text: &str, from: usize, slots: &mut [Slot]) -> Result<bool> {
        let ends_in_break = text.is_empty() || text.ends_with(sets::LINE_TERMINATORS);
        if !(self.backtracks || ends_in_break && self.has_last_line_end) {
            let found = self.engine(false)?.search(text, from, slots)?;
            // Java starts no line at the very end, so a match that reaches there may rest on a false `^`.
            if !(found && ends_in_break && self.has_line_start && slots[1] == NonMaxUsize::new(text.len())) {
                return Ok(found);
            }
        }
        self.engine(true)?.search(text, from, slots)
    }
}
