//! The whole fleet: summary, audit log, metrics and health.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Value, json};

use super::devices::{STATES, View};
use crate::error::{Error, Result};
use crate::http::{Call, Response, empty, file, json};
use crate::model::{RolloutState, now};
use crate::store::{State, under};

#[derive(Clone, Copy, Default)]
struct Tally {
    devices: usize,
    states: [usize; STATES.len()],
}

impl Tally {
    fn add(&mut self, view: &View) {
        self.devices += 1;
        self.states.iter_mut().zip(view.states()).for_each(|(count, holds)| *count += usize::from(holds));
    }

    fn view(&self) -> Value {
        STATES.into_iter().zip(self.states).chain([("devices", self.devices)]).collect()
    }
}

/// Of all devices, and of each class that has devices, flows or tokens.
fn tallies(state: &State) -> (Tally, BTreeMap<&str, Tally>) {
    let named = state.flows.values().map(|flow| &flow.class).chain(state.tokens.values().map(|token| &token.class));
    let (mut all, mut classes) =
        (Tally::default(), named.map(|name| (name.as_str(), Tally::default())).collect::<BTreeMap<_, _>>());
    for view in state.devices.iter().map(|(id, device)| View::of(state, id, device)) {
        all.add(&view);
        classes.entry(view.class).or_default().add(&view);
    }
    (all, classes)
}

pub async fn summary(call: Call) -> Result<Response> {
    let state = call.fleet.store.read();
    let (all, classes) = tallies(&state);
    let classes = classes.iter().map(|(name, tally)| {
        json!({
            "name": name,
            "counts": tally.view(),
            "version": state.rollouts_of(name).find(|it| it.state == RolloutState::Done).map(|it| it.version),
            "latestVersion": under(&state.flows, name).next_back().map(|(_, flow)| flow.version),
            "rollout": state.rollouts_of(name).find(|it| it.is_open()).map(|it| it.id),
        })
    });
    json(&json!({ "counts": all.view(), "classes": classes.collect::<Vec<_>>(), "now": now() }))
}

pub async fn audit(call: Call) -> Result<Response> {
    let entries =
        call.fleet.store.audit(call.query_number("before")?.unwrap_or(u64::MAX), call.limit()? as u64).await?;
    let items = entries.into_iter().map(|(id, entry)| {
        let mut item = json!(entry);
        item["id"] = id.into();
        item
    });
    json(&json!({ "items": items.collect::<Vec<_>>() }))
}

pub async fn health(call: Call) -> Result<Response> {
    if call.fleet.store.is_down() { Err(Error::busy("the database fails", 5)) } else { empty() }
}

/// The names of classes need no escaping.
pub async fn metrics(call: Call) -> Result<Response> {
    let (fleet, mut text) = (&call.fleet, String::new());
    let mut family = |name: &str, help: &str, samples: Vec<(String, u64)>| {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        text += &format!("# HELP weir_fleet_{name} {help}\n# TYPE weir_fleet_{name} {kind}\n");
        text.extend(samples.iter().map(|(labels, value)| format!("weir_fleet_{name}{labels} {value}\n")));
    };
    let (state, counters) = (fleet.store.read(), &fleet.counters);
    let classes = tallies(&state).1;
    let devices = classes.iter().flat_map(|(class, tally)| {
        let sample = move |(name, count)| (format!("{{class=\"{class}\",state=\"{name}\"}}"), count as u64);
        STATES.into_iter().zip(tally.states).map(sample)
    });
    family("devices", "Devices of the whole fleet; one may be in several states.", devices.collect());
    let open = [("running", RolloutState::Running), ("paused", RolloutState::Paused), ("halted", RolloutState::Halted)];
    let rollouts = classes.keys().flat_map(|class| {
        let count = |wanted| state.rollouts_of(class).filter(|rollout| rollout.state == wanted).count() as u64;
        open.map(|(name, wanted)| (format!("{{class=\"{class}\",state=\"{name}\"}}"), count(wanted)))
    });
    family("rollouts", "Unfinished roll-outs.", rollouts.collect());
    let responses =
        [2, 4, 5].map(|digit| (format!("{{status=\"{digit}xx\"}}"), counters.responses[digit].load(Relaxed)));
    family("responses_total", "Responses of this replica.", responses.into());
    for (name, help, value) in [
        ("replicas", "Servers that are alive.", state.replicas.len() as u64),
        ("database_up", "Whether this replica reaches its database.", (!fleet.store.is_down()).into()),
        ("connections", "Open connections to this replica.", counters.connections.load(Relaxed)),
        ("heartbeats_total", "Heartbeats that this replica received.", counters.heartbeats.load(Relaxed)),
        ("heartbeats_shed_total", "Those that it told to come back later.", counters.shed.load(Relaxed)),
        ("releases_total", "Releases that it sent.", counters.releases.load(Relaxed)),
        ("renewals_total", "Certificates that it renewed.", counters.renewals.load(Relaxed)),
        ("commits_total", "Transactions that it committed.", fleet.store.commits()),
    ] {
        family(name, help, vec![(String::new(), value)]);
    }
    file("text/plain; version=0.0.4", text)
}
