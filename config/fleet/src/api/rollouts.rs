//! Starting, following and steering roll-outs.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use weir_c2::DEFAULT_PROBATION;

use crate::error::{Error, Result};
use crate::flows::{self, check};
use crate::http::{Call, Response, json};
use crate::model::{DAY, Labels, Rollout, RolloutState, check_labels, now, numbered};
use crate::rollout::progress::{Counts, Stage, members};
use crate::rollout::step::{self, Step};
use crate::store::State;

const DEFAULT_WAVES: [u8; 3] = [1, 10, 100];
const DEFAULT_TIMEOUT: u32 = 900;

fn view(state: &State, rollout: &Rollout) -> Value {
    let members = members(state, rollout);
    let waves = rollout.waves.iter().enumerate().map(|(wave, percent)| {
        json!({ "percent": percent, "counts": Counts::of(members.iter().filter(|member| member.wave == wave)) })
    });
    let reason = match (rollout.state == RolloutState::Running).then(|| step::next(rollout, &members, now())) {
        Some(Step::Wait(reason)) => Some(reason),
        _ => rollout.reason.clone(),
    };
    let is_in_force = rollout.is_open() || rollout.state == RolloutState::Done;
    let can_roll_back = is_in_force && check_way_back(state, rollout).is_ok();
    let Rollout { id, class, version, labels, state, wave, probation, timeout, author, created, .. } = rollout;
    json!({
        "id": id, "class": class, "version": version, "labels": labels, "state": state, "reason": reason,
        "wave": wave, "waves": waves.collect::<Vec<_>>(), "counts": Counts::of(&members),
        "probation": probation, "timeout": timeout, "maxFailures": rollout.max_failures,
        "author": author, "created": created, "changed": rollout.moved, "canRollBack": can_roll_back,
    })
}

fn respond(call: &Call, id: u64) -> Result<Response> {
    let state = call.fleet.store.read();
    json(&view(&state, state.rollout(id)?))
}

pub async fn list(call: Call) -> Result<Response> {
    let (state, class) = (call.fleet.store.read(), call.query("class"));
    let rollouts = state.rollouts.values().rev().filter(|rollout| class.is_none_or(|class| rollout.class == class));
    call.page(rollouts, |rollout| view(&state, rollout))
}

pub async fn show(call: Call) -> Result<Response> {
    respond(&call, call.path_number(0)?)
}

pub async fn devices(call: Call) -> Result<Response> {
    let stage = call.query("stage").map(|name| serde_json::from_value::<Stage>(name.into())).transpose();
    let (stage, wave) = (stage.map_err(Error::invalid)?, call.query_number("wave")?);
    let state = call.fleet.store.read();
    let mut members = members(&state, state.rollout(call.path_number(0)?)?);
    members.retain(|it| stage.is_none_or(|stage| it.stage == stage) && wave.is_none_or(|wave: usize| it.wave == wave));
    members.sort_by_key(|member| member.stage);
    call.page(members.iter(), |it| {
        json!({ "id": it.id, "wave": it.wave, "stage": it.stage, "reason": it.reason, "online": it.online_since.is_some() })
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct NewRollout {
    class: String,
    version: u64,
    #[serde(default)]
    labels: Labels,
    waves: Option<Vec<u8>>,
    probation: Option<u32>,
    timeout: Option<u32>,
    #[serde(default)]
    max_failures: usize,
    #[serde(default)]
    skip_unfit: bool,
    #[serde(default)]
    again: bool,
}

impl NewRollout {
    /// The roll-out that has done or is doing the same: the newest, but for those that concern other devices.
    fn repeats(&self, state: &State) -> Option<u64> {
        let is_apart =
            |it: &Rollout| it.labels.iter().any(|(name, value)| self.labels.get(name).is_some_and(|own| own != value));
        let is_same = |it: &Rollout| it.version == self.version && it.labels == self.labels;
        // One that was rolled back has changed nothing, unless it is the very one that is asked for again.
        let last = state
            .rollouts_of(&self.class)
            .find(|it| !is_apart(it) && (it.state != RolloutState::RolledBack || is_same(it)));
        last.filter(|last| is_same(last) && last.state != RolloutState::Superseded && !self.again).map(|last| last.id)
    }
}

pub async fn create(mut call: Call) -> Result<Response> {
    let request: NewRollout = call.json().await?;
    let waves = request.waves.clone().unwrap_or(DEFAULT_WAVES.to_vec());
    if waves.first() == Some(&0) || waves.last() != Some(&100) || !waves.is_sorted_by(|a, b| a < b) {
        return Err(Error::invalid("`waves` must be rising percentages that end with 100, such as 1, 10, 100"));
    }
    let (probation, timeout) =
        (request.probation.unwrap_or(DEFAULT_PROBATION), request.timeout.unwrap_or(DEFAULT_TIMEOUT));
    if u64::from(probation.max(timeout)) > 7 * DAY {
        return Err(Error::invalid("`probation` and `timeout` may be a week at most"));
    }
    check_labels(&request.labels)?;
    let (flow, repeated) = {
        let state = call.fleet.store.read();
        (state.flow(&request.class, request.version)?.clone(), request.repeats(&state))
    };
    if let Some(id) = repeated {
        return respond(&call, id);
    }
    let text = flows::text_of(&call.fleet, &flow).await?;
    let review = check::review(&call.fleet, text, Arc::unwrap_or_clone(flow), Some(&request.labels)).await?;
    if !(review.valid || (request.skip_unfit && review.fit > 0)) {
        let message =
            format!("the flow does not validate for {} of {} devices", review.checked - review.fit, review.checked);
        return Err(review.refusal(message));
    }
    let create = call.write(move |state, change, actor| {
        if let Some(id) = request.repeats(state) {
            return Ok(id);
        }
        let NewRollout { class, version, labels, max_failures, .. } = request;
        if !labels.is_empty() && state.members(&class, &labels).next().is_none() {
            return Err(Error::invalid(format_args!("no device of `{class}` has these labels")));
        }
        let id = state.rollouts.values().next_back().map_or(1, |last| last.id + 1);
        for open in state.rollouts_of(&class).filter(|rollout| rollout.is_open()) {
            if open.state == RolloutState::Running {
                return Err(Error::conflict(format_args!("roll-out {} is running; wait for it, or pause it", open.id)));
            }
            change.put(
                &numbered(open.id),
                &Rollout { state: RolloutState::Superseded, moved: now(), ..Rollout::clone(open) },
            );
        }
        change.audit(
            actor,
            "rollout.create",
            &format!("roll-out {id}"),
            format!("{class} version {version}, waves {waves:?}"),
        );
        let mut rollout = Rollout {
            id,
            class,
            version,
            labels,
            waves,
            probation,
            timeout,
            max_failures,
            state: RolloutState::Running,
            reason: None,
            wave: 0,
            picked: Default::default(),
            excused: Default::default(),
            accepts_faults: false,
            author: actor.to_owned(),
            created: now(),
            moved: now(),
        };
        step::advance(state, &mut rollout, change, now());
        change.put(&numbered(id), &rollout);
        Ok(id)
    });
    respond(&call, create.await?)
}

/// Moves a roll-out to the state `to`, if `prepare` agrees. It is no fault if it is there already.
async fn steer(
    call: Call,
    action: &'static str,
    to: RolloutState,
    prepare: fn(&State, &mut Rollout) -> Result<()>,
) -> Result<Response> {
    let id = call.path_number(0)?;
    call.write(move |state, change, actor| {
        let mut rollout = Rollout::clone(state.rollout(id)?);
        if rollout.state != to {
            prepare(state, &mut rollout)?;
            (rollout.state, rollout.moved) = (to, now());
            change.put(&numbered(id), &rollout);
            change.audit(actor, action, &format!("roll-out {id}"), "");
        }
        Ok(())
    })
    .await?;
    respond(&call, id)
}

pub async fn pause(call: Call) -> Result<Response> {
    steer(call, "rollout.pause", RolloutState::Paused, |_, rollout| {
        (rollout.state == RolloutState::Running)
            .then_some(())
            .ok_or_else(|| Error::conflict("the roll-out is not running"))
    })
    .await
}

pub async fn resume(call: Call) -> Result<Response> {
    steer(call, "rollout.resume", RolloutState::Running, |state, rollout| {
        if !rollout.is_open() {
            return Err(Error::conflict("the roll-out has ended"));
        }
        if rollout.reason.take().is_some() {
            let has_timed_out =
                members(state, rollout).iter().all(|it| it.stage != Stage::Failed || rollout.excused.contains(it.id));
            let is_blamed = |stage| {
                stage == Stage::Failed
                    || (has_timed_out && matches!(stage, Stage::Silent | Stage::Probation | Stage::Applying))
            };
            let blamed: Vec<_> =
                members(state, rollout).iter().filter(|it| is_blamed(it.stage)).map(|it| it.id.to_owned()).collect();
            rollout.accepts_faults |= blamed.is_empty();
            rollout.excused.extend(blamed);
        }
        Ok(())
    })
    .await
}

pub async fn roll_back(call: Call) -> Result<Response> {
    steer(call, "rollout.rollback", RolloutState::RolledBack, |state, rollout| check_way_back(state, rollout)).await
}

fn check_way_back(state: &State, rollout: &Rollout) -> Result<()> {
    let others = || state.rollouts_of(&rollout.class).filter(|other| other.state == RolloutState::Done);
    if let Some(later) = others().find(|other| other.id > rollout.id && other.labels.is_empty()) {
        return Err(Error::conflict(format_args!("roll-out {} has replaced this one; roll that back", later.id)));
    }
    if !others().any(|other| other.id < rollout.id) {
        return Err(Error::conflict(
            "no earlier roll-out has finished, so there is nothing to go back to; deploy a fix",
        ));
    }
    Ok(())
}
