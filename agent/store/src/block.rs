//! The raw form of a block: records laid out by column, so that like bytes compress together.

use std::io;
use std::ops::Range;

use crate::codec::CHUNK_SIZE;
use crate::format::{damaged, put_varint, take_varint};
use crate::{BlobRef, NUMBERS, Record, Records};

/// Bounds the memory of a page of nearly empty records.
pub(crate) const MOST_RECORDS: usize = 4096;

/// The position, the numbers, the lengths of head and body, and the blob's id (0 for none) and length.
const COLUMNS: usize = NUMBERS + 5;
const HEAD: usize = NUMBERS + 1;
const BODY: usize = NUMBERS + 2;
/// Columns before this one hold differences. Lengths scatter, and differences would scatter more.
const FIRST_PLAIN: usize = HEAD;

/// Divides `records` into blocks of similar size, giving the rows and the raw bytes of each.
pub(crate) fn split(records: &Records) -> impl Iterator<Item = (Range<usize>, usize)> {
    let target = records.bytes() / records.bytes().div_ceil(CHUNK_SIZE).max(1);
    let mut next = 0;
    std::iter::from_fn(move || {
        let (start, mut bytes) = (next, 0);
        while next < records.len() && next - start < MOST_RECORDS && bytes <= target {
            let record = records.at(next);
            let size = record.head.len() + record.body.len();
            // A small start stays with the large record after it rather than making a block of its own.
            if bytes > CHUNK_SIZE / 4 && bytes + size > CHUNK_SIZE + CHUNK_SIZE / 8 {
                break;
            }
            bytes += size;
            next += 1;
        }
        (next > start).then_some((start..next, bytes))
    })
}

/// Replaces the contents of `raw` with a block of the given rows.
pub(crate) fn encode(records: &Records, rows: Range<usize>, position_of: impl Fn(usize) -> u64, raw: &mut Vec<u8>) {
    let mut columns: [Vec<u8>; COLUMNS] = std::array::from_fn(|_| Vec::with_capacity(rows.len() + 16));
    let mut previous = [0; FIRST_PLAIN];
    let mut bytes = 0;
    for row in rows.clone() {
        let Record { numbers, head, body, blob } = records.at(row);
        for (column, value) in [position_of(row)].into_iter().chain(numbers).enumerate() {
            let difference = value.wrapping_sub(std::mem::replace(&mut previous[column], value)).cast_signed();
            put_varint(&mut columns[column], ((difference << 1) ^ (difference >> 63)).cast_unsigned());
        }
        let BlobRef { id, len } = blob.unwrap_or(BlobRef { id: 0, len: 0 });
        for (column, value) in columns[FIRST_PLAIN..].iter_mut().zip([head.len() as u64, body.len() as u64, id, len]) {
            put_varint(column, value);
        }
        bytes += head.len() + body.len();
    }
    raw.clear();
    raw.reserve_exact(10 + bytes + columns.iter().map(Vec::len).sum::<usize>());
    put_varint(raw, rows.len() as u64);
    columns.iter().for_each(|column| raw.extend_from_slice(column));
    rows.clone().for_each(|row| raw.extend_from_slice(records.at(row).head));
    rows.for_each(|row| raw.extend_from_slice(records.at(row).body));
}

/// A decoded block, whose heads and bodies still lie in the raw bytes.
pub(crate) struct Decoded<'a> {
    rows: Vec<[u64; COLUMNS]>,
    heads: &'a [u8],
    bodies: &'a [u8],
}

impl<'a> Decoded<'a> {
    pub fn new(mut raw: &'a [u8]) -> io::Result<Self> {
        let count: usize = take_varint(&mut raw)?;
        if count > raw.len() / COLUMNS {
            return Err(damaged());
        }
        let mut rows = vec![[0; COLUMNS]; count];
        for column in 0..COLUMNS {
            let mut previous = 0_u64;
            for row in &mut rows {
                previous = match column {
                    ..FIRST_PLAIN => previous.wrapping_add_signed(take_varint(&mut raw)?),
                    _ => take_varint(&mut raw)?,
                };
                row[column] = previous;
            }
        }
        let total = |column: usize| rows.iter().fold(0_u64, |sum, row| sum.saturating_add(row[column]));
        if total(HEAD).saturating_add(total(BODY)) != raw.len() as u64 {
            return Err(damaged());
        }
        let (heads, bodies) = raw.split_at(total(HEAD) as usize);
        Ok(Self { rows, heads, bodies })
    }

    /// An empty list that can take all of the block.
    pub fn room(&self) -> Records {
        Records::with_capacity(self.rows.len(), self.heads.len(), self.bodies.len())
    }

    /// Each record with its position.
    pub fn records(self) -> impl Iterator<Item = (u64, Record<'a>)> {
        let Self { rows, mut heads, mut bodies } = self;
        rows.into_iter().map(move |[position, numbers @ .., head_size, body_size, id, len]| {
            let (head, body);
            (head, heads) = heads.split_at(head_size as usize);
            (body, bodies) = bodies.split_at(body_size as usize);
            (position, Record { numbers, head, body, blob: (id != 0).then_some(BlobRef { id, len }) })
        })
    }
}
