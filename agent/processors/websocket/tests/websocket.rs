//! Endpoints are global to the process, so each test has its own path or client id.

use std::fs;

use weir_net::testing::TestCa;
use weir_processors_websocket::{COMPONENTS, ConnectWebSocket, JettyWebSocketClient, PutWebSocket};
use weir_rig::{PythonServer, free_port, python_program, wait_for_port};
use weir_services_net::SslContextService;
use weir_testkit::{Delivery, Rig};

const CLIENT: &str = "WebSocket Client Controller Service";

fn connect(id: &str, settings: &[(&str, &str)]) -> Rig {
    let settings = [settings, &[("Session Maintenance Interval", "10 ms")]].concat();
    Rig::new(ConnectWebSocket::DESCRIPTOR).set("WebSocket Client Id", id).service(
        CLIENT,
        JettyWebSocketClient::DESCRIPTOR,
        &settings,
    )
}

/// A PutWebSocket, and a connection whose binary messages are collected as `echo`.
fn put(id: &str, uri: &str, settings: &str) -> Rig {
    let beside = format!(
        "  link: {{ type: ConnectWebSocket, {CLIENT}: client, websocket_client_id: {id}, drop: [text message] }}
  echo: {{ type: Collect, from: link.binary message, route: echo, drop: [success] }}
services:
  client: {{ type: JettyWebSocketClient, websocket_uri: '{uri}', session_maintenance_interval: 10 ms, {settings} }}"
    );
    let rig = Rig::new(PutWebSocket::DESCRIPTOR).set("WebSocket Endpoint Id", id).set("yield", "10 ms");
    rig.set("WebSocket Controller Service Id", "client").set("penalty", "10 ms").knowing(COMPONENTS).beside(&beside)
}

#[test]
fn large_and_empty_messages_go_out_and_come_back_over_tls() {
    let ca = TestCa::new();
    let server = PythonServer::websockets(&[&ca.server.certificate, &ca.server.key].map(|file| file.to_str().unwrap()));
    let settings = format!(
        "max_binary_message_size: 5 MB, ssl_context_service: {{ type: SSLContextService, ca_certificate: {:?} }}",
        ca.certificate
    );
    let large: Vec<u8> = (0..2_000_000u32).map(|number| (number % 251) as u8).collect();
    let rig = put("large", &format!("wss://127.0.0.1:{}/echo", server.port), &settings)
        .knowing(&[SslContextService::DESCRIPTOR]);
    let running = rig.set("WebSocket Message Type", "BINARY").input(&large).input("").start();
    running.wait_for("success", 2);
    let out = running.wait_for("echo", 2);
    assert!(out.on("echo")[0].content == large && out.on("echo")[1].content.is_empty());
}

#[test]
fn a_message_that_cannot_be_sent_holds_up_no_other() {
    let server = PythonServer::websockets(&[]);
    let rig = put("small", &format!("ws://127.0.0.1:{}/small", server.port), "");
    let out = rig.input([0xFF]).input("x".repeat(200)).input("one").input("two").start().wait_for("success", 2);
    assert_eq!(out.texts("success"), ["one", "two"]);
    let details = Vec::from_iter(out.on("failure").iter().map(|item| item.attribute("websocket.failure.detail")));
    assert_eq!(details, ["the content is not UTF-8 text", "the message is too large for the peer"]);
}

#[test]
fn an_input_names_the_connection_which_outlasts_a_restart() {
    let server = PythonServer::websockets(&[]);
    let uri = "ws://127.0.0.1:${port}/echo?${query}";
    let rig = connect("named", &[("websocket-uri", uri), ("user-name", "u"), ("user-password", "p")]);
    let mut running = rig.input_with("", &[("port", &free_port().to_string())]).start();
    running.wait_for("failure", 1);
    running.feed_with("", &[("port", &server.port.to_string()), ("query", "a=1"), ("header.X-Site", "7\r\nX: y")]);
    running.wait_for("success", 1);
    running.wait_for("text message", 1);
    running.restart();
    assert_eq!(running.wait_for("text message", 2).texts("text message"), ["a=1|Basic dTpw|7  X: y"; 2]);
}

#[test]
fn a_server_shares_its_port_checks_users_and_answers_each_client() {
    let (port, users) = (free_port(), tempfile::NamedTempFile::new().unwrap());
    fs::write(
        &users,
        "\u{feff}# users\r\nann: sesame, operator\r\nbob: MD5:c8dae1c50e092f3d877192fc555b1dcf, guest\r\n",
    )
    .unwrap();
    let beside = format!(
        "  a: {{ type: ListenWebSocket, websocket_server_controller_service: server, server_url_path: /a, drop: [binary message] }}
  b: {{ type: ListenWebSocket, websocket_server_controller_service: server, server_url_path: /b, drop: [binary message] }}
services:
  server: {{ type: JettyWebSocketServer, port: {port}, users_properties_file: {:?}, auth_roles: operator }}",
        users.path()
    );
    let flow = Rig::new(PutWebSocket::DESCRIPTOR)
        .connected()
        .flow()
        .replace("[\"feed\"]", "[feed, a.text message, b.text message]");
    let running = weir_testkit::Running::flow(&format!("{flow}\n{beside}"), COMPONENTS);
    wait_for_port(port);
    let output = python_program("python").args(["-c", include_str!("clients.py"), &port.to_string()]).output().unwrap();
    let (printed, errors) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert_eq!(printed, "401\n403\n404\nfor a\nfor b\n1009\n", "{errors}");
    let out = running.wait_for("success", 2);
    running.feed_with(
        "late",
        &Vec::from_iter(out.on("success")[0].attributes.iter().map(|(name, value)| (&**name, &**value))),
    );
    assert_eq!(
        running.wait_for("failure", 1).one("failure").attribute("websocket.failure.detail"),
        "the session has ended"
    );
}

#[test]
fn sending_passes_the_delivery_suite() {
    let server = PythonServer::websockets(&[]);
    let rig =
        |port| put("suite", &format!("ws://127.0.0.1:{port}/"), "connection_timeout: 1 sec").set("Timeout", "1 sec");
    Delivery::sink(server.port, rig, || server.log()).run();
}

#[test]
fn receiving_passes_the_delivery_suite() {
    let server = PythonServer::websockets(&[]);
    let rig = |port| {
        let uri = format!("ws://127.0.0.1:{port}/ticks");
        connect("ticks", &[("WebSocket URI", &uri), ("Idle Timeout", "1 sec"), ("Connection Timeout", "1 sec")])
    };
    Delivery::poller(server.port, rig).route("text message").run();
}
