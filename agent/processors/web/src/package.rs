//! Items with their attributes as one request body, which is streamed.

use std::io::{self, Read};

use weir_api::prelude::*;
use weir_http::client::Body;
use weir_packaging::{Packer, Version};

pub(crate) struct Package {
    packer: Packer,
    /// What comes before `tail`. Large content stays in its file.
    segments: Vec<Content>,
    tail: Vec<u8>,
}

impl Package {
    pub fn new(version: Version) -> Self {
        Self { packer: Packer::new(version), segments: Vec::new(), tail: Vec::new() }
    }

    /// After an error the package is as it was.
    pub fn add(&mut self, item: &Item) -> Result<()> {
        let described = self.packer.describe(|add| item.attributes().for_each(|(name, value)| add(name, &value)));
        described.map_err(Error::invalid)?;
        let content = |tail: &mut Vec<u8>| {
            match item.bytes() {
                Some(bytes) => tail.extend_from_slice(bytes),
                None => self.segments.extend([std::mem::take(tail).into(), item.content()]),
            }
            Ok(())
        };
        Ok(self.packer.write(&mut self.tail, item.len(), content)?)
    }
}

impl Body for Package {
    fn size(&self) -> u64 {
        self.segments.iter().map(Content::len).sum::<u64>() + self.tail.len() as u64
    }

    fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(Segments { current: Box::new(io::empty()), rest: self.segments.iter() }.chain(&self.tail[..])))
    }
}

/// Opens each segment only when its turn comes.
struct Segments<'a> {
    current: Box<dyn Read + Send>,
    rest: std::slice::Iter<'a, Content>,
}

impl Read for Segments<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.current.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let Some(next) = self.rest.next() else { return Ok(0) };
            self.current = next.reader()?;
        }
    }
}
