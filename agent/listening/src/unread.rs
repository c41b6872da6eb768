//! The start of a frame whose end has not come yet.

use std::io;

pub struct Unread {
    bytes: Vec<u8>,
    limit: usize,
}

impl Unread {
    /// `limit` is the largest frame.
    pub fn new(limit: usize) -> Self {
        Self { bytes: Vec::new(), limit }
    }

    /// Calls `frame` with what has come and is not used yet, until that is nothing or `frame` returns `None` for
    /// "incomplete". Otherwise it returns how many bytes it used, at least one.
    pub fn frames(&mut self, new: &[u8], mut frame: impl FnMut(&[u8]) -> io::Result<Option<usize>>) -> io::Result<()> {
        self.bytes.extend_from_slice(new);
        let mut position = 0;
        while position < self.bytes.len()
            && let Some(used) = frame(&self.bytes[position..])?
        {
            position += used;
        }
        self.bytes.drain(..position);
        if self.bytes.len() > self.limit {
            return Err(io::Error::other(format!("a frame is larger than the limit of {} bytes", self.limit)));
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Gives memory back, for a connection that has become quiet.
    pub fn shrink(&mut self) {
        self.bytes.shrink_to(2 * self.bytes.len());
    }
}
