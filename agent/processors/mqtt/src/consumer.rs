//! Runs ConsumeMQTT: takes messages in while the flow has room, and acknowledges them as they become safe.

use std::{collections::VecDeque, future::pending, rc::Rc};

use tokio::{
    select,
    time::{Instant, sleep, sleep_until},
};
use weir_api::prelude::*;
use weir_mqtt::{Client, Mark, Qos, Subscriber, Subscription};

use crate::items::{Items, Unwritten};

/// The key of the filters that a broker's session may hold, the current one last.
const FILTERS: &str = "filters";
const MOST_FILTERS: usize = 16;
/// How long a stop waits for a connection that is being made.
const HANDSHAKE_AT_STOP: Duration = Duration::from_secs(1);

pub struct Consumer {
    pub client: Rc<Client>,
    pub filter: String,
    pub qos: Qos,
    pub most_outstanding: usize,
    pub has_one_broker: bool,
    pub state: State,
    pub contents: Contents,
    pub items: Items,
}

/// One connection, and the commits whose messages it has yet to acknowledge.
struct Link {
    subscriber: Subscriber,
    unsafe_commits: VecDeque<(Receipt, Mark)>,
    /// The engine knows that the broker is waiting for the last of them.
    urged: bool,
}

impl Listener for Consumer {
    async fn listen(&mut self, mut intake: Intake) -> Result<()> {
        let stopping = intake.stopping();
        let given_up = async {
            stopping.cancelled().await;
            // A handshake that is broken off counts as a crash at the broker, which then publishes the last will.
            sleep(HANDSHAKE_AT_STOP).await;
        };
        let subscriber = select! {
            subscriber = self.subscribe(&mut intake) => subscriber?,
            () = given_up => return Ok(()),
        };
        let mut link = Link { subscriber, unsafe_commits: VecDeque::new(), urged: false };
        let mut stopped = std::pin::pin!(stopping.cancelled());
        let mut ready = false;
        loop {
            let taken =
                if intake.has_room() { self.take_batch(&mut link, &mut intake).await } else { Ok(Progress::More) };
            let must_pause = match taken {
                Ok(progress) => progress == Progress::More,
                Err(error) => return link.part(Err(error)).await,
            };
            if !ready && link.subscriber.is_subscribed() {
                ready = true;
                intake.ready();
                self.forget_former_filters(&link, &mut intake);
            }
            // While we hold back, the silence is ours and not the broker's.
            let stall = link.subscriber.stalled_from().filter(|_| !must_pause && !link.urged);
            select! {
                biased;
                () = &mut stopped => break,
                () = link.oldest_is_safe() => link.acknowledge(),
                () = intake.room(), if must_pause => {}
                changed = link.subscriber.changed(), if !must_pause => changed.map_err(|error| link.fault(error))?,
                () = reached(stall) => link.urge(),
            }
        }
        loop {
            match self.take_batch(&mut link, &mut intake).await {
                Ok(Progress::More) => {}
                last => return link.part(last.map(drop)).await,
            }
        }
    }
}

async fn reached(moment: Option<Instant>) {
    match moment {
        // The timer would round up to its next millisecond.
        Some(moment) if moment <= Instant::now() => {}
        Some(moment) => sleep_until(moment).await,
        None => pending().await,
    }
}

impl Consumer {
    async fn subscribe(&mut self, intake: &mut Intake) -> Result<Subscriber> {
        let mut filters: Vec<String> = self.state.get(FILTERS)?.unwrap_or_default();
        if filters.last() != Some(&self.filter) {
            // The filter is on disk before the broker hears of it, or a crash could leave it subscribed for ever.
            filters.retain(|filter| *filter != self.filter);
            filters.push(self.filter.clone());
            filters.drain(..filters.len().saturating_sub(MOST_FILTERS));
            self.state.set(FILTERS, &filters);
            intake.commit().safe_soon().await;
        }
        let mut subscriber =
            Subscriber::connect(&self.client, self.most_outstanding).await.map_err(Error::unavailable)?;
        let obsolete = &filters[..filters.len() - 1];
        subscriber.subscribe(&Subscription { filter: &self.filter, qos: self.qos, obsolete });
        Ok(subscriber)
    }

    /// With several brokers they are kept, since another one may still hold them.
    fn forget_former_filters(&self, link: &Link, intake: &mut Intake) {
        if let Some(reason) = link.subscriber.objection() {
            let broker = link.subscriber.broker();
            intake.report(format_args!("{broker}: the broker refused to end a former topic filter: {reason}"));
        } else if self.has_one_broker {
            self.state.set(FILTERS, std::slice::from_ref(&self.filter));
            intake.commit();
        }
    }

    /// Commits the messages that have arrived, up to one batch.
    async fn take_batch(&mut self, link: &mut Link, intake: &mut Intake) -> Result<Progress> {
        let progress = loop {
            if intake.is_full() || self.items.is_full() {
                break Ok(Progress::More);
            }
            let unwritten = match link.subscriber.next_message() {
                Ok(Some(message)) => self.items.push(message, intake),
                Ok(None) => break Ok(Progress::CaughtUp),
                Err(error) => break Err(link.fault(error)),
            };
            if let Some(Unwritten { mut item, length, flaw }) = unwritten {
                let (contents, payload) = (self.contents.clone(), link.subscriber.take_payload(length));
                // If this fails, nothing since the last commit is marked, and the broker sends it again.
                let content = blocking(move || contents.copy(&payload[..])).await;
                item.set_content(content.or_unavailable("cannot store a large message")?);
                self.items.accept(item, flaw, intake);
                break Ok(Progress::More);
            }
        };
        self.items.finish_batch(intake).await;
        if let Some(mark) = link.subscriber.mark() {
            link.unsafe_commits.push_back((intake.commit(), mark));
            link.urged = false;
        } else if !intake.is_empty() {
            intake.commit();
        }
        progress
    }
}

impl Link {
    /// Acknowledges all that was committed, and says goodbye. After a fault that leaves the connection whole, such as
    /// a refused subscription, every retry would otherwise bring the same messages again.
    async fn part(mut self, outcome: Result<()>) -> Result<()> {
        if self.subscriber.is_open() {
            if let Some((last, _)) = self.unsafe_commits.back() {
                last.safe_soon().await;
            }
            self.acknowledge();
            self.subscriber.close().await;
        }
        outcome
    }

    async fn oldest_is_safe(&self) {
        match self.unsafe_commits.front() {
            Some((receipt, _)) => receipt.safe().await,
            None => pending().await,
        }
    }

    fn acknowledge(&mut self) {
        let safe = self.unsafe_commits.partition_point(|(receipt, _)| receipt.is_safe());
        if let Some((_, mark)) = self.unsafe_commits.drain(..safe).next_back() {
            mark.acknowledge();
        }
    }

    fn urge(&mut self) {
        self.urged = true;
        if let Some((receipt, _)) = self.unsafe_commits.back() {
            receipt.urge();
        }
    }

    fn fault(&self, error: weir_mqtt::Error) -> Error {
        Error::unavailable(error).context(self.subscriber.broker())
    }
}
