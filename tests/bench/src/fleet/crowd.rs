//! The simulated devices of a fleet.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use weir_fleet_rig::{Behaviour, Device, Running};
use weir_rig::wait_until;

use super::{Centre, RUNTIME, block_on};

const ENROLMENTS_AT_ONCE: usize = 16;

pub struct Crowd {
    devices: Vec<Device>,
    /// Of the first so many devices.
    running: Vec<Running>,
    behaviour: Behaviour,
}

impl Crowd {
    /// Each connects as soon as it is enrolled.
    pub fn enrol(centre: &Centre, class: &str, count: usize) -> Self {
        raise_file_limit();
        let token = block_on(centre.api.token(class, count));
        let ports: Vec<_> = centre.replicas.iter().map(|replica| replica.port).collect();
        let behaviour = Behaviour { manifest: manifest(), backoff: Duration::from_secs(10), ..Behaviour::new(&ports) };
        let enrol = |first| {
            let (api, token, behaviour) = (centre.api.clone(), token.clone(), behaviour.clone());
            RUNTIME.spawn(async move {
                let mut devices = Vec::new();
                for number in (first..count).step_by(ENROLMENTS_AT_ONCE) {
                    let device = Device::enrol(&api, &token, &format!("simulated-{number:05}")).await;
                    let device = device.expect("the device is enrolled");
                    let running = device.run(behaviour.clone());
                    devices.push((device, running));
                }
                devices
            })
        };
        let tasks: Vec<_> = (0..ENROLMENTS_AT_ONCE).map(enrol).collect();
        let (devices, running) = tasks.into_iter().flat_map(|task| block_on(task).expect("enrolment succeeds")).unzip();
        Self { devices, running, behaviour }
    }

    /// Connects or disconnects devices, until all but `count` are connected.
    pub fn set_offline(&mut self, count: usize) {
        let (_runtime, online) = (RUNTIME.enter(), self.devices.len() - count);
        self.running.truncate(online);
        let absent = &self.devices[self.running.len()..online];
        self.running.extend(absent.iter().map(|device| device.run(self.behaviour.clone())));
    }

    /// When each device got this version of its class's flow, if it did.
    pub fn receipts(&self, version: u64) -> Vec<Instant> {
        let mark = format!("-v{version}-");
        let receipt = |device: &Device| Some(device.memory().received.iter().find(|it| it.0.contains(&mark))?.1.into());
        self.devices.iter().filter_map(receipt).collect()
    }

    /// Waits until every device has this version, and returns when the last one got it.
    pub fn last_receipt(&self, version: u64) -> Instant {
        wait_until("every simulated device has the flow", || self.receipts(version).len() == self.devices.len());
        self.receipts(version).into_iter().max().expect("there are devices")
    }
}

/// The types of [`flow`](super::flow).
fn manifest() -> Arc<weir_c2::Manifest> {
    let success = json!([{ "name": "success" }]);
    let processors = json!([
        { "type": "TailFile", "propertyDescriptors": { "Files to Tail": {} }, "supportedRelationships": success },
        { "type": "UpdateAttribute", "supportsDynamicProperties": true, "supportedRelationships": success },
        { "type": "InvokeHTTP", "propertyDescriptors": { "HTTP URL": {}, "HTTP Method": {} } },
    ]);
    let bundles = json!([{ "componentManifest": { "processors": processors } }]);
    let manifest = json!({ "agentType": "weir", "version": "simulated", "bundles": bundles });
    Arc::new(serde_json::from_value(manifest).expect("it fits"))
}

/// Each device takes a socket.
fn raise_file_limit() {
    use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, setrlimit};
    getrlimit(RLIMIT_NOFILE).and_then(|(_, most)| setrlimit(RLIMIT_NOFILE, most, most)).expect("the limit is raised");
}
