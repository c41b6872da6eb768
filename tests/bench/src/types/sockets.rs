//! Plain TCP and UDP, RELP and Beats. No message of theirs can have 100 MB, except for PutTCP's.

use std::io::{self, Write};
use std::net::{Shutdown, TcpListener, TcpStream, UdpSocket};
use std::thread;

use serde_json::{Value, json};
use weir_rig::{free_port, wait_for_port};

use super::Case;
use super::run::{Figure, Run};

const MESSAGES: usize = 500_000;
const WINDOW: usize = 1000;

pub const CASES: &[Case] = &[
    ("ListenTCP", |run| listen(run, "ListenTCP", |_, text| format!("{text}\n").into())),
    ("ListenRELP", |run| listen(run, "ListenRELP", |n, text| format!("{} syslog {} {text}\n", n + 1, text.len()).into())),
    ("ListenBeats", |run| {
        listen(run, "ListenBeats", |n, text| event(n, [&b"2J"[..], &number(n + 1), &counted(text)].concat()))
    }),
    ("ListenLumberjack", |run| {
        let fields = |n, text: &str| [&b"1D"[..], &number(n + 1), &number(1), &counted("line"), &counted(text)].concat();
        listen(run, "ListenLumberjack", |n, text| event(n, fields(n, text)))
    }),
    ("ListenUDP", |run| {
        let (port, count, text) = (free_port(), run.scaled(50_000), small(run)?);
        let socket = UdpSocket::bind("127.0.0.1:0").expect("a port is free");
        let (_keeps_sending, ended) = std::sync::mpsc::channel::<()>();
        // Datagrams may be lost, so bursts go on until enough have come.
        run.receive(json!({ "type": "ListenUDP", "port": port }), "success", count, || {
            thread::spawn(move || {
                let pause = std::time::Duration::from_millis(1);
                while ended.recv_timeout(pause) == Err(std::sync::mpsc::RecvTimeoutError::Timeout) {
                    (0..100).for_each(|_| drop(socket.send_to(text.as_bytes(), ("127.0.0.1", port))));
                }
            });
        })
    }),
    ("GetTCP", |run| {
        let (count, text, (listener, port)) = (run.scaled(MESSAGES), small(run)? + "\n", server());
        run.receive(json!({ "type": "GetTCP", "endpoint_list": format!("127.0.0.1:{port}") }), "success", count, || {
            let (mut client, _) = listener.accept().expect("the agent connects");
            client.write_all(text.repeat(count).as_bytes()).expect("the agent reads");
        })
    }),
    ("PutTCP", |run| run.pass(&run.text(), to_drain(json!({ "type": "PutTCP" })), "success")),
    ("PutUDP", |run| {
        small(run)?;
        let socket = UdpSocket::bind("127.0.0.1:0").expect("a port is free");
        let port = socket.local_addr().expect("it is bound").port();
        run.pass(&run.text(), json!({ "type": "PutUDP", "hostname": "127.0.0.1", "port": port }), "success")
    }),
    ("PutSyslog", |run| {
        let put = json!({ "type": "PutSyslog", "protocol": "TCP", "message_priority": 13, "message_body": "${text}" });
        let text = small(run)?;
        run.pass(&run.text().with(json!({ "text": text })), to_drain(put), "success")
    }),
    ("ParseSyslog", |run| parse(run, "ParseSyslog")),
    ("ParseSyslog5424", |run| parse(run, "ParseSyslog5424")),
];

fn small(run: &Run) -> Option<String> {
    let head = r#"<165>1 2024-05-01T12:00:00.003Z pump-7 app 812 ID47 [meter@1 unit="kWh" phase="2"] "#;
    (!run.is_large).then(|| format!("{head:x<200}"))
}

fn parse(run: &Run, name: &str) -> Option<Figure> {
    let text = small(run)?;
    run.pass(&run.items(|_| text.clone().into()), json!({ "type": name }), "success")
}

fn number(value: usize) -> [u8; 4] {
    (value as u32).to_be_bytes()
}

fn counted(text: &str) -> Vec<u8> {
    [&number(text.len()), text.as_bytes()].concat()
}

/// The first event announces the window.
fn event(n: usize, frame: Vec<u8>) -> Vec<u8> {
    if n == 0 { [&frame[..1], b"W", &number(WINDOW), &frame].concat() } else { frame }
}

fn listen(run: &Run, name: &str, frame: impl Fn(usize, &str) -> Vec<u8>) -> Option<Figure> {
    let (port, count, text) = (free_port(), run.scaled(MESSAGES), small(run)?);
    let all = Vec::from_iter((0..count).flat_map(|n| frame(n, &text)));
    run.receive(json!({ "type": name, "port": port }), "success", count, || {
        wait_for_port(port);
        let stream = TcpStream::connect(("127.0.0.1", port)).expect("the agent listens");
        thread::scope(|scope| {
            scope.spawn(|| io::copy(&mut &stream, &mut io::sink()));
            (&stream).write_all(&all).and(stream.shutdown(Shutdown::Write)).expect("the agent reads");
        });
    })
}

fn server() -> (TcpListener, u16) {
    let port = free_port();
    (TcpListener::bind(("127.0.0.1", port)).expect("the port is free"), port)
}

/// Aims a sender at a server that discards all.
fn to_drain(mut sender: Value) -> Value {
    let (listener, port) = server();
    thread::spawn(move || listener.incoming().flatten().for_each(|mut from| drop(io::copy(&mut from, &mut io::sink()))));
    (sender["hostname"], sender["port"]) = ("127.0.0.1".into(), port.into());
    sender
}
