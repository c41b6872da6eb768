//! Bringing the items of a bin back, and passing them on.

use weir_api::ItemId;
use weir_api::prelude::*;

use crate::{Bin, Entry};

const ITEMS_PER_RECALL: usize = 512;
const BYTES_PER_RECALL: u64 = 1 << 20;
/// Items that were decided on stay in memory until the commit.
const BYTES_PER_COMMIT: usize = 4 << 20;

impl Bin {
    pub async fn fail(&self, error: Error, session: &mut Session) -> Result<()> {
        release(&self.entries, session, |session, item| session.fail(item, error.clone())).await
    }

    /// Sends the items to `original`, with any `merge.uuid`. Without a route they end here.
    pub async fn retire(&self, original: Option<Route>, merged: Option<ItemId>, session: &mut Session) -> Result<()> {
        let Some(original) = original else {
            self.entries.iter().for_each(|entry| session.consume(entry.held));
            return Ok(());
        };
        let uuid = merged.map(|id| id.to_string());
        let send = |session: &mut Session, mut item: Item| {
            uuid.iter().for_each(|uuid| item.set("merge.uuid", uuid));
            session.send(item, original);
        };
        release(&self.entries, session, send).await
    }

    /// Fails the items that are at fault, which are in the bin's order, and keeps the others. One fragment cannot
    /// leave its set, so with `defragment` the error is that of all.
    pub fn reject(&mut self, rejected: Vec<(Item, Error)>, defragment: bool, session: &mut Session) -> Result<()> {
        let mut rejected = rejected.into_iter().peekable();
        let Some((item, error)) = rejected.peek() else { return Ok(()) };
        if defragment {
            return Err(error.clone().context(format_args!("fragment {}", item.id())));
        }
        self.entries.retain(|entry| {
            let guilty = rejected.next_if(|(item, _)| Held::from(item.clone()) == entry.held);
            guilty.map(|(item, error)| session.fail(item, error)).is_none()
        });
        Ok(())
    }
}

/// Runs `work` beside the actors if it is slow, and otherwise at once.
pub async fn run<T: Send + 'static>(is_slow: bool, work: impl FnOnce() -> T + Send + 'static) -> T {
    if is_slow { blocking(work).await } else { work() }
}

/// Divides a bin into portions that fit in memory.
pub fn portions(mut entries: &[Entry]) -> impl Iterator<Item = Vec<Held>> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let fits = |entry: &&Entry| {
            bytes += u64::from(entry.size);
            bytes <= BYTES_PER_RECALL
        };
        let count = entries.iter().take(ITEMS_PER_RECALL).take_while(fits).count().max(1);
        Some(entries.split_off(..count)?.iter().map(|entry| entry.held).collect())
    })
}

/// Brings each item back, for `decide` to pass it on.
async fn release(entries: &[Entry], session: &mut Session, decide: impl Fn(&mut Session, Item)) -> Result<()> {
    let mut uncommitted = 0;
    for held in portions(entries) {
        if uncommitted > BYTES_PER_COMMIT {
            session.commit();
            uncommitted = 0;
        }
        for item in session.recall(&held).await? {
            uncommitted += item.footprint();
            decide(session, item);
        }
    }
    Ok(())
}
