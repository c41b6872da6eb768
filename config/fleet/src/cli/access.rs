//! Tokens, API keys and users.

use serde_json::json;
use weir_http::Method;

use super::client::{Client, path};
use super::output::{self, cell};
use super::{LabelOptions, seconds, standard_input};
use crate::error::Result;

const ROLES: [&str; 2] = ["viewer", "operator"];

#[derive(clap::Subcommand)]
pub enum Tokens {
    /// Print a new token
    Create {
        /// The class that its devices join
        #[arg(long)]
        class: String,
        #[command(flatten)]
        labels: LabelOptions,
        /// How many devices may enrol with it
        #[arg(long, default_value_t = 1)]
        uses: u32,
        /// [default: 1 day]
        #[arg(long, value_parser = seconds)]
        lifetime: Option<u64>,
    },
    /// List the tokens, without their secrets
    List,
    /// Withdraw a token; the devices that used it stay
    Remove { id: String },
}

impl Tokens {
    pub fn run(self, client: &mut Client) -> Result<()> {
        match self {
            Self::Create { class, labels, uses, lifetime } => {
                let request = json!({ "class": class, "labels": labels.map(), "uses": uses, "lifetime": lifetime });
                let token = client.post("tokens", &request)?;
                if client.prints_json {
                    output::json(&token)
                } else {
                    output::write((cell(&token, "token") + "\n").as_bytes())
                }
            }
            Self::List => client.list("tokens", &["id", "class", "used", "uses", "expires", "labels"]),
            Self::Remove { id } => client.delete(&path(["tokens", &id])),
        }
    }
}

#[derive(clap::Subcommand)]
pub enum Keys {
    /// Print a profile with a new key
    Create {
        name: String,
        #[arg(long, value_parser = ROLES)]
        role: String,
        /// [default: no end]
        #[arg(long, value_parser = seconds)]
        lifetime: Option<u64>,
    },
    /// List the keys, without their secrets
    List,
    /// Withdraw a key
    Remove { name: String },
}

impl Keys {
    pub fn run(self, client: &mut Client) -> Result<()> {
        match self {
            Self::Create { name, role, lifetime } => {
                output::json(&client.post("keys", &json!({ "name": name, "role": role, "lifetime": lifetime }))?)
            }
            Self::List => client.list("keys", &["name", "role", "created", "expires"]),
            Self::Remove { name } => client.delete(&path(["keys", &name])),
        }
    }
}

#[derive(clap::Subcommand)]
pub enum Users {
    /// Add or change a user
    Set {
        name: String,
        #[arg(long, value_parser = ROLES, required_unless_present = "password_stdin")]
        role: Option<String>,
        /// Read a password from standard input
        #[arg(long)]
        password_stdin: bool,
    },
    /// List the users
    List,
    /// Remove a user
    Remove { name: String },
}

impl Users {
    pub fn run(self, client: &mut Client) -> Result<()> {
        match self {
            Self::Set { name, role, password_stdin } => {
                let request = json!({ "role": role, "password": password_stdin.then(standard_input).transpose()? });
                client.send(Method::PUT, &path(["users", &name]), &request).map(drop)
            }
            Self::List => client.list("users", &["name", "role"]),
            Self::Remove { name } => client.delete(&path(["users", &name])),
        }
    }
}
