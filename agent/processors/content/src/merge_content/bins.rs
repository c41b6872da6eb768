//! Which items are merged together, and when.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::time::Instant;

use weir_api::prelude::*;

use super::{Insertion, MergeContent, Strategy};

/// What ended a bin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    MaximumSize,
    MaximumEntries,
    Minimums,
    Age,
    /// There were too many bins, or no room in the store.
    Evicted,
    Terminated,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Self::MaximumSize => "MAX_BYTES_THRESHOLD_REACHED",
            Self::MaximumEntries => "MAX_ENTRIES_THRESHOLD_REACHED",
            Self::Minimums => "MIN_THRESHOLDS_REACHED",
            Self::Age => "TIMEOUT",
            Self::Evicted => "BIN_MANAGER_FULL",
            Self::Terminated => "BIN_TERMINATION_SIGNAL",
        }
    }
}

/// All that is kept in memory of a waiting item.
#[derive(Clone, Copy)]
pub struct Entry {
    pub held: Held,
    /// Saturates; it only paces reading.
    pub size: u32,
    fragment_index: u32,
}

pub struct Bin {
    group: Option<String>,
    pub entries: Vec<Entry>,
    pub size: u64,
    pub started: Instant,
    fragment_indexes: BTreeSet<u32>,
    fragment_count: Option<usize>,
    /// A `fragment.count` that a later fragment contradicted.
    former_count: Option<usize>,
}

impl Bin {
    /// Puts a set of fragments in order, or says what is wrong with it.
    pub fn order_fragments(&mut self) -> Result<()> {
        let found = self.entries.len();
        let fault = match (self.fragment_count, self.former_count) {
            (None, _) => "no fragment has a fragment.count".to_owned(),
            (Some(count), Some(former)) => format!("fragment.count is both {former} and {count}"),
            (Some(count), None) if count != found => format!("{found} of its {count} fragments arrived"),
            _ => {
                self.entries.sort_unstable_by_key(|entry| entry.fragment_index);
                return Ok(());
            }
        };
        Err(Error::invalid(format!("cannot put `{}` together: {fault}", self.group.as_deref().unwrap_or_default())))
    }
}

/// What decides an item's bin.
struct Placement<'a> {
    group: Option<Cow<'a, str>>,
    size: u64,
    fragment_index: Option<u32>,
    fragment_count: Option<usize>,
    terminates: bool,
}

pub struct Bins {
    dialect: Dialect,
    defragment: bool,
    correlation: Option<Expr>,
    termination: Option<Expr>,
    insertion: Insertion,
    minimum_entries: usize,
    maximum_entries: usize,
    minimum_size: u64,
    maximum_size: u64,
    maximum_bins: usize,
    maximum_age: Option<Duration>,
    /// Oldest first.
    open: Vec<Bin>,
    pub ready: Vec<(Bin, Reason)>,
}

impl Bins {
    pub fn new(settings: &MergeContent, dialect: Dialect) -> Self {
        let defragment = settings.merge_strategy == Strategy::Defragment;
        Self {
            dialect,
            defragment,
            correlation: settings.correlation_attribute_name.clone().filter(|_| !defragment || dialect == Dialect::Cpp),
            termination: settings.bin_termination_check.clone().filter(|_| !defragment),
            insertion: settings.insertion,
            minimum_entries: if defragment { usize::MAX } else { settings.minimum_entries.get() },
            maximum_entries: settings.maximum_entries.filter(|_| !defragment).map_or(usize::MAX, usize::from),
            minimum_size: settings.minimum_group_size.0,
            maximum_size: settings.maximum_group_size.filter(|_| !defragment).map_or(u64::MAX, |size| size.0),
            maximum_bins: settings.maximum_bins.get(),
            maximum_age: settings.max_bin_age,
            open: Vec::new(),
            ready: Vec::new(),
        }
    }

    /// Holds the item in a bin, or fails it.
    #[inline]
    pub fn offer(&mut self, item: Item, session: &mut Session) {
        let (index, Placement { size, fragment_index, fragment_count, terminates, .. }) = match self.place(&item) {
            Ok(placement) => (self.choose_bin(&placement), placement),
            Err(error) => return session.fail(item, error),
        };
        let bin = &mut self.open[index];
        bin.size += size;
        bin.entries.push(Entry {
            held: session.hold(item),
            size: size.try_into().unwrap_or(u32::MAX),
            fragment_index: fragment_index.unwrap_or(0),
        });
        if let Some(index) = fragment_index {
            bin.fragment_indexes.insert(index);
        }
        if let Some(count) = fragment_count {
            bin.former_count = bin.fragment_count.replace(count).filter(|former| *former != count).or(bin.former_count);
        }
        if terminates && self.insertion != Insertion::First {
            self.close(index, Reason::Terminated);
        } else if bin.size >= self.maximum_size {
            self.close(index, Reason::MaximumSize);
        } else if bin.entries.len() >= bin.fragment_count.unwrap_or(self.maximum_entries) {
            self.close(index, Reason::MaximumEntries);
        }
    }

    #[inline]
    fn place<'a>(&self, item: &'a Item) -> Result<Placement<'a>> {
        let mut placement =
            Placement { group: None, size: item.len(), fragment_index: None, fragment_count: None, terminates: false };
        if let Some(name) = &self.correlation {
            placement.group = item.get(&name.text(item)?);
        }
        if let Some(check) = &self.termination {
            placement.terminates = check.text(item)?.trim().eq_ignore_ascii_case("true");
        }
        if self.defragment {
            placement.group = placement.group.or(item.get("fragment.identifier")).or(item.get("segment.identifier"));
            placement.fragment_count = number(item, "fragment.count", "segment.count")?.map(|count| count as usize);
            let index = number(item, "fragment.index", "segment.index")?;
            placement.fragment_index = Some(index.ok_or_else(|| Error::invalid("the item has no fragment.index"))?);
        }
        Ok(placement)
    }

    /// The index of the open bin that takes the item, which may be a new one.
    #[inline]
    fn choose_bin(&mut self, item: &Placement<'_>) -> usize {
        let in_group = |bin: &Bin| bin.group.as_deref() == item.group.as_deref();
        let starts_bin = item.terminates && self.insertion != Insertion::Last;
        let fits = |bin: &Bin| {
            bin.size + item.size <= self.maximum_size
                && item.fragment_index.is_none_or(|index| !bin.fragment_indexes.contains(&index))
        };
        if !starts_bin && let Some(index) = self.open.iter().position(|bin| in_group(bin) && fits(bin)) {
            return index;
        }
        if let Some(index) = self.open.iter().position(in_group) {
            if starts_bin {
                self.close(index, Reason::Terminated);
            } else if !self.defragment && self.dialect != Dialect::Java {
                self.close(index, Reason::MaximumSize);
            }
        }
        self.open.push(Bin {
            group: item.group.as_deref().map(str::to_owned),
            entries: Vec::new(),
            size: 0,
            started: Instant::now(),
            fragment_indexes: BTreeSet::new(),
            fragment_count: None,
            former_count: None,
        });
        self.open.len() - 1
    }

    fn close(&mut self, index: usize, reason: Reason) {
        self.ready.push((self.open.remove(index), reason));
    }

    fn close_each(&mut self, reason: Reason, mut is_due: impl FnMut(&Bin) -> bool) {
        self.ready.extend(self.open.extract_if(.., |bin| is_due(bin)).map(|bin| (bin, reason)));
    }

    fn has_minimums(&self) -> impl Fn(&Bin) -> bool + use<> {
        let (entries, size) = (self.minimum_entries, self.minimum_size);
        move |bin| bin.entries.len() >= entries && bin.size >= size
    }

    pub fn close_those_with_minimums(&mut self) {
        self.close_each(Reason::Minimums, self.has_minimums());
    }

    pub fn close_old_and_surplus(&mut self) {
        if let Some(age) = self.maximum_age {
            let now = Instant::now();
            self.close_each(Reason::Age, |bin| now - bin.started >= age);
        }
        let surplus = self.open.len().saturating_sub(self.maximum_bins);
        self.ready.extend(self.open.drain(..surplus).map(|bin| (bin, Reason::Evicted)));
    }

    /// Incomplete sets of fragments stay, since closing them would only fail them.
    pub fn flush(&mut self) {
        if !self.defragment {
            self.close_each(Reason::Evicted, |_| true);
        }
    }

    /// When a bin is due even if no more input comes.
    pub fn deadline(&self) -> Option<Instant> {
        let oldest = self.open.first()?;
        if self.open.iter().any(self.has_minimums()) {
            return Some(oldest.started);
        }
        oldest.started.checked_add(self.maximum_age?)
    }
}

fn number(item: &Item, name: &str, former_name: &str) -> Result<Option<u32>> {
    let parse = |text: Cow<'_, str>| text.parse().map_err(|_| Error::invalid(format!("{name} is not a whole number")));
    item.get(name).or_else(|| item.get(former_name)).map(parse).transpose()
}
