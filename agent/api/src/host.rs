//! The contract between this crate and the engine. Processors never need it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

pub use futures_util::future::LocalBoxFuture;
use tokio_util::sync::CancellationToken;
use weir_expr::Scope;

pub use crate::content::{LargeContent, Spool, SpoolFile};
pub use crate::counter::COUNTER_PREFIX;
pub use crate::parts::Replay;
use crate::provenance::Journal;
pub use crate::shapes::{AnyListener, AnySink, AnySource, AnyWorker, Shape};
pub use crate::shared_map::Commons;
pub use crate::state::StateChanges;
pub use crate::whole::Whole;
use crate::{
    AnyService, Contents, Descriptor, Dialect, Error, Factory, Item, ItemId, Result, Route, Setup, State, Task,
    Transaction,
};

/// A value as the flow gives it, with parameters filled in.
#[derive(Clone)]
pub struct Given {
    pub text: String,
    /// The service that the text names, for a property that takes one.
    pub service: Option<AnyService>,
}

impl Given {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), service: None }
    }
}

/// Everything that the flow says about one component: enough to build it, and to build it again after a crash.
#[derive(Clone)]
pub struct Blueprint {
    pub descriptor: &'static Descriptor,
    pub id: String,
    pub name: String,
    pub dialect: Dialect,
    pub has_input: bool,
    pub scope: Arc<Scope>,
    /// By declared name. Defaults are filled in while building.
    pub values: BTreeMap<&'static str, Given>,
    pub dynamic: Vec<(String, Given)>,
}

/// What a running agent adds to a blueprint. The default serves for checking.
#[derive(Clone)]
pub struct Environment {
    pub agent_id: String,
    pub state: State,
    pub contents: Contents,
    pub unwired: Vec<Route>,
    pub is_paced: bool,
}

impl Default for Environment {
    fn default() -> Self {
        Self {
            agent_id: "0".repeat(12),
            state: State::default(),
            contents: Contents::default(),
            unwired: Vec::new(),
            is_paced: false,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Problem {
    /// The declared name, or the name of a dynamic property.
    pub property: Option<String>,
    pub message: String,
}

pub struct Built<T> {
    pub component: T,
    /// These follow the declared routes, in order.
    pub added_routes: Vec<String>,
    pub unused_routes: Vec<Route>,
    pub warnings: Vec<Problem>,
    pub companion: Option<&'static Descriptor>,
}

impl Blueprint {
    pub fn build_processor(&self, environment: &Environment) -> Result<Built<Task>, Vec<Problem>> {
        match self.descriptor.factory {
            Factory::Processor(build) => self.build(environment, build),
            Factory::Service { .. } => Err(self.is_not("processor")),
        }
    }

    pub fn build_service(&self) -> Result<Built<AnyService>, Vec<Problem>> {
        match self.descriptor.factory {
            Factory::Service { build, .. } => self.build(&Environment::default(), build),
            Factory::Processor(_) => Err(self.is_not("service")),
        }
    }

    fn build<T>(
        &self,
        environment: &Environment,
        build: fn(&mut Setup<'_>) -> Option<T>,
    ) -> Result<Built<T>, Vec<Problem>> {
        let mut setup = Setup::new(self, environment);
        let component = build(&mut setup);
        let Setup { problems, warnings, added_routes, unused_routes, companion, .. } = setup;
        component.map(|component| Built { component, added_routes, unused_routes, warnings, companion }).ok_or(problems)
    }

    fn is_not(&self, kind: &str) -> Vec<Problem> {
        vec![Problem { property: None, message: format!("{} is not a {kind}", self.descriptor.name) }]
    }
}

/// An item's id and dates, which the store keeps as numbers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin {
    pub id: ItemId,
    pub entered: u64,
    pub lineage: u64,
}

/// Names a leased input. The generation tells a stale ticket from the next lease in the same place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    pub index: u32,
    pub generation: u32,
}

impl Ticket {
    /// The ticket of an item that is not an input.
    pub const NONE: Self = Self { index: u32::MAX, generation: 0 };
}

/// One decision about one item. An item without a live ticket is new.
pub enum Step {
    Send(Item, Route),
    SendPenalized(Item, Route),
    Deliver(Item, Route),
    Fail(Item, Error),
    /// Like `Fail`, with the input as it was leased.
    Reject(Ticket, Error),
    Consume(Ticket),
    Discard(Ticket, &'static str),
    Hold(Ticket),
    /// Back to its queue, hidden for the penalty period.
    Penalize(Ticket),
    Change(Box<dyn Transaction>),
}

/// How soon a source needs to know that its items are safe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// An acknowledgement has been waiting since then.
    Since(Instant),
    /// The sender can send no more without it.
    Now,
}

/// The engine, as one task of one processor sees it.
pub trait Host: Send + Sync {
    fn stopping(&self) -> &CancellationToken;
    fn take(&self, limit: usize, into: &mut Vec<Item>);
    /// Applies the steps and the changes to the state as one, and returns a mark for [`safe`](Self::safe).
    fn commit(&self, steps: &mut Vec<Step>) -> u64;
    fn recall(&self, tickets: Vec<Ticket>) -> LocalBoxFuture<'_, Result<Vec<Item>>>;
    fn should_flush(&self) -> bool;
    fn input(&self) -> LocalBoxFuture<'_, ()>;
    fn room(&self, sender_can_wait: bool) -> LocalBoxFuture<'_, ()>;
    fn has_room(&self) -> bool;
    fn vacancy(&self, route: Route) -> crate::Vacancy;
    fn put_back(&self);
    fn is_held(&self) -> bool;
    fn is_safe(&self, mark: u64) -> bool;
    fn hasten(&self, mark: u64, need: Need);
    fn safe(&self, mark: u64) -> LocalBoxFuture<'_, ()>;
    /// Waits until all commits so far, and the inputs that are leased, are on disk.
    fn checkpoint(&self, is_urgent: bool) -> LocalBoxFuture<'_, ()>;
    fn ready(&self);
    fn report(&self, fault: &str);
    fn journal(&self) -> Box<dyn Journal>;
}
