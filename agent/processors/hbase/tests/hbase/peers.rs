//! Peers that say nothing, hang up or speak another protocol. Items wait, and the fault names the cause.

use std::io::{Read, Write, copy, sink};
use std::net::{TcpListener, TcpStream};
use std::thread;

use crate::{putting, served};

const IMPATIENT: (&str, &str) = ("hbase.rpc.timeout", "200");

/// Serves each connection on loopback, and returns the port.
fn peer(serve: impl Fn(&mut TcpStream) + Clone + Send + 'static) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for (mut stream, serve) in listener.incoming().flatten().zip(std::iter::repeat(serve)) {
            thread::spawn(move || serve(&mut stream));
        }
    });
    port
}

/// Says `answer`, whatever it is asked, and then nothing.
fn saying(answer: &[u8]) -> u16 {
    let answer = answer.to_vec();
    peer(move |stream| {
        let _ = stream.write_all(&answer).and_then(|()| copy(stream, &mut sink()));
    })
}

fn framed(parts: &[&[u8]]) -> Vec<u8> {
    [&(parts.concat().len() as u32).to_be_bytes()[..], &parts.concat()].concat()
}

/// A ZooKeeper which says that `hbase:meta` is at this port.
fn zookeeper_naming(port: u16) -> u16 {
    let varint = [port as u8 | 0x80, (port >> 7) as u8 | 0x80, (port >> 14) as u8];
    let node = framed(&[b"PBUF\x0A\x0F\x0A\x09127.0.0.1\x10", &varint]);
    saying(&[framed(&[&[0; 37]]), framed(&[&[0; 16], &node]), framed(&[&[0; 16]])].concat())
}

#[track_caller]
fn fault(zookeeper: u16, key: (&str, &str), expected: &str) -> String {
    let rig = served(putting("t"), &[("ZooKeeper Quorum", &format!("127.0.0.1:{zookeeper}"))], &[key]);
    let agent = rig.input_with("1", &[("row", "a")]).start();
    let fault = agent.wait_for_fault(expected);
    assert_eq!(agent.stop().routes(), [""; 0]);
    fault
}

#[test]
fn a_silent_zookeeper_times_out() {
    assert!(fault(saying(b""), IMPATIENT, "no answer within 200ms").contains("from ZooKeeper 127.0.0.1"));
}

#[test]
fn a_region_server_that_falls_silent_times_out() {
    for answer in [&b""[..], b"\0\0\0\x09half"] {
        let port = saying(answer);
        fault(zookeeper_naming(port), IMPATIENT, &format!("region server 127.0.0.1:{port}: no answer within 200ms"));
    }
}

#[test]
fn a_batch_has_a_time_limit_of_its_own() {
    fault(saying(b""), ("hbase.client.operation.timeout", "100"), "the cells were not stored within 100ms");
}

#[test]
fn a_region_server_that_hangs_up_is_unavailable() {
    let port = peer(|stream| drop(stream.read_exact(&mut [0])));
    fault(zookeeper_naming(port), IMPATIENT, &format!("region server 127.0.0.1:{port}"));
}

#[test]
fn a_web_server_is_not_taken_for_either() {
    let web = saying(b"HTTP/1.1 400 Bad Request\r\n\r\n");
    for zookeeper in [web, zookeeper_naming(web)] {
        fault(zookeeper, IMPATIENT, "the answer is in another protocol");
    }
}

#[test]
fn a_server_that_wants_a_login_says_so() {
    let header = b"\x08\xFF\xFF\xFF\xFF\x0F\x12\x2A\x0A\x0CAccessDenied\x12\x1AAuthentication is required";
    let server = saying(&framed(&[&[header.len() as u8], header]));
    fault(zookeeper_naming(server), IMPATIENT, "Authentication is required");
}
