//! PublishSparkplug while it runs.

use std::io::BufReader;

use tokio::time::{Instant, timeout_at};
use weir_api::LARGE_CONTENT;
use weir_api::prelude::*;
use weir_mqtt::{Options, Qos, Talker, Will};
use weir_record::Reader;

use crate::PublishSparkplug;
use crate::model::{Model, Naming, Sample};
use crate::session::{self, Host, Session, Topics};

const NEXT_BIRTH: &str = "next-birth.1";
/// So much is sent before the broker must confirm it.
const WINDOW: usize = 256 * 1024;
/// After this long without an item, the backlog is over.
const QUIET: Duration = Duration::from_millis(500);

/// What reading an item needs, which may take another thread.
pub struct Desk {
    pub model: Model,
    pub naming: Naming,
    pub reader: Reader,
    pub contents: Contents,
}

pub struct Node {
    pub options: Options,
    pub topics: Topics,
    pub state: State,
    pub historical_after: Duration,
    /// The broker to try next.
    pub broker: usize,
    /// Absent while it is lent to another thread.
    pub desk: Option<Box<Desk>>,
    /// When to repeat as current what went as history.
    pub catch_up: Option<Instant>,
}

fn model(desk: &mut Option<Box<Desk>>) -> Result<&mut Model> {
    desk.as_mut().map(|desk| &mut desk.model).ok_or_else(|| Error::fatal("reading an item was cut short"))
}

impl Node {
    async fn open(&mut self) -> Result<Session> {
        let number = self.state.get::<u8>(NEXT_BIRTH)?.unwrap_or(0);
        let (topic, payload) = (self.topics.of("DEATH", ""), session::death(number));
        self.options.will = Some(Will { topic, payload, qos: Qos::AtLeastOnce, retain: false, content_type: None });
        let broker = &self.options.brokers[self.broker];
        let talker = Talker::connect(&self.options, broker).await;
        // Only a CONNECT packet counts, and none was sent to a broker that was not reached.
        if !matches!(talker, Err(weir_mqtt::Error::Io(_))) {
            self.state.set(NEXT_BIRTH, &number.wrapping_add(1));
        }
        let mut session = Session::new(talker.or_unavailable(broker)?, self.topics.clone(), number);
        session.confirm().await?;
        Ok(session)
    }

    async fn samples(&mut self, item: &Item) -> Result<(Content, u64)> {
        model(&mut self.desk)?;
        let (mut desk, item) = (self.desk.take().expect("it was there just now"), item.clone());
        let is_slow = item.len() > LARGE_CONTENT as u64 || desk.reader.is_slow();
        let read = move || (desk.model.samples(&desk.naming, &mut desk.reader, &item, &desk.contents), desk);
        let (samples, desk) = if is_slow { blocking(read).await } else { read() };
        self.desk = Some(desk);
        samples
    }
}

fn no_host() -> Error {
    Error::unavailable("the primary host is not online")
}

impl Sink for Node {
    type Link = Session;

    async fn connect(&mut self) -> Result<Session> {
        let (brokers, mut failure) = (self.options.brokers.len(), no_host());
        for _ in 0..brokers {
            match self.open().await {
                Ok(session) if session.host != Host::Awaited || brokers == 1 => return Ok(session),
                Ok(session) => session.talker.close().await,
                Err(error) => failure = error,
            }
            self.broker = (self.broker + 1) % brokers;
        }
        Err(failure)
    }

    async fn deliver(&mut self, session: &mut Session, batch: &Batch) -> Result<()> {
        session.listen().await?;
        // All is read first, so that one round of births has every new metric.
        let (mut read, mut size) = (Vec::new(), 0);
        while size < WINDOW as u64
            && let Some(item) = batch.next()
        {
            if session.host == Host::Awaited {
                batch.failed(item, no_host());
                return Ok(());
            }
            match self.samples(&item).await {
                Ok((samples, count)) => {
                    size += samples.len();
                    read.push((item, samples, count));
                }
                Err(error) => batch.failed(item, error.noted_in("record.error.message")),
            }
        }
        let (model, mut buffer, now) = (model(&mut self.desk)?, Vec::new(), session::now());
        for (item, samples, count) in &read {
            let is_historical = u128::from(now.abs_diff(item.entry_date())) > self.historical_after.as_millis();
            let mut source = BufReader::with_capacity(samples.len().min(8192) as usize, samples.reader()?);
            for _ in 0..*count {
                session.add(Sample::read(&mut source, &mut buffer)?, is_historical, model);
                if session.unconfirmed > WINDOW {
                    session.confirm().await?;
                }
            }
            if is_historical {
                self.catch_up = Some(Instant::now());
            }
        }
        session.finish(model);
        session.confirm().await?;
        model.save();
        self.catch_up = self.catch_up.map(|_| Instant::now() + QUIET);
        batch.all_delivered(read.into_iter().map(|(item, ..)| item), PublishSparkplug::SUCCESS);
        Ok(())
    }

    async fn idle(&mut self, session: &mut Session) -> Result<()> {
        loop {
            session.listen().await?;
            session.announce(model(&mut self.desk)?);
            match self.catch_up.filter(|_| session.host != Host::Awaited) {
                None => session.talker.changed().await,
                Some(due) if timeout_at(due, session.talker.changed()).await.is_ok() => {}
                Some(_) => {
                    self.catch_up = None;
                    session.catch_up(model(&mut self.desk)?);
                }
            }
        }
    }

    async fn close(&mut self, mut session: Session) {
        session.die().await;
    }
}
