//! Finds the objects that are records in a text of any size: in arrays, one after another, or in a nested field.

use weir_api::prelude::*;
use weir_expr::json::{MAX_DEPTH, Reader};
use weir_record::MAX_RECORD_SIZE;

use crate::window::Window;

/// A fault this near the end of the window may only be a token that was cut in two.
pub const LONGEST_CUT_TOKEN: usize = 16;

type Scanned<T> = Result<T, weir_expr::Error>;

/// How the readers parse.
#[derive(Clone, Properties)]
pub struct Parsing {
    /// How closely the text must follow the standard.
    #[property(default = "STANDARD")]
    parsing_strategy: ParsingStrategy,
    /// The former way to ask for `LENIENT`.
    #[property(default = "false")]
    allow_comments: bool,
    /// The longest string value. A record has at most 16 MiB in any case.
    #[property(default = "20 MB")]
    pub max_string_length: Size,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum ParsingStrategy {
    /// RFC 8259.
    #[choice(name = "STANDARD")]
    Standard,
    /// Also comments (`//`, `/* */`, `#`), trailing commas, gaps in arrays, single quotes, unquoted names, control
    /// characters in strings, and numbers such as `+1`, `007` and `1.`.
    #[choice(name = "LENIENT")]
    Lenient,
}

/// The nested field that holds the records.
#[derive(Clone)]
pub struct Start {
    pub name: String,
    pub is_required: bool,
}

pub struct Objects {
    window: Window,
    is_lenient: bool,
    walk: Walk,
    /// The bytes of the last record.
    pub last_size: usize,
}

/// Where the text stands in the arrays and objects around the records.
#[derive(Default)]
struct Walk {
    start: Option<Start>,
    open: Vec<Level>,
    has_found_start: bool,
}

#[derive(Clone, Copy)]
struct Level {
    closing: u8,
    has_entries: bool,
    role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Records,
    Searched,
    Skipped,
}

enum Step<T> {
    Record(T),
    Onward,
    End,
}

impl Objects {
    pub fn new(parsing: &Parsing, start: Option<Start>) -> Self {
        let is_lenient = parsing.allow_comments || parsing.parsing_strategy == ParsingStrategy::Lenient;
        Self { window: Window::default(), is_lenient, walk: Walk { start, ..Walk::default() }, last_size: 0 }
    }

    pub fn open(&mut self, content: &Content) -> Result<()> {
        self.walk.open.clear();
        self.walk.has_found_start = content.is_empty();
        self.window.open(content, self.is_lenient)
    }

    pub fn close(&mut self) {
        self.window.close();
    }

    /// Calls `read` on the next record, and again with more text if the window ended inside it.
    #[inline]
    pub fn next<T>(&mut self, mut read: impl FnMut(&mut Reader<'_>) -> Scanned<T>) -> Result<Option<T>> {
        loop {
            let mut reader = Reader::new(self.window.rest());
            reader.skip_spaces();
            let (spaces, step) = (reader.at, self.walk.step(&mut reader, &mut read));
            let (at, left) = (reader.at, self.window.rest().len() - reader.at);
            if at - spaces > MAX_RECORD_SIZE {
                let cause = format!("it is larger than {} MiB, the limit of one record", MAX_RECORD_SIZE >> 20);
                return Err(self.window.fault(spaces, cause));
            }
            match step {
                Ok(Step::Record(record)) => {
                    self.window.advance(at);
                    self.last_size = at;
                    return Ok(Some(record));
                }
                Ok(Step::Onward) => self.window.advance(at),
                Ok(Step::End) => {
                    self.window.advance(at);
                    if !self.window.extend()? {
                        return self.walk.finish().map(|()| None);
                    }
                }
                Err(error) => {
                    self.window.advance(spaces);
                    if left > LONGEST_CUT_TOKEN || !self.window.extend()? {
                        return Err(self.explain(&error, at - spaces));
                    }
                }
            }
        }
    }

    /// Names the usual slips, where the parser only knows what it expected.
    #[cold]
    fn explain(&self, error: &weir_expr::Error, at: usize) -> Error {
        let (before, after) = self.window.rest().split_at(at);
        let lenient = |slip| format!("invalid JSON: {slip}, which only `parsing_strategy: lenient` allows");
        let cause = match after.chars().next() {
            _ if !error.message().starts_with("invalid JSON") => error.message().to_owned(),
            None => "invalid JSON: the text ends too early".to_owned(),
            Some('\0') => "invalid JSON: a zero byte; if the text is UTF-16, save it as UTF-8".to_owned(),
            Some(found) if self.is_lenient => format!("{}, not {found:?}", error.message()),
            Some(']' | '}') if before.trim_end().ends_with(',') => lenient("a trailing comma"),
            Some('/' | '#') => lenient("a comment"),
            Some('\'') => lenient("a single quote"),
            Some(found) => format!("{}, not {found:?}", error.message()),
        };
        self.window.fault(at, cause)
    }
}

impl Walk {
    /// Takes one bracket, skipped value or record. If it fails, nothing has changed.
    #[inline]
    fn step<T>(
        &mut self,
        reader: &mut Reader<'_>,
        read: &mut impl FnMut(&mut Reader<'_>) -> Scanned<T>,
    ) -> Scanned<Step<T>> {
        let outermost = if self.start.is_some() { Role::Searched } else { Role::Records };
        let level = self.open.last().copied();
        let (mut role, mut is_start) = (level.map_or(outermost, |level| level.role), false);
        match level {
            None if reader.peek().is_none() => return Ok(Step::End),
            // Files that were joined may each have begun with a byte order mark.
            None if reader.byte_order_mark() => return Ok(Step::Onward),
            None => {}
            Some(level) if reader.punctuation(level.closing) => {
                self.open.pop();
                return Ok(Step::Onward);
            }
            Some(level) if level.has_entries && !reader.punctuation(b',') => {
                return Err(reader.expected("`,` or a closing bracket"));
            }
            Some(Level { closing: b'}', .. }) => {
                reader.skip_spaces();
                let name = reader.string()?;
                if !reader.punctuation(b':') {
                    return Err(reader.expected("`:`"));
                }
                is_start = role == Role::Searched && self.start.as_ref().is_some_and(|start| start.name == name);
            }
            Some(_) => {}
        }
        reader.skip_spaces();
        is_start &= matches!(reader.peek(), Some(b'{' | b'[' | b'n'));
        if is_start {
            role = Role::Records;
        }
        let (mut step, mut opened) = (Step::Onward, None);
        match reader.peek() {
            Some(b'{') if role == Role::Records => step = Step::Record(read(reader)?),
            Some(b'{' | b'[') if self.open.len() == MAX_DEPTH => {
                return Err(reader.refuse(format_args!("the JSON is nested more than {MAX_DEPTH} deep")));
            }
            Some(bracket @ (b'{' | b'[')) => {
                reader.at += 1;
                opened = Some(Level { closing: if bracket == b'{' { b'}' } else { b']' }, has_entries: false, role });
            }
            _ => skip_scalar(reader, level.map(|_| role))?,
        }
        if let Some(level) = self.open.last_mut() {
            level.has_entries = true;
            if is_start {
                (level.role, self.has_found_start) = (Role::Skipped, true);
            }
        }
        self.open.extend(opened);
        Ok(step)
    }

    fn finish(&self) -> Result<()> {
        match &self.start {
            Some(Start { name, is_required: true }) if !self.has_found_start => {
                Err(Error::invalid(format!("there is no field `{name}` with an object or an array in it")))
            }
            _ => Ok(()),
        }
    }
}

/// A null among records holds nothing, but any other scalar there would be lost. `role` is that of the enclosing level.
fn skip_scalar(reader: &mut Reader<'_>, role: Option<Role>) -> Scanned<()> {
    let (start, is_null) = (reader.at, reader.peek() == Some(b'n'));
    reader.skip()?;
    if role.is_none_or(|role| role == Role::Records) && !is_null {
        reader.at = start;
        return Err(reader.refuse("a record must be a JSON object"));
    }
    // A number may go on beyond the window.
    if role.is_some() && reader.peek().is_none() { Err(reader.expected("a closing bracket")) } else { Ok(()) }
}
