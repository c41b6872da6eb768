//! Decides whether a new flow stays.
//!
//! A crash or a rise in failures speaks for itself. A processor that cannot reach its peer does not: the address may
//! be wrong, or the peer down. So if the new flow changed that processor, the old flow is run for a moment, and then the
//! new one again. The new flow fails only if the old one works in between.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use weir_engine::status::{ProcessorStatus, Status};

const TICK: Duration = Duration::from_secs(1);
/// Fewer items than this prove nothing.
const EVIDENCE: f64 = 3.0;
/// By how much the share of items that fail may rise.
const TOLERATED_RISE: f64 = 0.1;
/// Sources can be silent for a while, so only a third of the usual rate is counted on.
const RATE_MARGIN: f64 = 3.0;
/// Fewer items than this do not show how a flow usually does.
const FAIR_SAMPLE: f64 = 30.0;

/// How the last good flow did.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Baseline {
    /// Without an old flow there is nothing to compare with, and only a crash counts.
    pub exists: bool,
    handled: f64,
    deliveries_per_second: f64,
    /// For each accepted item.
    deliveries: f64,
    failures: f64,
    /// Processors by id: those that it restarted too, and those that the new flow added or changed.
    crashing: BTreeSet<String>,
    pub changed: BTreeSet<String>,
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    accepted: u64,
    delivered: u64,
    failed: u64,
}

impl Tally {
    pub fn of(status: &Status) -> Self {
        let ledger = &status.ledger;
        Self { accepted: ledger.accepted, delivered: ledger.delivered, failed: ledger.dead_lettered + status.failed }
    }

    /// What happened between this and `status`.
    fn until(self, status: &Status) -> Self {
        let now = Self::of(status);
        Self {
            accepted: now.accepted.saturating_sub(self.accepted),
            delivered: now.delivered.saturating_sub(self.delivered),
            failed: now.failed.saturating_sub(self.failed),
        }
    }

    /// A backlog is handled without being accepted again.
    fn handled(self) -> f64 {
        self.accepted.max(self.delivered + self.failed).max(1) as f64
    }
}

impl Baseline {
    /// Of a flow that has run for `elapsed` since `start`.
    pub fn measure(start: Tally, elapsed: Duration, status: &Status) -> Self {
        let tally = start.until(status);
        let crashing = status.processors.iter().filter(|it| it.restarts > 0).map(|it| it.id.clone());
        Self {
            exists: !status.processors.is_empty(),
            handled: tally.handled(),
            deliveries_per_second: tally.delivered as f64 / elapsed.max(TICK).as_secs_f64(),
            deliveries: tally.delivered as f64 / tally.handled(),
            failures: tally.failed as f64 / tally.handled(),
            crashing: crashing.collect(),
            changed: BTreeSet::new(),
        }
    }

    /// A device that was switched off gets the next flow as it starts, before the old one has shown anything.
    pub fn or_else(self, earlier: &Self) -> Self {
        if self.handled >= earlier.handled.min(FAIR_SAMPLE) {
            return self;
        }
        let Self { handled, deliveries_per_second, deliveries, failures, .. } = *earlier;
        Self { handled, deliveries_per_second, deliveries, failures: failures.max(self.failures), ..self }
    }
}

/// The agent under trial. `None` means that the trial is off, since another flow has come or the agent stops.
pub trait Bench {
    fn status_after(&mut self, pause: Duration) -> Option<Status>;
    /// Runs the old flow, or the new one again.
    fn switch(&mut self, to_old: bool) -> Option<()>;
    /// Says why the probation goes on.
    fn prolong(&mut self, reason: String);
}

pub enum Ending {
    Off,
    Failed(String),
}

/// The second half of a period of watching. The first may still show the work of the flow before.
struct Period {
    middle: Status,
    end: Status,
}

struct Judge<'a> {
    bench: &'a mut dyn Bench,
    baseline: &'a Baseline,
    start: Tally,
}

/// `start` is from just before the flow began.
pub fn judge(bench: &mut dyn Bench, baseline: &Baseline, start: Tally, length: Duration) -> Result<(), Ending> {
    let mut judge = Judge { bench, baseline, start };
    loop {
        let period = judge.watch(length, true)?;
        if !baseline.exists {
            return Ok(());
        }
        let Some(stuck) = judge.stuck(&period) else { return judge.silence(&period, length) };
        let reason = format!("`{}` does not work: {}", stuck.name, stuck.fault.as_deref().unwrap_or_default());
        let is_source = period.end.queues.iter().all(|queue| queue.destination.as_ref() != Some(&stuck.id));
        let (old, new) = judge.compare(length)?;
        if judge.stuck(&new).is_some() && faults(&old.end) < faults(&new.end) && (old.delivered() || is_source) {
            return Err(Ending::Failed(format!("{reason}; the old flow works")));
        }
        judge.bench.prolong(format!("{reason}; this may be an outage"));
    }
}

impl Judge<'_> {
    fn watch(&mut self, length: Duration, is_new: bool) -> Result<Period, Ending> {
        let ticks = (length.div_duration_f64(TICK) as u32 / 2).max(2);
        let mut half = || {
            let mut status = Status::default();
            for _ in 0..ticks {
                status = self.bench.status_after(length / 2 / ticks).ok_or(Ending::Off)?;
                if let Some(reason) = self.breakdown(&status).filter(|_| is_new) {
                    return Err(Ending::Failed(reason));
                }
            }
            Ok(status)
        };
        Ok(Period { middle: half()?, end: half()? })
    }

    fn breakdown(&self, status: &Status) -> Option<String> {
        let latest_fault = |name: Option<&str>| {
            let is_wanted = |component| {
                status.processors.iter().any(|it| it.name == component && name.is_none_or(|name| name == component))
            };
            let fault = status.faults.iter().rfind(|fault| is_wanted(&*fault.component));
            fault.map(|fault| format!("; `{}`: {}", fault.component, fault.message)).unwrap_or_default()
        };
        if let Some(it) =
            status.processors.iter().find(|it| it.restarts > 0 && !self.baseline.crashing.contains(&it.id))
        {
            return Some(format!("a processor crashed{}", latest_fault(Some(&it.name))));
        }
        let (tally, before) = (self.start.until(status), self.baseline.failures);
        let excess = tally.failed as f64 - before * tally.handled();
        // A flow that already failed now and then may do so a few times in a row.
        let is_worse =
            excess >= EVIDENCE * (1.0 + (before * tally.handled()).sqrt()) && excess > TOLERATED_RISE * tally.handled();
        (self.baseline.exists && is_worse).then(|| {
            let (failed, handled, before) = (tally.failed, tally.handled(), before * 100.0);
            format!("{failed} of {handled} items failed, against {before:.0}% before{}", latest_fault(None))
        })
    }

    /// A new or changed processor that has a fault and has got nothing done.
    fn stuck<'a>(&self, period: &'a Period) -> Option<&'a ProcessorStatus> {
        let sent_before = |id: &str| period.middle.processors.iter().find(|it| it.id == id).map_or(0, |it| it.sent);
        let mut changed = period.end.processors.iter().filter(|it| self.baseline.changed.contains(&it.id));
        changed.find(|it| it.fault.is_some() && it.sent <= sent_before(&it.id))
    }

    /// Fails a flow that delivers nothing, without a fault to show for it, where the old one would have.
    fn silence(&mut self, period: &Period, length: Duration) -> Result<(), Ending> {
        if period.delivered() || faults(&period.end) > 0 {
            return Ok(());
        }
        let (whole, late) = (self.start.until(&period.end), Tally::of(&period.middle).until(&period.end));
        let accepted = if whole.delivered == 0 { whole.accepted } else { late.accepted };
        let is_owed = accepted as f64 * self.baseline.deliveries >= EVIDENCE;
        if is_owed && period.end.ledger.queued == 0 {
            return Err(Ending::Failed(format!("it took in {accepted} items and delivered none, unlike the old flow")));
        }
        if is_owed || self.baseline.deliveries_per_second * length.as_secs_f64() / 2.0 >= EVIDENCE * RATE_MARGIN {
            let (old, new) = self.compare(length)?;
            if old.delivered() && !new.delivered() && faults(&new.end) == 0 {
                return Err(Ending::Failed("it delivers nothing, while the old flow does".to_owned()));
            }
        }
        Ok(())
    }

    /// Watches the old flow and then the new one. For the old one, the period covers all of its time.
    fn compare(&mut self, length: Duration) -> Result<(Period, Period), Ending> {
        let length = (length / 6).max(2 * TICK);
        let before = self.bench.status_after(Duration::ZERO).ok_or(Ending::Off)?;
        self.bench.switch(true).ok_or(Ending::Off)?;
        let old = Period { middle: before, ..self.watch(length, false)? };
        self.start = Tally::of(&old.end);
        self.bench.switch(false).ok_or(Ending::Off)?;
        Ok((old, self.watch(length, true)?))
    }
}

impl Period {
    fn delivered(&self) -> bool {
        self.end.ledger.delivered > self.middle.ledger.delivered
    }
}

fn faults(status: &Status) -> usize {
    status.processors.iter().filter(|it| it.fault.is_some()).count()
}

#[cfg(test)]
mod tests {
    use weir_engine::status::QueueStatus;

    use super::*;

    /// What a flow does with the one item that comes each second.
    #[derive(Clone, Copy, PartialEq)]
    enum Act {
        Deliver,
        Stall,
        Fail,
        Swallow,
        Crash,
        Idle,
    }

    /// Given the second, and whether the old flow runs.
    type Script = fn(u64, bool) -> Act;

    struct Model {
        script: Script,
        second: u64,
        is_old: bool,
        status: Status,
    }

    impl Bench for Model {
        fn status_after(&mut self, pause: Duration) -> Option<Status> {
            for _ in 0..pause.as_secs() {
                self.second += 1;
                let act = (self.script)(self.second, self.is_old);
                let (ledger, sink) = (&mut self.status.ledger, &mut self.status.processors[0]);
                ledger.accepted += u64::from(act != Act::Idle);
                ledger.delivered += u64::from(act == Act::Deliver);
                ledger.dead_lettered += u64::from(act == Act::Fail);
                sink.sent += u64::from(act == Act::Deliver);
                sink.restarts += u64::from(act == Act::Crash);
                sink.fault = (act == Act::Stall).then(|| "refused".to_owned());
            }
            (self.second < 3600).then(|| self.status.clone())
        }

        fn switch(&mut self, to_old: bool) -> Option<()> {
            self.is_old = to_old;
            Some(())
        }

        fn prolong(&mut self, _: String) {}
    }

    fn outcome(changes_the_sink: bool, script: Script) -> String {
        let sink = ProcessorStatus { id: "out".into(), name: "out".into(), ..ProcessorStatus::default() };
        let queue = QueueStatus { destination: Some("out".into()), ..QueueStatus::default() };
        let status = Status { processors: vec![sink], queues: vec![queue], ..Status::default() };
        let mut model = Model { script, second: 0, is_old: true, status };
        let before = Duration::from_secs(100);
        let status = model.status_after(before).unwrap();
        let mut baseline = Baseline::measure(Tally::default(), before, &status);
        baseline.changed.extend(changes_the_sink.then(|| "out".to_owned()));
        model.is_old = false;
        let length = Duration::from_secs(weir_c2::DEFAULT_PROBATION.into());
        match judge(&mut model, &baseline, Tally::of(&status), length) {
            Ok(()) => "good".to_owned(),
            Err(Ending::Off) => "undecided".to_owned(),
            Err(Ending::Failed(reason)) => format!("after {} s: {reason}", model.second - 100),
        }
    }

    #[test]
    fn a_flow_that_is_worse_than_the_old_one_fails_within_five_minutes() {
        let cases: [(Script, &str); 5] = [
            (|_, old| if old { Act::Deliver } else { Act::Crash }, "after 1 s: a processor crashed"),
            (|_, old| if old { Act::Deliver } else { Act::Fail }, "after 3 s: 3 of 3 items failed, against 0% before"),
            (|_, old| if old { Act::Deliver } else { Act::Swallow }, "after 180 s: it took in 180 items"),
            (|_, old| if old { Act::Deliver } else { Act::Idle }, "after 240 s: it delivers nothing"),
            (|_, old| if old { Act::Deliver } else { Act::Stall }, "after 240 s: `out` does not work: refused"),
        ];
        for (script, expected) in cases {
            let outcome = outcome(true, script);
            assert!(outcome.starts_with(expected), "{outcome}");
        }
    }

    #[test]
    fn what_would_befall_the_old_flow_too_is_no_reason() {
        let outage: Script = |second, _| if second > 100 { Act::Stall } else { Act::Deliver };
        assert_eq!([outcome(false, outage), outcome(true, outage)], ["good", "undecided"]);
        let cases: [Script; 4] = [
            |second, _| if (101..1000).contains(&second) { Act::Stall } else { Act::Deliver },
            // This outage ends just while the old flow is tried.
            |second, _| if (101..290).contains(&second) { Act::Stall } else { Act::Deliver },
            |second, _| if second > 100 { Act::Idle } else { Act::Deliver },
            |second, _| if second % 10 < 4 { Act::Fail } else { Act::Deliver },
        ];
        assert_eq!(cases.map(|script| outcome(true, script)), ["good"; 4]);
    }
}
