//! Deploying from a repository: the same files again change nothing.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use hyper::StatusCode;
use serde_json::{Value, json};
use weir_http::Method;

use super::client::{Client, path};
use super::{Exit, LabelOptions, output, rollouts, seconds};
use crate::api::flows::LARGEST_ASSET;
use crate::error::{Error, Result};
use crate::flows::check::Remark;

#[derive(clap::Args)]
pub struct Source {
    /// In any format that the class's agents read
    flow: PathBuf,
    #[arg(long)]
    class: String,
    #[command(flatten)]
    labels: LabelOptions,
    /// A file that the flow names as @{asset-id:ID}; the id is the file's name unless given; may be repeated
    #[arg(long = "asset", value_name = "[ID=]FILE")]
    assets: Vec<String>,
    /// java, cpp or native, where the file leaves it open
    #[arg(long)]
    dialect: Option<String>,
}

#[derive(clap::Args)]
pub struct Deploy {
    #[command(flatten)]
    source: Source,
    /// Kept with the version, such as the commit's hash
    #[arg(long, default_value = "")]
    comment: String,
    /// Rising percentages of the devices [default: 1,10,100]
    #[arg(long, value_delimiter = ',', value_parser = |text: &str| text.trim().trim_end_matches('%').parse::<u8>())]
    waves: Option<Vec<u8>>,
    /// How long each device must run the flow well [default: 3 min]
    #[arg(long, value_parser = seconds)]
    probation: Option<u64>,
    /// How much longer a wave may take before the roll-out halts [default: 15 min]
    #[arg(long, value_parser = seconds)]
    wave_timeout: Option<u64>,
    /// Failed devices that do not yet halt the roll-out
    #[arg(long, default_value_t = 0)]
    max_failures: u32,
    /// Leave out the devices for which the flow does not validate, instead of refusing
    #[arg(long)]
    skip_unfit: bool,
    /// Start anew even if the last roll-out was of this version
    #[arg(long)]
    again: bool,
    /// Wait for the end. Exits with 0 if done, 3 if the flow is invalid, 4 if halted or withdrawn, 5 at the time-out
    #[arg(long)]
    wait: bool,
    /// How long to wait; the roll-out goes on after it
    #[arg(long, value_parser = seconds, requires = "wait")]
    timeout: Option<u64>,
}

impl Source {
    /// The flow as the API takes it. Assets that the server lacks are uploaded.
    fn draft(&self, client: &mut Client) -> Result<Value> {
        let text = weir_flow::read_text(&self.flow);
        let text = text.map_err(|cause| Error::invalid(format_args!("{}: {cause}", self.flow.display())))?;
        let mut assets = BTreeMap::new();
        for asset in &self.assets {
            let (id, file) = asset.split_once('=').unwrap_or((asset.rsplit('/').next().unwrap_or(asset), asset));
            if assets.insert(id, upload(client, Path::new(file))?).is_some() {
                return Err(Error::invalid(format_args!("two assets are called `{id}`; write ID=FILE")));
            }
        }
        Ok(json!({ "text": text, "dialect": self.dialect, "assets": assets }))
    }

    fn report(&self, findings: &[Remark]) {
        for Remark { severity, kind, line, component, message, devices, device } in findings {
            let line = line.map(|line| format!(":{line}")).unwrap_or_default();
            let component = component.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
            let devices = device.as_ref().map(|id| format!(" (devices: {devices}, such as {id})")).unwrap_or_default();
            output::say(format_args!(
                "{}{line}: {severity}[{kind}]: {component}{message}{devices}",
                self.flow.display()
            ));
        }
    }

    fn validate(&self, client: &mut Client, mut draft: Value) -> Result<Value> {
        draft["labels"] = json!(self.labels.map());
        let review = client.post(&path(["classes", &self.class, "validate"]), &draft)?;
        self.report(&serde_json::from_value::<Vec<_>>(review["findings"].clone()).map_err(Error::invalid)?);
        if review["checked"] == 0 {
            output::say(format_args!(
                "No such device of `{}` has called yet, so only the text was checked.",
                self.class
            ));
        }
        Ok(review)
    }

    pub fn check(&self, client: &mut Client) -> Result<Exit> {
        let draft = self.draft(client)?;
        let review = self.validate(client, draft)?;
        if client.prints_json {
            output::json(&review)?;
        }
        Ok(if review["valid"] == true { Exit::Success } else { Exit::Invalid })
    }
}

fn upload(client: &mut Client, file: &Path) -> Result<String> {
    let mut content = Vec::new();
    let read = File::open(file).and_then(|file| file.take(LARGEST_ASSET as u64 + 1).read_to_end(&mut content));
    if read.map_err(|error| Error::invalid(format_args!("cannot read {}: {error}", file.display())))? > LARGEST_ASSET {
        return Err(Error::invalid(format_args!("{} is over {} MiB", file.display(), LARGEST_ASSET >> 20)));
    }
    let sha256 = weir_c2::sha256(&content);
    match client.get(&path(["assets", &sha256])) {
        Err(error) if error.status == StatusCode::NOT_FOUND => {
            client.bytes(Method::POST, "assets", Some(&content)).map(drop)
        }
        known => known.map(drop),
    }
    .map(|()| sha256)
}

impl Deploy {
    pub fn run(&self, client: &mut Client) -> Result<Exit> {
        let mut draft = self.source.draft(client)?;
        if self.source.validate(client, draft.clone())?["valid"] != true && !self.skip_unfit {
            return Ok(Exit::Invalid);
        }
        draft["comment"] = self.comment.as_str().into();
        let rollout = match self.start(client, &draft) {
            Err(error) if error.status == StatusCode::UNPROCESSABLE_ENTITY => {
                output::say(&error);
                return Ok(Exit::Invalid);
            }
            rollout => rollout?,
        };
        rollouts::follow(client, rollout, self.wait, self.timeout)
    }

    fn start(&self, client: &mut Client, draft: &Value) -> Result<Value> {
        let version = client.post(&path(["classes", &self.source.class, "flows"]), draft)?;
        let request = json!({
            "class": self.source.class, "version": version["version"], "labels": self.source.labels.map(),
            "waves": self.waves, "probation": self.probation, "timeout": self.wave_timeout,
            "maxFailures": self.max_failures, "skipUnfit": self.skip_unfit, "again": self.again,
        });
        client.post("rollouts", &request)
    }
}
