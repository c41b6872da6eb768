//! `weir queue`. `docs/queues.md` is its manual.

mod change;
pub mod connect;
mod look;
mod progress;
mod transfer;
mod verify;

use std::io::Write;

use serde::Serialize;

use crate::failure::Outcome;
use crate::text;

#[derive(clap::Subcommand)]
pub enum Queue {
    /// List the queues, and why the dead letters failed
    List(look::List),
    /// Show items without taking them
    Peek(look::Peek),
    /// Copy queues to a file, to be carried elsewhere
    Export(transfer::Export),
    /// Add the items of an export
    Import(transfer::Import),
    /// Send dead letters back to where they failed, or any queue's items to another
    Replay(change::Replay),
    /// Delete the items of a queue
    Purge(change::Purge),
    /// Look for damage in a data directory or an export
    Verify(verify::Verify),
}

impl Queue {
    pub fn execute(self, out: &mut dyn Write) -> Outcome {
        match self {
            Self::List(command) => command.execute(out),
            Self::Peek(command) => command.execute(out),
            Self::Export(command) => command.execute(out),
            Self::Import(command) => command.execute(out),
            Self::Replay(command) => command.execute(out),
            Self::Purge(command) => command.execute(out),
            Self::Verify(command) => command.execute(out),
        }
    }
}

#[derive(clap::Args)]
struct Format {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Format {
    /// Prints the facts, or a summary and each remark that applies to any item.
    fn report(&self, out: &mut dyn Write, facts: &impl Serialize, summary: &str, remarks: &[(u64, &str)]) -> Outcome {
        if self.json {
            return Ok(text::json(out, facts)?);
        }
        writeln!(out, "{}", text::printable(summary))?;
        for (count, remark) in remarks.iter().filter(|(count, _)| *count > 0) {
            writeln!(out, "{}: {remark}", items(*count))?;
        }
        Ok(())
    }
}

const DAMAGED: &str = "damaged, and left in the queue";
const IN_USE: &str = "in a processor's hands, and left in the queue; stop the agent to reach them";

fn items(count: u64) -> String {
    format!("{count} item{}", if count == 1 { "" } else { "s" })
}
