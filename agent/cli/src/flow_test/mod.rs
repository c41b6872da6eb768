//! Unit tests of a flow. `docs/testing-flows.md` is their manual.
//!
//! The flow is checked once, which shows the processors that deal with the outside ([`subject`]). For each case a copy
//! of its plan gets stand-ins for those ([`staging`], [`stand_ins`]), and runs in the real engine on an empty store.

pub mod file;
mod judging;
mod staging;
mod stand_ins;
pub mod subject;

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use weir_api::Item;
use weir_engine::status::{QueueKind, Status};
use weir_engine::{Agent, DEAD_LETTERS};
use weir_store::RealDisk;

use self::staging::{DEAD_LETTERS_PLACE, Spot};
pub use self::staging::{Staged, stage};

/// An item as a test gives or sees it.
#[derive(Clone, Default)]
pub struct Sample {
    pub content: Vec<u8>,
    pub attributes: BTreeMap<String, String>,
}

impl Sample {
    fn of(item: &Item) -> io::Result<Self> {
        let mut content = Vec::new();
        item.reader()?.read_to_end(&mut content)?;
        let attributes = item.attributes().map(|(name, value)| (name.to_owned(), value.into_owned()));
        Ok(Self { content, attributes: attributes.collect() })
    }
}

/// One way in which a case has failed.
pub struct Miss {
    /// In the test file.
    pub line: usize,
    pub message: String,
    pub details: Vec<String>,
}

/// Runs a case, and returns how it failed. The error is for trouble with the temporary store.
pub fn run(staged: &Staged, timeout: Duration, secrets: &[String]) -> Result<Vec<Miss>, weir_engine::Error> {
    let Staged { plan, stage, line, watches } = staged;
    let directory = tempfile::tempdir()?;
    let disk = Arc::new(RealDisk::open(directory.path())?);
    let (has_ended, status) = weir_engine::block_on(async {
        let agent = Agent::start(disk.clone(), plan)?;
        let has_ended = tokio::select! {
            () = agent.idle() => true,
            () = stage.refused.notified() => false,
            () = tokio::time::sleep(timeout) => false,
        };
        Ok::<_, weir_engine::Error>((has_ended, agent.stop().await?))
    })?;
    let miss = |message, details| Miss { line: *line, message, details };
    let mut misses = Vec::new();
    if let Some(refusal) = stage.refusal.lock().take() {
        misses.push(miss(refusal, Vec::new()));
    } else if !has_ended {
        misses.push(miss(format!("the flow is still busy after {timeout:?}"), Vec::new()));
    } else {
        let mut dead_letters = Vec::new();
        weir_engine::stored_items(disk, DEAD_LETTERS, |item| dead_letters.push(Sample::of(&item)))?;
        let dead_letters = dead_letters.into_iter().collect::<io::Result<Vec<_>>>()?;
        let mut seen = std::mem::take(&mut *stage.seen.lock());
        seen.insert(Spot::DeadLetters, dead_letters);
        for (spot, expectation) in watches {
            misses.extend(judging::judge(expectation, seen.get(spot).map_or(&[], Vec::as_slice), secrets));
        }
        let dead_letters = &seen[&Spot::DeadLetters];
        if !dead_letters.is_empty() && !watches.iter().any(|(spot, _)| *spot == Spot::DeadLetters) {
            let message = format!("there are dead letters, and the case expects none under `{DEAD_LETTERS_PLACE}`");
            misses.push(miss(message, judging::listed(dead_letters, secrets)));
        }
    }
    if let Some(last) = misses.last_mut() {
        last.details.extend(clues(&status).map(|clue| judging::hide(&clue, secrets)));
    }
    Ok(misses)
}

/// What may explain a failure.
fn clues(status: &Status) -> impl Iterator<Item = String> {
    let faults = status.faults.iter().map(|fault| format!("note: {}: {}", fault.component, fault.message));
    let queues = status.queues.iter().filter(|queue| queue.kind == QueueKind::Connection && queue.items > 0);
    let queues = queues.map(|queue| format!("note: {} left in the queue `{}`", queue.items, queue.name));
    let drops = status.ledger.dropped.iter().map(|(cause, count)| format!("note: {count} dropped: {cause}"));
    faults.chain(queues).chain(drops)
}
