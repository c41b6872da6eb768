//! The part of a text that is being read.

use std::io::Read;

use encoding_rs::{Decoder, DecoderResult, UTF_8};
use weir_api::prelude::*;

use weir_record::lenient::Mender;

const PIECE: usize = 64 * 1024;

/// Decodes content piece by piece: UTF-8, or UTF-16 after a byte order mark.
#[derive(Default)]
pub struct Window {
    text: String,
    start: usize,
    /// The line and the column that `text` starts at, counted from 0.
    origin: (u64, u64),
    /// Absent once all is decoded.
    source: Option<Source>,
    bytes: Vec<u8>,
    /// Decoding stopped at bytes that are not text. That is reported when reading gets there.
    is_malformed: bool,
}

struct Source {
    input: Box<dyn Read + Send>,
    left: u64,
    decoder: Decoder,
    mender: Option<Mender>,
}

impl Window {
    pub fn open(&mut self, content: &Content, is_lenient: bool) -> Result<()> {
        self.close();
        let (decoder, mender) = (UTF_8.new_decoder(), is_lenient.then(Mender::default));
        self.source = Some(Source { input: content.reader()?, left: content.len(), decoder, mender });
        self.extend().map(drop)
    }

    pub fn close(&mut self) {
        self.text.clear();
        self.text.shrink_to(PIECE);
        (self.start, self.origin, self.source, self.is_malformed) = Default::default();
    }

    #[inline]
    pub fn rest(&self) -> &str {
        &self.text[self.start..]
    }

    #[inline]
    pub fn advance(&mut self, bytes: usize) {
        self.start += bytes;
    }

    /// Makes the rest longer, by as much as it has, so that reading a long record anew stays linear. False at the end.
    pub fn extend(&mut self) -> Result<bool> {
        if self.source.is_some() {
            self.origin = self.position(0);
            self.text.drain(..std::mem::take(&mut self.start));
        }
        let before = self.text.len();
        while self.source.is_some() && self.text.len() - before <= before.min(weir_record::MAX_RECORD_SIZE / 4) {
            self.decode_piece()?;
        }
        if self.text.len() == before && self.is_malformed {
            return Err(self.fault(self.rest().len(), "the text is not UTF-8; save it as UTF-8"));
        }
        Ok(self.text.len() > before)
    }

    /// An error at an offset into the rest.
    #[cold]
    pub fn fault(&self, offset: usize, cause: impl std::fmt::Display) -> Error {
        let (line, column) = self.position(offset);
        Error::invalid(format!("line {}, column {}: {cause}", line + 1, column + 1))
    }

    fn position(&self, offset: usize) -> (u64, u64) {
        let (before, (line, column)) = (&self.text[..self.start + offset], self.origin);
        let line = line + memchr::memchr_iter(b'\n', before.as_bytes()).count() as u64;
        match memchr::memrchr(b'\n', before.as_bytes()) {
            Some(end) => (line, before[end + 1..].chars().count() as u64),
            None => (line, column + before.chars().count() as u64),
        }
    }

    fn decode_piece(&mut self) -> Result<()> {
        let Some(Source { input, left, decoder, mender }) = &mut self.source else { return Ok(()) };
        self.bytes.resize((*left).min(PIECE as u64) as usize, 0);
        input.read_exact(&mut self.bytes)?;
        *left -= self.bytes.len() as u64;
        let (is_last, end) = (*left == 0, self.text.len());
        self.text.reserve(decoder.max_utf8_buffer_length_without_replacement(self.bytes.len()).unwrap_or_default());
        let (outcome, _) = decoder.decode_to_string_without_replacement(&self.bytes, &mut self.text, is_last);
        if let Some(mender) = mender {
            mender.mend(&self.text.split_off(end), is_last, &mut self.text);
        }
        self.is_malformed = outcome != DecoderResult::InputEmpty;
        if is_last || self.is_malformed {
            self.source = None;
        }
        Ok(())
    }
}
