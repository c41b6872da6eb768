//! The one error of this crate.

use std::fmt;

/// Why a text could not be parsed, or a value not computed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    message: String,
    position: Option<usize>,
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    #[cold]
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Details { message: message.into(), position: None }))
    }

    /// Places the error at a byte offset of `text`.
    pub(crate) fn at(mut self, text: &str, offset: usize) -> Self {
        self.0.position = Some(text.char_indices().take_while(|(start, _)| *start < offset).count() + 1);
        self
    }

    /// Says what was being read. The position becomes part of the message, as it belongs to that inner text.
    pub(crate) fn within(self, what: impl fmt::Display) -> Self {
        Self::new(format!("{what}: {self}"))
    }

    /// The cause, without its position.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// For a parse error, the character where it was found, counted from 1.
    pub fn position(&self) -> Option<usize> {
        self.0.position
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.message)?;
        self.0.position.map_or(Ok(()), |position| write!(out, " (at character {position})"))
    }
}

impl std::error::Error for Error {}

/// The longest text that a function may produce, in bytes.
pub const MAX_RESULT: usize = 16 << 20;

/// Refuses a result of this many bytes if it is over the limit.
pub(crate) fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_RESULT { Err(Error::new("the result would be larger than 16 MiB")) } else { Ok(()) }
}

/// Quotes a value for a message, cut short, since data can be long.
pub(crate) fn quoted(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(80)];
    format!("`{shown}{}`", if shown.len() < text.len() { "..." } else { "" })
}
