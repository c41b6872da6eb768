//! One module for each command.

mod catalog;
mod check;
mod eval;
mod run;
mod status;

use std::io::Write;

use crate::failure::Outcome;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a flow; SIGTERM stops it cleanly and SIGHUP reloads it
    Run(run::Run),
    /// Validate a flow without touching the network
    Check(check::Check),
    /// Show the queues, ledger and faults of a running or a stopped agent
    Status(status::ShowStatus),
    /// List the types of processors and services, or describe one
    Catalog(catalog::ShowCatalog),
    /// Try an expression
    Eval(eval::Eval),
}

impl Command {
    pub fn execute(self, out: &mut dyn Write) -> Outcome {
        match self {
            Self::Run(command) => command.execute(),
            Self::Check(command) => command.execute(out),
            Self::Status(command) => command.execute(out),
            Self::Catalog(command) => command.execute(out),
            Self::Eval(command) => command.execute(out),
        }
    }
}
