use std::path::Path;

use weir_api::Dialect;
use weir_processors_system::{ExecuteProcess, ExecuteStreamCommand};
use weir_testkit::{Rig, Running};

fn source(script: &str) -> Rig {
    let rig = Rig::new(ExecuteProcess::DESCRIPTOR).set("Command", "sh").set("Argument Delimiter", "#");
    rig.set("Command Arguments", format!("-c#{script}")).set("schedule", "1 hour")
}

fn filter(program: &str, arguments: &str) -> Rig {
    let rig = Rig::new(ExecuteStreamCommand::DESCRIPTOR).set("Command Path", program).set("penalty", "1 ms");
    rig.set("Command Arguments", arguments).connected()
}

#[test]
fn a_run_s_output_is_an_item() {
    let rig = source("echo $WORD; pwd; echo bad >&2").dynamic("WORD", "hi").set("Working Directory", "/");
    let out = rig.set("Redirect Error Stream", true).set("Output MIME type", "text/plain").run();
    assert_eq!(out.one("success").text(), "hi\n/\nbad\n");
    assert_eq!(["command", "mime.type"].map(|it| out.one("success").attribute(it)), ["sh", "text/plain"]);
    assert_eq!(source("head -c 3000000 /dev/zero").run().one("success").content.len(), 3_000_000);
    let words = Rig::new(ExecuteProcess::DESCRIPTOR).dialect(Dialect::Cpp).set("schedule", "1 hour");
    assert_eq!(
        words.set("Command", "echo \"a  b\"").set("Command Arguments", "c").run().texts("success"),
        ["a  b c\n"]
    );
}

#[test]
fn a_failing_or_missing_program_is_a_fault() {
    source("echo broken >&2; exit 3").start().wait_for_fault("status 3 broken");
    Rig::new(ExecuteProcess::DESCRIPTOR).set("Command", "no-such").start().wait_for_fault("cannot run no-such");
    let running = filter("no-such", "").input("kept").start();
    running.wait_for_fault("cannot run no-such");
    assert_eq!(running.stop().ledger.queued, 1);
}

#[test]
fn batches_are_whole_lines_and_a_quiet_program_costs_nothing() {
    let running = source("printf 'a\\nb\\nhalf'; sleep 600").set("Batch Duration", "10 ms").start();
    assert_eq!(running.wait_for("success", 1).texts("success"), ["a\nb\n"]);
    running.wait_until_silent();
    assert_eq!(running.stop().ledger.accepted, 2);
}

fn assert_stop_kills(running: Running, id_file: &Path) -> u64 {
    let id = || std::fs::read_to_string(id_file).unwrap_or_default();
    running.wait_until("the grandchild runs", |_| id().ends_with('\n'));
    let queued = running.stop().ledger.queued;
    let is_dead =
        || std::fs::read_to_string(format!("/proc/{}/stat", id().trim())).map_or(true, |it| it.contains(") Z"));
    assert!((0..6000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        is_dead()
    }));
    queued
}

#[test]
fn what_a_program_started_ends_with_the_processor() {
    let dir = tempfile::tempdir().unwrap();
    let script = |name| format!("sleep 600 & echo $! >{}/{name} && wait", dir.path().display());
    assert_stop_kills(source(&script("a")).start(), &dir.path().join("a"));
    let running = filter("sh", &format!("-c;{}", script("b"))).input("x").start();
    assert_eq!(assert_stop_kills(running, &dir.path().join("b")), 1);
}

#[test]
fn large_content_streams_both_ways_beside_errors() {
    let content: Vec<u8> = (0..3_000_000u32).map(|it| (it % 251) as u8).collect();
    let out = filter("sh", "-c;head -c 200000 /dev/zero >&2 && cat").input(&content).input("").run();
    assert!(out.on("output stream").iter().map(|it| &it.content[..]).eq([&content[..], &[]]));
    assert_eq!(out.on("original")[0].attribute("execution.error").len(), 4000);
    assert_eq!(filter("head", "-c;1").input(&content).run().one("output stream").content, [0]);
}

#[test]
fn an_attribute_is_one_argument_and_never_code() {
    let value = "a;b \"c\"\n$(id)";
    let out = filter("printf", "[%s];${x};${none};\"p;q\"").input_with("", &[("x", value)]).run();
    assert_eq!(out.one("output stream").text(), format!("[{value}][][p;q]"));
    let numbered = [("command.argument.10", "${x}"), ("command.argument.2", "<%s>")];
    let rig = filter("printf", "").set("argumentsStrategy", "Dynamic Property Arguments").dynamic_all(&numbered);
    assert_eq!(rig.input_with("", &[("x", value)]).run().one("output stream").text(), format!("<{value}>"));
    assert!(filter("/bin/sh", "-ec;echo ${x}").problems().contains("run as code"));
    assert!(filter("timeout", "5;bash;-c;${x}").problems().contains("run as code"));
    assert_eq!(filter("sh", "-c;echo $1;sh;${x}").problems(), "");
    assert!(filter("${x}", "").problems().contains("must name a program"));
    let chosen = ["echo", "../bin/echo", "no-such"]
        .iter()
        .fold(filter("/bin/${x}", "hi"), |rig, it| rig.input_with(it, &[("x", it)]));
    let out = chosen.run();
    assert_eq!((out.texts("output stream").concat(), out.on("failure").len()), ("hi\n".into(), 2));
}

#[test]
fn a_refused_input_is_not_lost() {
    let rig = || filter("sh", "-c;echo part && echo why >&2 && exit 2").input("data");
    let out = rig().dialect(Dialect::Java).run();
    assert_eq!(["nonzero status", "original"].map(|it| out.one(it).text()), ["part\n", "data"]);
    assert_eq!(["status", "error"].map(|it| out.one("original").attribute(&format!("execution.{it}"))), ["2", "why\n"]);
    assert_eq!(rig().unwired("original").unwired("failure").run().dead_letters()[0].text(), "data");
    assert_eq!(filter("sleep", "600").set("Timeout", "20 ms").input("slow").run().texts("failure"), ["slow"]);
}

#[test]
fn the_output_can_go_to_an_attribute() {
    let dir = tempfile::tempdir().unwrap();
    let rig = filter("sh", "-c;cat && basename $PWD").set("Ignore STDIN", true).set("Max Attribute Length", 3);
    let rig =
        rig.set("Output Destination Attribute", "said").set("Working Directory", dir.path().join("${d}").display());
    let out = rig.input_with("body", &[("d", "north")]).input_with("out", &[("d", "..")]).run();
    assert_eq!((out.one("original").attribute("said"), out.one("original").text()), ("nor", "body".into()));
    assert_eq!(out.texts("failure"), ["out"]);
}
