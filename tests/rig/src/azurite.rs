use std::path::Path;
use std::process::Stdio;
use std::sync::OnceLock;

use serde_json::Value;
use tempfile::TempDir;

use crate::{PATIENCE, Process, command, free_port, python_program};

/// Where `tests/install-packages` puts it.
const PROGRAM: &str = "/opt/weir-tests/npm/node_modules/.bin/azurite";
/// The server ends with the shell's input, which closes however the test process ends.
const SUPERVISOR: &str = r#"
exec 3<&0
{ read -r _ <&3; kill -KILL $$; rm -rf "$PWD"; } &
exec "$@" --inMemoryPersistence --disableTelemetry --skipApiVersionCheck --silent"#;

/// Microsoft's emulator of Azure Storage. The tests of a process share one, each with containers and queues of its own.
pub struct Azurite {
    pub blob_port: u16,
    pub queue_port: u16,
    /// A shared access signature that may do anything.
    pub signature: String,
    client: ureq::Agent,
    _process: Process,
}

impl Azurite {
    pub const ACCOUNT: &str = "plant";
    pub const KEY: &str = "YSBrZXkgZm9yIHRlc3Rz";

    pub fn shared() -> &'static Self {
        static SERVER: OnceLock<Azurite> = OnceLock::new();
        SERVER.get_or_init(Self::start)
    }

    fn start() -> Self {
        assert!(Path::new(PROGRAM).exists(), "Azurite is missing: run tests/install-packages");
        let home = TempDir::new().expect("a temporary directory").keep();
        let [blob_port, queue_port, table_port] = [(); 3].map(|()| free_port());
        let mut shell = command("sh");
        shell.args(["-c", SUPERVISOR, "sh", PROGRAM]).current_dir(&home).stdin(Stdio::piped());
        shell.env("AZURITE_ACCOUNTS", format!("{}:{}", Self::ACCOUNT, Self::KEY));
        for (option, port) in [("--blobPort", blob_port), ("--queuePort", queue_port), ("--tablePort", table_port)] {
            shell.args([option, &port.to_string()]);
        }
        let mut process = Process::spawn(&mut shell, &home.join("log"));
        let signature = run_client(&["signature", &Self::connection_through(blob_port, queue_port)]);
        process.wait_for_line(&format!(
            "Azurite Queue service is successfully listening at http://127.0.0.1:{queue_port}"
        ));
        let client = ureq::Agent::config_builder().proxy(None).timeout_global(Some(PATIENCE)).build().into();
        Self { blob_port, queue_port, signature: signature.as_str().expect("text").into(), client, _process: process }
    }

    /// The part of a connection string that names these ports.
    pub fn endpoints(blob_port: u16, queue_port: u16) -> String {
        let [blobs, queues] = [blob_port, queue_port].map(|port| format!("http://127.0.0.1:{port}/{}", Self::ACCOUNT));
        format!("BlobEndpoint={blobs};QueueEndpoint={queues}")
    }

    pub fn connection_through(blob_port: u16, queue_port: u16) -> String {
        format!("AccountName={};AccountKey={};{}", Self::ACCOUNT, Self::KEY, Self::endpoints(blob_port, queue_port))
    }

    pub fn connection(&self) -> String {
        Self::connection_through(self.blob_port, self.queue_port)
    }

    pub fn create_container(&self, name: &str) {
        self.put(self.blob_port, &format!("{name}?restype=container&"), &[]);
    }

    pub fn create_queue(&self, name: &str) {
        self.put(self.queue_port, &format!("{name}?"), &[]);
    }

    /// `path` is the container and the name.
    pub fn put_blob(&self, path: &str, content: &[u8]) {
        self.put(self.blob_port, &format!("{path}?"), content);
    }

    /// The listing of a container, as XML.
    pub fn listing(&self, container: &str) -> String {
        let url = self.url(self.blob_port, &format!("{container}?restype=container&comp=list&"));
        self.client.get(url).call().and_then(|answer| answer.into_body().read_to_string()).expect("Azurite lists")
    }

    /// What Microsoft's client finds: the `blobs` of a container, or the `messages` of a queue.
    pub fn read_back(&self, what: &str, name: &str) -> Value {
        run_client(&[what, &self.connection(), name])
    }

    fn put(&self, port: u16, target: &str, content: &[u8]) {
        let request = self.client.put(self.url(port, target)).header("x-ms-blob-type", "BlockBlob");
        request.header("Content-Type", "text/plain").send(content).expect("Azurite accepts it");
    }

    fn url(&self, port: u16, target: &str) -> String {
        format!("http://127.0.0.1:{port}/{}/{target}{}", Self::ACCOUNT, self.signature)
    }
}

fn run_client(arguments: &[&str]) -> Value {
    let output = python_program("python").args(["-c", include_str!("azure_client.py")]).args(arguments).output();
    let output = output.expect("Python runs");
    assert!(output.status.success(), "Azure's client failed:\n{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).expect("it prints JSON")
}
