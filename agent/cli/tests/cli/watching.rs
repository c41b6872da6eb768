//! The commands that watch a running agent.

use std::fs;
use std::io::Write;

use weir_rig::{Process, Signal, wait_until};

use crate::Desk;

const FLOW: &str = "processors:
  tail: { type: TailFile, files_to_tail: in.log }
  mark: { type: UpdateAttribute, from: tail, dynamic: { site: north } }
  say: { type: LogMessage, from: mark, log_message: seen }";

fn start(desk: &Desk, options: &[&str]) -> Process {
    let mut command = desk.command(&["run", "flow.yml", "--data-dir", "data"]);
    let agent = Process::spawn(command.args(options), &desk.path("log"));
    wait_until("it runs", || desk.weir(&["status", "--data-dir", "data"]).out.contains("running"));
    agent
}

fn append(desk: &Desk, text: &str) {
    let mut file = fs::File::options().create(true).append(true).open(desk.path("in.log")).unwrap();
    file.write_all(text.as_bytes()).unwrap();
}

/// Feeds `line` until a tap has shown one sample.
fn tap(desk: &Desk, line: &str, options: &[&str]) -> String {
    let mut command = desk.command(&["tap", "mark", "--data-dir", "data", "-n", "1"]);
    let mut tap = Process::spawn(command.args(options), &desk.path("samples"));
    wait_until("the tap has a sample", || {
        append(desk, line);
        !tap.is_running()
    });
    let samples = tap.log();
    assert!(tap.wait().success(), "{samples}");
    fs::remove_file(desk.path("samples")).unwrap();
    samples
}

#[test]
fn tap_shows_samples_that_cannot_steer_a_terminal() {
    let desk = Desk::with_flow(FLOW);
    let _agent = start(&desk, &[]);
    let (line, filter) = ("a\u{1b}[2J\u{9b}b\n", ["--filter", "${fileSize:gt(4)}"]);
    let text = tap(&desk, &format!("no\n{line}"), &filter);
    assert!(text.contains("mark.success -> say") && text.contains("  site: north\n"), "{text}");
    assert!(text.ends_with("  | a\\u{1b}[2J\\u{9b}b\n"), "{text}");
    let json = tap(&desk, line, &[filter[0], filter[1], "--json"]);
    assert!(json.is_ascii() && json.lines().count() == 1, "{json}");
    let sample: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(sample["content"].as_str().unwrap().trim_end(), line.trim_end());
}

#[test]
fn tap_says_why_it_cannot_go_on() {
    let desk = Desk::with_flow(FLOW);
    let agent = start(&desk, &[]);
    desk.weir(&["tap", "tial", "--data-dir", "data"]).fails_with("no connection `tial`; it has");
    let tap = Process::spawn(&mut desk.command(&["tap", "tail", "--data-dir", "data"]), &desk.path("samples"));
    wait_until("the tap has a sample", || {
        append(&desk, "line\n");
        tap.log().contains("| line")
    });
    assert!(agent.end(Signal::SIGTERM).success());
    wait_until("the tap ends", || tap.log().contains("the agent has stopped"));
    desk.weir(&["tap", "tail", "--data-dir", "data"]).fails_with("no agent is running in data");
}
