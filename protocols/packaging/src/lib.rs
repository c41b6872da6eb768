//! NiFi's FlowFile packages: any number of entries, each with attributes and content, end to end.
//!
//! In version 2 an entry is a count of attributes, each name and value behind its length, the size of the content in
//! 8 bytes, and the content. A count or length has 2 bytes, or is `FF FF` and 4 more. Version 3 puts `NiFiFF3` before
//! each entry. In version 1 an entry is a TAR archive of two files: the attributes as Java's XML properties, and the
//! content. Numbers are big-endian.

mod pack;
mod properties;
mod unpack;

pub use pack::Packer;
pub use unpack::Unpacker;

const MAGIC: &[u8; 7] = b"NiFiFF3";
const ATTRIBUTES_FILE: &str = "flowfile.attributes";
const CONTENT_FILE: &str = "flowfile.content";
const TAR_BLOCK: usize = 512;
/// The limits of site-to-site.
const MOST_ATTRIBUTES: usize = 25_000;
const LARGEST_HEAD: usize = 16 * 1024 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    V1,
    V2,
    V3,
}

impl Version {
    pub fn media_type(self) -> &'static str {
        match self {
            Self::V1 => "application/flowfile-v1",
            Self::V2 => "application/flowfile-v2",
            Self::V3 => "application/flowfile-v3",
        }
    }

    /// The version that a `Content-Type` names. The first had no number.
    pub fn of_media_type(text: &str) -> Option<Self> {
        let is = |name: &str| text.split(';').next().is_some_and(|bare| bare.trim().eq_ignore_ascii_case(name));
        let numbered = [Self::V1, Self::V2, Self::V3].into_iter().find(|version| is(version.media_type()));
        numbered.or(is("application/flowfile").then_some(Self::V1))
    }
}

fn invalid(what: impl std::fmt::Display) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::InvalidData, what.to_string())
}

fn past_limits() -> std::io::Error {
    invalid("a FlowFile in a package has from 1 to 25,000 attributes, of 16 MiB in all")
}

/// The zeros that follow a file of this size in a TAR archive.
fn padding(size: u64) -> usize {
    (size.wrapping_neg() % TAR_BLOCK as u64) as usize
}
