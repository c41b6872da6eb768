//! A bad weekend: 72 hours without an uplink, 100 kills and a boot in 1970, and then a line of 256 kbit/s.

mod gateway;
mod readings;
mod uplink;

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::Value;

use self::gateway::{Gateway, dropped, number};
use self::readings::{alarm, reading};
use self::uplink::{BYTES_A_SECOND, Uplink};
use crate::{Mosquitto, PATIENCE, Publisher, Signal, free_port};

const READINGS: f64 = 13e6;
const READINGS_A_SECOND: f64 = 50.0;
const KILLS: f64 = 100.0;
const SLOW_SECONDS: f64 = 300.0;
const ALARMS: u32 = 10;
const ALARM_WITHIN: Duration = Duration::from_secs(10);
const QUOTA: u64 = 1_000_000_000;
const RSS: u64 = 24 << 20;
/// How far the sensors may run ahead of the agent, since the broker keeps the difference in memory.
const LEAD: usize = 40_000;
const YEAR_IN_MILLIS: u64 = 365 * 86_400_000;

/// One thing that must hold.
#[derive(Debug)]
pub struct Clause {
    pub name: &'static str,
    pub found: String,
    pub holds: bool,
    /// It can be expected only of a release build on a quiet machine.
    pub is_measurement: bool,
}

struct Weekend {
    gateway: Gateway,
    sensors: Publisher,
    published: usize,
    start: Instant,
    clauses: Vec<Clause>,
}

/// Runs `weir` with its data under `dir`, and prints its progress to standard error. `scale` multiplies the readings
/// and the time on the slow line, and its root the kills.
pub fn bad_weekend(weir: &Path, dir: &Path, scale: f64, seed: u64) -> Vec<Clause> {
    let (broker, port) = (Mosquitto::new(1000), free_port());
    let mut gateway = Gateway::new(weir, dir, broker.port, port);
    gateway.boot(false);
    broker.wait_for_subscriber("plant/#");
    let sensors = Publisher::connect(broker.port, 1000);
    let mut weekend = Weekend { gateway, sensors, published: 0, start: Instant::now(), clauses: Vec::new() };
    // With fewer readings, the slow line alone would drain the backlog.
    let readings = ((READINGS * scale) as usize).max(20_000);
    weekend.outage(readings, ((KILLS * scale.sqrt()) as usize).clamp(3, readings / 1000), seed);
    let uplink = Uplink::open(port);
    weekend.slow_line(&uplink, Duration::from_secs_f64((SLOW_SECONDS * scale).max(10.0)));
    weekend.drain(&uplink);
    weekend.close_the_books(&uplink);
    weekend.clauses
}

impl Weekend {
    fn outage(&mut self, readings: usize, kills: usize, seed: u64) {
        let (mut rng, mut was_in_1970) = (fastrand::Rng::with_seed(seed), false);
        for kill in 1..=kills {
            let before = number(&self.gateway.wait_until("the agent answers", |_| true), "/ledger/accepted");
            self.feed_up_to(readings * kill / (kills + 1));
            self.gateway.wait_until("readings come in", |status| number(status, "/ledger/accepted") > before);
            if kill == kills / 2 + 1 {
                let status = self.gateway.wait_until("the uplink fails", |status| status["faults"][0].is_object());
                was_in_1970 = number(&status, "/faults/0/last") < YEAR_IN_MILLIS;
            }
            sleep(Duration::from_millis(rng.u64(..300)));
            self.gateway.end(Signal::SIGKILL);
            self.gateway.boot(kill == kills / 2);
            if kill % kills.div_ceil(20) == 0 {
                let stored = self.gateway.peak_store / 1_000_000;
                self.say(&format!("link down: {} readings, {kill} kills, {stored} MB stored", self.published));
            }
        }
        self.feed_up_to(readings);
        self.wait_for_intake(0);
        // What comes after the last failure counts as live, and at this speed that would be many minutes' readings.
        let failures = |status: &Value| status["faults"][0]["count"].as_u64().unwrap_or(0);
        let before = failures(&self.gateway.wait_until("the agent answers", |_| true)).max(2);
        self.gateway.wait_until("the uplink fails again", |status| failures(status) > before);
        let found = format!("{readings} readings, {kills} kills, {} boot in 1970", u8::from(was_in_1970));
        self.require("The outage is as bad as planned", found, was_in_1970);
    }

    fn feed_up_to(&mut self, count: usize) {
        while self.published < count {
            self.wait_for_intake(LEAD);
            self.publish_up_to(count.min(self.published + LEAD));
        }
    }

    fn wait_for_intake(&mut self, lead: usize) {
        let least = self.published.saturating_sub(lead) as u64;
        self.gateway.wait_until("the agent takes the readings in", |status| {
            assert!(status["store"]["full"] == false, "the readings do not fit the quota: {status}");
            number(status, "/ledger/accepted") >= least
        });
    }

    fn publish_up_to(&mut self, count: usize) {
        (self.published..count).for_each(|it| self.sensors.publish("plant/7/readings", reading(it).as_bytes()));
        self.sensors.flush();
        self.published = self.published.max(count);
    }

    /// Publishes in real time until `is_over`, which is told how long that has gone on.
    fn go_live(&mut self, uplink: &Uplink, phase: &str, mut is_over: impl FnMut(&mut Self, Duration) -> bool) {
        let (start, first, mut reports) = (Instant::now(), self.published, 0);
        while !is_over(self, start.elapsed()) {
            sleep(Duration::from_millis(20));
            self.publish_up_to(first + (start.elapsed().as_secs_f64() * READINGS_A_SECOND) as usize);
            if start.elapsed().as_secs() / 15 >= reports {
                reports += 1;
                self.gateway.status();
                self.say(&format!("{phase}: {} of {} readings arrived", uplink.arrivals().readings, self.published));
            }
        }
    }

    /// The first alarm is raised at the moment the link returns. The limit stays until the last has arrived.
    fn slow_line(&mut self, uplink: &Uplink, length: Duration) {
        let (backlog, mut raised) = (self.published, Vec::new());
        self.go_live(uplink, "256 kbit/s", |weekend, elapsed| {
            if raised.len() < ALARMS as usize && elapsed >= length * raised.len() as u32 / ALARMS {
                let alarm = alarm(raised.len());
                raised.push((Instant::now(), uplink.arrivals().bytes));
                weekend.sensors.publish("plant/7/alarm", alarm.as_bytes());
                weekend.sensors.flush();
            }
            let arrivals = uplink.arrivals();
            let is_done = arrivals.alarms.len() == ALARMS as usize && arrivals.newest >= backlog;
            elapsed >= length + if is_done { Duration::ZERO } else { PATIENCE }
        });
        let mut arrivals = uplink.arrivals();
        arrivals.is_limited = false;
        let waits = arrivals.alarms.iter().map(|(&it, &(time, bytes))| (time - raised[it].0, bytes - raised[it].1));
        let (time, bytes) = waits.fold((Duration::ZERO, 0), |worst, wait| (wait.0.max(worst.0), wait.1.max(worst.1)));
        let (count, live) = (arrivals.alarms.len(), (arrivals.newest + 1).saturating_sub(backlog));
        let (all_came, drained) = (count == ALARMS as usize, arrivals.readings.saturating_sub(live));
        let found = format!("{count} of {ALARMS}, the slowest in {time:.1?}");
        self.measure("An alarm arrives within 10 s", found, all_came && time <= ALARM_WITHIN);
        let holds = all_came && bytes <= ALARM_WITHIN.as_secs() * BYTES_A_SECOND;
        self.require("Less than 10 s of the line goes before an alarm", format!("at most {bytes} bytes"), holds);
        let found = format!("{live} of {} live readings and {drained} of {backlog} older", self.published - backlog);
        let holds = live > 0 && (1..backlog).contains(&drained);
        self.require("Meanwhile live readings arrive, and the backlog is still draining", found, holds);
    }

    fn drain(&mut self, uplink: &Uplink) {
        let (wanted, mut progress) = (self.published, (0, Instant::now()));
        self.go_live(uplink, "no limit", |_, elapsed| uplink.arrivals().readings >= wanted || elapsed > PATIENCE * 3);
        while uplink.arrivals().readings < self.published && progress.1.elapsed() < PATIENCE / 3 {
            sleep(Duration::from_millis(50));
            let readings = uplink.arrivals().readings;
            if readings > progress.0 {
                progress = (readings, Instant::now());
            }
        }
    }

    fn close_the_books(&mut self, uplink: &Uplink) {
        self.gateway.wait_until("the queues are empty", |status| number(status, "/ledger/queued") == 0);
        let has_stopped_cleanly = self.gateway.end(Signal::SIGTERM);
        let (status, arrivals) = (self.gateway.status().expect("the store can be read"), uplink.arrivals());
        let Gateway { peak_rss, peak_store, looks, bad_ledgers, .. } = self.gateway;
        let (readings, repeats, garbled) = (arrivals.readings, arrivals.repeats, arrivals.garbled);
        let found = format!("{readings} of {}, {repeats} twice, {garbled} garbled", self.published);
        self.require("Every acknowledged reading arrives", found, readings == self.published && garbled == 0);
        self.require("The store stays within 1 GB", format!("{} MB", peak_store / 1_000_000), peak_store <= QUOTA);
        self.measure("RSS stays under 24 MiB", format!("{:.1} MiB", peak_rss as f64 / 1_048_576.0), peak_rss < RSS);
        let lost = dropped(&status) + number(&status, "/ledger/dead_lettered");
        let found = format!("at {} of {looks} looks; {lost} dropped or dead-lettered", looks - bad_ledgers);
        self.require("The ledger adds up", found, bad_ledgers == 0 && lost == 0 && has_stopped_cleanly);
        let counted = number(&status, "/links/0/total_bytes");
        let found = format!("{counted} bytes with headers, for {} without", arrivals.bytes);
        let holds = (arrivals.bytes..arrivals.bytes * 5 / 4).contains(&counted);
        self.require("The link counts what it carried", found, holds);
        self.say("done");
    }

    fn require(&mut self, name: &'static str, found: String, holds: bool) {
        self.clauses.push(Clause { name, found, holds, is_measurement: false });
    }

    fn measure(&mut self, name: &'static str, found: String, holds: bool) {
        self.clauses.push(Clause { name, found, holds, is_measurement: true });
    }

    fn say(&self, news: &str) {
        let seconds = self.start.elapsed().as_secs();
        eprintln!("weekend {:2}:{:02}  {news}", seconds / 60, seconds % 60);
    }
}
