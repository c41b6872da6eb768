//! The delivery suite.

use std::io::Write;
use std::net::{TcpStream, UdpSocket};

use weir_testkit::Delivery;

use crate::listening::{message, rig};

#[test]
fn over_tcp() {
    let send = |port, lines: &[String]| {
        let sent = TcpStream::connect(("127.0.0.1", port)).and_then(|mut to| to.write_all(lines.concat().as_bytes()));
        sent.map_or(0, |()| lines.len())
    };
    let suite = Delivery::listener(|port| rig("TCP").set("Port", port), send);
    suite.message(|marker| message(marker) + "\n").unacknowledged().run();
}

#[test]
fn over_udp() {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let send = |port, all: &[String]| {
        all.iter().take_while(|one| socket.send_to(one.as_bytes(), ("127.0.0.1", port)).is_ok()).count()
    };
    let suite = Delivery::listener(|port| rig("UDP").set("Port", port), send);
    suite.message(|marker| message(marker)).unacknowledged().run();
}
