use std::cell::Cell;
use std::io::Write;
use std::process::{Command, Stdio};

use tempfile::TempDir;
use weir_processors_system::ConsumeJournald;
use weir_testkit::Rig;

struct Journal {
    dir: TempDir,
    /// The boot, and the second of the last entry.
    clock: Cell<(u64, u64)>,
}

impl Journal {
    fn new() -> Self {
        Self { dir: tempfile::tempdir().unwrap(), clock: Cell::new((1, 1_700_000_000)) }
    }

    fn add<T: AsRef<[u8]>>(&self, messages: impl IntoIterator<Item = T>) {
        let mut writer = Command::new("/usr/lib/systemd/systemd-journal-remote");
        writer.arg("-o").arg(self.dir.path().join("system.journal")).arg("-").stdin(Stdio::piped());
        let mut writer = writer.stderr(Stdio::null()).spawn().expect("tests/install-packages has been run");
        let mut input = writer.stdin.take().unwrap();
        for message in messages {
            self.clock.update(|(boot, second)| (boot, second + 1));
            let ((boot, second), message) = (self.clock.get(), message.as_ref());
            let head = format!(
                "__REALTIME_TIMESTAMP={second}000250\n__MONOTONIC_TIMESTAMP={second}\n_BOOT_ID={boot:032x}\n\
                 _HOSTNAME=gate\nSYSLOG_IDENTIFIER=pump\n_PID=7\nMESSAGE\n"
            );
            input
                .write_all(&[head.as_bytes(), &(message.len() as u64).to_le_bytes(), message, b"\n\n"].concat())
                .unwrap();
        }
        drop(input);
        assert!(writer.wait().unwrap().success());
    }

    fn rig(&self) -> Rig {
        Rig::new(ConsumeJournald::DESCRIPTOR).set("Journal Directory", self.dir.path().display())
    }

    fn raw(&self) -> Rig {
        self.rig().set("Payload Format", "Raw")
    }
}

#[test]
fn old_entries_become_syslog_lines_or_stay_raw() {
    let journal = Journal::new();
    journal.add([&b"started"[..], b"two\nlines \xFF", &[b'x'; 1_100_000]]);
    let out = journal.rig().set("Process Old Messages", true).run();
    assert_eq!(out.on("success")[0].text(), "11/14/23 22:13:21 UTC gate pump[7]: started");
    assert_eq!(
        ["MESSAGE", "_PID", "__CURSOR"].map(|it| out.on("success")[0].get(it)),
        [Some("started"), Some("7"), None]
    );
    let out = journal.raw().set("Process Old Messages", true).set("Timestamp Format", "ISO").run();
    let [_, binary, large] = out.on("success") else { panic!("there are three entries") };
    assert_eq!((&binary.content[..], binary.get("MESSAGE")), (&b"two\nlines \xFF"[..], None));
    assert_eq!(binary.attribute("timestamp"), "2023-11-14T22:13:22.000250+00:00");
    assert_eq!((large.content.len(), large.attribute("journal.truncated")), (1 << 20, "true"));
    assert!(journal.rig().set("Timestamp Format", "%!").problems().contains("Timestamp Format"));
}

#[test]
fn it_follows_in_silence_and_goes_on_after_a_restart_and_a_boot() {
    let journal = Journal::new();
    journal.add(["old", "older"]);
    let mut running = journal.raw().start();
    running.settle();
    running.wait_until_silent();
    journal.add(["a"]);
    running.wait_for("success", 1);
    running.settle();
    running.restart_after(|| {
        journal.add(["b"]);
        journal.clock.update(|(_, second)| (2, second));
        journal.add(["c"]);
    });
    running.wait_for("success", 3);
    journal.add(["d"]);
    assert_eq!(running.wait_for("success", 4).texts("success"), ["a", "b", "c", "d"]);
}

#[test]
fn a_power_cut_neither_loses_nor_repeats_queued_entries() {
    let (journal, numbers) = (Journal::new(), (0..2000).map(|it| it.to_string()));
    journal.add(["old"]);
    let mut running = journal.raw().set("Batch Size", 50).start();
    running.settle();
    running.restart();
    running.block();
    journal.add(numbers.clone());
    let checkpoints = running.status().store.checkpoints;
    running.wait_until("some are stored", |it| it.status().store.checkpoints > checkpoints);
    running.crash();
    running.unblock();
    assert!(running.wait_for("success", 2000).texts("success").into_iter().eq(numbers));
}

#[test]
fn a_journal_that_was_lost_at_a_boot_with_an_early_clock_is_read_from_its_start() {
    let journal = Journal::new();
    journal.add(["a"]);
    let mut running = journal.raw().set("Process Old Messages", true).start();
    running.settle();
    running.restart_after(|| {
        std::fs::remove_file(journal.dir.path().join("system.journal")).unwrap();
        journal.clock.set((2, 1000));
        journal.add(["b", "c"]);
    });
    running.wait_for_fault("no longer has");
    assert_eq!(running.wait_for("success", 3).texts("success"), ["a", "b", "c"]);
}

#[test]
fn an_empty_journal_is_followed_and_a_missing_one_is_a_fault() {
    let journal = Journal::new();
    let mut running = journal.raw().start();
    running.settle();
    journal.add(["first"]);
    assert_eq!(running.wait_for("success", 1).texts("success"), ["first"]);
    let missing =
        Rig::new(ConsumeJournald::DESCRIPTOR).set("Journal Directory", journal.dir.path().join("no").display());
    missing.start().wait_for_fault("journalctl ended with status 1");
}
