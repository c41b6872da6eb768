//! Runs a processor that decides on each item by a cache.
//!
//! A local cache commits with the items. A remote one cannot, so a key is claimed before it is marked: the claim goes
//! into the processor's state and onto the disk, and leaves it with the commit that passes the item on. A claim that is
//! still there therefore says that the mark in the cache may be our own, of an attempt that never counted.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use weir_api::ErrorKind;
use weir_api::prelude::*;

use crate::cache::Cache;
use crate::client::{Access, Client, batch_size, wall_clock};

/// Slow work is committed after this long.
const SLICE: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
pub struct Claim {
    /// When the key was first claimed, in milliseconds since 1970.
    pub time: u64,
    /// An earlier attempt may have marked it.
    pub is_repeat: bool,
}

/// What a job has for one item.
pub struct Turn<'a> {
    pub cache: &'a mut dyn Cache,
    pub is_remote: bool,
    pub claim: Claim,
    /// New items, which go on unless there is an error.
    pub parts: Vec<(Item, Route)>,
}

pub trait Job: Send + 'static {
    /// What must be claimed before a remote cache is changed for this item.
    fn claim(&self, _item: &Item) -> Option<String> {
        None
    }

    /// Before an error it must have changed neither the item nor a local cache.
    fn decide(&mut self, item: &mut Item, turn: &mut Turn<'_>) -> Result<Route>;

    fn is_slow(&self, _item: &Item) -> bool {
        false
    }

    /// Whether changes for an item that has been decided are left for [`catch_up`](Self::catch_up).
    fn is_behind(&self) -> bool {
        false
    }

    /// Makes some of them. After an error it is no longer behind.
    fn catch_up(&mut self, _cache: &mut dyn Cache) -> Result<()> {
        Ok(())
    }
}

/// All that moves to another thread for slow work.
struct Desk {
    job: Box<dyn Job>,
    state: State,
    /// Each with the name of its claim.
    items: VecDeque<(Item, Option<String>)>,
    /// Each with the number of items that still need it.
    claims: BTreeMap<String, (Claim, usize)>,
    decided: Vec<(Item, Result<Route>)>,
}

impl Desk {
    /// Returns whether any claim is new.
    fn claim_all(&mut self) -> Result<bool> {
        let (now, mut is_any_new) = (wall_clock(), false);
        for (item, name) in &mut self.items {
            let Some(key) = self.job.claim(item) else { continue };
            let name = name.insert(format!("claim/{key}"));
            let earlier = self.state.get(name)?;
            if earlier.is_none() {
                self.state.set(name, &now);
                is_any_new = true;
            }
            let claim = Claim { time: earlier.unwrap_or(now), is_repeat: earlier.is_some() };
            self.claims.entry(name.clone()).or_insert((claim, 0)).1 += 1;
        }
        Ok(is_any_new)
    }

    fn is_slow(&self) -> bool {
        self.job.is_behind() || self.items.front().is_some_and(|(item, _)| self.job.is_slow(item))
    }

    /// Decides on items until it is time to commit.
    fn work(&mut self, access: &mut Access, may_block: bool) -> Result<()> {
        let (start, unclaimed) = (Instant::now(), Claim { time: wall_clock(), is_repeat: false });
        let (is_remote, cache) = (access.is_remote(), access.cache());
        loop {
            self.job.catch_up(cache)?;
            if cache.is_full() || if may_block { start.elapsed() > SLICE } else { self.is_slow() } {
                return Ok(());
            }
            let Some((mut item, name)) = self.items.pop_front() else { return Ok(()) };
            let claim = name.as_ref().and_then(|name| self.claims.get_mut(name));
            let mut turn =
                Turn { cache, is_remote, claim: claim.as_ref().map_or(unclaimed, |it| it.0), parts: Vec::new() };
            let outcome = match self.job.decide(&mut item, &mut turn) {
                Err(error) if error.kind() != ErrorKind::Invalid => return Err(error),
                outcome => outcome,
            };
            if let (Some((claim, users)), Some(name)) = (claim, &name) {
                (claim.is_repeat, *users) = (claim.is_repeat && outcome.is_err(), *users - 1);
                if *users == 0 {
                    self.state.remove(name);
                }
            }
            let parts = turn.parts.into_iter().filter(|_| outcome.is_ok());
            self.decided.extend(parts.map(|(part, route)| (part, Ok(route))));
            self.decided.push((item, outcome));
        }
    }
}

struct Runner {
    /// Away during slow work.
    desk: Option<Desk>,
    client: Client,
    contents: Contents,
    batch_size: usize,
}

pub fn task(job: Box<dyn Job>, client: Client, setup: &Setup<'_>) -> Task {
    let (items, claims, decided) = Default::default();
    let desk = Some(Desk { job, state: setup.state(), items, claims, decided });
    Task::worker(Runner { desk, client, contents: setup.contents(), batch_size: batch_size(setup) })
}

impl Worker for Runner {
    async fn work(&mut self, session: &mut Session) -> Result<()> {
        let mut desk = self.desk.take().expect("a worker that lost its desk is built anew");
        desk.claims.clear();
        desk.items.clear();
        desk.items.extend(session.take(self.batch_size).into_iter().map(|item| (item, None)));
        if self.client.local(&self.contents)?.is_none() && desk.claim_all()? {
            session.checkpoint(desk.items.len() > self.batch_size / 4).await;
        }
        while !desk.items.is_empty() || desk.job.is_behind() {
            let mut access = self.client.open(&self.contents).await?;
            let result;
            if access.is_remote() || desk.is_slow() {
                (result, desk, access) = blocking(move || (desk.work(&mut access, true), desk, access)).await;
            } else {
                result = desk.work(&mut access, false);
            }
            for (item, outcome) in desk.decided.drain(..) {
                match outcome {
                    Ok(route) => session.send(item, route),
                    Err(error) => session.fail(item, error),
                }
            }
            self.client.commit(access, session);
            if let Err(error) = result {
                session.back_off(error);
                break;
            }
        }
        self.desk = Some(desk);
        Ok(())
    }
}
