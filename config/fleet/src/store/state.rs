//! Every record, in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::flows::catalog::Catalog;
use crate::model::*;
use crate::wake::Wakers;

pub type Table<R> = BTreeMap<String, Arc<R>>;

pub trait Record: Serialize + DeserializeOwned {
    const KIND: &str;
}

macro_rules! tables {
    ($($table:ident: $record:ty,)*) => {
        #[derive(Default)]
        pub struct State {
            pub(super) revision: u64,
            $(pub $table: Table<$record>,)*
        }

        $(impl Record for $record {
            const KIND: &str = stringify!($table);
        })*

        impl State {
            /// A kind that only a newer replica knows is skipped.
            pub(super) fn apply(&mut self, kind: &str, name: &str, body: &str, revision: u64) -> Result<()> {
                self.revision = self.revision.max(revision);
                match kind {
                    $(stringify!($table) => set(&mut self.$table, name, body),)*
                    _ => Ok(()),
                }
            }
        }
    };
}

// These names are stored.
tables! {
    assets: StoredAsset,
    commands: Command,
    devices: Device,
    flows: FlowVersion,
    identity: Identity,
    keys: ApiKey,
    logins: Login,
    manifests: Catalog,
    offers: Offers,
    parameters: Parameter,
    replicas: Replica,
    reports: Report,
    rollouts: Rollout,
    tokens: EnrolmentToken,
    users: User,
    watches: Watch,
}

fn set<R: Record>(table: &mut Table<R>, name: &str, body: &str) -> Result<()> {
    if body.is_empty() {
        table.remove(name);
        return Ok(());
    }
    let unreadable = |_| Error::internal(format_args!("the record {}/{name} is unreadable", R::KIND));
    table.insert(name.to_owned(), Arc::new(serde_json::from_str(body).map_err(unreadable)?));
    Ok(())
}

/// Wakes the devices that a changed record may concern.
pub(super) fn wake(wakers: &Wakers, kind: &str, name: &str) {
    let first = |path: &str| wakers.wake(path.split('/').next().unwrap_or(path));
    match kind {
        Device::KIND | Command::KIND | Watch::KIND => first(name),
        Parameter::KIND => name.strip_prefix("device/").map_or_else(|| wakers.wake_all(), first),
        Rollout::KIND => wakers.wake_all(),
        _ => {}
    }
}

/// The records whose names start with `folder` and a slash.
pub fn under<'a, R>(
    table: &'a Table<R>,
    folder: &str,
) -> impl DoubleEndedIterator<Item = (&'a String, &'a Arc<R>)> + use<'a, R> {
    // `0` follows `/` in ASCII.
    table.range(format!("{folder}/")..format!("{folder}0"))
}

impl State {
    pub fn device(&self, id: &str) -> Result<&Arc<Device>> {
        self.devices.get(id).ok_or_else(|| Error::missing(format_args!("device `{id}`")))
    }

    pub fn flow(&self, class: &str, version: u64) -> Result<&Arc<FlowVersion>> {
        let flow = self.flows.get(&format!("{class}/{}", numbered(version)));
        flow.ok_or_else(|| Error::missing(format_args!("version {version} in the class `{class}`")))
    }

    pub fn rollout(&self, id: u64) -> Result<&Arc<Rollout>> {
        self.rollouts.get(&numbered(id)).ok_or_else(|| Error::missing(format_args!("roll-out {id}")))
    }

    pub fn standing(&self, device: &str) -> Option<&Standing> {
        self.reports.get(device).map(|report| &report.standing)
    }

    /// Newest first.
    pub fn offers_to(&self, device: &str) -> impl Iterator<Item = &Offer> + use<'_> {
        self.offers.get(device).into_iter().flat_map(|offers| offers.0.iter().rev())
    }

    /// Newest first.
    pub fn rollouts_of<'a>(&'a self, class: &str) -> impl Iterator<Item = &'a Arc<Rollout>> {
        self.rollouts.values().rev().filter(move |rollout| rollout.class == class)
    }

    /// The devices of a class that have all of `labels` and are not revoked.
    pub fn members<'a>(&'a self, class: &str, labels: &Labels) -> impl Iterator<Item = (&'a String, &'a Arc<Device>)> {
        self.devices.iter().filter(move |(_, device)| !device.revoked && device.class == class && device.has(labels))
    }
}

impl Device {
    pub fn has(&self, labels: &Labels) -> bool {
        labels.iter().all(|(name, value)| self.labels.get(name) == Some(value))
    }
}
