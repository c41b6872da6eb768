//! Does what an operation asks.

use std::collections::BTreeSet;

use serde_json::{Map, Value};
use weir_c2::{Acknowledgement, Applied, Operation, OperationState};
use weir_flow::Dialect;

use crate::session::Session;

/// What became of an operation.
pub struct Answer {
    pub state: Applied,
    details: Option<String>,
    /// What a description adds.
    pub extra: Acknowledgement,
}

impl Answer {
    pub fn done() -> Self {
        Self { state: Applied::Fully, details: None, extra: Acknowledgement::default() }
    }

    pub fn with(state: Applied, details: impl Into<String>) -> Self {
        Self { state, details: Some(details.into()), ..Self::done() }
    }

    pub fn refused(details: impl Into<String>) -> Self {
        Self::with(Applied::Not, details)
    }
}

impl Session {
    pub fn perform(&mut self, operation: &Operation) -> Answer {
        let outcome = match (&*operation.operation, &*operation.operand.to_ascii_lowercase()) {
            ("UPDATE" | "SYNC", _) if self.plain().is_none() => {
                Err("an enrolled device takes these only in a release".into())
            }
            ("UPDATE", "configuration") => self.update_flow(operation),
            ("UPDATE", "properties") => self.update_properties(operation),
            ("UPDATE", "asset") => self.update_asset(operation),
            ("SYNC", "resource") => self.sync_resources(operation),
            ("DESCRIBE", "tap") => self.tap(operation),
            ("DESCRIBE", what @ ("manifest" | "status" | "configuration" | "metrics")) => {
                Ok(self.describe(what, operation))
            }
            ("TRANSFER", "debug") => self.transfer_bundle(operation),
            ("START" | "RESUME", _) => self.start_or_stop(operation, false),
            ("STOP" | "PAUSE", _) => self.start_or_stop(operation, true),
            ("RESTART", _) => self.start_or_stop(operation, true).and_then(|_| self.start_or_stop(operation, false)),
            (verb, operand) => {
                Ok(Answer::with(Applied::NotUnderstood, format!("weir has no operation {verb} {operand}")))
            }
        };
        outcome.unwrap_or_else(Answer::refused)
    }

    pub fn acknowledgement(&self, id: &str, Answer { state, details, extra }: Answer) -> Acknowledgement {
        let is_cpp = self.dialect() == Dialect::Cpp;
        Acknowledgement {
            operation: is_cpp.then(|| "acknowledge".to_owned()),
            identifier: is_cpp.then(|| id.to_owned()),
            operation_id: id.to_owned(),
            operation_state: OperationState { state, details: details.map(|text| self.flows.lock().redact(&text)) },
            ..extra
        }
    }

    fn describe(&mut self, what: &str, operation: &Operation) -> Answer {
        let mut extra = Acknowledgement::default();
        if what == "configuration" || (what == "manifest" && self.dialect() == Dialect::Cpp) {
            let settings = self.plain().into_iter().flat_map(|plain| plain.changeable());
            let settings: Map<_, _> = settings.map(|(key, value)| (key, Value::String(value))).collect();
            extra.results.insert("configuration_options".to_owned(), settings.into());
        }
        match what {
            "manifest" => extra.description = self.full_heartbeat(true).description,
            "status" => extra.health = Some(self.health()),
            "metrics" => {
                let name = operation.text("metricsClass").unwrap_or_else(|| "metrics".to_owned());
                extra.results.insert(name, serde_json::to_value(self.health()).unwrap_or_default());
            }
            _ => {}
        }
        Answer { extra, ..Answer::done() }
    }

    /// In the C++ dialect, the operand itself may be a processor's name or id.
    fn start_or_stop(&mut self, operation: &Operation, stops: bool) -> Result<Answer, String> {
        let named = match &*operation.operand.to_ascii_lowercase() {
            _ if !matches!(&*operation.operation, "START" | "STOP") => None,
            "flow" | "flowcontroller" => None,
            // Older versions of NiFi's classes leave out an operand that they lack.
            "" => operation.text("processorId"),
            "c2" => return Err("the agent is not ended from afar, since nothing could start it again".to_owned()),
            "processor" => Some(operation.text("processorId").ok_or("the operation has no `processorId`")?),
            _ => Some(operation.operand.clone()),
        };
        let mut processors = self.pilot.status().processors;
        processors.retain(|it| named.as_ref().is_none_or(|named| it.id == *named || it.name == *named));
        let ids: BTreeSet<_> = processors.into_iter().map(|it| it.id).collect();
        let mut flows = self.flows.lock();
        let stopped = match named {
            Some(named) if ids.is_empty() => return Err(format!("the flow has no processor `{named}`")),
            _ if stops => &flows.stopped | &ids,
            Some(_) => &flows.stopped - &ids,
            None => BTreeSet::new(),
        };
        flows.set_stopped(stopped);
        self.pilot.announce();
        Ok(Answer::done())
    }
}
