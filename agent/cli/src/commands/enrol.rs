//! `weir enrol`.

use std::io::Write;
use std::path::PathBuf;

use serde::de::IgnoredAny;

use crate::admin::Request;
use crate::admin::client::{Holder, ask_or_lock};
use crate::failure::Outcome;
use crate::managed::ProxyOption;
use crate::text::printable;

#[derive(clap::Args)]
pub struct Enrol {
    /// The token from the fleet server, or - to read it from standard input
    token: String,
    /// Where the device's key is kept, beside its queues; created if absent
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,
    /// What to call the device; by default its host name
    #[arg(long)]
    name: Option<String>,
    /// Enrol although the device is enrolled already
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    proxy: ProxyOption,
}

impl Enrol {
    pub fn execute(self, out: &mut dyn Write) -> Outcome {
        let data_dir = self.data_dir.display();
        let token = match &*self.token {
            "-" => {
                std::io::read_to_string(std::io::stdin()).map_err(|error| format!("cannot read the token: {error}"))?
            }
            _ => self.token,
        };
        let Holder::<IgnoredAny>::Us(disk) = ask_or_lock(&self.data_dir, &Request::Status)? else {
            return Err(format!("an agent is using {data_dir}; stop it first").into());
        };
        if weir_fleet_client::is_enrolled(&self.data_dir) && !self.replace {
            return Err(format!("{data_dir} is enrolled already; `--replace` enrols it anew").into());
        }
        let device = weir_fleet_client::enrol(&*disk, &token, self.name.as_deref(), self.proxy.c2_proxy)?;
        Ok(writeln!(out, "enrolled as {}; start it with `weir run --data-dir {data_dir}`", printable(&device))?)
    }
}
