//! What a service manager is told, and the pulse that feeds its watchdog.

use std::fs::File;
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use weir_api::prelude::*;
use weir_engine::{Agent, Monitor};
use weir_rig::{PATIENCE, Process, Signal, wait_until};
use weir_store::{Disk, DiskFile, SimDisk};

use crate::Desk;

/// Its destination is down for good, since a file is where the directory should be.
const FLOW: &str = "agent: { threads: 2, quota: 64 KB }
processors:
  make: { type: GenerateFlowFile, file_size: 100 KB, data_format: Binary, unique_flowfiles: true, schedule: 50 ms }
  put: { type: PutFile, from: make, directory: flow.yml/out }";

struct Manager(UnixDatagram);

impl Manager {
    fn start(desk: &Desk, name: &str, environment: &[(&str, &str)]) -> (Self, Process) {
        let address =
            name.strip_prefix('@').map_or_else(|| SocketAddr::from_pathname(name), SocketAddr::from_abstract_name);
        let socket = UnixDatagram::bind_addr(&address.unwrap()).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut command = desk.command(&["run", "flow.yml", "--data-dir", "data"]);
        command.env("NOTIFY_SOCKET", name).envs(environment.iter().copied());
        (Self(socket), Process::spawn(&mut command, &desk.path("log")))
    }

    fn next(&self) -> String {
        let mut message = [0; 1024];
        let length = self.0.recv(&mut message).unwrap();
        String::from_utf8(message[..length].to_vec()).unwrap()
    }
}

#[test]
fn readiness_reloads_and_the_stop_are_announced() {
    for environment in [&[][..], &[("WATCHDOG_USEC", "1000"), ("WATCHDOG_PID", "1")]] {
        let desk = Desk::with_flow(FLOW);
        let (manager, agent) = Manager::start(&desk, desk.path("notify").to_str().unwrap(), environment);
        assert_eq!(manager.next(), "READY=1\nSTATUS=Running");
        assert_eq!(desk.weir(&["status", "--data-dir", "data", "--json"]).json()["running"], true);
        for flow in [FLOW, "not a flow"] {
            desk.write("flow.yml", flow);
            agent.signal(Signal::SIGHUP);
            assert!(manager.next().starts_with("RELOADING=1\nMONOTONIC_USEC="));
            assert!(manager.next().starts_with("READY=1\n"));
        }
        assert!(agent.end(Signal::SIGTERM).success());
        assert!(manager.next().starts_with("STOPPING=1\n"));
    }
}

#[test]
fn an_invalid_flow_is_never_ready() {
    let desk = Desk::with_flow("not a flow");
    let (manager, agent) = Manager::start(&desk, desk.path("notify").to_str().unwrap(), &[]);
    assert!(!agent.wait().success());
    manager.0.set_nonblocking(true).unwrap();
    assert!(manager.0.recv(&mut [0]).is_err());
}

#[test]
fn the_watchdog_is_fed_through_an_outage_a_full_store_and_a_reload() {
    let desk = Desk::with_flow(FLOW);
    let name = format!("@{}", desk.path("notify").display());
    let (manager, agent) = Manager::start(&desk, &name, &[("WATCHDOG_USEC", "400000")]);
    let is_beat = |message: String| message.starts_with("WATCHDOG=1\nSTATUS=Running: 0 delivered");
    wait_until("the store is full", || manager.next().ends_with("make: the store has reached its quota"));
    assert!((0..3).all(|_| is_beat(manager.next())));
    agent.signal(Signal::SIGHUP);
    wait_until("the reload has ended", || manager.next().starts_with("READY=1"));
    assert!((0..3).all(|_| is_beat(manager.next())));
}

/// Holds up whoever passes while it is shut.
struct Gate {
    is_shut: AtomicBool,
    has_caught: AtomicBool,
}

static GATES: [Gate; 3] = [const { Gate { is_shut: AtomicBool::new(false), has_caught: AtomicBool::new(false) } }; 3];
const ON_ACTOR: usize = 0;
const ON_POOL: usize = 1;
const ON_DISK: usize = 2;

impl Gate {
    fn pass(&self) {
        wait_until("the gate opens", || {
            self.has_caught.fetch_or(self.is_shut.load(SeqCst), SeqCst);
            !self.is_shut.load(SeqCst)
        });
    }

    /// Whether there is a pulse while someone is held up here. There must be one afterwards.
    async fn lets_pulse(&self, agent: &Monitor, patience: Duration) -> bool {
        self.is_shut.store(true, SeqCst);
        while !self.has_caught.load(SeqCst) {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        let pulse = tokio::time::timeout(patience, agent.pulse()).await;
        self.is_shut.store(false, SeqCst);
        assert!(agent.pulse().await);
        pulse == Ok(true)
    }
}

/// Passes a gate with each item.
#[derive(Processor)]
#[processor(shape = Transform)]
#[route(success, "It has passed.", role = done)]
struct Pass {
    /// Which.
    #[property]
    gate: usize,
}

impl Transform for Pass {
    fn apply(&mut self, _: &mut Item) -> Result<Route> {
        GATES[self.gate].pass();
        Ok(Self::SUCCESS)
    }

    fn is_slow(&self) -> bool {
        self.gate == ON_POOL
    }
}

struct GatedDisk(SimDisk);

impl Disk for GatedDisk {
    fn list(&self) -> io::Result<Vec<String>> {
        self.0.list()
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        self.0.create(name)
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        self.0.open(name)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.0.rename(from, to)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.0.remove(name)
    }

    fn sync_directory(&self) -> io::Result<()> {
        self.0.sync_directory()
    }

    /// The keeper asks after each checkpoint.
    fn available(&self) -> io::Result<u64> {
        GATES[ON_DISK].pass();
        self.0.available()
    }

    fn capacity(&self) -> io::Result<u64> {
        self.0.capacity()
    }

    fn scratch_file(&self) -> io::Result<File> {
        self.0.scratch_file()
    }
}

#[test]
fn a_stuck_actor_or_keeper_stops_the_pulse_and_long_blocking_work_does_not() {
    let flow = format!(
        "agent: {{ threads: 3 }}
processors:
  make: {{ type: GenerateFlowFile, schedule: 50 ms }}
  quick: {{ type: Pass, from: make, gate: {ON_ACTOR} }}
  slow: {{ type: Pass, from: make, gate: {ON_POOL} }}"
    );
    let mut catalog = weir::families::catalog();
    catalog.components.push(Pass::DESCRIPTOR);
    let plan = weir_engine::check::check(&flow, Path::new("."), None, &catalog).plan.unwrap();
    let steps = async {
        let agent = Agent::start(Arc::new(GatedDisk(SimDisk::new(0))), &plan).unwrap();
        let moment = Duration::from_millis(300);
        assert!(!GATES[ON_ACTOR].lets_pulse(&agent.monitor(), moment).await);
        assert!(!GATES[ON_DISK].lets_pulse(&agent.monitor(), moment).await);
        assert!(GATES[ON_POOL].lets_pulse(&agent.monitor(), PATIENCE / 3).await);
    };
    weir_engine::block_on(async { tokio::time::timeout(PATIENCE, steps).await.unwrap() });
}
