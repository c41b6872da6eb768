mod joiner;

use std::num::{NonZeroU64, NonZeroUsize};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::mpsc;
use weir_api::prelude::*;
use weir_api::{ErrorKind, LARGE_CONTENT};
use weir_bins::{AttributeStrategy, Bin, Bins, Overflow, Reason, Rules, portions, run};
use weir_record::RecordIo;

use self::joiner::{Joined, Joiner};

const ITEMS_PER_RUN: usize = 1024;

/// Joins the records of many items into one item.
///
/// Items with the same schema wait in a bin until it is full, is old enough, or has reached both minimums while no more
/// input waits. They count as queued and survive a crash. An item is never divided, so the last one may take a bin past a
/// maximum, and a maximum ends a bin only once it has both minimums. When the store is full or the agent is draining,
/// bins are merged as they are, except for incomplete sets of fragments.
///
/// An item that cannot be read or written fails alone, unless it is a fragment.
#[derive(Processor)]
#[processor(serial)]
#[route(merged, "The merged item.")]
#[route(original, "The items that went into it.")]
#[route(failure, "Items that could not be merged, such as an incomplete set of fragments.")]
#[writes("mime.type", "The writer's media type.")]
#[writes("record.count", "The number of records.")]
#[writes("merge.count", "The number of items merged.")]
#[writes("merge.bin.age", "How long the first item waited, in milliseconds.")]
#[writes("merge.completion.reason", "What ended the bin, such as `Bin is full`.")]
#[writes("merge.uuid", "On each original, the `uuid` of the merged item.")]
pub struct MergeRecord {
    #[property(flatten)]
    io: RecordIo,
    /// How items are chosen for a bin.
    #[property(default = "Bin-Packing Algorithm")]
    merge_strategy: Strategy,
    /// Only items with the same value for this attribute share a bin.
    #[property]
    correlation_attribute_name: Option<Expr>,
    /// Which attributes the merged item inherits.
    #[property(default = "Keep Only Common Attributes")]
    attribute_strategy: AttributeStrategy,
    /// A bin waits for this many records.
    #[property(name = "Minimum Number of Records", alias = "min-records", default = "1", expand)]
    minimum_records: NonZeroU64,
    /// A bin is full with this many records.
    #[property(name = "Maximum Number of Records", alias = "max-records", default = "1000", expand)]
    maximum_records: NonZeroU64,
    /// A bin waits until its records take this much in the writer's format.
    #[property(alias = "min-bin-size", default = "0 B")]
    minimum_bin_size: Size,
    /// A bin is full when they take this much. Each item is measured alone, so a compressed result may be smaller.
    #[property(alias = "max-bin-size")]
    maximum_bin_size: Option<Size>,
    /// A bin is merged at this age, however little it holds. An incomplete set of fragments fails.
    #[property]
    max_bin_age: Option<Duration>,
    /// With more bins than this, the oldest is treated as if it had reached Max Bin Age.
    #[property(name = "Maximum Number of Bins", alias = "max.bin.count", default = "10")]
    maximum_bins: NonZeroUsize,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Strategy {
    /// By schema and arrival, within the limits on records and size.
    #[choice(name = "Bin-Packing Algorithm", alias = "Bin Packing")]
    BinPacking,
    /// The `fragment.count` items that share a `fragment.identifier`, ordered by any `fragment.index`, whatever their
    /// schemas, number of records and size.
    Defragment,
}

struct Merger {
    bins: Bins,
    /// Locked once for a batch or a bin, by whichever thread works on it.
    joiner: Arc<Mutex<Joiner>>,
    defragment: bool,
    /// If anything keeps what is sent there.
    original: Option<Route>,
}

impl Build for MergeRecord {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let defragment = self.merge_strategy == Strategy::Defragment;
        let count = self.minimum_records.get()..=self.maximum_records.get();
        let size = self.minimum_bin_size.0..=self.maximum_bin_size.map_or(u64::MAX, |size| size.0);
        if count.is_empty() {
            return Err(Error::property("Minimum Number of Records", "it is above Maximum Number of Records"));
        }
        if size.is_empty() {
            return Err(Error::property("Minimum Bin Size", "it is above Maximum Bin Size"));
        }
        if !defragment && self.max_bin_age.is_none() && (*count.start() > 1 || *size.start() > 0) {
            setup.warn("Max Bin Age", "without it, records wait for as long as their bin is below a minimum");
        }
        let (reader, writer) = self.io.build(setup);
        let joiner = Joiner::new(reader, writer, self.attribute_strategy, size != (0..=u64::MAX));
        let bins = Bins::new(Rules {
            defragment,
            needs_index: false,
            correlation: self.correlation_attribute_name.filter(|_| !defragment),
            termination: None,
            count,
            size,
            overflow: Overflow::Accept,
            maximum_bins: self.maximum_bins.get(),
            maximum_age: self.max_bin_age,
        });
        let original = Some(Self::ORIGINAL).filter(|&route| setup.is_wired(route));
        Ok(Task::worker(Merger { bins, joiner: Arc::new(Mutex::new(joiner)), defragment, original }))
    }
}

impl Worker for Merger {
    async fn work(&mut self, session: &mut Session) -> Result<()> {
        let should_flush = session.should_flush();
        self.fill(ITEMS_PER_RUN, session).await?;
        if should_flush || !self.fill(1, session).await? {
            self.bins.close_those_with_minimums();
        }
        for (mut bin, reason) in self.bins.take_ready(should_flush) {
            session.commit();
            match self.merge(&mut bin, session).await {
                Ok(Some(merged)) => self.pass_on(merged, &bin, reason, session).await?,
                Ok(None) => {}
                Err(error) if error.kind() == ErrorKind::Invalid => bin.fail(error, session).await?,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn deadline(&self) -> Option<Instant> {
        self.bins.deadline()
    }
}

impl Merger {
    /// Says whether any input waited.
    async fn fill(&mut self, limit: usize, session: &mut Session) -> Result<bool> {
        let (items, joiner, defragment) = (session.take(limit), Arc::clone(&self.joiner), self.defragment);
        let (has_any, is_slow) = (!items.is_empty(), self.is_slow_for(&items));
        let weigh = move || {
            let mut joiner = joiner.lock();
            let mut load = |item: &Item| if defragment { Ok(Joiner::FRAGMENT) } else { joiner.weigh(item) };
            Vec::from_iter(items.into_iter().map(|item| (load(&item), item)))
        };
        for (load, item) in run(has_any && is_slow, weigh).await {
            match load {
                Ok(load) => self.bins.offer(item, load, session),
                Err(error) if error.kind() == ErrorKind::Invalid => session.fail(item, error),
                Err(error) => return Err(error),
            }
        }
        Ok(has_any)
    }

    fn is_slow_for(&self, items: &[Item]) -> bool {
        self.joiner.lock().is_slow() || items.iter().map(Item::len).sum::<u64>() > LARGE_CONTENT as u64
    }

    /// Items that are at fault fail and leave the bin. An *invalid* error is the fault of all that remain.
    async fn merge(&self, bin: &mut Bin, session: &mut Session) -> Result<Option<Item>> {
        if self.defragment {
            bin.order_fragments()?;
        }
        while !bin.entries.is_empty() {
            match self.join(portions(&bin.entries).collect(), session).await? {
                Joined::Merged(merged) => return Ok(Some(merged)),
                Joined::Spoilt(rejected) => bin.reject(rejected, self.defragment, session)?,
            }
        }
        Ok(None)
    }

    /// A set cannot move between threads while it is written, so its thread asks this one for each portion.
    async fn join(&self, portions: Vec<Vec<Held>>, session: &mut Session) -> Result<Joined> {
        let (joiner, count) = (Arc::clone(&self.joiner), portions.len());
        if let [only] = &portions[..] {
            let items = session.recall(only).await?;
            return run(self.is_slow_for(&items), move || joiner.lock().join(1, |_| Ok(items.clone()))).await;
        }
        let ((ask, mut asked), (answer, mut answers)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let fetch = move |index: usize| {
            let items = ask.send(index).ok().and_then(|()| answers.blocking_recv());
            items.unwrap_or_else(|| Err(Error::unavailable("the processor has stopped")))
        };
        let serve = async {
            while let Some(index) = asked.recv().await
                && answer.send(session.recall(&portions[index]).await).is_ok()
            {}
        };
        tokio::join!(blocking(move || joiner.lock().join(count, fetch)), serve).0
    }

    async fn pass_on(&self, mut merged: Item, bin: &Bin, reason: Reason, session: &mut Session) -> Result<()> {
        let reason = match reason {
            Reason::MaximumSize | Reason::MaximumEntries | Reason::Terminated => "Bin is full",
            Reason::Minimums => "Bin is full enough",
            Reason::Age => "Bin has reached Max Bin Age",
            Reason::Evicted => "Maximum number of bins has been exceeded",
        };
        merged.set("merge.completion.reason", reason);
        merged.set("merge.count", bin.entries.len().to_string());
        merged.set("merge.bin.age", bin.started.elapsed().as_millis().to_string());
        let id = merged.id();
        session.send(merged, MergeRecord::MERGED);
        bin.retire(self.original, Some(id), session).await
    }
}
