//! The delivery suite.

use weir_http::testing::FakeServer;
use weir_processors_http::ListenHttp;
use weir_rig::{PATIENCE, Poster};
use weir_testkit::{Delivery, Rig};

use crate::support::*;

fn url(port: u16) -> String {
    format!("http://127.0.0.1:{port}")
}

fn port_of(server: &FakeServer) -> u16 {
    server.url.rsplit(':').next().unwrap().parse().unwrap()
}

#[test]
fn posting() {
    let server = willing_server();
    let rig = |port| uplink(&url(port)).set("Read Timeout", "1 sec");
    Delivery::sink(port_of(&server), rig, || bodies(&server).concat()).run();
}

#[test]
fn polling() {
    let server = willing_server();
    let rig = |port| invoke("GET", &url(port)).set("Read Timeout", "1 sec").set("schedule", "20 ms");
    Delivery::poller(port_of(&server), rig).route("Response").run();
}

#[test]
fn listening() {
    let send = |port, bodies: &[String]| {
        let poster = Poster::new(port, "contentListener", PATIENCE);
        bodies.iter().take_while(|body| poster.post(body.as_bytes()).is_ok()).count()
    };
    Delivery::listener(|port| Rig::new(ListenHttp::DESCRIPTOR).set("Listening Port", port), send).run();
}
