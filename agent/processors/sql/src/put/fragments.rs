//! Holds the fragments of a transaction until all are there.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use weir_api::ErrorKind;
use weir_api::prelude::*;

use super::{Putter, Verdicts};

const MOST_FRAGMENTS: usize = 100_000;

struct Group {
    count: usize,
    held: BTreeMap<i64, Held>,
    since: Instant,
}

pub struct Fragments {
    putter: Arc<Mutex<Putter>>,
    success: Route,
    /// Whether the flow connects `retry`.
    retries_elsewhere: bool,
    batch_size: usize,
    timeout: Option<Duration>,
    groups: BTreeMap<String, Group>,
}

/// The identifier, index and count of an item that is one of several.
fn place(item: &Item) -> Result<Option<(String, i64, usize)>> {
    let (Some(id), Some(count)) = (item.get("fragment.identifier"), item.get("fragment.count")) else {
        return Ok(None);
    };
    match (item.get("fragment.index").and_then(|index| index.parse().ok()), count.parse()) {
        (_, Ok(1)) => Ok(None),
        (Some(index), Ok(count @ 2..=MOST_FRAGMENTS)) => Ok(Some((id.into_owned(), index, count))),
        _ => Err(Error::invalid(format!(
            "`fragment.index` must be a number, and `fragment.count` 1 to {MOST_FRAGMENTS}"
        ))),
    }
}

impl Fragments {
    pub(super) fn task(putter: Putter, batch_size: usize, timeout: Option<Duration>, setup: &Setup<'_>) -> Task {
        let (success, retries_elsewhere) = (putter.success, putter.retry.is_some_and(|route| setup.is_wired(route)));
        let putter = Arc::new(Mutex::new(putter));
        Task::worker(Self { putter, success, retries_elsewhere, batch_size, timeout, groups: BTreeMap::new() })
    }

    fn due(&self, group: &Group) -> Option<Instant> {
        if group.held.len() == group.count { Some(group.since) } else { group.since.checked_add(self.timeout?) }
    }

    /// An error means that the undecided items stay queued.
    async fn put(
        &self,
        session: &mut Session,
        mut items: Vec<Item>,
        how: fn(&mut Putter, &mut [Item]) -> Verdicts,
    ) -> Result<()> {
        if items.is_empty() {
            return Ok(());
        }
        let putter = Arc::clone(&self.putter);
        let ((verdicts, setback), items) = blocking(move || (how(&mut putter.lock(), &mut items), items)).await;
        let is_cut_short = verdicts.len() < items.len();
        for (item, verdict) in items.into_iter().zip(verdicts) {
            match verdict {
                Ok(()) => session.deliver(item, self.success),
                Err(error) if error.kind() != ErrorKind::Invalid && !self.retries_elsewhere => return Err(error),
                Err(error) => session.fail(item, error),
            }
        }
        if is_cut_short {
            Err(setback.unwrap_or_else(|| Error::unavailable("a statement must be retried")))
        } else {
            Ok(())
        }
    }

    async fn end_due_groups(&mut self, session: &mut Session) -> Result<()> {
        let is_due = |this: &Self, group| this.due(group).is_some_and(|due| due <= Instant::now());
        let due: Vec<_> =
            self.groups.iter().filter(|(_, group)| is_due(self, group)).map(|(id, _)| id.clone()).collect();
        for id in due {
            let group = &self.groups[&id];
            let items = session.recall(&group.held.values().copied().collect::<Vec<_>>()).await?;
            if items.len() == group.count {
                self.put(session, items, as_one).await?;
            } else {
                let error = Error::invalid(format!("only {} of {} fragments came in time", items.len(), group.count));
                items.into_iter().for_each(|item| session.fail(item, error.clone()));
            }
            self.groups.remove(&id);
        }
        Ok(())
    }

    async fn advance(&mut self, session: &mut Session) -> Result<()> {
        self.end_due_groups(session).await?;
        let mut single = Vec::new();
        for item in session.take(self.batch_size) {
            match place(&item) {
                Ok(None) => single.push(item),
                Err(error) => session.fail(item, error),
                Ok(Some((id, index, count))) => {
                    self.put(session, std::mem::take(&mut single), Putter::each).await?;
                    let group =
                        self.groups.entry(id).or_insert(Group { count, held: BTreeMap::new(), since: Instant::now() });
                    if group.count != count || group.held.contains_key(&index) {
                        session.fail(
                            item,
                            Error::invalid("its `fragment.index` is taken, or its `fragment.count` differs"),
                        );
                        continue;
                    }
                    group.held.insert(index, session.hold(item));
                    if group.held.len() == count {
                        session.commit();
                        self.end_due_groups(session).await?;
                    }
                }
            }
        }
        self.put(session, single, Putter::each).await
    }
}

fn as_one(putter: &mut Putter, items: &mut [Item]) -> Verdicts {
    let pool = putter.pool.clone();
    let verdict = pool.lease(putter.time_limit).and_then(|mut lease| match putter.together(&mut lease, items) {
        Ok(()) => Ok(Ok(())),
        Err(error) => putter.judge(&mut lease, &mut items[0], error).map(Err),
    });
    verdict.map_or_else(|setback| (Vec::new(), Some(setback)), |verdict| (vec![verdict; items.len()], None))
}

impl Worker for Fragments {
    async fn work(&mut self, session: &mut Session) -> Result<()> {
        if let Err(error) = self.advance(session).await {
            session.back_off(error);
        }
        Ok(())
    }

    fn deadline(&self) -> Option<Instant> {
        self.groups.values().filter_map(|group| self.due(group)).min()
    }
}
