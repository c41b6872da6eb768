use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::num::NonZeroUsize;

use weir_api::prelude::*;
use weir_record::path::RecordPath;
use weir_record::{Reader, ReaderService, Record, Sorter, Text};

use crate::editor::paths_for;

/// Past this many bytes, the counts of one path move on to a sorter.
const COUNTS_IN_MEMORY: usize = 512 * 1024;

/// Counts the records of an item, and how often each value of a field occurs.
///
/// Counts are exact for any number of different values.
#[derive(Processor)]
#[route(success, "The item, with the counts.")]
#[route(failure, "A record cannot be read.")]
#[writes("record.count", "The number of records.")]
#[writes("recordStats.<name>", "How many values other than null the path selected, if any.")]
#[writes("recordStats.<name>.<value>", "How often it selected this value. A null is `<null>`.")]
pub struct CalculateRecordStats {
    /// Reads the content. In a native flow a short name such as `json` or `csv` gives that format's defaults.
    #[property(alias = "record-stats-reader")]
    record_reader: Service<ReaderService>,
    /// How many of each path's most frequent values get an attribute. A tie is decided by the alphabet.
    #[property(default = "10")]
    record_stats_limit: Expr<NonZeroUsize>,
    /// The value is a RecordPath of the values to count, and the name goes into the attributes.
    #[property(dynamic)]
    paths: Dynamic<Expr<RecordPath>>,
}

struct Counter {
    reader: Reader,
    contents: Contents,
    settings: CalculateRecordStats,
}

impl Build for CalculateRecordStats {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        Ok(Task::transform(Counter { reader: self.record_reader.reader(), contents: setup.contents(), settings: self }))
    }
}

impl Transform for Counter {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        let limit = self.settings.record_stats_limit.get(item)?.get();
        let paths = paths_for(&self.settings.paths, item)?;
        let mut tallies = Vec::from_iter(paths.iter().map(|_| Tally::new(&self.contents)));
        let mut records = self.reader.open(item)?;
        records.each(|record| {
            paths.iter().zip(&mut tallies).try_for_each(|(path, tally)| {
                path.each(record, |selected| {
                    tally.present += u64::from(!selected.is_null());
                    if selected.is_null() { tally.add("<null>") } else { tally.add(&selected.value().to_text()) }
                })
            })
        })?;
        item.set("record.count", records.count.to_string());
        for ((name, _), tally) in self.settings.paths.iter().zip(tallies) {
            if tally.present > 0 {
                item.set(&format!("recordStats.{name}"), tally.present.to_string());
            }
            for (Reverse(count), value) in tally.most_frequent(limit)? {
                item.set(&format!("recordStats.{name}.{value}"), count.to_string());
            }
        }
        Ok(CalculateRecordStats::SUCCESS)
    }

    fn is_slow(&self) -> bool {
        self.reader.is_slow()
    }
}

/// The counts of one path.
struct Tally {
    present: u64,
    recent: HashMap<Text, u64>,
    size: usize,
    /// Keyed by value, with a partial count in each record.
    earlier: Sorter,
    has_earlier: bool,
}

impl Tally {
    fn new(contents: &Contents) -> Self {
        let earlier = Sorter::with_budget(contents.clone(), 2 * COUNTS_IN_MEMORY);
        Self { present: 0, recent: HashMap::new(), size: 0, earlier, has_earlier: false }
    }

    fn add(&mut self, value: &str) -> Result<()> {
        if let Some(count) = self.recent.get_mut(value) {
            *count += 1;
            return Ok(());
        }
        self.recent.insert(value.into(), 1);
        self.size += value.len() + size_of::<(Text, u64)>();
        if self.size > COUNTS_IN_MEMORY { self.spill() } else { Ok(()) }
    }

    fn spill(&mut self) -> Result<()> {
        (self.size, self.has_earlier) = (0, true);
        let mut record = Record::default();
        self.recent.drain().try_for_each(|(value, count)| {
            record.set("count", count as i64)?;
            self.earlier.push(value.as_bytes(), &record)
        })
    }

    fn most_frequent(mut self, limit: usize) -> Result<Vec<(Reverse<u64>, Text)>> {
        let mut best = BinaryHeap::new();
        let mut offer = |(value, count)| {
            best.push((Reverse(count), value));
            if best.len() > limit {
                best.pop();
            }
        };
        if self.has_earlier {
            self.spill()?;
            let (mut sorted, mut current) = (self.earlier.finish()?, None::<(Text, u64)>);
            while let Some((value, record)) = sorted.next()? {
                current.take_if(|(known, _)| known.as_bytes() != value).into_iter().for_each(&mut offer);
                let (_, count) = current.get_or_insert_with(|| (Text::from_utf8_lossy(value), 0));
                *count += record.get("count").as_i64().unwrap_or(0) as u64;
            }
            current.into_iter().for_each(offer);
        } else {
            self.recent.into_iter().for_each(offer);
        }
        Ok(best.into_sorted_vec())
    }
}
