//! Stock MiNiFi agents, of either dialect. They poll, check no signature and keep no probation, so the server does.

use std::sync::atomic::Ordering::Relaxed;

use serde_json::json;
use weir_c2::{
    Condition, Description, FaultReport, Health, Operation, ProcessorHealth, QueueHealth, ReleaseState, Reply, routes,
};

use super::heartbeat::{described, errands};
use super::release::{self, Due};
use crate::error::{Error, Result};
use crate::flows::{catalog, render};
use crate::http::{Link, Response, json};
use crate::model::{Offer, Standing, now};
use crate::server::Fleet;
use crate::store::State;

/// They may open a connection for each poll, so repeats are not counted by connection.
const ANY_CONNECTION: u64 = 0;

/// The release that an operation's id belongs to.
pub fn release_of(operation: &str) -> Option<u64> {
    operation.strip_prefix("flow-").or_else(|| operation.strip_prefix("assets-"))?.parse().ok()
}

pub async fn answer(fleet: &Fleet, link: &Link, device: &str, mut description: Description) -> Result<Response> {
    if description.agent_info.is_none() && description.device_info.is_none() && description.flow_info.is_none() {
        return Err(Error::invalid("a heartbeat needs `agentInfo`, `deviceInfo` or `flowInfo`"));
    }
    let manifest = catalog::store(fleet, device, &mut description).await?;
    let taken = {
        let state = fleet.store.read();
        let mut report = described(fleet, &state, link, &description, manifest);
        // MiNiFi C++ can be set to leave out the sections that have not changed.
        let health = health_of(&description);
        if let Some(health) = &health {
            report.note_health(health);
            let flow_id = description.flow_info.as_ref().and_then(|flow| flow.flow_id.as_deref());
            note_flow(&state, device, &mut report.standing, flow_id);
        }
        let taken = report.standing.taken.clone();
        fleet.presence.record(fleet, &state, device, report, health);
        taken
    };
    let due = release::due(fleet, link, device, 1).await?;
    let state = fleet.store.read();
    let (commands, mut requested_operations) = errands(fleet, &state, device, ANY_CONNECTION);
    if let Some(due) = due.filter(|due| taken.is_none_or(|taken| taken.offer != due.offer)) {
        let assets = description.resource_info.and_then(|info| info.hash);
        let operation = synchronise(&state, device, &due, assets).unwrap_or_else(|| update(fleet, &due));
        if fleet.presence.is_due(device, ANY_CONNECTION, operation.identifier.clone()) {
            fleet.counters.releases.fetch_add((operation.operation == "UPDATE").into(), Relaxed);
            requested_operations.push(operation);
        }
    }
    requested_operations.extend(commands.iter().map(|command| command.operation.clone()));
    json(&Reply { requested_operations, weir: None })
}

fn note_flow(state: &State, device: &str, standing: &mut Standing, flow_id: Option<&str>) {
    let is_it = |offer: &&Offer| Some(offer.flow_id().as_str()) == flow_id;
    let running = state.offers_to(device).chain(&standing.running).find(is_it).cloned();
    standing.running = running;
    let Some(running) = standing.running.clone() else {
        standing.taken.take_if(|taken| !taken.has_failed());
        return;
    };
    match standing.taken.as_ref().filter(|taken| taken.offer.sequence >= running.sequence) {
        Some(taken) if taken.has_failed() || (taken.offer == running && taken.state == ReleaseState::Good) => {}
        Some(taken) if taken.offer == running && now() >= taken.since + u64::from(running.probation) => {
            if standing.condition == Condition::Stopped {
                standing.take(running, ReleaseState::Refused, Some("the flow is not running"));
            } else {
                standing.take(running, ReleaseState::Good, None);
            }
        }
        _ => standing.take(running, ReleaseState::Probation, None),
    }
}

/// The assets go first. Those of the running flow stay listed, since the agent deletes whatever is not.
fn synchronise(state: &State, device: &str, due: &Due, present: Option<String>) -> Option<Operation> {
    let digest = weir_c2::sha256(due.flow.assets.iter().map(render::resource_id).collect::<String>().as_bytes());
    if due.flow.assets.is_empty() || present.as_ref() == Some(&digest) {
        return None;
    }
    let running = state.standing(device).and_then(|standing| standing.running.as_ref());
    let running = running.and_then(|offer| state.flow(&offer.class, offer.version).ok());
    let kept = running.into_iter().flat_map(|flow| &flow.assets).filter(|asset| !due.flow.assets.contains(asset));
    let resources = due.flow.assets.iter().chain(kept).map(|asset| {
        json!({
            "resourceId": render::resource_id(asset),
            "resourceName": asset.id,
            "resourceType": "ASSET",
            "resourcePath": asset.sha256[..16],
            "url": format!("{}{}", routes::ASSETS, asset.sha256),
            "digest": asset.sha256,
            "hashType": "SHA-256",
        })
    });
    let operation = Operation::new(&format!("assets-{}", due.offer.sequence), "SYNC", "resource");
    let hash = json!({ "digest": digest, "hashType": "SHA-256" });
    Some(operation.with("globalHash", hash).with("resourceList", resources.collect::<Vec<_>>()))
}

fn update(fleet: &Fleet, Due { offer, .. }: &Due) -> Operation {
    Operation::new(&format!("flow-{}", offer.sequence), "UPDATE", "configuration")
        .with("location", format!("{}/c2/flows/{}", fleet.url, offer.flow_id()))
        .with("flowId", offer.flow_id())
        .with("persist", "true")
}

/// The heartbeat in weir's terms. The names and ends of the graph are added when it is shown.
fn health_of(description: &Description) -> Option<Health> {
    let (flow, count) = (description.flow_info.as_ref()?, |number: i64| u64::try_from(number).unwrap_or(0));
    let status = description.agent_info.as_ref().and_then(|info| info.status.as_ref());
    let is_stopped = |status: &Option<String>| status.as_deref() == Some("STOPPED");
    let queues = || flow.queues.values();
    let is_past = |fifths: i64| {
        let is_past = |size: i64, most: i64| most > 0 && size.saturating_mul(5) >= most.saturating_mul(fifths);
        queues().any(|queue| is_past(queue.size, queue.size_max) || is_past(queue.data_size, queue.data_size_max))
    };
    let errors = || flow.processor_bulletins.iter().filter(|bulletin| bulletin.level.eq_ignore_ascii_case("error"));
    let conditions = [
        (is_stopped(&flow.run_status), Condition::Stopped),
        (is_past(5), Condition::Full),
        (is_past(4), Condition::Filling),
        (errors().next().is_some(), Condition::Faulty),
    ];
    let sum = |of: fn(&weir_c2::QueueInfo) -> i64| queues().fold(0, |sum: u64, it| sum.saturating_add(count(of(it))));
    let processors = flow.processor_statuses.iter().map(|it| ProcessorHealth {
        id: it.id.clone(),
        name: it.id.clone(),
        taken: count(it.flow_files_in),
        sent: count(it.flow_files_out),
        stopped: is_stopped(&it.run_status),
        ..ProcessorHealth::default()
    });
    let edges = flow.queues.iter().map(|(id, queue)| QueueHealth {
        id: id.clone(),
        name: queue.name.clone().unwrap_or_else(|| id.clone()),
        kind: "connection".to_owned(),
        items: count(queue.size),
        bytes: count(queue.data_size),
        ..QueueHealth::default()
    });
    let faults = errors().take(20).map(|bulletin| FaultReport {
        component: bulletin.source_name.clone(),
        message: bulletin.message.clone(),
        count: 1,
        age: now().saturating_sub(count(bulletin.timestamp) / 1000),
    });
    Some(Health {
        condition: conditions.into_iter().find(|(holds, _)| *holds).map_or(Condition::Ok, |(_, condition)| condition),
        uptime: status.map_or(0, |status| count(status.uptime) / 1000),
        store_bytes: sum(|queue| queue.data_size),
        quota_bytes: sum(|queue| queue.data_size_max),
        queued: sum(|queue| queue.size),
        processors: processors.collect(),
        queues: edges.collect(),
        faults: faults.collect(),
        ..Health::default()
    })
}
