//! LookupRecord.

use std::borrow::Cow;
use std::collections::HashMap;

use weir_api::prelude::*;
use weir_record::json::{JsonStyle, Suppress};
use weir_record::{Entries, Formats, LookupService, Reader, Record, RecordIo, RecordPath, RecordSet, Value, Writer};

use crate::lookup_attribute::only_coordinate;

/// Looks up each record in a lookup service, adds what it finds, and can part the records that match from the rest.
///
/// A record has no match if a coordinate's path selects no value or several. Without a match it stays as it is.
/// An item without records has no output. See [Lookups](../lookups.md).
#[derive(Processor)]
#[route(success, "All the records, with `route-to-success`.")]
#[route(matched, "The records for which every look-up found something, with `route-to-matched-unmatched`.")]
#[route(unmatched, "The other records.")]
#[route(failure, "The unchanged item, if it cannot be read or written or a look-up fails.")]
#[writes("mime.type", "The writer's.")]
#[writes("record.count", "The number of records.")]
pub struct LookupRecord {
    #[property(flatten)]
    io: RecordIo,
    /// Where to look.
    #[property]
    lookup_service: Service<LookupService>,
    /// Selects inner records, or arrays of them. Each is then looked up, and the other paths start from it.
    #[property]
    root_record_path: Option<Expr<RecordPath>>,
    /// Where the records go.
    #[property(default = "route-to-success")]
    routing_strategy: Routing,
    /// What to do with a result that is a record.
    #[property(alias = "result-contents", default = "insert-entire-record")]
    record_result_contents: Insertion,
    /// Where results are put.
    #[property(default = "use-property")]
    record_update_strategy: Update,
    /// The fields that get the result; `/` adds a result's fields to the record itself. Without it the result only
    /// decides the route.
    #[property(name = "Result RecordPath")]
    result_path: Option<Expr<RecordPath>>,
    /// How many answers to remember, misses too. As in NiFi they are forgotten after each item.
    #[property(alias = "record-path-lookup-miss-result-cache-size", default = "0", expand)]
    cache_size: usize,
    /// A coordinate that the service takes, such as `key` or `ip`, and the RecordPath of its value.
    #[property(dynamic)]
    coordinates: Dynamic<Expr<RecordPath>>,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Routing {
    /// All to `success`.
    #[choice(name = "route-to-success", alias = "success")]
    Together,
    /// To `matched` or `unmatched`.
    #[choice(name = "route-to-matched-unmatched", alias = "Route to 'matched' or 'unmatched'")]
    Apart,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Insertion {
    /// It becomes the value of the field.
    #[choice(name = "insert-entire-record")]
    Whole,
    /// Its fields are added to the record in that field, if there is one.
    #[choice(name = "record-fields", alias = "Insert Record Fields")]
    Fields,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Update {
    /// The dynamic properties make one look-up, whose result goes to `Result RecordPath`.
    #[choice(name = "use-property", alias = "Use \"Result RecordPath\" Property")]
    AtResultPath,
    /// Each value that a dynamic property selects is looked up and replaced. The properties may have any names.
    #[choice(name = "replace-existing-values")]
    InPlace,
}

struct Enricher {
    settings: LookupRecord,
    /// The service's one coordinate, if values are replaced in place.
    replaced_as: Option<String>,
    reader: Reader,
    writer: Writer,
    contents: Contents,
    coordinates: Record,
}

impl Build for LookupRecord {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let is_in_place = self.record_update_strategy == Update::InPlace;
        let is_given = |key: &String| is_in_place || self.coordinates.iter().any(|(name, _)| name == key);
        if let Some(key) = self.lookup_service.required_keys().into_iter().find(|key| !is_given(key)) {
            let fault =
                format!("it needs the coordinate `{key}`; add a dynamic property of that name with a RecordPath");
            return Err(Error::property("Lookup Service", fault));
        } else if self.coordinates.is_empty() {
            return Err(Error::fatal("it needs a dynamic property: a coordinate, and the RecordPath of its value"));
        }
        let is_together = self.routing_strategy == Routing::Together;
        if is_in_place && self.result_path.is_some() && setup.dialect() == Dialect::Native {
            setup.warn("Result RecordPath", "it is not used where existing values are replaced");
        } else if !is_in_place && self.result_path.is_none() && is_together {
            setup.warn("Result RecordPath", "without it the look-ups change neither the records nor their route");
        }
        let unused: &[_] = if is_together { &[Self::MATCHED, Self::UNMATCHED] } else { &[Self::SUCCESS] };
        unused.iter().for_each(|&route| setup.remove_route(route));
        let replaced_as = is_in_place.then(|| only_coordinate(&self.lookup_service)).transpose()?;
        let ((reader, writer), contents) = (self.io.build(setup), setup.contents());
        let coordinates = Record::default();
        Ok(Task::splitter(Enricher { settings: self, replaced_as, reader, writer, contents, coordinates }))
    }
}

impl Splitter for Enricher {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        let Self { settings, reader, writer, .. } = self;
        let (input, entries) = (&*input, settings.lookup_service.entries(&self.contents)?);
        let paths = Paths::new(settings, self.replaced_as.as_deref(), input)?;
        let coordinates = &mut self.coordinates;
        let cache = Cache { capacity: settings.cache_size, ..Cache::default() };
        let mut finder = Finder { entries: &*entries, item: input, coordinates, cache };
        let routes = match settings.routing_strategy {
            Routing::Together => &[LookupRecord::SUCCESS][..],
            Routing::Apart => &[LookupRecord::MATCHED, LookupRecord::UNMATCHED],
        };
        writer.attempt(|| {
            parts.clear();
            let (mut records, mut sets) = (reader.open(input)?, [None::<RecordSet<'_>>, None]);
            records.each(|record| {
                let is_matched = paths.enrich_all(record, &mut finder)?;
                match &mut sets[if is_matched { 0 } else { routes.len() - 1 }] {
                    Some(set) => set.write(record),
                    unused => unused.insert(writer.begin(input, record.schema())?).write(record),
                }
            })?;
            for (set, &route) in sets.into_iter().zip(routes).filter_map(|(set, route)| Some((set?, route))) {
                let mut child = input.child();
                set.finish(&mut child)?;
                parts.push(child, route)?;
            }
            Ok(None)
        })
    }

    fn is_slow(&self) -> bool {
        self.reader.is_slow() || self.settings.lookup_service.is_slow()
    }
}

/// The settings for one item. The functions that enrich say whether the record matched.
struct Paths<'a> {
    root: Option<Cow<'a, RecordPath>>,
    result: Option<Cow<'a, RecordPath>>,
    coordinates: Vec<(&'a str, Cow<'a, RecordPath>)>,
    replaced_as: Option<&'a str>,
    insertion: Insertion,
}

impl<'a> Paths<'a> {
    fn new(settings: &'a LookupRecord, replaced_as: Option<&'a str>, item: &Item) -> Result<Self> {
        let coordinates = settings.coordinates.iter().map(|(name, path)| Ok((name.as_str(), path.get(item)?)));
        let result = settings.result_path.as_ref().filter(|_| replaced_as.is_none());
        Ok(Self {
            root: settings.root_record_path.as_ref().map(|path| path.get(item)).transpose()?,
            result: result.map(|path| path.get(item)).transpose()?,
            coordinates: coordinates.collect::<Result<_>>()?,
            replaced_as,
            insertion: settings.record_result_contents,
        })
    }

    fn enrich_all(&self, record: &mut Record, finder: &mut Finder<'_>) -> Result<bool> {
        let Some(root) = self.root.as_ref().filter(|root| !root.is_root()) else { return self.enrich(record, finder) };
        let mut are_all_matched = None;
        for location in root.locate(record)? {
            let values = match location.get_mut(record) {
                Some(Value::Array(elements)) => elements.as_mut_slice(),
                other => other.map(std::slice::from_mut).unwrap_or_default(),
            };
            for value in values {
                if let Value::Record(inner) = value {
                    *are_all_matched.get_or_insert(true) &= self.enrich(inner, finder)?;
                }
            }
        }
        Ok(are_all_matched == Some(true))
    }

    fn enrich(&self, record: &mut Record, finder: &mut Finder<'_>) -> Result<bool> {
        if let Some(coordinate) = self.replaced_as {
            return self.replace(coordinate, record, finder);
        }
        for (name, path) in &self.coordinates {
            let (coordinate, mut count) = (finder.coordinates.entry(name)?, 0);
            path.each(record, |selected| {
                count += u32::from(!selected.is_null());
                match &*selected.value() {
                    Value::String(text) => coordinate.set_str(text),
                    Value::Null | Value::Missing => {}
                    other => coordinate.clone_from(other),
                }
                Ok(())
            })?;
            if count != 1 {
                return Ok(false);
            }
        }
        let Some(found) = finder.find()? else { return Ok(false) };
        self.insert(found, record).map(|()| true)
    }

    fn insert(&self, found: Value, record: &mut Record) -> Result<()> {
        let Some(path) = &self.result else { return Ok(()) };
        let add_fields =
            |fields: &Record, to: &mut Record| fields.iter().try_for_each(|(name, it)| to.set(name, it.clone()));
        match &found {
            Value::Record(fields) if path.is_root() => add_fields(fields, record),
            Value::Record(fields) if self.insertion == Insertion::Fields => {
                path.locate(record)?.iter().try_for_each(|location| match location.entry(record)? {
                    Value::Record(inner) => add_fields(fields, inner),
                    _ => location.set(record, found.clone()),
                })
            }
            _ => path.set(record, found).map(drop),
        }
    }

    /// A path that selects nothing, as in an empty array, counts as matched. One that selects only nulls does not.
    fn replace(&self, coordinate: &str, record: &mut Record, finder: &mut Finder<'_>) -> Result<bool> {
        let mut is_matched = true;
        for (_, path) in &self.coordinates {
            let locations = path.locate(record)?;
            let mut has_value = locations.is_empty();
            for location in locations {
                let Some(value) = location.get_mut(record).filter(|value| !value.is_null()) else { continue };
                has_value = true;
                finder.coordinates.entry(coordinate)?.clone_from(value);
                is_matched &= finder.find()?.map(|found| *value = found).is_some();
            }
            is_matched &= has_value;
        }
        Ok(is_matched)
    }
}

struct Finder<'a> {
    entries: &'a dyn Entries,
    item: &'a Item,
    coordinates: &'a mut Record,
    cache: Cache,
}

#[derive(Default)]
struct Cache {
    capacity: usize,
    /// By the coordinates as JSON.
    answers: HashMap<Vec<u8>, Option<Value>>,
    key: Vec<u8>,
}

impl Finder<'_> {
    fn find(&mut self) -> Result<Option<Value>> {
        let Cache { capacity, answers, key } = &mut self.cache;
        if *capacity == 0 {
            return self.entries.find(self.coordinates, self.item);
        }
        key.clear();
        JsonStyle { formats: &Formats::default(), suppress: Suppress::Never }.write_record(self.coordinates, key);
        if let Some(answer) = answers.get(key) {
            return Ok(answer.clone());
        }
        let answer = self.entries.find(self.coordinates, self.item)?;
        if answers.len() == *capacity {
            answers.clear();
        }
        answers.insert(key.clone(), answer.clone());
        Ok(answer)
    }
}
