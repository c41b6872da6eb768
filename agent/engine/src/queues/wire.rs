//! What clients and sessions say, and what an export holds: messages of postcard, each after its size.

use std::io::{self, Read, Write};

use serde::{Deserialize, Serialize};
use weir_api::host::{Origin, Whole};
use weir_api::{Item, ItemId};
use weir_store::ArchiveId;

use super::{Overview, Summary, Tally};

#[derive(Serialize, Deserialize)]
pub enum Call {
    Overview,
    Read(Summary, Selection),
    /// Removes all that this session has read for an export.
    RemoveExported,
    Purge(Summary),
    Replay {
        queue: Summary,
        to: Option<String>,
        limit: u64,
    },
    /// The entries of the export follow.
    Import {
        id: ArchiveId,
        to: Option<String>,
        again: bool,
    },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Selection {
    pub skip: u64,
    pub limit: u64,
    /// How much of each content.
    pub bytes: u64,
    pub is_export: bool,
}

impl Selection {
    pub const ALL: Self = Self { skip: 0, limit: u64::MAX, bytes: u64::MAX, is_export: false };
}

/// Each call is answered with any number of entries or of progress, and then one of the others.
#[derive(Serialize, Deserialize)]
pub enum Answer<'a> {
    Entry(#[serde(borrow)] Entry<'a>),
    Progress(u64),
    Overview(Overview),
    Done(Tally),
    Failed(String),
}

/// A change to this is a new format of exports.
#[derive(Serialize, Deserialize)]
pub enum Entry<'a> {
    /// The id of the queue of the items that follow.
    Queue(&'a str),
    Small(#[serde(borrow)] Head<'a>, #[serde(serialize_with = "Whole::field")] &'a [u8]),
    /// Its content follows in pieces, and then `Whole` or `Broken`.
    Large(#[serde(borrow)] Head<'a>),
    Piece(#[serde(serialize_with = "Whole::field")] &'a [u8]),
    Whole,
    /// The content turned out to be damaged, so the item does not count.
    Broken,
    End,
}

impl Entry<'_> {
    pub fn content(&self) -> &[u8] {
        match self {
            Self::Small(_, bytes) | Self::Piece(bytes) => bytes,
            _ => &[],
        }
    }

    pub fn ends_item(&self) -> bool {
        matches!(self, Self::Small(..) | Self::Whole)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Head<'a> {
    run: u64,
    serial: u64,
    entered: u64,
    lineage: u64,
    pub size: u64,
    #[serde(serialize_with = "Whole::field")]
    attributes: &'a [u8],
}

impl<'a> Head<'a> {
    pub fn new(Origin { id, entered, lineage }: Origin, attributes: &'a [u8], size: u64) -> Self {
        Self { run: id.run, serial: id.serial, entered, lineage, size, attributes }
    }

    /// The item, without its content.
    pub fn item(&self) -> io::Result<Item> {
        let Self { run, serial, entered, lineage, .. } = *self;
        Item::decode(Origin { id: ItemId { run, serial }, entered, lineage }, self.attributes).map_err(|_| malformed())
    }
}

pub fn malformed() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the data is not in the form that this version of weir knows")
}

pub struct Sender<W> {
    pub out: W,
    buffer: Vec<u8>,
}

impl<W: Write> Sender<W> {
    pub fn new(out: W) -> Self {
        Self { out, buffer: Vec::new() }
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.buffer.clear();
        self.buffer = postcard::to_extend(message, std::mem::take(&mut self.buffer)).map_err(io::Error::other)?;
        self.out.write_all(&u32::try_from(self.buffer.len()).map_err(io::Error::other)?.to_le_bytes())?;
        self.out.write_all(&self.buffer)
    }

    pub fn send_now(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.send(message)?;
        self.out.flush()
    }
}

pub struct Receiver<R> {
    pub input: R,
    buffer: Vec<u8>,
}

impl<R: Read> Receiver<R> {
    pub fn new(input: R) -> Self {
        Self { input, buffer: Vec::new() }
    }

    pub fn receive<'a, T: Deserialize<'a>>(&'a mut self) -> io::Result<T> {
        let mut size = [0; 4];
        self.input.read_exact(&mut size)?;
        let size = u64::from(u32::from_le_bytes(size));
        self.buffer.clear();
        if (self.input.by_ref().take(size).read_to_end(&mut self.buffer)? as u64) < size {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        postcard::from_bytes(&self.buffer).map_err(|_| malformed())
    }
}
