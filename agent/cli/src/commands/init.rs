//! `weir init`.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use crate::failure::Outcome;
use crate::text::printable;

const STARTER: &str = include_str!("starter.yml");

#[derive(clap::Args)]
pub struct Init {
    /// The file to write, which must not exist
    #[arg(default_value = "flow.yml")]
    file: PathBuf,
}

impl Init {
    pub fn execute(self, out: &mut dyn Write) -> Outcome {
        let path = printable(&self.file.to_string_lossy());
        let mut file = File::create_new(&self.file).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => format!("{path} exists, and is left as it is; name another file"),
            _ => format!("cannot create {path}: {error}"),
        })?;
        file.write_all(STARTER.as_bytes()).map_err(|error| {
            // Half a flow would be in the way of the next attempt.
            drop(fs::remove_file(&self.file));
            format!("cannot write {path}: {error}")
        })?;
        let is_plain = path.chars().all(|it| it.is_alphanumeric() || "/._-".contains(it));
        let word = if is_plain { path.clone() } else { format!("'{}'", path.replace('\'', r"'\''")) };
        Ok(writeln!(out, "Wrote {path}. Start it with:\n\n    weir run {word} --data-dir weir-data")?)
    }
}
