//! AggregateRecord.

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use weir_api::prelude::*;
use weir_record::{Field, Reader, Record, RecordIo, RecordSet, Schema, Type, Value, Writer};

use crate::driver::{Driver, Made, Meter};
use crate::keyed::Keyed;
use crate::reading::{Cell, Series, names};
use crate::window::{Track, Window};

const MOST_OPEN: usize = 32;
const LONGEST_WINDOW: Duration = Duration::from_secs(366 * 86_400);
const RESULTS: [(&str, Type); 10] = [
    ("time", Type::Timestamp),
    ("end", Type::Timestamp),
    ("count", Type::Long),
    ("bad", Type::Long),
    ("mean", Type::Double),
    ("min", Type::Any),
    ("max", Type::Any),
    ("last", Type::Any),
    ("quality", Type::String),
    ("late", Type::Boolean),
];

/// Sums up readings in windows of their own time, for each series.
///
/// A result has the key fields, the carried fields, `time` and `end` (the window, without its end), `count`, `mean`,
/// `min`, `max` and `last` of the good readings, `bad` (how many were null or not good), `quality` (`good` if any was) and
/// `late`. True and false count as 1 and 0. Text that is not a number has only `count` and `last`.
///
/// A window is closed by a reading of its series from Allowed Lateness after its end, or when it has had no reading for
/// its length plus that time, on a clock that cannot be set. The agent's own date is never consulted. A series has at
/// most 32 open windows. They are stored together with the items, so they survive a stop or a power cut, and count no
/// reading twice. Not in NiFi.
#[derive(Processor)]
#[processor(serial)]
#[route(success, "The results of the windows that were closed.")]
#[route(late, "With Late Data `route`, the records whose window was closed already.")]
#[route(
    failure,
    "A record cannot be read, lacks its key, value or time, or would open a window in more series than Maximum Keys. \
    Nothing of the item is counted."
)]
#[writes("record.count", "The number of records.")]
#[writes("mime.type", "The writer's format.")]
#[writes("record.error.message", "On failure, the cause.")]
pub struct AggregateRecord {
    #[property(flatten)]
    io: RecordIo,
    #[property(flatten)]
    series: Series,
    /// The length of a window. Windows are counted from midnight UTC of 1970, so `15 min` starts at each quarter hour.
    #[property(default = "1 min")]
    window: Duration,
    /// How long a window stays open after its end, for readings that are out of order. At most 30 windows.
    #[property(default = "0 sec")]
    allowed_lateness: Duration,
    /// What becomes of a reading whose window is closed.
    #[property(default = "separate")]
    late_data: Late,
    /// A reading that is later than this means that the clock was set back. Its series goes on from the new time.
    #[property(default = "1 hour")]
    clock_step: Duration,
    /// Fields that a result takes from the first reading of its window.
    #[property(default = "unit")]
    carried_fields: String,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Late {
    /// It goes into a further result for its window, in which `late` is true.
    #[choice(name = "separate")]
    Separate,
    /// It goes to `late` as it is.
    #[choice(name = "route")]
    Route,
    /// It is dropped, which shows as a fault.
    #[choice(name = "drop")]
    Drop,
}

impl Build for AggregateRecord {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        if !(Duration::from_millis(1)..=LONGEST_WINDOW).contains(&self.window) {
            return Err(Error::property("Window", "the length must be from 1 ms to 366 days"));
        }
        if self.allowed_lateness > self.window * 30 {
            return Err(Error::property("Allowed Lateness", "it is longer than 30 windows"));
        }
        if self.late_data != Late::Route {
            setup.remove_route(Self::LATE);
        }
        let (key_names, mut labels) = (self.series.key_names(), self.series.key_names());
        labels.extend(names(&self.carried_fields).into_iter().filter(|name| !key_names.contains(name)));
        if let Some(name) = labels.iter().find(|name| RESULTS.iter().any(|(result, _)| result == name)) {
            let property = if key_names.contains(name) { "Key Fields" } else { "Carried Fields" };
            return Err(Error::property(property, format!("a result has a field `{name}` of its own")));
        }
        let fields = labels.iter().map(|name| Field::new(name.as_str(), Type::Any));
        let schema = Arc::new(Schema::new(fields.chain(RESULTS.map(|(name, kind)| Field::new(name, kind))))?);
        let mut tracks = Keyed::<Track>::load(setup.state(), "windows.1/".to_owned(), self.series.maximum_keys)?;
        let patience = self.window + self.allowed_lateness;
        let (expires, mut deadline) = (Some(Instant::now() + patience), None);
        for place in 0..tracks.len() {
            tracks.peek(place).open.iter_mut().for_each(|window| (window.expires, deadline) = (expires, expires));
        }
        let recoder = self.io.recoder(setup);
        let result = Record::new(Arc::clone(&schema));
        let aggregator = Aggregator {
            series: self.series,
            length: self.window.as_millis() as i64,
            lateness: self.allowed_lateness.as_millis() as i64,
            step: self.clock_step.as_millis().try_into().unwrap_or(i64::MAX),
            late: self.late_data,
            patience,
            key_names,
            labels,
            tracks,
            deadline,
            key: String::new(),
            is_full: false,
            results: Results { schema, result },
        };
        Ok(Driver::task(recoder, Box::new(aggregator)))
    }
}

struct Aggregator {
    series: Series,
    /// These three are in milliseconds.
    length: i64,
    lateness: i64,
    step: i64,
    late: Late,
    patience: Duration,
    key_names: Vec<String>,
    labels: Vec<String>,
    tracks: Keyed<Track>,
    /// No window expires before this.
    deadline: Option<Instant>,
    key: String,
    /// The current item found no room for a key.
    is_full: bool,
    results: Results,
}

struct Results {
    schema: Arc<Schema>,
    result: Record,
}

impl Results {
    fn close(&mut self, track: &mut Track, index: usize, set: &mut RecordSet<'_>) -> Result<()> {
        let window = track.open.remove(index);
        track.closed_until = track.closed_until.max(Some(window.end));
        let moment = |millis| Value::from(Timestamp::from_millisecond(millis).ok());
        let quality = match &window.flaw {
            _ if window.count > 0 => "good".into(),
            Cell::Null => "bad".into(),
            flaw => flaw.to_value().to_text().as_ref().into(),
        };
        let values = self.result.reuse(&self.schema);
        let (labels, results) = values.split_last_chunk_mut().expect("the schema ends with the results");
        labels.fill(Value::Null);
        *results = [
            moment(window.start),
            moment(window.end),
            window.count.into(),
            window.bad.into(),
            window.mean().into(),
            window.least.to_value(),
            window.most.to_value(),
            window.last.to_value(),
            quality,
            window.is_late.into(),
        ];
        window.labels.iter().try_for_each(|(name, label)| self.result.set(name, label.to_value()))?;
        set.write(&mut self.result)
    }
}

impl Aggregator {
    /// Returns false for a late record that is not counted.
    fn add(&mut self, record: &Record, input: &Item, expires: Instant, set: &mut RecordSet<'_>) -> Result<bool> {
        self.series.key(&self.key_names, record, &mut self.key)?;
        let (value, time) = (self.series.value(record)?, self.series.fields.time(record, input)?);
        let Some(place) = self.tracks.place(&self.key) else {
            self.is_full = true;
            return Err(Error::invalid("more series than Maximum Keys have an open window"));
        };
        let (track, start) = (self.tracks.change(place), time - time.rem_euclid(self.length));
        let end = start + self.length;
        let index = match track.open.iter().position(|window| (window.start, window.end) == (start, end)) {
            Some(index) => index,
            None => {
                track.closed_until.take_if(|until| *until - time > self.step.max(self.length));
                let is_late = track.closed_until.is_some_and(|until| start < until);
                if is_late && self.late != Late::Separate {
                    return Ok(false);
                }
                let labels = self.labels.iter().map(|name| Ok((name.clone(), Cell::of(record.get(name))?)));
                track.open.push(Window::new(labels.collect::<Result<_>>()?, start, end, is_late));
                track.open.len() - 1
            }
        };
        let window = &mut track.open[index];
        window.expires = Some(expires);
        match self.series.fields.flaw(record) {
            Some(flaw) => (window.bad, window.flaw) = (window.bad + 1, Cell::of(flaw)?),
            None if value == Cell::Null => window.bad += 1,
            None => window.add(value, time),
        }
        let is_over = |window: &Window| window.end + self.lateness <= time;
        while let Some(index) = track.open.iter().position(is_over).or((track.open.len() > MOST_OPEN).then_some(0)) {
            self.results.close(track, index, set)?;
        }
        Ok(true)
    }

    fn count(&mut self, input: &Item, reader: &mut Reader, writer: &Writer) -> Result<Made> {
        self.tracks.undo();
        self.is_full = false;
        let (mut made, mut records) = (Made::default(), reader.open(input)?);
        let mut results = writer.begin(input, &self.results.schema)?;
        let mut late = (self.late == Late::Route).then(|| writer.begin(input, &records.schema)).transpose()?;
        let expires = Instant::now() + self.patience;
        records.each(|record| {
            if !self.add(record, input, expires, &mut results)? {
                match &mut late {
                    Some(late) => late.write(record)?,
                    None => made.remark = Some("readings came after their window was closed, and were dropped"),
                }
            }
            Ok(())
        })?;
        for (set, route) in [(Some(results), AggregateRecord::SUCCESS), (late, AggregateRecord::LATE)] {
            if let Some(set) = set.filter(|set| set.count() > 0) {
                let mut output = input.child();
                set.finish(&mut output)?;
                made.items.push((output, route));
            }
        }
        Ok(made)
    }
}

impl Meter for Aggregator {
    fn take(&mut self, input: &Item, reader: &mut Reader, writer: &Writer) -> Result<Made> {
        loop {
            match writer.attempt(|| self.count(input, reader, writer)) {
                Err(_) if self.is_full && self.tracks.make_room(|track| track.open.is_empty()) => {}
                Err(error) => return Err(error),
                Ok(made) => {
                    self.tracks.keep();
                    self.deadline.get_or_insert_with(|| Instant::now() + self.patience);
                    return Ok(made);
                }
            }
        }
    }

    fn expire(&mut self, writer: &Writer) -> Result<Made> {
        let (now, mut output) = (Instant::now(), Item::new());
        let has_expired = |window: &Window| window.expires.is_none_or(|expires| expires <= now);
        let has_results = writer.attempt(|| {
            self.tracks.undo();
            let (mut set, mut next) = (writer.begin(&output, &self.results.schema)?, None::<Instant>);
            for place in 0..self.tracks.len() {
                while let Some(index) = self.tracks.peek(place).open.iter().position(has_expired) {
                    self.results.close(self.tracks.change(place), index, &mut set)?;
                }
                next = self.tracks.peek(place).open.iter().filter_map(|window| window.expires).chain(next).min();
            }
            // Windows that expire at nearly the same time share an item and a search.
            self.deadline = next.map(|next| next.max(now + self.patience / 16));
            if set.count() == 0 { Ok(false) } else { set.finish(&mut output).map(|()| true) }
        })?;
        self.tracks.keep();
        Ok(Made {
            items: has_results.then_some((output, AggregateRecord::SUCCESS)).into_iter().collect(),
            remark: None,
        })
    }

    fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    fn save(&mut self) {
        self.tracks.save();
    }
}
