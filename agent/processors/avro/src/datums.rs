//! Finding the encoded records in content, be it a file of blocks or bare records end to end.

use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;

use weir_api::Seekable;
use weir_api::prelude::*;
use weir_record::MAX_RECORD_SIZE;
use weir_record::avro::AvroSchema;
use weir_record::avro::container::Header;

use crate::codec::Codec;
use crate::decode::{Cursor, Fault};

const WINDOW: usize = 64 * 1024;
const REMEMBERED_SCHEMAS: usize = 16;
/// Content may unpack to this many times its size, or to the second if that is more. A record counts as a byte.
const MAX_EXPANSION: u64 = 2000;
const MIN_ALLOWANCE: u64 = 64 << 20;

#[derive(Default)]
pub struct Datums {
    input: Option<Box<dyn Seekable>>,
    /// Absent for bare records.
    file: Option<(Header, Codec)>,
    packed: Vec<u8>,
    raw: Vec<u8>,
    position: usize,
    left_in_block: u64,
    allowance: u64,
    schemas: HashMap<String, Arc<AvroSchema>>,
}

impl Datums {
    /// The records start wherever the caller leaves the reader that is returned.
    pub fn open_bare(&mut self, content: &Content) -> Result<&mut Box<dyn Seekable>> {
        self.close();
        Ok(self.input.insert(content.seekable()?))
    }

    pub fn open_file(&mut self, content: &Content) -> Result<(&Header, Arc<AvroSchema>)> {
        self.close();
        let header = Header::read(self.input.insert(content.seekable()?))?;
        self.allowance = content.len().saturating_mul(MAX_EXPANSION).max(MIN_ALLOWANCE);
        let schema = match self.schemas.get(&header.schema) {
            Some(known) => Arc::clone(known),
            None => {
                if self.schemas.len() == REMEMBERED_SCHEMAS {
                    self.schemas.clear();
                }
                let schema = Arc::new(AvroSchema::parse(&header.schema)?);
                Arc::clone(self.schemas.entry(header.schema.clone()).or_insert(schema))
            }
        };
        let codec = Codec::named(header.codec())?;
        Ok((&self.file.insert((header, codec)).0, schema))
    }

    pub fn close(&mut self) {
        (self.input, self.file, self.position, self.left_in_block) = (None, None, 0, 0);
        for buffer in [&mut self.raw, &mut self.packed] {
            buffer.clear();
            buffer.shrink_to(4 * WINDOW);
        }
    }

    /// Has `decode` read the next record, perhaps more than once, and returns its bytes. `None` at the end.
    #[inline]
    pub fn next(&mut self, mut decode: impl FnMut(&mut Cursor<'_>) -> Result<(), Fault>) -> Result<Option<&[u8]>> {
        let has_one = match self.file {
            Some(_) => self.left_in_block > 0 || self.read_block()?,
            None => self.position < self.raw.len() || self.read_more()?,
        };
        if !has_one {
            return Ok(None);
        }
        let end = loop {
            let mut cursor = Cursor::new(&self.raw[self.position..]);
            match decode(&mut cursor).map(|()| self.raw.len() - cursor.left()) {
                Ok(end) => break end,
                Err(Fault::Invalid(error)) => return Err(error),
                Err(Fault::CutShort) if self.file.is_some() => {
                    return Err(Error::invalid("the Avro file is damaged: its block ends inside the record"));
                }
                Err(Fault::CutShort) if self.read_more()? => {}
                Err(Fault::CutShort) => return Err(Error::invalid("the content is cut short, or has another schema")),
            }
        };
        let start = std::mem::replace(&mut self.position, end);
        match self.file {
            Some(_) => self.left_in_block -= 1,
            None if start == end => return Err(Error::invalid("there is content, but the schema's records take none")),
            None => {}
        }
        Ok(Some(&self.raw[start..end]))
    }

    fn read_block(&mut self) -> Result<bool> {
        let (Some(input), Some((header, codec))) = (&mut self.input, &self.file) else { return Ok(false) };
        while self.left_in_block == 0 {
            if self.position < self.raw.len() {
                return Err(Error::invalid("the Avro file is damaged: a block has bytes after its last record"));
            }
            let Some(count) = header.read_block(input, &mut self.packed)? else { return Ok(false) };
            codec.unpack(&mut self.packed, &mut self.raw)?;
            (self.left_in_block, self.position) = (count, 0);
            let left = self.allowance.checked_sub(count.max(self.raw.len() as u64));
            let message =
                || format!("the Avro file is damaged, or unpacks to more than {MAX_EXPANSION} times its size");
            self.allowance = left.ok_or_else(|| Error::invalid(message()))?;
        }
        Ok(true)
    }

    /// Keeps the unread bare bytes, and adds at least as many again.
    fn read_more(&mut self) -> Result<bool> {
        let Some(input) = &mut self.input else { return Ok(false) };
        self.raw.drain(..std::mem::take(&mut self.position));
        let wanted = self.raw.len().max(WINDOW).min(MAX_RECORD_SIZE - self.raw.len());
        if wanted == 0 {
            return Err(Error::invalid(format!("it is larger than {} MiB", MAX_RECORD_SIZE >> 20)));
        }
        Ok(input.take(wanted as u64).read_to_end(&mut self.raw)? > 0)
    }
}
