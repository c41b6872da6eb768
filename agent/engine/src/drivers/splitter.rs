//! Runs a splitter. Few parts are committed together with their input. Many go on in batches, under back pressure,
//! while the input stays queued; the state says how far that got, so that a restart does not repeat them.

use std::io;
use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};
use weir_api::host::{Host, Replay, Step, Ticket};
use weir_api::provenance::Descent;
use weir_api::{Classify, Error, Item, ItemId, Parts, Result, Route, Splitter, blocking};

use super::batches::{Batches, commit_early, leaves_its_queue};
use super::stretch::{Desk, Job};
use crate::host::TaskHost;

const BATCH_MEMORY: usize = 256 * 1024;

/// The parts of one input that were committed. They are skipped only if they come out the same again.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Sent {
    input: (u64, u64),
    parts: u64,
    checksum: u32,
}

struct Splitting {
    splitter: Box<dyn Splitter>,
    parts: Parts,
    /// Of the parts that are not yet committed.
    memory: usize,
}

enum Pause {
    Failed(Ticket, Error),
    /// The parts of this input wait in a file. The step is the input's own.
    Spilt(ItemId, Step),
    Full,
}

impl Job for Splitting {
    type Pause = Pause;

    fn is_slow(&self) -> bool {
        self.splitter.is_slow()
    }

    #[inline]
    fn decide(&mut self, mut item: Item, steps: &mut Vec<Step>) -> ControlFlow<Pause> {
        let ticket = item.ticket();
        let route = match self.splitter.split(&mut item, &mut self.parts) {
            Ok(route) => route,
            Err(error) => {
                self.parts.clear();
                return ControlFlow::Break(Pause::Failed(ticket, error));
            }
        };
        let id = item.id();
        let own = route.map_or(Step::Consume(ticket), |route| Step::Send(item.with_ticket(ticket), route));
        let Some(size) = self.parts.drain(|part, route| steps.push(Step::Send(part, route))) else {
            return ControlFlow::Break(Pause::Spilt(id, own));
        };
        steps.push(own);
        self.memory += size;
        if self.memory < BATCH_MEMORY { ControlFlow::Continue(()) } else { ControlFlow::Break(Pause::Full) }
    }
}

pub async fn run(splitter: Box<dyn Splitter>, host: &TaskHost) -> Result<()> {
    let mut batches = Batches::new(host);
    let mut desk = Desk::new(Splitting { splitter, parts: Parts::new(host.contents()), memory: 0 });
    while batches.take(&mut desk.items).await {
        let mut setback = None;
        while setback.is_none() && !desk.items.is_empty() {
            let stretch;
            (desk, stretch) = desk.work().await;
            let is_due = stretch.was_slow || matches!(stretch.pause, Some(Pause::Spilt(..) | Pause::Full));
            match stretch.pause {
                Some(Pause::Failed(ticket, error)) if leaves_its_queue(host, &error) => {
                    desk.steps.push(Step::Reject(ticket, error));
                }
                Some(Pause::Failed(_, error)) => setback = Some(error),
                Some(Pause::Spilt(input, own)) => {
                    match send_in_batches(input, &mut desk.job.parts, &mut desk.steps, host).await {
                        Ok(true) => desk.steps.push(own),
                        Ok(false) => break,
                        Err(error) => setback = Some(error),
                    }
                }
                Some(Pause::Full) | None => {}
            }
            if is_due && setback.is_none() {
                desk.job.memory = 0;
                if !commit_early(host, &mut desk.steps) {
                    break;
                }
                host.room(true).await;
            }
        }
        desk.items.clear();
        desk.job.parts.clear();
        desk.job.memory = 0;
        batches.end(&mut desk.steps, setback).await?;
    }
    Ok(())
}

/// Returns false if the agent stopped first.
async fn send_in_batches(input: ItemId, parts: &mut Parts, steps: &mut Vec<Step>, host: &TaskHost) -> Result<bool> {
    const DOING: &str = "cannot read the parts back";
    let (state, key) = (host.state(), format!("#split/{}", host.task()));
    let mut sent = Sent { input: (input.run, input.serial), ..Sent::default() };
    let mut replay = parts.replay().or_unavailable(DOING)?;
    if let Some(before) = state.get::<Sent>(&key)?.filter(|before| before.input == sent.input) {
        let skipped;
        (skipped, replay) = blocking(move || (skip(&mut replay, before), replay)).await;
        sent = if skipped.or_unavailable(DOING)? { before } else { sent };
    }
    loop {
        let mut memory = 0;
        while memory < BATCH_MEMORY {
            let Some(part) = replay.next() else {
                state.remove(&key);
                return Ok(true);
            };
            let (mut part, route) = part.inspect_err(|_| state.set(&key, &sent)).or_unavailable(DOING)?;
            part.set_descent((Descent::Child, input));
            sent.add(&part, route);
            memory += part.footprint();
            steps.push(Step::Send(part, route));
        }
        state.set(&key, &sent);
        if !commit_early(host, steps) {
            return Ok(false);
        }
        host.room(true).await;
    }
}

/// Moves past the parts that were sent before, if they are the same.
fn skip(replay: &mut Replay, before: Sent) -> io::Result<bool> {
    let mut seen = Sent { input: before.input, ..Sent::default() };
    while seen.parts < before.parts
        && let Some((part, route)) = replay.next().transpose()?
    {
        seen.add(&part, route);
        part.recycle();
    }
    if seen != before {
        replay.rewind()?;
    }
    Ok(seen == before)
}

impl Sent {
    fn add(&mut self, part: &Item, route: Route) {
        let mut checksum = crc32fast::Hasher::new_with_initial(self.checksum);
        checksum.update(&(part.len() << 16 | u64::from(route.0)).to_le_bytes());
        checksum.update(part.bytes().unwrap_or_default());
        (self.parts, self.checksum) = (self.parts + 1, checksum.finalize());
    }
}
