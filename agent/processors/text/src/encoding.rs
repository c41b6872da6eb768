//! Character sets with Java's meaning, for content that is rewritten and so must survive the round trip.

use encoding_rs::{DecoderResult, EncoderResult, UTF_8, UTF_16BE, UTF_16LE};
use weir_api::prelude::*;
use weir_api::{Property, ValueInfo};
use weir_pieces::{Draft, Reader};

const PIECE: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    /// Each byte is the character of that number, up to this one. The library takes both for windows-1252.
    Narrow(char),
    /// Written with a byte order mark, and big-endian unless one says otherwise.
    MarkedUtf16,
    Other(&'static encoding_rs::Encoding),
}

impl Property for Encoding {
    const INFO: ValueInfo = Charset::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        let is = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(text.trim()));
        Ok(match () {
            () if is(&["US-ASCII", "ASCII"]) => Self::Narrow('\x7F'),
            () if is(&["ISO-8859-1", "ISO8859-1", "ISO8859_1", "ISO_8859-1", "latin1"]) => Self::Narrow('\u{FF}'),
            () if is(&["UTF-16", "UTF16"]) => Self::MarkedUtf16,
            () => encoding_rs::Encoding::for_label_no_replacement(text.as_bytes())
                .map(Self::Other)
                .ok_or_else(|| format!("`{text}` is not a known character set"))?,
        })
    }
}

/// What becomes of bytes that are not valid in a set, and of characters that it lacks.
#[derive(Clone, Copy, PartialEq)]
pub enum Faults {
    Refuse,
    Replace,
}

impl Encoding {
    pub fn utf8() -> Self {
        Self::Other(UTF_8)
    }

    pub fn is_utf8(self) -> bool {
        self == Self::utf8()
    }

    fn name(self) -> &'static str {
        match self {
            Self::Narrow('\x7F') => "US-ASCII",
            Self::Narrow(_) => "ISO-8859-1",
            Self::MarkedUtf16 => "UTF-16",
            Self::Other(other) => other.name(),
        }
    }

    /// Visits the text of the first `most` bytes of the content, in pieces.
    pub fn decode(
        self,
        item: &Item,
        most: u64,
        faults: Faults,
        visit: &mut dyn FnMut(&str) -> Result<()>,
    ) -> Result<()> {
        let replacement = || match faults {
            Faults::Replace => Ok("\u{FFFD}"),
            Faults::Refuse => Err(Error::invalid(format!("the content is not valid {}", self.name()))),
        };
        let (mut reader, mut buffer) = (Reader::new(item)?, [0; PIECE]);
        let mut decoder = match self {
            Self::MarkedUtf16 => UTF_16BE.new_decoder(),
            Self::Other(other) => other.new_decoder_without_bom_handling(),
            Self::Narrow('\x7F') => {
                let runs = |piece: &[u8]| {
                    piece.split(|byte| !byte.is_ascii()).enumerate().try_for_each(|(index, run)| {
                        visit(if index > 0 { replacement()? } else { "" })?;
                        visit(&String::from_utf8_lossy(run))
                    })
                };
                return reader.pieces(most, runs);
            }
            Self::Narrow(_) => {
                let mut widen = |run: &[u8]| {
                    let length = encoding_rs::mem::convert_latin1_to_utf8(run, &mut buffer);
                    visit(str::from_utf8(&buffer[..length]).expect("the library writes UTF-8"))
                };
                return reader.pieces(most, |piece| piece.chunks(PIECE / 2).try_for_each(&mut widen));
            }
        };
        let mut feed = |mut bytes: &[u8], is_last: bool| loop {
            let (result, read, written) = decoder.decode_to_utf8_without_replacement(bytes, &mut buffer, is_last);
            visit(str::from_utf8(&buffer[..written]).expect("the library writes UTF-8"))?;
            bytes = &bytes[read..];
            match result {
                DecoderResult::InputEmpty => return Ok(()),
                DecoderResult::OutputFull => {}
                DecoderResult::Malformed(..) => visit(replacement()?)?,
            }
        };
        reader.pieces(most, |piece| feed(piece, false))?;
        feed(&[], true)
    }

    /// Visits the content as UTF-8. If it is meant to be that already, its bytes come unchecked.
    #[inline]
    pub fn read(self, item: &Item, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        match self.is_utf8() {
            true => Reader::new(item)?.pieces(u64::MAX, visit),
            false => self.decode(item, u64::MAX, Faults::Refuse, &mut |text| visit(text.as_bytes())),
        }
    }

    /// All that [`read`](Self::read) gives, in `buffer` if need be.
    pub fn read_whole<'a>(self, item: &'a Item, limit: u64, buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        if item.len() > limit {
            return Err(Error::invalid(format!("the content has {} bytes, and at most {limit} are read", item.len())));
        }
        if let Some(bytes) = item.bytes().filter(|_| self.is_utf8()) {
            return Ok(bytes);
        }
        buffer.clear();
        self.read(item, |piece| {
            buffer.extend_from_slice(piece);
            Ok(())
        })?;
        Ok(buffer)
    }

    /// The inverse of [`read`](Self::read).
    #[inline]
    pub fn write(self, utf8: &[u8], draft: &mut Draft) -> Result<()> {
        if self.is_utf8() { draft.push(utf8) } else { self.encode(checked(utf8)?, Faults::Refuse, draft) }
    }

    pub fn encode(self, mut text: &str, faults: Faults, draft: &mut Draft) -> Result<()> {
        let lacking = |character: char| match faults {
            Faults::Replace => Ok(b'?'),
            Faults::Refuse => Err(Error::invalid(format!("{} lacks U+{:04X}", self.name(), u32::from(character)))),
        };
        let mut encoder = match self {
            Self::Other(other) if other == UTF_8 => return draft.push(text.as_bytes()),
            Self::Other(other) if other != UTF_16BE && other != UTF_16LE => other.new_encoder(),
            Self::Narrow(highest) => {
                return text
                    .chars()
                    .try_for_each(|it| draft.push(&[if it <= highest { it as u8 } else { lacking(it)? }]));
            }
            _ => {
                let mark = (self == Self::MarkedUtf16 && draft.is_empty() && !text.is_empty()).then_some(0xFEFF);
                let order = if self == Self::Other(UTF_16LE) { u16::to_le_bytes } else { u16::to_be_bytes };
                return mark.into_iter().chain(text.encode_utf16()).try_for_each(|unit| draft.push(&order(unit)));
            }
        };
        let mut buffer = [0; PIECE];
        loop {
            let (result, read, written) = encoder.encode_from_utf8_without_replacement(text, &mut buffer, true);
            draft.push(&buffer[..written])?;
            text = &text[read..];
            match result {
                EncoderResult::InputEmpty => return Ok(()),
                EncoderResult::OutputFull => {}
                EncoderResult::Unmappable(character) => draft.push(&[lacking(character)?])?,
            }
        }
    }
}

pub fn checked(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| Error::invalid("the content is not valid UTF-8"))
}

/// Text to search, with the same offsets: each byte that is not valid UTF-8 stands as the control character SUB.
#[inline]
pub fn searchable<'a>(bytes: &'a [u8], buffer: &'a mut String) -> &'a str {
    str::from_utf8(bytes).unwrap_or_else(|_| {
        buffer.clear();
        for chunk in bytes.utf8_chunks() {
            buffer.push_str(chunk.valid());
            buffer.extend(chunk.invalid().iter().map(|_| '\x1A'));
        }
        buffer
    })
}
