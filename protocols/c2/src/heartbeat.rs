//! What an agent says about itself, in MiNiFi's terms. Sizes are bytes, and times are milliseconds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Manifest, Pulse};

/// An idle enrolled device sends only `weir`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Heartbeat {
    /// `heartbeat`, in the C++ dialect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created: Option<i64>,
    #[serde(flatten)]
    pub description: Description,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weir: Option<Pulse>,
}

/// The sections of a heartbeat, which also answer `DESCRIBE manifest`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Description {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_info: Option<AgentInfo>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device_info: Option<DeviceInfo>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flow_info: Option<FlowInfo>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_info: Option<ResourceInfo>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AgentInfo {
    pub identifier: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_class: Option<String>,
    /// Opaque. It changes when the manifest does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_manifest_hash: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_manifest: Option<Manifest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<AgentStatus>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AgentStatus {
    pub uptime: i64,
    pub repositories: BTreeMap<String, Repository>,
    /// By name, in the C++ dialect.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub components: BTreeMap<String, ComponentStatus>,
    pub resource_consumption: ResourceConsumption,
}

/// In the Java dialect `size` counts items; in the C++ dialect it counts bytes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Repository {
    pub size: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_size: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_size_max: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub running: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub full: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_size: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entry_count: Option<i64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ComponentStatus {
    pub running: bool,
    pub uuid: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ResourceConsumption {
    pub memory_usage: i64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeviceInfo {
    pub identifier: String,
    pub system_info: SystemInfo,
    pub network_info: NetworkInfo,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SystemInfo {
    pub machine_arch: String,
    pub operating_system: String,
    pub v_cores: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub physical_mem: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_load_average: Option<f64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NetworkInfo {
    pub hostname: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ip_address: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FlowInfo {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flow_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_status: Option<String>,
    #[serde(rename = "versionedFlowSnapshotURI", skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<FlowSnapshot>,
    /// By the id of the connection.
    pub queues: BTreeMap<String, QueueInfo>,
    pub processor_statuses: Vec<ProcessorInfo>,
    pub processor_bulletins: Vec<Bulletin>,
}

/// Where the flow came from, in the C++ dialect.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FlowSnapshot {
    pub registry_url: String,
    pub bucket_id: String,
    pub flow_id: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct QueueInfo {
    pub size: i64,
    pub size_max: i64,
    pub data_size: i64,
    pub data_size_max: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uuid: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProcessorInfo {
    pub id: String,
    pub flow_files_in: i64,
    pub flow_files_out: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_status: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Bulletin {
    pub id: i64,
    pub timestamp: i64,
    pub level: String,
    pub category: String,
    pub message: String,
    pub source_id: String,
    pub source_name: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ResourceInfo {
    /// The digest that the server gave with the last `SYNC` that worked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hash: Option<String>,
}
