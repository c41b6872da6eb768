//! Which items are merged together, and when.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::time::Instant;

use weir_api::prelude::*;

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Insertion {
    /// At the end of the bin that it ends.
    #[choice(name = "Last in Bin")]
    Last,
    /// At the start of the next bin.
    #[choice(name = "First in New Bin")]
    First,
    /// In a bin of its own.
    Isolated,
}

/// What becomes of a bin when an item would take it past its greatest size.
#[derive(Clone, Copy, PartialEq)]
pub enum Overflow {
    /// It stays open for smaller items.
    Wait,
    /// It is closed, which keeps the order.
    Close,
    /// It takes the item. Neither maximum closes it before it has both minimums.
    Accept,
}

pub struct Rules {
    /// Whether bins hold sets of fragments.
    pub defragment: bool,
    /// Whether each fragment must have a `fragment.index`.
    pub needs_index: bool,
    /// The name of the attribute whose value the items of a bin share.
    pub correlation: Option<Expr>,
    /// An item for which this is `true` ends its bin.
    pub termination: Option<(Expr, Insertion)>,
    pub count: RangeInclusive<u64>,
    pub size: RangeInclusive<u64>,
    pub overflow: Overflow,
    pub maximum_bins: usize,
    pub maximum_age: Option<Duration>,
}

/// What an item adds to its bin.
#[derive(Clone, Copy)]
pub struct Load {
    pub count: u64,
    pub size: u64,
    /// Only items of one kind share a bin.
    pub kind: u64,
}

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

/// All that is kept in memory of a waiting item.
#[derive(Clone, Copy)]
pub struct Entry {
    pub held: Held,
    /// Saturates; it only paces reading.
    pub(crate) size: u32,
    fragment_index: u32,
}

pub struct Bin {
    group: Option<String>,
    kind: u64,
    pub entries: Vec<Entry>,
    count: u64,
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
                self.entries.sort_by_key(|entry| entry.fragment_index);
                return Ok(());
            }
        };
        Err(Error::invalid(format!("cannot put `{}` together: {fault}", self.group.as_deref().unwrap_or_default())))
    }
}

/// What decides an item's bin.
struct Placement<'a> {
    group: Option<Cow<'a, str>>,
    load: Load,
    fragment_index: Option<u32>,
    fragment_count: Option<usize>,
    /// Present if it ends a bin.
    insertion: Option<Insertion>,
}

pub struct Bins {
    rules: Rules,
    /// Oldest first.
    open: Vec<Bin>,
    ready: Vec<(Bin, Reason)>,
}

impl Bins {
    pub fn new(mut rules: Rules) -> Self {
        if rules.defragment {
            (rules.termination, rules.count, rules.size) = (None, u64::MAX..=u64::MAX, 0..=u64::MAX);
            rules.overflow = Overflow::Wait;
        }
        Self { rules, open: Vec::new(), ready: Vec::new() }
    }

    /// Holds the item in a bin, or fails it.
    #[inline]
    pub fn offer(&mut self, item: Item, load: Load, session: &mut Session) {
        let (index, Placement { fragment_index, fragment_count, insertion, .. }) = match self.place(&item, load) {
            Ok(placement) => (self.choose_bin(&placement), placement),
            Err(error) => return session.fail(item, error),
        };
        let (has_minimums, size) = (self.has_minimums(), item.len());
        let bin = &mut self.open[index];
        bin.count += load.count;
        bin.size += load.size;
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
        let may_be_full = self.rules.overflow != Overflow::Accept || has_minimums(bin);
        if insertion.is_some_and(|insertion| insertion != Insertion::First) {
            self.close(index, Reason::Terminated);
        } else if may_be_full && bin.size >= *self.rules.size.end() {
            self.close(index, Reason::MaximumSize);
        } else if may_be_full && bin.count >= bin.fragment_count.map_or(*self.rules.count.end(), |all| all as u64) {
            self.close(index, Reason::MaximumEntries);
        }
    }

    #[inline]
    fn place<'a>(&self, item: &'a Item, load: Load) -> Result<Placement<'a>> {
        let mut placement =
            Placement { group: None, load, fragment_index: None, fragment_count: None, insertion: None };
        if let Some(name) = &self.rules.correlation {
            placement.group = item.get(&name.text(item)?);
        }
        if let Some((check, insertion)) = &self.rules.termination {
            placement.insertion = check.text(item)?.trim().eq_ignore_ascii_case("true").then_some(*insertion);
        }
        if self.rules.defragment {
            placement.group = placement.group.or(item.get("fragment.identifier")).or(item.get("segment.identifier"));
            placement.fragment_count = number(item, "fragment.count", "segment.count")?.map(|count| count as usize);
            placement.fragment_index = number(item, "fragment.index", "segment.index")?;
            if self.rules.needs_index && placement.fragment_index.is_none() {
                return Err(Error::invalid("the item has no fragment.index"));
            }
        }
        Ok(placement)
    }

    /// The index of the open bin that takes the item, which may be a new one.
    #[inline]
    fn choose_bin(&mut self, item: &Placement<'_>) -> usize {
        let in_group = |bin: &Bin| bin.kind == item.load.kind && bin.group.as_deref() == item.group.as_deref();
        let starts_bin = item.insertion.is_some_and(|insertion| insertion != Insertion::Last);
        let fits = |bin: &Bin| {
            (self.rules.overflow == Overflow::Accept || bin.size + item.load.size <= *self.rules.size.end())
                && item.fragment_index.is_none_or(|index| !bin.fragment_indexes.contains(&index))
        };
        if !starts_bin && let Some(index) = self.open.iter().position(|bin| in_group(bin) && fits(bin)) {
            return index;
        }
        if let Some(index) = self.open.iter().position(in_group) {
            if starts_bin {
                self.close(index, Reason::Terminated);
            } else if self.rules.overflow == Overflow::Close {
                self.close(index, Reason::MaximumSize);
            }
        }
        self.open.push(Bin {
            group: item.group.as_deref().map(str::to_owned),
            kind: item.load.kind,
            entries: Vec::new(),
            count: 0,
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
        let (count, size) = (*self.rules.count.start(), *self.rules.size.start());
        move |bin| bin.count >= count && bin.size >= size
    }

    pub fn close_those_with_minimums(&mut self) {
        self.close_each(Reason::Minimums, self.has_minimums());
    }

    /// The bins to merge now. With `should_flush` that is all but the incomplete sets of fragments, which would fail.
    pub fn take_ready(&mut self, should_flush: bool) -> Vec<(Bin, Reason)> {
        if let Some(age) = self.rules.maximum_age {
            let now = Instant::now();
            self.close_each(Reason::Age, |bin| now - bin.started >= age);
        }
        let surplus = self.open.len().saturating_sub(self.rules.maximum_bins);
        self.ready.extend(self.open.drain(..surplus).map(|bin| (bin, Reason::Evicted)));
        if should_flush && !self.rules.defragment {
            self.close_each(Reason::Evicted, |_| true);
        }
        std::mem::take(&mut self.ready)
    }

    /// When a bin is due even if no more input comes.
    pub fn deadline(&self) -> Option<Instant> {
        let oldest = self.open.first()?;
        if self.open.iter().any(self.has_minimums()) {
            return Some(oldest.started);
        }
        oldest.started.checked_add(self.rules.maximum_age?)
    }
}

fn number(item: &Item, name: &str, former_name: &str) -> Result<Option<u32>> {
    let parse = |text: Cow<'_, str>| text.parse().map_err(|_| Error::invalid(format!("{name} is not a whole number")));
    item.get(name).or_else(|| item.get(former_name)).map(parse).transpose()
}
