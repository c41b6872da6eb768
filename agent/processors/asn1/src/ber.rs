//! The frame of X.690: a tag, a length and contents.

use std::fmt;

use weir_api::{Error, Result};

pub const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Tag {
    /// An index of [`CLASSES`].
    pub class: u8,
    pub number: u32,
}

pub const CLASSES: [&str; 4] = ["UNIVERSAL", "APPLICATION", "CONTEXT", "PRIVATE"];
pub const CONTEXT: u8 = 2;
pub const PRIVATE: u8 = 3;
/// It ends contents of indefinite length.
pub const END: Tag = Tag::universal(0);

impl Tag {
    pub const fn universal(number: u32) -> Self {
        Self { class: 0, number }
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "[{} {}]", CLASSES[usize::from(self.class)], self.number)
    }
}

pub fn cut_off() -> Error {
    Error::invalid("a value is cut off, or longer than what holds it")
}

pub fn deeper(depth: usize) -> Result<usize> {
    if depth < MAX_DEPTH {
        Ok(depth + 1)
    } else {
        Err(Error::invalid(format!("values are nested more than {MAX_DEPTH} deep")))
    }
}

#[derive(Clone, Copy)]
pub struct Header {
    pub tag: Tag,
    pub is_constructed: bool,
    /// `None` is the indefinite form.
    pub length: Option<u64>,
}

impl Header {
    #[inline]
    pub fn read(mut next: impl FnMut() -> Result<u8>) -> Result<Self> {
        let first = next()?;
        let (mut tag, is_constructed) = (Tag { class: first >> 6, number: (first & 0x1f).into() }, first & 0x20 != 0);
        if tag.number == 0x1f {
            tag.number = 0;
            for count in 1.. {
                let byte = next()?;
                tag.number = tag.number << 7 | u32::from(byte & 0x7f);
                match (byte, count) {
                    (..0x80, _) => break,
                    (_, 4) => return Err(Error::invalid("a tag has more than 28 bits")),
                    _ => {}
                }
            }
        }
        let length = match next()? {
            short @ ..0x80 => Some(short.into()),
            0x80 if is_constructed => None,
            long @ 0x81..=0x88 => {
                Some((0x80..long).try_fold(0, |sum, _| next().map(|byte| sum << 8 | u64::from(byte)))?)
            }
            _ => return Err(Error::invalid(format!("the length of {tag} is not valid"))),
        };
        if tag == END && length != Some(0) {
            return Err(Error::invalid("a value has the tag 0"));
        }
        Ok(Self { tag, is_constructed, length })
    }
}

#[derive(Clone, Copy)]
pub struct Element<'a> {
    pub tag: Tag,
    pub is_constructed: bool,
    pub contents: &'a [u8],
    pub whole: &'a [u8],
}

impl<'a> Element<'a> {
    /// Takes the first element off `bytes`.
    #[inline]
    pub fn take(bytes: &mut &'a [u8], depth: usize) -> Result<Self> {
        let start = *bytes;
        let Header { tag, is_constructed, length } =
            Header::read(|| bytes.split_off_first().copied().ok_or_else(cut_off))?;
        let contents = match length {
            Some(length) => {
                usize::try_from(length).ok().and_then(|length| bytes.split_off(..length)).ok_or_else(cut_off)?
            }
            None => {
                let (inner, depth) = (*bytes, deeper(depth)?);
                loop {
                    let length = inner.len() - bytes.len();
                    if Self::take(bytes, depth)?.tag == END {
                        break &inner[..length];
                    }
                }
            }
        };
        Ok(Self { tag, is_constructed, contents, whole: &start[..start.len() - bytes.len()] })
    }

    pub fn children(self) -> Result<&'a [u8]> {
        if self.is_constructed {
            Ok(self.contents)
        } else {
            Err(Error::invalid(format!("{} is not constructed", self.tag)))
        }
    }
}
