//! The flow that a command is given.

use std::path::{Path, PathBuf};

use weir_engine::check::{Checked, check};
use weir_flow::{Dialect, Findings, Kind, Place};

use crate::families;

#[derive(clap::Args)]
pub struct FlowFile {
    /// The flow: weir's YAML or MiNiFi's config.yml
    #[arg(value_name = "FLOW")]
    pub path: PathBuf,
    /// The agent that the flow was written for: java, cpp or native
    #[arg(long)]
    pub dialect: Option<Dialect>,
}

impl FlowFile {
    /// The text of the file, and the verdict on it.
    pub fn check(&self) -> (String, Checked) {
        match weir_flow::read_text(&self.path) {
            Ok(text) => {
                let directory = self.path.parent().unwrap_or(Path::new(""));
                let checked = check(&text, directory, self.dialect, &families::catalog());
                (text, checked)
            }
            Err(cause) => {
                let mut findings = Findings::default();
                findings.error(Kind::Syntax, Place::default(), cause);
                (String::new(), Checked { findings: findings.into_sorted(), ..Checked::default() })
            }
        }
    }
}
