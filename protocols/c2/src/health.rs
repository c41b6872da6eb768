//! How a device's flow is doing. All of its text comes from the device, and is not to be trusted.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::is_default;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Health {
    pub condition: Condition,
    /// Of weir.
    pub version: String,
    /// Seconds since the agent started.
    pub uptime: u64,
    pub store_bytes: u64,
    pub quota_bytes: u64,
    /// Items, since the data directory was made.
    pub accepted: u64,
    pub delivered: u64,
    pub dropped: u64,
    /// Items now.
    pub queued: u64,
    pub dead_letters: u64,
    pub processors: Vec<ProcessorHealth>,
    pub queues: Vec<QueueHealth>,
    /// The most recent ones, oldest first.
    pub faults: Vec<FaultReport>,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Condition {
    #[default]
    Ok,
    /// An operator has stopped the flow or a part of it.
    Stopped,
    /// A processor is backing off, as during an outage of its destination.
    Faulty,
    /// The store is at four fifths of its quota.
    Filling,
    /// Sources are held.
    Full,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProcessorHealth {
    pub id: String,
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
    /// Items since it was loaded.
    pub taken: u64,
    pub sent: u64,
    /// Items a second, since the previous report.
    pub taken_rate: f64,
    pub sent_rate: f64,
    #[serde(skip_serializing_if = "is_default")]
    pub restarts: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub stopped: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
}

/// An edge of the flow's graph. Dead letters and parked queues have no ends.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct QueueHealth {
    pub id: String,
    pub name: String,
    /// `connection`, `parked` or `dead-letter`.
    pub kind: String,
    pub from: Vec<Outlet>,
    /// The id of a processor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    pub items: u64,
    pub bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outlet {
    /// An id.
    pub processor: String,
    pub relationship: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct FaultReport {
    pub component: String,
    pub message: String,
    pub count: u64,
    /// Seconds since it last happened.
    pub age: u64,
}

/// An item that a tap saw.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sample {
    /// A name.
    pub processor: String,
    pub relationship: String,
    pub attributes: BTreeMap<String, String>,
    pub size: u64,
    /// The start of the content, as text.
    pub content: String,
}
