//! What Mosquitto cannot be made to do, played from a script.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use weir_rig::PATIENCE;

use crate::broker::*;

const ACCEPTED: [u8; 4] = [0x20, 2, 0, 0];

struct Peer(TcpStream);

fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

impl Peer {
    /// Answers the next client's CONNECT, and returns that too.
    fn greet(listener: &TcpListener, answer: &[u8]) -> (Self, Vec<u8>) {
        let mut peer = Self(listener.accept().unwrap().0);
        peer.0.set_read_timeout(Some(PATIENCE)).unwrap();
        let connect = peer.expect(0x10);
        peer.send(answer);
        (peer, connect)
    }

    /// The body of the next packet, which must be short.
    #[track_caller]
    fn expect(&mut self, first: u8) -> Vec<u8> {
        let mut header = [0; 2];
        self.0.read_exact(&mut header).unwrap();
        assert_eq!(header[0], first);
        let mut body = vec![0; header[1].into()];
        self.0.read_exact(&mut body).unwrap();
        body
    }

    fn send(&mut self, bytes: &[u8]) {
        self.0.write_all(bytes).unwrap();
    }
}

#[test]
fn a_broker_that_knows_only_3_1_is_spoken_to_in_3_1() {
    let (listener, port) = listen();
    let _running = consumer(port).start();
    assert!(Peer::greet(&listener, &[0x20, 2, 0, 1]).1.starts_with(b"\0\x04MQTT\x04"));
    assert!(Peer::greet(&listener, &ACCEPTED).1.starts_with(b"\0\x06MQIsdp\x03"));
}

#[test]
fn an_unanswered_subscription_is_a_fault() {
    let (listener, port) = listen();
    let running = consumer(port).set("Keep Alive", 0).set("Connection Timeout", 2).start();
    let _peer = Peer::greet(&listener, &ACCEPTED);
    running.wait_for_fault("no answer to the subscription");
}

#[test]
fn topic_aliases_are_resolved_and_an_unreadable_topic_fails_alone() {
    let (listener, port) = listen();
    let running = consumer(port).set(VERSION, 5).set("Topic Alias Maximum", 1).start();
    let (mut peer, _) = Peer::greet(&listener, &[0x20, 3, 0, 0, 0]);
    peer.expect(0x82);
    peer.send(&[0x90, 4, 0, 1, 0, 1]);
    peer.send(b"\x30\x08\0\x01t\x03\x23\0\x01a\x32\x07\0\x01\xFF\0\x09\0b\x30\x07\0\0\x03\x23\0\x01c");
    assert_eq!(peer.expect(0x40), [0, 9]);
    let out = running.wait_for("Message", 2);
    assert_eq!(out.texts("Message"), ["a", "c"]);
    assert_eq!(out.on("Message")[1].attribute("mqtt.topic"), "t");
    drop(peer);
    assert_eq!(running.stop().dead_letters()[0].text(), "b");
}

#[test]
fn a_stray_acknowledgement_confirms_nothing() {
    let (listener, port) = listen();
    let running = publisher(port).input("a").input("b").start();
    let (mut peer, _) = Peer::greet(&listener, &ACCEPTED);
    assert!(peer.expect(0x32).ends_with(b"\0\x01a") && peer.expect(0x32).ends_with(b"\0\x02b"));
    peer.send(&[0x40, 2, 0, 1, 0x40, 2, 0, 1, 0x40, 2, 0, 3, 0x40, 2, 0, 0]);
    drop(peer);
    assert!(Peer::greet(&listener, &ACCEPTED).0.expect(0x32).ends_with(b"b"));
    running.wait_until("the first is delivered", |running| running.outputs().texts("success") == ["a"]);
}

#[test]
fn a_qos_2_message_that_is_sent_again_after_a_broken_connection_is_taken_once() {
    let (listener, port) = listen();
    let running = consumer(port).set("QoS", 2).start();
    let mut peers = [(0, 0x34), (1, 0x3C)].into_iter().map(|(session, first)| {
        let (mut peer, _) = Peer::greet(&listener, &[0x20, 2, session, 0]);
        peer.expect(0x82);
        peer.send(&[0x90, 3, 0, 1, 2, first, 6, 0, 1, b't', 0, 7, b'a']);
        assert_eq!(peer.expect(0x50), [0, 7]);
        peer
    });
    drop(peers.next());
    let mut peer = peers.next().unwrap();
    peer.send(b"\x62\x02\0\x07\x34\x06\0\x01t\0\x07b");
    assert_eq!(peer.expect(0x70), [0, 7]);
    assert_eq!(running.wait_for("Message", 2).texts("Message"), ["a", "b"]);
}

#[test]
fn a_stop_finishes_qos_2_handshakes_and_says_goodbye() {
    let (listener, port) = listen();
    let running = consumer(port).set("QoS", 2).start();
    let (mut peer, _) = Peer::greet(&listener, &ACCEPTED);
    peer.expect(0x82);
    peer.send(&[0x90, 3, 0, 1, 2, 0x34, 6, 0, 1, b't', 0, 7, b'a']);
    peer.expect(0x50);
    let stopping = std::thread::spawn(|| running.stop());
    peer.expect(0xC0);
    peer.send(b"\x34\x06\0\x01t\0\x08b\x62\x02\0\x07\xD0\0");
    assert_eq!(peer.expect(0x70), [0, 7]);
    peer.expect(0xE0);
    drop(peer);
    assert_eq!(stopping.join().unwrap().texts("Message"), ["a"]);
}
