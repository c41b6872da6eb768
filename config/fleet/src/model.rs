//! The records that the store keeps. Times are seconds since 1970.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use weir_c2::{Asset, Condition, Operation, ReleaseState};

use crate::error::{Error, Result};
use crate::password::PasswordHash;

pub const HOUR: u64 = 3600;
pub const DAY: u64 = 24 * HOUR;
pub const LONGEST_NAME: usize = 64;

pub type Labels = BTreeMap<String, String>;

pub fn now() -> u64 {
    now_in_milliseconds() / 1000
}

pub fn now_in_milliseconds() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis().try_into().unwrap_or(u64::MAX))
}

/// The key of a numbered record, which sorts as its number does.
pub fn numbered(number: u64) -> String {
    format!("{number:016}")
}

pub fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "._-".contains(c)
}

/// Names end up in paths, certificates and metrics, so they are kept plain.
pub fn check_name(what: &str, name: &str) -> Result<()> {
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphanumeric());
    if starts_well && name.len() <= LONGEST_NAME && name.chars().all(is_name_character) {
        return Ok(());
    }
    let rule = format!("1 to {LONGEST_NAME} letters, digits, `.`, `_` or `-`, starting with a letter or digit");
    Err(Error::invalid(format_args!("the name of {what} must be {rule}")))
}

pub fn check_labels(labels: &Labels) -> Result<()> {
    if labels.len() > 32 || labels.values().any(|value| value.len() > 256) {
        return Err(Error::invalid("there may be 32 labels, with values of up to 256 bytes"));
    }
    labels.keys().try_for_each(|name| check_name("a label", name))
}

/// The start of a text that a device sent.
pub fn clipped(text: &str, bytes: usize) -> String {
    text[..text.floor_char_boundary(bytes)].to_owned()
}

/// The fleet's certificate authority and signing key.
#[derive(Serialize, Deserialize)]
pub struct Identity {
    pub certificate: String,
    pub sealed_key: String,
    pub sealed_signing_seed: String,
}

/// A running server.
#[derive(Serialize, Deserialize)]
pub struct Replica {
    pub alive_at: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Viewer,
    Operator,
}

#[derive(Serialize, Deserialize)]
pub struct User {
    pub role: Role,
    pub password: PasswordHash,
}

/// By the hash of its cookie.
#[derive(Serialize, Deserialize)]
pub struct Login {
    pub user: String,
    pub expires: u64,
}

/// By the hash of its secret.
#[derive(Serialize, Deserialize)]
pub struct ApiKey {
    pub name: String,
    pub role: Role,
    pub created: u64,
    pub expires: Option<u64>,
}

/// By the hash of its secret.
#[derive(Clone, Serialize, Deserialize)]
pub struct EnrolmentToken {
    pub id: String,
    pub class: String,
    pub labels: Labels,
    pub expires: u64,
    pub uses: u32,
    pub used: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Device {
    pub class: String,
    pub labels: Labels,
    /// The public key of its certificates, in base64.
    pub key: String,
    /// The id of the token that it enrolled with. A stock MiNiFi agent has none.
    pub token: Option<String>,
    pub enrolled: u64,
    pub revoked: bool,
}

/// Under `device/ID/NAME` or `class/NAME/NAME`.
#[derive(Serialize, Deserialize)]
pub struct Parameter {
    pub sealed: String,
    pub secret: bool,
}

/// Under `CLASS/NUMBER`. It never changes.
#[derive(Clone, Serialize, Deserialize)]
pub struct FlowVersion {
    pub class: String,
    pub version: u64,
    /// Of the text, which is a blob.
    pub sha256: String,
    pub dialect: Option<String>,
    pub assets: Vec<Asset>,
    /// The parameters that the text refers to. Only these are sent with it.
    pub mentions: BTreeSet<String>,
    pub comment: String,
    pub author: String,
    pub created: u64,
}

/// By the hash of its content, which is a blob.
#[derive(Serialize, Deserialize)]
pub struct StoredAsset {
    pub size: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Rollout {
    pub id: u64,
    pub class: String,
    pub version: u64,
    /// Only devices with all of these take part.
    pub labels: Labels,
    /// Rising percentages, of which the last is 100.
    pub waves: Vec<u8>,
    pub probation: u32,
    pub timeout: u32,
    pub max_failures: usize,
    pub state: RolloutState,
    pub reason: Option<String>,
    /// An index into `waves`.
    pub wave: usize,
    /// The devices of every wave but the last, which has all the others.
    pub picked: BTreeMap<String, usize>,
    /// Failed and stuck devices that an operator has accepted by resuming.
    pub excused: BTreeSet<String>,
    /// An operator has resumed it after it halted for faults that no device blamed on the flow.
    #[serde(default)]
    pub accepts_faults: bool,
    pub author: String,
    pub created: u64,
    /// When it last changed.
    pub moved: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RolloutState {
    Running,
    Paused,
    Halted,
    Done,
    RolledBack,
    Superseded,
}

/// The latest releases made for a device, oldest first. Its heartbeats name them only by number.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Offers(pub Vec<Offer>);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    pub sequence: u64,
    pub rollout: u64,
    pub class: String,
    pub version: u64,
    /// A fingerprint of the roll-out and the device's parameters.
    pub stamp: String,
    pub probation: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Agent {
    #[default]
    Weir,
    MinifiJava,
    MinifiCpp,
}

/// What a device last said of itself.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    /// In milliseconds. An idle heartbeat is not saved, so this lags while the device is online.
    pub heard: u64,
    pub online_since: u64,
    pub address: String,
    pub store_bytes: u64,
    pub quota_bytes: u64,
    pub queued: u64,
    pub dead_letters: u64,
    pub standing: Standing,
}

/// The part of a report whose every change is saved.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Standing {
    /// The server that it talks to; absent while it is offline.
    pub replica: Option<String>,
    pub agent: Agent,
    pub agent_version: String,
    pub certificate_expires: u64,
    /// The agent's own name for its manifest.
    pub manifest_claim: String,
    /// The hash under which its manifest is stored.
    pub manifest: Option<String>,
    pub condition: Condition,
    /// What became of the last release that reached it.
    pub taken: Option<Taken>,
    pub running: Option<Offer>,
    /// A roll-out whose flow does not validate for it, and why.
    pub unfit: Option<(u64, String)>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Taken {
    pub offer: Offer,
    pub state: ReleaseState,
    pub reason: Option<String>,
    /// When the release was first reported, or its probation began anew after an outage.
    pub since: u64,
}

impl Taken {
    pub fn is_waiting_out_an_outage(&self) -> bool {
        self.state == ReleaseState::Probation && self.reason.is_some()
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.state, ReleaseState::Reverted | ReleaseState::Refused)
    }
}

/// Somebody looks at this device's graph.
#[derive(Serialize, Deserialize)]
pub struct Watch {
    pub until: u64,
}

/// Under `DEVICE/NUMBER`. What it brings back is a blob.
#[derive(Clone, Serialize, Deserialize)]
pub struct Command {
    pub id: u64,
    pub kind: String,
    pub operation: Operation,
    pub state: CommandState,
    pub detail: Option<String>,
    pub has_result: bool,
    pub author: String,
    pub created: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CommandState {
    Pending,
    Done,
    Failed,
    Expired,
}
