//! Reaching a broker: TLS, WebSockets, passwords, several addresses and the last will.

use weir_api::Dialect;
use weir_net::testing::TestCa;
use weir_rig::{Mosquitto, command, free_port, wait_for_port};
use weir_services_net::SslContextService;
use weir_testkit::Rig;

use crate::broker::*;

/// Sends a short and a long message from one processor to the other.
fn round_trip(broker: &Mosquitto, settings: impl Fn(Rig) -> Rig) {
    let running = subscribed(broker, &settings(consumer(broker.port)));
    let long = numbers(40_000).concat();
    settings(publisher(broker.port)).input("short").input(&long).run();
    assert!(running.wait_for("Message", 2).texts("Message") == ["short", &long]);
}

/// A broker with a second listener, and that listener's port.
fn listening(settings: &str) -> (Mosquitto, u16) {
    let port = free_port();
    let broker = Mosquitto::with(20, &format!("listener {port} 127.0.0.1\nsocket_domain ipv4\n{settings}"));
    wait_for_port(port);
    (broker, port)
}

fn certificates(ca: &TestCa) -> String {
    let [authority, certificate, key] =
        [&ca.certificate, &ca.server.certificate, &ca.server.key].map(|it| it.display());
    format!("cafile {authority}\ncertfile {certificate}\nkeyfile {key}\n")
}

fn trusting(rig: Rig, ca: &TestCa) -> Rig {
    let authority = [("CA Certificate", ca.certificate.to_str().unwrap())];
    rig.service("SSL Context Service", SslContextService::DESCRIPTOR, &authority)
}

#[test]
fn the_brokers_certificate_is_verified() {
    let ca = TestCa::new();
    let (broker, port) = listening(&certificates(&ca));
    let secure = |rig: Rig| rig.set("Broker URI", format!("ssl://127.0.0.1:{port}"));
    round_trip(&broker, |rig| trusting(secure(rig), &ca));
    let stranger = TestCa::new();
    trusting(secure(consumer(port)), &stranger).start().wait_for_fault("certificate");
    secure(consumer(port)).start().wait_for_fault("certificate");
}

#[test]
fn a_client_certificate_is_presented() {
    let ca = TestCa::new();
    let (broker, port) = listening(&(certificates(&ca) + "require_certificate true"));
    let secure = |rig: Rig| {
        let rig = rig.set("Broker URI", format!("127.0.0.1:{port}")).set("Security Protocol", "ssl");
        rig.set("Security CA", ca.certificate.display())
    };
    round_trip(&broker, |rig| {
        let rig = secure(rig).set("Security Cert", ca.client.certificate.display());
        rig.set("Security Private Key", ca.client.key.display())
    });
    let running = secure(publisher(port)).input("1").start();
    running.wait_for_fault(&port.to_string());
    assert!(running.stop().routes().is_empty());
}

#[test]
fn websockets_carry_messages() {
    let (broker, port) = listening("protocol websockets");
    round_trip(&broker, |rig| rig.set("Broker URI", format!("ws://127.0.0.1:{port}")));
    let ca = TestCa::new();
    let (broker, port) = listening(&(certificates(&ca) + "protocol websockets"));
    round_trip(&broker, |rig| trusting(rig.set("Broker URI", format!("wss://127.0.0.1:{port}/mqtt")), &ca));
}

#[test]
fn a_password_is_checked_and_never_shown() {
    let users = file("gateway:sesame\n");
    assert!(command("mosquitto_passwd").arg("-U").arg(users.path()).status().unwrap().success());
    for version in VERSIONS {
        let broker = Mosquitto::with(20, &format!("allow_anonymous false\npassword_file {}", users.path().display()));
        let login = |rig: Rig, password| rig.set(VERSION, version).set("Username", "gateway").set("Password", password);
        round_trip(&broker, |rig| login(rig, "sesame"));
        let running = login(publisher(broker.port), "barley").input("1").start();
        assert!(!running.wait_for_fault("refused the connection: not authorized").contains("barley"));
        assert!(running.stop().routes().is_empty());
    }
}

#[test]
fn the_next_broker_is_tried() {
    let broker = Mosquitto::new(20);
    let uris = format!("{}, {}", uri(free_port()), uri(broker.port));
    round_trip(&broker, |rig| rig.set("Broker URI", &uris));
}

#[test]
fn the_last_will_is_published_after_a_crash_only() {
    for version in VERSIONS {
        let broker = Mosquitto::new(20);
        let tap = Tap::new(&broker, "%t %q %r %p");
        let will = [("Last Will Topic", "status/a"), ("Last Will QoS Level", "1"), ("Last Will Retain", "true")];
        let with_will = |rig: Rig, text| rig.set(VERSION, version).set_all(&will).set("Last Will Message", text);
        subscribed(&broker, &with_will(consumer(broker.port), "stopped")).stop();
        with_will(publisher(broker.port), "stopped").input("1").run();
        subscribed(&broker, &with_will(consumer(broker.port), "gone")).crash();
        assert_eq!(tap.wait_for(2)[..2], ["plant/out 1 0 1", "status/a 1 1 gone"]);
    }
}

#[test]
fn a_last_will_has_its_content_type() {
    let broker = Mosquitto::new(20);
    let tap = Tap::new(&broker, "%C");
    let will = [(VERSION, "5.0"), ("Last Will Topic", "status/a"), ("Last Will Content Type", "text/plain")];
    subscribed(&broker, &consumer(broker.port).dialect(Dialect::Cpp).set_all(&will)).crash();
    assert_eq!(tap.wait_for(1)[0], "text/plain");
}
