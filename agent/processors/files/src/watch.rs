//! Change notices from inotify, and the knowledge of where it cannot give any.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub use rustix::fs::inotify::ReadFlags as Change;
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::io::Errno;

/// The `statfs` types of file systems that other machines write to: NFS, SMB in three versions, FUSE, 9P, Ceph, AFS.
const REMOTE_FILE_SYSTEMS: [u32; 8] =
    [0x6969, 0x517B, 0xFF53_4D42, 0xFE53_4D42, 0x6573_5546, 0x0102_1997, 0x00C3_6400, 0x5346_414F];

/// Names that come and go in a directory, and changes of permissions.
pub const NAMES: WatchFlags = WatchFlags::CREATE
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::MOVE_SELF)
    .union(WatchFlags::ATTRIB);

/// Writes, and the end of a writer.
pub const WRITES: WatchFlags = WatchFlags::MODIFY.union(WatchFlags::CLOSE_WRITE);

/// One watched file or directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Watch(i32);

/// What the notices tell of the program that writes a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writer {
    Unknown,
    Open,
    Closed,
}

impl Writer {
    pub fn after(change: Change) -> Option<Self> {
        let closed = change.contains(Change::CLOSE_WRITE).then_some(Self::Closed);
        closed.or(change.contains(Change::MODIFY).then_some(Self::Open))
    }
}

/// A set of watches that is declared anew at each look around: [`begin`](Self::begin), add all, [`sweep`](Self::sweep).
pub struct Watcher {
    inotify: Option<OwnedFd>,
    wanted: HashSet<Watch>,
    earlier: HashSet<Watch>,
    blind: bool,
}

impl Default for Watcher {
    fn default() -> Self {
        Self::new()
    }
}

impl Watcher {
    pub fn new() -> Self {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)
            .inspect_err(|error| log::warn!("inotify is not available ({error}), so files are polled"))
            .ok();
        Self { blind: inotify.is_none(), inotify, wanted: HashSet::new(), earlier: HashSet::new() }
    }

    pub fn descriptor(&self) -> Option<&OwnedFd> {
        self.inotify.as_ref()
    }

    /// Whether something can change without a notice, so that the owner must poll.
    pub fn is_blind(&self) -> bool {
        self.blind
    }

    pub fn begin(&mut self) {
        self.earlier.extend(self.wanted.drain());
        self.blind = self.inotify.is_none();
    }

    /// Ends the watches that were not asked for since [`begin`](Self::begin).
    pub fn sweep(&mut self) {
        let Some(inotify) = &self.inotify else { return };
        for watch in self.earlier.drain().filter(|watch| !self.wanted.contains(watch)) {
            // The kernel has already ended the watch of a deleted file.
            let _ = inotify::remove_watch(inotify, watch.0);
        }
    }

    pub fn add(&mut self, path: &Path, changes: WatchFlags) -> Option<Watch> {
        match inotify::add_watch(self.inotify.as_ref()?, path, changes | WatchFlags::MASK_ADD) {
            Ok(number) => {
                self.wanted.insert(Watch(number));
                Some(Watch(number))
            }
            Err(error) => {
                if error == Errno::NOSPC {
                    log::warn!("fs.inotify.max_user_watches is used up, so files are polled");
                }
                self.blind = true;
                None
            }
        }
    }

    /// Watches an open file under whatever name it has or will have. `known` is the result of the last call.
    pub fn add_file(&mut self, file: &File, known: Option<Watch>) -> Option<Watch> {
        let Some(watch) = known else {
            return self.add(&descriptor_path(file), WRITES | WatchFlags::ATTRIB | WatchFlags::MOVE_SELF);
        };
        self.wanted.insert(watch);
        known
    }

    pub fn add_directory(&mut self, directory: &Path, changes: WatchFlags) -> Option<Watch> {
        let kind = rustix::fs::statfs(directory).map(|found| found.f_type as u32);
        self.blind |= kind.is_ok_and(|kind| REMOTE_FILE_SYSTEMS.contains(&kind));
        self.add(directory, changes)
    }

    /// Watches for `directory` to appear, to be replaced, or to be reached through another symbolic link.
    pub fn add_route_to(&mut self, directory: &Path) {
        let mut missing = false;
        for step in directory.ancestors().map(or_current).collect::<Vec<_>>().into_iter().rev() {
            if !step.is_dir() || step.is_symlink() {
                self.add_directory(directory_of(step), NAMES);
                // Asked again, since it may have appeared before the watch did.
                missing = !step.is_dir();
            }
            if missing {
                return;
            }
            if let Some(inotify) = &self.inotify {
                // An ancestor that we may pass through but not read is no reason to poll.
                let moves = inotify::add_watch(inotify, step, WatchFlags::MOVE_SELF | WatchFlags::MASK_ADD);
                self.wanted.extend(moves.map(Watch));
            }
        }
    }

    /// Hands over the notices that wait. One with [`Change::QUEUE_OVERFLOW`] says that others were lost.
    pub fn drain(&self, mut notice: impl FnMut(Watch, Change, Option<&OsStr>)) {
        let Some(inotify) = &self.inotify else { return };
        let mut space = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(inotify, &mut space);
        while let Ok(event) = reader.next() {
            notice(Watch(event.wd()), event.events(), event.file_name().map(|name| OsStr::from_bytes(name.to_bytes())));
        }
    }
}

/// The name that an open file has now.
pub fn current_path(file: &File) -> Option<PathBuf> {
    fs::read_link(descriptor_path(file)).ok()
}

fn descriptor_path(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// The directory that holds `path`, which is `.` for a bare name.
pub fn directory_of(path: &Path) -> &Path {
    or_current(path.parent().unwrap_or(path))
}

fn or_current(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}
