//! Merging Avro files. Their blocks are copied as they are, so no codec is needed.

use std::io::{self, Write};

use weir_api::prelude::*;
use weir_api::{ContentWriter, ErrorKind, LARGE_CONTENT};
use weir_record::avro::AvroSchema;
use weir_record::avro::container::Header;

use super::bundle::{Fault, Packer};

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum MetadataStrategy {
    /// That of the first file is kept.
    #[choice(name = "Use First Metadata")]
    First,
    /// That of the first file is kept, and a file with another value for one of its keys fails.
    #[choice(name = "Keep Only Common Metadata")]
    Common,
    /// That of the first file is kept, and a file with another value or another key fails.
    #[choice(name = "Do Not Merge Uncommon Metadata")]
    Same,
    /// None is kept.
    #[choice(name = "Ignore Metadata")]
    Ignore,
}

pub struct Avro {
    out: ContentWriter,
    strategy: MetadataStrategy,
    /// The output's header, once a file is in it.
    first: Option<(Header, AvroSchema)>,
    block: Vec<u8>,
    /// Holds a small file back until it has proved whole.
    pending: Vec<u8>,
}

impl Avro {
    pub fn new(out: ContentWriter, strategy: MetadataStrategy) -> Self {
        Self { out, strategy, first: None, block: Vec::new(), pending: Vec::new() }
    }

    fn copy(&mut self, item: &Item) -> Result<()> {
        self.pending.clear();
        let mut input = item.content().seekable()?;
        let mut header = Header::read(&mut input)?;
        let mut new_schema = None;
        match &self.first {
            Some((first, schema)) => self.check(&header, first, schema)?,
            None => {
                new_schema = Some(AvroSchema::parse(&header.schema)?);
                header.metadata.retain(|_| self.strategy != MetadataStrategy::Ignore);
                header.write(&mut self.pending);
            }
        }
        let output = self.first.as_ref().map_or(&header, |(first, _)| first);
        while let Some(count) = header.read_block(&mut input, &mut self.block)? {
            output.write_block(count, &self.block, &mut self.pending);
            if self.pending.len() > LARGE_CONTENT {
                self.out.write_all(&self.pending)?;
                self.pending.clear();
            }
        }
        self.out.write_all(&self.pending)?;
        self.first = self.first.take().or(new_schema.map(|schema| (header, schema)));
        Ok(())
    }

    fn check(&self, header: &Header, first: &Header, schema: &AvroSchema) -> Result<()> {
        let differs = |what: &str| Err(Error::invalid(format!("its {what} differs from that of the bin's first file")));
        if header.schema != first.schema && AvroSchema::parse(&header.schema)? != *schema {
            return differs("schema");
        }
        if header.codec() != first.codec() {
            return differs("codec");
        }
        let is_uncommon = |(key, value): &&(String, Vec<u8>)| {
            let expected = first.metadata.iter().find(|(own, _)| own == key).map(|(_, value)| value);
            let matters = match self.strategy {
                MetadataStrategy::Same => true,
                MetadataStrategy::Common => expected.is_some(),
                MetadataStrategy::First | MetadataStrategy::Ignore => false,
            };
            matters && !key.starts_with("avro.") && expected != Some(value)
        };
        header.metadata.iter().find(is_uncommon).map_or(Ok(()), |(key, _)| differs(&format!("metadata {key:?}")))
    }
}

impl Packer for Avro {
    fn add(&mut self, item: &Item) -> Result<(), Fault> {
        let before = self.out.len();
        self.copy(item).map_err(|error| match error.kind() {
            ErrorKind::Invalid if self.out.len() == before => Fault::Skipped(error),
            ErrorKind::Invalid => Fault::Broken(io::Error::new(io::ErrorKind::InvalidData, error)),
            _ => Fault::Broken(io::Error::other(error)),
        })
    }

    fn finish(self: Box<Self>) -> io::Result<Content> {
        self.out.finish()
    }
}
