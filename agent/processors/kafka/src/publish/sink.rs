//! Delivering items in groups, each of which is one transaction if there are any.

use std::sync::Arc;

use weir_api::prelude::*;
use weir_api::{ContentPieces, ErrorKind, LARGE_CONTENT};
use weir_kafka::{Access, Code, HeadersBuilder, Producer, ProducerSettings};
use weir_record::Recoder;

use super::PublishKafka;
use super::messages::{Addressing, Envelope, Spool, Spooled, check_size};
use super::records::RecordMessages;

/// About the most that is in memory and on its way at a time.
const WINDOW: usize = 1024 * 1024;

pub enum Cutting {
    Whole,
    Segments(u64),
    Demarcator(Expr),
    Records(Recoder, Arc<RecordMessages>),
}

pub struct Publisher {
    pub access: Arc<Access>,
    pub settings: ProducerSettings,
    pub addressing: Arc<Addressing>,
    pub cutting: Cutting,
    pub contents: Contents,
    pub fails_empty: bool,
    /// Whether items stay queued even where an imported flow has a route for them.
    pub waits_out_faults: bool,
    pub counts: bool,
    pub headers: HeadersBuilder,
}

struct Entry {
    item: Item,
    /// How many of its messages the producer has.
    count: u64,
    fault: Option<Error>,
}

enum Fault {
    Item(Error),
    Link(weir_kafka::Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Item(error)
    }
}

/// A topic that is missing or forbidden may be a fault of the set-up or of the item.
fn blame(error: weir_kafka::Error) -> Fault {
    match error.code {
        code if code.blames_message() => Error::invalid(error).into(),
        Code::UNKNOWN_TOPIC_OR_PARTITION | Code::TOPIC_AUTHORIZATION_FAILED => Error::refused(error).into(),
        _ => Fault::Link(error),
    }
}

impl Sink for Publisher {
    type Link = Producer;

    fn batch_size(&self) -> usize {
        4096
    }

    async fn connect(&mut self) -> Result<Producer> {
        Ok(Producer::new(Arc::clone(&self.access), self.settings.clone()))
    }

    async fn deliver(&mut self, producer: &mut Producer, batch: &Batch) -> Result<()> {
        let mut group = Vec::new();
        loop {
            let outcome = self.send(producer, batch, &mut group).await.map_err(Error::unavailable);
            if group.is_empty() {
                return outcome;
            }
            let mut setback = outcome.clone();
            for Entry { mut item, count, fault } in group.drain(..) {
                match fault.or_else(|| outcome.clone().err()) {
                    Some(error) if self.waits_out_faults && error.kind() != ErrorKind::Invalid => setback = Err(error),
                    Some(error) => batch.failed(item, error),
                    None => {
                        if self.counts {
                            item.set("msg.count", itoa::Buffer::new().format(count));
                        }
                        batch.delivered(item, PublishKafka::SUCCESS);
                    }
                }
            }
            setback?;
        }
    }
}

impl Publisher {
    /// Fills `group` from the batch. Afterwards Kafka has each of its items that has no fault.
    async fn send(&mut self, producer: &mut Producer, batch: &Batch, group: &mut Vec<Entry>) -> weir_kafka::Result<()> {
        let mut size = 0;
        while size.max(producer.waiting_bytes() as u64) < WINDOW as u64
            && let Some(item) = batch.next()
        {
            size += item.len();
            let tag = group.len();
            group.push(Entry { item, count: 0, fault: None });
            self.enter(producer, &mut group[tag], tag as u32).await?;
            if group[tag].fault.as_ref().is_some_and(|fault| fault.kind() != ErrorKind::Invalid) {
                break;
            }
        }
        loop {
            let is_whole = group.iter().all(|entry| entry.fault.is_none() || entry.count == 0);
            let rejected = producer.end(is_whole).await?;
            let is_aborted = producer.is_transactional() && !(is_whole && rejected.is_empty());
            for (tag, error) in rejected {
                group[tag as usize].fault = Some(match blame(error) {
                    Fault::Item(error) => error,
                    Fault::Link(error) => return Err(error),
                });
            }
            if !is_aborted {
                return Ok(());
            }
            for (entry, tag) in group.iter_mut().zip(0..) {
                entry.count = 0;
                if entry.fault.is_none() {
                    self.enter(producer, entry, tag).await?;
                }
            }
        }
    }

    async fn enter(&mut self, producer: &mut Producer, entry: &mut Entry, tag: u32) -> weir_kafka::Result<()> {
        let outcome = match (&self.cutting, entry.item.bytes()) {
            _ if self.fails_empty && entry.item.is_empty() => Err(Error::invalid("the content is empty").into()),
            (Cutting::Whole, Some(value)) => {
                self.add_whole(producer, &entry.item, value, tag).await.map(|()| entry.count = 1)
            }
            _ => self.add_spooled(producer, entry, tag).await,
        };
        match outcome {
            Ok(()) => {}
            Err(Fault::Item(error)) => entry.fault = Some(error),
            Err(Fault::Link(error)) => return Err(error),
        }
        Ok(())
    }

    async fn add_whole(&mut self, producer: &mut Producer, item: &Item, value: &[u8], tag: u32) -> Result<(), Fault> {
        let envelope = self.addressing.envelope(item, &mut self.headers)?;
        let is_tombstone = value.is_empty() && item.get("kafka.tombstone").is_some_and(|it| it == "true");
        let message = envelope.around((!is_tombstone).then_some(value));
        check_size(message.size() as u64, self.addressing.limit)?;
        add(producer, Spooled { topic: &envelope.topic, placement: envelope.placement, message }, tag).await
    }

    async fn add_spooled(&self, producer: &mut Producer, entry: &mut Entry, tag: u32) -> Result<(), Fault> {
        let (mut pieces, mut unsent) = (ContentPieces::new(self.spool(&entry.item).await?), Vec::new());
        while let Some(piece) = pieces.next().await.map_err(Error::from)? {
            unsent.extend_from_slice(&piece);
            let mut rest = &unsent[..];
            while let Some(spooled) = Spooled::read(&mut rest) {
                add(producer, spooled, tag).await?;
                entry.count += 1;
            }
            unsent.drain(..unsent.len() - rest.len());
            if producer.waiting_bytes() >= WINDOW {
                producer.flush().await.map_err(Fault::Link)?;
            }
        }
        Ok(())
    }

    async fn spool(&self, item: &Item) -> Result<Content> {
        let (addressing, size) = (Arc::clone(&self.addressing), item.len());
        let job = Job { item: item.clone(), spool: Spool::new(&self.contents, addressing.limit), addressing };
        let (demarcator, segment) = match &self.cutting {
            Cutting::Records(recoder, messages) => {
                let (size, messages) = (if messages.is_slow { u64::MAX } else { size }, Arc::clone(messages));
                let run = recoder.run(size, move |reader, writer| {
                    job.run(|spool, envelope, item| messages.spool(item, envelope, (reader, writer), spool))
                });
                return run.await;
            }
            Cutting::Demarcator(demarcator) => (Some(demarcator.text(item)?.into_owned()), 0),
            Cutting::Segments(size) => (None, *size),
            Cutting::Whole => (None, u64::MAX),
        };
        let cut = move || {
            job.run(|spool, envelope, item| match demarcator {
                Some(demarcator) => spool.add_demarcated(envelope, item, demarcator.as_bytes()),
                None => spool.add_segments(envelope, item, segment),
            })
        };
        if size > LARGE_CONTENT as u64 / 2 { blocking(cut).await } else { cut() }
    }
}

/// What spooling an item needs, on whichever thread.
struct Job {
    item: Item,
    spool: Spool,
    addressing: Arc<Addressing>,
}

impl Job {
    fn run(mut self, fill: impl FnOnce(&mut Spool, &Envelope<'_>, &Item) -> Result<()>) -> Result<Content> {
        fill(&mut self.spool, &self.addressing.envelope(&self.item, &mut HeadersBuilder::default())?, &self.item)?;
        self.spool.finish()
    }
}

#[inline]
async fn add(producer: &mut Producer, spooled: Spooled<'_>, tag: u32) -> Result<(), Fault> {
    let topic = match producer.topic(spooled.topic) {
        Some(topic) => topic,
        None => Box::pin(producer.describe(spooled.topic)).await.map_err(blame)?,
    };
    producer.add(topic, spooled.placement, &spooled.message, tag).map_err(|error| Error::invalid(error).into())
}
