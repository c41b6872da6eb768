//! DeduplicateRecord.

mod keys;
mod seen;

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Read, Write};

use weir_api::prelude::*;
use weir_api::{ContentWriter, ErrorKind};
use weir_record::{Reader, RecordIo, RecordPath, RecordSet, Writer};

use self::keys::{Hashing, WithHash, write_key};
use self::seen::Seen;
use crate::cache::{Cache, CacheService};
use crate::client::{Client, own_keys};
use crate::runner::{self, Job, Turn};

/// Splits the records of an item into those that are new and those that have been seen, in this item or in any.
///
/// An item may have four million distinct records, each of which takes about 16 bytes of memory meanwhile. Without a cache
/// service, the strategy `multiple` remembers the last million keys in the agent's store. An item that fails, or is
/// interrupted by a power cut, leaves no key marked as seen; see [State and caches](../state-and-caches.md).
///
/// Keys are NiFi's, except that a `~` or `\` in a value is escaped, and that a native flow tells whole records apart by the
/// names of their fields too. Unlike in NiFi, items wait while the cache is unreachable, and no record is dropped by chance.
#[derive(Processor)]
#[processor(serial)]
#[route(non_duplicate, "The new records.", name = "non-duplicate")]
#[route(duplicate, "The records that have been seen.")]
#[route(original, "The item as it came.")]
#[route(failure, "A record cannot be read or written. The item is unchanged.")]
#[writes("mime.type", "The writer's media type.")]
#[writes("record.count", "The number of records.")]
#[inert("Filter Type", "an exact set is always used", unless = "hash-set")]
#[inert("Filter Capacity Hint", "an exact set is always used", unless = "25000")]
#[inert("Bloom Filter Certainty", "an exact set is always used", unless = "0.10")]
pub struct DeduplicateRecord {
    #[property(flatten)]
    io: RecordIo,
    /// Where to look for duplicates.
    #[property(default = "single")]
    deduplication_strategy: Strategy,
    /// The cache of the strategy `multiple`, if not the processor's own.
    #[property(name = "Distributed Map Cache Client", alias = "distributed-map-cache")]
    cache: Option<Service<CacheService>>,
    /// Makes the key in the cache from attributes and from `record.hash.value`, which is the key otherwise.
    #[property]
    cache_identifier: Option<Expr>,
    /// Whether the strategy `multiple` stores new keys. If not, something else must put them in the cache.
    #[property(
        name = "Cache the Entry Identifier",
        alias = "put-cache-identifier",
        alias = "Cache Entry Identifier",
        default = "false",
        native_default = "true"
    )]
    stores_keys: bool,
    /// Whether to send items without records.
    #[property(name = "Include Zero Record FlowFiles", default = "true", native_default = "false")]
    sends_empty: bool,
    /// What shortens a record's values to its key in the cache.
    #[property(default = "SHA-256")]
    record_hashing_algorithm: Hashing,
    /// The value is a RecordPath to something that tells records apart. Without any, all fields do.
    #[property(dynamic)]
    paths: Dynamic<Expr<RecordPath>>,
}

#[derive(Clone, Copy, PartialEq, Choice)]
enum Strategy {
    /// Within each item.
    #[choice(name = "single", alias = "Single File")]
    Single,
    /// Across items, by a cache.
    #[choice(name = "multiple", alias = "Multiple Files")]
    Multiple,
}

struct Deduplicator {
    settings: DeduplicateRecord,
    reader: Reader,
    writer: Writer,
    contents: Contents,
    names_fields: bool,
    /// The new keys of the last item that a local cache has yet to get. A power cut that loses them only lets
    /// duplicates through, so they need not fit in one commit.
    unmarked: Option<Keys>,
}

/// Keys, each after its size.
type Keys = BufReader<Box<dyn Read + Send>>;

impl Build for DeduplicateRecord {
    fn build(mut self, setup: &mut Setup<'_>) -> Result<Task> {
        let is_across_items = self.deduplication_strategy == Strategy::Multiple;
        let service = self.cache.take().filter(|_| is_across_items);
        if is_across_items && service.is_none() && !self.stores_keys {
            return Err(Error::property(
                "Cache the Entry Identifier",
                "`false` needs a cache service that others fill",
            ));
        }
        self.cache_identifier.take_if(|key| key.constant().is_some_and(String::is_empty));
        let ((reader, writer), names_fields) = (self.io.build(setup), setup.dialect() == Dialect::Native);
        let job =
            Deduplicator { settings: self, reader, writer, contents: setup.contents(), names_fields, unmarked: None };
        Ok(runner::task(Box::new(job), Client::new(service, own_keys(setup)), setup))
    }
}

/// Tells the new records of one item.
struct Sieve<'a> {
    settings: &'a DeduplicateRecord,
    input: &'a Item,
    /// The value of this item's marks in a remote cache, by which a later attempt knows them.
    mark: Cow<'a, str>,
    seen: Seen,
    new_keys: ContentWriter,
}

impl Sieve<'_> {
    fn is_new(&mut self, values: &str, turn: &mut Turn<'_>) -> Result<bool> {
        if self.settings.deduplication_strategy == Strategy::Single {
            return self.seen.insert(values);
        }
        let hash = self.settings.record_hashing_algorithm.of(values);
        let subject = WithHash { item: self.input, hash: &hash };
        let key = self.settings.cache_identifier.as_ref().map_or(Ok((&*hash).into()), |key| key.text(&subject))?;
        if !self.settings.stores_keys {
            return Ok(!turn.cache.contains(key.as_bytes())?);
        }
        let (bytes, mark) = (key.as_bytes(), self.mark.as_bytes());
        let is_new = self.seen.insert(&key)?
            && match turn.is_remote {
                true => turn.cache.put_if_absent(bytes, mark)?.is_none_or(|found| found == mark),
                false => !turn.cache.contains(bytes)?,
            };
        if is_new {
            self.new_keys.write_all(&(bytes.len() as u32).to_le_bytes())?;
            self.new_keys.write_all(bytes)?;
        }
        Ok(is_new)
    }
}

/// Sets or removes keys until the cache is full. Returns those that are left.
fn apply(mut keys: Keys, value: Option<&[u8]>, cache: &mut dyn Cache) -> Result<Option<Keys>> {
    let (mut size, mut key) = ([0; 4], Vec::new());
    while !keys.fill_buf()?.is_empty() {
        if cache.is_full() {
            return Ok(Some(keys));
        }
        keys.read_exact(&mut size)?;
        key.resize(u32::from_le_bytes(size) as usize, 0);
        keys.read_exact(&mut key)?;
        cache.set(&key, value)?;
    }
    Ok(None)
}

impl Job for Deduplicator {
    fn claim(&self, item: &Item) -> Option<String> {
        // The checkpoint of the claim also fixes the item's `uuid`.
        item.get("uuid").filter(|_| self.settings.stores_keys).map(Into::into)
    }

    fn decide(&mut self, input: &mut Item, turn: &mut Turn<'_>) -> Result<Route> {
        const ROUTES: [Route; 2] = [DeduplicateRecord::DUPLICATE, DeduplicateRecord::NON_DUPLICATE];
        let (settings, input, mut values) = (&self.settings, &*input, String::new());
        let path = |(name, path): &'_ (String, Expr<RecordPath>)| Ok((name.clone(), path.get(input)?.into_owned()));
        let paths = settings.paths.iter().map(path).collect::<Result<Vec<_>>>()?;
        let mark = turn.is_remote.then(|| input.get("uuid")).flatten().unwrap_or_default();
        let mut sieve = Sieve { settings, input, mark, seen: Seen::default(), new_keys: self.contents.writer() };
        let sorted = self.writer.attempt(|| {
            turn.parts.clear();
            sieve.seen = Seen::default();
            let (mut sets, mut schema): ([Option<RecordSet<'_>>; 2], _) = Default::default();
            self.reader.open(input)?.each(|record| {
                Option::get_or_insert_with(&mut schema, || record.schema().clone());
                write_key(record, &paths, self.names_fields, &mut values)?;
                match &mut sets[usize::from(sieve.is_new(&values, turn)?)] {
                    Some(set) => set.write(record),
                    none => none.insert(self.writer.begin(input, record.schema())?).write(record),
                }
            })?;
            let schema = schema.unwrap_or_default();
            for (set, route) in sets.into_iter().zip(ROUTES).filter(|(set, _)| set.is_some() || settings.sends_empty) {
                let mut part = input.child();
                set.map_or_else(|| self.writer.begin(input, &schema), Ok)?.finish(&mut part)?;
                turn.parts.push((part, route));
            }
            Ok(())
        });
        // A local cache gets the keys of a success. A remote one has them already, and must lose those of a failure.
        let is_failure = sorted.as_ref().is_err_and(|error| error.kind() == ErrorKind::Invalid);
        if !sieve.new_keys.is_empty() && if turn.is_remote { is_failure } else { sorted.is_ok() } {
            let keys = BufReader::new(sieve.new_keys.finish()?.reader()?);
            self.unmarked = if turn.is_remote { apply(keys, None, turn.cache)? } else { Some(keys) };
        }
        sorted.map(|()| DeduplicateRecord::ORIGINAL)
    }

    fn is_slow(&self, item: &Item) -> bool {
        item.bytes().is_none() || self.reader.is_slow()
    }

    fn is_behind(&self) -> bool {
        self.unmarked.is_some()
    }

    fn catch_up(&mut self, cache: &mut dyn Cache) -> Result<()> {
        self.unmarked = self.unmarked.take().map_or(Ok(None), |keys| apply(keys, Some(b""), cache))?;
        Ok(())
    }
}
