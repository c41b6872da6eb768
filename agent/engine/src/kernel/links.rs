//! Links: what their sinks have sent, and which lanes may send now.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::sync::Arc;

use weir_meter::{Meter, Throttle};

use super::Kernel;
use crate::clock::{self, Millis};
use crate::plan::{self, Order, Plan, Priority};
use crate::status::LinkStatus;
use crate::usage::{Calendar, Usage};

/// A link's usage is stored under this prefix and its name.
const KEY_PREFIX: &str = "link/";
/// Items that wait for a link look at the wall clock at multiples of this, in case it was set.
const CLOCK_CHECK: Millis = 30_000;
/// A batch holds what a link's rate carries in this many seconds.
const BATCH_SECONDS: u64 = 2;

pub type Links = BTreeMap<String, Link>;

pub struct Link {
    spec: plan::Link,
    calendar: Calendar,
    throttle: Arc<Throttle>,
    has_high_lane: bool,
    usage: Usage,
}

/// Why a lane may not send.
#[derive(Clone, Copy)]
enum Hold {
    Spent(&'static str),
    Reserved(&'static str),
    Closed,
}

impl Link {
    fn usage_at(&self, wall: u64, now: Millis) -> Usage {
        let mut usage = self.usage;
        usage.advance(&self.calendar, wall, now);
        usage
    }

    /// The bytes that a lane may still send.
    fn allowance(&self, usage: &Usage, is_high: bool, wall: u64) -> Result<u64, Hold> {
        let (spec, mut least) = (&self.spec, u64::MAX);
        let [today, this_month] = usage.used();
        for (name, budget, used) in [("monthly", spec.monthly_budget, this_month), ("daily", spec.daily_budget, today)]
        {
            let Some(budget) = budget else { continue };
            let reserve = spec.reserve.unwrap_or(if self.has_high_lane { budget / 10 } else { 0 });
            match budget.saturating_sub(used) {
                0 => return Err(Hold::Spent(name)),
                left if is_high => least = least.min(left),
                left if left <= reserve => return Err(Hold::Reserved(name)),
                left => least = least.min(left - reserve),
            }
        }
        let time = self.calendar.local(usage.time(wall));
        let minute = time.hour() as u16 * 60 + time.minute() as u16;
        let is_open = is_high || spec.windows.is_empty() || spec.windows.iter().any(|window| window.contains(minute));
        if is_open { Ok(least) } else { Err(Hold::Closed) }
    }

    /// Why its ordinary lanes may not send, if they may not.
    fn hold(&self, now: Millis) -> Option<String> {
        let (name, wall) = (&self.spec.name, clock::wall());
        let usage = self.usage_at(wall, now);
        Some(match self.allowance(&usage, true, wall).and(self.allowance(&usage, false, wall)).err()? {
            Hold::Spent(budget) => format!("the {budget} budget of `{name}` is spent"),
            Hold::Reserved(budget) => format!("the rest of the {budget} budget of `{name}` is reserved for high lanes"),
            Hold::Closed => {
                let windows: Vec<_> = self.spec.windows.iter().map(ToString::to_string).collect();
                format!("`{name}` is open only {}", windows.join(", "))
            }
        })
    }
}

impl Kernel {
    /// A link that stays keeps its throttle, which the sinks that go on still use.
    pub(super) fn install_links(&mut self, plan: &Plan) {
        let mut old = std::mem::take(&mut self.links);
        for (index, node) in self.nodes.iter_mut().enumerate() {
            node.link = plan.link_of(index).map(str::to_owned);
        }
        for spec in &plan.links {
            let stored = || self.state.get(&key(&spec.name)).and_then(|bytes| Usage::decode(bytes)).unwrap_or_default();
            let (throttle, usage) =
                old.remove(&spec.name).map_or_else(|| (Arc::default(), stored()), |link| (link.throttle, link.usage));
            throttle.set_rate(spec.rate);
            let mut inputs = plan.connections.iter().filter(|input| spec.sinks.contains(&input.destination));
            let has_high_lane = inputs.any(|input| input.priority == Priority::High);
            let calendar =
                Calendar { zone: jiff::tz::TimeZone::system(), month_starts: spec.month_starts.unwrap_or(1) };
            self.links.insert(spec.name.clone(), Link { spec: spec.clone(), calendar, throttle, has_high_lane, usage });
        }
    }

    /// A meter for one task of a sink, if it sends over a link.
    pub fn new_meter(&self, node: usize) -> Option<Meter> {
        self.link_of(node).map(|link| Meter::new(Arc::clone(&link.throttle)))
    }

    /// A sink's sockets have moved `bytes`. The next checkpoint has them.
    pub fn charge(&mut self, node: usize, bytes: u64, now: Millis) {
        let link = self.nodes[node].link.as_ref().and_then(|name| self.links.get_mut(name));
        let Some(link) = link.filter(|_| bytes > 0) else { return };
        link.usage = link.usage_at(clock::wall(), now);
        link.usage.total += bytes;
        self.state.insert(key(&link.spec.name), link.usage.encode());
        self.changed_state.insert(key(&link.spec.name));
        self.changed(now);
    }

    /// Shuts the inputs that a sink's link has no room for, and opens the others. Returns the bytes of one batch.
    pub(super) fn apply_link(&mut self, node: usize, now: Millis) -> u64 {
        let node = &self.nodes[node];
        let Some(link) = node.link.as_ref().and_then(|name| self.links.get_mut(name)) else { return u64::MAX };
        let wall = clock::wall();
        link.usage = link.usage_at(wall, now);
        let mut most = link.spec.rate.map_or(u64::MAX, |rate| rate.get().saturating_mul(BATCH_SECONDS));
        for &queue in &node.wiring.inputs {
            let queue = &mut self.queues[queue];
            let allowance = link.allowance(&link.usage, queue.spec.priority == Priority::High, wall);
            if std::mem::replace(&mut queue.is_shut, allowance.is_err()) {
                queue.fall_behind();
            }
            most = most.min(allowance.unwrap_or(most));
        }
        most
    }

    /// When to see whether a sink's link has opened, if items wait for that.
    pub(super) fn next_link_check(&self, node: usize, now: Millis) -> Option<Millis> {
        let mut inputs = self.nodes[node].wiring.inputs.iter().map(|&queue| &self.queues[queue]);
        inputs.any(|queue| queue.is_shut && queue.items > 0).then(|| now + CLOCK_CHECK - clock::wall() % CLOCK_CHECK)
    }

    pub fn link_hold(&self, node: usize, now: Millis) -> Option<String> {
        self.link_of(node)?.hold(now)
    }

    /// Whether something may have to overtake what a sink is sending.
    pub fn is_hurried(&self, node: usize) -> bool {
        let mut inputs = self.nodes[node].wiring.inputs.iter().map(|&queue| &self.queues[queue].spec);
        self.nodes[node].link.is_some()
            || inputs.any(|it| it.priority == Priority::High || it.order == Order::LiveFirst)
    }

    /// Without a flow, the links that the store knows, as of their last bytes.
    pub(super) fn link_statuses(&self, now: Millis) -> Vec<LinkStatus> {
        let counted = |name: &str, usage: Usage| {
            let [today_bytes, month_bytes] = usage.used();
            LinkStatus {
                name: name.to_owned(),
                today_bytes,
                month_bytes,
                total_bytes: usage.total,
                ..Default::default()
            }
        };
        if self.generation == 0 {
            let stored =
                |(key, bytes): (&String, &Vec<u8>)| Some(counted(key.strip_prefix(KEY_PREFIX)?, Usage::decode(bytes)?));
            return self.state.iter().filter_map(stored).collect();
        }
        let status = |link: &Link| LinkStatus {
            daily_budget: link.spec.daily_budget,
            monthly_budget: link.spec.monthly_budget,
            bytes_per_second: link.spec.rate.map(NonZeroU64::get),
            held: link.hold(now),
            ..counted(&link.spec.name, link.usage_at(clock::wall(), now))
        };
        self.links.values().map(status).collect()
    }

    fn link_of(&self, node: usize) -> Option<&Link> {
        self.links.get(self.nodes[node].link.as_ref()?)
    }
}

fn key(link: &str) -> String {
    format!("{KEY_PREFIX}{link}")
}
