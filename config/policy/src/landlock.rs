//! The kernel's own guard, behind ours. Linux has it from 5.13 on, where it is configured.
#![allow(unsafe_code, reason = "libc has the numbers of these system calls, but no functions for them")]

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use libc::{SYS_landlock_add_rule, SYS_landlock_create_ruleset, SYS_landlock_restrict_self, c_long, c_ulong, syscall};

pub const EXECUTE: u64 = 1;
const WRITE_FILE: u64 = 1 << 1;
pub const REMOVE_DIRECTORY: u64 = 1 << 4;
/// Removing and making entries of every kind.
const CHANGE_DIRECTORY: u64 = 0x1ff << 4;
/// Moving between directories, which version 1 always forbids.
const REFER: u64 = 1 << 13;
const ASK_VERSION: u32 = 1;
const RULE_PATH_BENEATH: u32 = 1;

#[repr(C, packed)]
struct PathBeneath {
    allowed: u64,
    parent: RawFd,
}

/// Forbids running programs, and writing anywhere else, but for the rights that are `free`.
pub fn restrict<'a>(writable: impl Iterator<Item = &'a Path>, free: u64) -> io::Result<()> {
    // SAFETY: with this flag the call reads no memory.
    let version = checked(unsafe { syscall(SYS_landlock_create_ruleset, 0usize, 0usize, ASK_VERSION) })?;
    let writing = (WRITE_FILE | CHANGE_DIRECTORY | if version >= 2 { REFER } else { 0 }) & !free;
    let handled = writing | (EXECUTE & !free);
    // SAFETY: the first version of the attributes is this one number, and its size is given.
    let ruleset = checked(unsafe { syscall(SYS_landlock_create_ruleset, &raw const handled, size_of::<u64>(), 0) })?;
    // SAFETY: the call has just made the descriptor, and nothing else has it.
    let ruleset = unsafe { OwnedFd::from_raw_fd(ruleset as RawFd) };
    for path in writable.chain([Path::new("/dev/null")]) {
        let Ok(place) = File::options().read(true).custom_flags(libc::O_PATH).open(path) else { continue };
        let allowed = if path.is_dir() { writing } else { WRITE_FILE };
        let rule = PathBeneath { allowed, parent: place.as_raw_fd() };
        // SAFETY: the rule has the kernel's layout, and both descriptors are open.
        checked(unsafe { syscall(SYS_landlock_add_rule, ruleset.as_raw_fd(), RULE_PATH_BENEATH, &raw const rule, 0) })?;
    }
    forbid_new_privileges()?;
    // SAFETY: the call takes only numbers.
    checked(unsafe { syscall(SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) }).map(drop)
}

/// The kernel asks for this before it lets a process restrict itself.
pub fn forbid_new_privileges() -> io::Result<()> {
    let (on, unused): (c_ulong, c_ulong) = (1, 0);
    // SAFETY: the call takes only numbers.
    checked(unsafe { libc::prctl(libc::PR_SET_NO_NEW_PRIVS, on, unused, unused, unused) }.into()).map(drop)
}

pub fn checked(result: c_long) -> io::Result<c_long> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_restricted_thread_writes_only_where_it_may_and_runs_nothing() {
        let (inside, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let attempt = || {
            if let Err(error) = restrict([inside.path()].into_iter(), 0) {
                return println!("skipped: this kernel has no Landlock: {error}");
            }
            std::fs::write(inside.path().join("a"), "").unwrap();
            let refused =
                [std::fs::write(outside.path().join("a"), ""), std::process::Command::new("true").status().map(drop)];
            assert_eq!(refused.map(|result| result.unwrap_err().kind()), [io::ErrorKind::PermissionDenied; 2]);
        };
        std::thread::scope(|scope| _ = scope.spawn(attempt));
    }
}
