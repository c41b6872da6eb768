//! Content as text, a piece at a time.

use std::io::{BufRead, BufReader, Read};

use bytes::{Buf, Bytes};
use encoding_rs::{Decoder, DecoderResult};
use weir_api::prelude::*;

use crate::MAX_RECORD_SIZE;

const PIECE: usize = 32 * 1024;

enum Source {
    Memory(bytes::buf::Reader<Bytes>),
    Stream(BufReader<Box<dyn Read + Send>>),
}

/// A window on decoded content. A reader takes whole records from its front, and asks for more when it has none.
pub struct TextInput {
    charset: Charset,
    /// Whether bytes that are not valid in the character set are an error, rather than U+FFFD.
    is_strict: bool,
    /// Absent once all is decoded.
    source: Option<(Source, Decoder)>,
    window: String,
    start: usize,
    is_malformed: bool,
}

impl TextInput {
    pub fn new(charset: Charset, is_strict: bool) -> Self {
        Self { charset, is_strict, source: None, window: String::new(), start: 0, is_malformed: false }
    }

    pub fn open(&mut self, content: &Content) -> Result<()> {
        match content {
            Content::Memory(bytes) => self.start_on(Source::Memory(bytes.clone().reader())),
            large => self.open_stream(large.reader()?),
        }
    }

    pub fn open_stream(&mut self, stream: Box<dyn Read + Send>) -> Result<()> {
        self.start_on(Source::Stream(BufReader::with_capacity(PIECE, stream)))
    }

    /// Lets go of the content, and of a window that a large record has stretched.
    pub fn close(&mut self) {
        (self.source, self.start, self.is_malformed) = (None, 0, false);
        self.window.clear();
        self.window.shrink_to(8 * PIECE);
    }

    #[inline]
    pub fn text(&self) -> &str {
        &self.window[self.start..]
    }

    /// Whether [`text`](Self::text) reaches to the end of the content.
    #[inline]
    pub fn is_all(&self) -> bool {
        self.source.is_none()
    }

    /// Takes `length` bytes from the front.
    #[inline]
    pub fn take(&mut self, length: usize) -> &str {
        self.start += length;
        &self.window[self.start - length..self.start]
    }

    /// Makes the text longer, unless it [is all](Self::is_all). It doubles, so rescanning a long record stays linear.
    pub fn extend(&mut self) -> Result<()> {
        if self.is_malformed {
            let name = self.charset.name();
            return Err(Error::invalid(format!("the content is not {name}; give its encoding as `character_set`")));
        }
        self.window.drain(..std::mem::take(&mut self.start));
        if self.window.len() > MAX_RECORD_SIZE {
            return Err(Error::invalid(format!("it does not end within {} MiB", MAX_RECORD_SIZE >> 20)));
        }
        let wanted = (2 * self.window.len()).clamp(PIECE, MAX_RECORD_SIZE + 1);
        while self.window.len() < wanted && !self.is_all() && !self.is_malformed {
            self.decode_piece()?;
        }
        Ok(())
    }

    fn start_on(&mut self, source: Source) -> Result<()> {
        self.close();
        self.source = Some((source, self.charset.decoder()));
        self.extend()
    }

    fn decode_piece(&mut self) -> Result<()> {
        let Some((source, decoder)) = &mut self.source else { return Ok(()) };
        let source: &mut dyn BufRead = match source {
            Source::Memory(bytes) => bytes,
            Source::Stream(stream) => stream,
        };
        let bytes = source.fill_buf()?;
        let (bytes, is_last) = (&bytes[..bytes.len().min(PIECE)], bytes.is_empty());
        // What does not fit waits for the next round.
        self.window.reserve(bytes.len() + 16);
        let (result, read) = decoder.decode_to_string_without_replacement(bytes, &mut self.window, is_last);
        source.consume(read);
        match result {
            DecoderResult::Malformed(..) if self.is_strict => self.is_malformed = true,
            DecoderResult::Malformed(..) => self.window.push(char::REPLACEMENT_CHARACTER),
            DecoderResult::InputEmpty if is_last => self.source = None,
            DecoderResult::InputEmpty | DecoderResult::OutputFull => {}
        }
        Ok(())
    }
}

/// Appends text in a character set. A character that the set lacks is an error.
#[inline]
pub fn append_encoded(text: &str, charset: Charset, out: &mut Vec<u8>) -> Result<()> {
    let bytes = if charset.is_utf8() { text.as_bytes().into() } else { charset.encode(text) };
    if !charset.is_utf8() && charset.decode(&bytes) != text {
        return Err(Error::invalid(format!("it has a character that {} lacks", charset.name())));
    }
    out.extend_from_slice(&bytes);
    Ok(())
}
