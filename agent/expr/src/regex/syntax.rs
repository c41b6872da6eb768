//! Parses the syntax of `java.util.regex.Pattern`. Flags are resolved here, so the tree has none.

use regex_syntax::hir::ClassUnicode;

use super::Flags;
use super::sets;
use crate::cursor::Cursor;
use crate::error::Result;

/// Each set is spelt out range by range, so this bounds the memory that a pattern can take.
const MAX_RANGES: usize = 100_000;

#[derive(Clone, Debug)]
pub(super) enum Node {
    /// One character of the set.
    Set(ClassUnicode),
    Sequence(Vec<Node>),
    Either(Vec<Node>),
    Group(usize, Box<Node>),
    Repeat {
        body: Box<Node>,
        min: u32,
        max: Option<u32>,
        greed: Greed,
    },
    Anchor(Anchor),
    /// A look-around or an atomic group, with the characters that follow its `(?`.
    Special(&'static str, Box<Node>),
    BackReference {
        group: usize,
        any_case: bool,
    },
    PreviousMatchEnd,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Greed {
    Greedy,
    Lazy,
    Possessive,
}

/// `unix` says that only `\n` ends a line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Anchor {
    Start,
    End,
    /// The end, or just before a line terminator that ends the text.
    LastLineEnd {
        unix: bool,
    },
    LineStart {
        unix: bool,
    },
    LineEnd {
        unix: bool,
    },
    WordBoundary {
        expected: bool,
    },
}

#[derive(Debug)]
pub(super) struct Pattern {
    pub root: Node,
    /// One entry for each group, the whole match first.
    pub names: Vec<Option<String>>,
}

impl Node {
    pub fn contains(&self, wanted: &impl Fn(&Self) -> bool) -> bool {
        wanted(self)
            || match self {
                Self::Sequence(nodes) | Self::Either(nodes) => nodes.iter().any(|node| node.contains(wanted)),
                Self::Group(_, body) | Self::Special(_, body) | Self::Repeat { body, .. } => body.contains(wanted),
                _ => false,
            }
    }

    /// A word boundary, or its opposite, spelt with look-around.
    pub fn word_boundary(word: &ClassUnicode, expected: bool) -> Self {
        let look = |kind| Self::Special(kind, Box::new(Self::Set(word.clone())));
        let (after_word, after_other) = if expected { ("!", "=") } else { ("=", "!") };
        Self::Either(vec![
            Self::Sequence(vec![look("<="), look(after_word)]),
            Self::Sequence(vec![look("<!"), look(after_other)]),
        ])
    }
}

pub(super) fn parse(pattern: &str, flags: Flags) -> Result<Pattern> {
    let unquoted = if flags.literal { pattern.chars().map(escaped).collect() } else { expand_quotes(pattern) };
    let mut parser = Parser { input: Cursor::new(&unquoted), flags, names: vec![None], ranges: 0 };
    let root = parser.alternatives()?;
    match parser.input.peek() {
        None => Ok(Pattern { root, names: parser.names }),
        Some(_) => Err(parser.input.error("`)` closes nothing")),
    }
}

pub(super) fn escaped(literal: char) -> String {
    if literal.is_ascii_alphabetic() { literal.into() } else { format!("\\x{{{:x}}}", u32::from(literal)) }
}

/// Rewrites each `\Q...\E` as escaped characters.
fn expand_quotes(pattern: &str) -> String {
    let (mut input, mut out, mut quoting) = (Cursor::new(pattern), String::new(), false);
    loop {
        if input.eat(if quoting { r"\E" } else { r"\Q" }) {
            quoting = !quoting;
            continue;
        }
        match input.next() {
            None => return out,
            Some(next) if quoting => out += &escaped(next),
            Some('\\') => out.extend(std::iter::once('\\').chain(input.next())),
            Some(next) => out.push(next),
        }
    }
}

struct Parser<'a> {
    input: Cursor<'a>,
    flags: Flags,
    names: Vec<Option<String>>,
    ranges: usize,
}

/// What an escape stands for, where it may also appear between brackets.
enum Member {
    Char(char),
    Set(ClassUnicode),
}

impl Parser<'_> {
    /// The next character that counts, which with the `x` flag leaves out spaces and comments.
    fn peek(&mut self) -> Option<char> {
        while self.flags.comments {
            self.input.skip_spaces();
            if !self.input.eat("#") {
                break;
            }
            self.input.take_while(|next| next != '\n' && next != '\r');
        }
        self.input.peek()
    }

    fn eat(&mut self, token: &str) -> bool {
        self.peek();
        self.input.eat(token)
    }

    fn alternatives(&mut self) -> Result<Node> {
        let mut branches = Vec::new();
        loop {
            let mut nodes = Vec::new();
            while !matches!(self.peek(), None | Some('|' | ')')) {
                if let Some(atom) = self.atom()? {
                    nodes.push(self.quantified(atom)?);
                }
            }
            branches.push(if nodes.len() == 1 { nodes.remove(0) } else { Node::Sequence(nodes) });
            if !self.eat("|") {
                return Ok(if branches.len() == 1 { branches.remove(0) } else { Node::Either(branches) });
            }
        }
    }

    fn quantified(&mut self, body: Node) -> Result<Node> {
        let (min, max) = if self.eat("?") {
            (0, Some(1))
        } else if self.eat("*") {
            (0, None)
        } else if self.eat("+") {
            (1, None)
        } else if self.eat("{") {
            self.bounds()?
        } else {
            return Ok(body);
        };
        let greed = if self.eat("?") {
            Greed::Lazy
        } else if self.eat("+") {
            Greed::Possessive
        } else {
            Greed::Greedy
        };
        Ok(Node::Repeat { body: Box::new(body), min, max, greed })
    }

    fn bounds(&mut self) -> Result<(u32, Option<u32>)> {
        let count = |parser: &mut Self| {
            parser.peek();
            parser.input.digits().parse::<u32>().map_err(|_| parser.input.error("expected a count; a brace is `\\{`"))
        };
        let min = count(self)?;
        let max = match self.eat(",") {
            false => Some(min),
            true if self.peek() == Some('}') => None,
            true => Some(count(self)?),
        };
        if !self.eat("}") || max.is_some_and(|max| max < min) {
            return Err(self.input.error("a repetition is `{n}`, `{n,}` or `{n,m}` with n <= m"));
        }
        Ok((min, max))
    }

    /// Gives `None` for a group that only sets flags.
    fn atom(&mut self) -> Result<Option<Node>> {
        let Flags { multiline, unix_lines: unix, dot_all, .. } = self.flags;
        if self.peek() == Some('{') {
            // Java reads this as a repetition of nothing.
            return Ok(Some(Node::Sequence(Vec::new())));
        }
        let node = match self.input.next() {
            Some('(') => return self.group(),
            Some('[') => Node::Set(self.class()?),
            Some('.') => Node::Set(sets::dot(dot_all, unix)),
            Some('^') => Node::Anchor(if multiline { Anchor::LineStart { unix } } else { Anchor::Start }),
            Some('$') => Node::Anchor(if multiline { Anchor::LineEnd { unix } } else { Anchor::LastLineEnd { unix } }),
            Some('\\') => self.escape()?,
            Some('*' | '+' | '?') | None => return Err(self.input.error("there is nothing to repeat")),
            Some(literal) => Node::Set(sets::range(literal, literal, self.flags)),
        };
        if let Node::Set(set) = &node {
            self.spend(set)?;
        }
        Ok(Some(node))
    }

    fn spend(&mut self, set: &ClassUnicode) -> Result<()> {
        self.ranges += set.ranges().len();
        if self.ranges > MAX_RANGES { Err(self.input.error("the pattern is too large")) } else { Ok(()) }
    }

    fn group(&mut self) -> Result<Option<Node>> {
        let outer_flags = self.flags;
        let (mut special, mut index) = (None, None);
        if !self.eat("?") {
            index = Some(self.add_group(None));
        } else if let Some(kind) = ["=", "!", "<=", "<!", ">"].into_iter().find(|kind| self.input.eat(kind)) {
            special = Some(kind);
        } else if self.input.eat("<") {
            let name = self.group_name()?;
            if self.names.contains(&name) {
                return Err(self.input.error("two groups have this name"));
            }
            index = Some(self.add_group(name));
        } else {
            self.inline_flags();
            if self.input.eat(")") {
                return Ok(None);
            }
            self.input.expect(":").map_err(|_| self.input.error("unknown flag or kind of group"))?;
        }
        self.input.descend()?;
        let body = self.alternatives()?;
        self.input.ascend();
        self.input.expect(")")?;
        self.flags = outer_flags;
        Ok(Some(match (special, index) {
            (Some(kind), _) => Node::Special(kind, Box::new(body)),
            (_, Some(index)) => Node::Group(index, Box::new(body)),
            _ => body,
        }))
    }

    fn add_group(&mut self, name: Option<String>) -> usize {
        self.names.push(name);
        self.names.len() - 1
    }

    fn group_name(&mut self) -> Result<Option<String>> {
        let name = self.input.take_while(|next| next.is_ascii_alphanumeric() || next == '_');
        if !name.starts_with(|first: char| first.is_ascii_alphabetic()) || !self.input.eat(">") {
            return Err(self.input.error("a group's name is a letter, then letters and digits, then `>`"));
        }
        Ok(Some(name.to_owned()))
    }

    fn inline_flags(&mut self) {
        let mut on = true;
        self.input.take_while(|letter| {
            on &= letter != '-';
            letter == '-' || self.flags.set(letter, on)
        });
    }

    fn escape(&mut self) -> Result<Node> {
        let (start, Flags { unix_lines: unix, case_insensitive: any_case, .. }) = (self.input, self.flags);
        Ok(match self.input.next() {
            Some('A') => Node::Anchor(Anchor::Start),
            Some('z') => Node::Anchor(Anchor::End),
            Some('Z') => Node::Anchor(Anchor::LastLineEnd { unix }),
            Some('G') => Node::PreviousMatchEnd,
            Some(letter @ ('b' | 'B')) if self.flags.unicode_classes => {
                let word = sets::word(true);
                (0..4).try_for_each(|_| self.spend(&word))?;
                Node::word_boundary(&word, letter == 'b')
            }
            Some(letter @ ('b' | 'B')) => Node::Anchor(Anchor::WordBoundary { expected: letter == 'b' }),
            Some('R') => {
                let pair = ['\r', '\n'].map(|half| Node::Set(sets::range(half, half, Flags::default())));
                Node::Either(vec![Node::Sequence(pair.into()), Node::Set(sets::vertical_space())])
            }
            Some('k') => {
                self.input.expect("<")?;
                let name = self.group_name()?;
                let group = self.names.iter().position(|known| *known == name);
                Node::BackReference { group: group.ok_or_else(|| start.error("no group has this name"))?, any_case }
            }
            Some('1'..='9') => {
                self.input = start;
                Node::BackReference { group: group_number(&mut self.input, self.names.len()).unwrap_or(0), any_case }
            }
            _ => {
                self.input = start;
                match self.escaped_member()? {
                    Member::Char(literal) => Node::Set(sets::range(literal, literal, self.flags)),
                    Member::Set(set) => Node::Set(set),
                }
            }
        })
    }

    fn escaped_member(&mut self) -> Result<Member> {
        let letter = self.input.next().ok_or_else(|| self.input.error("the pattern ends in a backslash"))?;
        let code = match letter {
            'p' | 'P' => return self.property(letter == 'P').map(Member::Set),
            'a' => Some(7),
            'e' => Some(27),
            'f' => Some(12),
            'n' => Some(10),
            'r' => Some(13),
            't' => Some(9),
            'c' => self.input.next().map(|control| u32::from(control) ^ 64),
            '0' => self.octal(),
            'x' if self.input.eat("{") => {
                let digits = self.input.take_while(|next| next.is_ascii_hexdigit());
                u32::from_str_radix(digits, 16).ok().filter(|_| self.input.eat("}"))
            }
            'x' => self.input.take(2).and_then(|digits| u32::from_str_radix(digits, 16).ok()),
            'u' => crate::json::unicode_escape(&mut self.input).map(u32::from),
            _ if letter.is_ascii_alphanumeric() => {
                let unknown = || self.input.error(format!("the escape `\\{letter}` is not supported here"));
                return sets::shorthand(letter, self.flags).map(Member::Set).ok_or_else(unknown);
            }
            _ => Some(letter.into()),
        };
        code.and_then(char::from_u32).map(Member::Char).ok_or_else(|| self.input.error("the escape names no character"))
    }

    fn octal(&mut self) -> Option<u32> {
        let mut code = None;
        for _ in 0..3 {
            let digit = self.input.peek().and_then(|next| next.to_digit(8));
            let Some(longer) = digit.map(|digit| code.unwrap_or(0) * 8 + digit).filter(|code| *code < 256) else {
                break;
            };
            self.input.next();
            code = Some(longer);
        }
        code
    }

    fn property(&mut self, negated: bool) -> Result<ClassUnicode> {
        let name = if self.input.eat("{") {
            let name = self.input.take_while(|next| next != '}');
            self.input.expect("}")?;
            name
        } else {
            self.input.take(1).unwrap_or_default()
        };
        let set = sets::property(name, self.flags);
        set.map(|set| sets::negated_if(negated, set))
            .ok_or_else(|| self.input.error(format!("unknown character property `{name}`")))
    }

    /// Reads what follows `[`.
    fn class(&mut self) -> Result<ClassUnicode> {
        self.input.descend()?;
        let (negated, start) = (self.input.eat("^"), self.input.at);
        let mut operands: Vec<Option<ClassUnicode>> = vec![None];
        // A bracket that comes first is a member.
        while self.input.at == start || !self.eat("]") {
            if self.eat("&&") {
                operands.push(None);
            } else {
                let part = if self.eat("[") { self.class()? } else { self.class_range()? };
                self.spend(&part)?;
                let last = operands.len() - 1;
                operands[last].get_or_insert_with(ClassUnicode::empty).union(&part);
            }
        }
        self.input.ascend();
        let common = operands.into_iter().flatten().reduce(|mut common, operand| {
            common.intersect(&operand);
            common
        });
        Ok(sets::negated_if(negated, common.ok_or_else(|| self.input.error("the class is empty"))?))
    }

    fn class_range(&mut self) -> Result<ClassUnicode> {
        let low = match self.class_member()? {
            Member::Char(low) => low,
            Member::Set(set) => return Ok(set),
        };
        self.peek();
        if self.input.rest().starts_with("-]") || self.input.rest().starts_with("-[") || !self.input.eat("-") {
            return Ok(sets::range(low, low, self.flags));
        }
        match self.class_member()? {
            Member::Char(high) if high >= low => Ok(sets::range(low, high, self.flags)),
            _ => Err(self.input.error("the range does not run from a lower to a higher character")),
        }
    }

    fn class_member(&mut self) -> Result<Member> {
        self.peek();
        match self.input.next() {
            Some('\\') => self.escaped_member(),
            Some(literal) => Ok(Member::Char(literal)),
            None => Err(self.input.error("expected `]`")),
        }
    }
}

/// Reads a group's number as Java does: one digit, and more while they still name one of the `groups`.
pub(super) fn group_number(input: &mut Cursor<'_>, groups: usize) -> Option<usize> {
    let mut number = None;
    while let Some(digit) = input.peek().and_then(|next| next.to_digit(10)) {
        let longer = number.unwrap_or(0) * 10 + digit as usize;
        if number.is_some() && longer >= groups {
            break;
        }
        input.next();
        number = Some(longer);
    }
    number
}
