//! FilterChanges.

use std::collections::HashMap;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use weir_api::prelude::*;
use weir_api::{Property, ValueInfo};
use weir_record::{Reader, Record, RecordIo, Writer};

use crate::driver::{Driver, Made, Meter};
use crate::keyed::Keyed;
use crate::reading::{Cell, SEPARATOR, Series};

/// When there is no room for a key, those that were not seen for this long are forgotten.
const UNUSED_AFTER: Duration = Duration::from_secs(3600);
const BETWEEN_CLEARINGS: Duration = Duration::from_secs(60);

/// Passes on only the readings that have changed: report by exception.
///
/// A record passes if it is the first of its series, if its quality has changed, if its value has left the dead band
/// around the last one that passed, or if the series has been silent for too long. So a slow drift is reported too.
/// A value that is not a number passes whenever it differs. An item of which nothing passes ends here.
///
/// What passed last is stored together with the items, so a restart or a power cut neither repeats nor hides a change.
/// Beyond Maximum Keys, series that were not seen for an hour are forgotten, and until then new ones pass unfiltered.
/// Not in NiFi.
#[derive(Processor)]
#[processor(serial)]
#[route(success, "The records that have changed.")]
#[route(failure, "A record cannot be read, or lacks its key, value or time. Nothing of the item is remembered.")]
#[writes("record.count", "The number of records.")]
#[writes("mime.type", "The writer's format.")]
#[writes("record.error.message", "On failure, the cause.")]
pub struct FilterChanges {
    #[property(flatten)]
    io: RecordIo,
    #[property(flatten)]
    series: Series,
    /// The largest change that is not reported: an amount such as `0.5`, or a share of the last value such as `2%`.
    #[property(default = "0")]
    dead_band: Band,
    /// A reading passes if its time is this far from that of the last one that did, in either direction, so that a step of
    /// the clock silences nothing. `0 sec` sets no limit.
    #[property(default = "15 min")]
    longest_silence: Duration,
    /// The dead band of some series. The name is a whole key with `/` between its parts (`main/volts`), or one part
    /// (`volts`). The whole key counts first, and then the last part.
    #[property(dynamic)]
    bands: Dynamic<Band>,
}

#[derive(Clone, Copy)]
struct Band {
    width: f64,
    is_share: bool,
}

impl Property for Band {
    const INFO: ValueInfo = String::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        let share = text.trim().strip_suffix('%');
        let width = share.unwrap_or(text).trim().parse().ok().filter(|width: &f64| width.is_finite() && *width >= 0.0);
        Ok(Self {
            width: width.ok_or_else(|| format!("`{text}` is not a dead band such as 0.5 or 2%"))?,
            is_share: share.is_some(),
        })
    }
}

impl Band {
    fn is_left(self, last: &Cell, value: &Cell) -> bool {
        let Some((from, to)) = last.as_number().zip(value.as_number()) else { return last != value };
        let width = if self.is_share { from.abs() * self.width / 100.0 } else { self.width };
        match (last, value) {
            // A counter may be too large for a double.
            (Cell::Int(from), Cell::Int(to)) => from.abs_diff(*to) as f64 > width,
            _ if width == 0.0 => from != to,
            // In doubles, 230.4 - 230.3 is a little more than 0.1.
            _ => (to - from).abs() > width + from.abs().max(to.abs()) * f64::EPSILON * 2.0,
        }
    }
}

/// The reading that passed last.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Passed {
    time: Option<i64>,
    value: Cell,
    flaw: Cell,
    #[serde(skip)]
    band: Option<Band>,
    #[serde(skip)]
    seen: Option<Instant>,
}

impl Build for FilterChanges {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let mut last = Keyed::<Passed>::load(setup.state(), "passed.1/".to_owned(), self.series.maximum_keys)?;
        let now = Instant::now();
        (0..last.len()).for_each(|place| last.peek(place).seen = Some(now));
        let filter = Filter {
            key_names: self.series.key_names(),
            series: self.series,
            band: self.dead_band,
            bands: self.bands.into_iter().collect(),
            silence: self.longest_silence.as_millis(),
            last,
            key: String::new(),
            cleared: now,
        };
        Ok(Driver::task(self.io.recoder(setup), Box::new(filter)))
    }
}

struct Filter {
    series: Series,
    key_names: Vec<String>,
    band: Band,
    bands: HashMap<String, Band>,
    silence: u128,
    last: Keyed<Passed>,
    key: String,
    cleared: Instant,
}

impl Filter {
    /// `None` if there is no room to remember the series.
    fn passes(&mut self, record: &Record, input: &Item, now: Instant) -> Result<Option<bool>> {
        self.series.key(&self.key_names, record, &mut self.key)?;
        let (value, time) = (self.series.value(record)?, self.series.fields.time(record, input)?);
        let flaw = self.series.fields.flaw(record).map_or(Ok(Cell::Null), Cell::of)?;
        let Some(place) = self.last.place(&self.key) else { return Ok(None) };
        let last = self.last.peek(place);
        last.seen = Some(now);
        let band = *last.band.get_or_insert_with(|| {
            let whole = self.key.replace(SEPARATOR, "/");
            let mut names = [whole.as_str()].into_iter().chain(self.key.rsplit(SEPARATOR));
            *names.find_map(|name| self.bands.get(name)).unwrap_or(&self.band)
        });
        let is_overdue =
            last.time.is_none_or(|last| self.silence > 0 && u128::from(last.abs_diff(time)) >= self.silence);
        let passes = is_overdue || last.flaw != flaw || band.is_left(&last.value, &value);
        if passes {
            let last = self.last.change(place);
            (last.time, last.value, last.flaw) = (Some(time), value, flaw);
        }
        Ok(Some(passes))
    }
}

impl Meter for Filter {
    fn take(&mut self, input: &Item, reader: &mut Reader, writer: &Writer) -> Result<Made> {
        let now = Instant::now();
        let made = writer.attempt(|| {
            self.last.undo();
            let (mut made, mut records) = (Made::default(), reader.open(input)?);
            let mut set = writer.begin(input, &records.schema)?;
            records.each(|record| {
                let passes = self.passes(record, input, now)?;
                if passes.is_none() {
                    made.remark = Some("there are more series than Maximum Keys, and the new ones pass unfiltered");
                }
                if passes == Some(false) { Ok(()) } else { set.write(record) }
            })?;
            if set.count() > 0 {
                let mut changes = input.child();
                set.finish(&mut changes)?;
                made.items.push((changes, FilterChanges::SUCCESS));
            }
            Ok(made)
        })?;
        self.last.keep();
        if made.remark.is_some() && now > self.cleared + BETWEEN_CLEARINGS {
            self.cleared = now;
            self.last.make_room(|last| last.seen.is_none_or(|seen| seen.elapsed() > UNUSED_AFTER));
        }
        Ok(made)
    }

    fn save(&mut self) {
        self.last.save();
    }
}
