//! Items and the agent's own data, as the store keeps them.

use std::any::Any;
use std::io::{self, Write};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_api::host::{LargeContent, Origin, Spool, SpoolFile};
use weir_api::{Content, Item, ItemId, Seekable};
use weir_store::{Blob, BlobWriter, Blobs, Record, Records};

use crate::Error;
use crate::clock::Millis;
use crate::status::Ledger;

/// The version of all that this file encodes, and of the keys under which processors keep state.
const FORMAT_VERSION: u32 = 1;
pub const META_KEY: &str = "agent";
/// The id of the dead-letter queue.
pub const DEAD_LETTERS: &str = "#dead-letters";

/// A processor's state is stored under this prefix.
pub fn state_prefix(processor_id: &str) -> String {
    format!("state/{processor_id}\0")
}

/// The processor's id and its own key.
pub fn split_state_key(key: &str) -> Option<(&str, &str)> {
    key.strip_prefix("state/")?.split_once('\0')
}

/// Part of every checkpoint.
#[derive(Serialize, Deserialize)]
pub struct Meta {
    pub agent_id: String,
    pub running_time: Millis,
    pub ledger: Ledger,
}

impl Meta {
    pub fn fresh() -> Self {
        Self { agent_id: format!("{:012x}", fastrand::u64(..1 << 48)), running_time: 0, ledger: Ledger::default() }
    }

    pub fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(&(FORMAT_VERSION, self)).expect("writing to memory succeeds")
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Error> {
        match postcard::take_from_bytes::<u32>(bytes)? {
            (FORMAT_VERSION, rest) => Ok(postcard::from_bytes(rest)?),
            (found, _) => Err(Error::NewerFormat { found, known: FORMAT_VERSION }),
        }
    }
}

/// `head` is scratch space.
pub fn push_record(records: &mut Records, item: &Item, born: Millis, head: &mut Vec<u8>) {
    head.clear();
    let Origin { id, entered, lineage } = item.encode(head);
    let blob = with_blob(item, Blob::reference);
    // The lineage is nearly always the entry date, and a difference of zero costs nothing.
    let numbers = [id.run, id.serial, entered, entered.wrapping_sub(lineage), born];
    records.push(Record { numbers, head, body: item.bytes().unwrap_or_default(), blob });
}

/// The item, and when it was born.
pub fn read_record(record: &Record<'_>, blobs: &Blobs) -> postcard::Result<(Item, Millis)> {
    let [.., born] = record.numbers;
    let mut item = Item::decode(origin(record), record.head)?;
    match record.blob {
        Some(reference) => item.set_content(large_content(blobs.open(reference))),
        None => item.set_bytes(record.body),
    }
    Ok((item, born))
}

pub fn origin(record: &Record<'_>) -> Origin {
    let [run, serial, entered, age, _] = record.numbers;
    Origin { id: ItemId { run, serial }, entered, lineage: entered.wrapping_sub(age) }
}

pub fn large_content(blob: Blob) -> Content {
    Content::Large(Arc::new(Stored(blob)))
}

/// Whether someone has failed to read the item's large content, for good.
#[inline]
pub fn is_damaged(item: &Item) -> bool {
    with_blob(item, Blob::is_damaged) == Some(true)
}

#[inline]
fn with_blob<T>(item: &Item, look: fn(&Blob) -> T) -> Option<T> {
    item.bytes().is_none().then(|| {
        let Content::Large(large) = item.content() else { unreachable!("only large content has no bytes") };
        let stored = (&*large as &dyn Any).downcast_ref::<Stored>();
        look(&stored.expect("large content comes from the store's spool").0)
    })
}

struct Stored(Blob);

impl LargeContent for Stored {
    fn size(&self) -> u64 {
        self.0.reference().len
    }

    fn open(&self) -> io::Result<Box<dyn Seekable>> {
        Ok(Box::new(self.0.reader()?))
    }
}

pub struct BlobSpool(pub Blobs);

impl Spool for BlobSpool {
    fn create(&self) -> io::Result<Box<dyn SpoolFile>> {
        Ok(Box::new(Spooling(self.0.create()?)))
    }

    fn scratch_file(&self) -> io::Result<std::fs::File> {
        self.0.scratch_file()
    }
}

struct Spooling(BlobWriter);

impl Write for Spooling {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl SpoolFile for Spooling {
    fn finish(self: Box<Self>) -> io::Result<Arc<dyn LargeContent>> {
        Ok(Arc::new(Stored(self.0.finish()?)))
    }
}
