//! The processors that write, and the transactions that they share.

mod fragments;
mod plan;
mod put_database_record;
mod put_sql;

use std::sync::Arc;

use parking_lot::Mutex;
use weir_api::ErrorKind;
use weir_api::prelude::*;

pub use put_database_record::PutDatabaseRecord;
pub use put_sql::PutSql;

use crate::database::{Fault, Lease, Pool};

/// What an item does to the database.
trait Change: Send + 'static {
    /// It may leave its statements queued, and may be called again after they were undone.
    fn apply(&mut self, lease: &mut Lease<'_>, item: &mut Item) -> Result<()>;

    /// Whether the item's statement may end a transaction, or refuse to run in one.
    fn stands_alone(&self, _item: &Item) -> bool {
        false
    }

    /// Whether it runs SQL of the user's, which in MySQL may commit what other items did.
    fn needs_own_transaction(&self, item: &Item) -> bool {
        self.stands_alone(item)
    }

    /// Notes on an item why it failed.
    fn blame(&mut self, item: &mut Item, error: Error, fault: Option<Fault>) -> Error;
}

#[derive(Clone, Copy, Properties)]
struct Committing {
    /// Commits each statement by itself, which is slow. Tables without transactions, such as MyISAM's, need it, or
    /// else the neighbours of a failed item are stored twice.
    #[property(name = "Database Session AutoCommit", default = "false")]
    auto_commit: bool,
    /// An item that fails stays first in its queue, and holds it, instead of taking `failure` or `retry`.
    #[property(default = "false")]
    rollback_on_failure: bool,
}

struct Putter {
    pool: Service<Pool>,
    time_limit: Duration,
    committing: Committing,
    success: Route,
    /// `None` if an outage never takes an item from its queue.
    retry: Option<Route>,
    change: Box<dyn Change>,
}

/// The verdicts on the first items. An error that stops the rest in their queue comes beside them.
type Verdicts = (Vec<Result<()>>, Option<Error>);

impl Putter {
    /// All of the items, or none.
    fn together(&mut self, lease: &mut Lease<'_>, items: &mut [Item]) -> Result<()> {
        lease.take_fault();
        let is_bare = matches!(items, [item] if self.committing.auto_commit || self.change.stands_alone(item));
        let mut apply = |lease: &mut Lease<'_>| items.iter_mut().try_for_each(|item| self.change.apply(lease, item));
        if !is_bare {
            return lease.transaction(apply);
        }
        let (applied, flushed) = (apply(lease), lease.flush());
        applied.and(flushed)?;
        if lease.is_idle() { Ok(()) } else { Err(Error::invalid("the statement leaves a transaction open")) }
    }

    /// Decides what becomes of items that failed together: `Ok` is their verdict, and `Err` keeps them queued.
    fn judge(&mut self, lease: &mut Lease<'_>, item: &mut Item, error: Error) -> Result<Error> {
        let error = self.change.blame(item, error, lease.take_fault());
        match (error.kind(), self.retry) {
            _ if self.committing.rollback_on_failure => Err(Error::unavailable(error)),
            (ErrorKind::Invalid, _) => Ok(error),
            (_, Some(retry)) => Ok(error.via(retry)),
            (ErrorKind::Refused, None) => Ok(error),
            (_, None) => Err(error),
        }
    }

    /// Commits as many at once as it can, and halves a failed transaction until the guilty item is alone.
    fn each(&mut self, items: &mut [Item]) -> Verdicts {
        let (pool, mut verdicts, mut most) = (self.pool.clone(), Vec::new(), items.len());
        while verdicts.len() < items.len() {
            let mut lease = match pool.lease(self.time_limit) {
                Ok(lease) => lease,
                Err(error) => return (verdicts, Some(error)),
            };
            let rest = &mut items[verdicts.len()..];
            let joins = |item: &&Item| !self.committing.auto_commit && !self.change.needs_own_transaction(item);
            let count = rest.iter().take(most).take_while(joins).count().max(1);
            match self.together(&mut lease, &mut rest[..count]) {
                Ok(()) => {
                    verdicts.resize(verdicts.len() + count, Ok(()));
                    most = most.saturating_mul(2);
                }
                Err(error) if count > 1 && error.kind() != ErrorKind::Unavailable => most = count / 2,
                Err(error) => match self.judge(&mut lease, &mut rest[0], error) {
                    Ok(error) if error.kind() == ErrorKind::Invalid => verdicts.push(Err(error)),
                    Ok(error) => {
                        verdicts.push(Err(error));
                        break;
                    }
                    Err(error) => return (verdicts, Some(error)),
                },
            }
        }
        (verdicts, None)
    }

    fn task(self, batch_size: usize) -> Task {
        Task::sink(Putting { putter: Arc::new(Mutex::new(self)), batch_size })
    }
}

struct Putting {
    putter: Arc<Mutex<Putter>>,
    batch_size: usize,
}

impl Sink for Putting {
    type Link = ();

    fn batch_size(&self) -> usize {
        self.batch_size
    }

    async fn connect(&mut self) -> Result<()> {
        Ok(())
    }

    async fn deliver(&mut self, (): &mut (), batch: &Batch) -> Result<()> {
        let (putter, batch) = (Arc::clone(&self.putter), batch.clone());
        let deliver = move || {
            let (mut putter, mut items) = (putter.lock(), batch.rest());
            let (verdicts, setback) = putter.each(&mut items);
            for (item, verdict) in items.into_iter().zip(verdicts) {
                match verdict {
                    Ok(()) => batch.delivered(item, putter.success),
                    Err(error) => batch.failed(item, error),
                }
            }
            setback.map_or(Ok(()), Err)
        };
        blocking(deliver).await
    }
}
