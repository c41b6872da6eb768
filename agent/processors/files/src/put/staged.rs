//! A file that is written under a hidden name, and removed unless it is published.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rustix::fs::{CWD, RenameFlags};
use rustix::io::Errno;

const SUFFIX: &str = ".tmp";

/// Tells this process's hidden files from those that an earlier one left.
static RUN: LazyLock<String> = LazyLock::new(|| format!("{:016x}", fastrand::u64(..)));

/// The hidden names of one agent. Other agents may write to the same directory.
#[derive(Clone)]
pub struct HiddenNames {
    agent: String,
    run: String,
}

impl HiddenNames {
    pub fn new(agent_id: &str) -> Self {
        let agent = format!(".weir-{agent_id}-");
        Self { run: format!("{agent}{}-", *RUN), agent }
    }

    pub fn is_hidden(name: &str) -> bool {
        name.starts_with(".weir-") && name.ends_with(SUFFIX)
    }

    /// Removes what a crash of this agent has left in `directory`.
    pub fn sweep(&self, directory: &Path) {
        let is_left =
            |name: &str| Self::is_hidden(name) && name.starts_with(&self.agent) && !name.starts_with(&self.run);
        for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
            if entry.file_name().to_str().is_some_and(is_left) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

pub struct Staged {
    pub file: File,
    /// `None` once it is published.
    hidden: Option<PathBuf>,
}

impl Staged {
    /// A `private` file is readable by nobody else until it is given its permissions.
    pub fn create(directory: &Path, names: &HiddenNames, private: bool) -> io::Result<Self> {
        let path = directory.join(format!("{}{:016x}{SUFFIX}", names.run, fastrand::u64(..)));
        let file =
            OpenOptions::new().write(true).create_new(true).mode(if private { 0o600 } else { 0o666 }).open(&path)?;
        Ok(Self { file, hidden: Some(path) })
    }

    /// Gives the file its name, and returns false if another file has that and is not to be replaced.
    pub fn publish(&mut self, target: &Path, replace: bool) -> io::Result<bool> {
        let Some(hidden) = &self.hidden else { return Ok(true) };
        let renamed =
            if replace { fs::rename(hidden, target).map(|()| true) } else { rename_unless_taken(hidden, target) }?;
        self.hidden.take_if(|_| renamed);
        Ok(renamed)
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        if let Some(hidden) = &self.hidden {
            let _ = fs::remove_file(hidden);
        }
    }
}

/// Returns false if `to` exists.
pub fn rename_unless_taken(from: &Path, to: &Path) -> io::Result<bool> {
    match rustix::fs::renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        Ok(()) => Ok(true),
        Err(Errno::EXIST) => Ok(false),
        // NFS cannot do it in one step.
        Err(Errno::INVAL | Errno::NOSYS) if to.symlink_metadata().is_ok() => Ok(false),
        Err(Errno::INVAL | Errno::NOSYS) => fs::rename(from, to).map(|()| true),
        Err(error) => Err(error.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_removes_only_what_an_earlier_run_of_this_agent_left() {
        let directory = tempfile::tempdir().unwrap();
        let (path, names) = (directory.path(), HiddenNames::new("a1"));
        let in_use = Staged::create(path, &names, false).unwrap();
        let planted = [".weir-a1-0-0.tmp", ".weir-b2-0-0.tmp", "data.tmp"].map(|name| path.join(name));
        planted.iter().for_each(|file| fs::write(file, "x").unwrap());
        names.sweep(path);
        assert_eq!(planted.map(|file| file.exists()), [false, true, true]);
        assert!(in_use.hidden.as_ref().unwrap().exists());
    }
}
