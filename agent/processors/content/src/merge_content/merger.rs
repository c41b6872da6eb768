//! The running processor: fills bins, and turns the ready ones into items.

use std::num::NonZeroUsize;
use std::time::Instant;

use weir_api::ErrorKind;
use weir_api::prelude::*;
use weir_bins::{Bin, Bins, Load, Overflow, Reason, Rules, portions, run};

use super::bundle::{Bundle, Recipe};
use super::{MergeContent, Strategy};

const ITEMS_PER_RUN: usize = 1024;

pub struct Merger {
    bins: Bins,
    recipe: Recipe,
    dialect: Dialect,
    defragment: bool,
    /// If anything keeps what is sent there.
    original: Option<Route>,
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
        for (bin, reason) in self.bins.take_ready(should_flush) {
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
        let (dialect, defragment) = (setup.dialect(), settings.merge_strategy == Strategy::Defragment);
        let most_entries = settings.maximum_entries.map_or(u64::MAX, |most| most.get() as u64);
        let rules = Rules {
            defragment,
            needs_index: true,
            correlation: settings.correlation_attribute_name.clone().filter(|_| !defragment || dialect == Dialect::Cpp),
            termination: settings.bin_termination_check.clone().map(|check| (check, settings.insertion)),
            count: settings.minimum_entries.get() as u64..=most_entries,
            size: settings.minimum_group_size.0..=settings.maximum_group_size.map_or(u64::MAX, |size| size.0),
            overflow: if dialect == Dialect::Java { Overflow::Wait } else { Overflow::Close },
            maximum_bins: settings.maximum_bins.get(),
            maximum_age: settings.max_bin_age,
        };
        Ok(Self {
            bins: Bins::new(rules),
            dialect,
            defragment,
            original: Some(MergeContent::ORIGINAL).filter(|&route| setup.is_wired(route)),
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
            let load = Load { count: 1, size: item.len(), kind: 0 };
            self.bins.offer(item, load, session);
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
            Err(error) if error.kind() == ErrorKind::Invalid => return bin.fail(error, session).await,
            Err(error) => return Err(error),
        };
        if self.dialect == Dialect::Cpp {
            merged.set("fragment.count", count.to_string());
        } else {
            merged.set("merge.count", count.to_string());
            merged.set("merge.bin.age", bin.started.elapsed().as_millis().to_string());
            merged.set("merge.reason", name(reason));
        }
        let id = merged.id();
        session.send(merged, MergeContent::MERGED);
        bin.retire(self.original, (self.dialect != Dialect::Cpp).then_some(id), session).await
    }

    /// Items that are at fault fail and leave the bin. An *invalid* error is the fault of all that remain.
    async fn merge(&self, bin: &mut Bin, session: &mut Session) -> Result<Option<(Item, usize)>> {
        if self.defragment {
            bin.order_fragments()?;
        }
        loop {
            let Some((mut bundle, is_sound)) = self.write(bin, session).await? else { return Ok(None) };
            bin.reject(std::mem::take(&mut bundle.rejected), self.defragment, session)?;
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

fn name(reason: Reason) -> &'static str {
    match reason {
        Reason::MaximumSize => "MAX_BYTES_THRESHOLD_REACHED",
        Reason::MaximumEntries => "MAX_ENTRIES_THRESHOLD_REACHED",
        Reason::Minimums => "MIN_THRESHOLDS_REACHED",
        Reason::Age => "TIMEOUT",
        Reason::Evicted => "BIN_MANAGER_FULL",
        Reason::Terminated => "BIN_TERMINATION_SIGNAL",
    }
}
