//! What the flows of a managed agent may read, write and run. `docs/managed-agents.md` has the rules.
//!
//! Whatever opens a file or reads a variable that a flow names goes through this crate. Until a [`Policy`] is
//! [enforced](Policy::enforce), everything is allowed and costs nothing more.

pub mod fence;
mod landlock;
mod rules;

use std::cell::RefCell;
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::OnceLock;

pub use rules::{Access, Policy};

static POLICY: OnceLock<Policy> = OnceLock::new();

thread_local! {
    static NOTED: RefCell<Option<Vec<Metadata>>> = const { RefCell::new(None) };
}

impl Policy {
    /// Binds this process for good. Where the kernel has Landlock, it too keeps this thread and those that it starts
    /// from running programs and from writing anywhere else than the policy and `own` say; the result tells whether.
    pub fn enforce(self, own: &[&Path]) -> bool {
        let policy = POLICY.get_or_init(|| self);
        let free = if policy.allows_programs() { landlock::EXECUTE } else { 0 };
        landlock::restrict(policy.writable().chain(own.iter().copied()), free).is_ok()
    }
}

/// Fails unless the flow may use `path`, which need not exist, in this way.
pub fn check(path: &Path, access: Access) -> io::Result<()> {
    NOTED.with_borrow_mut(|noted| {
        if let Some(noted) = noted {
            noted.extend(path.metadata().ok().filter(Metadata::is_file));
        }
    });
    if POLICY.get().is_none_or(|policy| policy.access(path) >= access) {
        return Ok(());
    }
    let verb = if access == Access::Write { "change" } else { "read" };
    Err(refusal(&format!("{verb} {}", path.display())))
}

/// Fails unless the flow may run programs.
pub fn check_programs() -> io::Result<()> {
    if POLICY.get().is_none_or(Policy::allows_programs) { Ok(()) } else { Err(refusal("run programs")) }
}

fn refusal(act: &str) -> io::Error {
    io::Error::new(ErrorKind::PermissionDenied, format!("this device's policy does not let a flow {act}"))
}

/// Opens a file with `open`, if the flow may.
pub fn open_with(path: &Path, access: Access, open: impl FnOnce(&Path) -> io::Result<File>) -> io::Result<File> {
    check(path, access)?;
    let file = open(path)?;
    // A link may have changed since the check. Without /proc there is no asking what was opened.
    if POLICY.get().is_some()
        && let Ok(opened) = std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))
    {
        check(&opened, access)?;
    }
    Ok(file)
}

pub fn open(path: impl AsRef<Path>) -> io::Result<File> {
    open_with(path.as_ref(), Access::Read, |path| File::open(path))
}

pub fn read(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    read_for(path.as_ref(), Access::Read)
}

pub fn read_for(path: &Path, access: Access) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open_with(path, access, |path| File::open(path))?.read_to_end(&mut bytes).map(|_| bytes)
}

pub fn read_to_string(path: impl AsRef<Path>) -> io::Result<String> {
    io::read_to_string(open(path)?)
}

/// An environment variable, if it is set and the flow may see it.
pub fn variable(name: &str) -> Option<String> {
    shows(name).then(|| std::env::var(name).ok())?
}

/// Whether the flow may see an environment variable.
pub fn shows(name: &str) -> bool {
    POLICY.get().is_none_or(|policy| policy.shows(name))
}

/// Runs `act`, and also returns the files that it asked for on this thread, by which a reload knows what has changed.
pub fn noting_files<T>(act: impl FnOnce() -> T) -> (T, Vec<Metadata>) {
    let outer = NOTED.replace(Some(Vec::new()));
    let result = act();
    (result, NOTED.replace(outer).unwrap_or_default())
}
