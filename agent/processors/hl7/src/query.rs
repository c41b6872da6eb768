//! Reads NiFi's HL7 query language.

use std::cmp::Ordering;

use crate::message::is_segment_name;

const MAX_DEPTH: usize = 64;
const MAX_DECLARATIONS: usize = 16;

pub struct Query {
    pub declarations: Vec<Declaration>,
    pub condition: Option<Condition>,
}

pub struct Declaration {
    alias: String,
    pub segment: String,
    pub is_required: bool,
}

pub enum Condition {
    Not(Box<Condition>),
    /// From left to right, each joined to all before it by AND (true) or OR.
    Chain(Vec<(bool, Condition)>),
    Exists(Operand),
    Compare(Operand, Comparison, Operand),
}

#[derive(Clone, Copy)]
pub enum Comparison {
    /// Of text: whether it must be equal.
    Equal(bool),
    /// Of numbers.
    Order(fn(Ordering) -> bool),
}

pub enum Operand {
    Literal(String),
    /// In every segment of this name. The numbers of a path start at 1.
    Segments(String, Vec<usize>),
    Declared(usize, Vec<usize>),
}

impl Query {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut parser = Parser { rest: text, declarations: Vec::new() };
        let mut has_more = parser.take("DECLARE");
        while has_more {
            parser.declaration()?;
            has_more = parser.take(",");
        }
        parser.expect("SELECT")?;
        parser.expect("MESSAGE")?;
        if parser.take("AS") {
            parser.word()?;
        }
        let condition = if parser.take("WHERE") { Some(parser.chain(0)?) } else { None };
        if !parser.peek().is_empty() {
            return Err(parser.wanted("the end"));
        }
        Ok(Self { declarations: parser.declarations, condition })
    }
}

struct Parser<'a> {
    rest: &'a str,
    declarations: Vec<Declaration>,
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '-' | '.')
}

impl<'a> Parser<'a> {
    /// The next word, operator or mark. It is empty at the end.
    fn peek(&mut self) -> &'a str {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with('#') {
            self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest.trim_start());
        }
        let length = match self.rest.chars().next() {
            Some(first) if is_in_word(first) => self.rest.find(|it| !is_in_word(it)).unwrap_or(self.rest.len()),
            Some('<' | '>' | '!') if self.rest[1..].starts_with('=') => 2,
            first => first.map_or(0, char::len_utf8),
        };
        &self.rest[..length]
    }

    fn take(&mut self, token: &str) -> bool {
        let is_next = self.peek().eq_ignore_ascii_case(token);
        self.rest = &self.rest[if is_next { token.len() } else { 0 }..];
        is_next
    }

    fn wanted(&mut self, what: &str) -> String {
        match self.peek() {
            "" => format!("the query ends where {what} should be"),
            found => format!("the query has `{found}` where {what} should be"),
        }
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.take(token) { Ok(()) } else { Err(self.wanted(&format!("`{token}`"))) }
    }

    fn word(&mut self) -> Result<&'a str, String> {
        let word = self.peek();
        if word.starts_with(is_in_word) && self.take(word) { Ok(word) } else { Err(self.wanted("a name or a value")) }
    }

    fn declaration(&mut self) -> Result<(), String> {
        let alias = self.word()?.to_owned();
        self.expect("AS")?;
        let is_required = !self.take("OPTIONAL");
        if is_required {
            self.expect("REQUIRED")?;
        }
        if !is_segment_name(self.peek()) {
            return Err(self.wanted("the name of a segment"));
        }
        if self.declarations.len() == MAX_DECLARATIONS {
            return Err(format!("a query may declare at most {MAX_DECLARATIONS} segments"));
        }
        let segment = self.word()?.to_owned();
        self.declarations.push(Declaration { alias, segment, is_required });
        Ok(())
    }

    fn chain(&mut self, depth: usize) -> Result<Condition, String> {
        let mut links = vec![(true, self.condition(depth)?)];
        loop {
            let is_and = self.take("AND");
            if !is_and && !self.take("OR") {
                return Ok(Condition::Chain(links));
            }
            links.push((is_and, self.condition(depth)?));
        }
    }

    fn condition(&mut self, depth: usize) -> Result<Condition, String> {
        if depth > MAX_DEPTH {
            return Err(format!("the query is nested more than {MAX_DEPTH} deep"));
        }
        if self.take("NOT") {
            return Ok(Condition::Not(self.condition(depth + 1)?.into()));
        }
        // A bracket may enclose an operand or conditions.
        let start = self.rest;
        let left = match self.operand() {
            Ok(left) => left,
            Err(error) => {
                self.rest = start;
                self.expect("(").map_err(|_| error)?;
                let inner = self.chain(depth + 1)?;
                return self.expect(")").map(|()| inner);
            }
        };
        let (has_is, has_not) = (self.take("IS"), self.take("NOT"));
        if has_is || has_not {
            self.expect("NULL")?;
            let exists = Condition::Exists(left);
            return Ok(if has_not { exists } else { Condition::Not(exists.into()) });
        }
        let operator = self.peek();
        let comparison = match operator {
            "=" | "!=" => Comparison::Equal(operator == "="),
            "<" => Comparison::Order(Ordering::is_lt),
            "<=" => Comparison::Order(Ordering::is_le),
            ">" => Comparison::Order(Ordering::is_gt),
            ">=" => Comparison::Order(Ordering::is_ge),
            _ => return Err(self.wanted("a comparison")),
        };
        self.take(operator);
        Ok(Condition::Compare(left, comparison, self.operand()?))
    }

    fn operand(&mut self) -> Result<Operand, String> {
        let is_bracketed = self.take("(");
        let operand = if matches!(self.peek(), "'" | "\"") { self.string()? } else { self.reference()? };
        if is_bracketed {
            self.expect(")")?;
        }
        Ok(operand)
    }

    fn string(&mut self) -> Result<Operand, String> {
        let (mut letters, mut text) = (self.rest.chars(), String::new());
        let quote = letters.next();
        while let Some(letter) = letters.next() {
            if Some(letter) == quote {
                self.rest = letters.as_str();
                return Ok(Operand::Literal(text));
            }
            match if letter == '\\' { letters.next() } else { None } {
                None => text.push(letter),
                Some('n') => text.push('\n'),
                Some('r') => text.push('\r'),
                Some('t') => text.push('\t'),
                Some(plain @ ('\\' | '\'' | '"')) => text.push(plain),
                Some(other) => text.extend(['\\', other]),
            }
        }
        Err("the query has a string without an end".into())
    }

    fn reference(&mut self) -> Result<Operand, String> {
        let word = self.word()?;
        if !word.starts_with(char::is_alphabetic) && word.parse::<f64>().is_ok() {
            return Ok(Operand::Literal(word.into()));
        }
        let mut parts = word.split('.');
        let name = parts.next().unwrap_or_default();
        let path: Option<Vec<usize>> = parts.map(|part| part.parse().ok().filter(|&number| number > 0)).collect();
        let path = path.filter(|path| path.len() <= 4);
        let path = path.ok_or_else(|| format!("`{word}` is no field such as `PID.5.1`; numbers start at 1"))?;
        match self.declarations.iter().position(|declared| declared.alias == name) {
            Some(index) => Ok(Operand::Declared(index, path)),
            None if is_segment_name(name) => Ok(Operand::Segments(name.into(), path)),
            None => Err(format!("`{name}` is neither a segment nor declared")),
        }
    }
}
