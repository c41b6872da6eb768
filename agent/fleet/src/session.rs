//! The conversation with the server: a heartbeat, the work that its reply brings, and again.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use weir_c2::{
    Acknowledgement, Applied, Condition, DEFAULT_HOLD, Directions, Heartbeat, LARGEST_REPLY, LONGEST_HOLD, Order,
    Pulse, Release, ReleaseReport, ReleaseState, Reply, Sequences, Signed, routes,
};
use weir_net::Proxy;
use weir_store::Disk;

use crate::flows::Flows;
use crate::health::{self, Rates};
use crate::identity::Identity;
use crate::link::{self, Failure, Link};
use crate::operations::Answer;
use crate::pace::Pace;
use crate::pilot::{COMPONENT, Pilot};
use crate::settings::join;
use crate::{Plain, Settings};

/// How long the server may be silent, beyond a hold.
const PATIENCE: Duration = Duration::from_secs(30);
/// Holds in seconds: for a live view, and while a release is undecided.
const LIVE_HOLD: u32 = 2;
const UNDECIDED_HOLD: u32 = 20;
const LONGEST_LIVE_VIEW: u32 = 3600;
const FULL_REPORT_EVERY: Duration = Duration::from_secs(12 * 3600);
/// A server that asks for renewal again and again must not make the device write its flash each time.
const RENEWAL_PAUSE: Duration = Duration::from_secs(600);
const MOST_UNSENT: usize = 16;

pub enum Server {
    Enrolled(Identity),
    Plain(Plain),
}

pub struct Session {
    pub server: Server,
    pub link: Link,
    pub flows: Arc<Mutex<Flows>>,
    pub pilot: Arc<Pilot>,
    pub rates: Rates,
    /// A release that is verified and waits for its assets.
    pub fetching: Option<Release>,
    /// On a release that was not accepted. It hides the stored report, and a restart forgets it.
    pub passing_report: Option<ReleaseReport>,
    /// The SHA-256 of a plain server's last invalid flow, with the reason and the time.
    pub invalid: Option<(String, String, Instant)>,
    disk: Arc<dyn Disk>,
    proxy: Option<Proxy>,
    pace: Pace,
    hold: u32,
    live_until: Instant,
    /// When the server last heard all, and the condition then.
    told: Option<(Instant, Condition)>,
    renewed: Option<Instant>,
    unsent: VecDeque<Acknowledgement>,
}

impl Session {
    pub fn new(
        disk: Arc<dyn Disk>,
        settings: Settings,
        flows: Arc<Mutex<Flows>>,
        pilot: Arc<Pilot>,
    ) -> Result<Self, String> {
        let Settings { plain, proxy, .. } = settings;
        let mut locked = flows.lock();
        let (link, server) = match plain {
            Some(mut plain) => {
                locked.record.properties.iter().for_each(|(key, value)| _ = plain.set(key, value));
                (Link::new(plain.tls.clone(), proxy.clone(), PATIENCE), Server::Plain(plain))
            }
            None => {
                let identity = Identity::load(&*disk)?;
                let (record, enrolment) = (&mut locked.record, identity.name());
                if record.enrolment != enrolment {
                    (record.enrolment, record.seen, record.report) = (enrolment, Sequences::default(), None);
                }
                let mut link = Link::new(identity.tls()?, proxy.clone(), read_timeout(DEFAULT_HOLD));
                link.reconnect(|settings| settings.terse = true);
                (link, Server::Enrolled(identity))
            }
        };
        drop(locked);
        let (rates, fetching, passing_report, pace, told, renewed, unsent) = Default::default();
        let (hold, live_until) = (DEFAULT_HOLD, Instant::now());
        Ok(Self {
            server,
            link,
            flows,
            pilot,
            rates,
            fetching,
            passing_report,
            invalid: None,
            disk,
            proxy,
            pace,
            hold,
            live_until,
            told,
            renewed,
            unsent,
        })
    }

    pub fn run(mut self) {
        while !self.pilot.is_closed() {
            let was_failing = self.pace.is_failing();
            let outcome = if self.plain().is_some() { self.poll() } else { self.call() };
            let pause = match outcome.or_else(|failure| self.recover(failure)) {
                Ok(pause) => pause,
                Err(failure) => {
                    self.told = None;
                    self.pilot.fault(&failure.message);
                    self.pace.after_failure(failure.retry_after)
                }
            };
            if was_failing && !self.pace.is_failing() {
                log::info!(target: COMPONENT, "the server answers again");
            }
            std::thread::sleep(pause);
        }
    }

    pub fn plain(&self) -> Option<&Plain> {
        if let Server::Plain(plain) = &self.server { Some(plain) } else { None }
    }

    /// One exchange with a plain server. Returns the pause before the next.
    fn poll(&mut self) -> Result<Duration, Failure> {
        let Some(Plain { heartbeat_url, full_heartbeat, .. }) = self.plain().cloned() else {
            return Ok(PATIENCE);
        };
        self.acknowledge();
        let heartbeat = self.full_heartbeat(full_heartbeat || self.told.is_none());
        let reply = self.link.post(&heartbeat_url, &heartbeat, self.most_plain())?;
        self.told = Some((Instant::now(), Condition::Ok));
        self.pace.after_answer(true, Duration::ZERO);
        for operation in parse(&reply)?.requested_operations {
            let answer = self.perform(&operation);
            self.answer(&operation.identifier, answer);
        }
        // Agents that started together drift apart.
        Ok(self.plain().map_or(PATIENCE, |plain| plain.period.mul_f64(0.9 + fastrand::f64() / 5.0)))
    }

    /// One exchange with a fleet server. Returns the pause before the next.
    fn call(&mut self) -> Result<Duration, Failure> {
        self.acknowledge();
        self.fetch_and_accept();
        let has_news = self.pilot.begin_hold(self.link.canceller());
        let (heartbeat, hold, condition) = self.pulse(has_news);
        let (start, is_full) = (Instant::now(), heartbeat.created.is_some());
        let body = serde_json::to_vec(&heartbeat).map_err(|error| error.to_string())?;
        drop(heartbeat);
        let sent = self.link.send(&self.url(routes::HEARTBEAT), &[], Some(&body), body.len() > self.most_plain());
        let reply = sent.and_then(|response| link::read(response, LARGEST_REPLY));
        if self.pilot.end_hold() {
            self.link.reconnect(|_| {});
            if reply.is_err() {
                return Ok(Duration::ZERO);
            }
        }
        let reply = parse(&reply?)?;
        if is_full {
            self.told = Some((start, condition));
        }
        let unused = (Duration::from_secs(hold.into()) / 2).saturating_sub(start.elapsed());
        let mut brought_news = !reply.requested_operations.is_empty();
        for operation in reply.requested_operations {
            let answer = match operation.needs_signature() {
                true => Answer::refused("this device is enrolled, and takes such an operation only if it is signed"),
                false => self.perform(&operation),
            };
            brought_news &= answer.state == Applied::Fully;
            self.answer(&operation.identifier, answer);
        }
        brought_news |= self.follow(reply.weir.unwrap_or_default());
        Ok(self.pace.after_answer(brought_news && self.unsent.is_empty(), unused))
    }

    /// The next heartbeat, its hold, and the agent's condition.
    fn pulse(&mut self, has_news: bool) -> (Heartbeat, u32, Condition) {
        let flows = self.flows.lock();
        let mut release = self.passing_report.clone().or_else(|| flows.record.report.clone());
        if let Some(report) = &mut release {
            report.running = flows.current().map(|it| it.sequence).filter(|running| *running != report.sequence);
        }
        let (seen, condition) = (flows.record.seen, health::condition(&self.pilot.status(), &flows));
        drop(flows);
        let is_live = Instant::now() < self.live_until;
        // A probation that an outage prolongs may last for days, and says so by its reason.
        let is_undecided =
            release.as_ref().is_some_and(|it| it.state == ReleaseState::Probation && it.reason.is_none());
        let is_known = self.told.is_some_and(|(time, told)| told == condition && time.elapsed() < FULL_REPORT_EVERY);
        let hold = match () {
            () if is_live => LIVE_HOLD,
            () if is_undecided || self.fetching.is_some() => UNDECIDED_HOLD.min(self.hold),
            () => self.hold,
        };
        let mut pulse = Pulse { release, hold: Some(hold).filter(|hold| *hold != DEFAULT_HOLD), ..Pulse::default() };
        let mut heartbeat = Heartbeat::default();
        if has_news || is_live || is_undecided || !is_known {
            (heartbeat, pulse.seen, pulse.health) = (self.full_heartbeat(false), Some(seen), Some(self.health()));
        }
        (Heartbeat { weir: Some(pulse), ..heartbeat }, hold, condition)
    }

    /// Says whether any of it was new.
    fn follow(&mut self, Directions { release, orders, pace, live, renew }: Directions) -> bool {
        let mut is_new = false;
        if let Some(hold) = pace.map(|pace| pace.clamp(1, LONGEST_HOLD)).filter(|hold| *hold != self.hold) {
            if hold > self.hold.max(DEFAULT_HOLD) {
                self.link.reconnect(|settings| settings.read_timeout = read_timeout(hold));
            }
            (self.hold, is_new) = (hold, true);
        }
        if let Some(seconds) = live {
            is_new |= Instant::now() >= self.live_until;
            (self.live_until, self.told) =
                (Instant::now() + Duration::from_secs(seconds.min(LONGEST_LIVE_VIEW).into()), None);
        }
        if renew && self.may_renew() {
            is_new |= self.renew().inspect_err(|failure| self.pilot.fault(&failure.message)).is_ok();
        }
        is_new |= release.is_some_and(|release| self.consider(&release));
        orders.iter().fold(is_new, |is_new, order| self.obey(order) || is_new)
    }

    /// Says whether the order was new.
    fn obey(&mut self, signed: &Signed<Order>) -> bool {
        let Server::Enrolled(Identity { grant, .. }) = &self.server else { return false };
        let opened = signed.open(&grant.signing_key, &grant.device, 0);
        let Ok(order) = opened.inspect_err(|cause| self.pilot.fault(&format!("an order is refused: {cause}"))) else {
            return false;
        };
        let mut flows = self.flows.lock();
        let is_new = order.sequence > flows.record.seen.order;
        flows.record.seen.order = flows.record.seen.order.max(order.sequence);
        // Unless that is stored, a restart would let it run twice.
        let stored = if is_new { flows.save() } else { Ok(()) };
        drop(flows);
        let answer = match stored {
            _ if !order.operation.needs_signature() => self.perform(&order.operation),
            Ok(()) if is_new => self.perform(&order.operation),
            Ok(()) => Answer::with(Applied::NothingToDo, "this order, or a later one, has come before"),
            Err(cause) => Answer::refused(cause),
        };
        self.answer(&order.operation.identifier, answer);
        is_new
    }

    fn answer(&mut self, id: &str, answer: Answer) {
        if self.unsent.len() == MOST_UNSENT {
            self.unsent.pop_front();
        }
        self.unsent.retain(|earlier| earlier.operation_id != id);
        let acknowledgement = self.acknowledgement(id, answer);
        self.unsent.push_back(acknowledgement);
        self.acknowledge();
    }

    /// One that may get through later is kept, and tried before each heartbeat.
    fn acknowledge(&mut self) {
        let url = self.plain().map_or_else(|| self.url(routes::ACKNOWLEDGE), |plain| plain.acknowledge_url.clone());
        while let Some(acknowledgement) = self.unsent.front() {
            if let Err(failure) = self.link.post(&url, acknowledgement, self.most_plain()) {
                self.pilot.fault(&failure.message);
                if failure.status.is_none_or(|status| matches!(status, 401 | 408 | 429 | 500..)) {
                    return;
                }
            }
            // A thread keeps hundreds of the blocks that it frees until it ends, and those of a manifest pin as many pages.
            let sent = self.unsent.pop_front();
            let _ = std::thread::Builder::new().spawn(move || drop(sent));
        }
    }

    /// The size past which requests are compressed.
    fn most_plain(&self) -> usize {
        self.plain().map_or(link::WORTH_COMPRESSING, |plain| if plain.gzip { 0 } else { usize::MAX })
    }

    /// A path on the server.
    pub fn url(&self, path: &str) -> String {
        match &self.server {
            Server::Enrolled(identity) => join(&identity.url, path),
            Server::Plain(plain) => {
                join(plain.base_url.as_deref().unwrap_or(crate::settings::origin(&plain.heartbeat_url)), path)
            }
        }
    }

    fn recover(&mut self, failure: Failure) -> Result<Duration, Failure> {
        if !failure.blames_certificate() || !self.may_renew() {
            return Err(failure);
        }
        self.renew().map(|()| Duration::ZERO)
    }

    fn may_renew(&self) -> bool {
        self.plain().is_none() && self.renewed.is_none_or(|time| time.elapsed() >= RENEWAL_PAUSE)
    }

    fn renew(&mut self) -> Result<(), Failure> {
        if let Server::Enrolled(identity) = &mut self.server {
            let tls = identity.renew(&*self.disk, self.proxy.clone())?;
            self.link.reconnect(|settings| settings.tls = tls);
            self.renewed = Some(Instant::now());
            log::info!(target: COMPONENT, "the device's certificate is renewed");
        }
        Ok(())
    }
}

fn read_timeout(hold: u32) -> Duration {
    Duration::from_secs(hold.into()) + PATIENCE
}

fn parse(reply: &[u8]) -> Result<Reply, Failure> {
    if reply.trim_ascii().is_empty() {
        return Ok(Reply::default());
    }
    // The parser's own words could quote a secret.
    serde_json::from_slice(reply)
        .map_err(|error| format!("the server's reply is unreadable at byte {}", error.column()).into())
}
