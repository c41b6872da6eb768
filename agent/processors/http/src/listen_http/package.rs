//! Turns a FlowFile package into items, a few at a time.

use std::io::{self, Read};

use weir_api::prelude::*;
use weir_api::{LARGE_CONTENT, Seekable};
use weir_packaging::{Unpacker, Version};

use super::refusal::Refusal;

/// A package that was read to its end without a fault.
pub(super) struct Package {
    version: Version,
    body: Item,
    /// For entries that have none.
    filename: Option<String>,
    /// They replace the entries' own.
    attributes: Attributes,
}

impl Package {
    /// The attributes of `body` go to each entry.
    pub async fn check(version: Version, mut body: Item) -> Result<Self, Refusal> {
        let content = body.content();
        let read_through = move || {
            let (mut unpacker, mut is_empty) = (Unpacker::new(version, content.seekable()?), true);
            while unpacker.next_entry(&mut |_, _| {})?.is_some() {
                is_empty = false;
            }
            if is_empty { Err(io::Error::new(io::ErrorKind::InvalidData, "it is empty")) } else { Ok(()) }
        };
        let outcome = if body.bytes().is_some() { read_through() } else { blocking(read_through).await };
        outcome.map_err(|error| match error.kind() {
            io::ErrorKind::InvalidData => {
                Refusal::malformed(format_args!("the body is not valid {}: {error}", version.media_type()))
            }
            _ => Refusal::later(error),
        })?;
        let filename = body.stored_attributes().get("filename").map(str::to_owned);
        body.remove("filename");
        Ok(Self { version, filename, attributes: body.stored_attributes().clone(), body })
    }

    pub fn footprint(&self) -> usize {
        self.body.footprint()
    }

    pub async fn commit(self, intake: &mut Intake, contents: Contents, route: Route) -> io::Result<Receipt> {
        let is_slow = self.body.bytes().is_none();
        let mut unpacker = Unpacker::new(self.version, self.body.content().seekable()?);
        let items = std::iter::from_fn(move || self.next_item(&mut unpacker, &contents).transpose());
        intake.commit_all(items, is_slow, route).await
    }

    fn next_item(&self, unpacker: &mut Unpacker<Box<dyn Seekable>>, contents: &Contents) -> io::Result<Option<Item>> {
        let mut item = Item::new();
        let Some(size) = unpacker.next_entry(&mut |name, value| item.set(name, value))? else { return Ok(None) };
        if let Some(filename) = &self.filename
            && item.stored_attributes().get("filename").is_none_or(|own| own.trim().is_empty())
        {
            item.set("filename", filename);
        }
        item.set_all(&self.attributes);
        if size > LARGE_CONTENT as u64 {
            item.set_content(contents.copy(unpacker)?);
        } else {
            item.write_content(|buffer| {
                buffer.resize(size as usize, 0);
                unpacker.read_exact(buffer)
            })?;
        }
        Ok(Some(item))
    }
}
