//! The agent's status, as a fleet server hears it.

use std::collections::BTreeMap;
use std::time::Instant;

use weir_c2::{Condition, FaultReport, Health, Outlet, ProcessorHealth, QueueHealth};
use weir_engine::status::{QueueKind, Status};

use crate::flows::Flows;
use crate::session::Session;

/// The counts of the previous report, by processor.
#[derive(Default)]
pub struct Rates(Option<(Instant, BTreeMap<String, [u64; 2]>)>);

pub fn condition(status: &Status, flows: &Flows) -> Condition {
    let store = &status.store;
    if store.full {
        Condition::Full
    } else if store.used_bytes.saturating_sub(store.set_aside_bytes) > store.quota_bytes / 5 * 4 {
        Condition::Filling
    } else if status.processors.iter().any(|it| it.fault.is_some())
        || (status.processors.is_empty() && flows.current().is_some())
    {
        Condition::Faulty
    } else if status.processors.iter().any(|it| flows.stopped.contains(&it.id)) {
        Condition::Stopped
    } else {
        Condition::Ok
    }
}

impl Session {
    pub fn health(&mut self) -> Health {
        let (flows, status) = (self.flows.lock(), self.pilot.status());
        let counts = status.processors.iter().map(|it| (it.id.clone(), [it.taken, it.sent])).collect();
        let previous = self.rates.0.replace((Instant::now(), counts));
        let rate = |id: &str, index: usize, count: u64| {
            let Some((time, counts)) = &previous else { return 0.0 };
            let items = count.checked_sub(counts.get(id).map_or(0, |counts| counts[index])).unwrap_or(count);
            (items as f64 / time.elapsed().as_secs_f64().max(0.1) * 100.0).round() / 100.0
        };
        let processors = status.processors.iter().map(|it| ProcessorHealth {
            id: it.id.clone(),
            name: it.name.clone(),
            type_name: it.type_name.clone(),
            taken: it.taken,
            sent: it.sent,
            taken_rate: rate(&it.id, 0, it.taken),
            sent_rate: rate(&it.id, 1, it.sent),
            restarts: it.restarts,
            stopped: flows.stopped.contains(&it.id),
            held: it.held.clone(),
            fault: it.fault.as_deref().map(|fault| flows.redact(fault)),
        });
        let queues = status.queues.iter().filter(|it| it.items > 0 || !it.sources.is_empty()).map(|it| QueueHealth {
            id: it.id.clone(),
            name: it.name.clone(),
            kind: match it.kind {
                QueueKind::Connection => "connection",
                QueueKind::Parked => "parked",
                QueueKind::DeadLetter => "dead-letter",
            }
            .to_owned(),
            from: it
                .sources
                .iter()
                .map(|it| Outlet { processor: it.processor.clone(), relationship: it.route.clone() })
                .collect(),
            to: it.destination.clone(),
            items: it.items,
            bytes: it.bytes,
        });
        let faults = status.faults.iter().map(|it| FaultReport {
            component: it.component.clone(),
            message: flows.redact(&it.message),
            count: it.count,
            age: crate::report::now().saturating_sub(it.last) / 1000,
        });
        Health {
            condition: condition(&status, &flows),
            version: crate::manifest::VERSION.to_owned(),
            uptime: status.uptime_millis / 1000,
            store_bytes: status.store.used_bytes,
            quota_bytes: status.store.quota_bytes,
            accepted: status.ledger.accepted,
            delivered: status.ledger.delivered,
            dropped: status.ledger.dropped.values().sum(),
            queued: status.ledger.queued,
            dead_letters: status.ledger.dead_lettered,
            processors: processors.collect(),
            queues: queues.collect(),
            faults: faults.collect(),
        }
    }
}
