//! Reads what compressed or packed content expands to, within the limit that HTTP bodies have too.

use std::io::{self, Read, Write};

use weir_api::prelude::*;

/// The fault of a decoder is the item's, unless the system reported it.
pub fn damaged(error: io::Error) -> Error {
    match error.raw_os_error() {
        Some(_) => Error::unavailable(error),
        None => Error::invalid(error).context("the content is damaged or in another format"),
    }
}

/// How much more one item may expand to.
pub struct Allowance(u64);

impl Allowance {
    pub fn of(item: &Item) -> Self {
        Self(weir_http::most_expanded(item.len()))
    }

    /// Returns how much was copied.
    pub fn copy(&mut self, source: &mut dyn Read, target: &mut dyn Write) -> Result<u64> {
        let (mut buffer, before) = ([0; 16 * 1024], self.0);
        loop {
            let length = source.read(&mut buffer).map_err(damaged)?;
            if length == 0 {
                return Ok(before - self.0);
            }
            let left = self.0.checked_sub(length as u64);
            self.0 =
                left.ok_or_else(|| Error::invalid("the content expands to more than 64 MiB plus 250 times its size"))?;
            target.write_all(&buffer[..length])?;
        }
    }
}
