//! Runs a splitter. Few parts are committed together with their input. Many go on in batches, under back pressure,
//! while the input stays queued; the state says how far that got, so that a restart does not repeat them.

use std::io;

use serde::{Deserialize, Serialize};
use weir_api::host::{Host, Replay, Step};
use weir_api::{Classify, Item, Parts, Result, Route, Splitter, blocking};

use super::batches::{Batches, commit_early, is_quick, leaves_its_queue};
use crate::host::TaskHost;

const BATCH_MEMORY: usize = 256 * 1024;

/// The parts of one input that were committed. They are skipped only if they come out the same again.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Sent {
    input: (u64, u64),
    parts: u64,
    checksum: u32,
}

pub async fn run(mut splitter: Box<dyn Splitter>, host: &TaskHost) -> Result<()> {
    let mut batches = Batches::new(host);
    let (mut items, mut steps, mut parts) = (Vec::new(), Vec::new(), Parts::new(host.contents()));
    while batches.take(&mut items).await {
        let (mut setback, mut memory) = (None, 0);
        for mut item in items.drain(..) {
            let (ticket, is_quick) = (item.ticket(), is_quick(&item, splitter.is_slow()));
            let result;
            if is_quick {
                result = splitter.split(&mut item, &mut parts);
            } else {
                let split = move || (splitter.split(&mut item, &mut parts), item, parts, splitter);
                (result, item, parts, splitter) = blocking(split).await;
            }
            let route = match result {
                Ok(route) => route,
                Err(error) if leaves_its_queue(host, &error) => {
                    parts.clear();
                    steps.push(Step::Reject(ticket, error));
                    continue;
                }
                Err(error) => {
                    setback = Some(error);
                    break;
                }
            };
            match parts.drain(|part, route| steps.push(Step::Send(part, route))) {
                Some(size) => memory += size,
                None => match send_in_batches(&item, &mut parts, &mut steps, host).await {
                    Ok(true) => memory = BATCH_MEMORY,
                    unfinished => {
                        setback = unfinished.err();
                        break;
                    }
                },
            }
            steps.push(route.map_or(Step::Consume(ticket), |route| Step::Send(item.with_ticket(ticket), route)));
            if !is_quick || memory >= BATCH_MEMORY {
                memory = 0;
                if !commit_early(host, &mut steps) {
                    break;
                }
                host.room(true).await;
            }
        }
        parts.clear();
        batches.end(&mut steps, setback).await?;
    }
    Ok(())
}

/// Returns false if the agent stopped first.
async fn send_in_batches(input: &Item, parts: &mut Parts, steps: &mut Vec<Step>, host: &TaskHost) -> Result<bool> {
    const DOING: &str = "cannot read the parts back";
    let (state, key) = (host.state(), format!("#split/{}", host.task()));
    let mut sent = Sent { input: (input.id().run, input.id().serial), ..Sent::default() };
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
            let (part, route) = part.inspect_err(|_| state.set(&key, &sent)).or_unavailable(DOING)?;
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
