//! `weir run` and `weir status`. Delivery, crashes and reloads are in `tests/e2e`.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use weir_rig::{Process, Signal, wait_until};

use crate::{Desk, Finished, closed_pipe};

const RUN: &[&str] = &["run", "flow.yml", "--data-dir", "data", "--until-idle"];

/// A flow that logs each of so many long lines.
fn chatty(lines: usize) -> Desk {
    let desk = Desk::with_flow(
        "processors:
  tail: { type: TailFile, files_to_tail: in.log }
  say: { type: LogMessage, from: tail, log_message: \"${literal('x'):repeat(1000)}\" }",
    );
    desk.write("in.log", &"line\n".repeat(lines));
    desk
}

fn consumed(desk: &Desk) -> Option<u64> {
    desk.weir(&["status", "--data-dir", "data", "--json"]).json()["ledger"]["consumed"].as_u64()
}

#[test]
fn status_reaches_an_agent_under_a_long_path_and_then_its_store() {
    let (desk, data) = (chatty(3), format!("{0}/{0}", "d".repeat(150)));
    let agent = Process::spawn(&mut desk.command(&["run", "flow.yml", "--data-dir", &data]), &desk.path("log"));
    let status = || desk.weir(&["status", "--data-dir", &data]).out;
    wait_until("the lines are logged", || status().contains("3 consumed"));
    assert!(status().contains("running") && status().contains("tail.success -> say"), "{}", status());
    let socket = desk.path(&data).join("admin.sock");
    assert_eq!(fs::metadata(&socket).unwrap().permissions().mode() & 0o777, 0o600);

    assert!(agent.end(Signal::SIGINT).success());
    assert!(status().contains("stopped") && status().contains("3 consumed"), "{}", status());
    assert!(!socket.exists());
}

#[test]
fn neither_status_nor_an_invalid_flow_creates_the_directory() {
    let desk = Desk::with_flow("processors:\n  a: { type: TialFile }");
    desk.weir(&["status", "--data-dir", "data"]).fails_with("cannot open the data directory data");
    desk.weir(RUN).fails_with("flow.yml:2: weir has no type `TialFile`");
    assert!(!desk.path("data").exists());
}

#[test]
fn run_waits_for_a_reader_of_the_store() {
    let desk = chatty(1);
    fs::create_dir(desk.path("data")).unwrap();
    let lock = File::open(desk.path("data")).unwrap();
    lock.lock().unwrap();
    let mut agent = Process::spawn(&mut desk.command(RUN), &desk.path("log"));
    std::thread::sleep(std::time::Duration::from_millis(300));
    assert!(agent.is_running(), "{}", agent.log());
    lock.unlock().unwrap();
    assert!(agent.wait().success());
}

#[test]
fn the_log_has_every_entry_of_the_chosen_level() {
    assert_eq!(chatty(100).weir(RUN).succeeds().log.matches("INFO  say: xxx").count(), 100);
    assert_eq!(Finished::of(chatty(100).command(RUN).args(["--log-level", "WARN"])).succeeds().log, "");
}

#[test]
fn a_closed_or_unread_log_does_not_stop_the_flow() {
    for log in [Stdio::from(closed_pipe()), Stdio::piped()] {
        let desk = chatty(2000);
        assert!(desk.command(RUN).stderr(log).spawn().unwrap().wait().unwrap().success());
        assert_eq!(consumed(&desk), Some(2000));
    }
}
