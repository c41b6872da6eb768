//! util-linux `logger`, rsyslog, and OpenSSL as the TLS client.

use std::io::Write;
use std::process::{Command, Stdio};

use weir_net::testing::{Daemon, Issued, TestCa};
use weir_services_net::SslContextService;
use weir_testkit::Rig;

use crate::listening::{Listening, message, rig};

fn logger(port: u16, options: &str, text: &str) {
    let mut command = Command::new("logger");
    command.args(["--server", "127.0.0.1", "--port", &port.to_string(), "--priority", "local3.err", "--tag", "pump"]);
    assert!(command.args(options.split(' ')).arg(text).status().expect("this test needs logger").success());
}

#[test]
fn logger_sends_in_each_of_its_ways() {
    for (protocol, transport) in [("UDP", "--udp"), ("TCP", "--tcp"), ("TCP", "--tcp --octet-count")] {
        for (format, text) in [("--rfc5424", "läuft trocken"), ("--rfc3164", "pump: läuft trocken")] {
            let listening = Listening::start(rig(protocol));
            logger(listening.port, &format!("{transport} {format}"), "läuft trocken");
            assert_eq!(listening.texts(1), [text]);
            assert_eq!(listening.running.outputs().one("success").attribute("syslog.priority"), "155");
        }
    }
}

#[test]
fn rsyslog_forwards_in_each_of_its_ways() {
    for (protocol, options, text) in [
        ("UDP", "", "pump dry"),
        ("TCP", r#"template="RSYSLOG_ForwardFormat""#, "pump dry"),
        ("TCP", r#"template="RSYSLOG_SyslogProtocol23Format" TCP_Framing="octet-counted""#, "dry"),
    ] {
        let listening = Listening::start(rig(protocol));
        let configuration = format!(
            r#"module(load="imtcp") input(type="imtcp" address="127.0.0.1" port="PORT")
               local3.* action(type="omfwd" target="127.0.0.1" port="{}" protocol="{protocol}" {options})"#,
            listening.port
        );
        let rsyslog = Daemon::start(&["rsyslogd", "-n", "-iNONE", "-f"], &configuration);
        (0..3).for_each(|_| logger(rsyslog.port, "--tcp", "dry"));
        assert_eq!(listening.texts(3), [text; 3]);
    }
}

fn with_tls(rig: Rig, ca: &TestCa) -> Rig {
    let [certificate, key, authority] =
        [&ca.server.certificate, &ca.server.key, &ca.certificate].map(|path| path.to_str().unwrap());
    let files = [("Certificate", certificate), ("Private Key", key), ("CA Certificate", authority)];
    rig.service("SSL Context Service", SslContextService::DESCRIPTOR, &files)
}

fn send_over_tls(listening: &Listening, ca: &TestCa, identity: Option<&Issued>, bytes: &str) {
    let mut command = Command::new("openssl");
    command.args(["s_client", "-verify_return_error", "-connect", &format!("127.0.0.1:{}", listening.port)]);
    command.arg("-CAfile").arg(&ca.certificate);
    if let Some(Issued { certificate, key }) = identity {
        command.arg("-cert").arg(certificate).arg("-key").arg(key);
    }
    let mut client = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    // A client that is refused may have ended already.
    let _ = client.stdin.take().unwrap().write_all(bytes.as_bytes());
    client.wait().unwrap();
}

#[test]
fn tls_carries_both_framings_and_only_for_trusted_clients() {
    let ca = TestCa::new();
    let listening = Listening::start(with_tls(rig("TCP"), &ca));
    let _silent = listening.connect();
    send_over_tls(&listening, &ca, None, &(message("anonymous") + "\n"));
    listening.running.wait_for_fault("the connection from 127.0.0.1 failed");
    send_over_tls(&listening, &ca, Some(&TestCa::new().client), &(message("stranger") + "\n"));
    listening.stream(message("plain") + "\n");
    send_over_tls(&listening, &ca, Some(&ca.client), &format!("{} {}{}\n", message(1).len(), message(1), message(2)));
    assert_eq!(listening.texts(2), ["1", "2"]);
    assert_eq!(listening.running.stop().on("success").len(), 2);
}

#[test]
fn tls_can_be_open_to_all_but_not_over_udp() {
    let ca = TestCa::new();
    let listening = Listening::start(with_tls(rig("TCP"), &ca).set("Client Auth", "NONE"));
    send_over_tls(&listening, &ca, None, &(message(1) + "\n"));
    assert_eq!(listening.texts(1), ["1"]);
    assert!(with_tls(rig("UDP"), &ca).set("Port", 5140).problems().contains("TLS needs TCP"));
}

/// Such a sender resets the connection if anything was sent to it, and its kernel then drops what it still holds.
#[test]
fn a_tls_sender_that_never_reads_loses_nothing_when_it_closes() {
    let ca = TestCa::new();
    let listening = Listening::start(with_tls(rig("TCP"), &ca).set("Client Auth", "NONE"));
    listening.running.hold();
    let config = ca.tls(None).client_config().unwrap();
    let client = weir_net::rustls::ClientConnection::new(config, "localhost".try_into().unwrap()).unwrap();
    let mut stream = weir_net::rustls::StreamOwned::new(client, listening.connect());
    stream.write_all((message("x".repeat(100)) + "\n").repeat(3000).as_bytes()).unwrap();
    stream.flush().unwrap();
    listening.running.wait_until_silent();
    drop(stream);
    listening.running.release();
    assert_eq!(listening.texts(3000).len(), 3000);
}
