//! A real Kafka and its own clients, in one JVM.

use std::env;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use crate::{Conversation, Java, free_port};

/// `WEIR_KAFKA_VERSION` picks another.
const VERSION: &str = "4.1.1";
const JVM_OPTIONS: &[&str] = &["-Xmx400m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"];
const SETTINGS: &[&str] = &[
    "controller.listener.names=CONTROLLER",
    "inter.broker.listener.name=PLAIN",
    "listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAIN:PLAINTEXT,SASL:SASL_PLAINTEXT,TLS:SSL,A:PLAINTEXT,B:PLAINTEXT",
    "broker.session.timeout.ms=180000",
    "group.initial.rebalance.delay.ms=0",
    "group.min.session.timeout.ms=100",
    "log.cleaner.dedupe.buffer.size=2000000",
    "log.index.size.max.bytes=65536",
    "num.io.threads=2",
    "num.network.threads=1",
    "offsets.topic.num.partitions=1",
    "offsets.topic.replication.factor=1",
    "transaction.state.log.min.isr=1",
    "transaction.state.log.num.partitions=1",
    "transaction.state.log.replication.factor=1",
];
const LOGINS: &[&str] = &[
    "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
    "listener.name.sasl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_device=\"secret\";",
    "listener.name.sasl.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;",
    "listener.name.sasl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;",
    "listener.name.sasl.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub=\"broker\";",
];

pub struct Kafka {
    program: Mutex<Conversation>,
    controller: u16,
    pub port: u16,
    /// It takes the user `device` with the password `secret`, and any unsigned token that has not expired.
    pub sasl_port: u16,
    /// It demands a client certificate.
    pub tls_port: u16,
    /// More ports, each with the one that it advertises, for a relay.
    pub relayed: [(u16, u16); 2],
}

impl Kafka {
    /// `store` is a JKS file with the password `secret`. Without it, `tls_port` stays closed.
    pub fn start(log: &Path, store: Option<&Path>) -> Self {
        let version = env::var("WEIR_KAFKA_VERSION").unwrap_or_else(|_| VERSION.to_owned());
        let server = format!("org.apache.kafka:kafka_2.13:{version}");
        let java = Java::compile("KafkaPeer", include_str!("KafkaPeer.java"), &[&server]);
        let dir = tempfile::tempdir().expect("a directory is made").keep();
        let program = Mutex::new(Conversation::start(java.command(JVM_OPTIONS).arg(dir), log));
        let [controller, port, sasl_port, tls_port] = [(); 4].map(|()| free_port());
        let relayed = [(); 2].map(|()| (free_port(), free_port()));
        let kafka = Self { program, controller, port, sasl_port, tls_port, relayed };

        let mut listeners =
            vec![("PLAIN", (port, port)), ("SASL", (sasl_port, sasl_port)), ("A", relayed[0]), ("B", relayed[1])];
        let mut settings: Vec<_> = LOGINS.iter().map(|&setting| setting.to_owned()).collect();
        if let Some(store) = store {
            listeners.push(("TLS", (tls_port, tls_port)));
            settings.push("ssl.client.auth=required".into());
            for kind in ["ssl.keystore", "ssl.truststore"] {
                settings.extend([format!("{kind}.location={}", store.display()), format!("{kind}.password=secret")]);
            }
        }
        let list = |pick: fn((u16, u16)) -> u16| {
            Vec::from_iter(listeners.iter().map(|&(name, ports)| format!("{name}://127.0.0.1:{}", pick(ports))))
                .join(",")
        };
        settings.push(format!("listeners=CONTROLLER://127.0.0.1:{controller},{}", list(|ports| ports.0)));
        settings.push(format!("advertised.listeners={}", list(|ports| ports.1)));
        kafka.start_broker("1", "broker,controller", settings);
        kafka.run(&["connect", &kafka.address()]);
        kafka
    }

    /// Broker 2 has only a plain port.
    pub fn add_second_broker(&self) {
        self.start_broker("2", "broker", vec![format!("listeners=PLAIN://127.0.0.1:{}", free_port())]);
    }

    fn start_broker(&self, id: &str, roles: &str, mut own: Vec<String>) {
        own.push(format!("controller.quorum.voters=1@127.0.0.1:{}", self.controller));
        self.run(&[&["broker", id, roles], SETTINGS, &Vec::from_iter(own.iter().map(String::as_str))].concat());
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Runs a command of `KafkaPeer.java`.
    #[track_caller]
    pub fn run(&self, words: &[&str]) -> String {
        let answer = self.program.lock().unwrap_or_else(PoisonError::into_inner).ask(&words.join("\t"));
        answer.strip_prefix("ok\t").unwrap_or_else(|| panic!("{} failed: {answer}", words[0])).to_owned()
    }
}
