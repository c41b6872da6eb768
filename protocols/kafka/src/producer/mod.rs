//! Gathering messages into batches, one line of them for each partition.

mod placement;
mod sending;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use self::placement::Placement;
use crate::cluster::Retries;
use crate::records::Identity;
use crate::transaction::Transactions;
use crate::{Access, Address, Cluster, Code, Codec, Error, Message, Result};

/// After this long the partitions of a topic are counted again.
const METADATA_AGE: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub struct ProducerSettings {
    /// -1 for all replicas.
    pub acks: i16,
    pub is_idempotent: bool,
    /// The transactional id, and how long a transaction may stay open.
    pub transactions: Option<(String, Duration)>,
    pub codec: Option<Codec>,
    /// The most bytes in a batch of several messages.
    pub batch_size: usize,
    /// The most bytes in a request of several batches.
    pub request_size: usize,
}

#[derive(Default)]
struct Batch {
    records: Vec<u8>,
    /// The caller's tag for each record.
    tags: Vec<u32>,
    /// `records`, compressed.
    packed: Option<Vec<u8>>,
}

#[derive(Default)]
struct Line {
    leader: Option<Address>,
    batches: VecDeque<Batch>,
    /// The sequence number of the first batch.
    sequence: i32,
    /// A broker takes any number from a producer that it does not know yet, so until then only one batch is sent.
    is_known: bool,
}

struct Topic {
    name: String,
    lines: Vec<Line>,
    described: Instant,
    /// Picks the partition of messages without a key.
    turn: usize,
    /// Shrinks when the topic turns out to allow less.
    batch_size: usize,
}

/// Drop it after an error of [`flush`](Self::flush) or [`end`](Self::end), or a cancellation.
pub struct Producer {
    cluster: Cluster,
    settings: ProducerSettings,
    identity: Option<Identity>,
    transactions: Option<Transactions>,
    topics: Vec<Topic>,
    waiting_bytes: usize,
    rejected: Vec<(u32, Error)>,
    spare: Vec<Batch>,
    requests: Vec<Vec<u8>>,
}

impl Producer {
    /// It connects when it has to.
    pub fn new(access: Arc<Access>, settings: ProducerSettings) -> Self {
        let transactions = settings.transactions.clone().map(|(id, timeout)| Transactions::new(id, timeout));
        let (identity, topics, waiting_bytes, rejected, spare, requests) = Default::default();
        let cluster = Cluster::new(access);
        Self { cluster, settings, identity, transactions, topics, waiting_bytes, rejected, spare, requests }
    }

    /// The handle of a topic that is known, which serves until the next [`end`](Self::end).
    #[inline]
    pub fn topic(&self, name: &str) -> Option<usize> {
        self.topics.iter().position(|topic| topic.name == name)
    }

    /// Makes a topic known. After an error the producer is still of use.
    pub async fn describe(&mut self, name: &str) -> Result<usize> {
        let is_allowed = |letter: u8| letter.is_ascii_alphanumeric() || b"._-".contains(&letter);
        if !(1..250).contains(&name.len()) || !name.bytes().all(is_allowed) {
            return Err(Error::from(Code::INVALID_TOPIC_EXCEPTION).about(format_args!("topic `{name:.250}`")));
        }
        let mut retries = Retries::new(self.cluster.access.patience);
        let leaders = loop {
            let described = self.cluster.topics(Some(&[name.to_owned()]), true).await;
            match described.and_then(|mut all| all.remove(name).ok_or_else(crate::wire::malformed)?) {
                Ok(leaders) => break leaders,
                Err(error) => retries.after(error).await?,
            }
        };
        self.topics.push(Topic {
            name: name.to_owned(),
            lines: leaders.into_iter().map(|leader| Line { leader, ..Line::default() }).collect(),
            described: Instant::now(),
            turn: fastrand::u16(..).into(),
            batch_size: self.settings.batch_size.min(self.settings.request_size),
        });
        Ok(self.topics.len() - 1)
    }

    /// Queues a message. It fails only for a partition that the topic lacks.
    #[inline]
    pub fn add(&mut self, topic: usize, placement: Placement, message: &Message<'_>, tag: u32) -> Result<()> {
        let topic = &mut self.topics[topic];
        let (index, size) = (placement.pick(message.key, topic)?, message.size());
        let batches = &mut topic.lines[index].batches;
        if batches.back().is_none_or(|batch| batch.records.len() + size > topic.batch_size) {
            batches.push_back(self.spare.pop().unwrap_or_default());
        }
        let batch = batches.back_mut().expect("there is a batch with room");
        batch.push(message, tag);
        self.waiting_bytes += size + 8;
        Ok(())
    }

    /// About the bytes that were added since the last flush.
    pub fn waiting_bytes(&self) -> usize {
        self.waiting_bytes
    }

    pub fn is_transactional(&self) -> bool {
        self.transactions.is_some()
    }

    /// Flushes, and returns the tags of the messages that were rejected, with the reason. A transaction is committed
    /// if `commits` and there are none, and otherwise aborted.
    pub async fn end(&mut self, commits: bool) -> Result<Vec<(u32, Error)>> {
        self.flush().await?;
        if let Some((transactions, identity)) = self.transactions.as_mut().zip(self.identity) {
            transactions.end(&mut self.cluster, identity, commits && self.rejected.is_empty()).await?;
        }
        if self.topics.iter().any(|topic| topic.described.elapsed() > METADATA_AGE) {
            // Sequence numbers go with the topics, and so the identity must too.
            self.topics.clear();
            self.identity = None;
        }
        Ok(std::mem::take(&mut self.rejected))
    }
}

impl Batch {
    #[inline]
    fn push(&mut self, message: &Message<'_>, tag: u32) {
        message.write_record(self.tags.len(), &mut self.records);
        self.tags.push(tag);
    }
}
