//! The `weir` members of a heartbeat and of its reply.

use serde::{Deserialize, Serialize};

use crate::{Health, Order, Release, Signed, is_default};

/// Seconds. Just under the five minutes after which many routers forget a silent connection.
pub const DEFAULT_HOLD: u32 = 290;
pub const LONGEST_HOLD: u32 = 3600;

/// An idle device sends this some 9,000 times a month, so what is usual is left out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Pulse {
    /// What became of the last release that the device was offered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<ReleaseReport>,
    /// The seconds for which the server may hold this heartbeat; [`DEFAULT_HOLD`] if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<u32>,
    /// The highest sequence numbers that the device has accepted. They come with `health`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seen: Option<Sequences>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub health: Option<Health>,
}

/// Releases and orders are counted apart, from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sequences {
    pub release: u64,
    pub order: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReleaseReport {
    pub sequence: u64,
    pub state: ReleaseState,
    /// Why it was reverted or refused, or is still being fetched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The sequence number of the release that runs instead, if any does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub running: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ReleaseState {
    /// Its assets could not be fetched yet. The device keeps trying.
    Fetching,
    Probation,
    Good,
    /// It ran and failed its probation.
    Reverted,
    /// It never ran.
    Refused,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Directions {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<Signed<Release>>,
    /// In rising order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub orders: Vec<Signed<Order>>,
    /// The `hold` that the device is to ask for from now on, in seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pace: Option<u32>,
    /// For this many seconds, send health every two. Zero asks for it once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub live: Option<u32>,
    /// The device's certificate is due for renewal.
    #[serde(skip_serializing_if = "is_default")]
    pub renew: bool,
}
