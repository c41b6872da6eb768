//! A device that speaks `docs/fleet-protocol.md` and checks every signature, but runs no flow.

use std::io;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use serde::Serialize;
use serde_json::json;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, sleep_until};
use weir_c2::*;
use weir_net::{Identity, Tls, Trust};

use crate::{Answer, Api, Connection};

/// By default, a flow with this text in it is reverted after a second,
pub const FAILS_PROBATION: &str = "fails-probation";
/// and one with this makes the device fall silent.
pub const CUTS_THE_LINK: &str = "cuts-the-link";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Good,
    Reverted,
    Silent,
}

#[derive(Clone)]
pub struct Behaviour {
    /// Of the replicas. Each connection goes to a random one that listens, as through a load balancer.
    pub ports: Vec<u16>,
    pub manifest: Arc<Manifest>,
    pub fate: fn(&Release) -> Fate,
    pub condition: Condition,
    /// The first limit of the wait after a failure, which doubles five times. A real agent's is 10 s.
    pub backoff: Duration,
}

impl Behaviour {
    pub fn new(ports: &[u16]) -> Self {
        static MANIFEST: LazyLock<Arc<Manifest>> = LazyLock::new(|| Arc::new(manifest("weir", "0.1.0")));
        let fate = |release: &Release| match &release.flow {
            flow if flow.contains(FAILS_PROBATION) => Fate::Reverted,
            flow if flow.contains(CUTS_THE_LINK) => Fate::Silent,
            _ => Fate::Good,
        };
        let (manifest, backoff) = (MANIFEST.clone(), Duration::from_millis(200));
        Self { ports: ports.to_vec(), manifest, fate, condition: Condition::Ok, backoff }
    }
}

/// It has GenerateFlowFile and InvokeHTTP, with a few of their properties.
pub fn manifest(agent_type: &str, version: &str) -> Manifest {
    let processors = json!([
        {
            "type": "GenerateFlowFile",
            "propertyDescriptors": { "Custom Text": {}, "Batch Size": {}, "File Size": {} },
            "supportedRelationships": [{ "name": "success" }],
        },
        {
            "type": "InvokeHTTP",
            "propertyDescriptors": {
                "HTTP URL": { "required": true }, "HTTP Method": {}, "Request Password": { "sensitive": true },
            },
        },
    ]);
    let bundles = json!([{ "componentManifest": { "processors": processors } }]);
    serde_json::from_value(json!({ "agentType": agent_type, "version": version, "bundles": bundles })).expect("it fits")
}

/// What a device keeps while it is offline, and what it has been through.
#[derive(Default)]
pub struct Memory {
    pub certificate: String,
    pub seen: Sequences,
    pub report: Option<ReleaseReport>,
    /// The last release that passed its probation.
    pub good: Option<Release>,
    /// The release on probation, and when that ends.
    pub trial: Option<(Release, Instant)>,
    /// The flow id of each release that it accepted, and when that arrived.
    pub received: Vec<(String, Instant)>,
    pub renewals: u32,
    /// The status of the last refusal.
    pub refused: Option<u16>,
}

#[derive(Clone)]
pub struct Device {
    pub id: String,
    key: Arc<SigningKey>,
    server_key: PublicKey,
    api: Arc<Api>,
    memory: Arc<Mutex<Memory>>,
}

/// The device is online for as long as this lives.
pub struct Running(JoinHandle<()>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.abort();
    }
}

async fn post(connection: &mut Connection, path: &str, message: &impl Serialize) -> io::Result<Answer> {
    connection.request(&format!("POST {path}"), &[], &serde_json::to_vec(message)?).await
}

impl Device {
    /// Of `api` it uses only the port and the authority.
    pub async fn enrol(api: &Api, token: &str, name: &str) -> Result<Self, Answer> {
        let (token, key): (Token, _) = (token.parse().expect("the token is whole"), SigningKey::generate());
        let answer = post(&mut api.connect().await, routes::ENROL, &EnrolRequest::new(&token.secret, name, &key)).await;
        let answer = answer.expect("the server answers");
        let Grant { device, certificate, signing_key } = serde_json::from_slice(&answer.body).map_err(|_| answer)?;
        let memory = Arc::new(Mutex::new(Memory { certificate, ..Memory::default() }));
        Ok(Self { id: device, key: Arc::new(key), server_key: signing_key, api: Arc::new(api.clone()), memory })
    }

    pub fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock()
    }

    /// A connection with the device's certificate.
    pub async fn connect(&self, port: u16) -> io::Result<Connection> {
        let identity = Identity::from_pem(self.memory().certificate.as_bytes(), self.key.to_pem().as_bytes(), None)?;
        Connection::open(port, &Tls::new(Some(identity), Some(Trust::from_pem(self.api.authority.as_bytes())?))).await
    }

    pub async fn renew(&self, port: u16) -> io::Result<u16> {
        let request = RenewRequest::new(&self.id, &self.key);
        let answer = post(&mut Connection::open(port, &self.api.tls).await?, routes::RENEW, &request).await?;
        if let Ok(Grant { certificate, .. }) = serde_json::from_slice(&answer.body) {
            let mut memory = self.memory();
            (memory.certificate, memory.renewals) = (certificate, memory.renewals + 1);
        }
        Ok(answer.status)
    }

    /// Needs a tokio runtime.
    pub fn run(&self, behaviour: Behaviour) -> Running {
        let device = self.clone();
        Running(tokio::spawn(async move {
            let mut failures = 0;
            loop {
                let mut ports = behaviour.ports.clone();
                fastrand::shuffle(&mut ports);
                let (port, outcome) = loop {
                    let port = ports.pop().expect("there is a port");
                    match device.converse(port, &behaviour, &mut failures).await {
                        Err(error) if error.kind() == io::ErrorKind::ConnectionRefused && !ports.is_empty() => {}
                        outcome => break (port, outcome),
                    }
                };
                // TLS has refused the certificate.
                if outcome.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::InvalidData) {
                    drop(Box::pin(device.renew(port)).await);
                }
                failures += u32::from(outcome.is_err());
                sleep(
                    outcome
                        .unwrap_or_else(|_| behaviour.backoff.mul_f64(fastrand::f64()) * (1 << (failures - 1).min(5))),
                )
                .await;
            }
        }))
    }

    /// Returns how long to wait before the next connection.
    async fn converse(&self, port: u16, behaviour: &Behaviour, failures: &mut u32) -> io::Result<Duration> {
        let (mut connection, mut has_news, mut hold) = (self.connect(port).await?, true, None);
        loop {
            let end = self.memory().trial.as_ref().map(|(_, end)| *end);
            let heartbeat = serde_json::to_vec(&self.heartbeat(behaviour, std::mem::take(&mut has_news), hold))?;
            let answer = tokio::select! {
                answer = connection.request("POST /c2/heartbeat", &[], &heartbeat) => answer?,
                () = sleep_until(end.unwrap_or_else(Instant::now)), if end.is_some() => {
                    self.end_trial(behaviour);
                    return Ok(Duration::ZERO);
                }
            };
            if answer.status >= 400 {
                self.memory().refused = Some(answer.status);
                let kind = if answer.status == 401 { io::ErrorKind::InvalidData } else { io::ErrorKind::Other };
                let seconds: u64 = answer.header("retry-after").and_then(|it| it.parse().ok()).ok_or(kind)?;
                return Ok(Duration::from_secs(seconds).mul_f64(1.0 + fastrand::f64()));
            }
            *failures = 0;
            if answer.status == 204 {
                continue;
            }
            let Reply { mut requested_operations, weir } = serde_json::from_slice(&answer.body)?;
            let Directions { release, orders, pace, live, renew } = weir.unwrap_or_default();
            (has_news, hold) = (release.is_some() || live.is_some(), pace.or(hold));
            for order in orders {
                let mut memory = self.memory();
                if let Ok(order) = order.open(&self.server_key, &self.id, memory.seen.order) {
                    memory.seen.order = order.sequence;
                    requested_operations.push(order.operation);
                }
            }
            for operation in requested_operations {
                Box::pin(self.obey(&mut connection, behaviour, operation)).await?;
            }
            if let Some(release) = release {
                Box::pin(self.accept(&mut connection, behaviour, &release)).await?;
            }
            if renew {
                return Box::pin(self.renew(port)).await.map(|_| Duration::ZERO);
            }
        }
    }

    fn heartbeat(&self, behaviour: &Behaviour, is_full: bool, hold: Option<u32>) -> Heartbeat {
        let memory = self.memory();
        let (seen, health) = is_full.then(|| (memory.seen, health(behaviour))).unzip();
        let weir = Some(Pulse { release: memory.report.clone(), hold, seen, health });
        let description = if is_full { self.description(behaviour, false) } else { Description::default() };
        Heartbeat { description, weir, ..Heartbeat::default() }
    }

    fn description(&self, Behaviour { manifest, .. }: &Behaviour, has_manifest: bool) -> Description {
        let agent_info = Some(AgentInfo {
            identifier: self.id.clone(),
            agent_manifest_hash: Some(manifest.version.clone()),
            agent_manifest: has_manifest.then(|| Manifest::clone(manifest)),
            ..AgentInfo::default()
        });
        Description { agent_info, ..Description::default() }
    }

    async fn obey(&self, connection: &mut Connection, behaviour: &Behaviour, operation: Operation) -> io::Result<()> {
        let mut reply = Acknowledgement { operation_id: operation.identifier.clone(), ..Acknowledgement::default() };
        reply.operation_state.state = Applied::Fully;
        match operation.operand.as_str() {
            "manifest" => reply.description = self.description(behaviour, true),
            "status" => reply.health = Some(health(behaviour)),
            "tap" => reply.samples = Some(vec![Sample { content: format!("from {}", self.id), ..Sample::default() }]),
            "debug" => {
                let head = "--cut\r\nContent-Disposition: form-data; name=\"file\"; filename=\"debug.tar.gz\"";
                let form = format!("{head}\r\n\r\nthe bundle of {}\r\n--cut--\r\n", self.id);
                let route = format!("POST {}", operation.text("target").unwrap_or_default());
                connection
                    .request(&route, &[("Content-Type", "multipart/form-data; boundary=cut")], form.as_bytes())
                    .await?;
            }
            _ => {}
        }
        post(connection, routes::ACKNOWLEDGE, &reply).await.map(drop)
    }

    async fn accept(
        &self,
        connection: &mut Connection,
        behaviour: &Behaviour,
        signed: &Signed<Release>,
    ) -> io::Result<()> {
        let opened = signed.open(&self.server_key, &self.id, self.memory().seen.release);
        let release = match opened {
            Ok(release) => release,
            Err(error) => {
                self.report(signed.sequence, ReleaseState::Refused, Some(&error.to_string()));
                return Ok(());
            }
        };
        for asset in &release.assets {
            let answer = connection.request(&format!("GET {}{}", routes::ASSETS, asset.sha256), &[], b"").await?;
            if sha256(&answer.body) != asset.sha256 {
                return Err(io::Error::other("the asset did not arrive"));
            }
        }
        let (fate, sequence, probation) = ((behaviour.fate)(&release), release.sequence, release.probation);
        let seconds = if fate == Fate::Reverted { 1 } else { probation.unwrap_or(DEFAULT_PROBATION) };
        {
            let mut memory = self.memory();
            memory.seen.release = sequence;
            memory.received.push((release.flow_id.clone(), Instant::now()));
            memory.trial = Some((release, Instant::now() + Duration::from_secs(seconds.into())));
        }
        self.report(sequence, ReleaseState::Probation, None);
        if fate == Fate::Silent {
            // Long enough for the server to hold a heartbeat, and so to notice when the link goes.
            let heartbeat = self.heartbeat(behaviour, true, None);
            drop(tokio::time::timeout(Duration::from_secs(1), post(connection, routes::HEARTBEAT, &heartbeat)).await);
            connection.close().await;
            std::future::pending::<()>().await;
        } else if seconds == 0 {
            self.end_trial(behaviour);
        }
        Ok(())
    }

    fn end_trial(&self, behaviour: &Behaviour) {
        let Some((release, _)) = self.memory().trial.take() else { return };
        if (behaviour.fate)(&release) == Fate::Reverted {
            return self.report(release.sequence, ReleaseState::Reverted, Some("the flow stopped delivering"));
        }
        self.report(release.sequence, ReleaseState::Good, None);
        self.memory().good = Some(release);
    }

    fn report(&self, sequence: u64, state: ReleaseState, reason: Option<&str>) {
        let mut memory = self.memory();
        let running = memory.good.as_ref().map(|good| good.sequence).filter(|_| reason.is_some());
        memory.report = Some(ReleaseReport { sequence, state, reason: reason.map(str::to_owned), running });
    }
}

fn health(behaviour: &Behaviour) -> Health {
    let processor =
        |id: &str, type_name: &str| json!({ "id": id, "name": id, "type": type_name, "sent": 500, "sentRate": 50 });
    let from = json!([{ "processor": "sensors", "relationship": "success" }]);
    let store_bytes = if behaviour.condition >= Condition::Filling { 900 << 20 } else { 1 << 20 };
    let health = json!({
        "condition": behaviour.condition, "version": behaviour.manifest.version,
        "storeBytes": store_bytes, "quotaBytes": 1 << 30, "queued": 12,
        "processors": [processor("sensors", "GenerateFlowFile"), processor("uplink", "InvokeHTTP")],
        "queues": [{ "id": "q", "name": "sensors -> uplink", "kind": "connection", "from": from, "to": "uplink", "items": 12 }],
    });
    serde_json::from_value(health).expect("it fits")
}
