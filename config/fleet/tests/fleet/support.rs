pub use serde_json::{Value, json};
pub use weir_fleet_rig::*;
use weir_rig::PostgreSql;

pub const CLASS: &str = "pumps";
pub const NOTHING: Value = Value::Null;

/// Makes a test for each database from an `async fn(Fleet)`.
macro_rules! on_both_databases {
    ($($test:ident),*) => {
        $(mod $test {
            #[tokio::test]
            async fn sqlite() {
                super::$test(super::Fleet::new(&[]).await).await;
            }

            #[tokio::test]
            async fn postgresql() {
                super::$test(super::Fleet::on(weir_rig::PostgreSql::new(None), &[]).await).await;
            }
        })*
    };
}
pub(crate) use on_both_databases;

pub struct Fleet {
    pub server: Server,
    pub api: Api,
    pub database: Option<PostgreSql>,
}

impl Fleet {
    pub async fn new(arguments: &[&str]) -> Self {
        let server = Server::new(program(), arguments).await;
        Self { api: server.api(), server, database: None }
    }

    pub async fn on(database: PostgreSql, arguments: &[&str]) -> Self {
        let fleet = Self::new(&[&["--database", &database.url()], arguments].concat()).await;
        Self { database: Some(database), ..fleet }
    }

    pub fn behaviour(&self) -> Behaviour {
        Behaviour::new(&[self.server.port])
    }

    /// They are called `pump-00` and so on.
    pub async fn enrol(&self, count: usize) -> Vec<Device> {
        let (token, mut devices) = (self.api.token(CLASS, count).await, Vec::new());
        for number in 0..count {
            devices.push(Device::enrol(&self.api, &token, &format!("pump-{number:02}")).await.unwrap());
        }
        devices
    }

    /// Returns once the server knows their manifests.
    pub async fn run(&self, devices: &[Device], behaviour: &Behaviour) -> Vec<Running> {
        let running = devices.iter().map(|device| device.run(behaviour.clone())).collect();
        for device in devices {
            let path = format!("devices/{}", device.id);
            self.api.until(&path, "/agentVersion", &*behaviour.manifest.version).await;
            self.api.until(&path, "/online", true).await;
        }
        running
    }

    pub async fn online(&self, count: usize) -> (Vec<Device>, Vec<Running>) {
        let devices = self.enrol(count).await;
        let running = self.run(&devices, &self.behaviour()).await;
        (devices, running)
    }

    /// To all at once, and waits for the end.
    pub async fn install(&self, flow: &str) -> String {
        let rollout = self.api.deploy(CLASS, flow, json!({ "waves": [100], "probation": 0 })).await;
        self.api.until(&rollout, "/state", "done").await;
        rollout
    }
}

pub fn flow(text: &str) -> String {
    format!(
        "processors:\n  sensors: {{ type: GenerateFlowFile, custom_text: '{text}' }}\n  \
         uplink: {{ type: InvokeHTTP, from: sensors, http_method: POST, http_url: 'http://127.0.0.1:9' }}\n"
    )
}

/// Waits until the device has proved a flow with `text` in it.
pub async fn proves(device: &Device, text: &str) -> weir_c2::Release {
    let probe = async || device.memory().good.clone().filter(|release| release.flow.contains(text));
    until(&format!("{} runs {text}", device.id), probe).await
}

/// How many of them were ever sent this version.
pub fn reached(devices: &[Device], version: u64) -> usize {
    let mark = format!("-v{version}-");
    devices.iter().filter(|device| device.memory().received.iter().any(|(id, _)| id.contains(&mark))).count()
}
