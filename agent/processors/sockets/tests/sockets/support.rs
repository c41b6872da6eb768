use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use weir_api::Descriptor;
use weir_net::testing::{Daemon, Issued, TestCa};
use weir_rig::{PATIENCE, command, free_port};
use weir_services_net::SslContextService;
use weir_testkit::{Rig, Running};

pub fn on_loopback(descriptor: &'static Descriptor) -> Rig {
    Rig::new(descriptor).set("Address", "127.0.0.1")
}

pub fn listen(rig: Rig) -> (Running, u16) {
    let port = free_port();
    let mut running = rig.set("Port", port).start();
    running.settle();
    (running, port)
}

pub fn server() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

pub fn connect(port: u16) -> std::io::Result<TcpStream> {
    let stream = TcpStream::connect(("127.0.0.1", port))?;
    stream.set_nodelay(true).and(stream.set_read_timeout(Some(PATIENCE))).map(|()| stream)
}

/// Sends over a new connection, which ends when the result is dropped.
pub fn stream(port: u16, bytes: impl AsRef<[u8]>) -> TcpStream {
    let mut stream = connect(port).unwrap();
    stream.write_all(bytes.as_ref()).unwrap();
    stream
}

pub fn read_all(mut stream: impl Read) -> String {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

pub fn socat(address: &str, input: &str) {
    let mut socat = command("socat").args(["-u", "-", address]).stdin(Stdio::piped()).spawn().unwrap();
    socat.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    assert!(socat.wait().unwrap().success());
}

/// It takes messages over TCP on its `port`.
pub fn rsyslog(configuration: &str) -> Daemon {
    let input = r#"module(load="imtcp") input(type="imtcp" address="127.0.0.1" port="PORT")"#;
    Daemon::start(&["rsyslogd", "-n", "-iNONE", "-f"], &format!("{input}\n{configuration}"))
}

pub fn secured(rig: Rig, ca: &TestCa, identity: &Issued) -> Rig {
    let files =
        [("Certificate", &identity.certificate), ("Private Key", &identity.key), ("CA Certificate", &ca.certificate)];
    rig.service(
        "SSL Context Service",
        SslContextService::DESCRIPTOR,
        &files.map(|(name, path)| (name, path.to_str().unwrap())),
    )
}
