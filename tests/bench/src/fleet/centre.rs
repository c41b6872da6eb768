//! The servers of a fleet, as an operator sees them.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use weir_fleet_rig::{Api, Server};
use weir_rig::{PATIENCE, PostgreSql};

use super::{Gateway, Programs, Relay, block_on};

pub struct Centre {
    pub replicas: Vec<Server>,
    /// Of the last replica.
    pub api: Api,
    /// Real agents reach the replicas through it.
    pub balancer: Relay,
    pub programs: Programs,
    /// How long a wait may take.
    pub patience: Duration,
    _database: Option<PostgreSql>,
}

impl Centre {
    /// One server on SQLite, or two replicas on PostgreSQL.
    pub fn start(programs: &Programs, on_postgres: bool) -> Self {
        let database = on_postgres.then(|| PostgreSql::new(None));
        let start = |arguments: &[&str]| block_on(Server::new(&programs.fleet, arguments));
        let replicas = match &database {
            Some(database) => (0..2).map(|_| start(&["--database", &database.url()])).collect(),
            None => vec![start(&[])],
        };
        let ports: Vec<_> = replicas.iter().map(|replica| replica.port).collect();
        let api = Api { port: ports[ports.len() - 1], ..replicas[0].api() };
        let (balancer, programs) = (Relay::to(&ports), programs.clone());
        Self { replicas, api, balancer, programs, patience: PATIENCE, _database: database }
    }

    pub fn call(&self, route: &str, body: Value) -> Value {
        block_on(self.api.call(route, body))
    }

    pub fn get(&self, path: &str) -> Value {
        block_on(self.api.get(path))
    }

    /// A real agent, enrolled and not yet started.
    pub fn enrol(&self, name: &str, class: &str, labels: Value, through: &Relay) -> Gateway {
        let token = self.call("POST tokens", json!({ "class": class, "labels": labels }));
        let mut token: weir_c2::Token = token["token"].as_str().and_then(|it| it.parse().ok()).expect("a token");
        token.url = format!("https://127.0.0.1:{}", through.port);
        let gateway = Gateway::new(&self.programs.weir, name);
        gateway.enrol(&token.encode());
        gateway
    }

    /// A real agent that runs, and whose manifest the server has.
    pub fn connect(&self, name: &str, class: &str) -> Gateway {
        let mut gateway = self.enrol(name, class, json!({}), &self.balancer);
        gateway.start(&[]);
        self.wait_for(&format!("devices/{name}"), "/agent", "weir");
        gateway
    }

    /// Returns the path of the roll-out. It is made through the first replica.
    pub fn deploy(&self, class: &str, flow: &str, options: Value) -> String {
        block_on(Api { port: self.replicas[0].port, ..self.api.clone() }.deploy(class, flow, options))
    }

    /// To all at once, and without probation.
    pub fn push(&self, class: &str, flow: &str) -> String {
        self.deploy(class, flow, json!({ "waves": [100], "probation": 0 }))
    }

    /// Polls `path`, which another replica may have made a moment ago.
    #[track_caller]
    pub fn wait_until(&self, path: &str, condition: impl Fn(&Value) -> bool) -> Value {
        let start = Instant::now();
        loop {
            let answer = block_on(self.api.attempt(&format!("GET {path}"), Value::Null));
            if answer.status == 200 && condition(&answer.json()) {
                return answer.json();
            }
            assert!(start.elapsed() < self.patience, "gave up waiting for {path}, which is {}", answer.text());
            sleep((start.elapsed() / 10).clamp(Duration::from_millis(50), Duration::from_secs(2)));
        }
    }

    #[track_caller]
    pub fn wait_for(&self, path: &str, pointer: &str, expected: impl Into<Value>) -> Value {
        let expected = expected.into();
        self.wait_until(path, |found| found.pointer(pointer) == Some(&expected))
    }
}
