//! The attributes by which the parts of an item can be merged again.

use weir_api::prelude::*;
use weir_record::RecordSet;

/// Finishes a set into `part`, and adds that as the next fragment.
pub fn push(set: RecordSet<'_>, mut part: Item, route: Route, parts: &mut Parts) -> Result<()> {
    set.finish(&mut part)?;
    part.set("fragment.index", itoa::Buffer::new().format(parts.len()));
    parts.push(part, route)
}

/// The identifier is the input's `uuid`, so it stays the same if a crash makes the input be split again.
pub fn finish(input: &Item, parts: &mut Parts) {
    parts.set_on_all("fragment.identifier", &input.id().to_string());
    parts.set_on_all("fragment.count", &parts.len().to_string());
    parts.set_on_all("segment.original.filename", &input.get("filename").unwrap_or_default());
}
