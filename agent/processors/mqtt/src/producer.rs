//! Runs PublishMQTT: turns items into messages, and the broker's answers into verdicts.

use std::{
    collections::VecDeque,
    io::{self, BufRead, BufReader, Read},
    rc::Rc,
};

use memchr::memmem::Finder;
use weir_api::{ErrorKind, ItemId, prelude::*};
use weir_mqtt::{Client, Outcome, Outgoing, Properties, Publisher, check_text};

use crate::{PublishMQTT, connection::Level, pieces::Pieces, records::Scatterer};

pub struct Producer {
    pub client: Rc<Client>,
    pub name: String,
    pub topic: Expr,
    pub qos: Expr<Level>,
    pub retain: Expr<bool>,
    pub demarcator: Option<Finder<'static>>,
    pub records: Option<Scatterer>,
    pub expiry: Option<u32>,
    pub content_type: Option<Expr>,
    pub user_properties: bool,
    pub index_attribute: String,
    /// How many messages of an item were confirmed when it was interrupted, so that a long item gets through a link
    /// that keeps breaking.
    pub resume: Option<(ItemId, u64)>,
}

/// The messages of one item. The counts include those that an earlier attempt delivered.
struct Tally {
    /// Absent while its messages are being sent.
    item: Option<Item>,
    id: ItemId,
    sent: u64,
    answered: u64,
    /// The index of the first message that failed, and why.
    failure: Option<(u64, Error)>,
}

/// One batch on its way over one connection.
struct Delivery<'a> {
    producer: &'a Producer,
    publisher: &'a mut Publisher,
    batch: &'a Batch,
    /// The items without a verdict, oldest first.
    tallies: VecDeque<Tally>,
    resume: Option<(ItemId, u64)>,
}

/// What ends the sending of an item early.
enum Interruption {
    Item(Error),
    Link(weir_mqtt::Error),
}

impl From<Error> for Interruption {
    fn from(error: Error) -> Self {
        Self::Item(error)
    }
}

impl From<io::Error> for Interruption {
    fn from(error: io::Error) -> Self {
        Self::Item(error.into())
    }
}

impl Sink for Producer {
    type Link = Publisher;

    async fn connect(&mut self) -> Result<Publisher> {
        Publisher::connect(&self.client).await.map_err(Error::unavailable)
    }

    async fn deliver(&mut self, publisher: &mut Publisher, batch: &Batch) -> Result<()> {
        let mut delivery = Delivery { producer: self, publisher, batch, tallies: VecDeque::new(), resume: self.resume };
        let outcome = delivery.run().await;
        delivery.give_verdicts();
        self.resume = delivery.tallies.front().map(Tally::progress).or(delivery.resume);
        outcome.map_err(|error| Error::unavailable(error).context(publisher.broker()))
    }

    async fn idle(&mut self, publisher: &mut Publisher) -> Result<()> {
        // With nothing to send this is no fault: the next item makes a new connection.
        let cause = publisher.ended().await;
        log::info!(target: &self.name, "{}: {cause}", publisher.broker());
        Ok(())
    }

    async fn close(&mut self, publisher: Publisher) {
        publisher.close().await;
    }
}

impl Producer {
    /// Whether an item may be many messages.
    fn divides(&self) -> bool {
        self.demarcator.is_some() || self.records.is_some()
    }

    fn properties(&self, item: &Item) -> Result<Option<Properties>> {
        if self.expiry.is_none() && self.content_type.is_none() && !self.user_properties {
            return Ok(None);
        }
        let checked = |name: &str, text: &str| match check_text(text) {
            Ok(()) => Ok(text.to_owned()),
            Err(flaw) => Err(Error::invalid(format_args!("cannot send {name:?}, which {flaw}"))),
        };
        let mut properties = Properties { message_expiry_interval: self.expiry, ..Properties::default() };
        if let Some(content_type) = &self.content_type {
            let text = checked("Content Type", &content_type.text(item)?)?;
            properties.content_type = Some(text).filter(|text| !text.is_empty());
        }
        for (name, value) in item.attributes().filter(|_| self.user_properties) {
            properties.user_properties.push((checked(name, name)?, checked(name, &value)?));
        }
        Ok(Some(properties))
    }
}

impl Tally {
    /// The item, and how many of its first messages were delivered.
    fn progress(&self) -> (ItemId, u64) {
        (self.id, self.failure.as_ref().map_or(self.answered, |(index, _)| *index))
    }
}

impl Delivery<'_> {
    async fn run(&mut self) -> weir_mqtt::Result<()> {
        while let Some(item) = self.batch.next() {
            let skip = self.already_delivered(&item);
            self.tallies.push_back(Tally { item: None, id: item.id(), sent: skip, answered: skip, failure: None });
            let (error, broken) = match self.send(&item, skip).await {
                Ok(()) => (None, None),
                Err(Interruption::Item(error)) => (Some(error), None),
                Err(Interruption::Link(weir_mqtt::Error::Payload(cause))) => {
                    // The connection is left inside a packet, but the fault may be the item's.
                    let error = Error::from(io::Error::new(cause.kind(), cause.clone()));
                    self.current().sent -= 1;
                    (Some(error), Some(weir_mqtt::Error::Payload(cause)))
                }
                Err(Interruption::Link(error)) => {
                    // Of an item in pieces, more may be unsent. The only message of any other may have its outcome.
                    self.current().item = Some(item).filter(|_| !self.producer.divides());
                    return Err(error);
                }
            };
            let tally = self.current();
            tally.item = Some(item);
            tally.failure = tally.failure.take().or(error.map(|error| (tally.sent, error)));
            broken.map_or(Ok(()), Err)?;
            self.give_verdicts();
        }
        self.publisher.settle().await
    }

    fn current(&mut self) -> &mut Tally {
        self.tallies.back_mut().expect("an item is being sent")
    }

    fn already_delivered(&self, item: &Item) -> u64 {
        if !self.producer.divides() {
            return 0;
        }
        let noted = item.get(&self.producer.index_attribute).and_then(|index| index.parse().ok());
        let remembered = self.resume.filter(|(id, _)| *id == item.id()).map(|(_, count)| count);
        noted.max(remembered).unwrap_or(0)
    }

    async fn send(&mut self, item: &Item, mut skip: u64) -> Result<(), Interruption> {
        let producer = self.producer;
        let (topic, properties) = (producer.topic.text(item)?, producer.properties(item)?);
        let mut message = Outgoing {
            topic: &topic,
            qos: (*producer.qos.get(item)?).into(),
            retain: *producer.retain.get(item)?,
            properties: properties.as_ref(),
            length: item.len(),
        };
        if let Some(records) = &producer.records {
            return self.send_records(message, records.messages(item).await?, skip).await;
        }
        let Some(demarcator) = &producer.demarcator else {
            return match item.bytes() {
                Some(mut bytes) => self.publish(&message, &mut bytes).await,
                None => self.publish(&message, &mut item.reader()?).await,
            };
        };
        // One reader runs ahead to find each message's length, which the packet must begin with.
        let (mut pieces, mut content) = (Pieces::new(item.reader()?, demarcator), BufReader::new(item.reader()?));
        let mut unread = 0;
        while let Some(piece) = pieces.next_piece()? {
            unread += piece.gap;
            if skip > 0 {
                (skip, unread) = (skip - 1, unread + piece.length);
                continue;
            }
            io::copy(&mut content.by_ref().take(unread), &mut io::sink())?;
            let mut payload = content.by_ref().take(piece.length);
            message.length = piece.length;
            self.publish(&message, &mut payload).await?;
            unread = payload.limit();
            self.give_verdicts();
        }
        Ok(())
    }

    async fn send_records(
        &mut self,
        mut message: Outgoing<'_>,
        all: Content,
        mut skip: u64,
    ) -> Result<(), Interruption> {
        let (mut all, mut length) = (all.seekable()?, [0; 8]);
        while !all.fill_buf()?.is_empty() {
            all.read_exact(&mut length)?;
            message.length = u64::from_le_bytes(length);
            let mut payload = all.by_ref().take(message.length);
            if skip > 0 {
                skip -= 1;
            } else {
                self.publish(&message, &mut payload).await?;
                self.give_verdicts();
            }
            if payload.limit() > 0 {
                io::copy(&mut payload, &mut io::sink())?;
            }
        }
        Ok(())
    }

    async fn publish(&mut self, message: &Outgoing<'_>, payload: &mut dyn Read) -> Result<(), Interruption> {
        self.current().sent += 1;
        self.publisher.publish(message, payload).await.map_err(Interruption::Link)
    }

    /// Credits each outcome to its item, and gives the items that are complete their verdicts, in order.
    fn give_verdicts(&mut self) {
        let mut outcomes = self.publisher.outcomes();
        while let Some(tally) = self.tallies.front_mut() {
            while tally.answered < tally.sent {
                let error = match outcomes.next() {
                    None => return,
                    Some(Outcome::Delivered) => None,
                    Some(Outcome::Invalid(reason)) => Some(Error::invalid(reason)),
                    Some(Outcome::Refused(reason)) => Some(Error::refused(reason)),
                };
                if let Some(error) = error.filter(|_| tally.failure.as_ref().is_none_or(|(at, _)| *at > tally.answered))
                {
                    tally.failure = Some((tally.answered, error));
                }
                tally.answered += 1;
            }
            let Some(mut item) = tally.item.take() else { return };
            let index_attribute = self.producer.divides().then_some(&self.producer.index_attribute);
            match self.tallies.pop_front().and_then(|tally| tally.failure) {
                None => {
                    index_attribute.inspect(|name| item.remove(name));
                    self.resume.take_if(|(id, _)| *id == item.id());
                    self.batch.delivered(item, PublishMQTT::SUCCESS);
                }
                Some((index, error)) => {
                    index_attribute.inspect(|name| item.set(name, index.to_string()));
                    if error.kind() != ErrorKind::Invalid {
                        self.resume = Some((item.id(), index));
                    }
                    self.batch.failed(item, error);
                }
            }
        }
    }
}
