use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use weir_api::Dialect;
use weir_processors_files::PutFile;
use weir_testkit::Rig;

use crate::scratch::Scratch;

fn put(scratch: &Scratch, files: &[(&str, &str)]) -> Rig {
    let rig = Rig::new(PutFile::DESCRIPTOR).set("Directory", scratch.text("out"));
    files.iter().fold(rig, |rig, (name, content)| rig.input_with(content, &[("filename", name)]))
}

#[test]
fn writes_files_and_leaves_nothing_else() {
    let (scratch, large) = (Scratch::new(), "0123456789".repeat(200_000));
    let outputs = put(&scratch, &[("a", "one"), ("./empty", ""), ("x/y/large", &large)]).run();
    assert_eq!(outputs.on("success").len(), 3);
    assert_eq!(scratch.names("out"), ["a", "empty", "x"]);
    assert!(["out/a", "out/empty", "out/x/y/large"].map(|name| scratch.read(name)) == ["one", "", &large]);
}

#[test]
fn resolves_conflicts_with_files_and_within_a_batch() {
    for (strategy, failed, content) in
        [("fail", "new 2", ["old", "1"]), ("ignore", "", ["old", "1"]), ("replace", "", ["new", "2"])]
    {
        let scratch = Scratch::new();
        scratch.append("out/a", "old");
        let files = [("a", "old"), ("a", "new"), ("b", "1"), ("b", "2")];
        let outputs = put(&scratch, &files).set("Conflict Resolution Strategy", strategy).run();
        assert_eq!(outputs.texts("failure").join(" "), failed, "{strategy}");
        assert_eq!(["out/a", "out/b"].map(|name| scratch.read(name)), content, "{strategy}");
        assert_eq!(scratch.names("out"), ["a", "b"]);
    }
}

#[test]
fn a_reader_never_sees_part_of_a_file() {
    let scratch = Scratch::new();
    let versions = ["a", "b"].map(|letter| letter.repeat(300_000));
    scratch.append("out/file", &versions[0]);
    let running = put(&scratch, &[]).set("Conflict Resolution Strategy", "replace").start();
    for round in 1..10 {
        running.feed_with(&versions[round % 2], &[("filename", "file")]);
        running.wait_until("the file is replaced", |_| {
            let found = scratch.read("out/file");
            assert!(versions.contains(&found));
            found == versions[round % 2]
        });
    }
}

#[test]
fn no_name_leaves_the_directory_and_a_bad_one_holds_up_no_other() {
    let scratch = Scratch::new();
    scratch.append("outside/kept", "kept");
    scratch.append("out/file", "");
    symlink("../outside", scratch.path("out/link")).unwrap();
    symlink("../outside/kept", scratch.path("out/alias")).unwrap();
    let (absolute, long) = (scratch.text("outside/x"), "x".repeat(300));
    let bad = ["../x", "a/../../x", &absolute, "link/x", "link/new/x", "", ".", "..", "a/", "a\0b", &long, "file/x"];
    let files: Vec<_> = bad.iter().map(|name| (*name, "bad")).chain([("alias", "good")]).collect();
    let outputs = put(&scratch, &files).set("Conflict Resolution Strategy", "replace").run();
    assert_eq!((outputs.on("failure").len(), outputs.one("success").text()), (bad.len(), "good".into()));
    assert_eq!(scratch.names(""), ["out", "outside"]);
    assert_eq!(scratch.names("out"), ["alias", "file", "link"]);
    assert_eq!((scratch.names("outside"), scratch.read("outside/kept")), (vec!["kept".into()], "kept".into()));
}

#[test]
fn an_attribute_chooses_a_directory_but_cannot_climb() {
    let scratch = Scratch::new();
    let rig = put(&scratch, &[]).set("Directory", scratch.text("out/${site}"));
    let rig = ["north", "..", "a/../.."].iter().fold(rig, |rig, site| rig.input_with(site, &[("site", site)]));
    assert_eq!(rig.run().texts("failure"), ["..", "a/../.."]);
    assert_eq!((scratch.names(""), scratch.names("out/north").len()), (vec!["out".into()], 1));
}

#[test]
fn sets_permissions_owner_and_time() {
    let scratch = Scratch::new();
    let own = scratch.path("").metadata().unwrap();
    let rig = put(&scratch, &[("a", "")]).set("Permissions", "rw-r-----").set("Owner", own.uid());
    rig.set("Group", own.gid()).set("Last Modified Time", "2001-09-09T02:46:40+0100").run();
    let [file, directory] = ["out/a", "out"].map(|name| scratch.path(name).metadata().unwrap());
    assert_eq!((file.mode() & 0o7777, directory.mode() & 0o777, file.mtime()), (0o640, 0o750, 1_000_000_000));

    put(&scratch, &[("sub/b", "")]).dialect(Dialect::Cpp).set("Directory Permissions", "0711").run();
    assert_eq!(scratch.path("out/sub").metadata().unwrap().mode() & 0o777, 0o711);
    assert!(put(&scratch, &[]).set("Permissions", "rwz").problems().contains("octal"));
}

#[test]
fn waits_for_a_missing_directory_and_for_room_in_it() {
    let scratch = Scratch::new();
    let rig = put(&scratch, &[("a", "1"), ("b", "2")]).unwired("failure").set("yield", "10 ms");
    let running = rig.set("Create Missing Directories", false).set("Maximum File Count", 1).start();
    running.wait_for_fault("does not exist");
    fs::create_dir(scratch.path("out")).unwrap();
    running.wait_for_fault("Maximum File Count");
    assert_eq!(scratch.names("out"), ["a"]);
    scratch.remove("out/a");
    assert_eq!(running.wait_for("success", 2).texts("success"), ["1", "2"]);
}
