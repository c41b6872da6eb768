//! ListenTCP, ListenUDP and GetTCP.

use std::io::Write;
use std::net::{TcpStream, UdpSocket};

use weir_api::Dialect;
use weir_net::testing::{Daemon, TestCa};
use weir_processors_sockets::{GetTcp, ListenTcp, ListenUdp};
use weir_testkit::{Delivery, Output, Rig};

use crate::support::*;

fn get(port: u16) -> Rig {
    Rig::new(GetTcp::DESCRIPTOR).set("Endpoint List", format!("127.0.0.1:{port}")).set("Reconnect Interval", "10 ms")
}

#[test]
fn each_dialect_cuts_a_stream_in_its_way() {
    for (dialect, settings, expected) in [
        (Dialect::Native, &[][..], &["a", "b", "c"][..]),
        (Dialect::Java, &[], &["a\r", "b", "c"]),
        (Dialect::Cpp, &[], &["a\r", "", "b", "c"]),
        (Dialect::Cpp, &[("Consume Delimiter", "false")], &["a\r\n", "\n", "b\n", "c"]),
        (Dialect::Java, &[("Batching Message Delimiter", "\\n\\n")], &["a\r", "b\nc"]),
        (Dialect::Java, &[("Max Batch Size", "5")], &["a\r\nb", "c"]),
    ] {
        let (running, port) = listen(on_loopback(ListenTcp::DESCRIPTOR).dialect(dialect).set_all(settings));
        socat(&format!("TCP:127.0.0.1:{port}"), "a\r\n\nb\nc");
        let out = running.wait_for("success", expected.len());
        assert_eq!(out.texts("success"), expected, "{dialect} {settings:?}");
        let first = &out.on("success")[0];
        assert_eq!([first.attribute("tcp.sender"), first.attribute("tcp.port")], ["127.0.0.1", &port.to_string()]);
    }
}

#[test]
fn no_byte_is_lost_however_it_arrives_and_however_long_its_message_is() {
    let mut rng = fastrand::Rng::with_seed(7);
    let messages = Vec::from_iter((0..100).map(|_| "a-".repeat(rng.usize(1..12))));
    let rig = on_loopback(ListenTcp::DESCRIPTOR).set("Message Delimiter", "-->").set("Receive Buffer Size", "8 B");
    let (running, port) = listen(rig);
    let (all, mut sender) = (messages.join("-->") + "-->end", connect(port).unwrap());
    for piece in all.as_bytes().chunks(5) {
        sender.write_all(piece).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(rng.u64(0..2)));
    }
    let (short, long): (Vec<_>, Vec<_>) = messages.into_iter().partition(|message| message.len() <= 8);
    let out = running.stop();
    assert_eq!(out.texts("success"), short);
    assert_eq!(out.dead_letters().iter().map(Output::text).collect::<String>(), long.concat() + "end");
    assert!(out.dead_letters()[0].attribute("dead.letter.reason").contains("Receive Buffer Size"));
}

#[test]
fn an_idle_connection_is_closed_and_its_half_message_kept() {
    let (running, port) = listen(on_loopback(ListenTcp::DESCRIPTOR).set("idle-timeout", "1 sec"));
    assert_eq!(read_all(stream(port, "whole\nha")), "");
    let out = running.stop();
    assert_eq!((out.texts("success"), out.dead_letters()[0].text()), (vec!["whole".to_owned()], "ha".to_owned()));
}

#[test]
fn a_clients_certificate_is_named() {
    let ca = TestCa::new();
    let (running, port) = listen(secured(on_loopback(ListenTcp::DESCRIPTOR), &ca, &ca.server));
    let [certificate, key, authority] =
        [&ca.client.certificate, &ca.client.key, &ca.certificate].map(|it| it.display());
    socat(&format!("OPENSSL:localhost:{port},pf=ip4,cert={certificate},key={key},cafile={authority}"), "a\n");
    assert!(
        running.wait_for("success", 1).one("success").attribute("client.certificate.subject.dn").starts_with("CN=")
    );
}

#[test]
fn rsyslog_forwards_to_both_listeners() {
    for (descriptor, protocol) in [(ListenTcp::DESCRIPTOR, "tcp"), (ListenUdp::DESCRIPTOR, "udp")] {
        let (running, port) = listen(on_loopback(descriptor));
        let action = format!(r#"local3.* action(type="omfwd" target="127.0.0.1" port="{port}" protocol="{protocol}")"#);
        let rsyslog = rsyslog(&action);
        stream(rsyslog.port, "<155>Oct 11 22:14:15 pump app: dry\n");
        assert_eq!(running.wait_for("success", 1).texts("success"), ["<155>Oct 11 22:14:15 pump app: dry"]);
    }
}

#[test]
fn datagrams_are_joined_by_sender_and_a_large_one_is_kept_whole() {
    let rig = on_loopback(ListenUdp::DESCRIPTOR).dialect(Dialect::Java);
    let (running, port) = listen(rig.set("Max Batch Size", 2).set("Receive Buffer Size", "4 B"));
    running.hold();
    let senders = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
    for (sender, datagram) in [(0, "a"), (0, ""), (0, "b"), (0, "c"), (1, "d"), (1, "large")] {
        senders[sender].send_to(datagram.as_bytes(), ("127.0.0.1", port)).unwrap();
    }
    running.release();
    socat(&format!("UDP:127.0.0.1:{port}"), "e\n");
    running.wait_for("success", 4);
    let out = running.stop();
    assert_eq!(out.texts("success"), ["a\nb", "c", "d", "e\n"]);
    let ports = [senders[1].local_addr().unwrap().port(), port].map(|port| port.to_string());
    let attributes = ["udp.sender", "udp.sender.port", "udp.port"].map(|name| out.on("success")[2].attribute(name));
    assert_eq!(attributes, ["/127.0.0.1", &ports[0], &ports[1]]);
    assert_eq!(out.dead_letters()[0].text(), "large");
}

#[test]
fn each_dialect_gets_messages_and_parts_from_socat() {
    let script = "exec socat -U TCP-LISTEN:PORT,bind=127.0.0.1,fork,reuseaddr EXEC:'echo ab-cdefgh-i'";
    let socat = Daemon::start(&["sh"], script);
    for (dialect, delimiter, limit, slash) in [
        (Dialect::Java, ("end-of-message-byte", "45"), ("receive-buffer-size", "4 B"), "/"),
        (Dialect::Cpp, ("Message Delimiter", "-"), ("Maximum Message Size", "4"), ""),
    ] {
        let rig = get(socat.port).dialect(dialect).set_all(&[delimiter, limit]).dynamic("site", "north");
        let out = rig.start().wait_for("success", 2);
        assert_eq!(out.texts("success")[..2], ["ab-", "ab-"]);
        assert_eq!(out.texts("partial")[..3], ["cdef", "gh-", "i\n"]);
        let attributes = ["source.endpoint", "site"].map(|name| out.on("success")[0].attribute(name));
        assert_eq!(attributes, [&format!("{slash}127.0.0.1:{}", socat.port), "north"]);
    }
}

#[test]
fn an_endpoint_that_is_down_holds_up_no_other() {
    let ((listener, port), down) = (server(), weir_rig::free_port());
    let running = get(port).set("Endpoint List", format!("127.0.0.1:{down}, 127.0.0.1:{port}")).start();
    listener.accept().unwrap().0.write_all(b"a\n").unwrap();
    assert_eq!(running.wait_for("success", 1).texts("success"), ["a\n"]);
    running.wait_for_fault(&format!("cannot connect to 127.0.0.1:{down}"));
}

#[test]
fn mistakes_are_named() {
    assert!(get(1).set("Endpoint List", "pump").problems().contains("host:port"));
    assert!(get(1).set("end-of-message-byte", 300).problems().contains("-128 to 255"));
    let tcp = on_loopback(ListenTcp::DESCRIPTOR).set("Port", 1);
    assert!(tcp.set("Receive Buffer Size", "1 GB").problems().contains("16 MB"));
    assert!(on_loopback(ListenUdp::DESCRIPTOR).set("Port", 1).set("Sending Host", "a").problems().contains("both"));
}

#[test]
fn listening_on_tcp_passes_the_delivery_suite() {
    let send = |port, lines: &[String]| {
        connect(port).and_then(|mut to| writeln!(to, "{}", lines.join("\n"))).map_or(0, |()| lines.len())
    };
    Delivery::listener(|port| on_loopback(ListenTcp::DESCRIPTOR).set("Port", port), send).unacknowledged().run();
}

#[test]
fn listening_on_udp_passes_the_delivery_suite() {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let send =
        |port, all: &[String]| socket.send_to(all.concat().as_bytes(), ("127.0.0.1", port)).map_or(0, |_| all.len());
    Delivery::listener(|port| on_loopback(ListenUdp::DESCRIPTOR).set("Port", port), send).unacknowledged().run();
}

#[test]
fn getting_passes_the_delivery_suite() {
    let ((listener, port), mut clients) = (server(), Vec::<TcpStream>::new());
    listener.set_nonblocking(true).unwrap();
    let publish = |message: &str| {
        clients.extend(listener.incoming().map_while(Result::ok).inspect(|client| client.set_nodelay(true).unwrap()));
        clients.retain_mut(|client| client.write_all(format!("{message}\n").as_bytes()).is_ok());
    };
    Delivery::source(port, get, publish).unacknowledged().run();
}
