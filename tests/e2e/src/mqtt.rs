//! What the agent says to a real broker around cut connections and crashes.

use rumqttc::Packet;
use weir_rig::{Mosquitto, Publisher, wait_until};

use crate::harness::{Agent, Nginx, Subscriber, TAIL, Wiretap, append, consume, item, lines, post_lines, publish};

const VERSION: &str = "mqtt_specification_version: v3.1.1";

/// The packet ids of messages and of their acknowledgements.
fn ids(packets: &[Packet]) -> Vec<u16> {
    let id = |packet: &Packet| match packet {
        Packet::Publish(message) => Some(message.pkid),
        Packet::PubAck(acknowledgement) => Some(acknowledgement.pkid),
        _ => None,
    };
    packets.iter().filter_map(id).collect()
}

#[test]
fn messages_are_acknowledged_in_order_and_only_on_the_connection_that_brought_them() {
    let (broker, mut server) = (Mosquitto::new(100), Nginx::up());
    let tap = Wiretap::new(&broker);
    let mut agent = Agent::running(&[&consume(tap.port, VERSION), &post_lines("input", &server)]);
    broker.wait_for_subscriber("plant/#");
    let mut publisher = Publisher::connect(broker.port, 100);
    for first in (0..5000).step_by(1000) {
        (first..first + 1000).for_each(|number| publisher.publish("plant/7", item(number).as_bytes()));
        publisher.flush();
        server.arrivals.wait_for(first..first + 1);
        tap.cut();
    }
    server.arrivals.wait_for(0..5000);
    wait_until("every message is acknowledged", || {
        tap.transcripts().iter().map(|transcript| ids(&transcript.from_client).len()).sum::<usize>() >= 5000
    });
    agent.finish();

    let transcripts = tap.transcripts();
    assert!(transcripts.len() > 1);
    for transcript in &transcripts {
        let (brought, acknowledged) = (ids(&transcript.from_broker), ids(&transcript.from_client));
        assert!(brought.starts_with(&acknowledged), "{brought:?} were answered with {acknowledged:?}");
    }
}

#[test]
fn after_a_crash_qos_2_messages_are_sent_again_in_a_clean_session() {
    let broker = Mosquitto::new(1000);
    let (tap, mut subscriber) = (Wiretap::new(&broker), Subscriber::new(&broker));
    let mut agent = Agent::running(&[TAIL, &publish(tap.port, &format!("{VERSION}, quality_of_service: 2"))]);
    for first in (0..10_000).step_by(2000) {
        append(&agent.path("app.log"), &lines(first..first + 2000, 100));
        // The kill leaves the broker with exchanges half done.
        subscriber.arrivals.wait_for(first..first + 1);
        agent.crash_and_restart();
    }
    subscriber.arrivals.wait_for(0..10_000);
    agent.finish();

    let transcripts = tap.transcripts();
    assert!(transcripts.len() >= 5);
    for packet in transcripts.iter().flat_map(|transcript| &transcript.from_broker) {
        assert!(!matches!(packet, Packet::ConnAck(reply) if reply.session_present), "a session outlived a crash");
    }
}
