//! Has the kernel keep a test from the network and from all files but its own.
//!
//! Stand-ins replace what declares that it deals with the outside. This stops the rest, such as a script that writes a
//! file. It guards against accidents and is no sandbox for hostile flows: a kernel that lacks a part goes without it.

#![allow(unsafe_code, reason = "Landlock and seccomp are system calls")]

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::Path;

use libc::{c_long, sock_filter};

/// Landlock's rights, of its first version.
const EXECUTE: u64 = 1;
const WRITE_FILE: u64 = 1 << 1;
/// Removing a file, and making an entry of any kind. Removing an empty directory stays free, for the test's own.
const CHANGE_DIRECTORY: u64 = 0xff << 5;
const RULE_PATH_BENEATH: c_long = 1;

#[repr(C, packed)]
struct PathBeneath {
    allowed: u64,
    parent: i32,
}

/// It binds this thread and those that start later, for good. Each error names what stays possible.
pub fn raise(own_directory: &Path) -> Vec<String> {
    let (on, unused): (libc::c_ulong, libc::c_ulong) = (1, 0);
    // SAFETY: it takes only numbers. Both restrictions need it, and say so if it has failed.
    unsafe { libc::prctl(libc::PR_SET_NO_NEW_PRIVS, on, unused, unused, unused) };
    let gaps = [("changing files", forbid_changes(own_directory)), ("the network", forbid_sockets())];
    let describe = |(what, outcome): (&str, io::Result<()>)| {
        Some(format!("this kernel cannot keep scripts from {what}: {}", outcome.err()?))
    };
    gaps.into_iter().filter_map(describe).collect()
}

fn forbid_changes(own_directory: &Path) -> io::Result<()> {
    let handled = EXECUTE | WRITE_FILE | CHANGE_DIRECTORY;
    // SAFETY: the pointer is to a value of the size that is passed with it.
    let rules = checked(unsafe {
        libc::syscall(libc::SYS_landlock_create_ruleset, &raw const handled, size_of::<u64>(), 0 as c_long)
    })?;
    // SAFETY: the call has returned a new descriptor, which nothing else owns.
    let rules = unsafe { OwnedFd::from_raw_fd(rules as i32) };
    let number = c_long::from(rules.as_raw_fd());
    for (path, allowed) in [(own_directory, WRITE_FILE | CHANGE_DIRECTORY), (Path::new("/dev/null"), WRITE_FILE)] {
        let parent = File::open(path)?;
        let rule = PathBeneath { allowed, parent: parent.as_raw_fd() };
        // SAFETY: the rule has the kernel's layout for its kind, and both descriptors are open.
        checked(unsafe {
            libc::syscall(libc::SYS_landlock_add_rule, number, RULE_PATH_BENEATH, &raw const rule, 0 as c_long)
        })?;
    }
    // SAFETY: it takes only numbers.
    checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, number, 0 as c_long) }).map(drop)
}

fn forbid_sockets() -> io::Result<()> {
    let step = |code: u32, k: u32, skip_unless: u8| sock_filter { code: code as u16, jt: 0, jf: skip_unless, k };
    let mut steps = [
        // The number of the call comes first in what the filter is given.
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, libc::SYS_socket as u32, 1),
        step(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ERRNO | libc::EACCES as u32, 0),
        step(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    let mode = libc::c_ulong::from(libc::SECCOMP_MODE_FILTER);
    // SAFETY: the program and its steps outlive the call, which copies them.
    checked(unsafe { libc::prctl(libc::PR_SET_SECCOMP, mode, &raw const program) }.into()).map(drop)
}

fn checked(result: c_long) -> io::Result<c_long> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fenced_thread_can_write_only_its_own_files_and_open_no_socket() {
        let (own, other) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let fenced = || {
            let gaps = raise(own.path()).concat();
            assert!(std::fs::write(own.path().join("a"), "").is_ok());
            assert_eq!(std::fs::write(other.path().join("a"), "").is_ok(), gaps.contains("files"));
            assert_eq!(std::os::unix::net::UnixDatagram::unbound().is_ok(), gaps.contains("network"));
        };
        std::thread::scope(|scope| scope.spawn(fenced).join().unwrap());
    }
}
