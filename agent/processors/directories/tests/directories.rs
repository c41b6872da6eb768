use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, SystemTime};

use tempfile::tempdir;
use weir_processors_directories::{COMPONENTS, FetchFile, ListFile};
use weir_processors_json::JsonRecordSetWriter;
use weir_testkit::{Outputs, Rig, Running};

/// Moves a file in whose content is its name, and whose time is `seconds` after 1970.
fn plant(directory: &Path, name: &str, seconds: u64) {
    let (hidden, path) = (directory.join(".new"), directory.join(name));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&hidden, name).unwrap();
    File::open(&hidden).unwrap().set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
    fs::rename(hidden, path).unwrap();
}

fn list(directory: &Path) -> Rig {
    Rig::new(ListFile::DESCRIPTOR).set("Input Directory", directory.display())
}

fn fetch(directory: &Path, name: &str) -> Rig {
    Rig::new(FetchFile::DESCRIPTOR)
        .set("penalty", "1 ms")
        .input_with("", &[("absolute.path", directory.to_str().unwrap()), ("filename", name)])
}

fn names(outputs: &Outputs) -> Vec<&str> {
    outputs.on("success").iter().map(|item| item.attribute("filename")).collect()
}

#[test]
fn lists_ties_latecomers_and_files_from_the_future_once_each() {
    for strategy in ["Tracking Timestamps", "entities", "Time Window"] {
        let directory = tempdir().unwrap();
        let path = directory.path();
        plant(path, "future", 4_000_000_000);
        plant(path, "first", 1000);
        let mut running = list(path).set("Listing Strategy", strategy).set("et-state-cache", "cache").start();
        running.wait_for("success", 2);
        plant(path, "tie", 1000);
        running.wait_for("success", 3);
        running.restart_after(|| plant(path, "sub/late", 5));
        running.wait_for("success", 4);
        plant(path, "first", 999);
        running.wait_for("success", 5);
        assert_eq!(names(&running.settle()), ["first", "future", "tie", "late", "first"], "{strategy}");
    }
}

#[test]
fn describes_and_filters() {
    let directory = tempdir().unwrap();
    for name in ["a/kept.csv", "a/other.txt", "a/.hidden.csv", "b/elsewhere.csv"] {
        plant(directory.path(), name, 1000);
    }
    let rig = || list(directory.path()).set("File Filter", r".*\.csv").set("Path Filter", "a");
    let outputs = rig().run();
    let item = outputs.one("success");
    assert_eq!(["filename", "path", "file.size"].map(|name| item.attribute(name)), ["kept.csv", "a/", "10"]);
    assert!(item.get("file.owner").is_some());
    assert_eq!(rig().set("Include File Attributes", false).run().one("success").get("file.owner"), None);
    assert!(rig().set("Maximum File Age", "1 day").run().on("success").is_empty());
}

#[test]
fn the_first_listing_may_be_limited_to_a_window() {
    let directory = tempdir().unwrap();
    plant(directory.path(), "old", 1000);
    fs::write(directory.path().join("new"), "").unwrap();
    let rig = list(directory.path()).set("Listing Strategy", "entities").set("et-initial-listing-target", "window");
    let mut running = rig.start();
    running.settle();
    running.restart_after(|| plant(directory.path(), "late", 1000));
    assert_eq!(names(&running.settle()), ["new", "late"]);
}

#[test]
fn without_tracking_every_run_lists_all() {
    let directory = tempdir().unwrap();
    plant(directory.path(), "a", 1000);
    let running = list(directory.path()).set("Listing Strategy", "No Tracking").set("schedule", "10 ms").start();
    assert_eq!(names(&running.wait_for("success", 3))[..3], ["a"; 3]);
}

#[test]
fn writes_many_pages_as_records() {
    let directory = tempdir().unwrap();
    (0..6000).for_each(|number| drop(File::create(directory.path().join(number.to_string())).unwrap()));
    let mut running = list(directory.path()).service("Record Writer", JsonRecordSetWriter::DESCRIPTOR, &[]).start();
    running.settle();
    running.restart();
    let outputs = running.settle();
    let counts = outputs.on("success").iter().map(|item| item.attribute("record.count").parse::<usize>().unwrap());
    assert_eq!((outputs.on("success").len(), counts.sum()), (2, 6000));
    assert!(outputs.texts("success")[0].contains(r#""directory":false,"size":0,"lastModified":"#));
}

#[test]
fn fetches_or_says_why_not() {
    let directory = tempdir().unwrap();
    plant(directory.path(), "in/a", 1);
    plant(directory.path(), "secret", 1);
    let inside = directory.path().join("in");
    assert_eq!(fetch(&inside, "a").run().texts("success"), ["in/a"]);
    assert_eq!(fetch(&inside, "b").run().routes(), ["not.found"]);
    assert_eq!(fetch(&inside, "../secret").run().routes(), ["failure"]);
    assert_eq!(fetch(directory.path(), "in").run().routes(), ["failure"]);
    assert!(fetch(&inside, "a").set("Completion Strategy", "Move File").problems().contains("required"));
}

#[test]
fn moves_by_each_conflict_strategy() {
    for (strategy, route, stays, content, count) in [
        ("Rename", "success", false, "done/a", 2),
        ("Replace File", "success", false, "a", 1),
        ("Keep Existing", "success", false, "done/a", 1),
        ("Fail", "failure", true, "done/a", 1),
    ] {
        let directory = tempdir().unwrap();
        let (path, done) = (directory.path(), directory.path().join("done"));
        plant(path, "a", 1);
        plant(path, "done/a", 1);
        let rig = fetch(path, "a").set("Completion Strategy", "Move File").set("Move Conflict Strategy", strategy);
        assert_eq!(rig.set("Move Destination Directory", done.display()).run().routes(), [route]);
        assert_eq!(path.join("a").exists(), stays, "{strategy}");
        assert_eq!((&*fs::read_to_string(done.join("a")).unwrap(), done.read_dir().unwrap().count()), (content, count));
    }
}

#[test]
fn waits_for_the_writer_of_a_file_that_it_will_delete() {
    let directory = tempdir().unwrap();
    let mut file = File::create(directory.path().join("a")).unwrap();
    let mut running = fetch(directory.path(), "a").set("Completion Strategy", "Delete File").start();
    running.wait_for_fault("still being written");
    file.write_all(b"whole").unwrap();
    drop(file);
    assert_eq!(running.settle().texts("success"), ["whole"]);
    assert!(!directory.path().join("a").exists());
}

#[test]
fn power_cuts_lose_no_deleted_file() {
    let directory = tempdir().unwrap();
    let flow = format!(
        "processors:
          list: {{ type: ListFile, input_directory: {:?} }}
          fetch: {{ type: FetchFile, from: list, completion_strategy: Delete File }}
          success: {{ type: Collect, from: fetch }}",
        directory.path()
    );
    let mut running = Running::flow(&flow, COMPONENTS);
    running.block();
    for round in 0..4 {
        let name = round.to_string();
        let accepted = running.status().ledger.delivered;
        plant(directory.path(), &name, 1);
        running.wait_until("the file is fetched or gone", |running| match round % 2 {
            0 => !directory.path().join(&name).exists(),
            _ => running.status().ledger.delivered > accepted,
        });
        running.crash();
    }
    running.unblock();
    let mut texts = running.settle().texts("success");
    texts.sort();
    assert_eq!(texts, ["0", "1", "2", "3"]);
    assert_eq!(directory.path().read_dir().unwrap().count(), 0);
}
