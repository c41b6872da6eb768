//! Gathers the records of one item after another into requests, and settles the items by the answers.

use tokio::sync::mpsc::Sender;
use weir_api::prelude::*;
use weir_api::{ErrorKind, ItemId, Property};
use weir_http::client::Cancel;
use weir_record::{Reader, Record, RecordPath};

use super::PutElasticsearchRecord;
use super::action::{ActionProperties, Actions, Operation};
use super::bulk::{Bulk, Destination, Entry, Verdict};
use super::document::DocumentWriter;
use super::results::Results;
use super::tally::{Tallies, Tally};
use crate::Connection;

const REQUEST_SIZE: usize = 2 << 20;
/// A full answer is often larger than its request, and every byte may cost money.
const SHORT_ANSWERS: &str = "items.*.status,items.*.error";

pub(super) enum Event {
    Made(Item, Route),
    Delivered(Item),
    Failed(Item, Error),
    /// `None` forgets the tally.
    Counted(ItemId, Option<Tally>),
}

/// Everything here blocks.
pub(super) struct Courier {
    reader: Reader,
    settings: Settings,
    tallies: Tallies,
    shipment: Shipment,
}

struct Settings {
    action: ActionProperties,
    bulk_fields: Dynamic<Expr>,
    headers: Dynamic<Expr>,
    parameters: Dynamic<Expr>,
    wants_full_answers: bool,
    /// Whether all items go to the same destination.
    is_fixed: bool,
}

/// The request that is being filled, and the items that wait for its answer.
struct Shipment {
    bulk: Bulk,
    /// The record of each entry. Those beyond are kept for their buffers.
    records: Vec<Record>,
    parcels: Vec<Parcel>,
    document: DocumentWriter,
    results: Results,
    sets_counts: bool,
    /// Something must be retried first, so nothing more is sent.
    is_halted: bool,
}

struct Parcel {
    item: Item,
    tally: Tally,
    has_stored_tally: bool,
    /// Whether all its records have been added.
    is_read: bool,
    error: Option<Error>,
}

impl Courier {
    pub fn new(processor: PutElasticsearchRecord, tallies: Tallies, setup: &mut Setup<'_>) -> Result<Self> {
        let PutElasticsearchRecord { client_service, record_reader, action, dates, results, extras } = processor;
        let (mut bulk_fields, mut headers, mut parameters) = (Vec::new(), Vec::new(), Vec::new());
        for (name, value) in extras {
            match name.split_once(':') {
                Some(("BULK", field)) => {
                    let constant = value.constant().filter(|path| !path.trim().is_empty());
                    constant.map(|path| RecordPath::parse(path)).transpose().or_blame(&name)?;
                    bulk_fields.push((field.trim().to_owned(), value));
                }
                Some(("HEADER", header)) => headers.push((header.trim().to_owned(), value)),
                _ if name == "filter_path" => {
                    return Err(Error::property(&name, "it would hide the records' verdicts"));
                }
                _ => parameters.push((name, value)),
            }
        }
        let bulk = Bulk {
            connection: Connection::new(client_service.shared()),
            destination: Destination::default(),
            body: Vec::new(),
            entries: Vec::new(),
            enough: REQUEST_SIZE,
            accepts_not_found: results.accepts_not_found,
            dialect: setup.dialect(),
        };
        let results = Results::new(results, setup);
        let wants_full_answers = results.shows_answers() || setup.dialect() != Dialect::Native;
        let is_fixed = headers.iter().chain(&parameters).all(|(_, value)| value.constant().is_some());
        let shipment = Shipment {
            bulk,
            records: Vec::new(),
            parcels: Vec::new(),
            document: DocumentWriter::new(dates, client_service.suppress, setup.dialect()),
            results,
            sets_counts: setup.is_wired(PutElasticsearchRecord::ORIGINAL),
            is_halted: false,
        };
        let settings = Settings { action, bulk_fields, headers, parameters, wants_full_answers, is_fixed };
        Ok(Self { reader: record_reader.reader(), settings, tallies, shipment })
    }

    pub fn canceller(&self) -> Cancel {
        self.shipment.bulk.connection.canceller()
    }

    pub fn deliver(&mut self, batch: &Batch, events: &Sender<Vec<Event>>) {
        let has_tallies = !self.tallies.is_empty();
        self.shipment.is_halted = false;
        while let Some(item) = batch.next() {
            let added = self.add(&item, has_tallies, events);
            if self.shipment.is_halted {
                return;
            }
            self.shipment.close(item, added);
        }
        self.shipment.send(events);
    }

    fn add(&mut self, item: &Item, has_tallies: bool, events: &Sender<Vec<Event>>) -> Result<()> {
        let Self { reader, settings, tallies, shipment } = self;
        if !settings.is_fixed || shipment.bulk.destination.target.is_empty() {
            let destination = settings.destination(item)?;
            if destination != shipment.bulk.destination {
                shipment.send(events);
                shipment.bulk.destination = destination;
            }
        }
        if shipment.is_halted {
            return Ok(());
        }
        let stored = if has_tallies { tallies.load(item)? } else { None };
        let (has_stored_tally, tally) = (stored.is_some(), stored.unwrap_or_default());
        let due = tally.clone();
        shipment.parcels.push(Parcel { item: item.clone(), tally, has_stored_tally, is_read: false, error: None });
        let actions = settings.action.for_item(item, &settings.bulk_fields)?;
        let mut records = reader.open(item)?;
        for number in 1.. {
            let Some(record) = records.next()? else { break };
            if !due.is_due(number) {
                continue;
            }
            if shipment.bulk.entries.len() >= actions.batch_size || shipment.bulk.body.len() >= shipment.bulk.enough {
                shipment.send(events);
                if shipment.is_halted {
                    break;
                }
            }
            shipment.add(record, number, &actions);
        }
        Ok(())
    }
}

impl Settings {
    fn destination(&self, item: &Item) -> Result<Destination> {
        let mut destination = Destination::default();
        let mut query = form_urlencoded::Serializer::new(String::new());
        if !self.wants_full_answers {
            query.append_pair("filter_path", SHORT_ANSWERS);
        }
        for (name, value) in &self.parameters {
            Some(value.text(item)?).filter(|it| !it.trim().is_empty()).map(|value| query.append_pair(name, &value));
        }
        destination.target = format!("/_bulk?{}", query.finish()).trim_end_matches('?').to_owned();
        destination.headers.add("Content-Type", "application/x-ndjson");
        for (name, value) in &self.headers {
            let value = value.text(item)?;
            if !value.trim().is_empty() {
                destination.headers.set(name.clone(), value);
            }
        }
        Ok(destination)
    }
}

impl Shipment {
    /// Adds a record of the last parcel, and leaves a used one in its place.
    fn add(&mut self, record: &mut Record, number: u64, actions: &Actions<'_>) {
        let Bulk { body, entries, .. } = &mut self.bulk;
        let start = body.len();
        let (is_delete, verdict) = match actions.write(record, &mut self.document, body) {
            Ok(operation) => (operation == Operation::Delete, Verdict::Unsent),
            Err(error) => {
                body.truncate(start);
                (false, Verdict::rejected_as("invalid_record", &error.to_string()))
            }
        };
        if self.records.len() == entries.len() {
            self.records.push(Record::default());
        }
        std::mem::swap(record, &mut self.records[entries.len()]);
        entries.push(Entry { parcel: self.parcels.len() - 1, number, lines: start..body.len(), is_delete, verdict });
    }

    /// Ends the reading of an item. Of one that cannot be read, nothing more is sent.
    fn close(&mut self, item: Item, outcome: Result<()>) {
        let error = outcome.err();
        let Some(parcel) = self.parcels.last_mut().filter(|parcel| !parcel.is_read) else {
            let tally = Tally::default();
            return self.parcels.push(Parcel { item, tally, has_stored_tally: false, is_read: true, error });
        };
        (parcel.is_read, parcel.error) = (true, error);
        if parcel.error.is_some() {
            let Bulk { body, entries, .. } = &mut self.bulk;
            entries.truncate(entries.partition_point(|entry| entry.parcel + 1 < self.parcels.len()));
            body.truncate(entries.last().map_or(0, |entry| entry.lines.end));
        }
    }

    fn send(&mut self, sender: &Sender<Vec<Event>>) {
        self.bulk.send();
        let (mut events, mut start, mut unfinished) = (Vec::new(), 0, None);
        for (index, mut parcel) in self.parcels.drain(..).enumerate() {
            let entries = &self.bulk.entries[start..];
            let entries = &entries[..entries.iter().take_while(|entry| entry.parcel == index).count()];
            match self.results.make(&parcel.item, entries, &self.records[start..]) {
                Ok(made) => {
                    events.extend(made);
                    entries.iter().for_each(|entry| parcel.count(entry));
                }
                Err(error) => parcel.error = Some(error),
            }
            start += entries.len();
            let is_left_over = entries.iter().any(|entry| matches!(entry.verdict, Verdict::Unsent));
            let must_wait = parcel.error.as_ref().is_some_and(|error| error.kind() != ErrorKind::Invalid);
            self.is_halted |= must_wait || is_left_over || (parcel.error.is_some() && !parcel.is_read);
            unfinished = parcel.settle(is_left_over, self.sets_counts, &mut events);
        }
        self.parcels.extend(unfinished.filter(|_| !self.is_halted));
        self.bulk.entries.clear();
        if self.bulk.body.len() > REQUEST_SIZE + REQUEST_SIZE / 2 {
            (self.bulk.body, self.records) = Default::default();
        }
        self.bulk.body.clear();
        self.is_halted |= sender.blocking_send(events).is_err();
    }
}

impl Parcel {
    fn count(&mut self, entry: &Entry) {
        self.tally.note(entry.number, matches!(entry.verdict, Verdict::Accepted | Verdict::Rejected(_)));
        match &entry.verdict {
            Verdict::Accepted => self.tally.accepted += 1,
            Verdict::Rejected(_) => self.tally.rejected += 1,
            Verdict::Failed(error) if self.error.is_none() => self.error = Some(error.clone()),
            Verdict::Failed(_) | Verdict::Unsent => {}
        }
    }

    /// Gives the item its verdict, or returns the parcel if there is more of it to send.
    fn settle(mut self, is_left_over: bool, sets_counts: bool, events: &mut Vec<Event>) -> Option<Self> {
        let is_whole = self.is_read && !is_left_over;
        let is_over = self.error.as_ref().map_or(is_whole, |error| error.kind() == ErrorKind::Invalid);
        let tally = if is_over { None } else { self.tally.for_storing(&self.item) };
        if self.has_stored_tally || tally.is_some() {
            self.has_stored_tally = tally.is_some();
            events.push(Event::Counted(self.item.id(), tally));
        }
        match self.error {
            Some(error) => {
                self.item.set("elasticsearch.put.error", error.to_string());
                events.push(Event::Failed(self.item, error));
            }
            None if !is_whole => return Some(self),
            None => {
                if sets_counts {
                    self.item.set("elasticsearch.put.success.count", self.tally.accepted.to_string());
                    self.item.set("elasticsearch.put.error.count", self.tally.rejected.to_string());
                }
                events.push(Event::Delivered(self.item));
            }
        }
        None
    }
}
