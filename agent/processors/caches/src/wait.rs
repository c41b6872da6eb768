//! Wait.

mod lines;

use std::num::NonZeroU64;
use std::time::Instant;

use tokio::sync::watch;
use weir_api::prelude::*;

use self::lines::{Leaver, Lines, Round, Waiter};
use crate::cache::{Cache, key_of, update};
use crate::client::{CacheChoice, Client, SIGNALS, batch_size, wall_clock};
use crate::put_distributed_map_cache::Precedence;
use crate::signal::{IDENTIFIER, Signal, Terms};

const START: &str = "wait.start.timestamp";
/// So that no sum of times overflows.
const LONGEST: Duration = Duration::from_secs(30 * 365 * 24 * 3600);

/// Keeps items until a Notify has raised their signal, or until they expire.
///
/// Waiting items stay queued, and those of other signals pass them. A local cache wakes the processor, and a signal is
/// used up in the commit that releases its items. A remote one is polled, and a signal is used up only once the release is
/// on disk: a power cut in between, or another agent that waits for the same signal, can release more items than were
/// signalled, but never fewer. See [State and caches](../state-and-caches.md).
///
/// Unlike in NiFi, an item that is kept upstream does not get `wait.start.timestamp`, so its time starts again with the
/// agent; and one that comes back over `wait` rests before it goes round again. Signals in the form of NiFi 1.1 are not read.
#[derive(Processor)]
#[processor(serial)]
#[route(success, "The signal has come.")]
#[route(wait, "It has not. Connect this back to the processor. It is not used in the mode `keep`.")]
#[route(expired, "The item has waited too long.")]
#[route(
    failure,
    "The identifier is empty, a count is no number, or the cache holds something else under the identifier."
)]
#[writes("wait.start.timestamp", "On `wait`: when the item first came, in milliseconds since 1970.")]
#[writes("wait.counter.NAME", "Each counter of the signal, and `total`, before any of it was used up.")]
#[inert("Wait Buffer Count", "all waiting items of a signal are looked at together", unless = "1")]
pub struct Wait {
    /// Names the signal.
    #[property(alias = "release-signal-id")]
    release_signal_identifier: Expr,
    /// The count that releases.
    #[property(default = "1")]
    target_signal_count: Expr<NonZeroU64>,
    /// The counter to look at, if not the total of all.
    #[property]
    signal_counter_name: Option<Expr>,
    /// How many items each target count releases. With 0, all pass while the count is reached, and it is not used up.
    #[property(name = "Releasable FlowFile Count", default = "1")]
    releasable_count: Expr<u32>,
    /// How long an item waits at most.
    #[property(default = "10 min")]
    expiration_duration: Duration,
    #[property(flatten)]
    cache: CacheChoice,
    /// Whether an attribute of the signal replaces one that the item has.
    #[property(default = "keeporiginal")]
    attribute_copy_mode: Precedence,
    /// Where items wait.
    #[property(default = "wait", native_default = "keep")]
    wait_mode: WaitMode,
    /// How often a remote cache is asked for a signal, and how long an item rests that has come back over `wait`.
    #[property(default = "1 sec")]
    wait_penalty_duration: Duration,
}

#[derive(Clone, Copy, PartialEq, Choice)]
enum WaitMode {
    /// They are sent to `wait`.
    #[choice(name = "wait", alias = "Transfer to wait relationship")]
    Transfer,
    /// They stay in their queue.
    #[choice(name = "keep", alias = "Keep in the upstream connection")]
    Keep,
}

struct Gate {
    settings: Wait,
    client: Client,
    contents: Contents,
    batch_size: usize,
    lines: Lines,
    /// Of a local cache.
    changes: Option<watch::Receiver<()>>,
    /// The releases that have yet to be taken off their signals.
    debts: Vec<(String, Vec<Terms>)>,
}

impl Build for Wait {
    fn build(mut self, setup: &mut Setup<'_>) -> Result<Task> {
        if self.wait_mode == WaitMode::Keep {
            setup.remove_route(Self::WAIT);
        }
        self.expiration_duration = self.expiration_duration.min(LONGEST);
        self.wait_penalty_duration = self.wait_penalty_duration.clamp(Duration::from_millis(10), LONGEST);
        let client = Client::new(self.cache.distributed_cache_service.take(), SIGNALS);
        let (contents, batch_size, (lines, changes, debts)) = (setup.contents(), batch_size(setup), Default::default());
        Ok(Task::worker(Gate { settings: self, client, contents, batch_size, lines, changes, debts }))
    }
}

impl Wait {
    fn admit(&self, item: Item, lines: &mut Lines, session: &mut Session) {
        let read = || {
            let id = key_of(&self.release_signal_identifier, &item, IDENTIFIER)?.into_owned();
            let counter = self.signal_counter_name.as_ref().map(|name| name.text(&item)).transpose()?;
            let target = self.target_signal_count.get(&item)?.get().try_into().unwrap_or(i64::MAX);
            let releases = *self.releasable_count.get(&item)?;
            let start = item.get(START).map(|time| time.parse::<u64>()).transpose().or_invalid(START)?;
            Result::<_>::Ok((id, Terms { counter: counter.unwrap_or_default().into_owned(), target, releases }, start))
        };
        match read() {
            Ok((id, terms, start)) => {
                let (now, wall) = (Instant::now(), wall_clock());
                let waited = Duration::from_millis(wall.saturating_sub(start.unwrap_or(wall)));
                let expires = now + self.expiration_duration.saturating_sub(waited);
                let rest = start.map_or(Duration::ZERO, |_| self.wait_penalty_duration);
                let moves_on = (self.wait_mode == WaitMode::Transfer).then_some(now + rest);
                let (size, start) = (item.bytes().map_or(0, <[u8]>::len), start.unwrap_or(wall));
                lines.join(id, Waiter { held: session.hold(item), terms, size, start, expires, moves_on });
            }
            Err(error) => fail(item, error, session),
        }
    }

    fn pass_on(&self, mut item: Item, leaver: Leaver, session: &mut Session) {
        let route = match leaver.route {
            Ok(route) => route,
            Err(error) => return fail(item, error, session),
        };
        match route {
            Self::WAIT => item.set(START, leaver.start.to_string()),
            _ => item.remove(START),
        }
        if let Some(signal) = leaver.signal {
            for (name, value) in signal.attributes.iter().filter(|(name, _)| *name != "uuid") {
                if self.attribute_copy_mode == Precedence::Replace || item.get(name).is_none() {
                    item.set(name, value);
                }
            }
            for (name, count) in signal.counts.iter().map(|(name, count)| (&**name, *count)) {
                item.set(&format!("wait.counter.{name}"), count.to_string());
            }
            item.set("wait.counter.total", signal.total().to_string());
        }
        session.send(item, route);
    }
}

fn fail(mut item: Item, error: Error, session: &mut Session) {
    item.remove(START);
    session.fail(item, error.penalize(true));
}

/// Takes releases off their signals. A debt is tried once: paying it twice would swallow a signal.
fn settle(debts: &mut Vec<(String, Vec<Terms>)>, cache: &mut dyn Cache) -> Result<()> {
    while let Some((id, _)) = debts.last() {
        // While the cache does not answer, the debt can still be kept.
        cache.contains(id.as_bytes())?;
        let Some((id, releases)) = debts.pop() else { break };
        update(cache, id.as_bytes(), &mut |entry| {
            let Some(mut signal) = entry.map(Signal::parse).transpose()? else { return Ok(None) };
            releases.iter().for_each(|terms| _ = signal.release(terms));
            Ok((!signal.is_spent()).then(|| signal.encode()))
        })?;
    }
    Ok(())
}

impl Gate {
    /// Settles the debts, and reads the signals.
    async fn ask_remote(&mut self, ids: Vec<String>, session: &mut Session) -> Result<Vec<Option<Vec<u8>>>> {
        let (mut access, mut debts) = (self.client.open(&self.contents).await?, std::mem::take(&mut self.debts));
        let entries;
        (entries, self.debts, access) = blocking(move || {
            let cache = access.cache();
            let entries = settle(&mut debts, cache).and_then(|()| read(&ids, cache));
            (entries, debts, access)
        })
        .await;
        self.client.commit(access, session);
        entries
    }

    async fn let_go(&mut self, Round { leavers, debts, .. }: Round, session: &mut Session) -> Result<()> {
        let held: Vec<_> = leavers.iter().map(|leaver| leaver.held).collect();
        for (item, leaver) in session.recall(&held).await?.into_iter().zip(leavers) {
            self.settings.pass_on(item, leaver, session);
        }
        self.debts.extend(debts);
        Ok(())
    }

    async fn local_round(&mut self, session: &mut Session) -> Result<()> {
        let mut access = self.client.open(&self.contents).await?;
        let round = self.lines.look(read(&self.lines.next_ids(), access.cache())?, None);
        self.let_go(round, session).await?;
        settle(&mut self.debts, access.cache())?;
        self.client.commit(access, session);
        Ok(())
    }

    /// The inner error is an outage.
    async fn remote_round(&mut self, session: &mut Session) -> Result<Result<()>> {
        let round = match self.ask_remote(self.lines.next_ids(), session).await {
            Ok(entries) => self.lines.look(entries, Some(self.settings.wait_penalty_duration)),
            Err(error) => return Ok(Err(error)),
        };
        self.let_go(round, session).await?;
        if self.debts.is_empty() {
            return Ok(Ok(()));
        }
        session.checkpoint(true).await;
        Ok(self.ask_remote(Vec::new(), session).await.map(drop))
    }
}

fn read(ids: &[String], cache: &mut dyn Cache) -> Result<Vec<Option<Vec<u8>>>> {
    let get = |id: &String| match cache.get(id.as_bytes()) {
        // It is no signal, and fails its items as any other such entry does.
        Err(error) if error.kind() == weir_api::ErrorKind::Invalid => Ok(Some(Vec::new())),
        other => other,
    };
    ids.iter().map(get).collect()
}

impl Worker for Gate {
    async fn work(&mut self, session: &mut Session) -> Result<()> {
        tokio::task::yield_now().await;
        let local = self.client.local(&self.contents)?;
        let before = std::mem::replace(&mut self.changes, local.as_ref().map(|(map, _)| map.watch()));
        let is_flushing = session.should_flush();
        self.lines.wake(is_flushing || before.is_some_and(|changes| changes.has_changed().unwrap_or(true)));
        for item in session.take(self.batch_size) {
            self.settings.admit(item, &mut self.lines, session);
        }
        session.commit();
        loop {
            if local.is_some() {
                self.local_round(session).await?;
            } else if let Err(outage) = self.remote_round(session).await? {
                session.back_off(outage);
                return Ok(());
            }
            if !is_flushing || !self.lines.has_work() {
                return Ok(());
            }
        }
    }

    fn deadline(&self) -> Option<Instant> {
        self.lines.deadline()
    }

    async fn changed(&mut self) {
        match &mut self.changes {
            _ if self.lines.has_work() || !self.debts.is_empty() => {}
            Some(changes) if self.lines.deadline().is_some() => {
                drop(changes.changed().await);
                changes.mark_changed();
            }
            _ => std::future::pending().await,
        }
    }
}
