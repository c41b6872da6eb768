//! What the tests do at the broker's end.

use std::fs;
use std::process::Command;

use tempfile::NamedTempFile;
use weir_processors_mqtt::{ConsumeMQTT, PublishMQTT};
use weir_rig::{Mosquitto, Process, Publisher, command, wait_until};
use weir_testkit::{Rig, Running};

pub const VERSION: &str = "MQTT Specification Version";
pub const VERSIONS: [&str; 2] = ["3.1.1", "5"];
/// Makes Mosquitto log every packet.
pub const VERBOSE: &str = "log_type all";

pub fn uri(port: u16) -> String {
    format!("tcp://127.0.0.1:{port}")
}

pub fn consumer(port: u16) -> Rig {
    Rig::new(ConsumeMQTT::DESCRIPTOR).set("Broker URI", uri(port)).set("Topic Filter", "plant/#")
}

pub fn publisher(port: u16) -> Rig {
    Rig::new(PublishMQTT::DESCRIPTOR).set("Broker URI", uri(port)).set("Topic", "plant/out")
}

/// Starts a consumer, and returns once the broker has its subscription.
pub fn subscribed(broker: &Mosquitto, rig: &Rig) -> Running {
    let before = logged(broker, "plant/#");
    let running = rig.start();
    running.wait_until("it subscribes", |_| logged(broker, "plant/#") > before);
    running
}

pub fn logged(broker: &Mosquitto, text: &str) -> usize {
    broker.process().log().matches(text).count()
}

#[track_caller]
pub fn wait_for_log(broker: &Mosquitto, text: &str, count: usize) {
    wait_until(&format!("the broker logs `{text}` {count} times"), || logged(broker, text) >= count);
}

pub fn numbers(count: usize) -> Vec<String> {
    (0..count).map(|number| number.to_string()).collect()
}

pub fn file(content: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, content).unwrap();
    file
}

/// Publishes at QoS 1.
pub fn send(broker: &Mosquitto, topic: &str, payloads: &[impl AsRef<[u8]>]) {
    let mut publisher = Publisher::connect(broker.port, 20);
    payloads.iter().for_each(|payload| publisher.publish(topic, payload.as_ref()));
    publisher.flush();
}

fn client(program: &str, broker: &Mosquitto) -> Command {
    let mut command = command(program);
    command.args(["-h", "127.0.0.1", "-V", "5", "-p", &broker.port.to_string()]);
    command
}

pub fn mosquitto_pub(broker: &Mosquitto, arguments: &str) {
    assert!(client("mosquitto_pub", broker).args(arguments.split(' ')).status().unwrap().success());
}

/// A `mosquitto_sub` with a lasting session, which prints a line for each message.
pub struct Tap {
    process: Process,
    _output: NamedTempFile,
}

impl Tap {
    pub fn payloads(broker: &Mosquitto) -> Self {
        Self::new(broker, "%p")
    }

    pub fn new(broker: &Mosquitto, format: &str) -> Self {
        let (mut command, output) = (client("mosquitto_sub", broker), file(""));
        command.args(["-t", "+/#", "-q", "2", "-c", "-i", "tap", "--retain-as-published", "-F", format]);
        // Mosquitto 2.0.11 overruns a small window, and its own client then gives up.
        command.args(["-D", "connect", "receive-maximum", "65535"]);
        let process = Process::spawn(&mut command, output.path());
        broker.wait_for_subscriber("+/#");
        Self { process, _output: output }
    }

    pub fn lines(&self) -> Vec<String> {
        self.process.log().split_inclusive('\n').filter_map(|line| Some(line.strip_suffix('\n')?.to_owned())).collect()
    }

    #[track_caller]
    pub fn wait_for(&self, count: usize) -> Vec<String> {
        wait_until(&format!("{count} messages have arrived"), || self.lines().len() >= count);
        self.lines()
    }
}
