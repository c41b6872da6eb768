use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use weir_api::Dialect;
use weir_processors_files::GetFile;
use weir_testkit::{Rig, Running};

use crate::scratch::{Scratch, settled};

fn get(scratch: &Scratch) -> Rig {
    Rig::new(GetFile::DESCRIPTOR).set("Input Directory", scratch.text(""))
}

/// Each file holds its own name, and the first is the oldest.
fn with_files(names: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    for (name, hours) in names.iter().zip((1..=names.len() as u64).rev()) {
        scratch.append(name, name);
        scratch.age(name, hours);
    }
    scratch
}

fn wait_until_empty(running: &Running, scratch: &Scratch) {
    running.wait_until("the files are deleted", |_| scratch.names("").is_empty());
}

#[test]
fn takes_describes_and_deletes() {
    let scratch = with_files(&["x/y/b.csv", "a.csv"]);
    fs::set_permissions(scratch.path("a.csv"), PermissionsExt::from_mode(0o640)).unwrap();
    let outputs = get(&scratch).run();
    let [deep, top] = outputs.on("success") else { panic!("{outputs:?}") };
    let place = ["filename", "path", "absolute.path"].map(|name| deep.attribute(name));
    assert_eq!(place, ["b.csv", "x/y/", &scratch.text("x/y/")]);
    assert_eq!(["path", "file.permissions"].map(|name| top.attribute(name)), ["./", "rw-r-----"]);
    for time in ["file.creationTime", "file.lastModifiedTime", "file.lastAccessTime"] {
        assert_eq!(top.attribute(time).len(), "2024-02-03T04:05:06+0100".len());
    }
    assert!(!top.attribute("file.owner").is_empty() && !top.attribute("file.group").is_empty());
    assert_eq!((scratch.names(""), scratch.names("x/y")), (vec!["x".to_owned()], vec![]));
}

#[test]
fn leaves_what_the_filters_do_not_want() {
    let names = ["old.csv", ".hidden", ".git/x", "sub/b.txt", "c.csv"];
    for (property, value, taken) in [
        ("Batch Size", "1", "old.csv sub/b.txt c.csv"),
        ("File Filter", r".\.csv", "c.csv"),
        ("Path Filter", "s.*", "sub/b.txt"),
        ("Recurse Subdirectories", "false", "old.csv c.csv"),
        ("Ignore Hidden Files", "false", "old.csv .hidden .git/x sub/b.txt c.csv"),
        ("Minimum File Age", "90 min", "old.csv sub/b.txt"),
        ("Maximum File Age", "150 min", "sub/b.txt c.csv"),
        ("Minimum File Size", "8 B", "sub/b.txt"),
        ("Maximum File Size", "7 B", "old.csv c.csv"),
    ] {
        let scratch = with_files(&names);
        assert_eq!(get(&scratch).set(property, value).run().texts("success").join(" "), taken, "{property}");
        assert!(names.iter().all(|name| scratch.path(name).exists() != taken.contains(name)), "{property}");
    }
}

#[test]
fn a_power_cut_at_any_write_loses_no_file() {
    for writes in 0..6 {
        let scratch = with_files(&["small"]);
        let large = "0123456789".repeat(70_000);
        scratch.append(".large", &large);
        scratch.age(".large", 1);
        let mut running = settled(&get(&scratch).set("File Filter", "large"));
        running.block();
        running.disk().cut_power_after(writes * 2);
        scratch.rename(".large", "large");
        running.wait_until("the file is deleted or the disk has failed", |running| {
            !scratch.path("large").exists()
                || running.status().faults.iter().any(|it| !it.component.contains("collect"))
        });
        running.crash();
        running.unblock();
        running.settle();
        assert!(running.stop().texts("success") == [large], "{writes}");
        assert_eq!(scratch.names(""), ["small"]);
    }
}

#[test]
fn a_file_stays_until_its_item_is_safe() {
    let scratch = Scratch::new();
    let mut running = settled(&get(&scratch));
    running.block();
    running.disk().cut_power_after(0);
    scratch.append("a", "one");
    running.wait_until("the file is read", |running| running.status().ledger.accepted == 1);
    // Well past the time at which an acknowledgement forces a checkpoint.
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!(scratch.names(""), ["a"]);
    running.crash();
    running.block();
    wait_until_empty(&running, &scratch);
    running.crash();
    running.unblock();
    assert_eq!(running.settle().texts("success"), ["one"]);
}

#[test]
fn a_file_that_is_open_for_writing_is_left_until_it_is_closed() {
    let scratch = with_files(&["early"]);
    let early = scratch.open("early");
    let running = settled(&get(&scratch));
    let mut late = scratch.open("late");
    late.write_all(b"late").unwrap();
    scratch.append("whole", "whole");
    assert_eq!(running.wait_for("success", 1).texts("success"), ["whole"]);
    for (mut file, count) in [(early, 2), (late, 3)] {
        file.write_all(b" and more").unwrap();
        drop(file);
        running.wait_for("success", count);
    }
    wait_until_empty(&running, &scratch);
    assert_eq!(running.stop().texts("success"), ["whole", "early and more", "late and more"]);
}

#[test]
fn a_native_flow_takes_each_version_of_a_kept_file_once() {
    let scratch = with_files(&["a"]);
    let mut running = settled(&get(&scratch).set("Keep Source File", true));
    running.restart();
    running.settle();
    scratch.append("a", "b");
    running.wait_for("success", 2);
    assert_eq!(running.stop().texts("success"), ["a", "ab"]);
    assert_eq!(scratch.read("a"), "ab");
}

#[test]
fn an_imported_flow_takes_a_kept_file_again() {
    let scratch = with_files(&["a"]);
    let rig = get(&scratch).dialect(Dialect::Cpp).set("Keep Source File", true).set("schedule", "100 ms");
    let outputs = rig.start().wait_for("success", 2);
    assert_eq!(outputs.on("success")[1].text(), "a");
    assert_eq!(outputs.on("success")[1].get("file.owner"), None);
}

#[test]
fn waits_in_silence_for_directories_and_files() {
    let scratch = Scratch::new();
    let running = get(&scratch).set("Input Directory", scratch.text("in")).set("Polling Interval", "1 sec").start();
    running.wait_for_fault("waiting for the directory");
    scratch.append("in/new/deeper/empty", "");
    assert_eq!(running.wait_for("success", 1).one("success").attribute("path"), "new/deeper/");
    running.wait_until_silent();
    assert_eq!(scratch.names("in/new/deeper"), [""; 0]);
}
