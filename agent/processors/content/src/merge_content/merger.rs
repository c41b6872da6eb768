//! The running processor: fills bins, and turns the ready ones into items.

use std::num::NonZeroUsize;
use std::time::Instant;

use weir_api::ErrorKind;
use weir_api::prelude::*;

use super::bins::{Bin, Bins, Entry, Reason};
use super::bundle::{Bundle, Recipe};
use super::{MergeContent, Strategy};

const ITEMS_PER_RUN: usize = 1024;
const ITEMS_PER_RECALL: usize = 512;
const BYTES_PER_RECALL: u64 = 1 << 20;
/// Items that were decided on stay in memory until the commit.
const BYTES_PER_COMMIT: usize = 4 << 20;

pub struct Merger {
    bins: Bins,
    recipe: Recipe,
    dialect: Dialect,
    defragment: bool,
    keeps_originals: bool,
    batch_size: Option<NonZeroUsize>,
    /// Of the current batch.
    taken: usize,
}

impl Worker for Merger {
    async fn work(&mut self, session: &mut Session) -> Result<()> {
        let should_flush = session.should_flush();
        self.fill(ITEMS_PER_RUN, session);
        // A short batch does not show that nothing waits, since the engine also limits a batch's size in bytes.
        if should_flush || self.fill(1, session) == 0 {
            self.bins.close_those_with_minimums();
        }
        self.bins.close_old_and_surplus();
        if should_flush {
            self.bins.flush();
        }
        for (bin, reason) in std::mem::take(&mut self.bins.ready) {
            session.commit();
            self.pass_on(bin, reason, session).await?;
        }
        Ok(())
    }

    fn deadline(&self) -> Option<Instant> {
        self.bins.deadline()
    }
}

impl Merger {
    pub fn new(settings: MergeContent, setup: &mut Setup<'_>) -> Result<Self> {
        Ok(Self {
            bins: Bins::new(&settings, setup.dialect()),
            dialect: setup.dialect(),
            defragment: settings.merge_strategy == Strategy::Defragment,
            keeps_originals: setup.is_wired(MergeContent::ORIGINAL),
            batch_size: settings.batch_size,
            taken: 0,
            recipe: Recipe::new(settings, setup)?,
        })
    }

    /// Says how many items it took.
    fn fill(&mut self, limit: usize, session: &mut Session) -> usize {
        let items = session.take(limit);
        let count = items.len();
        for item in items {
            self.bins.offer(item, session);
            self.taken = self.taken.wrapping_add(1);
            if self.batch_size.is_some_and(|batch_size| self.taken == batch_size.get()) {
                self.bins.close_those_with_minimums();
                self.taken = 0;
            }
        }
        count
    }

    async fn pass_on(&self, mut bin: Bin, reason: Reason, session: &mut Session) -> Result<()> {
        let (mut merged, count) = match self.merge(&mut bin, session).await {
            Ok(Some(merged)) => merged,
            Ok(None) => return Ok(()),
            Err(error) if error.kind() == ErrorKind::Invalid => {
                return release(&bin.entries, session, |session, item| session.fail(item, error.clone())).await;
            }
            Err(error) => return Err(error),
        };
        if self.dialect == Dialect::Cpp {
            merged.set("fragment.count", count.to_string());
        } else {
            merged.set("merge.count", count.to_string());
            merged.set("merge.bin.age", bin.started.elapsed().as_millis().to_string());
            merged.set("merge.reason", reason.name());
        }
        let id = merged.id();
        session.send(merged, MergeContent::MERGED);
        if !self.keeps_originals {
            bin.entries.iter().for_each(|entry| session.consume(entry.held));
            return Ok(());
        }
        let uuid = (self.dialect != Dialect::Cpp).then(|| id.to_string());
        let send = |session: &mut Session, mut item: Item| {
            uuid.iter().for_each(|uuid| item.set("merge.uuid", uuid));
            session.send(item, MergeContent::ORIGINAL);
        };
        release(&bin.entries, session, send).await
    }

    /// Items that are at fault fail and leave the bin. An *invalid* error is the fault of all that remain.
    async fn merge(&self, bin: &mut Bin, session: &mut Session) -> Result<Option<(Item, usize)>> {
        if self.defragment {
            bin.order_fragments()?;
        }
        loop {
            let Some((mut bundle, is_sound)) = self.write(bin, session).await? else { return Ok(None) };
            let mut rejected = std::mem::take(&mut bundle.rejected).into_iter().peekable();
            if let Some((item, error)) = rejected.peek() {
                if self.defragment {
                    return Err(error.clone().context(format_args!("fragment {}", item.id())));
                }
                bin.entries.retain(|entry| {
                    let guilty = rejected.next_if(|(item, _)| Held::from(item.clone()) == entry.held);
                    guilty.map(|(item, error)| session.fail(item, error)).is_none()
                });
            }
            if is_sound {
                return run(bundle.is_slow, || bundle.finish()).await;
            }
        }
    }

    /// Writes the items of a bin, and says whether the output is sound.
    async fn write(&self, bin: &Bin, session: &mut Session) -> Result<Option<(Bundle, bool)>> {
        let mut current = None;
        for held in portions(&bin.entries) {
            let items = session.recall(&held).await?;
            let mut bundle = match (current.take(), items.first()) {
                (Some(bundle), _) => bundle,
                (None, Some(first)) => self.recipe.start(first, bin.entries.len(), bin.size)?,
                (None, None) => continue,
            };
            match run(bundle.is_slow, move || bundle.add(items).map(|is_sound| (bundle, is_sound))).await? {
                (bundle, true) => current = Some(bundle),
                spoilt => return Ok(Some(spoilt)),
            }
        }
        Ok(current.map(|bundle| (bundle, true)))
    }
}

async fn run<T: Send + 'static>(is_slow: bool, work: impl FnOnce() -> T + Send + 'static) -> T {
    if is_slow { blocking(work).await } else { work() }
}

/// Divides a bin into portions that fit in memory.
fn portions(mut entries: &[Entry]) -> impl Iterator<Item = Vec<Held>> {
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
