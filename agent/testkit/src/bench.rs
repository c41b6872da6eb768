//! The two ends of a flow under test, and what they share with the test.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;
use weir_api::Descriptor;
use weir_api::host::Given;
use weir_api::prelude::*;
use weir_engine::plan::Plan;

use crate::Output;

pub const ENDS: [&Descriptor; 2] = [Feed::DESCRIPTOR, Collect::DESCRIPTOR];

#[derive(Default)]
pub struct Bench {
    pub shared: Mutex<Shared>,
    pub fed: Notify,
}

#[derive(Default)]
pub struct Shared {
    pub inputs: VecDeque<Output>,
    /// Of the last inputs that were taken in.
    pub receipt: Option<Receipt>,
    pub collected: BTreeMap<String, Vec<Output>>,
    pub is_blocked: bool,
}

impl Bench {
    /// Hands itself to the ends of a plan.
    pub fn attach(self: &Arc<Self>, plan: &mut Plan) {
        for blueprint in plan.nodes.iter_mut().map(|node| &mut node.blueprint) {
            if ENDS.iter().any(|end| end.name == blueprint.descriptor.name) {
                let service = Some(Arc::clone(self) as _);
                blueprint.values.insert("Bench", Given { text: "bench".to_owned(), service });
            }
            if blueprint.descriptor.name == Collect::DESCRIPTOR.name {
                let route = blueprint.values.get("Route").map_or(&blueprint.name, |given| &given.text);
                self.shared.lock().collected.entry(route.clone()).or_default();
            }
        }
    }
}

/// Takes in what a test feeds.
#[derive(Processor)]
#[processor(input = forbidden, serial)]
#[route(success, "What was fed.")]
struct Feed {
    /// Absent while the flow is checked.
    #[property]
    bench: Option<Service<Bench>>,
}

struct Feeder(Arc<Bench>, Contents);

impl Build for Feed {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        Ok(Task::source(Feeder(self.bench.map(|bench| bench.shared()).unwrap_or_default(), setup.contents())))
    }
}

impl Source for Feeder {
    fn polls(&self) -> bool {
        false
    }

    async fn fetch(&mut self, intake: &mut Intake) -> Result<Progress> {
        let mut shared = self.0.shared.lock();
        while let Some(input) = shared.inputs.front().filter(|_| !intake.is_full()) {
            let mut item = Item::from_content(self.1.copy(&input.content[..])?);
            input.attributes.iter().for_each(|(name, value)| item.set(name, value));
            intake.push(item, Feed::SUCCESS);
            shared.inputs.pop_front();
        }
        if !intake.is_empty() {
            shared.receipt = Some(intake.commit());
        }
        Ok(if shared.inputs.is_empty() { Progress::CaughtUp } else { Progress::More })
    }

    async fn changed(&mut self) -> Result<()> {
        self.0.fed.notified().await;
        Ok(())
    }
}

/// Keeps a copy of each item for the test.
#[derive(Processor)]
#[route(success, "The item was copied.", role = done)]
struct Collect {
    /// The name under which the test finds the items, if not the processor's.
    #[property]
    route: Option<String>,
    /// Absent while the flow is checked.
    #[property]
    bench: Option<Service<Bench>>,
}

struct Collector(Arc<Bench>, String);

impl Build for Collect {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let route = self.route.unwrap_or_else(|| setup.name().to_owned());
        Ok(Task::sink(Collector(self.bench.map(|bench| bench.shared()).unwrap_or_default(), route)))
    }
}

impl Sink for Collector {
    type Link = ();

    async fn connect(&mut self) -> Result<()> {
        Ok(())
    }

    async fn deliver(&mut self, (): &mut (), batch: &Batch) -> Result<()> {
        let mut shared = self.0.shared.lock();
        if shared.is_blocked {
            return Err(Error::unavailable("the test blocks the outputs"));
        }
        while let Some(item) = batch.next() {
            shared.collected.entry(self.1.clone()).or_default().push(Output::of(&item)?);
            batch.delivered(item, Collect::SUCCESS);
        }
        Ok(())
    }
}
