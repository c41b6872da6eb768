//! The command line. Results go to standard output, and messages to standard error.

mod access;
mod client;
mod deploy;
mod devices;
mod output;
mod rollouts;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::client::Client;
use crate::error::{Error, Result};
use crate::model::Labels;
use crate::server;

/// Runs a fleet of weir and MiNiFi agents
#[derive(Parser)]
#[command(name = "weir-fleet", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// A file with the server's URL and an API key [env: WEIR_FLEET_PROFILE] [default: weir-fleet-data/profile.json]
    #[arg(long, global = true)]
    profile: Option<PathBuf>,
    /// Another URL than the profile's
    #[arg(long, global = true)]
    server: Option<String>,
    /// Print results as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server
    Serve(server::Options),
    /// Store a flow and roll it out, unless the class has it already
    Deploy(deploy::Deploy),
    /// Check a flow for every device of a class, and change nothing
    Check(deploy::Source),
    /// List the versions of a class's flow, or print one
    Flows { class: String, version: Option<u64> },
    /// Count the devices of each class
    Status,
    /// Follow and steer roll-outs
    #[command(subcommand)]
    Rollouts(rollouts::Rollouts),
    /// List, change and query devices
    #[command(subcommand)]
    Devices(devices::Devices),
    /// Set the values of `#{name}` for a class or a device
    #[command(subcommand)]
    Parameters(devices::Parameters),
    /// Make and withdraw the tokens with which devices enrol
    #[command(subcommand)]
    Tokens(access::Tokens),
    /// Make and withdraw API keys
    #[command(subcommand)]
    Keys(access::Keys),
    /// Manage who may log in to the page
    #[command(subcommand)]
    Users(access::Users),
    /// Print the newest entries of the audit log
    Audit {
        #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u16).range(1..=1000))]
        limit: u16,
    },
}

/// Beside 0, 1 for a failure, and 2 for wrong usage.
#[derive(Clone, Copy)]
enum Exit {
    Success = 0,
    Invalid = 3,
    Stopped = 4,
    StillRunning = 5,
}

pub fn run() -> ExitCode {
    match execute(Arguments::parse()) {
        Ok(exit) => ExitCode::from(exit as u8),
        Err(error) => {
            output::say(format_args!("weir-fleet: {error}"));
            ExitCode::FAILURE
        }
    }
}

fn execute(Arguments { command, profile, server, json }: Arguments) -> Result<Exit> {
    if let Command::Serve(options) = command {
        log::set_logger(&Log).map_err(Error::internal)?;
        log::set_max_level(log::LevelFilter::Info);
        return server::serve(options).map(|()| Exit::Success);
    }
    let client = &mut Client::open(profile, server, json)?;
    match command {
        Command::Deploy(deploy) => return deploy.run(client),
        Command::Check(source) => return source.check(client),
        Command::Rollouts(command) => return command.run(client),
        Command::Flows { class, version: None } => {
            client.list(&client::path(["classes", &class, "flows"]), &["version", "created", "author", "comment"])
        }
        Command::Flows { class, version: Some(version) } => {
            let flow = client.get(&client::path(["classes", &class, "flows", &version.to_string()]))?;
            if json { output::json(&flow) } else { output::write(flow["text"].as_str().unwrap_or_default().as_bytes()) }
        }
        Command::Status => {
            let columns = [
                "name",
                "version",
                "rollout",
                "counts/online",
                "counts/offline",
                "counts/behind",
                "counts/filling",
                "counts/failed",
            ];
            let summary = client.get("summary")?;
            client.table(&summary["classes"], &columns)
        }
        Command::Audit { limit } => {
            let entries = client.get(&format!("audit?limit={limit}"))?;
            client.table(&entries["items"], &["at", "actor", "action", "subject", "detail"])
        }
        Command::Devices(command) => command.run(client),
        Command::Parameters(command) => command.run(client),
        Command::Tokens(command) => command.run(client),
        Command::Keys(command) => command.run(client),
        Command::Users(command) => command.run(client),
        Command::Serve(_) => Ok(()),
    }
    .map(|()| Exit::Success)
}

#[derive(clap::Args)]
struct LabelOptions {
    /// May be repeated
    #[arg(long = "label", value_name = "NAME=VALUE", value_parser = pair)]
    pairs: Vec<(String, String)>,
}

impl LabelOptions {
    fn map(&self) -> Labels {
        self.pairs.iter().cloned().collect()
    }
}

fn pair(text: &str) -> std::result::Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("expected NAME=VALUE")
}

fn seconds(text: &str) -> std::result::Result<u64, String> {
    weir_flow::parse_duration(text).map(|duration| duration.as_secs())
}

/// Secrets come this way, since other users of the machine can see arguments.
fn standard_input() -> Result<String> {
    if std::io::IsTerminal::is_terminal(&std::io::stdin()) {
        output::say("Type it, then press Enter and Ctrl-D:");
    }
    let text = std::io::read_to_string(std::io::stdin()).map_err(Error::invalid)?;
    let text = Some(text.trim_end_matches(['\r', '\n'])).filter(|text| !text.is_empty());
    text.map(str::to_owned).ok_or_else(|| Error::invalid("standard input is empty"))
}

struct Log;

impl log::Log for Log {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.target().starts_with("weir")
    }

    fn log(&self, record: &log::Record) {
        if self.enabled(record.metadata()) {
            output::say(format_args!("{:.3} {} {}", jiff::Timestamp::now(), record.level(), record.args()));
        }
    }

    fn flush(&self) {
        drop(std::io::stderr().flush());
    }
}
