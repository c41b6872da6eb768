//! `weir run` starts its agent again when the disk has dropped content that no checkpoint has yet named.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use weir_rig::{PATIENCE, Process, free_port, wait_for_port, wait_until};

use crate::Desk;

const SIZE: usize = 2_000_000;

/// The status line of the reply, or nothing. `meanwhile` runs before the last byte is sent.
fn post(port: u16, meanwhile: impl FnOnce()) -> String {
    wait_for_port(port);
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let head =
        format!("POST /contentListener HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Length: {SIZE}\r\n\r\n");
    stream.write_all((head + &"x".repeat(SIZE - 1)).as_bytes()).unwrap();
    meanwhile();
    stream.write_all(b"x").unwrap();
    let mut reply = String::new();
    drop(stream.read_to_string(&mut reply));
    reply.lines().next().unwrap_or_default().to_owned()
}

#[test]
fn content_that_the_disk_dropped_is_not_acknowledged_and_the_agent_goes_on() {
    let port = free_port();
    let desk = Desk::with_flow(&format!(
        "processors:
  listen: {{ type: ListenHTTP, listening_port: {port} }}
  save: {{ type: PutFile, from: listen, directory: out, schedule: {{ cron: '0 0 0 29 2 ?' }} }}"
    ));
    let agent = Process::spawn(&mut desk.command(&["run", "flow.yml", "--data-dir", "data"]), &desk.path("log"));
    let lose_content = || fs::remove_file(desk.path("data/0000000001.blob")).is_ok();
    let reply = post(port, || wait_until("the content has a file", lose_content));
    assert!(!reply.contains("200"), "{reply}");
    wait_until("the agent starts again", || agent.log().contains("starting again from the last checkpoint"));
    wait_until("it listens again", || agent.log().matches("listening on").count() == 2);
    assert!(post(port, || {}).contains("200"), "{}", agent.log());
    let status = desk.weir(&["status", "--data-dir", "data", "--json"]).json();
    assert!(status["running"] == true && status["ledger"]["queued"] == 1, "{status}");
}
