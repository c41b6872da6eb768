//! Lua's patterns, matched under the time limit.
//!
//! The interpreter's own matcher cannot be interrupted, and an innocent `(.-),(.-),(.-);` keeps it busy for days on a
//! long text without a semicolon.

use std::ops::Range;

use super::clock::Clock;

const MAX_CAPTURES: usize = 32;
const MAX_DEPTH: u32 = 200;
const STEPS_PER_CHECK: usize = 50_000;

#[derive(Clone, Copy)]
enum Capture {
    Open(usize),
    Closed(usize, usize),
    Position(usize),
}

pub enum Captured {
    Text(Range<usize>),
    /// Counted from 0.
    Position(usize),
}

pub struct Matcher<'a> {
    text: &'a [u8],
    clock: &'a Clock,
    captures: Vec<Capture>,
    steps: usize,
}

/// Where the match ends, if there is one.
type Outcome = mlua::Result<Option<usize>>;

fn malformed(fault: &str) -> mlua::Error {
    mlua::Error::runtime(format!("malformed pattern ({fault})"))
}

impl<'a> Matcher<'a> {
    pub fn new(text: &'a [u8], clock: &'a Clock) -> Self {
        Self { text, clock, captures: Vec::new(), steps: 0 }
    }

    /// The first match that begins in `starts`, other than one that ends at `last_end`.
    pub fn search(
        &mut self,
        pattern: &[u8],
        starts: impl Iterator<Item = usize>,
        last_end: Option<usize>,
    ) -> mlua::Result<Option<Range<usize>>> {
        for start in starts {
            self.captures.clear();
            if let Some(end) = self.run(pattern, start, 0)?.filter(|&end| Some(end) != last_end) {
                return Ok(Some(start..end));
            }
        }
        Ok(None)
    }

    pub fn capture_count(&self) -> usize {
        self.captures.len()
    }

    /// A capture of the last match. A pattern without any captures the `whole`.
    pub fn capture(&self, index: usize, whole: &Range<usize>) -> mlua::Result<Captured> {
        match self.captures.get(index) {
            Some(&Capture::Closed(start, end)) => Ok(Captured::Text(start..end)),
            Some(&Capture::Position(at)) => Ok(Captured::Position(at)),
            Some(Capture::Open(_)) => Err(malformed("unfinished capture")),
            None if index == 0 => Ok(Captured::Text(whole.clone())),
            None => Err(malformed("invalid capture index")),
        }
    }

    fn spend(&mut self, steps: usize) -> mlua::Result<()> {
        self.steps += steps;
        if self.steps < STEPS_PER_CHECK {
            return Ok(());
        }
        self.steps = 0;
        self.clock.check()
    }

    fn run(&mut self, mut pattern: &[u8], mut at: usize, depth: u32) -> Outcome {
        if depth > MAX_DEPTH {
            return Err(malformed("too complex"));
        }
        loop {
            self.spend(1)?;
            let next;
            (next, pattern) = match pattern {
                [] => return Ok(Some(at)),
                [b'$'] => return Ok((at == self.text.len()).then_some(at)),
                [b'(', b')', rest @ ..] => return self.open(Capture::Position(at), rest, at, depth),
                [b'(', rest @ ..] => return self.open(Capture::Open(at), rest, at, depth),
                [b')', rest @ ..] => return self.close(rest, at, depth),
                [b'%', b'b', open, close, rest @ ..] => (self.balanced(*open, *close, at)?, rest),
                [b'%', b'b', ..] => return Err(malformed("missing arguments to '%b'")),
                [b'%', b'f', rest @ ..] => self.frontier(rest, at)?,
                [b'%', digit @ b'0'..=b'9', rest @ ..] => (self.repetition(*digit, at)?, rest),
                _ => {
                    let (class, rest) = split_class(pattern)?;
                    self.spend(class.len())?;
                    let is_here = self.text.get(at).is_some_and(|&byte| is_in(class, byte));
                    match rest {
                        [b'*' | b'?' | b'-', rest @ ..] if !is_here => (Some(at), rest),
                        _ if !is_here => return Ok(None),
                        [b'*', rest @ ..] => return self.longest(class, rest, at, depth),
                        [b'+', rest @ ..] => return self.longest(class, rest, at + 1, depth),
                        [b'-', rest @ ..] => return self.shortest(class, rest, at, depth),
                        [b'?', rest @ ..] => match self.run(rest, at + 1, depth + 1)? {
                            None => (Some(at), rest),
                            found => return Ok(found),
                        },
                        _ => (Some(at + 1), rest),
                    }
                }
            };
            let Some(next) = next else { return Ok(None) };
            at = next;
        }
    }

    fn longest(&mut self, class: &[u8], rest: &[u8], at: usize, depth: u32) -> Outcome {
        let count = self.text[at..].iter().take_while(|&&byte| is_in(class, byte)).count();
        self.spend(count)?;
        (at..=at + count).rev().find_map(|end| self.run(rest, end, depth + 1).transpose()).transpose()
    }

    fn shortest(&mut self, class: &[u8], rest: &[u8], mut at: usize, depth: u32) -> Outcome {
        loop {
            let found = self.run(rest, at, depth + 1)?;
            if found.is_some() || !self.text.get(at).is_some_and(|&byte| is_in(class, byte)) {
                return Ok(found);
            }
            at += 1;
        }
    }

    fn open(&mut self, capture: Capture, rest: &[u8], at: usize, depth: u32) -> Outcome {
        if self.captures.len() == MAX_CAPTURES {
            return Err(malformed("too many captures"));
        }
        self.captures.push(capture);
        let found = self.run(rest, at, depth + 1)?;
        if found.is_none() {
            self.captures.pop();
        }
        Ok(found)
    }

    fn close(&mut self, rest: &[u8], at: usize, depth: u32) -> Outcome {
        let start_of =
            |(index, it): (usize, &Capture)| if let Capture::Open(at) = it { Some((index, *at)) } else { None };
        let innermost = self.captures.iter().enumerate().rev().find_map(start_of);
        let (index, start) = innermost.ok_or_else(|| malformed("a ')' closes nothing"))?;
        self.captures[index] = Capture::Closed(start, at);
        let found = self.run(rest, at, depth + 1)?;
        if found.is_none() {
            self.captures[index] = Capture::Open(start);
        }
        Ok(found)
    }

    fn balanced(&mut self, open: u8, close: u8, at: usize) -> Outcome {
        let Some(inside) = self.text[at..].strip_prefix(&[open]) else { return Ok(None) };
        let mut level = 1;
        let length = inside.iter().position(|&byte| {
            level += if byte == close { -1 } else { i64::from(byte == open) };
            level == 0
        });
        self.spend(length.unwrap_or(inside.len()))?;
        Ok(length.map(|length| at + length + 2))
    }

    fn frontier<'p>(&self, pattern: &'p [u8], at: usize) -> mlua::Result<(Option<usize>, &'p [u8])> {
        if !pattern.starts_with(b"[") {
            return Err(malformed("missing '[' after '%f'"));
        }
        let (set, rest) = split_class(pattern)?;
        let (before, after) = (self.text[..at].last().unwrap_or(&0), self.text.get(at).unwrap_or(&0));
        Ok(((!is_in(set, *before) && is_in(set, *after)).then_some(at), rest))
    }

    fn repetition(&mut self, digit: u8, at: usize) -> Outcome {
        match self.captures.get(usize::from(digit.wrapping_sub(b'1'))) {
            Some(&Capture::Closed(start, end)) => {
                self.spend(end - start)?;
                Ok(self.text[at..].starts_with(&self.text[start..end]).then_some(at + end - start))
            }
            Some(Capture::Position(_)) => Ok(None),
            Some(Capture::Open(_)) | None => Err(malformed("invalid capture index")),
        }
    }
}

/// Splits off what stands for one byte: a literal, `.`, `%x` or a set.
fn split_class(pattern: &[u8]) -> mlua::Result<(&[u8], &[u8])> {
    let length = match pattern {
        [b'%'] => return Err(malformed("ends with '%'")),
        [b'%', ..] => 2,
        [b'[', rest @ ..] => {
            // The first member may be a `]`.
            let mut end = 1 + usize::from(rest.starts_with(b"^"));
            loop {
                end += 1 + usize::from(pattern.get(end) == Some(&b'%'));
                if *pattern.get(end).ok_or_else(|| malformed("missing ']'"))? == b']' {
                    break end + 1;
                }
            }
        }
        _ => 1,
    };
    Ok(pattern.split_at(length))
}

#[inline]
fn is_in(class: &[u8], byte: u8) -> bool {
    match class {
        [b'.'] => true,
        [b'%', letter] => is_of_kind(*letter, byte),
        [b'[', b'^', members @ .., b']'] => !is_member(members, byte),
        [b'[', members @ .., b']'] => is_member(members, byte),
        _ => class == [byte],
    }
}

fn is_member(mut members: &[u8], byte: u8) -> bool {
    loop {
        let is_found;
        (is_found, members) = match members {
            [] => return false,
            [b'%', letter, rest @ ..] => (is_of_kind(*letter, byte), rest),
            [low, b'-', high, rest @ ..] => ((*low..=*high).contains(&byte), rest),
            [one, rest @ ..] => (*one == byte, rest),
        };
        if is_found {
            return true;
        }
    }
}

fn is_of_kind(letter: u8, byte: u8) -> bool {
    let is_one = match letter.to_ascii_lowercase() {
        b'a' => byte.is_ascii_alphabetic(),
        b'c' => byte.is_ascii_control(),
        b'd' => byte.is_ascii_digit(),
        b'g' => byte.is_ascii_graphic(),
        b'l' => byte.is_ascii_lowercase(),
        b'p' => byte.is_ascii_punctuation(),
        b's' => matches!(byte, b' ' | b'\t'..=b'\r'),
        b'u' => byte.is_ascii_uppercase(),
        b'w' => byte.is_ascii_alphanumeric(),
        b'x' => byte.is_ascii_hexdigit(),
        b'z' => byte == 0,
        _ => return letter == byte,
    };
    is_one == letter.is_ascii_lowercase()
}
