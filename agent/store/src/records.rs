//! Records in memory.

use serde::{Deserialize, Serialize};

/// How many numbers each record carries.
pub const NUMBERS: usize = 5;

/// Names a large content that is stored in a file of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BlobRef {
    pub id: u64,
    /// The length of the content before compression.
    pub len: u64,
}

/// One item of a queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Record<'a> {
    /// Ids and times. A number costs next to nothing when it is close to that of the record before.
    pub numbers: [u64; NUMBERS],
    /// Encoded attributes.
    pub head: &'a [u8],
    /// A small content.
    pub body: &'a [u8],
    pub blob: Option<BlobRef>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Row {
    numbers: [u64; NUMBERS],
    head_end: usize,
    body_end: usize,
}

/// A list of records that takes no allocation for each.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Records {
    rows: Vec<Row>,
    heads: Vec<u8>,
    bodies: Vec<u8>,
    /// Sorted by row; few rows have one.
    blobs: Vec<(usize, BlobRef)>,
}

impl Records {
    /// Makes room for `records` records with this many bytes of heads and of bodies in all.
    pub fn with_capacity(records: usize, heads: usize, bodies: usize) -> Self {
        Self {
            rows: Vec::with_capacity(records),
            heads: Vec::with_capacity(heads),
            bodies: Vec::with_capacity(bodies),
            blobs: Vec::new(),
        }
    }

    pub fn push(&mut self, record: Record<'_>) {
        self.heads.extend_from_slice(record.head);
        self.bodies.extend_from_slice(record.body);
        self.blobs.extend(record.blob.map(|blob| (self.rows.len(), blob)));
        self.rows.push(Row { numbers: record.numbers, head_end: self.heads.len(), body_end: self.bodies.len() });
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The bytes of all heads and bodies.
    pub fn bytes(&self) -> usize {
        self.heads.len() + self.bodies.len()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Record<'_>> + Clone {
        (0..self.len()).map(|row| self.at(row))
    }

    pub(crate) fn at(&self, row: usize) -> Record<'_> {
        let Row { numbers, head_end, body_end } = self.rows[row];
        let (head_start, body_start) = self.rows[..row].last().map_or((0, 0), |row| (row.head_end, row.body_end));
        let blob = self.blobs.binary_search_by_key(&row, |(row, _)| *row).ok().map(|found| self.blobs[found].1);
        Record { numbers, head: &self.heads[head_start..head_end], body: &self.bodies[body_start..body_end], blob }
    }

    /// Each blob with the row that names it.
    pub(crate) fn blobs(&self) -> &[(usize, BlobRef)] {
        &self.blobs
    }
}

impl<'a> FromIterator<Record<'a>> for Records {
    fn from_iter<I: IntoIterator<Item = Record<'a>>>(source: I) -> Self {
        let mut records = Self::default();
        source.into_iter().for_each(|record| records.push(record));
        records
    }
}
