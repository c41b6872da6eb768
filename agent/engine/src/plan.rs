//! A checked flow: all that the engine needs to run it.

use std::time::Duration;

use weir_api::host::Blueprint;
use weir_api::{AnyService, Role, Route};
pub use weir_flow::{AtQuota, Keeping, Link, Order, Prioritizer, Priority};

use crate::cron::Cron;

pub const DEFAULT_YIELD: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct Plan {
    pub settings: Settings,
    pub nodes: Vec<Node>,
    pub connections: Vec<Connection>,
    /// Their sinks are indices into `nodes`.
    pub links: Vec<Link>,
    /// Each with a digest like that of a [`Node`].
    pub services: Vec<(u64, AnyService)>,
    /// The values that must not be shown.
    pub secrets: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The disk space at which sources are held. By default, half of what the store could take at start.
    pub quota: Option<u64>,
    /// The size of dead letters at which their feeders are held. By default, a tenth of the quota.
    pub dead_letter_quota: Option<u64>,
    /// Bytes a day.
    pub flash_budget: Option<u64>,
    pub threads: usize,
    /// How long a stop waits for requests in flight.
    pub stop_timeout: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            quota: None,
            dead_letter_quota: None,
            flash_budget: None,
            threads: 1,
            stop_timeout: Duration::from_secs(10),
        }
    }
}

/// A processor.
#[derive(Clone)]
pub struct Node {
    pub blueprint: Blueprint,
    /// Of its properties, and of the services and files that it was built from. It means nothing to another process.
    pub digest: u64,
    pub schedule: Schedule,
    /// Concurrent tasks: at least one, and only one for a `serial` type.
    pub tasks: usize,
    pub penalty: Duration,
    /// The first pause after a failure, if the flow gives one.
    pub yield_period: Option<Duration>,
    pub retry: Option<Retry>,
    /// One for each [`Route`]: the declared ones, then the added ones.
    pub outputs: Vec<Output>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Schedule {
    /// Whenever there is input; for a source that must poll, every second.
    Event,
    /// A pause between runs. Sources that do not poll ignore it; elsewhere a run takes one item, unless it is zero.
    Timer(Duration),
    Cron(Cron),
}

/// NiFi's retry of a relationship: the input comes back, unchanged, up to `count` times before it takes the route.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Retry {
    pub routes: Vec<Route>,
    pub count: u32,
    /// Pause the whole processor, rather than penalise the item.
    pub yields: bool,
    pub max_backoff: Duration,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub name: String,
    pub role: Role,
    pub target: Target,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// Indices into [`Plan::connections`]; each gets a copy.
    Connections(Vec<usize>),
    /// The flow says to drop it: `drop`, or an auto-terminated relationship.
    Drop,
    /// The flow does not mention it. A `Done` item ends here, a `Retry` is made in place, and anything else
    /// becomes a dead letter.
    Unwired,
}

/// A queue in front of a processor. Any number of outputs may feed it.
#[derive(Clone, Debug, Default)]
pub struct Connection {
    /// Names the queue in the store, so it must be unique, and the same after a restart or an unrelated edit.
    pub id: String,
    /// For people.
    pub name: String,
    /// An index into [`Plan::nodes`].
    pub destination: usize,
    pub priority: Priority,
    pub order: Order,
    pub max_count: Option<u64>,
    pub max_bytes: Option<u64>,
    pub expiration: Option<Duration>,
    pub prioritizers: Vec<Prioritizer>,
    pub drop_empty: bool,
    pub keeping: Keeping,
}
