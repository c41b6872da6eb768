//! Senders that are fast, slow or silent.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::time::Duration;

use crate::listening::{Listening, message, rig};

fn numbers(count: usize) -> Vec<String> {
    (0..count).map(|number| number.to_string()).collect()
}

#[test]
fn a_fast_sender_is_slowed_and_loses_nothing() {
    const COUNT: usize = 100_000;
    let listening = Listening::start(rig("TCP").dropped("success"));
    listening.running.hold();
    let all = (message("x".repeat(200)) + "\n").repeat(COUNT);
    let (mut stream, mut unsent) = (listening.connect(), all.as_bytes());
    stream.set_write_timeout(Some(Duration::from_millis(200))).unwrap();
    while let Ok(sent) = stream.write(unsent) {
        unsent = &unsent[sent..];
        assert!(!unsent.is_empty(), "the sender was not slowed");
    }
    assert_eq!(listening.running.status().ledger.accepted, 0);
    listening.running.release();
    stream.set_write_timeout(None).unwrap();
    stream.write_all(unsent).unwrap();
    listening.running.wait_until("all have come", |running| running.status().ledger.accepted >= COUNT as u64);
    let outputs = listening.running.stop();
    assert_eq!((outputs.ledger.accepted, outputs.routes()), (COUNT as u64, vec![]));
}

#[test]
fn a_stop_takes_what_the_kernel_holds() {
    for protocol in ["TCP", "UDP"] {
        let mut listening = Listening::start(rig(protocol));
        listening.running.hold();
        for number in 0..50 {
            if protocol == "TCP" {
                drop(listening.stream(message(number)))
            } else {
                listening.datagram(message(number))
            }
        }
        listening.running.restart();
        let mut texts = listening.texts(50);
        texts.sort_by_key(|text| text.parse::<u32>().unwrap());
        assert_eq!(texts, numbers(50));
    }
}

#[test]
fn silent_and_slow_peers_delay_neither_others_nor_a_stop() {
    let mut listening = Listening::start(rig("TCP"));
    let (_silent, _stuck, mut slow) = (listening.connect(), listening.stream("<13>1 - h a"), listening.connect());
    slow.set_nodelay(true).unwrap();
    let counted = format!("{} {}", message("a\nb").len(), message("a\nb"));
    for (number, byte) in counted.bytes().enumerate() {
        listening.stream(message(number));
        listening.texts(number + 1);
        slow.write_all(&[byte]).unwrap();
    }
    assert_eq!(listening.texts(counted.len() + 1).last().unwrap(), "a\nb");
    listening.running.restart();
    assert_eq!(listening.running.wait_for("invalid", 1).texts("invalid"), ["<13>1 - h a"]);
}

#[test]
fn at_the_limit_a_silent_connection_makes_way() {
    let listening = Listening::start(rig("TCP").set("Max Connections", 1));
    let mut silent = listening.stream(message(0) + "\n");
    listening.texts(1);
    listening.stream(message(1));
    assert_eq!(listening.texts(2), numbers(2));
    assert_eq!(silent.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_port_that_is_taken_is_named_and_tried_again() {
    let other = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = other.local_addr().unwrap().port();
    let mut listening = Listening { running: rig("TCP").set("Port", port).set("yield", "10 ms").start(), port };
    listening.running.wait_for_fault(&format!("cannot listen on 127.0.0.1:{port}"));
    drop(other);
    listening.running.settle();
    listening.stream(message(0));
    assert_eq!(listening.texts(1), ["0"]);
}
