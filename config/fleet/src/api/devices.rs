//! Listing and changing devices.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weir_c2::{Condition, ReleaseState};

use crate::error::{Error, Result};
use crate::http::{Call, Response, empty, json};
use crate::model::*;
use crate::rollout;
use crate::store::{State, under};

/// The states by which devices are filtered and counted.
pub const STATES: [&str; 7] = ["online", "offline", "behind", "filling", "faulty", "failed", "revoked"];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct View<'a> {
    id: &'a str,
    pub class: &'a str,
    labels: &'a Labels,
    online: bool,
    revoked: bool,
    behind: bool,
    filling: bool,
    faulty: bool,
    failed: bool,
    problem: Option<&'a str>,
    condition: Condition,
    release: Option<ReleaseState>,
    version: Option<u64>,
    wanted_version: Option<u64>,
    agent: Option<Agent>,
    agent_version: Option<&'a str>,
    address: Option<&'a str>,
    last_seen: Option<u64>,
    enrolled: u64,
    certificate_expires: Option<u64>,
    store_bytes: u64,
    quota_bytes: u64,
    queued: u64,
    dead_letters: u64,
}

impl<'a> View<'a> {
    pub fn of(state: &'a State, id: &'a str, device: &'a Device) -> Self {
        let report = state.reports.get(id);
        let standing = report.map(|report| &report.standing);
        let is_active = !device.revoked;
        let wanted = rollout::wanted(state, id, device, standing).filter(|_| is_active).map(|rollout| rollout.version);
        let running = standing.and_then(|it| it.running.as_ref()).filter(|offer| offer.class == device.class);
        let (version, taken) = (running.map(|offer| offer.version), standing.and_then(|it| it.taken.as_ref()));
        let unfit = standing.and_then(|it| it.unfit.as_ref()).map(|(_, reason)| reason.as_str());
        let failure =
            taken.filter(|taken| taken.has_failed()).map(|it| it.reason.as_deref().unwrap_or("no reason given"));
        let (problem, condition) = (unfit.or(failure), standing.map(|it| it.condition).unwrap_or_default());
        let online = is_active && standing.is_some_and(|it| it.replica.is_some());
        let described = standing.filter(|it| it.manifest.is_some());
        Self {
            id,
            class: &device.class,
            labels: &device.labels,
            online,
            revoked: device.revoked,
            behind: wanted.is_some() && wanted != version,
            filling: is_active && condition >= Condition::Filling,
            faulty: is_active && condition == Condition::Faulty,
            failed: is_active && problem.is_some(),
            problem,
            condition,
            release: taken.map(|taken| taken.state),
            version,
            wanted_version: wanted,
            agent: described.map(|it| it.agent),
            agent_version: described.map(|it| it.agent_version.as_str()),
            address: report.map(|report| report.address.as_str()),
            last_seen: report.map(|report| if online { now() } else { report.heard / 1000 }),
            enrolled: device.enrolled,
            certificate_expires: standing.map(|it| it.certificate_expires),
            store_bytes: report.map_or(0, |report| report.store_bytes),
            quota_bytes: report.map_or(0, |report| report.quota_bytes),
            queued: report.map_or(0, |report| report.queued),
            dead_letters: report.map_or(0, |report| report.dead_letters),
        }
    }

    /// In the order of [`STATES`].
    pub fn states(&self) -> [bool; STATES.len()] {
        [self.online, !self.online && !self.revoked, self.behind, self.filling, self.faulty, self.failed, self.revoked]
    }
}

pub async fn list(call: Call) -> Result<Response> {
    let unknown = || Error::invalid(format_args!("`state` must be one of {}", STATES.join(", ")));
    let wanted =
        call.query("state").map(|name| STATES.iter().position(|it| *it == name).ok_or_else(unknown)).transpose()?;
    let labels = call.query.iter().filter(|(key, value)| key == "label" && !value.is_empty());
    let labels = labels.map(|(_, pair)| pair.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())));
    let labels = labels.collect::<Option<Labels>>().ok_or_else(|| Error::invalid("write `label` as name=value"))?;
    let (class, search) = (call.query("class"), call.query("search").map(str::to_lowercase));
    let state = call.fleet.store.read();
    let devices = state.devices.iter().filter(|(id, device)| {
        let has = |part: &String| device.labels.values().chain([*id]).any(|text| text.to_lowercase().contains(part));
        class.is_none_or(|class| device.class == class) && device.has(&labels) && search.as_ref().is_none_or(has)
    });
    let views = devices.map(|(id, device)| View::of(&state, id, device));
    call.page(views.filter(|view| wanted.is_none_or(|index| view.states()[index])), |view| view)
}

pub async fn show(call: Call) -> Result<Response> {
    let (state, id) = (call.fleet.store.read(), &call.path[0]);
    json(&View::of(&state, id, state.device(id)?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DeviceChange {
    class: Option<String>,
    #[serde(default)]
    labels: BTreeMap<String, Option<String>>,
}

pub async fn change(mut call: Call) -> Result<Response> {
    let (DeviceChange { class, labels }, id) = (call.json().await?, call.path[0].clone());
    call.write(move |state, change, actor| {
        let mut device = Device::clone(state.device(&id)?);
        device.class = class.unwrap_or(device.class);
        for (name, value) in labels {
            match value {
                Some(value) => device.labels.insert(name, value),
                None => device.labels.remove(&name),
            };
        }
        check_name("a class", &device.class)?;
        check_labels(&device.labels)?;
        change.put(&id, &device);
        change.audit(actor, "device.change", &id, format!("class {}, labels {:?}", device.class, device.labels));
        Ok(())
    })
    .await?;
    show(call).await
}

pub async fn revoke(call: Call) -> Result<Response> {
    let id = call.path[0].clone();
    call.write(move |state, change, actor| {
        change.put(&id, &Device { revoked: true, ..Device::clone(state.device(&id)?) });
        change.audit(actor, "device.revoke", &id, "");
        Ok(())
    })
    .await?;
    show(call).await
}

/// Nothing is left for a later device of the same name to inherit.
pub async fn remove(call: Call) -> Result<Response> {
    let id = call.path[0].clone();
    call.write(move |state, change, actor| {
        state.device(&id)?;
        change.remove::<Device>(&id);
        change.remove::<Report>(&id);
        change.remove::<Offers>(&id);
        change.remove_blob(format!("health/{id}"));
        under(&state.parameters, &format!("device/{id}")).for_each(|(name, _)| change.remove::<Parameter>(name));
        for (name, _) in under(&state.commands, &id) {
            change.remove::<Command>(name);
            change.remove_blob(format!("result/{name}"));
        }
        change.audit(actor, "device.remove", &id, "");
        empty()
    })
    .await
}
