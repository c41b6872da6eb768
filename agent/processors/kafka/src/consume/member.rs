//! Keeping a place in the group, and committing what is safe.

use std::cell::RefCell;
use std::future::pending;
use std::sync::Arc;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout};
use weir_api::prelude::*;
use weir_kafka::{Cluster, Group, GroupSettings, Offsets, Partition, Retries};

use super::fetching::{Fetcher, Reading};

const COMMIT_PAUSE: Duration = Duration::from_millis(200);
const FAREWELL_TIME: Duration = Duration::from_secs(3);
/// How soon a topic that is missing is looked for again.
const MISSING_PAUSE: Duration = Duration::from_secs(15);

pub enum Topics {
    Named(Vec<String>),
    Matching(Regex),
}

pub struct Subscription {
    pub topics: Topics,
    pub creates_topics: bool,
    /// Present if the group does not share them out.
    pub partitions: Option<Vec<u16>>,
    pub commits: bool,
    pub heartbeat: Duration,
    pub metadata_age: Duration,
}

impl Subscription {
    /// The topics that exist, and why one is missing. It fails if there are none.
    async fn find(&self, cluster: &mut Cluster) -> weir_kafka::Result<(Vec<String>, Option<weir_kafka::Error>)> {
        let names = if let Topics::Named(names) = &self.topics { Some(&names[..]) } else { None };
        let (mut found, mut fault) = (Vec::new(), None);
        for (name, leaders) in cluster.topics(names, self.creates_topics).await? {
            match (&self.topics, leaders) {
                (Topics::Matching(pattern), _) if !pattern.matches(&name).unwrap_or_default() => {}
                (_, Ok(_)) => found.push(name),
                (_, Err(error)) => fault = Some(error),
            }
        }
        if found.is_empty() {
            return Err(fault.unwrap_or_else(|| weir_kafka::Error::other("no topic matches the pattern")));
        }
        Ok((found, fault))
    }
}

/// What the flow has taken in and the group does not know yet. It outlasts connections, so that a fault repeats nothing.
#[derive(Default)]
pub struct Uncommitted {
    taken: RefCell<Taken>,
    grown: Notify,
}

#[derive(Clone, Default)]
struct Taken {
    offsets: Offsets,
    /// Covers every message before those offsets.
    receipt: Option<Receipt>,
}

impl Uncommitted {
    pub fn advance(&self, partition: &Partition, offset: i64, receipt: Option<Receipt>) {
        let mut taken = self.taken.borrow_mut();
        taken.offsets.insert(partition.clone(), offset);
        taken.receipt = receipt.or(taken.receipt.take());
        self.grown.notify_one();
    }

    /// Waits for offsets that are safe. `awaited` keeps them over a cancellation, or a steady stream would starve it.
    async fn next_safe(&self, awaited: &mut Option<Taken>) {
        while awaited.is_none() {
            *awaited = Some(self.taken.borrow().clone()).filter(|taken| !taken.offsets.is_empty());
            if awaited.is_none() {
                self.grown.notified().await;
            }
        }
        if let Some(Taken { receipt: Some(receipt), .. }) = awaited {
            receipt.safe().await;
        }
    }

    async fn commit(&self, group: &mut Group, Taken { offsets, receipt }: Taken) -> weir_kafka::Result<()> {
        if let Some(receipt) = receipt.filter(|receipt| !receipt.is_safe()) {
            receipt.safe_soon().await;
        }
        if !offsets.is_empty() {
            group.commit(&offsets).await?;
        }
        self.taken.borrow_mut().offsets.retain(|partition, offset| offsets.get(partition) != Some(offset));
        Ok(())
    }
}

pub struct Member {
    group: Group,
    subscription: Subscription,
    reading: Reading,
    uncommitted: Uncommitted,
}

impl Listener for Member {
    async fn listen(&mut self, intake: Intake) -> Result<()> {
        let stopping = intake.stopping();
        while !stopping.is_cancelled() {
            let outcome = tokio::select! {
                outcome = self.generation(&intake) => outcome,
                () = stopping.cancelled() => break,
            };
            match outcome {
                Err(error) if !error.code.asks_to_rejoin() || self.subscription.partitions.is_some() => {
                    return Err(Error::unavailable(error));
                }
                // If the group has moved on already, whoever gets the partitions reads these messages again.
                _ => _ = timeout(self.reading.access.timeout, self.commit_all()).await,
            }
        }
        let farewell = async {
            let committed = self.commit_all().await;
            self.group.leave().await.and(committed)
        };
        if let Ok(Err(error)) = timeout(FAREWELL_TIME, farewell).await {
            intake.report(error);
        }
        Ok(())
    }
}

impl Member {
    pub fn new(group: GroupSettings, subscription: Subscription, reading: Reading) -> Self {
        let group = Group::new(Arc::clone(&reading.access), group);
        Self { group, subscription, reading, uncommitted: Uncommitted::default() }
    }

    async fn commit_all(&mut self) -> weir_kafka::Result<()> {
        let taken = self.uncommitted.taken.borrow().clone();
        if self.subscription.commits { self.uncommitted.commit(&mut self.group, taken).await } else { Ok(()) }
    }

    /// Reads one assignment, until it is time for another.
    async fn generation(&mut self, intake: &Intake) -> weir_kafka::Result<()> {
        let Self { group, subscription, reading, uncommitted } = self;
        let mut retries = Retries::new(reading.access.patience);
        let (topics, missing) = loop {
            match subscription.find(&mut group.cluster).await {
                Ok(found) => break found,
                Err(error) => retries.after(error).await?,
            }
        };
        let partitions = match &subscription.partitions {
            None => group.join(&topics).await?,
            Some(indexes) => {
                topics.iter().flat_map(|topic| indexes.iter().map(|&it| Partition::new(topic, it.into()))).collect()
            }
        };
        let mut positions = group.committed(&partitions).await?;
        {
            let taken = &mut uncommitted.taken.borrow_mut().offsets;
            taken.retain(|it, offset| partitions.contains(it) && positions.get(it) < Some(offset));
            positions.extend(taken.clone());
        }
        let positions = partitions.into_iter().map(|it| (positions.get(&it).copied(), it)).map(|(at, it)| (it, at));
        let fetcher = Fetcher { reading, uncommitted, intake, positions: RefCell::new(positions.collect()) };
        tokio::select! {
            never = fetcher.run() => match never {},
            outcome = keep_up(group, subscription, uncommitted, (&topics, missing.is_some()), intake) => outcome,
        }
    }
}

/// Sends heartbeats and commits, and returns when the topics have changed.
async fn keep_up(
    group: &mut Group,
    subscription: &Subscription,
    uncommitted: &Uncommitted,
    (topics, mut is_missing_one): (&[String], bool),
    intake: &Intake,
) -> weir_kafka::Result<()> {
    let (mut beaten, mut checked, mut commit_at) = (Instant::now(), Instant::now(), Instant::now());
    let mut awaited = None;
    loop {
        let age = if is_missing_one { MISSING_PAUSE.min(subscription.metadata_age) } else { subscription.metadata_age };
        let safe = async {
            if !subscription.commits {
                pending::<()>().await;
            }
            sleep_until(commit_at).await;
            uncommitted.next_safe(&mut awaited).await;
        };
        tokio::select! {
            () = safe => {
                uncommitted.commit(group, awaited.take().unwrap_or_default()).await?;
                commit_at = Instant::now() + COMMIT_PAUSE;
            }
            () = sleep_until(beaten + subscription.heartbeat), if subscription.partitions.is_none() => {
                group.heartbeat().await?;
                beaten = Instant::now();
            }
            () = sleep_until(checked + age) => {
                let (found, missing) = subscription.find(&mut group.cluster).await?;
                if found != topics || group.is_outdated().await? {
                    return Ok(());
                }
                (checked, is_missing_one) = (Instant::now(), missing.inspect(|fault| intake.report(fault)).is_some());
            }
        }
    }
}
