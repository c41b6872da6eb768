//! The flow that a command is given.

use std::path::{Path, PathBuf};

use clap::{ArgMatches, Args, Command, FromArgMatches};
use weir_engine::check::{Checked, check_with};
use weir_flow::{Context, Dialect, Findings, Home, Kind, Place};

use crate::families;

#[derive(clap::Args)]
struct Arguments {
    /// The flow: weir's YAML, MiNiFi's config.yml, config.json or flow.json(.gz), or a NiFi flow definition
    #[arg(value_name = "FLOW", required_unless_present = "minifi_home")]
    path: Option<PathBuf>,
    /// The agent that the flow was written for: java, cpp or native
    #[arg(long)]
    dialect: Option<Dialect>,
    /// A MiNiFi installation, which gives the flow, its dialect, its TLS settings and the key to its secrets
    #[arg(long, value_name = "DIR", value_parser = |directory: &str| Home::open(Path::new(directory)))]
    minifi_home: Option<Home>,
    /// A file with the key to the flow's enc{} values
    #[arg(long, value_name = "FILE")]
    secrets_key: Option<PathBuf>,
}

#[derive(Clone)]
pub struct FlowFile {
    pub path: PathBuf,
    pub dialect: Option<Dialect>,
    /// The installation of `--minifi-home`.
    pub home: Option<Home>,
    secrets_key: Option<PathBuf>,
}

impl FlowFile {
    /// The text of the file, and the verdict on it.
    pub fn check(&self) -> (String, Checked) {
        match self.text() {
            Ok(text) => {
                let checked = check_with(&text, self.context(), &families::catalog());
                (text, checked)
            }
            Err(cause) => {
                let mut findings = Findings::default();
                findings.error(Kind::Syntax, Place::default(), cause);
                (String::new(), Checked { findings: findings.into_sorted(), ..Checked::default() })
            }
        }
    }

    pub fn text(&self) -> Result<String, String> {
        self.home.as_ref().map_or_else(|| weir_flow::read_text(&self.path), |home| home.read_flow(&self.path))
    }

    pub fn context(&self) -> Context<'_> {
        let (dialect, home, secrets_key) = (self.dialect, self.home.as_ref(), self.secrets_key.as_deref());
        Context { dialect, home, secrets_key, ..Context::new(self.path.parent().unwrap_or(Path::new(""))) }
    }

    /// Makes the installation the working directory, as MiNiFi does, since the paths in its flow start there.
    /// A command first makes its other paths absolute.
    pub fn enter_home(&self) -> Result<(), String> {
        let Some(directory) = self.home.as_ref().map(Home::directory) else { return Ok(()) };
        std::env::set_current_dir(directory).map_err(|error| format!("cannot enter {}: {error}", directory.display()))
    }
}

impl FromArgMatches for FlowFile {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let Arguments { path, dialect, minifi_home: home, secrets_key } = Arguments::from_arg_matches(matches)?;
        let anchored = |path: PathBuf| if home.is_some() { std::path::absolute(&path).unwrap_or(path) } else { path };
        let path = path.map(anchored).or_else(|| home.as_ref().map(Home::flow_file)).unwrap_or_default();
        Ok(Self { path, dialect, secrets_key: secrets_key.map(anchored), home })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|updated| *self = updated)
    }
}

impl Args for FlowFile {
    fn augment_args(command: Command) -> Command {
        Arguments::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Arguments::augment_args_for_update(command)
    }
}
