//! The attributes by which the parts of an item can be merged again.

use std::io::Write;

use weir_api::{Item, Parts, Result, Route};

use crate::Draft;

/// Finishes `draft` into `part`, and adds that as the next fragment. The first has the index 1.
#[inline]
pub fn push(draft: &mut Draft, mut part: Item, route: Route, parts: &mut Parts) -> Result<()> {
    draft.finish(&mut part)?;
    part.set("fragment.index", itoa::Buffer::new().format(parts.len() + 1));
    parts.push(part, route)
}

/// Adds the next fragment of a type that counts from 0.
#[inline]
pub fn push_from_zero(mut part: Item, route: Route, parts: &mut Parts) -> Result<()> {
    part.set("fragment.index", itoa::Buffer::new().format(parts.len()));
    parts.push(part, route)
}

/// Gives the input and all parts their count and identifier. That is the input's `uuid`, so it stays the same if a
/// crash makes the input be split again.
pub fn finish(input: &mut Item, parts: &mut Parts) {
    let (mut uuid, mut count) = ([0; 36], itoa::Buffer::new());
    let (uuid, count) = (spell_id(input, &mut uuid), count.format(parts.len()));
    for (name, value) in [("fragment.identifier", uuid), ("fragment.count", count)] {
        parts.set_on_all(name, value);
        input.set(name, value);
    }
    parts.set_on_all("segment.original.filename", &input.get("filename").unwrap_or_default());
}

/// The item's id as a UUID, without allocating.
pub fn spell_id<'a>(item: &Item, buffer: &'a mut [u8; 36]) -> &'a str {
    write!(&mut buffer[..], "{}", item.id()).expect("a UUID has 36 characters");
    str::from_utf8(buffer).expect("a UUID is ASCII")
}
