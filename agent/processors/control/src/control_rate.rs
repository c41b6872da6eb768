mod throttle;

use std::collections::{HashMap, VecDeque};
use std::num::NonZeroU64;
use std::time::Instant;

use weir_api::Property;
use weir_api::prelude::*;

use self::throttle::{Amounts, Limit, Throttle};
use crate::BATCH;
use crate::timeline::{Millis, Timeline, millis};

const MOST_GROUPS: usize = 10_000;
const MOST_HELD: usize = 10_000;
/// Items of this size and more are recalled one at a time.
const RECALLED_BYTES: u64 = 256 * 1024;

/// Lets no more than so many bytes or items pass in any stretch of time.
///
/// An item passes as long as the limit is not reached. If it overshoots, those behind it wait that much longer, so the
/// average holds for items of any size. Unlike in NiFi, what has passed still counts after a restart.
///
/// Each group keeps its order. The items of other groups overtake up to 10,000 that wait. An item fails if 10,000 other
/// groups have had one within the period.
#[derive(Processor)]
#[processor(serial)]
#[route(success, "The item is within the rate.")]
#[route(failure, "The attribute to add up is missing or not a positive whole number, or there are too many groups.")]
#[route(rate_exceeded, "The item is beyond the rate, and the strategy is to route it.", name = "rate exceeded")]
pub struct ControlRate {
    /// What is limited.
    #[property(default = "data rate")]
    rate_control_criteria: Criteria,
    /// The time that the limits are for.
    #[property(default = "1 min")]
    time_duration: Duration,
    /// The limit, if there is one: a size for `data rate`, else a number.
    #[property]
    maximum_rate: Option<String>,
    /// The size, if there are two limits.
    #[property]
    maximum_data_rate: Option<Size>,
    /// The number of items, if there are two limits.
    #[property(name = "Maximum FlowFile Rate")]
    maximum_item_rate: Option<NonZeroU64>,
    /// What becomes of an item beyond the rate.
    #[property(default = "Hold FlowFile")]
    rate_exceeded_strategy: Strategy,
    /// The attribute to add up, for `attribute value`.
    #[property]
    rate_controlled_attribute: Option<String>,
    /// Each value of this attribute has the whole rate to itself. Items without it are one group.
    #[property]
    grouping_attribute: Option<String>,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Criteria {
    /// Bytes of content.
    #[choice(name = "data rate")]
    Data,
    /// Items.
    #[choice(name = "flowfile count", alias = "count")]
    Count,
    /// The sum of an attribute.
    #[choice(name = "attribute value")]
    Attribute,
    /// Bytes and items, whichever reaches its limit first.
    #[choice(name = "data rate or flowfile count")]
    DataOrCount,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Strategy {
    /// It waits in its queue.
    #[choice(name = "Hold FlowFile", alias = "hold")]
    Hold,
    /// It goes to `rate exceeded`.
    #[choice(name = "Route to 'rate exceeded'", alias = "route")]
    Route,
}

impl ControlRate {
    fn limit(&self) -> Result<Limit> {
        const RATE: &str = "Maximum Rate";
        let missing = |property| Error::property(property, "these criteria need a value above zero");
        let rate = || self.maximum_rate.as_deref().ok_or_else(|| missing(RATE));
        let bytes =
            |size: Option<Size>, property| size.map(|it| it.0).filter(|&it| it > 0).ok_or_else(|| missing(property));
        let most = match self.rate_control_criteria {
            Criteria::Data if rate()?.trim().parse::<u64>().is_ok() => {
                return Err(Error::property(RATE, "give a unit such as `MB`, or the criteria `flowfile count`"));
            }
            Criteria::Data => [bytes(Some(Size::parse(rate()?).or_blame(RATE)?), RATE)?, u64::MAX],
            Criteria::Count | Criteria::Attribute => [u64::MAX, NonZeroU64::parse(rate()?).or_blame(RATE)?.get()],
            Criteria::DataOrCount => [
                bytes(self.maximum_data_rate, "Maximum Data Rate")?,
                self.maximum_item_rate.ok_or_else(|| missing("Maximum FlowFile Rate"))?.get(),
            ],
        };
        let period = Some(millis(self.time_duration)).filter(|&it| it > 0);
        Ok(Limit { most, period: period.ok_or_else(|| Error::property("Time Duration", "it must be 1 ms or more"))? })
    }

    fn amounts(&self, item: &Item) -> Result<Amounts> {
        let Some(name) = &self.rate_controlled_attribute else { return Ok([item.len(), 1]) };
        let value = item.get(name).and_then(|value| value.trim().parse::<NonZeroU64>().ok());
        let value = value.ok_or_else(|| Error::invalid(format!("`{name}` is not a positive whole number")))?;
        Ok([0, value.get()])
    }
}

impl Build for ControlRate {
    fn build(mut self, setup: &mut Setup<'_>) -> Result<Task> {
        let sums = self.rate_control_criteria == Criteria::Attribute;
        self.rate_controlled_attribute.take_if(|name| !sums || name.is_empty());
        self.grouping_attribute.take_if(|name| name.is_empty());
        if sums && self.rate_controlled_attribute.is_none() {
            return Err(Error::property("Rate Controlled Attribute", "these criteria need it"));
        }
        if self.rate_exceeded_strategy == Strategy::Hold {
            setup.remove_route(Self::RATE_EXCEEDED);
        }
        let (limit, state, mut groups) = (self.limit()?, setup.state(), HashMap::new());
        // What was counted under other limits says nothing about these.
        let prefix = format!("1/{}/{}/{}/", limit.period, limit.most[0], limit.most[1]);
        let mut stale = state.keys();
        for key in stale.extract_if(.., |key| key.starts_with(&prefix)) {
            let throttle = state.get(&key)?.unwrap_or_default();
            groups.insert(key[prefix.len()..].to_owned(), Group { throttle, ..Group::default() });
        }
        let time = Timeline::resume(groups.values().map(|group| group.throttle.latest()).max().unwrap_or(0));
        let (held, next_release, next_sweep) = Default::default();
        let books = Books { state, prefix, stale, changed: Vec::new() };
        Ok(Task::worker(Gate { settings: self, limit, time, groups, books, held, next_release, next_sweep }))
    }
}

#[derive(Default)]
struct Group {
    throttle: Throttle,
    waiting: VecDeque<(Held, Amounts)>,
    has_changed: bool,
}

/// The stored throttles.
struct Books {
    state: State,
    prefix: String,
    /// Keys to remove.
    stale: Vec<String>,
    /// Groups to store.
    changed: Vec<String>,
}

struct Gate {
    settings: ControlRate,
    limit: Limit,
    time: Timeline,
    groups: HashMap<String, Group>,
    books: Books,
    held: usize,
    next_release: Option<Millis>,
    next_sweep: Millis,
}

impl Group {
    fn charge(&mut self, name: &str, amounts: Amounts, limit: Limit, now: Millis, books: &mut Books) {
        self.throttle.add(amounts, limit, now);
        if !std::mem::replace(&mut self.has_changed, true) {
            books.changed.push(name.to_owned());
        }
    }
}

impl Gate {
    /// Passes on held items whose time has come, a batch at most.
    async fn release(&mut self, session: &mut Session) -> Result<()> {
        let now = self.time.now();
        if self.next_release.take_if(|time| *time <= now).is_none() {
            return Ok(());
        }
        let (mut due, mut bytes) = (Vec::new(), 0);
        for (name, group) in &mut self.groups {
            while let Some(&(held, amounts)) = group.waiting.front() {
                let is_enough = due.len() >= BATCH || bytes >= RECALLED_BYTES;
                if let Some(time) = group.throttle.closed_until(self.limit, now).or(is_enough.then_some(now)) {
                    self.next_release = Some(self.next_release.unwrap_or(time).min(time));
                    break;
                }
                group.charge(name, amounts, self.limit, now, &mut self.books);
                group.waiting.pop_front();
                due.push(held);
                bytes += amounts[0];
            }
        }
        self.held -= due.len();
        session.recall(&due).await?.into_iter().for_each(|item| session.send(item, ControlRate::SUCCESS));
        Ok(())
    }

    /// Decides on an item, or says until when it and all behind it must stay in the queue.
    fn admit(&mut self, item: Item, now: Millis, session: &mut Session) -> Option<Millis> {
        let Self { settings, groups, limit, .. } = self;
        let name = settings.grouping_attribute.as_ref().and_then(|name| item.get(name)).unwrap_or_default();
        let amounts = settings.amounts(&item).and_then(|amounts| {
            if !groups.contains_key(&*name) {
                if groups.len() >= MOST_GROUPS {
                    return Err(Error::invalid(format!("there are more than {MOST_GROUPS} groups")));
                }
                groups.insert(name.to_string(), Group::default());
            }
            Ok(amounts)
        });
        let amounts = match amounts {
            Ok(amounts) => amounts,
            Err(error) => {
                session.fail(item, error);
                return None;
            }
        };
        let group = groups.get_mut(&*name).expect("the group was just made");
        match group.throttle.closed_until(*limit, now).or((!group.waiting.is_empty()).then_some(now)) {
            None => {
                group.charge(&name, amounts, *limit, now, &mut self.books);
                session.send(item, ControlRate::SUCCESS);
            }
            Some(_) if settings.rate_exceeded_strategy == Strategy::Route => {
                session.send(item, ControlRate::RATE_EXCEEDED);
            }
            Some(time) if settings.grouping_attribute.is_none() || self.held >= MOST_HELD => return Some(time),
            Some(time) => {
                group.waiting.push_back((session.hold(item), amounts));
                self.held += 1;
                self.next_release = Some(self.next_release.unwrap_or(time).min(time));
            }
        }
        None
    }

    /// Forgets the groups that have nothing to remember.
    fn sweep(&mut self, now: Millis) {
        let interval = if self.groups.len() >= MOST_GROUPS { self.limit.period / 32 } else { self.limit.period };
        if now + self.limit.period < self.next_sweep + interval {
            return;
        }
        self.next_sweep = now + self.limit.period;
        self.groups.retain(|name, group| {
            group.throttle.closed_until(self.limit, now);
            let is_over = group.throttle.is_empty() && group.waiting.is_empty();
            self.books.stale.extend(is_over.then(|| format!("{}{name}", self.books.prefix)));
            !is_over
        });
    }

    fn store(&mut self) {
        let Books { state, prefix, stale, changed } = &mut self.books;
        stale.drain(..).for_each(|key| state.remove(&key));
        for name in changed.drain(..) {
            if let Some(group) = self.groups.get_mut(&name) {
                group.has_changed = false;
                state.set(&format!("{prefix}{name}"), &group.throttle);
            }
        }
    }
}

impl Worker for Gate {
    async fn work(&mut self, session: &mut Session) -> Result<()> {
        loop {
            self.release(session).await?;
            let now = self.time.now();
            self.sweep(now);
            let blocked = session.take(BATCH).into_iter().find_map(|item| self.admit(item, now, session));
            self.store();
            session.put_back_rest();
            // A draining agent must not take what is held here for finished.
            let must_finish = session.should_flush() && self.held > 0;
            let Some(time) = blocked.into_iter().chain(self.next_release).min() else { return Ok(()) };
            if blocked.is_none() && !must_finish {
                return Ok(());
            }
            let pause = tokio::time::sleep_until(self.time.instant(time).into());
            if session.unless_stopping(pause).await.is_none() || !must_finish {
                return Ok(());
            }
        }
    }

    fn deadline(&self) -> Option<Instant> {
        self.next_release.map(|time| self.time.instant(time))
    }
}
