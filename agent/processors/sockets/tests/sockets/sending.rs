//! PutTCP, PutUDP and PutSyslog.

use std::net::UdpSocket;

use weir_api::{Descriptor, Dialect};
use weir_net::testing::{Daemon, TestCa};
use weir_processors_sockets::{ListenTcp, PutSyslog, PutTcp, PutUdp};
use weir_rig::{PATIENCE, free_port, wait_until};
use weir_testkit::{Delivery, Rig};

use crate::support::*;

fn put(descriptor: &'static Descriptor, port: impl ToString) -> Rig {
    Rig::new(descriptor).set("Hostname", "127.0.0.1").set("Port", port).set("yield", "10 ms")
}

fn lines(port: impl ToString) -> Rig {
    put(PutTcp::DESCRIPTOR, port).set("Outgoing Message Delimiter", "\\n")
}

fn syslog(port: u16, protocol: &str) -> Rig {
    let settings = [("Protocol", protocol), ("Message Priority", "155"), ("Message Body", "app: ${filename}")];
    put(PutSyslog::DESCRIPTOR, port).set_all(&settings).set("Message Hostname", "pump")
}

/// Runs the rig, and returns what came over each connection.
fn received(rig: impl Fn(u16) -> Rig, connections: usize) -> (Vec<String>, weir_testkit::Outputs) {
    let (listener, port) = server();
    let reading = std::thread::spawn(move || listener.incoming().flatten().take(connections).map(read_all).collect());
    let out = rig(port).run();
    (reading.join().unwrap(), out)
}

/// An rsyslog that also takes UDP, and writes each message as it parsed it.
fn collector() -> Daemon {
    let rsyslog = rsyslog(
        r#"module(load="imudp") input(type="imudp" address="127.0.0.1" port="PORT")
           template(name="parsed" type="string" string="%pri% %hostname% %syslogtag%%msg%\n")
           local3.* action(type="omfile" file="DIRECTORY/messages" template="parsed")"#,
    );
    std::fs::File::options().create(true).append(true).open(rsyslog.directory.path().join("messages")).unwrap();
    rsyslog
}

fn collected(rsyslog: &Daemon) -> String {
    std::fs::read_to_string(rsyslog.directory.path().join("messages")).unwrap()
}

#[test]
fn small_and_large_items_keep_their_order_and_delimiters() {
    let large = "x".repeat(3 << 20);
    let (streams, out) = received(|port| lines(port).input("a").input(&large).input("").input("b"), 1);
    assert!(streams == [format!("a\n{large}\n\nb\n")]);
    assert_eq!(out.on("success")[3].attribute("record.count.transmitted"), "0");
    let cpp = |port| lines(port).dialect(Dialect::Cpp).input("a");
    assert_eq!(received(cpp, 1).0, ["a\\n"]);
    let computed = |port| lines(port).set("Outgoing Message Delimiter", "${end}").input_with("a", &[("end", "\\t")]);
    assert_eq!(received(computed, 1).0, ["a\t"]);
}

#[test]
fn an_item_may_have_its_own_connection() {
    let rig = |port| put(PutTcp::DESCRIPTOR, port).set("Connection Per FlowFile", true).input("a").input("b");
    assert_eq!(received(rig, 2).0, ["a", "b"]);
}

#[test]
fn records_are_sent_without_an_array_and_a_bad_item_fails_alone() {
    let rig = |port| {
        let rig = lines(port).knowing(weir_processors_json::COMPONENTS).set("Record Reader", "json");
        rig.set("Record Writer", "json").input(r#"[{"a":1},{"a":2}]"#).input(r#"[{"a":3},{"#).input(r#"{"a":4}"#)
    };
    let (streams, out) = received(rig, 1);
    assert_eq!(streams, ["{\"a\":1}\n{\"a\":2}\n{\"a\":4}\n"]);
    assert_eq!(out.on("success")[0].attribute("record.count.transmitted"), "2");
    assert_eq!(out.texts("success")[0], r#"[{"a":1},{"a":2}]"#);
    assert_eq!(out.texts("failure"), [r#"[{"a":3},{"#]);
}

#[test]
fn what_is_only_in_our_own_buffer_is_not_delivered() {
    let (listener, port) = server();
    socket2::SockRef::from(&listener).set_recv_buffer_size(4096).unwrap();
    let item = "x".repeat(50_000);
    let running = lines(port).set("Timeout", "1 sec").input(&item).start();
    running.wait_for_fault("has taken nothing");
    assert_eq!(running.status().ledger.delivered, 0);
    // Connections that are accepted from now on have room for it.
    socket2::SockRef::from(&listener).set_recv_buffer_size(200_000).unwrap();
    assert!(running.wait_for("success", 1).texts("success") == [item]);
}

#[test]
fn a_server_that_echoes_does_not_block_it() {
    let socat = Daemon::start(&["sh"], "exec socat TCP-LISTEN:PORT,bind=127.0.0.1,fork,reuseaddr EXEC:cat");
    assert_eq!(lines(socat.port).input(vec![b'x'; 20 << 20]).run().routes(), ["success"]);
}

#[test]
fn an_unused_connection_is_closed() {
    let (listener, port) = server();
    let running = lines(port).set("Idle Connection Expiration", "50 ms").start();
    for item in ["a", "b"] {
        running.feed(item);
        assert_eq!(read_all(listener.accept().unwrap().0), format!("{item}\n"));
    }
    running.wait_until_silent();
}

#[test]
fn items_name_their_destinations_and_one_that_is_down_holds_up_no_other() {
    let servers = [server(), server()];
    let ports = [servers[0].1, servers[1].1, free_port()].map(|port| port.to_string());
    let inputs = [("a", &*ports[0]), ("b", &ports[1]), ("down", &ports[2]), ("bad", "x"), ("c", &ports[0])];
    let rig = inputs.iter().fold(lines("${to}"), |rig, (content, to)| rig.input_with(content, &[("to", to)]));
    let running = rig.start();
    running.wait_for("success", 3);
    let out = running.stop();
    assert_eq!((out.texts("failure"), out.ledger.queued), (vec!["bad".to_owned()], 1));
    assert_eq!(servers.map(|(listener, _)| read_all(listener.accept().unwrap().0)), ["a\nc\n", "b\n"]);
}

#[test]
fn an_imported_flow_routes_an_outage_to_failure() {
    assert_eq!(
        lines(free_port()).dialect(Dialect::Java).set("penalty", "1 ms").input("a").input("b").run().texts("failure"),
        ["a", "b"]
    );
}

#[test]
fn a_tls_server_that_refuses_our_certificate_is_no_delivery() {
    let (ca, other) = (TestCa::new(), TestCa::new());
    let (server, port) = listen(secured(on_loopback(ListenTcp::DESCRIPTOR), &ca, &ca.server));
    let stranger = secured(lines(port), &ca, &other.client).input("stranger").start();
    stranger.wait_for_fault("cannot send to");
    assert_eq!(stranger.stop().ledger.delivered, 0);
    secured(lines(port), &ca, &ca.client).input("known").run();
    assert_eq!(server.wait_for("success", 1).texts("success"), ["known"]);
}

#[test]
fn datagrams_wait_for_a_listener_and_one_that_is_too_large_fails_alone() {
    let (port, contents) = (free_port(), Vec::from_iter((0..70).map(|size| "x".repeat(size))));
    let rig = put(PutUdp::DESCRIPTOR, port).input(vec![0; 65_508]);
    let running = contents.iter().fold(rig, |rig, content| rig.input(content)).start();
    running.wait_for_fault("refused");
    let socket = UdpSocket::bind(("127.0.0.1", port)).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let sizes = std::iter::repeat_with(|| socket.recv(&mut [0; 100]).unwrap());
    assert!(sizes.skip_while(|&size| size > 0).take(70).eq(0..70));
    assert_eq!(running.wait_for("success", 70).one("failure").content.len(), 65_508);
}

#[test]
fn rsyslog_understands_both_formats_and_no_attribute_becomes_a_second_message() {
    let rsyslog = collector();
    let rig = syslog(rsyslog.port, "TCP").input_with("", &[("filename", "a\n<155>Oct 11 22:14:15 h forged")]);
    assert_eq!(rig.input_with("", &[("filename", "dry")]).run().routes(), ["invalid", "success"]);
    let modern = [("Message Version", "1"), ("Message Timestamp", "-"), ("Message Body", "app - - - wet")];
    syslog(rsyslog.port, "TCP").set_all(&modern).input("").run();
    assert_eq!(syslog(rsyslog.port, "UDP").set("Message Priority", "high").input("").run().routes(), ["invalid"]);
    wait_until("both are written", || collected(&rsyslog).lines().count() == 2);
    assert_eq!(collected(&rsyslog), "155 pump app: dry\n155 pump appwet\n");
}

#[test]
fn all_pass_the_delivery_suite_with_rsyslog() {
    let rsyslog = collector();
    let rigs: [fn(u16) -> Rig; 4] =
        [lines, |port| put(PutUdp::DESCRIPTOR, port), |port| syslog(port, "TCP"), |port| syslog(port, "UDP")];
    for rig in rigs {
        let suite = Delivery::sink(rsyslog.port, rig, || collected(&rsyslog));
        suite.message(|marker| format!("<155>Oct 11 22:14:15 pump app: {marker}")).unacknowledged().run();
    }
}
