use std::io::Write;

use weir_api::prelude::*;
use weir_record::path::RecordPath;
use weir_record::{Formats, Reader, Record, RecordIo, RecordSet, Sorter, Value, Writer};

use crate::editor::{paths_for, require_paths};
use crate::fragments;

/// How many partitions are written side by side. Of a large item, each takes a file handle and up to 640 KiB.
const OPEN_FOR_LARGE: usize = 8;
const OPEN_FOR_SMALL: usize = 64;
/// These end a value and a path's values in a key. They never occur in UTF-8.
const END_OF_VALUE: u8 = 0xFF;
const END_OF_PATH: u8 = 0xFE;

/// Groups the records of an item by their values, and makes an item of each group.
///
/// Two records go together if every RecordPath selects the same values in both. `1.5` and `1.50` are the same, and so are
/// null and a missing field; `1` and `"1"` are not. Records keep their order within a group.
///
/// There may be any number of groups. The first few are written as they are read; the records of the others are sorted,
/// on disk if they take more than a few megabytes.
#[derive(Processor)]
#[route(success, "The groups.")]
#[route(original, "The item that was partitioned.")]
#[route(failure, "A record cannot be read or written. The item is unchanged, and no group goes on.")]
#[writes("mime.type", "The writer's media type.")]
#[writes("record.count", "The number of records in a group.")]
#[writes("fragment.identifier", "The same for all groups of an item.")]
#[writes("fragment.index", "The number of a group, from 0.")]
#[writes("fragment.count", "The number of groups.")]
#[writes("segment.original.filename", "The `filename` of the item that was partitioned.")]
pub struct PartitionRecord {
    #[property(flatten)]
    io: RecordIo,
    /// The value is a RecordPath, and the name is the attribute that gets what it selects. None is set for a null, an
    /// array, a map, a record or several values. A date or a time is in milliseconds since 1970.
    #[property(dynamic)]
    paths: Dynamic<Expr<RecordPath>>,
}

struct Partitioner {
    reader: Reader,
    writer: Writer,
    contents: Contents,
    paths: Dynamic<Expr<RecordPath>>,
}

impl Build for PartitionRecord {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        require_paths(&self.paths)?;
        let (reader, writer) = self.io.build(setup);
        Ok(Task::splitter(Partitioner { reader, writer, contents: setup.contents(), paths: self.paths }))
    }
}

struct Group<'a> {
    key: Vec<u8>,
    item: Item,
    set: RecordSet<'a>,
}

impl Group<'_> {
    fn finish(self, parts: &mut Parts) -> Result<()> {
        fragments::push(self.set, self.item, PartitionRecord::SUCCESS, parts)
    }
}

impl Splitter for Partitioner {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        let paths = paths_for(&self.paths, input)?;
        let most_open = if input.bytes().is_some() { OPEN_FOR_SMALL } else { OPEN_FOR_LARGE };
        let begin = |key: &[u8], record: &Record| {
            let mut item = input.child();
            for ((name, _), path) in self.paths.iter().zip(&paths) {
                if let [value] = &path.values(record)?[..]
                    && value.is_scalar()
                    && !value.is_null()
                {
                    item.set(name, Formats::default().text(value));
                }
            }
            let set = self.writer.begin(&item, record.schema())?;
            Result::<_>::Ok(Group { key: key.to_vec(), item, set })
        };
        self.writer.attempt(|| {
            parts.clear();
            let (mut groups, mut sorter) = (Vec::<Group<'_>>::new(), Sorter::new(self.contents.clone()));
            let mut key = Vec::new();
            self.reader.open(input)?.each(|record| {
                write_key(&paths, record, &mut key)?;
                let index = groups.iter().position(|group| group.key == key).unwrap_or(groups.len());
                if index == most_open {
                    return sorter.push(&key, record);
                }
                if index == groups.len() {
                    groups.push(begin(&key, record)?);
                }
                groups[index].set.write(record)
            })?;
            groups.into_iter().try_for_each(|group| group.finish(parts))?;

            let (mut sorted, mut open) = (sorter.finish()?, None::<Group<'_>>);
            while let Some((key, record)) = sorted.next()? {
                open.take_if(|group| group.key != key).map_or(Ok(()), |group| group.finish(parts))?;
                let group = match &mut open {
                    Some(group) => group,
                    none => none.insert(begin(key, record)?),
                };
                group.set.write(record)?;
            }
            open.map_or(Ok(()), |group| group.finish(parts))
        })?;
        fragments::finish(input, parts);
        Ok(Some(PartitionRecord::ORIGINAL))
    }

    fn is_slow(&self) -> bool {
        self.reader.is_slow()
    }
}

fn write_key(paths: &[RecordPath], record: &Record, key: &mut Vec<u8>) -> Result<()> {
    key.clear();
    for path in paths {
        path.each(record, |selected| write_value(&selected.value(), key))?;
        key.push(END_OF_PATH);
    }
    Ok(())
}

/// Writes the same bytes for two values just if they are the same.
fn write_value(value: &Value, key: &mut Vec<u8>) -> Result<()> {
    let mut tagged = |tag: u8, text: &str| {
        key.push(tag);
        key.extend_from_slice(text.as_bytes());
    };
    match value {
        Value::Missing | Value::Null => {}
        Value::String(text) => tagged(b'"', text),
        Value::Bytes(bytes) => write!(key, "b{bytes:?}")?,
        number if number.is_number() => match number.as_i64() {
            Some(whole) => tagged(b'#', itoa::Buffer::new().format(whole)),
            None => match number.to_text() {
                plain if plain.contains('.') && !plain.contains(['e', 'E']) => {
                    tagged(b'#', plain.trim_end_matches('0'))
                }
                other => tagged(b'#', &other),
            },
        },
        other => tagged(b'=', &other.to_text()),
    }
    key.push(END_OF_VALUE);
    Ok(())
}
