//! Runs a sink: an outage is a pause that keeps the order, but one item never blocks a queue.

use std::future::pending;
use std::time::{Duration, Instant};

use weir_api::host::{AnySink, Host, Step};
use weir_api::{Batch, Error, ErrorKind, Item, ItemId, Result};

use super::backoff::Backoff;
use super::batches::leaves_its_queue;
use super::metering::Metering;
use super::pace::Pace;
use super::portion::Portion;
use super::unless_stopping;
use crate::host::TaskHost;

/// How often the verdicts of a sink that is still at work are committed.
const COMMIT_EVERY: Duration = Duration::from_millis(20);
/// While none come, as from a silent server, they are looked for less and less often.
const COMMIT_AT_LEAST_EVERY: Duration = Duration::from_millis(500);
/// After this many error replies to one item, a later one is tried to see whose fault it is.
const REFUSALS_BEFORE_PROBE: u32 = 5;
/// For this long after an item was found at fault, the next is probed at its first refusal.
const WARY_FOR: Duration = Duration::from_secs(300);
const DEEPEST_PROBE: usize = 1024;
const PROBE_MEMORY: usize = 4 * 1024 * 1024;
/// After fewer in a row, live items are still live.
const SETBACKS_OF_AN_OUTAGE: u32 = 3;
const PAUSE_BEFORE_ALARM: Duration = Duration::from_secs(1);

struct Driver<'a> {
    sink: Box<dyn AnySink>,
    host: &'a TaskHost,
    portion: Portion,
    /// The item that was refused last, and how often in a row.
    refused: (ItemId, u32),
    /// How many items the next probe skips. It grows, to get past a run of bad ones.
    depth: usize,
    wary_until: Option<Instant>,
    /// The latest items that were set aside.
    set_aside: heapless::HistoryBuf<ItemId, 64>,
}

/// What came of one call of the sink.
#[derive(Default)]
struct Outcome {
    has_delivered: bool,
    delivered_bytes: u64,
    has_verdict: bool,
    /// The first error that leaves items waiting, and the item that met it.
    setback: Option<(Option<Item>, Error)>,
}

pub async fn run(sink: Box<dyn AnySink>, host: &TaskHost) -> Result<()> {
    let (metering, set_aside, portion) = (Metering::new(host), heapless::HistoryBuf::new(), Portion::default());
    let driver = Driver { sink, host, portion, refused: Default::default(), depth: 1, wary_until: None, set_aside };
    metering.around(driver.run(&metering)).await
}

impl Driver<'_> {
    async fn run(mut self, metering: &Metering<'_>) -> Result<()> {
        let host = self.host;
        let (mut pace, mut backoff, mut setbacks) = (Pace::of(&host.wiring.node), Backoff::default(), 0);
        loop {
            self.follow_up().await?;
            let input = async {
                tokio::select! {
                    biased;
                    () = pace.start_with_input(host) => true,
                    () = metering.hang_up.notified() => false,
                }
            };
            let Some(has_input) = self.idle_until(input).await else { break };
            if !has_input {
                self.sink.close().await;
                continue;
            }
            let mut items = Vec::new();
            host.take_portion(pace.batch(self.sink.batch_size()), |hurried| self.portion.bytes(hurried), &mut items);
            if items.is_empty() {
                continue;
            }
            let setback = match self.attempt(items).await.setback {
                Some((Some(item), error)) if error.kind() == ErrorKind::Refused => self.examine(item, error).await,
                other => other.map(|(_, error)| error),
            };
            metering.settle();
            host.return_undecided();
            pace.end();
            setbacks = if setback.is_some() { SETBACKS_OF_AN_OUTAGE.min(setbacks + 1) } else { 0 };
            match setback {
                Some(error) if error.kind() == ErrorKind::Fatal => return Err(error),
                Some(error) if !host.stopping().is_cancelled() => {
                    if setbacks == SETBACKS_OF_AN_OUTAGE {
                        host.fall_behind();
                    }
                    host.stalled(&error);
                    self.back_off(backoff.after(host, &error), &error).await;
                }
                _ => {}
            }
        }
        self.sink.close().await;
        Ok(())
    }

    /// Lets the sink do what had to wait until its verdicts were safe.
    async fn follow_up(&mut self) -> Result<()> {
        let (host, mut backoff) = (self.host, Backoff::default());
        if self.sink.has_follow_up() {
            host.set_behind(true);
            unless_stopping(host, host.checkpoint(true)).await;
        }
        while self.sink.has_follow_up() && !host.stopping().is_cancelled() {
            let outcome = self.sink.follow_up().await;
            host.commit(&mut Vec::new());
            match outcome {
                Ok(()) => host.worked(),
                Err(error) => super::back_off(host, &mut backoff, error).await?,
            }
        }
        host.set_behind(false);
        Ok(())
    }

    /// A new alarm ends the pause early, but not before the time that the flow or the destination asked for.
    async fn back_off(&mut self, pause: Duration, error: &Error) {
        let asked = self.host.wiring.node.yield_period.max(error.requested_wait()).unwrap_or_default();
        let (alarm, least) = (self.host.next_alarm(), tokio::time::Instant::now() + asked.max(PAUSE_BEFORE_ALARM));
        let hurried = async {
            alarm.await;
            tokio::time::sleep_until(least).await;
        };
        self.idle_until(tokio::time::timeout(pause, hurried)).await;
    }

    /// Keeps the link alive while waiting. Returns `None` if the agent is stopping.
    async fn idle_until<T>(&mut self, future: impl Future<Output = T>) -> Option<T> {
        let idle = async {
            if let Err(error) = self.sink.idle().await {
                self.host.report(&error.to_string());
            }
            pending().await
        };
        let either = async {
            tokio::select! {
                // A link that has ended is noticed before it is used.
                biased;
                never = idle => never,
                result = future => result,
            }
        };
        unless_stopping(self.host, either).await
    }

    async fn attempt(&mut self, items: Vec<Item>) -> Outcome {
        let (bytes, start) = (items.iter().map(weight).sum(), Instant::now());
        let batch = Batch::new(items, self.host.stopping().clone());
        let mut verdicts = Verdicts { batch: &batch, host: self.host, outcome: Outcome::default() };
        let mut delivery = self.sink.deliver(&batch);
        let mut pause = COMMIT_EVERY;
        let result = loop {
            match tokio::time::timeout(pause, &mut delivery).await {
                Ok(result) => break result,
                Err(_) if verdicts.commit() => pause = COMMIT_EVERY,
                Err(_) => pause = (pause * 2).min(COMMIT_AT_LEAST_EVERY),
            }
        };
        drop(delivery);
        // Before the last verdicts empty the queue, so that the agent never looks idle in between.
        self.host.set_behind(self.sink.has_follow_up());
        verdicts.commit();
        let mut outcome = std::mem::take(&mut verdicts.outcome);
        match result {
            Err(error) if outcome.setback.is_none() || error.kind() == ErrorKind::Fatal => {
                outcome.setback = Some((None, error));
            }
            Ok(()) if !outcome.has_verdict => outcome.setback = Some((None, Error::unavailable("nothing was sent"))),
            _ => {}
        }
        match outcome.setback {
            None => self.portion.delivered(outcome.delivered_bytes, start.elapsed()),
            Some(_) => self.portion.failed(bytes, start.elapsed()),
        }
        outcome
    }

    /// Finds out whether a refusal is the item's fault. Returns the error to back off for, if there is one.
    async fn examine(&mut self, item: Item, error: Error) -> Option<Error> {
        if self.set_aside.contains(&item.id()) {
            self.put_aside(&item, &error);
            return None;
        }
        if self.refused.0 != item.id() {
            (self.refused, self.depth) = ((item.id(), 0), 1);
        }
        self.refused.1 += 1;
        let is_wary = self.wary_until.is_some_and(|until| Instant::now() < until);
        if !is_wary && self.refused.1 < REFUSALS_BEFORE_PROBE {
            return Some(error);
        }
        self.host.return_undecided();
        let mut skipped = self.take_for_probe();
        self.depth = if skipped.len() > self.depth { (self.depth * 2).min(DEEPEST_PROBE) } else { 1 };
        let probe = skipped.pop().filter(|_| !skipped.is_empty());
        let Some(probe) = probe else { return Some(error) };
        if !self.attempt(vec![probe]).await.has_delivered {
            return Some(error);
        }
        // The destination works, so whatever it refuses now is at fault itself.
        for item in skipped {
            match self.attempt(vec![item]).await.setback {
                None => {}
                Some((Some(item), error)) if error.kind() == ErrorKind::Refused => self.put_aside(&item, &error),
                Some((_, error)) => return Some(error),
            }
        }
        None
    }

    fn take_for_probe(&self) -> Vec<Item> {
        let mut items = Vec::new();
        loop {
            let before = items.len();
            self.host.take(self.depth + 1 - before, &mut items);
            let is_enough = items.len() > 1 && items.iter().map(Item::footprint).sum::<usize>() > PROBE_MEMORY;
            if is_enough || items.len() == before || items.len() > self.depth {
                return items;
            }
        }
    }

    fn put_aside(&mut self, item: &Item, error: &Error) {
        self.host.report(&format!("an item is set aside, to be retried alone: {error}"));
        self.host.commit(&mut vec![Step::Penalize(item.ticket())]);
        if !self.set_aside.contains(&item.id()) {
            self.set_aside.write(item.id());
        }
        self.wary_until = Some(Instant::now() + WARY_FOR);
    }
}

/// About what an item takes on the wire.
fn weight(item: &Item) -> u64 {
    item.len().max(item.footprint() as u64)
}

/// Commits a batch's verdicts, and does so once more when dropped: neither a panic nor the stop deadline makes
/// the sink repeat what it has delivered.
struct Verdicts<'a> {
    batch: &'a Batch,
    host: &'a TaskHost,
    outcome: Outcome,
}

impl Verdicts<'_> {
    /// Returns whether there were any.
    fn commit(&mut self) -> bool {
        let mut steps = self.batch.take_verdicts();
        if steps.is_empty() {
            // The sink's state may say how far it has got with a large item.
            self.host.commit(&mut steps);
            return false;
        }
        let waits = |step: &mut Step| matches!(step, Step::Fail(_, error) if !leaves_its_queue(self.host, error));
        for step in steps.extract_if(.., waits) {
            if let Step::Fail(item, error) = step {
                self.outcome.setback.get_or_insert((Some(item), error));
            }
        }
        self.outcome.has_verdict = true;
        let delivered =
            steps.iter().filter_map(|step| if let Step::Deliver(item, _) = step { Some(item) } else { None });
        if let Some(bytes) = delivered.map(weight).reduce(|one, other| one + other) {
            self.outcome.delivered_bytes += bytes;
            self.outcome.has_delivered = true;
            self.host.worked();
        }
        self.host.commit(&mut steps);
        true
    }
}

impl Drop for Verdicts<'_> {
    fn drop(&mut self) {
        self.commit();
    }
}
