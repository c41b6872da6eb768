//! The agent's status, in the terms of MiNiFi's heartbeat.

use std::time::{SystemTime, UNIX_EPOCH};

use weir_c2::{
    AgentInfo, AgentStatus, Bulletin, ComponentStatus, Description, DeviceInfo, FlowInfo, FlowSnapshot, Heartbeat,
    NetworkInfo, ProcessorInfo, QueueInfo, Repository, ResourceConsumption, ResourceInfo, SystemInfo,
};
use weir_engine::status::{QueueKind, Status};
use weir_flow::Dialect;

use crate::flows::Flows;
use crate::manifest;
use crate::session::{Server, Session};

/// As MiNiFi C++ does, in milliseconds.
const BULLETIN_LIFE: u64 = 5 * 60_000;

impl Session {
    pub fn dialect(&self) -> Dialect {
        self.plain().map_or(Dialect::Java, |plain| plain.dialect)
    }

    pub fn full_heartbeat(&self, with_manifest: bool) -> Heartbeat {
        let (flows, status, is_cpp) = (self.flows.lock(), self.pilot.status(), self.dialect() == Dialect::Cpp);
        let identifier = match &self.server {
            Server::Enrolled(identity) => identity.grant.device.clone(),
            Server::Plain(plain) => plain.identifier.clone().unwrap_or_else(|| status.agent_id.clone()),
        };
        let agent_info = AgentInfo {
            identifier,
            agent_class: self.plain().and_then(|plain| plain.class.clone()),
            agent_manifest_hash: Some(manifest::hash(&flows.loader.catalog, self.plain())),
            agent_manifest: with_manifest.then(|| manifest::build(&flows.loader.catalog, self.plain())),
            status: Some(agent_status(&status, &flows, is_cpp)),
        };
        let mut flow_info = FlowInfo {
            flow_id: flows.current().map(|release| release.flow_id.clone()),
            run_status: run_status(status.processors.iter().any(|it| !flows.stopped.contains(&it.id))),
            ..FlowInfo::default()
        };
        // An enrolled device says the rest in its health.
        if self.plain().is_some() {
            add_details(&mut flow_info, &status, &flows, is_cpp);
        }
        let description = Description {
            agent_info: Some(agent_info),
            device_info: Some(device_info(&status)),
            flow_info: Some(flow_info),
            resource_info: self.plain().map(|_| ResourceInfo { hash: flows.record.resource_hash.clone() }),
        };
        Heartbeat {
            operation: is_cpp.then(|| "heartbeat".to_owned()),
            created: (!is_cpp).then(|| signed(now())),
            description,
            weir: None,
        }
    }
}

fn agent_status(status: &Status, flows: &Flows, is_cpp: bool) -> AgentStatus {
    let (items, bytes, quota) =
        (signed(status.ledger.queued), signed(status.store.used_bytes), Some(signed(status.store.quota_bytes)));
    let mut agent = AgentStatus {
        uptime: signed(status.uptime_millis),
        resource_consumption: ResourceConsumption {
            memory_usage: kibibytes("/proc/self/status", "VmRSS:").unwrap_or(-1),
        },
        ..AgentStatus::default()
    };
    if is_cpp {
        let (running, full, entry_count) = (Some(true), Some(status.store.full), Some(items));
        let repository =
            Repository { size: bytes, running, full, max_size: quota, entry_count, ..Repository::default() };
        agent.repositories.insert("flowfile".to_owned(), repository);
        let components = status.processors.iter().map(|it| {
            (it.name.clone(), ComponentStatus { running: !flows.stopped.contains(&it.id), uuid: it.id.clone() })
        });
        agent.components = components.collect();
        let running = agent.components.values().any(|it| it.running);
        agent
            .components
            .insert("FlowController".to_owned(), ComponentStatus { running, uuid: status.agent_id.clone() });
    } else {
        let repository =
            Repository { size: items, data_size: Some(bytes), data_size_max: quota, ..Repository::default() };
        agent.repositories.insert("flowFile".to_owned(), repository);
    }
    agent
}

fn add_details(info: &mut FlowInfo, status: &Status, flows: &Flows, is_cpp: bool) {
    let flow_id = info.flow_id.clone().filter(|_| is_cpp);
    info.snapshot =
        flow_id.map(|flow_id| FlowSnapshot { flow_id, bucket_id: "default".to_owned(), ..FlowSnapshot::default() });
    for it in status.queues.iter().filter(|it| it.kind != QueueKind::DeadLetter) {
        let queue = QueueInfo {
            size: signed(it.items),
            size_max: signed(it.max_items.unwrap_or(0)),
            data_size: signed(it.bytes),
            data_size_max: signed(it.max_bytes.unwrap_or(0)),
            name: is_cpp.then(|| it.name.clone()),
            uuid: is_cpp.then(|| it.id.clone()),
        };
        info.queues.insert(it.id.clone(), queue);
    }
    info.processor_statuses.extend(status.processors.iter().map(|it| ProcessorInfo {
        id: it.id.clone(),
        flow_files_in: signed(it.taken),
        flow_files_out: signed(it.sent),
        run_status: run_status(!flows.stopped.contains(&it.id)),
    }));
    let recent = status.faults.iter().filter(|it| now().saturating_sub(it.last) < BULLETIN_LIFE);
    info.processor_bulletins.extend(recent.map(|it| {
        Bulletin {
            id: signed(it.first),
            timestamp: signed(it.last),
            level: "WARNING".to_owned(),
            category: "Log Message".to_owned(),
            message: flows.redact(&it.message),
            source_id: status
                .processors
                .iter()
                .find(|source| source.name == it.component)
                .map_or(&it.component, |source| &source.id)
                .clone(),
            source_name: it.component.clone(),
        }
    }));
}

fn device_info(status: &Status) -> DeviceInfo {
    let system_info = SystemInfo {
        machine_arch: std::env::consts::ARCH.to_owned(),
        operating_system: "Linux".to_owned(),
        v_cores: std::thread::available_parallelism().map_or(1, |cores| signed(cores.get() as u64)),
        physical_mem: kibibytes("/proc/meminfo", "MemTotal:"),
        cpu_load_average: word_after("/proc/loadavg", "").and_then(|load| load.parse().ok()),
    };
    DeviceInfo {
        identifier: status.agent_id.clone(),
        system_info,
        network_info: NetworkInfo { hostname: host_name(), ip_address: None },
    }
}

pub fn host_name() -> String {
    word_after("/proc/sys/kernel/hostname", "").unwrap_or_else(|| "device".to_owned())
}

fn word_after(file: &str, label: &str) -> Option<String> {
    Some(std::fs::read_to_string(file).ok()?.split_once(label)?.1.split_whitespace().next()?.to_owned())
}

/// In bytes.
fn kibibytes(file: &str, label: &str) -> Option<i64> {
    Some(word_after(file, label)?.parse::<i64>().ok()? * 1024)
}

fn run_status(is_running: bool) -> Option<String> {
    Some(if is_running { "RUNNING" } else { "STOPPED" }.to_owned())
}

fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// Milliseconds since 1970.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}
