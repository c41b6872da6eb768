use std::num::NonZeroU32;

use data_encoding::{BASE32, BASE64, HEXUPPER};
use weir_api::prelude::*;
use weir_pieces::{Draft, Reader};

/// Encodes the content as Base64, Base32 or hexadecimal, or decodes it.
///
/// Decoding skips white space and does without final padding. It also takes the URL alphabet of Base64, and small
/// letters in the other two. NiFi 1 has no `Line Output Mode`; the default here is that of NiFi 2.
#[derive(Processor)]
#[route(success, "The content was encoded or decoded.")]
#[route(failure, "The content is not in this encoding.")]
pub struct EncodeContent {
    /// The direction.
    #[property(default = "Encode")]
    mode: Mode,
    /// The encoding.
    #[property(default = "base64")]
    encoding: Alphabet,
    /// Whether Base64 and Base32 are broken into lines.
    #[property(default = "Single Line")]
    line_output_mode: Layout,
    /// The length of those lines, rounded down to a multiple of 4 for Base64 and of 8 for Base32.
    #[property(default = "76")]
    encoded_line_length: Expr<NonZeroU32>,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Mode {
    /// From bytes to text.
    Encode,
    /// From text to bytes.
    Decode,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Alphabet {
    /// As in RFC 4648.
    #[choice(name = "base64")]
    Base64,
    /// As in RFC 4648.
    #[choice(name = "base32")]
    Base32,
    /// With capital letters.
    #[choice(name = "hex", alias = "Hexadecimal")]
    Hex,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Layout {
    /// Without any line break.
    #[choice(name = "Single Line")]
    Single,
    /// Each line ends in a line feed.
    #[choice(name = "Multiple Lines")]
    Multiple,
}

const PIECE: usize = 16 * 1024;

impl Build for EncodeContent {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let (mut alphabet, block, from, to) = match self.encoding {
            Alphabet::Base64 => (BASE64.specification(), (3, 4), "-_", "+/"),
            Alphabet::Base32 => {
                (BASE32.specification(), (5, 8), "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
            }
            Alphabet::Hex => (HEXUPPER.specification(), (1, 2), "abcdef", "ABCDEF"),
        };
        (alphabet.translate.from, alphabet.translate.to, alphabet.check_trailing_bits) =
            (from.into(), to.into(), false);
        let (codec, draft) = (alphabet.encoding().or_blame("Encoding")?, Draft::new(setup.contents()));
        Ok(Task::transform(Coder { settings: self, codec, block, pending: Vec::new(), coded: Vec::new(), draft }))
    }
}

struct Coder {
    settings: EncodeContent,
    codec: data_encoding::Encoding,
    /// So many bytes give so many characters.
    block: (usize, usize),
    pending: Vec<u8>,
    coded: Vec<u8>,
    draft: Draft,
}

impl Coder {
    /// Converts the whole blocks that are pending, or at the end all. A `width` of 0 means one line.
    fn convert(&mut self, width: u64, is_last: bool) -> Result<()> {
        let Self { settings, codec, block, pending, coded, draft } = self;
        let unit = if settings.mode == Mode::Encode { block.0 } else { block.1 };
        if is_last && settings.mode == Mode::Decode {
            pending.resize(pending.len().next_multiple_of(unit), b'=');
        }
        let ready = if is_last { pending.len() } else { pending.len() / unit * unit };
        if settings.mode == Mode::Encode {
            coded.resize(codec.encode_len(ready), 0);
            codec.encode_mut(&pending[..ready], coded);
        } else {
            coded.resize(ready, 0);
            let size = codec.decode_len(ready).or_invalid("cannot decode the content")?;
            let decoded = codec.decode_mut(&pending[..ready], &mut coded[..size]);
            coded.truncate(decoded.map_err(|partial| partial.error.kind).or_invalid("cannot decode the content")?);
        }
        pending.drain(..ready);
        if width == 0 {
            return draft.push(coded);
        }
        let mut rest = &coded[..];
        while let Some((line, after)) = rest.split_at_checked((width - draft.len() % (width + 1)) as usize) {
            draft.push(line)?;
            draft.push(b"\n")?;
            rest = after;
        }
        draft.push(rest)?;
        if is_last && !draft.len().is_multiple_of(width + 1) { draft.push(b"\n") } else { Ok(()) }
    }
}

impl Transform for Coder {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        let EncodeContent { mode, encoding, line_output_mode, .. } = self.settings;
        let mut width = 0;
        if mode == Mode::Encode && line_output_mode == Layout::Multiple && encoding != Alphabet::Hex {
            let unit = self.block.1 as u64;
            width = u64::from(self.settings.encoded_line_length.get(item)?.get()) / unit * unit;
        }
        self.pending.clear();
        self.draft.clear();
        Reader::new(item)?.pieces(u64::MAX, |piece| {
            piece.chunks(PIECE).try_for_each(|piece| {
                match mode {
                    Mode::Encode => self.pending.extend_from_slice(piece),
                    Mode::Decode => piece.split(u8::is_ascii_whitespace).for_each(|run| self.pending.extend(run)),
                }
                self.convert(width, false)
            })
        })?;
        self.convert(width, true)?;
        self.draft.finish(item).map(|()| EncodeContent::SUCCESS)
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;
    use crate::testing::{large, shell};

    fn rig(mode: &str, encoding: &str) -> Rig {
        Rig::new(EncodeContent::DESCRIPTOR).set("Mode", mode).set("Encoding", encoding)
    }

    #[test]
    fn agrees_with_other_tools_both_ways() {
        for (encoding, layout, tool) in [
            ("base64", "Single Line", "base64 -w0 in"),
            ("base64", "Multiple Lines", "base64 -w76 in"),
            ("base32", "Multiple Lines", "base32 -w72 in"),
            ("hex", "Multiple Lines", "basenc --base16 -w0 in"),
        ] {
            let plain = [vec![], vec![255; 57], large()];
            let coded = plain.clone().map(|bytes| shell(tool, bytes));
            for (mode, from, to) in [("Encode", &plain, &coded), ("Decode", &coded, &plain)] {
                let out = from.iter().fold(rig(mode, encoding).set("Line Output Mode", layout), Rig::input).run();
                assert!(out.on("success").iter().map(|it| &it.content).eq(to), "{mode} {tool}");
            }
        }
    }

    #[test]
    fn decoding_is_lenient_about_form_alone() {
        assert_eq!(rig("Decode", "base64").input("Pz8_\r\nYQ").outcome().unwrap(), "???a");
        for (encoding, bad) in [("base64", "YQ!="), ("base64", "YWJjZ"), ("base32", "18"), ("hex", "abc")] {
            assert_eq!(rig("Decode", encoding).input(bad).run().texts("failure"), [bad]);
        }
    }
}
