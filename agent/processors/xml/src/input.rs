//! A document's bytes as UTF-8, of which each record may take only so much.

use std::io::{self, BufRead, Read};

use quick_xml::events::Event;
use weir_api::Property;
use weir_api::prelude::*;
use weir_record::{MAX_RECORD_SIZE, TextInput};

/// An XML declaration ends within this many bytes.
const HEAD: usize = 256;

pub struct Input {
    text: TextInput,
    /// Since the record began.
    pub taken: usize,
    /// The true cause of an I/O error.
    pub fault: Option<Error>,
}

impl Input {
    pub fn open(content: &Content, charset: Option<Charset>) -> Result<Self> {
        let charset = match (charset, content) {
            (Some(given), _) => given,
            (None, Content::Memory(bytes)) => stated_charset(&bytes[..bytes.len().min(HEAD)])?,
            (None, large) => {
                let mut head = Vec::new();
                large.reader()?.take(HEAD as u64).read_to_end(&mut head)?;
                stated_charset(&head)?
            }
        };
        let mut text = TextInput::new(charset, true);
        text.open(content).map(|()| Self { text, taken: 0, fault: None })
    }

    /// If `<name>text</name>` comes next, perhaps indented, and needs no decoding: the indentation, the name and the
    /// text. Most of a table of records is such elements, which are read faster here than as three events.
    #[inline]
    pub fn plain_element(&self) -> Option<[&str; 3]> {
        let all = self.text.text();
        let (indent, element) = all.split_at(all.bytes().position(|byte| !matches!(byte, b' ' | b'\t' | b'\n'))?);
        let rest =
            element.strip_prefix('<').filter(|rest| rest.starts_with(|first: char| first.is_ascii_alphabetic()))?;
        let is_of_name = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
        let (name, rest) = rest.split_at(rest.bytes().position(|byte| !is_of_name(byte))?);
        let rest = rest.strip_prefix('>')?;
        let (text, rest) = rest.split_at(rest.bytes().position(|byte| matches!(byte, b'<' | b'&' | b'\r' | b'\n'))?);
        rest.strip_prefix("</")?.strip_prefix(name)?.starts_with('>').then_some([indent, name, text])
    }

    #[cold]
    fn refill(&mut self) -> Result<()> {
        if self.taken > MAX_RECORD_SIZE {
            return Err(Error::invalid(format!("it does not end within {} MiB", MAX_RECORD_SIZE >> 20)));
        }
        while self.text.text().is_empty() && !self.text.is_all() {
            self.text.extend()?;
        }
        Ok(())
    }
}

/// As appendix F of the XML standard has it. The decoder itself obeys a byte order mark.
fn stated_charset(head: &[u8]) -> Result<Charset> {
    let named = |name: &str| Charset::parse(name).map_err(|cause| Error::invalid(cause).context("the declaration"));
    match head.trim_ascii_start() {
        [b'<', 0, ..] => named("UTF-16LE"),
        [0, b'<', ..] => named("UTF-16BE"),
        start if start.starts_with(b"<?xml") => {
            let start = String::from_utf8_lossy(start);
            let Ok(Event::Decl(declaration)) = quick_xml::Reader::from_str(&start).read_event() else {
                return Ok(Charset::UTF_8);
            };
            match declaration.encoding() {
                // What could be read this far is not UTF-16, though .NET says so of any text that it made in memory.
                Some(Ok(name)) => named(&name).map(|it| if it.name().starts_with("UTF") { Charset::UTF_8 } else { it }),
                _ => Ok(Charset::UTF_8),
            }
        }
        _ => Ok(Charset::UTF_8),
    }
}

impl BufRead for Input {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.text.text().is_empty()
            && let Err(fault) = self.refill()
        {
            self.fault = Some(fault);
            return Err(io::ErrorKind::Other.into());
        }
        Ok(self.text.text().as_bytes())
    }

    /// The parser stops only at ASCII marks and at the end of the window, so this never splits a character.
    #[inline]
    fn consume(&mut self, length: usize) {
        self.taken += length;
        self.text.take(length);
    }
}

impl Read for Input {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        let whole_characters = self.text.text().floor_char_boundary(into.len());
        into[..whole_characters].copy_from_slice(&self.text.text().as_bytes()[..whole_characters]);
        self.consume(whole_characters);
        Ok(whole_characters)
    }
}
