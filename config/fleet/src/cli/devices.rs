//! Devices and their parameters.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use base64::prelude::*;
use serde_json::{Value, json};
use weir_http::Method;

use super::client::{Client, escaped, path};
use super::output::{self, cell};
use super::{LabelOptions, seconds, standard_input};
use crate::api::devices::STATES;
use crate::error::{Error, Result};
use crate::vault::write_private;

const PATIENCE: Duration = Duration::from_secs(120);

#[derive(clap::Subcommand)]
pub enum Devices {
    /// List devices
    List {
        #[arg(long)]
        class: Option<String>,
        #[command(flatten)]
        labels: LabelOptions,
        #[arg(long, value_parser = STATES)]
        state: Option<String>,
    },
    /// Print what the server knows of a device
    Show { id: String },
    /// Change a device's class or labels
    Set {
        id: String,
        #[arg(long)]
        class: Option<String>,
        #[command(flatten)]
        labels: LabelOptions,
        /// Remove a label
        #[arg(long, value_name = "NAME")]
        unlabel: Vec<String>,
    },
    /// End a device's access, for good
    Revoke { id: String },
    /// End its access, and forget it with its parameters
    Remove { id: String },
    /// Add a stock MiNiFi agent, and write its certificate and key to a new directory
    Add {
        id: String,
        #[arg(long)]
        class: String,
        #[command(flatten)]
        labels: LabelOptions,
        /// Of the certificate [default: ten years]
        #[arg(long, value_parser = seconds)]
        lifetime: Option<u64>,
        #[arg(long, value_name = "DIRECTORY")]
        out: PathBuf,
    },
    /// Ask a device for its queues, rates and faults
    Status { id: String },
    /// Print samples of the items that pass through a device
    Tap {
        id: String,
        processor: Option<String>,
        #[arg(long)]
        count: Option<u32>,
        #[arg(long)]
        seconds: Option<u32>,
    },
    /// Fetch a device's debug bundle
    Debug {
        id: String,
        #[arg(long, default_value = "debug.tar.gz")]
        out: PathBuf,
    },
    /// Start the flow, or one processor
    Start { id: String, processor: Option<String> },
    /// Stop the flow, or one processor
    Stop { id: String, processor: Option<String> },
    /// Restart the agent
    Restart { id: String },
}

impl Devices {
    pub fn run(self, client: &mut Client) -> Result<()> {
        let print = |result: Vec<u8>| output::json(&serde_json::from_slice(&result).map_err(Error::invalid)?);
        match self {
            Self::List { class, labels, state } => {
                let [class, state] = [class, state].map(|value| escaped(&value.unwrap_or_default()));
                let labels =
                    labels.pairs.iter().map(|(name, value)| format!("&label={}", escaped(&format!("{name}={value}"))));
                let columns =
                    ["id", "class", "online", "version", "wantedVersion", "condition", "queued", "lastSeen", "problem"];
                client.list(&format!("devices?class={class}&state={state}{}", labels.collect::<String>()), &columns)
            }
            Self::Show { id } => {
                let device = client.get(&path(["devices", &id]))?;
                client.show(&device)
            }
            Self::Set { id, class, labels, unlabel } => {
                let mut request = json!({ "class": class, "labels": labels.map() });
                unlabel.iter().for_each(|name| request["labels"][name] = Value::Null);
                client.send(Method::PATCH, &path(["devices", &id]), &request).map(drop)
            }
            Self::Revoke { id } => client.post(&path(["devices", &id, "revoke"]), &Value::Null).map(drop),
            Self::Remove { id } => client.delete(&path(["devices", &id])),
            Self::Add { id, class, labels, lifetime, out } => {
                add(client, &json!({ "id": id, "class": class, "labels": labels.map(), "lifetime": lifetime }), out)
            }
            Self::Status { id } => print(command(client, &id, &json!({ "kind": "status" }))?),
            Self::Tap { id, processor, count, seconds } => {
                let request = json!({ "kind": "tap", "processor": processor, "count": count, "seconds": seconds });
                print(command(client, &id, &request)?)
            }
            Self::Debug { id, out } => write_private(&out, &command(client, &id, &json!({ "kind": "debug" }))?),
            Self::Start { id, processor } => {
                command(client, &id, &json!({ "kind": "start", "processor": processor })).map(drop)
            }
            Self::Stop { id, processor } => {
                command(client, &id, &json!({ "kind": "stop", "processor": processor })).map(drop)
            }
            Self::Restart { id } => command(client, &id, &json!({ "kind": "restart" })).map(drop),
        }
    }
}

/// Sends a command, and waits for what it brings back.
fn command(client: &mut Client, device: &str, request: &Value) -> Result<Vec<u8>> {
    let (start, commands) = (Instant::now(), path(["devices", device, "commands"]));
    let mut command = client.post(&commands, request)?;
    let path = format!("{commands}/{}", command["id"]);
    while command["state"] == "pending" {
        if start.elapsed() > PATIENCE {
            return Err(Error::conflict("the device has not answered; it gets the command if it calls within an hour"));
        }
        std::thread::sleep(Duration::from_millis(300));
        command = client.get(&path)?;
    }
    if command["state"] != "done" {
        return Err(Error::conflict(format_args!("the device did not do it: {}", cell(&command, "detail"))));
    }
    if command["hasResult"] == true {
        client.bytes(Method::GET, &format!("{path}/result"), None)
    } else {
        Ok(Vec::new())
    }
}

fn add(client: &mut Client, request: &Value, out: PathBuf) -> Result<()> {
    // First, since the key cannot be fetched again.
    std::fs::create_dir(&out)
        .map_err(|error| Error::invalid(format_args!("cannot make {}: {error}", out.display())))?;
    let issued = client.post("devices", request).inspect_err(|_| drop(std::fs::remove_dir(&out)))?;
    let text = |name: &str| issued[name].as_str().unwrap_or_default();
    let files = [
        ("authority", "ca.pem"),
        ("certificate", "device.pem"),
        ("key", "device.key"),
        ("keystorePassword", "device.p12.password"),
    ];
    files.iter().try_for_each(|(name, file)| write_private(&out.join(file), text(name).as_bytes()))?;
    write_private(&out.join("device.p12"), &BASE64_STANDARD.decode(text("keystore")).map_err(Error::invalid)?)
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Owner {
    #[arg(long)]
    class: Option<String>,
    #[arg(long)]
    device: Option<String>,
}

impl Owner {
    fn path(&self) -> String {
        match &self.device {
            Some(device) => path(["devices", device, "parameters"]),
            None => path(["classes", self.class.as_deref().unwrap_or_default(), "parameters"]),
        }
    }
}

#[derive(clap::Subcommand)]
pub enum Parameters {
    /// Set a value, which its devices get at once
    Set {
        #[command(flatten)]
        owner: Owner,
        name: String,
        #[arg(required_unless_present = "secret", conflicts_with = "secret", allow_negative_numbers = true)]
        value: Option<String>,
        /// Read the value from standard input, and never show it again
        #[arg(long)]
        secret: bool,
    },
    /// List the parameters, without the values of secrets
    List(Owner),
    /// Remove a parameter
    Remove {
        #[command(flatten)]
        owner: Owner,
        name: String,
    },
}

impl Parameters {
    pub fn run(self, client: &mut Client) -> Result<()> {
        match self {
            Self::Set { owner, name, value, secret } => {
                let request =
                    json!({ "value": value.map_or_else(standard_input, Ok)?, "secret": secret.then_some(true) });
                client.send(Method::PUT, &format!("{}/{}", owner.path(), escaped(&name)), &request).map(drop)
            }
            Self::List(owner) => client.list(&owner.path(), &["name", "secret", "value"]),
            Self::Remove { owner, name } => client.delete(&format!("{}/{}", owner.path(), escaped(&name))),
        }
    }
}
