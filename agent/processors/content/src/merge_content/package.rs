//! FlowFile packages as output.

use std::io;

use weir_api::prelude::*;
use weir_api::{ContentWriter, Subject};
use weir_packaging::Version;

use super::bundle::{Fault, Packer, copy_content};

pub struct Package {
    out: ContentWriter,
    packer: weir_packaging::Packer,
}

impl Package {
    pub fn new(out: ContentWriter, version: Version) -> Self {
        Self { out, packer: weir_packaging::Packer::new(version) }
    }
}

impl Packer for Package {
    fn add(&mut self, item: &Item) -> Result<(), Fault> {
        self.packer.describe(|add| item.for_each_attribute(add)).map_err(|error| Fault::Skipped(error.into()))?;
        Ok(self.packer.write(&mut self.out, item.len(), |out| copy_content(item, out))?)
    }

    fn finish(self: Box<Self>) -> io::Result<Content> {
        self.out.finish()
    }
}
