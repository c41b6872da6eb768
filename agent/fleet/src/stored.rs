//! The client's files in the data directory. Each is replaced whole: written beside, synced, renamed.

use std::collections::BTreeMap;
use std::io;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use weir_c2::{Release, ReleaseReport, Resource, Sequences};
use weir_store::Disk;

use crate::carry::Edge;
use crate::probation::Baseline;

const FORMAT: u32 = 1;
pub const RECORD: &str = "fleet.json";

/// All that the server has pushed. It is one file, so that a power cut leaves the old or the new of all of it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The enrolment that `seen` counts for.
    pub enrolment: String,
    pub seen: Sequences,
    pub good: Option<Release>,
    pub trial: Option<Trial>,
    /// On the last release that was accepted.
    pub report: Option<ReleaseReport>,
    /// The SHA-256 of the last flow that failed its probation, and the reason.
    pub failed: Option<(String, String)>,
    pub edges: Vec<Edge>,
    pub properties: BTreeMap<String, String>,
    pub resources: Vec<Resource>,
    pub resource_hash: Option<String>,
}

/// A flow on probation.
#[derive(Clone, Serialize, Deserialize)]
pub struct Trial {
    pub release: Release,
    pub baseline: Baseline,
    /// The kernel's boot id, while an agent runs the flow.
    pub boot: Option<String>,
    /// How often the device went down meanwhile.
    pub interruptions: u32,
}

#[derive(Serialize, Deserialize)]
struct File<T> {
    format: u32,
    content: T,
}

pub enum Unreadable {
    Damaged(String),
    /// It may be whole, so it must not be replaced.
    Other(String),
}

pub fn load<T: DeserializeOwned>(disk: &dyn Disk, name: &str) -> Result<Option<T>, Unreadable> {
    let read = disk.open(name).and_then(|file| {
        let mut bytes = vec![0; file.size()?.try_into().map_err(io::Error::other)?];
        file.read_at(0, &mut bytes).map(|()| bytes)
    });
    let bytes = match read {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read.map_err(|error| Unreadable::Other(format!("cannot read {name}: {error}")))?,
    };
    // The parser's own words could quote a secret.
    let damaged =
        |error: serde_json::Error| Unreadable::Damaged(format!("{name} is damaged at byte {}", error.column()));
    let File::<serde::de::IgnoredAny> { format, .. } = serde_json::from_slice(&bytes).map_err(damaged)?;
    if format > FORMAT {
        return Err(Unreadable::Other(format!("{name} has format {format}, and this version of weir reads {FORMAT}")));
    }
    serde_json::from_slice(&bytes).map(|file: File<T>| Some(file.content)).map_err(damaged)
}

pub fn save(disk: &dyn Disk, name: &str, content: &impl Serialize) -> Result<(), String> {
    let write = || -> io::Result<()> {
        let beside = format!("{name}.new");
        let file = disk.create(&beside)?;
        file.write_at(0, &serde_json::to_vec(&File { format: FORMAT, content })?)?;
        file.sync()?;
        disk.rename(&beside, name)?;
        disk.sync_directory()
    };
    write().map_err(|error| format!("cannot write {name}: {error}"))
}
