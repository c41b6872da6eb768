//! `weir queue` and `--key-file`, on a data directory that the first release wrote.

use std::collections::BTreeMap;
use std::fs::{self, File};

use serde_json::{Value, json};
use weir_rig::{Process, Signal, wait_until};

use crate::{Desk, Finished, repository};

/// `data` has three items for `save`, the second of them large, a dead letter, and the state of `count`. Without its
/// schedule, as in `drain.yml`, the flow delivers them.
fn desk() -> Desk {
    let fixture = repository().join("agent/cli/tests/cli/format-1");
    let flow = fs::read_to_string(fixture.join("flow.yml")).unwrap();
    let desk = Desk::with_flow(&flow);
    desk.write("drain.yml", &flow.replace(", schedule: { cron: '0 0 0 29 2 ?' }", ""));
    desk.write("key", &"0123456789abcdef".repeat(4));
    desk.write("other.key", &"fedcba9876543210".repeat(4));
    ["data", "in"].iter().for_each(|name| fs::create_dir(desk.path(name)).unwrap());
    for entry in fs::read_dir(fixture.join("data")).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), desk.path("data").join(entry.file_name())).unwrap();
    }
    desk
}

fn large() -> String {
    format!(r#"{{"reading": 2, "padding": "{}"}}"#, "x".repeat(600_000))
}

impl Desk {
    fn line(&self, words: &str) -> Finished {
        self.weir(&Vec::from_iter(words.split(' ')))
    }

    fn start(&self, words: &str) -> Process {
        let agent = Process::spawn(&mut self.command(&Vec::from_iter(words.split(' '))), &self.path("log"));
        wait_until("the agent runs", || agent.log().contains("with its data in"));
        agent
    }

    fn files(&self, directory: &str) -> BTreeMap<String, Vec<u8>> {
        let entries = fs::read_dir(self.path(directory)).unwrap().map(Result::unwrap);
        entries.map(|it| (it.file_name().into_string().unwrap(), fs::read(it.path()).unwrap())).collect()
    }

    fn ledger(&self) -> Value {
        self.line("status --data-dir data --json").json()["ledger"].take()
    }

    #[track_caller]
    fn assert_delivers(&self, options: &str) {
        self.line(&format!("run drain.yml --until-idle {options}")).succeeds();
        let saved = ["1.json", "2.json", "3.json"].map(|name| fs::read_to_string(self.path("out").join(name)).unwrap());
        assert!(saved == [r#"{"reading": 994.44}"#, &large(), r#"{"reading": 3}"#]);
    }
}

#[test]
fn a_directory_of_format_1_opens_whole() {
    let desk = desk();
    desk.line("queue verify --data-dir data").succeeds();
    let letter = desk.line("queue peek dead-letters --data-dir data --json").json();
    assert_eq!([&letter["content"], &letter["attributes"]["dead.letter.processor"]], ["not json", "parse"]);
    desk.write("in/new", r#"{"reading": 4}"#);
    desk.assert_delivers("--data-dir data");
    assert!(desk.path("out/4.json").exists(), "the count goes on from its state");
    let ledger = desk.ledger();
    assert_eq!([&ledger["accepted"], &ledger["delivered"], &ledger["dead_lettered"]], [5, 4, 1]);
}

#[test]
fn looking_gives_the_same_on_a_running_and_a_stopped_agent_and_changes_nothing() {
    let desk = desk();
    let look = || {
        let lines = ["list", "list --json", "peek save --bytes 12", "peek save --skip 1 --raw", "verify --json"];
        lines.map(|line| desk.line(&format!("queue {line} --data-dir data")).succeeds().out)
    };
    let agent = desk.start("run flow.yml --data-dir data");
    let running = look();
    assert!(agent.end(Signal::SIGTERM).success());
    let files = desk.files("data");
    assert!(look() == running && desk.files("data") == files);
    let [list, _, peek, raw, _] = running;
    assert!(list.contains("count.success -> save") && list.contains("invalid JSON"), "{list}");
    assert!(peek.contains("reading: 994.44") && peek.contains(r#"> {"reading": ..."#), "{peek}");
    assert!(raw == large());
    desk.line("queue peek svae --data-dir data").fails_with("there is no queue `svae`, only `count.success -> save`");
}

#[test]
fn a_backlog_leaves_a_running_agent_for_a_new_directory() {
    let desk = desk();
    let _agent = desk.start("run flow.yml --data-dir data");
    let export = desk.line("queue export stick --remove --data-dir data --json").succeeds().json();
    assert_eq!([&export["items"], &export["removed"]], [4, 4]);
    assert_eq!(desk.ledger()["dropped"], json!({ "exported": 4 }));
    desk.line("queue export stick --data-dir data").fails_with("stick exists already");
    assert!(desk.line("queue verify stick").succeeds().out.contains("No damage"));
    for (items, skipped) in [(4, 0), (0, 4)] {
        let import = desk.line("queue import stick --data-dir new --json").json();
        assert_eq!(import, json!({ "items": items, "skipped": skipped, "parked": 0 }));
    }
    desk.assert_delivers("--data-dir new");
}

#[test]
fn purge_asks_first() {
    let desk = desk();
    let purge = |answer: &str| {
        desk.write("answer", answer);
        let mut command = desk.command(&["queue", "purge", "dead-letters", "--data-dir", "data"]);
        Finished::of(command.stdin(File::open(desk.path("answer")).unwrap()))
    };
    ["", "\n", "no\n"].iter().for_each(|answer| purge(answer).fails_with("nothing was purged"));
    assert!(purge("Y\n").succeeds().log.contains("Delete 1 item"));
    desk.weir(&["queue", "purge", "count.success -> save", "--yes", "--data-dir", "data"]).succeeds();
    assert_eq!(desk.ledger()["dropped"], json!({ "purged": 4 }));
    assert!(desk.files("data").keys().all(|name| !name.ends_with(".blob")));
}

#[test]
fn a_stopped_agent_s_dead_letters_are_replayed_to_the_flow_that_ran_last() {
    let desk = desk();
    let unknown = desk.line("queue replay --data-dir data");
    assert!(unknown.code == Some(1) && unknown.out.contains("name one with --to"), "{}", unknown.out);
    desk.line("run drain.yml --until-idle --data-dir data").succeeds();
    assert_eq!(desk.line("queue replay --data-dir data").succeeds().out, "Replayed 1 item\n");
    assert_eq!(desk.line("queue peek parse --raw --data-dir data").out, "not json");
    desk.line("queue replay parse --data-dir data").fails_with("name another queue with --to");
    desk.line("queue replay parse --to save --data-dir data").succeeds();
    desk.line("run drain.yml --until-idle --data-dir data").succeeds();
    assert_eq!(desk.files("out")["b"], b"not json");
}

#[test]
fn a_damaged_export_or_a_foreign_directory_changes_nothing() {
    let desk = desk();
    desk.line("queue export stick --data-dir data").succeeds();
    let (sound, before) = (fs::read(desk.path("stick")).unwrap(), desk.files("data"));
    let mut flipped = sound.clone();
    *flipped.last_mut().unwrap() ^= 1;
    for (bytes, message) in
        [(&flipped[..], "is damaged"), (&sound[..sound.len() - 1], "cut short"), (b"a,b", "not an export")]
    {
        fs::write(desk.path("bad"), bytes).unwrap();
        let lines = ["queue verify bad", "queue import bad --data-dir data", "queue import bad --data-dir new"];
        lines.iter().for_each(|line| desk.line(line).fails_with(message));
    }
    assert!(desk.files("data") == before && !desk.path("new").exists());

    desk.write("in/2024.log", "someone's log");
    for line in ["list", "verify", "import stick", "purge dead-letters --yes"] {
        desk.line(&format!("queue {line} --data-dir in")).fails_with("in is not a data directory of weir");
    }
    assert_eq!(desk.files("in").len(), 1);

    desk.write("data/0000000001.blob", "");
    let verify = desk.line("queue verify --data-dir data --json");
    assert_eq!(verify.json()["queues"][0], json!({ "name": "count.success -> save", "sound": 2, "damaged": 1 }));
    assert_eq!(verify.code, Some(1));
}

#[test]
fn a_key_encrypts_an_old_directory_and_its_exports() {
    let desk = desk();
    let is_plain =
        |bytes: &Vec<u8>| ["994.44", "not json", "number"].iter().any(|it| String::from_utf8_lossy(bytes).contains(it));
    assert!(desk.files("data").values().any(is_plain));
    desk.line("queue list --data-dir data --key-file key").fails_with("the store is not encrypted");
    desk.write("short", "secret");
    desk.line("run flow.yml --data-dir data --key-file short").fails_with("a key has 32 to 4096 random bytes");

    let agent = desk.start("run flow.yml --data-dir data --key-file key");
    wait_until("the old files are encrypted", || agent.log().contains("all files are encrypted"));
    desk.line("queue export stick --data-dir data").fails_with("give --key-file");
    desk.line("queue export stick --data-dir data --key-file other.key").fails_with("another key");
    desk.line("queue export stick --data-dir data --key-file key").succeeds();
    assert!(desk.line("queue export plain --plain --data-dir data").out.contains("not encrypted"));
    assert!(agent.end(Signal::SIGTERM).success());

    let files = desk.files("data");
    assert!(!files.values().any(is_plain));
    for line in
        ["run flow.yml --data-dir data", "status --data-dir data", "queue list --data-dir data", "queue verify stick"]
    {
        desk.line(line).fails_with("is encrypted, and no key file was given");
        desk.line(&format!("{line} --key-file other.key")).fails_with("is encrypted with another key");
    }
    assert!(desk.files("data") == files);
    desk.line("queue verify plain").succeeds();
    desk.assert_delivers("--data-dir data --key-file key");
    fs::remove_dir_all(desk.path("out")).unwrap();
    desk.line("queue import stick --export-key-file key --data-dir new --key-file other.key").succeeds();
    desk.assert_delivers("--data-dir new --key-file other.key");
}
