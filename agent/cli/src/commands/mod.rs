//! One module for each command.

mod run;
mod status;

use std::io::Write;

use crate::failure::Outcome;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a flow; SIGTERM stops it cleanly and SIGHUP reloads it
    Run(run::Run),
    /// Show the queues, ledger and faults of a running or a stopped agent
    Status(status::ShowStatus),
}

impl Command {
    pub fn execute(self, out: &mut dyn Write) -> Outcome {
        match self {
            Self::Run(command) => command.execute(),
            Self::Status(command) => command.execute(out),
        }
    }
}
