//! Has the kernel keep a test of a flow from the network and from all files but its own.
//!
//! Stand-ins replace what declares that it deals with the outside. This stops the rest, such as a script that writes a
//! file. It guards against accidents and is no sandbox for hostile flows: a kernel that lacks a part goes without it.

#![allow(unsafe_code, reason = "seccomp is a system call")]

use std::io;
use std::path::Path;

use libc::sock_filter;

use crate::landlock::{self, REMOVE_DIRECTORY, checked, forbid_new_privileges};

/// It binds this thread and those that start later, for good. Each error names what stays possible.
pub fn raise(own_directory: &Path) -> Vec<String> {
    // The test's own directory is removed at its end.
    let changes = landlock::restrict([own_directory].into_iter(), REMOVE_DIRECTORY);
    let gaps = [("changing files", changes), ("the network", forbid_sockets())];
    let describe = |(what, outcome): (&str, io::Result<()>)| {
        Some(format!("this kernel cannot keep scripts from {what}: {}", outcome.err()?))
    };
    gaps.into_iter().filter_map(describe).collect()
}

fn forbid_sockets() -> io::Result<()> {
    forbid_new_privileges()?;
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
