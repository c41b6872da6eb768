//! Takes puts to their regions, and follows regions that move.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::{sleep, timeout};

use crate::locator::{Locator, without_server};
use crate::multi::{self, Share};
use crate::rpc::Servers;
use crate::{Error, ErrorKind, Options, Put, Result, Table};

/// The waits between attempts, in pauses, as in HBase's own client. The last one repeats.
const BACK_OFF: [u32; 8] = [1, 2, 3, 5, 10, 20, 40, 100];
/// A move or a split is no outage, so it is waited for however few retries the options allow.
const DISPLACED_RETRIES: u32 = 8;
/// A cluster has this table if it enforces visibility labels.
const LABELS: &str = "hbase:labels";

pub struct Client {
    servers: Servers,
    locator: Locator,
    /// Tables that were waited for in vain. Until one takes a put, it is not waited for again, as that delays others.
    closed: BTreeSet<Table>,
}

/// The puts of one call, and what has come of them.
struct Work<'a> {
    puts: &'a [Put],
    verdicts: &'a mut [Option<Result<()>>],
    /// Puts that failed in company, perhaps through another's fault.
    suspects: Vec<usize>,
}

impl Client {
    /// Connections are made when they are needed.
    pub fn new(options: Arc<Options>) -> Self {
        Self { servers: Servers::new(options), locator: Locator::default(), closed: BTreeSet::new() }
    }

    /// Stores cells, with one request to each server, and gives each a verdict. Puts of one cell keep their order.
    ///
    /// `verdicts` starts as one `None` for each put and is filled as answers arrive, so a caller that cancels still
    /// learns what was stored. A put that fails for want of an answer may have been stored too.
    pub async fn put(&mut self, puts: &[Put], verdicts: &mut [Option<Result<()>>]) {
        let limit = self.servers.options.operation_timeout;
        let mut work = Work { puts, verdicts, suspects: Vec::new() };
        let outcome = timeout(limit, self.put_all(&mut work)).await;
        let late = |_| Err(Error::unavailable(format_args!("the cells were not stored within {limit:?}")));
        if let Err(error) = outcome.unwrap_or_else(late) {
            verdicts.iter_mut().filter(|verdict| verdict.is_none()).for_each(|open| *open = Some(Err(error.clone())));
        }
    }

    /// An error is the verdict on all puts that have none.
    async fn put_all(&mut self, work: &mut Work<'_>) -> Result<()> {
        self.locator.trim();
        for (put, verdict) in work.puts.iter().zip(&mut *work.verdicts) {
            *verdict = put.check(put.value.len() as u64, &self.servers.options).err().map(Err);
        }
        self.persist(work, (0..work.puts.len()).filter(|&put| work.verdicts[put].is_none()).collect()).await?;
        work.suspects.sort_unstable();
        for suspect in std::mem::take(&mut work.suspects) {
            self.persist(work, vec![suspect]).await?;
        }
        Ok(())
    }

    /// Tries until no put is left with a transient failure, or the retries are used up.
    async fn persist(&mut self, work: &mut Work<'_>, mut waiting: Vec<usize>) -> Result<()> {
        let (mut attempts, mut outages) = (0, 0);
        loop {
            let mut failures = self.attempt(work, &waiting).await;
            failures.sort_unstable_by_key(|(put, _)| *put);
            let outage = failures.iter().find(|(_, error)| error.kind() == ErrorKind::Unavailable);
            let Some((put, error)) = outage.or(failures.first()) else { return Ok(()) };
            let Options { retries, pause, .. } = *self.servers.options;
            outages += u32::from(outage.is_some());
            if outage.is_some() && outages > retries {
                return Err(error.clone());
            }
            let tables = failures.iter().map(|(put, _)| &work.puts[*put].table);
            let is_hopeless = attempts >= retries.max(DISPLACED_RETRIES)
                || (attempts > 0 && tables.clone().all(|table| self.closed.contains(table)));
            if outage.is_none() && is_hopeless {
                self.closed.extend(tables.cloned());
                let table = &work.puts[*put].table;
                return Err(error.clone().context(format_args!("the table `{table}` is disabled or not fully online")));
            }
            sleep(pause.saturating_mul(BACK_OFF[(attempts as usize).min(BACK_OFF.len() - 1)])).await;
            attempts += 1;
            waiting = failures.into_iter().map(|(put, _)| put).collect();
        }
    }

    /// Sends each waiting put once. Returns those that are worth sending again.
    async fn attempt(&mut self, work: &mut Work<'_>, waiting: &[usize]) -> Vec<(usize, Error)> {
        let mut again = Vec::new();
        let (shares, unplaced) = self.share_out(work.puts, waiting).await;
        for (put, error) in unplaced {
            if error.is_transient() {
                again.push((put, error));
            } else {
                work.verdicts[put] = Some(Err(error));
            }
        }
        let (servers, puts) = (&self.servers, work.puts);
        let mut answers: FuturesUnordered<_> = shares
            .chunk_by(|one, other| one.region.server == other.region.server)
            .map(|shares| async move { (shares, multi::send(servers, shares, puts).await) })
            .collect();
        while let Some((shares, answer)) = answers.next().await {
            let verdicts = answer.unwrap_or_else(|error| {
                self.locator.regions.forget(|region| region.server == shares[0].region.server);
                shares.iter().map(|share| vec![Err(error.clone()); share.puts.len()]).collect()
            });
            for (share, verdicts) in shares.iter().zip(verdicts) {
                if verdicts.iter().any(|verdict| verdict.as_ref().is_err_and(Error::is_transient)) {
                    self.locator.regions.forget(|region| region.name == share.region.name);
                }
                let has_stored = verdicts.iter().any(Result::is_ok);
                if has_stored {
                    self.closed.remove(&puts[share.puts[0]].table);
                }
                // A server fails all the puts of a region for one that is too large or has a malformed label.
                let is_in_doubt = waiting.len() > 1 && !has_stored;
                for (&put, verdict) in share.puts.iter().zip(verdicts) {
                    match verdict {
                        Err(error) if error.is_transient() => again.push((put, error)),
                        Err(error) if is_in_doubt && error.kind() != ErrorKind::NoSuchFamily => work.suspects.push(put),
                        verdict => work.verdicts[put] = Some(verdict),
                    }
                }
            }
        }
        again
    }

    /// Groups puts by region, with the regions of a server side by side. Also returns the puts that can go nowhere.
    async fn share_out(&mut self, puts: &[Put], waiting: &[usize]) -> (Vec<Share>, Vec<(usize, Error)>) {
        let has_labels = waiting.iter().any(|&put| puts[put].visibility.is_some());
        let labels = if has_labels { self.check_labels_are_enforced().await } else { Ok(()) };
        // Every look-up comes first. Otherwise a put might go to a stale place, and be overtaken by a later one.
        let mut outage = labels.clone().err().filter(|error| error.kind() == ErrorKind::Unavailable);
        let mut failures: BTreeMap<&Table, Error> = BTreeMap::new();
        for Put { table, row, .. } in waiting.iter().map(|&put| &puts[put]) {
            if outage.is_none()
                && !failures.contains_key(table)
                && let Err(error) = self.locator.locate(&self.servers, table, row).await
            {
                outage = (error.kind() == ErrorKind::Unavailable).then(|| error.clone());
                failures.insert(table, error);
            }
        }

        let (mut shares, mut unplaced) = (BTreeMap::new(), Vec::new());
        for &index in waiting {
            let Put { table, row, visibility, .. } = &puts[index];
            match (self.locator.regions.find(table, row), &labels) {
                // Puts without labels wait too, if that is needed to keep their order.
                (_, Err(error)) if visibility.is_some() || error.is_transient() => {
                    unplaced.push((index, error.clone()))
                }
                (Some(region), _) => {
                    let key = (&region.server.host, region.server.port, Arc::as_ptr(region));
                    let share = || Share { region: Arc::clone(region), puts: Vec::new() };
                    shares.entry(key).or_insert_with(share).puts.push(index);
                }
                (None, _) => {
                    let failure = failures.get(table).or(outage.as_ref());
                    unplaced.push((index, failure.cloned().unwrap_or_else(|| without_server(table))));
                }
            }
        }
        (shares.into_values().collect(), unplaced)
    }

    /// A cluster without the visibility coprocessor ignores labels, and would show the cell to everyone.
    async fn check_labels_are_enforced(&mut self) -> Result<()> {
        match self.locator.locate(&self.servers, &LABELS.parse()?, b"").await {
            Err(error) if error.kind() == ErrorKind::NoSuchTable => Err(Error::new(
                ErrorKind::Refused,
                format_args!("the cell has a visibility label, but the cluster does not enforce labels: {error}"),
            )),
            found => found,
        }
    }
}
