//! How far each device has come in a roll-out.

use serde::{Deserialize, Serialize};
use weir_c2::{Condition, ReleaseState};

use crate::model::{Rollout, RolloutState, Standing};
use crate::store::State;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    /// It refused the flow or went back to its last.
    Failed,
    /// It was sent the flow, and went offline before it could say that the flow is good.
    Silent,
    /// The flow does not validate for it, and was not sent.
    Unfit,
    Applying,
    Probation,
    Healthy,
    /// It gets the flow when it returns.
    Offline,
    /// Its wave has not begun.
    Waiting,
    /// It has gone on to a later roll-out.
    Replaced,
}

pub struct Member<'a> {
    pub id: &'a str,
    pub wave: usize,
    pub stage: Stage,
    pub reason: Option<&'a str>,
    /// Absent while it is offline.
    pub online_since: Option<u64>,
    pub standing: Option<&'a Standing>,
}

impl Member<'_> {
    /// Whether a processor is failing, or the store filling up.
    pub fn is_ailing(&self) -> bool {
        self.standing.is_some_and(|standing| standing.condition >= Condition::Faulty)
    }
}

pub fn members<'a>(state: &'a State, rollout: &'a Rollout) -> Vec<Member<'a>> {
    let member = |id: &'a str| {
        let report = state.reports.get(id);
        let standing = report.map(|report| &report.standing);
        let online_since = report.filter(|it| it.standing.replica.is_some()).map(|report| report.online_since);
        let (wave, is_online) = (rollout.wave_of(id), online_since.is_some());
        let taken = standing.and_then(|it| it.taken.as_ref());
        let unfit = standing.and_then(|it| it.unfit.as_ref()).filter(|(at, _)| *at == rollout.id);
        let is_offered = || state.offers_to(id).next().is_some_and(|offer| offer.rollout == rollout.id);
        let is_moving = matches!(rollout.state, RolloutState::Running | RolloutState::Done);
        let (stage, reason) = match taken.filter(|taken| taken.offer.rollout == rollout.id) {
            Some(taken) if taken.has_failed() => (Stage::Failed, taken.reason.as_deref()),
            Some(taken) if taken.state == ReleaseState::Good => (Stage::Healthy, None),
            Some(_) if !is_online => (Stage::Silent, None),
            Some(taken) if taken.state == ReleaseState::Probation => (Stage::Probation, taken.reason.as_deref()),
            Some(taken) => (Stage::Applying, taken.reason.as_deref()),
            None if taken.is_some_and(|it| it.offer.rollout > rollout.id && it.offer.class == rollout.class)
                && !rollout.is_open() =>
            {
                (Stage::Replaced, None)
            }
            None if let Some((_, reason)) = unfit => (Stage::Unfit, Some(reason.as_str())),
            None if !is_online && is_offered() => (Stage::Silent, None),
            None if wave > rollout.wave || !is_moving => (Stage::Waiting, None),
            None if is_online => (Stage::Applying, None),
            None => (Stage::Offline, None),
        };
        Member { id, wave, stage, reason, online_since, standing }
    };
    state.members(&rollout.class, &rollout.labels).map(|(id, _)| member(id)).collect()
}

#[derive(Default, Serialize)]
pub struct Counts {
    pub total: usize,
    pub waiting: usize,
    pub offline: usize,
    pub applying: usize,
    pub probation: usize,
    pub healthy: usize,
    pub failed: usize,
    pub silent: usize,
    pub unfit: usize,
    pub replaced: usize,
}

impl Counts {
    pub fn of<'a, 'b: 'a>(members: impl IntoIterator<Item = &'a Member<'b>>) -> Self {
        let mut counts = Self::default();
        for member in members {
            counts.total += 1;
            *match member.stage {
                Stage::Waiting => &mut counts.waiting,
                Stage::Offline => &mut counts.offline,
                Stage::Applying => &mut counts.applying,
                Stage::Probation => &mut counts.probation,
                Stage::Healthy => &mut counts.healthy,
                Stage::Failed => &mut counts.failed,
                Stage::Silent => &mut counts.silent,
                Stage::Unfit => &mut counts.unfit,
                Stage::Replaced => &mut counts.replaced,
            } += 1;
        }
        counts
    }
}
