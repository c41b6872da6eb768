//! How the text of a row id becomes bytes.

use bytes::{BufMut, BytesMut};
use weir_api::prelude::*;

#[derive(Choice, Clone, Copy)]
pub enum RowEncoding {
    /// The text, in UTF-8.
    String,
    /// As HBase's shell prints rows: `\x` and two hex digits for a byte, and any other character, up to U+00FF, for
    /// itself. Unlike in NiFi, the digits may be in lower case, and a malformed id fails rather than being changed.
    Binary,
}

impl RowEncoding {
    pub fn encode(self, text: &str, out: &mut BytesMut) -> Result<()> {
        match self {
            Self::String => out.put_slice(text.as_bytes()),
            Self::Binary => unescape(text, out).or_invalid("the row id is not binary")?,
        }
        Ok(())
    }
}

fn unescape(text: &str, out: &mut BytesMut) -> Result<(), &'static str> {
    for (index, piece) in text.split("\\x").enumerate() {
        let mut characters = piece.chars();
        if index > 0 {
            let mut digit = || characters.next().and_then(|c| c.to_digit(16)).ok_or("`\\x` needs two hex digits");
            out.put_u8((digit()? * 16 + digit()?) as u8);
        }
        for character in characters {
            out.put_u8(character.try_into().map_err(|_| "it has a character above U+00FF")?);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn binary(text: &str) -> Option<Vec<u8>> {
        let mut out = BytesMut::new();
        RowEncoding::Binary.encode(text, &mut out).ok().map(|()| out.to_vec())
    }

    #[test]
    fn binary_ids() {
        assert_eq!(binary(r"\x00a\xFF\xfe1\n\é\").unwrap(), b"\0a\xFF\xFE1\\n\\\xE9\\");
        for malformed in [r"\x", r"a\x1", r"\xG0", r"\x+1", r"\x1\x22", "€"] {
            assert_eq!(binary(malformed), None, "{malformed}");
        }
    }

    #[test]
    fn any_row_survives_being_printed() {
        let mut random = fastrand::Rng::with_seed(1);
        let print = |&byte: &u8| match byte {
            b' '..=b'~' if byte != b'\\' => char::from(byte).to_string(),
            _ => format!("\\x{byte:02X}"),
        };
        for length in 0..200 {
            let row: Vec<_> = (0..length).map(|_| random.u8(..)).collect();
            assert_eq!(binary(&row.iter().map(print).collect::<String>()), Some(row));
        }
    }
}
