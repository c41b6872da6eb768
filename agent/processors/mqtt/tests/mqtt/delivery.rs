//! The delivery suite.

use weir_rig::Mosquitto;
use weir_testkit::Delivery;

use crate::broker::*;

const VARIANTS: [(&str, u8); 2] = [("3.1.1", 1), ("5", 2)];
const PROMPT: &str = "set_tcp_nodelay true";

#[test]
fn publishing() {
    for (version, qos) in VARIANTS {
        let broker = Mosquitto::with(20, PROMPT);
        let tap = Tap::payloads(&broker);
        let rig = |port| publisher(port).set(VERSION, version).set("QoS", qos).set("Connection Timeout", 1);
        Delivery::sink(broker.port, |port| rig(port).set("Keep Alive", 0), || tap.lines().concat()).run();
    }
}

#[test]
fn consuming() {
    for (version, qos) in VARIANTS {
        let broker = Mosquitto::with(20, PROMPT);
        let rig = |port| consumer(port).set(VERSION, version).set("QoS", qos).set("Connection Timeout", 1);
        let publish = |message: &str| send(&broker, "plant/a", &[message]);
        Delivery::source(broker.port, |port| rig(port).set("Keep Alive", 1), publish).route("Message").run();
    }
}
