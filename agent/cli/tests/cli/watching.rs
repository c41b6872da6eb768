//! The commands that watch a running agent.

use std::fs;
use std::io::Write;
use std::net::{Shutdown, TcpStream};

use weir_rig::{Process, Signal, free_port, wait_until};

use crate::{Desk, Finished, repository};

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

#[test]
fn trace_follows_a_sampled_item_and_says_when_it_cannot() {
    let desk = Desk::with_flow(FLOW);
    let agent = start(&desk, &[]);
    let sample: serde_json::Value = serde_json::from_str(&tap(&desk, "line\n", &["--json"])).unwrap();
    let uuid = sample["uuid"].as_str().unwrap();
    let trace = |options: &[&str]| desk.weir(&[&["trace", uuid, "--data-dir", "data"], options].concat());
    wait_until("the item has ended", || trace(&[]).out.contains("DROP"));
    let json = trace(&["--json"]).succeeds().json();
    let events = json["events"].as_array().unwrap().iter().map(|event| [&event["type"], &event["processor"]]);
    assert_eq!(events.collect::<Vec<_>>(), [["RECEIVE", "tail"], ["ROUTE", "mark"], ["DROP", "say"]]);
    assert!(agent.end(Signal::SIGTERM).success());
    let _agent = start(&desk, &[]);
    trace(&[]).fails_with("the agent no longer holds events of");
}

const OUTAGE: &str = r#"processors:
  'a "quoted\ name': { type: TailFile, files_to_tail: in.log }
  send: { type: InvokeHTTP, from: 'a "quoted\ name', http_method: POST, http_url: 'http://127.0.0.1:PORT/' }"#;

fn outage(options: &[&str]) -> (Desk, Process) {
    let desk = Desk::with_flow(&OUTAGE.replace("PORT", &free_port().to_string()));
    append(&desk, "one\ntwo\nthree\n");
    let agent = start(&desk, options);
    wait_until("the sink fails", || desk.weir(&["status", "--data-dir", "data"]).out.contains("retrying"));
    (desk, agent)
}

#[test]
fn top_prints_once_into_a_pipe() {
    let (desk, agent) = outage(&[]);
    let picture = desk.weir(&["top", "--data-dir", "data"]).succeeds().out;
    assert!(["3 queued", "retrying: ", "FAULT"].iter().all(|part| picture.contains(part)), "{picture}");
    assert!(!picture.contains('\u{1b}') && agent.end(Signal::SIGTERM).success());
    desk.weir(&["top", "--data-dir", "data", "--once"]).fails_with("no agent is running in data");
}

#[test]
fn metrics_pass_promtool_and_have_all_that_the_dashboard_uses() {
    let port = free_port();
    let (desk, _agent) = outage(&["--metrics", &port.to_string()]);
    let get = |path: &str| {
        let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        stream.shutdown(Shutdown::Write).unwrap();
        let response = std::io::read_to_string(stream).unwrap();
        (response[9..12].to_owned(), response.split_once("\r\n\r\n").unwrap().1.to_owned())
    };
    assert_eq!((get("/health"), &*get("/").0), (("200".into(), "retrying\n".into()), "404"));
    let (_, metrics) = get("/metrics");
    assert!(
        metrics.contains("\nweir_items_queued 3\n") && metrics.contains(r#"name="a \"quoted\\ name""#),
        "{metrics}"
    );

    desk.write("metrics", &metrics);
    let mut promtool = weir_rig::command("promtool");
    Finished::of(promtool.args(["check", "metrics"]).stdin(fs::File::open(desk.path("metrics")).unwrap())).succeeds();

    let dashboard = fs::read_to_string(repository().join("config/examples/grafana-dashboard.json")).unwrap();
    serde_json::from_str::<serde_json::Value>(&dashboard).unwrap();
    let words = dashboard.split(|next: char| !next.is_ascii_alphanumeric() && next != '_');
    let names: Vec<_> = words.filter(|word| word.starts_with("weir_")).collect();
    assert!(names.len() > 10);
    names.iter().for_each(|name| assert!(metrics.contains(&format!("# TYPE {name} ")), "{name}"));

    let second = ["run", "flow.yml", "--data-dir", "other", "--metrics", &port.to_string()];
    desk.weir(&second).fails_with("cannot serve metrics on 127.0.0.1:");
}
