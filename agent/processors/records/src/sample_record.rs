use std::ops::RangeInclusive;

use weir_api::prelude::*;
use weir_api::{Property, ValueInfo};
use weir_record::{Reader, RecordIo, RecordSet, Records, Sorter, Writer};

/// Passes on some of the records of an item.
#[derive(Processor)]
#[route(success, "The sample, even if it is empty.")]
#[route(original, "The item that was sampled.")]
#[route(failure, "A record cannot be read or written. The item is unchanged.")]
#[writes("mime.type", "The writer's media type.")]
#[writes("record.count", "The number of records in the sample.")]
pub struct SampleRecord {
    #[property(flatten)]
    io: RecordIo,
    /// How records are chosen.
    #[property(alias = "sample-record-sampling-strategy", default = "reservoir")]
    sampling_strategy: Strategy,
    /// 1 takes every record, 2 every second one, and 0 none.
    #[property(alias = "sample-record-interval")]
    sampling_interval: Option<Expr<u64>>,
    /// Record numbers, counted from 1, such as `3,6-8,20-`. Without it all records are taken.
    #[property(alias = "sample-record-range")]
    sampling_range: Expr<Vec<Span>>,
    /// Each record's chance, as a whole percentage.
    #[property(alias = "sample-record-probability")]
    sampling_probability: Option<Expr<Percent>>,
    /// How many records to take. Past a few megabytes they wait on disk.
    #[property(alias = "sample-record-reservoir")]
    reservoir_size: Option<Expr<u64>>,
    /// Makes a random choice repeatable. A seed picks the same records as it does in NiFi.
    #[property(alias = "sample-record-random-seed")]
    random_seed: Option<Expr<i64>>,
}

#[derive(Choice, Clone, Copy)]
enum Strategy {
    /// By `Sampling Interval`.
    #[choice(name = "interval", alias = "Interval Sampling")]
    Interval,
    /// By `Sampling Range`.
    #[choice(name = "range", alias = "Range Sampling")]
    Range,
    /// By `Sampling Probability`.
    #[choice(name = "probabilistic", alias = "Probabilistic Sampling")]
    Probabilistic,
    /// `Reservoir Size` records, all with the same chance, in no particular order.
    #[choice(name = "reservoir", alias = "Reservoir Sampling")]
    Reservoir,
}

#[derive(Clone)]
struct Span(RangeInclusive<u64>);

impl Property for Span {
    const INFO: ValueInfo = String::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        let (start, end) = text.split_once('-').unwrap_or((text, text));
        let bound = |text: &str, open| if text.trim().is_empty() { Ok(open) } else { text.trim().parse::<u64>() };
        match (bound(start, 0), bound(end, u64::MAX)) {
            (Ok(start), Ok(end)) => Ok(Self(start.min(end)..=start.max(end))),
            _ => Err(format!("`{text}` is neither a record number nor a range such as `6-8`")),
        }
    }
}

#[derive(Clone)]
struct Percent(u64);

impl Property for Percent {
    const INFO: ValueInfo = u64::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        let percent = text.trim().parse().ok().filter(|&percent| percent <= 100);
        percent.map(Self).ok_or_else(|| format!("`{text}` is not a whole number from 0 to 100"))
    }
}

/// The sequence that the specification of `java.util.Random` defines.
struct Dice(u64);

impl Dice {
    const MULTIPLIER: u64 = 0x5_DEEC_E66D;
    const SIDES: u64 = 1 << 31;

    fn new(seed: i64) -> Self {
        Self(seed as u64 ^ Self::MULTIPLIER)
    }

    fn roll(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(Self::MULTIPLIER).wrapping_add(11);
        (self.0 >> 17) % Self::SIDES
    }

    fn below(&mut self, bound: u64) -> u64 {
        if bound >= Self::SIDES {
            return (self.roll() * Self::SIDES + self.roll()) % bound;
        }
        if bound.is_power_of_two() {
            return self.roll() * bound / Self::SIDES;
        }
        loop {
            let rolled = self.roll();
            if rolled - rolled % bound + bound <= Self::SIDES {
                return rolled % bound;
            }
        }
    }
}

enum Rule {
    Interval(Expr<u64>),
    Range(Expr<Vec<Span>>),
    Chance(Expr<Percent>),
    Reservoir(Expr<u64>, Contents),
}

struct Sampler {
    reader: Reader,
    writer: Writer,
    rule: Rule,
    seed: Option<Expr<i64>>,
}

impl Build for SampleRecord {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let (reader, writer) = self.io.build(setup);
        let rule = match self.sampling_strategy {
            Strategy::Interval => self.sampling_interval.map(Rule::Interval).ok_or("Sampling Interval"),
            Strategy::Range => Ok(Rule::Range(self.sampling_range)),
            Strategy::Probabilistic => self.sampling_probability.map(Rule::Chance).ok_or("Sampling Probability"),
            Strategy::Reservoir => {
                self.reservoir_size.map(|size| Rule::Reservoir(size, setup.contents())).ok_or("Reservoir Size")
            }
        };
        let rule = rule.map_err(|property| Error::property(property, "this Sampling Strategy needs a value"))?;
        Ok(Task::splitter(Sampler { reader, writer, rule, seed: self.random_seed }))
    }
}

impl Splitter for Sampler {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        let seed =
            self.seed.as_ref().map_or_else(|| Ok(fastrand::i64(..)), |seed| seed.get(input).map(|seed| *seed))?;
        let mut sample = input.child();
        self.writer.attempt(|| {
            let mut records = self.reader.open(input)?;
            let mut set = self.writer.begin(input, &records.schema)?;
            self.rule.sample(input, Dice::new(seed), &mut records, &mut set)?;
            set.finish(&mut sample)
        })?;
        parts.push(sample, SampleRecord::SUCCESS)?;
        Ok(Some(SampleRecord::ORIGINAL))
    }

    fn is_slow(&self) -> bool {
        self.reader.is_slow()
    }
}

impl Rule {
    fn sample(&self, input: &Item, mut dice: Dice, records: &mut Records<'_>, set: &mut RecordSet<'_>) -> Result<()> {
        let mut number = 0u64;
        let mut take = |is_taken: &mut dyn FnMut(u64) -> bool| {
            records.each(|record| {
                number += 1;
                if is_taken(number) { set.write(record) } else { Ok(()) }
            })
        };
        match self {
            Self::Interval(interval) => {
                let interval = *interval.get(input)?;
                take(&mut |number| number.is_multiple_of(interval))
            }
            Self::Range(spans) => {
                let spans = spans.get(input)?;
                take(&mut |number| spans.is_empty() || spans.iter().any(|span| span.0.contains(&number)))
            }
            Self::Chance(percent) => {
                let percent = percent.get(input)?.0;
                take(&mut |_| dice.below(100) < percent)
            }
            Self::Reservoir(size, contents) => reservoir(*size.get(input)?, dice, contents, records, set),
        }
    }
}

/// Every record that ever gets a place is sorted by that place, the latest first, so no place needs memory.
fn reservoir(
    size: u64,
    mut dice: Dice,
    contents: &Contents,
    records: &mut Records<'_>,
    set: &mut RecordSet<'_>,
) -> Result<()> {
    let (mut sorter, mut seen) = (Sorter::new(contents.clone()), 0);
    records.each(|record| {
        let place = if seen < size { seen } else { dice.below(seen + 1) };
        seen += 1;
        let key = u128::from(place) << 64 | u128::from(!seen);
        if place < size { sorter.push(&key.to_be_bytes(), record) } else { Ok(()) }
    })?;
    let mut sorted = sorter.finish()?;
    while let Some((key, record)) = sorted.next()? {
        if key.starts_with(&set.count().to_be_bytes()) {
            set.write(record)?;
        }
    }
    Ok(())
}
