//! What a server signs for one device.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Addressed, Operation};

/// All that one device needs to run one version of a flow.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Release {
    pub device: String,
    /// Higher than that of any earlier release for this device, even when it brings an earlier flow back.
    pub sequence: u64,
    /// The flow's name and version, for people. The device reports it as its `flowId`.
    pub flow_id: String,
    /// In any format that weir reads.
    pub flow: String,
    /// `java`, `cpp` or `native`, where the text leaves it open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dialect: Option<String>,
    /// Values for `#{name}`, over those that the flow gives.
    pub parameters: BTreeMap<String, String>,
    /// The same, for values that must never be shown.
    pub secrets: BTreeMap<String, String>,
    pub assets: Vec<Asset>,
    /// The seconds that probation lasts; [`DEFAULT_PROBATION`] if absent. Zero skips it, as for a roll-back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probation: Option<u32>,
}

pub const DEFAULT_PROBATION: u32 = 180;

impl fmt::Debug for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Release")
            .field("device", &self.device)
            .field("sequence", &self.sequence)
            .finish_non_exhaustive()
    }
}

/// A file that the flow names as `@{asset-id:ID}`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Asset {
    pub id: String,
    /// In lower-case hex.
    pub sha256: String,
    pub size: u64,
}

/// An operation that one device may run once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub device: String,
    pub sequence: u64,
    pub operation: Operation,
}

impl Addressed for Release {
    const PURPOSE: &str = "weir release 1";

    fn address(&self) -> (&str, u64) {
        (&self.device, self.sequence)
    }
}

impl Addressed for Order {
    const PURPOSE: &str = "weir order 1";

    fn address(&self) -> (&str, u64) {
        (&self.device, self.sequence)
    }
}
