//! The faults of the delivery suite, and what must hold after each.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::relay::{Fault, Relay};
use super::{Delivery, Peer};
use crate::Running;
use crate::running::PATIENCE;

/// Messages that are sent together.
const ROUND: usize = 4;
const DIGITS: usize = 5;
/// How many chunks pass before each cut: enough to reach into a greeting, a request and its answer.
const CUTS: [usize; 7] = [0, 1, 2, 3, 5, 8, 13];

pub struct Trial<'a> {
    delivery: Delivery<'a>,
    relay: Relay,
    running: Running,
    stage: String,
    /// Starts each marker, so that trials can share a server.
    prefix: String,
    next: usize,
    /// The messages that must arrive.
    owed: Vec<usize>,
}

impl<'a> Trial<'a> {
    pub fn new(delivery: Delivery<'a>, relay: Relay, running: Running) -> Self {
        static TRIALS: AtomicUsize = AtomicUsize::new(0);
        let prefix = format!("trial{}n", TRIALS.fetch_add(1, Ordering::Relaxed));
        Self { delivery, relay, running, stage: "the start".to_owned(), prefix, next: 0, owed: Vec::new() }
    }

    pub fn run(mut self) {
        self.recover();
        self.outage();
        for chunks in CUTS {
            self.suffer(Fault::Cut, chunks);
        }
        self.suffer(Fault::Silence, 0);
        // Once more, while the connection is being made.
        self.relay.reset();
        self.suffer(Fault::Silence, 0);
        self.stage = "a power cut".to_owned();
        if self.is_sink() {
            self.kill_sink()
        } else {
            self.kill_source()
        }
        self.check();
    }

    fn outage(&mut self) {
        self.stage = "an outage".to_owned();
        let faults = |trial: &Self| Vec::from_iter(trial.running.status().faults.iter().map(|f| (f.last, f.count)));
        let before = faults(self);
        self.relay.close();
        let is_noticed = self.delivery.is_acknowledged || !self.relay.has_seen_datagrams();
        if let Peer::Client(_) = self.delivery.peer {
            self.send(ROUND, false);
        } else {
            self.send(ROUND, self.delivery.is_acknowledged || (self.is_sink() && is_noticed));
            self.wait("the status shows a fault", |trial| !is_noticed || faults(trial) != before);
        }
        self.relay.open();
        self.recover();
    }

    fn suffer(&mut self, fault: Fault, chunks: usize) {
        self.stage = format!("{fault:?} after {chunks} chunks");
        self.relay.arm(fault, chunks);
        if self.delivery.is_acknowledged {
            self.wait("the fault has struck", |trial| {
                trial.round();
                !trial.relay.is_armed()
            });
            return self.round();
        }
        self.wait("the fault has struck", |trial| {
            trial.send(1, false);
            !trial.relay.is_armed()
        });
        // Without acknowledgements, only the kernel's probes would end the silence, after minutes.
        if fault == Fault::Silence && !matches!(self.delivery.peer, Peer::Client(_)) {
            self.relay.reset();
        }
        self.recover();
    }

    fn kill_sink(&mut self) {
        if self.delivery.is_acknowledged {
            self.relay.arm(Fault::Silence, 0);
            self.send(ROUND, true);
            self.running.wait_until_safe();
            self.running.crash_and(|| self.relay.disarm());
            self.round();
        }
        self.relay.close();
        self.send(ROUND, self.delivery.is_acknowledged || !self.relay.has_seen_datagrams());
        self.running.wait_until_safe();
        self.running.crash_and(|| self.relay.open());
        self.recover();
    }

    /// The outputs are blocked, so only the store or the peer can have what was taken in.
    fn kill_source(&mut self) {
        for waits_for_checkpoint in [false, true] {
            self.wait("the queues are empty", |trial| trial.running.status().ledger.queued == 0);
            self.running.block();
            let accepted = self.running.status().ledger.accepted;
            let is_acknowledged = self.delivery.is_acknowledged;
            self.send(if is_acknowledged { ROUND } else { 1 }, is_acknowledged || waits_for_checkpoint);
            self.wait("something is taken in", |trial| trial.running.status().ledger.accepted > accepted);
            // The first may have begun before the message came.
            let enough = self.running.status().store.checkpoints + 2;
            self.wait("a checkpoint is written", |trial| {
                !waits_for_checkpoint || {
                    trial.send(1, is_acknowledged);
                    trial.running.status().store.checkpoints >= enough
                }
            });
            self.running.crash();
            self.running.unblock();
            self.recover();
        }
    }

    /// Waits until messages get through again, and then sends some that must.
    fn recover(&mut self) {
        // A subscriber gets nothing that was published before its first subscription.
        if !self.delivery.is_acknowledged || self.next == 0 {
            let first = self.next;
            self.wait("a message gets through", |trial| {
                trial.send(1, trial.is_sink() && trial.delivery.is_acknowledged);
                matches!(trial.delivery.peer, Peer::Device) || trial.arrived().iter().any(|&number| number >= first)
            });
        }
        self.round();
    }

    fn round(&mut self) {
        if let Peer::Device = self.delivery.peer {
            let count = |trial: &Self| trial.running.outputs().on(trial.delivery.route).len();
            let before = count(self);
            return self.wait("readings come", |trial| count(trial) > before + 1);
        }
        self.send(ROUND, true);
        self.wait("all that is owed has arrived", |trial| trial.missing().is_empty());
    }

    fn send(&mut self, count: usize, is_owed: bool) {
        let numbers = self.next..self.next + count;
        self.next = numbers.end;
        let markers = Vec::from_iter(numbers.clone().map(|number| format!("{}{number:0DIGITS$}", self.prefix)));
        let messages = Vec::from_iter(markers.iter().map(|marker| (self.delivery.message)(marker)));
        match &mut self.delivery.peer {
            Peer::Receiver(_) => {
                for (message, marker) in messages.iter().zip(&markers) {
                    self.running.feed_with(message, &[("filename", marker)]);
                }
            }
            Peer::Publisher(publish) => messages.iter().for_each(|message| publish(message)),
            Peer::Client(_) => {
                let mut unsent = &messages[..];
                self.wait("the listener takes the messages", |trial| {
                    if let Peer::Client(send) = &mut trial.delivery.peer {
                        unsent = &unsent[send(trial.relay.port(), unsent)..];
                    }
                    unsent.is_empty() || !is_owed
                });
            }
            Peer::Device => return,
        }
        self.owed.extend(numbers.filter(|_| is_owed));
    }

    /// The numbers of the messages, each where it first arrived.
    fn arrived(&mut self) -> Vec<usize> {
        let text = match &mut self.delivery.peer {
            Peer::Receiver(received) => received(),
            _ => {
                let outputs = self.running.outputs();
                let items = outputs.on(self.delivery.route).iter();
                items.map(|item| format!("{} {:?}", item.text(), item.attributes)).collect()
            }
        };
        let mut seen = HashSet::new();
        let numbers = text.split(&self.prefix).skip(1).filter_map(|rest| rest.get(..DIGITS)?.parse().ok());
        numbers.filter(|&number| seen.insert(number)).collect()
    }

    fn missing(&mut self) -> Vec<usize> {
        let arrived = self.arrived();
        self.owed.iter().copied().filter(|number| !arrived.contains(number)).collect()
    }

    fn check(mut self) {
        let mut arrived = self.arrived();
        arrived.retain(|number| self.owed.contains(number));
        assert!(!self.delivery.is_ordered || arrived.is_sorted(), "the order was not kept: {arrived:?}");
        let is_sink = self.is_sink();
        self.wait("the queues are empty", |trial| !is_sink || trial.running.status().ledger.queued == 0);
        let outputs = self.running.stop();
        assert!(!is_sink || outputs.dead_letters().is_empty(), "items were given up: {:?}", outputs.dead_letters());
    }

    fn is_sink(&self) -> bool {
        matches!(self.delivery.peer, Peer::Receiver(_))
    }

    fn wait(&mut self, what: &str, mut is_so: impl FnMut(&mut Self) -> bool) {
        let start = Instant::now();
        while !is_so(self) {
            if start.elapsed() > PATIENCE {
                let (missing, status) = (self.missing(), self.running.status());
                panic!("at {}, gave up waiting until {what}; missing: {missing:?}\n{status:#?}", self.stage);
            }
            std::thread::sleep((start.elapsed() / 4).clamp(Duration::from_millis(5), Duration::from_millis(200)));
        }
    }
}
