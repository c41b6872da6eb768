//! The options of an agent that a server manages.

use std::path::{Path, PathBuf};
use std::time::Duration;

use weir_fleet_client::{Plain, Proxy, Settings};
use weir_flow::{Dialect, Home};

#[derive(clap::Args)]
pub struct ProxyOption {
    /// Reach the server through this proxy: http://[USER:PASSWORD@]HOST:PORT, or socks5://...
    #[arg(long, value_name = "URL", value_parser = weir_fleet_client::parse_proxy)]
    pub c2_proxy: Option<Proxy>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Management")]
pub struct Managed {
    /// What flows may read, write and run; by default policy.conf in the data directory
    #[arg(long, value_name = "FILE", value_parser = absolute)]
    pub policy: Option<PathBuf>,
    #[command(flatten)]
    proxy: ProxyOption,
    /// Send heartbeats to this MiNiFi C2 server, and run the flows that it gives
    #[arg(long, value_name = "URL", requires = "c2_ack_url")]
    c2_url: Option<String>,
    /// Where that server takes acknowledgements
    #[arg(long, value_name = "URL", requires = "c2_url")]
    c2_ack_url: Option<String>,
    /// The agent to speak as: java (the default) or cpp
    #[arg(long, value_name = "DIALECT", requires = "c2_url")]
    c2_dialect: Option<Dialect>,
    /// The agent's class
    #[arg(long, value_name = "NAME", requires = "c2_url")]
    c2_class: Option<String>,
    /// The agent's id; by default that of the data directory
    #[arg(long, value_name = "ID", requires = "c2_url")]
    c2_id: Option<String>,
    /// The time between heartbeats, such as "30 sec"
    #[arg(long, value_name = "TIME", requires = "c2_url", value_parser = weir_flow::parse_duration)]
    c2_period: Option<Duration>,
    /// The authority that vouches for the server, in PEM
    #[arg(long, value_name = "FILE", requires = "c2_url", value_parser = absolute)]
    c2_ca: Option<PathBuf>,
    /// The agent's certificate, in PEM
    #[arg(long, value_name = "FILE", requires = "c2_url", value_parser = absolute)]
    c2_cert: Option<PathBuf>,
    /// Its private key, unless that is in the same file
    #[arg(long, value_name = "FILE", requires = "c2_cert", value_parser = absolute)]
    c2_key: Option<PathBuf>,
}

/// `--minifi-home` changes the working directory.
fn absolute(path: &str) -> std::io::Result<PathBuf> {
    std::path::absolute(path)
}

impl Managed {
    /// `None` if no server manages this agent. An enrolment comes before the settings of a MiNiFi installation.
    pub fn settings(&self, data_dir: &Path, home: Option<&Home>) -> Result<Option<Settings>, String> {
        let is_enrolled = weir_fleet_client::is_enrolled(data_dir);
        let plain = match self.c2_url.as_deref().zip(self.c2_ack_url.as_deref()) {
            Some(_) if is_enrolled => return Err("this device is enrolled, so it takes no `--c2-url`".to_owned()),
            Some((heartbeat, acknowledge)) => Some(self.plain(heartbeat, acknowledge)?),
            None => home.filter(|_| !is_enrolled).map(Plain::of_home).transpose()?.flatten(),
        };
        if !is_enrolled && plain.is_none() {
            let is_misused = self.policy.is_some() || self.proxy.c2_proxy.is_some();
            return if is_misused {
                Err("`--policy` and `--c2-proxy` are for a managed agent".into())
            } else {
                Ok(None)
            };
        }
        Ok(Some(Settings { data_dir: data_dir.to_owned(), plain, proxy: self.proxy.c2_proxy.clone() }))
    }

    fn plain(&self, heartbeat: &str, acknowledge: &str) -> Result<Plain, String> {
        let dialect = self.c2_dialect.filter(|dialect| *dialect != Dialect::Native).unwrap_or(Dialect::Java);
        let usual = Plain::new(dialect, heartbeat, acknowledge);
        let (class, identifier) = (self.c2_class.clone(), self.c2_id.clone());
        let plain = Plain { class, identifier, period: self.c2_period.unwrap_or(usual.period), ..usual };
        plain.with_pem([&self.c2_ca, &self.c2_cert, &self.c2_key].map(Option::as_deref), None)
    }
}
