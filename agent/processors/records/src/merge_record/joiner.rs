//! All the reading and writing of MergeRecord. An item is read when it arrives and again when its bin is merged, so a
//! waiting bin holds no output, and a bad item spoils none.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use weir_api::ErrorKind;
use weir_api::prelude::*;
use weir_bins::{AttributeStrategy, Inheritance, Load};
use weir_record::{Reader, RecordSet, Schema, Writer};

const REMEMBERED_SCHEMAS: usize = 16;

pub enum Joined {
    Merged(Item),
    /// By these items, in order.
    Spoilt(Vec<(Item, Error)>),
}

pub struct Joiner {
    reader: Reader,
    writer: Writer,
    attribute_strategy: AttributeStrategy,
    needs_size: bool,
    /// With their hashes.
    schemas: Vec<(Arc<Schema>, u64)>,
}

impl Joiner {
    pub const FRAGMENT: Load = Load { count: 1, size: 0, kind: 0 };

    pub fn new(reader: Reader, writer: Writer, attribute_strategy: AttributeStrategy, needs_size: bool) -> Self {
        Self { reader, writer, attribute_strategy, needs_size, schemas: Vec::new() }
    }

    pub fn is_slow(&self) -> bool {
        self.reader.is_slow()
    }

    pub fn weigh(&mut self, item: &Item) -> Result<Load> {
        let (schema, count, size) = if self.needs_size { self.measure(item)? } else { self.count(item)? };
        Ok(Load { count, size, kind: self.kind(schema) })
    }

    fn count(&mut self, item: &Item) -> Result<(Arc<Schema>, u64, u64)> {
        let mut records = self.reader.open(item)?;
        records.each(|_| Ok(()))?;
        Ok((Arc::clone(&records.schema), records.count, 0))
    }

    /// Leaves out the size of a header, which a bin has only once.
    fn measure(&mut self, item: &Item) -> Result<(Arc<Schema>, u64, u64)> {
        let size = |set: RecordSet<'_>| {
            let mut written = Item::new();
            set.finish(&mut written).map(|()| written.len())
        };
        self.writer.attempt(|| {
            let mut records = self.reader.open(item)?;
            let header = size(self.writer.begin(item, &records.schema)?)?;
            let mut set = self.writer.begin(item, &records.schema)?;
            records.each(|record| set.write(record))?;
            Ok((Arc::clone(&records.schema), records.count, size(set)?.saturating_sub(header)))
        })
    }

    fn kind(&mut self, schema: Arc<Schema>) -> u64 {
        if let Some((_, kind)) = self.schemas.iter().find(|(known, _)| *known == schema) {
            return *kind;
        }
        let mut hasher = DefaultHasher::new();
        schema.to_avro().hash(&mut hasher);
        self.schemas.truncate(REMEMBERED_SCHEMAS - 1);
        self.schemas.insert(0, (schema, hasher.finish()));
        hasher.finish()
    }

    /// Joins the items that `fetch` gives for the numbers below `portions`.
    pub fn join(&mut self, portions: usize, mut fetch: impl FnMut(usize) -> Result<Vec<Item>>) -> Result<Joined> {
        self.writer.attempt(|| {
            let (mut open, mut inheritance, mut rejected) = (None, None, Vec::new());
            for portion in 0..portions {
                for item in fetch(portion)? {
                    match append(&item, &mut self.reader, &self.writer, &mut open) {
                        Ok(()) => inheritance
                            .get_or_insert_with(|| Inheritance::new(&item, self.attribute_strategy))
                            .add(&item),
                        Err(error) if error.kind() == ErrorKind::Invalid => {
                            open = None;
                            rejected.push((item, error));
                        }
                        Err(error) => return Err(error),
                    }
                }
                // The rejected are in memory, so they leave before more are looked for.
                if !rejected.is_empty() {
                    return Ok(Joined::Spoilt(rejected));
                }
            }
            let (set, inheritance) = open.zip(inheritance).ok_or_else(|| Error::fatal("a bin has no items"))?;
            let mut merged = inheritance.finish();
            set.finish(&mut merged).map(|()| Joined::Merged(merged))
        })
    }
}

fn append<'a>(item: &Item, reader: &mut Reader, writer: &'a Writer, open: &mut Option<RecordSet<'a>>) -> Result<()> {
    let mut records = reader.open(item)?;
    let set = match open {
        Some(set) => set,
        none => none.insert(writer.begin(item, &records.schema)?),
    };
    records.each(|record| set.write(record))
}
