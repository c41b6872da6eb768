//! Compiles the text of a path.

use weir_api::{Error, Result};

use super::evaluate::{Start, Step, Term};
use super::functions::{Call, OPERATORS};
use crate::{Text, Value};

/// Evaluation takes stack for each level and each step, and threads are small.
const MAX_NESTING: usize = 32;
const MAX_PARTS: usize = 500;
const NOT_IN_NAMES: &str = "/[]*\"',=?<>()";

pub fn parse(text: &str) -> Result<Term> {
    let mut parser = Parser { text, rest: text, depth: 0, parts: 0 };
    let term = parser.comparison()?;
    if parser.peek().is_none() {
        return Ok(term);
    }
    Err(parser.expected("the end; a name with spaces or punctuation needs quotes, as in /'my field'"))
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    depth: usize,
    parts: usize,
}

impl<'a> Parser<'a> {
    fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_ascii_start();
        self.rest.chars().next()
    }

    fn eat(&mut self, token: &str) -> bool {
        self.peek();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }

    /// `rest` is the text from the fault on.
    fn fault(&self, rest: &str, cause: impl std::fmt::Display) -> Error {
        let position = self.text[..self.text.len() - rest.len()].chars().count() + 1;
        Error::invalid(format!(
            "bad RecordPath {}: {cause} (at character {position})",
            Value::from(self.text).describe()
        ))
    }

    fn expected(&self, what: &str) -> Error {
        self.fault(self.rest, format_args!("expected {what}"))
    }

    fn count_part(&mut self) -> Result<()> {
        self.parts += 1;
        if self.parts > MAX_PARTS {
            Err(self.fault(self.rest, format_args!("it has over {MAX_PARTS} parts")))
        } else {
            Ok(())
        }
    }

    fn comparison(&mut self) -> Result<Term> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(self.fault(self.rest, format_args!("it is nested more than {MAX_NESTING} deep")));
        }
        let mut term = self.operand()?;
        if let Some(operator) = OPERATORS.into_iter().find(|operator| self.eat(operator)) {
            term = Term::Call(Call::new(operator, vec![term, self.operand()?])?);
        }
        self.depth -= 1;
        Ok(term)
    }

    fn operand(&mut self) -> Result<Term> {
        self.count_part()?;
        match self.peek() {
            Some('\'' | '"') => Ok(Term::Literal(self.string()?.into())),
            Some('-' | '0'..='9') => self.number().map(Term::Literal),
            Some('/' | '[') => self.path(Start::Root, Vec::new()),
            _ if self.eat("..") => self.path(Start::Current, vec![Step::Parent]),
            _ if self.eat(".") => self.path(Start::Current, Vec::new()),
            _ => self.call(),
        }
    }

    fn call(&mut self) -> Result<Term> {
        let (start, name) = (self.rest, self.word());
        if name.is_empty() || !self.eat("(") {
            return Err(self.fault(start, "expected a path that starts with `/` or `.`, a quoted text or a function"));
        }
        let arguments = if self.eat(")") { Vec::new() } else { self.list(")", Self::comparison)? };
        Call::new(name, arguments).map(Term::Call).map_err(|error| self.fault(start, error))
    }

    fn list<T>(&mut self, closing: &str, member: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut members = vec![member(self)?];
        while self.eat(",") {
            members.push(member(self)?);
        }
        if self.eat(closing) { Ok(members) } else { Err(self.expected(&format!("`,` or `{closing}`"))) }
    }

    fn path(&mut self, start: Start, mut steps: Vec<Step>) -> Result<Term> {
        loop {
            let step = if self.eat("//") {
                Step::Descendants(if self.eat("*") { None } else { Some(self.name()?) })
            } else if self.eat("/") {
                match self.peek() {
                    _ if self.eat("..") => Step::Parent,
                    _ if self.eat(".") => continue,
                    _ if self.eat("*") => Step::Children,
                    None | Some(',' | ')' | ']' | '[' | '=') if steps.is_empty() => continue,
                    _ => Step::Child(self.name()?),
                }
            } else if self.eat("[") {
                self.brackets()?
            } else {
                return Ok(Term::Path(start, steps));
            };
            self.count_part()?;
            steps.push(step);
        }
    }

    fn brackets(&mut self) -> Result<Step> {
        let (first, start) = (self.peek(), self.rest);
        // A text or a number may also be the left side of a comparison.
        let list = match first {
            Some('*') => self.list("]", |parser| Ok(parser.eat("*"))).map(|_| Step::Members).ok(),
            Some('\'' | '"') => self.list("]", Self::string).map(Step::Keys).ok(),
            Some('-' | '0'..='9') => self.list("]", Self::range).map(Step::Ranges).ok(),
            _ => None,
        };
        if let Some(step) = list {
            return Ok(step);
        }
        self.rest = start;
        let condition = self.comparison()?;
        if !matches!(&condition, Term::Call(call) if call.is_condition()) {
            return Err(
                self.fault(start, "expected indices, keys, `*`, a comparison or a filter function, and then `]`")
            );
        }
        if self.eat("]") { Ok(Step::Filter(condition)) } else { Err(self.expected("`]`")) }
    }

    fn range(&mut self) -> Result<(i64, i64)> {
        let index = |parser: &mut Self| parser.number()?.as_i64().ok_or_else(|| parser.expected("an index"));
        let first = index(self)?;
        Ok((first, if self.eat("..") { index(self)? } else { first }))
    }

    fn number(&mut self) -> Result<Value> {
        let sign = usize::from(self.peek() == Some('-'));
        let bytes = self.rest.as_bytes();
        let digits_from = |start: usize| start + bytes[start..].iter().take_while(|it| it.is_ascii_digit()).count();
        let mut end = digits_from(sign);
        if matches!(bytes[end..], [b'.', b'0'..=b'9', ..]) {
            end = digits_from(end + 1);
        }
        let spelling = &self.rest[..end];
        let exact = || crate::infer::is_json_number(spelling).then(|| Value::number(spelling));
        let number = spelling.parse().map(Value::Int).ok().or_else(exact).ok_or_else(|| self.expected("a number"))?;
        self.take(end);
        Ok(number)
    }

    fn word(&mut self) -> &'a str {
        let ends = |(at, next): &(usize, char)| {
            next.is_ascii_whitespace() || NOT_IN_NAMES.contains(*next) || self.rest[*at..].starts_with("!=")
        };
        self.take(self.rest.char_indices().find(ends).map_or(self.rest.len(), |(at, _)| at))
    }

    fn name(&mut self) -> Result<Text> {
        if matches!(self.peek(), Some('\'' | '"')) {
            return self.string();
        }
        Some(self.word()).filter(|name| !name.is_empty()).map(Text::from).ok_or_else(|| self.expected("a field's name"))
    }

    /// A backslash stays unless a quote, `n`, `r` or `t` follows, so regular expressions need no doubling.
    fn string(&mut self) -> Result<Text> {
        let quote = self.peek().filter(|it| matches!(it, '\'' | '"')).ok_or_else(|| self.expected("a quoted text"))?;
        let (mut letters, mut text) = (self.rest[1..].chars(), Text::default());
        loop {
            match letters.next().ok_or_else(|| self.fault(self.rest, "this quote is never closed"))? {
                '\\' => match letters.next() {
                    Some(quote @ ('\'' | '"')) => text.push(quote),
                    Some('n') => text.push('\n'),
                    Some('r') => text.push('\r'),
                    Some('t') => text.push('\t'),
                    other => text.extend(std::iter::once('\\').chain(other)),
                },
                letter if letter == quote => break,
                letter => text.push(letter),
            }
        }
        self.rest = letters.as_str();
        Ok(text)
    }
}
