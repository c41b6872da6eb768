//! One module for each command.

mod catalog;
mod check;
mod convert;
mod enrol;
mod eval;
mod graph;
mod init;
pub mod queue;
mod run;
mod status;
pub mod tap;
mod test;
mod top;
pub mod trace;

use std::io::Write;

use crate::failure::Outcome;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a flow; SIGTERM stops it cleanly and SIGHUP reloads it
    Run(Box<run::Run>),
    /// Join this device to a fleet, with a token from its server
    Enrol(enrol::Enrol),
    /// Validate a flow without touching the network
    Check(check::Check),
    /// Print a flow of any format as weir's own YAML
    Convert(convert::Convert),
    /// Run a flow's unit tests, with its sources and sinks replaced
    Test(test::Test),
    /// Draw a flow, as Mermaid or DOT
    Graph(graph::Graph),
    /// Write a commented starter flow
    Init(init::Init),
    /// Show the queues, ledger and faults of a running or a stopped agent
    Status(status::ShowStatus),
    /// Show live rates, queues and faults
    Top(top::Top),
    /// Show samples of the items that enter a connection
    Tap(tap::Tap),
    /// Look into queues, replay or purge them, and carry them elsewhere
    #[command(subcommand)]
    Queue(queue::Queue),
    /// Show what happened to one item, its parents and its children
    Trace(trace::ShowTrace),
    /// List the types of processors and services, or describe one
    Catalog(catalog::ShowCatalog),
    /// Try an expression
    Eval(eval::Eval),
}

impl Command {
    pub fn execute(self, out: &mut dyn Write) -> Outcome {
        match self {
            Self::Run(command) => command.execute(),
            Self::Enrol(command) => command.execute(out),
            Self::Check(command) => command.execute(out),
            Self::Test(command) => command.execute(out),
            Self::Graph(command) => command.execute(out),
            Self::Init(command) => command.execute(out),
            Self::Convert(command) => command.execute(out),
            Self::Status(command) => command.execute(out),
            Self::Top(command) => command.execute(out),
            Self::Tap(command) => command.execute(out),
            Self::Queue(command) => command.execute(out),
            Self::Trace(command) => command.execute(out),
            Self::Catalog(command) => command.execute(out),
            Self::Eval(command) => command.execute(out),
        }
    }
}
