//! The `weir` command. `docs/command-line.md` is its manual.

mod admin;
mod commands;
mod data_dir;
mod excerpt;
mod failure;
pub mod families;
mod flow_file;
mod flow_test;
mod logging;
mod managed;
mod metrics;
mod migration;
pub mod reference;
mod supervisor;
mod systemd;
mod text;
mod without_secrets;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::Parser;

use crate::failure::Failure;

/// Collects data at the edge, keeps it on disk through outages, and forwards it.
#[derive(Parser)]
#[command(name = "weir", version)]
pub struct Arguments {
    #[command(subcommand)]
    command: commands::Command,
}

pub fn main() -> ExitCode {
    let mut out = BufWriter::new(io::stdout());
    let outcome = Arguments::parse().command.execute(&mut out);
    let flushed = out.flush().map_err(Failure::Output);
    match outcome.and(flushed) {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has seen enough, as `head` does.
        Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(Failure::Reported) => ExitCode::FAILURE,
        Err(failure) => {
            drop(writeln!(io::stderr(), "weir: {}", text::printable(&failure.to_string())));
            ExitCode::FAILURE
        }
    }
}
