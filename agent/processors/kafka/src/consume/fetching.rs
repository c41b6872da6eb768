//! Reading the assigned partitions, from all their leaders at once.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;

use futures_util::future::join_all;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::sleep;
use weir_api::prelude::*;
use weir_kafka::{Access, Address, Cluster, Code, FetchSettings, Fetched, Partition};

use super::items::Shaper;
use super::member::Uncommitted;

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A fetch that brings less has caught up.
const TRICKLE: usize = 64 * 1024;

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Reset {
    /// At the oldest message.
    #[choice(name = "earliest", alias = "smallest")]
    Earliest,
    /// After the newest. That offset is committed at once, so that later messages are not missed.
    #[choice(name = "latest", alias = "largest")]
    Latest,
    /// Nowhere: it is a fault.
    #[choice(name = "none")]
    Refuse,
}

pub struct Reading {
    pub access: Arc<Access>,
    pub fetch: FetchSettings,
    pub reset: Reset,
    /// How long to let messages gather, if they are joined.
    pub gathering: Option<Duration>,
    pub shaper: Shaper,
}

struct Fault {
    error: weir_kafka::Error,
    /// Whether the same thing worked a moment ago.
    is_new: bool,
}

/// Safe to cancel: a position moves only together with the commit of its messages.
pub struct Fetcher<'a> {
    pub reading: &'a Reading,
    pub uncommitted: &'a Uncommitted,
    pub intake: &'a Intake,
    pub positions: RefCell<BTreeMap<Partition, Option<i64>>>,
}

impl Fetcher<'_> {
    /// After a fault the other partitions are read on for a while, and then the leaders are looked up again.
    pub async fn run(&self) -> Infallible {
        let mut pause = SHORTEST_PAUSE;
        loop {
            let (faults, mut noticed) = unbounded_channel::<Fault>();
            let supervise = async {
                let Some(Fault { error, is_new }) = noticed.recv().await else { return };
                pause = if is_new { SHORTEST_PAUSE } else { LONGEST_PAUSE.min(pause * 2) };
                if !error.code.is_passing() || pause > SHORTEST_PAUSE * 2 {
                    self.intake.report(error);
                }
                sleep(pause).await;
            };
            let read = async {
                if let Err(error) = self.read_all(&faults).await {
                    _ = faults.send(Fault { error, is_new: false });
                }
                pending().await
            };
            tokio::select! {
                () = supervise => {}
                never = read => return never,
            }
        }
    }

    async fn read_all(&self, faults: &UnboundedSender<Fault>) -> weir_kafka::Result<()> {
        let cluster = || Cluster::new(Arc::clone(&self.reading.access));
        let positions = self.positions.borrow().clone();
        if positions.is_empty() {
            self.intake.ready();
            return Ok(());
        }
        let mut first = cluster();
        let (leaders, leaderless) = first.by_leader(positions).await?;
        leaderless.into_iter().for_each(|error| _ = faults.send(Fault { error, is_new: false }));
        let clusters = std::iter::once(first).chain(std::iter::repeat_with(cluster));
        let read = |((leader, positions), mut cluster)| async move {
            let mut is_new = false;
            if let Err(error) = self.read(&mut cluster, &leader, positions, faults, &mut is_new).await {
                _ = faults.send(Fault { error, is_new });
            }
        };
        join_all(leaders.into_iter().zip(clusters).map(read)).await;
        Ok(())
    }

    async fn read(
        &self,
        cluster: &mut Cluster,
        leader: &Address,
        known: BTreeMap<Partition, Option<i64>>,
        faults: &UnboundedSender<Fault>,
        has_worked: &mut bool,
    ) -> weir_kafka::Result<()> {
        let (mut intake, mut answer) = (self.intake.clone(), Vec::new());
        let mut lost: Vec<_> = known.iter().filter(|(_, at)| at.is_none()).map(|(it, _)| it.clone()).collect();
        let mut positions: Vec<_> = known.into_iter().filter_map(|(it, at)| Some((it, at?))).collect();
        loop {
            match (lost.first(), self.reading.reset) {
                (None, _) => {}
                (Some(partition), Reset::Refuse) => {
                    let error =
                        weir_kafka::Error::other("the group has no valid offset, and Auto Offset Reset is `none`");
                    _ = faults.send(Fault { error: error.about(partition), is_new: false });
                }
                (Some(_), reset) => {
                    for (partition, at) in
                        cluster.ends(leader, &lost, reset == Reset::Earliest, self.reading.fetch).await?
                    {
                        self.advance(&partition, at, None);
                        positions.push((partition, at));
                    }
                }
            }
            lost.clear();
            if positions.is_empty() {
                return Ok(());
            }
            intake.room().await;
            // The first answer comes at once, to show that all is well.
            let wait = if *has_worked { self.reading.fetch.wait } else { Duration::ZERO };
            let fetched =
                cluster.fetch(leader, &positions, FetchSettings { wait, ..self.reading.fetch }, &mut answer).await?;
            let (size, mut is_sound) = (fetched.iter().map(Fetched::size).sum::<usize>(), true);
            for mut fetched in fetched {
                let Some(index) = positions.iter().position(|(it, _)| *it == fetched.partition) else { continue };
                let (partition, mut position) = positions.remove(index);
                match self.take_in(&mut fetched, &mut position, &mut intake).await {
                    // To the back, so that a busy partition does not starve the others.
                    Ok(true) => positions.push((partition, position)),
                    Ok(false) => positions.insert(index, (partition, position)),
                    Err(error) if error.code == Code::OFFSET_OUT_OF_RANGE => {
                        intake.report(format_args!("{partition} no longer has offset {position}"));
                        is_sound = false;
                        lost.push(partition);
                    }
                    Err(error) => {
                        is_sound = false;
                        let is_new = *has_worked && error.code.is_passing();
                        _ = faults.send(Fault { error: error.about(partition), is_new });
                    }
                }
            }
            if !std::mem::replace(has_worked, true) && is_sound {
                intake.ready();
            }
            answer = Vec::new();
            if let Some(time) = self.reading.gathering.filter(|_| (1..TRICKLE).contains(&size)) {
                sleep(time).await;
            }
        }
    }

    /// Returns whether there was anything.
    async fn take_in(
        &self,
        fetched: &mut Fetched<'_>,
        position: &mut i64,
        intake: &mut Intake,
    ) -> weir_kafka::Result<bool> {
        fetched.code.check()?;
        let (shaper, partition, start) = (&self.reading.shaper, fetched.partition.clone(), *position);
        let (common, mut has_more) = (shaper.attributes_of(&partition), true);
        while has_more {
            let (mut messages, mut size, before, mut outcome) = (Vec::new(), 0, *position, Ok(true));
            while matches!(outcome, Ok(true)) && !shaper.is_enough(messages.len(), size) {
                outcome = fetched.next_batch(position, |received| {
                    size += received.message.size() as u64;
                    messages.push(shaper.message(&common, received));
                });
            }
            let items = shaper.items(messages).await.map_err(weir_kafka::Error::other)?;
            let has_items = !items.is_empty();
            for (item, fault) in items {
                match fault {
                    None => intake.push(item, super::ConsumeKafka::SUCCESS),
                    Some(error) => intake.reject(item, error),
                }
            }
            if *position > before {
                self.advance(&partition, *position, has_items.then(|| intake.commit()));
                intake.room().await;
            }
            has_more = outcome?;
        }
        Ok(*position > start)
    }

    fn advance(&self, partition: &Partition, position: i64, receipt: Option<Receipt>) {
        self.positions.borrow_mut().insert(partition.clone(), Some(position));
        self.uncommitted.advance(partition, position, receipt);
    }
}
