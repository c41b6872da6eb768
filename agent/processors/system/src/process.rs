//! A running program. It has a process group of its own, which is killed when this is dropped.

use std::io::{self, PipeReader};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::{Receiver, Sender};
use weir_api::{blocking, policy};

/// As much as a pipe holds.
const PIECE: usize = 64 * 1024;
const KEPT_ERRORS: usize = 4000;

pub struct Process {
    /// It is reaped only after its group was killed, so that the number cannot have gone to another.
    child: Option<Child>,
    output: Receiver,
    errors: Option<Receiver>,
    error_text: Vec<u8>,
}

/// A command with the variables that the flow may see, and no input.
pub fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        // With the service manager's socket, a program would speak for the agent.
        let is_passed = |name: &str| name == "PATH" || (policy::shows(name) && name != "NOTIFY_SOCKET");
        if !name.to_str().is_some_and(is_passed) {
            command.env_remove(name);
        }
    }
    command.stdin(Stdio::null());
    command
}

impl Process {
    /// Call it on an actor's thread: the kernel kills the program when the thread that started it ends.
    pub fn start(mut command: Command, merges_errors: bool) -> io::Result<Self> {
        policy::check_programs()?;
        let ((output, to_output), (errors, to_errors)) = (io::pipe()?, io::pipe()?);
        command.stderr(if merges_errors { to_output.try_clone()? } else { to_errors }).stdout(to_output);
        let agent = rustix::process::getpid();
        let end_with_agent = move || {
            rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
            if rustix::process::getppid() == Some(agent) { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
        };
        #[allow(unsafe_code)]
        // SAFETY: the closure makes two system calls, and neither allocates nor locks.
        unsafe {
            command.process_group(0).pre_exec(end_with_agent);
        }
        let receiver = |pipe: PipeReader| Receiver::from_owned_fd(pipe.into());
        let (output, errors) = (receiver(output)?, (!merges_errors).then(|| receiver(errors)).transpose()?);
        Ok(Self { child: Some(command.spawn()?), output, errors, error_text: Vec::new() })
    }

    /// The program's standard input, if the command asked for a pipe.
    pub fn input(&mut self) -> io::Result<Option<Sender>> {
        let input = self.child.as_mut().and_then(|child| child.stdin.take());
        input.map(|input| Sender::from_owned_fd(input.into())).transpose()
    }

    /// Appends some output, or returns false at its end. It is safe to cancel.
    pub async fn read(&mut self, into: &mut Vec<u8>) -> io::Result<bool> {
        into.reserve(PIECE);
        let mut output = (&mut self.output).take(PIECE as u64);
        loop {
            tokio::select! {
                biased;
                // A program that nobody relieves of its errors would block.
                read = read_errors(&mut self.errors, &mut self.error_text), if self.errors.is_some() => read?,
                size = output.read_buf(into) => return Ok(size? > 0),
            }
        }
    }

    /// The start of what it has written to standard error since this was last asked.
    pub fn take_errors(&mut self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.error_text)).into_owned()
    }

    /// Waits for its end, once its output has ended. Death by a signal gives 128 plus its number.
    pub async fn finish(&mut self) -> io::Result<i32> {
        let child = self.child.as_mut().ok_or(io::ErrorKind::NotFound)?;
        let group = Pid::from_child(child);
        let exit = async {
            let wait =
                move || rustix::process::waitid(WaitId::Pid(group), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
            let exit = blocking(move || rustix::io::retry_on_intr(wait).map(drop)).await;
            kill(group);
            exit.map_err(io::Error::from)
        };
        let errors = async {
            while self.errors.is_some() {
                read_errors(&mut self.errors, &mut self.error_text).await?;
            }
            Ok(())
        };
        tokio::try_join!(exit, errors)?;
        let status = child.wait()?;
        self.child = None;
        Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)))
    }
}

async fn read_errors(pipe: &mut Option<Receiver>, text: &mut Vec<u8>) -> io::Result<()> {
    let Some(open) = pipe else { return Ok(()) };
    let mut piece = [0; 2048];
    match open.read(&mut piece).await? {
        0 => *pipe = None,
        size => text.extend(piece[..size].iter().take(KEPT_ERRORS - text.len())),
    }
    Ok(())
}

fn kill(group: Pid) {
    // It fails only if nothing is left that the agent may kill.
    let _ = rustix::process::kill_process_group(group, Signal::KILL);
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            kill(Pid::from_child(&child));
            // A program that is stuck in a driver may take any time to die.
            let _ = std::thread::Builder::new().spawn(move || child.wait());
        }
    }
}
