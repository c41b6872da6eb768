//! Archives are read back by `tar`, `unzip` and Java's `jar`, which reads a ZIP file as a stream, as NiFi does.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use tempfile::TempDir;
use weir_testkit::Output;

use super::{MIN_ENTRIES, noise, rig};

/// Runs a command in a new folder, with the archive there as `archive` and on standard input.
fn unpack(archive: &Output, command: &[&str]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("archive");
    fs::write(&path, &archive.content).unwrap();
    let mut tool = Command::new(command[0]);
    tool.args(&command[1..]).current_dir(&folder).env("LC_ALL", "C.UTF-8").stdin(File::open(path).unwrap());
    let ended = tool.output().expect("tests/install-packages installs the tool");
    assert!(ended.status.success() && ended.stderr.is_empty(), "{ended:?}");
    folder
}

#[test]
fn other_tools_read_the_archives() {
    let long_name = "long-".repeat(40);
    let files = [("größe.txt", b"994.440\r\n".to_vec()), ("empty", Vec::new()), (&long_name, noise(1, 700_000))];
    let zip_readers: &[&[&str]] = &[&["unzip", "-q", "archive"], &["jar", "x"]];
    let rows = [
        ("TAR", 1, "application/tar", &[&["tar", "xmf", "archive"][..]][..]),
        ("ZIP", 0, "application/zip", zip_readers),
        ("ZIP", 9, "application/zip", zip_readers),
    ];
    for (format, level, mime_type, commands) in rows {
        let rig = rig(&[("Merge Format", format), ("Keep Path", "true"), (MIN_ENTRIES, "3")]);
        let feed = |rig: weir_testkit::Rig, (name, content): &(&str, Vec<u8>)| {
            rig.input_with(content, &[("filename", name), ("path", "/logs/./today")])
        };
        let out = files.iter().fold(rig.set("Compression Level", level), feed).run();
        assert_eq!(out.one("merged").attribute("mime.type"), mime_type);
        for command in commands {
            let folder = unpack(out.one("merged"), command);
            for (name, content) in &files {
                assert!(fs::read(folder.path().join("logs/today").join(name)).unwrap() == *content, "{command:?}");
            }
        }
    }
}

#[test]
fn a_tar_entry_has_its_mode_and_time() {
    let time = ("file.lastModifiedTime", "2026-03-02T08:15:00+0100");
    let attributes = [("filename", "run"), ("path", "left/out"), ("tar.permissions", "750"), time];
    let out = rig(&[("Merge Format", "TAR")]).input_with("", &attributes).run();
    let metadata = unpack(out.one("merged"), &["tar", "xpf", "archive"]).path().join("run").metadata().unwrap();
    assert_eq!((metadata.mode() & 0o777, metadata.mtime()), (0o750, 1_772_435_700));
}

#[test]
fn an_item_with_a_bad_name_fails_alone() {
    for (format, failed, count) in [("TAR", "../up|.", "3"), ("ZIP", "../up|a|.", "2")] {
        let rig = rig(&[("Merge Format", format), (MIN_ENTRIES, "5")]);
        let feed = |rig: weir_testkit::Rig, name| rig.input_with(name, &[("filename", name)]);
        let out = ["../up", "a", "a", ".", "b"].into_iter().fold(rig, feed).run();
        assert_eq!(out.texts("failure").join("|"), failed);
        assert_eq!(out.one("merged").attribute("merge.count"), count);
        assert_eq!(out.on("original").len().to_string(), count);
    }
}
