//! Following and steering roll-outs.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::client::{Client, escaped};
use super::output::{self, cell};
use super::{Exit, seconds};
use crate::error::Result;

/// How long a server may be away while we wait, as when a replica is replaced.
const OUTAGE: Duration = Duration::from_secs(300);

#[derive(clap::Subcommand)]
pub enum Rollouts {
    /// List roll-outs, newest first
    List {
        #[arg(long, default_value = "")]
        class: String,
    },
    /// List a roll-out's devices, worst first
    Devices { id: u64 },
    /// Wait for the end, and exit as `deploy --wait` does
    Wait {
        id: u64,
        #[arg(long, value_parser = seconds)]
        timeout: Option<u64>,
    },
    /// Send the flow to no more devices
    Pause { id: u64 },
    /// Go on; after a halt, this accepts the failures so far
    Resume { id: u64 },
    /// Return every device to the version before, at once
    Rollback { id: u64 },
}

impl Rollouts {
    pub fn run(self, client: &mut Client) -> Result<Exit> {
        let mut steer = |id: u64, action: &str| {
            let rollout = client.post(&format!("rollouts/{id}/{action}"), &Value::Null)?;
            print(client, &rollout)
        };
        match self {
            Self::Pause { id } => steer(id, "pause"),
            Self::Resume { id } => steer(id, "resume"),
            Self::Rollback { id } => steer(id, "rollback"),
            Self::List { class } => {
                let columns = [
                    "id",
                    "class",
                    "version",
                    "state",
                    "counts/healthy",
                    "counts/failed",
                    "counts/total",
                    "created",
                    "reason",
                ];
                client.list(&format!("rollouts?class={}", escaped(&class)), &columns)
            }
            Self::Devices { id } => {
                client.list(&format!("rollouts/{id}/devices"), &["id", "stage", "online", "reason"])
            }
            Self::Wait { id, timeout } => {
                let rollout = client.get(&format!("rollouts/{id}"))?;
                return follow(client, rollout, true, timeout);
            }
        }
        .map(|()| Exit::Success)
    }
}

fn progress(rollout: &Value) -> String {
    let [id, class, version, state] = ["id", "class", "version", "state"].map(|name| cell(rollout, name));
    let percent = cell(rollout, &format!("waves/{}/percent", rollout["wave"]));
    let counts =
        rollout["counts"].as_object().into_iter().flatten().filter(|(name, count)| **count != 0 && *name != "total");
    let counts: String = counts.map(|(name, count)| format!(", {count} {name}")).collect();
    let reason = if rollout["reason"].is_null() { String::new() } else { format!("; {}", cell(rollout, "reason")) };
    format!("roll-out {id} of {class} version {version}: {state} at {percent}%{counts}{reason}")
}

fn print(client: &Client, rollout: &Value) -> Result<()> {
    if client.prints_json {
        output::json(rollout)
    } else {
        output::write(format!("{}\n", progress(rollout)).as_bytes())
    }
}

/// Prints how the roll-out stands, or with `waits` how it ends.
pub fn follow(client: &mut Client, mut rollout: Value, waits: bool, timeout: Option<u64>) -> Result<Exit> {
    let (start, mut heard, mut said) = (Instant::now(), Instant::now(), String::new());
    let is_open = |rollout: &Value| rollout["state"] == "running" || rollout["state"] == "paused";
    while waits && is_open(&rollout) && timeout.is_none_or(|seconds| start.elapsed().as_secs() < seconds) {
        if said != progress(&rollout) {
            said = progress(&rollout);
            output::say(&said);
        }
        std::thread::sleep((start.elapsed() / 10).clamp(Duration::from_millis(200), Duration::from_secs(5)));
        match client.get(&format!("rollouts/{}", rollout["id"])) {
            Err(error) if error.status.is_server_error() && heard.elapsed() < OUTAGE => output::say(error),
            newer => (rollout, heard) = (newer?, Instant::now()),
        }
    }
    print(client, &rollout)?;
    Ok(match is_open(&rollout) {
        true if waits => Exit::StillRunning,
        false if rollout["state"] != "done" => Exit::Stopped,
        _ => Exit::Success,
    })
}
