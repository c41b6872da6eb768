//! Bytes for serde, which takes a plain slice one byte at a time.

use serde::{Serialize, Serializer};

/// In postcard it has the same encoding as the slice.
#[derive(Clone, Copy)]
pub struct Whole<'a>(pub &'a [u8]);

impl Whole<'_> {
    /// For `#[serde(serialize_with)]`.
    pub fn field<S: Serializer>(bytes: &&[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(bytes)
    }
}

impl Serialize for Whole<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::field(&self.0, serializer)
    }
}
