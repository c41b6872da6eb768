//! Against NiFi's own processors, and between two agents.

use std::io::{Read, Write};
use std::net::TcpStream;

use weir_processors_caches::{MapCacheClientService, PutDistributedMapCache};
use weir_rig::{Conversation, Java, free_port, wait_for_port};
use weir_testkit::{Delivery, Running};

use crate::support::*;

const USES: &str = "distributed_cache_service: cache,";
const JARS: &[&str] = &[
    "com.fasterxml.jackson.core:jackson-core:2.18.1",
    "org.apache.nifi:nifi-api:1.28.1",
    "org.apache.nifi:nifi-distributed-cache-client-service-api:1.28.1",
    "org.apache.nifi:nifi-mock:1.28.1",
    "org.apache.nifi:nifi-ssl-context-service-api:1.28.1",
    "org.apache.nifi:nifi-standard-processors:1.28.1",
    "org.junit.jupiter:junit-jupiter-api:5.10.2",
];

fn client(port: u16) -> String {
    format!("services:\n  cache: {{ type: MapCacheClientService, server_hostname: 127.0.0.1, server_port: {port} }}")
}

fn server(port: u16) -> String {
    format!("{}\n  server: {{ type: MapCacheServer, port: {port} }}", client(port))
}

/// NiFi and the agent read what the other has stored.
fn share(nifi: &mut Conversation, port: u16, services: &str) {
    let mut running = detecting(USES, services);
    wait_for_port(port);
    assert_eq!(nifi.ask(&format!("detect {port} theirs")), "non-duplicate: null");
    ["theirs", "ours"].into_iter().for_each(|key| running.feed_with("", &[("key", key), ("about", "by weir")]));
    assert_eq!(running.settle().one("duplicate").attribute("original.flowfile.description"), "by NiFi");
    assert_eq!(nifi.ask(&format!("detect {port} ours")), "duplicate: by weir");
    running.stop();

    let running = signalling("wait_penalty_duration: 20 ms", "signal_counter_delta: 2", USES, services);
    running.feed_with("", &[("id", "up")]);
    running.feed_with("", &[("go", "down")]);
    running.wait_for("notified", 1);
    wait_for_port(port);
    assert_eq!(nifi.ask(&format!("wait {port} down")), "success: 2");
    assert_eq!(nifi.ask(&format!("notify {port} up")), "success: true");
    assert_eq!(running.wait_for("released", 1).one("released").attribute("origin"), "NiFi");
    running.stop();
}

#[test]
fn the_processors_of_nifi_share_the_cache() {
    let (dir, port) = (tempfile::tempdir().unwrap(), free_port());
    let java = Java::compile("Peer", include_str!("Peer.java"), JARS);
    let mut nifi = Conversation::start(&mut java.command(&["-XX:TieredStopAtLevel=1"]), &dir.path().join("log"));
    share(&mut nifi, port, &server(port));
}

/// The answers follow the source of NiFi's server.
#[test]
fn the_server_answers_each_operation() {
    let port = free_port();
    let _running = serving(port);
    let mut stream = greet(port);
    let exchanges: [(&str, &[u8], &[u8]); 10] = [
        ("put", b"\0\0\0\x01a\0\0\0\x011", b"\x01"),
        ("putIfAbsent", b"\0\0\0\x01a\0\0\0\x012", b"\0"),
        ("getAndPutIfAbsent", b"\0\0\0\x01a\0\0\0\x013", b"\0\0\0\x011"),
        ("replace", b"\0\0\0\x01a\0\0\0\0\0\0\0\x08\0\0\0\x014", b"\0"),
        ("containsKey", b"\0\0\0\x01a", b"\x01"),
        ("subMap", b"\0\0\0\x02\0\0\0\x01b\0\0\0\x01a", b"\0\0\0\0\0\0\0\x011"),
        ("keySet", b"", b"\0\0\0\x01\0\0\0\x01a"),
        ("removeAndGet", b"\0\0\0\x01a", b"\0\0\0\x011"),
        ("remove", b"\0\0\0\x01a", b"\0"),
        ("fetch", b"\0\0\0\x01a", b"\xff\xff\xff\xff\xff\xff\xff\xff\0\0\0\0"),
    ];
    for (name, arguments, expected) in exchanges {
        let mut answer = vec![0; expected.len()];
        stream.write_all(&[&[0, name.len() as u8], name.as_bytes(), arguments].concat()).unwrap();
        stream.read_exact(&mut answer).unwrap();
        assert_eq!(answer, expected, "{name}");
    }
}

fn serving(port: u16) -> Running {
    let running = storing("", "", USES, &server(port));
    wait_for_port(port);
    running
}

#[test]
fn one_agent_serves_another() {
    let port = free_port();
    let mut running = serving(port);
    exercise(&client(port));
    crate::records::a_failed_item_marks_nothing("distributed_map_cache_client: cache", &client(port));
    running.restart();
    running.feed_with("", &[("get", "k")]);
    assert_eq!(running.settle().texts("found"), ["a value"]);
}

fn greet(port: u16) -> TcpStream {
    let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), [0; 6]);
    stream.write_all(b"NiFi\0\0\0\x09\0\0\0\x03").unwrap();
    stream.read_exact(&mut answer).unwrap();
    assert_eq!(answer, [21, 0, 0, 0, 3, 20]);
    stream
}

#[test]
fn an_oversized_key_ends_the_connection() {
    let port = free_port();
    let running = serving(port);
    greet(port).write_all(b"\0\x03get\x7f\xff\xff\xff").unwrap();
    running.wait_for_fault("Maximum Read Size");
}

#[test]
fn the_client_passes_the_delivery_suite() {
    let port = free_port();
    let _running = serving(port);
    let put = |port: u16| {
        let port = port.to_string();
        let settings = [("Server Hostname", "127.0.0.1"), ("Server Port", &port), ("Communications Timeout", "1 sec")];
        let put = rig(PutDistributedMapCache::DESCRIPTOR).set("Cache Entry Identifier", "${filename}");
        put.service("Distributed Cache Service", MapCacheClientService::DESCRIPTOR, &settings)
    };
    let keys = || {
        let (mut stream, mut answer) = (greet(port), Vec::new());
        stream.write_all(b"\0\x06keySet\0\x05close").unwrap();
        stream.read_to_end(&mut answer).unwrap();
        String::from_utf8_lossy(&answer).into_owned()
    };
    Delivery::sink(port, put, keys).run();
}
