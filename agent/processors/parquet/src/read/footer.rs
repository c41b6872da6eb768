//! The library builds a file's schema by recursion, without a limit, and an overflow of the stack cannot be caught. So
//! the depth is measured first. The footer is in Thrift's compact encoding, and lists the schema's tree top down.

use parquet::file::reader::{ChunkReader, Length};
use weir_api::prelude::*;
use weir_record::avro::varint;

use super::source::{Source, damaged};
use crate::MAX_DEPTH;

const SCHEMA_FIELD: i64 = 2;
const CHILDREN_FIELD: i64 = 5;

pub fn check_nesting(source: &Source) -> Result<()> {
    let end = source.len().saturating_sub(8);
    let size = source.call(|| source.get_bytes(end, 4))?;
    let size = size.iter().rev().fold(0, |size, &byte| size << 8 | u64::from(byte));
    let footer = source.call(|| source.get_bytes(end.saturating_sub(size), size as usize))?;
    match depth(&mut &footer[..]) {
        Some(..=MAX_DEPTH) => Ok(()),
        Some(_) => Err(Error::invalid(format!("the Parquet schema is nested more than {MAX_DEPTH} deep"))),
        None => Err(damaged("its footer cannot be read")),
    }
}

fn depth(bytes: &mut &[u8]) -> Option<usize> {
    let mut deepest = 0;
    fields(bytes, &mut |bytes, id, kind| {
        if id != SCHEMA_FIELD {
            return skip(bytes, kind, 0);
        }
        // How many children each open group still lacks.
        let mut open = Vec::new();
        for _ in 0..list(bytes)?.0 {
            while open.pop_if(|lacking| *lacking <= 0).is_some() {}
            deepest = deepest.max(open.len());
            open.last_mut().into_iter().for_each(|lacking| *lacking -= 1);
            let mut children = 0;
            fields(bytes, &mut |bytes, id, kind| match id {
                CHILDREN_FIELD => varint::take(bytes).map(|count| children = count),
                _ => skip(bytes, kind, 0),
            })?;
            open.extend((open.len() <= MAX_DEPTH).then_some(children));
        }
        Some(())
    })?;
    Some(deepest)
}

fn size(bytes: &mut &[u8]) -> Option<usize> {
    varint::take(bytes).and_then(|signed| usize::try_from((signed << 1) ^ (signed >> 63)).ok())
}

/// The number of elements, and their type.
fn list(bytes: &mut &[u8]) -> Option<(usize, u8)> {
    let head = *bytes.split_off_first()?;
    let count = if head >> 4 == 15 { size(bytes)? } else { (head >> 4).into() };
    (count <= bytes.len()).then_some((count, head & 15))
}

/// Has `visit` read each field of a struct, given its number and type.
fn fields(bytes: &mut &[u8], visit: &mut impl FnMut(&mut &[u8], i64, u8) -> Option<()>) -> Option<()> {
    let mut id = 0;
    while let head @ 1.. = *bytes.split_off_first()? {
        id = if head >> 4 == 0 { (varint::take(bytes)? as i16).into() } else { id + i64::from(head >> 4) };
        visit(bytes, id, head & 15)?;
    }
    Some(())
}

fn skip(bytes: &mut &[u8], kind: u8, depth: usize) -> Option<()> {
    match kind {
        _ if depth > MAX_DEPTH => None,
        // A field's truth value is its type.
        1 | 2 => Some(()),
        3 => bytes.split_off(..1).map(drop),
        4..=6 => varint::take(bytes).map(drop),
        7 => bytes.split_off(..8).map(drop),
        8 => size(bytes).and_then(|size| bytes.split_off(..size)).map(drop),
        9 | 10 => {
            list(bytes).and_then(|(count, kind)| (0..count).try_for_each(|_| skip(bytes, kind.max(3), depth + 1)))
        }
        12 => fields(bytes, &mut |bytes, _, kind| skip(bytes, kind, depth + 1)),
        _ => None,
    }
}
