//! One device's graph, as it runs.

use std::collections::HashMap;

use hyper::StatusCode;
use serde_json::json;
use weir_c2::{Health, Outlet, ProcessorHealth};
use weir_flow::{Findings, Flow, without_package};

use crate::device::presence::Snapshot;
use crate::error::{Error, Result};
use crate::flows;
use crate::http::{Call, Response, json};
use crate::model::{Agent, Watch, now};

/// Seconds for which a device reports after it was looked at.
const WATCH: u64 = 60;

pub async fn show(call: Call) -> Result<Response> {
    let (fleet, id) = (&call.fleet, call.path[0].clone());
    let (standing, is_watched) = {
        let state = fleet.store.read();
        state.device(&id)?;
        let is_watched = state.watches.get(&id).is_some_and(|watch| watch.until > now() + WATCH / 3);
        (state.standing(&id).cloned().unwrap_or_default(), is_watched)
    };
    let mut snapshot: Option<Snapshot> = match fleet.store.blob(format!("health/{id}")).await {
        Err(error) if error.status == StatusCode::NOT_FOUND => None,
        blob => Some(serde_json::from_slice(&blob?).map_err(Error::internal)?),
    };
    if standing.replica.is_some() && !is_watched {
        call.write(move |_, change, _| {
            change.put(&id, &Watch { until: now() + WATCH });
            Ok(())
        })
        .await?;
    }
    if let (Some(snapshot), Some(offer), true) = (&mut snapshot, &standing.running, standing.agent != Agent::Weir) {
        let version = fleet.store.read().flow(&offer.class, offer.version)?.clone();
        let text = flows::text_of(fleet, &version).await?;
        if let Some(flow) = flows::read(&text, &version, None, &version.mentions, &mut Findings::default()) {
            draw(&flow, &mut snapshot.health);
        }
    }
    let (at, health) = snapshot.map(|snapshot| (snapshot.at, snapshot.health)).unzip();
    json(&json!({ "online": standing.replica.is_some(), "at": at, "health": health }))
}

/// A stock agent reports figures by id alone, so names and ends are taken from its flow.
fn draw(flow: &Flow, health: &mut Health) {
    let mut reported: HashMap<_, _> = health.processors.drain(..).map(|it| (it.id.to_lowercase(), it)).collect();
    for component in flow.processors.iter().map(|processor| &processor.component) {
        let (id, name) = (component.id.clone(), component.name.clone());
        let (figures, type_name) =
            (reported.remove(&id.to_lowercase()), without_package(&component.type_name).to_owned());
        health.processors.push(ProcessorHealth { id, name, type_name, ..figures.unwrap_or_default() });
    }
    let id_of = |index: usize| flow.processors[index].component.id.clone();
    for queue in &mut health.queues {
        let is_it = |id: &String| id.eq_ignore_ascii_case(&queue.id);
        let Some(connection) = flow.connections.iter().find(|it| it.id.as_ref().is_some_and(is_it)) else { continue };
        let outlet = |it: &weir_flow::Output| Outlet {
            processor: id_of(it.processor),
            relationship: it.relationship.clone().unwrap_or_default(),
        };
        (queue.from, queue.to) = (connection.from.iter().map(outlet).collect(), connection.to.map(id_of));
    }
}
