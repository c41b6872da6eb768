//! `weir-fleet serve` as a child process, and a client of its API.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use weir_net::{Tls, Trust};
use weir_rig::{Process, Signal, command, free_port};

use crate::{Answer, Connection, until};

const MASTER_KEY: &str = "a master key that all the replicas of a test share";

/// The `weir-fleet` that was built together with the running test.
pub fn program() -> PathBuf {
    let test = std::env::current_exe().expect("the test has a path");
    test.ancestors().nth(2).expect("it is in target/PROFILE/deps").join("weir-fleet")
}

pub struct Server {
    pub port: u16,
    program: PathBuf,
    arguments: Vec<String>,
    process: Option<Process>,
    dir: TempDir,
}

impl Server {
    /// Starts a server with more `arguments`. With `--database` among them, it is a replica of the others that have it.
    pub async fn new(program: impl AsRef<Path>, arguments: &[&str]) -> Self {
        let (dir, arguments) =
            (TempDir::new().expect("a temporary directory"), arguments.iter().map(|&it| it.to_owned()));
        let program = program.as_ref().to_owned();
        let mut server = Self { port: free_port(), program, arguments: arguments.collect(), process: None, dir };
        if server.arguments.iter().any(|argument| argument == "--database") {
            fs::write(server.dir.path().join("shared.key"), MASTER_KEY).expect("the key is written");
            server.arguments.extend(["--key-file".to_owned(), "shared.key".to_owned()]);
        }
        server.start().await;
        server
    }

    /// The program, in a directory where it finds this server's profile.
    pub fn command(&self) -> Command {
        let mut command = command(&self.program);
        command.current_dir(self.dir.path());
        command
    }

    pub async fn start(&mut self) {
        let (mut command, log) = (self.command(), self.dir.path().join("log"));
        command.args(["serve", "--listen", &format!("127.0.0.1:{}", self.port)]).args(&self.arguments);
        fs::write(&log, "").expect("the log is emptied");
        let process = self.process.insert(Process::spawn(&mut command, &log));
        until("the server listens", async || {
            assert!(process.is_running(), "the server has ended:\n{}", process.log());
            process.log().contains("listening on").then_some(())
        })
        .await;
    }

    pub fn stop(&mut self, signal: Signal) {
        self.process.take().expect("the server runs").end(signal);
    }

    pub fn process(&self) -> &Process {
        self.process.as_ref().expect("the server runs")
    }

    /// A file of the data directory.
    pub fn file(&self, name: &str) -> PathBuf {
        self.dir.path().join("weir-fleet-data").join(name)
    }

    /// As the first operator. Of several replicas only the first to start has it; change `port` to reach the others.
    pub fn api(&self) -> Api {
        let profile = fs::read(self.file("profile.json")).expect("the server has written a profile");
        let profile: Value = serde_json::from_slice(&profile).expect("the profile is JSON");
        let [authority, key] = ["authority", "key"].map(|name| profile[name].as_str().expect("it is text").to_owned());
        let tls = Tls::new(None, Some(Trust::from_pem(authority.as_bytes()).expect("the authority is PEM")));
        Api { port: self.port, authority, key, tls }
    }
}

#[derive(Clone)]
pub struct Api {
    pub port: u16,
    /// In PEM.
    pub authority: String,
    pub key: String,
    /// Without a certificate.
    pub tls: Tls,
}

impl Api {
    pub async fn connect(&self) -> Connection {
        Connection::open(self.port, &self.tls).await.expect("the server is reachable")
    }

    /// `route` is a method and a path, which is under `/api/v1/` unless it starts with a slash: `GET devices`.
    pub async fn send(&self, route: &str, body: &[u8]) -> Answer {
        let route = if route.contains(" /") { route.to_owned() } else { route.replacen(' ', " /api/v1/", 1) };
        let bearer = format!("Bearer {}", self.key);
        self.connect().await.request(&route, &[("Authorization", &bearer)], body).await.expect("the server answers")
    }

    pub async fn attempt(&self, route: &str, body: Value) -> Answer {
        self.send(route, if body.is_null() { String::new() } else { body.to_string() }.as_bytes()).await
    }

    /// The result of a request that must succeed.
    pub async fn call(&self, route: &str, body: Value) -> Value {
        let answer = self.attempt(route, body).await;
        assert!(answer.status < 300, "{route}: {} {}", answer.status, answer.text());
        answer.json()
    }

    pub async fn get(&self, path: &str) -> Value {
        self.call(&format!("GET {path}"), Value::Null).await
    }

    /// Polls `path` until the member at `pointer` is `expected`, and returns the whole.
    pub async fn until(&self, path: &str, pointer: &str, expected: impl Into<Value>) -> Value {
        let expected = expected.into();
        let probe = async || Some(self.get(path).await).filter(|found| found.pointer(pointer) == Some(&expected));
        until(&format!("{pointer} of {path} is {expected}"), probe).await
    }

    /// One sample, by its name and labels as the server writes them.
    pub async fn metric(&self, name: &str) -> u64 {
        let text = self.send("GET /metrics", b"").await.text();
        let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok());
        value.unwrap_or_else(|| panic!("there is no metric {name} in:\n{text}"))
    }

    pub async fn token(&self, class: &str, uses: usize) -> String {
        let token = self.call("POST tokens", json!({ "class": class, "uses": uses })).await;
        token["token"].as_str().expect("the token is text").to_owned()
    }

    /// Stores a flow and rolls it out, with `options` such as `waves`. Returns the path of the roll-out.
    pub async fn deploy(&self, class: &str, flow: &str, mut options: Value) -> String {
        let version = self.call(&format!("POST classes/{class}/flows"), json!({ "text": flow })).await;
        (options["class"], options["version"]) = (class.into(), version["version"].clone());
        format!("rollouts/{}", self.call("POST rollouts", options).await["id"])
    }
}
