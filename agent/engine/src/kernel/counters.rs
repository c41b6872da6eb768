//! The counters that processors keep in their state.

use weir_api::host::COUNTER_PREFIX;

use super::Kernel;
use crate::status::CounterStatus;
use crate::stored;

impl Kernel {
    /// Those of the flow's processors, or without a flow all that the store has.
    pub(super) fn counter_statuses(&self) -> Vec<CounterStatus> {
        let counter = |(key, value): (&String, &Vec<u8>)| {
            let (id, key) = stored::split_state_key(key)?;
            let name = key.strip_prefix(COUNTER_PREFIX)?.to_owned();
            let node = self.nodes.iter().find(|node| node.wiring.node.blueprint.id == id);
            let processor = node.map(|node| node.wiring.name()).or((self.generation == 0).then_some(id))?.to_owned();
            Some(CounterStatus { id: id.to_owned(), processor, name, value: postcard::from_bytes(value).ok()? })
        };
        self.state.iter().filter_map(counter).collect()
    }
}
