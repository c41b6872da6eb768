//! The work that no request asks for. Every replica does all of it.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use crate::device::{offers, presence};
use crate::error::Result;
use crate::flows::catalog::Catalog;
use crate::model::*;
use crate::rollout::step;
use crate::server::Fleet;
use crate::store::{Change, State};

/// Seconds without a sign of life after which a replica counts as dead, and its devices as offline.
const LEASE: u64 = 15;
const COMMAND_PATIENCE: u64 = HOUR;
const COMMAND_MEMORY: u64 = 7 * DAY;

pub async fn start(fleet: &Arc<Fleet>) -> Result<()> {
    renew_lease(fleet).await?;
    tokio::task::spawn_local(offers::record_forever(fleet.clone()));
    every(fleet, 200, presence::save);
    every(fleet, 500, advance_rollouts);
    every(fleet, 1000, async |fleet| {
        fleet.presence.sweep(&fleet.store.read(), &fleet.replica);
        // In case a notification was lost.
        fleet.store.catch_up().await
    });
    every(fleet, if fleet.store.is_shared { 1000 * LEASE / 4 } else { 60_000 }, renew_lease);
    every(fleet, 60_000, async |fleet| {
        fleet.store.write(expire).await?;
        fleet.store.prune().await
    });
    Ok(())
}

pub async fn stop(fleet: &Fleet) -> Result<()> {
    presence::save(fleet).await?;
    let replica = fleet.replica.clone();
    let leave = fleet.store.write(move |state, change| {
        retire(state, change, &replica, now());
        Ok(())
    });
    leave.await
}

fn every(fleet: &Arc<Fleet>, milliseconds: u64, task: impl AsyncFn(&Fleet) -> Result<()> + 'static) {
    let fleet = fleet.clone();
    tokio::task::spawn_local(async move {
        let mut was_failing = false;
        loop {
            tokio::time::sleep(Duration::from_millis(milliseconds)).await;
            let error = task(&fleet).await.err();
            if let Some(error) = error.as_ref().filter(|_| !was_failing) {
                log::warn!("{error}");
            }
            was_failing = error.is_some();
        }
    });
}

async fn advance_rollouts(fleet: &Fleet) -> Result<()> {
    let due = |state: &State| -> Vec<_> {
        state.rollouts.values().filter(|rollout| step::is_due(state, rollout, now())).cloned().collect()
    };
    if due(&fleet.store.read()).is_empty() {
        return Ok(());
    }
    let advance = fleet.store.write(move |state, change| {
        for mut rollout in due(state).into_iter().map(Arc::unwrap_or_clone) {
            step::advance(state, &mut rollout, change, now());
            change.put(&numbered(rollout.id), &rollout);
        }
        Ok(())
    });
    advance.await
}

async fn renew_lease(fleet: &Fleet) -> Result<()> {
    let (own, is_shared) = (fleet.replica.clone(), fleet.store.is_shared);
    let renew = fleet.store.write(move |state, change| {
        let is_stale = |replica: &Replica| replica.alive_at + LEASE < now();
        // After an outage of the database every lease is stale, so the others get one turn to renew theirs.
        let may_judge = state.replicas.get(&own).is_some_and(|replica| !is_stale(replica));
        for (id, replica) in state.replicas.iter().filter(|(id, _)| **id != own) {
            if !is_shared || (may_judge && is_stale(replica)) {
                retire(state, change, id, replica.alive_at);
            }
        }
        change.put(&own, &Replica { alive_at: now() });
        Ok(())
    });
    renew.await
}

fn retire(state: &State, change: &mut Change, replica: &str, alive_at: u64) {
    change.remove::<Replica>(replica);
    for (device, report) in state.reports.iter().filter(|(_, it)| it.standing.replica.as_deref() == Some(replica)) {
        let mut report = Report { heard: report.heard.max(alive_at * 1000), ..Report::clone(report) };
        report.standing.replica = None;
        change.put(device, &report);
    }
}

fn expire(state: &State, change: &mut Change) -> Result<()> {
    let now = now();
    state.logins.iter().filter(|(_, it)| it.expires < now).for_each(|(name, _)| change.remove::<Login>(name));
    state.watches.iter().filter(|(_, it)| it.until < now).for_each(|(name, _)| change.remove::<Watch>(name));
    // An expired token is kept for a while, so that its user is told why it fails.
    let old_tokens = state.tokens.iter().filter(|(_, token)| token.expires + 7 * DAY < now);
    old_tokens.for_each(|(name, _)| change.remove::<EnrolmentToken>(name));
    for (name, command) in &state.commands {
        if command.created + COMMAND_MEMORY < now {
            change.remove::<Command>(name);
            change.remove_blob(format!("result/{name}"));
        } else if command.state == CommandState::Pending && command.created + COMMAND_PATIENCE < now {
            change.put(name, &Command { state: CommandState::Expired, ..Command::clone(command) });
        }
    }
    let in_use: HashSet<_> = state.reports.values().filter_map(|report| report.standing.manifest.as_ref()).collect();
    let unused = state.manifests.iter().filter(|(name, it)| !in_use.contains(name) && it.stored + HOUR < now);
    unused.for_each(|(name, _)| change.remove::<Catalog>(name));
    Ok(())
}
