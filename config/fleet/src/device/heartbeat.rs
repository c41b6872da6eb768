//! Answering heartbeats, and holding those of enrolled devices until there is something to say.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hyper::StatusCode;
use tokio::time::{Instant, sleep_until};
use weir_c2::{
    DEFAULT_HOLD, Description, Directions, Health, Heartbeat, LARGEST_REPORT, Operation, Order, Pulse, ReleaseState,
    Reply,
};

use super::enrolment::recognise;
use super::{downloads, minifi, release};
use crate::error::{Error, Result};
use crate::flows::catalog;
use crate::http::{Call, Link, Response, empty};
use crate::model::{Command, CommandState, Offer, Report, Standing, Taken, clipped, now};
use crate::server::Fleet;
use crate::store::{State, under};

pub const MANIFEST_OPERATION: &str = "manifest";
pub const LONGEST_REASON: usize = 1000;
/// A held heartbeat looks again this often, for what is to be repeated and for a certificate that falls due.
const REVIEW: Duration = Duration::from_secs(60);

/// All that is kept of a heartbeat while it is held.
struct Held {
    fleet: Arc<Fleet>,
    link: Rc<Link>,
    device: String,
    hold: u32,
    /// The sequence number of the last release that it was offered.
    has: Option<u64>,
    /// The least that it would accept.
    least: u64,
}

pub fn answer(call: Call) -> impl Future<Output = Result<Response>> {
    // What is large is boxed, and freed before the wait.
    let received = Box::pin(receive(call));
    async {
        let held = match received.await? {
            Ok(held) => held,
            Err(response) => return Ok(*response),
        };
        let too_many = || Error::new(StatusCode::TOO_MANY_REQUESTS, "this device has too many heartbeats open");
        let mut hold = held.fleet.presence.hold(&held.device).ok_or_else(too_many)?;
        let waker = held.fleet.wakers.of(&held.device);
        let end = Instant::now() + Duration::from_secs(held.hold.min(held.fleet.longest_hold).into());
        loop {
            let woken = waker.notified();
            let response = Box::pin(direct(&held)).await?;
            hold.is_answered = response.is_some() || Instant::now() >= end;
            if hold.is_answered {
                return response.map_or_else(empty, Ok);
            }
            drop(response);
            tokio::select! {
                () = woken => {}
                () = sleep_until(end.min(Instant::now() + REVIEW)) => {}
            }
        }
    }
}

/// Records what the heartbeat says. A stock agent's is answered at once.
async fn receive(mut call: Call) -> Result<std::result::Result<Held, Box<Response>>> {
    let (fleet, link, device) = (call.fleet.clone(), call.link.clone(), call.actor.clone());
    fleet.counters.heartbeats.fetch_add(1, Relaxed);
    if !fleet.presence.knows(&device) {
        fleet.admission.admit().inspect_err(|_| _ = fleet.counters.shed.fetch_add(1, Relaxed))?;
    }
    let Heartbeat { mut description, weir, .. } = call.json_up_to(LARGEST_REPORT).await?;
    let is_enrolled = recognise(&fleet.store.read(), &link)?.token.is_some();
    if !is_enrolled {
        return Ok(Err(Box::new(minifi::answer(&fleet, &link, &device, description).await?)));
    }
    let pulse = weir.ok_or_else(|| Error::invalid("the heartbeat of an enrolled device needs the member `weir`"))?;
    let manifest = catalog::store(&fleet, &device, &mut description).await?;
    let (has, seen) = (pulse.release.as_ref().map(|it| it.sequence), pulse.seen.map_or(0, |seen| seen.release));
    let is_known = |state: &State| has.is_none_or(|has| state.offers_to(&device).any(|offer| offer.sequence == has));
    if !is_known(&fleet.store.read()) {
        fleet.store.catch_up().await?;
    }
    // A number that this database never gave, or gave twice, means that it was restored from a backup.
    let least = match has {
        Some(has) if has >= seen && is_known(&fleet.store.read()) => has,
        _ => has.unwrap_or(0).max(seen).saturating_add(1),
    };
    let hold = pulse.hold.unwrap_or(DEFAULT_HOLD);
    {
        let state = fleet.store.read();
        let mut report = described(&fleet, &state, &link, &description, manifest);
        note_release(&state, &device, &mut report.standing, &pulse);
        pulse.health.iter().for_each(|health| report.note_health(health));
        fleet.presence.record(&fleet, &state, &device, report, pulse.health);
    }
    Ok(Ok(Held { fleet, link, device, hold, has, least }))
}

/// The device's report, with what its connection and MiNiFi's sections say. `manifest` is the hash of one just stored.
pub fn described(
    fleet: &Fleet,
    state: &State,
    link: &Link,
    description: &Description,
    manifest: Option<String>,
) -> Report {
    let peer = link.peer.as_ref().expect("the route is for devices");
    let mut report = fleet.presence.report(state, &peer.id);
    report.address = link.address.to_string();
    let standing = &mut report.standing;
    standing.certificate_expires = peer.expires;
    let claim = description.agent_info.as_ref().and_then(|info| info.agent_manifest_hash.as_deref());
    if let Some(claim) = claim.map(catalog::claim_of).filter(|claim| *claim != standing.manifest_claim) {
        (standing.manifest_claim, standing.manifest) = (claim, None);
    }
    standing.manifest = manifest.or(standing.manifest.take()).filter(|hash| state.manifests.contains_key(hash));
    if let Some(catalog) = standing.manifest.as_ref().and_then(|hash| state.manifests.get(hash)) {
        (standing.agent, standing.agent_version) = (catalog.agent, catalog.version.clone());
    }
    report
}

fn note_release(state: &State, device: &str, standing: &mut Standing, pulse: &Pulse) {
    let known = || state.offers_to(device).chain(&standing.running).chain(standing.taken.as_ref().map(|it| &it.offer));
    let find = |sequence| known().find(|offer| offer.sequence == sequence).cloned();
    let Some(release) = &pulse.release else {
        (standing.taken, standing.running) = (None, None);
        return;
    };
    let runs_it = matches!(release.state, ReleaseState::Probation | ReleaseState::Good);
    let (offer, running) =
        (find(release.sequence), if runs_it { find(release.sequence) } else { release.running.and_then(find) });
    standing.running = running;
    match offer {
        Some(offer) => standing.take(offer, release.state, release.reason.as_deref()),
        None => standing.taken = None,
    }
}

impl Standing {
    pub fn take(&mut self, offer: Offer, state: ReleaseState, reason: Option<&str>) {
        let is_after_outage = |taken: &Taken| taken.is_waiting_out_an_outage() && reason.is_none();
        let earlier = self.taken.as_ref().filter(|taken| taken.offer == offer && !is_after_outage(taken));
        let since = earlier.map_or_else(now, |taken| taken.since);
        self.taken = Some(Taken { offer, state, reason: reason.map(|it| clipped(it, LONGEST_REASON)), since });
    }
}

impl Report {
    pub fn note_health(&mut self, health: &Health) {
        (self.store_bytes, self.quota_bytes) = (health.store_bytes, health.quota_bytes);
        (self.queued, self.dead_letters) = (health.queued, health.dead_letters);
        self.standing.condition = health.condition;
    }
}

/// The commands to send now, and the request for the manifest if it is missing.
pub fn errands(fleet: &Fleet, state: &State, device: &str, connection: u64) -> (Vec<Arc<Command>>, Vec<Operation>) {
    let is_due = |what: String| fleet.presence.is_due(device, connection, what);
    let pending = under(&state.commands, device).map(|(_, it)| it).filter(|it| it.state == CommandState::Pending);
    let standing = fleet.presence.report(state, device).standing;
    let asks = standing.manifest.is_none() && is_due(format!("manifest {}", standing.manifest_claim));
    (
        pending.filter(|command| is_due(format!("command {}", command.id))).cloned().collect(),
        asks.then(|| Operation::new(MANIFEST_OPERATION, "DESCRIBE", "manifest")).into_iter().collect(),
    )
}

/// The reply, if there is anything to say.
async fn direct(Held { fleet, link, device, hold, has, least }: &Held) -> Result<Option<Response>> {
    let is_due = |what: String| fleet.presence.is_due(device, link.id, what);
    let (mut directions, mut turn) = (Directions::default(), None);
    if let Some(due) = release::due(fleet, link, device, *least).await?
        && *has != Some(due.offer.sequence)
    {
        turn = Some(downloads::turn(fleet, Some(&due.flow)).await?);
        let release = due.sign(fleet, device).await?;
        directions.release = is_due(format!("release {}", due.offer.sequence)).then_some(release);
        fleet.counters.releases.fetch_add(directions.release.is_some().into(), Relaxed);
    }
    let state = fleet.store.read();
    let (commands, requested_operations) = errands(fleet, &state, device, link.id);
    let order = |it: &Command| Order { device: device.clone(), sequence: it.id, operation: it.operation.clone() };
    directions.orders = commands.iter().map(|command| fleet.authority.signing.sign(&order(command))).collect();
    let watch = state.watches.get(device).filter(|watch| watch.until > now());
    // Once for all connections, since a device that reports may call anew each time.
    let watch = watch.filter(|watch| fleet.presence.is_due(device, 0, format!("live {}", watch.until)));
    directions.live = watch.map(|watch| watch.until.saturating_sub(now()) as u32);
    directions.pace = (*hold > fleet.longest_hold && is_due("pace".to_owned())).then_some(fleet.longest_hold);
    let is_old = link.peer.as_ref().is_some_and(|peer| peer.expires < now() + fleet.certificate_life * 2 / 3);
    directions.renew = is_old && is_due("renew".to_owned());

    let Directions { release, orders, pace, live, renew } = &directions;
    let is_quiet = release.is_none() && orders.is_empty() && pace.is_none() && live.is_none() && !renew;
    if is_quiet && requested_operations.is_empty() {
        return Ok(None);
    }
    let reply = serde_json::to_vec(&Reply { requested_operations, weir: Some(directions) }).map_err(Error::internal)?;
    downloads::send("application/json", reply.into(), turn).map(Some)
}
