use std::env;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use tempfile::TempDir;
use weir_rig::command;

/// A tmpfs in a mount namespace of its own, which ends with the test.
pub struct SmallDisk {
    /// Keeps the namespace for as long as its standard input is open.
    keeper: Child,
    pub path: PathBuf,
    _mount_point: TempDir,
}

impl SmallDisk {
    /// `None`, with a message, where mounting is not allowed. In CI that is a failure.
    pub fn new(mebibytes: u32) -> Option<Self> {
        let mount_point = TempDir::new().unwrap();
        let script = format!(r#"mount -t tmpfs -o size={mebibytes}m tmpfs "$0" && echo mounted && exec cat >&2"#);
        let mut unshare = command("unshare");
        unshare.args(["--map-root-user", "--mount", "sh", "-c", &script]).arg(mount_point.path());
        let mut keeper = unshare.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mounted = io::read_to_string(keeper.stdout.take().unwrap()).unwrap() == "mounted\n";
        let path = format!("/proc/{}/root{}", keeper.id(), mount_point.path().display()).into();
        let disk = Self { keeper, path, _mount_point: mount_point };
        if !mounted {
            assert!(env::var_os("CI").is_none(), "a full-disk test needs user and mount namespaces");
            // Written past the test runner, which hides the output of a test that passes.
            io::Write::write_all(&mut io::stderr(), b"skipped a full-disk test: mounting is not allowed\n").unwrap();
        }
        mounted.then_some(disk)
    }

    /// Takes every free byte, as another program might.
    pub fn fill(&self) {
        let mut file = File::options().create(true).append(true).open(self.path.join("filler")).unwrap();
        assert_eq!(io::copy(&mut io::repeat(1), &mut file).unwrap_err().kind(), ErrorKind::StorageFull);
    }

    pub fn release(&self) {
        fs::remove_file(self.path.join("filler")).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = self.keeper.wait();
    }
}
