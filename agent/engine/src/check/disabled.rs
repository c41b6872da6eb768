//! What takes the place of a disabled processor, so that its queues stay and hold back their feeders.

use weir_api::prelude::*;
use weir_flow::{Component, Findings, Kind, Located, Schedule};

/// A time that has passed, and is not made up.
const NEVER: &str = "0 0 0 1 1 ? 1970";

/// Takes no item.
#[derive(Processor)]
#[processor(shape = Transform, input = optional)]
pub struct Disabled {}

impl Transform for Disabled {
    fn apply(&mut self, _: &mut Item) -> Result<Route> {
        Err(Error::unavailable("the processor is disabled"))
    }
}

/// A processor of the same id and name that never runs. As in NiFi, the settings of a disabled one may be anything.
pub fn stand_in(processor: &weir_flow::Processor, findings: &mut Findings) -> weir_flow::Processor {
    let Component { id, name, line, group, .. } = &processor.component;
    findings.note(Kind::Ignored, processor.component.place(), "it is disabled, so any input waits in its queue");
    weir_flow::Processor {
        component: Component { id: id.clone(), name: name.clone(), line: *line, group: *group, ..Component::default() },
        schedule: Some(Located { value: Schedule::Cron(NEVER.to_owned()), line: *line }),
        cron_dialect: Some(Dialect::Java),
        ..weir_flow::Processor::default()
    }
}
