//! TailFile and the ways in which logs are rotated.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::scratch::{Scratch, expect_lines, line, settled, wait_until_open};

fn logrotate(scratch: &Scratch, directives: &str) {
    let configuration = format!("{} {{\nrotate 9\n{directives}\n}}\n", scratch.text("a.log"));
    fs::write(scratch.path("rotate.conf"), configuration).unwrap();
    let output = Command::new("logrotate")
        .args(["--force", "--state", &scratch.text("rotate.state"), &scratch.text("rotate.conf")])
        .env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap()))
        .output()
        .expect("this test needs logrotate");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// Rotates three times each while running, held back and stopped, with files under and over a fingerprint's size.
fn follows_logrotate(directives: &str) {
    for step in [2, 100] {
        let scratch = Scratch::new();
        scratch.log("a.log", 0..step);
        let mut running = settled(&scratch.tail());
        let mut written = step;
        let mut rotate_thrice = || {
            for _ in 0..3 {
                scratch.log("a.log", written..written + step);
                logrotate(&scratch, directives);
                scratch.log("a.log", written + step..written + 2 * step);
                written += 2 * step;
            }
            written
        };
        running.wait_for("success", rotate_thrice());
        running.hold();
        let count = rotate_thrice();
        running.release();
        running.wait_for("success", count);
        running.restart_after(|| {
            rotate_thrice();
        });
        expect_lines(running, 0..written);
    }
}

#[test]
fn logrotate_renames() {
    follows_logrotate("create");
}

#[test]
fn logrotate_compresses() {
    follows_logrotate("nocreate\ncompress");
}

#[test]
fn logrotate_compresses_later() {
    follows_logrotate("create\ncompress\ndelaycompress\nextension .log");
}

#[test]
fn logrotate_copies_and_truncates() {
    follows_logrotate("copytruncate");
}

#[test]
fn logrotate_copies_truncates_and_compresses() {
    follows_logrotate("copytruncate\ncompress");
}

#[test]
fn logrotate_moves_to_another_directory() {
    follows_logrotate("create\ncompress\ndelaycompress\nolddir old\ncreateolddir");
}

#[test]
fn a_writer_may_stay_with_the_renamed_file() {
    let scratch = Scratch::new();
    let mut writer = scratch.open("a.log");
    let running = settled(&scratch.tail());
    scratch.rename("a.log", "a.log.1");
    scratch.log("a.log", 0..1);
    running.wait_for("success", 1);
    writeln!(writer, "{}", line(1)).unwrap();
    expect_lines(running, 0..2);
}

#[test]
fn the_last_line_of_a_rotated_file_needs_no_ending() {
    let scratch = Scratch::new();
    scratch.append("a.log", line(0));
    let running = settled(&scratch.tail());
    scratch.rename("a.log", "a.log.1");
    scratch.log("a.log", 1..2);
    expect_lines(running, 0..2);
}

#[test]
fn a_post_rollover_period_keeps_the_successor_waiting() {
    let scratch = Scratch::new();
    scratch.log("a.log", 0..1);
    let mut running = settled(&scratch.tail().set("Post-Rollover Tail Period", "1 hour"));
    scratch.rename("a.log", "a.log.1");
    scratch.log("a.log", 2..3);
    scratch.log("a.log.1", 1..2);
    running.wait_for("success", 2);
    running.restart();
    assert_eq!(running.settle().texts("success"), [line(0), line(1)]);
    running.restart_after(|| scratch.age("a.log.1", 2));
    expect_lines(running, 0..3);
}

#[test]
fn files_that_are_deleted_while_held_back_are_still_read() {
    let scratch = Scratch::new();
    let running = settled(&scratch.tail());
    running.hold();
    for file in 0..4 {
        scratch.log("a.log", file * 100..file * 100 + 100);
        wait_until_open(&running, &scratch, "a.log");
        scratch.remove("a.log");
    }
    running.release();
    running.wait_for("success", 400);
    running.wait_until("the deleted files are closed", |_| {
        let mut open = fs::read_dir("/proc/self/fd").unwrap().flatten().flat_map(|link| fs::read_link(link.path()));
        !open.any(|path| path.starts_with(scratch.path("")))
    });
    expect_lines(running, 0..400);
}

#[test]
fn a_restart_finds_the_file_under_any_name() {
    for (name, packed) in [("unrelated", false), ("below/other", false), ("below/other", true)] {
        let scratch = Scratch::new();
        scratch.log("a.log", 0..50);
        fs::create_dir(scratch.path("below")).unwrap();
        let mut running = settled(&scratch.tail());
        running.restart_after(|| {
            scratch.log("a.log", 50..60);
            scratch.rename("a.log", name);
            packed.then(|| scratch.gzip(name));
            scratch.log("a.log", 60..70);
        });
        expect_lines(running, 0..70);
    }
}

#[test]
fn a_pattern_names_the_files_in_between() {
    let scratch = Scratch::new();
    scratch.log("a.log", 0..2);
    let mut running = settled(&scratch.tail().set("Rolling Filename Pattern", "${filename}-*.bak"));
    running.restart_after(|| {
        for (name, numbers) in [("a-x.bak", 2..4), ("a-y.bak", 4..6)] {
            scratch.rename("a.log", name);
            scratch.log("a.log", numbers);
        }
    });
    expect_lines(running, 0..6);
}

#[test]
fn files_in_between_are_read_whatever_the_clock_said() {
    let scratch = Scratch::new();
    scratch.log("a.log", 0..2);
    let mut running = settled(&scratch.tail());
    running.restart_after(|| {
        scratch.rename("a.log", "a.log.2");
        scratch.log("a.log.1", 2..4);
        scratch.age("a.log.1", 400_000);
        scratch.log("a.log", 4..6);
    });
    running.settle();
    expect_lines(running, 0..6);
}

#[test]
fn a_selection_that_matches_rotated_names_reads_nothing_twice() {
    for copies in [false, true] {
        let scratch = Scratch::new();
        scratch.log("a.log", 0..50);
        let running = settled(&scratch.tail_all(r"a\.log.*"));
        for round in 1..4 {
            (1..round).rev().for_each(|age| scratch.rename(&format!("a.log.{age}"), &format!("a.log.{}", age + 1)));
            if copies {
                scratch.copy_and_truncate("a.log", "a.log.1")
            } else {
                scratch.rename("a.log", "a.log.1")
            }
            scratch.log("a.log", round * 50..round * 50 + 50);
            running.wait_for("success", round * 50 + 50);
        }
        expect_lines(running, 0..200);
    }
}

#[test]
fn follows_a_link_to_each_new_target_and_its_rotations() {
    let scratch = Scratch::new();
    let point_at = |target: &str| {
        symlink(target, scratch.path("new")).unwrap();
        scratch.rename("new", "a.log");
    };
    scratch.log("pod/first.log", 0..2);
    point_at("pod/first.log");
    let mut running = settled(&scratch.tail());
    scratch.log("pod/first.log", 2..4);
    scratch.rename("pod/first.log", "pod/first.log.1");
    scratch.log("pod/first.log", 4..6);
    running.wait_for("success", 6);
    scratch.log("pod/second.log", 6..8);
    point_at("pod/second.log");
    running.wait_for("success", 8);
    running.restart_after(|| {
        scratch.log("pod/second.log", 8..10);
        scratch.log("other/third.log", 10..12);
        point_at("other/third.log");
    });
    expect_lines(running, 0..12);
}

#[test]
fn a_writer_that_does_not_append_leaves_a_hole_that_is_skipped() {
    let scratch = Scratch::new();
    let mut writer = File::create(scratch.path("a.log")).unwrap();
    (0..5000).for_each(|number| writeln!(writer, "{}", line(number)).unwrap());
    let running = settled(&scratch.tail());
    scratch.copy_and_truncate("a.log", "a.log.1");
    writeln!(writer, "{}", line(5000)).unwrap();
    expect_lines(running, 0..5001);
}

/// Writing over the file is the sure way to get its inode again.
#[test]
fn a_new_file_with_the_old_inode_and_header_is_read_whole() {
    for (header, stopped) in [(1, false), (1, true), (500, false), (500, true)] {
        let (scratch, header) = (Scratch::new(), "time,".repeat(header));
        scratch.append("a.log", format!("{header}\n1,old\n"));
        let mut running = settled(&scratch.tail());
        let replace = || fs::write(scratch.path("a.log"), format!("{header}\n1,new\n2,new\n")).unwrap();
        if stopped {
            running.restart_after(replace)
        } else {
            replace()
        }
        assert_eq!(running.wait_for("success", 5).texts("success"), [&header, "1,old", &header, "1,new", "2,new"]);
    }
}

#[test]
fn rotated_files_with_the_same_header_are_each_read_once() {
    let (scratch, header) = (Scratch::new(), "time,".repeat(500));
    scratch.append("a.log", format!("{header}\n"));
    let mut running = settled(&scratch.tail());
    running.restart_after(|| {
        for (row, name) in [("1", "a.log.2"), ("2", "a.log.1")] {
            scratch.append("a.log", format!("{row}\n"));
            scratch.rename("a.log", name);
            scratch.gzip(name);
            scratch.append("a.log", format!("{header}\n"));
        }
    });
    running.settle();
    running.restart();
    assert_eq!(running.settle().texts("success"), [&header, "1", &header, "2", &header]);
}

#[test]
fn a_file_that_is_truncated_unread_is_a_gap() {
    let scratch = Scratch::new();
    let running = settled(&scratch.tail());
    running.hold();
    scratch.append("a.log", "never read\n");
    running.wait_until_silent();
    fs::write(scratch.path("a.log"), "next\n").unwrap();
    running.release();
    assert!(running.wait_for_fault("gap in").contains("11 bytes unread"));
    assert_eq!(running.wait_for("success", 1).texts("success"), ["next"]);
}

#[test]
fn a_file_that_is_deleted_during_a_stop_is_a_gap() {
    let scratch = Scratch::new();
    scratch.append("a.log", "one\n");
    let mut running = settled(&scratch.tail());
    running.restart_after(|| {
        scratch.remove("a.log");
        scratch.append("a.log", "next\n");
    });
    assert!(running.wait_for_fault("gap in").contains("after byte 4"));
    assert_eq!(running.wait_for("success", 2).texts("success"), ["one", "next"]);
}

#[test]
fn a_file_in_between_that_cannot_be_unpacked_is_a_gap() {
    for name in ["a.log.1.xz", "a.log.1.gz"] {
        let scratch = Scratch::new();
        scratch.log("a.log", 0..1);
        let mut running = settled(&scratch.tail());
        running.restart_after(|| {
            scratch.rename("a.log", "a.log.2");
            scratch.append(name, "packed in some other way");
            scratch.log("a.log", 1..2);
        });
        assert!(running.wait_for_fault("gap in").contains(name));
        running.wait_for("success", 2);
        running.restart();
        expect_lines(running, 0..2);
    }
}
