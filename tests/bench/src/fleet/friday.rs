//! A Friday roll-out: a bad flow and then a good one go to a fleet of which a fifth is offline.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use weir_c2::{DEFAULT_HOLD, DEFAULT_PROBATION};
use weir_rig::{Signal, wait_until};

use super::crowd::Crowd;
use super::{Centre, Destination, Gateway, Programs, Relay, Table, flow};

const CLASS: &str = "pumps";
/// Versions of the class's flow.
const FIRST: u64 = 1;
const BAD: u64 = 3;
const GOOD: u64 = 4;
const DAYS: f64 = 31.0;
/// The agent reports in full twice a day. Each is charged as a new connection.
const CONNECTIONS_A_DAY: f64 = 2.0;

pub struct Friday {
    /// A multiple of 100.
    pub gateways: usize,
    /// In seconds, in place of the product's default.
    pub probation: Option<u32>,
    /// Two replicas, of which one is killed in the second wave.
    pub on_postgres: bool,
}

struct Fleet {
    size: usize,
    /// The real agents: those of the first wave, others that are online, and those that go offline.
    pilots: Vec<Gateway>,
    others: Vec<Gateway>,
    absent: Vec<Gateway>,
    destination: Destination,
    probation: Option<u32>,
}

impl Friday {
    pub fn run(&self, programs: &Programs) -> Table {
        let (mut centre, mut table) = (Centre::start(programs, self.on_postgres), Table::default());
        let probation = Duration::from_secs(self.probation.unwrap_or(DEFAULT_PROBATION).into());
        centre.patience += 4 * probation;
        let meter = Meter::start(&centre);
        let (mut fleet, mut crowd) = self.assemble(&centre, &mut table);
        let (remote, far_end) = (centre.connect("remote", "remote"), Destination::new(true));
        centre.wait_for(&centre.push("remote", &flow(&far_end.url(), "first")), "/state", "done");
        remote.delivers(&far_end, "first");

        let sensors = [&fleet.pilots, &fleet.others, &fleet.absent].into_iter().flatten().chain([&remote]);
        let rollout = while_sensing(&sensors.collect::<Vec<_>>(), probation / 60, || {
            thread::scope(|scope| {
                // This takes two probations and a third, so it runs beside the rest.
                scope.spawn(|| fleet.change_a_sink_in_an_outage(&centre, &remote, &far_end));
                fleet.bad_flow(&centre, &crowd, &mut table);
                let rollout = fleet.good_flow_in_an_outage(&centre, &mut table);
                if self.on_postgres {
                    centre.replicas[0].process().signal(Signal::SIGKILL);
                }
                centre.wait_until(&rollout, |it| it["state"] != "running")
            })
        });
        fleet.finish(&centre, &mut crowd, &rollout, &mut table);
        meter.report(&mut table);
        table
    }

    /// Enrols the fleet and gives it a first flow. Then a fifth goes offline.
    fn assemble(&self, centre: &Centre, table: &mut Table) -> (Fleet, Crowd) {
        let (size, wave) = (self.gateways, self.gateways / 100);
        let start = |role: &str, count: usize| -> Vec<_> {
            let enrol = |n| centre.enrol(&format!("{role}-{n}"), CLASS, json!({ "role": role }), &centre.balancer);
            let mut gateways: Vec<_> = (0..count).map(enrol).collect();
            gateways.iter_mut().for_each(|gateway| gateway.start(&[]));
            gateways
        };
        let mut fleet = Fleet {
            size,
            pilots: start("pilot", wave),
            others: start("other", wave.div_ceil(5)),
            absent: start("absent", (wave * 3).div_ceil(10)),
            destination: Destination::new(true),
            probation: self.probation,
        };
        let real = fleet.real().count();
        let mut crowd = Crowd::enrol(centre, CLASS, size - real);
        centre.wait_for(&format!("devices?class={CLASS}&state=online&limit=1"), "/total", size);
        table.add("Gateways, and real agents among them", format_args!("{size}, {real}"), "2000, at least 20");

        let first = centre.push(CLASS, &flow(&fleet.destination.url(), "first"));
        centre.wait_for(&first, "/counts/healthy", size);
        centre.wait_for(&first, "/state", "done");
        crowd.last_receipt(FIRST);
        fleet.real().for_each(|gateway| gateway.delivers(&fleet.destination, "first"));
        fleet.absent.iter_mut().for_each(|gateway| gateway.stop(Signal::SIGTERM));
        crowd.set_offline(size / 5 - fleet.absent.len());
        fleet.put_pilots_first(centre);
        centre.wait_for(&format!("devices?class={CLASS}&state=offline&limit=1"), "/total", size / 5);
        (fleet, crowd)
    }
}

impl Fleet {
    fn real(&self) -> impl Iterator<Item = &Gateway> {
        self.pilots.iter().chain(&self.others).chain(&self.absent)
    }

    /// The waves are the default ones: 1%, 10% and 100%.
    fn roll_out(&self, centre: &Centre, class: &str, flow: &str) -> String {
        centre.deploy(class, flow, json!({ "probation": self.probation }))
    }

    /// The server picks at random, but first those whose last release failed. So the pilots get one that their policy
    /// refuses, and only real agents judge the flows that follow.
    fn put_pilots_first(&self, centre: &Centre) {
        let prying = "parameters: { key: { file: data/identity.json } }\n".to_owned();
        let options = json!({ "labels": { "role": "pilot" }, "waves": [100], "maxFailures": self.size });
        let rollout = centre.deploy(CLASS, &(prying + &flow(&self.destination.url(), "#{key}")), options);
        centre.wait_for(&rollout, "/counts/failed", self.pilots.len());
        centre.call(&format!("POST {rollout}/pause"), Value::Null);
    }

    /// Takes the destination down, and returns how many items the pilots have queued.
    fn begin_outage(&self) -> u64 {
        self.destination.set_up(false);
        self.pilots.iter().for_each(|pilot| (0..10).for_each(|_| pilot.take_reading()));
        wait_until("the pilots have a backlog", || self.pilots.iter().all(|pilot| pilot.queued() > 0));
        self.pilots.iter().map(Gateway::queued).sum()
    }

    /// Rolls a flow out, and returns how long it took until every pilot ran it.
    fn reach_pilots(&self, centre: &Centre, flow: &str, version: u64) -> (String, Duration) {
        let (start, rollout) = (Instant::now(), self.roll_out(centre, CLASS, flow));
        for pilot in &self.pilots {
            wait_until("the pilot runs the flow", || pilot.has_run(CLASS, version));
        }
        (rollout, start.elapsed())
    }

    /// A wrong address is the fault that takes longest to prove, since it looks like an outage.
    fn bad_flow(&self, centre: &Centre, crowd: &Crowd, table: &mut Table) {
        let (queued, nowhere) = (self.begin_outage(), Destination::new(false));
        table.add("Items queued in the first wave as the bad flow comes", queued, "");
        let start = Instant::now();
        let (rollout, latency) = self.reach_pilots(centre, &flow(&nowhere.url(), "bad"), BAD);
        table.add_time("Bad flow: from the deployment until the first wave runs it", latency, "2 s");
        self.destination.set_up(true);
        while !self.pilots.iter().all(|pilot| pilot.reverts() > 0) {
            assert!(start.elapsed() < centre.patience, "the bad flow is not reverted");
            sleep(Duration::from_millis(500));
        }
        table.add_time("Bad flow: until the last of them has reverted", start.elapsed(), "300 s");

        centre.wait_for(&rollout, "/counts/failed", self.pilots.len());
        let halted = centre.wait_for(&rollout, "/state", "halted");
        assert!(halted["reason"].as_str().is_some_and(|it| it.contains("`uplink` does not work")), "{halted}");
        assert!(halted["wave"] == 0 && halted["counts"]["waiting"] == self.size - self.pilots.len(), "{halted}");
        for pilot in &self.pilots {
            let device = centre.get(&format!("devices/{}", pilot.name));
            assert!(device["release"] == "reverted" && device["version"] == FIRST, "{device}");
            pilot.wait_for_delivery(&self.destination);
        }
        let reached = crowd.receipts(BAD).len() + self.real().filter(|it| it.has_run(CLASS, BAD)).count();
        assert_eq!(reached, self.pilots.len(), "the bad flow went past the first wave");
        table.add("Bad flow: gateways that got it", reached, "1%");
    }

    /// The destination is down for all of the first wave. Returns once the second has begun.
    fn good_flow_in_an_outage(&self, centre: &Centre, table: &mut Table) -> String {
        self.begin_outage();
        let (rollout, latency) = self.reach_pilots(centre, &flow(&self.destination.url(), "good"), GOOD);
        table.add_time("Good flow: from the deployment until the first wave runs it", latency, "2 s");
        let is_proved = |it: &Value| it["waves"][0]["counts"]["healthy"] == self.pilots.len();
        let proved = centre.wait_until(&rollout, |it| is_proved(it) || it["state"] != "running");
        assert!(is_proved(&proved), "an outage stopped the roll-out: {proved}");
        self.destination.set_up(true);
        // The wave waits for their faults to clear. Unwatched, they would say so only with their next heartbeat.
        wait_until("the second wave begins", || {
            self.pilots.iter().for_each(|pilot| drop(centre.get(&format!("devices/{}/live", pilot.name))));
            sleep(Duration::from_secs(1));
            centre.get(&rollout)["wave"] != 0
        });
        rollout
    }

    /// Here the agent cannot know whether the flow is at fault, and must wait for the outage to end.
    fn change_a_sink_in_an_outage(&self, centre: &Centre, gateway: &Gateway, destination: &Destination) {
        destination.set_up(false);
        let rollout = self.roll_out(centre, "remote", &flow(&format!("{}/moved", destination.url()), "good"));
        let waiting = centre.wait_until(&format!("{rollout}/devices"), |it| it["items"][0]["reason"].is_string());
        let member = &waiting["items"][0];
        assert!(member["stage"] == "probation" && member["reason"].to_string().contains("outage"), "{member}");
        destination.set_up(true);
        let ended = centre.wait_until(&rollout, |it| it["state"] != "running");
        assert!(ended["state"] == "done" && gateway.reverts() == 0, "an outage caused a revert: {ended}");
        gateway.delivers(destination, "moved/good");
    }

    /// The roll-out has ended without those that are offline, who return now.
    fn finish(&mut self, centre: &Centre, crowd: &mut Crowd, rollout: &Value, table: &mut Table) {
        assert!(rollout["state"] == "done" && rollout["counts"]["failed"] == 0, "{rollout}");
        let waves = [0, 1, 2].map(|wave| rollout["waves"][wave]["counts"]["total"].as_u64().unwrap_or(0) as usize);
        // A device that is cut off with its replica gets a stand-in.
        let is_sized = (self.size / 10..self.size / 5).contains(&(waves[0] + waves[1]));
        let is_a_fifth_away = rollout["counts"]["offline"].as_u64() >= Some(self.size as u64 / 5);
        assert!(waves[0] == self.size / 100 && is_sized && is_a_fifth_away, "{rollout}");
        table.add("Good flow: gateways in each wave", format_args!("{waves:?}"), "1%, 10%, 100%");

        let start = Instant::now();
        crowd.set_offline(0);
        self.absent.iter_mut().for_each(|gateway| gateway.start(&[]));
        crowd.last_receipt(GOOD);
        self.real().for_each(|gateway| wait_until("it runs the good flow", || gateway.has_run(CLASS, GOOD)));
        table.add_time("Good flow: until the offline fifth has it, on its return", start.elapsed(), "");
        centre.wait_for(&format!("devices?class={CLASS}&state=behind&limit=1"), "/total", 0);
        self.real().for_each(|gateway| gateway.delivers(&self.destination, "good"));
        assert_eq!(self.real().map(Gateway::reverts).sum::<usize>(), self.pilots.len(), "a good flow was reverted");
        assert!(crowd.receipts(BAD).is_empty(), "a returning device got the bad flow");
        table.add("Good flow: gateways that run it, and reverts", format_args!("{}, 0", self.size), "all, none");
        let readings: u64 = self.real().map(|gateway| gateway.wait_for_delivery(&self.destination)).sum();
        table.add("Readings taken, all of which arrived", readings, "");
    }
}

/// Has each gateway take a reading every `period`, for as long as `work` lasts.
fn while_sensing<T>(gateways: &[&Gateway], period: Duration, work: impl FnOnce() -> T) -> T {
    thread::scope(|scope| {
        let (_alive, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(period) == Err(RecvTimeoutError::Timeout) {
                gateways.iter().for_each(|gateway| gateway.take_reading());
            }
        });
        work()
    })
}

/// One more real agent, which nobody disturbs, on a link of its own to the replica that lives.
struct Meter {
    link: Relay,
    /// When it was started again with its flow.
    start: Instant,
    _gateway: Gateway,
}

impl Meter {
    fn start(centre: &Centre) -> Self {
        let link = Relay::to(&[centre.api.port]);
        let mut gateway = centre.enrol("metered", "metered", json!({}), &link);
        gateway.start(&[]);
        centre.wait_for(&centre.push("metered", &flow(&Destination::new(true).url(), "idle")), "/state", "done");
        gateway.stop(Signal::SIGTERM);
        wait_until("its connection is closed", || link.traffic().open == 0);
        let start = Instant::now();
        gateway.start(&[]);
        Self { link, start, _gateway: gateway }
    }

    /// What passes in the first half of a hold is the cost of connecting. From then on, it is that of being idle.
    fn report(self, table: &mut Table) {
        let (traffic, hold) = (self.link.traffic(), Duration::from_secs(DEFAULT_HOLD.into()));
        let transfers = traffic.transfers.iter().filter(|(time, _)| *time >= self.start);
        let (opening, idle): (Vec<_>, Vec<_>) = transfers.partition(|(time, _)| *time < self.start + hold / 2);
        let bytes = |transfers: &[&(Instant, usize)]| transfers.iter().map(|(_, bytes)| bytes).sum::<usize>() as f64;
        table.add("On the wire: a connection with a full report", format_args!("{} B", bytes(&opening)), "");
        let (Some(connected), Some(last)) = (opening.last(), idle.last()) else { return };
        let watched = (last.0 - connected.0).as_secs_f64();
        table.add("On the wire: while idle", format_args!("{} B in {watched:.0} s", bytes(&idle)), "");
        let month = DAYS * (bytes(&idle) / watched * 86_400.0 + CONNECTIONS_A_DAY * bytes(&opening)) / 1e6;
        table.add("On the wire: 31 idle days, with two connections a day", format_args!("{month:.2} MB"), "5 MB");
        assert!(month < 5.0, "an idle agent costs too much");
    }
}
