//! The properties of every listing processor.

use weir_api::prelude::*;
use weir_record::WriterService;

use crate::Lister;
use crate::source::Lists;

#[derive(Properties)]
#[inert(
    "Entity Tracking State Cache",
    "what was listed is kept in the processor's own state",
    alias = "et-state-cache"
)]
#[inert("Distributed Cache Service", "what was listed is kept in the processor's own state")]
#[inert("Target System Timestamp Precision", "entries are told apart by identity", unless = "auto-detect")]
pub struct Listing {
    /// Whether to remember what was listed. The three strategies that do so work alike: each version of an entry is
    /// listed once, even if it shares its time with others, arrives with an old time, or meets a wrong clock. Up to 4
    /// million entries are tracked, in the processor's own state, so no cache service is needed.
    #[property(default = "timestamps")]
    listing_strategy: Strategy,
    /// Writes the entries as records, about 4,096 to an item, instead of making an item for each.
    #[property]
    record_writer: Option<Service<WriterService>>,
    /// What the very first listing covers, when tracking entities.
    #[property(alias = "et-initial-listing-target", default = "all")]
    entity_tracking_initial_listing_target: InitialTarget,
    /// How far back that listing goes, if it is limited to the window.
    #[property(alias = "et-time-window", default = "3 hours", expand)]
    entity_tracking_time_window: Duration,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum Strategy {
    /// What is new or changed.
    #[choice(name = "timestamps", alias = "Tracking Timestamps")]
    Timestamps,
    /// The same, and the first listing may leave out old entries.
    #[choice(name = "entities", alias = "Tracking Entities")]
    Entities,
    /// The same as `timestamps`.
    #[choice(name = "time-window")]
    TimeWindow,
    /// Everything, at every run.
    #[choice(name = "none", alias = "No Tracking")]
    None,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum InitialTarget {
    /// Everything.
    #[choice(name = "all", alias = "All Available")]
    All,
    /// What changed within the time window.
    #[choice(name = "window", alias = "Tracking Time Window")]
    Window,
}

impl Listing {
    /// The source that sends what `lister` finds to `route`.
    pub fn task(self, lister: impl Lister, route: Route, setup: &Setup<'_>) -> Task {
        let is_limited = self.listing_strategy == Strategy::Entities
            && self.entity_tracking_initial_listing_target == InitialTarget::Window;
        let first_window = is_limited.then_some(self.entity_tracking_time_window);
        let writer = self.record_writer.map(|service| service.writer(setup.contents()));
        let tracks = self.listing_strategy != Strategy::None;
        Task::source(Lists::new(lister, route, setup.state(), tracks, first_window, writer))
    }
}
