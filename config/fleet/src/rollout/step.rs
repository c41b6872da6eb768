//! What a running roll-out does next. Any replica may take the step, since it follows from the stored state alone.

use super::progress::{Counts, Member, Stage, members};
use crate::model::{Rollout, RolloutState};
use crate::store::{Change, State};

/// In the last wave, a device that returns later than this after the start is served but not waited for. Else a
/// fleet in which devices always come and go would never finish.
const LATECOMER: u64 = 60;

pub enum Step {
    /// With what it waits for.
    Wait(String),
    Pick(Vec<String>),
    Pass,
    Halt(String),
}

pub fn next(rollout: &Rollout, members: &[Member], now: u64) -> Step {
    let counted = || members.iter().filter(|member| !rollout.excused.contains(member.id));
    let failed: Vec<_> = counted().filter(|member| member.stage == Stage::Failed).collect();
    if failed.len() > rollout.max_failures {
        let (first, others) = (failed[0], failed.len() - 1);
        let others = if others > 0 { format!(" and {others} more") } else { String::new() };
        return Step::Halt(format!("it failed on {}{others}: {}", first.id, first.reason.unwrap_or("no reason given")));
    }
    if members.is_empty() {
        return Step::Pass;
    }
    let is_last = rollout.wave == rollout.last_wave();
    // The last wave may be all offline, so it can also count on the earlier ones.
    let wave = Counts::of(counted().filter(|member| is_last || member.wave == rollout.wave));
    if !is_last {
        let size = (members.len() * usize::from(rollout.waves[rollout.wave])).div_ceil(100);
        let holds_seat = |it: &&Member| it.wave <= rollout.wave && !matches!(it.stage, Stage::Offline | Stage::Unfit);
        let free = size.saturating_sub(members.iter().filter(holds_seat).count());
        if free == 0 && rollout.wave > 0 && members.iter().all(|member| member.wave != rollout.wave) {
            return Step::Pass;
        }
        // Silent devices keep their seats, or a flow that cuts devices off would work its way through the fleet.
        // A lone one may be chance, and gets one stand-in.
        let lacks_witness = wave.healthy + wave.probation + wave.applying == 0 && wave.silent <= 1;
        let picks = pick(rollout, members, free.max(usize::from(lacks_witness)));
        if !picks.is_empty() {
            return Step::Pick(picks);
        }
    }
    let is_awaited = |member: &&Member| {
        matches!(member.stage, Stage::Applying | Stage::Probation)
            && !(is_last && member.online_since > Some(rollout.moved + LATECOMER))
    };
    let awaited: Vec<_> = counted().filter(is_awaited).collect();
    let doubt = match awaited.first() {
        Some(first) => {
            let cause = first.reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
            Some(format!("{} of its devices, such as {}{cause}, have yet to prove the flow", awaited.len(), first.id))
        }
        None if wave.silent > wave.healthy => Some(format!("{} of its devices fell silent with the flow", wave.silent)),
        None if is_last || rollout.accepts_faults => None,
        None => ailment(members),
    };
    // With every device offline, it is more likely the server that is cut off.
    let has_witness = members.iter().any(|member| member.stage == Stage::Healthy && member.online_since.is_some());
    let is_late =
        |since: u64| now > since.max(rollout.moved) + u64::from(rollout.probation) + u64::from(rollout.timeout);
    // An outage of the destination is no fault of the flow, however long it lasts.
    let is_stuck = |member: &&Member| {
        let taken = member.standing.and_then(|it| it.taken.as_ref()).filter(|it| it.offer.rollout == rollout.id);
        taken.map_or(is_late(0), |taken| !taken.is_waiting_out_an_outage() && is_late(taken.since))
    };
    let has_timed_out = if awaited.is_empty() { is_late(0) } else { awaited.iter().any(is_stuck) };
    match doubt {
        Some(doubt) if has_timed_out => Step::Halt(format!("wave {} timed out: {doubt}", rollout.wave + 1)),
        Some(doubt) => Step::Wait(doubt),
        None if wave.healthy == 0 || !has_witness => Step::Wait("no device that could prove the flow is online".into()),
        None => Step::Pass,
    }
}

/// A device keeps a flow if its faults might be an outage. But an outage would also strike those without the flow.
fn ailment(members: &[Member]) -> Option<String> {
    let ailing_and_well = |stage| -> (Vec<_>, Vec<_>) {
        let online = members.iter().filter(|member| member.stage == stage && member.online_since.is_some());
        online.partition(|member| member.is_ailing())
    };
    let [(ailing, well), (others_ailing, others_well)] = [Stage::Healthy, Stage::Waiting].map(ailing_and_well);
    if ailing.len() <= well.len() || others_ailing.len() >= others_well.len() {
        return None;
    }
    let (count, example) = (ailing.len(), ailing[0].id);
    Some(format!("{count} devices with the flow, such as {example}, are faulty or filling up, unlike those without it"))
}

/// Online devices: first those whose last release failed, and last those that are ailing. Otherwise at random, so that
/// no site always goes first.
fn pick(rollout: &Rollout, members: &[Member], count: usize) -> Vec<String> {
    let is_free = |member: &&Member| member.stage == Stage::Waiting && member.online_since.is_some();
    let mut candidates: Vec<_> = members.iter().filter(is_free).collect();
    fastrand::Rng::with_seed(rollout.id).shuffle(&mut candidates);
    let has_failed =
        |member: &Member| member.standing.and_then(|it| it.taken.as_ref()).is_some_and(|it| it.has_failed());
    candidates.sort_by_key(|member| (!has_failed(member), member.is_ailing()));
    candidates.into_iter().take(count).map(|member| member.id.to_owned()).collect()
}

pub fn is_due(state: &State, rollout: &Rollout, now: u64) -> bool {
    rollout.state == RolloutState::Running && !matches!(next(rollout, &members(state, rollout), now), Step::Wait(_))
}

/// Takes every step that is due. The caller saves the roll-out.
pub fn advance(state: &State, rollout: &mut Rollout, change: &mut Change, now: u64) {
    let subject = format!("roll-out {}", rollout.id);
    while rollout.state == RolloutState::Running {
        match next(rollout, &members(state, rollout), now) {
            Step::Wait(_) => break,
            Step::Pick(devices) => {
                let wave = rollout.wave;
                rollout.picked.extend(devices.into_iter().map(|device| (device, wave)));
            }
            Step::Pass if rollout.wave < rollout.last_wave() => {
                rollout.wave += 1;
                change.audit("server", "rollout.wave", &subject, format!("{}%", rollout.waves[rollout.wave]));
            }
            Step::Pass => {
                rollout.state = RolloutState::Done;
                change.audit("server", "rollout.done", &subject, "");
            }
            Step::Halt(reason) => {
                change.audit("server", "rollout.halt", &subject, &reason);
                (rollout.state, rollout.reason) = (RolloutState::Halted, Some(reason));
            }
        }
        rollout.moved = now;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Stage::*;
    use serde_json::json;

    fn rollout(wave: usize) -> Rollout {
        serde_json::from_value(json!({
            "id": 1, "class": "c", "version": 1, "labels": {}, "waves": [10, 30, 100], "probation": 10, "timeout": 90,
            "max_failures": 0, "state": "running", "wave": wave, "picked": {}, "excused": [], "author": "",
            "created": 0, "moved": 0,
        }))
        .unwrap()
    }

    /// The step of wave `wave` of 10%, 30% and 100%, `age` seconds on. Devices are given by their wave and stage.
    fn step(wave: usize, age: u64, devices: &[(usize, Stage, usize)]) -> String {
        step_with_faults(wave, age, devices, &[])
    }

    /// The devices in the stages `faulty` are so.
    fn step_with_faults(wave: usize, age: u64, devices: &[(usize, Stage, usize)], faulty: &[Stage]) -> String {
        let ailing = crate::model::Standing { condition: weir_c2::Condition::Faulty, ..Default::default() };
        let members = devices.iter().flat_map(|&(wave, stage, count)| {
            let online_since = (!matches!(stage, Offline | Silent)).then_some(0);
            let standing = faulty.contains(&stage).then_some(&ailing);
            (0..count).map(move |_| Member { id: "d", wave, stage, reason: None, online_since, standing })
        });
        match next(&rollout(wave), &members.collect::<Vec<_>>(), age) {
            Step::Wait(_) => "wait".to_owned(),
            Step::Pick(devices) => format!("pick {}", devices.len()),
            Step::Pass => "pass".to_owned(),
            Step::Halt(_) => "halt".to_owned(),
        }
    }

    #[test]
    fn a_wave_passes_on_evidence_alone() {
        assert_eq!(step(0, 0, &[(2, Waiting, 20)]), "pick 2");
        assert_eq!(step(0, 0, &[(0, Healthy, 1), (0, Probation, 1), (2, Waiting, 18)]), "wait");
        assert_eq!(step(0, 101, &[(0, Healthy, 1), (0, Probation, 1), (2, Waiting, 18)]), "halt");
        assert_eq!(step(0, 0, &[(0, Healthy, 2), (2, Waiting, 18)]), "pass");
        assert_eq!(step(1, 0, &[(0, Failed, 1), (0, Healthy, 1), (1, Healthy, 4), (2, Waiting, 14)]), "halt");
        assert_eq!(step(0, 9999, &[(0, Offline, 2), (0, Unfit, 18)]), "wait");
        assert_eq!(step(1, 0, &[(0, Healthy, 2), (1, Offline, 18)]), "wait");
    }

    #[test]
    fn an_outage_never_times_out() {
        let standing = |reason: Option<&str>, since: u64| -> crate::model::Standing {
            let offer =
                json!({ "sequence": 1, "rollout": 1, "class": "c", "version": 1, "stamp": "", "probation": 10 });
            let taken = json!({ "offer": offer, "state": "probation", "reason": reason, "since": since });
            serde_json::from_value(json!({ "taken": taken })).unwrap()
        };
        for (reason, since, halts) in [(Some("it is down"), 0, false), (None, 9990, false), (None, 0, true)] {
            let standing = Some(&standing(reason, since));
            let member = Member { id: "d", wave: 0, stage: Probation, reason, online_since: Some(0), standing };
            assert_eq!(matches!(next(&rollout(0), &[member], 9999), Step::Halt(_)), halts);
        }
    }

    #[test]
    fn faults_hold_a_wave_back_unless_the_other_devices_have_them_too() {
        let devices = [(0, Healthy, 2), (2, Waiting, 18)];
        assert_eq!(step_with_faults(0, 0, &devices, &[Healthy]), "wait");
        assert_eq!(step_with_faults(0, 101, &devices, &[Healthy]), "halt");
        assert_eq!(step_with_faults(0, 0, &devices, &[Healthy, Waiting]), "pass");
        assert_eq!(step_with_faults(0, 0, &devices[..1], &[Healthy]), "pass", "there is no other to compare with");
    }

    #[test]
    fn offline_devices_are_replaced_and_never_awaited() {
        assert_eq!(step(0, 0, &[(0, Healthy, 1), (0, Offline, 1), (2, Waiting, 18)]), "pick 1");
        assert_eq!(step(2, 0, &[(0, Healthy, 2), (1, Healthy, 4), (2, Offline, 14)]), "pass");
        assert_eq!(step(1, 0, &[(0, Healthy, 1), (2, Waiting, 2)]), "pass", "the wave adds no device");
    }

    #[test]
    fn a_flow_that_cuts_devices_off_spreads_no_further() {
        assert_eq!(step(0, 0, &[(0, Silent, 1), (2, Waiting, 9)]), "pick 1");
        assert_eq!(step(0, 0, &[(0, Silent, 1), (0, Healthy, 1), (2, Waiting, 8)]), "pass");
        assert_eq!(step(0, 0, &[(0, Silent, 2), (2, Waiting, 8)]), "wait");
        assert_eq!(step(0, 101, &[(0, Silent, 2), (2, Waiting, 8)]), "halt");
    }
}
