//! A directory to work in, and what programs do to their logs.

use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use flate2::Compression;
use flate2::write::GzEncoder;
use weir_processors_files::TailFile;
use weir_testkit::{Rig, Running};

pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn text(&self, name: &str) -> String {
        self.path(name).display().to_string()
    }

    pub fn open(&self, name: &str) -> File {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        File::options().create(true).append(true).open(self.path(name)).unwrap()
    }

    pub fn append(&self, name: &str, bytes: impl AsRef<[u8]>) {
        self.open(name).write_all(bytes.as_ref()).unwrap();
    }

    /// Appends the numbered lines.
    pub fn log(&self, name: &str, numbers: Range<usize>) {
        self.append(name, numbers.map(|number| line(number) + "\n").collect::<String>());
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    pub fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    pub fn copy_and_truncate(&self, from: &str, to: &str) {
        fs::copy(self.path(from), self.path(to)).unwrap();
        self.open(from).set_len(0).unwrap();
    }

    pub fn gzip(&self, name: &str) {
        let mut packer = GzEncoder::new(self.open(&format!("{name}.gz")), Compression::fast());
        packer.write_all(&fs::read(self.path(name)).unwrap()).unwrap();
        packer.finish().unwrap().set_modified(self.path(name).metadata().unwrap().modified().unwrap()).unwrap();
        self.remove(name);
    }

    pub fn age(&self, name: &str, hours: u64) {
        self.open(name).set_modified(SystemTime::now() - Duration::from_secs(hours * 3600)).unwrap();
    }

    /// All names in a directory, hidden ones too.
    pub fn names(&self, directory: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(directory)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Tails `a.log`.
    pub fn tail(&self) -> Rig {
        Rig::new(TailFile::DESCRIPTOR).set("File to Tail", self.text("a.log"))
    }

    pub fn tail_all(&self, pattern: &str) -> Rig {
        Rig::new(TailFile::DESCRIPTOR).set("Base Directory", self.text("")).set("Files to Tail", pattern)
    }
}

pub fn line(number: usize) -> String {
    format!("line {number:06} of the pump's log")
}

/// Starts, and takes what is there.
pub fn settled(rig: &Rig) -> Running {
    let mut running = rig.start();
    running.settle();
    running
}

/// Checks that the numbered lines come once each and in order, that a restart adds none, and that nothing is reported.
#[track_caller]
pub fn expect_lines(mut running: Running, numbers: Range<usize>) {
    running.wait_for("success", numbers.len());
    assert_eq!(faults(&running), [""; 0]);
    running.restart();
    running.settle();
    assert_eq!(faults(&running), [""; 0]);
    assert_eq!(running.stop().texts("success"), numbers.map(line).collect::<Vec<_>>());
}

pub fn faults(running: &Running) -> Vec<String> {
    running
        .status()
        .faults
        .into_iter()
        .filter(|fault| fault.component == "subject")
        .map(|fault| fault.message)
        .collect()
}

/// Waits until the agent has the file open.
pub fn wait_until_open(running: &Running, scratch: &Scratch, name: &str) {
    let path = scratch.path(name).canonicalize().unwrap();
    running.wait_until("the file is open", |_| {
        fs::read_dir("/proc/self/fd")
            .unwrap()
            .flatten()
            .any(|link| fs::read_link(link.path()).is_ok_and(|to| to == path))
    });
}
