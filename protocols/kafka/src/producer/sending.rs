//! Getting the batches to their leaders.
//!
//! A batch is numbered when it is sent, counting on from the last one that was accepted. So one that is sent again has
//! the same number, which lets the broker drop a repeat, and a rejected one leaves no gap.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::join_all;

use super::{Batch, Line, Producer, Topic};
use crate::cluster::Retries;
use crate::connection::{Api, Connection};
use crate::records::{HEADER_SIZE, Stamp};
use crate::transaction::new_identity;
use crate::wire::{malformed, millis, put_topics};
use crate::{Address, Code, Codec, Error, Partition, Put, Reader, Received, Result};

const PRODUCE: Api = Api(0, 5);
/// The same, with leave to use Zstandard.
const PRODUCE_ZSTD: Api = Api(0, 7);
/// A broker recognises a repeat among this many of a producer's batches.
const MOST_IN_FLIGHT: usize = 5;
const SPARE_BATCHES: usize = 4;
const SPARE_BYTES: usize = 1024 * 1024;

/// A topic's handle and a partition's index.
type Place = (usize, usize);

/// The requests for one broker. Each has at most one batch of a partition, given by its position in the line.
type Plan = Vec<Vec<(Place, usize)>>;

impl Producer {
    /// Sends all that waits, until each message is accepted or rejected.
    pub async fn flush(&mut self) -> Result<()> {
        let patience = self.cluster.access.patience;
        let (mut retries, mut has_failed) = (Retries::new(patience), false);
        while self.lines().next().is_some() {
            match self.round(std::mem::take(&mut has_failed)).await {
                Ok(()) => retries = Retries::new(patience),
                Err(error) => has_failed = retries.after(error).await.map(|()| true)?,
            }
        }
        self.waiting_bytes = 0;
        self.topics.iter_mut().for_each(|topic| topic.turn = (topic.turn + 1) % topic.lines.len());
        Ok(())
    }

    /// Those that have batches.
    fn lines(&self) -> impl Iterator<Item = (Place, &Line)> {
        let topics = self.topics.iter().enumerate();
        let all =
            topics.flat_map(|(handle, it)| it.lines.iter().enumerate().map(move |(at, line)| ((handle, at), line)));
        all.filter(|(_, line)| !line.batches.is_empty())
    }

    fn partition(&self, (topic, index): Place) -> Partition {
        Partition::new(&self.topics[topic].name, index as i32)
    }

    async fn round(&mut self, has_failed: bool) -> Result<()> {
        if has_failed {
            self.find_leaders().await?;
        }
        self.identify().await?;
        self.compress().await?;
        let plans = self.plan();
        let mut links: Vec<_> =
            plans.keys().map(|it| (self.cluster.take_idle(it), self.requests.pop().unwrap_or_default())).collect();
        let exchanges = plans.iter().zip(&mut links).map(|((leader, plan), link)| self.exchange(leader, plan, link));
        let outcomes = join_all(exchanges).await;
        for (connection, request) in links {
            connection.into_iter().for_each(|connection| self.cluster.keep(connection));
            if request.capacity() <= SPARE_BYTES {
                self.requests.push(request);
            }
        }

        let leaderless = self.lines().find(|(_, line)| line.leader.is_none());
        let mut fault =
            leaderless.map(|(place, _)| Error::from(Code::LEADER_NOT_AVAILABLE).about(self.partition(place)));
        // What follows a batch that failed is sent again, whatever was said about it.
        let mut halted = BTreeSet::new();
        for (verdicts, outcome) in outcomes {
            for (place, code) in verdicts {
                if halted.contains(&place) {
                    continue;
                } else if let Code::NONE | Code::DUPLICATE_SEQUENCE_NUMBER = code {
                    self.accept(place);
                    continue;
                }
                halted.insert(place);
                fault = self.refuse(place, code).err().or(fault);
            }
            fault = outcome.err().or(fault);
        }
        fault.map_or(Ok(()), Err)
    }

    async fn find_leaders(&mut self) -> Result<()> {
        let names: Vec<_> = self.topics.iter().map(|topic| topic.name.clone()).collect();
        let mut described = self.cluster.topics(Some(&names), true).await?;
        for topic in &mut self.topics {
            let leaders = described.remove(&topic.name).and_then(Result::ok).unwrap_or_default();
            topic.lines.iter_mut().zip(leaders).for_each(|(line, leader)| line.leader = leader);
        }
        Ok(())
    }

    async fn identify(&mut self) -> Result<()> {
        let identity = match (self.identity, &mut self.transactions) {
            (Some(identity), _) => identity,
            (None, Some(transactions)) => transactions.new_identity(&mut self.cluster).await?,
            (None, None) if self.settings.is_idempotent => new_identity(&mut self.cluster).await?,
            (None, None) => return Ok(()),
        };
        self.identity = Some(identity);
        let partitions = self.lines().filter(|_| self.is_transactional()).map(|(it, _)| self.partition(it)).collect();
        match &mut self.transactions {
            Some(transactions) => transactions.enlist(&mut self.cluster, identity, partitions).await,
            None => Ok(()),
        }
    }

    async fn compress(&mut self) -> Result<()> {
        let Some(codec) = self.settings.codec else { return Ok(()) };
        let batches = self.topics.iter_mut().flat_map(|topic| &mut topic.lines).flat_map(|line| &mut line.batches);
        for batch in batches.filter(|batch| batch.packed.is_none()) {
            let plain = std::mem::take(&mut batch.records);
            let work = move || (codec.compress(&plain), plain);
            let is_slow = codec == Codec::Gzip;
            let (packed, plain) =
                if is_slow { tokio::task::spawn_blocking(work).await.map_err(Error::other)? } else { work() };
            (batch.packed, batch.records) = (Some(packed.map_err(Error::other)?), plain);
        }
        Ok(())
    }

    fn plan(&self) -> BTreeMap<Address, Plan> {
        let mut plans = BTreeMap::<Address, (Plan, [usize; MOST_IN_FLIGHT])>::new();
        for (place, line) in self.lines() {
            let Some(leader) = &line.leader else { continue };
            let (plan, sizes) = plans.entry(leader.clone()).or_default();
            // Without numbers, a batch could overtake one that has to be sent again.
            let depth = if line.is_known && self.identity.is_some() { MOST_IN_FLIGHT } else { 1 };
            let mut requests = 0..MOST_IN_FLIGHT;
            for (position, batch) in line.batches.iter().enumerate().take(depth) {
                let size = HEADER_SIZE + batch.payload().len();
                let has_room =
                    |&request: &usize| sizes[request] == 0 || sizes[request] + size <= self.settings.request_size;
                let Some(request) = requests.find(has_room) else { break };
                plan.resize_with(plan.len().max(request + 1), Vec::new);
                plan[request].push((place, position));
                sizes[request] += size;
            }
        }
        plans.into_iter().map(|(leader, (plan, _))| (leader, plan)).collect()
    }

    /// Sends every request before it reads the first answer. The connection is left in `link` if it is still good.
    async fn exchange(
        &self,
        leader: &Address,
        plan: &Plan,
        (link, request): &mut (Option<Connection>, Vec<u8>),
    ) -> (Vec<(Place, Code)>, Result<()>) {
        let mut verdicts = Vec::new();
        let talk = async {
            let mut connection = match link.take() {
                Some(connection) => connection,
                None => Connection::open(&self.cluster.access, leader).await?,
            };
            let is_zstd = self.settings.codec == Some(Codec::Zstd);
            if is_zstd && !connection.speaks(PRODUCE_ZSTD) {
                return Err(Error::from(Code::UNSUPPORTED_COMPRESSION_TYPE).about(leader));
            }
            for batches in plan {
                connection.begin(if is_zstd { PRODUCE_ZSTD } else { PRODUCE }, request);
                self.write_request(batches, request);
                connection.send(request).await?;
            }
            for batches in plan {
                if self.settings.acks == 0 {
                    connection.expect_nothing();
                    verdicts.extend(batches.iter().map(|(place, _)| (*place, Code::NONE)));
                    continue;
                }
                let answer = connection.receive(Duration::ZERO).await?;
                let (mut answer, mut codes) = (Reader(&answer), BTreeMap::new());
                answer.topics(|topic, index, answer| {
                    codes.insert((topic, index as usize), answer.code()?);
                    answer.take(24).map(drop)
                })?;
                // In the older version, a broker that throttles us holds its answer back instead.
                if let throttle @ 1.. = answer.count()?
                    && is_zstd
                {
                    tokio::time::sleep(Duration::from_millis(throttle as u64)).await;
                }
                for &((topic, index), _) in batches {
                    let code = codes.get(&(&*self.topics[topic].name, index)).ok_or_else(malformed)?;
                    verdicts.push(((topic, index), *code));
                }
            }
            *link = Some(connection);
            Ok(())
        };
        let outcome = talk.await;
        (verdicts, outcome)
    }

    fn write_request(&self, batches: &[(Place, usize)], request: &mut Vec<u8>) {
        request.optional_string(self.transactions.as_ref().map(|transactions| transactions.id()));
        request.i16(self.settings.acks).i32(millis(self.cluster.access.timeout));
        let entries = batches.iter().map(|&(place, position)| (&*self.topics[place.0].name, (place, position)));
        put_topics(request, entries, |out, &((topic, index), position)| {
            let line = &self.topics[topic].lines[index];
            let (batch, sequence) =
                (&line.batches[position], line.batches.range(..position).fold(line.sequence, after));
            let stamp = Stamp {
                codec: self.settings.codec,
                is_transactional: self.is_transactional(),
                producer: self.identity.map(|identity| (identity, sequence)),
                count: batch.tags.len(),
            };
            stamp.write(batch.payload(), out.count(index));
        });
    }

    fn accept(&mut self, (topic, index): Place) {
        let line = &mut self.topics[topic].lines[index];
        let mut batch = line.batches.pop_front().expect("the batch was sent from this line");
        (line.sequence, line.is_known) = (after(line.sequence, &batch), true);
        if self.spare.len() < SPARE_BATCHES && batch.records.capacity() <= SPARE_BYTES {
            batch.records.clear();
            batch.tags.clear();
            self.spare.push(Batch { packed: None, ..batch });
        }
    }

    /// Halves a batch until the message at fault is alone. Fails if no message is at fault.
    fn refuse(&mut self, place: Place, code: Code) -> Result<()> {
        let error = Error::from(code).about(self.partition(place));
        if !code.blames_message() && code != Code::TOPIC_AUTHORIZATION_FAILED {
            return Err(error);
        }
        let Topic { lines, batch_size, .. } = &mut self.topics[place.0];
        let batches = &mut lines[place.1].batches;
        let batch = batches.pop_front().expect("the batch was sent from this line");
        if !code.blames_message() || batch.tags.len() == 1 {
            self.rejected.extend(batch.tags.chunk_by(u32::eq).map(|same| (same[0], error.clone())));
            return Ok(());
        }
        if code == Code::MESSAGE_TOO_LARGE {
            *batch_size = (batch.records.len() / 2).max(16 * 1024).min(*batch_size);
        }
        let (mut halves, mut records) = (<[Batch; 2]>::default(), Reader(&batch.records));
        for (position, tag) in batch.tags.iter().enumerate() {
            halves[position * 2 / batch.tags.len()].push(&Received::read(&mut records)?.message, *tag);
        }
        halves.into_iter().rev().for_each(|half| batches.push_front(half));
        Ok(())
    }
}

/// The sequence number that follows a batch.
fn after(sequence: i32, batch: &Batch) -> i32 {
    sequence.wrapping_add(batch.tags.len() as i32) & i32::MAX
}

impl Batch {
    fn payload(&self) -> &[u8] {
        self.packed.as_ref().unwrap_or(&self.records)
    }
}
